// Package screen is the contract between the root model and what it shows.
// Each package below it is one screen.
package screen

import (
	"context"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Screen fills the space between the header and the help bar. A dialog is a
// Screen that is drawn smaller, over another.
type Screen interface {
	// Init is called when the screen is first shown.
	Init() tea.Cmd
	// Update gets keys while the screen is in front, and every other message while it is open.
	Update(tea.Msg) Next
	// View returns at most height lines of at most width cells.
	View(width, height int) []string
	// Keys lists every binding, the most useful first, disabled where it does not apply now.
	Keys() []key.Binding
	Info() Info
}

// Info is what the root model needs to know of a screen.
type Info struct {
	// Name heads the screen's keys in the help.
	Name string
	// Cluster and Title go in the header.
	Cluster, Title string
	// Typing says that letters are text, so the keys that work everywhere are off.
	Typing bool
}

// Env is what screens are built with. It never changes.
type Env struct {
	// Ctx ends with the interface.
	Ctx     context.Context
	Session *ops.Session
	Look    widget.Look
	// Shell lends the terminal to a node. The interface must have let go of it.
	Shell func(ctx context.Context, cluster, node string) error
	// Offer puts a line up for copying, on the same terms.
	Offer func(about, line string) error
}

// Next is what a screen wants done after a message. Unlike a command it takes
// effect at once, so the very next key goes where the user expects.
type Next struct {
	Cmd tea.Cmd
	// Close ends the screen or dialog that returned it.
	Close bool
	// Open goes in front of the other screens.
	Open Screen
	// Dialog is shown once the dialogs before it are closed.
	Dialog Screen
}

// AskMsg brings a question that no key asked for.
type AskMsg struct{ Dialog Screen }

// FrontMsg says which screen has come to the front. A dialog does not count.
type FrontMsg struct{ Screen Screen }

// ReloadedMsg says that the inventory's files have changed. With an Err, the old inventory stays in use.
type ReloadedMsg struct {
	Clusters []report.Cluster
	Err      error
	// Written names the cluster that the guide has written, if that is the cause.
	Written string
}

// Back is the key that leaves a screen.
func Back() key.Binding { return widget.Bind("back", "esc") }
