//go:build lab

package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshhost"
)

const sudoWantsPassword = "ubuntu ALL=(ALL) PASSWD:ALL\n"

// firstHost connects to the project's first node with no k3deck command in between.
func (p project) firstHost(t *testing.T, sudoPassword string) remote.Host {
	t.Helper()
	t.Setenv("HOME", p.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	fleet, err := inventory.Load(inventory.Options{Dir: p.dir})
	if err != nil {
		t.Fatal(err)
	}
	pool := sshhost.NewPool(sshhost.Options{BecomePassword: sudoPassword})
	t.Cleanup(pool.Close)
	host, _, err := pool.Host(fleet.Clusters[0], fleet.Clusters[0].Nodes[0])
	if err != nil {
		t.Fatal(err)
	}
	return host
}

// expectExactStreams checks status, and then that input, both outputs and the exit status pass unchanged.
func expectExactStreams(t *testing.T, sudoPassword string) {
	t.Helper()
	p := newProject(t)
	p.setVars(t, fmt.Sprintf("ansible_become_password: %q\n", sudoPassword))
	p.expectReached(t)

	host, sent := p.firstHost(t, ""), sha256.New()
	var log []string
	outputs, err := host.Run(t.Context(), remote.Call{
		Script: remote.Script{Name: "upload", Body: `sha256sum; echo logged >&2; id -u; umask; printf '\r\n\4\0'`},
		Stdin:  io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 3<<20+1), sent),
		Log:    func(line string) { log = append(log, line) },
	})
	if want := fmt.Sprintf("%x  -\n0\n0022\n\r\n\x04\x00", sent.Sum(nil)); err != nil || outputs[0] != want || !slices.Equal(log, []string{"logged"}) {
		t.Fatalf("got %q and the log %q, %v; want %q", outputs, log, err, want)
	}
	_, err = host.Run(t.Context(), remote.Call{Script: remote.Script{Name: "failing", Body: "exit 7"}})
	if failure, ok := errors.AsType[*remote.ScriptError](err); !ok || failure.Status != 7 {
		t.Fatalf("got %v, want status 7", err)
	}
}

func TestSSHSudoers(t *testing.T) {
	reset(t, 1)
	const rootPassword = "root's own"
	setPassword(t, "node1", "ubuntu", userPassword)
	setPassword(t, "node1", "root", rootPassword)
	for _, test := range []struct{ defaults, password string }{
		{"requiretty, !use_pty", ""},
		{"requiretty, !use_pty", userPassword},
		{"requiretty, use_pty", ""},
		{"requiretty, use_pty, log_input, log_output, lecture=always", userPassword},
		{"use_pty, log_input, log_output", ""},
		{"lecture=always, timestamp_timeout=0, pwfeedback", userPassword},
		{"passprompt=Well?, passprompt_override", userPassword},
		{"targetpw", rootPassword},
		{"rootpw", rootPassword},
		{"secure_path=/nowhere, umask=0777, umask_override", ""},
		{"secure_path=/nowhere", userPassword},
	} {
		t.Run(test.defaults, func(t *testing.T) {
			settings := "Defaults " + test.defaults + "\n"
			if test.password != "" {
				settings += sudoWantsPassword
			}
			configureSudo(t, "node1", settings)
			expectExactStreams(t, test.password)
		})
	}

	t.Run("requiretty on a host that lacks script", func(t *testing.T) {
		configureSudo(t, "node1", "Defaults requiretty\n"+sudoWantsPassword)
		alter(t, "node1", "mv /usr/bin/script /root", "mv /root/script /usr/bin")
		expectExactStreams(t, userPassword)
		alter(t, "node1", "mv /usr/bin/python3 /root", "mv /root/python3 /usr/bin")
		newProject(t).expectUnreached(t, "insists on a terminal", "!requiretty")
	})

	t.Run("a user who may not run a shell", func(t *testing.T) {
		configureSudo(t, "node1", "ubuntu ALL=(ALL) NOPASSWD:!ALL, /usr/bin/id")
		newProject(t).expectUnreached(t, "visudo")
	})

	for _, shell := range []string{"fish", "tcsh", "bash"} {
		t.Run("a login shell that greets: "+shell, func(t *testing.T) {
			greetUnder(t, "node1", shell)
			expectExactStreams(t, "")
			configureSudo(t, "node1", "Defaults requiretty\n"+sudoWantsPassword)
			expectExactStreams(t, userPassword)
		})
	}
}

// greetUnder gives ubuntu a login shell that prints on both outputs at every command.
func greetUnder(t *testing.T, host, shell string) {
	t.Helper()
	file := "/home/ubuntu/" + map[string]string{"fish": ".config/fish/config.fish", "tcsh": ".tcshrc", "bash": ".bashrc"}[shell]
	writeOn(t, host, file, "printf 'Welcome\\nno line end'\nsh -c 'echo careful >&2'\n")
	on(t, host, "chown -R ubuntu /home/ubuntu; usermod -s /usr/bin/"+shell+" ubuntu")
	if said := mustLab(t, "", "ssh", host, "true"); said != "Welcome\nno line end" {
		t.Fatalf("%s greets with %q", shell, said)
	}
}

func TestSSHSudoPassword(t *testing.T) {
	reset(t, 2)
	for _, node := range []string{"node1", "node2"} {
		setPassword(t, node, "ubuntu", userPassword)
		configureSudo(t, node, sudoWantsPassword)
	}
	p := newProject(t)
	p.expect(t, 1, "apply --yes", "sudo wants a password", "--become-password-file")

	p.write(t, "password", "wrong\n")
	p.expect(t, 1, "apply --yes --become-password-file password", "sudo refused the password")
	if failures := on(t, "node1", "journalctl --sync; journalctl -q -t sudo | grep -c 'authentication failure'"); failures != "1" {
		t.Errorf("PAM counted %s failures", failures)
	}
	expectClean(t, "node1", "node2")

	p.openCommand(t, "plan").see("Password for sudo").enter(userPassword).
		see("exit=2").expectTimes(1, "Password for sudo").expectTimes(0, "secret")
}
