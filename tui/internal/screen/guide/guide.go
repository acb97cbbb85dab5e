// Package guide is the guided install: from hosts that answer SSH to an inventory, a cluster and its kubeconfig.
package guide

import (
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// step is a page, named as in the trail and in the saved answers.
type step string

const (
	startStep   step = "Start"
	hostsStep   step = "Hosts"
	clusterStep step = "Cluster"
	addonsStep  step = "Add-ons"
	filesStep   step = "Files"
	installStep step = "Install"
	doneStep    step = "Done"
)

// How long the keyboard must rest before a host may ask a question: in the middle of a text, and otherwise.
const (
	restWhileTyping = 4 * time.Second
	restBetween     = 700 * time.Millisecond
)

// Model is the screen.
type Model struct {
	env     screen.Env
	tracker *live.Tracker
	hush    screen.Hush
	// clusters is the inventory as the guide found it.
	clusters []report.Cluster
	aliases  []string
	aliasErr error

	typed
	saved report.InitAnswers
	// problems is what is wrong with each field, by its ID.
	problems map[string]string
	// notice stays until the next key.
	notice string

	step step
	// goal is where the guide goes by itself, as fast as each step is ready.
	goal   step
	form   form
	pager  widget.Pager
	probes probes

	suggested screen.Loader[report.InitSuggestions]
	files     screen.Loader[*ops.InitPlan]
	install
}

// Key opens the screen.
func Key() key.Binding { return widget.Bind("add a cluster or nodes", "I") }

// New returns the screen, with the answers that were left in this folder.
func New(env screen.Env, tracker *live.Tracker) *Model {
	m := &Model{env: env, tracker: tracker, clusters: env.Session.Clusters()}
	m.step = m.steps()[0]
	return m
}

func (m *Model) Init() tea.Cmd {
	m.aliases, m.aliasErr = m.env.Session.SSHHosts()
	saved, err := m.env.Session.SavedAnswers()
	m.restore(saved)
	cmd := m.show(m.steps()[0])
	if m.goal = m.step; err != nil {
		m.notice = err.Error()
	} else if len(saved.Hosts) > 0 || saved.User+saved.Key+saved.Jump != "" {
		m.notice = "Your answers are back, all but passwords. Press ctrl+n to start over."
		// A cluster of that name may have appeared since, so adding to it is chosen anew.
		if at := m.place(step(saved.Page)); at >= 0 && at <= m.place(filesStep) && m.addTo == "" {
			m.goal = step(saved.Page)
		}
	}
	m.saved = m.toSave()
	return tea.Batch(cmd, m.advance())
}

// steps is the trail.
func (m *Model) steps() []step {
	steps := []step{startStep, hostsStep, clusterStep, addonsStep, filesStep, installStep, doneStep}
	return slices.DeleteFunc(steps, func(s step) bool {
		return s == startStep && len(m.clusters) == 0 || s == addonsStep && m.addTo != ""
	})
}

func (m *Model) place(s step) int { return slices.Index(m.steps(), s) }

// asking reports whether the step is a form.
func (m *Model) asking() bool { return m.place(m.step) < m.place(filesStep) }

// show turns to a step, and starts what it needs.
func (m *Model) show(s step) tea.Cmd {
	forward := m.place(s) > m.place(m.step)
	if m.step == clusterStep && !forward {
		m.suggested.Cancel()
	}
	m.files.Cancel()
	m.step, m.form, m.pager, m.given.Overwrite = s, form{}, widget.Pager{}, false
	m.check()
	switch s {
	case startStep:
		m.form.cursor = max(0, slices.IndexFunc(m.fields(), func(f field) bool { return f.id == m.addTo }))
		m.choose(m.current().id)
	case hostsStep:
		return m.probe(stale)
	case clusterStep:
		if forward {
			return m.suggest()
		}
	case filesStep:
		return m.planFiles()
	}
	return nil
}

// advance goes toward the goal, and gives it up at a step that needs the user.
func (m *Model) advance() tea.Cmd {
	var cmds []tea.Cmd
	for m.asking() && m.place(m.step) < m.place(m.goal) && !m.busy() {
		if at := m.obstacle(); at >= 0 {
			m.form.bringIntoSight(at, m.fields()[at].host == "")
			m.goal = m.step
		} else if m.step == clusterStep && m.suggestionsBlock() {
			m.goal = m.step
		} else {
			cmds = append(cmds, m.show(m.steps()[m.place(m.step)+1]))
		}
	}
	return tea.Batch(cmds...)
}

func (m *Model) busy() bool {
	return m.step == hostsStep && m.probes.count(m.given.Hosts, checking) > 0 || m.step == clusterStep && !m.suggested.Loaded
}

// obstacle is the first field that keeps the user on this step, or -1.
func (m *Model) obstacle() int {
	if m.step == hostsStep && len(m.given.Hosts) == 0 {
		return 0
	}
	return slices.IndexFunc(m.fields(), func(f field) bool { return m.problemOf(f) != "" || f.host != "" && failed(m.probes[f.host]) })
}

func (m *Model) fields() []field {
	switch m.step {
	case startStep:
		return m.startFields()
	case hostsStep:
		return m.hostFields()
	case clusterStep:
		return m.clusterFields()
	case addonsStep:
		return m.addonFields()
	}
	return nil
}

func (m *Model) current() field { return m.form.current(m.fields()) }

func (m *Model) Info() screen.Info {
	info := screen.Info{Name: "Guide", Cluster: m.addTo, Title: "set up a cluster", Typing: m.current().text != nil}
	if m.addTo != "" {
		info.Title = "add nodes"
	}
	if m.request.Cluster != "" {
		info.Cluster = m.request.Cluster
	}
	return info
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	var next screen.Next
	if press, ok := msg.(tea.KeyMsg); ok {
		m.notice, m.goal = "", m.step
		m.hush.For(restBetween)
		next = m.press(press)
		m.check()
	} else {
		for _, p := range m.probes {
			p.Update(msg)
		}
		m.suggested.Update(msg)
		m.files.Update(msg)
		next = m.followInstall(msg)
	}
	next.Cmd = tea.Batch(next.Cmd, m.advance())
	m.save()
	return next
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.add):
		return screen.Next{Cmd: m.addTyped()}
	case key.Matches(msg, keys.next):
		return screen.Next{Cmd: m.next()}
	case key.Matches(msg, keys.back):
		return m.back()
	case key.Matches(msg, keys.pick):
		return screen.Next{Dialog: newPicker(m)}
	case key.Matches(msg, keys.remove):
		m.removeHost(m.current().host)
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.again()}
	case key.Matches(msg, keys.startOver):
		return screen.Next{Dialog: m.confirmStartOver()}
	case key.Matches(msg, keys.replace):
		m.given.Overwrite = true
		return screen.Next{Cmd: m.planFiles()}
	case key.Matches(msg, keys.write):
		return screen.Next{Dialog: m.confirmWrite()}
	case key.Matches(msg, keys.plan):
		return screen.Next{Open: m.planScreen()}
	case key.Matches(msg, keys.viewRun):
		return screen.Next{Open: m.runScreen()}
	case key.Matches(msg, keys.finish, keys.leave):
		return screen.Next{Close: true}
	case len(m.fields()) > 0:
		return screen.Next{Cmd: m.edit(msg)}
	default:
		m.pager.Press(msg)
	}
	return screen.Next{}
}

