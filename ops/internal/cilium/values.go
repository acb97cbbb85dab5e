package cilium

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	hostKey        = "k8sServiceHost"
	portKey        = "k8sServicePort"
	replacementKey = "kubeProxyReplacement"
	ipamKey        = "ipam.mode"
	poolKey        = "ipam.operator.clusterPoolIPv4PodCIDRList"
	replicasKey    = "operator.replicas"
	compatibleKey  = "upgradeCompatibility"
)

var (
	// Without these, a change of values would reach the ConfigMap and no pod.
	rollOutKeys = []string{"rollOutCiliumPods", "operator.rollOutPods", "envoy.rollOutPods"}
	// fixedKeys cannot change under running pods: their addresses and identities rest on them. Each has the chart's default.
	fixedKeys = [][2]string{{ipamKey, "cluster-pool"}, {"cluster.name", "default"}, {"cluster.id", "0"}}
	// vitalKeys are never dropped for being unlisted: an installer sets them unasked, or the network rests on them.
	vitalKeys = append([]string{"ipam", "cluster", "cni", "ipv4", "ipv6", "ipv4NativeRoutingCIDR", "autoDirectNodeRoutes", "routingMode", "tunnelProtocol", "encryption",
		replacementKey, hostKey, portKey, replicasKey, compatibleKey}, rollOutKeys...)
)

func isVital(path string) bool {
	return slices.ContainsFunc(vitalKeys, func(key string) bool { return path == key || strings.HasPrefix(path, key+".") })
}

func replacesKubeProxy(setting string) bool { return setting == "true" || setting == "strict" }

// asked is the values that the inventory sets, itself or by cilium_l2.
func (w Wanted) asked() helm.Values {
	if w.l2 == nil {
		return w.values
	}
	return helm.Values{replacementKey: true}.With("l2announcements.enabled", true).Merge(w.values)
}

func withRollOut(values helm.Values) helm.Values {
	defaults := helm.Values{}
	for _, key := range rollOutKeys {
		defaults = defaults.With(key, true)
	}
	return defaults.Merge(values)
}

// firstValues lays the inventory's values over k3deck's defaults.
func (c Cluster) firstValues(w Wanted, nodes kube.Nodes) helm.Values {
	// Each operator needs a node of its own, and one more to move to in a drain.
	values := withRollOut(nil).With(replicasKey, min(2, max(1, c.size(nodes)-1)))
	if c.K3s != nil {
		values = values.With(ipamKey, "kubernetes").With(replacementKey, true)
		if w.values.Get(hostKey) == nil {
			values = values.Merge(c.loopback())
		}
		// The chart's own pool is all of 10.0.0.0/8, whatever k3s was told.
		if i := slices.IndexFunc(c.K3s.PodRanges, func(p netip.Prefix) bool { return p.Addr().Is4() }); i >= 0 && w.values.Text(ipamKey) == "cluster-pool" {
			values = values.With(poolKey, []any{c.K3s.PodRanges[i].String()})
		}
	}
	return values.Merge(w.asked())
}

// size is the number of nodes once those of this run have joined.
func (c Cluster) size(nodes kube.Nodes) int {
	if c.K3s == nil {
		return len(nodes)
	}
	return max(len(nodes), len(c.K3s.Hosts))
}

// loopback is the address that every k3s node has the API at, whichever servers are up.
func (c Cluster) loopback() helm.Values {
	return helm.Values{hostKey: "127.0.0.1", portKey: c.K3s.ServerPort}
}

// liveValues lays the inventory's values over those that the release has.
func (c Cluster) liveValues(w Wanted, live helm.Values, nodes kube.Nodes, choices Choices, findings *finding.List) helm.Values {
	asked := w.asked()
	unlisted := func(path string) bool {
		return !isVital(path) && !asked.Has(path) && !slices.Contains(asked.Paths(), path)
	}
	kept := live
	if paths := live.Keep(unlisted).Paths(); choices.DropUnlisted {
		kept = live.Keep(func(path string) bool { return !unlisted(path) })
	} else if len(paths) > 0 {
		findings.Add(report.Note, "cilium-unlisted", "", "Cilium keeps values that the inventory does not name: %s", strings.Join(paths, ", ")).
			At(cmp.Or(w.valuesAt, w.at)).Fix("add them to cilium_values, or drop them").Offer(k3s.DropUnlisted)
	}
	values := kept.Merge(asked)
	if why, fatal := c.addressFault(values, nodes); why != "" && asked.Get(hostKey) == nil && asked.Get(portKey) == nil {
		if choices.MendAPI {
			values = values.Merge(c.loopback())
		} else {
			findings.Add(finding.ErrorIf(fatal && len(c.joining()) > 0), "cilium-api-address", "", "%s", why).At(w.at).
				Fix("127.0.0.1:%d works on every node, whichever servers are up", c.K3s.ServerPort).Offer(MendAPI)
		}
	}
	for _, fixed := range fixedKeys {
		if was, now := cmp.Or(live.Text(fixed[0]), fixed[1]), cmp.Or(values.Text(fixed[0]), fixed[1]); was != now {
			findings.Add(report.Error, "cilium-fixed", "", "Cilium's %s is %s and cannot become %s: the running pods' addresses and identities rest on it", fixed[0], was, now).
				At(w.valuesAt).Fix("set it to %s, or leave it out", was)
		}
	}
	return values
}

func (c Cluster) joining() (hosts []k3s.NetworkHost) {
	if c.K3s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.K3s.Hosts), func(host k3s.NetworkHost) bool { return !host.Joining })
}

// addressFault says what is wrong with the address at which agents look for the API. fatal means that some cannot start.
func (c Cluster) addressFault(values helm.Values, nodes kube.Nodes) (why string, fatal bool) {
	if c.K3s == nil {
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
	for _, n := range nodes {
		note(n.Address, n.Server)
	}
	host := values.Text(hostKey)
	port, _ := strconv.Atoi(values.Text(portKey))
	address, _ := netip.ParseAddr(host)
	switch loopback := host == "localhost" || address.IsLoopback(); {
	case host == "" && !c.K3s.KubeProxy:
		return "with no kube-proxy and no " + hostKey + ", Cilium cannot reach the API", true
	case loopback && port != c.K3s.APIPort && port != c.K3s.ServerPort:
		return fmt.Sprintf("Cilium looks for the API at %s:%d, where servers have none", host, port), true
	case loopback && port != c.K3s.AgentPort && (hasAgents || port == c.K3s.APIPort):
		return fmt.Sprintf("Cilium looks for the API at %s:%d, where agents have none, so it cannot start on them", host, port), hasAgents
	case slices.Contains(servers, host) && len(servers) > 1:
		return fmt.Sprintf("Cilium reaches the API only through the server at %s, so every node depends on that one", host), false
	}
	return "", false
}
