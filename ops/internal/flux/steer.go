package flux

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// The things that can be done to one of Flux's objects.
const (
	Reconcile = "reconcile"
	Suspend   = "suspend"
	Resume    = "resume"
)

const (
	requestAnnotation = "reconcile.fluxcd.io/requestedAt"
	// By itself, Flux may try a failed object again only at its interval.
	askAgainAfter = 20 * time.Second
)

// PlanSteering plans one of those. To reconcile, no name means the bootstrap's Kustomization.
func (c Cluster) PlanSteering(ctx context.Context, action, name string, timeout time.Duration, findings *finding.List) (run.Phase, error) {
	phase := run.Phase{Stage: Stage}
	all, _, err := c.listAll(ctx)
	if err != nil {
		return phase, err
	}
	if len(all) == 0 {
		return phase, fmt.Errorf("%s has no Flux, or none with any source, Kustomization or HelmRelease", c.Name)
	} else if name == "" {
		i := slices.IndexFunc(all, isRoot)
		if i < 0 || action != Reconcile {
			return phase, fmt.Errorf("name the object to %s; `%s` lists them", action, c.Command("flux status"))
		}
		name = all[i].id()
	}
	o, err := c.find(all, name)
	if err != nil {
		return phase, err
	}
	lane, suspended := run.Lane{Subject: o.GetName()}, o.state() == report.FluxSuspended
	switch {
	case action == Reconcile && suspended:
		findings.Add(report.Error, "flux-suspended", "", "%s is suspended", o).Fix("run `%s`, which reconciles it too", c.Command("flux resume", o.id()))
	case action == Reconcile && o.isStatic():
		findings.Add(report.Note, "flux-static", "", "%s is an OCI registry, of which Flux keeps no index", o).Fix("reconcile the HelmRelease instead")
	case action == Reconcile:
		lane.Steps = c.reconcileSteps(all, o, timeout, findings)
	case suspended != (action == Suspend):
		if lane.Steps = []run.Step{c.suspendStep(o, !suspended)}; suspended && !o.isStatic() {
			lane.Steps = append(lane.Steps, c.reconcileStep(o, timeout))
		}
		if gitSetsSuspend(o) {
			findings.Add(report.Warning, "flux-set-in-git", "", "Git sets spec.suspend of %s, so Flux will undo this", o).Fix("change it in Git")
		}
	}
	phase.AddLane(lane)
	return phase, nil
}

// isRoot goes by the names that a bootstrap gives.
func isRoot(o *object) bool {
	return o.GetKind() == kustomization.name && o.GetName() == o.GetNamespace() && o.text("spec", "sourceRef", "name") == o.GetName() &&
		(o.GetName() == defaultNamespace || o.GetLabels()[appliedByLabel] == o.GetName())
}

func gitSetsSuspend(o *object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == kustomizeController && entry.Subresource == "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:suspend"`)
	})
}

// reconcileSteps starts with the sources, or the object would only apply again what it has.
func (c Cluster) reconcileSteps(all []*object, o *object, timeout time.Duration, findings *finding.List) (steps []run.Step) {
	for len(steps) < len(kinds) {
		if o.state() == report.FluxSuspended {
			findings.Add(report.Warning, "flux-suspended", "", "%s is suspended, so nothing new is fetched", o).Fix("run `%s`", c.Command("flux resume", o.id()))
			break
		} else if !o.isStatic() {
			steps = slices.Insert(steps, 0, c.reconcileStep(o, timeout))
		}
		i := slices.IndexFunc(all, func(source *object) bool { return source.id() == o.sourceID() })
		if i < 0 {
			break
		}
		o = all[i]
	}
	return steps
}

func (c Cluster) suspendStep(o *object, suspend bool) run.Step {
	step := run.Step{Name: Resume, Title: "Resume " + o.String(), Diff: "- suspend: true\n"}
	patch := `{"spec":{"suspend":null}}`
	if suspend {
		step, patch = run.Step{Name: Suspend, Title: "Suspend " + o.String(), Diff: "+ suspend: true\n"}, `{"spec":{"suspend":true}}`
	}
	step.Do = func(ctx context.Context, _ *run.Task) error { return c.patch(ctx, o, patch) }
	return step
}

func (c Cluster) reconcileStep(o *object, timeout time.Duration) run.Step {
	return run.Step{Name: Reconcile + "-" + strings.ToLower(o.GetKind()), Title: "Reconcile " + o.String(), Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			return c.reconcile(ctx, task, o, timeout, func(_ context.Context, now *object) (string, error) {
				if now.state() == report.FluxFailed {
					return "", fmt.Errorf("%s has failed: %s; %s", o, now.message(), c.adviceFor(now))
				}
				return "", nil
			})
		}}
}

func (c Cluster) patch(ctx context.Context, o *object, patch string) error {
	return c.API(ctx, func(client *kube.Client) error {
		_, err := kube.Call(ctx, func(ctx context.Context) (*unstructured.Unstructured, error) {
			return client.Dynamic().Resource(kube.ResourceOf(o.Unstructured)).Namespace(o.GetNamespace()).
				Patch(ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager})
		})
		return err
	})
}

func (c Cluster) reread(ctx context.Context, o *object) (now *object, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		now, err = getObject(ctx, client, kube.ResourceOf(o.Unstructured), o.GetNamespace(), o.GetName())
		return err
	})
	return now, err
}

// reconcile asks the controller to look at an object now. judge sees it once that has ended, ready or failed.
func (c Cluster) reconcile(ctx context.Context, task *run.Task, o *object, timeout time.Duration, judge func(context.Context, *object) (waitingFor string, err error)) error {
	var asked time.Time
	ask := func(ctx context.Context) error {
		asked = time.Now()
		return c.patch(ctx, o, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, requestAnnotation, asked.Format(time.RFC3339Nano)))
	}
	if err := ask(ctx); err != nil {
		return fmt.Errorf("cannot ask for %s to be reconciled: %w", o, err)
	}
	last, handled := o, false
	err := task.AwaitOrStop(ctx, timeout, func(ctx context.Context) (string, error) {
		now, err := c.reread(ctx, o)
		switch {
		case err != nil:
			return "the API (" + err.Error() + ")", nil
		case now == nil:
			return "", fmt.Errorf("%s has been deleted; plan again", o)
		case now.state() == report.FluxSuspended:
			return "", fmt.Errorf("%s is suspended; run `%s`", o, c.Command("flux resume", o.id()))
		}
		// A webhook may have put in a later request, which does as well.
		last, handled = now, handled || now.text("status", "lastHandledReconcileAt") == now.GetAnnotations()[requestAnnotation]
		if !handled {
			return o.String(), nil
		} else if state := now.state(); state != report.FluxReady && state != report.FluxFailed {
			return now.withMessage(), nil
		}
		what, err := judge(ctx, now)
		if what != "" && time.Since(asked) > askAgainAfter {
			_ = ask(ctx) // the next look tries again
		}
		return what, err
	})
	if _, late := errors.AsType[*run.DeadlineError](err); late && !handled {
		return fmt.Errorf("%w; its controller has not answered, and `%s` shows whether that runs", err, c.Command("flux status"))
	} else if late {
		return fmt.Errorf("%w; %s", err, c.adviceFor(last))
	} else if err == nil && last.revision() != "" {
		task.Logf("%s is ready at %s", o, shortRevision(last.revision()))
	}
	return err
}

func (o *object) withMessage() string {
	return strings.TrimSuffix(o.String()+" ("+o.message()+")", " ()")
}
