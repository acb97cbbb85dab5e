package sshhost

import (
	"context"
	"crypto"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(relayVariable); address != "" {
		relay(address)
		return
	}
	goleak.VerifyTestMain(m)
}

type vars = map[string]any

// fixture is an operator with a home folder, a key and a pool.
type fixture struct {
	*testing.T
	home string
	key  ssh.Signer
	pool *Pool

	mu        sync.Mutex
	questions []report.Question
}

// newFixture accepts new host keys, and has nobody to ask.
func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, home: t.TempDir()}
	t.Setenv("HOME", f.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	private, signer := sshtest.NewKey()
	f.key = signer
	f.writeKey("key", private, "")
	// A file of its own keeps the machine's /etc/ssh out of the tests.
	f.pool = NewPool(Options{ConfigFile: f.config(""), AcceptNewHostKeys: true, Secrets: &secret.Masker{}})
	f.pool.timing.firstBackoff = time.Millisecond
	t.Cleanup(f.pool.Close)
	return f
}

func (f *fixture) config(text string) string {
	return f.write("ssh_config", "GlobalKnownHostsFile none\n"+text)
}

// answer gives these answers in turn, and declines any further question.
func (f *fixture) answer(answers ...string) {
	f.pool.prompter.ask = func(_ context.Context, question report.Question) (string, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.questions = append(f.questions, question); len(f.questions) > len(answers) {
			return "", errors.New("declined")
		}
		return answers[len(f.questions)-1], nil
	}
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, text string) string {
	f.Helper()
	path := filepath.Join(f.home, name)
	f.check(os.MkdirAll(filepath.Dir(path), 0o700))
	f.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (f *fixture) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.home, name))
	return string(data)
}

func (f *fixture) writeKey(name string, key crypto.PrivateKey, passphrase string) {
	f.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	f.check(err)
	f.write(name, string(pem.EncodeToMemory(block)))
}

func (f *fixture) certify(key ssh.PublicKey, authority ssh.Signer, kind uint32, principal string) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	f.check(certificate.SignCert(rand.Reader, authority))
	return certificate
}

// server accepts the fixture's key, unless config lists keys itself.
func (f *fixture) server(config sshtest.Config) *sshtest.Server {
	f.Helper()
	if config.AuthorizedKeys == nil {
		config.AuthorizedKeys = []ssh.PublicKey{f.key.PublicKey()}
	}
	server, err := sshtest.Start(config)
	f.check(err)
	f.Cleanup(server.Close)
	return server
}

// silentPort takes connections, and says nothing.
func (f *fixture) silentPort() (port int, listener net.Listener) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port, listener
}

func (f *fixture) closedPort() int {
	port, listener := f.silentPort()
	f.check(listener.Close())
	return port
}

// resolve loads an inventory whose one node has these variables, each on its own line from line 4.
func (f *fixture) resolve(variables vars) (remote.Host, remote.Route, error) {
	f.Helper()
	text := "masters:\n  hosts:\n    node:\n"
	for name, value := range variables {
		encoded, err := json.Marshal(value)
		f.check(err)
		text += fmt.Sprintf("      %s: %s\n", name, encoded)
	}
	fleet, err := inventory.Load(inventory.Options{Sources: []string{f.write("hosts.yaml", text)}, Dir: f.home})
	f.check(err)
	cluster, err := fleet.Cluster("")
	f.check(err)
	return f.pool.Host(cluster, cluster.Nodes[0])
}

// host logs in to a loopback port as "ops" with the fixture's key, but for what extra says.
func (f *fixture) host(port int, extra vars) remote.Host {
	f.Helper()
	variables := vars{"ansible_host": "127.0.0.1", "ansible_port": port, "ansible_user": "ops", "ansible_ssh_private_key_file": "key"}
	maps.Copy(variables, extra)
	host, _, err := f.resolve(variables)
	f.check(err)
	return host
}

// fleet returns hosts that each have their own connection to the port.
func (f *fixture) fleet(size, port int, extra vars) []remote.Host {
	var hosts []remote.Host
	for i := range size {
		variables := vars{"ansible_user": fmt.Sprint("user", i)}
		maps.Copy(variables, extra)
		hosts = append(hosts, f.host(port, variables))
	}
	return hosts
}

func sshArgs(format string, args ...any) vars {
	return vars{"ansible_ssh_common_args": fmt.Sprintf(format, args...)}
}

func through(bastionPort int) vars { return sshArgs("-o ProxyJump=hop@127.0.0.1:%d", bastionPort) }

func call(body string, args ...string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "test", Body: body}, Args: args}
}

func ping(ctx context.Context, host remote.Host) error {
	outputs, err := host.Run(ctx, call("printf pong"))
	if err == nil && outputs[0] != "pong" {
		return fmt.Errorf("the host printed %q", outputs)
	}
	return err
}

func (f *fixture) ping(host remote.Host) error { return ping(f.Context(), host) }

func (f *fixture) pingAll(hosts []remote.Host) []error {
	errs := make([]error, len(hosts))
	var group sync.WaitGroup
	for i, host := range hosts {
		group.Go(func() { errs[i] = f.ping(host) })
	}
	group.Wait()
	return errs
}

// wantError wants one line that holds every part.
func (f *fixture) wantError(err error, parts ...string) {
	f.Helper()
	if err == nil || strings.Contains(err.Error(), "\n") {
		f.Fatalf("got error %q, want one line with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			f.Errorf("error %q lacks %q", err, part)
		}
	}
}

func (f *fixture) want(what string, got, want any) {
	f.Helper()
	if g, w := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); g != w {
		f.Errorf("%s: got %.300s, want %.300s", what, g, w)
	}
}

func (f *fixture) wantMasked(text string) {
	f.Helper()
	f.want("masked text", f.pool.options.Secrets.Clean(text), secret.Mask)
}
