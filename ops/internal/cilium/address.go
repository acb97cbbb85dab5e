package cilium

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
)

// namesAddress reports values that say where the API is, in any of the chart's ways.
func namesAddress(values helm.Values) bool {
	return values.Get(hostKey) != nil || values.Text("k8sServiceHostRef.name") != "" || values.Text("k8s.apiServerURLs") != ""
}

// worksOnAgents reports that Cilium runs at this address on a k3s agent, which may have a balancer of its own.
func (r running) worksOnAgents(host, port string) bool {
	return r.agents() != nil && slices.ContainsFunc(r.agents().pods, func(pod *corev1.Pod) bool {
		env := pod.Spec.Containers[0].Env
		return kube.PodReady(pod) && !r.nodes[pod.Spec.NodeName].Server &&
			slices.Contains(env, corev1.EnvVar{Name: "KUBERNETES_SERVICE_HOST", Value: host}) && slices.Contains(env, corev1.EnvVar{Name: "KUBERNETES_SERVICE_PORT", Value: port})
	})
}

// addressFault says what is wrong with the address at which agents look for the API. fatal means that some cannot start.
func (c Cluster) addressFault(values helm.Values, now running) (why string, fatal bool) {
	if c.K3s == nil || values.Get(hostKey) == nil && namesAddress(values) {
		return "", false
	}
	var servers []string
	var hasAgents bool
	note := func(address string, server bool) {
		if hasAgents = hasAgents || !server; server && !slices.Contains(servers, address) {
			servers = append(servers, address)
		}
	}
	for _, host := range c.K3s.Hosts {
		note(host.Address.String(), host.Server)
	}
	for _, n := range now.nodes {
		note(n.Address, n.Server)
	}
	host := values.Text(hostKey)
	port, _ := strconv.Atoi(values.Text(portKey))
	address, _ := netip.ParseAddr(host)
	switch loopback := host == "localhost" || address.IsLoopback(); {
	case host == "" && !c.K3s.KubeProxy:
		return "with no kube-proxy and no " + hostKey + ", Cilium cannot reach the API", true
	case loopback && now.worksOnAgents(host, values.Text(portKey)):
	case loopback && port != c.K3s.APIPort && port != c.K3s.ServerPort:
		return fmt.Sprintf("Cilium looks for the API at %s:%d, where servers have none", host, port), true
	case loopback && port != c.K3s.AgentPort && (hasAgents || port == c.K3s.APIPort):
		return fmt.Sprintf("Cilium looks for the API at %s:%d, where agents have none, so it cannot start on them", host, port), hasAgents
	case slices.Contains(servers, host) && len(servers) > 1:
		return fmt.Sprintf("Cilium reaches the API only through the server at %s, so every node depends on that one", host), false
	}
	return "", false
}
