package guide

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// install is what follows the user's yes to the files.
type install struct {
	writing bool
	written screen.Loader[ops.ApplyRequest]
	// request names a cluster once the files are there.
	request ops.ApplyRequest
	// planned is the newest plan, which is made in the background.
	planned    atomic.Pointer[ops.Plan]
	run        *live.Run
	kubeconfig screen.Loader[report.Kubeconfig]
}

func (m *Model) running() bool { return m.run != nil && !m.run.Progress.State.Ended() }

func (m *Model) followInstall(msg tea.Msg) screen.Next {
	m.kubeconfig.Update(msg)
	if m.written.Update(msg) {
		if m.writing, m.pager = false, (widget.Pager{}); m.written.Err != nil {
			return screen.Next{}
		}
		m.request, m.step = m.written.Value, installStep
		news := screen.ReloadedMsg{Clusters: m.env.Session.Clusters(), Written: m.request.Cluster}
		return screen.Next{Open: m.planScreen(), Cmd: func() tea.Msg { return news }}
	}
	if m.step != installStep {
		return screen.Next{}
	}
	planned := m.planned.Load()
	done := planned != nil && len(planned.Report().Steps) == 0 && len(m.planErrors()) == 0
	switch msg := msg.(type) {
	case live.StartedMsg:
		if msg.Plan == planned && msg.Run != nil {
			m.run = msg.Run
		}
	case live.EndedMsg:
		done = msg.Run == m.run && m.run.Progress.State == report.Done
	}
	if !done {
		return screen.Next{}
	}
	m.step, m.pager = doneStep, widget.Pager{}
	return screen.Next{Cmd: m.fetchKubeconfig()}
}

// fetchKubeconfig leaves that of a cluster which only got more nodes.
func (m *Model) fetchKubeconfig() tea.Cmd {
	if m.addTo != "" {
		return nil
	}
	request := ops.KubeconfigRequest{Cluster: m.request.Cluster}
	return m.kubeconfig.Load(m.env.Ctx, func(ctx context.Context) (report.Kubeconfig, error) { return m.env.Session.Kubeconfig(ctx, request) })
}

func (m *Model) planScreen() screen.Screen {
	planner := plan.Choosing(m.request, func(ctx context.Context, request ops.ApplyRequest) (*ops.Plan, error) {
		planned, err := m.env.Session.PlanApply(ctx, request)
		if err == nil && ctx.Err() == nil {
			m.planned.Store(planned)
		}
		return planned, err
	})
	request := plan.Request{Cluster: m.request.Cluster, Operation: "apply", Limit: m.request.Limit, Plan: planner}
	return &underTrail{Screen: plan.New(m.env, m.tracker, request), guide: m}
}

// planErrors is what blocks the newest plan.
func (m *Model) planErrors() []report.Finding {
	planned := m.planned.Load()
	if planned == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(planned.Report().Findings), func(f report.Finding) bool { return f.Severity != report.Error })
}

func (m *Model) runScreen() screen.Screen {
	run := plan.LiveRun(m.env, m.tracker, m.run)
	if m.step == doneStep {
		return run
	}
	return &underTrail{Screen: run, guide: m, isRun: true}
}

// underTrail is the ordinary plan or run screen as a step of the guide. It makes way for the last page.
type underTrail struct {
	screen.Screen
	guide *Model
	isRun bool
}

func (u *underTrail) Update(msg tea.Msg) screen.Next {
	next := u.Screen.Update(msg)
	if next.Close && next.Open != nil { // the plan has become a run
		next.Open = &underTrail{Screen: next.Open, guide: u.guide, isRun: true}
	}
	next.Close = next.Close || u.guide.step == doneStep
	return next
}

func (u *underTrail) Selection() []string {
	if copier, ok := u.Screen.(screen.Copier); ok {
		return copier.Selection()
	}
	return nil
}

