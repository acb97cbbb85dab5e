package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// draft is a plan while an operation puts it together.
type draft struct {
	operation string
	target    *target
	cluster   *k3s.Cluster
	phases    []run.Phase
	findings  finding.List
	losses    []string
	needsName bool
	noLock    bool
}

// Plan is an operation that is bound to the cluster as it was observed.
type Plan struct {
	session *Session
	cluster *k3s.Cluster
	phases  []run.Phase
	shown   report.Plan
	// readOnly is why nothing may be changed, or nil.
	readOnly error
	lock     *run.Lock
	started  atomic.Bool
}

func (s *Session) newPlan(ctx context.Context, d draft) (*Plan, error) {
	// Hosts that were cut off by a cancel would show as unreachable.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lock := &run.Lock{Servers: d.cluster.Servers(), Verify: d.cluster.Unchanged}
	if d.noLock {
		lock = nil
	}
	for _, m := range d.cluster.Members {
		for _, warning := range m.Route.Warnings {
			d.findings.Add(report.Warning, "ssh-option", m.Name, "%s", warning)
		}
	}
	return &Plan{session: s, cluster: d.cluster, phases: d.phases, lock: lock, readOnly: s.cleanError(s.refuseIfReadOnly(d.target.Cluster)), shown: s.cleanPlan(report.Plan{
		Cluster: d.target.Name, Operation: d.operation, Steps: run.Describe(d.phases),
		Findings: mergeRepeats(d.findings), Losses: d.losses, NeedsName: d.needsName,
	})}, nil
}

// mergeRepeats turns a finding that several nodes share, word for word, into one that names them.
func mergeRepeats(findings []report.Finding) []report.Finding {
	var merged []report.Finding
	var nodes [][]string
	index := map[string]int{}
	for _, f := range findings {
		key := fmt.Sprintln(f.ID, f.Severity, f.Message, f.Fix, f.File, f.Line)
		if _, seen := index[key]; !seen {
			index[key] = len(merged)
			merged, nodes = append(merged, f), append(nodes, nil)
		}
		nodes[index[key]] = append(nodes[index[key]], f.Node)
	}
	for i := range merged {
		if names := slices.Compact(nodes[i]); len(names) > 1 {
			merged[i].Node, merged[i].Nodes = names[0], names
		}
	}
	return merged
}

// Report describes the plan.
func (p *Plan) Report() report.Plan { return p.shown }

// Refusal says why the plan cannot be started, or is nil.
func (p *Plan) Refusal() error {
	if i := slices.IndexFunc(p.shown.Findings, func(f report.Finding) bool { return f.Severity == report.Error }); i >= 0 {
		f := p.shown.Findings[i]
		return fmt.Errorf("the plan is blocked, and nothing was changed: %s", strings.TrimPrefix(f.Place()+": "+f.Message, ": "))
	}
	if len(p.shown.Steps) == 0 {
		return nil
	}
	return p.readOnly
}

// Start takes the cluster's lock, checks that the hosts are still as they were
// observed, and runs the plan in the background. ctx bounds only the start.
// If the plan's NeedsName is set, confirmName must be the cluster's name.
func (p *Plan) Start(ctx context.Context, confirmName string) (*Run, error) {
	switch {
	case p.Refusal() != nil:
		return nil, p.Refusal()
	case len(p.shown.Steps) == 0:
		return nil, errors.New("the plan has nothing to do")
	case p.shown.NeedsName && confirmName != p.shown.Cluster:
		return nil, p.session.cleanError(fmt.Errorf("%q is not the cluster's name, %s; nothing was changed", confirmName, p.shown.Cluster))
	case p.started.Swap(true):
		return nil, errors.New("this plan was started already; plan again")
	}
	s := p.session
	started, err := run.Start(ctx, run.Config{
		Plan: p.shown, Phases: p.phases, Journals: s.journals, Clean: s.secrets.Clean, Attended: s.options.Ask != nil,
		Lock: p.lock, Finish: p.cluster.Close,
	})
	if err != nil {
		p.started.Store(false)
		return nil, s.cleanError(err)
	}
	return &Run{run: started}, nil
}

// Run is a plan in progress. It goes on whether or not anything watches it.
type Run struct{ run *run.Run }

// ID names the run in the history.
func (r *Run) ID() string { return r.run.ID }

// Next returns the events after the first n, and waits if there are none yet.
// It returns none once the run has ended or ctx is done.
func (r *Run) Next(ctx context.Context, n int) []report.Event { return r.run.Next(ctx, n) }

// Answer settles an open question with the ID of one of its choices.
func (r *Run) Answer(questionID, choiceID string) error { return r.run.Answer(questionID, choiceID) }

// Stop ends the run at the next safe point: nodes that have begun their steps finish them.
func (r *Run) Stop() { r.run.Stop() }

// Cancel ends the run now. A restart that a node has begun goes on there by itself.
func (r *Run) Cancel() { r.run.Cancel() }

// Wait blocks until the run has ended. It returns nil if every step was done.
func (r *Run) Wait() error { return r.run.Wait() }
