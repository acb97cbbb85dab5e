package app

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
)

func TestAFailedReleaseIsShownAndRolledBack(t *testing.T) {
	d := startStage(t, fast)
	d.press("3")
	d.await("kube-system/cilium ● deployed cilium 1.17.4 1", "shop/front ✗ failed web 2.0.0 2")
	d.expectNo("R roll back") // a first revision has no past
	d.press("j")
	d.expect(`Upgrade "front" failed`, "Managed by the inventory")
	d.press("R")
	d.await("plan to roll back shop/front", "Roll back to revision 1, web 1.1.0", "+ app.kubernetes.io/version: 1.1.0")
	d.carryOut("Cluster stage │ │ Add-ons shop/front", "y")
	d.await("shop/front ● deployed web 1.1.0 3")

	d.press("enter")
	d.await("message: Hello from stage", "password: ********", "› 3 ● deployed 1.1.0", "2 ✗ failed 2.0.0", "R roll back to the last good")
	d.expectNo("correct-horse")
	d.press("j")
	d.expect(`Revision 2 Upgrade "front" failed`, "R roll back to this revision")
	d.press("R")
	d.await("Roll back to revision 2, web 2.0.0")
	d.press("esc", "j", "R")
	d.carryOut("Roll back to revision 1, web 1.1.0", "y")
	d.await("› 4 ● deployed 1.1.0", "Rollback to 1")
}

func TestAnApplyThatDestroysAReleasesDataNeedsTheName(t *testing.T) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, ops.OpenDemo, ops.Options{Inventory: inventory.Options{ExtraVars: []string{`{"k3deck_readonly": false, "helm_releases": [
		{"name": "stock", "namespace": "shop", "state": "absent"},
		{"name": "new", "repository": "https://charts.example.com", "chart": "web", "version": "1.0.0"}]}`}}})
	d.press("j", "3")
	d.await("default/new ○ not-installed", "an apply installs it", "shop/stock ● deployed")
	d.press("a")
	d.await("on 2 releases", "press 1: remove what uninstalled releases leave behind")
	d.press("1")
	d.await("Chosen: remove-leftovers", "enter run")
	d.press("enter")
	d.expect("Uninstall store 1.0.0: shop/stock", "will be lost for good", "PersistentVolumeClaim data-stock-0", "Type prod")
	d.expectNo("Nodes")
	d.press("y", "enter")
	d.expectNoRun()
	d.press("backspace", "prod", "enter")
	d.await("prod is applied", "✓ Uninstall store 1.0.0", "✓ Install web 1.0.0")
	d.press("esc")
	d.await("default/new ● deployed")
	d.expectNo("shop/stock")
}

func TestAClusterWithNoHostsOffersNoKeyThatNeedsOne(t *testing.T) {
	isolate(t)
	demo, err := ops.OpenDemo(ops.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(demo.Close)
	tunnel, err := demo.Tunnel(t.Context(), ops.TunnelRequest{Cluster: "prod"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tunnel.Close)
	d := start(t, ops.Open, ops.Options{Kubeconfig: tunnel.Kubeconfig})
	d.expect("prod … asking", "Asking the API.")
	d.await("prod ● 8/8", "prod · 8 nodes", "prod-worker-05 ● Ready agent")
	for _, key := range []string{"U", "K", "t", "S", "C", "D", " ", "l", "r", "m", "s", "e", "c", "u", "V"} {
		before := d.screen()
		if d.press(key); d.screen() != before {
			t.Fatalf("%q did something:\n%s", key, d.screen())
		}
	}
	d.press("a")
	d.await("apply prod: nothing to do")
}

func TestEveryTabSaysThatTheAPIIsDown(t *testing.T) {
	isolate(t)
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(api.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf(`{current-context: away, contexts: [{name: away, context: {cluster: away, user: me}}],
  clusters: [{name: away, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: me, user: {token: open-sesame}}]}`, api.URL)
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	d := start(t, ops.Open, ops.Options{Kubeconfig: file})
	d.await("away ✗ no API", "The nodes cannot be listed", "cannot use the Kubernetes API")
	for _, tab := range []string{"2", "3", "4"} {
		d.press(tab)
		d.await("││ ✗ error cannot use the Kubernetes API", "k3deck keeps trying")
	}
}
