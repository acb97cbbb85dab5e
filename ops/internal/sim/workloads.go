package sim

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// workloadLabel tells a Workload's pods from those of a chart with the same names.
const workloadLabel = "simulated-workload"

// Workload is a set of pods with a controller, a scheduler and perhaps a budget.
type Workload struct {
	Namespace, Name string
	Replicas        int
	// MinAvailable above 0 gives it a disruption budget of the same name.
	MinAvailable int
	EmptyDir     bool
	// MilliCPU and Mebibytes are what each pod requests.
	MilliCPU, Mebibytes int64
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

func (w *Workload) owns(pod *corev1.Pod) bool {
	return pod.Namespace == w.Namespace && pod.Labels[workloadLabel] == w.Name
}

func (c *cluster) workloadOf(pod *corev1.Pod) *Workload {
	for _, w := range c.workloads {
		if w.owns(pod) {
			return w
		}
	}
	return nil
}

func (c *cluster) runWorkload(w *Workload) {
	c.ensureNamespace(w.Namespace)
	pods := slices.DeleteFunc(c.podList(), func(pod *corev1.Pod) bool { return !w.owns(pod) })
	for i := len(pods); i < w.Replicas && (!w.Unmanaged || w.Created < w.Replicas); i++ {
		c.put(podsResource, w.newPod())
	}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: w.Name}}
	budget.Spec.MinAvailable = new(intstr.FromInt(w.MinAvailable))
	if old, exists := c.get(budgetsResource, w.Namespace, w.Name).(*policyv1.PodDisruptionBudget); exists {
		budget.Status = old.Status
	}
	if w.MinAvailable > 0 {
		c.put(budgetsResource, budget)
	} else {
		c.remove(budgetsResource, c.get(budgetsResource, w.Namespace, w.Name))
	}
}

func (w *Workload) newPod() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: fmt.Sprintf("%s-%d", w.Name, w.Created), Labels: map[string]string{"app": w.Name, workloadLabel: w.Name}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: w.Name, Image: "registry.example.com/" + w.Name + ":1.0"}},
		},
	}
	if w.Created++; !w.Unmanaged {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: w.Name, UID: types.UID(w.Namespace + "/" + w.Name), Controller: new(true)}}
	}
	if w.MilliCPU > 0 || w.Mebibytes > 0 {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(w.MilliCPU, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(w.Mebibytes*mebibyte, resource.BinarySI),
		}
	}
	if w.EmptyDir {
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	if w.Pinned {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: w.StartOn}
	}
	return pod
}
