package ops

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

func (w *world) planExec(request ExecRequest) *Plan {
	w.t.Helper()
	plan, err := w.session().PlanExec(w.t.Context(), request)
	w.check(err)
	return plan
}

func TestExec(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.vars("k3s_token: their-token")
		w.apply()
		w.vars("k3s_config: {node-ip: broken}") // no reason to keep the operator from the hosts
		w.host("a2").SetDown(true)
		request := ExecRequest{Pattern: "all", Command: []string{"cat", tokenFile}}
		w.expectBlocked(w.planExec(request), "unreachable", "a2")

		request.Choose("skip-unreachable")
		w.said.Reset()
		w.expectError(w.run(w.planExec(request)), "a1: exit status 1", "1 of 2 steps done")
		w.expectText(w.said.String(), `"node":"s1","step":"exec/s1/command","state":"log","text":"********"`, "No such file")

		w.check(w.run(w.planExec(ExecRequest{Pattern: "s1", Command: []string{"echo", "it's", "$(text)"}})))
		w.expectText(w.said.String(), `"text":"it's $(text)"`)
		w.host("s1").SetFile("/key", "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----\nafter\n")
		for _, file := range []string{"/key", "/etc/rancher/k3s/k3s.yaml"} {
			w.check(w.run(w.planExec(ExecRequest{Pattern: "s1", Command: []string{"cat", file}})))
		}
		if w.expectText(w.said.String(), `"after"`, "client-key-data: ********"); strings.Contains(w.said.String(), "MHcCAQEE") {
			t.Error("a private key was shown")
		}
		_, err := w.session().PlanExec(w.t.Context(), ExecRequest{Command: []string{"true"}})
		w.expectError(err, "name the nodes")

		w.options.ReadOnly = true
		w.expectError(w.run(w.planExec(request)), "read-only")
		_, err = w.session().Shell(w.t.Context(), ShellRequest{Pattern: "s1"})
		w.expectError(err, "read-only")
	})
}

func TestLogs(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.check(w.run(w.plan(ApplyRequest{Limit: "s1"})))
		var lines []string
		collect := func(line report.NodeLine) { lines = append(lines, line.Node+" "+line.Text) }
		w.expectError(w.session().Logs(w.t.Context(), LogsRequest{Pattern: "all", Lines: 1}, collect), "a1: k3s is not installed")
		if len(lines) != 1 || !strings.HasPrefix(lines[0], "s1 ") || !strings.Contains(lines[0], "up and running") {
			t.Errorf("the lines are %q", lines)
		}

		w.host("a1").SetDown(true)
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Hour)
		defer cancel()
		w.expectError(w.session().Logs(ctx, LogsRequest{Pattern: "all", Follow: true}, collect), "a1")
		if w.expectText(strings.Join(lines, "\n"), "a1 k3deck: ", "Starting k3s"); ctx.Err() == nil {
			t.Error("one dead node ended the following of the other")
		}
	})
}

func TestShell(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		var out strings.Builder
		request := ShellRequest{Pattern: "a1", In: strings.NewReader("hostname\nexit 3\n"), Out: &out}
		if status, err := w.session().Shell(w.t.Context(), request); err != nil || status != 3 || out.String() != "a1\n" {
			t.Errorf("the shell printed %q and gave %d, %v", out.String(), status, err)
		}
		request.Pattern = "all"
		_, err := w.session().Shell(w.t.Context(), request)
		w.expectError(err, "matches 2 nodes")
		w.host("a1").SetDown(true)
		w.expectError(w.session().Connect(w.t.Context(), "", "a1"), "a1: ", "did not answer")
	})
}
