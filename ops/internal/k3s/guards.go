package k3s

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// The choices that findings offer. Their IDs are also command-line flags.
var (
	SkipUnreachable = report.Choice{ID: "skip-unreachable", Label: "go on without the hosts that do not answer"}
	DropUnlisted    = report.Choice{ID: "drop-unlisted", Label: "drop the settings that the inventory does not name"}
)

// checkAnswers reports the hosts whose state is unknown. needed says which of
// them the run cannot do without, unless the operator chooses to.
func (c *Cluster) checkAnswers(skip bool, needed func(*Member) bool, findings *finding.List) {
	for _, m := range c.Members {
		switch {
		case m.Err == nil:
			if m.Live.facts.Has("changing") {
				findings.Add(report.Error, "change-in-progress", m.Name, "a change from an earlier run is still at work on the host").
					Fix("it ends by itself, or puts the old files back; plan again in a moment")
			}
		case m.Answered:
			if added := findings.AddError(finding.ErrorIf(needed(m) || m.isServer()), "not-understood", m.Name, m.Err); m.Unresolved == nil {
				added.Fix("mend that on the host")
			}
		case needed(m) && !skip:
			findings.AddError(report.Error, "unreachable", m.Name, m.Err).Offer(SkipUnreachable)
		case m.Selected && !needed(m):
			findings.Add(report.Warning, "unreachable", m.Name, "nothing is done on the host: %v", m.Err)
		default:
			findings.Add(report.Warning, "unreachable", m.Name, "left out: %v", m.Err)
		}
	}
}

// checkIdentity makes sure that all hosts are of one cluster, within the limit or not.
func (c *Cluster) checkIdentity(findings *finding.List) {
	joined := c.where(func(m *Member) bool { return m.Err == nil && m.Live.joined() })
	for _, m := range joined {
		switch mark := markedCluster(m.Live.facts.Files[m.Live.dropIn(ownDropIn)]); {
		case c.Identity == "":
			findings.Add(report.Error, "foreign-host", m.Name, "the hosts belong to different clusters, and none has the most servers; this one's CA is %s", shortIdentity(m.Live.Identity)).
				Fix("keep in the inventory only the hosts of the cluster that you mean")
		case !c.holds(m):
			findings.Add(report.Error, "foreign-host", m.Name, "it belongs to another cluster: its CA is %s, but that of %s is %s",
				shortIdentity(m.Live.Identity), memberNames(c.where(c.holds)), shortIdentity(c.Identity)).
				Fix("take it out of this inventory, or uninstall k3s from it if that cluster no longer needs it")
		case mark != "" && mark != c.Name && m.isServer():
			findings.Add(report.Warning, "other-name", m.Name, "it was set up as part of the cluster %s, not %s", mark, c.Name).
				Fix("check that these are the hosts you mean; after a rename this is harmless")
		}
		if len(m.Live.units) > 1 {
			findings.Add(finding.ErrorIf(m.Selected), "two-units", m.Name, "it has two k3s services, %s and %s", m.Live.units[0].Name, m.Live.units[1].Name).
				Fix("disable the one that it should not run, and remove its unit file")
		}
	}
}

// checkUnlisted reports the Nodes that no host of the inventory accounts for.
func (c *Cluster) checkUnlisted(severity report.Severity, fix string, findings *finding.List) {
	if names := c.unlistedNodes(); len(names) > 0 {
		findings.Add(severity, "unlisted-node", "", "the cluster has Nodes that match no host of the inventory: %s", listed(names)).Fix("%s", fix)
	}
}

func (c *Cluster) unlistedNodes() []string {
	accounted := map[string]bool{}
	for _, m := range c.Members {
		if m.Err == nil {
			accounted[m.currentName()] = true
		} else { // a guess, good enough to keep quiet on
			accounted[strings.ToLower(m.Name)], accounted[m.Route.Address] = true, true
		}
	}
	var names []string
	for _, n := range c.Nodes.Sorted() {
		if !accounted[n.Name] && !accounted[n.Address] {
			names = append(names, n.Name)
		}
	}
	return names
}

func (c *Cluster) checkAPI(severity report.Severity, findings *finding.List) {
	if c.APIErr != nil && !errors.Is(c.APIErr, errNoServer) {
		findings.Add(severity, "api", "", "the Kubernetes API does not answer %v", c.APIErr).
			Fix("read `journalctl -u k3s` on that server")
	}
}

