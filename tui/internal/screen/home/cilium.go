package home

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/logs"
	"github.com/k3deck/k3deck/tui/internal/screen/upgrade"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type ciliumTab struct {
	feed[report.Cilium]
	tracker *live.Tracker
	list    widget.Table
	// items is what the rows were made from.
	items []ciliumItem
}

func newCiliumTab(env screen.Env, tracker *live.Tracker) *ciliumTab {
	down := func(status report.Cilium) []report.Finding { return ifAPIDown(status.Findings) }
	return &ciliumTab{feed: feed[report.Cilium]{env: env, follow: env.Session.WatchCilium, down: down}, tracker: tracker}
}

func (t *ciliumTab) name() string         { return "Cilium" }
func (t *ciliumTab) table() *widget.Table { return &t.list }

func (t *ciliumTab) summary(width int) []string { return ciliumSummary(t.env.Look, t.Value, width) }

func (t *ciliumTab) rows(*cluster) []widget.Row {
	t.items = ciliumItems(t.env.Look, t.Value)
	var rows []widget.Row
	for _, item := range t.items {
		rows = append(rows, item.Row)
	}
	return rows
}

func (t *ciliumTab) item(key string) ciliumItem {
	if i := slices.IndexFunc(t.items, func(item ciliumItem) bool { return item.Key == key }); i >= 0 {
		return t.items[i]
	}
	return ciliumItem{}
}

func (t *ciliumTab) empty(c *cluster, width int) []string {
	look := t.env.Look
	if lines := t.obstacle(c, t.Value.Findings, width); lines != nil {
		return lines
	}
	return widget.Paragraphs(widget.Findings(look, t.Value.Findings, nil, width),
		widget.Hang("", "Once the inventory has cilium_version, press a to see the plan.", look.Muted, width))
}

func (t *ciliumTab) detail(_ *cluster, width int) []string {
	item := t.item(t.list.Selected())
	return slices.Concat(item.lines(t.env.Look, width), widget.Findings(t.env.Look, t.Value.Findings, nil, width))
}

func (t *ciliumTab) troubles(width int) []string {
	var lines []string
	for _, item := range t.items {
		if len(item.problems) > 0 {
			lines = append(lines, widget.Hang(item.state+" ", item.Cells[0]+": "+item.problems[0], widget.Plain, width)...)
		}
	}
	return lines
}

// whole is an item with what is said of Cilium as a whole.
func (t *ciliumTab) whole(c *cluster, key string, width int) []string {
	look, item := t.env.Look, t.item(key)
	if !t.Value.Installed {
		return t.empty(c, width)
	}
	lines := item.lines(look, width)
	if item.Key == "" {
		lines = []string{look.Muted("This is not in the cluster any more.")}
	}
	return widget.Paragraphs(lines, slices.Concat([]string{look.Strong("Cilium in " + t.Value.Namespace)},
		t.summary(width), disabledComponents(look, t.Value, width), widget.Findings(look, t.Value.Findings, nil, width)))
}

type ciliumKeys struct{ details, logs, upgrade key.Binding }

func (t *ciliumTab) keyMap(c *cluster) ciliumKeys {
	return ciliumKeys{
		details: widget.When(t.list.Selected() != "" || len(t.Value.Findings) > 0, widget.Bind("details", "enter")),
		logs:    widget.When(t.item(t.list.Selected()).log != "", widget.Bind("logs", "l")),
		upgrade: widget.When(t.Value.Installed && !t.tracker.Running(c.Name), widget.Bind("upgrade Cilium", "U")),
	}
}

func (t *ciliumTab) keys(c *cluster) []key.Binding {
	keys := t.keyMap(c)
	return []key.Binding{keys.details, keys.logs, keys.upgrade}
}

func (t *ciliumTab) update(c *cluster, msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{Cmd: t.Update(msg)}
	}
	selected := t.list.Selected()
	switch keys := t.keyMap(c); {
	case key.Matches(press, keys.logs):
		return screen.Next{Open: logs.Cilium(t.env, ops.CiliumLogsRequest{Cluster: c.Name, Name: t.item(selected).log})}
	case key.Matches(press, keys.upgrade):
		return screen.Next{Open: upgrade.Cilium(t.env, t.tracker, c.Name)}
	}
	return screen.Next{Open: newDetailsPage(t.env.Look, c, func(width int) []string { return t.whole(c, selected, width) })}
}
