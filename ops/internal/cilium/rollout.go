package cilium

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// A pod that has crashed this often during a wait will not come up. One or two are usual on a new cluster.
const maxCrashes = 3

// rollout is the wait for Cilium's pods. Unlike Helm's, it shows a node at a time, and is not held up by a dead node.
type rollout struct {
	Cluster
	namespace   string
	name, title string
	// patience bounds the time without progress, so a large cluster needs no more of it than a small one.
	patience time.Duration
	// These are waited for, as far as they exist. The first DaemonSet must.
	daemonSets []string
	deployment string
	// excused has the Nodes that were in trouble before. One that falls silent later may have been cut off by the change.
	excused []string
	// restarts has the counts of the pods that were there before.
	restarts map[string]int
	// back marks a rollback, which can do nothing for a silent Node.
	back bool
}

// rollout waits for what the network needs. Hubble's pods may need a hook that Helm runs only after this wait.
func (c Cluster) rollout(before running, name, title string, patience time.Duration) rollout {
	return rollout{Cluster: c, namespace: before.namespace, name: name, title: title, patience: patience,
		daemonSets: []string{agentName, envoyName}, deployment: operatorName, excused: before.silent(), restarts: before.restarts()}
}

func (r running) restarts() map[string]int {
	counts := map[string]int{}
	for _, w := range r.workloads {
		for _, pod := range w.pods {
			counts[pod.Name] = kube.Restarts(pod)
		}
	}
	return counts
}

func (r rollout) isExcused(now running, name string) bool {
	n, exists := now.nodes[name]
	return !exists || slices.Contains(r.excused, name) || r.back && n.Silent
}

// orBack is for a change that is taken back if it fails: Helm's second wait is the rollback's.
func (r rollout) orBack(title string) func(context.Context, *run.Task) error {
	return func(ctx context.Context, task *run.Task) error {
		err := r.wait(ctx, task)
		r.name, r.title, r.back = r.name+"-back", title, true
		return err
	}
}

// progress is how far one wait has come.
type progress struct {
	rollout
	task  *run.Task
	hosts map[string]string
	// open has the Nodes that are not done, and ended the others.
	open  map[string]*run.Part
	ended map[string]bool
}

func (r rollout) wait(ctx context.Context, task *run.Task) (err error) {
	p := &progress{rollout: r, task: task, open: map[string]*run.Part{}, ended: map[string]bool{}}
	if r.Hosts != nil {
		p.hosts = r.Hosts()
	}
	for finished := false; !finished && err == nil; {
		before := len(p.ended)
		err = task.Await(ctx, r.patience, func(ctx context.Context) (string, error) {
			began := time.Now()
			what, err := p.look(ctx)
			if finished = what == ""; !finished && err == nil {
				err = task.Rest(ctx, time.Since(began)) // a look at a large cluster is megabytes
			}
			if len(p.ended) > before {
				what = "" // which starts the time anew
			}
			return what, err
		})
	}
	for _, part := range p.open {
		part.Abort()
	}
	return err
}

func (p *progress) look(ctx context.Context) (waitingFor string, err error) {
	now, err := p.observe(ctx, p.namespace)
	var hashes map[string]string
	if err == nil {
		hashes, err = p.currentHashes(ctx)
	}
	if err != nil {
		return fmt.Sprintf("the Kubernetes API (%v)", err), nil
	}
	lead := now.workloads[p.daemonSets[0]]
	for _, name := range p.daemonSets {
		if set := now.workloads[name]; lead == nil || set != nil && !set.begun {
			return "the DaemonSet " + name + " to be taken up", nil
		}
	}
	covered := 0
	for _, n := range now.nodes.Sorted() {
		hasPod := lead.onNode[n.Name] != nil
		if hasPod || p.isExcused(now, n.Name) {
			covered++
		}
		if hasPod && p.open[n.Name] == nil && !p.ended[n.Name] {
			p.open[n.Name] = p.task.Part(cmp.Or(p.hosts[n.Name], n.Name), p.name, p.title)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.open)) { // those that are done first, as they made room for the next
		p.endIfDone(now, hashes, name)
	}
	var waits, queued []string
	for _, name := range slices.Sorted(maps.Keys(p.open)) {
		what, begun, err := p.lookAtNode(now, hashes, name)
		switch {
		case err != nil:
			p.open[name].ShowWaiting(what)
			return "", fmt.Errorf("on %s, %w", name, err)
		case begun:
			p.open[name].ShowWaiting(what)
			waits = append(waits, fmt.Sprintf("%s on %s", what, name))
		default:
			queued = append(queued, fmt.Sprintf("%s on %s", what, name))
		}
	}
	if covered < lead.desired {
		queued = append(queued, "the DaemonSet "+lead.Name+" to make its pods")
	}
	for _, name := range slices.Sorted(maps.Keys(p.ended)) { // an agent may be ready for a moment, and then crash
		if what, _, err := p.lookAtNode(now, hashes, name); what != "" && !p.isExcused(now, name) {
			if waits = append(waits, fmt.Sprintf("%s on %s", what, name)); err != nil {
				return "", fmt.Errorf("on %s, %w", name, err)
			}
		}
	}
	deployment, err := p.lookAtDeployment(now)
	return cmp.Or(append(slices.Concat(waits, queued), deployment)...), err
}

