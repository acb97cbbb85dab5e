package home

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/awx"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// wideDetails is the width from which a pinned reference fits on a line, beside its label.
const wideDetails = 130

type awxTab struct {
	feed[report.AWX]
	tracker *live.Tracker
	list    widget.Table
	// items is what the rows were made from.
	items []awxItem
	// pinned is the cluster whose pins were written from here, until it is seen to have them.
	pinned string
}

func newAWXTab(env screen.Env, tracker *live.Tracker) *awxTab {
	down := func(check report.AWX) []report.Finding {
		if len(check.Images) > 0 { // the inventory's, which need no API
			return nil
		}
		return ifAPIDown(check.Findings)
	}
	return &awxTab{feed: feed[report.AWX]{env: env, follow: env.Session.WatchAWX, down: down}, tracker: tracker, list: widget.Table{Essential: 3}}
}

func (t *awxTab) name() string         { return "AWX" }
func (t *awxTab) table() *widget.Table { return &t.list }

func (t *awxTab) summary(width int) []string {
	if len(t.Value.Images) == 0 {
		return nil
	}
	look := t.env.Look
	var lines []string
	if t.pinned == t.about && !t.tracker.Running(t.about) {
		lines = widget.Hang(look.Good(look.Glyphs.Done)+" ", "The pins are written. Press a to apply them.", look.Strong, width)
	}
	return slices.Concat(lines, awxSummary(look, t.Value, width), awx.Headings(look, t.Value.Instances, width))
}

func awaitsApply(check report.AWX) bool {
	return !check.Live || slices.ContainsFunc(check.Images, func(image report.AWXImage) bool { return image.Drift != "" }) ||
		slices.ContainsFunc(check.Instances, func(instance report.AWXInstance) bool { return instance.State == "not installed" })
}

func (t *awxTab) rows(*cluster) []widget.Row {
	t.items = awxItems(t.env.Look, t.Value)
	var rows []widget.Row
	for _, item := range t.items {
		rows = append(rows, item.Row)
	}
	return rows
}

func (t *awxTab) item(key string) awxItem {
	if i := slices.IndexFunc(t.items, func(item awxItem) bool { return item.Key == key }); i >= 0 {
		return t.items[i]
	}
	return awxItem{}
}

func (t *awxTab) empty(c *cluster, width int) []string {
	if lines := t.obstacle(c, t.Value.Findings, width); lines != nil {
		return lines
	}
	look := t.env.Look
	if len(t.Value.Findings) > 0 { // such as a variable that cannot be read
		return widget.Paragraphs([]string{c.Name + " has no AWX."}, widget.Findings(look, t.Value.Findings, nil, width))
	}
	return widget.Paragraphs(widget.Wrap(c.Name+" has no AWX. To install one, add this to its variables and press a to see the plan:", width),
		widget.Hang("  ", "awx:\n  operator: ascender  # or awx\n  operator_version: 2.19.6\n  hostname: awx.example.com", look.Accent, width))
}

func (t *awxTab) detail(_ *cluster, width int) []string {
	look, item := t.env.Look, t.item(t.list.Selected())
	switch {
	case item.finding != nil:
		return widget.Findings(look, []report.Finding{*item.finding}, nil, width)
	case width >= wideDetails:
		return slices.DeleteFunc(awx.Details(look, t.Value, *item.image, width), func(line string) bool { return line == "" })
	}
	return awx.Brief(look, t.Value, *item.image, width)
}

func (t *awxTab) troubles(width int) []string {
	if len(t.Value.Images) == 0 { // the tab itself has them
		return nil
	}
	return widget.Findings(t.env.Look, t.Value.Findings, nil, width)
}

// whole is an image in full or, for any other row, every finding.
func (t *awxTab) whole(c *cluster, key string, width int) []string {
	look := t.env.Look
	if len(t.items) == 0 {
		return t.empty(c, width)
	}
	if image := t.item(key).image; image != nil {
		return awx.Details(look, t.Value, *image, width)
	}
	return widget.Paragraphs(t.summary(width), widget.Findings(look, t.Value.Findings, nil, width))
}

// instance is the installed one that the selected row belongs to, or else the first. It is empty if there is none.
func (t *awxTab) instance() string {
	name, image := "", t.item(t.list.Selected()).image
	for _, instance := range t.Value.Instances {
		if instance.State == "" || instance.State == "not installed" {
			continue
		}
		// The operator's own images name only the namespace.
		if name == "" || image != nil && strings.HasPrefix(instance.Name+"/", image.Instance+"/") {
			name = instance.Name
		}
	}
	return name
}

type awxKeys struct{ details, pin, doctor, password, update, export key.Binding }

func (t *awxTab) keyMap() awxKeys {
	found := len(t.Value.Images) > 0
	return awxKeys{
		details:  widget.When(t.list.Selected() != "" || len(t.Value.Findings) > 0, widget.Bind("details", "enter")),
		pin:      widget.When(found, widget.Bind("pin", "p")),
		doctor:   widget.When(found && t.Value.Live, widget.Bind("doctor", "d")),
		password: widget.When(t.instance() != "", widget.Bind("password", "W")),
		update:   widget.When(found, widget.Bind("update pins", "P")),
		export:   widget.When(found, widget.Bind("export", "E")),
	}
}

func (t *awxTab) keys(*cluster) []key.Binding {
	keys := t.keyMap()
	return []key.Binding{keys.details, keys.pin, keys.doctor, keys.password, keys.update, keys.export}
}

func (t *awxTab) update(c *cluster, msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		next := t.Update(msg)
		if next != nil && t.pinned == t.about && !awaitsApply(t.Value) {
			t.pinned = ""
		}
		return screen.Next{Cmd: next}
	}
	switch keys := t.keyMap(); {
	case key.Matches(press, keys.pin, keys.update):
		return screen.Next{Open: awx.Pin(t.env, c.Name, key.Matches(press, keys.update), func() { t.pinned = c.Name })}
	case key.Matches(press, keys.doctor):
		return screen.Next{Open: awx.Doctor(t.env, c.Name)}
	case key.Matches(press, keys.password):
		return screen.Next{Dialog: awx.Password(t.env, c.Name, t.instance())}
	case key.Matches(press, keys.export):
		return screen.Next{Dialog: awx.Export(t.env, c.Name)}
	}
	selected := t.list.Selected()
	return screen.Next{Open: newDetailsPage(t.env.Look, c, func(width int) []string { return t.whole(c, selected, width) })}
}
