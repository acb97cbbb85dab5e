package sshhost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

// waitForever tells its Log that it has started, and then never ends.
func waitForever(started func()) remote.Call {
	waiting := call("echo waiting >&2; exec tail -f /dev/null")
	waiting.Log = func(string) { started() }
	return waiting
}

func TestCallsAreKeptApartFromNoiseAndEachOther(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{Greeting: "Welcome!\nno line end"})
	var logged []string
	second := call(`printf 'one\n\ntwo' >&2; say leaked "${leak-no}"; cat; say args $#`)
	second.Log = func(line string) { logged = append(logged, line) }

	outputs, err := f.host(server.Port, nil).Run(t.Context(),
		call(`leak=yes; echo early >&2; printf '%s\0\n\n' "$1"; exit 0`, "secret-argument"), second, call(""))
	f.check(err)
	f.want("outputs", outputs, []string{"secret-argument\x00\n\n", "leaked no\nargs 0\n", ""})
	f.want("log", logged, []string{"one", "", "two"})
	f.want("commands", server.Seen().Commands, []string{"env LC_ALL=C sudo -n /bin/sh -s"})
}

func TestTheFirstFailureEndsTheRun(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	host := f.host(server.Port, nil)
	for body, want := range map[string]remote.ScriptError{
		"echo why >&2; false; touch reached": {Script: "test", Status: 1, Tail: []string{"why"}},
		"fail 'no room'":                     {Script: "test", Status: remote.FailStatus, Tail: []string{"no room"}},
	} {
		outputs, err := host.Run(t.Context(), call("printf first; echo other >&2"), call(body), call("touch reached"))
		f.want("error", err, &want)
		f.want("outputs", outputs, []string{"first"})
	}
	_, err := host.Run(t.Context(), call(`: "$unset_variable"; touch reached`))
	f.wantError(err, "unset_variable")
	if _, err := os.Stat(filepath.Join(server.Dir, "reached")); err == nil {
		t.Error("a command ran after a failure")
	}
}

