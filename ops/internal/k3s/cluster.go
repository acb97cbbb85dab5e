package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// Member is a host of the inventory: what is wanted of it, and what it has.
type Member struct {
	node.Machine
	Role   inventory.Role
	Route  remote.Route
	Wanted Wanted
	// Selected is false for a host outside --limit, which is observed and never changed.
	Selected bool

	// Unresolved says why Wanted is not known: it takes facts from a host that did not answer.
	Unresolved error

	Live Live
	// Err says why the host's state is unknown. Unknown is never taken for absent.
	Err error
	// Answered is true also for a host whose answer could not be understood.
	Answered bool
}

// ErrNotAsked is the Err of a member that has not been observed yet.
var ErrNotAsked = errors.New("not asked yet")

// Observe returns the member with its state, read by one remote command.
func (m Member) Observe(ctx context.Context, secrets *secret.Masker) *Member {
	secrets.Add(m.Wanted.Secrets()...)
	outputs, err := m.Host.Run(ctx, m.observeCall(), node.ObserveCall(m.Machine.Wanted))
	if m.Err, m.Answered, m.Live = err, err == nil, (Live{}); err != nil {
		return &m
	}
	m.Observed = node.Parse(remote.ParseFacts(outputs[1]), time.Now())
	m.Live, m.Err = ParseLive(remote.ParseFacts(outputs[0]))
	m.Err = cmp.Or(m.Err, m.Unresolved)
	secrets.Add(m.Live.secrets()...)
	return &m
}

func (m *Member) observeCall() remote.Call {
	return ObserveCall(m.Wanted.settings.effective("data-dir"), path.Join(cmp.Or(m.Wanted.binDir, defaultBinDir), "k3s"))
}

// lookAgain reads the host's k3s as it is now, in the middle of a run.
func (m *Member) lookAgain(ctx context.Context, secrets *secret.Masker) (Live, error) {
	facts, err := remote.Do(ctx, m.Host, m.observeCall())
	if err != nil {
		return Live{}, err
	}
	live, err := ParseLive(facts)
	secrets.Add(live.secrets()...)
	return live, err
}

func (m *Member) isServer() bool { return m.Role == inventory.RoleServer }

// isNew reports a host that this run would add to the cluster. An agent's
// leftover certificates, with no service, do not keep it from being new.
func (m *Member) isNew() bool {
	return m.Changeable() && (!m.Live.joined() || !m.Live.installed() && m.Live.Datastore == "")
}

// Changeable reports a host that is within the limit, and whose state is known.
func (m *Member) Changeable() bool { return m.Err == nil && m.Selected }

func (m *Member) unitName() string {
	if m.Live.installed() {
		return m.Live.unit().Name
	}
	if m.isServer() {
		return "k3s"
	}
	return "k3s-agent"
}

func (m *Member) binaryPath() string {
	if binary := m.Live.unit().Binary; path.IsAbs(binary) {
		return binary
	}
	if m.Wanted.binDir == "" && path.Base(m.Live.Binary) == "k3s" {
		return m.Live.Binary
	}
	return path.Join(cmp.Or(m.Wanted.binDir, defaultBinDir), "k3s")
}

// currentName is the name of the host's Node: from its certificate, never from the inventory.
func (m *Member) currentName() string { return cmp.Or(m.Live.NodeName, m.nameWith(m.Live.settings)) }

func (m *Member) nameWith(all settings) string {
	return strings.ToLower(cmp.Or(all.value("node-name"), m.Observed.Hostname))
}

// advertised is the address that k3s gives the other nodes for this host.
func (m *Member) advertised(all settings) netip.Addr {
	first, _, _ := strings.Cut(all.value("node-ip"), ",")
	if addr, err := netip.ParseAddr(first); err == nil {
		return addr
	}
	if addr, ok := m.Observed.AddressOn(cmp.Or(all.value("flannel-iface"), m.Observed.DefaultLink)); ok {
		return addr
	}
	addr, _ := netip.ParseAddr(m.Route.Address)
	if !m.Observed.HasAddress(addr) && len(m.Observed.Addresses) > 0 {
		return m.Observed.Addresses[0].Prefix.Addr()
	}
	return addr
}

func (m *Member) relay() fetch.Relay {
	return fetch.Relay{Name: m.Name, Host: m.Host, Proxies: m.Wanted.Proxies()}
}

// Edges is how a cluster reaches all that is not a host.
type Edges struct {
	Connect kube.Connector
	Fetcher *fetch.Fetcher
	Secrets *secret.Masker
}

// Cluster is every member's state at one moment, and the API's.
type Cluster struct {
	Name    string
	Members []*Member
	// Identity is empty if no host has joined, or if the hosts leave it in doubt.
	Identity string
	// Nodes is nil unless the API has answered. APIErr says why it has not.
	Nodes  kube.Nodes
	APIErr error

	edges Edges
	api   *api
}

// NewCluster draws the members' evidence together. It makes no connection.
func NewCluster(name string, members []*Member, edges Edges) *Cluster {
	c := &Cluster{Name: name, Members: members, Identity: identify(members), edges: edges}
	c.api = newAPI(c)
	return c
}

// ObserveHosts asks all hosts at once.
func ObserveHosts(ctx context.Context, members []*Member, secrets *secret.Masker) []*Member {
	observed := make([]*Member, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() { observed[i] = m.Observe(ctx, secrets) })
	}
	all.Wait()
	return observed
}

