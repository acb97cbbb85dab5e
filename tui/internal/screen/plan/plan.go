// Package plan is the screen that shows a plan and asks before it runs.
package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env     screen.Env
	tracker *live.Tracker
	request Request
	chosen  []report.Choice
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
	pager     widget.Reader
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

type keyMap struct{ run, choose, menu, diffs, again, back key.Binding }

func (m *Model) keys() keyMap {
	shown := m.plan != nil && !m.starting
	choose := widget.Bind("choose", "1", "2", "3", "4", "5", "6", "7", "8", "9")
	choose.SetHelp("1-9", "choose")
	return keyMap{
		run:    widget.When(shown && len(m.report.Steps) > 0 && m.plan.Refusal() == nil, widget.Bind("run", "enter")),
		choose: widget.When(shown && len(m.choices()) > 0, choose),
		menu:   widget.When(!m.starting && len(m.choices())+len(m.chosen) > 0, widget.Bind("all choices", "c")),
		diffs:  widget.When(shown && len(m.report.Steps) > 0, widget.Bind("diffs", "d")),
		again:  widget.When(!m.starting, widget.Bind("plan again", "ctrl+r")),
		back:   widget.When(!m.starting, screen.Back()),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return m.pager.Keys(keys.run, keys.choose, keys.menu, keys.back, keys.diffs, keys.again)
}

// Selection is the whole plan, or why there is none.
func (m *Model) Selection() []string {
	if m.err != nil {
		return strings.Split(m.err.Error(), "\n")
	} else if m.plan == nil {
		return nil
	}
	return m.draw(widget.Unwrapped)
}

// choicesMade has the options that the plan was asked for with, and the choices made since.
func (m *Model) choicesMade() []string { return slices.Concat(m.request.Options, ids(m.chosen)) }

func (m *Model) Info() screen.Info {
	title := cmp.Or(m.request.Title, "plan to "+widget.Operation(m.request.Operation))
	if len(m.report.Route) > 0 { // a channel has been looked up
		title = widget.PlanTitle(m.report)
	}
	return screen.Info{Name: "Plan", Cluster: m.request.Cluster, Title: title, Typing: m.pager.Typing()}
}

func (m *Model) Init() tea.Cmd {
	m.cancel()
	ctx, cancel := context.WithCancel(m.env.Ctx)
	m.cancel, m.plan, m.report, m.err, m.pager = cancel, nil, report.Plan{}, nil, widget.Reader{}
	m.attempt++
	attempt, chosen := m.attempt, ids(m.chosen)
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
			return screen.Next{Close: true, Open: LiveRun(m.env, m.tracker, msg.Run)}
		}
		m.plan, m.err, m.starting, m.pager = nil, msg.Err, false, widget.Reader{}
	case tea.KeyMsg:
		return m.press(msg)
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case m.pager.Search(msg):
	case key.Matches(msg, keys.run):
		return screen.Next{Dialog: m.confirmation()}
	case key.Matches(msg, keys.choose):
		for _, choice := range m.choices() {
			if slices.Index(m.numbered, choice.ID) == int(msg.Runes[0]-'1') {
				return m.toggle(choice)
			}
		}
	case key.Matches(msg, keys.menu):
		return screen.Next{Dialog: m.menu()}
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