// edit gives a key to the form. Hosts are probed when a field is left, not at every letter.
func (m *Model) edit(msg tea.KeyMsg) tea.Cmd {
	before := m.current()
	if before.id == newHostsID && msg.Paste {
		return m.pasteHosts(string(msg.Runes))
	}
	m.notice = m.form.press(msg, m.fields())
	switch now := m.current(); {
	case m.step == startStep:
		m.choose(now.id)
	case now.id == before.id && now.text != nil:
		m.hush.For(restWhileTyping)
	case m.step == hostsStep:
		return m.addTyped()
	}
	return nil
}

// choose forgets the count of servers, which means another thing for a cluster that exists.
func (m *Model) choose(cluster string) {
	if cluster != m.addTo {
		m.addTo, m.given.Servers = cluster, 0
	}
}

func (m *Model) next() tea.Cmd {
	m.goal = m.steps()[m.place(m.step)+1]
	if m.step != hostsStep {
		return nil
	}
	m.addHosts()
	return m.probe(failed)
}

func (m *Model) back() screen.Next {
	if at := m.place(m.step); at > 0 {
		m.goal = m.steps()[at-1]
		return screen.Next{Cmd: m.show(m.goal)}
	}
	m.probes.keepOnly(nil)
	return screen.Next{Close: true}
}

func (m *Model) again() tea.Cmd {
	switch m.step {
	case hostsStep:
		return m.probe(always)
	case clusterStep:
		return m.suggest()
	case filesStep:
		return m.planFiles()
	}
	return m.fetchKubeconfig()
}

func (m *Model) confirmStartOver() screen.Screen {
	return &dialog.Confirm{
		Look: m.env.Look, Title: "Start over",
		Body: func(width int) []string {
			return widget.Wrap("Your answers are forgotten. No host and no inventory is changed.", width)
		},
		Then: func(string) screen.Next {
			m.probes.keepOnly(nil)
			m.suggested.Cancel()
			m.typed, m.goal = typed{}, m.steps()[0]
			cmd := m.show(m.goal)
			m.save()
			return screen.Next{Cmd: cmd}
		},
	}
}
