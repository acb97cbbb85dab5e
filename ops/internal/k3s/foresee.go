package k3s

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// DrainOptions are the operator's choices on moving pods.
type DrainOptions struct {
	Timeout         time.Duration
	DeleteEmptyDir  bool
	DeleteUnmanaged bool
	NoDrain         bool
	// Bypass lists the pods, as NAMESPACE/NAME, that are deleted whatever their budget says.
	Bypass []string
}

// The choices that foresight offers. The last two take a value.
var (
	DeleteEmptyDir  = report.Choice{ID: "delete-emptydir-data", Label: "let pods lose what they keep in emptyDir"}
	DeleteUnmanaged = report.Choice{ID: "delete-unmanaged-pods", Label: "delete the pods that nothing will create again"}
	NoDrain         = report.Choice{ID: "no-drain", Label: "drain no node, and leave the pods where they are"}
	BypassBudget    = report.Choice{ID: "bypass-budget", Label: "delete %s whatever its budget says"}
	SkipNode        = report.Choice{ID: "skip-node", Label: "leave %s out"}
)

func withValue(choice report.Choice, value string) report.Choice {
	return report.Choice{ID: choice.ID + "=" + value, Label: fmt.Sprintf(choice.Label, value)}
}

// drainer plans and does the drains of one run.
type drainer struct {
	*Cluster
	options   DrainOptions
	findings  *finding.List
	workloads kube.Workloads
	// mustDrain is set where the drain is the point, so leaving it out is no choice.
	mustDrain bool
	foreseen  map[*Member]string
	// leaving names the Nodes that stay cordoned, so that no pod is expected to go there.
	leaving []string
}

func (d *drainer) avoid(members []*Member) {
	for _, m := range members {
		d.leaving = append(d.leaving, m.currentName())
	}
}

func (c *Cluster) newDrainer(ctx context.Context, options DrainOptions, findings *finding.List) *drainer {
	options.Timeout = cmp.Or(options.Timeout, 5*time.Minute)
	d := &drainer{Cluster: c, options: options, findings: findings, foreseen: map[*Member]string{}}
	if options.NoDrain {
		return d
	}
	err := c.APIErr
	if c.Nodes != nil {
		err = c.api.do(ctx, func(client *kube.Client) (err error) {
			d.workloads, err = client.Workloads(ctx)
			return err
		})
	}
	if err != nil {
		findings.Add(report.Error, "api", "", "no node can be drained, as the Kubernetes API does not answer: %v", err).
			Fix("`k3deck status` shows the servers, and `k3deck apply` starts them").Offer(NoDrain)
	}
	return d
}

// drains reports whether the member gets a drain. Pods of a lone node have nowhere to go.
func (d *drainer) drains(m *Member) bool {
	if d.options.NoDrain || d.node(m) == nil {
		return false
	}
	if len(d.Nodes) == 1 && !d.mustDrain {
		d.findings.Add(report.Warning, "single-node", m.Name, "it is the only node, so it is not drained: there will be downtime")
		return false
	}
	return true
}

