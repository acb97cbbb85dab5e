package k3s

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	upgradeStage = "upgrade"
	// A kubelet may be this many minors older than the API server.
	maxSkew = 3
)

// BackedUp is the operator's word that an external datastore has a backup.
var BackedUp = report.Choice{ID: "datastore-backed-up", Label: "I have a backup of the datastore from now"}

// UpgradeOptions are the operator's choices.
type UpgradeOptions struct {
	// To is a version or a channel. Empty means the inventory's.
	To string
	// Batch gives how many of so many agents go at once.
	Batch    func(agents int) int
	Drain    DrainOptions
	BackedUp bool
}

// Upgrade is a planned upgrade.
type Upgrade struct {
	Target string
	Route  []report.Hop
	Phases []run.Phase
}

type upgrader struct {
	*drainer
	source  Source
	options UpgradeOptions
	members []*Member
	// at is each member's version as the plan goes on.
	at map[*Member]string
}

// ValidTarget reports whether text is a version or a channel.
func ValidTarget(text string) bool { return isVersion(text) || channelName.MatchString(text) }

// PlanUpgrade stages every binary on the route first, so that nothing is
// cordoned for a release that cannot be had. Then it takes each hop: a
// snapshot, the servers one at a time, and the agents in batches.
func (c *Cluster) PlanUpgrade(ctx context.Context, source Source, options UpgradeOptions, findings *finding.List) Upgrade {
	c.edges.Secrets.Add(source.secrets()...)
	if options.To != "" {
		source.versionAt = inventory.Position{} // a fault in the target is not the inventory's
	}
	u := &upgrader{source: source, options: options, at: map[*Member]string{}}
	if !c.checkLive(findings) {
		return Upgrade{}
	}
	u.drainer, u.members = &drainer{Cluster: c, findings: findings}, c.where(func(m *Member) bool { return m.Selected && c.holds(m) })
	hops, target := u.chooseRoute(ctx)
	plan, staging := Upgrade{Target: target}, run.Phase{Stage: upgradeStage, Limit: parallelAgents}
	touched := c.where(func(m *Member) bool { return len(hops) > 0 && u.at[m] != "" && older(u.at[m], target) && m.Selected })
	if len(touched) > 0 {
		u.drainer = c.newDrainer(ctx, options.Drain, findings)
		u.foreseeCluster(ctx, touched, target)
	}
	u.checkHealth(len(touched) > 0, target)
	staged := map[*Member][]run.Step{}
	for _, next := range hops {
		members := slices.DeleteFunc(slices.Clone(touched), func(m *Member) bool { return !older(u.at[m], next.version) || next.serversOnly && !m.isServer() })
		if len(members) == 0 {
			continue
		}
		rel := u.resolveRelease(ctx, source, next.version, members, findings)
		shown := report.Hop{Version: next.version, Why: next.why}
		for _, m := range members {
			shown.Nodes, staged[m] = append(shown.Nodes, m.Name), append(staged[m], c.stageSteps(m, rel, next.version)...)
		}
		plan.Route, plan.Phases = append(plan.Route, shown), append(plan.Phases, u.hopPhases(next.version, rel, members)...)
	}
	for _, m := range touched {
		staging.Add(m.Name, staged[m]...)
	}
	plan.Phases = slices.Concat([]run.Phase{c.liftLeftCordons(upgradeStage, touched, findings), staging}, plan.Phases)
	return plan
}

// checkLive reports whether there is a cluster, with its API, to work on.
func (c *Cluster) checkLive(findings *finding.List) bool {
	switch c.checkNotRestoring(findings); {
	case len(c.liveServers()) == 0:
		if !report.Blocked(*findings) {
			findings.AddError(report.Error, "no-cluster", "", c.whyNoServer())
		}
	case c.Nodes == nil:
		findings.Add(report.Error, "api", "", "the Kubernetes API does not answer: %v", c.APIErr).
			Fix("`k3deck node logs` shows why; `k3deck apply` starts a stopped server; after a failed upgrade, `k3deck snapshot restore` goes back")
	}
	return c.Nodes != nil
}

// reached is the version that a node both has on disk and runs. They differ if a swap was cut short.
func (c *Cluster) reached(m *Member) string {
	if versions := slices.DeleteFunc([]string{c.version(m), m.Live.Version}, func(v string) bool { return !isVersion(v) }); len(versions) > 0 {
		return slices.MinFunc(versions, compareVersions)
	}
	return ""
}

func (u *upgrader) chooseRoute(ctx context.Context) (hops []hop, target string) {
	refuse := func(id, fix, format string, args ...any) ([]hop, string) {
		u.findings.Add(report.Error, id, "", format, args...).Fix("%s", fix)
		return nil, target
	}
	r := resolver{u.source, u.edges.Fetcher, u.liveServers()[0].relay()}
	if target = cmp.Or(u.options.To, u.source.Version); target == "" {
		return refuse("target", "name one with --to, or set k3s_version", "there is no version to go to")
	}
	if !isVersion(target) {
		channel, err := r.channel(ctx, target)
		if err != nil {
			u.findings.AddError(report.Error, "release", "", err)
			return nil, ""
		}
		u.findings.Add(report.Note, "channel", "", "the channel %s is at %s today", target, channel)
		target = channel
	}
	var servers, agents []string
	for _, m := range u.where(u.holds) {
		switch u.at[m] = u.reached(m); {
		case u.at[m] == "":
			return refuse("target", "run `k3deck apply` to repair it", "cannot tell which version %s has", m.Name)
		case m.Selected && (older(target, u.at[m]) || older(target, m.Live.Version)):
			return refuse("downgrade", "k3s cannot go back with its data; name a newer version, or use `k3deck snapshot restore`",
				"%s is older than the %s that %s has", target, slices.MaxFunc([]string{u.at[m], m.Live.Version}, compareVersions), m.Name)
		case m.isServer():
			servers = append(servers, u.at[m])
		case m.Selected:
			agents = append(agents, u.at[m])
		}
	}
	if !u.checkSkew(target) {
		return nil, target
	}
	hops, err := route(servers, agents, target, u.liveServers()[0].Live.Datastore == "etcd", func(minor int) (string, error) { return r.newestOf(ctx, minor) })
	if err != nil {
		u.findings.AddError(report.Error, "release", "", err)
	}
	return hops, target
}

