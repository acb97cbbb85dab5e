package app

import (
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
)

const reverseVideo, defaultAccent, productionAccent = "\x1b[7m", "38;5;32m", "38;5;163m"

func TestEveryScreenOfProductionLooksDifferent(t *testing.T) {
	d := startDemo(t, fast)
	expect := func(production bool) {
		t.Helper()
		frame := d.model.View()
		top, _, _ := strings.Cut(frame, "\n")
		if strings.Contains(top, reverseVideo+" PRODUCTION ") != production ||
			strings.Contains(frame, productionAccent) != production || strings.Contains(frame, defaultAccent) == production {
			t.Errorf("production is %t, in %q", production, frame)
		}
	}
	expect(false)
	d.press("j")
	for _, opens := range []string{"?", "S", "C", "a", "enter"} {
		d.press(opens)
		expect(true)
		d.press("esc")
	}
	d.press("j")
	expect(false)
}

func TestAClustersBadThemeIsToldAndStillMarksIt(t *testing.T) {
	isolate(t)
	t.Setenv("K3DECK_DEMO_SPEED", fast)
	d := start(t, ops.OpenDemo, ops.Options{Inventory: inventory.Options{ExtraVars: []string{"k3deck_theme=prodution"}}})
	d.await("k3deck_theme of dev")
	d.press("enter")
	if frame := d.model.View(); !strings.Contains(frame, reverseVideo) || len(d.model.dialogs) > 0 {
		t.Errorf("no bar, or still a dialog, in %q", frame)
	}
}

func TestNoSuspendingDuringARun(t *testing.T) {
	d := startDemo(t, slow)
	d.press("a")
	d.await("enter run")
	d.press("enter", "y")
	d.await("enter zoom")
	d.press("ctrl+z")
	d.await("would freeze the run")
}
