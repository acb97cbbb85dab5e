package run

import "github.com/k3deck/k3deck/ops/report"

// Then has the phases run after the one that this step is in. It is how a
// deferred step hands over what it has planned.
func (t *Task) Then(phases []Phase) {
	steps := Describe(phases)
	t.run.record(func() { t.run.added, t.run.steps = append(t.run.added, phases...), t.run.steps+len(steps) })
	for _, step := range steps {
		t.run.emit(report.Event{Stage: step.Stage, Node: step.Node, Subject: step.Subject, Step: step.ID, State: report.Pending, Text: step.Title})
	}
}

// Part is one node's share of a step that works on the whole cluster, shown in
// that node's pane. Only the step's own goroutine may use it.
type Part struct {
	task  *Task
	title string
	state report.State
}

// Part announces a node's share of the step.
func (t *Task) Part(node, name, title string) *Part {
	p := &Part{task: &Task{run: t.run, stage: t.stage, node: node, step: t.stage + "/" + node + "/" + name}, title: title}
	p.set(report.Pending, title)
	return p
}

func (p *Part) set(state report.State, text string) {
	if p.state != state && !p.state.Ended() {
		p.state = state
		p.task.emit(state, text)
	}
}

// ShowWaiting starts the part, if need be, and says what it waits for.
func (p *Part) ShowWaiting(what string) {
	if p.set(report.Running, p.title); !p.state.Ended() {
		p.task.ShowWaiting(what)
	}
}

// Done ends the part well. Only then does it count among the run's steps, as one that is left out fails nothing.
func (p *Part) Done() {
	p.set(report.Running, p.title)
	p.set(report.Done, p.title)
	p.task.run.record(func() { p.task.run.steps, p.task.run.stepsDone = p.task.run.steps+1, p.task.run.stepsDone+1 })
}

// Abort ends a part that is still open: as failed if it had begun, or else as skipped.
func (p *Part) Abort() {
	if p.state == report.Running {
		p.set(report.Failed, "gave up waiting for "+p.task.waiting)
	}
	p.set(report.Skipped, p.title+": skipped")
}
