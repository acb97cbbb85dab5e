package guide

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type keyMap struct {
	add, next, write, plan, finish, back, leave      key.Binding
	pick, remove, replace, viewRun, again, startOver key.Binding
}

func (m *Model) keys() keyMap {
	onHosts, current := m.step == hostsStep, m.current()
	adding := current.id == newHostsID && m.newHosts != ""
	reviewing := m.step == filesStep && !m.writing
	answering := m.asking() || reviewing
	stuck := m.step == clusterStep && m.suggestionsBlock()
	// With no inventory there is nothing behind the first step.
	first := m.place(m.step) == 0 && len(m.clusters) == 0
	return keyMap{
		add:       widget.When(adding, widget.Bind("add the hosts", "enter")),
		next:      widget.When(m.asking() && !adding && !stuck, widget.Bind("next step", "enter")),
		write:     widget.When(reviewing && m.files.Value != nil && m.files.Value.Refusal() == nil, widget.Bind("write the files", "enter")),
		plan:      widget.When(m.step == installStep && !m.running(), widget.Bind("plan again", "enter")),
		finish:    widget.When(m.step == doneStep, widget.Bind("open the cluster", "enter")),
		back:      widget.When(answering && !first, screen.Back()),
		leave:     widget.When(m.step == installStep || m.step == doneStep, widget.Bind("leave the guide", "esc")),
		pick:      widget.When(onHosts && len(m.aliases) > 0, widget.Bind("ssh_config", "ctrl+o")),
		remove:    widget.When(current.host != "", widget.Bind("remove", "x", "delete")),
		replace:   widget.When(reviewing && m.offersToReplace(), widget.Bind("replace files", "R")),
		viewRun:   widget.When(m.run != nil, widget.Bind("view run", "v")),
		again:     widget.When(onHosts && len(m.given.Hosts) > 0 || m.step == clusterStep || reviewing || m.step == doneStep && m.kubeconfig.Err != nil, widget.Bind("try again", "ctrl+r")),
		startOver: widget.When(answering, widget.Bind("start over", "ctrl+n")),
	}
}

func (m *Model) Keys() []key.Binding {
	k, f := m.keys(), m.form.keys(m.fields())
	scrolling := m.pager.Keys()
	return slices.Concat([]key.Binding{k.add, k.next, k.write, k.plan, k.finish, k.replace, k.back, k.leave, k.remove, f.nextChoice, f.next, k.viewRun},
		scrolling[:1], []key.Binding{k.pick, k.again, k.startOver, f.previousChoice, f.previous, f.erase}, scrolling[1:])
}
