package app

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
)

func startWithNoInventory(t *testing.T) *driver {
	isolate(t)
	return start(t, ops.Open, ops.Options{Inventory: inventory.Options{Dir: t.TempDir()}})
}

// writeInventory returns a folder with one hosts file for each cluster.
func writeInventory(t testing.TB, hosts map[string]string) inventory.Options {
	dir := t.TempDir()
	for cluster, text := range hosts {
		folder := filepath.Join(dir, "inventory", cluster)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(folder, "hosts.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return inventory.Options{Dir: dir}
}

// closingPort is a loopback port that hangs up on every caller.
func closingPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestTheFirstFrameNeedsOnlyTheInventory(t *testing.T) {
	d := startDemo(t, fast)
	d.expect("simulated", "dev", "prod", "test", "dev-master-01 … Connecting")
	d.await("dev ○ bare", "prod ● 8/8", "test ▲")
}

func TestApplyFromBareHostsToAKubeconfig(t *testing.T) {
	d := startDemo(t, fast)
	d.press("a")
	d.await("steps on 3 nodes", "dev-master-01")
	d.press("enter")
	d.expect("Cluster dev", "Nodes dev-master-01, dev-worker-01, dev-worker-02", "Add-ons Helm releases, Flux", "Git Flux's files are pushed", "Effect", "2 planned when reached", "(y/N)")
	d.press("y")
	d.await("dev is applied", "Press K")
	d.expect("dev-master-01", "dev-worker-01", "dev-worker-02", "default/hello", "✓ Install web 1.1.0")
	d.press("K")
	d.await("Wrote the kubeconfig of dev")
	d.press("esc", "esc")
	d.await("dev ● 3/3")
	d.press("a")
	d.await("apply dev: nothing to do")
	d.expectNo("enter run")
}

func TestOnlyYConfirms(t *testing.T) {
	d := startDemo(t, fast)
	d.press("a")
	d.await("enter run")
	d.press("y")
	for _, other := range []string{"n", "enter", "esc", " ", "q"} {
		d.press("enter", other)
		d.expectNo("(y/N)")
	}
	d.press("enter")
	d.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("y"), Paste: true})
	d.expectNoRun()
}

func TestAChoiceUnblocksThePlan(t *testing.T) {
	d := startDemo(t, fast)
	d.press("G", "a")
	d.await("apply test: blocked by 1 error", "press 1:")
	d.press("enter")
	d.expectNo("(y/N)")
	d.press("1")
	d.await("Chosen: skip-unreachable", "enter run")
	d.press("1")
	d.expect("press 2: make an AWXBackup", "press 3: drop")
	d.press("enter")
	d.expect("3 disruptive", "restart k3s: test-master-01", "Add-ons AWX")
}

