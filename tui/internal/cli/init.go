package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// initFlags are the answers as the command line gives them.
type initFlags struct {
	report.InitAnswers
	consent
	hosts, releases          []string
	keepSudo, writeInventory bool
}

func (c *cli) initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Set up a cluster step by step, or add a node to one",
		Long: `Ask for machines that you can reach by SSH, write an ordinary Ansible inventory for them, and install k3s.
Machines that run k3s already are described as they are. Where there is an inventory, it gets a new
cluster, or new nodes for the cluster that you name. With --host, the flags answer, and no terminal is needed.`,
		Example: `  k3deck init
  k3deck init homelab --host 192.0.2.11-13 --user ubuntu --network cilium --yes
  k3deck init --cluster dev --host 192.0.2.14`,
		Args: atMost(1),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.hosts, "host", nil, "a machine as `[USER@]HOST[:PORT]`, a list, or a range such as node[1:3]; repeatable")
	flags.StringVar(&f.Cluster, "cluster", "", "the cluster's `NAME` (default dev); the hosts are added to one that exists")
	flags.StringVar(&f.User, "user", "", "log in as `USER`, who may use sudo")
	flags.StringVar(&f.Key, "key", "", "log in with the private key in `FILE`")
	flags.StringVar(&f.Jump, "jump", "", "go through the jump host `[USER@]HOST[:PORT]`")
	flags.BoolVar(&f.keepSudo, "keep-sudo-password", false, "write the password of -K or --become-password-file into the vault")
	flags.IntVar(&f.Servers, "servers", 0, "make the first `N` hosts servers (default 3 if there are as many that suit, else 1)")
	flags.StringVar(&f.Version, "k3s-version", "", "an exact `VERSION`, or a channel (default stable)")
	flags.StringVar(&f.Network, "network", "", "`flannel` (the default) or cilium")
	flags.StringVar(&f.CiliumVersion, "cilium-version", "", "Cilium's `VERSION` (default one that fits)")
	flags.StringVar(&f.LoadBalancer, "load-balancer", "", "a `RANGE` of free addresses, for Cilium to announce")
	flags.StringVar(&f.FluxURL, "flux-url", "", "bootstrap Flux from the repository at `URL`; for HTTPS, set GIT_PASSWORD")
	flags.StringVar(&f.FluxVersion, "flux-version", "", "Flux's `VERSION` (default one that fits)")
	flags.StringVar(&f.FluxUsername, "flux-username", "", "the `USER` of an HTTPS repository")
	flags.StringVar(&f.AWX, "awx", "", "install AWX with the `OPERATOR` awx or ascender")
	flags.StringVar(&f.AWXHostname, "awx-hostname", "", "serve AWX under this `NAME`")
	flags.StringArrayVar(&f.releases, "release", nil, "install the Helm chart `[[NAMESPACE/]NAME=]REPOSITORY/CHART[@VERSION]`; repeatable")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "replace files that exist; --yes does not stand in for it")
	flags.BoolVar(&f.writeInventory, "no-install", false, "stop once the inventory is written")
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.project = new(first(args))
		if len(f.hosts) > 0 {
			return c.withSession(func(session *ops.Session, _ []string) error { return c.initByFlags(session, f) })(cmd, args)
		}
		var given []string
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				given = append(given, "--"+flag.Name)
			}
		})
		if len(given) > 0 {
			return usageError(cmd, given[0]+" goes with --host; with no flags, init asks")
		} else if !c.terminal.attended() || c.flags.json() {
			return usageError(cmd, "there is no terminal to ask on; name the machines with --host")
		}
		return c.runInterface()
	}
	return cmd
}

// flagOf names the flag that gives an answer.
func flagOf(field string) string {
	field, _, _ = strings.Cut(field, ".")
	if name, special := map[string]string{"hosts": "--host", "releases": "--release", "version": "--k3s-version", "flux_password": "GIT_PASSWORD", "sudo_password": "-K"}[field]; special {
		return name
	}
	return "--" + strings.ReplaceAll(field, "_", "-")
}