// foresee reports, once for each node, what its drain will run into. It returns the pods that move, as a diff.
func (d *drainer) foresee(m *Member) string {
	if diff, done := d.foreseen[m]; done {
		return diff
	}
	var diff strings.Builder
	var unmanaged, emptyDir, local, alone []string
	open := maps.Clone(d.Nodes)
	maps.DeleteFunc(open, func(name string, _ kube.Node) bool { return slices.Contains(d.leaving, name) })
	for _, pod := range d.workloads.Foresee(m.currentName(), open) {
		fmt.Fprintf(&diff, "- pod %s\n", pod.Pod)
		note := func(list *[]string, applies bool) {
			if applies {
				*list = append(*list, pod.String())
			}
		}
		note(&unmanaged, pod.Owner == "")
		note(&emptyDir, pod.EmptyDir)
		note(&local, pod.LocalVolume)
		note(&alone, pod.OnlyReplica && pod.NoRoom == "")
		if pod.NoRoom != "" {
			d.offerWaysRound(m, d.findings.Add(report.Warning, "no-room", m.Name, "%s fits on no other node (%s), so it is down until this one is back", pod.Pod, pod.NoRoom))
		}
		d.reportBlock(m, pod)
	}
	d.reportLoss(m, "unmanaged-pod", "pods with no controller, which are lost", unmanaged, d.options.DeleteUnmanaged, DeleteUnmanaged)
	d.reportLoss(m, "emptydir", "pods that lose their emptyDir data", emptyDir, d.options.DeleteEmptyDir, DeleteEmptyDir)
	if len(local) > 0 {
		d.offerWaysRound(m, d.findings.Add(report.Warning, "local-volume", m.Name, "pods whose data stays on this node: %s", listed(local)))
	}
	if len(alone) > 0 {
		d.offerWaysRound(m, d.findings.Add(report.Warning, "single-replica", m.Name, "single replicas, which are down while they move: %s", listed(alone)).Fix("scale them to 2 first"))
	}
	d.foreseen[m] = diff.String()
	return diff.String()
}

func (d *drainer) offerWaysRound(m *Member, added finding.Added) {
	if added.Offer(withValue(SkipNode, m.Name)); !d.mustDrain {
		added.Offer(NoDrain)
	}
}

func (d *drainer) reportBlock(m *Member, pod kube.Outlook) {
	switch block := pod.Block; {
	case block == nil:
	case slices.Contains(d.options.Bypass, pod.String()):
		d.findings.Add(report.Warning, "budget", m.Name, "%s is deleted in spite of the budget %s, as you chose", pod.Pod, block.Budget)
	case block.Storage:
		d.findings.Add(report.Note, "budget", m.Name, "the drain will wait for the budget %s; %s", block.Budget, block.Why).
			Fix("see that every volume has a healthy replica on another node")
	default:
		d.offerWaysRound(m, d.findings.Add(report.Warning, "budget", m.Name, "the budget %s will block the eviction of %s: %s", block.Budget, pod.Pod, block.Why).
			Fix("add a replica, or loosen the budget").Offer(withValue(BypassBudget, pod.String())))
	}
}

// reportLoss blocks the run until the loss has been chosen: --yes alone does not cover it.
func (d *drainer) reportLoss(m *Member, id, what string, pods []string, chosen bool, choice report.Choice) {
	if len(pods) == 0 {
		return
	}
	if added := d.findings.Add(finding.ErrorIf(!chosen), id, m.Name, "%s: %s", what, listed(pods)); !chosen {
		d.offerWaysRound(m, added.Offer(choice))
	}
}

// foreseeQuorum says what stopping each of the servers means for the API.
func (c *Cluster) foreseeQuorum(members []*Member, findings *finding.List) {
	servers, silent := 0, []string{}
	for _, n := range c.Nodes.Sorted() {
		if n.Server {
			servers++
		}
		if n.Etcd && n.Silent {
			silent = append(silent, n.Name)
		}
	}
	for _, m := range c.where(func(m *Member) bool { return m.Live.Datastore == "etcd" && !m.Live.running() }) {
		silent = append(silent, m.currentName())
	}
	slices.Sort(silent)
	silent = slices.Compact(silent)
	for _, m := range members {
		switch {
		case !m.isServer() || !m.Live.running():
		case servers < 3 && m.Live.Datastore != "external" || servers < 2:
			findings.Add(report.Note, "api-downtime", m.Name, "the Kubernetes API is down while this server restarts, as there are fewer than three")
		case servers-len(silent)-1 < servers/2+1 && m.Live.Datastore == "etcd" && !slices.ContainsFunc(members, func(m *Member) bool { return slices.Contains(silent, m.currentName()) }):
			findings.Add(report.Error, "quorum", m.Name, "stopping it would cost etcd its quorum, as %s is down", listed(silent)).Fix("bring that back first, or remove it with `k3deck node remove`")
		}
	}
}
