package sshhost

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

// screen calls seen whenever it is written to and shows the text.
type screen struct {
	shown strings.Builder
	text  string
	seen  func()
}

func (s *screen) Write(data []byte) (int, error) {
	s.shown.Write(data)
	if s.seen != nil && strings.Contains(s.shown.String(), s.text) {
		s.seen()
	}
	return len(data), nil
}

func bothCarriers(t *testing.T, test func(*fixture, remote.Interactive)) {
	for _, connection := range []string{"ssh", "local"} {
		t.Run(connection, func(t *testing.T) {
			f := newFixture(t)
			t.Setenv("SHELL", "/bin/sh")
			test(f, f.host(f.server(sshtest.Config{}).Port, vars{"ansible_connection": connection}).(remote.Interactive))
		})
	}
}

func TestAShellGivesItsOutputAndStatus(t *testing.T) {
	bothCarriers(t, func(f *fixture, host remote.Interactive) {
		var out screen
		status, err := host.Shell(f.Context(), remote.Terminal{In: strings.NewReader("echo said >&2; (exit 7)\n"), Out: &out})
		f.check(err)
		f.want("status and output", []any{status, out.shown.String()}, []any{7, "said\n"})
	})
}

func TestAShellEndsWithItsContext(t *testing.T) {
	bothCarriers(t, func(f *fixture, host remote.Interactive) {
		ctx, cancel := context.WithCancel(f.Context())
		pending, keyboard := io.Pipe()
		defer func() { _ = keyboard.Close() }()
		_, err := host.Shell(ctx, remote.Terminal{
			In:  io.MultiReader(strings.NewReader("echo ready\n"), pending),
			Out: &screen{text: "ready", seen: cancel},
		})
		f.want("error", err, context.Canceled)
	})
}

func TestARefusedTerminalIsExplained(t *testing.T) {
	f := newFixture(t)
	host := f.host(f.server(sshtest.Config{}).Port, nil).(remote.Interactive)
	_, err := host.Shell(t.Context(), remote.Terminal{In: strings.NewReader(""), Out: io.Discard, Name: "xterm"})
	f.wantError(err, "ops@127.0.0.1:", "PermitTTY")
}

func TestALocalShellFollowsTheTerminal(t *testing.T) {
	f := newFixture(t)
	t.Setenv("SHELL", "/bin/sh")
	sizes := make(chan [2]int, 1)
	sizes <- [2]int{100, 30}
	var out screen
	status, err := f.host(22, vars{"ansible_connection": "local"}).(remote.Interactive).Shell(t.Context(), remote.Terminal{
		In:  strings.NewReader(`until [ "$(stty size)" = '30 100' ]; do :; done; echo "is $TERM"; exit 3` + "\n"),
		Out: &out, Name: "vt220", Width: 80, Height: 24, Resized: sizes,
	})
	f.check(err)
	f.want("status and TERM", []any{status, strings.Contains(out.shown.String(), "is vt220\r\n")}, []any{3, true})
}
