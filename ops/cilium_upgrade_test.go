package ops

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

func (w *world) planCilium(request CiliumUpgradeRequest) *Plan {
	w.t.Helper()
	return w.planned(w.session().PlanCiliumUpgrade(w.t.Context(), request))
}

// expectOnlyCilium checks that no preflight is left.
func (w *world) expectOnlyCilium(state string) {
	w.t.Helper()
	list, err := w.session().Releases(w.t.Context(), "")
	if w.check(err); len(list.Releases) != 1 || list.Releases[0].State != state {
		w.t.Fatalf("want only Cilium, %s: %+v", state, list.Releases)
	}
}

func TestCiliumUpgrade(t *testing.T) {
	inWorld(t, "s1 a1 a2 a3", func(w *world) {
		w.vars(forCilium + "cilium_version: 1.17.4 # keep\n")
		w.running()
		targets, err := w.session().CiliumTargets(w.t.Context(), "")
		w.check(err)
		w.expectText(fmt.Sprint(targets), "{1.17.4 [{inventory 1.17.4 } {1.17 1.17.6 } {1.18 1.18.4 } {1.19 1.19.2 }]}")
		w.expectSteps(w.planCilium(CiliumUpgradeRequest{}))
		w.expectBlocked(w.planCilium(CiliumUpgradeRequest{To: "1.21"}), "cilium-upgrade", "no Cilium 1.21")
		w.expectBlocked(w.planCilium(CiliumUpgradeRequest{To: "1.18.3"}), "cilium-chart", "no version 1.18.3")
		_, err = w.session().PlanCiliumUpgrade(w.t.Context(), CiliumUpgradeRequest{To: "latest"})
		w.expectError(err, "name a minor")

		k3sPlan := w.planUpgrade(UpgradeRequest{To: next}).Report()
		w.expectFinding(k3sPlan.Findings, report.Warning, "cilium-untested", "cilium upgrade dev --to 1.19")
		if k3sPlan.Route[0].Before != "Cilium 1.19" {
			t.Errorf("the route of k3s is %+v", k3sPlan.Route)
		}

		request := CiliumUpgradeRequest{To: "v1.19.1", WriteVersion: true}
		w.expectSteps(w.planCilium(request), "cilium/cilium/preflight-1.17.6", "cilium/cilium/upgrade-1.17.6", "cilium/cilium/preflight-1.18.4", "cilium/cilium/upgrade-1.18.4",
			"cilium/cilium/preflight-1.19.1", "cilium/cilium/upgrade-1.19.1", "inventory/cilium/version")
		w.expectText(w.planCilium(request).Report().Steps[3].Diff, `+   upgradeCompatibility: "1.17"`, "the chart's defaults", "v1.18.4")
		starts, done := map[int64]bool{}, 0
		w.check(w.attend(func() *Plan { return w.planCilium(request) }, func(_ *Run, e report.Event) {
			if e.Node != "" && strings.HasSuffix(e.Step, "/rollout-1.18.4") {
				switch e.State {
				case report.Running:
					starts[e.Time.UnixMilli()] = true
				case report.Done:
					done++
				}
			}
		}))
		if done != 4 || len(starts) < 2 {
			t.Errorf("the rollout showed %d nodes, in %d waves", done, len(starts))
		}
		w.expectCilium("1.19.1 a1=ok a2=ok a3=ok s1=ok")
		w.expectOnlyCilium("deployed")
		w.expectText(w.ciliumRelease().Values, `upgradeCompatibility: "1.17"`)
		w.expectText(w.read("inventory/dev/group_vars/all.yaml"), "cilium_version: 1.19.1 # keep")
		w.expectSteps(w.plan(ApplyRequest{}))
		w.expectBlocked(w.planCilium(CiliumUpgradeRequest{To: "1.18"}), "cilium-upgrade", "helm rollback dev kube-system/cilium")

		w.expectError(w.run(w.planCilium(CiliumUpgradeRequest{To: "1.19"})), "keeps crashing", "rolled back to revision 4, cilium 1.19.1")
		w.expectCilium("1.19.1 a1=ok a2=ok a3=ok s1=ok")

		rollback := func(revision int) *Plan {
			return w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "cilium", Revision: revision}))
		}
		w.expectBlocked(rollback(2), "cilium-rollback", "one minor at a time")
		w.check(w.run(rollback(3)))
		w.expectCilium("1.18.4 a1=ok a2=ok a3=ok s1=ok")
	})
}

func TestCiliumUpgradeGuards(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		request := CiliumUpgradeRequest{To: "1.18.4"}
		w.vars(forCilium)
		w.running()
		w.expectBlocked(w.planCilium(request), "cilium-upgrade", "has no Cilium")
		w.vars(withCilium)
		w.apply()

		w.vars(withCilium + "cilium_values: {image: {tag: v1.18.2}}")
		w.expectBlocked(w.planCilium(request), "cilium-image", "image.tag")

		// An image that cannot be pulled is found while the old agents still run.
		w.vars(withCilium + "cilium_timeout: 20\ncilium_values: {image: {tag: missing}}")
		w.expectError(w.run(w.planCilium(request)), "the preflight failed", "ImagePullBackOff", "as it was")
		if w.expectOnlyCilium("deployed"); w.ciliumRelease().Number != 1 {
			t.Error("Cilium itself was changed")
		}

		w.vars(withCilium)
		w.host("a2").SetDown(true)
		<-time.After(time.Minute)
		plan := w.planCilium(request)
		w.expectBlocked(plan, "cilium-unhealthy", "a2: the Node has stopped reporting")
		request.Choose(plan.Report().Findings[0].Choices[0].ID)
		w.check(w.run(w.planCilium(request)))
		w.expectCilium("1.18.4 a1=ok a2=error@1.18.2 s1=ok")
	})
}

func TestCiliumUpgradeCancelled(t *testing.T) {
	for step, state := range map[string]string{"preflight-1.18.4": "deployed", "rollout-1.18.4": "failed"} {
		inWorld(t, "s1 a1 a2", func(w *world) {
			w.vars(forCilium + "cilium_version: 1.18.2")
			w.running()
			w.vars(forCilium + "cilium_version: 1.18.4")
			w.expectError(w.attend(func() *Plan { return w.planCilium(CiliumUpgradeRequest{}) }, func(run *Run, e report.Event) {
				if e.Node != "" && e.State == report.Waiting && strings.HasSuffix(e.Step, step) {
					run.Cancel()
				}
			}), "stopped on request")
			w.expectOnlyCilium(state)
			<-time.After(time.Minute)
			plan := w.plan(ApplyRequest{})
			w.expectSteps(plan)
			w.expectFinding(plan.Report().Findings, report.Warning, "cilium-version", "cilium upgrade")
			w.check(w.run(w.planCilium(CiliumUpgradeRequest{})))
			w.expectCilium("1.18.4 a1=ok a2=ok s1=ok")
		})
	}
}
