package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
)

type runFunc = func(*cobra.Command, []string) error

// withSession opens the inventory, or the demo, around a command.
func (c *cli) withSession(run func(session *ops.Session, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		var ask func(context.Context, report.Question) (string, error)
		if c.terminal.attended() {
			ask = c.askOnTerminal
		}
		session, err := c.open(ask)
		if errors.Is(err, inventory.ErrNotFound) && cmd.Flag("kubeconfig") != nil {
			err = fmt.Errorf("%w\nThis command also takes --kubeconfig FILE or --context NAME", err)
			if cmd.Flag("file") != nil {
				err = fmt.Errorf("%w, or -f PATH with no CLUSTER", err)
			}
		}
		if err != nil {
			return suggestDemo(err)
		}
		defer session.Close()
		if session.Simulated() {
			c.saySimulated()
		}
		return run(session, args)
	}
}

// askOnTerminal lets a signal end even a question that nothing else can, such as the vault's.
func (c *cli) askOnTerminal(ctx context.Context, question report.Question) (string, error) {
	if ctx.Done() == nil {
		ctx = c.ctx
	}
	return c.terminal.ask(ctx, question)
}

func suggestDemo(err error) error {
	if errors.Is(err, inventory.ErrNotFound) {
		return fmt.Errorf("%w\nTo set up a first cluster, run `k3deck init`. To try k3deck without one, run `k3deck demo`", err)
	}
	return err
}

// withHistory is withSession for commands that need no inventory.
func (c *cli) withHistory(run func(session *ops.Session, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		if c.demo {
			return c.withSession(run)(cmd, args)
		}
		session, err := ops.OpenHistory()
		if err != nil {
			return err
		}
		defer session.Close()
		return run(session, args)
	}
}

func (c *cli) open(ask func(context.Context, report.Question) (string, error)) (*ops.Session, error) {
	options := c.flags.options
	options.Ask = ask
	switch {
	case c.demo && c.flags.namesInventory():
		return nil, errors.New("the demo has its own inventory; leave out -i and --playbook-dir, or leave out demo")
	case c.demo && c.flags.usesKubeconfig():
		return nil, errors.New("the demo has its own clusters; leave out --kubeconfig and --context, or leave out demo")
	case c.demo && c.project != nil && *c.project != "":
		return nil, errors.New("the demo keeps its files in a folder of its own; leave out DIR, or leave out demo")
	case c.demo && c.project != nil:
		return ops.OpenDemoProject(options)
	case c.demo:
		return ops.OpenDemo(options)
	case c.flags.usesKubeconfig() && c.flags.namesInventory():
		return nil, errors.New("--kubeconfig and --context take the place of an inventory; leave them out, or leave out -i and --playbook-dir")
	}
	if options.NoInventory {
		return ops.Open(options)
	}
	var err error
	if options.Inventory, err = c.inventoryOptions(); err != nil {
		return nil, err
	}
	if options.BecomePassword, err = c.becomePassword(); err != nil {
		return nil, err
	}
	if c.sudoPassword = options.BecomePassword; c.project != nil {
		return ops.OpenProject(options, *c.project)
	}
	return ops.Open(options)
}

// inventoryOptions asks for the vault password now, if the flags say so.
func (c *cli) inventoryOptions() (inventory.Options, error) {
	options := c.flags.options.Inventory
	switch {
	case !c.flags.askVaultPassword:
		return options, nil
	case options.VaultPasswordFile != "":
		return options, errors.New("--ask-vault-pass and --vault-password-file both give the vault password; use one")
	case !c.terminal.attended():
		return options, errors.New("--ask-vault-pass needs a terminal to ask on; use --vault-password-file FILE")
	}
	password, err := c.askVaultPassword()
	options.AskVaultPassword = func() (string, error) { return password, nil }
	return options, err
}

func (c *cli) becomePassword() (string, error) {
	switch file := c.flags.becomePasswordFile; {
	case file != "" && c.flags.askBecomePassword:
		return "", errors.New("-K and --become-password-file both give the sudo password; use one")
	case file != "":
		data, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("--become-password-file: %w; name a file that holds the sudo password", err)
		}
		password := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
		if password == "" || strings.Contains(password, "\n") {
			return "", fmt.Errorf("%s: expected one line; put only the sudo password in it", file)
		}
		return password, nil
	case !c.flags.askBecomePassword:
		return "", nil
	case !c.terminal.attended():
		return "", errors.New("-K needs a terminal to ask on; use --become-password-file FILE")
	}
	return c.terminal.ask(c.ctx, report.Question{Text: "sudo password", Secret: true})
}
