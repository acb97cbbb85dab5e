//go:build lab

package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// abandon gives up on a script as soon as it has logged a line.
func abandon(t *testing.T, host remote.Host, body string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := host.Run(ctx, remote.Call{Script: remote.Script{Name: "abandoned", Body: body}, Log: func(string) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the cancellation", err)
	}
}

// awaitEnd waits until none of the programs runs on node1, and runs a script before each look.
func awaitEnd(t *testing.T, programs, script string) {
	t.Helper()
	eventually(t, patience, programs+" to end", func() error {
		if left := on(t, "node1", script+"\nps -o args= -C "+programs+" || true"); left != "" {
			return fmt.Errorf("still running: %s", left)
		}
		return nil
	})
}

func TestSSHAbandonedScripts(t *testing.T) {
	reset(t, 1)
	for _, test := range []struct{ defaults, nudge string }{
		{"!use_pty", ""},
		{"use_pty", ""},
		{"requiretty, use_pty", ""},
		// sudo relays what it logs, and learns that nobody listens only when there is a line to relay.
		{"log_output", "echo more | systemd-cat -t followed"},
	} {
		t.Run(test.defaults, func(t *testing.T) {
			configureSudo(t, "node1", "Defaults "+test.defaults)
			on(t, "node1", "echo first | systemd-cat -t followed; rm -f /root/gate /root/finished; mkfifo /root/gate")
			host := newProject(t).firstHost(t, "")
			abandon(t, host, "echo half way >&2; read -r _ </root/gate; touch /root/finished")
			abandon(t, host, "journalctl -q -t followed -f >&2")
			awaitEnd(t, "journalctl", test.nudge)
			on(t, "node1", "timeout 20 sh -c 'echo >/root/gate'")
			awaitEnd(t, "sudo,script", "")
			on(t, "node1", "test -e /root/finished")
		})
	}
}

func TestSSHNoticesAHostThatFallsSilent(t *testing.T) {
	reset(t, 1)
	host := newProject(t).firstHost(t, "")
	_, err := host.Run(t.Context(), remote.Call{
		Script: remote.Script{Name: "waiting", Body: "echo started >&2; exec tail -f /dev/null"},
		Log:    func(string) { on(t, "node1", "ip link set eth0 down") },
	})
	if err == nil || !strings.Contains(err.Error(), "no answer for") {
		t.Fatalf("got %v, want the keep-alives' verdict", err)
	}
	on(t, "node1", "ip link set eth0 up")
	eventually(t, patience, "a new connection", func() error {
		_, err := host.Run(t.Context(), remote.Call{Script: remote.Script{Name: "nothing", Body: ":"}})
		return err
	})
}
