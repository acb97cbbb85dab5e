package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// Uninstall removes a release with its history. Helm passes over an object that it cannot
// ask after, so the history goes only once each one has been seen to be deleted.
func (c Cluster) Uninstall(ctx context.Context, task *run.Task, live *Release, options Options) error {
	op, err := c.begin(ctx, task, live.Last.Name, live.Last.Namespace, live, options)
	if err != nil {
		return err
	}
	var cause error
	if live.Installed() {
		uninstall := action.NewUninstall(op.config)
		uninstall.WaitStrategy, uninstall.Timeout, uninstall.DeletionPropagation = helmkube.StatusWatcherStrategy, options.Timeout, "background"
		uninstall.KeepHistory = true
		if _, cause = uninstall.Run(op.name); cause != nil { // Helm does not say why it cannot read the manifest
			if _, err := op.config.KubeClient.Build(strings.NewReader(live.Last.Manifest), false); err != nil && strings.Contains(err.Error(), missingKind) {
				cause = fmt.Errorf("the cluster no longer has one of its kinds, so put that CRD back first: %w", err)
			}
		}
	}
	var state string
	err = op.settle(ctx, func(ctx context.Context, conn *connection) error {
		last, err := op.last(ctx, conn.Client)
		if last == nil || last.Version != op.after {
			return err
		}
		var left string
		if live.Installed() {
			left, err = conn.undeleted(ctx, last)
		}
		begun := last.Info.Status == common.StatusUninstalling || last.Info.Status == common.StatusUninstalled
		switch {
		case err != nil:
			return err
		case left == "" && (begun || cause == nil):
			return op.forget(ctx, conn.Client)
		}
		cause, state = cmp.Or(cause, errors.New(left+" was not deleted")), "; the release stays, and the next apply tries again"
		if !begun {
			return nil
		}
		return markFailed(conn.configure(op.namespace), last, "Uninstall failed: "+oneLine(cause))
	})
	switch {
	case err != nil:
		return &unrecordedError{cmp.Or(cause, err)}
	case cause != nil:
		return errors.New(oneLine(cause) + state)
	}
	return nil
}

// undeleted names an object that an uninstall should have deleted, or is "".
func (c *connection) undeleted(ctx context.Context, r *release.Release) (string, error) {
	for _, o := range objectsOf(r) {
		if o.hook || o.kept() {
			continue
		}
		found, _, err := c.find(ctx, asLeftover(o, r.Namespace, ""))
		if err != nil {
			return "", fmt.Errorf("%s: %w", o.title(r.Namespace), err)
		}
		if found != nil && found.GetDeletionTimestamp() == nil && ownerOf(found) == idOf(r) && found.GetLabels()["app.kubernetes.io/managed-by"] == "Helm" {
			return o.title(r.Namespace), nil
		}
	}
	return "", nil
}

// forget deletes the history. The last revision goes last, so that an earlier one never seems to be installed.
func (op *operation) forget(ctx context.Context, client *kube.Client) error {
	stored, err := storedRevisions(ctx, client, "owner=helm,name="+op.name, op.namespace)
	for _, revision := range slices.Backward(stored) {
		if _, err := kube.Call(ctx, func(ctx context.Context) (any, error) {
			return nil, client.Typed().CoreV1().Secrets(op.namespace).Delete(ctx, revision.Name, metav1.DeleteOptions{})
		}); err != nil {
			return err
		}
	}
	return err
}
