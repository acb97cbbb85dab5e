package logs

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func TestOldLinesGoWithoutMovingWhatIsInSight(t *testing.T) {
	m := New(screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}, "dev", []string{"one"})
	m.Init()
	written := 0
	firstRow := func() string { return m.View(80, 22)[1] }
	write := func(n int) {
		for range n {
			written++
			// Each takes two rows.
			m.stream.add(report.NodeLine{Node: "one", Text: fmt.Sprintf("line %d %s %d", written, strings.Repeat("x", 70), written)})
		}
		if pending := len(m.stream.pending.lines); pending > mostLines {
			t.Fatalf("%d lines wait for the screen", pending)
		}
		m.Update(m.stream.next())
	}
	write(2 * mostLines)
	if row, want := firstRow(), fmt.Sprint("line ", written-9); !strings.Contains(row, want) {
		t.Fatalf("the first row is %q, want %q", row, want)
	}
	m.Update(tea.KeyMsg{Type: tea.KeyPgUp})
	before := firstRow()
	write(100)
	if after := firstRow(); after != before {
		t.Errorf("the first row went from %q to %q", before, after)
	}
	if len(m.entries) != mostLines || len(m.rows) != 2*mostLines {
		t.Errorf("%d lines are kept, in %d rows", len(m.entries), len(m.rows))
	}
	m.Update(tea.KeyMsg{Type: tea.KeyEnd})
	write(1)
	if row, want := firstRow(), fmt.Sprint("line ", written-9); !strings.Contains(row, want) {
		t.Errorf("following again, the first row is %q, want %q", row, want)
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	s := newStream(func() {})
	s.add(report.NodeLine{Text: strings.Repeat("節", longestLine)})
	if got, want := s.pending.lines[0].Text, strings.Repeat("節", longestLine/3)+" [cut]"; got != want {
		t.Errorf("%d bytes are kept, want %d", len(got), len(want))
	}
}
