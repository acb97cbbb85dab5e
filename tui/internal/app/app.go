// Package app is the terminal interface: the root model, which only routes,
// and the program around it.
package app

import (
	"context"
	"os"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/term"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/console"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/guide"
	"github.com/k3deck/k3deck/tui/internal/screen/home"
	"github.com/k3deck/k3deck/tui/internal/screen/welcome"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Config is what the interface shows.
type Config struct {
	// Session is nil when there is no inventory, and NotFound then says so.
	Session  *ops.Session
	NotFound error
	// Asker is the one whose Ask the session was opened with.
	Asker    *Asker
	Look     widget.Look
	ReadOnly bool
	// Themes is where the clusters' themes are. LookProblems say what of the user's choices is not in use.
	Themes       themes.Folder
	LookProblems []string
	// Guide starts with the guided install. The session may then have no cluster.
	Guide bool
	// Shell and Offer become those of screen.Env.
	Shell func(ctx context.Context, cluster, node string) error
	Offer func(about, line string) error
	// Copy sends a text to the terminal's clipboard, in one write.
	Copy func(text string)
}

// Outcome is what is left to do when the interface has ended.
type Outcome struct {
	// Unfinished has the runs that go on. The caller must wait for them.
	Unfinished []*live.Run
	// Stop says that the user wants those runs stopped at the next safe point.
	Stop       bool
	WantsDemo  bool
	WantsGuide bool
}

// Run shows the interface until the user quits, ctx ends or the terminal goes away.
func Run(ctx context.Context, config Config, in, out *os.File) (Outcome, error) {
	m, finish := newModel(config)
	if ctx.Err() != nil { // at the vault's prompt
		return finish(), ctx.Err()
	}
	if width, height, err := term.GetSize(int(out.Fd())); err == nil {
		m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	}
	err := console.Run(ctx, paced(m), in, out, config.Look.ASCII)
	return finish(), err
}

// newModel returns the root model, and the function that winds it up.
func newModel(config Config) (*model, func() Outcome) {
	ctx, cancel := context.WithCancel(context.Background())
	colors := &painter{look: config.Look, folder: config.Themes, told: map[string]bool{}}
	config.Look = config.Look.Unpainted()
	env := screen.Env{Ctx: ctx, Session: config.Session, Look: config.Look, Shell: config.Shell, Offer: config.Offer}
	m := &model{look: config.Look, painter: colors, tracker: live.NewTracker(env), reloader: &reloader{env: env}, questions: config.Asker.next, width: minWidth, height: minHeight}
	m.clipboard = clipboard{env: env, send: config.Copy}
	closeTunnels := func() {}
	if config.Session == nil {
		m.screens = []screen.Screen{&welcome.Model{Look: config.Look, NotFound: config.NotFound}}
	} else {
		first := home.New(env, m.tracker)
		m.screens, closeTunnels = []screen.Screen{first}, first.Close
		if config.Guide {
			m.screens = append(m.screens, guide.New(env, m.tracker))
		}
		m.header = header{simulated: config.Session.Simulated(), readOnly: config.ReadOnly, clusters: config.Session.Clusters()}
	}
	m.follow(nil, screen.Next{Dialog: colors.load(m.header.clusters, config.LookProblems...)})
	config.Asker.listening.Store(true)
	return m, func() Outcome {
		close(config.Asker.ended)
		// Before the cancellation: a run that the user confirmed is allowed to start.
		m.outcome.Unfinished = m.tracker.Unfinished()
		cancel()
		closeTunnels()
		return m.outcome
	}
}
