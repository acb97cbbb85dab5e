package node

import (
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

func opened(t *testing.T) *Model {
	env := screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}
	return New(env, live.NewTracker(env), "dev", "one")
}

func feed(m *Model, node report.NodeDetail) screen.Next {
	m.node.Value, m.node.Heard = node, true
	return m.Update(nil)
}

func press(m *Model, letter string) screen.Next {
	return m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(letter)})
}

func expect(t *testing.T, lines []string, inOrder ...string) {
	t.Helper()
	whole := strings.Join(lines, "\n")
	rest := strings.Join(strings.Fields(whole), " ")
	for _, text := range inOrder {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("want %q, in the order of %q, on:\n%s", text, inOrder, whole)
		}
	}
}

func busyNode() report.NodeDetail {
	return report.NodeDetail{
		NodeStatus: report.NodeStatus{Name: "one", NodeName: "one", State: "Ready", Reachable: true, Ready: true, Service: "active"}, HasHost: true, UsageSource: "kubelet",
		CPU:        report.Usage{Used: new(int64(1000)), Requested: new(int64(2000)), Total: new(int64(4000))},
		Memory:     report.Usage{Requested: new(int64(1 << 30)), Total: new(int64(8 << 30))},
		Conditions: []report.NodeCondition{{Type: "DiskPressure", Status: "True", Fault: true, Message: "it is full"}},
		Pods:       []report.NodePod{{Namespace: "shop", Name: "web", State: "CrashLoopBackOff", Restarts: 7, Problem: "web exited with 1"}},
		Events:     []report.NodeEvent{{Type: "Warning", Reason: "BackOff", Pod: "shop/web", Message: "restarting", Count: 7}},
		Log:        append(make([]string, 100), "the last line"),
	}
}

func TestASmallTerminalHasAPaneAtATimeAndALargeOneAll(t *testing.T) {
	m := opened(t)
	expect(t, m.View(80, 22), "one", "Connecting", "CPU asking", "Asking the API")
	if feed(m, busyNode()).Cmd != nil {
		t.Error("fresh data sets a timer")
	}
	expect(t, m.View(80, 22), "25% 1.00 of 4.00 cores requests 2.00 (50%)", "unknown of 8.0 GiB requests 1.0 (12%)", "Disk unknown", "measured by the kubelet", "shop/web ! CrashLoopBackOff - - 7")
	expect(t, m.Update(tea.KeyMsg{Type: tea.KeyEnter}).Open.View(80, 22), "web exited with 1", "BackOff: restarting")
	for pane, text := range map[string]string{"2": "x DiskPressure True it is full", "3": "shop/web: BackOff: restarting (7 times)", "4": "the last line"} {
		press(m, pane)
		expect(t, m.View(80, 22), "["+pane, text)
	}
	lines := m.View(160, 48)
	if expect(t, lines, "web exited with 1", "it is full", "restarting", "the last line"); len(lines) != 48 {
		t.Errorf("it has %d lines", len(lines))
	}
}

func TestWhatIsStaleOrMissingSaysSo(t *testing.T) {
	m, node := opened(t), busyNode()
	node.APIStale, node.Findings = time.Now().Add(-3*time.Minute), []report.Finding{{ID: "api", Severity: report.Error, Message: "no route"}}
	if feed(m, node).Cmd == nil {
		t.Error("the age will not move on")
	}
	expect(t, m.View(80, 22), "no route", "shop/web", "stale, 3m old")
	node.Pods = nil
	feed(m, node)
	expect(t, m.View(80, 22), "keeps trying")

	node.HasHost, node.Log = false, nil
	feed(m, node)
	press(m, "4")
	if expect(t, m.View(80, 22), "no host for this Node"); press(m, "s").Open != nil || press(m, "r").Open != nil {
		t.Error("a key that needs a host works without one")
	}
	m.node.Err = errors.New("dev has no node")
	expect(t, m.View(80, 22), "dev has no node", "ctrl+r")
}
