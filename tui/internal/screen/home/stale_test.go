package home

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/overview"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func readyNode(name string) report.NodeStatus {
	return report.NodeStatus{Name: name, Role: "agent", Address: "192.0.2.1", State: "Ready", Reachable: true, Ready: true, Service: "active", Version: "v1.33.4+k3s1"}
}

func lostNode(name string) report.NodeStatus {
	return report.NodeStatus{Name: name, Role: "agent", State: "Unreachable", Error: "192.0.2.1:22 did not answer within 10s; check that the host is on, and that no firewall is in between"}
}

func noAPI() []report.Finding {
	return []report.Finding{{ID: "api", Severity: report.Error, Message: "no route"}}
}

func (b *bench) expectAge(shown bool) {
	b.t.Helper()
	if text := strings.Join(b.View(80, 22), "\n"); b.showsAnAge() != shown || (strings.Contains(text, "stale") || strings.Contains(text, " ago")) != shown {
		b.t.Fatalf("want an age: %t; it ticks: %t\n%s", shown, b.showsAnAge(), text)
	}
}

func TestNodesStayWithTheirAge(t *testing.T) {
	b := newBench(t)
	take := func(status report.Status) {
		b.clusters[0].take(status)
		b.fillTab()
	}
	take(report.Status{Nodes: []report.NodeStatus{readyNode("a")}})
	b.expectAge(false)
	take(report.Status{Findings: noAPI()})
	b.clusters[0].lost.since = time.Now().Add(-7 * time.Minute)
	take(report.Status{Findings: noAPI()})
	b.expect(b, "a + Ready", "stale, 7m old", "no route", "keeps trying")
	b.expectAge(true)

	b.clusters[0] = newCluster(report.Cluster{Name: "one", Nodes: []report.ClusterNode{{Name: "a"}}})
	b.expect(b, "Asking the hosts")
	take(report.Status{Nodes: []report.NodeStatus{lostNode("a")}})
	b.expectAge(false)
	take(report.Status{Nodes: []report.NodeStatus{readyNode("a")}})
	take(report.Status{Nodes: []report.NodeStatus{lostNode("a")}})
	b.expect(b, "a x Unreachable agent v1.33.4+k3s1", "a: was Ready <1m ago; 192.0.2.1:22")
	b.expectAge(true)
	take(report.Status{Nodes: []report.NodeStatus{readyNode("a")}})
	b.expectAge(false)
}

func TestATabKeepsItsRowsWhileTheAPIIsDown(t *testing.T) {
	b, tab, releases, fluxes := addonsBench(t)
	well := report.Releases{Releases: []report.Release{{Name: "front", Namespace: "shop", Revision: report.Revision{Number: 1, State: "deployed"}}}}
	releases.say(b, well)
	(<-fluxes).say(b, sickFlux())
	b.expectAge(false)
	tab.left = time.Now().Add(-3 * time.Hour) // the rows are from when the tab was last in sight
	releases.say(b, report.Releases{Findings: noAPI()})
	b.expect(b, "shop/front", "flux-system/apps", "stale, 3h old", "no route")
	releases.say(b, well)
	<-fluxes
	b.expectAge(false)
}

func TestTheOverviewLeadsToAClusterAndItsTab(t *testing.T) {
	b := newBench(t)
	b.send(overview.GoMsg{Cluster: "two", Tab: "Cilium"})
	if watch := <-b.watches; watch.cluster != "two" || !b.inTab {
		t.Errorf("it follows %s", watch.cluster)
	}
}

// BenchmarkKeyToFrame is the screen's share of a key among 1,000 nodes that have answered, or have failed to.
func BenchmarkKeyToFrame(b *testing.B) {
	terminal := map[string]string{"TERM": "xterm-256color", "LANG": "C.UTF-8"}
	env := screen.Env{Ctx: b.Context(), Look: widget.NewLook(themes.Default(), true, func(name string) string { return terminal[name] })}
	for state, node := range map[string]func(string) report.NodeStatus{"ready": readyNode, "unreachable": lostNode} {
		for _, keys := range []string{"j", " ", "o", "/", "list"} {
			b.Run(fmt.Sprintf("%s %q", state, keys), func(b *testing.B) {
				from, status := report.Cluster{Name: "one"}, report.Status{}
				for n := range 1000 {
					name := fmt.Sprint("agent-", n)
					from.Nodes, status.Nodes = append(from.Nodes, report.ClusterNode{Name: name}), append(status.Nodes, node(name))
				}
				m := &Model{env: env, tracker: live.NewTracker(env), clusters: []*cluster{newCluster(from)}, inTab: keys != "list"}
				m.tab = newNodesTab(env, m.tracker)
				m.tabs = []tab{m.tab}
				m.clusters[0].take(status)
				m.Update(nil)
				press := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(keys)[:1]}
				if keys == "/" {
					m.Update(press)
					m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("a")})
					m.Update(tea.KeyMsg{Type: tea.KeyEnter})
					press.Runes = []rune("j")
				}
				for b.Loop() {
					m.Update(press)
					m.Keys()
					m.View(160, 48)
				}
			})
		}
	}
}
