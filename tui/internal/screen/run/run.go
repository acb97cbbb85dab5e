// Package run is the screen of a run, live or past: one pane a node,
// and one for each subject that is no node, such as a Helm release.
package run

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/kubeconfig"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	// Restore, if set, opens the plan to go back to a snapshot.
	Restore func(cluster, snapshot string) screen.Screen

	env      screen.Env
	progress *report.Progress
	// live is nil for a run that was read from its journal.
	live *live.Run
	// hasHosts says that there is a server to fetch a kubeconfig from.
	hasHosts bool
	// onNodes says that the run's safe points are the ends of nodes' steps.
	onNodes bool

	filter widget.Filter
	// picked is the node that the user moved to. Until then the first pane has the cursor.
	picked *report.NodeProgress
	// grid is the layout of the last frame, which is what a key refers to.
	grid grid
}

// Live shows a run that is followed.
func Live(env screen.Env, run *live.Run) *Model {
	plan := run.Progress.Plan
	hasHosts := slices.ContainsFunc(env.Session.Clusters(), func(c report.Cluster) bool { return c.Name == plan.Cluster && len(c.Nodes) > 0 })
	return &Model{env: env, progress: run.Progress, live: run, hasHosts: hasHosts, onNodes: len(plan.Nodes()) > 0}
}

// Past shows a run from its journal.
func Past(env screen.Env, journal report.Journal) *Model {
	progress := report.NewProgress(journal.Plan)
	for _, event := range journal.Events {
		progress.Apply(event)
	}
	return &Model{env: env, progress: progress}
}

type keyMap struct {
	pause, pauseStep, resume, stop, cancel                            key.Binding
	zoom, copyKey, outcome, restore, kubeconfig, next, previous, back key.Binding
}

func (m *Model) keys() keyMap {
	state := m.progress.State
	going := m.live != nil && !state.Ended()
	return keyMap{
		zoom:       widget.When(m.selected() != nil, widget.Bind("zoom", "enter")),
		copyKey:    copyKey(m.progress),
		pause:      widget.When(going && state == report.Running && m.onNodes, widget.Bind("pause after this node", "p")),
		pauseStep:  widget.When(going && state == report.Running && !m.onNodes, widget.Bind("pause at a safe point", "p")),
		resume:     widget.When(going && state == report.Paused, widget.Bind("resume", "p")),
		outcome:    widget.When(state.Ended(), widget.Bind("outcome", "o")),
		restore:    widget.When(m.Restore != nil && m.wayBack() != "", widget.Bind("restore", "R")),
		stop:       widget.When(going && state != report.Stopping, widget.Bind("stop", "x")),
		cancel:     widget.When(going && state == report.Stopping, widget.Bind("stop now", "x")),
		kubeconfig: widget.When(m.applied() && m.hasHosts, kubeconfig.Key()),
		next:       widget.Bind("next pane", "tab", "right"),
		previous:   widget.Bind("previous pane", "shift+tab", "left"),
		back:       widget.When(!m.filter.Active(), screen.Back()),
	}
}

func copyKey(progress *report.Progress) key.Binding {
	return widget.When(widget.KeyRequestOf(progress).Key != "", screen.CopyKey())
}

func copyDeployKey(env screen.Env, progress *report.Progress) screen.Next {
	request := widget.KeyRequestOf(progress)
	return screen.Next{Cmd: screen.Copy(env, request.Text, request.Key)}
}

func (m *Model) applied() bool {
	return m.live != nil && m.progress.State == report.Done && m.progress.Plan.Operation == "apply"
}

func (m *Model) Keys() []key.Binding {
	if m.filter.Typing {
		return m.filter.Keys()
	}
	keys := m.keys()
	return slices.Concat([]key.Binding{keys.copyKey, keys.kubeconfig, keys.zoom, keys.pause, keys.pauseStep, keys.resume, keys.stop, keys.cancel, keys.outcome, keys.restore, keys.back, keys.next},
		m.filter.Keys(), []key.Binding{keys.previous}, widget.NewMotion().Keys())
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Run", Cluster: m.progress.Plan.Cluster, Title: widget.PlanTitle(m.progress.Plan), Typing: m.filter.Typing}
}

func (m *Model) Init() tea.Cmd { return nil }

func (m *Model) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok || m.filter.Press(press) {
		return screen.Next{}
	}
	nodes := m.grid.nodes
	switch keys := m.keys(); {
	case key.Matches(press, keys.back):
		return screen.Next{Close: true}
	case key.Matches(press, keys.zoom):
		return screen.Next{Open: newZoom(m.env, m.progress, m.selected())}
	case key.Matches(press, keys.copyKey):
		return copyDeployKey(m.env, m.progress)
	case key.Matches(press, keys.pause, keys.pauseStep):
		return screen.Next{Cmd: live.Order(m.live.Pause)}
	case key.Matches(press, keys.resume):
		return screen.Next{Cmd: live.Order(m.live.Resume)}
	case key.Matches(press, keys.outcome):
		return screen.Next{Open: m.outcome()}
	case key.Matches(press, keys.restore):
		return screen.Next{Open: m.Restore(m.progress.Plan.Cluster, m.wayBack())}
	case key.Matches(press, keys.stop):
		return m.ask("Stop at the next safe point", "A node or release that is being changed finishes its steps, and no other starts.", m.live.Stop)
	case key.Matches(press, keys.cancel):
		return m.ask("Stop now", "Steps that are running are cut short, which can leave a node or release half changed.", m.live.Cancel)
	case key.Matches(press, keys.kubeconfig):
		return screen.Next{Open: kubeconfig.New(m.env, m.progress.Plan.Cluster)}
	case len(nodes) == 0:
	case key.Matches(press, keys.next):
		m.picked = nodes[(m.cursor()+1)%len(nodes)]
	case key.Matches(press, keys.previous):
		m.picked = nodes[(m.cursor()+len(nodes)-1)%len(nodes)]
	case key.Matches(press, widget.NewMotion().Keys()...):
		columns := m.grid.columns
		row := widget.NewMotion().Move(press, m.cursor()/columns, m.grid.rows, (len(nodes)-1)/columns)
		m.picked = nodes[min(row*columns+m.cursor()%columns, len(nodes)-1)]
	}
	return screen.Next{}
}

// Selection is the log of the selected pane.
func (m *Model) Selection() []string {
	if m.selected() == nil {
		return nil
	}
	return newZoom(m.env, m.progress, m.selected()).Selection()
}

func (m *Model) cursor() int { return max(0, slices.Index(m.grid.nodes, m.picked)) }

func (m *Model) selected() *report.NodeProgress {
	if len(m.grid.nodes) == 0 {
		return nil
	}
	return m.grid.nodes[m.cursor()]
}

func (m *Model) ask(title, effect string, act func()) screen.Next {
	text := effect + " To finish later, plan it again."
	return screen.Next{Dialog: &dialog.Confirm{
		Look: m.env.Look, Title: title,
		Body: func(width int) []string { return widget.Wrap(text, width) },
		Then: func(string) screen.Next { return screen.Next{Cmd: live.Order(act)} },
	}}
}
