package k3s

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// Lint reports what the inventory alone shows to be wrong with a cluster's
// k3s. members has the nodes whose variables could be decoded.
func Lint(cluster *inventory.Cluster, source Source, members []*Member, findings *finding.List) {
	if !isVersion(source.Version) {
		findings.Add(report.Note, "unpinned-version", "", "%s has no exact k3s version, so it is installed at whatever its channel has that day", cluster.Name).
			At(source.versionAt).Fix("set k3s_version, as in v1.33.4+k3s1")
	}
	servers := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(n *inventory.Node) bool { return n.Role != inventory.RoleServer })
	addresses := map[string]*Member{}
	var first *Member
	for _, m := range members {
		*findings = append(*findings, m.Wanted.warnings...)
		if m.isServer() && first == nil {
			first = m
		} else if m.isServer() {
			lintCritical(first, m, findings)
		}
		for _, address := range []string{m.Route.String(), m.Wanted.settings.value("node-ip")} {
			if other := addresses[address]; other != nil && other != m && address != "" {
				findings.Add(report.Error, "duplicate-address", m.Name, "it has the address %s, and so has %s", address, other.Name).Fix("list each machine once, with its own address")
			}
			addresses[address] = m
		}
	}
	external := first != nil && first.Wanted.settings.value("datastore-endpoint") != ""
	if len(servers)%2 == 0 && !external {
		warnOfEvenServers(len(servers), findings)
	}
	for _, host := range cluster.Nodes {
		lintSplitItems(host, findings)
	}
	if first != nil {
		lintRanges(first.Wanted.settings, members, findings)
		lintLoadBalancer(cluster, first.Wanted.settings, findings)
		lintPlainServers(cluster, len(servers) > 1 && !external, members, findings)
	}
}

func warnOfEvenServers(count int, findings *finding.List) {
	findings.Add(report.Warning, "even-servers", "", "%d servers survive no more failures than %d would, as etcd needs a majority", count, count-1).
		Fix("use one, three or five servers")
}

func lintCritical(first, m *Member, findings *finding.List) {
	for i, theirs := range critical(m.Wanted.settings) {
		derived := theirs.Key == "cluster-dns" && m.Wanted.settings.value(theirs.Key) == first.Wanted.settings.value(theirs.Key)
		if ours := critical(first.Wanted.settings)[i]; !ours.same(theirs) && !derived {
			findings.Add(report.Error, "servers-differ", m.Name, "%s must be the same on all servers, but is %s on %s and %s on %s", ours.Key, shown(ours), first.Name, shown(theirs), m.Name).
				At(m.Wanted.settings.find(theirs.Key).At).Fix("set it once, for the servers' group")
		}
	}
}

func lintSplitItems(host *inventory.Node, findings *finding.List) {
	items, _ := FirstSet(host, argsNames[host.Role]...).List()
	for _, item := range items {
		if text, _ := item.Text(); strings.HasPrefix(text, "--") && !strings.Contains(text, "=") && len(strings.Fields(text)) > 1 {
			findings.Add(report.Note, "split-argument", "", "%s is a flag and its value in one item, which works only where a shell splits it, as k3deck does", item.Name()).
				At(item.Position()).Fix("write --flag=value, which works everywhere")
			return
		}
	}
}

// lintPlainServers finds what a hand-written playbook turns into one cluster a
// server. The public roles, known by their own variables, handle several servers.
func lintPlainServers(cluster *inventory.Cluster, several bool, members []*Member, findings *finding.List) {
	args := cluster.Var(argsNames[inventory.RoleServer][0])
	joins := slices.ContainsFunc(members, func(m *Member) bool { return m.isServer() && len(m.Wanted.join.without("token")) > 0 })
	if several && args.Defined() && !joins {
		findings.Add(report.Note, "identical-servers", "", "no server has --cluster-init or --server: k3deck joins them into one cluster, but a playbook that only passes these flags makes one cluster of each").
			At(args.Position()).Fix("if such a playbook has run, `k3deck status` shows which hosts are apart")
	}
}

func (all settings) ranges(key string) []netip.Prefix {
	var prefixes []netip.Prefix
	for text := range strings.SplitSeq(all.effective(key), ",") {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// checkOwnRanges checks the pod and service ranges of a new cluster against each other.
func checkOwnRanges(all settings, findings *finding.List) {
	for _, services := range all.ranges("service-cidr") {
		if i := slices.IndexFunc(all.ranges("cluster-cidr"), services.Overlaps); i >= 0 {
			findings.Add(report.Error, "ranges", "", "the pod range %s overlaps the service range %s", all.ranges("cluster-cidr")[i], services).
				At(all.only("cluster-cidr", "service-cidr").last().At).Fix("set cluster-cidr and service-cidr to ranges that are apart")
		}
		if services.Addr().Is4() && services.Bits() < 12 {
			findings.Add(report.Warning, "ranges", "", "the service range %s is larger than the /12 that API servers have accepted", services).
				At(all.find("service-cidr").At).Fix("use a /12 or a smaller range")
		}
	}
}

func lintRanges(all settings, members []*Member, findings *finding.List) {
	checkOwnRanges(all, findings)
	for _, m := range members {
		addr, _ := netip.ParseAddr(m.Route.Address)
		for _, key := range []string{"cluster-cidr", "service-cidr"} {
			if slices.ContainsFunc(all.ranges(key), func(prefix netip.Prefix) bool { return prefix.Contains(addr) }) {
				findings.Add(report.Error, "ranges", m.Name, "its address lies inside %s, which is %s", key, all.effective(key)).At(all.find(key).At).Fix("choose another %s", key)
			}
		}
	}
}

func lintLoadBalancer(cluster *inventory.Cluster, all settings, findings *finding.List) {
	balanced := cluster.Var("cilium_l2", "metal_lb_ip_range", "kube_vip_lb_ip_range", "cilium_bgp_lb_cidr").Defined()
	for _, feature := range []string{"l2announcements", "bgpControlPlane"} {
		on, _ := cluster.Var("cilium_values").Get(feature).Get("enabled").Bool()
		balanced = balanced || on
	}
	releases, _ := cluster.Var("helm_releases").List()
	for _, release := range releases {
		chart, _ := release.Get("chart").Text()
		balanced = balanced || strings.Contains(chart, "metallb") || strings.Contains(chart, "kube-vip")
	}
	if all.has(setting{Key: "disable", Value: "servicelb"}) && !balanced {
		findings.Add(report.Note, "no-load-balancer", "", "servicelb is off and the inventory names nothing in its place, so LoadBalancer Services get no address").
			At(all.find("disable").At).Fix("set cilium_l2, or install MetalLB")
	}
}
