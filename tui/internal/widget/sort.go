package widget

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/x/ansi"
)

// order is how a table is sorted. Columns count from 1; 0 is the order in which the rows were given.
type order struct {
	column   int
	reversed bool
}

// next goes up and then down each column, and at last back to no order.
func (o order) next(columns int) order {
	switch {
	case o.column > 0 && !o.reversed:
		return order{o.column, true}
	case o.column < columns:
		return order{column: o.column + 1}
	}
	return order{}
}

// SortKey is the binding that steps through the orders.
func (t *Table) SortKey() key.Binding {
	return When(len(t.rows) > 1 && t.header(t.cursor) != nil, Bind("sort", "o"))
}

// sort orders the rows within each section.
func (t *Table) sort() {
	if t.order.column == 0 {
		slices.SortFunc(t.rows, func(a, b Row) int { return a.given - b.given })
		return
	}
	for i, row := range t.rows {
		if t.rows[i].sortBy = (sortValue{}); t.order.column <= len(row.Cells) {
			t.rows[i].sortBy = newSortValue(row.Cells[t.order.column-1])
		}
	}
	for start, end := 0, 1; start < len(t.rows); end++ {
		if end < len(t.rows) && !t.startsSection(end) {
			continue
		}
		slices.SortFunc(t.rows[start:end], func(a, b Row) int {
			if t.order.reversed {
				return cmp.Or(b.sortBy.compare(a.sortBy), a.given-b.given)
			}
			return cmp.Or(a.sortBy.compare(b.sortBy), a.given-b.given)
		})
		start = end
	}
}

// heading is a header with a sign on the column that is sorted by.
func (t *Table) heading(look Look, header []string) []string {
	if t.order.column == 0 || t.order.column > len(header) {
		return header
	}
	up, down := "↑", "↓"
	if look.ASCII {
		up, down = "^", "v"
	}
	if header = slices.Clone(header); t.order.reversed {
		header[t.order.column-1] += " " + down
	} else {
		header[t.order.column-1] += " " + up
	}
	return header
}

// sortValue is a cell without its colours and its leading glyph.
type sortValue struct {
	text string
	// amount is set for a time or a size, whose units would mislead a comparison of texts.
	amount float64
}

var sizeUnits = map[string]float64{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}

func newSortValue(cell string) sortValue {
	text := strings.TrimLeftFunc(strings.ToLower(ansi.Strip(cell)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if took, err := time.ParseDuration(text); err == nil {
		return sortValue{text, took.Seconds()}
	}
	number, unit, _ := strings.Cut(text, " ")
	if size, err := strconv.ParseFloat(number, 64); err == nil {
		return sortValue{text, size * sizeUnits[unit]}
	}
	return sortValue{text: text}
}

func (v sortValue) compare(other sortValue) int {
	if v.amount != other.amount {
		return cmp.Compare(v.amount, other.amount)
	}
	return compareNaturally(v.text, other.text)
}

// compareNaturally takes a run of digits for a number, so that node-9 comes before node-10, and v1.9 before v1.10.
func compareNaturally(a, b string) int {
	for a != "" && b != "" {
		numberA, restA := cutNumber(a)
		numberB, restB := cutNumber(b)
		if restA == a || restB == b {
			if a[0] != b[0] {
				return cmp.Compare(a[0], b[0])
			}
			a, b = a[1:], b[1:]
			continue
		}
		if c := cmp.Or(len(numberA)-len(numberB), strings.Compare(numberA, numberB)); c != 0 {
			return c
		}
		a, b = restA, restB
	}
	return len(a) - len(b)
}

func cutNumber(text string) (number, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return strings.TrimLeft(text[:end], "0"), text[end:]
}
