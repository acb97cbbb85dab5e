package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const prepareStage = "prepare"

var applyStages = []string{prepareStage, k3s.Stage, cilium.Stage, helm.Stage, awx.Stage, flux.Stage}

// ApplyRequest asks that a cluster be brought in line with its inventory.
type ApplyRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Limit is an Ansible pattern for the hosts that may be changed. All are observed.
	Limit string
	// Only names the stages to run: "prepare", "k3s", "cilium", "helm", "awx", "flux". Empty means all.
	Only []string
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
	// DropUnlisted removes the live k3s settings, Cilium values and AWX images that the inventory does not name.
	DropUnlisted bool
	// MendCiliumAPI points a live Cilium at the address of the API that every k3s node has.
	MendCiliumAPI bool
	// RemoveLeftovers also removes what releases with state absent leave behind, volumes included.
	RemoveLeftovers bool
	// RecoverReleases lists pending releases, as NAMESPACE/NAME, that nothing is at work on any more.
	RecoverReleases []string
	// BackupAWX makes an AWXBackup before AWX's application, database or operator changes.
	BackupAWX bool
	// RecordImages ends the run by writing the digests of AWX's images into the inventory.
	RecordImages bool
	// Prove ends the run by starting a pod, and removing it again.
	Prove bool

	// foundRunning names the nodes that init has described as they are.
	foundRunning []string
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *ApplyRequest) Choose(id string) {
	r.SkipUnreachable = r.SkipUnreachable || id == k3s.SkipUnreachable.ID
	r.DropUnlisted = r.DropUnlisted || id == k3s.DropUnlisted.ID
	r.MendCiliumAPI = r.MendCiliumAPI || id == cilium.MendAPI.ID
	r.RemoveLeftovers = r.RemoveLeftovers || id == helm.RemoveLeftovers.ID
	r.BackupAWX = r.BackupAWX || id == awx.Backup.ID
	r.RecordImages = r.RecordImages || id == awx.Record.ID
	r.RecoverReleases = chooseRecovery(r.RecoverReleases, id)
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
			return nil, s.cleanError(fmt.Errorf("there is no stage %q; the stages are %s", stage, strings.Join(applyStages, ", ")))
		}
	}
	if cluster := s.elsewhere(request.Cluster); cluster != nil {
		return s.planApplyElsewhere(ctx, cluster, request)
	}
	t, err := s.resolvedTarget(ctx, request.Cluster, request.Limit)
	var wanted addOns
	if err == nil {
		wanted, err = s.decodeAddOns(ctx, t, request)
	}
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
	d.keepRunning(request.foundRunning, s.commandLine("plan", t.Name))
	at := s.k3sSite(t, cluster, request.runs(k3s.Stage))
	if s.planAddOns(ctx, &d, at, wanted, request); request.Prove {
		d.phases = append(d.phases, at.proof())
	}
	d.noteSkippedFiles()
	return s.newPlan(ctx, d)
}

func (s *Session) planApplyElsewhere(ctx context.Context, cluster *inventory.Cluster, request ApplyRequest) (*Plan, error) {
	wanted, err := s.decodeAddOns(ctx, &target{Cluster: cluster}, request)
	if _, limitErr := cluster.Match(request.Limit); cmp.Or(limitErr, err) != nil {
		return nil, s.cleanError(cmp.Or(limitErr, err))
	}
	at, err := s.siteElsewhere(ctx, cluster)
	if err != nil {
		return nil, s.cleanError(err)
	}
	defer at.close()
	d := at.draft("apply")
	if s.planAddOns(ctx, &d, at, wanted, request); request.Prove {
		d.phases = append(d.phases, at.proof())
	}
	if d.changes() {
		d.findings.Add(report.Note, "api-address", "", "the cluster's API is at %s", at.lease.Client.Config().Host).At(cluster.Var("kubeconfig").Position())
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
	note := func(stage, node string, read func(...string) inventory.Value, names ...string) {
		for _, name := range names {
			value := read(name)
			file := value.Position().File
			if !changes[[2]string{stage, node}] || !value.SkippedByAnsible() || slices.Contains(variables[file], name) {
				continue
			}
			if variables[file] = append(variables[file], name); len(variables[file]) == 1 {
				files = append(files, file)
			}
		}
	}
	for _, host := range d.target.Nodes {
		note(prepareStage, host.Name, host.Var, node.Variables...)
		note(k3s.Stage, host.Name, host.Var, k3s.Variables(host.Role)...)
	}
	note(cilium.Stage, "", d.target.Var, cilium.Variables...)
	note(helm.Stage, "", d.target.Var, helm.Variable)
	note(awx.Stage, "", d.target.Var, awx.Variable)
	note(flux.Stage, "", d.target.Var, flux.Variable)
	for _, file := range files {
		d.findings = append(d.findings, report.Finding{
			ID: "skipped-by-ansible", Severity: report.Note, File: file,
			Message: "this plan takes " + strings.Join(variables[file], ", ") + " from a file that Ansible would not read for this cluster",
			Fix:     "check that it is meant to count",
		})
	}
}
