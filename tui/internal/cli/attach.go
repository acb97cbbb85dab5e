package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
)

// orders are what attach tells a run before it follows it.
type orders struct {
	pause, resume, stop bool
	answer              string
}

func (c *cli) runsAttachCommand() *cobra.Command {
	var given orders
	cmd := &cobra.Command{
		Use:   "attach [RUN]",
		Short: "Follow a run of another k3deck on this machine, and answer its questions",
		Long: `Replay and follow a run of another k3deck on this machine, and answer its questions.
With no RUN it is the newest that is still going. The exit status is the run's.
ctrl+c only detaches: the run goes on.`,
		Example: "  k3deck runs attach\n  k3deck runs attach 7f3a --resume\n  k3deck runs attach --answer skip",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case given.pause && given.resume, given.stop && (given.pause || given.resume):
				return usageError(cmd, "give only one of --pause, --resume and --stop")
			case slices.Contains(args, ""): // an unset shell variable must not pick a run
				return usageError(cmd, "RUN is empty; leave it out to mean the newest")
			}
			return atMost(1)(cmd, args)
		},
		RunE: c.withHistory(func(session *ops.Session, args []string) error {
			run, err := session.Attach(first(args))
			if err != nil {
				return err
			}
			return c.attach(run, given)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&given.pause, "pause", false, "first tell the run to start no other node")
	flags.BoolVar(&given.resume, "resume", false, "first tell a paused run to go on")
	flags.BoolVar(&given.stop, "stop", false, "first tell the run to stop at the next safe point")
	flags.Var(filled{&given.answer}, "answer", "first answer the oldest open question with `CHOICE`")
	return cmd
}

func (c *cli) attach(run *ops.Run, given orders) error {
	sofar := progressSoFar(c.ctx, run)
	if err := c.ctx.Err(); err != nil {
		return err
	}
	f := c.newFollower(run)
	f.declines = given.stop
	switch {
	case !sofar.State.Ended():
		if err := f.send(given, sofar.Questions); err != nil {
			return err
		}
		c.err.print(c.err.Muted("Attached to run " + run.ID() + ". ctrl+c only detaches; the run goes on."))
	case given != orders{}:
		return fmt.Errorf("run %s has ended (%s), and takes no orders\nIts log: %s", run.ID(), sofar.State, c.command("runs show "+run.ID()))
	}
	if f.watch(c.ctx); !f.progress.State.Ended() {
		c.err.print("Detached; the run goes on. To follow it again: " + c.command("runs attach "+run.ID()))
		return exitStatus(1) // 0 would tell a script that the run is done
	}
	return f.conclude()
}

// send checks the answer first, so that a wrong one leaves the run as it was.
func (f *follower) send(given orders, open []report.Question) error {
	if given.answer != "" {
		if len(open) == 0 {
			return fmt.Errorf("run %s has no open question to answer", f.run.ID())
		}
		if ids := choiceIDs(open[0]); !slices.Contains(ids, given.answer) {
			return fmt.Errorf("%q is not an answer to: %s\nThe answers are %s", given.answer, open[0].Text, strings.Join(ids, ", "))
		}
	}
	// Before the answer, which would let the next node start.
	if given.pause {
		f.run.Pause()
	}
	if given.answer != "" {
		f.handled[open[0].ID] = true
		if err := f.run.Answer(open[0].ID, given.answer); err != nil {
			return err
		}
	}
	if given.resume {
		f.run.Resume()
	}
	if given.stop {
		f.run.Stop()
	}
	return nil
}

func choiceIDs(question report.Question) []string {
	var ids []string
	for _, choice := range question.Choices {
		ids = append(ids, choice.ID)
	}
	return ids
}