// checkVersions points out what apply will not do.
func (c *Cluster) checkVersions(source Source, findings *finding.List) {
	differ := c.where(func(m *Member) bool { return c.holds(m) && c.version(m) != "" && c.version(m) != source.Version })
	if !isVersion(source.Version) || len(differ) == 0 {
		return
	}
	var versions []string
	for _, m := range differ {
		if !slices.Contains(versions, c.version(m)) {
			versions = append(versions, c.version(m))
		}
	}
	findings.Add(report.Warning, "version-drift", "", "k3s_version is %s, but %s is on %s", source.Version, strings.Join(versions, " or "), memberNames(differ)).
		At(source.versionAt).Fix("apply never changes the version of a node, and new nodes join at the servers' version; run `k3deck upgrade`, or set k3s_version to what it runs")
}

// checkFounding allows a new cluster only when nothing can be left of an old one.
func (p *planner) checkFounding() {
	silent := p.where(func(m *Member) bool { return m.isServer() && m.Err != nil })
	joined := p.where(func(m *Member) bool { return m.Err == nil && m.Live.joined() })
	servers := p.where((*Member).isServer)
	switch {
	case len(silent) > 0:
		// With the host's own error already there, a second would only repeat it.
		if p.options.SkipUnreachable || !report.Blocked(*p.findings) {
			p.findings.Add(report.Error, "founding", "", "no server that answers has a cluster, but %s may have one", memberNames(silent)).
				Fix("a cluster is founded only when every server answers; mend the host, or take it out of the inventory")
		}
	case len(joined) > 0:
		p.findings.Add(report.Error, "founding", "", "no server has a cluster, but %s once joined one", memberNames(joined)).
			Fix("list that cluster's servers in the inventory, or run `k3deck destroy` to start afresh")
	case p.founder != nil && !p.founder.Selected:
		p.findings.Add(report.Error, "founding", "", "an earlier run began to found the cluster on %s, which the limit leaves out", p.founder.Name).
			Fix("add it to the limit")
	case p.founder == nil:
		p.findings.Add(report.Error, "founding", "", "there is no cluster to join yet, and the limit leaves out every server").
			Fix("add %s to the limit", servers[0].Name)
	case len(servers)%2 == 0 && p.founder.Wanted.settings.value("datastore-endpoint") == "":
		warnOfEvenServers(len(servers), p.findings)
	}
}

// checkNoOtherServer refuses to found a cluster on a host that is told to join one.
// The inventory may name one of its own servers, or their endpoint, for all hosts alike.
func (p *planner) checkNoOtherServer() {
	server := p.result(p.founder).find("server")
	source := server.From
	if server.Value == "" {
		server, source = p.founder.Wanted.join.find("server"), "the inventory"
		address, err := url.Parse(server.Value)
		isOurs := func(m *Member) bool {
			names := []string{m.Name, m.Route.Address, m.Observed.Hostname, m.Wanted.endpoint, m.advertised(p.result(m)).String()}
			return m.isServer() && slices.Contains(names, address.Hostname())
		}
		if server.Value == "" || err == nil && address.Host != "" && slices.ContainsFunc(p.Members, isOurs) {
			return
		}
	}
	p.findings.Add(report.Error, "founding", p.founder.Name, "it would found a new cluster, but %s tells it to join %s", source, server.Value).
		At(server.At).Fix("list that cluster's servers in the inventory, or remove the setting")
}

// checkNoStrayData refuses a datastore with no CA beside it, as a restored
// backup has: k3s would open it with a token that is not its own.
func (p *planner) checkNoStrayData() {
	for _, m := range p.where(func(m *Member) bool { return m.Err == nil && !m.Live.joined() && m.Live.Datastore != "" }) {
		if _, ours := m.Live.facts.Files[m.Live.dropIn(ownDropIn)]; !ours || !m.Live.installed() {
			p.findings.Add(report.Error, "stray-data", m.Name, "it holds a k3s datastore in %s/server/db, and nothing tells of which cluster", m.Live.dataDir).
				Fix("start k3s on it by hand if it is a backup to keep, or move it away")
		}
	}
}

