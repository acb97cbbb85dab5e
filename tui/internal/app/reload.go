package app

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const (
	pollInterval = time.Second
	noticeTime   = 4 * time.Second
)

// reloader reads the inventory again when its files change, and says so.
type reloader struct {
	env screen.Env
	// reloads keeps the end of one notice from ending the next.
	reloads int
	notice  string
}

type noticeOverMsg struct{ reload int }

// await sends no message until there is news, so an idle screen stays idle.
// A reload that fails is tried at every poll; known is its error on show.
func (r *reloader) await(known error) tea.Cmd {
	session := r.env.Session
	if session == nil {
		return nil
	}
	return func() tea.Msg {
		for {
			select {
			case <-time.After(pollInterval):
			case <-r.env.Ctx.Done():
				return nil
			}
			if known == nil && !session.Changed() {
				continue
			}
			if err := session.Reload(); err == nil || known == nil || err.Error() != known.Error() {
				return screen.ReloadedMsg{Clusters: session.Clusters(), Err: err}
			}
		}
	}
}

func (r *reloader) update(look widget.Look, msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.ReloadedMsg:
		if msg.Written != "" { // no news to the user, and the poll goes on
			return nil
		}
		r.reloads++
		if msg.Err != nil {
			r.notice = look.Warning(look.Glyphs.Warning + " inventory not reloaded")
			return r.await(msg.Err)
		}
		r.notice = look.Good(look.Glyphs.Done + " inventory reloaded")
		if slices.ContainsFunc(msg.Clusters, func(c report.Cluster) bool { return c.Error != "" }) {
			r.notice = look.Warning(look.Glyphs.Warning + " inventory reloaded, with errors")
		}
		over := noticeOverMsg{r.reloads}
		return tea.Batch(r.await(nil), tea.Tick(noticeTime, func(time.Time) tea.Msg { return over }))
	case noticeOverMsg:
		if msg.reload == r.reloads {
			r.notice = ""
		}
	}
	return nil
}
