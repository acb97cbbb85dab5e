package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/k3deck/k3deck/tui"
)

// TestMain puts this binary on the PATH as k3deck.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"k3deck": main, "k3deck-and-log": mainAndLog})
}

// mainAndLog goes on to log in each of the ways that Helm and client-go do.
func mainAndLog() {
	status := tui.Main()
	log.Print("by log")
	slog.Error("by slog")
	klog.Error("by klog")
	klog.Background().Error(io.EOF, "by klog's logger")
	os.Exit(status)
}

func TestScripts(t *testing.T) {
	port := closingPort(t)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(api.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir+"/.home")
			env.Setenv("LANG", "C.UTF-8")
			env.Setenv("K3DECK_DEMO_SPEED", "1000")
			env.Setenv("CLOSING_PORT", port)
			env.Setenv("REFUSING_API", api.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "keys": keys},
	})
}

// closingPort is a loopback port that hangs up on every caller.
func closingPort(t *testing.T) string {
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
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func statusOf(err error) string {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return strconv.Itoa(exit.ExitCode())
	} else if err != nil {
		return err.Error()
	}
	return "0"
}

// exits STATUS COMMAND... runs a command and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if status := statusOf(ts.Exec(args[1], args[2:]...)); status != args[0] {
		ts.Fatalf("exit status %s, want %s", status, args[0])
	}
}

// keys PATH... checks that stdout is only JSON, and that every value in it has
// these keys, none null. In a path such as nodes.name, a list stands for each item.
func keys(ts *testscript.TestScript, _ bool, paths []string) {
	var check func(value any, path []string)
	check = func(value any, path []string) {
		items, isList := value.([]any)
		object, _ := value.(map[string]any)
		switch {
		case isList:
			for _, item := range items {
				check(item, path)
			}
		case len(path) == 0:
		case object[path[0]] == nil:
			ts.Fatalf("no %s in %v", path[0], value)
		default:
			check(object[path[0]], path[1:])
		}
	}
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	for first := true; first || decoder.More(); first = false {
		var value any
		ts.Check(decoder.Decode(&value))
		for _, path := range paths {
			check(value, strings.Split(path, "."))
		}
	}
}

// process is k3deck on a terminal that never answers a query.
type process struct {
	*exec.Cmd
	t        *testing.T
	terminal *os.File
	// shown is all that the terminal got; read is how much of it await has passed.
	shown []byte
	read  int
}

// The demo's speed: fast, or slow enough for a test to act while a run goes on.
const (
	fast     = "K3DECK_DEMO_SPEED=1000"
	moderate = "K3DECK_DEMO_SPEED=5"
	slow     = "K3DECK_DEMO_SPEED=1"
)

func command(t *testing.T, speed, args string) *exec.Cmd {
	// The deadline only ends a test that would otherwise hang.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "k3deck", strings.Fields(args)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{speed, "HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir, "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color", "LANG=C.UTF-8"}
	return cmd
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *process {
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = terminal.Close() })
	return &process{Cmd: cmd, t: t, terminal: terminal}
}

// await reads until the terminal shows text, and then types.
func (p *process) await(text, thenType string) {
	p.t.Helper()
	for buffer := make([]byte, 4096); ; {
		if at := bytes.Index(p.shown[p.read:], []byte(text)); at >= 0 {
			p.read += at + len(text)
			_, _ = p.terminal.WriteString(thenType) // a failure shows in what comes next
			return
		}
		n, err := p.terminal.Read(buffer)
		if p.shown = append(p.shown, buffer[:n]...); err != nil {
			p.t.Fatalf("never saw %q in:\n%q", text, p.shown)
		}
	}
}

func (p *process) expectExit(want string) {
	p.t.Helper()
	rest, _ := io.ReadAll(p.terminal) // a terminal ends with an error, not with EOF
	p.shown = append(p.shown, rest...)
	if status := statusOf(p.Wait()); status != want {
		p.t.Fatalf("exit status %s, want %s, after:\n%q", status, want, p.shown)
	}
}

func TestTheTerminalIsNeverQueried(t *testing.T) {
	query := regexp.MustCompile(`\x1b\]1\d;\?|\x1b\[6n`)
	for args, shows := range map[string]string{"--version": "k3deck version", "demo status prod": "\x1b[38;5;", "demo": "Clusters"} {
		p := onTerminal(t, command(t, fast, args))
		p.await(shows, "q")
		if p.expectExit("0"); query.Match(p.shown) {
			t.Errorf("k3deck %s queried the terminal: %q", args, p.shown)
		}
	}
}

