package flux

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// The keys of the Secret. With SSH, the password is the identity's passphrase.
const (
	identityKey, publicKey, knownHostsKey = "identity", "identity.pub", "known_hosts"
	usernameKey, passwordKey, bearerKey   = "username", "password", "bearerToken"
	caKey                                 = "ca.crt"
)

// secretName takes a source that may be nil.
func secretName(source *object) string {
	return cmp.Or(source.text("spec", "secretRef", "name"), defaultNamespace)
}

// usesSecret is false for a source that logs in as a cloud identity or an app, or not at all.
func usesSecret(source *object) bool {
	return source.text("spec", "secretRef", "name") != "" && cmp.Or(source.text("spec", "provider"), "generic") == "generic"
}

func dataOf(s *corev1.Secret) map[string][]byte {
	data := map[string][]byte{}
	if s != nil {
		maps.Copy(data, s.Data)
	}
	return data
}

// readerLogin is the inventory's HTTPS log-in, completed from the cluster's Secret.
func (b *bootstrap) readerLogin() git.Login {
	login, data := b.reader, dataOf(b.live.secret)
	if login.Password == "" && login.BearerToken == "" && len(data[identityKey]) == 0 {
		if login.BearerToken = string(data[bearerKey]); login.BearerToken == "" {
			login.Password = string(data[passwordKey])
		}
	}
	login.Username, login.CA = cmp.Or(login.Username, string(data[usernameKey]), "git"), cmp.Or(login.CA, string(data[caKey]), string(data["caFile"]))
	return login
}

// pusherLogin is k3deck's own.
func (b *bootstrap) pusherLogin() git.Login {
	if b.place.URL.IsSSH() {
		return b.pusher
	}
	login := b.readerLogin()
	if b.pusher.Password != "" {
		login.Username, login.Password, login.BearerToken = cmp.Or(b.pusher.Username, login.Username), b.pusher.Password, ""
	}
	return login
}

// fill changes the Secret's data to what is wanted. identity is the key for a Secret that has none, and may be empty.
func (b *bootstrap) fill(data map[string][]byte, identity string) {
	if !b.place.URL.IsSSH() {
		b.fillHTTPS(data)
		return
	}
	if len(data[identityKey]) > 0 {
		identity = ""
	}
	if key, err := ssh.ParsePrivateKey([]byte(cmp.Or(b.deployKey, identity))); err == nil {
		if old, err := signerOf(data); err != nil || publicLine(old) != publicLine(key) {
			maps.DeleteFunc(data, func(name string, _ []byte) bool {
				return slices.Contains([]string{usernameKey, passwordKey, bearerKey}, name)
			})
			data[identityKey], data[publicKey] = []byte(cmp.Or(b.deployKey, identity)), []byte(publicLine(key)+"\n")
		}
	}
	// Flux may settle on a type of key without a look at known_hosts, so all that can be trusted are given.
	var lines []string
	lacksOne := false
	for _, key := range b.hostKeys {
		lines = append(lines, knownhosts.Line([]string{b.place.URL.Host()}, key))
		lacksOne = lacksOne || !strings.Contains(string(data[knownHostsKey]), lines[len(lines)-1])
	}
	if slices.Sort(lines); len(data[knownHostsKey]) == 0 || lacksOne && (b.live.source == nil || saysHostKey.MatchString(b.live.source.message())) {
		data[knownHostsKey] = []byte(strings.Join(slices.Compact(lines), "\n"))
	}
}

func (b *bootstrap) fillHTTPS(data map[string][]byte) {
	login := b.readerLogin()
	if login.Password == "" {
		login.Username = ""
	}
	for name, text := range map[string]string{usernameKey: login.Username, passwordKey: login.Password, bearerKey: login.BearerToken, identityKey: "", publicKey: ""} {
		if data[name] = []byte(text); text == "" {
			delete(data, name)
		}
	}
	if b.reader.CA != "" {
		data[caKey] = []byte(b.reader.CA)
	}
}

