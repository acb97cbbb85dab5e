//go:build lab

package lab

import (
	"strings"
	"testing"
)

func TestThreeServers(t *testing.T) {
	reset(t, 4)
	p := newProject(t)
	p.setHosts(t, []int{1, 2, 3}, nil)
	p.expect(t, 0, "apply --yes")
	admin := p.fetchKubeconfig(t)
	expectReady(t, admin, "node1", "node2", "node3")
	if voters := kubectl(t, admin, "get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="EtcdIsVoter")].status}`); voters != "True True True" {
		t.Errorf("etcd's voters are %q", voters)
	}
	const readToken = "cat /var/lib/rancher/k3s/server/token"
	if token := on(t, "node1", readToken); token != on(t, "node2", readToken) || token != on(t, "node3", readToken) {
		t.Error("the servers' tokens, which hold the hash of their CA, differ")
	}
	p.expectSteps(t)

	t.Run("a host of another cluster is refused", func(t *testing.T) {
		installByHand(t, "node4", oldVersion, "", "server")
		before := starts(t, "node1", "node4")
		p.setHosts(t, []int{1, 2, 3}, []int{4})
		p.expect(t, 1, "apply --yes", "node4", "belongs to another cluster")
		p.expect(t, 1, "destroy --yes --confirm dev", "belongs to another cluster")
		p.setHosts(t, []int{4, 1, 2, 3}, nil)
		p.expect(t, 1, "apply --yes --limit node1", "node4: it belongs to another cluster")
		if starts(t, "node1", "node4") != before || on(t, "node4", "find /etc -name '*k3deck*'") != "" {
			t.Error("a refused run changed a host")
		}
		on(t, "node4", "k3s-uninstall.sh")
		p.setHosts(t, []int{1, 2, 3}, nil)
	})

	t.Run("a restart never costs the quorum", func(t *testing.T) {
		on(t, "node3", "systemctl stop k3s")
		before := starts(t, "node1", "node2")
		p.setVars(t, "k3s_api_endpoint: k8s.example.com\n")
		p.expect(t, 1, "apply --yes --limit node1", "would cost etcd its quorum", "node3")
		if starts(t, "node1", "node2") != before {
			t.Error("a server was restarted")
		}
		p.expect(t, 0, "apply --yes")
		p.expectSteps(t)
		p.expect(t, 0, "kubeconfig --output-file endpoint.yaml", "https://k8s.example.com:6443")
	})

	t.Run("the first server leaves, and joins the survivors again", func(t *testing.T) {
		token := on(t, "node2", readToken)
		p.expect(t, 0, "destroy --yes --confirm dev --limit node1")
		expectClean(t, "node1")
		if r := p.expect(t, 0, "apply --yes", "Join as a server"); strings.Contains(r.String(), "Found the cluster") || on(t, "node1", readToken) != token {
			t.Errorf("node1 is in another cluster: %s", r)
		}
		p.expect(t, 0, "status", "3 of 3")
	})

	p.expect(t, 0, "destroy --yes --confirm dev")
	expectClean(t, "node1", "node2", "node3")
}
