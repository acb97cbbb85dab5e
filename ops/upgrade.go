package ops

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Rolling holds the choices that every operation shares which takes nodes out of service in turn.
type Rolling struct {
	// Batch is how many agents go at once: a number, or a share such as "25%". Empty means 1. Servers always go one at a time.
	Batch string
	// DrainTimeout bounds each drain, and each wait for the pods that moved. 0 means 5 minutes.
	DrainTimeout time.Duration
	// NoDrain leaves the pods where they are.
	NoDrain bool
	// DeleteEmptyDirData and DeleteUnmanagedPods allow a drain to lose those.
	DeleteEmptyDirData, DeleteUnmanagedPods bool
	// BypassBudget lists pods, as NAMESPACE/NAME, that are deleted whatever their disruption budget says.
	BypassBudget []string
	// SkipNodes lists hosts to leave out.
	SkipNodes []string
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
}

func (r *Rolling) choose(id string) {
	switch name, value, _ := strings.Cut(id, "="); name {
	case k3s.NoDrain.ID:
		r.NoDrain = true
	case k3s.DeleteEmptyDir.ID:
		r.DeleteEmptyDirData = true
	case k3s.DeleteUnmanaged.ID:
		r.DeleteUnmanagedPods = true
	case k3s.BypassBudget.ID:
		r.BypassBudget = append(slices.Clone(r.BypassBudget), value)
	case k3s.SkipNode.ID:
		r.SkipNodes = append(slices.Clone(r.SkipNodes), value)
	case "batch":
		r.Batch = value
	case k3s.SkipUnreachable.ID:
		r.SkipUnreachable = true
	}
}

// decode checks the choices, and takes the skipped nodes out of the target.
func (r Rolling) decode(t *target) (drain k3s.DrainOptions, batch func(agents int) int, err error) {
	number, share := strings.CutSuffix(r.Batch, "%")
	size, err := strconv.Atoi(number)
	switch {
	case r.Batch == "":
		size = 1
	case err != nil || size < 1 || share && size > 100:
		return drain, nil, fmt.Errorf("the batch %q is neither a number above 0 nor a share such as 25%%", r.Batch)
	}
	if r.DrainTimeout < 0 {
		return drain, nil, fmt.Errorf("the drain's time-out, %s, is below 0", r.DrainTimeout)
	}
	for _, pod := range r.BypassBudget {
		if !strings.Contains(pod, "/") {
			return drain, nil, fmt.Errorf("%q does not name a pod; write NAMESPACE/NAME", pod)
		}
	}
	for _, name := range r.SkipNodes {
		i := slices.IndexFunc(t.members, func(m *k3s.Member) bool { return m.Name == name })
		if i < 0 {
			return drain, nil, fmt.Errorf("%s has no node %q to skip", t.Name, name)
		}
		t.members[i].Selected = false
	}
	drain = k3s.DrainOptions{Timeout: r.DrainTimeout, NoDrain: r.NoDrain, DeleteEmptyDir: r.DeleteEmptyDirData, DeleteUnmanaged: r.DeleteUnmanagedPods, Bypass: r.BypassBudget}
	return drain, func(agents int) int {
		if share {
			return max(1, agents*size/100)
		}
		return size
	}, nil
}

// flags spells the choices that a repeat of the command needs.
func (r Rolling) flags() (flags []string) {
	for _, choice := range []struct {
		on   bool
		name string
	}{{r.NoDrain, k3s.NoDrain.ID}, {r.DeleteEmptyDirData, k3s.DeleteEmptyDir.ID}, {r.DeleteUnmanagedPods, k3s.DeleteUnmanaged.ID}, {r.SkipUnreachable, k3s.SkipUnreachable.ID}} {
		if choice.on {
			flags = append(flags, "--"+choice.name)
		}
	}
	for _, name := range r.SkipNodes {
		flags = append(flags, "--"+k3s.SkipNode.ID, name)
	}
	for _, pod := range r.BypassBudget {
		flags = append(flags, "--"+k3s.BypassBudget.ID, pod)
	}
	if r.DrainTimeout != 0 {
		flags = append(flags, "--drain-timeout", r.DrainTimeout.String())
	}
	if r.Batch != "" {
		flags = append(flags, "--batch", r.Batch)
	}
	return flags
}

