package app

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/operation"
)

// command runs what the palette finds first.
func (d *driver) command(typed string) { d.press(":", typed, "enter") }

func (d *driver) clipboard() string {
	d.t.Helper()
	d.until("a copy", func() bool { return len(d.copied) > 0 })
	return <-d.copied
}

func TestThePaletteGoesToClustersAndViews(t *testing.T) {
	d := startDemo(t, fast)
	d.command("stg")
	d.expect("k3deck stage")
	d.command("nodes")
	d.command("logs")
	d.await("stage › logs")
	d.command("prod")
	d.expect("› prod", "prod-master-01", "[1 Nodes]")
	d.command("helm list")
	d.expect("[3 Add-ons]")
	d.press(":", "drain")
	d.expect("node drain…", "1 then r")
	d.press("zzz", "enter")
	d.expect("No cluster, view or operation")
	d.press("esc")
	d.command("q")
	d.until("the end", func() bool { return d.quit })
}

func TestThePaletteIsForTheClusterOnShow(t *testing.T) {
	d := startDemo(t, fast)
	d.press("O", "/", "stage", "enter")
	d.await("stage › overview")
	d.command("snapshot list")
	d.await("stage › snapshots")
}

func TestEveryOperationOpensAndNoneRunsUnconfirmed(t *testing.T) {
	d := startDemo(t, fast)
	commands := d.model.top().(screen.Commander).Commands()
	for _, op := range operation.All() {
		i := slices.IndexFunc(commands, func(c screen.Command) bool { return strings.TrimSuffix(c.Name, "…") == op.Name })
		if i < 0 || op.Action+op.Tab != "" && commands[i].Key == "" {
			t.Fatalf("%s names a tab or a binding that is not there", op.Name)
		}
		d.command("stage")
		d.command("Clusters")
		before := d.screen()
		if d.command(commands[i].Name); d.screen() == before && op.Tab == "" {
			t.Errorf("%s opens nothing", op.Name)
		}
		if op.Form != nil {
			d.expect("╭ "+op.Name, "esc cancel")
		}
		for len(d.model.dialogs) > 0 || d.model.front().Info().Typing {
			d.press("esc")
		}
		d.expectNoRun()
	}
}

func TestOptionsReachThePlan(t *testing.T) {
	d := startDemo(t, fast)
	d.command("plan")
	d.press("k4s", "enter")
	d.expect(`"k4s" is no stage`)
	d.press("ctrl+u", "prepare", "tab", "workers", "enter")
	d.await("enter run", "Limited to workers", "--only prepare")
	d.expectNo("dev-master-01")
	d.expectNo("Install k3s")
	d.press("enter")
	d.expect("Chosen --only prepare", "Go ahead?")
	d.press("esc")

	d.command("stage")
	d.command("node drain")
	d.press("enter")
	d.expect("This is needed")
	d.press("workers", "tab", "200%")
	d.expect("give a number above 0, or a share")
	d.press("ctrl+u", "2", "tab", "soon", "enter")
	d.expect("give a time above 0")
	d.press("ctrl+u", "90s", "enter")
	d.await("--batch 2, --drain-timeout 90s")
	d.expectNoRun()
}

func TestANamedSnapshotIsCopiedAndRestoredFromItsFile(t *testing.T) {
	d, file := startDemo(t, fast), filepath.Join(t.TempDir(), "saved.tar")
	d.command("stage")
	d.command("snapshot save")
	d.press("before-lunch", "tab", "tab", file, "enter")
	d.await("enter run")
	d.press("enter", "y")
	d.await("o outcome")
	d.command("snapshot list")
	d.await("before-lunch")
	d.command("snapshot restore")
	d.press("tab", file, "enter")
	d.await("enter run", "saved.tar")
}

func TestFormsReadAndWriteFiles(t *testing.T) {
	d, dir := startDemo(t, fast), t.TempDir()
	config, manifest := filepath.Join(dir, "config"), filepath.Join(dir, "awx.yaml")
	for _, cluster := range []string{"prod", "stage"} {
		d.command(cluster)
		d.command("kubeconfig…")
		d.press(" ", "tab", config, "enter")
		d.until("the kubeconfig", func() bool { return !d.shows("Fetching") })
	}
	if merged, _ := os.ReadFile(config); !strings.Contains(string(merged), "name: prod") || !strings.Contains(string(merged), "name: stage") {
		t.Errorf("the merged file lacks a cluster:\n%s", d.screen())
	}
	object := "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata: {name: mine, namespace: awx}\nspec: {redis_image: example.com/cache, redis_image_version: latest}\n"
	if err := os.WriteFile(manifest, []byte(object), 0o600); err != nil {
		t.Fatal(err)
	}
	d.command("awx check")
	d.press(manifest, "tab", "ctrl+u", "tab", "awx@2.19.1", "up", "up", "up", "up", " ", "enter")
	d.await("example.com/cache:latest")
	d.command("inventory hosts")
	d.press("dev-w*", "enter")
	d.await("dev-worker-02")
	d.expectNo("dev-master-01")
}

func TestSortRangeAndCopy(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "o", "o")
	d.expect("NODE ↓", "› dev-master-01")
	d.press("g", " ", "j", "ctrl+@", "o")
	d.await("2 marked", "STATE ↑")
	d.press("y")
	d.expect("copied 2 lines")
	if text := d.clipboard(); strings.Count(text, "dev-worker-0") != 2 || strings.ContainsRune(text, '\x1b') {
		t.Errorf("copied %q", text)
	}
	d.press("?", "/", "quit", "enter")
	d.expect("match 1 of 2")
	d.press("n", "y")
	d.expect("match 2 of 2")
	if text := d.clipboard(); !strings.Contains(text, "ctrl+space") || !strings.Contains(text, "also while typing") {
		t.Errorf("copied %q", text)
	}
	d.press("esc")
	d.expect("dev › help")
}

type longText struct{ screen.Screen }

func (longText) Selection() []string {
	return append(slices.Repeat([]string{strings.Repeat("x", 999)}, 100), "newest")
}

func TestALongCopyKeepsItsEnd(t *testing.T) {
	if text, what := selection(longText{}); len(text) > mostCopied || !strings.HasSuffix(text, "\nnewest") || what != "the last 74 lines" {
		t.Errorf("%d bytes, called %q", len(text), what)
	}
}
