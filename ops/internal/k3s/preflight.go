package k3s

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/report"
)

// k3s unpacks itself and its images into about a gigabyte. Its stated memory
// minimums are 2 GB and 512 MB, of which the kernel keeps some.
const (
	minDiskMiB         = 1024
	comfortableDiskMiB = 4096
	minServerMemoryMiB = 1700
	minAgentMemoryMiB  = 400
)

// preflight checks the hosts that are to join, before anything is changed.
func (p *planner) preflight() {
	var machines []node.Machine
	joining := map[string]bool{}
	for _, m := range p.where(func(m *Member) bool { return m.Err == nil }) {
		machines, joining[m.Name] = append(machines, m.Machine), m.isNew()
		if m.isNew() {
			checkRoom(m, p.result(m), p.findings)
			p.checkPorts(m)
			p.checkAddress(m)
			p.checkProxy(m)
		}
	}
	node.CheckClocks(machines, func(name string) bool { return joining[name] }, p.findings)
	p.checkDuplicates()
	p.checkRanges()
}

func checkRoom(m *Member, all settings, findings *finding.List) {
	dir := all.effective("data-dir")
	if free := m.Live.freeMiB(dir); free >= 0 && free < comfortableDiskMiB {
		findings.Add(finding.ErrorIf(free < minDiskMiB), "disk", m.Name, "only %d MiB are free for %s", free, path.Clean(dir)).
			Fix("free at least %d MiB, or set data-dir to a larger disk", comfortableDiskMiB)
	}
	needed := minAgentMemoryMiB
	if m.isServer() {
		needed = minServerMemoryMiB
	}
	if memory := m.Observed.MemoryMiB; memory > 0 && memory < needed {
		findings.Add(report.Warning, "memory", m.Name, "it has only %d MiB of memory", memory).Fix("k3s asks for 2 GB on a server, and 512 MB on an agent")
	}
}

func port(all settings, key string) int {
	number, _ := strconv.Atoi(all.effective(key))
	return number
}

func checkListeners(m *Member, ports []int, findings *finding.List) {
	for _, number := range ports {
		if m.Live.listensOn(number) {
			findings.Add(report.Error, "port", m.Name, "another program listens on port %d, which k3s needs", number).
				Fix("`sudo ss -ltnp 'sport = %d'` names it; stop it first", number)
		}
	}
}

func (p *planner) checkPorts(m *Member) {
	all := p.result(m)
	ports := []int{10250, port(all, "lb-server-port")}
	open := "10250/tcp and 8472/udp"
	if m.isServer() {
		api := port(all, "https-listen-port")
		ports = []int{10250, api, api + 1}
		open = strconv.Itoa(api) + "/tcp, " + open
		if p.usesEtcd() {
			ports, open = append(ports, 2379, 2380), "2379-2380/tcp, "+open
		}
	}
	checkListeners(m, ports, p.findings)
	if firewall := m.Observed.Firewall; firewall != "" {
		shared := p.sharedSettings()
		p.findings.Add(report.Warning, "firewall", m.Name, "%s is on, and may block the cluster's traffic", firewall).
			Fix("turn it off, or allow %s from the other nodes, and everything from %s and %s", open, shared.effective("cluster-cidr"), shared.effective("service-cidr"))
	}
}

func (p *planner) checkAddress(m *Member) {
	all := p.result(m)
	advertised := m.advertised(all)
	listedAs, _ := netip.ParseAddr(m.Route.Address)
	nodeIP := all.find("node-ip")
	switch {
	case !advertised.IsValid():
		p.findings.Add(report.Error, "node-address", m.Name, "cannot tell which address the host has").Fix("set node-ip in its k3s_config, or install iproute2 on it")
	case len(m.Observed.Addresses) == 0: // it has no `ip` to ask
	case nodeIP.Value != "" && !m.Observed.HasAddress(advertised):
		p.findings.Add(report.Error, "node-address", m.Name, "node-ip is %s, which is on none of the host's interfaces", advertised).
			At(m.Wanted.settings.find("node-ip").At).Fix("correct it; for an address behind NAT, use node-external-ip")
	case nodeIP.Value != "" || all.value("flannel-iface") != "":
	case m.Observed.DefaultLink == "":
		p.findings.Add(report.Warning, "node-address", m.Name, "the host has no default route, by which k3s picks its address").
			Fix("add one, even to a gateway that leads nowhere")
	case advertised != listedAs && m.Observed.HasAddress(listedAs):
		p.findings.Add(report.Warning, "node-address", m.Name, "it will advertise %s, from its default route, and not the inventory's %s", advertised, listedAs).
			Fix("if the other nodes cannot reach that, set node-ip and flannel-iface in its k3s_config")
	}
}

