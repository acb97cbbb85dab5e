//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestStandinCiliumAndCharts(t *testing.T) {
	reset(t, 2)
	installByHand(t, "node1", oldVersion, "K3S_TOKEN=secret", "server --flannel-backend=none")
	installByHand(t, "node2", oldVersion, "K3S_TOKEN=secret K3S_URL=https://"+nodeAddress(1)+":6443", "")
	admin := adminKubeconfig(t, 1)
	installCilium := func(port string, more ...string) {
		realHelm(t, admin, append([]string{
			"upgrade", "--install", "cilium", "cilium", "--repo", helmCharts.public, "--version", "1.18.2", "-n", "kube-system",
			"--set", "operator.replicas=1,envoy.enabled=false,k8sServiceHost=127.0.0.1,k8sServicePort=" + port,
		}, more...)...)
	}
	agentOfNode2 := func() (string, error) {
		return tryKubectl(t, admin, "-n", "kube-system", "get", "pods", "-l", "k8s-app=cilium", "--field-selector", "spec.nodeName=node2", "-o", "name")
	}

	installCilium("6443")
	eventually(t, time.Minute, "the agent that cannot reach the API to say so", func() error {
		pod, _ := agentOfNode2()
		if logs, err := tryKubectl(t, admin, "-n", "kube-system", "logs", pod); !strings.Contains(logs, "127.0.0.1:6443: connect: connection refused") {
			return fmt.Errorf("its log is %q: %w", logs, err)
		}
		return nil
	})
	if files := on(t, "node2", "ls /etc/cni/net.d"); files != "" {
		t.Errorf("without the API the agent wrote %s", files)
	}

	installCilium("6444", "--wait", "--timeout", "90s")
	kubectl(t, admin, "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=60s")
	on(t, "node2", "ip link show cilium_host; ip link show cilium_net; ip link show cilium_vxlan; iptables-save | grep CILIUM; ip6tables-save | grep CILIUM")

	addVolume(t, admin, "first")
	realHelm(t, admin, "install", "web", "web", "--repo", helmCharts.private, "--username", chartUser, "--password", chartPassword)
	realHelm(t, admin, "install", "store", helmCharts.oci+"/store", "--plain-http", "--wait", "--timeout", "90s")
	awaitKubectl(t, admin, "store-0", "get", "ciliumendpoint", "store-0", "-o", "jsonpath={.metadata.name}")
	awaitKubectl(t, admin, "hello", "exec", "deployment/web", "--", "wget", "-qO-", "127.0.0.1:8080")

	pod, err := agentOfNode2()
	if err != nil {
		t.Fatal(err)
	}
	reportsFailure := func() bool {
		status := kubectl(t, admin, "-n", "kube-system", "exec", pod, "-c", "cilium-agent", "--", "cilium", "status", "-o", "json")
		return strings.Contains(status, `"last-failure-msg":"no route"`)
	}
	mend := failController(t, "node2", "no route")
	if !reportsFailure() {
		t.Error("the agent does not report the failing controller")
	}
	if mend(); reportsFailure() {
		t.Error("the agent still reports the mended controller")
	}
}
