package run

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// crowded is a run on 20 nodes: 17 are done, one failed, one runs and one waits its turn.
func crowded() *Model {
	journal := report.Journal{Events: []report.Event{{State: report.Running}}}
	say := func(n int, state report.State, text string) {
		journal.Events = append(journal.Events, report.Event{Node: fmt.Sprintf("node-%02d", n), Step: "join", State: state, Text: text})
	}
	for n := 1; n <= 20; n++ {
		journal.Plan.Steps = append(journal.Plan.Steps, report.Step{ID: "join", Node: fmt.Sprintf("node-%02d", n), Title: "Join"})
		if n <= 17 {
			say(n, report.Done, "Join")
		}
	}
	say(18, report.Running, "Join")
	say(18, report.Waiting, "waiting for Ready")
	say(19, report.Failed, "the disk is full"+strings.Repeat("\na log line", 40))
	return Past(screen.Env{Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}, journal)
}

func expect(t *testing.T, s screen.Screen, inOrder ...string) {
	t.Helper()
	whole := strings.Join(s.View(80, 22), "\n")
	rest := whole
	for _, text := range inOrder {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("want %q, in the order of %q, on:\n%s", text, inOrder, whole)
		}
	}
}

func TestFailedAndActiveNodesComeFirstAndTheRestAreCounted(t *testing.T) {
	m := crowded()
	expect(t, m, "17/20 steps", "> node-19", "node-18", "the disk is full", "waiting for Ready", "node-20", "14 more nodes: + 14 done")
	m.Update(tea.KeyMsg{Type: tea.KeyEnd})
	expect(t, m, "> node-16", "18 more nodes: x 1 failed, > 1 running, o 1 pending, + 15 done")
}

func TestZoomScrollsBack(t *testing.T) {
	m := crowded()
	expect(t, m, "> node-19")
	zoom := m.Update(tea.KeyMsg{Type: tea.KeyEnter}).Open
	expect(t, zoom, "node-19", "lines 22-41 of 41")
	zoom.Update(tea.KeyMsg{Type: tea.KeyHome})
	expect(t, zoom, "the disk is full", "lines 1-20 of 41")
}

func TestACutLogSaysWhereTheRestIs(t *testing.T) {
	m := crowded()
	expect(t, m, "> node-19")
	zoom := m.Update(tea.KeyMsg{Type: tea.KeyEnter}).Open
	if whole := strings.Join(zoom.View(80, 22), "\n"); strings.Contains(whole, "left out") {
		t.Errorf("a whole log is called cut:\n%s", whole)
	}
	m.progress.Apply(report.Event{Run: "r1", Node: "node-19", Step: "join", State: report.Log, Text: strings.Repeat("more\n", 6000)})
	expect(t, m.Update(tea.KeyMsg{Type: tea.KeyEnter}).Open, "Older lines are left out", "k3deck runs show r1 --node node-19")
}

func TestSkippedStepsAndALongOutcomeAreShown(t *testing.T) {
	m := crowded()
	m.progress.Apply(report.Event{State: report.Failed, Text: strings.Repeat("a node's version\n", 30) + "the last line"})
	expect(t, m, "Press o to read it all")
	outcome := m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("o")}).Open
	expect(t, outcome, "a node's version")
	outcome.Update(tea.KeyMsg{Type: tea.KeyEnd})
	expect(t, outcome, "the last line")
	m.picked = m.progress.Nodes[19]
	expect(t, m, "node-20", "skipped: Join")
}

func TestTheDeployKeyComesFirstWithNothingBesideIt(t *testing.T) {
	key := "ecdsa-sha2-nistp384 " + strings.Repeat("AAAAE2Vj", 23)
	m := crowded()
	m.live = &live.Run{}
	say := func(state report.State, text string) {
		m.progress.Apply(report.Event{Subject: "flux", Step: "flux/flux/deploy-key", State: state, Text: text})
	}
	say(report.Running, "Wait until the deploy key may read the repository")
	say(report.Log, "Add this deploy key to ssh://git@git.example.com/fleet.git.")
	say(report.Log, key)
	expect(t, m, "! Add this deploy key to ssh://git@git.example.com/fleet.git.", "\n"+key[:80]+"\n"+key[80:160]+"\n"+key[160:]+"\n", "Press c to copy", "node-19")
	press := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("c")}
	if zoom := m.Update(tea.KeyMsg{Type: tea.KeyEnter}).Open; m.Update(press).Cmd == nil || zoom.Update(press).Cmd == nil {
		t.Error("c does nothing while the run waits for the key")
	}
	say(report.Done, "Wait until the deploy key may read the repository")
	if whole := strings.Join(m.View(80, 22), "\n"); strings.Contains(whole, "Press c") || m.Update(press).Cmd != nil {
		t.Errorf("a key that works is still asked for:\n%s", whole)
	}
}
