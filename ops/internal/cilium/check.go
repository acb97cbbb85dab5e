package cilium

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/report"
)

// checker finds what would keep a Cilium from working. It makes no connection.
type checker struct {
	Cluster
	Wanted
	// version and given are what will run.
	version string
	given   helm.Values
	now     running
	// live makes a warning of what a first install must not start with.
	live     bool
	findings *finding.List
}

// Lint reports what the inventory alone shows. network is nil for a cluster that was made elsewhere.
func Lint(w Wanted, network *k3s.Network, findings *finding.List) {
	if w.Version == "" {
		if at := w.valuesAt; w.l2 != nil || len(w.values) > 0 {
			if w.l2 != nil {
				at = w.l2.at
			}
			findings.Add(report.Warning, "cilium-version", "", "Cilium has settings but no version, so apply leaves it alone").At(at).Fix("set %s, as in 1.18.2", VersionVariable)
		}
		return
	}
	c := Cluster{K3s: network}
	checker{Cluster: c, Wanted: w, version: w.Version, given: c.firstValues(w, nil), findings: findings}.checkSettings()
}

func (c checker) checkSettings() {
	replaces := replacesKubeProxy(c.given.Text(replacementKey))
	if c.l2 != nil && !replaces {
		c.findings.Add(report.Error, "cilium-l2", "", "L2 announcements work only where Cilium replaces kube-proxy").At(c.valuesAt).Fix("take %s out of cilium_values, or do without cilium_l2", replacementKey)
	}
	if replicas, _ := strconv.Atoi(cmp.Or(c.given.Text(replicasKey), "2")); replicas > c.room(c.now.nodes) && c.room(c.now.nodes) > 0 {
		c.findings.Add(report.Warning, "cilium-operators", "", "each of Cilium's %d operators needs a node of its own, so one stays Pending", replicas).
			At(cmp.Or(c.valuesAt, c.at)).Fix("set %s to 1 in cilium_values", replicasKey)
	}
	if why, fix := untested(c.version, c.kubernetes()); why != "" {
		c.findings.Add(report.Warning, "cilium-untested", "", "%s", why).At(c.at).Fix("%s", fix)
	}
	c.checkL2()
	if c.K3s == nil {
		return
	}
	if c.K3s.Flannel {
		c.findings.Add(finding.ErrorIf(!c.live), "flannel-and-cilium", "", "Cilium is asked for, but k3s's own network is still on").
			At(c.at).Fix("give the servers --flannel-backend=none and --disable-network-policy; a cluster that runs on flannel cannot change over")
	} else if c.K3s.NetworkPolicy {
		c.findings.Add(report.Warning, "two-policy-engines", "", "Cilium enforces network policies, and so does k3s").At(c.at).Fix("give the servers --disable-network-policy")
	}
	switch {
	case replaces && c.K3s.KubeProxy:
		c.findings.Add(report.Warning, "two-kube-proxies", "", "Cilium replaces kube-proxy, but k3s still runs its own").At(c.at).Fix("give the servers --disable-kube-proxy")
	case !replaces && !c.K3s.KubeProxy:
		c.findings.Add(report.Error, "no-kube-proxy", "", "k3s runs no kube-proxy and Cilium does not replace it, so no Service would work").
			At(cmp.Or(c.valuesAt, c.at)).Fix("set %s: true in cilium_values", replacementKey)
	}
	// An address that only the live release has is offered for mending instead.
	if why, fatal := c.addressFault(c.given, c.now); why != "" && (!c.live || c.values.Get(hostKey) != nil || c.values.Get(portKey) != nil) {
		fix := fmt.Sprintf("use 127.0.0.1 and port %d, which every node has", c.K3s.ServerPort)
		if c.K3s.AgentPort != c.K3s.ServerPort {
			fix = fmt.Sprintf("give the agents --lb-server-port=%d, and %s", c.K3s.ServerPort, fix)
		}
		c.findings.Add(finding.ErrorIf(fatal), "cilium-api-address", "", "%s", why).At(cmp.Or(c.valuesAt, c.at)).Fix("%s", fix)
	}
	c.checkPodPool()
}

func (c checker) kubernetes() string {
	if c.K3s != nil && c.K3s.Version != "" {
		return c.K3s.Version
	}
	if len(c.now.nodes) > 0 {
		return c.now.nodes.Sorted()[0].Version
	}
	return ""
}

// checkPodPool: in this mode Cilium takes no notice of k3s's cluster-cidr.
func (c checker) checkPodPool() {
	if cmp.Or(c.given.Text(ipamKey), "cluster-pool") != "cluster-pool" {
		return
	}
	list := fmt.Sprint(c.given.Get(poolKey))
	if c.given.Get(poolKey) == nil {
		list = "10.0.0.0/8"
	}
	for text := range strings.FieldsSeq(strings.Trim(list, "[]")) {
		pool, err := netip.ParsePrefix(text)
		add := func(host, format string, args ...any) {
			c.findings.Add(finding.ErrorIf(!c.live), "cilium-ranges", host, "Cilium's pod range %s %s", text, fmt.Sprintf(format, args...)).
				At(cmp.Or(c.valuesAt, c.at)).Fix("a new cluster should have %s in %s", c.K3s.PodRanges[0], poolKey)
		}
		if err != nil {
			add("", "is not an address range")
		}
		if i := slices.IndexFunc(c.K3s.ServiceRanges, pool.Overlaps); i >= 0 && !c.live {
			add("", "overlaps the service range %s", c.K3s.ServiceRanges[i])
		}
		for _, host := range c.K3s.Hosts {
			if pool.Contains(host.Address) {
				add(host.Name, "overlaps the hosts' own network")
			}
		}
	}
}