func TestAnyArgumentArrivesAsText(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{}).Port, nil)
	pieces := []string{
		"'", `"`, `\`, `'\''`, "$(echo x)", "`echo x`", "${HOME}", "$1", "\n", "\r", "\t", " ", ";", "&", "|", ")", "}", "#", "!", "*", "~",
		"-n", "%s", `\n`, "\\\n", "\x1b[31m", "\x01", "\x81", "\x88", "\xff", "é", "EOF", "k3deck-", "a",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		args := make([]string, 100)
		for i := range args {
			for range random.IntN(12) {
				args[i] += pieces[random.IntN(len(pieces))]
			}
		}
		outputs, err := host.Run(t.Context(), call(`printf '%s\0' "$@"`, args...))
		f.check(err)
		f.want("arguments", strings.Split(outputs[0], "\x00"), append(args, ""))
	}
}

func TestCallsThatCannotBeSentAreRefusedBeforeConnecting(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	host := f.host(server.Port, nil)
	_, err := host.Run(t.Context(), call(":", "a\x00b"))
	f.wantError(err, "argument 1 of test", "NUL")
	_, err = host.Run(t.Context(), call(":"), remote.Call{Stdin: strings.NewReader("")})
	f.wantError(err, "by itself")
	f.want("connections", server.Seen().Connections, 0)
}

func TestStdinArrivesExactly(t *testing.T) {
	for name, sudo := range map[string]sshtest.Sudo{"plain": {}, "after a password": {Password: "open sesame"}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			host := f.host(f.server(sshtest.Config{Sudo: sudo, Greeting: "hello\n"}).Port, vars{"ansible_become_password": "open sesame"})
			sent := sha256.New()
			upload := call("sha256sum 2>/dev/null || shasum -a 256")
			upload.Stdin = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 9<<20+1), sent)
			outputs, err := host.Run(t.Context(), upload)
			f.check(err)
			f.want("checksum", outputs[0], fmt.Sprintf("%x  -\n", sent.Sum(nil)))
		})
	}
}

func TestUnreadStdinIsNeverRun(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	ignoring := call(":")
	ignoring.Stdin = strings.NewReader(strings.Repeat("touch reached\n", 400_000))
	host := f.host(server.Port, nil)
	_, err := host.Run(t.Context(), ignoring)
	f.check(err)
	outputs, err := host.Run(t.Context(), call("ls"))
	f.check(err)
	f.want("files", outputs[0], "sudo\n")
}

func TestAFailingReaderFailsTheCall(t *testing.T) {
	f := newFixture(t)
	upload := call("cat >/dev/null")
	upload.Stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("disk trouble")))
	_, err := f.host(f.server(sshtest.Config{}).Port, nil).Run(t.Context(), upload)
	f.wantError(err, "cannot read the input for test", "disk trouble")
}

func TestOutputIsBounded(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{}).Port, nil)
	_, err := host.Run(t.Context(), call("exec cat /dev/zero"))
	f.wantError(err, "printed more than 16 MB")

	_, err = host.Run(t.Context(), call("seq 1000 >&2; head -c 100000 /dev/zero >&2; exit 3"))
	failure, ok := errors.AsType[*remote.ScriptError](err)
	if !ok {
		t.Fatal(err)
	}
	f.want("tail", []any{len(failure.Tail), failure.Tail[18], len(failure.Tail[19])}, []any{20, "1000", 16 << 10})
}

func TestEachCallHasItsOwnTimeout(t *testing.T) {
	f := newFixture(t)
	slow := waitForever(func() {})
	slow.Script.Name, slow.Timeout = "slow", 50*time.Millisecond
	_, err := f.host(f.server(sshtest.Config{}).Port, nil).Run(t.Context(), call(":"), slow)
	f.wantError(err, "ops@127.0.0.1:", "slow did not end within 50ms")
}

func TestCancellingACallKeepsTheConnection(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{})
	host := f.host(server.Port, nil)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := host.Run(ctx, waitForever(cancel))
	f.want("error", err, context.Canceled)
	f.check(f.ping(host))
	f.want("logins", server.Seen().Logins, 1)
}

func TestCloseEndsWhatIsUnderWay(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{}).Port, through(f.server(sshtest.Config{}).Port))
	_, err := host.Run(t.Context(), waitForever(f.pool.Close))
	f.wantError(err, "closing")
	f.wantError(f.ping(host), "closing")
}

func TestALoginWithNoShellIsExplained(t *testing.T) {
	f := newFixture(t)
	server := f.server(sshtest.Config{Exec: func(user, _ string, _ io.Reader, stdout, _ io.Writer) int {
		_, _ = fmt.Fprintf(stdout, "Please login as the user \"ubuntu\" rather than the user %q.\n\n", user)
		return 142
	}})
	f.wantError(f.ping(f.host(server.Port, vars{"ansible_user": "root"})), "no root shell started", "status 142", `rather than the user "root"`)
	f.want("commands", server.Seen().Commands, []string{"sh -s"})
}

func TestLocalConnection(t *testing.T) {
	f := newFixture(t)
	f.check(sshtest.Sudo{Password: "open sesame"}.Install(f.home))
	t.Setenv("PATH", f.home+":"+os.Getenv("PATH"))
	local, route, err := f.resolve(vars{"ansible_connection": "local", "ansible_host": "127.0.0.1"})
	f.check(err)
	f.want("route", route, remote.Route{Address: "127.0.0.1"})
	// Go through the stand-in sudo even when the tests run as root.
	local.(*host).sudo = "sudo"
	f.answer("open sesame")

	echo := call(`printf '%s' "$1"; cat`, "it's ")
	echo.Stdin = strings.NewReader("here")
	outputs, err := local.Run(t.Context(), echo)
	f.check(err)
	f.want("outputs", outputs, []string{"it's here"})
	f.want("passwords read", f.read("sudo.tries"), "try\n")
	wantEcho(f, local)
}
