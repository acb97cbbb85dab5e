package home

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// bench is the screen with two clusters, one and two, whose Cilium says what the test gives it.
type bench struct {
	*Model
	t        *testing.T
	messages chan tea.Msg
	watches  chan ciliumWatch
}

type ciliumWatch struct {
	ctx     context.Context
	cluster string
	update  func(report.Cilium)
	fail    chan error
}

func newBench(t *testing.T) *bench {
	env := screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}
	tracker := live.NewTracker(env)
	b := &bench{Model: &Model{env: env, tracker: tracker}, t: t, messages: make(chan tea.Msg), watches: make(chan ciliumWatch, 1)}
	cilium := newCiliumTab(env, tracker)
	cilium.follow = func(ctx context.Context, cluster string, update func(report.Cilium)) error {
		fail := make(chan error)
		b.watches <- ciliumWatch{ctx, cluster, update, fail}
		select {
		case err := <-fail:
			return err
		case <-ctx.Done():
			return nil
		}
	}
	b.tabs = []tab{newNodesTab(env, tracker), cilium}
	b.tab, b.clusters = b.tabs[0], []*cluster{newCluster(report.Cluster{Name: "one"}), newCluster(report.Cluster{Name: "two"})}
	b.fillList()
	return b
}

func (b *bench) execute(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		switch msg := cmd().(type) {
		case nil:
		case tea.BatchMsg:
			for _, cmd := range msg {
				b.execute(cmd)
			}
		default:
			select {
			case b.messages <- msg:
			case <-b.env.Ctx.Done():
			}
		}
	}()
}

func (b *bench) send(msg tea.Msg) screen.Screen {
	next := b.Update(msg)
	b.execute(next.Cmd)
	return next.Open
}

func (b *bench) press(letter rune) { b.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{letter}}) }

func (b *bench) say(watch ciliumWatch, status report.Cilium) {
	watch.update(status)
	b.send(<-b.messages)
}

func (b *bench) expect(s screen.Screen, inOrder ...string) {
	b.t.Helper()
	whole := strings.Join(s.View(80, 22), "\n")
	rest := strings.Join(strings.Fields(whole), " ")
	for _, text := range inOrder {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			b.t.Fatalf("want %q, in the order of %q, on:\n%s", text, inOrder, whole)
		}
	}
}

func hundredNodes(state report.Health) report.Cilium {
	status := report.Cilium{
		Installed: true, Version: "1.18.2", Pods: 400, ManagedPods: 399, KubeProxyReplacement: true, IPAM: "kubernetes",
		Components: []report.CiliumComponent{{Name: "cilium", Ready: 100, Desired: 100, State: report.HealthOK}, {Name: "hubble-relay", State: report.HealthDisabled}},
		Pools:      []report.CiliumPool{{Name: "lan", Blocks: []string{"192.0.2.240/28"}, Available: "15"}},
		Addresses:  []report.CiliumAddress{{Service: "shop/web", Address: "192.0.2.240", Node: "node-007"}, {Service: "shop/new"}},
	}
	for n := 1; n <= 100; n++ {
		status.Nodes = append(status.Nodes, report.CiliumNode{Name: fmt.Sprintf("node-%03d", n), State: state})
	}
	return status
}

func TestTheSummaryComesFirstAndASickNodeStandsOutAmongAHundred(t *testing.T) {
	b := newBench(t)
	b.press('2')
	b.expect(b, "Asking the API.")
	watch, status := <-b.watches, hundredNodes(report.HealthAsking)
	status.Asking = 100
	b.say(watch, status)
	b.expect(b, "asking 100 agents", "1.18.2", "399/400 pods managed", "kube-proxy replaced", "IPAM kubernetes", "100/100 ready", "node-001 ~ asking")

	status = hundredNodes(report.HealthOK)
	status.Nodes[86].State, status.Nodes[86].Message = report.HealthError, "no route"
	status.Nodes[86].Problems = []string{"no route", "the second problem"}
	b.say(watch, status)
	b.press('j')
	b.expect(b, "x Unhealthy", "> node-087 x error no route", "node-001 + ok", "2 of 104")
	b.expect(b.send(tea.KeyMsg{Type: tea.KeyEnter}), "node-087", "no route", "the second problem", "Not enabled: hubble-relay")
	b.press('G')
	b.expect(b, "x Unhealthy", "NODE", "node-100", "POOL", "lan + ok 15 free", "ANNOUNCED BY", "shop/web 192.0.2.240 node-007", "> shop/new o none", "no address yet")
}

func TestCiliumIsWatchedOnlyWhileItIsInSight(t *testing.T) {
	b := newBench(t)
	expectEnded := func(watch ciliumWatch, want bool, after string) {
		t.Helper()
		if ended := watch.ctx.Err() != nil; ended != want {
			t.Fatalf("after %s, the watch has ended: %t", after, ended)
		}
	}
	b.press('2')
	watch := <-b.watches
	b.say(watch, hundredNodes(report.HealthOK))
	b.send(screen.FrontMsg{Screen: b.send(tea.KeyMsg{Type: tea.KeyEnter})})
	expectEnded(watch, false, "opening the details")
	b.send(screen.FrontMsg{Screen: page.New(b.env.Look, "", "", nil)})
	expectEnded(watch, true, "opening another screen")

	b.send(screen.FrontMsg{Screen: b.Model})
	watch = <-b.watches
	b.expect(b, "node-001")
	b.send(tea.KeyMsg{Type: tea.KeyEsc})
	b.press('j')
	expectEnded(watch, true, "selecting another cluster")
	b.expect(b, "Asking the API.")
	if watch = <-b.watches; watch.cluster != "two" {
		t.Errorf("%s is watched, want two", watch.cluster)
	}
	b.press('1')
	expectEnded(watch, true, "choosing another tab")
}

func TestAnAPIThatIsDownAndAWatchThatFailsSayWhatToDo(t *testing.T) {
	b := newBench(t)
	b.press('2')
	watch := <-b.watches
	b.say(watch, hundredNodes(report.HealthOK))
	b.say(watch, report.Cilium{Findings: []report.Finding{{ID: "api", Severity: report.Error, Message: "the API does not answer"}}})
	b.expect(b, "x error the API does not answer", "keeps trying")
	watch.fail <- errors.New("a bad variable")
	b.send(<-b.messages)
	b.expect(b, "x error a bad variable", "ctrl+r")
}
