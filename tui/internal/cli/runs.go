package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) runsListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List past runs, newest first",
		Example: "  k3deck runs list\n  k3deck runs list -o json",
		Args:    atMost(0),
		RunE: c.withHistory(func(session *ops.Session, _ []string) error {
			runs, err := session.Runs()
			if err != nil {
				return err
			}
			var rows [][]string
			for _, run := range runs {
				outcome, _, _ := strings.Cut(run.Text, "\n")
				rows = append(rows, []string{run.ID, widget.RunStarted(run), run.Cluster, run.Operation, c.out.State(run.State), widget.RunTook(run), outcome})
			}
			switch {
			case c.flags.json():
				c.out.json(list(runs))
			case len(runs) == 0:
				c.err.print("No run has been recorded yet.")
			default:
				c.out.print(c.out.table([]string{"RUN", "STARTED", "CLUSTER", "WHAT", "STATE", "TOOK", "OUTCOME"}, rows)...)
			}
			return nil
		}),
	}
}

func (c *cli) runsShowCommand() *cobra.Command {
	var node string
	cmd := &cobra.Command{
		Use:     "show [RUN]",
		Short:   "Show the log of the newest run, or of the one whose ID contains RUN",
		Example: "  k3deck runs show\n  k3deck runs show 7f3a --node dev-worker-01",
		Args:    atMost(1),
		RunE: c.withHistory(func(session *ops.Session, args []string) error {
			journal, err := session.Journal(first(args))
			if err != nil {
				return err
			}
			progress := report.NewProgress(journal.Plan)
			for _, event := range journal.Events {
				progress.Apply(event)
			}
			var lanes []string
			for _, lane := range progress.Nodes {
				lanes = append(lanes, lane.Name)
			}
			if node != "" && !slices.Contains(lanes, node) {
				return fmt.Errorf("run %s has no node %q; it has %s", journal.ID, node, widget.Names(lanes))
			}
			c.printJournal(journal, progress, node)
			return nil
		}),
	}
	cmd.Flags().StringVar(&node, "node", "", "show only `NAME`: a node, cilium, or a release as NAMESPACE/NAME")
	return cmd
}

func (c *cli) printJournal(journal report.Journal, progress *report.Progress, only string) {
	wanted := func(lane string) bool { return only == "" || lane == "" || lane == only }
	nameWidth := nameWidth(progress)
	var log []string
	for _, event := range journal.Events {
		switch {
		case !wanted(event.Lane()):
		case c.flags.json():
			c.out.jsonLine(event)
		default:
			log = append(log, eventLines(c.out.Look, event, nameWidth)...)
		}
	}
	if c.flags.json() {
		return
	}
	header := []string{"NODE", "STATE", "STEPS"}
	var rows [][]string
	for _, node := range progress.Nodes {
		if node.Steps[0].Subject != "" {
			header[0] = "NAME"
		}
		if wanted(node.Name) {
			rows = append(rows, []string{node.Name, c.out.State(node.State()), fmt.Sprintf("%d/%d", node.StepsDone(), len(node.Steps))})
		}
	}
	title := c.out.Join(c.out.Strong(journal.Operation+" "+journal.Cluster), c.out.State(journal.State), widget.RunStarted(journal.RunSummary), "run "+journal.ID)
	c.out.print(widget.Paragraphs([]string{title}, log, c.out.table(header, rows))...)
}
