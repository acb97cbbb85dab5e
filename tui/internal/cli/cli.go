// Package cli is the command line: cobra commands, with text and JSON output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/tui/internal/widget"
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// needsAttention says that changes are pending, or that a check found faults.
const needsAttention = exitStatus(2)

// cli is one invocation of k3deck.
type cli struct {
	// ctx ends at the first signal, and with it whatever is not a run.
	ctx context.Context
	// signals is for what outlives ctx: a run, or a tunnel's command.
	signals  <-chan os.Signal
	terminal *terminal
	out, err *output
	flags    globalFlags
	demo     bool
	// project is the folder of init, which may have no inventory. It is nil for any other command.
	project *string
	// sudoPassword is the one that the flags gave.
	sudoPassword string
	// lookProblems say which of the settings and the theme could not be used.
	lookProblems []string
}

// Run executes a command line and returns its exit status.
func Run(args []string, stdin, stdout, stderr *os.File) int {
	caught := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		caught = append(caught, syscall.SIGHUP)
	}
	ctx, interrupt := signal.NotifyContext(context.Background(), caught...)
	defer interrupt()
	signals, brokenPipes := make(chan os.Signal, 8), make(chan os.Signal, 1)
	signal.Notify(signals, caught...)
	defer signal.Stop(signals)
	// Caught, so that writing to a closed pipe is an error and not the end of the process.
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	c := &cli{ctx: ctx, signals: signals, out: newOutput(stdout), err: newOutput(stderr)}
	c.terminal = &terminal{in: stdin, out: c.err, interrupt: interrupt, turn: make(chan struct{}, 1)}
	root := c.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return c.conclude(root.Execute())
}

func (c *cli) conclude(err error) int {
	status, saidAll := errors.AsType[exitStatus](err)
	if err == nil || saidAll {
		if err = c.out.failure(); err == nil {
			return int(status)
		}
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	c.err.print(c.err.Bad("error:") + " " + widget.Printable(err.Error()))
	return 1
}

// command spells a command to suggest.
func (c *cli) command(words string) string {
	if c.demo {
		return "k3deck demo " + words
	}
	return "k3deck " + words
}

// commandOnSource spells a command that reads the same inventory or kubeconfig, ready to be pasted.
func (c *cli) commandOnSource(words ...string) string {
	options := c.flags.options
	for _, source := range options.Inventory.Sources {
		words = append(words, "-i", source)
	}
	if options.Kubeconfig != "" {
		words = append(words, "--kubeconfig", options.Kubeconfig)
	}
	if options.Context != "" {
		words = append(words, "--context", options.Context)
	}
	return c.command(shellquote.Join(words...))
}
