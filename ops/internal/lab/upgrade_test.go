//go:build lab

package lab

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	// etcdVersion lies on an etcd cluster's way from oldVersion to newVersion.
	etcdVersion = "v1.33.10+k3s1"
	// These have the right checksum, and crash: before a server opens its datastore, and after.
	badBeforeData, badAfterData = "v1.34.1+k3s9", "v1.34.2+k3s9"

	upgrade = "upgrade --to " + newVersion
)

// step stops the test at the first part that fails: each builds on the last.
func step(t *testing.T, name string, part func(*testing.T)) {
	t.Helper()
	if !t.Run(name, part) {
		t.FailNow()
	}
}

// underLoad checks that web is served throughout, and that every one of its pods was replaced.
func underLoad(t *testing.T, admin string, do func()) {
	t.Helper()
	before, expectAlwaysServed := podUIDs(t, admin, "web"), probe(t)
	do()
	expectAlwaysServed()
	expectCluster(t, admin, newVersion, newVersion, newVersion)
	if after := podUIDs(t, admin, "web"); len(after) != 3 || slices.ContainsFunc(after, func(uid string) bool { return slices.Contains(before, uid) }) {
		t.Errorf("the pods went from %q to %q", before, after)
	}
}

func expectRestored(t *testing.T, admin, version string) {
	t.Helper()
	expectCluster(t, admin, version, version, version)
	if got := kubectl(t, admin, "get", "configmap", "before", "after", "--ignore-not-found", "-o", "name"); got != "configmap/before" {
		t.Errorf("after the restore there is %q", got)
	}
	eventually(t, rebootTime, "web to be served again", func() error {
		_, err := tryOn(t, "node1", "for a in $(k3s kubectl get pods -l app=web -o jsonpath='{.items[*].status.podIP}'); do curl -sf -m 1 $a || exit 1; done | grep -c web | grep -x 3")
		return err
	})
}

func (p project) upgradeByKeys(t *testing.T) {
	t.Helper()
	ui := p.openUI(t).see("● 3/3").press("U").see("latest", newVersion)
	ui.press("G", "Enter").see("enter run", "upgrade to "+newVersion)
	ui.press("Enter").see("Go ahead? (y/N)").press("y").see("steps done")
}

func TestUpgradeOfAServerAndTwoAgents(t *testing.T) {
	reset(t, 3)
	p := newProject(t)
	p.expect(t, 0, "apply --yes")
	admin := p.fetchKubeconfig(t)
	deploy(t, admin, "web", 3, 2, spread)
	kubectl(t, admin, "create", "configmap", "before")

	step(t, "a binary that never starts is taken back", func(t *testing.T) {
		p.expect(t, 1, "upgrade --yes --no-drain --to "+badBeforeData, "node1: k3s "+badBeforeData+" did not come up", "back on "+oldVersion, "to go on: k3deck upgrade")
		expectCluster(t, admin, oldVersion, oldVersion, oldVersion)
	})

	step(t, "by command, through a blocked drain, a hang-up and a kill", func(t *testing.T) {
		deploy(t, admin, "db", 1, 1, onNode2)
		underLoad(t, admin, func() {
			p.expect(t, 2, upgrade+" --dry-run", "node2: the budget default/db will block the eviction of default/db-")
			db := podUIDs(t, admin, "db")
			p.expect(t, 0, upgrade+" --yes --limit node1")
			p.expect(t, 1, upgrade+" --yes --drain-timeout 5s", "node2: the drain did not finish", "held by the budget default/db", "node1: "+newVersion, "to go back: k3deck snapshot restore")
			if expectCluster(t, admin, newVersion, oldVersion, oldVersion); !slices.Equal(podUIDs(t, admin, "db"), db) {
				t.Error("the budget did not hold")
			}

			dropped := p.openCommand(t, strings.Fields(upgrade+" --yes --limit node2")...).see("held by the budget")
			p.expect(t, 1, "node restart node3 --yes", "(upgrade) has held the cluster's lock")
			execute(t, dropped.command("kill-server"))
			attached := p.openCommand(t, "runs", "attach").see("whatever its budget says")
			// The node that has begun goes on to its end, and it is the run's last.
			p.expect(t, 0, "runs attach --pause --answer bypass")
			attached.see("pausing", "exit=0")
			kubectl(t, admin, "delete", "deployment,pdb", "db")

			p.disturbed(t, upgrade, "upgrade/node3/"+newVersion+"/swap", "waiting for", func(k3deck *os.Process) { _ = k3deck.Kill() })
			awaitJob(t, "node3", "node1")
			p.expect(t, 0, upgrade+" --yes", "node3: a run was cut short with this node cordoned")
		})
		p.expect(t, 0, upgrade+" --yes", "nothing to do")
	})

	step(t, "a restore brings data and version back", func(t *testing.T) {
		kubectl(t, admin, "create", "configmap", "after")
		p.expect(t, 0, "snapshot restore --yes --confirm dev", "volumes are not restored")
		kubectl(t, admin, "delete", "deployment,pdb", "db")
		expectRestored(t, admin, oldVersion)
	})

	step(t, "a binary that has opened the datastore needs the restore", func(t *testing.T) {
		p.expect(t, 1, "upgrade --yes --no-drain --to "+badAfterData, "only a restore", "to go back: k3deck snapshot restore")
		p.expect(t, 0, "snapshot restore --yes --confirm dev")
		expectRestored(t, admin, oldVersion)
	})

	step(t, "by keys", func(t *testing.T) { underLoad(t, admin, func() { p.upgradeByKeys(t) }) })
}