func TestMarksLimitThePlan(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", " ", "j", " ", "j", " ", " ")
	d.expect("2 marked")
	d.press("a")
	d.await("on 2 nodes", "Limited to dev-master-01, dev-worker-01")
	d.press("esc", `ctrl+\`, "a")
	d.await("on 3 nodes")
}

func TestDestroyNeedsTheName(t *testing.T) {
	d := startDemo(t, fast)
	d.applyDev()
	d.await("dev is applied")
	d.press("esc", "D")
	d.await("will be lost", "enter run")
	d.press("enter", "y", "enter")
	d.expect("That is not the name")
	d.expectNoRun()
	d.press("backspace", "dev", "enter")
	d.await("dev › destroy", "steps done")
	d.press("esc")
	d.await("dev ○ bare")
}

func TestReadOnlyIsShownAndRefused(t *testing.T) {
	d := startDemo(t, fast)
	d.expectNo("read-only")
	d.press("j")
	d.expect("read-only")
	d.press("D")
	d.await("destroy prod:")
	d.expectNo("enter run")
	d.press("enter", "prod", "enter")
	d.expectNoRun()
}

func TestARunGoesOnWithoutItsScreen(t *testing.T) {
	d := startDemo(t, fast)
	d.applyDev()
	d.press("esc")
	d.await("✓ done apply")
	d.press("v")
	d.expect("dev is applied")
}

func TestStoppingAsksFirst(t *testing.T) {
	d := startDemo(t, slow)
	d.applyDev()
	d.await("▸ Download k3s") // a long step
	d.press("x")
	d.expect("Stop at the next safe point")
	d.press("y")
	d.await("■ stopping", "x stop now")
	d.press("x", "y")
	d.await("■ stopped", "again to finish")
}

func TestQuittingDuringARunAsks(t *testing.T) {
	d := startDemo(t, slow)
	d.applyDev()
	d.press("q")
	d.expect("Quit during a run?", "› stay here")
	d.press("enter")
	d.expect("x stop")
	d.press("ctrl+c", "j", "j", "enter")
	d.until("the end", func() bool { return d.quit })
	if left := d.model.tracker.Unfinished(); len(left) != 1 || !d.model.outcome.Stop {
		t.Errorf("%d runs are handed over, with stop %t", len(left), d.model.outcome.Stop)
	}
}

func TestAPastRunOpensInPanes(t *testing.T) {
	d := startDemo(t, fast)
	d.press("j", "5")
	d.await("apply ✓ done")
	d.press("enter")
	d.expect("prod › apply", "enter zoom")
	d.expectNo("x stop")
}

func TestFilter(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "/", "WORKER", "enter")
	d.expect("/WORKER", "dev-worker-01")
	d.expectNo("dev-master-01")
	d.press("esc", "/", "!worker")
	d.expect("dev-master-01")
	d.expectNo("dev-worker-01")
	d.press("esc", "esc", "/", "qa?", "enter", "a", "D", "enter")
	d.expect("No match.")
}

func TestTunnelOnAndOff(t *testing.T) {
	d := startDemo(t, fast)
	d.press("t")
	d.await("no tunnel:")
	d.press("j", "t")
	d.await("Tunnel open on 127.0.0.1:", "KUBECONFIG=")
	d.press("t")
	d.expectNo("Tunnel open")
}

func TestHelpListsTheKeysOfItsView(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "?")
	d.expect("Nodes", "space mark", "K kubeconfig")
	d.press("G")
	d.expect("D destroy")
	d.press("?")
	d.expect("Clusters")
}

func TestABrokenClusterHidesNoOther(t *testing.T) {
	isolate(t)
	d := start(t, ops.Open, ops.Options{Inventory: writeInventory(t, map[string]string{
		"bad":  "masters:\n  hosts:\n\tone:\n",
		"good": fmt.Sprintf("masters:\n  hosts:\n    節点: {ansible_host: 127.0.0.1, ansible_port: %d}\n", closingPort(t)),
	})})
	d.expect("bad ✗ broken", "hosts.yaml:3")
	d.expectNo("a apply")
	d.expectNo("simulated")
	d.press("j")
	d.await("節点 ✗ Unreachable", "a apply")
}

func TestNoInventoryOffersTheDemo(t *testing.T) {
	d := startWithNoInventory(t)
	d.expect("no inventory found", "ansible/inventory")
	d.press("enter")
	d.until("the demo asked for", func() bool { return d.quit && d.model.outcome.WantsDemo })
}

func manyNodes(b *testing.B, nodes int) ops.Options {
	hosts := "masters:\n  hosts:\n    server: {ansible_host: 127.0.0.1}\nworkers:\n  hosts:\n"
	for n := 1; n < nodes; n++ {
		hosts += fmt.Sprintf("    agent-%d: {ansible_host: 127.1.%d.%d}\n", n, n/250, 1+n%250)
	}
	return ops.Options{Inventory: writeInventory(b, map[string]string{"dev": hosts})}
}

// BenchmarkKeyToFrame goes from a key to the painted frame among 1,000 nodes. No command is run, so no host is dialled.
func BenchmarkKeyToFrame(b *testing.B) {
	for name, letter := range map[string]rune{"move": 'j', "mark": ' ', "sort": 'o'} {
		b.Run(name, func(b *testing.B) {
			isolate(b)
			session, err := ops.Open(manyNodes(b, 1000))
			if err != nil {
				b.Fatal(err)
			}
			defer session.Close()
			m, finish := newModel(Config{Session: session, Asker: NewAsker(), Look: testLook()})
			defer finish()
			m.Update(tea.WindowSizeMsg{Width: 160, Height: 50})
			for b.Loop() {
				m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{letter}})
				if frame := m.View(); !strings.Contains(frame, " of 1000") {
					b.Fatal(frame)
				}
			}
		})
	}
}

// BenchmarkFirstFrame reads an inventory and draws it. Nothing is dialled, as the model is never started.
func BenchmarkFirstFrame(b *testing.B) {
	for _, nodes := range []int{10, 1000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			isolate(b)
			options := manyNodes(b, nodes)
			for b.Loop() {
				session, err := ops.Open(options)
				if err != nil {
					b.Fatal(err)
				}
				m, finish := newModel(Config{Session: session, Asker: NewAsker(), Look: testLook()})
				if frame := m.View(); !strings.Contains(frame, "agent-1") {
					b.Fatal(frame)
				}
				finish()
				session.Close()
			}
		})
	}
}
