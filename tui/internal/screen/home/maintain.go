package home

import (
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (t *nodesTab) plan(c *cluster, nodes []string, verb ops.NodeVerb, command string) screen.Screen {
	return plan.Nodes(t.env, t.tracker, ops.NodeRequest{Cluster: c.Name, Verb: verb, Pattern: strings.Join(nodes, ","), Exec: command})
}

// menu offers the work that has no key of its own. Each item leads to a plan.
func (t *nodesTab) menu(c *cluster) screen.Screen {
	nodes := t.targets(c)
	item := func(verb ops.NodeVerb, effect string) dialog.Item {
		return dialog.Item{Cells: []string{widget.Operation(string(verb)), effect}, Then: func() screen.Next {
			return screen.Next{Open: t.plan(c, nodes, verb, "")}
		}}
	}
	if len(nodes) == 0 { // a Node that the inventory lacks
		nodes = []string{t.nodes.Selected()}
		return dialog.NewMenu(t.look, nodes[0], []dialog.Item{item(ops.Remove, "delete the Node")})
	}
	prompt := &dialog.Prompt{
		Look: t.look, Title: "Reboot with a command", Action: "see the plan",
		Text: "Type a shell command to run as root on " + widget.Names(nodes) + ", between the drain and the reboot. Nothing runs until you confirm its plan.",
		Then: func(command string) screen.Screen { return t.plan(c, nodes, ops.Reboot, command) },
	}
	return dialog.NewMenu(t.look, widget.Names(nodes), []dialog.Item{
		item(ops.Restart, "restart k3s; pods keep running"),
		item(ops.Reboot, "drain, reboot and uncordon"),
		{Cells: []string{"reboot with a command", "run it between the drain and the reboot"}, Then: func() screen.Next { return screen.Next{Dialog: prompt} }},
		item(ops.RenewCertificates, "restart k3s with new ones"),
		item(ops.Remove, "drain, delete the Node and uninstall k3s"),
	})
}
