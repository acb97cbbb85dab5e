package cilium

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
		"ipv6NativeRoutingCIDR", "tunnelPort", "devices", "MTU", "enableIPv4Masquerade", "enableIPv6Masquerade", "bpf.masquerade", "identityAllocationMode", "etcd",
		"eni", "azure", "gke", "aksbyocni", "alibabacloud", "nodeinit", "k8sServiceHostRef", "k8s.apiServerURLs",
		replacementKey, hostKey, portKey, replicasKey, compatibleKey}, rollOutKeys...)
)

// isBelow reports a path that is one of the keys, or leads through one.
func isBelow(path string, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return path == key || strings.HasPrefix(path, key+".") })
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
	values := withRollOut(nil).With(replicasKey, min(2, max(1, c.room(nodes)-1)))
	if c.K3s != nil {
		values = values.With(ipamKey, "kubernetes").With(replacementKey, true)
		if !namesAddress(w.values) {
			values = values.Merge(c.loopback())
		}
		// The chart's own pool is all of 10.0.0.0/8, whatever k3s was told.
		if i := slices.IndexFunc(c.K3s.PodRanges, func(p netip.Prefix) bool { return p.Addr().Is4() }); i >= 0 && w.values.Text(ipamKey) == "cluster-pool" {
			values = values.With(poolKey, []any{c.K3s.PodRanges[i].String()})
		}
	}
	return values.Merge(w.asked())
}

// operatorTolerates has the taints that the operator's pod passes. Up to 1.17 it passed all.
var operatorTolerates = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node.kubernetes.io/not-ready",
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready"}

// room counts the nodes that an operator can run on, once those of this run have joined.
func (c Cluster) room(nodes kube.Nodes) int {
	room := len(nodes)
	if c.K3s != nil {
		room = max(room, len(c.K3s.Hosts))
	}
	for _, n := range nodes {
		if slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(operatorTolerates, t.Key)
		}) {
			room--
		}
	}
	return room
}

// loopback is the address that every k3s node has the API at, whichever servers are up.
func (c Cluster) loopback() helm.Values {
	return helm.Values{hostKey: "127.0.0.1", portKey: c.K3s.ServerPort}
}

// liveValues lays the inventory's values over those that the release has.
func (c Cluster) liveValues(w Wanted, now Live, choices Choices, upgrading bool, findings *finding.List) helm.Values {
	asked, live := w.asked(), helm.Values(now.current.Current().Config)
	unlisted := func(path string) bool {
		return !isBelow(path, vitalKeys) && !asked.Has(path) && !slices.Contains(asked.Paths(), path)
	}
	kept := live
	if paths := live.Keep(unlisted).Paths(); choices.DropUnlisted {
		kept = live.Keep(func(path string) bool { return !unlisted(path) })
	} else if len(paths) > 0 {
		findings.Add(report.Note, "cilium-unlisted", "", "Cilium keeps values that the inventory does not name: %s", strings.Join(paths, ", ")).
			At(cmp.Or(w.valuesAt, w.at)).Fix("add them to cilium_values, or drop them").Offer(k3s.DropUnlisted)
	}
	values := kept.Merge(asked)
	if why, fatal := c.addressFault(values, now.running); why != "" && !namesAddress(asked) && asked.Get(portKey) == nil {
		if choices.MendAPI {
			values = values.Merge(c.loopback())
		} else {
			// With no address at all, agents live on kube-proxy's old rules until their next reboot.
			inTheWay := upgrading || !values.Equal(live) || len(c.joining()) > 0 || values.Text(hostKey) == ""
			findings.Add(finding.ErrorIf(fatal && inTheWay), "cilium-api-address", "", "%s", why).At(w.at).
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
