package awx

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const crdTimeout = time.Minute

// planOperator downloads nothing for one that k3deck applied, and that still has its images.
func (p *install) planOperator(ctx context.Context) (_ []run.Step, ok bool) {
	live := p.live.operatorIn(p.namespace)
	var diff strings.Builder
	for _, i := range p.check.images {
		switch {
		case i.own == nil:
		case i.inCluster == nil && live == nil:
			fmt.Fprintf(&diff, "+ %s: %s\n", i.Role, i.pinned)
		case i.inCluster != nil && !sameImage(i.inCluster.Image, i.pinned.String()):
			fmt.Fprintf(&diff, "- %s: %s\n+ %[1]s: %[3]s\n", i.Role, i.inCluster.Image, i.pinned)
		}
	}
	if live != nil && live.base == p.release && diff.Len() == 0 && replicas(p.live.deployments[live]) > 0 && (p.found != nil || p.hasCRD(ctx)) {
		return nil, true
	}
	manifests := p.buildOperator(ctx)
	if manifests == nil || !p.guardOperator(live, manifests) {
		return nil, false
	}
	step := run.Step{Name: "operator", Title: "Install the operator " + p.release.String(), Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error { return p.applyOperator(ctx, task, manifests) }}
	if live != nil {
		step.Title, step.Disruptive = "Apply the operator "+p.release.String(), true
		fmt.Fprintf(&diff, "  its %d objects, the CRDs among them, become those of this release; none is deleted\n", len(manifests))
	} else {
		for _, manifest := range manifests {
			fmt.Fprintf(&diff, "+ %s %s\n", manifest.GetKind(), manifest.GetName())
		}
	}
	step.Diff = diff.String()
	return []run.Step{step}, true
}

func (p *install) hasCRD(ctx context.Context) bool {
	return p.API(ctx, func(client *kube.Client) error {
		return into(ctx, client.Dynamic().Resource(instances).Namespace(p.namespace).List, func(*unstructured.UnstructuredList) {})()
	}) == nil
}

func (p *install) guardOperator(live *operator, manifests []*unstructured.Unstructured) (ok bool) {
	at := p.variable.Get("operator_version").Position()
	for _, other := range p.live.setup.operators {
		if other != live && other.release() != p.release {
			p.findings.Add(report.Warning, "awx-shared-crds", "", "the operator %s in %s shares the CRDs, which become those of %s", other.release(), other.namespace, p.release).
				At(at).Fix("keep a cluster's operators at one release, as a field that the CRD lacks is dropped")
		}
	}
	if live == nil {
		return true
	}
	running, name := live.release(), p.live.deployments[live].Name
	switch {
	case running.project == p.release.project && older(p.release.version, running.version) && !running.neverReleased():
		p.findings.Add(report.Error, "awx-downgrade", "", "the operator in %s is at %s, and cannot go back to %s", p.namespace, running.version, p.release.version).
			At(at).Fix("set operator_version: %s", running.version)
	case running.project == ascender && p.release.project == ansible:
		p.findings.Add(report.Error, "wrong-operator", "", "Ascender's operator runs in %s, and the inventory would put the frozen ansible/awx-operator in its place", p.namespace).
			At(at).Fix("set operator: ascender")
	case !slices.ContainsFunc(manifests, func(m *unstructured.Unstructured) bool { return m.GetKind() == "Deployment" && m.GetName() == name }):
		p.findings.Add(report.Error, "awx-two-operators", "", "this release names its Deployment otherwise than %s, so two operators would run in %s", name, p.namespace).
			At(at).Fix("delete that Deployment alone, and plan again; AWX goes on running meanwhile")
	default:
		return true
	}
	return false
}

// applyOperator only adds and changes: to delete the old set would take the CRDs, and with them every instance.
// The Deployment, with its mark, comes last, so that a run that is cut short is done again.
func (p *install) applyOperator(ctx context.Context, task *run.Task, manifests []*unstructured.Unstructured) error {
	for _, manifest := range manifests {
		apply := func(ctx context.Context) (waitingFor string, err error) {
			var applied *unstructured.Unstructured
			err = p.API(ctx, func(client *kube.Client) (err error) {
				applied, err = client.Apply(ctx, kube.ResourceOf(manifest), manifest, false)
				return err
			})
			if err != nil || manifest.GetKind() != kube.DefinitionKind {
				return "", err
			}
			if !kube.Established(applied) {
				return "the CRD " + manifest.GetName(), nil
			}
			return "", nil
		}
		if err := task.Await(ctx, crdTimeout, apply); err != nil {
			return fmt.Errorf("cannot apply the %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
		}
	}
	task.Logf("applied %d objects", len(manifests))
	return nil
}
