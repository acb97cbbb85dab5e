//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

// expect runs k3deck, and checks its exit status and that its output has each text.
func (p project) expect(t testing.TB, status int, command string, texts ...string) result {
	t.Helper()
	r := p.run(t, strings.Fields(command)...)
	if r.status != status {
		t.Fatalf("k3deck %s: want status %d, got %s", command, status, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			t.Fatalf("k3deck %s: want %q in %s", command, text, r)
		}
	}
	return r
}

// expectSteps checks the IDs of all steps that apply would take.
func (p project) expectSteps(t testing.TB, ids ...string) {
	t.Helper()
	r := p.expect(t, min(len(ids), 1)*2, "plan -o json")
	var plan report.Plan
	if err := json.Unmarshal([]byte(r.stdout), &plan); err != nil {
		t.Fatalf("%v in %s", err, r)
	}
	var got []string
	for _, step := range plan.Steps {
		got = append(got, step.ID)
	}
	if !slices.Equal(got, ids) {
		t.Fatalf("the plan has the steps %q, want %q:\n%s", got, ids, r.stdout)
	}
}

// setHosts rewrites the inventory with nodes by number.
func (p project) setHosts(t testing.TB, masters, workers []int) {
	t.Helper()
	var text string
	for _, group := range []struct {
		name  string
		nodes []int
	}{{"masters", masters}, {"workers", workers}} {
		text += group.name + ":\n  hosts:\n"
		for _, n := range group.nodes {
			text += fmt.Sprintf("    node%d: {ansible_host: %s}\n", n, nodeAddress(n))
		}
	}
	p.write(t, "inventory/dev/hosts.yaml", text)
}

// setVars writes variables that override the example's.
func (p project) setVars(t testing.TB, text string) { p.write(t, "group_vars/dev.yaml", text) }

func (p project) kubeconfigFile() string { return filepath.Join(p.dir, ".kubeconfigs", "dev.yaml") }

func (p project) fetchKubeconfig(t testing.TB) string {
	t.Helper()
	p.expect(t, 0, "kubeconfig")
	return p.kubeconfigFile()
}

// expectReady checks at once, with no waiting: apply promises Ready nodes.
func expectReady(t testing.TB, kubeconfig string, nodes ...string) {
	t.Helper()
	got := kubectl(t, kubeconfig, "get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)
	if want := strings.Join(nodes, "=True ") + "=True"; got != want {
		t.Fatalf("the nodes are %q, want %q", got, want)
	}
}

func expectPodRuns(t testing.TB, kubeconfig, node string) {
	t.Helper()
	awaitKubectl(t, kubeconfig, "serviceaccount/default", "get", "serviceaccount", "default", "-o", "name")
	kubectl(t, kubeconfig, "run", "probe", "--image", testImage, `--overrides={"spec":{"nodeName":"`+node+`"}}`)
	kubectl(t, kubeconfig, "wait", "--for=condition=Ready", "pod/probe", "--timeout=90s")
	awaitKubectl(t, kubeconfig, "hello", "exec", "probe", "--", "echo", "hello")
}

// starts tells each start of k3s on the nodes apart.
func starts(t testing.TB, nodes ...string) string {
	t.Helper()
	var ids []string
	for _, node := range nodes {
		ids = append(ids, on(t, node, "systemctl show -P InvocationID k3s k3s-agent | grep ."))
	}
	return strings.Join(ids, " ")
}

func expectClean(t testing.TB, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		left := on(t, node, `set +e
			ls -d /usr/local/bin/* /etc/rancher /var/lib/rancher /var/lib/kubelet /run/k3s 2>/dev/null
			find /etc /run /var/lib /usr/local /tmp -xdev -name '*k3deck*' -o -name 'k3s*'
			ps -eo comm | grep -E 'k3s|kube|kine|etcd|containerd'
			ss -Hltn | grep -v ':22 '
			grep -E 'kubelet|k3s' /proc/mounts
			true`)
		if left != "" {
			t.Errorf("left on %s:\n%s", node, left)
		}
	}
}
