package home

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// tab is a table about one cluster. To add one, implement this and list it in New.
type tab interface {
	name() string
	table() *widget.Table
	// show is called when the tab comes into sight, and when what it shows may have changed.
	show(*cluster) tea.Cmd
	// hide is called when the tab goes out of sight.
	hide()
	// summary goes above the table.
	summary(width int) []string
	rows(*cluster) []widget.Row
	// empty is shown in place of a table with no rows.
	empty(c *cluster, width int) []string
	// detail tells more of the selected row.
	detail(c *cluster, width int) []string
	// troubles says what is wrong, while no row is selected.
	troubles(width int) []string
	// outage says since when the rows are stale, if they are.
	outage(*cluster) outage
	// keys take the place of the cluster's keys of the same name.
	keys(*cluster) []key.Binding
	// update gets the keys that match its own, and every other message. With those, c may be nil.
	update(c *cluster, msg tea.Msg) screen.Next
}

// plainTab is embedded by a tab that has only its table.
type plainTab struct{}

func (plainTab) hide()                  {}
func (plainTab) summary(int) []string   { return nil }
func (plainTab) troubles(int) []string  { return nil }
func (plainTab) outage(*cluster) outage { return outage{} }

// sight is a tab and the cluster that it shows. The zero value is nothing in sight.
type sight struct {
	tab     tab
	cluster *cluster
}

// syncSight tells the tabs which of them is in sight now.
func (m *Model) syncSight() tea.Cmd {
	var now sight
	if c := m.selected(); c != nil && !m.covered {
		now = sight{m.tab, c}
	}
	if now == m.sight {
		return nil
	}
	if m.sight.tab != nil {
		m.sight.tab.hide()
	}
	m.sight = now
	return m.refreshTab()
}

func (m *Model) refreshTab() tea.Cmd {
	if m.sight.tab == nil {
		return nil
	}
	return m.sight.tab.show(m.sight.cluster)
}

// detailsPage is a tab's selected row in full. The tab stays live behind it.
type detailsPage struct{ *page.Model }

func (detailsPage) showsTab() {}

func newDetailsPage(look widget.Look, c *cluster, text page.Text) screen.Screen {
	return detailsPage{page.New(look, c.Name, "details", text)}
}

// feed is the part of a tab that follows a cluster's API for as long as the tab is in sight.
type feed[T any] struct {
	screen.Watcher[T]
	env    screen.Env
	follow func(ctx context.Context, cluster string, update func(T)) error
	// about is the cluster that the value is about.
	about string
	// down returns the findings of a value that tells of an outage, and of nothing else.
	down func(T) []report.Finding
	memory
}

func (f *feed[T]) show(c *cluster) tea.Cmd {
	f.Stop()
	if c.Name != f.about || c.Error != "" || f.Err != nil {
		f.Watcher, f.memory, f.about = screen.Watcher[T]{}, memory{}, c.Name
	}
	if c.Error != "" {
		return nil
	}
	return f.Start(f.env.Ctx, c.Name, f.follow)
}

func (f *feed[T]) hide() {
	f.Stop()
	f.left = cmp.Or(f.left, time.Now())
}

// forget also drops the last value.
func (f *feed[T]) forget() {
	f.Stop()
	f.Watcher, f.memory = screen.Watcher[T]{}, memory{}
}

func apiDown(findings []report.Finding) bool {
	return slices.ContainsFunc(findings, func(finding report.Finding) bool { return finding.ID == "api" })
}

func refused(findings []report.Finding) bool {
	return slices.ContainsFunc(findings, func(f report.Finding) bool { return strings.Contains(f.Message, " is forbidden: ") })
}

// obstacle says why there is nothing to show yet, or is nil once the API has answered.
func (f *feed[T]) obstacle(c *cluster, findings []report.Finding, width int) []string {
	look := f.env.Look
	switch {
	case c.Error != "":
		return page.Error(look, errors.New(c.Error))(width)
	case f.Err != nil:
		return widget.Paragraphs(page.Error(look, f.Err)(width), widget.Hang("", "Press ctrl+r to try again.", look.Muted, width))
	case f.Heard && !apiDown(findings):
		return nil
	case c.bare():
		return widget.Wrap(c.Name+" has no k3s yet, so there is no API to ask. Press a to see the plan that installs it.", width)
	case !f.Heard:
		return []string{look.Muted("Asking the API.")}
	}
	return widget.Paragraphs(widget.Findings(look, findings, nil, width),
		widget.Hang("", "k3deck keeps trying. Press 1 to see the nodes.", look.Muted, width))
}
