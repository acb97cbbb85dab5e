package awx

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/finding"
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
	// changed lists the keys of the spec that this run changes.
	changed []string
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
	if live != nil {
		c.readDatabase(ctx, setup.objects[0], live)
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

// readDatabase tells from its Secret whether a database that the cluster's object does not have yet is external. If it cannot, the preflight says so.
func (c Cluster) readDatabase(ctx context.Context, o *object, live *Live) {
	named := o.text("postgres_configuration_secret")
	if in := live.find(o); in != nil && (named == "" || named == in.text("postgres_configuration_secret")) {
		return
	}
	if found, _ := c.secret(ctx, o.namespace, cmp.Or(named, o.name+"-postgres-configuration")); found != nil {
		o.externalDatabase = new(string(found.Data["type"]) != "managed")
	}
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
			Fix("change it through %s; `k3deck awx export` and `k3deck awx pin -f` write the files", manager)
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
	p.guard()
	if len(operatorSteps) > 0 || p.live.pendingOperator(p.namespace) != "" {
		operatorSteps = append(operatorSteps, p.await("operator-ready", "Wait for the operator", func(live *Live, _ *instance) string { return live.pendingOperator(p.namespace) }))
	}
	// An operator backs up what it made itself.
	backup, err := p.planBackup(ctx)
	if err != nil {
		return nil, err
	}
	if p.live.operatorIn(p.namespace) != nil {
		steps = slices.Concat(needs, backup, operatorSteps, password, edit)
	} else {
		steps = slices.Concat(needs, operatorSteps, backup, password, edit)
	}
	if len(steps) > 0 || p.found.failing() || p.pending(p.found) != "" {
		steps = append(steps, p.waits()...)
	}
	return steps, nil
}
