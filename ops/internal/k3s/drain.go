package k3s

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// A refused eviction is tried again at every change, and at least this often.
	evictionRetry = 2 * time.Second
	// A block that waiting cannot end is asked about well before the deadline.
	lastingBlockTime = 10 * time.Second
	// A controller may take a moment to create a pod's successor.
	successorTime = 10 * time.Second
	cordonTimeout = 2 * time.Minute
)

// rollLane is the one way in which a node is taken out of service and put back:
// cordon, drain, the work, uncordon, and a wait for the pods that moved. prefix
// tells the lanes of one node apart. gate, if set, may refuse before the cordon.
func (d *drainer) rollLane(m *Member, prefix string, gate func(context.Context) error, work ...run.Step) run.Lane {
	lane, moved := d.newDrain(m, prefix)
	drained := len(lane.Steps) > 0
	if lane.Steps = append(lane.Steps, work...); drained || d.leftCordoned(m) {
		lane.Steps = append(lane.Steps, d.cordonStep(m, prefix+"uncordon", "Uncordon", kube.NotCordoned, kube.ByRun))
	}
	if drained {
		lane.Steps = append(lane.Steps, run.Step{Name: prefix + "settle", Title: "Wait for the pods that moved", Timeout: run.Unbounded, Do: moved.settle})
	}
	first := lane.Steps[0].Do
	lane.Steps[0].Do = func(ctx context.Context, task *run.Task) error {
		if err := d.checkQuorum(ctx, m); drained && err != nil {
			return err
		}
		if gate != nil {
			if err := gate(ctx); err != nil {
				return err
			}
		}
		return first(ctx, task)
	}
	return lane
}

// drainLane cordons and drains, and leaves the given cordon. If it fails, it lifts its own.
func (d *drainer) drainLane(m *Member, prefix string, cordon kube.Cordon) run.Lane {
	lane, _ := d.newDrain(m, prefix)
	if cordon == kube.ByRequest && len(lane.Steps) > 0 {
		lane.Steps = append(lane.Steps, d.cordonStep(m, prefix+"keep", "Keep the cordon", kube.ByRequest, kube.ByRun))
	}
	return lane
}

func (d *drainer) newDrain(m *Member, prefix string) (run.Lane, *drain) {
	lane := run.Lane{Node: m.Name}
	if !d.drains(m) {
		return lane, nil
	}
	if n := d.node(m); n.Cordon == kube.ByOther || n.Cordon == kube.ByRequest {
		d.findings.Add(report.Note, "cordoned", m.Name, "it was cordoned before this run, and stays so")
	}
	job := &drain{drainer: d, node: m.currentName(), bypass: slices.Clone(d.options.Bypass), ready: map[owner]int{}}
	lane.Steps = []run.Step{
		d.cordonStep(m, prefix+"cordon", "Cordon", kube.ByRun, kube.NotCordoned),
		{Name: prefix + "drain", Title: "Drain", Diff: d.foresee(m), Disruptive: true, Timeout: run.Unbounded, Do: job.run},
	}
	lane.Abandon = func(ctx context.Context, task *run.Task, cause error) error {
		if errors.As(cause, &downError{}) {
			task.Log("the cordon stays, and tells the next run that this node is half done")
			return nil
		}
		task.Log("lifting k3deck's cordon")
		if err := d.setCordon(ctx, m, kube.NotCordoned, kube.ByRun); err != nil {
			return fmt.Errorf("the cordon stays until the next run: %w", err)
		}
		return nil
	}
	return lane, job
}

func (c *Cluster) setCordon(ctx context.Context, m *Member, to kube.Cordon, from ...kube.Cordon) error {
	return c.api.do(ctx, func(client *kube.Client) error {
		_, err := client.SetCordon(ctx, c.api.nodeName(m), to, from...)
		return err
	})
}

func (c *Cluster) cordonStep(m *Member, name, title string, to kube.Cordon, from ...kube.Cordon) run.Step {
	return run.Step{Name: name, Title: title, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return task.Await(ctx, cordonTimeout, func(ctx context.Context) (string, error) {
			if err := c.setCordon(ctx, m, to, from...); err != nil {
				return fmt.Sprintf("the Kubernetes API (%v)", err), nil
			}
			return "", nil
		})
	}}
}

func (c *Cluster) leftCordoned(m *Member) bool {
	n := c.node(m)
	return n != nil && n.Cordon == kube.ByRun
}

