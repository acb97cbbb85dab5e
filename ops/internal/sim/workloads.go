package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Workload is a set of pods with a controller, a scheduler and perhaps a budget.
type Workload struct {
	Namespace, Name string
	Replicas        int
	// MinAvailable above 0 gives it a disruption budget of the same name.
	MinAvailable int
	EmptyDir     bool
	// Unmanaged pods have no controller, and are not created again.
	Unmanaged bool
	// StartOn is the Node of its first pod. With Pinned, no other will do.
	StartOn string
	Pinned  bool

	Created int
}

// Deploy adds a workload to the host's cluster, or replaces the one of its name.
func (h *Host) Deploy(w Workload) {
	h.locked(func() {
		c := h.k3s.cluster
		c.workloads = append(slices.DeleteFunc(c.workloads, func(old *Workload) bool { return old.Namespace == w.Namespace && old.Name == w.Name }), &w)
		c.reconcile()
	})
}

// Pods maps each pod of the host's cluster, as NAMESPACE/NAME, to its Node.
func (h *Host) Pods() map[string]string {
	pods := map[string]string{}
	h.locked(func() {
		for _, pod := range h.k3s.cluster.podList() {
			pods[pod.Namespace+"/"+pod.Name] = pod.Spec.NodeName
		}
	})
	return pods
}

// Bypassed lists the pods that were deleted, and not evicted.
func (f *Fleet) Bypassed() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.bypassed)
}

func (c *cluster) podList() []*corev1.Pod { return all[*corev1.Pod](&c.store, podsResource) }

func (c *cluster) podsOf(w *Workload) (pods []*corev1.Pod, ready int) {
	pods = slices.DeleteFunc(c.podList(), func(pod *corev1.Pod) bool { return pod.Namespace != w.Namespace || pod.Labels["app"] != w.Name })
	for _, pod := range pods {
		if len(pod.Status.Conditions) > 0 {
			ready++
		}
	}
	return pods, ready
}

// reconcile does the work of the controllers and the scheduler.
func (c *cluster) reconcile() {
	c.establishDefinitions()
	for _, w := range c.workloads {
		c.ensureNamespace(w.Namespace)
		pods, _ := c.podsOf(w)
		for i := len(pods); i < w.Replicas && (!w.Unmanaged || w.Created < w.Replicas); i++ {
			c.put(podsResource, c.newPod(w))
		}
		pods, _ = c.podsOf(w)
		for _, pod := range pods {
			if pod.Spec.NodeName == "" {
				c.schedule(w, pod.DeepCopy())
			}
		}
		c.reportBudget(w)
	}
}

func (c *cluster) newPod(w *Workload) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.Namespace, Name: fmt.Sprintf("%s-%d", w.Name, w.Created), Labels: map[string]string{"app": w.Name},
	}}
	if w.Created++; !w.Unmanaged {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: w.Name, UID: types.UID(w.Namespace + "/" + w.Name), Controller: new(true)}}
	}
	if w.EmptyDir {
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	if w.Pinned {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: w.StartOn}
	}
	return pod
}

// schedule picks the Node with the fewest of the workload's pods.
func (c *cluster) schedule(w *Workload, pod *corev1.Pod) {
	nodes := slices.DeleteFunc(c.nodes(), func(n *corev1.Node) bool {
		elsewhere := w.StartOn != "" && n.Name != w.StartOn && (w.Pinned || pod.Name == w.Name+"-0")
		return elsewhere || n.Spec.Unschedulable || n.Status.Conditions[0].Status != corev1.ConditionTrue
	})
	if len(nodes) == 0 {
		return
	}
	siblings, _ := c.podsOf(w)
	load := map[string]int{}
	for _, sibling := range siblings {
		load[sibling.Spec.NodeName]++
	}
	pod.Spec.NodeName = slices.MinFunc(nodes, func(a, b *corev1.Node) int { return cmp.Or(load[a.Name]-load[b.Name], strings.Compare(a.Name, b.Name)) }).Name
	c.put(podsResource, pod)
	c.fleet.later(2*time.Second, func() {
		if started, ok := c.get(podsResource, pod.Namespace, pod.Name).(*corev1.Pod); ok {
			edit(&c.store, podsResource, started, func(pod *corev1.Pod) {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			})
			c.reportBudget(w)
		}
	})
}

func (c *cluster) reportBudget(w *Workload) {
	_, ready := c.podsOf(w)
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
	budget.Status = policyv1.PodDisruptionBudgetStatus{
		ExpectedPods: int32(w.Replicas), CurrentHealthy: int32(ready), DesiredHealthy: int32(w.MinAvailable), DisruptionsAllowed: int32(max(0, ready-w.MinAvailable)),
	}
	if w.MinAvailable == 0 {
		c.remove(budgetsResource, c.get(budgetsResource, w.Namespace, w.Name))
	} else {
		c.put(budgetsResource, budget)
	}
}

func (c *cluster) servePod(in *apiCall, verb string, pod object) (any, error) {
	if verb == "POST eviction" {
		return c.evict(in, pod.(*corev1.Pod))
	}
	return nil, errNoPath
}

func (c *cluster) evict(in *apiCall, pod *corev1.Pod) (any, error) {
	var eviction policyv1.Eviction
	if err := in.readInto(&eviction); err != nil {
		return nil, err
	}
	if err := in.checkPreconditions(eviction.DeleteOptions, pod); err != nil {
		return nil, err
	}
	for _, w := range c.workloads {
		if pods, ready := c.podsOf(w); slices.Contains(pods, pod) && w.MinAvailable > 0 && ready-len(pod.Status.Conditions) < w.MinAvailable {
			return nil, apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
		}
	}
	c.remove(podsResource, pod)
	return success, nil
}
