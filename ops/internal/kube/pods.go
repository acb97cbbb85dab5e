package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Pod keeps only the fields of a pod that a drain needs.
type Pod struct {
	Namespace, Name, Node string
	UID                   types.UID
	// Owner is the controller's kind and name, or empty.
	Owner    string
	OwnerUID types.UID
	Ready    bool
	// Finished pods hold no data that is in use, and no place in a budget.
	Finished    bool
	Terminating bool
	// Stays marks a pod that a drain leaves: a DaemonSet's, or a static one.
	Stays    bool
	EmptyDir bool

	labels      map[string]string
	claims      []string
	hostPath    bool
	requests    resources
	selector    map[string]string
	affinity    *corev1.Affinity
	tolerations []corev1.Toleration
}

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

type resources struct{ milliCPU, memory int64 }

func (r resources) plus(other resources) resources {
	return resources{r.milliCPU + other.milliCPU, r.memory + other.memory}
}

func resourcesOf(list corev1.ResourceList) resources {
	return resources{list.Cpu().MilliValue(), list.Memory().Value()}
}

func trimPod(pod *corev1.Pod) Pod {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	p := Pod{
		Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, UID: pod.UID, Stays: static,
		Finished: pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed, Terminating: pod.DeletionTimestamp != nil,
		labels: pod.Labels, selector: pod.Spec.NodeSelector, affinity: pod.Spec.Affinity, tolerations: pod.Spec.Tolerations,
	}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		p.Owner, p.OwnerUID, p.Stays = owner.Kind+"/"+owner.Name, owner.UID, static || owner.Kind == "DaemonSet"
	}
	p.Ready = !p.Terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	for _, volume := range pod.Spec.Volumes {
		p.EmptyDir, p.hostPath = p.EmptyDir || volume.EmptyDir != nil, p.hostPath || volume.HostPath != nil
		if volume.PersistentVolumeClaim != nil {
			p.claims = append(p.claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	for _, container := range pod.Spec.Containers {
		p.requests = p.requests.plus(resourcesOf(container.Resources.Requests))
	}
	return p
}

// Moves reports whether a drain has to get the pod off its node.
func (p Pod) Moves() bool { return !p.Stays && !p.Finished }

// IsNetwork reports a pod of one of the usual network plugins.
func (p Pod) IsNetwork() bool {
	return p.Stays && slices.ContainsFunc([]string{"cilium", "calico-node", "canal", "flannel", "kube-router", "antrea-agent", "weave-net", "kube-ovn-cni"},
		func(name string) bool { return strings.Contains(p.Owner, name) })
}

// Pods lists the pods of a namespace, of a node, or with both empty of the cluster.
func (c *Client) Pods(ctx context.Context, namespace, node string) (pods []Pod, err error) {
	options := metav1.ListOptions{Limit: 500}
	if node != "" {
		options.FieldSelector = "spec.nodeName=" + node
	}
	for more := true; more; more = options.Continue != "" {
		pageCtx, cancel := request(ctx)
		page, err := c.api.CoreV1().Pods(namespace).List(pageCtx, options)
		if cancel(); err != nil {
			return nil, plain(err)
		}
		for i := range page.Items {
			if pod := trimPod(&page.Items[i]); node == "" || pod.Node == node {
				pods = append(pods, pod)
			}
		}
		options.Continue = page.Continue
	}
	slices.SortFunc(pods, func(a, b Pod) int { return strings.Compare(a.String(), b.String()) })
	return pods, nil
}

// ErrBudget is an eviction that a disruption budget refuses.
var ErrBudget = errors.New("refused by a disruption budget")

// Evict asks for the pod, and no successor of the same name, to go. With bypass it deletes it, whatever its budget says.
func (c *Client) Evict(ctx context.Context, pod Pod, bypass bool) (err error) {
	ctx, cancel := request(ctx)
	defer cancel()
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	if bypass {
		err = c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	} else {
		err = c.api.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options})
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID"):
		return nil
	case apierrors.IsTooManyRequests(err), err != nil && strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
		return fmt.Errorf("%w: %w", ErrBudget, err)
	}
	return plain(err)
}

// Wake signals, until ctx ends, whenever the Node or a pod changes. It only
// spares the caller a pause, so a watch that fails or ends is no error.
func (c *Client) Wake(ctx context.Context, node string, wake chan<- struct{}) {
	follow := func(watcher watch.Interface, err error) {
		if err != nil {
			return
		}
		defer watcher.Stop()
		for {
			select {
			case _, open := <-watcher.ResultChan():
				if !open {
					return
				}
			case <-ctx.Done():
				return
			}
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
	go func() {
		follow(c.api.CoreV1().Nodes().Watch(quiet(ctx), metav1.ListOptions{FieldSelector: "metadata.name=" + node, ResourceVersion: "0"}))
	}()
	go func() {
		follow(c.api.CoreV1().Pods("").Watch(quiet(ctx), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: "0"}))
	}()
	// A budget's status changes when a moved pod is ready, and with that the next may go.
	go func() {
		follow(c.api.PolicyV1().PodDisruptionBudgets("").Watch(quiet(ctx), metav1.ListOptions{ResourceVersion: "0"}))
	}()
}