// checkJoining makes sure that the live cluster can take the new servers.
func (p *planner) checkJoining() {
	reference := p.liveServers()[0]
	for _, m := range p.where(func(m *Member) bool { return m.isNew() && m.isServer() }) {
		if reference.Live.Datastore == "sqlite" {
			p.findings.Add(report.Error, "datastore", m.Name, "it cannot join as a second server: %s keeps the cluster in SQLite", reference.Name).
				Fix("make it an agent; or convert %s to etcd, for good, by restarting its k3s with cluster-init: true", reference.Name)
		}
	}
}

// checkRole refuses a host that is set up in the other role, since the order
// and the guards of every run go by the inventory's.
func (m *Member) checkRole(findings *finding.List) {
	if role := m.Live.unit().Role; role != "" && role != m.Role || !m.isServer() && m.Live.Datastore != "" {
		other := map[bool]string{true: "an agent", false: "a server"}[m.isServer()]
		findings.Add(report.Error, "fixed-setting", m.Name, "it is set up as %s, and its role cannot change", other).
			Fix("move it back to its group; to give it the other role, destroy it from there with --limit first")
	}
}

// checkFixed refuses what cannot change on a node that has joined.
func (p *planner) checkFixed(m *Member, ch *change) {
	const fix = "put it back; it can only change by destroying %s and installing again"
	scope := "the node"
	if m.isServer() {
		scope = "the cluster"
	}
	if m.isNew() {
		return
	}
	if init := m.Wanted.join.find("cluster-init"); init.Value == "true" && m.Live.Datastore == "sqlite" {
		p.findings.Add(report.Error, "fixed-setting", m.Name, "cluster-init would move the live cluster from SQLite to etcd, with no way back").
			At(init.At).Fix("remove it; or back the datastore up, and convert it by hand")
	}
	for _, key := range fixedKeys {
		before, after := setting{Key: key, Value: m.Live.settings.effective(key)}, setting{Key: key, Value: ch.result.effective(key)}
		if key == "node-name" {
			before.Value, after.Value = m.nameWith(m.Live.settings), m.nameWith(ch.result)
		}
		derived := key == "cluster-dns" && ch.result.value(key) == "" && m.Live.settings.value(key) == ""
		if !before.same(after) && !derived {
			p.findings.Add(report.Error, "fixed-setting", m.Name, "%s cannot change on a live cluster: it is %s, and would become %s", key, shown(before), shown(after)).
				At(m.Wanted.settings.find(key).At).Fix(fix, scope)
		}
	}
}

// shown is a value for a message.
func shown(s setting) string {
	if s.Value == "" {
		return "unset"
	}
	return strings.TrimPrefix(s.String(), s.Key+": ")
}

// critical returns the settings that all servers must share, with defaults filled in.
func critical(all settings) settings {
	var values settings
	for _, key := range criticalKeys {
		values = append(values, setting{Key: key, Value: all.effective(key)})
	}
	return append(values, setting{Key: "disable: servicelb", Value: fmt.Sprint(all.has(setting{Key: "disable", Value: "servicelb"}))})
}

// checkCritical compares the servers as they will be once the plan has run.
func (p *planner) checkCritical() {
	servers := p.where(func(m *Member) bool { return m.isServer() && (p.holds(m) || m.isNew()) })
	if len(servers) < 2 {
		return
	}
	first := servers[0]
	if live := p.liveServers(); len(live) > 0 {
		first = live[0]
	}
	for _, m := range servers {
		for i, theirs := range critical(p.result(m)) {
			ours := critical(p.result(first))[i]
			if ours.same(theirs) || ours.Key == "cluster-dns" && p.result(m).value(ours.Key) == p.result(first).value(ours.Key) {
				continue
			}
			moves := func(m *Member) bool { return m.isNew() || !critical(m.Live.settings)[i].same(critical(p.result(m))[i]) }
			p.findings.Add(finding.ErrorIf(moves(m) || moves(first)), "servers-differ", m.Name,
				"%s must be the same on all servers, but would be %s on %s and %s on %s", ours.Key, shown(ours), first.Name, shown(theirs), m.Name).
				At(m.Wanted.settings.find(strings.TrimSuffix(ours.Key, ": servicelb")).At).Fix("set it once for the servers' group, and apply to all of them")
		}
	}
}
