// Package plan is the screen that shows a plan and asks before it runs.
package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/run"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Request is an operation to plan.
type Request struct {
	Cluster, Operation, Limit string
	// Plan gets the IDs of the findings' choices that the user has made.
	Plan func(ctx context.Context, choices []string) (*ops.Plan, error)
}

// Model is the screen.
type Model struct {
	env     screen.Env
	tracker *live.Tracker
	request Request
	chosen  []string
	// numbered has every choice offered so far. Each keeps its digit, so that
	// a key pressed twice cannot make a second, different choice.
	numbered []string

	// attempt tells the newest planning from those it replaced.
	attempt int
	cancel  context.CancelFunc
	// plan is nil while planning, and after an error.
	plan     *ops.Plan
	report   report.Plan
	err      error
	starting bool

	hideDiffs bool
	pager     widget.Pager
	// lines is the drawn plan, kept because a large one is slow to wrap.
	lines      []string
	linesWidth int
}

type plannedMsg struct {
	screen  *Model
	attempt int
	plan    *ops.Plan
	err     error
}

// New returns the screen, which plans as soon as it is shown.
func New(env screen.Env, tracker *live.Tracker, request Request) *Model {
	return &Model{env: env, tracker: tracker, request: request, cancel: func() {}}
}

type keyMap struct{ run, choose, diffs, again, back key.Binding }

func (m *Model) keys() keyMap {
	shown := m.plan != nil && !m.starting
	choose := widget.Bind("choose", "1", "2", "3", "4", "5", "6", "7", "8", "9")
	choose.SetHelp("1-9", "choose")
	return keyMap{
		run:    widget.When(shown && len(m.report.Steps) > 0 && m.plan.Refusal() == nil, widget.Bind("run", "enter")),
		choose: widget.When(shown && len(m.choices()) > 0, choose),
		diffs:  widget.When(shown && len(m.report.Steps) > 0, widget.Bind("diffs", "d")),
		again:  widget.When(!m.starting, widget.Bind("plan again", "ctrl+r")),
		back:   widget.When(!m.starting, screen.Back()),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.run, keys.choose, keys.back, keys.diffs, keys.again}, m.pager.Keys()...)
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Plan", Cluster: m.request.Cluster, Title: "plan to " + m.request.Operation}
}

func (m *Model) Init() tea.Cmd {
	m.cancel()
	ctx, cancel := context.WithCancel(m.env.Ctx)
	m.cancel, m.plan, m.report, m.err, m.pager = cancel, nil, report.Plan{}, nil, widget.Pager{}
	m.attempt++
	attempt, chosen := m.attempt, slices.Clone(m.chosen)
	return func() tea.Msg {
		plan, err := m.request.Plan(ctx, chosen)
		return plannedMsg{m, attempt, plan, err}
	}
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case plannedMsg:
		if msg.screen == m && msg.attempt == m.attempt {
			if m.err, m.lines = msg.err, nil; msg.err == nil {
				m.plan, m.report = msg.plan, msg.plan.Report()
				m.numberChoices()
			}
		}
	case live.StartedMsg:
		if msg.Plan != m.plan {
			break
		}
		if msg.Err == nil {
			return screen.Next{Close: true, Open: run.Live(m.env, msg.Run)}
		}
		m.plan, m.err, m.starting, m.pager = nil, msg.Err, false, widget.Pager{}
	case tea.KeyMsg:
		return m.press(msg)
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.run):
		return screen.Next{Dialog: m.confirmation()}
	case key.Matches(msg, keys.choose):
		if i := int(msg.Runes[0] - '1'); i < len(m.numbered) && slices.Contains(m.choices(), m.numbered[i]) {
			m.chosen = append(m.chosen, m.numbered[i])
			return screen.Next{Cmd: m.Init()}
		}
	case key.Matches(msg, keys.diffs):
		m.hideDiffs, m.lines = !m.hideDiffs, nil
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, keys.back):
		m.cancel()
		return screen.Next{Close: true}
	default:
		m.pager.Press(msg)
	}
	return screen.Next{}
}

// choices lists the IDs that this plan offers. Several findings may offer the same one.
func (m *Model) choices() []string {
	var ids []string
	for _, finding := range m.report.Findings {
		for _, choice := range finding.Choices {
			ids = append(ids, choice.ID)
		}
	}
	return ids
}

func (m *Model) numberChoices() {
	for _, id := range m.choices() {
		if !slices.Contains(m.numbered, id) {
			m.numbered = append(m.numbered, id)
		}
	}
}

func (m *Model) choiceKey(choice report.Choice) string {
	return fmt.Sprintf("press %d:", slices.Index(m.numbered, choice.ID)+1)
}