// planSecret returns the steps that let Flux log in. source is the GitRepository as it will be.
func (b *bootstrap) planSecret(ctx context.Context, source *object) (steps []run.Step, ok bool) {
	if !usesSecret(source) {
		return nil, true
	}
	name, current := secretName(source), b.live.secret
	if name != secretName(b.live.source) && !b.isNew {
		if err := b.API(ctx, func(client *kube.Client) (err error) {
			current, err = kube.Get(ctx, client.Typed().CoreV1().Secrets(b.live.namespace).Get, name)
			return err
		}); err != nil {
			b.findings.AddError(report.Error, "api", "", err)
			return nil, false
		}
	}
	before, after := dataOf(current), dataOf(current)
	b.fill(after, "")
	needsKey := b.place.URL.IsSSH() && len(after[identityKey]) == 0
	diff := b.diffSecret(before, after, needsKey)
	switch {
	case diff == "" && current != nil:
	case current != nil && (len(current.OwnerReferences) > 0 || current.Labels[appliedByLabel] != ""):
		b.findings.Add(report.Warning, "flux-secret-managed", "", "the Secret %s differs from the inventory, but comes from Git or a controller, so it is left alone", name).At(b.at("")).Fix("change it at its source")
	case !b.place.URL.IsSSH() && !b.checkReader(ctx):
		return nil, false
	default:
		steps = []run.Step{{Name: "secret", Title: "Store Flux's log-in in the Secret " + name, Diff: diff, Disruptive: current != nil,
			Do: func(ctx context.Context, _ *run.Task) error { return b.storeSecret(ctx, name) }}}
	}
	if !b.place.URL.IsSSH() || len(steps) == 0 && b.live.bootstrapped() && b.live.source.state() != report.FluxFailed {
		return steps, true
	}
	wait := run.Step{Name: "deploy-key", Title: "Wait until the deploy key may read the repository", Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error { return b.awaitDeployKey(ctx, task, name) }}
	if key, err := signerOf(after); err == nil {
		wait.Diff = "  " + publicLine(key) + "\n"
	}
	if b.deployKey != "" && len(steps) > 0 { // the key that works is replaced only by one that does
		return append([]run.Step{wait}, steps...), true
	}
	return append(steps, wait), true
}

func (b *bootstrap) diffSecret(before, after map[string][]byte, needsKey bool) string {
	var diff strings.Builder
	if needsKey {
		diff.WriteString("+ " + identityKey + ": a new deploy key, which is shown for you to add\n")
	}
	for _, name := range []string{identityKey, knownHostsKey, usernameKey, passwordKey, bearerKey, caKey} {
		_, had := before[name]
		switch _, has := after[name]; {
		case string(before[name]) == string(after[name]):
		case !has:
			diff.WriteString("- " + name + "\n")
		case name == knownHostsKey:
			for _, line := range strings.Split(string(after[name]), "\n") {
				if _, _, key, _, _, err := ssh.ParseKnownHosts([]byte(line)); err == nil {
					fmt.Fprintf(&diff, "+ %s: %s %s\n", name, key.Type(), ssh.FingerprintSHA256(key))
				}
			}
		default:
			shown := cmp.Or(map[string]string{usernameKey: string(after[name]), caKey: "from flux.ca_file"}[name], secret.Mask)
			diff.WriteString("+ " + name + ": " + shown + map[bool]string{true: " (changed)"}[had] + "\n")
		}
	}
	return diff.String()
}

// checkReader tries the HTTPS log-in that the cluster is about to get, unless that is k3deck's own.
func (b *bootstrap) checkReader(ctx context.Context) bool {
	reader := b.remote
	if reader.Login = b.readerLogin(); reader.Password == "" && reader.BearerToken == "" {
		b.findings.Add(report.Error, "flux-login", "", "Flux has nothing to log in with over HTTPS").At(b.at("")).Fix("set flux.password to a token, from a vault or lookup('env', …)")
		return false
	}
	if b.pusher.Password == "" {
		return true
	}
	_, err := reader.List(ctx)
	return err == nil || b.failGit(report.Error, "Flux's own log-in cannot read", err)
}

// storeSecret never replaces a key that it made before: that one may have been added to the repository.
func (b *bootstrap) storeSecret(ctx context.Context, name string) error {
	identity, err := newIdentity(b.place.URL.Host())
	if err != nil {
		return err
	}
	return b.API(ctx, func(client *kube.Client) error {
		secrets := client.Typed().CoreV1().Secrets(b.live.namespace)
		current, err := kube.Get(ctx, secrets.Get, name)
		if err != nil {
			return err
		}
		data := dataOf(current)
		b.fill(data, identity)
		_, err = kube.Call(ctx, func(ctx context.Context) (*corev1.Secret, error) {
			if current == nil {
				return secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, metav1.CreateOptions{FieldManager: fieldManager})
			}
			current.Data = data
			return secrets.Update(ctx, current, metav1.UpdateOptions{FieldManager: fieldManager})
		})
		return err
	})
}