// liftLeftCordons finishes what an interrupted run left, on the nodes that this one does not otherwise touch.
func (c *Cluster) liftLeftCordons(stage string, touched []*Member, findings *finding.List) run.Phase {
	phase := run.Phase{Stage: stage}
	for _, m := range c.where(func(m *Member) bool { return m.Selected && c.leftCordoned(m) }) {
		findings.Add(report.Note, "half-done", m.Name, "a run was cut short with this node cordoned, at %s; this one lifts the cordon", c.version(m))
		if !slices.Contains(touched, m) {
			phase.Add(m.Name, c.cordonStep(m, "uncordon", "Lift the cordon that an earlier run left", kube.NotCordoned, kube.ByRun))
		}
	}
	return phase
}

type owner struct{ namespace, uid, name string }

// drain is one node's drain while it runs.
type drain struct {
	*drainer
	node   string
	bypass []string
	// ready is how many ready pods each controller had before its pods here were evicted.
	ready map[owner]int
	// found has the pods that were there when the drain began. One that tolerates
	// the cordon may come back, and would otherwise be evicted without end.
	found map[string]bool
}

// holdUp is what a drain is waiting for.
type holdUp struct {
	left    []string
	blocked *kube.Pod
	block   *kube.Block
}

func (d *drain) run(ctx context.Context, task *run.Task) error {
	defer d.watch(ctx, task, d.node)()
	deadline, askAt := time.Now().Add(d.options.Timeout), time.Now().Add(lastingBlockTime)
	for {
		hold, err := d.evict(ctx, task)
		if errors.As(err, &run.Final{}) || err == nil && len(hold.left) == 0 {
			return err
		}
		what := listed(hold.left)
		if err != nil {
			what = fmt.Sprintf("the Kubernetes API (%v)", err)
		}
		task.ShowWaiting(what)
		overdue := time.Now().After(deadline)
		if overdue || task.Attended() && hold.block != nil && hold.block.Lasting && time.Now().After(askAt) {
			if err := d.ask(ctx, task, hold, what, overdue); err != nil {
				return err
			}
			if askAt = deadline; overdue {
				deadline = time.Now().Add(d.options.Timeout)
				askAt = deadline
			}
			continue
		}
		if err := task.Rest(ctx, evictionRetry); err != nil {
			return err
		}
	}
}

// ask returns nil to go on. Unanswered, it waits until the deadline and then stops.
func (d *drain) ask(ctx context.Context, task *run.Task, hold holdUp, what string, overdue bool) error {
	wait := report.Choice{ID: "wait", Label: "keep waiting"}
	choices := []report.Choice{wait, run.Stop, run.Skip}
	if overdue {
		choices[0], choices[1] = run.Stop, wait
	}
	if hold.blocked != nil {
		choices = append(choices, report.Choice{ID: "bypass", Label: fmt.Sprintf(BypassBudget.Label, hold.blocked)})
	}
	switch task.Ask(ctx, "the drain is waiting for "+what+".", choices...) {
	case run.Stop.ID:
		return run.NoRetry(fmt.Errorf("the drain did not finish: it was waiting for %s; mend that, or allow more time with --drain-timeout", what))
	case run.Skip.ID:
		return run.ErrSkip
	case "bypass":
		d.bypass = append(d.bypass, hold.blocked.String())
	}
	return nil
}

// evict asks every pod that is still there to go.
func (d *drain) evict(ctx context.Context, task *run.Task) (hold holdUp, err error) {
	var refused error
	err = d.api.do(ctx, func(client *kube.Client) error {
		hold = holdUp{}
		n, err := client.Node(ctx, d.node)
		if err != nil || n == nil {
			return err
		}
		pods, err := client.Pods(ctx, "", d.node)
		if err != nil {
			return err
		}
		if d.found == nil {
			d.found = map[string]bool{}
			for _, pod := range pods {
				d.found[string(pod.UID)] = true
			}
		}
		// On a dead node, a pod is never seen to end.
		pods = slices.DeleteFunc(pods, func(p kube.Pod) bool { return !p.Moves() || !d.found[string(p.UID)] || p.Terminating && n.Silent })
		if refused = d.checkConsent(pods); refused != nil {
			return nil
		}
		if err := d.countReady(ctx, client, pods); err != nil {
			return err
		}
		return d.evictEach(ctx, client, task, pods, &hold)
	})
	if refused != nil {
		return hold, refused
	}
	return hold, err
}

