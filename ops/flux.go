package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	fluxInterval = 3 * time.Second
	fluxTimeout  = 5 * time.Minute
)

func (s *Session) decodeFlux(cluster *inventory.Cluster) (*flux.Wanted, error) {
	wanted, err := flux.Decode(cluster)
	s.secrets.Add(wanted.Secrets()...)
	return wanted, err
}

func (s *Session) fluxAt(at *site) flux.Cluster {
	c := flux.Cluster{Name: at.Name, API: at.helm.API, Transport: s.edges.Fetcher.Transport, Start: s.startSSH, Secrets: s.secrets, Command: at.helm.Command}
	if at.hosts != nil {
		c.Relay, c.Kubernetes, c.Domain = at.hosts.Dial, at.cilium.K3s.Version, at.cilium.K3s.Domain
	}
	return c
}

func (s *Session) planFlux(ctx context.Context, d *draft, at *site, wanted *flux.Wanted) {
	if wanted == nil {
		return
	}
	c := s.fluxAt(at)
	if c.Neighbours = flux.Neighbours(s.fleet.Load().Clusters, at.Name); at.noAPI != nil {
		d.phases = append(d.phases, c.Defer(ctx, wanted, !at.hosts.Exists(), &d.findings))
	} else {
		d.add(c.Plan(ctx, wanted, d.changes(), &d.findings))
	}
}

// withFlux adds nothing for a user who may not look for it.
func (s *Session) withFlux(ctx context.Context, at *site, status report.Status) report.Status {
	if at.noAPI != nil {
		return status
	}
	findings := finding.List(status.Findings)
	if found, err := s.fluxStatus(ctx, at); err != nil && !kube.Forbidden(err) {
		findings.AddError(report.Warning, "api", "", err)
	} else if err == nil && found.Installed {
		status.Flux = &found
	}
	status.Findings = findings
	return status
}

func (s *Session) fluxStatus(ctx context.Context, at *site) (report.Flux, error) {
	status, err := s.fluxAt(at).Status(ctx)
	if findings := finding.List(status.Findings); !status.Installed && at.Var(flux.Variable).Defined() {
		findings.Add(report.Warning, "flux-missing", "", "the inventory has flux, and the cluster does not").At(at.Var(flux.Variable).Position()).Fix("run `%s`", at.helm.Command("apply"))
		status.Findings = findings
	}
	return s.cleanFlux(at.Name, status), err
}

// Flux tells the state of a cluster's Flux, whoever installed it. It asks only the API.
func (s *Session) Flux(ctx context.Context, cluster string) (report.Flux, error) {
	return look(ctx, s, cluster, func(at *site) (report.Flux, error) { return s.fluxStatus(ctx, at) })
}

// WatchFlux calls update with that state at once, and whenever it changes, until ctx
// ends. While the API does not answer, there is only a finding "api".
func (s *Session) WatchFlux(ctx context.Context, cluster string, update func(report.Flux)) error {
	update = onChange(update)
	return s.follow(ctx, cluster, func(ctx context.Context, at *site) error {
		for {
			status, err := s.fluxStatus(ctx, at)
			if kube.Forbidden(err) {
				status = s.cleanFlux(at.Name, report.Flux{Findings: []report.Finding{{ID: "flux-partial", Severity: report.Note, Message: "this user may not look for Flux"}}})
			} else if err != nil {
				return err
			}
			if update(status); !rest(ctx, fluxInterval) {
				return nil
			}
		}
	}, func(findings []report.Finding) { update(s.cleanFlux(cluster, report.Flux{Findings: findings})) })
}

// DeployKey returns the public key with which a cluster's Flux reads its repository.
func (s *Session) DeployKey(ctx context.Context, cluster string) (report.DeployKey, error) {
	return look(ctx, s, cluster, func(at *site) (report.DeployKey, error) {
		key, err := s.fluxAt(at).DeployKey(ctx)
		key.Cluster = at.Name
		printable(&key.Cluster)
		s.clean(&key.URL)
		return key, err
	})
}

// FluxRequest asks that one of Flux's sources, Kustomizations or HelmReleases be steered.
type FluxRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Action is "reconcile", which starts with the object's sources, "suspend" or "resume".
	Action string
	// Object is [KIND/][NAMESPACE/]NAME. To reconcile, empty means the bootstrap's Kustomization.
	Object string
	// Timeout bounds each wait. 0 means 5 minutes.
	Timeout time.Duration
}

// PlanFlux shows what the request would do. It changes nothing.
func (s *Session) PlanFlux(ctx context.Context, request FluxRequest) (*Plan, error) {
	if !slices.Contains([]string{flux.Reconcile, flux.Suspend, flux.Resume}, request.Action) {
		return nil, s.cleanError(fmt.Errorf("there is no action %q; use reconcile, suspend or resume", request.Action))
	} else if request.Timeout < 0 {
		return nil, errors.New("the time-out cannot be below 0")
	}
	at, err := s.openSite(ctx, request.Cluster, true)
	if err != nil {
		return nil, s.cleanError(err)
	}
	defer at.close()
	d := at.draft(request.Action)
	if at.noAPI == nil {
		phase, err := s.fluxAt(at).PlanSteering(ctx, request.Action, request.Object, cmp.Or(request.Timeout, fluxTimeout), &d.findings)
		if err != nil {
			return nil, s.cleanError(err)
		}
		d.phases = append(d.phases, phase)
	}
	return s.newPlan(ctx, d)
}
