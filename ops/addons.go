package ops

import (
	"context"
	"slices"
	"sync"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// addOns is what apply puts on a cluster through its API.
type addOns struct {
	cilium   cilium.Wanted
	releases []helm.Wanted
	// hasHelm is set for an empty list too, so that releases that have left it are noticed.
	hasHelm bool
	awx     *awx.Wanted
	flux    *flux.Wanted
}

func (s *Session) decodeCilium(cluster *inventory.Cluster) (cilium.Wanted, error) {
	wanted, err := cilium.Decode(cluster)
	s.secrets.Add(wanted.Secrets()...)
	return wanted, err
}

func (s *Session) decodeReleases(cluster *inventory.Cluster) ([]helm.Wanted, error) {
	releases, err := helm.Decode(cluster)
	for _, w := range releases {
		s.secrets.Add(append(w.Source.Secrets(), w.Values.Secrets()...)...)
	}
	if i := slices.IndexFunc(releases, cilium.IsRelease); i >= 0 && cluster.Var(cilium.VersionVariable).Defined() {
		return nil, &inventory.Error{Position: releases[i].At, Message: releases[i].ID() + " is Cilium, which " + cilium.VersionVariable + " installs already",
			Fix: "take it out of " + helm.Variable + ", and put its values in cilium_values"}
	}
	return releases, err
}

// decodeAddOns reads the variables of the stages that are to run.
func (s *Session) decodeAddOns(ctx context.Context, t *target, request ApplyRequest) (wanted addOns, err error) {
	if request.runs(cilium.Stage) {
		if wanted.cilium, err = withFacts(ctx, t, s.decodeCilium); err != nil {
			return wanted, err
		}
	}
	if wanted.hasHelm = request.runs(helm.Stage) && t.Var(helm.Variable).Defined(); wanted.hasHelm {
		wanted.releases, err = withFacts(ctx, t, s.decodeReleases)
	}
	if err == nil && request.runs(awx.Stage) {
		wanted.awx, err = withFacts(ctx, t, s.decodeAWX)
	}
	if err == nil && request.runs(flux.Stage) {
		wanted.flux, err = withFacts(ctx, t, s.decodeFlux)
	}
	return wanted, err
}

// planAddOns appends the stages cilium, helm, awx and flux.
func (s *Session) planAddOns(ctx context.Context, d *draft, at *site, wanted addOns, request ApplyRequest) {
	choices := cilium.Choices{DropUnlisted: request.DropUnlisted, MendAPI: request.MendCiliumAPI,
		Choices: helm.Choices{RemoveLeftovers: request.RemoveLeftovers, Recover: request.RecoverReleases}}
	withCilium := wanted.cilium.Version != ""
	withAny := withCilium || wanted.hasHelm || wanted.awx != nil || wanted.flux != nil
	// These stages change every node, which a limit forbids unless they are asked for by name.
	if limited := at.hosts != nil && at.hosts.LimitLeavesOut() && len(request.Only) == 0; limited && withAny {
		d.findings.Add(report.Note, "limit", "", "Cilium, Helm releases, AWX and Flux belong to the whole cluster, so with a limit they are left as they are").Fix("apply with no limit, or name their stages in --only")
		if withCilium && at.noAPI == nil {
			d.phases = append(d.phases, at.cilium.AwaitJoining(ctx, wanted.cilium, &d.findings))
		}
		return
	}
	switch {
	case !withAny:
	case at.noAPI == nil:
		d.planLiveAddOns(ctx, at, wanted, choices)
		s.planAWX(ctx, d, at, wanted.awx, request)
		s.planFlux(ctx, d, at, wanted.flux)
	case !d.changes():
		if !report.Blocked(d.findings) {
			d.findings.AddError(report.Error, "api", "", at.noAPI)
		}
	default: // the steps so far may bring the API up
		isNew := !at.hosts.Exists()
		if withCilium {
			d.phases = append(d.phases, at.cilium.Defer(ctx, wanted.cilium, isNew, choices, &d.findings))
		}
		if len(wanted.releases) > 0 {
			if d.phases = append(d.phases, at.helm.Defer(helm.Stage, wanted.releases, choices.Choices)); isNew {
				at.helm.CheckCharts(ctx, wanted.releases, &d.findings)
			}
		}
		s.planAWX(ctx, d, at, wanted.awx, request)
		s.planFlux(ctx, d, at, wanted.flux)
	}
}

func (s *Session) planAWX(ctx context.Context, d *draft, at *site, wanted *awx.Wanted, request ApplyRequest) {
	if wanted == nil {
		return
	}
	in := &awxInput{name: at.Name}
	choices := awx.Choices{Backup: request.BackupAWX, DropUnlisted: request.DropUnlisted, AfterOthers: d.changes()}
	switch err := s.reachAWX(in, at.target, at, AWXSource{}); {
	case err != nil:
		d.findings.AddError(report.Error, "bad-value", "", err)
	case at.noAPI != nil:
		d.phases = append(d.phases, in.cluster.Defer(ctx, wanted, !at.hosts.Exists(), choices, &d.findings))
		if request.RecordImages {
			d.findings.Add(report.Warning, "unrecorded-pins", "", "the digests can be recorded only once the cluster is up").Fix("apply once more afterwards, with --%s", awx.Record.ID)
		}
	default:
		planned := in.cluster.Plan(ctx, wanted, choices, &d.findings)
		d.add(planned.Planned)
		s.planRecord(d, wanted, planned, request.RecordImages)
	}
}

func (d *draft) changes() bool { return len(run.Describe(d.phases)) > 0 }

func (d *draft) planLiveAddOns(ctx context.Context, at *site, wanted addOns, choices cilium.Choices) {
	observeReleases := sync.OnceValues(func() (helm.Releases, error) { return at.helm.Observe(ctx, helm.Namespaces(wanted.releases)...) })
	if wanted.cilium.Version != "" {
		live, err := at.cilium.Observe(ctx, observeReleases)
		if err != nil {
			d.findings.AddError(report.Error, "api", "", err)
			return
		}
		d.add(at.cilium.Plan(ctx, wanted.cilium, live, choices, &d.findings))
	}
	if !wanted.hasHelm {
		return
	}
	all, err := observeReleases()
	if err != nil {
		d.findings.AddError(report.Error, "api", "", err)
		return
	}
	d.add(at.helm.Plan(ctx, wanted.releases, all, choices.Choices, d.changes(), &d.findings))
	helm.NoteUnlisted(wanted.releases, all, cilium.Owns, &d.findings)
}
