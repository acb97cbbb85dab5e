package cilium

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// verdict gathers what is wrong with one thing.
type verdict struct{ errors, warnings []string }

func (v *verdict) add(state report.Health, format string, args ...any) {
	text := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if state == report.HealthError {
		v.errors = append(v.errors, text)
	} else {
		v.warnings = append(v.warnings, text)
	}
}

func (v verdict) state() report.Health {
	switch {
	case len(v.errors) > 0:
		return report.HealthError
	case len(v.warnings) > 0:
		return report.HealthWarning
	}
	return report.HealthOK
}

// problems has the gravest first.
func (v verdict) problems() []string { return slices.Concat(v.errors, v.warnings) }

// excused has the reasons of failed pods that are not Cilium's doing.
var excused = []string{"TaintToleration", "NodeAffinity", "NodeLost", "Evicted", "Shutdown", "Preempting", "UnexpectedAdmissionError"}

// judgePod is empty for a pod that is in no trouble.
func (r running) judgePod(pod *corev1.Pod) (state report.Health, why string) {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed && slices.Contains(excused, pod.Status.Reason):
		return "", ""
	case r.nodes[pod.Spec.NodeName].Silent:
		return report.HealthError, "the Node has stopped reporting"
	case kube.PodReady(pod):
		return "", ""
	case pod.Status.Phase == corev1.PodPending && kube.Restarts(pod) == 0, pod.DeletionTimestamp != nil:
		return report.HealthWarning, kube.PodTrouble(pod)
	}
	return report.HealthError, kube.PodTrouble(pod)
}

// canAnswer reports an agent whose container runs, ready or not.
func (r running) canAnswer(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !r.nodes[pod.Spec.NodeName].Silent &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == agentContainer && c.State.Running != nil })
}

func (w *workload) judge() (v verdict) {
	switch {
	case !w.begun:
		v.add(report.HealthError, "its rollout has not begun")
	case w.updated < w.total:
		v.add(report.HealthError, "it is rolling out: %d of %s updated", w.updated, count(w.total, "pod"))
	}
	wanted := max(w.total, w.desired)
	if w.ready < wanted {
		v.add(report.HealthError, "%d of %s not ready", wanted-w.ready, count(wanted, "pod"))
	}
	if more := w.unavailable - (wanted - w.ready); more > 0 {
		v.add(report.HealthWarning, "%s not available yet", count(more, "pod"))
	}
	return v
}

// component judges a workload. Of the agents' pods it says only how many are in trouble, as each has its own row.
func (r running) component(name string, nodes []report.CiliumNode) report.CiliumComponent {
	w := r.workloads[name]
	if w == nil {
		return report.CiliumComponent{Name: name, State: report.HealthDisabled}
	}
	shown, v, images := report.CiliumComponent{Name: name, Ready: w.ready, Desired: w.desired}, w.judge(), map[string]int{}
	var troubled string
	for _, pod := range w.pods {
		images[pod.Spec.Containers[0].Image]++
		shown.Pod = cmp.Or(shown.Pod, pod.Name)
		if state, why := r.judgePod(pod); state != "" && name != agentName {
			troubled = cmp.Or(troubled, pod.Name)
			v.add(state, "%s: %s", strings.TrimSuffix(pod.Name+" on "+nodeOf(pod), " on "), why)
		}
	}
	for _, state := range []report.Health{report.HealthError, report.HealthWarning} {
		those := slices.DeleteFunc(slices.Clone(nodes), func(n report.CiliumNode) bool { return n.State != state })
		if name == agentName && len(those) > 0 {
			troubled = cmp.Or(troubled, those[0].Pod)
			v.add(state, "%ss on %s", state, count(len(those), "node"))
		}
	}
	for _, image := range slices.Sorted(maps.Keys(images)) {
		shown.Images = append(shown.Images, report.CiliumImage{Image: image, Pods: images[image]})
	}
	shown.State, shown.Problems, shown.Pod = v.state(), v.problems(), cmp.Or(troubled, shown.Pod)
	return shown
}

// node judges the agent of one Node, with its answer if there is one.
func (r running) node(n kube.Node, answers map[string]answer) report.CiliumNode {
	shown, pod := report.CiliumNode{Name: n.Name}, r.agents().onNode[n.Name]
	var a answer
	answered := false
	switch {
	case pod == nil && len(r.agents().pods) >= r.agents().desired:
		shown.State, shown.Message = report.HealthDisabled, "the DaemonSet does not select this Node"
		return shown
	case pod == nil:
		a.add(report.HealthError, "it has no agent")
	default:
		shown.Pod, shown.Version = pod.Name, imageVersion(pod.Spec.Containers[0].Image)
		if r.canAnswer(pod) {
			a, answered = answers[pod.Name]
			a.errors, a.warnings = slices.Clone(a.errors), slices.Clone(a.warnings)
		}
		if state, why := r.judgePod(pod); state != "" {
			a.add(state, "%s", why)
		}
	}
	shown.KubeProxyReplacement, shown.Endpoints, shown.Controllers, shown.FailingControllers = a.kubeProxyReplacement, a.endpoints, a.controllers, a.failing
	if shown.State, shown.Problems = a.state(), a.problems(); len(shown.Problems) > 0 {
		shown.Message = shown.Problems[0]
	} else if r.canAnswer(pod) && !answered {
		shown.State = report.HealthAsking
	}
	return shown
}
