package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/app"
	"github.com/k3deck/k3deck/tui/internal/console"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// inShell marks the context of a shell, for which the UI has stepped aside and can show no dialog.
type inShell struct{}

// runInterface opens the terminal UI, and then sees the runs it leaves to their end.
func (c *cli) runInterface() error {
	commands := fmt.Sprintf("use a command such as `%s`, or see `%s`", c.command("status"), c.command("--help"))
	switch {
	case !c.out.isTerminal || !term.IsTerminal(int(c.terminal.in.Fd())):
		return errors.New("the UI needs a terminal (over SSH, use ssh -t); without one, " + commands)
	case os.Getenv("TERM") == "dumb":
		return errors.New("the UI cannot draw on a terminal with TERM=dumb; set TERM, or " + commands)
	case c.flags.json():
		return errors.New("the UI has no JSON form; " + commands)
	}
	asker := app.NewAsker()
	session, err := c.open(func(ctx context.Context, question report.Question) (string, error) {
		// The vault may be needed before the first frame.
		if !asker.Listening() || ctx.Value(inShell{}) != nil {
			return c.askOnTerminal(ctx, question)
		}
		return asker.Ask(ctx, question)
	})
	if err == nil {
		defer session.Close()
	} else if !errors.Is(err, inventory.ErrNotFound) {
		return err
	}
	config := app.Config{Session: session, NotFound: err, Asker: asker, Look: c.out.Look, ReadOnly: c.flags.options.ReadOnly, Guide: c.project != nil}
	config.Themes, config.LookProblems = themes.UserFolder(os.Getenv), c.lookProblems
	config.Shell = func(ctx context.Context, cluster, node string) error {
		ctx, cancel := context.WithCancel(context.WithValue(ctx, inShell{}, true))
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		c.out.print(c.out.Muted("A shell on " + node + " of " + cluster + ". Leave it to return to k3deck."))
		// The status is only that of the last command, which the user has seen.
		_, err := c.shell(ctx, session, cluster, node)
		return err
	}
	config.Copy = func(text string) { c.out.write(ansi.SetSystemClipboard(text)) }
	config.Offer = func(about, line string) error { return c.terminal.offer(c.ctx, c.out, about, line) }
	outcome, err := app.Run(c.ctx, config, c.terminal.in, c.out.file)
	if outcome.WantsGuide {
		c.project = new("")
		return c.runInterface()
	}
	if bug, ok := errors.AsType[*console.Panic](err); ok { // now, as a run may go on for long
		c.err.print(widget.Printable(bug.Error()))
		if err = errors.New("the UI has crashed; please report the stack above as a bug"); len(outcome.Unfinished) > 0 {
			c.warn("the UI has crashed, and what it started goes on here; ctrl+c stops it at the next safe point")
		}
	}
	if outcome.WantsDemo {
		c.demo, c.flags.options.Inventory = true, inventory.Options{}
		return c.runInterface()
	}
	var runs []*ops.Run
	for _, run := range outcome.Unfinished {
		runs = append(runs, run.Run)
	}
	if len(runs) > 0 && session.Simulated() {
		c.saySimulated()
	}
	return errors.Join(err, c.follow(outcome.Stop, runs...))
}

func (c *cli) saySimulated() { c.err.print(c.err.Warning("simulated fleet: no real host is touched")) }
