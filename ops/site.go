package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// reconnectPause is long, as each try leaves a line in the servers' sudo log.
const reconnectPause = 10 * time.Second

// site is a cluster with the way to its API: through a k3s server, or by a kubeconfig.
type site struct {
	*target
	// hosts is nil for a cluster that was made elsewhere, and lease for any other.
	hosts *k3s.Cluster
	lease *kube.Lease
	nodes kube.Nodes
	// namespace is that of the kubeconfig's context.
	namespace string
	// noAPI says why the API did not answer, or is nil.
	noAPI  error
	helm   helm.Cluster
	cilium cilium.Cluster
	close  func()
}

// k3sSite takes the hosts as they run, or with applied as the k3s stage will leave them.
func (s *Session) k3sSite(t *target, hosts *k3s.Cluster, applied bool) *site {
	at := &site{target: t, hosts: hosts, nodes: hosts.Nodes, noAPI: hosts.NoAPI(), close: hosts.Close}
	at.helm = helm.Cluster{API: hosts.API(), Secrets: s.secrets, Command: s.commandFor(t.Name), Lock: "servers", Charts: &helm.Charts{Transport: s.edges.Fetcher.Transport, Relay: hosts.Dial}}
	at.cilium = cilium.Cluster{Cluster: at.helm, K3s: hosts.Network(t.source, applied), Hosts: hosts.HostsByNode}
	return at
}

func (s *Session) commandFor(cluster string) func(name string, args ...string) string {
	return func(name string, args ...string) string {
		return s.commandLine(slices.Concat(strings.Fields(name), []string{cluster}, args)...)
	}
}

func (s *Session) loginOf(cluster *inventory.Cluster) (login kube.Login, err error) {
	if s.login != nil {
		login = *s.login
	} else if login, err = kube.DecodeLogin(cluster.Var("kubeconfig"), cluster.Dir); err != nil {
		return login, err
	}
	s.secrets.Add(login.Secrets()...)
	return login, nil
}

func (s *Session) siteElsewhere(ctx context.Context, cluster *inventory.Cluster) (*site, error) {
	login, err := s.loginOf(cluster)
	if err != nil {
		return nil, err
	}
	client, err := login.Client(s.edges.Connect)
	if err != nil {
		return nil, fmt.Errorf("the credentials of %s are unusable: %w", cluster.Name, err)
	}
	at := &site{target: &target{Cluster: cluster}, lease: &kube.Lease{Client: client, Namespace: login.LockNamespace}, namespace: login.Namespace, close: client.Close}
	at.helm = helm.Cluster{
		API:     func(_ context.Context, requests func(*kube.Client) error) error { return requests(client) },
		Secrets: s.secrets, Command: s.commandFor(cluster.Name), Lock: fmt.Sprintf("in-%.54s.lease", login.LockNamespace), Charts: &helm.Charts{Transport: s.edges.Fetcher.Transport},
	}
	at.cilium = cilium.Cluster{Cluster: at.helm}
	// A user who may work in only a few namespaces sees no Nodes.
	if at.nodes, err = client.Nodes(ctx); err != nil && !kube.Forbidden(err) {
		at.noAPI = fmt.Errorf("cannot use the Kubernetes API of %s at %s: %w; check the address and the credentials", cluster.Name, login.Server(), err)
	}
	return at, nil
}

// elsewhere returns the named cluster if it is one that has only an API.
func (s *Session) elsewhere(name string) *inventory.Cluster {
	if cluster, err := s.fleet.Load().Cluster(name); err == nil && cluster.Kind == inventory.KindKubeconfig {
		return cluster
	}
	return nil
}

// openSite fails only for a fault in the inventory. A dead agent does not delay it, and
// unless toChange is set, nor does a dead server that the others outvote.
func (s *Session) openSite(ctx context.Context, name string, toChange bool) (*site, error) {
	if cluster := s.elsewhere(name); cluster != nil {
		return s.siteElsewhere(ctx, cluster)
	}
	t, err := s.resolvedTarget(ctx, name, "")
	if err != nil {
		return nil, err
	}
	observe := k3s.ObserveMajority
	if toChange {
		observe = k3s.Observe
	}
	return s.k3sSite(t, observe(ctx, t.Name, t.servers(), s.edges), false), nil
}

func (t *target) servers() []*k3s.Member {
	return slices.DeleteFunc(slices.Clone(t.members), func(m *k3s.Member) bool { return m.Role != inventory.RoleServer })
}

// look runs a request that only reads the API.
func look[T any](ctx context.Context, s *Session, name string, read func(*site) (T, error)) (result T, err error) {
	at, err := s.openSite(ctx, name, false)
	if err == nil {
		defer at.close()
		if err = at.noAPI; err == nil {
			result, err = read(at)
		}
	}
	return result, s.cleanError(err)
}

// follow runs watch until ctx ends, and reconnects whenever it fails. Only the first look may ask a question.
func (s *Session) follow(ctx context.Context, name string, watch func(context.Context, *site) error, failed func([]report.Finding)) error {
	for lookCtx := ctx; ctx.Err() == nil; lookCtx = remote.WithoutQuestions(ctx) {
		at, err := s.openSite(lookCtx, name, false)
		if err != nil {
			return s.cleanError(err)
		}
		if err = at.noAPI; err == nil {
			err = watch(remote.WithoutQuestions(ctx), at)
		}
		at.close()
		pause := apiRetryPause
		if err != nil && ctx.Err() == nil {
			var findings finding.List
			findings.AddError(report.Error, "api", "", err)
			failed(findings)
			pause = reconnectPause
		}
		rest(ctx, pause)
	}
	return nil
}

// rest reports whether the time has passed, and ctx has not ended.
func rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// draft starts a plan that works only through the API. If that does not answer, the plan is blocked.
func (at *site) draft(operation string) draft {
	d := draft{operation: operation, target: at.target, cluster: at.hosts, lease: at.lease}
	if at.hosts != nil {
		at.hosts.Check(k3s.Options{DeadIsFine: true}, &d.findings)
	}
	if at.noAPI != nil {
		d.findings.AddError(report.Error, "api", "", at.noAPI)
	}
	return d
}

func (d *draft) add(planned run.Planned) {
	d.phases, d.losses = append(d.phases, planned.Phases...), append(d.losses, planned.Losses...)
	d.needsName = d.needsName || len(planned.Losses) > 0
}

// withFacts decodes cluster-wide variables, and asks the hosts for their facts if one of those takes any.
func withFacts[T any](ctx context.Context, t *target, decode func(*inventory.Cluster) (T, error)) (T, error) {
	decoded, err := decode(t.Cluster)
	if !errors.Is(err, inventory.ErrNeedsFacts) {
		return decoded, err
	}
	factsErr := t.gatherFacts(ctx)
	decoded, err = decode(t.Cluster)
	return decoded, cmp.Or(factsErr, err)
}
