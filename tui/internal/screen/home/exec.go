package home

import (
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// execPrompt asks for a command, and leads to its plan.
func execPrompt(env screen.Env, tracker *live.Tracker, cluster string, nodes []string) screen.Screen {
	pattern := strings.Join(nodes, ",")
	return &dialog.Prompt{
		Look: env.Look, Title: "Run a command on " + cluster, Action: "see the plan",
		Text: "Type a shell command to run as root on " + widget.Names(nodes) + ". Nothing runs until you confirm its plan.",
		Then: func(command string) screen.Screen {
			return plan.New(env, tracker, plan.Request{Cluster: cluster, Operation: "exec", Limit: pattern,
				Plan: plan.Choosing(ops.ExecRequest{Cluster: cluster, Pattern: pattern, Command: []string{command}}, env.Session.PlanExec)})
		},
	}
}
