package app

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func BenchmarkKeyInATable(b *testing.B) {
	for _, name := range []string{"j", "o"} {
		b.Run(name, func(b *testing.B) {
			table, look := widget.Table{Header: []string{"NODE", "STATE", "ROLE", "VERSION", "ADDRESS"}}, testLook()
			var rows []widget.Row
			for n := range 1000 {
				node := fmt.Sprint("agent-", n*7919%1000)
				rows = append(rows, widget.Row{Key: node, Cells: []string{node, look.Good("● Ready"), "agent", "v1.33.4+k3s1", fmt.Sprint("10.0.", n/250, ".", n%250)}})
			}
			for b.Loop() {
				table.Press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)})
				table.SetRows(append([]widget.Row(nil), rows...))
				table.View(look, true, 156, 46)
			}
		})
	}
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// watched lets a benchmark read the frames of a real program.
type watched struct {
	*pacer
	shown *atomic.Value
}

func (w watched) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	_, cmd := w.pacer.Update(msg)
	w.shown.Store(w.frame)
	return w, cmd
}

// BenchmarkBytesWritten installs 50 simulated nodes at the demo's own speed, and counts what Bubble Tea's renderer writes.
func BenchmarkBytesWritten(b *testing.B) {
	for _, size := range goldenSizes {
		b.Run(fmt.Sprintf("%dx%d", size.Width, size.Height), func(b *testing.B) {
			for b.Loop() {
				measureBytes(b, size)
			}
		})
	}
}

func measureBytes(b *testing.B, size tea.WindowSizeMsg) {
	isolate(b)
	session := openFifty(b)
	defer session.Close()
	m, finish := newModel(Config{Session: session, Asker: NewAsker(), Look: testLook(), Copy: func(text string) { b.Errorf("the plan cannot run:\n%s", text) }})
	defer finish()
	var written byteCounter
	var shown atomic.Value
	shown.Store("")
	program := tea.NewProgram(watched{paced(m), &shown}, tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithInput(nil), tea.WithOutput(&written))
	go func() { _, _ = program.Run() }()
	defer program.Wait()
	defer program.Quit()
	await := func(text string, then ...tea.Msg) {
		for giveUp := time.Now().Add(5 * patience); !strings.Contains(shown.Load().(string), text); <-time.After(50 * time.Millisecond) {
			if time.Now().After(giveUp) || b.Failed() {
				b.Fatalf("never saw %q:\n%s", text, shown.Load())
			}
		}
		for _, msg := range then {
			program.Send(msg)
		}
	}
	rate := func(during func()) float64 {
		before, start := written.Load(), time.Now()
		during()
		return float64(written.Load()-before) / time.Since(start).Seconds()
	}
	letter := func(r rune) tea.Msg { return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}} }
	program.Send(size)
	await("50 nodes", letter('a'))
	await(" diffs ", tea.KeyMsg{Type: tea.KeyEnter}, letter('y'))
	await(" zoom ")
	b.ReportMetric(rate(func() { await(" outcome ") }), "run-B/s")
	await("is applied", tea.KeyMsg{Type: tea.KeyEsc})
	await("50/50")
	<-time.After(time.Second)
	b.ReportMetric(rate(func() { <-time.After(5 * time.Second) }), "idle-B/s")
}

// openFifty gives the demo's bare cluster 50 nodes. Simulated hosts come into being when they are named.
func openFifty(b *testing.B) *ops.Session {
	session, err := ops.OpenDemo(ops.Options{})
	if err != nil {
		b.Fatal(err)
	}
	folders, _ := filepath.Glob(filepath.Join(os.TempDir(), "k3deck-demo-*", "inventory", "dev"))
	hosts := "masters:\n  hosts:\n    dev-master-01: {ansible_host: 192.0.2.11}\nworkers:\n  hosts:\n"
	for n := 1; n < 50; n++ {
		hosts += fmt.Sprintf("    dev-agent-%02d: {ansible_host: 192.0.2.%d}\n", n, 150+n)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(folders[0], "hosts.yaml"), []byte(hosts), 0o600), session.Reload()); err != nil {
		b.Fatal(err)
	}
	return session
}
