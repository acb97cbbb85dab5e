// Package logs is the screen that follows a log: the journal of k3s on some nodes, or that of a pod of Cilium.
package logs

import (
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env     screen.Env
	cluster string
	title   string
	// names has the nodes, or the one component.
	names []string
	// nameWidth is 0 if lines need no name before them.
	nameWidth int
	read      func(context.Context, func(report.NodeLine)) error

	stream  *stream
	entries []entry
	ended   bool
	err     error

	pager  widget.Reader
	filter widget.Filter
	cut    bool
	// rows is the first drawn entries as drawnFor has them, kept because wrapping is slow.
	rows     []string
	drawn    int
	drawnFor layout
}

type entry struct {
	report.NodeLine
	rows int
}

type layout struct {
	width  int
	filter string
	cut    bool
}

// New returns the screen, which follows the nodes for as long as it is open.
func New(env screen.Env, cluster string, nodes []string) *Model {
	m := journal(env, ops.LogsRequest{Cluster: cluster, Pattern: strings.Join(nodes, ",")})
	if len(nodes) > 1 {
		for _, node := range nodes {
			m.nameWidth = max(m.nameWidth, widget.Width(node))
		}
	}
	return m
}

// Matching is New for a pattern, which may stand for any of the cluster's nodes.
func Matching(env screen.Env, request ops.LogsRequest) *Model {
	m := journal(env, request)
	for _, cluster := range env.Session.Clusters() {
		for _, node := range cluster.Nodes {
			if cluster.Name == request.Cluster {
				m.nameWidth = max(m.nameWidth, widget.Width(node.Name))
			}
		}
	}
	return m
}

func journal(env screen.Env, request ops.LogsRequest) *Model {
	request.Follow = true
	m := &Model{env: env, cluster: request.Cluster, title: "logs", names: strings.Split(request.Pattern, ",")}
	m.read = func(ctx context.Context, line func(report.NodeLine)) error {
		return env.Session.Logs(ctx, request, line)
	}
	return m
}

// Cilium is New for one of Cilium's components, or for the agent on a Node.
func Cilium(env screen.Env, request ops.CiliumLogsRequest) *Model {
	request.Follow = true
	m := &Model{env: env, cluster: request.Cluster, title: "cilium logs", names: []string{request.Name}}
	m.read = func(ctx context.Context, line func(report.NodeLine)) error {
		return env.Session.CiliumLogs(ctx, request, line)
	}
	return m
}

func (m *Model) Init() tea.Cmd {
	ctx, cancel := context.WithCancel(m.env.Ctx)
	s := newStream(cancel)
	m.stream, m.entries, m.ended, m.err = s, nil, false, nil
	m.pager.Pager, m.rows, m.drawn = widget.Pager{Tail: true}, nil, 0
	m.filter.Key = "&" // as in less
	return tea.Batch(s.next, func() tea.Msg {
		s.end(m.read(ctx, s.add))
		return nil
	})
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Live logs", Cluster: m.cluster, Title: m.title, Typing: m.filter.Typing || m.pager.Typing()}
}

type keyMap struct{ back, wrap, again key.Binding }

func (m *Model) keys() keyMap {
	return keyMap{
		back:  widget.When(!m.filter.Active(), screen.Back()),
		wrap:  widget.Bind("wrap", "w"),
		again: widget.Bind("start again", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	if m.filter.Typing {
		return m.filter.Keys()
	}
	keys := m.keys()
	return m.pager.Keys(slices.Concat([]key.Binding{keys.back}, m.filter.Keys(), []key.Binding{keys.wrap, keys.again})...)
}

// Selection is the lines that pass the filter.
func (m *Model) Selection() []string {
	var lines []string
	for _, entry := range m.entries {
		prefix := ""
		if m.nameWidth > 0 {
			prefix = m.env.Look.NodePrefix(entry.Node, m.nameWidth)
		}
		if m.filter.Keeps(prefix, entry.Text) {
			lines = append(lines, prefix+entry.Text)
		}
	}
	return lines
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case linesMsg:
		if msg.stream != m.stream {
			break
		}
		m.take(msg.lines)
		if m.ended, m.err = msg.ended, msg.err; !m.ended {
			return screen.Next{Cmd: m.stream.next}
		}
	case tea.KeyMsg:
		switch keys := m.keys(); {
		case !m.filter.Typing && m.pager.Search(msg), m.filter.Press(msg):
		case key.Matches(msg, keys.back):
			m.stream.cancel()
			return screen.Next{Close: true}
		case key.Matches(msg, keys.wrap):
			m.cut = !m.cut
		case key.Matches(msg, keys.again):
			m.stream.cancel()
			return screen.Next{Cmd: m.Init()}
		default:
			m.pager.Press(msg)
		}
	}
	return screen.Next{}
}

// take adds lines and forgets the oldest, without moving what is in sight.
func (m *Model) take(lines []report.NodeLine) {
	for _, line := range lines {
		m.entries = append(m.entries, entry{NodeLine: line})
	}
	old, oldRows := max(0, len(m.entries)-mostLines), 0
	for _, entry := range m.entries[:min(old, m.drawn)] {
		oldRows += entry.rows
	}
	m.entries, m.rows, m.drawn = m.entries[old:], m.rows[oldRows:], max(0, m.drawn-old)
	m.pager.Forget(oldRows)
}

func (m *Model) draw(width int) {
	if now := (layout{width, m.filter.Text(), m.cut}); now != m.drawnFor {
		m.rows, m.drawn, m.drawnFor, m.pager.Pager = nil, 0, now, widget.Pager{Tail: true}
	}
	for ; m.drawn < len(m.entries); m.drawn++ {
		entry, prefix := &m.entries[m.drawn], ""
		if m.nameWidth > 0 {
			prefix = m.env.Look.NodePrefix(m.env.Look.Cut(entry.Node, width/3), min(m.nameWidth, width/3))
		}
		var rows []string
		switch {
		case !m.filter.Keeps(prefix, entry.Text):
		case m.cut:
			rows = []string{prefix + entry.Text}
		default:
			rows = widget.Hang(prefix, entry.Text, widget.Plain, width)
		}
		m.rows, entry.rows = append(m.rows, rows...), len(rows)
	}
}

func (m *Model) View(width, height int) []string {
	look, inner, room := m.env.Look, width-widget.BoxColumns, height-widget.BoxRows
	m.draw(inner)
	var failure []string
	if m.err != nil {
		failure = look.Head(page.Error(look, m.err)(inner), room/2)
	}
	lines := m.pager.View(m.rows, room-len(failure))
	switch {
	case len(lines) > 0 || m.err != nil:
	case len(m.entries) > 0:
		lines = []string{look.Muted("No match.")}
	case m.ended:
		lines = []string{look.Muted("The log is empty.")}
	default:
		lines = []string{look.Muted("Waiting for the first line.")}
	}
	state := look.Good(look.Glyphs.Running + " following")
	if m.ended {
		state = look.Warning(look.Glyphs.Stopped + " ended")
	} else if m.pager.ScrolledBack() {
		state = look.Warning("G follows")
	}
	box := widget.Box{
		Title: look.Strong(widget.Names(m.names)), Lines: slices.Concat(lines, failure),
		Footer: look.Join(m.filter.View(look), m.pager.Footer(look), state), Focused: true,
	}
	return box.View(look, width, height)
}
