package kube

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Cordon says who cordoned a Node.
type Cordon string

const (
	// NotCordoned is a Node that takes pods.
	NotCordoned Cordon = ""
	// ByRun is k3deck's cordon for the length of one node's change. The next run lifts one that is left.
	ByRun Cordon = "run"
	// ByRequest is k3deck's cordon at the operator's wish. It stays until they lift it.
	ByRequest Cordon = "request"
	// ByOther is somebody else's.
	ByOther Cordon = "other"
)

const (
	cordonAnnotation = "k3deck.io/cordon.v1"
	fieldManager     = "k3deck"
)

// cordonOf does not trust the annotation alone: `kubectl uncordon` leaves it
// behind, and a later `kubectl cordon` is not ours. The API records who set the field.
func cordonOf(node *corev1.Node) Cordon {
	theirs := slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
	switch mark := Cordon(node.Annotations[cordonAnnotation]); {
	case !node.Spec.Unschedulable:
		return NotCordoned
	case !theirs && (mark == ByRun || mark == ByRequest):
		return mark
	}
	return ByOther
}

// SetCordon gives the Node the cordon `to`, if its present one is among `from`,
// and returns the one that it then has. The cordon and its mark change in one write.
func (c *Client) SetCordon(ctx context.Context, name string, to Cordon, from ...Cordon) (now Cordon, err error) {
	ctx, cancel := request(ctx)
	defer cancel()
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if now = cordonOf(node); now == to || !slices.Contains(from, now) {
			return nil
		}
		now, node.Spec.Unschedulable = to, to != NotCordoned
		if delete(node.Annotations, cordonAnnotation); to != NotCordoned {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, string(to))
		}
		_, err = c.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	return now, plain(err)
}
