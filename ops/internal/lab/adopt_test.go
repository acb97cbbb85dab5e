//go:build lab

package lab

import (
	"bufio"
	"strings"
	"testing"
)

func TestAdoption(t *testing.T) {
	reset(t, 3)
	installByHand(t, "node1", oldVersion, "", "server --disable traefik --disable=servicelb --write-kubeconfig-mode 644 --cluster-cidr=10.244.0.0/16")
	installByHand(t, "node2", oldVersion, "K3S_URL=https://"+nodeAddress(1)+":6443 K3S_TOKEN="+on(t, "node1", "cat /var/lib/rancher/k3s/server/node-token"), "")
	p := newProject(t)
	p.setHosts(t, []int{1}, []int{2})
	// The inventory is a minor ahead, which apply must not act on.
	const vars = "k3s_version: " + newVersion + "\nk3s_server_args:\n  - --disable traefik\n  - --cluster-cidr 10.244.0.0/16\n"
	p.setVars(t, vars)
	server, agent := starts(t, "node1"), starts(t, "node2")

	described := expectInitDescribes(t)
	for _, want := range []string{oldVersion, "traefik", "servicelb", "644", "10.244.0.0/16", registryURL} {
		if !strings.Contains(described, want) {
			t.Errorf("want %s in what init wrote:\n%s", want, described)
		}
	}

	p.expect(t, 0, "plan --only k3s", "nothing to do", "disable: servicelb", "write-kubeconfig-mode: 644")
	p.expect(t, 0, "apply --yes")
	p.expectSteps(t)
	admin := p.fetchKubeconfig(t)
	nodeArgs := func() string {
		return kubectl(t, admin, "get", "node", "node1", "-o", `jsonpath={.metadata.annotations.k3s\.io/node-args}`)
	}

	t.Run("a bare host joins with --limit and no token", func(t *testing.T) {
		p.setHosts(t, []int{1}, []int{2, 3})
		p.expect(t, 0, "apply --yes --limit node3")
		expectReady(t, admin, "node1", "node2", "node3")
		if version := kubectl(t, admin, "get", "node", "node3", "-o", "jsonpath={.status.nodeInfo.kubeletVersion}"); version != oldVersion {
			t.Errorf("it joined at %s, not at the servers' version", version)
		}
		if starts(t, "node1", "node2") != server+" "+agent {
			t.Error("adopting or joining restarted k3s")
		}
	})
	agents := starts(t, "node2", "node3")

	t.Run("a fixed setting is refused", func(t *testing.T) {
		p.setVars(t, strings.Replace(vars, "10.244", "10.245", 1))
		p.expect(t, 1, "apply --yes", "cluster-cidr cannot change")
	})

	t.Run("a flag that breaks k3s is taken back", func(t *testing.T) {
		const files = "cat /etc/systemd/system/k3s.service; find /etc/rancher/k3s -name '*k3deck*'"
		before := on(t, "node1", files)
		p.setVars(t, vars+"  - --kubelet-arg no-such-flag=1\n")
		p.expect(t, 1, "apply --yes", "the old files are back", "no-such-flag")
		if after := on(t, "node1", "systemctl -q is-active k3s; "+files); after != before {
			t.Errorf("the host now has:\n%s", after)
		}
	})

	t.Run("a new flag restarts only the server, and keeps the unlisted ones", func(t *testing.T) {
		p.setVars(t, vars+"  - --disable metrics-server\n")
		p.expectSteps(t, "k3s/node1/restart")
		p.expect(t, 0, "apply --yes", "+ disable: metrics-server")
		for _, want := range []string{`"traefik"`, `"servicelb"`, `"metrics-server"`, `"644"`, `"10.244.0.0/16"`} {
			if args := nodeArgs(); strings.Count(args, want) != 1 {
				t.Errorf("want %s once in %s", want, args)
			}
		}
		on(t, "node1", "! grep traefik /etc/systemd/system/k3s.service || exit 1; grep -rq traefik /var/lib/k3deck/backup/*/old/etc/systemd/system/k3s.service")
		p.expectSteps(t)
	})

	t.Run("a killed k3deck leaves the restart to finish by itself", func(t *testing.T) {
		p.setVars(t, vars)
		cmd := p.command(t, "apply", "--yes", "-o", "json")
		events, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start k3deck: ", err)
		}
		for lines := bufio.NewScanner(events); lines.Scan() && !strings.Contains(lines.Text(), "to restart and stay up"); {
			t.Log(lines.Text())
		}
		if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
			t.Fatal("k3deck had ended before it was killed: ", err)
		}
		p.expect(t, 0, "runs list", "nterrupted")
		eventually(t, rebootTime, "the change to end", func() error {
			_, err := tryOn(t, "node1", "[ ! -e /run/k3deck/change.pid ]")
			return err
		})
		if args := nodeArgs(); strings.Contains(args, "metrics-server") {
			t.Errorf("k3s runs with %s", args)
		}
		p.expectSteps(t)
	})

	t.Run("the dead run's lock is named and expires; labels need no restart", func(t *testing.T) {
		server = starts(t, "node1")
		p.setVars(t, vars+"k3s_config: {node-label: [zone=b], node-taint: ['slow=yes:PreferNoSchedule']}\n")
		p.expect(t, 1, "apply --yes", "has held the cluster's lock")
		eventually(t, rebootTime, "the lock to expire", func() error {
			_, err := tryOn(t, "node1", `read -r _ _ _ expires _ </run/k3deck/lock; [ "$expires" -le "$(date +%s)" ]`)
			return err
		})
		p.expect(t, 0, "apply --yes")
		if got := kubectl(t, admin, "get", "nodes", "-l", "zone=b", "-o", `jsonpath={.items[*].spec.taints[?(@.key=="slow")].value}`); got != "yes yes yes" {
			t.Errorf("the taints of the labelled nodes are %q", got)
		}
		p.expectSteps(t)
		if starts(t, "node1") != server {
			t.Error("the server was restarted")
		}
	})

	if starts(t, "node2", "node3") != agents {
		t.Error("an agent was restarted")
	}
	p.expect(t, 0, "destroy --yes --confirm dev")
	expectClean(t, "node1", "node2", "node3")
}
