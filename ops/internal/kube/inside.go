package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresources "k8s.io/component-helpers/resource"

	"github.com/k3deck/k3deck/ops/report"
)

const mostEvents = 100

// Inside is one Node in full.
type Inside struct {
	Node       Node
	Conditions []report.NodeCondition
	// CPU and Memory are the Node's capacity.
	CPU, Memory int64
}

// Inside returns nil if there is no Node of that name.
func (c *Client) Inside(ctx context.Context, name string) (*Inside, error) {
	node, err := Get(ctx, c.api.CoreV1().Nodes().Get, name)
	if node == nil {
		return nil, err
	}
	capacity := resourcesOf(node.Status.Capacity)
	inside := &Inside{Node: trim(node), CPU: capacity.milliCPU, Memory: capacity.memory}
	for _, condition := range node.Status.Conditions {
		shown := report.NodeCondition{Type: string(condition.Type), Status: string(condition.Status), Message: condition.Message,
			Since: condition.LastTransitionTime.Time, Fault: isFault(condition)}
		if condition.Type == corev1.NodeReady {
			inside.Conditions = slices.Insert(inside.Conditions, 0, shown)
		} else {
			inside.Conditions = append(inside.Conditions, shown)
		}
	}
	return inside, nil
}

// isFault judges only the types that it knows: those of other programs may be good when true, or bad.
func isFault(condition corev1.NodeCondition) bool {
	switch condition.Type {
	case corev1.NodeReady, "EtcdIsVoter":
		return condition.Status != corev1.ConditionTrue
	case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
		return condition.Status == corev1.ConditionTrue
	}
	return false
}

// PodsOn lists a Node's pods, those in trouble first, and sums the requests of those that have not ended.
func (c *Client) PodsOn(ctx context.Context, node string) (pods []report.NodePod, cpu, memory int64, err error) {
	list, err := List(ctx, c.api.CoreV1().Pods("").List, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: "0"})
	if err != nil {
		return nil, 0, 0, err
	}
	for i := range list.Items {
		pod := &list.Items[i]
		requests := resourcesOf(podresources.PodRequests(pod, podresources.PodResourcesOptions{}))
		limits := resourcesOf(podresources.PodLimits(pod, podresources.PodResourcesOptions{}))
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			cpu, memory = cpu+requests.milliCPU, memory+requests.memory
		}
		shown := report.NodePod{Namespace: pod.Namespace, Name: pod.Name, Restarts: Restarts(pod),
			CPU:    report.Usage{Requested: &requests.milliCPU, Total: positive(limits.milliCPU)},
			Memory: report.Usage{Requested: &requests.memory, Total: positive(limits.memory)}}
		shown.State, shown.Problem = podState(pod)
		pods = append(pods, shown)
	}
	slices.SortFunc(pods, func(a, b report.NodePod) int {
		return cmp.Or(min(len(b.Problem), 1)-min(len(a.Problem), 1), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return pods, cpu, memory, nil
}

func positive(n int64) *int64 {
	if n <= 0 {
		return nil
	}
	return &n
}

func podState(pod *corev1.Pod) (state, problem string) {
	switch {
	case PodReady(pod):
		return "Running", ""
	case pod.Status.Phase == corev1.PodSucceeded:
		return "Completed", ""
	}
	problem = PodTrouble(pod)
	if reason, _, _ := strings.Cut(problem, ":"); !strings.Contains(reason, " ") {
		return reason, problem
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "NotReady", problem
	}
	return string(pod.Status.Phase), problem
}

// EventsOn lists a Node's events and the warnings of its pods, newest first.
func (c *Client) EventsOn(ctx context.Context, node string) (events []report.NodeEvent, err error) {
	for _, selector := range []string{"involvedObject.kind=Node,involvedObject.name=" + node, "involvedObject.kind=Pod,type=Warning"} {
		list, err := List(ctx, c.api.CoreV1().Events("").List, metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return nil, err
		}
		for _, event := range list.Items {
			shown := report.NodeEvent{Type: event.Type, Reason: event.Reason, Message: event.Message, Count: int(max(event.Count, 1)),
				Time: cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)}
			if event.Series != nil {
				shown.Time, shown.Count = event.Series.LastObservedTime.Time, int(event.Series.Count)
			}
			if about := event.InvolvedObject; about.Kind == "Pod" {
				if shown.Pod = about.Namespace + "/" + about.Name; event.Source.Host != node && event.ReportingInstance != node {
					continue
				}
			}
			events = append(events, shown)
		}
	}
	slices.Reverse(events) // within a second, the API lists a name's oldest first
	slices.SortStableFunc(events, func(a, b report.NodeEvent) int { return b.Time.Compare(a.Time) })
	return events[:min(len(events), mostEvents)], nil
}

// Stats is the part of a kubelet's summary that k3deck shows. A figure that it has not measured yet is nil.
type Stats struct {
	Node struct {
		Measured
		FS struct{ UsedBytes, CapacityBytes *int64 }
	}
	Pods []struct {
		Measured
		PodRef struct{ Namespace, Name string }
	}
}

// Measured is what a node or a pod uses.
type Measured struct {
	CPU    struct{ UsageNanoCores *int64 }
	Memory struct{ WorkingSetBytes *int64 }
}

// MilliCPU is nil if the use is not known.
func (m Measured) MilliCPU() *int64 {
	if m.CPU.UsageNanoCores == nil {
		return nil
	}
	return new(*m.CPU.UsageNanoCores / 1e6)
}

// Stats asks a Node's kubelet through the API, which needs no metrics-server.
func (c *Client) Stats(ctx context.Context, node string) (*Stats, error) {
	result := c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("stats/summary").SetHeader("Accept", "application/json")
	return Call(ctx, func(ctx context.Context) (*Stats, error) {
		answer := result.Do(ctx)
		if err := answer.Error(); err != nil {
			return nil, err
		}
		body, _ := answer.Raw()
		stats := &Stats{}
		if err := json.Unmarshal(body, stats); err != nil {
			return nil, err
		}
		return stats, nil
	})
}
