package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) awxCommand() *cobra.Command {
	return group("awx", "Check and pin the images of AWX, and find its faults",
		c.apiOnly(c.awxCheckCommand()), c.apiOnly(c.awxPinCommand()), c.apiOnly(c.awxDoctorCommand()),
		c.apiOnly(c.awxPasswordCommand()), c.awxExportCommand())
}

func (c *cli) awxDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [CLUSTER]",
		Short: "Say what is wrong with a cluster's AWX, and how to fix it",
		Long: `Say what is wrong with a cluster's AWX, with the cause and the fix. It changes nothing.
It exits with 2 if there is an error or a warning; notes alone give 0.`,
		Example: "  k3deck awx doctor test\n  k3deck awx doctor --context aks-prod -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			diagnosis, err := session.DiagnoseAWX(c.ctx, first(args))
			if err = cmp.Or(c.ctx.Err(), err); err != nil {
				return err
			}
			if c.flags.json() {
				diagnosis.Instances, diagnosis.Findings = list(diagnosis.Instances), list(diagnosis.Findings)
				c.out.json(diagnosis)
			} else {
				var blocks [][]string
				for _, instance := range diagnosis.Instances {
					blocks = append(blocks, c.instanceHeading(instance))
				}
				blocks = append(blocks, c.out.findings(diagnosis.Findings), []string{widget.FindingsSummary(c.out.Look, diagnosis.Findings)})
				c.out.print(widget.Paragraphs(blocks...)...)
			}
			if diagnosis.Faulty() {
				return needsAttention
			}
			return nil
		}),
	}
}

func (c *cli) awxPasswordCommand() *cobra.Command {
	var instance string
	cmd := &cobra.Command{
		Use:   "password [CLUSTER]",
		Short: "Print the password of AWX's first administrator",
		Long: `Print the password that AWX's first administrator was made with. A later change in AWX itself does not show here.
Standard output has only the password, so it can be piped; the user and the URL go to standard error.`,
		Example: "  k3deck awx password test\n  k3deck awx password test | pbcopy\n  k3deck awx password --context aks-prod --instance awx/awx",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			login, err := session.AWXLogin(c.ctx, first(args), instance)
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(login)
				return nil
			}
			about := "The password of " + login.User + " in " + login.Instance
			if login.URL != "" {
				about += ", at " + login.URL
			}
			c.err.print(c.err.Muted(about))
			c.out.print(login.Password)
			return nil
		}),
	}
	cmd.Flags().Var(filled{&instance}, "instance", "among several, the instance `[NAMESPACE/]NAME`")
	return cmd
}

func (c *cli) awxExportCommand() *cobra.Command {
	var request ops.AWXExportRequest
	cmd := &cobra.Command{
		Use:   "export [CLUSTER] --output-dir DIR",
		Short: "Write the manifests that apply would send, for GitOps",
		Long: `Write the operator and the instance of the inventory's awx to a folder, with every image pinned and no password.
It replaces only the files of an earlier export, and changes no cluster.`,
		Example: "  k3deck awx export test --output-dir clusters/test/awx\n  k3deck awx export test --output-dir awx --no-live",
		Args: func(cmd *cobra.Command, args []string) error {
			if request.Dir == "" {
				return usageError(cmd, "--output-dir DIR is missing; name the folder to write to")
			}
			return atMost(1)(cmd, args)
		},
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			request.Cluster = first(args)
			exported, err := session.ExportAWX(c.ctx, request)
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(report.AWXExport{Files: list(exported.Files), Findings: list(exported.Findings)})
			} else {
				c.out.print(widget.Paragraphs(c.out.findings(exported.Findings), c.exportSummary(exported, request.Dir))...)
			}
			if len(exported.Files) > 0 {
				c.warnOfDemoDigests()
			}
			if i := slices.IndexFunc(exported.Findings, func(f report.Finding) bool { return f.Severity == report.Error }); i >= 0 {
				return errors.New("nothing was written: " + exported.Findings[i].Message)
			}
			return nil
		}),
	}
	cmd.Flags().Var(filled{&request.Dir}, "output-dir", "write to the folder `DIR`, which is made if need be")
	cmd.Flags().BoolVar(&request.NoLive, "no-live", false, "do not read the cluster; take the digests that the inventory lacks from the registries")
	return cmd
}

func (c *cli) exportSummary(exported report.AWXExport, dir string) (lines []string) {
	done := c.out.Good(c.out.Glyphs.Done)
	for _, file := range exported.Files {
		lines = append(lines, done+" Wrote "+widget.Printable(file))
	}
	if len(lines) == 0 && !report.Blocked(exported.Findings) {
		return []string{done + " " + widget.Printable(dir) + " is up to date."}
	}
	return lines
}
