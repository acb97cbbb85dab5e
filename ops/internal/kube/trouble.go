package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// PodReady reports whether a pod serves.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Restarts is the highest count among a pod's containers.
func Restarts(pod *corev1.Pod) (most int) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		most = max(most, int(status.RestartCount))
	}
	return most
}

// pullNoise matches where a failed pull's message repeats the image, and the end of its digest.
var pullNoise = regexp.MustCompile(`Back-off pulling image "[^"]*": ErrImagePull: |failed to resolve reference "[^"]*": |failed to do request: Head "[^"]*": |(@sha256:[0-9a-f]{12})[0-9a-f]{52}`)

// PodTrouble says why a pod is not ready, in the words that kubectl uses.
func PodTrouble(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return withMessage(cmp.Or(condition.Reason, "Pending"), condition.Message)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := status.State.Waiting, status.State.Terminated
		switch {
		case waiting != nil && waiting.Reason == "CrashLoopBackOff":
			return withMessage(waiting.Reason, exit(status.Name, status.LastTerminationState.Terminated))
		case waiting != nil:
			return withMessage(waiting.Reason, pullNoise.ReplaceAllString(waiting.Message, "$1"))
		case ended != nil && ended.ExitCode != 0:
			return exit(status.Name, ended)
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "running, but not ready"
	}
	return withMessage(cmp.Or(pod.Status.Reason, string(pod.Status.Phase), "Pending"), pod.Status.Message)
}

// NewestTrouble is PodTrouble for the newest pod that is neither ready nor done. It is empty if there is none.
func NewestTrouble(pods []*corev1.Pod) string {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded })
	if len(pods) == 0 {
		return ""
	}
	return PodTrouble(slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}

// RolledOut reports whether all pods of a Deployment are the newest, and ready.
func RolledOut(deployment *appsv1.Deployment) bool {
	want, status := *cmp.Or(deployment.Spec.Replicas, new(int32(1))), deployment.Status
	return status.ObservedGeneration >= deployment.Generation && status.UpdatedReplicas == want && status.Replicas == want && status.ReadyReplicas == want
}

// exit ends with the last line of the container's message, which is its log's where the pod asks for that.
func exit(container string, ended *corev1.ContainerStateTerminated) string {
	if ended == nil {
		return ""
	}
	message := strings.TrimSpace(ended.Message)
	text := fmt.Sprintf("%s exited with %d", container, ended.ExitCode)
	if ended.Reason == "OOMKilled" {
		text = container + " ran out of memory"
	}
	return withMessage(text, message[strings.LastIndex(message, "\n")+1:])
}

func withMessage(reason, message string) string {
	return strings.TrimSuffix(reason+": "+strings.Join(strings.Fields(message), " "), ": ")
}
