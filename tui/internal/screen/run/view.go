package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const (
	narrowestPane = 40
	shortestPane  = 6
	barWidth      = 20
)

// grid is how the panes are laid out. Nodes has all of them, in sight or not.
type grid struct {
	nodes         []*report.NodeProgress
	columns, rows int
}

// newGrid keeps the plan's order while every pane fits, so that none moves.
// With more, those that need attention go first.
func newGrid(nodes []*report.NodeProgress, width, height int) grid {
	g := grid{nodes: nodes, rows: max(1, height/shortestPane)}
	widest := max(1, width/narrowestPane)
	if len(nodes) > widest*g.rows {
		g.columns, g.rows = widest, max(1, (height-1)/shortestPane) // one line counts the rest
		slices.SortStableFunc(g.nodes, func(a, b *report.NodeProgress) int { return urgency(a) - urgency(b) })
		return g
	}
	g.rows = max(1, (len(nodes)+widest-1)/widest)
	g.columns = max(1, (len(nodes)+g.rows-1)/g.rows)
	return g
}

func byUrgency() []report.State {
	return []report.State{report.Failed, report.Running, report.Interrupted, report.Stopped, report.Pending, report.Skipped, report.Done}
}

func urgency(node *report.NodeProgress) int { return slices.Index(byUrgency(), node.State()) }

func (m *Model) View(width, height int) []string {
	look, lines := m.env.Look, m.summary(width, height-shortestPane-1)
	height -= len(lines)
	nodes := slices.DeleteFunc(slices.Clone(m.progress.Nodes), func(node *report.NodeProgress) bool {
		return !m.filter.Keeps(node.Name, string(node.State()))
	})
	m.grid = newGrid(nodes, width, height)
	if len(nodes) == 0 {
		return append(lines, look.Muted(" No match."))
	}
	size := m.grid.columns * m.grid.rows
	first := m.cursor() / size * size
	last := min(first+size, len(nodes))
	var rest []string
	if len(nodes) > size {
		rest = []string{look.Cut(m.count(slices.Concat(nodes[:first], nodes[last:])), width)}
	}
	height -= len(rest)
	for row, panes := range slices.Collect(slices.Chunk(nodes[first:last], m.grid.columns)) {
		var blocks [][]string
		for column, node := range panes {
			blocks = append(blocks, pane(look, m.progress.Plan, node, node == m.selected(),
				share(width, column, len(panes)), share(height, row, m.grid.rows)))
		}
		lines = append(lines, widget.Beside(blocks...)...)
	}
	return append(lines, rest...)
}

// share is part i of a total split in n, with nothing lost to rounding.
func share(total, i, n int) int { return total*(i+1)/n - total*i/n }

func (m *Model) count(hidden []*report.NodeProgress) string {
	counts, noun := map[report.State]int{}, "more node"
	for _, node := range hidden {
		counts[node.State()]++
		if node.Steps[0].Node == "" {
			noun = "more pane"
		}
	}
	var parts []string
	for _, state := range byUrgency() {
		if glyph, style := m.env.Look.Sign(state); counts[state] > 0 {
			parts = append(parts, style(fmt.Sprintf("%s %d %s", glyph, counts[state], state)))
		}
	}
	return " " + widget.Count(len(hidden), noun) + ": " + strings.Join(parts, ", ")
}
