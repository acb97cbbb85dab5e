package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/report"
)

// CiliumStatusRequest asks how a cluster's Cilium is.
type CiliumStatusRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Wait, if above 0, is how long to wait until there are no errors and no warnings.
	Wait time.Duration
	// IgnoreWarnings ends the wait once there are no errors.
	IgnoreWarnings bool
	// Waiting, if set, is told each new thing that the wait is for.
	Waiting func(what string)
}

// CiliumStatus asks the API and every agent. Trouble with Cilium, and a wait that
// runs out, are in the result; an error means that the API could not be asked.
func (s *Session) CiliumStatus(ctx context.Context, request CiliumStatusRequest) (report.Cilium, error) {
	waiting := onChange(func(what string) {
		if request.Waiting != nil {
			request.Waiting(s.secrets.Clean(what))
		}
	})
	for deadline := time.Now().Add(request.Wait); ; {
		at, err := s.openSite(ctx, request.Cluster, false)
		if err != nil {
			return report.Cilium{}, s.cleanError(err)
		}
		var status report.Cilium
		switch err = at.noAPI; {
		case err == nil && request.Wait > 0:
			status, err = at.cilium.Wait(ctx, deadline, request.IgnoreWarnings, waiting)
		case err == nil:
			status, err = at.cilium.Status(ctx)
		}
		if at.close(); at.noAPI == nil || ctx.Err() != nil || !time.Now().Before(deadline) {
			return s.cleanCilium(at.Name, status), s.cleanError(err)
		}
		waiting(err.Error()) // the servers may be starting
		select {
		case <-time.After(min(reconnectPause, time.Until(deadline))):
		case <-ctx.Done():
		}
	}
}

// WatchCilium calls update with the summary as soon as the API has given it, and then as agents
// answer and things change, until ctx ends. While the API does not answer, there is only a finding "api".
func (s *Session) WatchCilium(ctx context.Context, cluster string, update func(report.Cilium)) error {
	update = onChange(update)
	return s.follow(ctx, cluster, func(ctx context.Context, at *site) error {
		return at.cilium.Watch(ctx, func(status report.Cilium) { update(s.cleanCilium(at.Name, status)) })
	}, func(findings []report.Finding) { update(s.cleanCilium(cluster, report.Cilium{Findings: findings})) })
}

// CiliumLogsRequest asks for the log of one of Cilium's pods.
type CiliumLogsRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Name is a pod's, a component's, or a Node's for its agent.
	Name string
	// Lines is how many past lines to give. 0 means 100.
	Lines int
	// Follow goes on with new lines until the context or the container ends.
	Follow bool
}

// CiliumLogs calls line for each line.
func (s *Session) CiliumLogs(ctx context.Context, request CiliumLogsRequest, line func(report.NodeLine)) error {
	if request.Lines < 0 {
		return errors.New("the number of lines cannot be below 0")
	}
	_, err := look(ctx, s, request.Cluster, func(at *site) (none struct{}, _ error) {
		return none, at.cilium.Logs(ctx, request.Name, cmp.Or(request.Lines, 100), request.Follow, func(shown report.NodeLine) {
			s.clean(&shown.Text)
			printable(&shown.Node)
			line(shown)
		})
	})
	return err
}

// CiliumTargets tells which Cilium runs, and the versions that it could go to: the inventory's, and each minor's newest.
func (s *Session) CiliumTargets(ctx context.Context, cluster string) (report.Targets, error) {
	return look(ctx, s, cluster, func(at *site) (report.Targets, error) {
		wanted, err := withFacts(ctx, at.target, s.decodeCilium)
		if err != nil {
			return report.Targets{}, err
		}
		targets, err := at.cilium.Targets(ctx, wanted)
		for i := range targets.Targets {
			s.clean(&targets.Targets[i].Error)
		}
		return targets, err
	})
}

// CiliumUpgradeRequest asks for a cluster's Cilium at a newer version.
type CiliumUpgradeRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// To is a version, or a minor such as 1.19 for its newest patch. Empty means the inventory's.
	To string
	// WriteVersion ends the run by writing the version into this cluster's own inventory file.
	WriteVersion bool
	// AllowUnhealthy upgrades a Cilium that has errors, and does not wait for agents that were down before.
	AllowUnhealthy bool
	// These are as in an ApplyRequest.
	DropUnlisted, MendCiliumAPI bool
	RecoverReleases             []string
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *CiliumUpgradeRequest) Choose(id string) {
	r.WriteVersion = r.WriteVersion || id == writeVersion.ID
	r.AllowUnhealthy = r.AllowUnhealthy || id == cilium.AllowUnhealthy.ID
	r.DropUnlisted = r.DropUnlisted || id == k3s.DropUnlisted.ID
	r.MendCiliumAPI = r.MendCiliumAPI || id == cilium.MendAPI.ID
	r.RecoverReleases = chooseRecovery(r.RecoverReleases, id)
}

// PlanCiliumUpgrade works out the route, and renders every chart on it. It changes nothing.
func (s *Session) PlanCiliumUpgrade(ctx context.Context, request CiliumUpgradeRequest) (*Plan, error) {
	if request.To != "" && !cilium.ValidTarget(request.To) {
		return nil, s.cleanError(fmt.Errorf("%q is not a version of Cilium; write it whole, as in 1.18.2, or name a minor such as 1.18", request.To))
	}
	at, err := s.openSite(ctx, request.Cluster, true)
	if err != nil {
		return nil, s.cleanError(err)
	}
	defer at.close()
	wanted, err := withFacts(ctx, at.target, s.decodeCilium)
	if err != nil {
		return nil, s.cleanError(err)
	}
	d := at.draft("cilium upgrade")
	if at.noAPI == nil {
		upgrade := at.cilium.PlanUpgrade(ctx, wanted, cilium.UpgradeOptions{To: request.To, AllowUnhealthy: request.AllowUnhealthy, Choices: cilium.Choices{
			DropUnlisted: request.DropUnlisted, MendAPI: request.MendCiliumAPI, Choices: helm.Choices{Recover: request.RecoverReleases},
		}}, &d.findings)
		d.add(upgrade.Planned)
		d.route = upgrade.Route
		d.aftermath = func(context.Context) string {
			again := []string{"--to", upgrade.Target}
			if request.WriteVersion {
				again = append(again, "--"+writeVersion.ID)
			}
			return "to see how Cilium is: " + at.helm.Command("cilium status") + "\nonce the cause is mended, to go on: " + at.helm.Command("cilium upgrade", again...)
		}
		if wanted.Version != "" && upgrade.Target != wanted.Version { // or the edit would turn the cilium stage on
			s.planVersionEdit(&d, ciliumVersion, upgrade.Target, request.WriteVersion)
		}
	}
	return s.newPlan(ctx, d)
}

// markCiliumOnRoute says where on the route of a k3s upgrade Cilium must be upgraded.
func (s *Session) markCiliumOnRoute(ctx context.Context, d *draft) {
	if len(d.route) == 0 {
		return
	}
	at := s.k3sSite(d.target, d.cluster, false)
	if at.cilium.K3s.Flannel {
		return
	}
	running, err := at.cilium.RunningVersion(ctx)
	if err != nil {
		d.findings.Add(report.Warning, "cilium-untested", "", "cannot tell which Cilium runs: %v", err)
	}
	cilium.MarkRoute(d.route, running, func(minor string) string { return at.helm.Command("cilium upgrade", "--to", minor) }, &d.findings)
}