// checkConsent catches pods that came after the plan was shown.
func (d *drain) checkConsent(pods []kube.Pod) error {
	for _, pod := range pods {
		switch {
		case pod.Terminating:
		case pod.Owner == "" && !d.options.DeleteUnmanaged:
			return run.NoRetry(fmt.Errorf("%s has no controller, and would be lost; allow that with --%s", pod, DeleteUnmanaged.ID))
		case pod.EmptyDir && !d.options.DeleteEmptyDir:
			return run.NoRetry(fmt.Errorf("%s would lose its emptyDir data; allow that with --%s", pod, DeleteEmptyDir.ID))
		}
	}
	return nil
}

func ownerOf(pod kube.Pod) owner { return owner{pod.Namespace, string(pod.OwnerUID), pod.Owner} }

func (d *drain) countReady(ctx context.Context, client *kube.Client, pods []kube.Pod) error {
	byNamespace := map[string][]kube.Pod{}
	for _, pod := range pods {
		if _, counted := d.ready[ownerOf(pod)]; counted || !pod.Ready || pod.Owner == "" || strings.HasPrefix(pod.Owner, "Job/") {
			continue
		}
		if byNamespace[pod.Namespace] == nil {
			var err error
			if byNamespace[pod.Namespace], err = client.Pods(ctx, pod.Namespace, ""); err != nil {
				return err
			}
		}
		d.ready[ownerOf(pod)], _ = countOwned(byNamespace[pod.Namespace], ownerOf(pod))
	}
	return nil
}

func countOwned(pods []kube.Pod, by owner) (ready, all int) {
	for _, pod := range pods {
		if ownerOf(pod) == by && !pod.Finished && !pod.Terminating {
			if all++; pod.Ready {
				ready++
			}
		}
	}
	return ready, all
}

func (d *drain) evictEach(ctx context.Context, client *kube.Client, task *run.Task, pods []kube.Pod, hold *holdUp) error {
	var budgets kube.Budgets
	for _, pod := range pods {
		if pod.Terminating {
			hold.left = append(hold.left, pod.String()+" to end")
			continue
		}
		bypass := slices.Contains(d.bypass, pod.String())
		switch err := client.Evict(ctx, pod, bypass); {
		case err == nil:
			task.Log(map[bool]string{false: "evicted ", true: "deleted, in spite of its budget, "}[bypass] + pod.String())
			hold.left = append(hold.left, pod.String()+" to end")
		case errors.Is(err, kube.ErrBudget):
			if budgets == nil {
				budgets, _ = client.Budgets(ctx)
			}
			why, block := "its budget", budgets.Blocking(pod)
			if block != nil {
				why = fmt.Sprintf("the budget %s: %s", block.Budget, block.Why)
			}
			if hold.blocked == nil || block != nil && block.Lasting {
				hold.blocked, hold.block = &pod, block
			}
			hold.left = slices.Insert(hold.left, 0, fmt.Sprintf("%s (held by %s)", pod, why))
		default: // a webhook may refuse one pod, which is no reason to keep the others
			hold.left = append(hold.left, fmt.Sprintf("%s (%v)", pod, err))
		}
	}
	return ctx.Err()
}

// settle waits until each controller has as many ready pods as before, or has
// been scaled down and has no pod that is not ready.
func (d *drain) settle(ctx context.Context, task *run.Task) error {
	defer d.watch(ctx, task, d.node)()
	start := time.Now()
	return task.Await(ctx, d.options.Timeout, func(ctx context.Context) (string, error) {
		var waiting []string
		byNamespace := map[string][]kube.Pod{}
		for by, before := range d.ready {
			if byNamespace[by.namespace] == nil {
				var err error
				if byNamespace[by.namespace], err = d.api.pods(ctx, by.namespace, ""); err != nil {
					return fmt.Sprintf("the Kubernetes API (%v)", err), nil
				}
			}
			if ready, all := countOwned(byNamespace[by.namespace], by); ready < before && (ready < all || time.Since(start) < successorTime) {
				waiting = append(waiting, fmt.Sprintf("%s in %s (%d of %d ready)", by.name, by.namespace, ready, before))
			}
		}
		slices.Sort(waiting)
		return listed(waiting), nil
	})
}
