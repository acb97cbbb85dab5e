package awx

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// planObject has the API server say what would become of the AWX object, as that knows the defaults and whose each field is.
func (p *install) planObject(ctx context.Context, operatorChanges bool) ([]run.Step, error) {
	var before map[string]any
	after := p.manifest
	if p.found != nil {
		if before = p.found.spec; p.found.kind != "AWX" {
			return nil, fmt.Errorf("the cluster has it as the kind %s, and k3deck installs only the kind AWX; check and pin its files with -f", p.found.kind)
		}
	}
	if p.found != nil || !operatorChanges { // the CRD is there
		err := p.API(ctx, func(client *kube.Client) (err error) {
			after, err = client.Apply(ctx, instances, p.manifest, true)
			return err
		})
		if err != nil && !operatorChanges {
			return nil, fmt.Errorf("the API server refuses it: %w", err)
		} else if err != nil { // it was checked against the CRD that is to come
			after = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any(helm.Values(before).Merge(objectOf(p.manifest).spec))}}
		}
	}
	step := run.Step{Name: "instance", Title: "Create the instance " + p.declared.id(), Do: p.applyObject}
	if p.found == nil {
		step.Diff = helm.DiffValues("spec", nil, objectOf(p.manifest).spec, p.Cluster.Secrets)
		return []run.Step{step}, nil
	}
	step.Title, step.Diff = "Change the instance "+p.declared.id(), helm.DiffValues("spec", before, objectOf(after).spec, p.Cluster.Secrets)
	for _, key := range sortedKeys(helm.Values(before).Merge(objectOf(after).spec)) {
		if !reflect.DeepEqual(before[key], objectOf(after).spec[key]) {
			p.changed = append(p.changed, key)
		}
	}
	if step.Disruptive = len(p.changed) > 0; !step.Disruptive {
		// Without its mark, k3deck would later take its own pins for somebody else's choice.
		if mark, marked := p.found.manifest.GetAnnotations()[keptMark]; marked && mark == p.manifest.GetAnnotations()[keptMark] {
			return nil, nil
		}
		step.Title = "Mark the instance " + p.declared.id() + " as the inventory's"
	}
	return []run.Step{step}, nil
}

func (p *install) applyObject(ctx context.Context, _ *run.Task) error {
	var now *unstructured.Unstructured
	err := p.API(ctx, func(client *kube.Client) (err error) {
		now, err = client.Object(ctx, instances, p.namespace, p.name)
		return err
	})
	if err != nil {
		return err
	}
	if (now == nil) != (p.found == nil) || now != nil && (now.GetUID() != p.found.manifest.GetUID() || now.GetGeneration() != p.found.manifest.GetGeneration()) {
		return fmt.Errorf("%s has changed since the plan was made; plan again", p.declared.id())
	}
	return p.API(ctx, func(client *kube.Client) error {
		applied, err := client.Apply(ctx, instances, p.manifest, false)
		if err == nil && (now == nil || applied.GetGeneration() != now.GetGeneration()) {
			p.edited = applied.GetResourceVersion()
		}
		return err
	})
}
