package cilium

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// preflightValues takes over only the way to the API and to the images. With the other values, it would make objects that the real release has.
func preflightValues(values helm.Values) helm.Values {
	carried := values.Keep(func(path string) bool {
		return slices.Contains([]string{hostKey, portKey, "imagePullSecrets", "namespaceOverride"}, path) || strings.HasPrefix(path, "preflight.") || strings.HasPrefix(path, "envoy.image.")
	})
	image := helm.Values{"preflight": map[string]any(values.Keep(func(path string) bool { return strings.HasPrefix(path, "image.") }))}
	return image.Merge(carried).With("preflight.enabled", true).With("agent", false).With("operator.enabled", false)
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
	wait := u.rollout(u.live.namespace, "preflight-"+upgrade.Chart.Version, "Pull the images of "+upgrade.Chart.Version, u.wanted.timeout)
	wait.daemonSets, wait.deployments, wait.excused = []string{preflightWorkload}, []string{preflightValidator}, u.excused
	check := &helm.Change{Name: preflightRelease, Namespace: upgrade.Namespace, Chart: upgrade.Chart, Values: preflightValues(upgrade.Values), Options: u.wanted.options(), Ready: wait.wait}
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
