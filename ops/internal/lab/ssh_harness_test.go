//go:build lab

package lab

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	userPassword = `it's a "user's" $(secret)`
	patience     = time.Minute
)

// alter runs a script on a host, and another that undoes it when the test ends.
func alter(t *testing.T, host, change, undo string) {
	t.Helper()
	t.Cleanup(func() { on(t, host, undo) })
	on(t, host, change)
}

// configureSSHD puts settings before a host's own until the test ends.
func configureSSHD(t *testing.T, host, settings string) {
	t.Helper()
	const file, restart = "/etc/ssh/sshd_config.d/00-test.conf", "systemctl reset-failed ssh; systemctl restart ssh"
	writeOn(t, host, file, settings+"\n")
	alter(t, host, restart, "rm "+file+"; "+restart)
}

// configureSudo adds to sudoers, with the last word, until the test ends.
func configureSudo(t *testing.T, host, settings string) {
	t.Helper()
	const file = "/etc/sudoers.d/zz-test"
	writeOn(t, host, file, settings+"\n")
	alter(t, host, "visudo -qcf "+file, "rm "+file)
}

func setPassword(t *testing.T, host, user, password string) {
	t.Helper()
	mustLab(t, user+":"+password+"\n", "on", host, "chpasswd")
}

// sshdLines counts the lines of sshd's log that hold a text.
func sshdLines(t *testing.T, host, text string) int {
	t.Helper()
	return strings.Count(on(t, host, "journalctl --sync; journalctl -q -t sshd -o cat"), text)
}

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// tool runs a program that must succeed, with extra variables, and returns its output.
func tool(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	r := execute(t, cmd)
	if r.status != 0 {
		t.Fatalf("%s: %s", cmd, r)
	}
	return r.stdout
}

// sshProject is a project whose inventory has no connection settings but the
// nodes' addresses. They come from ~/.ssh/config: first config, then the way in.
func sshProject(t *testing.T, config string) project {
	t.Helper()
	p := newProject(t)
	p.setVars(t, "ansible_ssh_private_key_file: ''\nansible_ssh_common_args: ''\n")
	p.writeSSH(t, "known_hosts", readText(t, knownHostsFile))
	p.writeSSH(t, "config", config+`
Host bastion
  HostName `+bastionAddress+`
  IdentityFile `+keyFile+`
  IdentitiesOnly yes
Host 198.51.100.*
  ProxyJump bastion
Host *
  User ubuntu
`)
	return p
}

// labKey is the ssh_config with which the nodes get the lab's key.
var labKey = "IdentityFile " + keyFile + "\n"

func (p project) sshFile(name string) string { return filepath.Join(p.home, ".ssh", name) }

func (p project) writeSSH(t testing.TB, name, content string) {
	t.Helper()
	project{dir: p.home}.write(t, ".ssh/"+name, content)
}

// newKey makes a key pair in ~/.ssh, and returns the private half's path.
func (p project) newKey(t *testing.T, name, passphrase string) string {
	t.Helper()
	tool(t, nil, "ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", p.sshFile(name))
	return p.sshFile(name)
}

// expectReached checks that status runs its scripts on every node, all of them bare.
func (p project) expectReached(t *testing.T, args ...string) {
	t.Helper()
	expectReachedBy(t, p.command(t, append([]string{"status", "-o", "json"}, args...)...))
}

func expectReachedBy(t *testing.T, status *exec.Cmd) {
	t.Helper()
	r := execute(t, status)
	var clusters []struct {
		Nodes []struct {
			Reachable bool
			Error     string
		}
	}
	if err := json.Unmarshal([]byte(r.stdout), &clusters); err != nil || len(clusters) != 1 || len(clusters[0].Nodes) == 0 {
		t.Fatalf("status shows no nodes (%v): %s", err, r)
	}
	for _, node := range clusters[0].Nodes {
		if !node.Reachable || node.Error != "" {
			t.Fatalf("a node was not reached: %s", r)
		}
	}
}

// expectUnreached checks that plan fails with the texts.
func (p project) expectUnreached(t *testing.T, texts ...string) {
	t.Helper()
	p.expect(t, 1, "plan", texts...)
}

// openCommand runs k3deck on a terminal that stays open, and shows "exit=STATUS" at its end.
func (p project) openCommand(t *testing.T, args ...string) terminal {
	t.Helper()
	term := terminal{t, filepath.Join(t.TempDir(), "tmux")}
	k3deck := p.command(t, args...)
	server := term.command(append([]string{"-u", "-f", "/dev/null", "new-session", "-d", "-x", "200", "-y", "200", "--",
		"sh", "-c", `trap : INT; "$@"; echo "exit=$?"; read -r _`, "sh"}, k3deck.Args...)...)
	server.Dir, server.Env = k3deck.Dir, k3deck.Env
	if r := execute(t, server); r.status != 0 {
		t.Fatal(r)
	}
	t.Cleanup(func() { _ = term.command("kill-server").Run() }) // it may have ended already
	return term
}

func (term terminal) enter(line string) terminal {
	term.t.Helper()
	return term.press("-l", "--", line).press("Enter")
}

// expectTimes checks how often the screen shows a text.
func (term terminal) expectTimes(want int, text string) terminal {
	term.t.Helper()
	if screen := execute(term.t, term.command("capture-pane", "-p", "-J")).stdout; strings.Count(screen, text) != want {
		term.t.Fatalf("want %q %d times on the screen:\n%s", text, want, screen)
	}
	return term
}

// relay is a loopback port in front of the bastion, whose connections a test can watch and cut.
type relay struct {
	port int
	// ended gets a value when the bastion has ended a connection.
	ended chan struct{}

	mu    sync.Mutex
	conns []net.Conn
}

func newRelay(t *testing.T) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{port: listener.Addr().(*net.TCPAddr).Port, ended: make(chan struct{}, 100)}
	t.Cleanup(func() { _ = listener.Close(); r.cut() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r
}

// serve ignores errors: they show to k3deck as a connection that ends.
func (r *relay) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", bastionAddress+":22")
	if err != nil {
		return
	}
	r.mu.Lock()
	r.conns = append(r.conns, client, server)
	r.mu.Unlock()
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	_, _ = io.Copy(client, server)
	r.ended <- struct{}{}
}

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

// config is the ssh_config that leads to the bastion through the relay.
func (r *relay) config() string {
	return "Host bastion\n  HostName 127.0.0.1\n  HostKeyAlias " + bastionAddress + "\n  Port " + strconv.Itoa(r.port) + "\n"
}