func TestUpgradeOfThreeServers(t *testing.T) {
	reset(t, 3)
	front := newRelay(t)
	p := sshProject(t, labKey+front.config())
	p.setHosts(t, []int{1, 2, 3}, nil)
	p.expect(t, 0, "apply --yes")
	admin := p.fetchKubeconfig(t)
	deploy(t, admin, "web", 3, 2, spread)
	kubectl(t, admin, "create", "configmap", "before")

	step(t, "by command, through a cut network", func(t *testing.T) {
		p.expect(t, 2, upgrade+" --dry-run", etcdVersion, "etcd must run")
		underLoad(t, admin, func() {
			last := p.disturbed(t, upgrade, "upgrade/node2/"+newVersion+"/swap", "waiting for", func(*os.Process) { front.cut() })
			t.Logf("the run ended %s: %s", last.State, last.Text)
			p.expect(t, 0, upgrade+" --yes")
		})
	})

	step(t, "a restore brings data and version back", func(t *testing.T) {
		kubectl(t, admin, "create", "configmap", "after")
		p.expect(t, 0, "snapshot list", etcdVersion, oldVersion)
		p.expect(t, 0, "snapshot restore --yes --confirm dev")
		expectRestored(t, admin, etcdVersion)
		p.expectSteps(t)
	})

	step(t, "by keys", func(t *testing.T) { underLoad(t, admin, func() { p.upgradeByKeys(t) }) })

	step(t, "a rolling reboot runs its command, and certificates are renewed", func(t *testing.T) {
		const state = "cat /proc/sys/kernel/random/boot_id; sha256sum </var/lib/rancher/k3s/agent/client-kubelet.crt | cut -c 1-20"
		before := strings.Fields(on(t, "node2", state))
		if r := p.run(t, "node", "reboot", "node2", "--yes", "--exec", "echo patched >/root/mark"); r.status != 0 {
			t.Fatal(r)
		}
		p.expect(t, 0, "certs renew --yes --limit node2")
		if after := strings.Fields(on(t, "node2", state+"; cat /root/mark")); after[0] == before[0] || after[1] == before[1] || after[2] != "patched" {
			t.Errorf("boot, certificate and mark went from %q to %q", before, after)
		}
		p.expect(t, 0, "certs check", "node3", ".kubeconfigs/dev.yaml")
		expectCluster(t, admin, newVersion, newVersion, newVersion)
	})

	step(t, "a server is removed, and a copy of a snapshot is restored", func(t *testing.T) {
		p.expect(t, 0, "node remove node3 --yes --confirm dev")
		expectClean(t, "node3")
		p.setHosts(t, []int{2, 1}, nil)
		p.expect(t, 0, "snapshot save dev two --yes --copy")
		p.setHosts(t, []int{1, 2}, nil)
		p.expect(t, 0, "snapshot restore --file .snapshots/dev/two.tar --yes --confirm dev")
		expectCluster(t, admin, newVersion, newVersion)
	})
}
