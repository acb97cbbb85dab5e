package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const minWidth, minHeight = 80, 24

func (m *model) tooSmall() bool { return m.width < minWidth || m.height < minHeight }

// draw returns the frame, yet to be painted. A banner takes the place of k3deck's name.
func (m *model) draw(banner string) string {
	if m.tooSmall() {
		lines := widget.Wrap(fmt.Sprintf("k3deck needs %dx%d, and this terminal is %dx%d. Enlarge it, or press ctrl+c to quit.",
			minWidth, minHeight, m.width, m.height), m.width)
		for i := range lines {
			lines[i] = m.look.Cut(lines[i], m.width)
		}
		return strings.Join(lines[:min(len(lines), m.height)], "\n")
	}
	height := m.height - 2 // the header and the help bar
	body := widget.Fill(m.top().View(m.width, height), height)
	if len(m.dialogs) > 0 {
		body = widget.Overlay(m.look, body, m.dialogs[0].View(m.width, height), m.width)
	}
	keys := m.keys()
	return strings.Join(slices.Concat(
		[]string{m.header.view(m.look, banner, m.top().Info(), m.tracker.Active(), cmp.Or(m.clipboard.notice, m.reloader.notice), m.width)},
		body,
		[]string{widget.HelpBar(m.look, append(m.front().Keys(), keys.copy), []key.Binding{keys.palette, keys.help, keys.quit}, m.width)},
	), "\n")
}

// header is the top line: where the user is, and in which mode.
type header struct {
	simulated, readOnly bool
	clusters            []report.Cluster
}

func (h header) view(look widget.Look, banner string, info screen.Info, running []*live.Run, notice string, width int) string {
	place := " " + look.Strong(look.Accent(cmp.Or(banner, "k3deck"))) + "  " + look.Strong(info.Cluster)
	if info.Cluster != "" && info.Title != "" {
		place += " " + look.Muted(look.Glyphs.Cursor) + " "
	}
	var cluster report.Cluster
	if i := slices.IndexFunc(h.clusters, func(c report.Cluster) bool { return c.Name == info.Cluster }); i >= 0 {
		cluster = h.clusters[i]
	}
	badges := []string{notice}
	if slices.ContainsFunc(running, func(run *live.Run) bool { return widget.KeyRequestOf(run.Progress).Waiting }) {
		badges = append(badges, look.Warning(look.Glyphs.Warning+" a run waits for you"))
	} else if len(running) > 0 {
		badges = append(badges, look.Accent(look.Glyphs.Running+" "+widget.Count(len(running), "run")))
	}
	if cluster.Via != "" {
		badges = append(badges, look.Muted(look.Cut("via "+cluster.Via, width/4)))
	}
	if h.readOnly || cluster.ReadOnly {
		badges = append(badges, look.Warning("read-only"))
	}
	if h.simulated {
		badges = append(badges, look.Strong(look.Warning("simulated")))
	}
	return look.Spread(place+info.Title, look.Join(badges...)+" ", width)
}

// helpPage lists the keys that work in the view it is opened from.
func (m *model) helpPage() screen.Screen {
	look, info, global := m.look, m.top().Info(), m.keys()
	var rows [][]string
	section := func(name string, bindings ...key.Binding) {
		rows = append(rows, []string{look.Strong(name)})
		for _, binding := range bindings {
			if binding.Enabled() {
				rows = append(rows, []string{"  " + look.Accent(binding.Help().Key), binding.Help().Desc})
			}
		}
	}
	section(info.Name, m.top().Keys()...)
	section("Everywhere", global.palette, global.copy, global.offer, global.help, global.quit, global.interrupt, global.suspend)
	return page.New(look, info.Cluster, "help", func(width int) []string { return widget.Columns(look, rows, width) })
}
