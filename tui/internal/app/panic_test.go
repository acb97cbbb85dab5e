package app

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/console"
)

func TestARunOutlivesAPanicOfTheInterface(t *testing.T) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", "5")
	session, err := ops.OpenDemo(ops.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	terminal, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = terminal.Close(), device.Close() }()
	defer time.AfterFunc(patience, func() { _ = terminal.Close() }).Stop()
	go func() {
		for _, step := range [][2]string{{"Clusters", "a"}, {"steps on 3 nodes", "\ry"}, {"The run goes on", "\x1b"}, {"Clusters", "\ry"}} {
			var shown bytes.Buffer
			for !bytes.HasSuffix(shown.Bytes(), []byte(step[0])) {
				if _, err := io.CopyN(&shown, terminal, 1); err != nil {
					return
				}
			}
			_, _ = terminal.WriteString(step[1])
		}
		_, _ = io.Copy(io.Discard, terminal)
	}()

	config := Config{Session: session, Asker: NewAsker(), Look: testLook(), Copy: func(string) { panic("boom") }}
	outcome, err := Run(t.Context(), config, device, device)
	if bug, ok := errors.AsType[*console.Panic](err); !ok || bug.Value != "boom" || len(outcome.Unfinished) != 1 {
		t.Fatalf("got %v, with %d runs", err, len(outcome.Unfinished))
	}
	if err := outcome.Unfinished[0].Wait(); err != nil {
		t.Error(err)
	}
}
