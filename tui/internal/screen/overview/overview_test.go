package overview

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func started(t *testing.T) *Model {
	env := screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}
	m := New(env, live.NewTracker(env))
	m.follow = func(context.Context, string, func(report.Overview)) error { return nil }
	m.start([]report.Cluster{{Name: "dev", Nodes: make([]report.ClusterNode, 1)}, {Name: "prod"}})
	return m
}

// feed gives a cluster checks that are all well, but for the changes.
func feed(m *Model, name string, changes ...report.Check) screen.Next {
	c := m.find(name)
	c.Heard, c.Value.Checks = true, nil
	for _, well := range [][2]string{{"health", "3/3"}, {"version", "v1.33.4+k3s1"}, {"changes", "none"}, {"certificates", "364 days"}, {"last-run", "done"}} {
		check := report.Check{Name: well[0], State: report.HealthOK, Summary: well[1]}
		for _, change := range changes {
			if change.Name == check.Name {
				check = change
			}
		}
		c.Value.Checks = append(c.Value.Checks, check)
	}
	return m.Update(nil)
}

func expect(t *testing.T, m *Model, inOrder ...string) {
	t.Helper()
	whole := strings.Join(m.View(80, 22), "\n")
	rest := strings.Join(strings.Fields(whole), " ")
	for _, text := range inOrder {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("want %q, in the order of %q, on:\n%s", text, inOrder, whole)
		}
	}
}

func press(m *Model, letter string) screen.Next {
	return m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(letter)})
}

func TestTheFirstLineAnswersAsTheCellsFillIn(t *testing.T) {
	m := started(t)
	expect(t, m, "Nothing is wrong so far", "still checking 2 clusters")
	feed(m, "prod")
	feed(m, "dev", report.Check{Name: "changes", State: report.HealthAsking, Summary: "asking"})
	expect(t, m, "still checking 1 cluster", "LAST RUN", "dev + 3/3 + v1.33.4", "asking + 364 days + done", "Checking: changes")
	if next := feed(m, "dev"); next.Cmd != nil {
		t.Error("fresh data sets a timer")
	}
	expect(t, m, "Nothing is wrong in 2 clusters")
	m.find("prod").Err = errors.New("it is gone")
	press(m, "j")
	expect(t, m, "1 of 2 clusters needs attention | prod", "it is gone", "ctrl+r")
}

func TestEachProblemHasAKeyThatGoesThere(t *testing.T) {
	for _, test := range []struct{ check, id, key, opens string }{
		{"health", "node", "d", "Node"}, {"health", "not-installed", "a", "Plan"}, {"version", "version-drift", "U", "Upgrade"},
		{"changes", "pending", "a", "Plan"}, {"certificates", "certificate", "C", "Certificates"},
	} {
		m := started(t)
		if feed(m, "dev"); press(m, test.key).Open != nil {
			t.Errorf("%s works with no problem", test.key)
		}
		feed(m, "dev", report.Check{Name: test.check, State: report.HealthWarning, Findings: []report.Finding{{ID: test.id, Severity: report.Warning, Node: "one", Message: "amiss"}}})
		expect(t, m, "needs attention", "one: amiss", "press "+test.key+" to")
		if opened := press(m, test.key).Open; opened == nil || opened.Info().Name != test.opens || opened.Info().Cluster != "dev" {
			t.Errorf("%s opens %v", test.key, opened)
		}
	}
	m := started(t)
	feed(m, "dev", report.Check{Name: "health", State: report.HealthError, Findings: []report.Finding{{ID: "flux", Severity: report.Error}}})
	if next := press(m, "3"); !next.Close || next.Cmd() != (GoMsg{"dev", "Add-ons"}) || m.find("prod").Watching() {
		t.Errorf("3 gives %+v", next)
	}
}

func TestAStaleCellStaysWithItsAge(t *testing.T) {
	m := started(t)
	if feed(m, "dev", report.Check{Name: "changes", State: report.HealthOK, Summary: "none", Stale: time.Now().Add(-5 * time.Minute)}).Cmd == nil {
		t.Error("the age will not move on")
	}
	expect(t, m, "? none", "stale, 5m old", "stopped answering")
}
