package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/report"
)

// releasesInterval is long, as each look reads every release whole.
const releasesInterval = 5 * time.Second

// listedReleases is for looking: a fault in helm_releases must not hide what is installed.
func (s *Session) listedReleases(ctx context.Context, at *site) (wanted []helm.Wanted, findings finding.List) {
	wanted, err := withFacts(ctx, at.target, s.decodeReleases)
	if err != nil {
		findings.AddError(report.Warning, "bad-value", "", err)
	}
	return wanted, findings
}

// observeReleases falls back on the namespaces that this user is likely to see.
func (at *site) observeReleases(ctx context.Context, wanted []helm.Wanted) (helm.Releases, error) {
	namespaces := helm.Namespaces(wanted)
	if len(namespaces) == 0 && at.namespace != "" {
		namespaces = []string{at.namespace}
	}
	return at.helm.Observe(ctx, namespaces...)
}

func (s *Session) releases(ctx context.Context, at *site, wanted []helm.Wanted, findings finding.List) (report.Releases, error) {
	all, err := at.observeReleases(ctx, wanted)
	if findings = slices.Clone(findings); all.Partial {
		findings.Add(report.Note, "helm-partial", "", "this user may not list every namespace, so there may be more releases")
	}
	listed := all.Report(wanted)
	for i, release := range listed {
		if release.Manager == "" && release.Chart == "cilium" && at.Var(ciliumVersion.name).Defined() {
			listed[i].Manager = "inventory"
		}
	}
	return s.cleanReleases(report.Releases{Releases: listed, Findings: findings}), err
}

// Releases lists a cluster's Helm releases, and those of its inventory that are not installed.
func (s *Session) Releases(ctx context.Context, cluster string) (report.Releases, error) {
	return look(ctx, s, cluster, func(at *site) (report.Releases, error) {
		wanted, findings := s.listedReleases(ctx, at)
		return s.releases(ctx, at, wanted, findings)
	})
}

// WatchReleases calls update with the releases at once, and whenever they change, until ctx
// ends. While the API does not answer, there is only a finding "api".
func (s *Session) WatchReleases(ctx context.Context, cluster string, update func(report.Releases)) error {
	update = onChange(update)
	return s.follow(ctx, cluster, func(ctx context.Context, at *site) error {
		for wanted, findings := s.listedReleases(ctx, at); ; {
			releases, err := s.releases(ctx, at, wanted, findings)
			if err != nil {
				return err
			}
			update(releases)
			if !rest(ctx, releasesInterval) {
				return nil
			}
		}
	}, func(findings []report.Finding) { update(s.cleanReleases(report.Releases{Findings: findings})) })
}

// Release tells the values and the history of one, named as NAMESPACE/NAME or by a name that no other has.
func (s *Session) Release(ctx context.Context, cluster, name string, showSecrets bool) (report.ReleaseDetail, error) {
	return look(ctx, s, cluster, func(at *site) (detail report.ReleaseDetail, err error) {
		wanted, _ := s.listedReleases(ctx, at)
		all, err := at.observeReleases(ctx, wanted)
		if err != nil {
			return detail, err
		}
		live, err := at.helm.Find(all, name)
		if err == nil {
			detail, err = at.helm.Detail(ctx, all, live, wanted, showSecrets)
		}
		return s.cleanReleaseDetail(detail, showSecrets), err
	})
}

// RollbackRequest asks that a Helm release be as one of its earlier revisions.
type RollbackRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Release is NAMESPACE/NAME, or a name that no other release has.
	Release string
	// Revision is its number. 0 means the newest earlier one that succeeded.
	Revision int
	// Timeout bounds the wait for its objects. 0 means the inventory's, or else 5 minutes.
	Timeout time.Duration
	// RecoverReleases is as in an ApplyRequest.
	RecoverReleases []string
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *RollbackRequest) Choose(id string) {
	r.RecoverReleases = chooseRecovery(r.RecoverReleases, id)
}

func chooseRecovery(chosen []string, id string) []string {
	if release, ok := strings.CutPrefix(id, helm.Recover.ID+"="); ok {
		return append(slices.Clone(chosen), release)
	}
	return chosen
}

// PlanRollback shows what going back would change. It changes nothing.
func (s *Session) PlanRollback(ctx context.Context, request RollbackRequest) (*Plan, error) {
	if request.Revision < 0 || request.Timeout < 0 {
		return nil, errors.New("neither the revision nor the time-out can be below 0")
	}
	at, err := s.openSite(ctx, request.Cluster, true)
	if err != nil {
		return nil, s.cleanError(err)
	}
	defer at.close()
	d := at.draft("rollback")
	if at.noAPI == nil {
		if err := s.planRollback(ctx, at, request, &d); err != nil {
			return nil, s.cleanError(err)
		}
	}
	return s.newPlan(ctx, d)
}

func (s *Session) planRollback(ctx context.Context, at *site, request RollbackRequest, d *draft) error {
	wanted, findings := s.listedReleases(ctx, at)
	all, err := at.observeReleases(ctx, wanted)
	if err != nil {
		return err
	}
	live, err := at.helm.Find(all, request.Release)
	if err != nil {
		return err
	}
	if manager, managed := all.Managers[live.ID()]; managed {
		d.findings.Add(report.Error, "helm-managed", "", "%s: %s manages it, and would undo a rollback", live.ID(), manager.Name).Fix("change it through %s", manager.Object)
		return nil
	}
	target, err := at.helm.RollbackTarget(ctx, live, request.Revision)
	if err != nil {
		return err
	}
	entry := helm.Wanted{Options: helm.DefaultOptions()}
	if i := slices.IndexFunc(wanted, func(w helm.Wanted) bool { return w.ID() == live.ID() }); i >= 0 {
		entry = wanted[i]
		findings.Add(report.Note, "helm-listed", "", "%s: the next apply makes it as the inventory says again", live.ID()).At(entry.At).Fix("to stay at this revision, change the inventory too")
	}
	entry.Timeout = cmp.Or(request.Timeout, entry.Timeout)
	if d.findings = append(d.findings, findings...); at.helm.MayChange(live, helm.Choices{Recover: request.RecoverReleases}, entry.At, &d.findings) {
		ready := at.cilium.Rollback(ctx, live, target.Chart.Metadata.Version, target.Config, entry.Timeout, &d.findings)
		entry.ForceConflicts = entry.ForceConflicts || cilium.Owns(live)
		d.add(at.helm.PlanRollback(live, target, entry.Options, ready))
	}
	return nil
}
