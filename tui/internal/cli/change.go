package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// consent is how a command that changes something is told to go ahead.
type consent struct {
	yes, dryRun bool
	name        string
}

func (g *consent) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&g.yes, "yes", "y", false, "confirm the plan without being asked")
	cmd.Flags().BoolVar(&g.dryRun, "dry-run", false, "stop at the plan")
}

func (g *consent) registerName(cmd *cobra.Command) {
	cmd.Flags().StringVar(&g.name, "confirm", "", "the cluster's `NAME`, in place of typing it; --yes does not stand in for it")
}

// withPlan is a command that makes a plan, and goes through with it.
func (c *cli) withPlan(given *consent, makePlan func(session *ops.Session, args []string) (*ops.Plan, error)) runFunc {
	return c.withSession(func(session *ops.Session, args []string) error {
		plan, err := makePlan(session, args)
		if err == nil {
			_, err = c.change(plan, *given)
		}
		return err
	})
}

// change is the path of every command that changes a cluster: show the plan,
// get consent, and follow the run. It reports whether a run was done.
func (c *cli) change(plan *ops.Plan, given consent) (bool, error) {
	shown := plan.Report()
	if given.dryRun {
		return false, c.dryRun(plan)
	}
	empty := len(shown.Steps) == 0 && !report.Blocked(shown.Findings)
	results := c.results(shown)
	if !c.flags.json() {
		printPlan(results, shown)
	}
	// Whoever is asked must see the plan, wherever the results go.
	if c.flags.json() || !results.isTerminal && c.terminal.attended() && (!given.yes || shown.NeedsName) {
		printPlan(c.err, shown)
	}
	if empty {
		c.reportNoRun(shown, report.Done, "nothing to do")
		return false, nil
	}
	run, err := c.start(plan, given)
	if err != nil {
		c.reportNoRun(shown, report.Failed, err.Error())
		return false, err
	}
	err = c.follow(false, run)
	return err == nil, err
}

// results is where a run's plan and summary go. A command's output has standard output to itself.
func (c *cli) results(plan report.Plan) *output {
	if widget.IsExec(plan) {
		return c.err
	}
	return c.out
}

// reportNoRun ends the JSON of a run that never started with an event, like any other.
func (c *cli) reportNoRun(plan report.Plan, state report.State, text string) {
	if c.flags.json() {
		c.out.jsonLine(report.Event{Time: time.Now(), Cluster: plan.Cluster, State: state, Text: text})
	}
}

func (c *cli) dryRun(plan *ops.Plan) error {
	shown := plan.Report()
	if c.flags.json() {
		shown.Steps, shown.Findings = list(shown.Steps), list(shown.Findings)
		c.out.json(shown)
	} else {
		printPlan(c.out, shown)
	}
	switch {
	case report.Blocked(shown.Findings):
		return plan.Refusal()
	case len(shown.Steps) > 0:
		return needsAttention
	}
	return nil
}

// printPlan puts last, next to the prompt, what must not be missed.
func printPlan(to *output, plan report.Plan) {
	flag := func(choice report.Choice) string { return "--" + choice.ID + ":" }
	to.print(widget.Paragraphs(
		widget.Steps(to.Look, plan, true, widget.Unlimited),
		widget.Findings(to.Look, plan.Findings, flag, widget.Unlimited),
		widget.Losses(to.Look, plan, widget.Unlimited),
		[]string{widget.PlanSummary(to.Look, plan)},
	)...)
}

func (c *cli) start(plan *ops.Plan, given consent) (*ops.Run, error) {
	if err := plan.Refusal(); err != nil {
		return nil, err
	}
	name, err := c.confirm(plan.Report(), given)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	return plan.Start(c.ctx, name)
}

// confirm returns the cluster's name as the operator gave it, if the plan needs it.
func (c *cli) confirm(plan report.Plan, given consent) (string, error) {
	if given.name != "" && given.name != plan.Cluster {
		return "", fmt.Errorf("--confirm names %q, but the plan is for %s", given.name, plan.Cluster)
	}
	nameMissing := plan.NeedsName && given.name == ""
	if given.yes && !nameMissing {
		return given.name, nil
	}
	if !c.terminal.attended() {
		flags := "--yes"
		if plan.NeedsName {
			flags += " --confirm " + plan.Cluster
		}
		return "", fmt.Errorf("there is no terminal to ask on; to run this plan, pass %s", flags)
	}
	act := describe(plan)
	if nameMissing {
		typed, err := c.terminal.ask(c.ctx, report.Question{Text: c.err.Strong("To " + act + ", type the cluster's name:")})
		if err == nil && typed != plan.Cluster {
			err = fmt.Errorf("%q is not the name of %s", typed, plan.Cluster)
		}
		return typed, err
	}
	return given.name, c.agree(false, act)
}

// agree asks whether to do something, unless yes is set.
func (c *cli) agree(yes bool, act string) error {
	if yes {
		return nil
	} else if !c.terminal.attended() {
		return errors.New("there is no terminal to ask on; to go ahead, pass --yes")
	}
	typed, err := c.terminal.ask(c.ctx, report.Question{Text: c.err.Strong("Go ahead and " + act + "? (y/N)")})
	if err == nil && !strings.EqualFold(typed, "y") && !strings.EqualFold(typed, "yes") {
		err = errors.New("the plan was declined")
	}
	return err
}

// describe words a plan for the question that confirms it.
func describe(plan report.Plan) string {
	names, nodes := widget.Lanes(plan), plan.Nodes()
	for i, name := range names {
		if !slices.Contains(nodes, name) {
			names[i] = widget.Subject(name)
		}
	}
	lanes := widget.Names(names)
	switch {
	case widget.Steered(plan) != "":
		return fmt.Sprintf("%s %s of %s", plan.Operation, widget.Steered(plan), plan.Cluster)
	case widget.IsExec(plan):
		return fmt.Sprintf("run this on %s of %s", lanes, plan.Cluster)
	case plan.Operation == "cilium upgrade":
		return fmt.Sprintf("%s on %s", widget.PlanTitle(plan), plan.Cluster)
	case plan.Operation == "rollback":
		return fmt.Sprintf("roll back %s of %s", lanes, plan.Cluster)
	}
	switch ops.NodeVerb(plan.Operation) {
	case ops.Cordon, ops.Uncordon, ops.Drain, ops.Reboot, ops.Remove:
		return fmt.Sprintf("%s %s of %s", plan.Operation, lanes, plan.Cluster)
	case ops.Restart:
		return fmt.Sprintf("restart k3s on %s of %s", lanes, plan.Cluster)
	case ops.RenewCertificates:
		return fmt.Sprintf("renew the certificates on %s of %s", lanes, plan.Cluster)
	}
	return fmt.Sprintf("%s %s on %s", plan.Operation, plan.Cluster, lanes)
}
