package k3s

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	nodeStage     = "node"
	patchTimeout  = time.Hour
	restartAdvice = "see `k3deck node logs`"
)

// LiftForeign lets uncordon lift a cordon that k3deck did not set.
var LiftForeign = report.Choice{ID: "lift-other-cordons", Label: "lift cordons that somebody else set"}

// MaintainOptions are the operator's choices for work on single nodes.
type MaintainOptions struct {
	Drain DrainOptions
	Batch func(agents int) int
	// Exec is a command line to run between the drain and a reboot.
	Exec        string
	LiftForeign bool
}

// selectedNodes returns the selected members that are in the cluster, and reports the others.
func (c *Cluster) selectedNodes(findings *finding.List) []*Member {
	for _, m := range c.where(func(m *Member) bool { return m.Changeable() && (!m.Live.joined() || !m.Live.installed()) }) {
		findings.Add(report.Warning, "not-installed", m.Name, "left out: k3s is not installed").Fix("`k3deck apply` installs it")
	}
	return c.where(func(m *Member) bool { return m.Selected && c.holds(m) && m.Live.installed() })
}

// rolling sorts lanes into servers, one at a time, and then agents in batches.
func rolling(members []*Member, batch func(int) int, lane func(*Member) run.Lane) []run.Phase {
	servers, agents := run.Phase{Stage: nodeStage, Limit: 1, Retry: true}, run.Phase{Stage: nodeStage, Retry: true}
	// A server that is down goes first: the others may need it for their quorum.
	members = slices.Concat(slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.Live.running() }),
		slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return !m.Live.running() }))
	for _, m := range members {
		if m.isServer() {
			servers.AddLane(lane(m))
		} else {
			agents.AddLane(lane(m))
		}
	}
	agents.Limit = batch(len(agents.Lanes))
	return []run.Phase{servers, agents}
}

// nodeOf also finds the Node of a host that does not answer, by its address:
// cordoning or draining such a one needs only the API.
func (c *Cluster) nodeOf(m *Member) *kube.Node {
	if m.Err == nil {
		return c.node(m)
	}
	matches := slices.DeleteFunc(c.Nodes.Sorted(), func(n kube.Node) bool { return n.Address != m.Route.Address })
	if len(matches) != 1 {
		return nil
	}
	return &matches[0]
}

// PlanCordon cordons the selected nodes, or lifts their cordons.
func (c *Cluster) PlanCordon(cordon bool, options MaintainOptions, findings *finding.List) []run.Phase {
	if !c.checkLive(findings) {
		return nil
	}
	phase := run.Phase{Stage: nodeStage}
	for _, m := range c.where(func(m *Member) bool { return m.Selected }) {
		switch n := c.nodeOf(m); {
		case n == nil:
			findings.Add(report.Warning, "no-node", m.Name, "left out: no Node is known to be this host's")
		case cordon && (n.Cordon == kube.NotCordoned || n.Cordon == kube.ByRun):
			c.api.name(m, n.Name)
			phase.Add(m.Name, c.cordonStep(m, "cordon", "Cordon", kube.ByRequest, kube.NotCordoned, kube.ByRun))
		case cordon || n.Cordon == kube.NotCordoned:
		case n.Cordon == kube.ByOther && !options.LiftForeign:
			findings.Add(report.Error, "foreign-cordon", m.Name, "it was not cordoned by k3deck, and whoever did may still need that").Offer(LiftForeign)
		default:
			c.api.name(m, n.Name)
			phase.Add(m.Name, c.cordonStep(m, "uncordon", "Uncordon", kube.NotCordoned, n.Cordon))
		}
	}
	return []run.Phase{phase}
}

// PlanDrain empties the selected nodes, and leaves them cordoned.
func (c *Cluster) PlanDrain(ctx context.Context, options MaintainOptions, findings *finding.List) []run.Phase {
	if !c.checkLive(findings) {
		return nil
	}
	options.Drain.NoDrain = false
	d := c.newDrainer(ctx, options.Drain, findings)
	d.mustDrain = true
	members := c.selectedNodes(findings)
	d.avoid(members)
	return rolling(members, options.Batch, func(m *Member) run.Lane { return d.drainLane(m, "", kube.ByRequest) })
}

// PlanRestart restarts k3s, with new certificates if asked. Pods keep running, so there is no drain.
func (c *Cluster) PlanRestart(renewCertificates bool, options MaintainOptions, findings *finding.List) []run.Phase {
	c.checkNotRestoring(findings)
	members := c.selectedNodes(findings)
	c.foreseeQuorum(members, findings)
	kind, title := "restart", "Restart k3s"
	if renewCertificates {
		kind, title = "certs", "Renew the certificates and restart k3s"
		findings.Add(report.Note, "kubeconfig", "", "copies of the kubeconfig keep their old certificate").Fix("run `k3deck kubeconfig %s` afterwards", c.Name)
	}
	return rolling(members, options.Batch, func(m *Member) run.Lane {
		words := outcomes{cause: "that did not work", undone: "k3s runs again; " + restartAdvice, broken: "k3s does not come up; " + restartAdvice}
		return run.Lane{Node: m.Name, Steps: []run.Step{c.jobStep(m, kind, title, m.job(kind), "", words)}}
	})
}