func TestNoColor(t *testing.T) {
	cmd := command(t, fast, "demo plan dev")
	cmd.Env = append(cmd.Env, "NO_COLOR=1")
	p := onTerminal(t, cmd)
	if p.expectExit("2"); bytes.Contains(p.shown, []byte("\x1b")) {
		t.Errorf("escapes in %q", p.shown)
	}
}

func TestConfirmingOnATerminal(t *testing.T) {
	for _, test := range []struct{ args, prompt, typed, shows, status string }{
		{"apply dev", "(y/N)", "y\n", "steps done", "0"},
		{"apply dev", "(y/N)", "\n", "nothing was changed", "1"},
		{"apply dev", "(y/N)", "\x03", "nothing was changed", "1"},
		{"node remove stage stage-worker-01", "To remove stage-worker-01 of stage, type", "stage\n", "steps done", "0"},
		{"node drain stage stage-worker-02 --yes --drain-timeout 1s", "if nobody answers", "bypass\n", "steps done", "0"},
		{"helm rollback stage front", "roll back shop/front of stage? (y/N)", "y\n", "1 step done", "0"},
		{"cilium upgrade stage --to 1.17 --allow-unhealthy", "upgrade Cilium to 1.17.6 on stage? (y/N)", "n\n", "nothing was changed", "1"},
		{"destroy test --skip-unreachable --yes", "name:", "y\n", "nothing was changed", "1"},
		{"destroy test --skip-unreachable", "name:", "test\n", "steps done", "0"},
		{"destroy test --skip-unreachable --confirm test", "(y/N)", "n\n", "nothing was changed", "1"},
	} {
		p := onTerminal(t, command(t, fast, "demo "+test.args))
		p.await(test.prompt, test.typed)
		p.await(test.shows, "")
		p.expectExit(test.status)
	}
}

func TestCtrlCStopsAndThenCancels(t *testing.T) {
	t.Parallel()
	p := onTerminal(t, command(t, slow, "demo apply dev --yes"))
	p.await("downloading", "\x03") // a long step
	p.await("stopping at the next safe point", "\x03")
	p.await("cancelled", "")
	p.await("again to finish", "")
	p.expectExit("1")
}

func TestSignalsWhileAReleaseIsNotReady(t *testing.T) {
	t.Parallel()
	const neverReady = `{"helm_releases":[{"name":"stuck","repository":"https://charts.example.com","chart":"web","values":{"image":{"tag":"missing"}}}]}`
	for name, interrupt := range map[string]func(*process){
		"SIGTERM cancels at once": func(p *process) { _ = p.Process.Signal(syscall.SIGTERM) },
		"ctrl+c cancels the second time": func(p *process) {
			p.await("", "\x03")
			p.await("press ctrl+c to stop now", "\x03")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := onTerminal(t, command(t, fast, "demo apply stage --only helm --yes -e "+neverReady))
			p.await("ImagePullBackOff", "")
			interrupt(p)
			p.await("cancelled", "")
			p.await("stopped on request with 0 of 1 step done", "") // which only a run that has ended says
			p.expectExit("1")
		})
	}
}

func TestAQuestionOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	var events bytes.Buffer
	cmd := command(t, fast, "demo node drain stage stage-worker-02 --yes --drain-timeout 1s -o json")
	cmd.Stdout = &events
	p := onTerminal(t, cmd)
	p.await("if nobody answers", "")
	_ = p.terminal.Close()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.expectExit("1")
	if before, after, _ := strings.Cut(events.String(), `"stopping"`); strings.Contains(before, `"answered"`) || !strings.Contains(after, `"answered"`) {
		t.Errorf("the stop, and not the hang-up, should settle the question:\n%s", &events)
	}
}

// In these three, status 0 says that every step of the run was done.

func TestACommandsRunOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	p := onTerminal(t, command(t, moderate, "demo apply dev --yes"))
	p.await("▸", "")
	_ = p.terminal.Close()
	p.expectExit("0")
}

func TestARunOutlivesItsPipe(t *testing.T) {
	t.Parallel()
	cmd := command(t, fast, "demo apply dev --yes -o json")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = reader.Close()
	defer func() { _ = writer.Close() }()
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}

func TestTheInterfacesRunOutlivesAHangUp(t *testing.T) {
	t.Parallel()
	p := onTerminal(t, command(t, moderate, "demo"))
	p.await("Clusters", "a")
	p.await("steps on 3 nodes", "\ry")
	p.await("The run goes on", "")
	if err := p.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	p.await("\x1b[?1049l", "") // the interface has given the screen back
	p.await("steps done", "")
	p.expectExit("0")
}

