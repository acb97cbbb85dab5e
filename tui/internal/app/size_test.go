package app

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/run"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// wander presses random keys at random sizes, and checks every frame.
func wander(d *driver, random *rand.Rand, keys []string) {
	d.t.Helper()
	width, height := minWidth, minHeight
	for range 400 {
		switch n := random.IntN(20); {
		case n == 0:
			width, height = 1+random.IntN(100), 1+random.IntN(30)
		case n < 4:
			width, height = minWidth+random.IntN(3)*random.IntN(60), minHeight+random.IntN(3)*random.IntN(20)
		default:
			d.press(keys[random.IntN(len(keys))])
		}
		select {
		case msg := <-d.messages:
			d.send(msg)
		default:
		}
		d.send(tea.WindowSizeMsg{Width: width, Height: height})
		lines := strings.Split(d.frame, "\n")
		if len(lines) > height {
			d.t.Fatalf("%d lines at %dx%d:\n%s", len(lines), width, height, d.screen())
		}
		for _, line := range lines {
			if widget.Width(line) > width {
				d.t.Fatalf("%d cells at %dx%d:\n%s", widget.Width(line), width, height, d.screen())
			}
		}
		if !d.model.tooSmall() {
			d.expect("simulated")
			if drawn := len(d.model.top().View(width, height-2)); drawn > height-2 {
				d.t.Fatalf("the screen drew %d lines at %dx%d:\n%s", drawn, width, height, d.screen())
			}
		}
	}
}

func TestNoScreenExceedsTheTerminal(t *testing.T) {
	keys := strings.Fields("a a U S C c r m n p o R D K t l e V L w v x y d P W f z F 1 2 2 3 3 4 4 5 j k G g / & : ctrl+@ ? ! 節 tab enter enter enter esc esc pgdown ctrl+r")
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := startDemo(t, fast)
			if seed%2 == 0 {
				d.applyDev()
			} else if seed == 1 {
				d.press("G", "4")
				d.await("images floating", "d doctor")
			} else {
				d.press("j", "j", "2")
				d.await("pods managed")
			}
			wander(d, rand.New(rand.NewPCG(seed, 0)), append(keys, " "))
		})
	}
}

func TestNoRunExceedsTheTerminal(t *testing.T) {
	states := []report.State{report.Running, report.Log, report.Waiting, report.Done, report.Failed}
	words := []string{"a", "節点", "🙂", " ", " ", "\n", "\t", strings.Repeat("long", 30)}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			text := func(most int) (text string) {
				for range random.IntN(most) {
					text += words[random.IntN(len(words))]
				}
				return text
			}
			journal := report.Journal{Plan: report.Plan{Cluster: text(9), Operation: "apply"}}
			for n := range 1 + seed*seed*2 {
				step := report.Step{ID: "step", Node: fmt.Sprint(n, text(4)), Title: text(9)}
				journal.Plan.Steps = append(journal.Plan.Steps, step)
				for range random.IntN(9) {
					journal.Events = append(journal.Events, report.Event{Node: step.Node, Step: step.ID, State: states[random.IntN(len(states))], Text: text(60)})
				}
			}
			journal.Events = append(journal.Events, report.Event{State: states[random.IntN(len(states))], Text: text(200)})
			d := startDemo(t, fast)
			d.model.screens = []screen.Screen{run.Past(screen.Env{Look: testLook()}, journal)}
			for _, keys := range []string{"j k G g tab shift+tab pgdown", "enter j k G g / a enter"} {
				d.send(tea.WindowSizeMsg{Width: minWidth, Height: minHeight})
				wander(d, random, strings.Fields(keys))
			}
		})
	}
}

func TestASmallTerminalGetsAMessageAndTakesNoKeys(t *testing.T) {
	d := startDemo(t, fast)
	d.press("a")
	d.await("enter run")
	d.press("enter")
	d.send(tea.WindowSizeMsg{Width: 79, Height: 24})
	d.expect("needs 80x24", "79x24")
	d.press("y")
	d.expectNoRun()
}
