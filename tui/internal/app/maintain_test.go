package app

import "testing"

// carryOut confirms the plan that is being made, and leaves its run once it is done.
func (d *driver) carryOut(effect string, confirmation ...string) {
	d.t.Helper()
	d.await("enter run")
	d.expectNoRun()
	d.press("enter")
	d.expect(effect)
	d.press(confirmation...)
	d.await("✓ done ━━━━━━━━━━━━━━━━━━━━", "o outcome")
	d.expectNo("is applied")
	d.press("esc")
}

func TestWorkOnTheSelectedNode(t *testing.T) {
	d := startStage(t, fast)
	d.press("enter", "j", "c")
	d.carryOut("no new pod is placed there", "y")
	d.await("stage-worker-01 ▲ Cordoned")
	d.press("u")
	d.carryOut("pods can be placed there again", "y")
	d.await("stage-worker-01 ● Ready")
	d.press("m", "enter")
	d.carryOut("k3s restarts", "y")
	d.press("m", "j", "j", "enter", "uptime", "enter")
	d.carryOut("Run as root: uptime", "y")
	d.press("r")
	d.carryOut("the nodes stay cordoned", "y")
	d.await("stage-worker-01 ▲ Cordoned")
	d.press("m", "G", "enter")
	d.carryOut("the nodes leave the cluster", "stage", "enter")
	d.await("stage-worker-01 ○ Not installed")
}

func TestASnapshotIsSavedListedAndRestored(t *testing.T) {
	d := startStage(t, fast)
	d.press("S")
	d.await("No snapshot yet")
	d.expectNo("R restore")
	d.press("n")
	d.carryOut("the datastore is saved", "y")
	d.await("is on stage-master-01", "R restore")
	d.press("R")
	d.carryOut("Type stage", "stage", "enter")
}

func TestCertificatesShowTheirDaysAndAreRenewed(t *testing.T) {
	d := startStage(t, fast)
	d.press("C")
	d.await("DAYS LEFT", "stage-master-01", "stage-worker-02")
	d.press("n")
	d.carryOut("with new certificates", "y")
	d.await("DAYS LEFT")
}
