package guide

import (
	"slices"
	"strings"

	"github.com/k3deck/k3deck/tui/internal/widget"
)

// widest keeps prose readable on a wide terminal.
const widest = 116

// airyHeight has room for an empty line between the fields.
const airyHeight = 30

var titles = map[step]string{
	startStep:   "There is an inventory here. What should it get?",
	hostsStep:   "Which machines? Each needs Linux, SSH and sudo",
	clusterStep: "What kind of cluster?",
	addonsStep:  "Anything on top? All of it can be added later",
	filesStep:   "Your inventory: ordinary Ansible files, yours to edit",
	installStep: "The install is not finished",
	doneStep:    "Your cluster is ready",
}

// trail shows every step, and which is this one.
func (m *Model) trail(hint string, width int) string {
	look, here := m.env.Look, m.place(m.step)
	var parts []string
	for i, s := range m.steps() {
		switch {
		case i < here:
			parts = append(parts, look.Good(string(s)))
		case i == here:
			parts = append(parts, look.Strong(look.Accent("["+string(s)+"]")))
		default:
			parts = append(parts, look.Muted(string(s)))
		}
	}
	trail := " " + strings.Join(parts, " "+look.Muted(look.Glyphs.Cursor)+" ")
	if widget.Width(trail+hint)+2 > width {
		return look.Cut(trail, width)
	}
	return look.Spread(trail, hint+" ", width)
}

func (m *Model) View(width, height int) []string {
	look, inner := m.env.Look, min(width-widget.BoxColumns, widest)
	text, style := m.advice()
	advice := widget.Hang("", text, style, inner)
	if m.notice != "" {
		advice = append(widget.Hang("", m.notice, look.Accent, inner), advice...)
	}
	advice = append([]string{""}, look.Head(advice, 4)...)
	room := height - 1 - widget.BoxRows - len(advice)
	box := widget.Box{Title: look.Strong(titles[m.step]), Focused: true}
	if len(m.fields()) > 0 {
		box.Lines, box.Footer = m.formLines(inner, room)
	} else {
		box.Lines = m.pager.View(m.pageLines(inner), room)
		box.Footer = m.pager.Position()
	}
	box.Lines = slices.Concat(box.Lines, advice)
	return append([]string{m.trail(look.Muted("ctrl+c quits"), width)}, box.View(look, width, height-1)...)
}

// Selection is the line that points kubectl at the new cluster, or else the page.
func (m *Model) Selection() []string {
	switch {
	case m.kubeconfig.Value.File != "":
		return []string{widget.Export(m.kubeconfig.Value.File)}
	case len(m.fields()) > 0:
		return slices.Concat(m.formBlocks(widest, false)...)
	}
	return m.pageLines(widget.Unlimited)
}

func (m *Model) pageLines(width int) []string {
	switch m.step {
	case clusterStep:
		return m.clusterRemarks(width)
	case filesStep:
		return m.filesLines(width)
	case installStep:
		return m.installLines(width)
	}
	return m.doneLines(width)
}

// formBlocks has the lines of each field, and then any remarks.
func (m *Model) formBlocks(width int, airy bool) [][]string {
	fields, current := m.fields(), m.current()
	nameWidth := labelWidth - 3
	for _, host := range m.given.Hosts {
		nameWidth = min(max(nameWidth, len(host)), width/2)
	}
	var blocks [][]string
	for _, f := range fields {
		var block []string
		if f.apart || airy && f.host == "" {
			block = []string{""}
		}
		if f.host != "" {
			blocks = append(blocks, append(block, m.hostLines(f.host, f.id == current.id, nameWidth, width)...))
		} else {
			blocks = append(blocks, append(block, f.view(m.env.Look, f.id == current.id, m.problemOf(f), width)...))
		}
	}
	if m.step == clusterStep {
		remarks := m.clusterRemarks(width)
		if len(remarks) > 0 {
			remarks = slices.Insert(remarks, 0, "")
		}
		blocks = append(blocks, remarks)
	}
	return blocks
}

func (m *Model) formLines(width, height int) (lines []string, footer string) {
	lines, above, below := m.form.view(m.formBlocks(width, height >= airyHeight), len(m.fields()), height)
	switch {
	case below:
		footer = "more below"
	case above:
		footer = "more above"
	}
	return lines, footer
}

// problemOf is empty at the start, whose IDs are names of clusters.
func (m *Model) problemOf(f field) string {
	if m.step == startStep {
		return ""
	}
	return m.problems[f.id]
}

// advice is the one thing to do next.
func (m *Model) advice() (string, widget.Style) {
	look := m.env.Look
	if slices.ContainsFunc(m.fields(), func(f field) bool { return m.problemOf(f) != "" }) {
		return "Finish or mend the marked answer to go on.", look.Muted
	}
	switch m.step {
	case startStep:
		return "Move with the arrow keys, and press enter.", widget.Plain
	case hostsStep:
		return m.hostsAdvice()
	case clusterStep, addonsStep:
		if m.busy() {
			return "", widget.Plain
		} else if m.suggestionsBlock() {
			return "Press esc to change the hosts, or ctrl+r to try again.", look.Warning
		}
		return "Press enter to go on with what is shown.", widget.Plain
	case filesStep:
		return m.filesAdvice()
	case doneStep:
		if m.kubeconfig.Value.File != "" {
			return "Press y to copy the export line, and enter to see " + m.request.Cluster + " live.", widget.Plain
		}
		return "Press enter to see " + m.request.Cluster + " live.", widget.Plain
	}
	return "", widget.Plain
}
