//go:build lab

package lab

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newcomer has an empty folder, and a home that knows no host. The flag that it returns names the lab's mirrors.
func newcomer(t *testing.T) (p project, mirrors string) {
	t.Helper()
	p = project{dir: t.TempDir(), home: t.TempDir()}
	_, vars, _ := strings.Cut(readText(t, filepath.Join(runDir, "project/group_vars/all.yaml")), "k3s_version: "+oldVersion+"\n")
	p.writeSSH(t, "lab", readText(t, keyFile))
	project{dir: p.home}.write(t, "mirrors.yaml", vars)
	return p, "--extra-vars=@" + filepath.Join(p.home, "mirrors.yaml")
}

func (p project) expectEmpty(t *testing.T) {
	t.Helper()
	if files, err := os.ReadDir(p.dir); err != nil || len(files) > 0 {
		t.Fatalf("want an empty folder, got %v, %v", files, err)
	}
}

func askSudoPassword(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		setPassword(t, node, "ubuntu", userPassword)
		configureSudo(t, node, sudoWantsPassword)
	}
}

func (term terminal) write(text string) terminal {
	term.t.Helper()
	return term.press("-l", "--", text)
}

func TestInitByKeys(t *testing.T) {
	reset(t, 2)
	askSudoPassword(t, "node1", "node2")
	p, mirrors := newcomer(t)
	authorize(t, p.newKey(t, "id_ed25519", ""), "bastion")
	p.newKey(t, "wrong", "")
	p.writeSSH(t, "known_hosts", strings.SplitAfter(readText(t, knownHostsFile), "\n")[0]) // the bastion's

	ui := p.openUIAt(t, 80, 24, "init", mirrors).see("Which machines?")
	ui.press("Tab").write("ubuntu").press("Tab").write("~/.ssh/wrong").press("Tab").write("ubuntu@" + bastionAddress)
	ui.press("BTab", "BTab", "BTab").enter(nodeAddress(1) + " " + nodeAddress(2))
	ui.see("SHA256:", "Trust every new key", "enter answer").press("Down", "Down", "Enter")
	ui.see("SSH password", "enter answer").press("Escape")
	ui.see("2 hosts to mend", "cannot log in: no key", "give the right key")

	ui.press("Tab", "Tab", "C-u").enter("~/.ssh/lab")
	ui.see("Password for sudo", "enter answer").press("Escape")
	ui.see("2 hosts to mend", "fix: give the sudo password")
	ui.press("Tab", "Tab").write(userPassword).expectTimes(0, "secret").press("Enter")

	ui.see("What kind of cluster?", oldVersion, "Press enter to go on with what is shown").press("Enter")
	ui.see("Anything on top?").press("Enter")
	ui.see("Press enter to write them").press("Enter").see("Go ahead? (y/N)")
	p.expectEmpty(t)
	ui.press("y").see("steps on 2 nodes", "enter run").press("Enter").see("Go ahead? (y/N)").press("y")
	ui.see("Your cluster is ready", "Wrote the kubeconfig of dev", "export KUBECONFIG=")

	admin := p.kubeconfigFile()
	expectReady(t, admin, "node1", "node2")
	expectProven(t, admin)
	ui.press("Enter").see("● 2/2")
	p.expectSteps(t) // a new process has only the files: no flag, and nobody to ask
	if found := execute(t, p.program(t, "grep", "-rlF", "$(secret)", p.dir, p.home)); found.status != 1 {
		t.Errorf("the sudo password lies in plain text: %s", found)
	}
	t.Run("real Ansible reads the inventory", func(t *testing.T) { p.expectAnsibleAgrees(t) })
}

// expectProven checks that a kubelet started init's pod, and that the pod is gone or going.
func expectProven(t *testing.T, kubeconfig string) {
	t.Helper()
	awaitKubectl(t, kubeconfig, "Pod", "get", "events", "-A", "--field-selector=reason=Started", "-o", "jsonpath={.items[0].involvedObject.kind}")
	awaitKubectl(t, kubeconfig, "", "get", "pods", "-A", "-o", "name")
}

// expectAnsibleAgrees gives Ansible nothing but the project, whose ansible.cfg names the vault's password.
func (p project) expectAnsibleAgrees(t *testing.T) {
	t.Helper()
	// OpenSSH finds ~ in the user database, not in HOME, so this ssh is told of the test's home.
	p.writeSSH(t, "config", "UserKnownHostsFile "+p.sshFile("known_hosts")+"\nIdentityFile "+p.sshFile("id_ed25519")+"\nIdentityAgent none\n")
	p.env = []string{"ANSIBLE_SSH_ARGS=-F " + p.sshFile("config"), "ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3"}
	ansible := func(program string, args ...string) string {
		t.Helper()
		r := execute(t, p.program(t, program, append(args, "-i", "inventory/dev")...))
		if r.status != 0 || r.stderr != "" {
			t.Fatalf("%s %s: %s", program, args, r)
		}
		return r.stdout
	}

	var listed map[string]struct{ Hosts []string }
	if err := json.Unmarshal([]byte(ansible("ansible-inventory", "--list")), &listed); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(listed["k3s_servers"].Hosts, []string{"node1"}) || !slices.Equal(listed["k3s_agents"].Hosts, []string{"node2"}) {
		t.Errorf("Ansible sees the groups %v", listed)
	}

	// To get this far, Ansible needs the way in, and the sudo password and the token from the vault.
	said := ansible("ansible", "k3s_cluster", "--become", "--one-line", "-m", "shell", "-a", "echo $(id -un)@$(hostname) {{ k3s_token }}")
	token := on(t, "node1", "sed 's/.*://' /var/lib/rancher/k3s/server/token")
	for _, node := range []string{"node1", "node2"} {
		if want := "root@" + node + " " + token + "\n"; !strings.Contains(said, want) {
			t.Errorf("want %q in:\n%s", want, said)
		}
	}
}
