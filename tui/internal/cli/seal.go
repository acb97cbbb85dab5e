package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) sealCommand() *cobra.Command {
	var request ops.SealRequest
	var fetchCert bool
	cmd := &cobra.Command{
		Use:   "seal [CLUSTER]",
		Short: "Turn a Secret into a SealedSecret, which is safe to commit",
		Long: `Read Secrets from standard input or a file, and print SealedSecrets that only the cluster's
Sealed Secrets controller can open. The clear text is written nowhere, and no cluster is changed.
With --cert it needs no inventory and no cluster. SEALED_SECRETS_CERT stands in for --cert when no cluster is named.`,
		Example: `  k3deck seal prod < secret.yaml > sealed.yaml
  kubectl create secret generic db -n shop --from-file=password --dry-run=client -o yaml | k3deck seal prod
  k3deck seal prod --fetch-cert --output-file prod.pem
  k3deck seal --cert prod.pem -f secret.yaml --scope namespace-wide`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Cluster, request.JSON = first(args), c.flags.json()
			if problem := c.completeSealRequest(&request, fetchCert); problem != "" {
				return usageError(cmd, problem)
			}
			if request.Cert != "" && !c.demo {
				c.flags = globalFlags{options: ops.Options{NoInventory: true}, format: c.flags.format}
			}
			err := c.withSession(func(session *ops.Session, _ []string) error {
				if fetchCert {
					return c.fetchCertificate(session, request)
				}
				return c.seal(session, request)
			})(cmd, args)
			if errors.Is(err, inventory.ErrNotFound) {
				cause, _, _ := strings.Cut(err.Error(), "\n") // the usual advice on -f does not hold here
				return errors.New(cause + "\nThis command also takes --cert FILE, --kubeconfig FILE or --context NAME")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.VarP(filled{&request.File}, "file", "f", "read the Secrets from `FILE`, not from standard input")
	flags.Var(filled{&request.Scope}, "scope", "`SCOPE` is strict, namespace-wide or cluster-wide (default: by the Secret's annotations, or else strict)")
	flags.VarP(filled{&request.Namespace}, "namespace", "n", "the `NAMESPACE` of Secrets that name none")
	flags.Var(filled{&request.Cert}, "cert", "seal with the certificate in `FILE`, and ask no cluster")
	flags.Var(filled{&request.ControllerName}, "controller-name", "the `NAME` of the controller's Service")
	flags.Var(filled{&request.ControllerNamespace}, "controller-namespace", "the `NAMESPACE` of the controller's Service")
	flags.BoolVar(&fetchCert, "fetch-cert", false, "print the certificate, and seal nothing")
	flags.Var(filled{&request.OutputFile}, "output-file", "write to `FILE`, whole or not at all, and not to standard output")
	flags.VarP(manifestFormat{&c.flags.format}, "output", "o", "output `FORMAT`: yaml or json")
	return cmd
}

// manifestFormat is the usual -o, for a command whose text is YAML.
type manifestFormat struct{ *format }

func (manifestFormat) String() string { return "yaml" }

func (m manifestFormat) Set(value string) error {
	if value == "yaml" {
		value = string(textFormat)
	}
	if m.format.Set(value) != nil {
		return errors.New("use yaml or json")
	}
	return nil
}

// completeSealRequest adds what the flags leave open, or says why they do not go together.
func (c *cli) completeSealRequest(request *ops.SealRequest, fetchCert bool) (problem string) {
	namesController := request.ControllerName != "" || request.ControllerNamespace != ""
	// A variable that was set for one cluster must not seal for another.
	if request.Cert == "" && request.Cluster == "" && !namesController && !c.flags.usesKubeconfig() && !fetchCert {
		request.Cert = os.Getenv("SEALED_SECRETS_CERT")
	}
	switch {
	case request.Cert != "" && namesController:
		return "--cert asks no controller; leave it out, or leave out --controller-name and --controller-namespace"
	case fetchCert && request.File+request.Scope+request.Namespace != "":
		return "--fetch-cert seals nothing; leave it out, or leave out --file, --scope and --namespace"
	case fetchCert, request.File != "" && request.File != "-":
		return ""
	case term.IsTerminal(int(c.terminal.in.Fd())):
		return "standard input is a terminal, where the Secret would show; pipe it in, or name its file with -f FILE"
	}
	request.File, request.Stdin = "", c.interruptibleInput()
	return ""
}

func (c *cli) seal(session *ops.Session, request ops.SealRequest) error {
	sealed, err := session.Seal(c.ctx, request)
	if err != nil {
		return err
	}
	if sealed.File == "" {
		c.out.write(escapeControls(sealed.Manifest))
	}
	var done []string
	for _, secret := range sealed.Secrets {
		done = append(done, fmt.Sprintf("Sealed %s (%s, %s)", secret.ID(), secret.Scope, widget.Count(len(secret.Keys), "value")))
	}
	c.saySealed(done, sealed.Certificate, sealed.File, sealed.Findings)
	return nil
}

func (c *cli) fetchCertificate(session *ops.Session, request ops.SealRequest) error {
	fetched, err := session.SealingCertificate(c.ctx, request)
	if err != nil {
		return err
	}
	if c.flags.json() {
		c.out.json(fetched)
	} else if fetched.File == "" {
		c.out.write(fetched.PEM)
	}
	c.saySealed(nil, fetched.SealingCertificate, fetched.File, fetched.Findings)
	return nil
}

// saySealed always names the certificate, as nothing in a SealedSecret tells whose it is.
func (c *cli) saySealed(done []string, certificate report.SealingCertificate, file string, findings []report.Finding) {
	lines := slices.Concat(done, []string{"Certificate: " + certificate.Source + ", " + certificate.Fingerprint})
	if file != "" {
		lines = append(lines, "Wrote "+file)
	}
	c.err.print(c.err.findings(findings)...)
	for _, line := range lines {
		c.err.print(c.err.Muted(line))
	}
}
