package awx

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Stage is the name of this package's steps in a plan.
const Stage = "awx"

// The choices that this stage's findings offer.
var (
	Backup = report.Choice{ID: "backup-awx", Label: "make an AWXBackup first"}
	Record = report.Choice{ID: "record-images", Label: "write the digests into the inventory at the end"}
)

// Choices are the operator's.
type Choices struct {
	Backup, DropUnlisted bool
	// AfterOthers says that an earlier stage changes the cluster, and may bring what AWX needs.
	AfterOthers bool
}

// install decides what apply does to AWX.
type install struct {
	Cluster
	*Wanted
	choices  Choices
	findings *finding.List
	live     *Live
	check    *Check
	// declared is the inventory's object, and found the cluster's, or nil.
	declared *object
	found    *instance
	// manifest is the object with every image pinned.
	manifest *unstructured.Unstructured
	// edited is the object's resourceVersion after this run's edit. Until that changes, its conditions are about the spec before.
	edited string
}

// Planned is the stage's steps, with what the inventory could record.
type Planned struct {
	run.Planned
	check *Check
}

// resolve pins every image. It reports whether that went well.
func (c Cluster) resolve(ctx context.Context, w *Wanted, live *Live, platforms []string, choices Choices, findings *finding.List) (p *install, ok bool) {
	setup := w.Setup(live)
	if choices.DropUnlisted {
		setup = w.Setup(nil)
	}
	p = &install{Cluster: c, Wanted: w, choices: choices, findings: findings, live: live, check: Compare(setup, live), declared: setup.objects[0]}
	p.found = live.find(p.declared)
	own := slices.Clone(p.check.findings)
	for n := range own {
		if own[n].ID == "unknown-defaults" { // which cannot be pinned
			own[n].Severity = report.Error
		}
	}
	if !report.Blocked(own) {
		own = append(own, pinning{client: c.Registry, platforms: platforms, applying: true}.decide(ctx, p.check)...)
	}
	if *findings = append(*findings, own...); report.Blocked(own) {
		return p, false
	}
	spec := maps.Clone(p.declared.spec)
	for _, i := range p.check.images {
		if i.object != nil && i.pinned.Repository != "" {
			i.putInto(spec, i.pinned)
		}
	}
	// Through JSON, so that it has the types of an object that was read.
	data, err := json.Marshal(map[string]any{"apiVersion": instances.GroupVersion().String(), "kind": "AWX", "spec": spec,
		"metadata": map[string]any{"name": w.name, "namespace": w.namespace, "annotations": map[string]any{keptMark: strings.Join(p.declared.kept, ",")}}})
	if p.manifest = (&unstructured.Unstructured{}); err == nil {
		err = p.manifest.UnmarshalJSON(data)
	}
	if err != nil {
		p.declared.add(findings, report.Error, "awx-spec", "", "the spec cannot be sent: %v", err)
	}
	return p, err == nil
}

// pinned is zero for a role that does not run.
func (p *install) pinned(role string) registry.Ref {
	return cmp.Or(first(p.check.images, func(i *image) bool { return i.Role == role }), &image{}).pinned
}

// buildOperator also checks the spec against the CRD. The result is nil if either fails.
func (p *install) buildOperator(ctx context.Context) []*unstructured.Unstructured {
	manifests, err := p.operatorManifests(ctx, p.Wanted, p.pinned(roleOperator), p.pinned(roleProxy))
	if err != nil {
		p.findings.AddError(report.Error, "awx-source", "", err)
		return nil
	}
	before := len(*p.findings)
	if p.declared.checkSchema(manifests, p.findings); len(*p.findings) > before {
		return nil
	}
	return manifests
}

// Defer is Plan for a cluster whose API is not up yet. If it is a new one, the digests and the source are settled now.
func (c Cluster) Defer(ctx context.Context, w *Wanted, isNew bool, choices Choices, findings *finding.List) run.Phase {
	intent := fmt.Sprintf("+ the operator %s, and the instance %s/%s\n", w.release, w.namespace, w.name)
	if isNew {
		if p, ok := c.resolve(ctx, w, nil, nil, choices, findings); ok && p.buildOperator(ctx) != nil {
			for _, i := range p.check.images {
				if i.pinned.Repository != "" {
					intent += fmt.Sprintf("+ %s: %s\n", i.Role, i.pinned)
				}
			}
		}
	}
	choices.AfterOthers = true
	return run.Defer(Stage, Stage, "Plan AWX", intent, func(ctx context.Context) (run.Planned, []report.Finding) {
		var findings finding.List
		return c.Plan(ctx, w, choices, &findings).Planned, findings
	})
}

// Plan brings the operator and the instance in line. It deletes nothing.
func (c Cluster) Plan(ctx context.Context, w *Wanted, choices Choices, findings *finding.List) (planned Planned) {
	var live *Live
	var nodes kube.Nodes
	err := kube.Together(func() (err error) {
		live, err = c.Observe(ctx, w.namespace)
		return err
	}, func() (err error) {
		nodes, err = c.nodes(ctx)
		return err
	})
	if err != nil {
		findings.AddError(report.Error, "api", "", err)
		return planned
	}
	if manager := live.managerOf(w); manager != "" {
		findings.Add(report.Warning, "awx-managed", "", "%s manages AWX in %s, so it is left alone", manager, w.namespace).At(w.variable.Position()).
			Fix("change it through %s; `awx export` and `awx pin -f` write the files", manager)
		return planned
	}
	p, ok := c.resolve(ctx, w, live, Platforms(nodes), choices, findings)
	if !ok {
		return planned
	}
	steps, err := p.steps(ctx, nodes)
	if err != nil {
		p.declared.add(findings, report.Error, "awx", "", "%v", err)
	}
	phase := run.Phase{Stage: Stage}
	phase.AddLane(run.Lane{Subject: Stage, Steps: steps})
	return Planned{Planned: run.Planned{Phases: []run.Phase{phase}}, check: p.check}
}

