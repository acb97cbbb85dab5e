package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// awxInput is an AWXSource that has been opened.
type awxInput struct {
	// name is empty for files alone.
	name string
	// byKubeconfig is set where there is no inventory.
	byKubeconfig bool
	// Either files has paths, or wanted may be set.
	files  awx.Files
	wanted *awx.Wanted
	// cluster has no API unless at is set. live is nil unless that answered.
	cluster awx.Cluster
	at      *site
	live    *awx.Live
	// namespace is where to look for a user who may not list them all.
	namespace string
	platforms []string
	findings  finding.List
}

func (in *awxInput) close() {
	if in.at != nil {
		in.at.close()
	}
}

var platformForm = regexp.MustCompile(`^[a-z]+/[a-z0-9]+$`)

// openAWX returns an input to close, even with an error.
func (s *Session) openAWX(ctx context.Context, source AWXSource) (in *awxInput, err error) {
	in = &awxInput{files: awx.Files{Paths: source.Files, Dir: s.workDir, Operator: source.Operator}}
	if i := slices.IndexFunc(source.Platforms, func(p string) bool { return !platformForm.MatchString(p) }); i >= 0 {
		return in, fmt.Errorf("%q is not a platform; write one such as linux/arm64", source.Platforms[i])
	}
	if source.Operator != "" && len(source.Files) == 0 {
		return in, errors.New("an operator can be named only for files; an inventory and a cluster name their own")
	}
	if slices.Contains(source.Files, "-") && source.Stdin != nil {
		if in.files.Stdin, err = yamlfile.ReadFrom(source.Stdin); err != nil {
			return in, fmt.Errorf("stdin: %w", err)
		}
	}
	if len(source.Files) > 0 && source.Cluster == "" && s.login == nil {
		return in, s.reachAWX(in, nil, nil, source)
	}
	cluster, err := s.fleet.Load().Cluster(source.Cluster)
	if err != nil {
		return in, err
	}
	in.name, in.byKubeconfig = cluster.Name, s.login != nil
	t := &target{Cluster: cluster}
	if !source.NoLive {
		if in.at, err = s.openSite(ctx, source.Cluster, false); err != nil {
			return in, err
		}
		t = in.at.target
	}
	if len(source.Files) == 0 {
		err = s.readAWXVariable(ctx, in, t)
	}
	if err = cmp.Or(err, s.reachAWX(in, t, in.at, source)); err != nil || in.at == nil {
		return in, err
	}
	if err = in.at.noAPI; err == nil {
		in.live, err = in.cluster.Observe(ctx, in.namespace)
	}
	if in.at.hosts != nil && in.at.hosts.Bare() {
		in.findings.Add(report.Note, "not-installed", "", "%s has no k3s yet, so there is nothing live to compare", in.name)
	} else if err != nil {
		in.findings.AddError(report.Error, "api", "", err).Fix("to go on without the cluster, add --no-live")
	}
	return in, nil
}

func (s *Session) decodeAWX(cluster *inventory.Cluster) (*awx.Wanted, error) {
	wanted, err := awx.Decode(cluster)
	if s.secrets.Add(wanted.Secrets()...); err != nil {
		return nil, err
	}
	return wanted, nil
}

func (s *Session) readAWXVariable(ctx context.Context, in *awxInput, t *target) (err error) {
	if t.members == nil { // no host may be asked for its facts
		in.wanted, err = s.decodeAWX(t.Cluster)
	} else {
		in.wanted, err = withFacts(ctx, t, s.decodeAWX)
	}
	if in.wanted != nil {
		in.namespace = in.wanted.Namespace()
	}
	return err
}

// reachAWX sets the ways to the registries and the cluster. t and at may be nil. Even with an error, the ways work.
func (s *Session) reachAWX(in *awxInput, t *target, at *site, source AWXSource) (err error) {
	in.cluster = awx.Cluster{Secrets: s.secrets, Transport: s.edges.Fetcher.Transport, Command: s.commandFor(in.name)}
	in.platforms = awx.Platforms(nil, source.Platforms...)
	if at != nil {
		in.cluster.API, in.cluster.Relay = at.helm.API, at.helm.Charts.Relay
		in.platforms, in.namespace = awx.Platforms(at.nodes, source.Platforms...), cmp.Or(in.namespace, at.namespace)
	}
	transport := in.cluster.Transport
	if real, ok := transport.(*http.Transport); ok { // a lookup is several small requests
		own := real.Clone()
		own.DisableKeepAlives, own.ForceAttemptHTTP2, own.IdleConnTimeout, own.MaxIdleConnsPerHost = false, true, 5*time.Second, 32
		transport = own
	}
	in.cluster.Registry = &registry.Client{Transport: fetch.OrThrough(transport, in.cluster.Relay), Anonymous: s.Simulated()}
	in.cluster.Registry.Mirrors, err = s.mirrors(t, source.Registries)
	s.secrets.Add(in.cluster.Registry.Mirrors.Secrets()...)
	return err
}

// mirrors are those of the file, or else of the first server: a tag should mean here what it means on the nodes.
func (s *Session) mirrors(t *target, file string) (registry.Mirrors, error) {
	var settings map[string]any
	var err error
	switch {
	case file != "":
		var data []byte
		var parsed *yamlfile.File
		if data, err = yamlfile.Read(localfile.Resolve(file, s.workDir)); err == nil {
			parsed, err = yamlfile.Parse(file, data)
		}
		if err == nil {
			if settings, err = k3s.ParseRegistries(string(parsed.Text())); err != nil {
				err = fmt.Errorf("%s is not a mapping with mirrors and configs", file)
			}
		}
	case t != nil && len(t.Nodes) > 0:
		file = "k3s_registries"
		settings, err = k3s.Registries(t.Nodes[0])
	}
	if err != nil {
		return registry.Mirrors{}, err
	}
	mirrors, err := registry.DecodeMirrors(settings)
	if err != nil {
		return registry.Mirrors{}, fmt.Errorf("%s: %w; write it as k3s's registries.yaml", file, err)
	}
	return mirrors, nil
}

// declared is empty where only the cluster says anything.
func (in *awxInput) declared() (*awx.Setup, error) {
	switch {
	case len(in.files.Paths) > 0:
		return in.files.Read()
	case in.wanted != nil:
		return in.wanted.Setup(in.live), nil
	}
	return &awx.Setup{}, nil
}

func (in *awxInput) check(declared *awx.Setup) *awx.Check {
	check := awx.Compare(declared, in.live)
	check.AddCluster(len(in.files.Paths) == 0)
	return check
}

func (in *awxInput) whyNothing() error {
	switch {
	case report.Blocked(in.findings):
		return errors.New(in.findings[len(in.findings)-1].Message)
	case in.at == nil:
		return fmt.Errorf("%s, and the cluster was not read; name files with -f, or leave out --offline and --no-live", in.undeclared())
	}
	return fmt.Errorf("%s has no AWX, and %s; name files with -f", in.name, in.undeclared())
}

func (in *awxInput) undeclared() string {
	if in.byKubeconfig {
		return "a kubeconfig declares none"
	}
	return fmt.Sprintf("the inventory of %s does not set %s", in.name, awx.Variable)
}
