package screen

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"
)

// Watcher holds what a screen follows in the background. It keeps only the
// newest value, so a slow screen never holds up ops.
type Watcher[T any] struct {
	Value T
	// Err is why the watch has ended by itself.
	Err error
	// Heard says that a value or an error has come.
	Heard bool

	watch *watch[T]
}

type watch[T any] struct {
	cancel context.CancelFunc
	newest chan watchedMsg[T]
}

type watchedMsg[T any] struct {
	watch *watch[T]
	value T
	err   error
}

// Start follows afresh. The old value stays until the first new one comes.
func (w *Watcher[T]) Start(ctx context.Context, cluster string, follow func(ctx context.Context, cluster string, update func(T)) error) tea.Cmd {
	w.Stop()
	ctx, cancel := context.WithCancel(ctx)
	started := &watch[T]{cancel: cancel, newest: make(chan watchedMsg[T], 1)}
	w.watch = started
	return tea.Batch(started.next, func() tea.Msg {
		defer close(started.newest)
		err := follow(ctx, cluster, func(value T) { started.offer(watchedMsg[T]{watch: started, value: value}) })
		if err != nil && ctx.Err() == nil {
			started.offer(watchedMsg[T]{watch: started, err: err})
		}
		return nil
	})
}

// Stop ends the watch, and keeps its last value.
func (w *Watcher[T]) Stop() {
	if w.watch != nil {
		w.watch.cancel()
		w.watch = nil
	}
}

// Watching reports whether the watch has been started, and not stopped since.
func (w *Watcher[T]) Watching() bool { return w.watch != nil }

// Update takes in a value of this watch, and returns the command that waits
// for the next. For any other message it returns nil.
func (w *Watcher[T]) Update(msg tea.Msg) tea.Cmd {
	watched, ok := msg.(watchedMsg[T])
	if !ok || watched.watch != w.watch {
		return nil
	}
	w.Value, w.Err, w.Heard = watched.value, watched.err, true
	return w.watch.next
}

func (w *watch[T]) offer(msg watchedMsg[T]) {
	for {
		select {
		case w.newest <- msg:
			return
		default:
		}
		select {
		case <-w.newest:
		default:
		}
	}
}

func (w *watch[T]) next() tea.Msg {
	if msg, ok := <-w.newest; ok {
		return msg
	}
	return nil
}
