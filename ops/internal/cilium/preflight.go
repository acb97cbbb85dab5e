package cilium

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// Before an upgrade, the new chart is tried as a release of its own, which Cilium calls the preflight.
const (
	preflightRelease  = "cilium-preflight"
	preflightWorkload = "cilium-pre-flight-check"
	// preflightValidator is the key of the Deployment that has the DaemonSet's name.
	preflightValidator = preflightWorkload + " validator"
	// tidyTime bounds the removal of the preflight release after a cancel.
	tidyTime = 10 * time.Second
)

// preflightValues takes over only the way to the API and to the images. With the other values, it would make
// objects that the real release has. Its pods tolerate every taint, so the Nodes to avoid are named.
func preflightValues(values helm.Values, avoid []string) helm.Values {
	below := func(keys ...string) helm.Values {
		return values.Keep(func(path string) bool { return isBelow(path, keys) })
	}
	own := below("image", "envoy.image")
	var elsewhere []any
	for _, name := range avoid {
		elsewhere = append(elsewhere, map[string]any{"key": "metadata.name", "operator": "NotIn", "values": []any{name}})
	}
	if len(avoid) > 0 {
		own = own.With("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", []any{map[string]any{"matchFields": elsewhere}})
	}
	carried := below(hostKey, portKey, "k8sServiceHostRef", "k8s.apiServerURLs", "imagePullSecrets", "namespaceOverride", "preflight", "envoy.enabled", "envoy.image", compatibleKey)
	return helm.Values{"preflight": map[string]any(own)}.Merge(carried).With("preflight.enabled", true).With("agent", false).With("operator.enabled", false)
}

func (u *upgrader) preflight(ctx context.Context, task *run.Task, upgrade *helm.Change) (err error) {
	remove := func(ctx context.Context) error {
		left, err := u.Look(ctx, upgrade.Namespace, preflightRelease)
		if left != nil {
			err = u.Uninstall(ctx, task, left, u.wanted.options())
		}
		if err != nil {
			return fmt.Errorf("cannot remove the release %s, which the next upgrade tries again: %w", preflightRelease, err)
		}
		return nil
	}
	if err := remove(ctx); err != nil { // a run that was killed leaves it
		return err
	}
	wait := u.rollout(u.live.running, "preflight-"+upgrade.Chart.Version, "Pull the images of "+upgrade.Chart.Version, u.wanted.timeout)
	wait.daemonSets, wait.deployment, wait.excused = []string{preflightWorkload}, preflightValidator, slices.Clone(u.excused)
	for _, n := range u.live.nodes.Sorted() { // its pods need an agent beside them
		if u.live.agents() != nil && u.live.agents().onNode[n.Name] == nil {
			wait.excused = append(wait.excused, n.Name)
		}
	}
	check := &helm.Change{Name: preflightRelease, Namespace: upgrade.Namespace, Chart: upgrade.Chart, Values: preflightValues(upgrade.Values, wait.excused), Options: u.wanted.options(), Ready: wait.wait}
	if _, err = u.Render(ctx, check); err == nil {
		err = u.Apply(ctx, task, check)
	}
	if failed := (*helm.Failure)(nil); errors.As(err, &failed) {
		err = fmt.Errorf("the preflight failed: %s; Cilium itself is as it was", failed.Cause)
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
		defer cancel()
	}
	return errors.Join(err, remove(ctx))
}
