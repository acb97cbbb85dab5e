package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func nodeIsReady(node *corev1.Node) bool {
	return len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status == corev1.ConditionTrue
}

func addressOf(node *corev1.Node) string {
	if len(node.Status.Addresses) == 0 {
		return node.Name
	}
	return node.Status.Addresses[0].Address
}

func matchesNode(spec corev1.PodSpec, node *corev1.Node) bool {
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
	return matches
}

// repels takes every topology to be the host.
func repels(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil || pod.Namespace != other.Namespace {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return selects(term.LabelSelector, other.Labels) })
}

func (c *cluster) takes(node *corev1.Node, pod *corev1.Pod) bool {
	if w := c.workloadOf(pod); w != nil && w.StartOn != "" && pod.Name == w.Name+"-0" && node.Name != w.StartOn {
		return false
	}
	_, tainted := corehelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	usable := nodeIsReady(node) || pod.Spec.HostNetwork && c.kubelet(node.Name) != nil
	return usable && !tainted && !node.Spec.Unschedulable && matchesNode(pod.Spec, node)
}

func requestedMemory(pod *corev1.Pod) (bytes int64) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return 0
	}
	for _, container := range pod.Spec.Containers {
		bytes += container.Resources.Requests.Memory().Value()
	}
	return bytes
}

// schedule picks the Node with the fewest pods of the same labels.
func (c *cluster) schedule(pod *corev1.Pod) {
	if pod.Spec.NodeName != "" {
		return
	}
	load, repelled, requested := map[string]int{}, map[string]bool{}, map[string]int64{}
	for _, other := range c.podList() {
		if other.Namespace == pod.Namespace && equality.Semantic.DeepEqual(other.Labels, pod.Labels) {
			load[other.Spec.NodeName]++
		}
		repelled[other.Spec.NodeName] = repelled[other.Spec.NodeName] || repels(pod, other)
		requested[other.Spec.NodeName] += requestedMemory(other)
	}
	nodes := slices.DeleteFunc(c.nodes(), func(node *corev1.Node) bool { return repelled[node.Name] || !c.takes(node, pod) })
	obstacle := "no node is available: each is not ready, cordoned, tainted, or ruled out by the pod's affinity"
	if c.hasUnboundClaim(pod) {
		nodes, obstacle = nil, fmt.Sprintf("0/%d nodes are available: pod has unbound immediate PersistentVolumeClaims.", len(c.nodes()))
	} else if memory := requestedMemory(pod); len(nodes) > 0 && memory > 0 {
		obstacle = fmt.Sprintf("0/%d nodes are available: %d Insufficient memory.", len(c.nodes()), len(nodes))
		nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool {
			return requested[node.Name]+memory > node.Status.Allocatable.Memory().Value()
		})
	}
	edit(&c.store, podsResource, pod, func(pod *corev1.Pod) {
		if len(nodes) == 0 {
			pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
				Reason: corev1.PodReasonUnschedulable, Message: obstacle}}}
			return
		}
		pod.Spec.NodeName = slices.MinFunc(nodes, func(a, b *corev1.Node) int { return cmp.Or(load[a.Name]-load[b.Name], strings.Compare(a.Name, b.Name)) }).Name
	})
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	return budget.Namespace == pod.Namespace && selects(budget.Spec.Selector, pod.Labels)
}

func (c *cluster) reportBudget(budget *policyv1.PodDisruptionBudget) {
	pods := slices.DeleteFunc(c.podList(), func(pod *corev1.Pod) bool { return !covers(budget, pod) })
	ready, desired := countReady(pods...), scaled(budget.Spec.MinAvailable, "0", len(pods), true)
	if budget.Spec.MaxUnavailable != nil {
		desired = max(0, len(pods)-scaled(budget.Spec.MaxUnavailable, "0", len(pods), true))
	}
	edit(&c.store, budgetsResource, budget, func(budget *policyv1.PodDisruptionBudget) {
		budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation,
			ExpectedPods: int32(len(pods)), CurrentHealthy: int32(ready), DesiredHealthy: int32(desired), DisruptionsAllowed: int32(max(0, ready-desired))}
	})
}

func (c *cluster) evict(in *apiCall, pod *corev1.Pod) (any, error) {
	var eviction policyv1.Eviction
	if err := in.readInto(&eviction); err != nil {
		return nil, err
	}
	if err := in.checkPreconditions(eviction.DeleteOptions, pod); err != nil {
		return nil, err
	}
	for _, budget := range all[*policyv1.PodDisruptionBudget](&c.store, budgetsResource) {
		if covers(budget, pod) && int(budget.Status.CurrentHealthy)-countReady(pod) < int(budget.Status.DesiredHealthy) {
			return nil, apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
		}
	}
	c.remove(podsResource, pod)
	return success, nil
}
