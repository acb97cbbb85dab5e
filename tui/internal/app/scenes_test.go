package app

import (
	"fmt"
	"testing"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/run"
	"github.com/k3deck/k3deck/tui/internal/screen/welcome"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// startSettledDemo waits until every cluster has answered.
func startSettledDemo(t *testing.T) *driver {
	d := startDemo(t, fast)
	d.await("○ bare", "8/8", "3/4")
	return d
}

func TestGoldenScreensOfTheDemo(t *testing.T) {
	d := startSettledDemo(t)
	d.golden("home")
	d.press("O")
	d.golden("overview", "press a")
	d.press("esc", "?")
	d.golden("page-help")
	d.press("/", "tunnel", "enter")
	d.golden("page-search")
	d.press("esc", "esc", ":")
	d.golden("dialog-palette")
	d.press("esc", "a")
	d.golden("plan", "enter run")
	d.press("enter")
	d.golden("dialog-confirm")
	d.press("esc")
	d.command("lint")
	d.golden("lint", "note")
	d.command("inventory clusters")
	d.golden("operation-clusters")
	d.command("kubeconfig")
	d.golden("kubeconfig-refused", "error")

	d.command("test")
	d.press("1", "o", "o", "g", "j", " ", "j", "ctrl+@")
	d.golden("home-nodes")
	d.press("m")
	d.golden("dialog-menu")
	d.press("esc", "e", "uptime")
	d.golden("dialog-prompt")
	d.press("esc", `ctrl+\`, "g", "s")
	d.golden("shell", "error")
	d.press("esc", "l")
	d.golden("logs-failed", "ended")
	d.press("esc", "V")
	d.golden("variables", "SOURCE")
	d.press("esc", "4")
	d.golden("home-awx", "images floating", "d doctor")
	d.press("d")
	d.golden("awx-doctor", "warning")
	d.press("esc", "p")
	d.golden("awx-pin", "enter write")
	d.command("awx check")
	d.press("enter")
	d.golden("awx-check", "floating")

	d.command("stage")
	d.press("2")
	d.golden("home-cilium", "pods managed")
	d.press("3")
	d.golden("home-addons", "KUSTOMIZATION")
	d.press("/", "shop/front", "enter", "enter")
	d.golden("release", "REV")
	d.press("esc", "esc", "F")
	d.golden("flux-key", "Fingerprint")
	d.press("esc", "n")
	d.golden("seal")
	d.press("esc", "5")
	d.golden("home-runs", "TOOK")
	d.press("1", "d")
	d.golden("node", "Running", "measured by the kubelet")
	d.press("esc", "l")
	d.golden("logs", "following")
	d.press("esc", "U")
	d.golden("upgrade", "SOURCE")
	d.command("upgrade…")
	d.press("v1.34", "tab", "tab", " ", "tab", "tab", "half")
	d.golden("operation-upgrade")
	d.press("ctrl+u", "enter")
	d.golden("plan-upgrade", "Chosen")
	d.command("snapshots")
	d.golden("snapshots", "No snapshot")
	d.command("certificates")
	d.golden("certificates", "DAYS LEFT")
	d.command("destroy")
	d.await("enter run")
	d.press("enter", "sta")
	d.golden("dialog-confirm-name")
	d.press("esc", "esc")
	d.ask(t.Context(), hostKeyQuestion())
	d.golden("dialog-question", "enter answer")
	d.press("esc")
	d.ask(t.Context(), report.Question{Text: "sudo password of deploy on stage-master-01", Secret: true})
	d.await("enter answer")
	d.press("secret")
	d.golden("dialog-password")
}

// A live run has clocks and races, so its screens are drawn from a journal.
func TestGoldenScreensOfARun(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	journal := report.Journal{Plan: report.Plan{Cluster: "dev", Operation: "apply"}}
	happen := func(node, step string, state report.State, text string) {
		now = now.Add(3 * time.Second)
		journal.Events = append(journal.Events, report.Event{Time: now, Run: "20260102-030405-dev-apply", Node: node, Step: step, State: state, Text: text})
	}
	happen("", "", report.Running, "")
	for n := range 8 {
		node := fmt.Sprint("dev-node-0", n+1)
		for i, title := range []string{"Load kernel modules", "Write the configuration", "Start k3s"} {
			step := report.Step{ID: fmt.Sprint(node, "/", i), Node: node, Title: title}
			if journal.Plan.Steps = append(journal.Plan.Steps, step); n > 5 {
				continue
			}
			happen(node, step.ID, report.Running, title)
			if n == 5 && i == 2 {
				happen(node, step.ID, report.Log, "waiting for k3s-agent.service")
				happen(node, step.ID, report.Failed, "k3s did not start: no space left on device; free some in /var/lib/rancher, and apply again")
			} else {
				happen(node, step.ID, report.Done, title)
			}
		}
	}
	happen("", "", report.Failed, "dev-node-06 failed, and 2 nodes were not begun")
	d := startWithNoInventory(t)
	d.model.screens = []screen.Screen{run.Past(screen.Env{Look: testLook()}, journal)}
	d.golden("run")
	d.press("enter", "/", "k3s")
	d.golden("run-log")
}

// These would show a temporary folder, whose length is not fixed.
func TestGoldenScreensWithPaths(t *testing.T) {
	d, look := startWithNoInventory(t), testLook()
	d.model.top().(*welcome.Model).NotFound = inventory.ErrNotFound
	d.golden("welcome")
	config := report.Kubeconfig{Cluster: "dev", File: "/srv/fleet/.kubeconfigs/dev.yaml", Context: "dev", Server: "https://192.0.2.11:6443"}
	d.model.screens = []screen.Screen{page.New(look, "dev", "kubeconfig", func(width int) []string { return widget.Kubeconfig(look, config, width) })}
	d.golden("kubeconfig")
}

func TestGoldenScreensOfTheGuide(t *testing.T) {
	isolate(t)
	t.Setenv("TMPDIR", "/tmp") // so short that no path wraps
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, ops.OpenDemoProject, ops.Options{})
	d.press("I")
	d.golden("guide-empty", "[Hosts]")
	d.press("home-[1:3]", "enter")
	d.golden("guide-hosts", "3 hosts ready")
	d.press("enter")
	d.golden("guide-cluster", "[Cluster]", defaultsShown)
	d.press("enter")
	d.golden("guide-addons", "[Add-ons]")
	d.press("enter")
	d.golden("guide-files", "enter write the files")
	d.guideInstall()
	d.golden("guide-done", "export KUBECONFIG")
}