func (p *progress) endIfDone(now running, hashes map[string]string, name string) {
	if p.isExcused(now, name) {
		p.task.Logf("not waiting for %s, which is down or was in trouble before", name)
		p.open[name].Abort()
	} else if what, _, _ := p.lookAtNode(now, hashes, name); what == "" {
		p.open[name].Done()
	} else {
		return
	}
	delete(p.open, name)
	p.ended[name] = true
}

// lookAtNode says what the Node lacks. begun is false until the rollout has come to it.
func (p *progress) lookAtNode(now running, hashes map[string]string, name string) (what string, begun bool, err error) {
	if now.nodes[name].Silent {
		return "the Node to report again", true, nil
	}
	for _, setName := range p.daemonSets {
		set := now.workloads[setName]
		if set == nil {
			continue
		}
		switch pod := set.onNode[name]; {
		case pod == nil && len(set.pods) >= set.desired: // it does not select the Node
		case pod == nil || pod.DeletionTimestamp != nil:
			return "a new " + setName + " pod", true, nil
		case pod.Labels[appsv1.ControllerRevisionHashLabelKey] != hashes[setName]:
			return "its turn", setName != p.daemonSets[0], nil
		case !kube.PodReady(pod):
			return fmt.Sprintf("pod %s (%s)", pod.Name, kube.PodTrouble(pod)), true, p.crashing(pod)
		}
	}
	if n := now.nodes[name]; !n.Ready {
		return "the Node to be Ready (" + n.Reason + ")", true, nil
	}
	return "", true, nil
}

// lookAtDeployment is content with one ready pod once the old ones have gone: a second operator may find no node of its own.
func (p *progress) lookAtDeployment(now running) (what string, err error) {
	w := now.workloads[p.deployment]
	if w == nil || w.desired == 0 {
		return "", nil
	}
	ready, starting, why := false, false, ""
	for _, pod := range w.pods {
		state, trouble := now.judgePod(pod)
		if ready = ready || state == "" && kube.PodReady(pod); state == "" || pod.DeletionTimestamp != nil {
			continue
		}
		if counts := pod.Spec.NodeName != "" && !p.isExcused(now, pod.Spec.NodeName); counts || why == "" {
			why, starting = fmt.Sprintf(" (pod %s: %s)", pod.Name, trouble), starting || counts
			err = cmp.Or(err, p.crashing(pod))
		}
	}
	if !w.begun || w.updated < max(w.total, 1) || !ready || starting {
		return "the Deployment " + w.Name + why, err
	}
	return "", nil
}

func (r rollout) crashing(pod *corev1.Pod) error {
	if kube.Restarts(pod) >= r.restarts[pod.Name]+maxCrashes {
		return fmt.Errorf("pod %s keeps crashing (%s)", pod.Name, kube.PodTrouble(pod))
	}
	return nil
}

// currentHashes has, for each DaemonSet, the label of the pods that are up to date.
func (r rollout) currentHashes(ctx context.Context) (hashes map[string]string, err error) {
	err = r.API(ctx, func(client *kube.Client) error {
		revisions, err := kube.List(ctx, client.Typed().AppsV1().ControllerRevisions(r.namespace).List, metav1.ListOptions{})
		if err != nil {
			return err
		}
		hashes = map[string]string{}
		slices.SortFunc(revisions.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
		for _, revision := range revisions.Items {
			if owner := metav1.GetControllerOf(&revision); owner != nil && owner.Kind == "DaemonSet" {
				hashes[owner.Name] = revision.Labels[appsv1.ControllerRevisionHashLabelKey]
			}
		}
		return nil
	})
	return hashes, err
}

// joinStep waits until a host that has just joined has its agent.
func (c Cluster) joinStep(host, namespace string, patience time.Duration) run.Step {
	return run.Step{Name: "ready", Title: "Wait until Cilium runs and the node is Ready", Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		var name string
		for node, itsHost := range c.Hosts() {
			if itsHost == host {
				name = node
			}
		}
		return task.Await(ctx, patience, func(ctx context.Context) (string, error) {
			var n *kube.Node
			var pods *corev1.PodList
			if err := c.API(ctx, func(client *kube.Client) (err error) {
				if n, err = client.Node(ctx, name); err == nil {
					pods, err = kube.List(ctx, client.Typed().CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: "k8s-app=" + agentName, FieldSelector: "spec.nodeName=" + name})
				}
				return err
			}); err != nil {
				return fmt.Sprintf("the Kubernetes API (%v)", err), nil
			}
			switch {
			case n == nil || len(pods.Items) == 0:
				return "the node to get an agent", nil
			case !kube.PodReady(&pods.Items[0]):
				return fmt.Sprintf("pod %s (%s)", pods.Items[0].Name, kube.PodTrouble(&pods.Items[0])), rollout{}.crashing(&pods.Items[0])
			case !n.Ready:
				return "the Node to be Ready (" + n.Reason + ")", nil
			}
			return "", nil
		})
	}}
}
