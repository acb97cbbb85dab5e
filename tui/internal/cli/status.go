package cli

import (
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status [CLUSTER]",
		Short:   "Show the state of every node and of Flux, in one cluster or in all",
		Example: "  k3deck status\n  k3deck status prod -o json\n  k3deck status --context aks-prod",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			if len(args) == 0 {
				return c.printStatuses(c.everyStatus(session)...)
			}
			status, err := session.Status(c.ctx, args[0])
			if err != nil {
				return err
			}
			return c.printStatuses(status)
		}),
	}
}

// everyStatus asks all clusters at once. A broken one hides no other.
func (c *cli) everyStatus(session *ops.Session) []report.Status {
	clusters := session.Clusters()
	statuses := make([]report.Status, len(clusters))
	var asking sync.WaitGroup
	for i, cluster := range clusters {
		asking.Go(func() {
			status, err := session.Status(c.ctx, cluster.Name)
			if err != nil {
				status = report.Status{Name: cluster.Name, Findings: []report.Finding{{ID: "inventory", Severity: report.Error, Message: err.Error()}}}
			}
			statuses[i] = status
		})
	}
	asking.Wait()
	return statuses
}

func (c *cli) printStatuses(statuses ...report.Status) error {
	if err := c.ctx.Err(); err != nil {
		return err // nodes that were not waited for are not unreachable
	}
	var verdict error
	var blocks [][]string
	for i, status := range statuses {
		if !status.Healthy() {
			verdict = needsAttention
		}
		statuses[i].Nodes, statuses[i].Findings = list(status.Nodes), list(status.Findings)
		blocks = append(blocks, c.statusLines(status))
		if status.Flux != nil {
			statuses[i].Flux = withLists(*status.Flux)
			blocks = append(blocks, c.fluxLines(*status.Flux, len(statuses) > 1)...)
		}
	}
	if c.flags.json() {
		c.out.json(list(statuses))
	} else {
		c.out.print(widget.Paragraphs(blocks...)...)
	}
	return verdict
}

func (c *cli) statusLines(status report.Status) []string {
	var rows [][]string
	var notes []string
	ready := 0
	for _, node := range status.Nodes {
		if node.Healthy() {
			ready++
		}
		rows = append(rows, []string{node.Name, c.out.NodeState(node), node.Role, node.Version, node.Address})
		if note := widget.NodeNote(node); note != "" {
			notes = append(notes, widget.Hang(node.Name+": ", note, widget.Plain, widget.Unlimited)...)
		}
	}
	lines := []string{c.out.Strong(status.Name)}
	if len(rows) > 0 {
		lines[0] += fmt.Sprintf(": %d of %s ready", ready, widget.Count(len(rows), "node"))
		lines = append(lines, c.out.table([]string{"NODE", "STATE", "ROLE", "VERSION", "ADDRESS"}, rows)...)
	}
	return append(append(lines, notes...), widget.Findings(c.out.Look, status.Findings, nil, widget.Unlimited)...)
}
