package app

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
)

func TestExecKeepsEachNodesOutput(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "j", " ", "j", " ", "e", "enter")
	d.expect("as root on dev-worker-01, dev-worker-02")
	d.press("uname", "enter")
	d.await("exec dev: 2 steps on 2 nodes", "enter run")
	d.expectNoRun()
	d.press("enter")
	d.expect("Effect Run as root: uname", "(y/N)")
	d.press("y")
	d.await("steps done")
	d.expect("Linux dev-worker-01", "Linux dev-worker-02")
	d.expectNo("dev-master-01")
}

func TestExecWithNoMarksTakesOnlyTheSelectedNode(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "e", "cat /missing", "enter")
	d.await("1 step on 1 node", "enter run")
	d.press("enter", "y")
	d.await("✗ failed", "No such file or directory", "exit status 1")
}

func TestPastedLinesAreNotJoinedIntoOneCommand(t *testing.T) {
	d := startDemo(t, fast)
	d.press("enter", "e")
	d.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("echo one\recho two"), Paste: true})
	d.expect("several lines")
	d.expectNo("echo one")
}

func TestLogsOfMarkedNodes(t *testing.T) {
	d := startDemo(t, fast)
	d.press("j", "enter", " ", "j", " ", "l")
	d.await("prod › logs", "following", "prod-master-02 |")
	d.press("&", "master-01", "enter")
	d.await("prod-master-01 |")
	d.expectNo("prod-master-02 |")
	d.press("esc", "esc")
	d.expect("2 marked")
}

func TestAnUnreachableNodeSaysWhyItHasNoLogsOrShell(t *testing.T) {
	d := startDemo(t, fast)
	d.press("G", "enter", "G", "l")
	d.await("test › logs", "error test-worker-03", "ended")
	d.press("esc", "s")
	d.await("shell on test-worker-03", "error test-worker-03")
	d.press("esc")
	d.expect("Clusters")
}

// editable is a cluster, dev, whose hosts file a test rewrites.
type editable struct {
	*driver
	file string
	port int
}

func startEditable(t *testing.T, more string) editable {
	isolate(t)
	e := editable{port: closingPort(t)}
	options := writeInventory(t, map[string]string{"dev": e.hosts(more)})
	e.driver, e.file = start(t, ops.Open, ops.Options{Inventory: options}), filepath.Join(options.Dir, "inventory", "dev", "hosts.yaml")
	return e
}

func (e editable) hosts(more string) string {
	return fmt.Sprintf("all:\n  vars: {ansible_host: 127.0.0.1, ansible_port: %d, k3s_version: v1.33.4+k3s1, zone: a}\nmasters:\n  hosts:\n%s", e.port, more)
}

func (e editable) edit(more string) {
	if err := os.WriteFile(e.file, []byte(e.hosts(more)), 0o600); err != nil {
		e.t.Fatal(err)
	}
}

func TestVariablesShowTheirSourcesAndFollowTheFiles(t *testing.T) {
	d := startEditable(t, "    one: {zone: b, k3s_token: open-sesame}\n")
	d.press("V")
	d.await(`zone "b" inventory/dev/hosts.yaml:5`, "k3s_token")
	d.expectNo("open-sesame")
	d.press("/", "zone", "enter")
	d.expectNo("k3s_token")
	d.press("enter")
	d.expect(`zone = "b"`, "set at inventory/dev/hosts.yaml:5", "overrides inventory/dev/hosts.yaml:2", `"a"`)
	d.edit("    one: {zone: [1, c]}\n")
	d.await(`zone = [1,"c"]`, "inventory reloaded")
}

func TestLintFollowsTheFiles(t *testing.T) {
	d := startEditable(t, "    one: {k3s_server_arg: x}\n")
	d.press("L")
	d.await("warning", "hosts.yaml:5", "k3s_server_arg")
	d.edit("    one:\n")
	d.await("No findings")
}

func TestAClusterBreaksAndIsMended(t *testing.T) {
	d := startEditable(t, "    one:\n    two:\n")
	d.press("j", " ")
	d.expect("1 marked")
	d.edit("    one:\n    two:\n    three:\n")
	d.await("three ✗ Unreachable", "1 marked")
	d.edit("\tone:\n")
	d.await("dev ✗ broken", "hosts.yaml:5", "reloaded, with errors")
	d.expectNo("a apply")
	d.edit("    four:\n")
	d.await("four ✗ Unreachable", "a apply")
	d.expectNo("marked")
}
