package dialog

import (
	"fmt"
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// quietTime is how long the keyboard must rest before a question that
// interrupted the user takes keys, which until then were meant for something else.
const quietTime = 400 * time.Millisecond

// Question asks for one of several choices, or for typed text.
type Question struct {
	Look  widget.Look
	Title string
	report.Question
	// Answer gets the ID of the choice, or the text.
	Answer func(string) tea.Cmd
	// Decline, if set, is called when the question is closed with no answer.
	Decline func()
	// Gone is set on a question that interrupts the user, and is closed when
	// the question needs no answer any more.
	Gone <-chan struct{}

	cursor  int
	input   widget.Input
	ready   bool
	ignored int
}

type quietMsg struct {
	question *Question
	ignored  int
}

type goneMsg struct{ question *Question }

type questionKeys struct{ answer, decline, next, previous key.Binding }

func (q *Question) keys() questionKeys {
	choosing := q.ready && len(q.Choices) > 0
	return questionKeys{
		answer:   widget.When(q.ready, widget.Bind("answer", "enter")),
		decline:  widget.When(q.ready, widget.Bind("decline", "esc")),
		next:     widget.When(choosing, widget.Bind("next choice", "j", "down")),
		previous: widget.When(choosing, widget.Bind("previous choice", "k", "up")),
	}
}

func (q *Question) Info() screen.Info { return screen.Info{Name: "Question", Typing: true} }

func (q *Question) Keys() []key.Binding {
	keys := q.keys()
	return []key.Binding{keys.next, keys.previous, keys.answer, keys.decline}
}

func (q *Question) Init() tea.Cmd {
	q.input.Secret = q.Secret
	q.cursor = max(0, slices.IndexFunc(q.Choices, func(c report.Choice) bool { return c.ID == q.Default }))
	if q.ready = q.Gone == nil; q.ready {
		return nil
	}
	return tea.Batch(q.awaitQuiet(), func() tea.Msg {
		<-q.Gone
		return goneMsg{q}
	})
}

func (q *Question) awaitQuiet() tea.Cmd {
	quiet := quietMsg{q, q.ignored}
	return tea.Tick(quietTime, func(time.Time) tea.Msg { return quiet })
}

func (q *Question) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case goneMsg:
		return screen.Next{Close: msg.question == q}
	case quietMsg:
		q.ready = q.ready || msg == quietMsg{q, q.ignored}
	case tea.KeyMsg:
		if q.ready {
			return q.press(msg)
		}
		q.ignored++
		return screen.Next{Cmd: q.awaitQuiet()}
	}
	return screen.Next{}
}

func (q *Question) press(msg tea.KeyMsg) screen.Next {
	switch keys := q.keys(); {
	case key.Matches(msg, keys.answer):
		answer := q.input.Text
		if len(q.Choices) > 0 {
			answer = q.Choices[q.cursor].ID
		}
		return screen.Next{Close: true, Cmd: q.Answer(answer)}
	case key.Matches(msg, keys.decline):
		if q.Decline != nil {
			q.Decline()
		}
		return screen.Next{Close: true}
	case key.Matches(msg, keys.next):
		q.cursor = min(q.cursor+1, len(q.Choices)-1)
	case key.Matches(msg, keys.previous):
		q.cursor = max(q.cursor-1, 0)
	default:
		q.input.Press(msg)
	}
	return screen.Next{}
}

func (q *Question) View(width, height int) []string {
	look, inner := q.Look, textWidth(width)
	var controls []string
	for i, choice := range q.Choices {
		prefix, style := "  ", widget.Style(widget.Plain)
		if !q.ready {
			style = look.Muted
		} else if i == q.cursor {
			prefix, style = look.Accent(look.Glyphs.Cursor)+" ", look.Accent
		}
		label := choice.Label
		if choice.ID == q.Default && !q.Deadline.IsZero() {
			label += fmt.Sprintf(" (chosen in %s if nobody answers)", widget.Elapsed(time.Now(), q.Deadline))
		}
		controls = append(controls, widget.Hang(prefix, label, style, inner)...)
	}
	if len(q.Choices) == 0 {
		controls = []string{look.Muted(look.Glyphs.Waiting)}
		if q.ready {
			controls[0] = q.input.View(look, inner)
		}
	}
	return frame(look, q.Title, widget.Wrap(q.Text, inner), controls, width, height)
}
