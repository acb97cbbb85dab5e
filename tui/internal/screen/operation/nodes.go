package operation

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/logs"
	"github.com/k3deck/k3deck/tui/internal/screen/node"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/shell"
)

func onNodes() []Operation {
	return []Operation{
		{Name: "node show", About: "its load, pods, events and log", Tab: "Nodes", Action: "details", Form: showNode},
		{Name: "node cordon", About: "keep new pods off", Tab: "Nodes", Action: "cordon", Form: maintain(ops.Cordon)},
		{Name: "node uncordon", About: "let pods on again", Tab: "Nodes", Action: "uncordon", Form: maintain(ops.Uncordon)},
		{Name: "node drain", About: "with a batch size or a time-out", Tab: "Nodes", Action: "drain", Form: maintain(ops.Drain, batch, draining)},
		{Name: "node restart", About: "restart k3s; pods keep running", Tab: "Nodes", Action: "more", Form: maintain(ops.Restart, batch)},
		{Name: "node reboot", About: "drain, reboot and uncordon", Tab: "Nodes", Action: "more", Form: maintain(ops.Reboot, batch, draining, noDrain)},
		{Name: "node remove", About: "drain, delete and uninstall", Tab: "Nodes", Action: "more", Form: maintain(ops.Remove, draining, noDrain)},
		{Name: "node exec", About: "run a command as root", Tab: "Nodes", Action: "exec", Form: exec},
		{Name: "node logs", About: "the journal of k3s, since a time", Tab: "Nodes", Action: "logs", Form: nodeLogs},
		{Name: "node shell", About: "a shell on one node", Tab: "Nodes", Action: "shell", Form: nodeShell},
	}
}

func maintain(verb ops.NodeVerb, sets ...rollingFields) func(Target) *dialog.Form {
	return func(t Target) *dialog.Form {
		r := ops.NodeRequest{Cluster: t.Cluster, Verb: verb}
		fields := []dialog.Field{t.nodes(&r.Pattern)}
		switch verb {
		case ops.Uncordon:
			fields = append(fields, toggle("--lift-other-cordons", &r.LiftOtherCordons, "Also lift cordons that k3deck did not set."))
		case ops.Reboot:
			fields = append(fields, text("--exec", &r.Exec, "A shell command to run as root between the drain and the reboot."))
		}
		return t.planning(string(verb), &r.Pattern, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanNodes) },
			append(fields, rolling(&r.Rolling, sets...)...)...)
	}
}

func renewCertificates(t Target) *dialog.Form {
	r := ops.NodeRequest{Cluster: t.Cluster, Verb: ops.RenewCertificates}
	return t.planning(string(r.Verb), &r.Pattern, func() plan.Planner {
		r.Pattern = cmp.Or(r.Pattern, "all")
		return plan.Choosing(r, t.Env.Session.PlanNodes)
	}, append([]dialog.Field{t.limit(&r.Pattern)}, rolling(&r.Rolling, batch)...)...)
}

func exec(t Target) *dialog.Form {
	r := ops.ExecRequest{Cluster: t.Cluster, Command: []string{""}}
	return t.planning("exec", &r.Pattern, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanExec) },
		required(text("COMMAND", &r.Command[0], "A shell command to run as root.")), t.nodes(&r.Pattern),
		duration("--timeout", &r.Timeout, "Give up on a node after this time; 10m by default."), skipUnreachable(&r.SkipUnreachable))
}

func nodeLogs(t Target) *dialog.Form {
	r := ops.LogsRequest{Cluster: t.Cluster}
	return opening("follow the log", func() screen.Screen { return logs.Matching(t.Env, r) },
		t.nodes(&r.Pattern), text("--since", &r.Since, "Leave out lines before this time, as journalctl takes it: -1h, yesterday."), lines(&r.Lines))
}

func showNode(t Target) *dialog.Form {
	return opening("show it", func() screen.Screen { return node.New(t.Env, t.Tracker, t.Cluster, t.Node) }, required(text("NODE", &t.Node, "One node's name.")))
}

func nodeShell(t Target) *dialog.Form {
	return opening("open the shell", func() screen.Screen { return shell.New(t.Env, t.Cluster, t.Node) }, required(text("NODE", &t.Node, "One node's name.")))
}

// rollingFields are some of the options of a rolling operation.
type rollingFields func(*ops.Rolling) []dialog.Field

func rolling(r *ops.Rolling, sets ...rollingFields) (fields []dialog.Field) {
	for _, set := range sets {
		fields = append(fields, set(r)...)
	}
	return append(fields, list("--skip-node", &r.SkipNodes, "Nodes to leave out."), skipUnreachable(&r.SkipUnreachable))
}

func batch(r *ops.Rolling) []dialog.Field {
	field := text("--batch", &r.Batch, "How many agents go at once, or a share such as 25%; 1 by default. Servers go one at a time.")
	return []dialog.Field{checked(field, func(typed string) error {
		digits, share := strings.CutSuffix(typed, "%")
		if n, err := strconv.Atoi(digits); err != nil || n <= 0 || share && n > 100 {
			return errors.New("give a number above 0, or a share such as 25%")
		}
		return nil
	})}
}

func draining(r *ops.Rolling) []dialog.Field {
	return []dialog.Field{
		duration("--drain-timeout", &r.DrainTimeout, "The time for each drain; 5m by default."),
		toggle("--delete-emptydir-data", &r.DeleteEmptyDirData, "Let pods lose what they keep in emptyDir."),
		toggle("--delete-unmanaged-pods", &r.DeleteUnmanagedPods, "Delete the pods that nothing will create again."),
		list("--bypass-budget", &r.BypassBudget, "Delete NAMESPACE/POD whatever its disruption budget says."),
	}
}

func noDrain(r *ops.Rolling) []dialog.Field {
	return []dialog.Field{toggle("--no-drain", &r.NoDrain, "Leave the pods where they are.")}
}
