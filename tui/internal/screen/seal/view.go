package seal

import (
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const labelWidth = 12

var scopeMeanings = map[string]string{
	"default":        "as the Secret's annotations say, or else strict",
	"strict":         "opens only under this name and namespace",
	"namespace-wide": "opens under any name in this namespace",
	"cluster-wide":   "opens under any name, in any namespace",
}

func (m *model) View(width, height int) []string {
	look, inner, room := m.env.Look, width-widget.BoxColumns, height-widget.BoxRows
	box := widget.Box{Title: look.Strong("Seal a Secret"), Focused: true}
	switch m.stage {
	case editing:
		box.Lines = m.formLines(inner, room)
	case sealing:
		box.Lines = widget.Hang("", "Sealing with the certificate of "+m.cluster+".", look.Muted, inner)
	case done:
		box.Lines = m.pager.View(m.resultLines(inner), room)
		box.Footer = m.pager.Position()
	}
	return box.View(look, width, height)
}

// formLines keeps the cursor's field and the problem in sight.
func (m *model) formLines(width, height int) []string {
	look := m.env.Look
	below := widget.Hang("", "Only the sealed result is shown and written. No cluster is changed.", look.Muted, width)
	if m.problem != nil {
		below = page.Error(look, m.problem)(width)
	}
	below = look.Head(below, height/2)
	var lines []string
	for i, f := range m.form.fields() {
		lines = append(lines, look.Cut(f.view(look, i == m.form.cursor, width), width))
	}
	room := max(1, height-len(below)-1)
	first := max(0, m.form.cursor+1-room)
	return widget.Paragraphs(lines[first:min(len(lines), first+room)], below)
}

func (f *field) view(look widget.Look, current bool, width int) string {
	label := fmt.Sprintf("%-*s", labelWidth, f.label)
	line, text, hint := "  "+label, f.input.Text, ""
	if current {
		line = look.Accent(look.Glyphs.Cursor + " " + label)
	}
	switch {
	case f.choices != nil:
		text, hint = "< "+f.choices[f.chosen]+" >", scopeMeanings[f.choices[f.chosen]]
	case current:
		text = f.input.View(look, width-labelWidth-2)
	case f.input.Secret && text != "":
		text = "********"
	}
	if f.choices == nil && f.input.Text == "" {
		hint = f.otherwise
	}
	if text != "" {
		text += " "
	}
	return line + text + look.Muted(hint)
}

func (m *model) resultLines(width int) []string {
	look, sealed := m.env.Look, m.sealed.Value
	good := look.Good(look.Glyphs.Done) + " "
	var summary, manifest []string
	for _, secret := range sealed.Secrets {
		summary = append(summary, widget.Hang(good, fmt.Sprintf("Sealed %s (%s, %s)", secret.ID(), secret.Scope, widget.Count(len(secret.Keys), "value")), widget.Plain, width)...)
	}
	summary = append(summary, widget.Hang(good, "Wrote "+sealed.File, widget.Plain, width)...)
	summary = append(summary, widget.Hang("  ", "Certificate: "+sealed.Certificate.Source+", "+sealed.Certificate.Fingerprint, look.Muted, width)...)
	for line := range strings.Lines(sealed.Manifest) {
		// A sealed value may be a megabyte on one line.
		manifest = append(manifest, look.Cut(widget.OneLine(strings.TrimSuffix(line[:min(len(line), 4*width)], "\n")), width))
	}
	return widget.Paragraphs(summary, widget.Findings(look, sealed.Findings, nil, width), manifest)
}
