//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

const (
	l2Vars = "cilium_l2: {pools: [198.51.100.240/28], interfaces: [eth0]}\n"
	// The agent of this version exits at once.
	crashingCilium = "1.19.2"
)

func expectAgents(t *testing.T, admin, version string, nodes int) {
	t.Helper()
	got := kubectl(t, admin, "-n", "kube-system", "get", "pods", "-l", "k8s-app=cilium", "-o",
		`jsonpath={range .items[*]}{.spec.containers[0].image}={.status.containerStatuses[0].ready} {end}`)
	if want := strings.TrimSpace(strings.Repeat("quay.io/cilium/cilium:v"+version+"=true ", nodes)); got != want {
		t.Fatalf("the agents are %q, want %q", got, want)
	}
}

// TestCiliumAndReleases has many parts, as a cluster for each would take too long.
func TestCiliumAndReleases(t *testing.T) {
	reset(t, 2)
	p := newProject(t)
	network := ciliumVars("1.18.2") + l2Vars
	p.setVars(t, network+releaseVars(shopFront("1.0.0", "")))
	var admin string

	step(t, "one apply takes bare hosts to a served release", func(t *testing.T) {
		p.expect(t, 0, "apply --yes")
		admin = p.fetchKubeconfig(t)
		expectReady(t, admin, "node1", "node2")
		expectAgents(t, admin, "1.18.2", 2)
		expectServed(t, admin, "hello")
		got := kubectl(t, admin, "get", "ciliumloadbalancerippool/k3deck", "ciliuml2announcementpolicy/k3deck", "-o", "jsonpath={.items[*].spec['blocks','interfaces']}")
		if want := `[{"cidr":"198.51.100.240/28"}] ["^eth0$"]`; got != want {
			t.Errorf("the pool and the policy have %s, want %s", got, want)
		}
		before := chartRequests(t)
		if p.expectSteps(t); chartRequests(t) != before {
			t.Error("a settled plan asked the repository")
		}
	})

	step(t, "status and logs", func(t *testing.T) {
		p.expect(t, 0, "cilium status --wait", "Cilium 1.18.2 is healthy", "1 of 1", "198.51.100.240/28")
		mend := failController(t, "node2", "no route to the moon")
		p.expect(t, 2, "cilium status", "sync-host-ips", "no route to the moon", "cilium logs dev node2")
		p.expect(t, 1, "cilium upgrade --yes --to 1.18.4", "sync-host-ips", "--allow-unhealthy")
		mend()
		p.expect(t, 0, "cilium status")
		p.expect(t, 0, "cilium logs node2", "host=https://127.0.0.1:6444")
	})

	checkReleases(t, p, admin, network)
	p.setVars(t, network)

	step(t, "an API address that agents cannot use is mended", func(t *testing.T) {
		on(t, "node2", "rm /etc/cni/net.d/05-cilium.conflist") // as if it had just joined
		realHelm(t, admin, "upgrade", "cilium", "cilium", "--repo", helmCharts.public, "--version", "1.18.2", "-n", "kube-system", "--reuse-values", "--set", "k8sServicePort=6443")
		eventually(t, time.Minute, "the agent that cannot reach the API to say so", func() error {
			if r := p.run(t, "cilium", "logs", "node2"); !strings.Contains(r.stdout, "127.0.0.1:6443: connect: connection refused") {
				return fmt.Errorf("its log gives %s", r)
			}
			return nil
		})
		if files := on(t, "node2", "ls /etc/cni/net.d"); files != "" {
			t.Errorf("without the API the agent wrote %s", files)
		}
		p.expect(t, 2, "cilium status", "not healthy")
		p.expect(t, 0, "plan", "127.0.0.1:6443, where agents have none", "--mend-cilium-api")
		p.expect(t, 0, "apply --yes --mend-cilium-api")
		expectAgents(t, admin, "1.18.2", 2)
		p.expectSteps(t)
	})

	step(t, "an upgrade passes, and one that crashes is rolled back", func(t *testing.T) {
		p.expect(t, 1, "cilium upgrade --yes --to "+crashingCilium, "keeps crashing", "broken on purpose", "rolled back to revision 4, cilium 1.18.4")
		expectAgents(t, admin, "1.18.4", 2)
		expectRelease(t, admin, "cilium", "cilium-1.18.4 6 deployed")
		expectRelease(t, admin, "cilium-preflight", "")
		p.expect(t, 0, "cilium status --wait", "Cilium 1.18.4 is healthy")
	})

	step(t, "node remove and destroy leave nothing of Cilium", func(t *testing.T) {
		for _, removal := range [][2]string{{"node2", "node remove node2"}, {"node1", "destroy"}} {
			node, before := removal[0], ciliumTraces(t, removal[0])
			for _, trace := range []string{"cilium_host", "cilium_vxlan", "v4 :CILIUM", "v6 :CILIUM", "05-cilium.conflist"} {
				if !strings.Contains(before, trace) {
					t.Fatalf("%s has no %s to begin with, but:\n%s", node, trace, before)
				}
			}
			p.expect(t, 0, removal[1]+" --yes --confirm dev")
			if expectClean(t, node); ciliumTraces(t, node) != "" {
				t.Errorf("left on %s:\n%s", node, ciliumTraces(t, node))
			}
		}
	})
}