// Observe asks all hosts, and then the API.
func Observe(ctx context.Context, name string, members []*Member, edges Edges) *Cluster {
	return NewCluster(name, ObserveHosts(ctx, members, edges.Secrets), edges).withNodes(ctx)
}

// ObserveMajority is Observe for servers, of which it waits only a moment for
// the rest once most of them run in one cluster. Nothing may be changed on that evidence.
func ObserveMajority(ctx context.Context, name string, servers []*Member, edges Edges) *Cluster {
	const moment = 500 * time.Millisecond
	hostsCtx, enough := context.WithCancel(ctx)
	defer enough()
	observed, votes := make([]*Member, len(servers)), map[string]int{}
	var counting sync.Mutex
	var all sync.WaitGroup
	for i, m := range servers {
		all.Go(func() {
			if observed[i] = m.Observe(hostsCtx, edges.Secrets); observed[i].Err != nil || !observed[i].Live.running() {
				return
			}
			counting.Lock()
			defer counting.Unlock()
			if votes[observed[i].Live.Identity]++; votes[observed[i].Live.Identity] == len(servers)/2+1 {
				time.AfterFunc(moment, enough)
			}
		})
	}
	all.Wait()
	return NewCluster(name, observed, edges).withNodes(ctx)
}

func (c *Cluster) withNodes(ctx context.Context) *Cluster {
	if c.Identity != "" {
		c.Nodes, c.APIErr = c.api.nodes(ctx)
	}
	return c
}

// Close ends the connections to the API. The cluster can still be used.
func (c *Cluster) Close() { c.api.close() }

// identify returns the CA that the most servers share, and among those the
// most hosts. A tie is no evidence, and the order of the inventory is none.
func identify(members []*Member) string {
	votes := map[string]int{}
	for _, m := range members {
		if m.Err == nil && m.Live.joined() {
			if votes[m.Live.Identity]++; m.isServer() {
				votes[m.Live.Identity] += len(members)
			}
		}
	}
	ranked := slices.SortedFunc(maps.Keys(votes), func(a, b string) int { return votes[b] - votes[a] })
	if len(ranked) == 0 || len(ranked) > 1 && votes[ranked[0]] == votes[ranked[1]] {
		return ""
	}
	return ranked[0]
}

func (c *Cluster) where(keep func(*Member) bool) []*Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(m *Member) bool { return !keep(m) })
}

// holds reports whether the host is known to have joined this cluster.
func (c *Cluster) holds(m *Member) bool {
	return m.Err == nil && m.Live.joined() && m.Live.Identity == c.Identity
}

// liveServers lists the cluster's servers, those that run first.
func (c *Cluster) liveServers() []*Member {
	servers := c.where(func(m *Member) bool { return m.isServer() && c.holds(m) })
	down := func(m *Member) int {
		if m.Live.running() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(servers, func(a, b *Member) int { return down(a) - down(b) })
	return servers
}

// node returns the member's Node, if the API has answered and has one.
func (c *Cluster) node(m *Member) *kube.Node {
	if found, ok := c.Nodes[m.currentName()]; ok && c.holds(m) {
		return &found
	}
	return nil
}

// version is what the member runs, or else what it has on disk.
func (c *Cluster) version(m *Member) string {
	if n := c.node(m); n != nil && isVersion(n.Version) {
		return n.Version
	}
	return m.Live.Version
}

// serverVersion is the oldest version that a server runs, listed or not: no node may be newer.
func (c *Cluster) serverVersion() string {
	var versions []string
	for _, m := range c.liveServers() {
		versions = append(versions, c.version(m))
	}
	for _, n := range c.Nodes {
		if n.Server {
			versions = append(versions, n.Version)
		}
	}
	if versions = slices.DeleteFunc(versions, func(v string) bool { return !isVersion(v) }); len(versions) == 0 {
		return ""
	}
	return slices.MinFunc(versions, compareVersions)
}

// Servers returns the hosts on which the cluster's lock is taken.
func (c *Cluster) Servers() map[string]remote.Host {
	hosts := map[string]remote.Host{}
	for _, m := range c.where(func(m *Member) bool { return m.isServer() && m.Answered }) {
		hosts[m.Name] = m.Host
	}
	return hosts
}

// Unchanged checks that the hosts still have the k3s that was observed. A plan
// may wait a long time for its answer, and another run may finish meanwhile.
func (c *Cluster) Unchanged(ctx context.Context) error {
	members := c.where(func(m *Member) bool { return m.Err == nil && (m.Selected || m.isServer()) })
	errs := make([]error, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() {
			live, err := m.lookAgain(ctx, c.edges.Secrets)
			if err == nil && live.fingerprint() != m.Live.fingerprint() {
				err = errors.New("its k3s has changed since the plan was made")
			}
			if err != nil {
				errs[i] = fmt.Errorf("%s: %w; nothing was changed, so plan again", m.Name, err)
			}
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}

func memberNames(members []*Member) string {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	return listed(names)
}

// listed joins names for a message, and counts those past the first few.
func listed(names []string) string {
	const shown = 6
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown-1], ", "), len(names)-shown+1)
	}
	return strings.Join(names, ", ")
}
