package sim

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *cluster) runDaemonSet(set *appsv1.DaemonSet) {
	hash, pods := hashOf(set.Spec.Template), c.podsOwnedBy(set)
	c.recordRevision(set, hash)
	missing := slices.DeleteFunc(c.nodes(), func(node *corev1.Node) bool { return !matchesNode(set.Spec.Template.Spec, node) })
	want, ready, updated := len(missing), countReady(pods...), 0
	rolling := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	spare := max(1, scaled(rolling.MaxUnavailable, "1", want, true)) - (want - ready)
	for _, pod := range pods {
		i := slices.IndexFunc(missing, func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName })
		if i < 0 {
			c.remove(podsResource, pod)
			continue
		}
		switch missing = slices.Delete(missing, i, i+1); {
		case pod.Labels[appsv1.ControllerRevisionHashLabelKey] == hash:
			updated++
		case set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType, c.kubelet(pod.Spec.NodeName) == nil:
		case !isReady(pod):
			c.remove(podsResource, pod)
		case spare > 0:
			spare--
			c.remove(podsResource, pod)
		}
	}
	for _, node := range missing {
		pod := podFrom(set.Spec.Template, set, set.Name+"-"+c.suffix(), appsv1.ControllerRevisionHashLabelKey, hash)
		pod.Spec.NodeName = node.Name
		c.put(podsResource, pod)
	}
	edit(&c.store, daemonSetsResource, set, func(set *appsv1.DaemonSet) {
		set.Status = appsv1.DaemonSetStatus{
			ObservedGeneration: set.Generation, DesiredNumberScheduled: int32(want), CurrentNumberScheduled: int32(len(pods)),
			UpdatedNumberScheduled: int32(updated), NumberReady: int32(ready), NumberAvailable: int32(ready), NumberUnavailable: int32(max(0, want-ready)),
		}
	})
}

// recordRevision gives the present template the highest revision.
func (c *cluster) recordRevision(set *appsv1.DaemonSet, hash string) {
	var highest int64
	for _, revision := range ownedBy[*appsv1.ControllerRevision](&c.store, revisionsResource, set) {
		highest = max(highest, revision.Revision)
	}
	name := set.Name + "-" + hash
	if old, ok := c.get(revisionsResource, set.Namespace, name).(*appsv1.ControllerRevision); ok && old.Revision == highest {
		return
	}
	revision := &appsv1.ControllerRevision{Revision: highest + 1, ObjectMeta: metav1.ObjectMeta{
		Namespace: set.Namespace, Name: name, OwnerReferences: controlledBy(set),
		Labels: withLabel(set.Spec.Template.Labels, appsv1.ControllerRevisionHashLabelKey, hash),
	}}
	revision.Data.Raw = must(json.Marshal(map[string]any{"spec": map[string]any{"template": set.Spec.Template}}))
	c.put(revisionsResource, revision)
}
