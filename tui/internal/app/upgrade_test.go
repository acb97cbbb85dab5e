package app

import (
	"testing"

	"github.com/k3deck/k3deck/ops"
)

// startStage selects the demo's cluster whose budget blocks a drain.
func startStage(t *testing.T, speed string) *driver {
	d := startDemo(t, speed)
	d.press("j", "j")
	d.await("stage ● 3/3")
	return d
}

func (d *driver) foresee() {
	d.t.Helper()
	d.press("U")
	d.await("stage runs v1.33.4+k3s1", "channel v1.34 v1.34.3+k3s1")
	d.press("j", "j", "enter")
	d.await("stage › upgrade to v1.34.3+k3s1", "1. v1.34.3+k3s1 on stage-master-01", "enter run")
}

func TestABlockedDrainIsForeseenAsksAndLeadsBack(t *testing.T) {
	d := startStage(t, fast)
	d.foresee()
	d.expect("before v1.34.3+k3s1, upgrade to Cilium 1.19", "warning Cilium 1.17 is tested only up to", "press U in the Cilium tab")
	d.expect("Outlook for stage-master-01", "single replicas", "flux-system/source-controller-")
	d.press("pgdown")
	d.expect("Outlook for stage-worker-02", "the budget shop/db will block the eviction of shop/db-0")
	d.press("G")
	d.expect("- pod shop/db-0")
	d.press("enter")
	d.expect("k3s goes to v1.34.3+k3s1", "Cilium 1.19 should come before v1.34.3+k3s1")
	d.press("y")
	d.await("waiting for shop/db-0", "p pause after this node")
	d.press("p")
	d.await("paused", "p resume")
	d.press("p")
	d.await("p pause after this node")
	d.await("upgrade stage asks", "› keep waiting", "skip this node", "delete shop/db-0")
	d.press("j", "enter")
	d.await("stage-worker-01: v1.34.3+k3s1, Ready", "stage-worker-02: v1.33.4+k3s1, Ready", "to go on:", "to go back:", "R restore")
	d.press("o")
	d.expect("outcome of upgrade", "to go back:")
	d.press("esc", "R")
	d.await("plan to restore", "-v1.33.4-k3s1", "enter run")
	d.press("enter", "y", "enter")
	d.expect("That is not the name")
	d.press("esc", "esc", "esc")
	d.expect("Clusters")
}

func TestChoicesAreMadeAndTakenBack(t *testing.T) {
	d := startStage(t, fast)
	d.foresee()
	d.press("4")
	d.await("Chosen: skip-node=stage-worker-02", "on 2 nodes")
	d.press("c", "G")
	d.expect("› take back: leave stage-worker-02 out")
	d.press("enter")
	d.await("on 3 nodes")
	d.press("c", "j", "j", "enter")
	d.await("Chosen: bypass-budget=shop/db-0", "press 5: write the new version")
	d.press("5")
	d.await("Chosen: bypass-budget=shop/db-0, write-version", "enter run")
	d.press("enter", "y")
	d.await("20/20 steps", "o outcome")
	d.expectNo("R restore")
	d.press("esc")
	d.await("stage-worker-02 ● Ready agent v1.34.3+k3s1", "3 nodes · v1.34.3+k3s1")
}

func TestATypedVersionKeepsTheMarksAndGoesBack(t *testing.T) {
	d := startStage(t, fast)
	d.press("enter", " ", "U", "t", "1.34.x", "enter")
	d.await("is not a k3s version")
	d.press("esc", "t", "v1.34", "enter")
	d.await("upgrade to v1.34.3+k3s1", "Limited to stage-master-01", "on 1 node")
	d.press("esc")
	d.expect("Choose a version")
	d.press("esc")
	d.expect("1 marked")
	d.expectNoRun()
}

func TestARunFromElsewhereIsAttachedAndNotWaitedFor(t *testing.T) {
	var session *ops.Session
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, func(options ops.Options) (_ *ops.Session, err error) {
		session, err = ops.OpenDemo(options)
		return session, err
	}, ops.Options{})
	plan, err := session.PlanNodes(t.Context(), ops.NodeRequest{Cluster: "stage", Verb: ops.Drain, Pattern: "stage-worker-02"})
	if err != nil {
		t.Fatal(err)
	}
	other, err := plan.Start(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		other.Cancel()
		_ = other.Wait()
	})
	d.press("j", "j", "5")
	d.await("drain ▸ running", "enter attach")
	d.press("enter")
	d.await("Attached to another k3deck's run", "waiting for shop/db-0", "p pause", "x stop")
	other.Pause()
	d.await("p resume")
	d.press("q")
	d.until("the end", func() bool { return d.quit })
	if left := d.model.tracker.Unfinished(); len(left) > 0 {
		t.Errorf("%d runs are waited for", len(left))
	}
}
