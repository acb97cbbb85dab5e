//go:build lab

package lab

import (
	"path/filepath"
	"strings"
	"testing"
)

const labLogin = " --user ubuntu --key ~/.ssh/lab --jump ubuntu@" + bastionAddress

func TestInitByFlags(t *testing.T) {
	reset(t, 3)
	askSudoPassword(t, "node1", "node2", "node3")
	p, mirrors := newcomer(t)
	p.newKey(t, "wrong", "")
	project{dir: p.home}.write(t, "right", userPassword+"\n")
	project{dir: p.home}.write(t, "wrong", "slip\n")
	sudo := " --become-password-file " + p.home + "/"
	start := "init --yes " + mirrors + " --host " + nodeAddress(1) + "-12" + labLogin

	// Of a flag that is given twice, the last counts.
	p.expect(t, 1, start+" --jump ubuntu@"+bastionAddress+":2200", "jump host", "connection refused")
	p.expect(t, 1, start, "SHA256:", "--accept-new-host-keys")
	start += " --accept-new-host-keys"
	p.expect(t, 1, start+" --key ~/.ssh/wrong", "no key was accepted", p.sshFile("wrong"))
	p.expect(t, 1, start+" --user debian", "debian@"+nodeAddress(1), "no key was accepted")
	p.expect(t, 1, start, "sudo wants a password")
	p.expect(t, 1, start+sudo+"wrong", "sudo refused the password")
	p.expectEmpty(t)
	expectClean(t, "node1", "node2")

	shown := p.expect(t, 0, start+sudo+"right --keep-sudo-password", "the pod ran on", "export KUBECONFIG=")
	if strings.Contains(shown.String(), "$(secret)") {
		t.Errorf("the sudo password shows: %s", shown)
	}
	expectReady(t, p.kubeconfigFile(), "node1", "node2")
	expectProven(t, p.kubeconfigFile())

	t.Run("a node is added with no word on the log-in", func(t *testing.T) {
		before := starts(t, "node1", "node2")
		const add = "init --yes --accept-new-host-keys --cluster dev --host "
		p.expect(t, 1, add+nodeAddress(2), "as node2 of dev")
		p.expect(t, 0, add+nodeAddress(3), "Join as an agent")
		expectReady(t, p.kubeconfigFile(), "node1", "node2", "node3")
		p.expectSteps(t)
		if starts(t, "node1", "node2") != before {
			t.Error("adding a node restarted k3s on another")
		}
	})
}

// expectInitDescribes runs init in an empty folder, for node1 and node2, which run k3s. It returns the variables that it wrote.
func expectInitDescribes(t *testing.T) string {
	t.Helper()
	p, _ := newcomer(t)
	p.expect(t, 0, "init --yes --no-install --accept-new-host-keys --host "+nodeAddress(1)+"-12"+labLogin)
	if r := p.expect(t, 0, "plan --only k3s", "nothing to do"); strings.Contains(r.String(), "• note") {
		t.Errorf("the inventory leaves something out: %s", r)
	}
	vars := filepath.Join(p.dir, "inventory/dev/group_vars")
	return readText(t, vars+"/k3s_cluster/main.yaml") + readText(t, vars+"/k3s_servers.yaml")
}
