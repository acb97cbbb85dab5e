package logs

import (
	"context"
	"strings"
	"sync"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
)

// The bounds of what is kept, however fast the nodes write.
const (
	mostLines   = 5000
	longestLine = 4096
)

// stream holds lines until the screen takes them, so a slow screen never holds up ops.
type stream struct {
	cancel context.CancelFunc
	// ready holds one signal at most, so a burst of lines costs one frame.
	ready chan struct{}

	mu      sync.Mutex
	pending linesMsg
}

type linesMsg struct {
	stream *stream
	lines  []report.NodeLine
	ended  bool
	err    error
}

func newStream(cancel context.CancelFunc) *stream {
	return &stream{cancel: cancel, ready: make(chan struct{}, 1)}
}

func (s *stream) add(line report.NodeLine) {
	if len(line.Text) > longestLine {
		line.Text = strings.ToValidUTF8(line.Text[:longestLine], "") + " [cut]"
	}
	s.change(func(pending *linesMsg) {
		pending.lines = append(pending.lines, line)
		pending.lines = pending.lines[max(0, len(pending.lines)-mostLines):]
	})
}

func (s *stream) end(err error) {
	s.change(func(pending *linesMsg) { pending.ended, pending.err = true, err })
}

func (s *stream) change(edit func(*linesMsg)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.pending)
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *stream) next() tea.Msg {
	<-s.ready
	s.mu.Lock()
	defer s.mu.Unlock()
	msg := s.pending
	msg.stream, s.pending = s, linesMsg{}
	return msg
}
