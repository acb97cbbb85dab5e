package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	helmkube "helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// inert kinds are ready once they exist.
var inert = []string{"ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy", "Service"}

// waiter judges objects by the rules that Helm uses. Unlike Helm's own, it says
// what it waits for and why, and outlasts a server that stops answering.
type waiter struct {
	ctx     context.Context
	task    *run.Task
	api     kube.API
	options Options
	// ready, if set, replaces the wait for the release's objects.
	ready func(context.Context, *run.Task) error
	// unchanged has the workloads that the change itself does not restart, as KIND NAME.
	unchanged map[string]bool
}

// judge says what an object, which is nil if it is absent, still lacks.
type judge func(*unstructured.Unstructured) (lacks string, failed bool)

func (w *waiter) mayGoOn() error { return cmp.Or(context.Cause(w.ctx), w.task.CheckLock()) }

func (w *waiter) Wait(resources helmkube.ResourceList, timeout time.Duration) error {
	onlyCRDs := !slices.ContainsFunc(resources, func(info *resource.Info) bool { return kindOf(info) != crdKind })
	switch {
	case w.ready != nil && !onlyCRDs:
		return w.ready(w.ctx, w.task)
	case !w.options.Wait && !onlyCRDs:
		return nil
	}
	return w.await(resources.Filter(func(info *resource.Info) bool { return !slices.Contains(inert, kindOf(info)) }), timeout, func(o *unstructured.Unstructured) (string, bool) {
		if o != nil && o.GetKind() == "Job" && w.options.WaitForJobs {
			return finished(o)
		}
		return current(o)
	})
}

func (w *waiter) WaitWithJobs(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.Wait(resources, timeout)
}

// WatchUntilReady is the wait for a hook.
func (w *waiter) WatchUntilReady(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.await(resources.Filter(func(info *resource.Info) bool { return kindOf(info) == "Job" || kindOf(info) == "Pod" }), timeout, finished)
}

func (w *waiter) WaitForDelete(resources helmkube.ResourceList, timeout time.Duration) error {
	return w.await(resources, timeout, gone)
}

func kindOf(info *resource.Info) string { return info.Mapping.GroupVersionKind.Kind }

func current(o *unstructured.Unstructured) (string, bool) {
	if o == nil {
		return "it does not exist", false
	}
	result, err := status.Compute(o)
	if paused, _, _ := unstructured.NestedBool(o.Object, "spec", "paused"); err != nil || paused || result.Status == status.CurrentStatus {
		return "", false
	}
	return cmp.Or(result.Message, result.Status.String()), result.Status == status.FailedStatus
}

// finished judges a Job or a Pod. One that is gone has cleaned up after itself.
func finished(o *unstructured.Unstructured) (string, bool) {
	if o == nil {
		return "", false
	}
	conditions, _ := status.GetObjectWithConditions(o.Object)
	for _, condition := range conditions.Status.Conditions {
		if condition.Status == "True" && condition.Type == "Complete" {
			return "", false
		} else if condition.Status == "True" && condition.Type == "Failed" {
			return cmp.Or(condition.Message, condition.Reason, "failed"), true
		}
	}
	if phase := kube.Text(o.Object, "status", "phase"); phase != "Succeeded" {
		return cmp.Or(phase, "not finished"), phase == "Failed"
	}
	return "", false
}

func gone(o *unstructured.Unstructured) (string, bool) {
	switch {
	case o == nil:
		return "", false
	case len(o.GetFinalizers()) > 0:
		return "its deletion is held by " + strings.Join(o.GetFinalizers(), ", "), false
	}
	return "not deleted yet", false
}

// await asks after one object a look, in Helm's order of installing.
func (w *waiter) await(resources helmkube.ResourceList, timeout time.Duration, judge judge) error {
	left := slices.Clone(resources)
	err := w.task.Await(w.ctx, timeout, func(ctx context.Context) (string, error) {
		for ; len(left) > 0; left = left[1:] {
			if lacks, failed := w.look(ctx, left[0], judge); failed {
				return "", errors.New(lacks)
			} else if lacks != "" {
				return lacks, nil
			}
		}
		return "", nil
	})
	if late := (*run.DeadlineError)(nil); errors.As(err, &late) {
		for _, info := range left[1:] {
			if lacks, _ := w.look(w.ctx, info, judge); lacks != "" {
				w.task.Log("also not ready: " + lacks)
			}
		}
	}
	return err
}

func (w *waiter) look(ctx context.Context, info *resource.Info, judge judge) (lacks string, failed bool) {
	err := w.api(ctx, func(client *kube.Client) error {
		o, err := client.Object(ctx, info.Mapping.Resource, info.Namespace, info.Name)
		if err != nil {
			return err
		}
		if lacks, failed = judge(o); lacks != "" {
			lacks = fmt.Sprintf("%s %s (%s%s)", kindOf(info), strings.TrimPrefix(info.Namespace+"/"+info.Name, "/"), lacks, podInTrouble(ctx, client, o))
		}
		return nil
	})
	if err != nil {
		return fmt.Sprintf("the Kubernetes API (%v)", err), false
	}
	return lacks, failed
}

// podInTrouble explains a workload by one of its pods, the newest that is not ready.
func podInTrouble(ctx context.Context, client *kube.Client, workload *unstructured.Unstructured) string {
	if workload == nil {
		return ""
	}
	var selector metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return ""
	}
	pods, err := kube.List(ctx, client.Typed().CoreV1().Pods(workload.GetNamespace()).List, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)})
	if err != nil {
		return ""
	}
	var text string
	var newest time.Time
	for _, pod := range pods.Items {
		if !kube.PodReady(&pod) && pod.DeletionTimestamp == nil && (text == "" || pod.CreationTimestamp.After(newest)) {
			text, newest = "; pod "+pod.Name+": "+kube.PodTrouble(&pod), pod.CreationTimestamp.Time
		}
	}
	return text
}

// restart stands in for Helm 3's recreate-pods, which deleted all pods at once. This
// does what `kubectl rollout restart` does, so each workload's strategy holds.
func (w *waiter) restart(resources helmkube.ResourceList) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	for _, info := range resources {
		if title := kindOf(info) + " " + info.Name; w.unchanged[title] {
			w.task.Log("restarting " + title)
			if _, err := resource.NewHelper(info.Client, info.Mapping).WithFieldManager("k3deck").Patch(info.Namespace, info.Name, types.MergePatchType, patch, nil); err != nil {
				return fmt.Errorf("cannot restart %s: %w", title, err)
			}
		}
	}
	return nil
}