func (c *cli) answersOf(session *ops.Session, f initFlags) (answers report.InitAnswers, err error) {
	answers = f.InitAnswers
	if answers.Hosts, err = ops.ExpandHosts(strings.Join(f.hosts, "\n")); err != nil {
		return answers, fmt.Errorf("--host: %w", err)
	}
	for _, text := range f.releases {
		answers.Releases = append(answers.Releases, ops.ParseRelease(text))
	}
	if answers.FluxPassword = os.Getenv("GIT_PASSWORD"); f.keepSudo {
		if answers.SudoPassword = c.sudoPassword; answers.SudoPassword == "" {
			return answers, errors.New("--keep-sudo-password needs the password, by -K or --become-password-file")
		}
	}
	var faults []error
	problems := session.CheckAnswers(answers)
	for _, field := range slices.Sorted(maps.Keys(problems)) {
		faults = append(faults, errors.New(flagOf(field)+": "+problems[field]))
	}
	return answers, errors.Join(faults...)
}

func (c *cli) initByFlags(session *ops.Session, f initFlags) error {
	answers, err := c.answersOf(session, f)
	if err != nil {
		return err
	}
	files, err := session.PlanInit(c.ctx, answers)
	if err != nil {
		return err
	}
	shown, to := files.Report(), c.out
	if c.flags.json() {
		if to = c.err; f.dryRun || f.writeInventory {
			c.out.json(shown)
		}
	}
	shown.Findings = slices.Clone(shown.Findings)
	for i, finding := range shown.Findings {
		shown.Findings[i].Fix += map[string]string{"login": " (--user, --key)", "sudo": " (-K, --become-password-file)", "cluster-name": " (--cluster)"}[finding.ID]
		if strings.HasSuffix(finding.Fix, "jump host") {
			shown.Findings[i].Fix += " (--jump)"
		}
	}
	flag := func(choice report.Choice) string { return "--" + choice.ID + ":" }
	to.print(widget.Paragraphs(widget.InitFiles(to.Look, shown.Files, widget.Unlimited), widget.Findings(to.Look, shown.Findings, flag, widget.Unlimited))...)
	switch {
	case report.Blocked(shown.Findings), !f.dryRun && files.Refusal() != nil:
		return files.Refusal()
	case f.dryRun:
		return needsAttention
	}
	if err := c.agree(f.yes, "write these files, which "+widget.InitSummary(shown)); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	request, err := files.Write()
	if err != nil {
		return err
	}
	c.err.print("", fmt.Sprintf("Wrote %s in %s.", widget.Count(len(shown.Files), "file"), shown.Dir), "")
	if f.writeInventory {
		c.err.print(c.err.Muted("To install, run there: " + c.command("apply "+shown.Cluster)))
		return nil
	}
	return c.install(session, request, f.consent, shown)
}

func (c *cli) install(session *ops.Session, request ops.ApplyRequest, given consent, written report.Init) error {
	plan, err := session.PlanApply(c.ctx, request)
	if err == nil {
		_, err = c.change(plan, given)
	}
	var config report.Kubeconfig
	if err == nil && !written.Adds {
		config, err = session.Kubeconfig(c.ctx, ops.KubeconfigRequest{Cluster: request.Cluster})
	}
	if err != nil {
		c.err.print(c.err.Muted(fmt.Sprintf("The inventory stays. To go on, run in %s: %s", written.Dir, c.command("apply "+request.Cluster))))
	}
	if err != nil || written.Adds {
		return err
	}
	steps := widget.NextSteps(config, func(args string) string { return strings.TrimSpace(c.command(args)) })
	c.err.print("")
	c.err.print(widget.Paragraphs(widget.Kubeconfig(c.err.Look, config, widget.Unlimited),
		append([]string{c.err.Strong("Next, in " + written.Dir + ":")}, widget.Columns(c.err.Look, steps, widget.Unlimited)...))...)
	return nil
}
