package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

const (
	proofStage   = "proof"
	proofTimeout = 3 * time.Minute
)

// proof shows that the scheduler, a node, its container runtime and the pod network work together.
func (at *site) proof() run.Phase {
	do := func(ctx context.Context, task *run.Task) error {
		var pod *corev1.Pod
		err := task.AwaitOrStop(ctx, proofTimeout, func(ctx context.Context) (string, error) {
			// A new cluster refuses pods until it has made the namespace's ServiceAccount.
			if err := at.helm.API(ctx, func(client *kube.Client) (err error) {
				pod, err = client.StartProof(ctx)
				return err
			}); err != nil {
				return "the API to take the pod (" + err.Error() + ")", nil
			} else if !kube.PodReady(pod) {
				return "the pod (" + kube.PodTrouble(pod) + ")", nil
			}
			return "", nil
		})
		if _, late := errors.AsType[*run.DeadlineError](err); late {
			err = fmt.Errorf("%w; `%s` shows the nodes, and `%s` their log", err, at.helm.Command("status"), at.helm.Command("node logs", "all"))
		} else if err == nil {
			task.Logf("the pod ran on %s, at %s", pod.Spec.NodeName, pod.Status.PodIP)
		}
		ctx = context.WithoutCancel(ctx)
		return cmp.Or(err, at.helm.API(ctx, func(client *kube.Client) error { return client.EndProof(ctx) }))
	}
	return run.Phase{Stage: proofStage, NeedsAll: true, Lanes: []run.Lane{{Subject: proofStage, Steps: []run.Step{{Name: "pod", Title: "Prove that the cluster runs a pod", Timeout: run.Unbounded,
		Diff: "  default/" + kube.ProofPod + ", of " + kube.ProofImage + ", is started and removed\n", Do: do}}}}}
}
