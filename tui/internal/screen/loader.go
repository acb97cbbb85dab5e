package screen

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"
)

// Loader holds what a screen reads in the background. Only the newest read counts.
type Loader[T any] struct {
	Value  T
	Err    error
	Loaded bool

	loads  int
	cancel context.CancelFunc
}

type loadedMsg[T any] struct {
	loader *Loader[T]
	load   int
	value  T
	err    error
}

// Load forgets the value and reads it again.
func (l *Loader[T]) Load(ctx context.Context, read func(context.Context) (T, error)) tea.Cmd {
	l.Cancel()
	ctx, cancel := context.WithCancel(ctx)
	load := l.loads + 1
	*l = Loader[T]{loads: load, cancel: cancel}
	return func() tea.Msg {
		value, err := read(ctx)
		return loadedMsg[T]{l, load, value, err}
	}
}

// Cancel ends a read that is going on.
func (l *Loader[T]) Cancel() {
	if l.cancel != nil {
		l.cancel()
	}
}

// Update reports whether the message brought the value.
func (l *Loader[T]) Update(msg tea.Msg) bool {
	loaded, ok := msg.(loadedMsg[T])
	if !ok || loaded.loader != l || loaded.load != l.loads {
		return false
	}
	if l.Loaded, l.Err = true, loaded.err; l.Err == nil {
		l.Value = loaded.value
	}
	return true
}