// checkProxy finds a proxy that would swallow the traffic between nodes. k3s
// itself exempts only the pod and service ranges.
func (p *planner) checkProxy(m *Member) {
	get := func(name string) string {
		return envValue(m.Wanted.env, name) + envValue(m.Wanted.env, strings.ToLower(name))
	}
	address := p.serverAddress()
	if get("HTTPS_PROXY") == "" || !address.IsValid() {
		return
	}
	exempt := slices.ContainsFunc(strings.Split(get("NO_PROXY"), ","), func(entry string) bool {
		entry = strings.TrimSpace(entry)
		prefix, _ := netip.ParsePrefix(entry)
		return entry == "*" || entry == address.String() || prefix.Contains(address)
	})
	if !exempt {
		p.findings.Add(report.Warning, "no-proxy", m.Name, "NO_PROXY does not cover the server's address %s, so the node would reach it through the proxy", address).
			Fix("add the nodes' network to NO_PROXY in k3s_env")
	}
}

func (p *planner) checkDuplicates() {
	names, addresses := map[string]*Member{}, map[netip.Addr]*Member{}
	for _, m := range p.where(func(m *Member) bool { return p.holds(m) || m.isNew() }) {
		all := p.result(m)
		name, address := m.currentName(), m.advertised(all)
		if m.isNew() {
			name = m.nameWith(all)
			p.checkName(m, name)
		}
		if other := names[name]; other != nil && !all.on("with-node-id") {
			p.findings.Add(report.Error, "duplicate-name", m.Name, "it would be the Node %s, and so would %s", name, other.Name).
				Fix("give each host its own host name, or its own node-name in k3s_config")
		}
		if other := addresses[address]; other != nil && address.IsValid() {
			p.findings.Add(finding.ErrorIf(m.isNew() || other.isNew()), "duplicate-address", m.Name, "it would advertise %s, and so would %s", address, other.Name).
				Fix("if they are one machine, list it once; if they share a NAT address, set node-ip and flannel-iface for each")
		}
		names[name], addresses[address] = m, m
	}
}

func (p *planner) checkName(m *Member, name string) {
	if !dnsName.MatchString(name) || name == "localhost" || strings.HasPrefix(name, "localhost.") {
		p.findings.Add(report.Error, "node-name", m.Name, "%q cannot be the name of a Node", name).
			Fix("give the host a name of letters, digits and dashes, or set node-name in its k3s_config")
	}
	// An agent that kept its password is let back in; nothing else is.
	claimed := slices.ContainsFunc(p.Members, func(other *Member) bool { return other != m && p.holds(other) && other.currentName() == name })
	if _, exists := p.Nodes[name]; exists && !claimed && !p.result(m).on("with-node-id") && (m.isServer() || !m.Live.exists(nodePassword)) {
		p.findings.Add(report.Error, "stale-node", m.Name, "the cluster already has a Node %s, and would turn this host away", name).
			Fix("if it is this host's, from before it was rebuilt, run `k3deck node remove %s %s` first", p.Name, m.Name)
	}
}

// checkRanges finds pod, service and node ranges that overlap.
func (p *planner) checkRanges() {
	shared := p.sharedSettings()
	ranges := shared.ranges
	if p.founder != nil { // the inventory's own settings know their place
		checkOwnRanges(slices.Concat(shared, p.founder.Wanted.settings), p.findings)
	}
	for _, m := range p.where((*Member).isNew) {
		for _, key := range []string{"cluster-cidr", "service-cidr"} {
			for _, address := range m.Observed.Addresses {
				if i := slices.IndexFunc(ranges(key), address.Prefix.Overlaps); i >= 0 && !podLink(address.Link) {
					p.findings.Add(report.Error, "ranges", m.Name, "its network %s on %s overlaps %s, which is %s", address.Prefix.Masked(), address.Link, key, ranges(key)[i]).
						At(m.Wanted.settings.find(key).At).Fix("choose another %s for a new cluster, or move the host to another network", key)
				}
			}
		}
	}
}

// podLink reports an interface that an earlier pod network left behind.
func podLink(name string) bool {
	return slices.ContainsFunc([]string{"cni", "flannel", "cilium", "kube-", "tunl", "vxlan.calico"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// checkCgroup: from Kubernetes 1.35 on, the kubelet refuses cgroup v1 unless told otherwise.
func checkCgroup(m *Member, all settings, version string, findings *finding.List) {
	allowed := setting{Key: "kubelet-arg", Value: "fail-cgroupv1=false"}
	if !m.Observed.CgroupV2 && minor(version) >= 35 && !all.has(allowed) {
		findings.Add(report.Error, "cgroup-v1", m.Name, "the host uses cgroup v1, on which k3s %s does not start", version).
			Fix("boot it with systemd.unified_cgroup_hierarchy=1, or apply --kubelet-arg %s", allowed.Value)
	}
}

// PreflightHosts is the part of the preflight that needs no plan for k3s.
func (c *Cluster) PreflightHosts(findings *finding.List) {
	for _, m := range c.where((*Member).isNew) {
		m.Preflight(findings)
	}
}
