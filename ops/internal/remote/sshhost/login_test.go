package sshhost

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
	"github.com/k3deck/k3deck/ops/report"
)

var noKeyFile = vars{"ansible_ssh_private_key_file": nil}

func only(key ssh.Signer) sshtest.Config {
	return sshtest.Config{AuthorizedKeys: []ssh.PublicKey{key.PublicKey()}}
}

// agent serves some keys that no server knows, and then the given ones.
func (f *fixture) agent(strangers int, keys ...crypto.PrivateKey) string {
	keyring := agent.NewKeyring()
	for i := range strangers {
		private, _ := sshtest.NewKey()
		f.check(keyring.Add(agent.AddedKey{PrivateKey: private, Comment: fmt.Sprint("stranger", i)}))
	}
	for _, key := range keys {
		f.check(keyring.Add(agent.AddedKey{PrivateKey: key}))
	}
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	f.check(err)
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	f.check(err)
	f.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = agent.ServeAgent(keyring, conn), conn.Close() }()
		}
	}()
	return socket
}

func TestTheInventorysKeyIsOfferedFirst(t *testing.T) {
	f := newFixture(t)
	t.Setenv("SSH_AUTH_SOCK", f.agent(10))
	server := f.server(sshtest.Config{})
	f.check(f.ping(f.host(server.Port, nil)))
	f.want("keys offered", len(server.Seen().KeysOffered), 1)
}

func TestKeysComeFromTheAgentAndTheDefaultFiles(t *testing.T) {
	f := newFixture(t)
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	f.check(err)
	held, err := ssh.NewSignerFromKey(private)
	f.check(err)
	socket := f.agent(2, private)
	f.check(f.ping(f.host(f.server(only(held)).Port, sshArgs("-o IdentityAgent=%s", socket))))

	t.Setenv("SSH_AUTH_SOCK", socket)
	f.check(f.ping(f.host(f.server(only(held)).Port, noKeyFile)))

	f.write(".ssh/id_ed25519", f.read("key"))
	f.check(f.ping(f.host(f.server(sshtest.Config{}).Port, noKeyFile)))
}

func TestTooManyKeysAndIdentitiesOnly(t *testing.T) {
	f := newFixture(t)
	private, wanted := sshtest.NewKey()
	t.Setenv("SSH_AUTH_SOCK", f.agent(10, private))
	server := f.server(only(wanted))
	f.wantError(f.ping(f.host(server.Port, noKeyFile)), "too many keys", "agent key stranger0", "IdentitiesOnly")

	err := f.ping(f.host(server.Port, sshArgs("-o IdentitiesOnly=yes")))
	f.wantError(err, "no key was accepted (offered: "+filepath.Join(f.home, "key")+")", "authorized_keys")

	// A public key as the identity picks its private half from the agent.
	f.write("wanted.pub", string(ssh.MarshalAuthorizedKey(wanted.PublicKey())))
	f.check(f.ping(f.host(server.Port, sshArgs("-o IdentitiesOnly=yes -i wanted.pub"))))
}

func TestKeysThatCannotBeUsedAreNamed(t *testing.T) {
	f := newFixture(t)
	f.write("junk", "not a key")
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(f.home, "gone"))
	host := f.host(f.server(sshtest.Config{}).Port, vars{"ansible_ssh_private_key_file": "absent", "ansible_ssh_extra_args": "-i junk"})
	f.wantError(f.ping(host), "no key to offer", "absent does not exist", "junk cannot be read as a private key", "no ssh-agent answers")
}

func TestEncryptedKeys(t *testing.T) {
	f := newFixture(t)
	private, key := sshtest.NewKey()
	f.writeKey("key", private, "long phrase")
	server := f.server(only(key))
	f.wantError(f.ping(f.host(server.Port, nil)), "would be accepted", "passphrase", "ssh-add", "nobody to ask")

	f.answer("wrong", "long phrase")
	f.wantError(f.ping(f.host(f.server(sshtest.Config{}).Port, nil)), "no key was accepted")
	f.check(f.ping(f.host(server.Port, sshArgs("-o IdentityAgent=%s", f.agent(0, private)))))
	f.want("questions while the key is refused, or in the agent", len(f.questions), 0)

	f.check(errors.Join(f.pingAll(f.fleet(5, server.Port, nil))...))
	f.want("questions", len(f.questions), 2)
	f.wantMasked("long phrase")
}

