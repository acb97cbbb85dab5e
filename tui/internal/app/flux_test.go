package app

import (
	"regexp"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops"
)

// pick leaves one of Flux's objects in the Add-ons tab.
func (d *driver) pick(filter string) {
	d.t.Helper()
	d.press("3")
	d.await("Flux v2.8.8 · ● 4/4 controllers")
	d.press("/", filter, "enter")
}

func TestFluxIsSteeredFromTheAddonsTab(t *testing.T) {
	d := startStage(t, fast)
	d.pick("banner")
	d.expect("flux-system/banner ■ suspended main@", "z resume")
	d.expectNo("f reconcile")
	d.press("z")
	d.carryOut("the Kustomization flux-system/banner │ │ Effect Flux follows it again", "y")
	d.await("flux-system/banner ● ready", "z suspend")

	d.press("enter", "z")
	d.await("enter run")
	d.press("enter", "y")
	d.await("the Kustomization flux-system/banner is suspended")
	d.press("esc")
	d.await("details", "■ suspended", "Path ./banner")
	d.press("F")
	d.await("Repository ssh://git@git.example.com/fleet.git", "ssh-ed25519 AAAA", "c copy the key")

	d.press("esc", "esc", "esc")
	d.pick("monitoring")
	d.expect("✗ failed", `no matches for kind "ServiceMonitor"`)
	d.press("f")
	d.await("Reconcile the GitRepository flux-system/flux-system", "enter run")
	d.press("enter", "y")
	d.await("1 of 2 steps done", "mend that in Git")
	d.press("esc", "n")
	d.expect("stage › seal")
}

func TestFluxIsNotSteeredWhenReadOnly(t *testing.T) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, ops.OpenDemo, ops.Options{ReadOnly: true})
	d.press("j", "j")
	d.pick("flux-system/apps")
	d.press("z")
	d.await("Suspend the Kustomization flux-system/apps", "read-only mode")
	d.press("enter", "y")
	d.expectNoRun()
}

func TestABootstrapAsksForItsDeployKey(t *testing.T) {
	d := startDemo(t, fast)
	d.press("a")
	d.await("and Flux", "enter run")
	d.press("enter")
	d.expect("Git Flux's files are pushed")
	d.press("y")
	d.await("a run waits for you", "Add this deploy key to ssh://git@git.example.com/fleet.git", "c copy the key")
	rows := regexp.MustCompile(`(?m)^ecdsa-sha2-nistp384 \S+\n\S+\n\S+$`).FindString(d.screen())
	if key := strings.ReplaceAll(rows, "\n", ""); len(key) != 204 {
		t.Errorf("the key is not whole, or not alone, on:\n%s", d.screen())
	}
	d.press("esc")
	d.expect("It waits for you to add Flux's deploy key")
	d.press("v")
	d.await("dev is applied")
	d.expectNo("waits for you")
}
