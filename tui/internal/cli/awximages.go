package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const awxSourcesHelp = `With -f it reads AWX objects, the operator chart's values, Flux HelmReleases, and folders with their kustomization.
Files alone need no inventory and no cluster; with a CLUSTER, --kubeconfig or --context they are compared with that.
Without -f it reads the inventory's variable awx, and the cluster.`

func awxSourceFlags(cmd *cobra.Command, source *ops.AWXSource) {
	flags := cmd.Flags()
	flags.VarP(repeated{&source.Files}, "file", "f", "read the file or folder `PATH`, or - for standard input; repeatable")
	flags.Var(filled{&source.Operator}, "operator", "for files that hold no operator, `NAME@VERSION`: awx@2.19.1 or ascender@2.19.6")
	flags.BoolVar(&source.NoLive, "no-live", false, "do not read the cluster")
	flags.Var(filled{&source.Registries}, "registries", "first ask the mirrors in `FILE`, a registries.yaml of k3s (default: k3s_registries)")
	flags.Var(repeated{&source.Platforms}, "platform", "every image must cover `OS/ARCH`, besides those of the nodes; repeatable")
}

// withAWXSource is withSession, but reads no inventory for files alone.
func (c *cli) withAWXSource(source *ops.AWXSource, run func(session *ops.Session) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		if source.Cluster = first(args); slices.Contains(source.Files, "-") {
			source.Stdin = c.interruptibleInput()
		}
		c.flags.options.NoInventory = len(source.Files) > 0 && source.Cluster == "" && !c.demo
		return c.withSession(func(session *ops.Session, _ []string) error { return run(session) })(cmd, args)
	}
}

// interruptibleInput is standard input, but a signal ends the wait for it.
func (c *cli) interruptibleInput() io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(c.ctx, func() { writer.CloseWithError(c.ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, c.terminal.in)
		writer.CloseWithError(err)
	}()
	return reader
}

// awxCommandOn spells an awx command on the same source.
func (c *cli) awxCommandOn(verb string, source ops.AWXSource, more ...string) string {
	words := []string{"awx", verb}
	if source.Cluster != "" {
		words = append(words, source.Cluster)
	}
	for _, file := range source.Files {
		words = append(words, "-f", file)
	}
	if source.Operator != "" {
		words = append(words, "--operator", source.Operator)
	}
	if source.Registries != "" {
		words = append(words, "--registries", source.Registries)
	}
	for _, platform := range source.Platforms {
		words = append(words, "--platform", platform)
	}
	if source.NoLive {
		words = append(words, "--no-live")
	}
	return widget.Printable(c.commandOnSource(append(words, more...)...))
}

// required is the weakest pin that a check lets pass.
type required report.Pin

func (r *required) String() string { return string(*r) }
func (r *required) Type() string   { return "pin" }

func (r *required) Set(value string) error {
	if pin := report.Pin(value); pin != report.PinDigest && pin != report.PinTag {
		return errors.New("use digest or tag")
	}
	*r = required(value)
	return nil
}

func (c *cli) awxCheckCommand() *cobra.Command {
	var request ops.AWXCheckRequest
	require := required(report.PinTag)
	cmd := &cobra.Command{
		Use:   "check [CLUSTER]",
		Short: "List every image that AWX will run, and how firmly it is pinned",
		Long: `List every image that the AWX operator will run, its defaults included, as digest, tag or floating.

` + awxSourcesHelp + `

It exits with 2 if an image floats or there is an error; warnings and notes alone give 0.`,
		Example: `  k3deck awx check test
  k3deck awx check -f awx.yaml --offline
  k3deck awx check -f clusters/test/awx --require digest
  kubectl get awx -A -o yaml | k3deck awx check -f - --operator awx@2.19.1`,
		Args: atMost(1),
		RunE: c.withAWXSource(&request.AWXSource, func(session *ops.Session) error {
			request.RequireDigest = report.Pin(require) == report.PinDigest
			check, err := session.CheckAWX(c.ctx, request)
			if err = cmp.Or(c.ctx.Err(), err); err != nil {
				return err
			}
			c.printAWX(check, request)
			if check.Faulty() {
				return needsAttention
			}
			return nil
		}),
	}
	awxSourceFlags(cmd, &request.AWXSource)
	cmd.Flags().BoolVar(&request.Offline, "offline", false, "ask no registry and no cluster")
	cmd.Flags().Var(&require, "require", "the weakest `PIN` that passes: digest or tag")
	return cmd
}

func (c *cli) awxPinCommand() *cobra.Command {
	var request ops.AWXPinRequest
	var write, offline bool
	cmd := &cobra.Command{
		Use:   "pin [CLUSTER]",
		Short: "Name every image of AWX by its digest, in your files or inventory",
		Long: `Show the edits that name every image of AWX by its digest. --write makes them, all or none, and keeps every other byte.
An image that runs is pinned as it runs, and only --update moves a pin. No cluster is changed.

` + awxSourcesHelp + `

Without --write it exits with 2 if there is something to change.`,
		Example: "  k3deck awx pin test\n  k3deck awx pin -f clusters/test/awx --write\n  k3deck awx pin -f awx.yaml --operator awx@2.19.1 --update",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case offline:
				return errors.New("pin cannot work with --offline, as only a registry knows a digest; name a mirror with --registries FILE, or leave out only the cluster with --no-live")
			case write && slices.Contains(request.Files, "-"):
				return errors.New("--write cannot write to standard input; name the file with -f")
			}
			return atMost(1)(cmd, args)
		},
		RunE: c.withAWXSource(&request.AWXSource, func(session *ops.Session) error {
			pins, err := session.PlanAWXPins(c.ctx, request)
			if err = cmp.Or(c.ctx.Err(), err); err != nil {
				return err
			}
			shown := pinOutcome{AWXPins: pins.Report()}
			if write {
				err = pins.Write()
				shown.Written = err == nil && len(shown.Files) > 0
			} else if report.Blocked(shown.Findings) {
				err = pins.Refusal()
			}
			c.printPins(shown, request, err != nil)
			if shown.Written && len(request.Files) > 0 {
				c.warnOfDemoDigests()
			}
			if err == nil && !write && len(shown.Files) > 0 {
				return needsAttention
			}
			return err
		}),
	}
	awxSourceFlags(cmd, &request.AWXSource)
	flags := cmd.Flags()
	flags.BoolVar(&write, "write", false, "make the edits, without asking")
	flags.BoolVar(&request.Update, "update", false, "move every pin to what its tag names now")
	// It is there only to be refused with the reason.
	flags.BoolVar(&offline, "offline", false, "")
	flags.Lookup("offline").Hidden = true
	return cmd
}
