package widget

import (
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/themes"
)

func letters(text string) tea.KeyMsg { return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text)} }

func colourless() Look { return NewLook(themes.Default(), false, func(string) string { return "" }) }

func TestCellsSortNaturally(t *testing.T) {
	for _, want := range [][]string{
		{"", "Node-2", "node-09", "node-10", "node-10a"},
		{"v1.9.0", "v1.33.4+k3s1", "v1.33.10+k3s1"},
		{"0s", "45s", "1m5s", "2h0m0s"},
		{"900.0 kB", "1.2 MB", "10.0 MB"},
		{"10.0.0.9", "10.0.0.10"},
		{"▲ cordoned", "\x1b[31m● Ready\x1b[0m", "✗ Unreachable"},
	} {
		got := slices.Clone(want)
		slices.Reverse(got)
		slices.SortFunc(got, func(a, b string) int { return newSortValue(a).compare(newSortValue(b)) })
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSortingKeepsSectionsAndTheSelection(t *testing.T) {
	table, other := Table{Header: []string{"A"}}, []string{"B"}
	table.SetRows([]Row{{Key: "2", Cells: []string{"2"}}, {Key: "3", Cells: []string{"3"}, Marked: true}, {Key: "1", Cells: []string{"1"}},
		{Key: "0", Cells: []string{"0"}, Header: other}})
	for _, want := range []string{"A >2 *3 1 B 0", "A^ 1 >2 *3 B^ 0", "Av *3 >2 1 Bv 0", "A >2 *3 1 B 0"} {
		look := colourless()
		look.Glyphs.Cursor, look.Glyphs.Mark = ">", "*"
		lines := strings.Join(table.View(look, true, 40, 9), "\n")
		if got := strings.ReplaceAll(strings.ReplaceAll(lines, " ", ""), "\n", " "); got != want || table.Cursor() != 0 {
			t.Errorf("got %q and the index %d, want %q and 0", got, table.Cursor(), want)
		}
		table.Press(letters("o"))
	}
	if table.Select("1"); !slices.Equal(table.Range(), []string{"1", "2", "3"}) {
		t.Errorf("the range is %q", table.Range())
	}
}

func TestSearchGoesRoundItsMatches(t *testing.T) {
	lines := slices.Repeat([]string{"hay"}, 100)
	lines[30], lines[70] = "節 a.Pin 30", "\x1b[31ma.pin\x1b[0m 70"
	for tail, order := range map[bool][]string{false: {"30", "70", "30", "70"}, true: {"70", "30", "70", "30"}} {
		reader := Reader{Pager: Pager{Tail: tail}}
		reader.View(lines, 10)
		reader.Search(letters("/"))
		reader.Search(letters("A.PIN"))
		for i, press := range []tea.KeyMsg{{Type: tea.KeyEnter}, letters("n"), letters("n"), letters("N")} {
			reader.Search(press)
			shown := strings.Join(reader.View(lines, 10), "\n")
			if !strings.Contains(strings.ToLower(ansi.Strip(shown)), "a.pin "+order[i]) || !strings.Contains(shown, "\x1b[1;4;7ma.") {
				t.Errorf("tail %v, key %d: want line %s highlighted in %q", tail, i, order[i], shown)
			}
		}
	}
}
