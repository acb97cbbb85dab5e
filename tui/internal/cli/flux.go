package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const fluxObjectHelp = `OBJECT is [KIND/][NAMESPACE/]NAME, with as many parts as tell it from the others that flux status lists.
KIND may be short: gitrepo, ocirepo, helmrepo, hc, ks or hr.`

func (c *cli) fluxCommand() *cobra.Command {
	return group("flux", "Look at a cluster's Flux, and reconcile, suspend or resume its objects",
		c.apiOnly(c.fluxStatusCommand()), c.apiOnly(c.reconcileCommand()), c.apiOnly(c.suspendCommand()), c.apiOnly(c.resumeCommand()), c.apiOnly(c.deployKeyCommand()))
}

func (c *cli) fluxStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show Flux's controllers, sources, Kustomizations and HelmReleases",
		Long: `Show Flux's controllers, and its sources, Kustomizations and HelmReleases with their state, revision and error.
It exits with 2 if a controller is not ready, an object has failed, or Flux is not installed.
To install or upgrade Flux, set the variable flux and apply.`,
		Example: "  k3deck flux status stage\n  k3deck flux status --context aks-prod -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			flux, err := session.Flux(c.ctx, first(args))
			if err = cmp.Or(c.ctx.Err(), err); err != nil {
				return err
			}
			switch {
			case c.flags.json():
				c.out.json(withLists(flux))
			case flux.Installed:
				c.out.print(widget.Paragraphs(c.fluxLines(flux, false)...)...)
			case len(flux.Findings) > 0:
				c.out.print(widget.Paragraphs([]string{flux.Cluster + " has no Flux."}, c.out.findings(flux.Findings))...)
			default:
				c.out.print(flux.Cluster + " has no Flux. To install it, set flux.url in the inventory and apply.")
			}
			if !flux.Installed || !flux.Healthy() {
				return needsAttention
			}
			return nil
		}),
	}
}

func withLists(flux report.Flux) *report.Flux {
	flux.Controllers, flux.Objects, flux.Findings = list(flux.Controllers), list(flux.Objects), list(flux.Findings)
	return &flux
}

// fluxLines keeps errors out of the table, which would not fit a terminal with them. brief leaves out what is ready.
func (c *cli) fluxLines(flux report.Flux, brief bool) (blocks [][]string) {
	var rows [][]string
	for _, object := range flux.Objects {
		if !brief || object.State != report.FluxReady {
			rows = append(rows, []string{object.ID(), c.out.FluxState(object.State), cmp.Or(widget.ShortRevision(object.Revision), "-")})
		}
	}
	heading := c.out.Strong(flux.Cluster) + ": " + widget.FluxSummary(c.out.Look, flux, widget.Unlimited)[0]
	return [][]string{
		slices.Concat([]string{heading}, c.out.table([]string{"OBJECT", "STATE", "REVISION"}, rows)),
		widget.FluxTroubles(c.out.Look, flux, widget.Unlimited), c.out.findings(flux.Findings),
	}
}

func (c *cli) reconcileCommand() *cobra.Command {
	return c.steering(&cobra.Command{
		Use:   "reconcile [CLUSTER] [OBJECT]",
		Short: "Have Flux fetch and apply now, and wait for the result",
		Long: `Have Flux reconcile an object now, its sources first, and wait for the result.
With no OBJECT it is the bootstrap's Kustomization.
` + fluxObjectHelp,
		Example: "  k3deck flux reconcile stage --yes\n  k3deck flux reconcile stage ks/apps --timeout 10m",
	})
}

func (c *cli) suspendCommand() *cobra.Command {
	return c.steering(&cobra.Command{
		Use:     "suspend [CLUSTER] OBJECT",
		Short:   "Have Flux leave an object alone",
		Long:    "Have Flux leave an object alone until it is resumed. What it has applied keeps running.\n" + fluxObjectHelp,
		Example: "  k3deck flux suspend stage ks/apps",
	})
}

func (c *cli) resumeCommand() *cobra.Command {
	return c.steering(&cobra.Command{
		Use:     "resume [CLUSTER] OBJECT",
		Short:   "Have Flux follow a suspended object again",
		Long:    "Have Flux follow a suspended object again, and wait until it is reconciled.\n" + fluxObjectHelp,
		Example: "  k3deck flux resume stage ks/apps",
	})
}

// steering gives reconcile, suspend and resume their one implementation.
func (c *cli) steering(cmd *cobra.Command) *cobra.Command {
	request := ops.FluxRequest{Action: cmd.Name()}
	optional := request.Action == "reconcile"
	var given consent
	given.register(cmd)
	if request.Action != "suspend" { // which waits for nothing
		cmd.Flags().Var(positive{&request.Timeout}, "timeout", "wait at most `DURATION` for each object (default 5m)")
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if optional && len(args) == 0 {
			return nil
		}
		return clusterAnd("OBJECT")(cmd, args)
	}
	cmd.RunE = c.withPlan(&given, func(session *ops.Session, args []string) (_ *ops.Plan, err error) {
		if optional {
			request.Cluster, request.Object = clusterAndName(session, args)
		} else if request.Cluster, request.Object, err = clusterAndRequired(session, "OBJECT", args); err != nil {
			return nil, err
		}
		return session.PlanFlux(c.ctx, request)
	})
	return cmd
}

func (c *cli) deployKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "key [CLUSTER]",
		Short: "Print the deploy key with which Flux reads its repository",
		Long: `Print the public key with which Flux reads its repository over SSH, to add it there as a deploy key.
Standard output has only the key, so it can be piped; its fingerprint and the repository go to standard error.`,
		Example: "  k3deck flux key stage\n  k3deck flux key stage | pbcopy",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			key, err := session.DeployKey(c.ctx, first(args))
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(key)
				return nil
			}
			c.err.print(c.err.Muted(strings.TrimSuffix("The deploy key of "+key.Cluster+" for "+key.URL, " for ")), c.err.Muted(key.Fingerprint))
			c.out.print(key.Key)
			return nil
		}),
	}
}
