package app

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/awx"
	"github.com/k3deck/k3deck/tui/internal/screen/flux"
	"github.com/k3deck/k3deck/tui/internal/screen/release"
	"github.com/k3deck/k3deck/tui/internal/screen/seal"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func TestTheKeyTableInTheDocsIsTrue(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/ui.md")
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	add := func(view string, bindings []key.Binding, except ...key.Binding) {
		for _, binding := range bindings {
			if !slices.ContainsFunc(except, func(b key.Binding) bool { return b.Help() == binding.Help() }) {
				rows = append(rows, fmt.Sprintf("| %s | `%s` | %s |", view, strings.ReplaceAll(binding.Help().Key, " ", "` `"), binding.Help().Desc))
			}
		}
	}
	d := startDemo(t, slow)
	global, moving := d.model.keys(), widget.NewMotion().Keys()
	filtering := new(widget.Filter).Keys()
	add("Everywhere", []key.Binding{global.palette, global.copy, global.offer, global.help, global.quit, global.interrupt, global.suspend})
	add("Lists and texts", moving)
	searching, sorting := new(widget.Reader).Keys()[:5], []key.Binding{new(widget.Table).SortKey()}
	add("Lists", slices.Concat(filtering, sorting))
	add("Logs, plans and pages", searching)
	shared := slices.Concat(moving, filtering, sorting, searching)
	addFront := func(d *driver, except ...key.Binding) {
		add(d.model.front().Info().Name, d.model.front().Keys(), slices.Concat(shared, except)...)
	}

	clusters := d.model.front().Keys()
	addFront(d)
	for _, tab := range []string{"1", "2", "3", "4", "5"} {
		d.press(tab)
		addFront(d, clusters...)
	}
	add("Release", release.New(screen.Env{}, d.model.tracker, "", "").Keys(), shared...)
	add("Pin", awx.Pin(screen.Env{}, "", false, nil).Keys(), shared...)
	add("Deploy key", flux.DeployKey(screen.Env{}, "").Keys())
	add("Seal", seal.New(screen.Env{}, "").Keys())
	for _, opens := range []string{"l", "V", "m", "U", "S", "C", "d", "O"} {
		d.press("1", opens)
		addFront(d)
		d.press("esc")
	}
	d.press(":")
	addFront(d)
	d.press("plan", "enter")
	addFront(d)
	d.press("esc", "e")
	addFront(d)
	d.press("esc", "a")
	d.await("enter run")
	addFront(d)
	d.press("enter")
	addFront(d)
	d.press("y")
	d.await("enter zoom")
	addFront(d)
	for _, opens := range []string{"enter", "?", "q"} {
		d.press(opens)
		addFront(d)
	}
	addFront(startWithNoInventory(t))
	guide := startGuide(t)
	addFront(guide)
	guide.press("ctrl+o")
	addFront(guide)

	if table := "| View | Keys | Action |\n|---|---|---|\n" + strings.Join(rows, "\n") + "\n\n"; !strings.Contains(string(docs), table) {
		t.Errorf("docs/ui.md should have this table:\n%s", table)
	}
}
