package flux

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// fieldManager is the flux program's, so that it and kustomize-controller can carry on with these objects.
const fieldManager = "flux"

func isFluxObject(o *unstructured.Unstructured) bool {
	return strings.HasSuffix(o.GroupVersionKind().Group, ".toolkit.fluxcd.io")
}

// apply sends the chosen objects of the built folder, CRDs and namespaces first. Whatever only Flux can apply is left to it.
func (b *bootstrap) apply(ctx context.Context, task *run.Task, chosen func(*unstructured.Unstructured) bool) error {
	if err := b.checkUnchanged(ctx); err != nil {
		return err
	}
	objects := slices.DeleteFunc(slices.Clone(b.built), func(o *unstructured.Unstructured) bool { return !chosen(o) || o.Object["sops"] != nil })
	comesFirst := func(o *unstructured.Unstructured) bool {
		return o.GetKind() == kube.DefinitionKind || o.GetKind() == "Namespace"
	}
	send := func(ctx context.Context, o *unstructured.Unstructured) (applied *unstructured.Unstructured, err error) {
		err = b.API(ctx, func(client *kube.Client) (err error) {
			applied, err = client.ApplyAs(ctx, fieldManager, o)
			return err
		})
		if apierrors.IsNotFound(err) && o.GetLabels()[partOfLabel] != "flux" && !isFluxObject(o) {
			task.Logf("the cluster has no place yet for the %s %s, which is left to Flux", o.GetKind(), o.GetName())
			return o, nil
		} else if err != nil {
			err = fmt.Errorf("cannot apply the %s %s: %w", o.GetKind(), o.GetName(), err)
		}
		return applied, err
	}
	if err := task.Await(ctx, b.timeout, func(ctx context.Context) (waitingFor string, err error) {
		for _, o := range objects {
			if !comesFirst(o) {
				continue
			}
			if applied, err := send(ctx, o); err != nil {
				return "", err
			} else if o.GetKind() == kube.DefinitionKind && !kube.Established(applied) {
				waitingFor = "the CRDs"
			}
		}
		return waitingFor, nil
	}); err != nil {
		return err
	}
	for _, o := range slices.DeleteFunc(slices.Clone(objects), comesFirst) {
		if _, err := send(ctx, o); err != nil {
			return err
		}
	}
	task.Logf("applied %d objects", len(objects))
	return nil
}

func (b *bootstrap) componentsStep() run.Step {
	step := run.Step{Name: "components", Title: "Install Flux " + b.settings.version, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return b.apply(ctx, task, func(o *unstructured.Unstructured) bool { return !isFluxObject(o) })
	}}
	if b.live.settings != nil {
		step.Title, step.Disruptive = "Apply the controllers of Flux "+b.settings.version, b.live.bootstrapped() || !b.live.settings.equal(*b.built.settings())
	}
	step.Diff = "  " + strings.Join(b.settings.components, ", ") + "\n"
	return step
}

func (b *bootstrap) syncStep() run.Step {
	return run.Step{Name: "sync", Title: "Have Flux follow " + b.place.Path + " on " + b.place.Branch, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error { return b.apply(ctx, task, isFluxObject) }}
}

// pendingNetwork names what Flux's pods would lack, or is empty.
func (c Cluster) pendingNetwork(ctx context.Context) (what string) {
	if err := c.API(ctx, func(client *kube.Client) error {
		nodes, err := client.Nodes(ctx)
		if what = ""; err != nil {
			return err
		}
		dns, err := kube.Get(ctx, client.Typed().AppsV1().Deployments("kube-system").Get, "coredns")
		if !slices.ContainsFunc(nodes.Sorted(), func(n kube.Node) bool { return n.Ready }) {
			what = "a node that is Ready"
		} else if dns != nil && dns.Status.ReadyReplicas == 0 {
			what = "CoreDNS (" + troubleOf(ctx, client, dns) + ")"
		}
		return err
	}); err != nil {
		return "the API (" + err.Error() + ")"
	}
	return what
}

func (b *bootstrap) networkStep() run.Step {
	return b.waitStep("network", "Wait for the cluster's network", "nothing was pushed; with flannel off, set cilium_version, and see `"+b.Command("status")+"`", b.pendingNetwork)
}