// offerBatch points out a long row of agents, where no batch was asked for.
func (d *draft) offerBatch(r Rolling) {
	const many = 8
	if r.Batch == "" && slices.ContainsFunc(d.phases, func(p run.Phase) bool { return p.Retry && len(p.Lanes) >= many }) {
		d.findings.Add(report.Note, "batch", "", "the nodes go one at a time, which takes a while with so many").
			Offer(report.Choice{ID: "batch=25%", Label: "take a quarter of the agents at a time"})
	}
}

// UpgradeRequest asks for a cluster's k3s at another version.
type UpgradeRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Limit is an Ansible pattern for the hosts to upgrade.
	Limit string
	// To is a version or a channel. Empty means the inventory's.
	To string
	// WriteVersion ends the run by writing the version into this cluster's own inventory file.
	WriteVersion bool
	// DatastoreBackedUp is the operator's word that an external datastore has a backup.
	DatastoreBackedUp bool
	Rolling
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *UpgradeRequest) Choose(id string) {
	r.WriteVersion = r.WriteVersion || id == writeVersion.ID
	r.DatastoreBackedUp = r.DatastoreBackedUp || id == k3s.BackedUp.ID
	r.choose(id)
}

// PlanUpgrade works out the route, and foresees what each drain will meet. It changes nothing.
func (s *Session) PlanUpgrade(ctx context.Context, request UpgradeRequest) (*Plan, error) {
	t, err := s.target(request.Cluster, request.Limit)
	options := k3s.UpgradeOptions{To: request.To, BackedUp: request.DatastoreBackedUp}
	if err == nil {
		options.Drain, options.Batch, err = request.decode(t)
	}
	if err == nil && request.To != "" && !k3s.ValidTarget(request.To) {
		err = fmt.Errorf("%q is not a k3s version; write it whole, as in v1.34.3+k3s1, or name a channel such as stable or v1.34", request.To)
	}
	if err != nil {
		return nil, s.cleanError(err)
	}
	cluster := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer cluster.Close()

	d := draft{operation: "upgrade", target: t, cluster: cluster}
	cluster.Check(k3s.Options{SkipUnreachable: request.SkipUnreachable}, &d.findings)
	upgrade := cluster.PlanUpgrade(ctx, t.source, options, &d.findings)
	d.phases, d.route = upgrade.Phases, upgrade.Route
	d.offerBatch(request.Rolling)
	s.markCiliumOnRoute(ctx, &d)
	if upgrade.Target != t.source.Version && !slices.ContainsFunc(d.findings, func(f report.Finding) bool { return f.ID == "downgrade" }) {
		s.planVersionEdit(&d, k3sVersion, upgrade.Target, request.WriteVersion)
	}

	again := []string{"upgrade", t.Name, "--to", upgrade.Target}
	if request.Limit != "" {
		again = append(again, "--limit", request.Limit)
	}
	if request.WriteVersion {
		again = append(again, "--"+writeVersion.ID)
	}
	if request.DatastoreBackedUp {
		again = append(again, "--"+k3s.BackedUp.ID)
	}
	d.aftermath = func(ctx context.Context) string {
		return cluster.Aftermath(ctx, s.commandLine(append(again, request.flags()...)...), s.commandLine("snapshot", "restore", t.Name))
	}
	return s.newPlan(ctx, d)
}

// UpgradeTargets tells what the cluster runs, and the versions that it could go to.
func (s *Session) UpgradeTargets(ctx context.Context, cluster string) (report.Targets, error) {
	t, observed, err := s.observeServers(ctx, cluster)
	if err != nil {
		return report.Targets{}, s.cleanError(err)
	}
	defer observed.Close()
	targets, err := observed.Targets(ctx, t.source)
	for i := range targets.Targets {
		s.clean(&targets.Targets[i].Error)
	}
	return targets, s.cleanError(err)
}
