package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Budgets is a cluster's PodDisruptionBudgets.
type Budgets []policyv1.PodDisruptionBudget

// Budgets lists those of every namespace.
func (c *Client) Budgets(ctx context.Context) (Budgets, error) {
	ctx, cancel := request(ctx)
	defer cancel()
	list, err := c.api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, plain(err)
	}
	return list.Items, nil
}

// Block is a budget that refuses a pod's eviction.
type Block struct {
	// Budget is NAMESPACE/NAME.
	Budget string
	Why    string
	// Lasting means that waiting cannot help: every pod that the budget expects is healthy.
	Lasting bool
	// Storage marks Longhorn's budgets, which it lifts by itself once the node's volumes are safe.
	Storage bool
}

// Blocking judges as the API server does. It returns nil if the pod may go.
func (budgets Budgets) Blocking(pod Pod) *Block {
	covering := slices.DeleteFunc(slices.Clone(budgets), func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || budget.Namespace != pod.Namespace || !selector.Matches(labels.Set(pod.labels))
	})
	if len(covering) == 0 || pod.Finished || pod.Terminating {
		return nil
	}
	budget, status := covering[0], covering[0].Status
	block := &Block{Budget: budget.Namespace + "/" + budget.Name}
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	switch {
	case len(covering) > 1:
		block.Why, block.Lasting = fmt.Sprintf("budget %s covers the pod too, and the API evicts no pod that has two", covering[1].Name), true
	case status.DisruptionsAllowed > 0,
		!pod.Ready && (policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy):
		return nil
	case strings.HasPrefix(budget.Name, "instance-manager") && strings.Contains(budget.Namespace, "longhorn"):
		block.Why, block.Storage = "storage: Longhorn holds it until this node's volumes are detached and have a healthy replica elsewhere", true
	case status.CurrentHealthy >= status.ExpectedPods:
		block.Why, block.Lasting = fmt.Sprintf("it needs %d of %d pods, so it never allows an eviction", status.DesiredHealthy, status.ExpectedPods), true
	default:
		block.Why = fmt.Sprintf("it needs %d pods and only %d of %d are healthy", status.DesiredHealthy, status.CurrentHealthy, status.ExpectedPods)
	}
	return block
}
