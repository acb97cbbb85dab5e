package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// withListing reads the inventory as Ansible would. It builds no clusters,
// which would only cost time on a large one.
func (c *cli) withListing(run func(listing *inventory.Listing, args []string) error) runFunc {
	fromDemo := c.withSession(func(session *ops.Session, args []string) error {
		listing, err := session.Listing()
		if err != nil {
			return err
		}
		return run(listing, args)
	})
	return func(cmd *cobra.Command, args []string) error {
		if c.demo {
			return fromDemo(cmd, args)
		}
		options, err := c.inventoryOptions()
		if err != nil {
			return err
		}
		if options.AskVaultPassword == nil && c.terminal.attended() {
			options.AskVaultPassword = c.askVaultPassword
		}
		listing, err := inventory.Read(options)
		if err != nil {
			return suggestDemo(err)
		}
		return run(listing, args)
	}
}

func (c *cli) askVaultPassword() (string, error) {
	return c.terminal.ask(c.ctx, report.Question{Text: "Vault password", Secret: true})
}

func (c *cli) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Print groups, hosts and variables as JSON, as ansible-inventory --list does",
		Long: `Print groups, hosts and variables as JSON, as ansible-inventory --list does.
Templates are left as they are written. Secrets are not masked.`,
		Example: "  k3deck inventory list -i inventory/dev",
		Args:    atMost(0),
		RunE: c.withListing(func(listing *inventory.Listing, _ []string) error {
			if !c.out.isTerminal {
				return listing.WriteJSON(c.out)
			}
			var text strings.Builder
			err := listing.WriteJSON(&text)
			c.out.write(escapeControls(text.String()))
			return err
		}),
	}
}

func (c *cli) hostCommand() *cobra.Command {
	var showSecrets bool
	cmd := &cobra.Command{
		Use:     "host NAME",
		Short:   "Print a host's variables as JSON, with templates resolved",
		Example: "  k3deck inventory host dev-master-01",
		Args:    exactly("NAME"),
		RunE: c.withListing(func(listing *inventory.Listing, args []string) error {
			variables, err := listing.Host(args[0], showSecrets)
			if err == nil {
				c.out.json(variables)
			}
			return err
		}),
	}
	secretsFlag(cmd, &showSecrets)
	return cmd
}

func secretsFlag(cmd *cobra.Command, show *bool) {
	cmd.Flags().BoolVar(show, "show-secrets", false, "print secrets in clear text")
}

func (c *cli) hostsCommand() *cobra.Command {
	var limit string
	cmd := &cobra.Command{
		Use:     "hosts",
		Short:   "List the hosts, one a line, in Ansible's order",
		Example: "  k3deck inventory hosts --limit 'workers:!dev-worker-02'",
		Args:    atMost(0),
		RunE: c.withListing(func(listing *inventory.Listing, _ []string) error {
			hosts, err := listing.Hosts(limit)
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(list(hosts))
				return nil
			}
			lines := make([]string, len(hosts))
			for i, host := range hosts {
				lines[i] = widget.OneLine(widget.Printable(host))
			}
			c.out.print(lines...)
			return nil
		}),
	}
	cmd.Flags().VarP(narrowing{&limit}, "limit", "l", "list only the hosts that match `PATTERN`")
	return cmd
}
