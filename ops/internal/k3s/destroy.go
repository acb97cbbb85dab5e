package k3s

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

var (
	//go:embed uninstall.sh
	uninstallScript string
	//go:embed killall.sh
	killAllScript string
)

const (
	uninstallTimeout  = 10 * time.Minute
	deleteNodeTimeout = 2 * time.Minute
)

// UninstallCall removes k3s and all of its data from a host. unitName may be empty.
func UninstallCall(binary, unitName, dataDir string, hadData bool) remote.Call {
	return remote.Call{
		Script: remote.Script{Name: "k3s-uninstall", Body: killAllScript + uninstallScript}, Timeout: uninstallTimeout,
		Args: []string{binary, unitName, dataDir, map[bool]string{true: "yes", false: "no"}[hadData]},
	}
}

// PlanDestroy returns the phases that uninstall k3s from the selected hosts,
// and the data that goes with it. If servers remain, the cluster lives on.
func (c *Cluster) PlanDestroy(findings *finding.List) (phases []run.Phase, losses []string) {
	return c.planUninstall(nil, findings)
}

// planUninstall drains each node first if it has a drainer.
func (c *Cluster) planUninstall(d *drainer, findings *finding.List) (phases []run.Phase, losses []string) {
	staying := c.where(func(m *Member) bool { return !m.Selected && (m.Err != nil || c.holds(m)) })
	leavingServers := c.where(func(m *Member) bool { return m.Selected && m.isServer() && c.holds(m) })
	survives := slices.ContainsFunc(staying, (*Member).isServer)
	switch {
	case survives && c.Nodes == nil && slices.ContainsFunc(c.Members, func(m *Member) bool { return m.Selected && c.holds(m) }):
		findings.Add(finding.ErrorIf(len(leavingServers) > 0), "api", "", "the Kubernetes API does not answer, so no Node can be deleted (%v)", c.APIErr).
			Fix("bring the servers back first; or, for agents, run `kubectl delete node` later")
	case survives && len(leavingServers) > 0 && len(leavingServers) == len(c.liveServers()):
		findings.Add(report.Error, "last-server", "", "no server outside the limit is known to hold the cluster's data").Fix("bring %s back first", memberNames(staying))
	case !survives && len(leavingServers) > 0 && len(staying) > 0:
		findings.Add(report.Error, "last-server", "", "the limit takes every server, and would strand %s", memberNames(staying)).Fix("destroy the whole cluster, with no limit")
	case !survives && len(leavingServers) > 0:
		for _, name := range c.unlistedNodes() {
			if c.Nodes[name].Server {
				findings.Add(report.Error, "unlisted-server", "", "the cluster has a server, %s, that the inventory does not list", name).
					Fix("list it, so that it is either destroyed too or left with a quorum; if it is gone, run `k3deck node remove %s %s`", c.Name, name)
			}
		}
		c.checkUnlisted(report.Warning, "they keep their k3s; add their hosts to the inventory to have them uninstalled too", findings)
		losses = append(losses, "the cluster's datastore, with every Kubernetes object and secret, and its token")
	}

	agents, servers := run.Phase{Stage: Stage, Limit: parallelAgents}, run.Phase{Stage: Stage}
	if survives {
		servers.Limit = 1
	}
	if d != nil {
		agents.Limit = 1
	}
	for _, m := range c.where(func(m *Member) bool { return m.Changeable() && (c.holds(m) || !m.Live.joined()) }) {
		steps := c.uninstallStep(m, findings)
		var lane run.Lane
		if n := c.node(m); survives && n != nil {
			if d != nil {
				lane = d.drainLane(m, "", kube.ByRun)
			}
			if steps = append(lane.Steps, c.leaveSteps(m, m.currentName(), steps)...); len(lane.Steps) == 0 {
				losses = append(losses, m.Name+": its pods stop at once, with no drain")
			}
		}
		losses = append(losses, m.losses()...)
		if lane.Node, lane.Steps = m.Name, append(steps, m.Restore()...); m.isServer() {
			servers.AddLane(lane)
		} else {
			agents.AddLane(lane)
		}
	}
	return []run.Phase{agents, servers}, losses
}