func TestCiliumThatHelmInstalled(t *testing.T) {
	reset(t, 3)
	p := newProject(t)
	p.setHosts(t, []int{1}, []int{2})
	p.setVars(t, ciliumVars("1.17.4"))
	p.expect(t, 0, "apply --yes --only prepare,k3s")
	admin := p.fetchKubeconfig(t)
	realHelm(t, admin, "install", "cilium", "cilium", "--repo", helmCharts.public, "--version", "1.17.4", "-n", "kube-system", "--wait", "--timeout", "90s",
		"--set", "operator.replicas=1,kubeProxyReplacement=true,ipam.mode=kubernetes,debug.enabled=true,k8sServicePort=6443,k8sServiceHost="+nodeAddress(1))

	step(t, "it is adopted as it is, and a new node waits for its agent", func(t *testing.T) {
		p.expect(t, 0, "plan", "keeps values that the inventory does not name: debug.enabled")
		p.setHosts(t, []int{1}, []int{2, 3})
		p.expect(t, 0, "apply --yes")
		expectReady(t, admin, "node1", "node2", "node3")
		expectRelease(t, admin, "cilium", "cilium-1.17.4 1 deployed")
	})

	step(t, "its IPAM mode stays, and L2 is turned on", func(t *testing.T) {
		p.setVars(t, ciliumVars("1.17.4")+"cilium_values: {ipam: {mode: cluster-pool}}\n")
		p.expect(t, 1, "apply --yes", "ipam.mode is kubernetes and cannot become cluster-pool")
		p.setVars(t, ciliumVars("1.17.4")+l2Vars)
		p.expect(t, 0, "apply --yes")
		expectRelease(t, admin, "cilium", "cilium-1.17.4 2 deployed")
		p.expectSteps(t)
	})

	step(t, "an upgrade goes a minor at a time, and keeps values and pool", func(t *testing.T) {
		p.expect(t, 0, "cilium upgrade --yes --to 1.19.1 --write-version", "1.17.6", "1.18.4")
		expectAgents(t, admin, "1.19.1", 3)
		expectRelease(t, admin, "cilium", "cilium-1.19.1 5 deployed")
		p.expect(t, 0, "helm show cilium", "debug:", nodeAddress(1))
		p.expect(t, 0, "inventory explain node1 cilium_version", "1.19.1")
		p.expectSteps(t)
	})

	step(t, "a rollback goes back one minor, not two", func(t *testing.T) {
		p.expect(t, 1, "helm rollback cilium --yes --revision 2", "one minor at a time")
		p.expect(t, 0, "helm rollback cilium --yes")
		expectAgents(t, admin, "1.18.4", 3)
	})

	step(t, "a dead node does not hide the others", func(t *testing.T) {
		on(t, "node3", "systemctl stop k3s-agent")
		var status report.Cilium
		r := p.expect(t, 2, "cilium status -o json")
		if err := json.Unmarshal([]byte(r.stdout), &status); err != nil || len(status.Nodes) != 3 || status.Nodes[1].State != report.HealthOK || status.Nodes[2].State != report.HealthError {
			t.Errorf("want node2 well and node3 in error, got %v and %s", err, r)
		}
	})
}
