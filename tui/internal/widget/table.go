package widget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
)

const (
	columnGap = 2
	// A last column with less room than this is left out.
	narrowestColumn = 8
)

// Columns aligns rows of cells. Columns that do not fit are dropped from the right.
func Columns(look Look, rows [][]string, width int) []string {
	widths := columnWidths(rows, 0, width)
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = alignRow(look, row, widths)
	}
	return lines
}

func columnWidths(rows [][]string, essential, room int) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(OneLine(cell)))
		}
	}
	for i := range widths {
		if i == 0 && len(widths) > 1 {
			// One long name must not push every other column out of sight.
			widths[0] = min(widths[0], max(room/2, room-widths[1]-columnGap))
		}
		if widths[i] > room {
			if i == 0 || (i == len(widths)-1 || i < essential) && room >= narrowestColumn {
				return append(widths[:i], room)
			}
			return widths[:i]
		}
		room -= widths[i] + columnGap
	}
	return widths
}

func alignRow(look Look, row []string, widths []int) string {
	var line strings.Builder
	for i, cell := range row[:min(len(row), len(widths))] {
		line.WriteString(look.Fit(cell, widths[i]) + spaces(columnGap))
	}
	return strings.TrimRight(line.String(), " ")
}

// Row is one line of a Table. The cursor stays on its Key when rows change.
type Row struct {
	Key    string
	Cells  []string
	Marked bool
	// Search is what the filter looks at, if the cells were cut.
	Search string
	// Header replaces the table's. Rows that follow each other with the same one are a section.
	Header []string

	given  int
	sortBy sortValue
}

// Table is rows with a cursor, a filter and an order.
type Table struct {
	Header []string
	Filter Filter
	// KeepCursor shows the cursor also while another table has the keys.
	KeepCursor bool
	// Essential is how many columns, from the left, are cut rather than dropped.
	Essential int

	rows                 []Row
	cursor, offset, page int
	// clipped says that the last View left rows out.
	clipped bool
	order   order
	// columns is how many the last View had room for.
	columns int
}

// SetRows replaces the rows with those that pass the filter.
func (t *Table) SetRows(rows []Row) {
	selected := t.Selected()
	t.rows = slices.DeleteFunc(rows, func(row Row) bool {
		if row.Search != "" {
			return !t.Filter.Keeps(row.Search)
		}
		return !t.Filter.Keeps(row.Cells...)
	})
	for i := range t.rows {
		t.rows[i].given = i
	}
	t.sort()
	t.Select(selected)
}

// Select moves the cursor to the row with that key, if there is one.
func (t *Table) Select(selected string) {
	if i := slices.IndexFunc(t.rows, func(row Row) bool { return row.Key == selected }); i >= 0 {
		t.cursor = i
	}
	t.cursor = max(0, min(t.cursor, len(t.rows)-1))
}

// Selected is the key of the row under the cursor, or "" if there is none.
func (t *Table) Selected() string {
	if len(t.rows) == 0 {
		return ""
	}
	return t.rows[t.cursor].Key
}

// Cursor is the index of the selected row, among those that pass the filter, in the order they were given.
func (t *Table) Cursor() int {
	if len(t.rows) == 0 {
		return 0
	}
	return t.rows[t.cursor].given
}

// Selection is the marked rows or, with none, the selected one: each a line, with tabs between its cells.
func (t *Table) Selection() []string {
	var lines []string
	marks := slices.ContainsFunc(t.rows, func(row Row) bool { return row.Marked })
	for i, row := range t.rows {
		if row.Marked || !marks && i == t.cursor {
			lines = append(lines, strings.TrimRight(strings.Join(row.Cells, "\t"), "\t"))
		}
	}
	return lines
}

// Range has the keys of the rows from the cursor to the nearest marked one above it, or else below it.
func (t *Table) Range() []string {
	if len(t.rows) == 0 {
		return nil
	}
	other := t.cursor
	for i, row := range t.rows {
		if row.Marked && (i < t.cursor || other == t.cursor) {
			other = i
		}
	}
	var keys []string
	for _, row := range t.rows[min(other, t.cursor) : max(other, t.cursor)+1] {
		keys = append(keys, row.Key)
	}
	return keys
}

