package home

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/flux"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// fluxPart is Flux's share of the Add-ons tab. An object's row has its ID for a key, and a controller's its name.
type fluxPart struct {
	feed[report.Flux]
	tracker *live.Tracker
}

// keepUp follows Flux only while the API is known to answer. A watch has its own look
// at the cluster, so a second one would repeat every question and every failed attempt.
func (f *fluxPart) keepUp(c *cluster, apiAnswers bool) tea.Cmd {
	if !apiAnswers {
		f.forget()
	} else if !f.Watching() {
		return f.show(c)
	}
	return nil
}

func (f *fluxPart) summary(width int) []string {
	if !f.Value.Installed {
		return nil
	}
	lines := widget.FluxSummary(f.env.Look, f.Value, width)
	if len(f.Value.Objects) == 0 && len(f.Value.Findings) == 0 && !f.tracker.Running(f.about) {
		lines = append(lines, widget.Hang("", "It follows no repository. With flux.url set, press a.", f.env.Look.Muted, width)...)
	}
	return lines
}

// rows has what is applied before its sources, for which a small terminal has no room.
func (f *fluxPart) rows() (rows []widget.Row) {
	look, objects := f.env.Look, f.Value.Objects
	sources := max(0, slices.IndexFunc(objects, func(o report.FluxObject) bool { return o.Kind == "Kustomization" || o.Kind == "HelmRelease" }))
	for _, o := range slices.Concat(objects[sources:], objects[:sources]) {
		rows = append(rows, widget.Row{Key: o.ID(), Header: []string{strings.ToUpper(o.Kind), "STATE", "REVISION", "ERROR"},
			Search: strings.Join([]string{o.ID(), o.State, o.Revision, o.Error}, " "),
			Cells:  []string{o.Namespace + "/" + o.Name, look.FluxState(o.State), widget.ShortRevision(o.Revision), o.Error}})
	}
	for _, controller := range f.Value.Controllers {
		rows = append(rows, widget.Row{Key: controller.Name, Header: []string{"CONTROLLER", "STATE", "ERROR"},
			Cells: []string{controller.Name, flux.ControllerState(look, controller), controller.Error}})
	}
	return rows
}

// brief is nil for a row that is not Flux's.
func (f *fluxPart) brief(row string, width int) []string {
	if o := flux.Find(f.Value, row); o.Name != "" {
		return flux.Brief(f.env.Look, o, width)
	}
	if i := slices.IndexFunc(f.Value.Controllers, func(c report.FluxController) bool { return c.Name == row }); i >= 0 {
		return flux.Controller(f.env.Look, f.Value, f.Value.Controllers[i], width)
	}
	return nil
}

// findings also says why Flux cannot be followed.
func (f *fluxPart) findings(width int) []string {
	if f.Err != nil {
		return append(page.Error(f.env.Look, f.Err)(width), f.env.Look.Muted("Press ctrl+r to look for Flux again."))
	}
	return widget.Findings(f.env.Look, f.Value.Findings, nil, width)
}

type fluxKeys struct{ reconcile, suspend, resume, deployKey key.Binding }

func (f *fluxPart) keyMap(row string) fluxKeys {
	o := flux.Find(f.Value, row)
	can, suspended := o.Name != "" && !f.tracker.Running(f.about), o.State == report.FluxSuspended
	return fluxKeys{
		reconcile: widget.When(can && !suspended, widget.Bind("reconcile", "f")),
		suspend:   widget.When(can && !suspended, widget.Bind("suspend", "z")),
		resume:    widget.When(can && suspended, widget.Bind("resume", "z")),
		deployKey: widget.When(f.Value.Installed, widget.Bind("deploy key", "F")),
	}
}

func (f *fluxPart) keys(row string) []key.Binding {
	keys := f.keyMap(row)
	return []key.Binding{keys.reconcile, keys.suspend, keys.resume, keys.deployKey}
}

// press takes one of keys.
func (f *fluxPart) press(row string, press tea.KeyMsg) screen.Next {
	request := ops.FluxRequest{Cluster: f.about, Object: row}
	switch keys := f.keyMap(row); {
	case key.Matches(press, keys.deployKey):
		return screen.Next{Open: flux.DeployKey(f.env, f.about)}
	case key.Matches(press, keys.reconcile):
		request.Action = "reconcile"
	case key.Matches(press, keys.suspend):
		request.Action = "suspend"
	default:
		request.Action = "resume"
	}
	return screen.Next{Open: plan.Flux(f.env, f.tracker, request)}
}

// fluxPage is a row in full, with the row's keys.
type fluxPage struct {
	detailsPage
	part *fluxPart
	row  string
}

func (f *fluxPart) details(row string) screen.Screen {
	isObject := flux.Find(f.Value, row).Name != ""
	text := func(width int) []string {
		if isObject {
			return widget.Paragraphs(flux.Details(f.env.Look, f.Value, row, width), f.findings(width))
		}
		return widget.Paragraphs(f.brief(row, width), f.findings(width))
	}
	return fluxPage{detailsPage{page.New(f.env.Look, f.about, "details", text)}, f, row}
}

func (p fluxPage) Keys() []key.Binding {
	if p.Info().Typing {
		return p.detailsPage.Keys()
	}
	return append(p.part.keys(p.row), p.detailsPage.Keys()...)
}

func (p fluxPage) Update(msg tea.Msg) screen.Next {
	if press, ok := msg.(tea.KeyMsg); ok && !p.Info().Typing && key.Matches(press, p.part.keys(p.row)...) {
		return p.part.press(p.row, press)
	}
	return p.detailsPage.Update(msg)
}
