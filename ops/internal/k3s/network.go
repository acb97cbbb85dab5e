package k3s

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/k3deck/k3deck/ops/internal/kube"
)

// Network is what a cluster's k3s means for a network plugin.
type Network struct {
	// These say which of k3s's own parts are on.
	Flannel, NetworkPolicy, KubeProxy, ServiceLB bool
	PodRanges, ServiceRanges                     []netip.Prefix
	Domain                                       string
	// APIPort is the servers' public one. On its loopback address, a server also has
	// the API at ServerPort, and an agent has a balancer over all servers at AgentPort.
	APIPort, ServerPort, AgentPort int
	// Version is empty if it is not known yet.
	Version string
	Hosts   []NetworkHost
}

// NetworkHost is a member. What only the host can tell is empty until it has.
type NetworkHost struct {
	Name   string
	Server bool
	// Joining marks a host that this run adds to the cluster.
	Joining      bool
	Kernel, Arch string
	Address      netip.Addr
	Links        map[string][]netip.Prefix
}

func networkOf(shared settings, version string, members []*Member, settingsOf func(*Member) settings) *Network {
	n := &Network{
		Flannel: shared.effective("flannel-backend") != "none", NetworkPolicy: !shared.on("disable-network-policy"),
		KubeProxy: !shared.on("disable-kube-proxy"), ServiceLB: !shared.has(setting{Key: "disable", Value: "servicelb"}),
		PodRanges: shared.ranges("cluster-cidr"), ServiceRanges: shared.ranges("service-cidr"), Domain: shared.effective("cluster-domain"),
		APIPort: port(shared, "https-listen-port"), ServerPort: port(shared, "https-listen-port") + 1,
	}
	if n.AgentPort = port(nil, "lb-server-port"); isVersion(version) {
		n.Version = version
	}
	for _, m := range members {
		all := settingsOf(m)
		if all.on("disable-agent") {
			continue
		}
		host := NetworkHost{Name: m.Name, Server: m.isServer(), Joining: m.isNew(), Kernel: m.Observed.Kernel, Arch: m.Observed.Arch(), Address: m.advertised(all), Links: map[string][]netip.Prefix{}}
		for _, address := range m.Observed.Addresses {
			if !podLink(address.Link) {
				host.Links[address.Link] = append(host.Links[address.Link], address.Prefix)
			}
		}
		if n.Hosts = append(n.Hosts, host); !m.isServer() {
			n.AgentPort = port(all, "lb-server-port")
		}
	}
	return n
}

// WantedNetwork is the Network by the inventory alone. It is nil if members has no server.
func WantedNetwork(source Source, members []*Member) *Network {
	i := slices.IndexFunc(members, (*Member).isServer)
	if i < 0 {
		return nil
	}
	return networkOf(members[i].Wanted.settings, source.Version, members, func(m *Member) settings { return m.Wanted.settings })
}

// Network is as the cluster runs, or with applied as it will after the k3s stage.
func (c *Cluster) Network(source Source, applied bool) *Network {
	settingsOf := func(m *Member) settings {
		if applied && m.Changeable() {
			return slices.Concat(m.Live.settings, m.Wanted.settings)
		}
		return m.Live.settings
	}
	version, servers := c.serverVersion(), c.liveServers()
	if len(servers) == 0 {
		version, servers = source.Version, c.where((*Member).isServer)
	}
	n := networkOf(settingsOf(servers[0]), version, c.where(func(m *Member) bool { return c.holds(m) || applied && m.isNew() }), settingsOf)
	for i := range n.Hosts {
		n.Hosts[i].Joining = n.Hosts[i].Joining && applied
	}
	return n
}

// API goes through any server that answers, also one that starts during a run.
func (c *Cluster) API() kube.API { return c.api.do }

// NoAPI says why the API did not answer when the cluster was observed, or is nil.
func (c *Cluster) NoAPI() error {
	switch {
	case c.Nodes != nil:
		return nil
	case len(c.liveServers()) == 0:
		return c.whyNoServer()
	}
	return fmt.Errorf("the Kubernetes API of %s does not answer: %w; `k3deck status` shows the servers", c.Name, c.APIErr)
}

// Exists reports whether any server has joined.
func (c *Cluster) Exists() bool { return len(c.liveServers()) > 0 }

// Bare reports that every server has answered, and none has joined.
func (c *Cluster) Bare() bool {
	return !slices.ContainsFunc(c.Members, func(m *Member) bool { return m.isServer() && (m.Err != nil || m.Live.joined()) })
}

// LimitLeavesOut reports whether a host outside the limit is, or may be, part of the cluster.
func (c *Cluster) LimitLeavesOut() bool {
	return slices.ContainsFunc(c.Members, func(m *Member) bool { return !m.Selected && (m.Err != nil || c.holds(m)) })
}

// HostsByNode leads from the name of a Node to its host's, also for those that have joined during a run.
func (c *Cluster) HostsByNode() map[string]string {
	hosts := map[string]string{}
	for _, m := range c.where(func(m *Member) bool { return c.holds(m) || m.isNew() }) {
		hosts[c.api.nodeName(m)] = m.Name
	}
	return hosts
}

// Dial connects from a server, to an address that this machine cannot reach.
func (c *Cluster) Dial(ctx context.Context, address string) (net.Conn, error) {
	servers := c.where(func(m *Member) bool { return m.isServer() && m.Answered })
	if len(servers) == 0 {
		return nil, errNoServer
	}
	return servers[0].Host.Dial(ctx, address)
}
