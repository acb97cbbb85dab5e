package awx

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// pinScreen shows what pinning would change in the inventory, and asks before it writes.
type pinScreen struct {
	env     screen.Env
	request ops.AWXPinRequest
	written func()

	pins    screen.Loader[*ops.AWXPins]
	writing bool
	// writeErr is why the confirmed change was not made.
	writeErr error
	pager    widget.Pager
}

type writtenMsg struct {
	screen *pinScreen
	err    error
}

// Pin returns the screen, which looks the digests up as soon as it is shown. After a write it calls written, and closes.
func Pin(env screen.Env, cluster string, update bool, written func()) screen.Screen {
	return &pinScreen{env: env, request: ops.AWXPinRequest{AWXSource: ops.AWXSource{Cluster: cluster}, Update: update}, written: written}
}

// PinSource is Pin for any source, such as files.
func PinSource(env screen.Env, request ops.AWXPinRequest) screen.Screen {
	return &pinScreen{env: env, request: request, written: func() {}}
}

func (m *pinScreen) Info() screen.Info {
	title := "pin AWX's images"
	if m.request.Update {
		title = "update AWX's pins"
	}
	return screen.Info{Name: "Pin", Cluster: m.request.Cluster, Title: title}
}

func (m *pinScreen) Init() tea.Cmd {
	m.writeErr, m.pager = nil, widget.Pager{}
	return m.pins.Load(m.env.Ctx, func(ctx context.Context) (*ops.AWXPins, error) { return m.env.Session.PlanAWXPins(ctx, m.request) })
}

type pinKeys struct{ write, again, back key.Binding }

func (m *pinScreen) keys() pinKeys {
	pins := m.pins.Value
	writable := pins != nil && len(pins.Report().Files) > 0 && pins.Refusal() == nil && m.writeErr == nil
	return pinKeys{
		write: widget.When(writable && !m.writing, widget.Bind("write", "enter")),
		again: widget.When(!m.writing, widget.Bind("look up again", "ctrl+r")),
		back:  widget.When(!m.writing, screen.Back()),
	}
}

func (m *pinScreen) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.write, keys.back, keys.again}, m.pager.Keys()...)
}

func (m *pinScreen) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case writtenMsg:
		if msg.screen != m {
			break
		}
		if m.writing, m.writeErr, m.pager = false, msg.err, (widget.Pager{}); msg.err == nil {
			m.written()
			return screen.Next{Close: true}
		}
	case tea.KeyMsg:
		switch keys := m.keys(); {
		case key.Matches(msg, keys.write):
			return screen.Next{Dialog: m.confirmation()}
		case key.Matches(msg, keys.again):
			return screen.Next{Cmd: m.Init()}
		case key.Matches(msg, keys.back):
			m.pins.Cancel()
			return screen.Next{Close: true}
		}
		m.pager.Press(msg)
	default:
		m.pins.Update(msg)
	}
	return screen.Next{}
}

// confirmation repeats the warnings on what the next apply will do, which may have been scrolled past.
func (m *pinScreen) confirmation() screen.Screen {
	look, pins := m.env.Look, m.pins.Value
	var files, warnings []string
	for _, file := range pins.Report().Files {
		files = append(files, file.File)
	}
	for _, finding := range pins.Report().Findings {
		if finding.ID == "postgres-outage" || finding.ID == "shared-variable" {
			warnings = append(warnings, finding.Message)
		}
	}
	effect := widget.Count(len(pins.Report().Pins), "new pin") + "; the cluster changes only when you apply"
	return &dialog.Confirm{
		Look: look, Title: "Write the pins of " + cmp.Or(m.request.Cluster, "these files"),
		Body: func(width int) []string {
			return slices.Concat(field(look, "File", strings.Join(files, "\n"), look.Strong, width),
				field(look, "Effect", effect, widget.Plain, width), field(look, "Beware", strings.Join(warnings, "\n"), look.Warning, width))
		},
		Then: func(string) screen.Next {
			m.writing = true
			return screen.Next{Cmd: func() tea.Msg { return writtenMsg{m, pins.Write()} }}
		},
	}
}

func (m *pinScreen) View(width, height int) []string {
	look, inner := m.env.Look, width-widget.BoxColumns
	box := widget.Box{Title: look.Strong(m.Info().Title), Focused: true}
	var lines []string
	switch {
	case !m.pins.Loaded:
		lines = []string{look.Muted("Asking the cluster and the registries. This changes nothing.")}
	case m.pins.Err != nil:
		lines = page.Error(look, m.pins.Err)(inner)
	case m.writing:
		lines = []string{look.Muted("Writing.")}
	case m.writeErr != nil:
		lines = widget.Paragraphs(page.Error(look, m.writeErr)(inner), widget.Hang("", "Press ctrl+r for a new diff.", look.Muted, inner))
	default:
		shown := m.pins.Value.Report()
		lines = m.draw(shown, inner)
		if len(shown.Files) > 0 {
			box.Title = look.Join(box.Title, widget.Count(len(shown.Pins), "image"))
		}
		if len(shown.Findings) > 0 {
			box.Title = look.Join(box.Title, widget.FindingsSummary(look, shown.Findings))
		}
	}
	box.Lines = m.pager.View(lines, height-widget.BoxRows)
	box.Footer = m.pager.Position()
	return box.View(look, width, height)
}

// draw puts first what must not be missed: a refusal, and the findings.
func (m *pinScreen) draw(shown report.AWXPins, width int) []string {
	look := m.env.Look
	var verdict []string
	switch refusal, done := m.pins.Value.Refusal(), look.Good(look.Glyphs.Done)+" "; {
	case report.Blocked(shown.Findings):
		verdict = widget.Hang("", "Nothing can be written while there is an error.", look.Bad, width)
	case refusal != nil:
		verdict = widget.Hang(look.Warning(look.Glyphs.Warning)+" ", refusal.Error(), look.Warning, width)
	case len(shown.Files) > 0:
	case m.request.Update:
		verdict = widget.Hang(done, "Nothing to change: no pin's tag has moved.", widget.Plain, width)
	default:
		verdict = widget.Hang(done, "Nothing to pin. A pin stays as it is; P in the AWX tab moves it to what its tag names now.", widget.Plain, width)
	}
	blocks := [][]string{verdict, widget.Findings(look, shown.Findings, nil, width)}
	for _, file := range shown.Files {
		_, hunks, _ := strings.Cut(file.Diff, "\n@@") // the file is named once, above them
		blocks = append(blocks, append(widget.Hang("", file.File, look.Strong, width), widget.Diff(look, "@@"+hunks, 0, width)...))
	}
	return widget.Paragraphs(blocks...)
}