func TestTheInterfaceEndsWithItsTerminalEvenWithNoSignal(t *testing.T) {
	cmd := command(t, fast, "demo")
	// Not its controlling terminal, so closing it sends no SIGHUP.
	terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Cols: 80, Rows: 24}, &syscall.SysProcAttr{Setsid: true})
	if err != nil {
		t.Fatal(err)
	}
	p := &process{Cmd: cmd, t: t, terminal: terminal}
	p.await("Clusters", "")
	_ = terminal.Close()
	p.expectExit("0")
}

func TestNoInventoryLeadsToTheDemo(t *testing.T) {
	p := onTerminal(t, command(t, fast, ""))
	p.await("No inventory here", "\r")
	p.await("Clusters", "q")
	p.expectExit("0")
}

func TestTheInterfaceOpensOnAContext(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo tunnel stage -- k3deck --context stage"))
	p.await("Clusters", "q")
	p.expectExit("0")
}

func TestATunnelWaitsForCtrlC(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo tunnel prod"))
	p.await("export KUBECONFIG=", "")
	p.await("until you press ctrl+c", "\x03")
	p.expectExit("0")
}

func TestTheVaultPasswordIsAskedOnceAndNotShown(t *testing.T) {
	files, err := txtar.ParseFile("testdata/scripts/vault.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for args, shows := range map[string]string{
		"inventory list":                       "fake-vaulted-token",
		"inventory host one --show-secrets -J": "fake-vaulted-token",
		"inventory clusters":                   "127.0.0.1",
		"-e ansible_port=" + closingPort(t):    "Unreachable",
	} {
		cmd := command(t, fast, args)
		if err := txtar.Write(files, cmd.Dir); err != nil {
			t.Fatal(err)
		}
		p := onTerminal(t, cmd)
		p.await("Vault password", "not-a-real-password\r")
		p.await(shows, "q")
		if p.expectExit("0"); bytes.Contains(p.shown, []byte("not-a-real")) || bytes.Count(p.shown, []byte("Vault password")) != 1 {
			t.Errorf("k3deck %s showed %q", args, p.shown)
		}
	}
}

func TestAShellGivesTheTerminalBack(t *testing.T) {
	for _, status := range []string{"7", "1"} {
		terminal, device, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = terminal.Close(), device.Close() })
		mode := func() term.State {
			state, err := term.GetState(int(device.Fd()))
			if err != nil {
				t.Fatal(err)
			}
			return *state
		}
		before := mode()
		p := &process{Cmd: command(t, fast, "demo node shell dev dev-master-01"), t: t, terminal: terminal}
		p.Stdin, p.Stdout, p.Stderr = device, device, device
		if err := p.Start(); err != nil {
			t.Fatal(err)
		}
		// The device stays open here, so only this ends a wait for text that never comes.
		defer time.AfterFunc(time.Minute, func() { _ = device.Close() }).Stop()
		if p.await("$ ", ""); mode() == before {
			t.Error("the shell's terminal is not raw")
		}
		if status == "7" {
			p.await("", "exit 7\r")
		} else if err := p.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		if got := statusOf(p.Wait()); got != status || mode() != before {
			t.Errorf("exit status %s, want %s; the mode is restored: %t", got, status, mode() == before)
		}
	}
}

func TestTheInterfaceStepsAsideForAShell(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo"))
	p.await("Clusters", "\rs")
	p.await("\x1b[?1049l", "")
	p.await("$ ", "uname\r")
	p.await("Linux dev-master-01", "exit\r")
	p.await("\x1b[?1049h", "")
	p.await("Clusters", "V") // the very next key is the interface's again
	p.await("k3s_version", "q")
	p.expectExit("0")
}

func TestFollowingLogsEndsAtCtrlC(t *testing.T) {
	for _, group := range []string{"node", "cilium"} {
		p := onTerminal(t, command(t, fast, "demo "+group+" logs prod prod-master-01 -f"))
		p.await(" | ", "\x03")
		p.expectExit("0")
	}
}

func TestWaitingForStandardInputEndsAtCtrlC(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo awx check -f -"))
	p.await("simulated fleet", "\x03")
	p.await("interrupted", "")
	p.expectExit("1")
}

func TestWaitingForCiliumEndsAtCtrlC(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo cilium status stage --wait"))
	p.await("waiting: stage-worker-01", "\x03")
	p.await("interrupted", "")
	p.expectExit("1")
}
