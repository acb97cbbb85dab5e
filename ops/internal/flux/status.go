package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// listAll returns the objects of all kinds. Those that this user may not list are named in hidden.
func (c Cluster) listAll(ctx context.Context) (all []*object, hidden []string, err error) {
	byKind, forbidden := make([][]*object, len(kinds)), make([]bool, len(kinds))
	err = c.API(ctx, func(client *kube.Client) error {
		var requests []func() error
		for i, k := range kinds {
			requests = append(requests, func() (err error) {
				byKind[i], err = k.list(ctx, client)
				if forbidden[i] = kube.Forbidden(err); forbidden[i] {
					return nil
				}
				return err
			})
		}
		return kube.Together(requests...)
	})
	for i, k := range kinds {
		if forbidden[i] {
			hidden = append(hidden, k.name)
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot list Flux's objects: %w", err)
	}
	return slices.Concat(byKind...), hidden, err
}

// Status costs a cluster that has no Flux one request.
func (c Cluster) Status(ctx context.Context) (status report.Flux, err error) {
	var controllers []appsv1.Deployment
	err = c.API(ctx, func(client *kube.Client) (err error) {
		if controllers, err = listControllers(ctx, client, metav1.NamespaceAll); err != nil {
			return err
		}
		status.Controllers = nil
		for _, d := range controllers {
			trouble := troubleOf(ctx, client, &d)
			status.Controllers = append(status.Controllers, report.FluxController{Name: d.Name, Ready: trouble == "", Error: trouble})
			status.Version = cmp.Or(status.Version, d.Labels[versionLabel])
		}
		return nil
	})
	if err != nil {
		return report.Flux{}, fmt.Errorf("cannot look for Flux: %w", err)
	}
	if status.Installed = len(controllers) > 0; !status.Installed {
		return status, nil
	}
	all, hidden, err := c.listAll(ctx)
	for _, o := range all {
		status.Objects = append(status.Objects, o.report())
	}
	var findings finding.List
	if len(hidden) > 0 {
		findings.Add(report.Note, "flux-partial", "", "this user may not list these kinds in every namespace: %s", strings.Join(hidden, ", "))
	}
	status.Findings = findings
	return status, err
}

// troubleOf says why a controller is not rolled out, or is empty.
func troubleOf(ctx context.Context, client *kube.Client, d *appsv1.Deployment) string {
	if kube.RolledOut(d) {
		if d.Status.ReadyReplicas == 0 {
			return "it is scaled to 0"
		}
		return ""
	}
	var pods []*corev1.Pod
	if list, err := kube.List(ctx, client.Typed().CoreV1().Pods(d.Namespace).List, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)}); err == nil {
		for i := range list.Items {
			pods = append(pods, &list.Items[i])
		}
	}
	return cmp.Or(kube.NewestTrouble(pods), "it is rolling out")
}

// DeployKey returns the public half of the key in the bootstrap's Secret.
func (c Cluster) DeployKey(ctx context.Context) (report.DeployKey, error) {
	l, err := c.observe(ctx, "")
	switch {
	case err != nil:
		return report.DeployKey{}, err
	case l.secret == nil:
		return report.DeployKey{}, fmt.Errorf("there is no Secret %s/%s; with flux.url set to an SSH address, `%s` makes it", l.namespace, secretName(l.source), c.Command("apply"))
	case len(l.secret.Data[identityKey]) == 0:
		return report.DeployKey{}, errors.New("this Flux logs in over HTTPS, and has no deploy key")
	}
	key, err := signerOf(l.secret.Data)
	if err != nil {
		return report.DeployKey{}, err
	}
	return report.DeployKey{URL: l.source.text("spec", "url"), Key: publicLine(key), Fingerprint: ssh.FingerprintSHA256(key.PublicKey())}, nil
}
