package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
)

// startAWX opens the tab on the demo's AWX. It returns the file that describes it, and an empty working folder.
func startAWX(t *testing.T, readOnly bool) (d *driver, file, dir string) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	dir = t.TempDir()
	d = start(t, ops.OpenDemo, ops.Options{ReadOnly: readOnly, Inventory: inventory.Options{Dir: dir}})
	d.press("G", "4")
	d.await("▲ 3 of 9 images floating · 1 error", "awx/awx · ● ready · 24.6.1 · operator awx 2.19.1", "http://awx.test.example.com/", "redis ▲ floating redis:7")
	files, _ := filepath.Glob(filepath.Join(os.TempDir(), "*", "inventory", "test", "group_vars", "all.yaml"))
	if len(files) != 1 {
		t.Fatalf("the demo's variables are in %q", files)
	}
	return d, files[0], dir
}

func (d *driver) expectPins(file string, want int) (text string) {
	d.t.Helper()
	raw, err := os.ReadFile(file)
	if err != nil || strings.Count(string(raw), "@sha256:") != want {
		d.t.Fatalf("want %d pins in %s (%v):\n%s", want, file, err, raw)
	}
	return string(raw)
}

func TestAWXIsPinnedOnlyWhenConfirmedAndThenApplied(t *testing.T) {
	d, file, _ := startAWX(t, false)
	d.press("a")
	d.await("press 2: make an AWXBackup first")
	d.press("c")
	d.expect("write the digests into the inventory at the end")
	d.press("esc", "esc", "p")
	d.await("9 images", "the postgres image", "+ redis_image: docker.io/redis", "enter write")
	d.press("G", "enter")
	d.expect("File inventory/test/group_vars/all.yaml", "means an outage", "(y/N)")
	d.press("enter")
	edited := d.expectPins(file, 0) + "# edited meanwhile\n"
	if err := os.WriteFile(file, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	d.press("enter", "y")
	d.await("✗ error", "changed", "Press ctrl+r for a new diff")
	d.expectNo("enter write")
	d.expectPins(file, 0)

	d.press("ctrl+r")
	d.await("enter write")
	d.press("enter", "y")
	d.await("The pins are written. Press a to apply them.", "● 9 images pinned", "redis ▲ drift")
	d.expectPins(file, 9)
	d.press("j", "enter")
	d.await("Declared docker.io/redis:7@sha256:", "Rendered docker.io/redis:7 │", "Running docker.io/redis:7 │", "● found, and its tag has moved on", "linux/amd64, linux/arm64")
	d.press("G")
	d.expect("the redis image")
	d.press("esc", "/", "kube-rbac-proxy", "enter", "g", "enter", "G")
	d.expect("Containers kube-rbac-proxy", "Drift the cluster asks for quay.io/brancz/kube-rbac-proxy:v0.15.0")
	d.press("esc", "esc", "g")

	d.press("a")
	d.await("press 1: go on without")
	d.press("1")
	d.await("on 2 nodes and AWX", "enter run")
	d.press("enter", "y")
	d.await("test is applied", "╭ awx", "✓ Ping AWX")
	d.press("esc")
	d.await("app ● digest", "redis • moved")
	d.expectNo("Press a to apply")
	d.press("p")
	d.await("Nothing to pin")
	d.expectNo("enter write")
	d.press("esc", "P")
	d.await("update AWX's pins · 1 image", "- redis_image_version:", "enter write")
}

func TestAWXsDoctorPasswordAndExport(t *testing.T) {
	d, _, dir := startAWX(t, false)
	login, err := d.model.reloader.env.Session.AWXLogin(t.Context(), "test", "")
	if err != nil {
		t.Fatal(err)
	}
	d.press("W")
	d.expect("The password of awx/awx on test", "(y/N)")
	d.press("enter")
	d.expectNo("AWX password")
	d.press("W", "y")
	d.await("User admin", "Password "+login.Password)
	d.press("esc")
	d.expectNo(login.Password)
	d.await("d doctor")
	d.press("d")
	d.await("AWX doctor", "postgres_image_version is ignored", "fix:")
	d.press("esc", "E", "gitops", "enter")
	d.await("Wrote 3 files")
	d.expectPins(filepath.Join(dir, "gitops", "operator.yaml"), 2)
	d.press("esc", "esc", "k")
	d.await("stage has no AWX", "operator_version:")
}

func TestReadOnlyShowsThePinsAndWritesNothing(t *testing.T) {
	d, file, dir := startAWX(t, true)
	d.press("p")
	d.await("▲ k3deck is in read-only mode", "- image_version: 24.6.1")
	d.press("enter", "y", "esc", "E", "gitops", "enter")
	d.await("✗ error k3deck is in read-only mode")
	d.expectPins(file, 0)
	if written, err := os.ReadDir(dir); err != nil || len(written) > 0 {
		t.Errorf("the export left %v (%v)", written, err)
	}
}
