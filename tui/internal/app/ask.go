package app

import (
	"context"
	"errors"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

var errDeclined = errors.New("the question was declined")

// Asker carries questions from ops, on any goroutine, to the interface. It is
// made first, because a session is opened before its interface.
type Asker struct {
	questions chan questionMsg
	ended     chan struct{}
	listening atomic.Bool
}

type questionMsg struct {
	question report.Question
	answer   chan string
	decline  context.CancelFunc
	gone     <-chan struct{}
}

// NewAsker returns an Asker for one interface.
func NewAsker() *Asker {
	return &Asker{questions: make(chan questionMsg), ended: make(chan struct{})}
}

// Listening reports whether the interface has started. Until then, Ask would wait.
func (a *Asker) Listening() bool { return a.listening.Load() }

// Ask shows a question and waits for its answer. Once the interface has ended, it declines.
func (a *Asker) Ask(ctx context.Context, question report.Question) (string, error) {
	screen.AwaitTurn(ctx)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	msg := questionMsg{question: question, answer: make(chan string, 1), decline: cancel, gone: ctx.Done()}
	for queue := a.questions; ; {
		select {
		case queue <- msg:
			queue = nil
		case answer := <-msg.answer:
			return answer, nil
		case <-ctx.Done():
			return "", errDeclined
		case <-a.ended:
			return "", errDeclined
		}
	}
}

func (a *Asker) next() tea.Msg {
	select {
	case msg := <-a.questions:
		return msg
	case <-a.ended:
		return nil
	}
}

func (q questionMsg) dialog(look widget.Look) screen.Screen {
	return &dialog.Question{
		Look: look, Title: "Question", Question: q.question, Gone: q.gone, Decline: q.decline,
		Answer: func(answer string) tea.Cmd {
			q.answer <- answer
			return nil
		},
	}
}