// PlanReboot drains, runs the operator's command if there is one, and reboots.
func (c *Cluster) PlanReboot(ctx context.Context, options MaintainOptions, findings *finding.List) []run.Phase {
	c.checkNotRestoring(findings)
	members, d := c.selectedNodes(findings), c.newDrainer(ctx, options.Drain, findings)
	c.foreseeQuorum(members, findings)
	c.liftLeftCordons(nodeStage, members, findings)
	return rolling(members, options.Batch, func(m *Member) run.Lane {
		var work []run.Step
		if options.Exec != "" {
			work = append(work, run.Step{Name: "command", Title: "Run as root: " + options.Exec, Disruptive: true, Timeout: run.Unbounded,
				Do: func(ctx context.Context, task *run.Task) error {
					return node.RunCommand(ctx, task, m.Host, options.Exec, patchTimeout)
				}})
		}
		return d.rollLane(m, "", nil, append(work, run.Step{Name: "reboot", Title: "Reboot", Disruptive: true, Timeout: run.Unbounded,
			Do: func(ctx context.Context, task *run.Task) error { return c.reboot(ctx, task, m) }})...)
	})
}

func (c *Cluster) reboot(ctx context.Context, task *run.Task, m *Member) (err error) {
	if err := c.checkQuorum(ctx, m); err != nil {
		return err
	}
	before, _ := c.api.node(ctx, m)
	w := c.waiter(m)
	if w.since, err = node.Reboot(ctx, task, m.Host); err == nil && !m.Live.unit().Enabled {
		err = w.begin(ctx, task, ServiceCall("start", m.unitName()))
	}
	if err == nil {
		err = w.healthy(ctx, task, before, "")
	}
	if err != nil && ctx.Err() == nil {
		return run.NoRetry(w.explain(err, "the run stops at a node that does not come back; "+restartAdvice))
	}
	return err
}

// PlanRemove takes the selected nodes out of a cluster that lives on: drained
// and uninstalled if their hosts answer, and otherwise only deleted from it.
// strangers are Nodes that the inventory no longer has.
func (c *Cluster) PlanRemove(ctx context.Context, strangers []string, options MaintainOptions, findings *finding.List) (phases []run.Phase, losses []string) {
	if !c.checkLive(findings) {
		return nil, nil
	}
	if !slices.ContainsFunc(c.liveServers(), func(m *Member) bool { return !m.Selected }) {
		findings.Add(report.Error, "last-server", "", "no server would be left").Fix("use `k3deck destroy` for the whole cluster")
		return nil, nil
	}
	gone := run.Phase{Stage: nodeStage, Limit: 1}
	forget := func(m *Member, n kube.Node) {
		if !n.Silent {
			findings.Add(report.Error, "still-running", m.Name, "the Node %s still reports, so its host is alive, and would come back", n.Name).
				Fix("list that host and let k3deck reach it, or shut it down; a Node takes a minute to go silent")
		}
		gone.Add(m.Name, c.leaveSteps(m, n.Name, nil)[0])
		losses = append(losses, m.Name+": the Node "+n.Name+", and with it the claim to any local volume there")
	}
	for _, name := range strangers {
		if !slices.Contains(c.unlistedNodes(), name) {
			findings.Add(report.Error, "no-node", "", "%q is neither a host of the inventory nor a Node that it lacks", name).Fix("`k3deck status` shows both")
			continue
		}
		stranger := &Member{}
		stranger.Name = name
		forget(stranger, c.Nodes[name])
	}
	for _, m := range c.where(func(m *Member) bool { return m.Selected && !c.holds(m) }) {
		if n := c.nodeLeftBy(m); n != nil {
			forget(m, *n)
		} else if m.Err != nil {
			findings.Add(report.Warning, "no-node", m.Name, "it does not answer, and no Node has its address").Fix("if it has one, remove it by that name")
		}
	}
	d := c.newDrainer(ctx, options.Drain, findings)
	d.avoid(c.where(func(m *Member) bool { return m.Selected }))
	phases, more := c.planUninstall(d, findings)
	return append([]run.Phase{gone}, phases...), append(losses, more...)
}

// nodeLeftBy finds the Node of a dead host by its address, or of a wiped one by the name that it would take again.
func (c *Cluster) nodeLeftBy(m *Member) *kube.Node {
	if m.Err != nil {
		return c.nodeOf(m)
	}
	name := m.nameWith(m.Wanted.settings)
	claimed := slices.ContainsFunc(c.Members, func(other *Member) bool { return c.holds(other) && strings.EqualFold(other.currentName(), name) })
	if n, exists := c.Nodes[name]; exists && !claimed {
		return &n
	}
	return nil
}
