package app

import (
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops"
)

const defaultsShown = "Press enter to go on with what is shown."

// startGuide opens the guide on an empty folder and simulated hosts.
func startGuide(t testing.TB) *driver {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, ops.OpenDemoProject, ops.Options{})
	d.press("I")
	return d
}

func (d *driver) guideSession() *ops.Session { return d.model.reloader.env.Session }

func guideFolder(t *testing.T) string {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), "k3deck-demo-*"))
	if len(dirs) != 1 {
		t.Fatalf("want the demo's folder, got %q", dirs)
	}
	return dirs[0]
}

func guideFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(guideFolder(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// guideToFiles adds hosts and takes every default.
func (d *driver) guideToFiles(hosts string) {
	d.t.Helper()
	d.press(hosts, "enter", "enter")
	d.await("[Cluster]", defaultsShown)
	d.press("enter", "enter")
	d.await("[Files]", "These files")
}

func (d *driver) guideInstall() {
	d.t.Helper()
	d.await("enter write the files")
	d.press("enter", "y")
	d.await("[Install]", "enter run")
	d.press("enter", "y")
	d.await("[Done]")
}

func TestTheGuideLeadsFromBareHostsToACluster(t *testing.T) {
	d := startGuide(t)
	d.press("enter")
	d.expect("[Hosts]", "Type a host")
	d.send(tea.KeyMsg{Type: tea.KeyRunes, Paste: true, Runes: []rune("home-[1:2] # the rack\r\n\r\nhome-3\r\n")})
	d.press("tab", "tab", "tab", "tab", "hunter2-sudo")
	d.expectNo("hunter2")
	d.press("enter")
	d.await("[Cluster]", "Name dev", "(●) three", "(●) flannel", defaultsShown)
	d.press("enter", "enter")
	d.await("the new cluster dev, with 3 servers", "inventory/dev/hosts.yaml")
	d.press("enter", "n")
	if len(d.guideSession().Clusters()) > 0 {
		t.Fatal("the files were written though declined")
	}
	d.guideInstall()
	d.await("It has run a test pod", "Wrote the kubeconfig of dev", "kubectl get nodes")
	d.press("y")
	d.until("the copy", func() bool { return len(d.copied) > 0 })
	if copied := <-d.copied; !strings.HasPrefix(copied, "export KUBECONFIG=") || !strings.Contains(guideFile(t, ".kubeconfigs/dev.yaml"), "192.0.2.51") {
		t.Errorf("copied %q", copied)
	}
	if vault := guideFile(t, "inventory/dev/group_vars/k3s_cluster/vault.yaml"); !strings.Contains(vault, "$ANSIBLE_VAULT") || strings.Contains(vault, "hunter2") {
		t.Errorf("the vault is:\n%s", vault)
	}
	d.press("enter")
	d.await("Clusters", "dev ● 3/3")

	d.press("I")
	d.expect("[Start]", "› Set up a new cluster")
	d.press("down", "enter", "home-1", "enter")
	d.await("it is in the inventory already")
	d.press("up", "x", "192.0.2.77", "enter", "enter")
	d.await("[Cluster]", "(●) none", "are those of dev")
	d.expectNo("Add-ons ›")
	d.press("enter")
	d.await("add 1 agent to dev")
	d.guideInstall()
	d.expect("New in the cluster: host-77")
	d.press("enter")
	d.await("dev ● 4/4")
}

func TestTheGuideStaysAtAHostThatIsOff(t *testing.T) {
	d := startGuide(t)
	d.press("ctrl+o", " ", "down", "down", "down", " ", "enter")
	d.await("home-1 ready", "offline cannot be used yet", "fix: check that the host is on", "1 host to mend")
	d.press("enter")
	d.expect("offline checking", "home-1 ready", "then going on")
	d.await("[Hosts]", "1 host to mend")
	d.press("up", "x")
	d.expectNo("offline")
	d.press("enter")
	d.await("[Cluster]", "Servers one", "need three hosts")
}

func TestTheGuideAdoptsHostsThatRunK3s(t *testing.T) {
	d := startGuide(t)
	d.press("old-agent", "enter")
	d.await("old-agent runs k3s · agent")
	d.press("enter")
	d.await("[Cluster]", "all agents", "Press esc to change the hosts")
	d.press("enter")
	d.expect("[Cluster]")
	d.press("esc", "old-server", "enter", "enter")
	d.await("k3s v1.33.4+k3s1 runs here already, with 1 server")
	d.expectNo("flannel")
	d.press("enter", "enter")
	d.await("describe dev as it runs, with 1 server and 1 agent")
	d.press("enter", "y")
	d.until("the plan or the end", func() bool { return d.shows("enter run") || d.shows("[Done]") })
	if d.shows("enter run") {
		d.expectNo("disruptive")
		d.press("enter", "y")
	}
	d.await("[Done]", "Wrote the kubeconfig of dev")
	d.expectNo("test pod")
}

func TestTheGuideChecksEachFieldAsItIsTyped(t *testing.T) {
	d := startGuide(t)
	refuses := func(text, problem string) {
		t.Helper()
		d.press(text)
		d.expect(problem)
		d.press("enter")
		d.expect(problem)
		d.press("ctrl+u")
		d.expectNo(problem)
	}
	refuses("node[3:1]", "ends before it starts")
	d.press("home-1", "tab")
	d.await("1 host ready")
	refuses("a b", "not a user's name")
	d.press("tab")
	refuses("/no/such/key", "name a private key")
	d.send(tea.KeyMsg{Type: tea.KeyRunes, Paste: true, Runes: []rune("-----BEGIN\nkey\n")})
	d.expect("so it was not taken")
	d.press("enter")
	d.await(defaultsShown)
	refuses("My cluster", "lower-case letters")
	d.press("tab", "tab")
	refuses("1.33.", "write it whole")
	d.press("tab", " ", "tab")
	refuses("192.0.2.999", "write a range")
	d.press("nonsense", "up", " ", "enter") // an answer that is hidden does not count
	d.expect("[Add-ons]")
	d.press("https://git.example.com/fleet.git", "enter")
	d.expect("› Token", "needs a token")
	d.press("up", "up", "ctrl+u", "up")
	d.expectNo("Token")
	refuses("web", "name the chart's repository")
}

func TestTheGuideKeepsAnswersOverBackAndQuit(t *testing.T) {
	d := startGuide(t)
	d.press("home-[1:3]", "tab", "admin", "tab", "tab", "tab", "hunter2-sudo", "enter")
	d.await(defaultsShown)
	d.press("lab", "tab", "left", "tab", "left")
	d.expect("(●) one", "Server 1 < home-3 >", "pods: home-1, home-2")
	d.press("tab", "tab", " ", "tab", "192.0.2.240/28", "enter", "up", "tools/site=https://charts.example.com/web@1.1.0", "enter")
	d.await("lab, with 1 server and 2 agents", "home-3 server")
	for _, page := range [][]string{{"[Add-ons]", "tools/site="}, {"[Cluster]", "Name lab", "192.0.2.240/28"}, {"[Hosts]", "User admin", "3 hosts ready"}, {"[Hosts]"}} {
		d.press("esc")
		d.expect(page...)
	}
	d.press("enter")
	d.await(defaultsShown)
	d.press("enter", "ctrl+c")
	d.until("the quit", func() bool { return d.quit })
	if saved, _ := filepath.Glob(filepath.Join(guideFolder(t), "state/init/*")); len(saved) != 1 || strings.Contains(guideFile(t, "state/init/"+filepath.Base(saved[0])), "hunter2") {
		t.Fatalf("want one file with no password, got %q", saved)
	}

	again := start(t, func(ops.Options) (*ops.Session, error) { return d.guideSession(), nil }, ops.Options{})
	again.press("I")
	again.await("[Add-ons]", "tools/site=https://charts.example.com/web@1.1.0", "Your answers are back")
	again.press("esc")
	again.expect("Name lab", "Server 1 < home-3 >", "(●) Cilium")
	again.press("ctrl+n", "y")
	again.expect("[Hosts]", "Type a host")
	if saved, err := d.guideSession().SavedAnswers(); err != nil || len(saved.Hosts) > 0 || saved.User != "" {
		t.Errorf("after starting over, saved are %+v, %v", saved, err)
	}
}

func TestTheGuideReplacesAFileOnlyByItsOwnChoice(t *testing.T) {
	const name = "inventory/dev/group_vars/k3s_cluster/main.yaml"
	d := startGuide(t)
	path := filepath.Join(guideFolder(t), name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("mine: true\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	d.guideToFiles("home-1")
	d.press("enter")
	d.expect("would be lost", "Press R to allow")
	d.expectNo("Go ahead?")
	d.press("R")
	d.await("enter write the files")
	d.press("esc", "enter")
	d.await("Press R to allow")
	d.press("R")
	d.await("enter write the files")
	d.press("enter")
	d.expect("Replaced " + name)
	if guideFile(t, name) != "mine: true\n" {
		t.Fatal("the file was replaced before the yes")
	}
	d.press("y")
	d.await("[Install]")
	if !strings.Contains(guideFile(t, name), "k3s_version") {
		t.Error("the file was not replaced")
	}
}

func TestTheGuideGoesOnAfterABlockedPlanAndAFailedRun(t *testing.T) {
	const name = "inventory/dev/group_vars/k3s_cluster/main.yaml"
	d := startGuide(t)
	d.press("home-1", "enter", "enter")
	d.await(defaultsShown)
	d.press("enter", "up", "https://charts.example.com/basicz", "enter")
	d.await("has no chart basicz", "Nothing was written")
	d.press("esc", "up", "up", "ctrl+u", "https://charts.example.com/basics", "enter")
	d.await("enter write the files")
	// A file that appears meanwhile blocks only the plan.
	other := filepath.Join(guideFolder(t), "inventory/dev/host_vars/home-1.yaml")
	if err := errors.Join(os.MkdirAll(filepath.Dir(other), 0o700), os.WriteFile(other, []byte("k3s_config: {node-ip: 192.0.2.99}"), 0o600)); err != nil {
		t.Fatal(err)
	}
	d.press("enter", "y")
	d.await("blocked by 1 error", "esc for what to do next")
	d.press("esc")
	d.expect("The install is not finished", "No host has been changed", "192.0.2.99, which is on none")
	d.expectNoRun()
	if err := os.Remove(other); err != nil {
		t.Fatal(err)
	}
	rerunWith := func(text string) {
		t.Helper()
		if err := errors.Join(os.WriteFile(filepath.Join(guideFolder(t), name), []byte(text), 0o600), d.guideSession().Reload()); err != nil {
			t.Fatal(err)
		}
		d.press("enter")
		d.await("enter run")
		d.press("enter", "y")
	}
	rerunWith(guideFile(t, name)) // its StorageClass is one that k3s has
	d.await("failed", "esc for what to do next")
	d.press("esc")
	d.expect("The install did not finish", "StorageClass", "enter plan again")
	withoutReleases, _, _ := strings.Cut(guideFile(t, name), "helm_releases:")
	rerunWith(withoutReleases)
	d.await("Your cluster is ready")
}

func TestTheGuideSaysWhatToDoAfterARunThatStopped(t *testing.T) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", slow)
	d := start(t, ops.OpenDemoProject, ops.Options{})
	d.press("I")
	d.guideToFiles("home-1")
	d.press("enter", "y")
	d.await("enter run")
	d.press("enter", "y")
	d.await("x stop")
	d.press("esc")
	d.expect("The install is going on")
	d.model.tracker.Latest("dev").Cancel()
	d.await("The install did not finish", "enter plan again")
	d.press("v")
	d.expect("[Install]", "esc for what to do next")
	d.press("esc", "esc")
	d.expect("Clusters", "home-1")
}

func TestTheGuideAddsAClusterBesideOthers(t *testing.T) {
	d := startDemo(t, fast)
	d.press("I", "enter", "home-1 192.0.2.78", "enter", "enter")
	d.await("Name cluster-2", defaultsShown)
	d.press("test", "enter")
	d.expect("[Cluster]", "the inventory has test")
	d.press("2", "enter", "enter")
	d.await("the new cluster test2, with 1 server and 1 agent")
	d.guideInstall()
	d.press("enter")
	d.await("test2 ● 2/2", "home-1 ● Ready")
}

// refusingServer is an SSH server on loopback that lets nobody in. It is silent until open is called.
func refusingServer(t *testing.T) (address string, open func()) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer, keyErr := ssh.NewSignerFromKey(private)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(keyErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, errors.New("no") }}
	config.AddHostKey(signer)
	serve := func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _, _, _ = ssh.NewServerConn(conn, config) }()
		}
	}
	return listener.Addr().String(), func() { go serve() }
}

func TestAHostsQuestionWaitsForTheKeyboardToRest(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	d := start(t, func(options ops.Options) (*ops.Session, error) { return ops.OpenProject(options, dir) }, ops.Options{})
	address, open := refusingServer(t)
	d.press("I", address, "enter", "tab", "admin")
	lastKey := time.Now()
	d.press("tab")
	open()
	d.await("Trust this key")
	if rest := time.Since(lastKey); rest < 500*time.Millisecond {
		t.Errorf("the question came %s after a key", rest)
	}
	d.await("enter answer")
	d.press("down", "enter")
	d.await("User admin", "cannot be used yet", "fix:")
}