func (c checker) checkL2() {
	if c.l2 == nil || c.K3s == nil {
		return
	}
	if c.K3s.ServiceLB {
		c.findings.Add(report.Warning, "two-load-balancers", "", "k3s's servicelb also gives LoadBalancer Services their addresses, and would fight with Cilium").
			At(c.l2.at).Fix("give the servers --disable servicelb")
	}
	var networks []netip.Prefix
	var links []string
	for _, host := range c.K3s.Hosts {
		for link, prefixes := range host.Links {
			links, networks = append(links, link), append(networks, prefixes...)
		}
	}
	for _, b := range c.l2.blocks {
		inside := func(network netip.Prefix) bool { return network.Contains(b.first) && network.Contains(b.last) }
		if slices.ContainsFunc(slices.Concat(c.K3s.PodRanges, c.K3s.ServiceRanges), func(p netip.Prefix) bool { return blockOf(p).overlaps(b) }) {
			c.findings.Add(report.Error, "cilium-ranges", "", "the pool %s overlaps the cluster's pod or service range", b.text).At(b.at).Fix("choose free addresses of the hosts' own network")
		} else if i := slices.IndexFunc(c.K3s.Hosts, func(host k3s.NetworkHost) bool { return b.holds(host.Address) }); i >= 0 {
			c.findings.Add(report.Error, "cilium-ranges", c.K3s.Hosts[i].Name, "its address lies in the pool %s, and a Service could take it", b.text).At(b.at).Fix("choose addresses that nothing else uses")
		} else if len(networks) > 0 && !slices.ContainsFunc(networks, inside) {
			c.findings.Add(report.Warning, "cilium-l2", "", "the pool %s is in no host's network, and announcements do not pass a router", b.text).At(b.at).Fix("choose free addresses of the hosts' own network")
		}
	}
	matches := func(pattern string) bool { return slices.ContainsFunc(links, regexp.MustCompile(pattern).MatchString) }
	if len(links) > 0 && len(c.l2.interfaces) > 0 && !slices.ContainsFunc(c.l2.interfaces, matches) {
		slices.Sort(links)
		c.findings.Add(report.Warning, "cilium-l2", "", "no host has an address on an interface that cilium_l2 names; they have %s", strings.Join(slices.Compact(links), ", ")).
			At(c.l2.at).Fix("correct interfaces, or leave it out")
	}
}

// checkPace finds dead Nodes that would stall a rollout: Kubernetes counts each among those that may be down at once.
func (c checker) checkPace() {
	const key = "updateStrategy.rollingUpdate.maxUnavailable"
	pace := intstr.Parse(cmp.Or(c.given.Text(key), "2"))
	atOnce, _ := intstr.GetScaledValueFromIntOrPercent(&pace, len(c.now.nodes), true)
	if silent := c.now.silent(); len(silent) >= max(1, atOnce) {
		c.findings.Add(report.Error, "cilium-stalled", "", "Cilium's pods are replaced %d at a time, and dead Nodes take up those places: %s", atOnce, strings.Join(silent, ", ")).
			Fix("bring them back, remove them with `k3deck node remove`, or raise %s in cilium_values", key)
	}
	if c.given.Text("updateStrategy.type") == "OnDelete" {
		c.findings.Add(report.Warning, "cilium-stalled", "", "Cilium's updateStrategy is OnDelete, so the run waits for you to delete each node's pod").At(c.valuesAt)
	}
}

// checkMachines looks at the hosts that are to join, and with all at the Nodes too.
func (c checker) checkMachines(all bool) {
	machines := c.joining()
	var hosts map[string]string
	if c.Hosts != nil {
		hosts = c.Hosts()
	}
	for _, n := range c.now.nodes.Sorted() {
		if all {
			machines = append(machines, k3s.NetworkHost{Name: cmp.Or(hosts[n.Name], n.Name), Kernel: n.Kernel, Arch: n.Arch})
		}
	}
	for _, m := range machines {
		if m.Arch != "" && m.Arch != "amd64" && m.Arch != "arm64" {
			c.findings.Add(report.Error, "cilium-arch", m.Name, "Cilium runs only on amd64 and arm64, and this is %s", m.Arch).Fix("install a 64-bit system on it")
		}
		major, minorVersion := majorMinor(m.Kernel)
		below := func(wanted int) bool { return slices.Compare([]int{major, minorVersion}, []int{5, wanted}) < 0 }
		// Red Hat's 4.18 has what Cilium needs. That 1.18 is where 5.10 became the floor is second-hand, so it only warns.
		if major > 0 && !strings.Contains(m.Kernel, ".el8") && (below(4) || below(10) && minor(c.version) >= 18) {
			c.findings.Add(finding.ErrorIf(below(4)), "cilium-kernel", m.Name, "its kernel, %s, is too old for Cilium %s", m.Kernel, c.version).Fix("boot it with 5.10 or later")
		}
	}
}