func TestUserCertificates(t *testing.T) {
	f := newFixture(t)
	_, authority := sshtest.NewKey()
	server := f.server(sshtest.Config{AuthorizedKeys: []ssh.PublicKey{}, UserAuthority: authority.PublicKey()})
	certificate := func(user string) string {
		return string(ssh.MarshalAuthorizedKey(f.certify(f.key.PublicKey(), authority, ssh.UserCert, user)))
	}
	f.write("key-cert.pub", certificate("ops"))
	f.write("named.pub", certificate("other"))
	f.check(f.ping(f.host(server.Port, nil)))
	f.wantError(f.ping(f.host(server.Port, vars{"ansible_user": "other"})), "key-cert.pub")
	f.check(f.ping(f.host(server.Port, vars{"ansible_user": "other", "ansible_ssh_extra_args": "-o CertificateFile=named.pub"})))
}

func TestPasswordLogin(t *testing.T) {
	for _, method := range []string{methodPassword, methodInteractive} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t)
			f.config("PreferredAuthentications publickey," + method)
			config := sshtest.Config{AuthorizedKeys: []ssh.PublicKey{}, Password: "let me in"}
			f.check(f.ping(f.host(f.server(config).Port, vars{"ansible_ssh_pass": "let me in"})))
			f.wantMasked("let me in")
			f.wantError(f.ping(f.host(f.server(config).Port, nil)), "would take a password", "ansible_password")

			f.answer("let me in")
			f.check(errors.Join(f.pingAll([]remote.Host{f.host(f.server(config).Port, nil), f.host(f.server(config).Port, nil)})...))
			f.want("questions", len(f.questions), 1)
		})
	}
}

func TestAWrongLoginPasswordIsSentOnce(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{AuthorizedKeys: []ssh.PublicKey{}, Password: "let me in"})
	host := f.host(server.Port, vars{"ansible_password": "wrong"})
	for range 3 {
		f.wantError(f.ping(host), "the password was refused")
	}
	f.want("passwords tried", server.Seen().PasswordsTried, 1)
}

func TestBatchModeAsksNothing(t *testing.T) {
	f := newFixture(t)
	f.answer("let me in")
	server := f.server(sshtest.Config{AuthorizedKeys: []ssh.PublicKey{}, Password: "let me in"})
	f.wantError(f.ping(f.host(server.Port, sshArgs("-o BatchMode=yes"))), "nobody to ask")
}

func TestABastionsCodeIsAskedOnce(t *testing.T) {
	f := newFixture(t)
	f.pool.timing.jumpFailureStands = 0
	hosts := f.fleet(8, f.server(sshtest.Config{}).Port, through(f.server(sshtest.Config{Code: "246810"}).Port))
	f.answer("111111", "246810")
	f.wantError(ping(remote.WithoutQuestions(t.Context()), hosts[0]), "jump host hop@", "prompts for a code", "terminal")
	f.wantError(f.ping(hosts[0]), "answer to its prompt was refused")

	f.check(errors.Join(f.pingAll(hosts)...))
	f.want("questions", len(f.questions), 2)
	f.wantError(errors.New(f.questions[1].Text), "jump host hop@", "Verification code:")
	f.wantMasked("246810")
}

func TestAQuestionCountsTowardNoDeadline(t *testing.T) {
	f := newFixture(t)
	const limit = 400 * time.Millisecond
	f.pool.prompter.ask = func(ctx context.Context, _ report.Question) (string, error) {
		return "246810", pause(ctx, limit+limit/4)
	}
	host := f.host(f.server(sshtest.Config{}).Port, sshArgs("-o ConnectTimeout=%s -J 127.0.0.1:%d", limit, f.server(sshtest.Config{Code: "246810"}).Port))
	quick := call(":")
	quick.Timeout = limit
	_, err := host.Run(t.Context(), quick)
	f.check(err)
}

func TestACallerThatGivesUpLeavesTheOthersToConnect(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{Code: "246810"}).Port, nil)
	first, giveUp := context.WithCancel(t.Context())
	second := make(chan error)
	f.pool.prompter.ask = func(ctx context.Context, _ report.Question) (string, error) {
		if first.Err() != nil {
			return "246810", nil
		}
		go func() { second <- f.ping(host) }()
		giveUp()
		<-ctx.Done()
		return "", ctx.Err()
	}
	f.want("the first caller's error", ping(first, host), context.Canceled)
	f.check(<-second)
}