func (u *underTrail) View(width, height int) []string {
	hint := ""
	if u.isRun && !u.guide.running() || !u.isRun && len(u.guide.planErrors()) > 0 {
		hint = u.guide.env.Look.Accent("esc for what to do next")
	}
	return append([]string{u.guide.trail(hint, width)}, u.Screen.View(width, height-1)...)
}

func (m *Model) command(words string) string {
	if m.env.Session.Simulated() {
		words = "demo " + words
	}
	return strings.TrimSpace("k3deck " + words)
}

// installLines is seen when the plan or the run was left before it had succeeded.
func (m *Model) installLines(width int) []string {
	look, cluster := m.env.Look, m.request.Cluster
	lines := widget.Hang(look.Good(look.Glyphs.Done)+" ", "The inventory is written, in "+m.files.Value.Report().Dir, widget.Plain, width)
	ways := [][]string{{"enter", "plan again, and go on from where the hosts are"}, {"v", "look at the run and each node's log"}, {"esc", "leave for the first screen; to install there, press a"}}
	switch {
	case m.run == nil:
		lines, ways = append(lines, look.Muted(look.Glyphs.Pending)+" No host has been changed."), slices.Delete(ways, 1, 2)
		ways[0][1] = "see the plan again, and install"
	case m.running():
		lines, ways = append(lines, look.Accent(look.Glyphs.Running)+" The install is going on."), ways[1:]
		ways[1][1] = "leave for the first screen; the run goes on"
	default:
		lines = append(lines, look.Entry("", m.run.Progress.State, "The install did not finish: "+m.run.Progress.Text, width)...)
	}
	lines = append(lines, widget.Findings(look, m.planErrors(), nil, width)...)
	for _, way := range ways {
		way[0] = "  " + look.Accent(way[0])
	}
	later := "To change an answer now, edit the files in another window; k3deck reads them again by itself. After a quit, go on with `" + m.command("apply "+cluster) + "` in that folder."
	return widget.Paragraphs(lines, widget.Columns(look, ways, width), widget.Hang("", later, look.Muted, width))
}

func (m *Model) doneLines(width int) []string {
	look, shown := m.env.Look, m.files.Value.Report()
	done := look.Good(look.Glyphs.Done) + " "
	var lines []string
	if m.run != nil && m.run.Progress.State == report.Done {
		text := shown.Cluster + " is applied: " + m.run.Progress.Text + "."
		if m.request.Prove {
			text += " It has run a test pod."
		}
		lines = widget.Hang(done, text, widget.Plain, width)
	} else { // the plan made way at once, so its findings were not seen
		lines = slices.Concat(widget.Hang(done, shown.Cluster+" is as the inventory says; nothing had to change.", widget.Plain, width),
			widget.Findings(look, m.planned.Load().Report().Findings, nil, width))
	}
	switch {
	case m.addTo != "":
		var names []string
		for _, node := range shown.Nodes {
			names = append(names, node.Name)
		}
		return widget.Paragraphs(lines, widget.Wrap("New in the cluster: "+widget.Names(names)+". Your kubeconfig stays good.", width))
	case !m.kubeconfig.Loaded:
		return append(lines, look.Muted(look.Glyphs.Waiting+" Fetching the kubeconfig."))
	case m.kubeconfig.Err != nil:
		return widget.Paragraphs(lines, page.Error(look, m.kubeconfig.Err)(width), []string{"Press ctrl+r to fetch the kubeconfig again, or K on the first screen."})
	}
	steps := widget.NextSteps(m.kubeconfig.Value, m.command)
	for _, step := range steps {
		step[0], step[1] = "  "+step[0], look.Muted(step[1])
	}
	return widget.Paragraphs(append(lines, widget.Kubeconfig(look, m.kubeconfig.Value, width)...),
		append(widget.Hang("", "Next, in "+shown.Dir+":", look.Strong, width), widget.Columns(look, steps, width)...))
}
