// Package run executes plans. It gives every operation the same ordering,
// limits, deadlines, cancellation, lock, masking and journal, and it knows
// nothing of what the steps do.
package run

import (
	"cmp"
	"context"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// defaultTimeout bounds a step that sets no deadline of its own.
const defaultTimeout = 10 * time.Minute

// Unbounded is the Timeout of a step that is made only of waits and calls
// that have deadlines of their own.
const Unbounded time.Duration = -1

// Step is one change to one node. Do checks that what the step was planned
// against still holds, and is safe to run twice.
type Step struct {
	// Name is unique within the stage and the node, and the same in every plan.
	Name       string
	Title      string
	Diff       string
	Disruptive bool
	// Deferred marks a step that plans others, and hands them to Task.Then.
	Deferred bool
	Timeout  time.Duration
	Do       func(context.Context, *Task) error
}

// Lane is the steps of one node in one phase. Its end is a safe point.
type Lane struct {
	Node string
	// Subject stands in for Node where the steps work on the cluster.
	Subject string
	Steps   []Step
	// Abandon, if set, tidies up after a step has failed or the lane was skipped.
	Abandon func(ctx context.Context, task *Task, cause error) error
}

// Phase is a set of lanes that may run side by side. It ends before the next starts.
type Phase struct {
	Stage string
	// Limit is how many lanes run at once; 0 means all.
	Limit int
	// NeedsAll leaves the phase out if a node has been skipped.
	NeedsAll bool
	// Retry lets the operator retry a step that failed, or skip its node.
	Retry bool
	Lanes []Lane
}

// Add appends a lane, unless it has no steps.
func (p *Phase) Add(node string, steps ...Step) {
	p.AddLane(Lane{Node: node, Steps: steps})
}

// AddLane is Add for a lane that is put together already.
func (p *Phase) AddLane(lane Lane) {
	if len(lane.Steps) > 0 {
		p.Lanes = append(p.Lanes, lane)
	}
}

func stepID(phase Phase, lane Lane, step Step) string {
	return phase.Stage + "/" + lane.name() + "/" + step.Name
}

func (l Lane) name() string { return cmp.Or(l.Node, l.Subject) }

// Describe lists the steps of the phases, so that what is shown is what runs.
func Describe(phases []Phase) []report.Step {
	steps := []report.Step{}
	for _, phase := range phases {
		for _, lane := range phase.Lanes {
			for _, step := range lane.Steps {
				steps = append(steps, report.Step{
					ID: stepID(phase, lane, step), Stage: phase.Stage, Node: lane.Node, Subject: lane.Subject,
					Title: step.Title, Diff: step.Diff, Disruptive: step.Disruptive, Deferred: step.Deferred,
				})
			}
		}
	}
	return steps
}
