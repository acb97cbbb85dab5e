package awx

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// The operator reads the admin password once, when it makes the user. It passes over a Secret that is missing then.

const passwordKey = "password"

// secret is nil if there is none.
func (c Cluster) secret(ctx context.Context, namespace, name string) (found *corev1.Secret, err error) {
	err = c.API(ctx, func(client *kube.Client) (err error) {
		found, err = kube.Get(ctx, client.Typed().CoreV1().Secrets(namespace).Get, name)
		return err
	})
	if found != nil {
		c.Secrets.Add(string(found.Data[passwordKey]))
	}
	return found, err
}

func (p *install) planPassword(ctx context.Context) ([]run.Step, error) {
	name := p.declared.passwordSecret()
	if p.found != nil {
		name = p.found.passwordSecret()
	}
	stored, err := p.secret(ctx, p.namespace, name)
	switch {
	case err != nil:
		return nil, err
	case stored != nil:
		if p.password != "" && p.password != string(stored.Data[passwordKey]) {
			p.findings.Add(report.Warning, "awx-password", "", "admin_password differs from the Secret %s, which is left as it is: AWX takes the password only at its first start", name).
				At(p.variable.Get("admin_password").Position()).Fix("change it in AWX, and then in that Secret; `k3deck awx password` prints the Secret's")
		}
		return nil, nil
	case p.found != nil: // too late, and a new Secret would tell a lie
		return nil, nil
	case p.password == "" && p.declared.text("admin_password_secret") != "":
		return nil, fmt.Errorf("the Secret %s of admin_password_secret is missing, and the operator would pass over it in silence; make it first, or set admin_password", name)
	}
	step := run.Step{Name: "password", Title: "Store the admin password", Diff: "+ Secret " + name + ", from admin_password\n"}
	if p.password == "" {
		step.Diff = "+ Secret " + name + ", with a random password\n"
	}
	step.Do = func(ctx context.Context, _ *run.Task) error {
		password := cmp.Or(p.password, rand.Text())
		p.Cluster.Secrets.Add(password)
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{passwordKey: []byte(password)}}
		err := p.API(ctx, func(client *kube.Client) error {
			_, err := kube.Call(ctx, func(ctx context.Context) (*corev1.Secret, error) {
				return client.Typed().CoreV1().Secrets(p.namespace).Create(ctx, secret, metav1.CreateOptions{})
			})
			return err
		})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	return []run.Step{step}, nil
}

// Login reads the first administrator's. name is NAMESPACE/NAME or NAME; empty means the only instance, or else the inventory's.
func (c Cluster) Login(ctx context.Context, live *Live, name string, w *Wanted) (login report.AWXLogin, err error) {
	if name == "" && w != nil && len(live.instances) > 1 {
		name = w.namespace + "/" + w.name
	}
	var all []string
	matches := slices.DeleteFunc(slices.Clone(live.instances), func(in *instance) bool {
		all = append(all, in.id())
		return name != "" && name != in.id() && name != in.name
	})
	if len(all) == 0 {
		return login, errors.New("the cluster has no AWX; set awx in the inventory, and apply")
	} else if len(matches) == 0 {
		return login, fmt.Errorf("there is no instance %q; the cluster has %s", name, strings.Join(all, ", "))
	} else if len(matches) > 1 {
		return login, fmt.Errorf("name one instance with --instance; the cluster has %s", strings.Join(all, ", "))
	}
	in := matches[0]
	stored, err := c.secret(ctx, in.namespace, in.passwordSecret())
	if err != nil {
		return login, err
	}
	if stored == nil || len(stored.Data[passwordKey]) == 0 {
		return login, fmt.Errorf("%s has no password in the Secret %s; `%s` shows whether the operator has got that far", in.id(), in.passwordSecret(), c.Command("awx doctor"))
	}
	return report.AWXLogin{Instance: in.id(), User: cmp.Or(in.status("adminUser"), in.text("admin_user"), "admin"), Password: string(stored.Data[passwordKey]), URL: live.describe(in.object).URL}, nil
}
