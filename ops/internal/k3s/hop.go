package k3s

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/run"
)

func (u *upgrader) hopPhases(version string, rel *release, members []*Member) []run.Phase {
	snapshot, servers, agents := run.Phase{Stage: upgradeStage}, run.Phase{Stage: upgradeStage, Limit: 1, Retry: true}, run.Phase{Stage: upgradeStage, Retry: true}
	if slices.ContainsFunc(members, (*Member).isServer) {
		snapshot.Add(u.liveServers()[0].Name, u.protect(version)...)
	}
	// A node that an earlier run left half done comes first.
	half := func(m *Member) int { return map[bool]int{false: 1}[u.leftCordoned(m) || !m.Live.running()] }
	slices.SortStableFunc(members, func(a, b *Member) int { return half(a) - half(b) })
	for _, m := range members {
		lane := u.rollLane(m, version+"/", func(ctx context.Context) error { return u.checkTurn(ctx, m, version) }, u.swapStep(m, rel, version))
		if u.at[m] = version; m.isServer() {
			servers.AddLane(lane)
		} else {
			agents.AddLane(lane)
		}
	}
	agents.Limit = u.options.Batch(len(agents.Lanes))
	return []run.Phase{snapshot, servers, agents}
}

// protect returns the snapshot before a hop. Once a server has made the hop, the
// data is that version's, and the snapshot that an interrupted run has just
// taken is the one to go back to.
func (u *upgrader) protect(version string) []run.Step {
	first, newest := u.liveServers()[0], ""
	for _, m := range u.liveServers() {
		newest = slices.MaxFunc([]string{newest, u.at[m], m.Live.Version}, compareVersions)
	}
	recent := func(s snapshot) bool { return older(s.Version, version) && time.Since(s.Created) < 24*time.Hour }
	if first.Live.Datastore == "external" || !older(newest, version) && slices.ContainsFunc(u.ownSnapshots(), recent) {
		return nil
	}
	return []run.Step{u.snapshotStep(first, version+"/snapshot", snapshotName(newest), newest)}
}

// checkTurn asks the API whether the node may go to the version now. The plan
// said so, but a node may have been skipped since.
func (u *upgrader) checkTurn(ctx context.Context, m *Member, version string) error {
	nodes, err := u.api.nodes(ctx)
	if err != nil {
		return fmt.Errorf("the Kubernetes API does not answer: %w", err)
	}
	for _, n := range nodes.Sorted() {
		if !isVersion(n.Version) {
			continue
		}
		gap, self := minor(version)-minor(n.Version), n.Name == m.currentName()
		unprepared := m.isServer() && n.Etcd && len(withEtcdSteps(n.Version, []hop{{version: version}})) > 1
		tooFar := self && gap > 1 || m.isServer() && (gap > maxSkew || n.Server && gap > 1)
		if tooFar || unprepared || n.Server && !m.isServer() && older(n.Version, version) {
			return run.NoRetry(fmt.Errorf("it cannot go to %s while %s is at %s; upgrade that first", version, n.Name, n.Version))
		}
	}
	return nil
}

func (u *upgrader) swapStep(m *Member, rel *release, version string) run.Step {
	from, back := u.at[m], "always"
	if m.isServer() && (minor(from) != minor(version) || m.Live.Datastore == "etcd" && crossesEtcdMinor(from, version)) {
		// Nothing on the node shows whether an external datastore was opened.
		back = map[bool]string{true: "never", false: "if-unopened"}[m.Live.Datastore == "external"]
	}
	job := m.job("binary", "staged", m.stagedBinary(version), "images", m.stagedImages(rel), "back", back, "from", from)
	job.Name, job.Steady = version, 5
	step := u.jobStep(m, version+"/swap", "Swap to "+version+" and restart", job, version, outcomes{
		cause:  "k3s " + version + " did not come up",
		undone: "the node is back on " + from + ", and runs",
		broken: from + " is back in place, and does not come up either",
		stuck:  "it may have opened the datastore, so only a restore of that can go back",
	})
	step.Diff = fmt.Sprintf("- k3s %s\n+ k3s %s\n", from, version)
	return step
}

// Aftermath tells where an upgrade that did not finish has left every node, and the ways on and back.
func (c *Cluster) Aftermath(ctx context.Context, again, restore string) string {
	now := Observe(ctx, c.Name, c.Members, c.edges)
	defer now.Close()
	var lines []string
	for _, m := range now.Members {
		s := now.nodeStatus(m)
		if s.Cordoned && s.State != "Cordoned" {
			s.State += ", cordoned"
		}
		lines = append(lines, fmt.Sprintf("  %s: %s, %s", m.Name, cmp.Or(m.Live.Version, "version unknown"), s.State))
	}
	lines = append(lines, "to go on: "+again)
	if all := now.ownSnapshots(); len(all) > 0 {
		lines = append(lines, fmt.Sprintf("to go back: %s %s", restore, all[0].Name),
			fmt.Sprintf("  (that is %s, as it was %s ago)", all[0].Version, time.Since(all[0].Created).Round(time.Second)))
	} else if name := c.api.lastSnapshot(); name != "" {
		lines = append(lines, fmt.Sprintf("to go back: %s %s", restore, name))
	}
	return strings.Join(lines, "\n")
}
