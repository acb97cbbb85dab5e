package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/creack/pty"
	"golang.org/x/term"
)

const (
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
	showCursor  = "\x1b[?25h"
)

// TestMain turns this binary into a program on the console, for the tests to start.
func TestMain(m *testing.M) {
	if os.Getenv("CONSOLE_PROGRAM") == "" {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	err := Run(ctx, faulty{}, os.Stdin, os.Stdout, false)
	stop()
	fmt.Println("returned:", err, "the end")
}

// faulty fails in the way that a key chooses.
type faulty struct {
	badView bool
	size    tea.WindowSizeMsg
}

type aside func() error

func explode() tea.Msg { panic("boom") }

func (faulty) Init() tea.Cmd { return nil }

func (f faulty) View() string {
	if f.badView {
		explode()
	}
	return fmt.Sprintf("size %dx%d", f.size.Width, f.size.Height)
}

func (f faulty) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if size, ok := msg.(tea.WindowSizeMsg); ok {
		f.size = size
	}
	nothing := func() tea.Msg { return nil }
	switch press, _ := msg.(tea.KeyMsg); press.String() {
	case "u":
		explode()
	case "v":
		f.badView = true
	case "c":
		return f, explode
	case "b":
		return f, tea.Batch(nothing, tea.Sequence(nothing, tea.Batch(nothing, explode)))
	case "a":
		return f, tea.Exec(aside(func() error { explode(); return nil }), nil)
	case "g":
		go explode()
	case "ctrl+z":
		return f, tea.Exec(aside(Suspend), nil)
	case "q":
		return f, tea.Quit
	}
	return f, nil
}

func (a aside) Run() error        { return a() }
func (aside) SetStdin(io.Reader)  {}
func (aside) SetStdout(io.Writer) {}
func (aside) SetStderr(io.Writer) {}

// session is a process on a terminal that answers no query.
type session struct {
	*exec.Cmd
	t                *testing.T
	terminal, device *os.File
	usual            term.State
	unread           []byte
}

func start(t *testing.T, controlling bool, command ...string) *session {
	terminal, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	s := &session{Cmd: exec.CommandContext(t.Context(), command[0], command[1:]...), t: t, terminal: terminal, device: device}
	s.resize(80, 24)
	s.usual = s.mode()
	s.Env = []string{"CONSOLE_PROGRAM=" + os.Args[0], "TERM=screen", "PATH=" + os.Getenv("PATH"), "PS1=prompt>"}
	s.Stdin, s.Stdout, s.Stderr = device, device, device
	s.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: controlling}
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	// Only this ends a wait for text that never comes.
	patience := time.AfterFunc(time.Minute, func() { _, _ = s.Process.Kill(), device.Close() })
	t.Cleanup(func() { _, _, _, _ = patience.Stop(), terminal.Close(), device.Close(), s.Wait() })
	return s
}

func (s *session) resize(columns, rows uint16) {
	if err := pty.Setsize(s.terminal, &pty.Winsize{Cols: columns, Rows: rows}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) mode() term.State {
	state, err := term.GetState(int(s.device.Fd()))
	if err != nil {
		s.t.Fatal(err)
	}
	return *state
}

// await reads up to text, types, and returns what came before the text.
func (s *session) await(text, thenType string) string {
	s.t.Helper()
	for buffer := make([]byte, 4096); ; {
		if before, after, found := bytes.Cut(s.unread, []byte(text)); found {
			s.unread = after
			_, _ = s.terminal.WriteString(thenType) // a failure shows in what comes next
			return string(before)
		}
		n, err := s.terminal.Read(buffer)
		if s.unread = append(s.unread, buffer[:n]...); err != nil {
			s.t.Fatalf("never saw %q in %q", text, s.unread)
		}
	}
}

// expectRestored returns what was printed on the restored terminal, up to last.
func (s *session) expectRestored(last string) string {
	s.t.Helper()
	all := s.await(last, "")
	left := strings.LastIndex(all, leaveScreen)
	if left < 0 || strings.LastIndex(all, enterScreen) > left || !strings.Contains(all, showCursor) || s.mode() != s.usual {
		s.t.Fatalf("the mode is %+v and was %+v, after %q", s.mode(), s.usual, all)
	}
	return all[left:]
}

func TestAPanicIsShownOnTheRestoredTerminal(t *testing.T) {
	for where, key := range map[string]string{"Update": "u", "View": "v", "a command": "c", "a nested batch": "b", "stepped aside": "a"} {
		t.Run(where, func(t *testing.T) {
			s := start(t, false, os.Args[0])
			s.await("size 80x24", key)
			if after := s.expectRestored("the end"); !strings.Contains(after, "returned: panic: boom") || !strings.Contains(after, "console.explode") {
				t.Errorf("no stack in %q", after)
			}
		})
	}
}

func TestTheKeeperShowsAPanicOfAnyGoroutine(t *testing.T) {
	s := start(t, false, os.Args[0])
	s.await("size 80x24", "g")
	if after := s.expectRestored("plan again"); !strings.Contains(after, "panic: boom") || !strings.Contains(after, "console.explode") {
		t.Errorf("no stack in %q", after)
	}
}

func TestSignalsLeaveTheTerminalAsItWas(t *testing.T) {
	for sent, last := range map[syscall.Signal]string{syscall.SIGTERM: "returned: <nil>", syscall.SIGHUP: "returned: <nil>", syscall.SIGKILL: "was killed"} {
		s := start(t, false, os.Args[0])
		if s.await("size 80x24", ""); s.mode() == s.usual {
			t.Error("the terminal is not raw")
		}
		if err := s.Process.Signal(sent); err != nil {
			t.Fatal(err)
		}
		s.expectRestored(last)
	}
}

func TestSuspendResizeAndResume(t *testing.T) {
	s := start(t, true, "/bin/sh", "-i")
	s.await("prompt>", "\"$CONSOLE_PROGRAM\"\n")
	s.await("size 80x24", "\x1a")
	s.expectRestored("Stopped")
	s.resize(100, 30)
	s.await("prompt>", "fg\n")
	s.await("size 100x30", "")
	s.resize(40, 10)
	s.await("size 40x10", "q")
	s.await("returned: <nil>", "exit\n")
}

func TestSuspendWithNoShellComesBack(t *testing.T) {
	s := start(t, true, os.Args[0])
	s.await("size 80x24", "\x1a")
	s.await(enterScreen, "q")
	s.await("returned: <nil>", "")
}

func TestSteady(t *testing.T) {
	for frame, want := range map[string][2]string{
		"│ é ✓\x1b[1m…\x1b[0m\nx": {"│ é ✓\x1b[1m…\x1b[0m\nx", "? ? ?\x1b[1m?\x1b[0m\nx"},
		"|日|\n|日":                 {"|\x1b[2X日\x1b[4G|\n|\x1b[2X日", "|??|\n|??"},
		"|1\ufe0f\u20e3|":         {"|\x1b[X1\x1b[3G|", "|?|"},
		"|e\u0301|":               {"|\x1b[Xe\u0301\x1b[3G|", "|?|"},
		"|⚠\ufe0f|":               {"|\x1b[2X⚠ \x1b[4G|", "|??|"},
		"|👩\u200d💻|":              {"|\x1b[2X👩\x1b[4G|", "|??|"},
		"|\x1b[1m\u202ea|":        {"|\x1b[1ma|", "|\x1b[1ma|"},
	} {
		if got := [2]string{steady(frame, false), steady(frame, true)}; got != want {
			t.Errorf("%q gave %q, want %q", frame, got, want)
		}
	}
}
