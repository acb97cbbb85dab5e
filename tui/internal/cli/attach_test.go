package cli

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/k3deck/k3deck/ops/report"
)

// elsewhere plays the process that has a run: it keeps the journal, and takes orders.
type elsewhere struct {
	t       *testing.T
	journal *os.File
	orders  chan string
}

func runElsewhere(t *testing.T, events ...report.Event) *elsewhere {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir := filepath.Join(os.Getenv("XDG_STATE_HOME"), "k3deck", "runs")
	must(t, os.MkdirAll(dir, 0o700))
	t.Chdir(dir) // a socket's path must be short
	journal, err := os.Create("abcd.jsonl")
	must(t, err)
	must(t, syscall.Flock(int(journal.Fd()), syscall.LOCK_EX))
	listener, err := net.Listen("unix", "abcd.sock")
	must(t, err)
	t.Cleanup(func() { _, _ = journal.Close(), listener.Close() })
	e := &elsewhere{t: t, journal: journal, orders: make(chan string, 16)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var order struct{ Verb, Question, Choice string }
			if json.NewDecoder(conn).Decode(&order) == nil && order.Verb != "attach" {
				e.orders <- strings.TrimSpace(order.Verb + " " + order.Question + " " + order.Choice)
			}
			_, _ = conn.Write([]byte(`""`))
			_ = conn.Close()
		}
	}()
	plan := report.Plan{Cluster: "lab", Operation: "upgrade", Steps: []report.Step{{ID: "1", Node: "one"}}}
	must(t, json.NewEncoder(journal).Encode(map[string]any{"format": 1, "run": "abcd", "plan": plan}))
	e.emit(append([]report.Event{{State: report.Running}}, events...)...)
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e *elsewhere) emit(events ...report.Event) {
	for _, event := range events {
		must(e.t, json.NewEncoder(e.journal).Encode(event))
	}
}

// expectOrder's deadline only ends a test that would otherwise hang.
func (e *elsewhere) expectOrder(want string) {
	e.t.Helper()
	select {
	case got := <-e.orders:
		if got != want {
			e.t.Fatalf("the run was told %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		e.t.Fatalf("the run was never told %q", want)
	}
}

func questionEvent(state report.State, id string) report.Event {
	return report.Event{Node: "one", Step: "1", State: state, Question: &report.Question{
		ID: id, Text: "question " + id, Default: "wait", Choices: []report.Choice{{ID: "wait"}, {ID: "skip"}},
	}}
}

var runDone = report.Event{State: report.Done, Text: "1 step done"}

// attached is `runs attach` on a terminal.
type attached struct {
	*elsewhere
	terminal *os.File
	shown    []byte
	status   chan int
}

func (e *elsewhere) attach(flags ...string) *attached {
	terminal, device, err := pty.Open()
	must(e.t, err)
	hung := time.AfterFunc(time.Minute, func() { _ = device.Close() })
	e.t.Cleanup(func() { _, _ = hung.Stop(), terminal.Close() })
	a := &attached{elsewhere: e, terminal: terminal, status: make(chan int, 1)}
	go func() {
		defer func() { _ = device.Close() }()
		a.status <- Run(append([]string{"runs", "attach"}, flags...), device, device, device)
	}()
	return a
}

func (a *attached) await(text string) {
	a.t.Helper()
	for buffer := make([]byte, 4096); !bytes.Contains(a.shown, []byte(text)); {
		n, err := a.terminal.Read(buffer)
		if a.shown = append(a.shown, buffer[:n]...); err != nil {
			a.t.Fatalf("never saw %q in:\n%s", text, a.shown)
		}
	}
}

// expectEnd also checks that no order was sent but those expected so far.
func (a *attached) expectEnd(text string, want int) {
	a.t.Helper()
	a.await(text)
	if status := <-a.status; status != want || len(a.orders) > 0 {
		a.t.Errorf("status %d, want %d, and %d more orders, after:\n%s", status, want, len(a.orders), a.shown)
	}
}

func (a *attached) expectNever(text string) {
	a.t.Helper()
	if bytes.Contains(a.shown, []byte(text)) {
		a.t.Errorf("%q is in:\n%s", text, a.shown)
	}
}

func TestAttachAsksOnlyWhatIsOpen(t *testing.T) {
	a := runElsewhere(t, questionEvent(report.Asked, "1"), questionEvent(report.Answered, "1"), questionEvent(report.Asked, "2")).attach()
	a.await("Answer wait, skip")
	_, err := a.terminal.WriteString("skip\n")
	must(t, err)
	a.expectOrder("answer 2 skip")
	a.emit(questionEvent(report.Answered, "2"), runDone)
	a.expectEnd("1 step done", 0)
	a.expectNever("question 1")
}

func TestAnAnswerElsewhereEndsThePrompt(t *testing.T) {
	a := runElsewhere(t, questionEvent(report.Asked, "1")).attach()
	a.await("Answer wait, skip")
	a.emit(questionEvent(report.Answered, "1"), report.Event{State: report.Log, Text: "going on"})
	a.await("going on")
	a.emit(report.Event{State: report.Failed, Text: "it broke\nto go back: restore"})
	a.expectEnd("it broke\r\nto go back: restore", 1)
}

func TestAnInterruptOnlyDetaches(t *testing.T) {
	a := runElsewhere(t, questionEvent(report.Asked, "1")).attach()
	a.await("Answer wait, skip")
	must(t, syscall.Kill(os.Getpid(), syscall.SIGINT))
	a.expectEnd("Detached; the run goes on", 1)
}

func TestPausingAndResuming(t *testing.T) {
	a := runElsewhere(t).attach("--pause")
	a.expectOrder("pause")
	a.emit(report.Event{State: report.Paused})
	a.await("k3deck runs attach --resume abcd")

	other := a.attach("--resume")
	a.expectOrder("resume")
	a.emit(report.Event{State: report.Running}, runDone)
	a.expectEnd("1 step done", 0)
	other.expectEnd("1 step done", 0)
}

func TestStoppingDeclinesTheOpenQuestion(t *testing.T) {
	a := runElsewhere(t, questionEvent(report.Asked, "1")).attach("--stop")
	a.expectOrder("stop")
	a.emit(report.Event{State: report.Stopping})
	a.expectOrder("answer 1 wait")
	a.emit(questionEvent(report.Answered, "1"), report.Event{State: report.Stopped, Text: "stopped early"})
	a.expectEnd("stopped early", 1)
	a.expectNever("ctrl+c to stop now")
}

func TestAnsweringByFlag(t *testing.T) {
	e := runElsewhere(t)
	e.attach("--answer", "skip").expectEnd("no open question", 1)
	e.emit(questionEvent(report.Asked, "1"))
	e.attach("--answer", "maybe", "--pause").expectEnd("The answers are wait, skip", 1)

	a := e.attach("--answer", "skip")
	a.expectOrder("answer 1 skip")
	a.emit(questionEvent(report.Answered, "1"), runDone)
	a.expectEnd("1 step done", 0)
	a.expectNever("Answer wait, skip")
}
