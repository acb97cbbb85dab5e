package widget

import (
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"pgregory.net/rapid"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
)

func lookWith(isTerminal bool, env map[string]string) Look {
	return NewLook(themes.Default(), isTerminal, func(name string) string { return env[name] })
}

func plainLook() Look { return lookWith(false, map[string]string{"LANG": "C.UTF-8"}) }

func wantLines(t *testing.T, got []string, want string) {
	t.Helper()
	if text := strings.Join(got, "\n"); text != strings.TrimPrefix(want, "\n") {
		t.Errorf("got:\n%s\nwant:%s", text, want)
	}
}

func TestLookFollowsTheEnvironment(t *testing.T) {
	for name, test := range map[string]struct {
		terminal        bool
		env             map[string]string
		colour, unicode bool
	}{
		"terminal":     {true, map[string]string{"TERM": "xterm-256color", "LANG": "en_GB.UTF-8"}, true, true},
		"old screen":   {true, map[string]string{"TERM": "screen", "LC_CTYPE": "C.utf8"}, true, true},
		"pipe":         {false, map[string]string{"TERM": "xterm-256color"}, false, false},
		"NO_COLOR":     {true, map[string]string{"TERM": "xterm", "NO_COLOR": "1"}, false, false},
		"LC_ALL first": {true, map[string]string{"TERM": "dumb", "LC_ALL": "C", "LANG": "C.UTF-8"}, false, false},
	} {
		look := lookWith(test.terminal, test.env)
		colour, unicode := look.Bad(look.Strong("x")) != "x", look.Glyphs == themes.Default().Unicode
		if colour != test.colour || unicode != test.unicode {
			t.Errorf("%s: colour %t, unicode %t", name, colour, unicode)
		}
	}
}

func TestWrapKeepsNamesAndFlagsWhole(t *testing.T) {
	wantLines(t, Wrap("pass --skip-unreachable for dev-worker-01\n  indented", 20), `
pass
--skip-unreachable
for dev-worker-01
  indented`)
}

func TestWrapLosesNothingAndFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab- \n\t節点é🙂"))).Draw(t, "text")
		width := rapid.IntRange(2, 30).Draw(t, "width")
		lines := Wrap(text, width)
		if slices.ContainsFunc(lines, func(line string) bool { return Width(line) > width }) {
			t.Fatalf("too wide: %q", lines)
		}
		squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
		if squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Fatalf("text changed: %q", lines)
		}
	})
}

func TestBoxHasItsSizeWhateverItHolds(t *testing.T) {
	look := lookWith(true, map[string]string{"TERM": "xterm-256color", "LANG": "C.UTF-8"})
	text := rapid.StringOf(rapid.RuneFrom([]rune("ab \n\t節点🙂")))
	rapid.Check(t, func(t *rapid.T) {
		box := Box{Title: look.Strong(text.Draw(t, "title")), Footer: text.Draw(t, "footer"), Lines: rapid.SliceOf(text).Draw(t, "lines")}
		width, height := rapid.IntRange(5, 40).Draw(t, "width"), rapid.IntRange(2, 10).Draw(t, "height")
		lines := box.View(look, width, height)
		if len(lines) != height || slices.ContainsFunc(lines, func(l string) bool { return Width(l) != width || strings.ContainsAny(l, "\n\t") }) {
			t.Fatalf("not %dx%d: %q", width, height, lines)
		}
	})
}

func TestInputKeepsEscapesOffTheScreen(t *testing.T) {
	var input Input
	input.Press(tea.KeyMsg{Type: tea.KeyRunes, Paste: true, Runes: []rune("a\x1b[2Jb\x07\r\n節")})
	input.Press(tea.KeyMsg{Type: tea.KeyBackspace})
	wantLines(t, []string{input.View(plainLook(), 20)}, "ab_")
}

func TestTableKeepsItsRowAndDropsColumnsThatDoNotFit(t *testing.T) {
	rows := func(names ...string) (rows []Row) {
		for _, name := range names {
			rows = append(rows, Row{Key: name, Marked: name == "c", Cells: []string{name, "Ready", "a long note"}})
		}
		return rows
	}
	table := Table{Header: []string{"NODE", "STATE", "NOTE"}}
	table.SetRows(rows("b", "c"))
	table.Press(tea.KeyMsg{Type: tea.KeyDown})
	table.SetRows(rows("a", "b", "c"))
	wantLines(t, append(table.View(plainLook(), true, 16, 3), table.Footer(plainLook())), `
  NODE  STATE
  b     Ready
›*c     Ready
3 of 3`)
}

func TestPagerFollowsUntilScrolledBack(t *testing.T) {
	pager, lines := Pager{Tail: true}, strings.Fields("1 2 3 4 5")
	wantLines(t, pager.View(lines[:3], 1), "3")
	pager.Press(tea.KeyMsg{Type: tea.KeyUp})
	wantLines(t, pager.View(lines[:4], 1), "2")
	pager.Press(tea.KeyMsg{Type: tea.KeyEnd})
	wantLines(t, pager.View(lines, 1), "5")
}

func TestPlanReadsByNodeWithTheGravestFindingFirst(t *testing.T) {
	look := plainLook()
	plan := report.Plan{Cluster: "dev", Operation: "apply", Losses: []string{"the datastore"},
		Steps: []report.Step{
			{Node: "a", Stage: "prepare", Title: "Turn swap off"},
			{Node: "b", Stage: "k3s", Title: "Join", Deferred: true},
			{Node: "a", Stage: "k3s", Title: "Restart", Disruptive: true, Diff: "-old: 1\n+new: 2\n same: 3\n"},
		},
		Findings: []report.Finding{
			{Severity: report.Warning, Message: "a is slow"},
			{Severity: report.Error, Node: "c", File: "hosts.yaml", Line: 4, Message: "no answer", Fix: "start it",
				Choices: []report.Choice{{ID: "skip", Label: "go on without it"}}},
		},
	}
	flag := func(choice report.Choice) string { return "--" + choice.ID }
	wantLines(t, Paragraphs(Steps(look, plan, true, 80), Findings(look, plan.Findings, flag, 80), Losses(look, plan, 80)), `
a
  prepare • Turn swap off
  k3s     ▲ Restart (disruptive)
            -old: 1
            +new: 2
             same: 3

b
  k3s     • Join (planned when reached)

✗ error c, hosts.yaml:4: no answer
  fix: start it
  --skip go on without it
▲ warning a is slow

This will be lost for good:
  ✗ the datastore`)
	wantLines(t, []string{PlanSummary(look, plan)}, "apply dev: blocked by 1 error, 1 warning")
	plan.Findings = nil
	wantLines(t, []string{PlanSummary(look, plan)}, "apply dev: 3 steps on 2 nodes, 1 disruptive")
}
