package sim

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	podStartTime = 2 * time.Second
	// mostRestarts bounds a crash loop, so that its timers end.
	mostRestarts = 5
)

// podRun is what a kubelet knows of a pod.
type podRun struct {
	uid     types.UID
	address string
	// started is zero until the containers have been made.
	started metav1.Time
	// crashes says, by container, why it keeps exiting.
	crashes    map[string]string
	restarts   int32
	backingOff bool
	// images and unpulled are by container. Each that has been tried is in one of them.
	images   map[string]pulled
	unpulled map[string]*pullFailure
	// initialized counts the init containers that have ended.
	initialized int
	// busy marks that the container at work, which would exit, has not yet.
	busy                bool
	migrating, migrated bool
	// output is what an operator has logged.
	output strings.Builder
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func countReady(pods ...*corev1.Pod) (ready int) {
	for _, pod := range pods {
		if isReady(pod) {
			ready++
		}
	}
	return ready
}

func (c *cluster) podList() []*corev1.Pod { return all[*corev1.Pod](&c.store, podsResource) }

// kubelet is the host that reports for a Node, or nil if none does.
func (c *cluster) kubelet(name string) *Host {
	node, exists := c.get(nodesResource, "", name).(*corev1.Node)
	if !exists {
		return nil
	}
	for _, h := range c.fleet.hosts {
		if h.k3s.node == name && h.k3s.cluster == c && !h.down && h.k3s.state == "active" &&
			len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status != corev1.ConditionUnknown {
			return h
		}
	}
	return nil
}

func (c *cluster) runOf(pod *corev1.Pod) *podRun {
	if run := c.runs[keyOf(pod)]; run != nil && run.uid == pod.UID {
		return run
	}
	return nil
}

func (c *cluster) runPod(pod *corev1.Pod) {
	node, exists := c.get(nodesResource, "", pod.Spec.NodeName).(*corev1.Node)
	// A Workload's pods outlast their kubelet, as real ones do for the length of a restart.
	h, steady := c.kubelet(pod.Spec.NodeName), c.workloadOf(pod) != nil
	status := pod.Status
	switch run := c.runOf(pod); {
	case pod.Spec.NodeName == "", status.Phase == corev1.PodSucceeded, status.Phase == corev1.PodFailed:
	case !exists:
		c.remove(podsResource, pod)
		return
	case h == nil && !steady:
		status.Phase, status.Conditions = cmp.Or(status.Phase, corev1.PodPending), podConditions(false)
	case run == nil && !pod.Spec.HostNetwork && !nodeIsReady(node):
		status = podStatus(pod, &podRun{})
	default:
		if run == nil {
			run = c.startPod(pod, node)
		}
		if !run.started.IsZero() && (!isReady(pod) || run.busy) {
			c.runContainers(h, pod, run)
		}
		status = podStatus(pod, run)
	}
	if !reflect.DeepEqual(status, pod.Status) {
		edit(&c.store, podsResource, pod, func(pod *corev1.Pod) { pod.Status = status })
	}
}

func (c *cluster) startPod(pod *corev1.Pod, node *corev1.Node) *podRun {
	run := &podRun{uid: pod.UID, address: c.address("10.42"), images: map[string]pulled{}, unpulled: map[string]*pullFailure{}}
	if pod.Spec.HostNetwork {
		run.address = addressOf(node)
	}
	c.runs[keyOf(pod)] = run
	c.fleet.later(podStartTime, func() {
		run.started = metav1.Now()
		c.reconcile()
	})
	return run
}

func runsOnce(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

func (c *cluster) runContainers(h *Host, pod *corev1.Pod, run *podRun) {
	run.crashes = map[string]string{}
	for ; run.initialized < len(pod.Spec.InitContainers); run.initialized++ {
		container := pod.Spec.InitContainers[run.initialized]
		if !run.pull(h, pod, container) || c.isBusy(pod, container, run) {
			return
		}
	}
	for _, container := range pod.Spec.Containers {
		switch {
		case !run.pull(h, pod, container):
		case strings.Contains(tagOf(container.Image), "crash"):
			run.crashes[container.Name] = "panic: runtime error: invalid memory address or nil pointer dereference"
		case isAgent(pod) && container.Name == agentContainer:
			if err := c.agentReachesAPI(h, container); err != nil {
				run.crashes[container.Name] = err.Error()
			}
		case runsOnce(pod):
			run.busy = c.isBusy(pod, container, run)
		}
	}
	if len(run.crashes) > 0 && !run.backingOff && run.restarts < mostRestarts && !runsOnce(pod) {
		run.backingOff = true
		run.restarts++
		c.fleet.later(5*time.Second<<run.restarts, func() {
			run.backingOff = false
			c.reconcile()
		})
	}
}

// pull asks the simulated registries for AWX's images. Any other is there, unless its tag has "missing" in it.
func (run *podRun) pull(h *Host, pod *corev1.Pod, container corev1.Container) (has bool) {
	if _, has = run.images[container.Name]; has {
		return true
	}
	var image pulled
	var failed *pullFailure
	switch name, _, _ := strings.Cut(container.Image, "@"); {
	case belongsToAWX(pod) && h != nil:
		image, failed = h.pull(container.Image, container.ImagePullPolicy == corev1.PullAlways)
	case strings.Contains(tagOf(name), "missing"):
		failed = &pullFailure{"ImagePullBackOff", "not found"}
	default:
		image.id = strings.TrimSuffix(name, ":"+tagOf(name)) + "@sha256:" + checksum(container.Image)
	}
	if failed != nil {
		run.unpulled[container.Name] = failed
		return false
	}
	delete(run.unpulled, container.Name)
	run.images[container.Name] = image
	return true
}

func podConditions(ready bool) []corev1.PodCondition {
	return []corev1.PodCondition{{Type: corev1.PodReady, Status: truth(ready)}, {Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
}

func podStatus(pod *corev1.Pod, run *podRun) corev1.PodStatus {
	status, ready := corev1.PodStatus{Phase: corev1.PodRunning, PodIP: run.address, StartTime: &pod.CreationTimestamp}, true
	for i, container := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, initStatus(container, i, run))
	}
	for _, container := range pod.Spec.Containers {
		state := containerStatus(pod, container, run)
		status.ContainerStatuses, ready = append(status.ContainerStatuses, state), ready && state.Ready
	}
	switch {
	case run.started.IsZero(), len(run.unpulled) > 0, run.initialized < len(pod.Spec.InitContainers):
		status.Phase = corev1.PodPending
	case runsOnce(pod) && len(run.crashes) > 0:
		status.Phase = corev1.PodFailed
	case runsOnce(pod) && !run.busy:
		status.Phase = corev1.PodSucceeded
	}
	status.Conditions = podConditions(ready)
	return status
}

func (f *pullFailure) state(image string) *corev1.ContainerStateWaiting {
	if f.reason == "InvalidImageName" {
		return &corev1.ContainerStateWaiting{Reason: f.reason, Message: fmt.Sprintf("couldn't parse image name %q: %s", image, f.cause)}
	}
	return &corev1.ContainerStateWaiting{Reason: f.reason, Message: fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %[1]s: %s", image, f.cause)}
}

func initStatus(container corev1.Container, index int, run *podRun) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, ImageID: run.images[container.Name].id}
	switch state := &status.State; {
	case index < run.initialized:
		state.Terminated, status.Ready = &corev1.ContainerStateTerminated{Reason: "Completed"}, true
	case run.unpulled[container.Name] != nil:
		state.Waiting = run.unpulled[container.Name].state(container.Image)
	case status.ImageID != "":
		state.Running = &corev1.ContainerStateRunning{StartedAt: run.started}
	default:
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	}
	return status
}

func containerStatus(pod *corev1.Pod, container corev1.Container, run *podRun) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, ImageID: run.images[container.Name].id, RestartCount: run.restarts}
	cause := run.crashes[container.Name]
	failed := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		failed.Message = cause
	}
	switch state := &status.State; {
	case run.started.IsZero():
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	case run.initialized < len(pod.Spec.InitContainers):
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	case run.unpulled[container.Name] != nil:
		state.Waiting = run.unpulled[container.Name].state(container.Image)
	case runsOnce(pod) && cause != "":
		state.Terminated = failed
	case runsOnce(pod) && !run.busy:
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	case cause != "":
		status.LastTerminationState.Terminated = failed
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff",
			Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s", 5*time.Second<<run.restarts, container.Name, pod.Name, pod.Namespace)}
	default:
		state.Running, status.Ready, status.Started = &corev1.ContainerStateRunning{StartedAt: run.started}, true, new(true)
	}
	return status
}
