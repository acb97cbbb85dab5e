package cilium

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/report"
)

// Logs follows the log of a pod of Cilium's, named by itself, by its Node, or by its component.
func (c Cluster) Logs(ctx context.Context, name string, lines int, follow bool, line func(report.NodeLine)) error {
	r, err := c.observe(ctx, "")
	if err != nil {
		return err
	}
	if r.agents() == nil {
		return errNotInstalled
	}
	pod := r.findPod(name)
	if pod == nil {
		return fmt.Errorf("%q has no pod of Cilium's; name a Node, a pod, or one of %s", name, strings.Join(slices.Sorted(maps.Keys(r.workloads)), ", "))
	}
	client, err := c.API.Pick(ctx)
	if err != nil {
		return err
	}
	options := corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: new(int64(lines)), Follow: follow}
	for _, container := range pod.Status.InitContainerStatuses { // where one fails, the main one has no log yet
		if ended := container.State.Terminated; !container.Ready && (ended == nil || ended.ExitCode != 0) {
			options.Container = container.Name
			break
		}
	}
	err = client.Logs(ctx, pod.Namespace, pod.Name, options, func(text string) { line(report.NodeLine{Node: pod.Spec.NodeName, Text: text}) })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot read the log of %s: %w", pod.Name, err)
	}
	return nil
}

func (r running) findPod(name string) *corev1.Pod {
	if r.workloads[name] != nil {
		name = r.component(name, nil).Pod
	}
	for _, w := range r.workloads {
		if i := slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
			return w.pods[i]
		}
	}
	if _, isNode := r.nodes[name]; isNode {
		return r.agents().onNode[name]
	}
	return nil
}