// Keys lists the bindings that Press takes.
func (t *Table) Keys() []key.Binding {
	return append([]key.Binding{t.SortKey()}, NewMotion().Keys()...)
}

// Press moves the cursor, or sorts.
func (t *Table) Press(msg tea.KeyMsg) {
	if key.Matches(msg, t.SortKey()) {
		selected := t.Selected()
		t.order = t.order.next(max(1, t.columns))
		t.sort()
		t.Select(selected)
	}
	t.cursor = NewMotion().Move(msg, t.cursor, t.page, len(t.rows)-1)
}

// View returns the rows in sight, below the header of each section.
func (t *Table) View(look Look, focused bool, width, height int) []string {
	const gutter = 2 // the cursor and the mark
	if t.clipped = false; len(t.rows) == 0 && t.Filter.Active() {
		return []string{look.Muted("No match.")}
	}
	t.scroll(height)
	var lines []string
	var widths []int
	t.columns = 0
	for i := t.offset; i < len(t.rows); i++ {
		if i > t.cursor && t.span(t.offset, i) > height {
			t.clipped = true
			break
		}
		if header := t.header(i); i == t.offset || t.startsSection(i) {
			if widths = t.widths(look, header, width-gutter); header != nil {
				lines = append(lines, spaces(gutter)+look.Muted(alignRow(look, t.heading(look, header), widths)))
			}
			t.columns = max(t.columns, len(widths))
		}
		row, cursor, mark := slices.Clone(t.rows[i].Cells), " ", " "
		if i == t.cursor && focused {
			cursor, row[0] = look.Strong(look.Accent(look.Glyphs.Cursor)), look.Strong(look.Accent(row[0]))
		} else if i == t.cursor && t.KeepCursor {
			cursor = look.Muted(look.Glyphs.Cursor)
		}
		if t.rows[i].Marked {
			mark = look.Warning(look.Glyphs.Mark)
		}
		lines = append(lines, cursor+mark+alignRow(look, row, widths))
	}
	return lines
}

func (t *Table) header(i int) []string {
	if t.rows[i].Header != nil {
		return t.rows[i].Header
	}
	return t.Header
}

func (t *Table) startsSection(i int) bool { return i > 0 && !slices.Equal(t.header(i), t.header(i-1)) }

// span is the number of lines that the rows from first to last take.
func (t *Table) span(first, last int) int {
	lines := last - first + 1
	for i := first; i <= last; i++ {
		if t.header(i) != nil && (i == first || t.startsSection(i)) {
			lines++
		}
	}
	return lines
}

// scroll moves as little as will show the cursor and leave no lines unused.
func (t *Table) scroll(height int) {
	if t.offset = max(0, t.cursor-height, min(t.offset, t.cursor)); len(t.rows) == 0 {
		return
	}
	for t.offset < t.cursor && t.span(t.offset, t.cursor) > height {
		t.offset++
	}
	for t.offset > 0 && t.span(t.offset-1, len(t.rows)-1) <= height {
		t.offset--
	}
	t.page, t.clipped = max(1, height+1-t.span(t.offset, t.offset)), t.offset > 0
}

// widths lines up the sections whose headers differ only in their first column.
func (t *Table) widths(look Look, header []string, width int) []int {
	var cells [][]string
	for i, row := range t.rows {
		other := t.header(i)
		if len(other) != len(header) || header != nil && !slices.Equal(other[1:], header[1:]) {
			continue
		}
		if cells = append(cells, row.Cells); i == 0 || t.startsSection(i) {
			cells = append(cells, t.heading(look, other))
		}
	}
	return columnWidths(cells, t.Essential, width)
}

// Footer shows the filter and, if not every row was in sight, the position.
func (t *Table) Footer(look Look) string {
	position := ""
	if t.clipped {
		position = look.Muted(fmt.Sprintf("%d of %d", t.cursor+1, len(t.rows)))
	}
	return look.Join(t.Filter.View(look), position)
}
