// Package console lends the terminal to a Bubble Tea model, and gives it back whatever happens.
package console

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"sync"

	tea "github.com/charmbracelet/bubbletea"
)

// Panic is the error of an interface that panicked.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v\n\n%s", p.Value, p.Stack) }

// Run shows a model until it quits or panics, ctx ends or the terminal goes away.
// With ascii, nothing else is written.
func Run(ctx context.Context, model tea.Model, in, out *os.File, ascii bool) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer startKeeper(out)()
	g := &guard{model: model, ascii: ascii, quit: cancel}
	// Bubble Tea would print a command's panic on the screen that it is about to leave.
	program := tea.NewProgram(g, tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics(),
		tea.WithInput(keyboard{in, cancel}), tea.WithOutput(out))
	defer context.AfterFunc(ctx, program.Quit)()
	defer func() {
		if value := recover(); value != nil {
			g.record(value)
			_ = program.ReleaseTerminal()
		}
		if bug := g.end(); bug != nil {
			err = bug
		}
	}()
	if _, err = program.Run(); ctx.Err() != nil {
		return nil
	}
	return err
}

// guard catches the panics of a model's commands, and steadies its frames.
type guard struct {
	model tea.Model
	ascii bool
	quit  func()

	mutex sync.Mutex
	first *Panic
	ended bool
}

func (g *guard) Init() tea.Cmd { return g.protect(g.model.Init()) }
func (g *guard) View() string  { return steady(g.model.View(), g.ascii) }

func (g *guard) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	g.model, cmd = g.model.Update(msg)
	return g, g.protect(cmd)
}

func (g *guard) protect(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() tea.Msg {
		defer func() {
			if value := recover(); value != nil {
				g.record(value)
			}
		}()
		msg := cmd()
		// A batch or a sequence. The type of the latter is not exported.
		if list := reflect.ValueOf(msg); list.Kind() == reflect.Slice && list.Type().Elem() == reflect.TypeFor[tea.Cmd]() {
			for _, inner := range list.Convert(reflect.TypeFor[[]tea.Cmd]()).Seq2() {
				inner.Set(reflect.ValueOf(g.protect(inner.Interface().(tea.Cmd))))
			}
		}
		return msg
	}
}

// record must be called while the panic's stack still stands.
func (g *guard) record(value any) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if bug := (&Panic{value, debug.Stack()}); g.ended { // of a command that outlived the interface
		fmt.Fprintln(os.Stderr, bug)
	} else if g.first == nil {
		g.first = bug
	}
	g.quit()
}

func (g *guard) end() *Panic {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.ended = true
	return g.first
}

// keyboard ends the interface when its input ends. Bubble Tea would stay
// forever on a terminal that went away without a hang-up signal.
type keyboard struct {
	*os.File
	ended func()
}

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.File.Read(p)
	if err != nil {
		k.ended()
	}
	return n, err
}