// nodes is nil for a user who may not list them.
func (c Cluster) nodes(ctx context.Context) (nodes kube.Nodes, err error) {
	err = c.API(ctx, func(client *kube.Client) (err error) {
		nodes, err = client.Nodes(ctx)
		return err
	})
	if kube.Forbidden(err) {
		return nil, nil
	}
	return nodes, err
}

// managerOf names a controller that would undo k3deck's changes, or is empty.
func (l *Live) managerOf(w *Wanted) string {
	var objects []metav1.Object
	if in := l.find(&object{kind: "AWX", namespace: w.namespace, name: w.name}); in != nil {
		objects = append(objects, in.manifest)
	}
	if o := l.operatorIn(w.namespace); o != nil {
		objects = append(objects, l.deployments[o])
	}
	for _, object := range objects {
		switch labels, annotations := object.GetLabels(), object.GetAnnotations(); {
		case labels["kustomize.toolkit.fluxcd.io/name"] != "" || labels["helm.toolkit.fluxcd.io/name"] != "":
			return "Flux"
		case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
			return "Argo CD"
		case annotations["meta.helm.sh/release-name"] != "":
			return "Helm"
		case labels["olm.owner"] != "":
			return "OLM"
		}
	}
	return ""
}

func (p *install) steps(ctx context.Context, nodes kube.Nodes) (steps []run.Step, err error) {
	operatorSteps, ok := p.planOperator(ctx)
	if !ok {
		return nil, nil
	}
	var edit, password, needs []run.Step
	err = kube.Together(func() (err error) {
		edit, err = p.planObject(ctx, len(operatorSteps) > 0)
		return err
	}, func() (err error) {
		password, err = p.planPassword(ctx)
		return err
	})
	if err == nil && (len(edit) > 0 || p.found.pendingDatabase(nil) != "") {
		needs, err = p.preflight(ctx, nodes)
	}
	if err != nil {
		return nil, err
	}
	p.guard(len(edit) > 0 && edit[0].Disruptive)
	if len(operatorSteps) > 0 || p.live.pendingOperator(p.namespace) != "" {
		operatorSteps = append(operatorSteps, p.await("operator-ready", "Wait for the operator", func(live *Live, _ *instance) string { return live.pendingOperator(p.namespace) }))
	}
	// An operator backs up what it made itself.
	if backup := p.planBackup(); p.live.operatorIn(p.namespace) != nil {
		steps = slices.Concat(needs, backup, operatorSteps, password, edit)
	} else {
		steps = slices.Concat(needs, operatorSteps, backup, password, edit)
	}
	if len(steps) > 0 || p.found.failing() || p.pending(p.found) != "" {
		steps = append(steps, p.waits()...)
	}
	return steps, nil
}

// guard refuses what the operator would silently not do, or could not undo, and notes what is left as it is.
func (p *install) guard(specChanges bool) {
	for _, other := range p.live.instances {
		if _, ours := other.manifest.GetAnnotations()[keptMark]; ours && other != p.found {
			other.add(p.findings, report.Note, "awx-unlisted", "", "k3deck installed it, and the inventory no longer names it, so it is left alone").
				Fix("a new name or namespace makes a new, empty instance")
		}
	}
	if p.found == nil {
		return
	}
	if len(p.declared.kept) > 0 {
		p.declared.add(p.findings, report.Note, "awx-kept", "", "the cluster's object names %s, and the inventory does not, so that is kept", strings.Join(p.declared.kept, ", ")).
			Fix("`awx pin --write` records them").Offer(k3s.DropUnlisted)
	}
	app, running := p.pinned(roleApp), p.found.status("version")
	if was := p.inCluster(roleApp); was.Repository != "" && was.SameRepository(app) && was.Tag != app.Tag && exactVersion.MatchString(app.Tag) && older(app.Tag, cmp.Or(running, was.Tag)) {
		p.declared.add(p.findings, report.Error, "awx-downgrade", "image_version", "%s is older than the %s that has migrated the database, and AWX cannot go back", app.Tag, cmp.Or(running, was.Tag)).
			Fix("keep the version, or restore an AWXBackup into a new instance")
	}
	if frozen := p.declared.off("auto_upgrade") || p.found.off("auto_upgrade") && !p.declared.on("auto_upgrade"); frozen && specChanges && p.found.deployment("web") != nil {
		p.declared.add(p.findings, report.Error, "auto-upgrade-off", "auto_upgrade", "with auto_upgrade off, the operator would ignore this change").Fix("set spec.auto_upgrade: true for this run")
	}
}

// inCluster is zero if the cluster has no such image.
func (p *install) inCluster(role string) registry.Ref {
	if i := first(p.check.images, func(i *image) bool { return i.Role == role }); i != nil && i.inCluster != nil {
		return i.inCluster.declared
	}
	return registry.Ref{}
}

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
	if step.Disruptive = !reflect.DeepEqual(before, objectOf(after).spec); !step.Disruptive {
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
