package run

import (
	"cmp"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// zoom is one node's log.
type zoom struct {
	env      screen.Env
	progress *report.Progress
	node     *report.NodeProgress
	pager    widget.Reader
	filter   widget.Filter

	// lines is the drawn log, kept because a long one is slow to wrap.
	lines []string
	drawn drawnFor
}

type drawnFor struct {
	width, entries int
	filter         string
}

func newZoom(env screen.Env, progress *report.Progress, node *report.NodeProgress) *zoom {
	return &zoom{env: env, progress: progress, node: node, pager: widget.Reader{Pager: widget.Pager{Tail: true}}, filter: widget.Filter{Key: "&"}}
}

func (z *zoom) Init() tea.Cmd { return nil }

func (z *zoom) Info() screen.Info {
	return screen.Info{Name: "Log", Cluster: z.progress.Plan.Cluster, Title: widget.PlanTitle(z.progress.Plan), Typing: z.filter.Typing || z.pager.Typing()}
}

func (z *zoom) Keys() []key.Binding {
	if z.filter.Typing {
		return z.filter.Keys()
	}
	return z.pager.Keys(slices.Concat([]key.Binding{copyKey(z.progress), widget.When(!z.filter.Active(), screen.Back())}, z.filter.Keys())...)
}

func (z *zoom) Selection() []string { return z.draw(widget.Unwrapped) }

func (z *zoom) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok || !z.filter.Typing && z.pager.Search(press) || z.filter.Press(press) {
		return screen.Next{}
	}
	if key.Matches(press, copyKey(z.progress)) {
		return copyDeployKey(z.env, z.progress)
	}
	z.pager.Press(press)
	return screen.Next{Close: key.Matches(press, screen.Back())}
}

func (z *zoom) View(width, height int) []string {
	look := z.env.Look
	if now := (drawnFor{width, len(z.node.Log), z.filter.Text()}); now != z.drawn {
		z.lines, z.drawn = z.draw(width-widget.BoxColumns), now
	}
	lines := z.cutNotice(width - widget.BoxColumns)
	lines = append(lines, z.pager.View(z.lines, height-widget.BoxRows-len(lines))...)
	box := widget.Box{
		Title: look.Strong(cmp.Or(z.node.Name, z.progress.Plan.Cluster)) + " " + nodeStatus(look, z.node), Lines: lines,
		Footer: look.Join(z.filter.View(look), z.pager.Footer(look)), Focused: true,
	}
	return box.View(look, width, height)
}

// cutNotice says where the rest is, if the log no longer begins with the node's first step.
func (z *zoom) cutNotice(width int) []string {
	log, started := z.node.Log, z.node.Started
	if len(log) == 0 || log[0].State != report.Log && (started.IsZero() || !log[0].Time.After(started)) {
		return nil
	}
	text := "Older lines are left out here. For all of them:\nk3deck runs show " + z.progress.Run + " --node " + z.node.Name
	return widget.Hang("", text, z.env.Look.Warning, width)
}

func (z *zoom) draw(width int) []string {
	if len(z.node.Log) == 0 {
		return []string{z.env.Look.Muted("No step has started here.")}
	}
	var lines []string
	for _, entry := range z.node.Log {
		if z.filter.Keeps(entry.Text) {
			lines = append(lines, z.env.Look.Entry(z.env.Look.Clock(entry.Time)+" ", entry.State, entry.Text, width)...)
		}
	}
	if lines == nil {
		return []string{z.env.Look.Muted("No match.")}
	}
	return lines
}
