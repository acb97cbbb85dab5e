package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// repeats has the operations that only do what is left when they are run again.
var repeats = map[string]string{"apply": "apply", "destroy": "destroy", "drain": "node drain", "remove": "node remove", "restore": "snapshot restore"}

// draft is a plan while an operation puts it together.
type draft struct {
	operation string
	target    *target
	// cluster is nil for one that was made elsewhere, which has a lease for its lock.
	cluster   *k3s.Cluster
	lease     *kube.Lease
	phases    []run.Phase
	findings  finding.List
	losses    []string
	needsName bool
	route     []report.Hop
	aftermath func(context.Context) string
	noLock    bool
}

// Plan is an operation that is bound to the cluster as it was observed.
type Plan struct {
	session *Session
	hangUp  func()
	phases  []run.Phase
	shown   report.Plan
	// readOnly is why nothing may be changed, or nil.
	readOnly  error
	lock      *run.Lock
	aftermath func(context.Context) string
	started   atomic.Bool
}

func (s *Session) newPlan(ctx context.Context, d draft) (*Plan, error) {
	// Hosts that were cut off by a cancel would show as unreachable.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var lock *run.Lock
	var hangUp func()
	if d.cluster == nil {
		lock, hangUp = &run.Lock{Servers: map[string]run.Keeper{"its API": d.lease}}, d.lease.Client.Close
	} else {
		lock, hangUp = &run.Lock{Servers: run.OnHosts(d.cluster.Servers()), Verify: d.cluster.Unchanged}, d.cluster.Close
		for _, m := range d.cluster.Members {
			for _, warning := range m.Route.Warnings {
				d.findings.Add(report.Warning, "ssh-option", m.Name, "%s", warning)
			}
		}
	}
	if d.noLock {
		lock = nil
	}
	return &Plan{session: s, hangUp: hangUp, phases: d.phases, lock: lock, aftermath: d.aftermath, readOnly: s.cleanError(s.refuseIfReadOnly(d.target.Cluster)), shown: s.cleanPlan(report.Plan{
		Cluster: d.target.Name, Operation: d.operation, Steps: run.Describe(d.phases),
		Findings: mergeRepeats(d.findings), Losses: d.losses, NeedsName: d.needsName, Route: d.route,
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
		Lock: p.lock, Finish: p.hangUp, Aftermath: p.aftermath, Repeat: repeats[p.shown.Operation],
		Attachable: !s.Simulated(), Hindrance: s.agentGone, UseAgent: s.useAgent,
	})
	if err != nil {
		p.started.Store(false)
		return nil, s.cleanError(err)
	}
	return &Run{id: started.ID, plan: p.shown, run: started}, nil
}

// commandLine spells a command that reads the same inventory, ready to be pasted.
func (s *Session) commandLine(args ...string) string {
	if s.Simulated() {
		return "k3deck demo " + shellquote.Join(args...)
	}
	if s.options.Kubeconfig != "" {
		args = append(args, "--kubeconfig", s.options.Kubeconfig)
	}
	if s.login != nil {
		args = append(args, "--context", s.login.Context)
	}
	for _, source := range s.options.Inventory.Sources {
		args = append(args, "-i", source)
	}
	return "k3deck " + shellquote.Join(args...)
}
