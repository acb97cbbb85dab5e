package app

import (
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// The demo's speed: fast, or slow enough for a run to be going on throughout a test.
const (
	fast = "1000"
	slow = "1"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// driver plays Bubble Tea's part on the test's goroutine, so that the screen
// changes only inside press and await.
type driver struct {
	t        testing.TB
	model    *model
	asker    *Asker
	messages chan tea.Msg
	ended    chan struct{}
	frame    string
	quit     bool
	// copied gets what is sent to the clipboard.
	copied chan string
}

func testLook() widget.Look {
	env := map[string]string{"TERM": "xterm-256color", "LANG": "C.UTF-8"}
	return widget.NewLook(themes.Default(), true, func(name string) string { return env[name] })
}

func isolate(t testing.TB) {
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "TMPDIR"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("SSH_AUTH_SOCK", "")
}

func startDemo(t testing.TB, speed string) *driver {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", speed)
	return start(t, ops.OpenDemo, ops.Options{})
}

func start(t testing.TB, open func(ops.Options) (*ops.Session, error), options ops.Options) *driver {
	d := &driver{t: t, asker: NewAsker(), messages: make(chan tea.Msg), ended: make(chan struct{}), copied: make(chan string, 1)}
	options.Ask = d.asker.Ask
	session, err := open(options)
	m, finish := newModel(Config{Session: session, NotFound: err, Asker: d.asker, Look: testLook(), ReadOnly: options.ReadOnly})
	m.clipboard.send = func(text string) { d.copied <- text }
	t.Cleanup(func() {
		close(d.ended)
		for _, run := range finish().Unfinished {
			run.Cancel()
			_ = run.Wait()
		}
		if session != nil {
			session.Close()
		}
	})
	d.model, d.frame = m, m.View()
	d.execute(m.Init())
	return d
}

func (d *driver) execute(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		select {
		case d.messages <- cmd():
		case <-d.ended:
		}
	}()
}

func (d *driver) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.QuitMsg:
		d.quit = true
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.execute(cmd)
		}
	default:
		_, cmd := d.model.Update(msg)
		d.execute(cmd)
		d.frame = d.model.View()
	}
}

// press takes keys by the names that bindings use. Any other word is typed.
func (d *driver) press(keys ...string) {
	for _, name := range keys {
		msg := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
		for kind := tea.KeyF20; kind <= tea.KeyBackspace; kind++ {
			if kind != tea.KeyRunes && kind.String() == name {
				msg.Type = kind
			}
		}
		d.send(msg)
	}
}

func (d *driver) screen() string { return ansi.Strip(d.frame) }

// shows ignores how many spaces separate words.
func (d *driver) shows(texts ...string) bool {
	screen := strings.Join(strings.Fields(d.screen()), " ")
	for _, text := range texts {
		if !strings.Contains(screen, text) {
			return false
		}
	}
	return true
}

func (d *driver) until(what string, holds func() bool) {
	d.t.Helper()
	for giveUp := time.After(patience); !holds(); {
		select {
		case msg := <-d.messages:
			d.send(msg)
		case <-giveUp:
			d.t.Fatalf("never saw %s:\n%s", what, d.screen())
		}
	}
}

func (d *driver) await(texts ...string) {
	d.t.Helper()
	d.until(strings.Join(texts, " and "), func() bool { return d.shows(texts...) })
}

func (d *driver) expect(texts ...string) {
	d.t.Helper()
	if !d.shows(texts...) {
		d.t.Fatalf("want %q on:\n%s", texts, d.screen())
	}
}

func (d *driver) expectNo(text string) {
	d.t.Helper()
	if d.shows(text) {
		d.t.Fatalf("want no %q on:\n%s", text, d.screen())
	}
}

func (d *driver) expectNoRun() {
	d.t.Helper()
	if d.model.tracker.Busy() {
		d.t.Fatalf("a run was started:\n%s", d.screen())
	}
}

// applyDev starts the demo's first install, and leaves its run in front.
func (d *driver) applyDev() {
	d.t.Helper()
	d.press("a")
	d.await("enter run")
	d.press("enter", "y")
	d.await("enter zoom")
}