func (m *Member) losses() []string {
	var losses []string
	if volumes := m.Live.within(m.Live.dataDir + "/storage"); len(volumes) > 0 && m.Live.joined() {
		losses = append(losses, fmt.Sprintf("%s: local volumes %s", m.Name, listed(volumes)))
	}
	if snapshots := m.Live.within(m.Live.dataDir + "/server/db/snapshots"); len(snapshots) > 0 {
		losses = append(losses, fmt.Sprintf("%s: etcd snapshots %s", m.Name, listed(snapshots)))
	}
	var saved []string
	for _, snapshot := range m.snapshots() {
		saved = append(saved, snapshot.Name)
	}
	if len(saved) > 0 {
		losses = append(losses, fmt.Sprintf("%s: k3deck's snapshots %s", m.Name, listed(saved)))
	}
	return losses
}

func (c *Cluster) uninstallStep(m *Member, findings *finding.List) []run.Step {
	live, binary := m.Live, m.binaryPath()
	_, configured := live.facts.Files[live.dropIn(ownDropIn)]
	if !live.installed() && !live.joined() && live.Binary == "" && !configured && len(live.facts.All("exists")) == 0 {
		return nil
	}
	if script := path.Join(path.Dir(binary), live.unit().Name+"-uninstall.sh"); live.installed() && !live.exists(script) {
		findings.Add(report.Error, "no-uninstaller", m.Name, "its k3s was not set up by the official installer, and has no %s", script).
			Fix("remove it with the tool that installed it, then destroy again")
	}
	title := "Uninstall k3s"
	if !live.installed() {
		title = "Remove what is left of k3s"
	}
	diff := fmt.Sprintf("- %s\n- %s\n- /etc/rancher/k3s\n", binary, live.dataDir)
	if live.facts.Has("cilium-links") {
		diff = "- Cilium's links and firewall rules, first\n" + diff
		findings.Add(report.Warning, "cilium-links", m.Name, "stopping k3s under Cilium can cut a host off the network, so Cilium's links and firewall rules are cleared first").
			Fix("reboot it afterwards, as Cilium's BPF programs stay until then; if it stops answering before, reboot it and run this again")
	}
	return []run.Step{{
		Name: "uninstall", Title: title, Diff: diff, Disruptive: true, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			c.api.leaving(m)
			return node.Exec(ctx, task, m.Host, UninstallCall(binary, live.unit().Name, live.dataDir, live.joined()))
		},
	}}
}

// leaveSteps take a node out of a cluster that lives on. The Node is deleted
// first: for a server that removes its etcd member, which needs the quorum that
// it is part of; and once the host is wiped, nothing tells which Node was its.
// It is deleted again afterwards, as a k3s that restarts in between registers anew.
func (c *Cluster) leaveSteps(m *Member, name string, uninstall []run.Step) []run.Step {
	deleteNode := func(ctx context.Context, task *run.Task) error {
		return task.Await(ctx, deleteNodeTimeout, func(ctx context.Context) (string, error) {
			err := c.api.do(ctx, func(client *kube.Client) error { return client.DeleteNode(ctx, name) })
			var left *kube.Node
			if err == nil {
				left, err = c.api.nodeNamed(ctx, name)
			}
			if err != nil {
				return fmt.Sprintf("the Kubernetes API (%v)", err), nil
			}
			if left != nil {
				return "the Node to go", nil
			}
			return "", nil
		})
	}
	leave := run.Step{Name: "leave", Title: "Delete the Node " + name, Disruptive: true, Timeout: run.Unbounded, Do: deleteNode}
	if m.Live.Datastore == "etcd" || c.Nodes[name].Etcd {
		leave.Title += ", and its etcd member"
		leave.Do = func(ctx context.Context, task *run.Task) error {
			members, up, down := c.etcdHealth(ctx, m, name)
			if up < (members-1)/2+1 {
				return fmt.Errorf("the servers that remain would have no quorum, as %s is down; bring that back first", listed(down))
			}
			c.api.leaving(m)
			return deleteNode(ctx, task)
		}
	}
	gone := run.Step{Name: "gone", Title: "Check that the Node is gone", Timeout: run.Unbounded, Do: deleteNode}
	return slices.Concat([]run.Step{leave}, uninstall, []run.Step{gone})
}
