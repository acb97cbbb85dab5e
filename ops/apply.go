package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const prepareStage = "prepare"

var applyStages = []string{prepareStage, k3s.Stage}

// ApplyRequest asks that a cluster be brought in line with its inventory.
type ApplyRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Limit is an Ansible pattern for the hosts that may be changed. All are observed.
	Limit string
	// Only names the stages to run: "prepare", "k3s". Empty means all.
	Only []string
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
	// DropUnlisted removes the live k3s settings that the inventory does not name.
	DropUnlisted bool
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *ApplyRequest) Choose(id string) {
	r.SkipUnreachable = r.SkipUnreachable || id == k3s.SkipUnreachable.ID
	r.DropUnlisted = r.DropUnlisted || id == k3s.DropUnlisted.ID
}

func (r ApplyRequest) runs(stage string) bool {
	return len(r.Only) == 0 || slices.Contains(r.Only, stage)
}

// PlanApply observes the cluster and plans what it lacks. It changes nothing.
// Trouble on the hosts is in the plan's findings; an error is a fault in the
// request or the inventory.
func (s *Session) PlanApply(ctx context.Context, request ApplyRequest) (*Plan, error) {
	for _, stage := range request.Only {
		if !slices.Contains(applyStages, stage) {
			return nil, s.cleanError(fmt.Errorf("there is no stage %q; the stages are %s", stage, strings.Join(applyStages, " and ")))
		}
	}
	t, err := s.resolvedTarget(ctx, request.Cluster, request.Limit)
	if err != nil {
		return nil, s.cleanError(err)
	}
	cluster := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer cluster.Close()

	d := draft{operation: "apply", target: t, cluster: cluster}
	options := k3s.Options{SkipUnreachable: request.SkipUnreachable, DropUnlisted: request.DropUnlisted}
	cluster.Check(options, &d.findings)
	cluster.PreflightHosts(&d.findings)
	if request.runs(prepareStage) {
		d.phases = append(d.phases, prepare(cluster, &d.findings))
	}
	if request.runs(k3s.Stage) {
		d.phases = append(d.phases, cluster.PlanApply(ctx, t.source, options, &d.findings)...)
	}
	d.noteSkippedFiles()
	return s.newPlan(ctx, d)
}

func prepare(cluster *k3s.Cluster, findings *finding.List) run.Phase {
	phase := run.Phase{Stage: prepareStage, Limit: 50}
	for _, m := range cluster.Members {
		if m.Changeable() {
			phase.Add(m.Name, m.Prepare(m.Wanted.Proxies(), findings)...)
		}
	}
	return phase
}

// noteSkippedFiles says when a change may come from a file that a playbook
// never read: the operator may not expect it to count.
func (d *draft) noteSkippedFiles() {
	changes := map[[2]string]bool{}
	for _, step := range run.Describe(d.phases) {
		changes[[2]string{step.Stage, step.Node}] = true
	}
	var files []string
	variables := map[string][]string{}
	for _, host := range d.target.Nodes {
		for i, names := range [][]string{node.Variables, k3s.Variables(host.Role)} {
			for _, name := range names {
				value := host.Var(name)
				file := value.Position().File
				if !changes[[2]string{applyStages[i], host.Name}] || !value.SkippedByAnsible() || slices.Contains(variables[file], name) {
					continue
				}
				if variables[file] = append(variables[file], name); len(variables[file]) == 1 {
					files = append(files, file)
				}
			}
		}
	}
	for _, file := range files {
		d.findings = append(d.findings, report.Finding{
			ID: "skipped-by-ansible", Severity: report.Note, File: file,
			Message: "this plan takes " + strings.Join(variables[file], ", ") + " from a file that Ansible would not read for this cluster",
			Fix:     "check that it is meant to count",
		})
	}
}
