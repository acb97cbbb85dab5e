package report

import (
	"slices"
	"strings"
	"time"
)

// maxLogLines bounds what Progress keeps of one node. The journal has the rest.
const maxLogLines = 5000

// Progress is the state of a run, built from its plan and its events. Panes,
// text output and the history all read this one reduction.
type Progress struct {
	Plan           Plan
	Run            string
	State          State
	Started, Ended time.Time
	// Text is what the run last said of itself.
	Text  string
	Nodes []*NodeProgress
	// Questions holds the questions that are still open, oldest first.
	Questions []Question

	byName map[string]*NodeProgress
}

// NodeProgress is one node's share of a run, or one subject's.
type NodeProgress struct {
	Name           string
	Steps          []StepProgress
	Started, Ended time.Time
	// Waiting says what the running step is waiting for.
	Waiting string
	Log     []LogLine
}

// StepProgress is a planned step and how far it has come.
type StepProgress struct {
	Step
	State          State
	Started, Ended time.Time
}

// LogLine is one line of a node's pane. State tells which kind of event made it.
type LogLine struct {
	Time  time.Time
	State State
	Text  string
}

// NewProgress returns the state of a run that has not started.
func NewProgress(plan Plan) *Progress {
	p := &Progress{Plan: plan, State: Pending, byName: map[string]*NodeProgress{}}
	for _, step := range plan.Steps {
		node := p.node(step.Lane())
		node.Steps = append(node.Steps, StepProgress{Step: step, State: Pending})
	}
	return p
}

func (p *Progress) node(name string) *NodeProgress {
	if p.byName[name] == nil {
		p.byName[name] = &NodeProgress{Name: name}
		p.Nodes = append(p.Nodes, p.byName[name])
	}
	return p.byName[name]
}

// Apply adds one event. Events of an unknown state are kept as log lines.
func (p *Progress) Apply(e Event) {
	p.Run = e.Run
	if e.Question != nil {
		p.Questions = slices.DeleteFunc(p.Questions, func(q Question) bool { return q.ID == e.Question.ID })
		if e.State == Asked {
			p.Questions = append(p.Questions, *e.Question)
		}
	}
	if e.Step == "" {
		p.applyToRun(e)
		return
	}
	p.node(e.Lane()).apply(e)
}

func (p *Progress) applyToRun(e Event) {
	p.Text = e.Text
	switch {
	case e.State == Running && p.Started.IsZero():
		p.State, p.Started = Running, e.Time
	case e.State == Running, e.State == Stopping, e.State == Paused:
		p.State = e.State
	case e.State.Ended():
		p.State, p.Ended, p.Questions = e.State, e.Time, nil
		for _, node := range p.Nodes {
			node.close(e.Time)
		}
	}
}

// StepsDone counts the steps that have succeeded, and all steps.
func (p *Progress) StepsDone() (done, total int) {
	for _, node := range p.Nodes {
		done += node.StepsDone()
		total += len(node.Steps)
	}
	return done, total
}

func (n *NodeProgress) apply(e Event) {
	i := slices.IndexFunc(n.Steps, func(s StepProgress) bool { return s.ID == e.Step })
	if i < 0 {
		i = len(n.Steps)
		n.Steps = append(n.Steps, StepProgress{Step: Step{ID: e.Step, Stage: e.Stage, Node: e.Node, Subject: e.Subject, Title: e.Text}, State: Pending})
	}
	step := &n.Steps[i]
	switch {
	case e.State == Pending:
		step.State = Pending
		return
	case e.State == Running:
		step.State, step.Started = Running, e.Time
		if n.Started.IsZero() {
			n.Started = e.Time
		}
	case e.State == Waiting:
		n.Waiting = e.Text
	case e.State.Ended():
		step.State, step.Ended, n.Ended, n.Waiting = e.State, e.Time, e.Time, ""
	}
	for line := range strings.SplitSeq(e.Text, "\n") {
		n.Log = append(n.Log, LogLine{Time: e.Time, State: e.State, Text: line})
	}
	if len(n.Log) > maxLogLines {
		n.Log = slices.Delete(n.Log, 0, len(n.Log)-maxLogLines*9/10)
	}
}

// close settles the steps that an ended run left open.
func (n *NodeProgress) close(at time.Time) {
	n.Waiting = ""
	for i := range n.Steps {
		switch step := &n.Steps[i]; step.State {
		case Pending:
			step.State = Skipped
		case Running:
			step.State, step.Ended, n.Ended = Interrupted, at, at
		}
	}
}

// StepsDone counts the node's steps that have succeeded.
func (n *NodeProgress) StepsDone() int {
	done := 0
	for _, step := range n.Steps {
		if step.State == Done {
			done++
		}
	}
	return done
}

// State is the state of the node's first step that is not done.
func (n *NodeProgress) State() State {
	for _, step := range n.Steps {
		if step.State != Done {
			return step.State
		}
	}
	return Done
}
