package screen

import (
	"io"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/widget"
)

// StepAside lets go of the terminal while run uses it. then may be nil.
func StepAside(run func() error, then tea.ExecCallback) tea.Cmd { return tea.Exec(takeover(run), then) }

// takeover has its own files.
type takeover func() error

func (t takeover) Run() error        { return t() }
func (takeover) SetStdin(io.Reader)  {}
func (takeover) SetStdout(io.Writer) {}
func (takeover) SetStderr(io.Writer) {}

// CopyKey is the key for Copy.
func CopyKey() key.Binding { return widget.Bind("copy the key", "c") }

// Copy steps aside, since a screen ends every row with a line break, which a selection would take along.
func Copy(env Env, about, line string) tea.Cmd {
	return StepAside(func() error { return env.Offer(about, line) }, nil)
}
