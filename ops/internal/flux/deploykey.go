package flux

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// Git hosts ban an address after a burst of refused log-ins.
const firstKeyPause, longestKeyPause = 2 * time.Second, 15 * time.Second

// signerOf allows for the password that flux stores beside a key which has none.
func signerOf(data map[string][]byte) (ssh.Signer, error) {
	key, err := ssh.ParsePrivateKey(data[identityKey])
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		key, err = ssh.ParsePrivateKeyWithPassphrase(data[identityKey], data[passwordKey])
	}
	if err != nil {
		return nil, errors.New("the identity in Flux's Secret is no usable private key; delete the Secret, and apply makes a new one")
	}
	return key, nil
}

func publicLine(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

// newIdentity is of the type and in the form that flux makes, but for Azure DevOps, which takes only RSA.
func newIdentity(host string) (_ string, err error) {
	var key any
	if name, _, _ := strings.Cut(strings.ToLower(host), ":"); name == "ssh.dev.azure.com" || name == "vs-ssh.visualstudio.com" {
		key, err = rsa.GenerateKey(rand.Reader, 4096)
	} else {
		key, err = ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	}
	if err != nil {
		return "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})), err
}

// awaitDeployKey logs in as Flux will, until that works.
func (b *bootstrap) awaitDeployKey(ctx context.Context, task *run.Task, name string) error {
	var stored *corev1.Secret
	if err := b.API(ctx, func(client *kube.Client) (err error) {
		stored, err = kube.Get(ctx, client.Typed().CoreV1().Secrets(b.live.namespace).Get, name)
		return err
	}); err != nil {
		return err
	}
	data := dataOf(stored)
	b.fill(data, "")
	key, err := signerOf(data)
	if err != nil {
		return err
	}
	reader, pause, next, shown := b.remote, firstKeyPause, time.Now(), false
	reader.Login = git.Login{OnlyKey: key}
	var what string
	err = task.AwaitOrStop(ctx, b.timeout, func(ctx context.Context) (string, error) {
		if time.Now().Before(next) {
			return what, nil
		}
		_, err := reader.List(ctx)
		what, next, pause = "you to add the deploy key to the repository", time.Now().Add(pause), min(pause*3/2, longestKeyPause)
		switch {
		case err == nil:
			return "", nil
		case !errors.Is(err, git.ErrLoginRefused) && !errors.Is(err, git.ErrNoRepository):
			what = "the Git host (" + err.Error() + ")"
		case !shown:
			shown = true
			task.Logf("Add this deploy key to %s. It needs only to read.", b.place.URL)
			if task.Log(publicLine(key)); b.deployKey == "" {
				task.Logf("`%s` prints it too.", b.Command("flux key"))
			}
		}
		return what, nil
	})
	if _, late := errors.AsType[*run.DeadlineError](err); late && shown {
		return fmt.Errorf("%w; add it, and apply again, which keeps this key: %s", err, publicLine(key))
	}
	return err
}
