//go:build lab

package lab

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// terminal is k3deck's UI in a tmux server of the test's own.
type terminal struct {
	t      *testing.T
	socket string
}

func (p project) openUI(t *testing.T, args ...string) terminal {
	t.Helper()
	return p.openUIAt(t, 120, 40, args...)
}

func (p project) openUIAt(t *testing.T, width, height int, args ...string) terminal {
	t.Helper()
	term := terminal{t, filepath.Join(t.TempDir(), "tmux")}
	k3deck := p.command(t, args...)
	server := term.command(append([]string{"-u", "-f", "/dev/null", "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "--", "env"}, k3deck.Args...)...)
	server.Dir, server.Env = k3deck.Dir, k3deck.Env
	if r := execute(t, server); r.status != 0 {
		t.Fatal(r)
	}
	t.Cleanup(func() { _ = term.command("kill-server").Run() }) // it may have ended with k3deck
	return term
}

func (term terminal) command(args ...string) *exec.Cmd {
	return exec.Command("tmux", append([]string{"-S", term.socket}, args...)...)
}

func (term terminal) press(keys ...string) terminal {
	term.t.Helper()
	if r := execute(term.t, term.command(append([]string{"send-keys"}, keys...)...)); r.status != 0 {
		term.t.Fatal(r)
	}
	return term
}

// see waits until the screen shows all the texts at once.
func (term terminal) see(texts ...string) terminal {
	term.t.Helper()
	eventually(term.t, 3*time.Minute, "the screen to show "+strings.Join(texts, " and "), func() error {
		screen := execute(term.t, term.command("capture-pane", "-p")).String()
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return errors.New(screen)
			}
		}
		return nil
	})
	return term
}

func TestInstallByKeys(t *testing.T) {
	reset(t, 3)
	p := newProject(t)
	ui := p.openUI(t).see("○ bare", "node3  ○ Not installed", "via ubuntu@"+bastionAddress)

	ui.press("a").see("steps on 3 nodes", "+ net.ipv4.ip_forward = 1")
	ui.press("Enter").see("Go ahead? (y/N)").press("n").see("enter run")
	expectClean(t, "node1")

	ui.press("Enter").see("Go ahead? (y/N)").press("y")
	ui.see("▸ Found the cluster", "node2", "node3", "○ Join as an agent")
	ui.see("21/21 steps", "K kubeconfig")
	ui.press("Enter").see("✓ Wait until the node is Ready").press("g").see("verified").press("Escape").see("21/21 steps")
	ui.press("K").see(".kubeconfigs/dev.yaml")
	expectReady(t, p.kubeconfigFile(), "node1", "node2", "node3")
	expectPodRuns(t, p.kubeconfigFile(), "node2")

	ui.press("Escape").see("21/21 steps").press("Escape").see("● 3/3")
	kubectl(t, p.kubeconfigFile(), "cordon", "node3")
	ui.see("Cordoned")
	ui.press("a").see("nothing to do")
}