func (b *bootstrap) waitStep(name, title, advice string, pending func(context.Context) string) run.Step {
	return run.Step{Name: name, Title: title, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		err := task.AwaitOrStop(ctx, b.timeout, func(ctx context.Context) (string, error) { return pending(ctx), nil })
		if _, late := errors.AsType[*run.DeadlineError](err); late {
			return fmt.Errorf("%w; %s", err, advice)
		}
		return err
	}}
}

func (b *bootstrap) controllersStep() run.Step {
	wanted := b.settings
	if built := b.built.settings(); built != nil {
		wanted = *built
	}
	advice := "check that the nodes can pull from " + wanted.registry + ", or set flux.registry; then apply again"
	return b.waitStep("controllers", "Wait for the controllers", advice, func(ctx context.Context) (what string) {
		if err := b.API(ctx, func(client *kube.Client) error {
			controllers, err := listControllers(ctx, client, b.live.namespace)
			what = ""
			for _, name := range wanted.components {
				i := slices.IndexFunc(controllers, func(d appsv1.Deployment) bool { return d.Name == name && d.Labels[versionLabel] == wanted.version })
				if i < 0 {
					what = name + " of Flux " + wanted.version
				} else if !kube.RolledOut(&controllers[i]) {
					what = name + " (" + troubleOf(ctx, client, &controllers[i]) + ")"
				}
				if what != "" {
					break
				}
			}
			return err
		}); err != nil {
			return "the API (" + err.Error() + ")"
		}
		return what
	})
}

// takeOverStep follows a change that Flux has made to itself. The old controllers reported that, and the new ones have yet to show that they work.
func (b *bootstrap) takeOverStep() run.Step {
	step := run.Step{Name: "take-over", Title: "Wait until Flux " + b.settings.version + " works as changed", Timeout: run.Unbounded}
	step.Do = func(ctx context.Context, task *run.Task) error {
		for _, wait := range []run.Step{b.controllersStep(), b.sourceStep(), b.rootStep()} {
			if err := wait.Do(ctx, task); err != nil {
				return err
			}
		}
		return nil
	}
	return step
}

// bootstrapObject is only the name of the GitRepository or the Kustomization.
func (b *bootstrap) bootstrapObject(k kind) *object {
	return &object{&unstructured.Unstructured{Object: map[string]any{"apiVersion": k.group + "/v1", "kind": k.name,
		"metadata": map[string]any{"namespace": b.live.namespace, "name": b.live.namespace}}}}
}

func (b *bootstrap) revisionOf(commit string) string { return b.place.Branch + "@sha1:" + commit }

// verdict is a judge's answer on an object that has failed.
func (b *bootstrap) verdict(o *object) (string, error) {
	if mayPass(o) {
		return o.withMessage(), nil
	}
	return "", fmt.Errorf("%s is not ready: %s; %s", o, o.message(), b.adviceFor(o))
}

func (b *bootstrap) sourceStep() run.Step {
	return run.Step{Name: "source", Title: "Wait until Flux has fetched the repository", Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		asked := map[string]bool{}
		return b.reconcile(ctx, task, b.bootstrapObject(gitRepository), b.timeout, func(ctx context.Context, source *object) (string, error) {
			if source.state() == report.FluxFailed {
				return b.verdict(source)
			}
			// Others may have pushed on top of our commit.
			if revision := source.revision(); !strings.HasSuffix(revision, b.revisionOf(b.tip)) && !asked[revision] {
				if refs, err := b.remote.List(ctx); err == nil {
					tip, _ := refs.Tip(b.place.Branch)
					b.tip, asked[revision] = tip, true
				}
			}
			if !strings.HasSuffix(source.revision(), b.revisionOf(b.tip)) {
				return fmt.Sprintf("%s to get from %s to %.8s", source, shortRevision(source.revision()), b.tip), nil
			}
			return "", nil
		})
	}}
}

func (b *bootstrap) rootStep() run.Step {
	return run.Step{Name: "kustomization", Title: "Wait until Flux has applied " + b.place.Path, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return b.reconcile(ctx, task, b.bootstrapObject(kustomization), b.timeout, func(ctx context.Context, root *object) (string, error) {
			source, err := b.reread(ctx, b.bootstrapObject(gitRepository))
			switch attempted := root.text("status", "lastAttemptedRevision"); {
			case err != nil || source == nil || attempted != source.revision() && !strings.HasSuffix(attempted, b.revisionOf(b.tip)):
				return root.withMessage(), nil
			case root.state() == report.FluxFailed:
				return b.verdict(root)
			}
			return "", nil
		})
	}}
}