// newestOf finds a minor's release by its channel, or among the air-gap folder's subfolders.
func (r resolver) newestOf(ctx context.Context, wanted int) (string, error) {
	if r.airgapDir == "" {
		return r.channel(ctx, "v1."+strconv.Itoa(wanted))
	}
	entries, _ := os.ReadDir(r.airgapDir)
	var versions []string
	for _, entry := range entries {
		if isVersion(entry.Name()) && minor(entry.Name()) == wanted {
			versions = append(versions, entry.Name())
		}
	}
	if len(versions) == 0 {
		return "", r.missing(fmt.Sprintf("subfolder for a release of v1.%d, which is on the route", wanted), "one, named after its version,")
	}
	return slices.MaxFunc(versions, compareVersions), nil
}

// checkSkew looks at the Nodes that this run leaves as they are, listed or not.
func (u *upgrader) checkSkew(target string) bool {
	moving, movingAgents, movingServers := map[string]bool{}, false, false
	for _, m := range u.members {
		moving[m.currentName()] = true
		behind := older(u.at[m], target)
		movingAgents, movingServers = movingAgents || behind && !m.isServer(), movingServers || behind && m.isServer()
	}
	ok := true
	for _, n := range u.Nodes.Sorted() {
		var problem string
		switch {
		case moving[n.Name] || !isVersion(n.Version):
		case n.Server && movingAgents && older(n.Version, target):
			problem = "no agent may be newer than a server"
		case n.Server && movingServers && minor(target)-minor(n.Version) > 1:
			problem = "servers may differ by one minor at most"
		case n.Etcd && movingServers && crossesEtcdMinor(n.Version, target):
			problem = "etcd's members must cross to its next minor together"
		case movingServers && minor(target)-minor(n.Version) > maxSkew:
			problem = "an agent may be three minors behind at most"
		}
		if problem != "" {
			ok = false
			u.findings.Add(report.Error, "skew", "", "%s is left out and stays at %s, but %s", n.Name, n.Version, problem).Fix("take it along, or choose a nearer version")
		}
	}
	return ok
}

// checkHealth refuses to take another node out while one is down. The exception
// is a node that a run left half way to the target: it is taken first.
func (u *upgrader) checkHealth(moreToDo bool, target string) {
	for _, m := range u.members {
		n := u.node(m)
		down := !m.Live.running() || n == nil || n.Silent
		halfWay := target != "" && older(u.at[m], target) && (u.leftCordoned(m) || m.Live.Version != u.version(m))
		if down && !halfWay && (moreToDo || u.leftCordoned(m)) {
			u.findings.Add(report.Error, "unhealthy", m.Name, "its k3s does not run, or its Node does not report").
				Fix("`k3deck node logs` shows why, and `k3deck apply` starts it").Offer(withValue(SkipNode, m.Name))
		}
	}
}

// foreseeCluster reports what concerns the whole cluster.
func (u *upgrader) foreseeCluster(ctx context.Context, members []*Member, target string) {
	u.foreseeQuorum(members, u.findings)
	from, first := u.serverVersion(), u.liveServers()[0]
	for _, note := range hazards(from, target, first.Live.settings) {
		u.findings.Add(report.Warning, "hazard", "", "%s", note)
	}
	if first.Live.Datastore == "external" && !u.options.BackedUp && slices.ContainsFunc(members, (*Member).isServer) {
		u.findings.Add(report.Error, "external-datastore", "", "k3deck cannot take a snapshot of an external datastore").
			Fix("back it up with its own tools, together with %s/server/token", first.Live.dataDir).Offer(BackedUp)
	}
	var apis []kube.DeprecatedAPI
	if err := u.api.do(ctx, func(client *kube.Client) (err error) {
		apis, err = client.DeprecatedAPIs(ctx)
		return err
	}); err != nil {
		u.findings.Add(report.Warning, "removed-api", "", "cannot tell which deprecated APIs are in use: %v", err)
	}
	for _, api := range apis {
		if gone, err := strconv.Atoi(strings.TrimPrefix(api.RemovedIn, "1.")); err == nil && gone <= minor(target) {
			u.findings.Add(report.Warning, "removed-api", "", "something has used %s, which Kubernetes %s removes", api.Name, api.RemovedIn).
				Fix("update that client or manifest first; the API's audit log names it")
		}
	}
	for _, m := range members {
		if free := m.Live.freeMiB(m.Live.dataDir); free >= 0 && free < comfortableDiskMiB {
			u.findings.Add(finding.ErrorIf(free < minDiskMiB), "disk", m.Name, "only %d MiB are free for %s, where the new release unpacks itself", free, m.Live.dataDir).
				Fix("free at least %d MiB", comfortableDiskMiB)
		}
		checkCgroup(m, m.Live.settings, target, u.findings)
	}
}
