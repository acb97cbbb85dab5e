package app

import "testing"

func TestTheCiliumTabTellsEachClustersState(t *testing.T) {
	d := startDemo(t, fast)
	d.press("2", "esc")
	d.await("dev has no k3s yet", "Press a")
	d.press("G")
	d.await("Cilium is not installed", "cilium_version")
	d.press("k", "k", "enter")
	d.await("● Healthy · 1.18.2", "pods managed", "kube-proxy replaced · IPAM kubernetes", "cilium ● ok 8/8 ready", "prod-master-01 ● ok")
	d.press("G")
	d.await("k3deck ● ok 15 free · 203.0.113.240/28", "shop/front 203.0.113.240 prod-", "announces 203.0.113.240")
	d.expectNo("l logs")

	d.press("esc", "j", "enter", "g")
	d.await("✗ Unhealthy · 1.17.4", "stage-worker-01 ✗ error controller sync-host-ips")
	d.press("enter")
	d.expect("3 pods of quay.io/cilium/cilium:v1.17.4")
	d.press("esc", "j", "l")
	d.await("cilium logs", "╭ cilium-operator", "Starting cilium-operator")
	d.press("esc", "/", "worker-01", "enter", "enter")
	d.await("stage › details", "no space left on device")
	d.press("esc", "l")
	d.await("╭ stage-worker-01", "Starting cilium-agent", "following")
	d.expectNoRun()
}

func (d *driver) chooseCilium() {
	d.t.Helper()
	d.press("2")
	d.await("stage-worker-01 ✗ error", "U upgrade Cilium")
	d.press("U")
	d.await("stage runs Cilium 1.17.4", "inventory 1.17.4 running now", "newest 1.18 1.18.4")
}

func TestCiliumIsUpgradedWithAPaneANode(t *testing.T) {
	d := startStage(t, fast)
	d.chooseCilium()
	d.press("j", "j", "enter")
	d.await("upgrade Cilium to 1.18.4", "1. 1.17.6 on", "2. 1.18.4 on", "blocked by 1 error", "press 1: upgrade all the same")
	d.expectNo("enter run")
	d.press("1")
	d.await("Chosen: allow-unhealthy", "enter run")
	d.press("G")
	d.expect("- tag: v1.17.6", "+ tag: v1.18.4")
	d.press("enter")
	d.expect("Nodes stage-master-01, stage-worker-01, stage-worker-02", "Cilium goes to 1.17.6, then 1.18.4")
	d.expectNoRun()
	d.press("y")
	d.await("o outcome")
	d.expect("✓ done ━━━━━━━━━━━━━━━━━━━━", "› cilium", "╭ stage-master-01", "╭ stage-worker-01", "╭ stage-worker-02", "✓ Run Cilium 1.18.4")
	d.press("esc")
	d.await("[2 Cilium]", "Unhealthy · 1.18.4")
}

func TestACiliumThatCrashesIsRolledBack(t *testing.T) {
	d := startStage(t, fast)
	d.chooseCilium()
	d.press("t", "newest", "enter")
	d.await("error", `"newest"`)
	d.press("esc", "t", "1.19", "enter")
	d.await("upgrade Cilium to 1.19.2", "press 1:")
	d.press("1")
	d.await("enter run")
	d.press("enter", "y")
	d.await("o outcome")
	d.expect("✗ failed", "✗ Run Cilium 1.19.2", "CrashLoopBackOff", "rolled back")
	d.expectNo("R restore")
}
