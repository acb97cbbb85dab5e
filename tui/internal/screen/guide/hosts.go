package guide

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const newHostsID = "new hosts"

// login is the answers that a probe depends on.
type login struct{ cluster, user, key, jump, sudoPassword string }

// probe is the newest look at one host.
type probe struct {
	screen.Loader[report.Probe]
	login login
}

type probes map[string]*probe

func checking(p *probe) bool { return p != nil && !p.Loaded }
func failed(p *probe) bool   { return p == nil || report.Blocked(p.Value.Findings) }
func runsK3s(p *probe) bool  { return p != nil && p.Value.K3sRole != "" }
func always(*probe) bool     { return true }

// stale picks no host but those that Model.probe always takes.
func stale(*probe) bool { return false }

func (all probes) count(hosts []string, holds func(*probe) bool) (n int) {
	for _, host := range hosts {
		if holds(all[host]) {
			n++
		}
	}
	return n
}

func (all probes) keepOnly(hosts []string) {
	maps.DeleteFunc(all, func(host string, p *probe) bool {
		gone := !slices.Contains(hosts, host)
		if gone {
			p.Cancel()
		}
		return gone
	})
}

// probe looks at the hosts that are new or whose log-in has changed, and at those that also picks.
func (m *Model) probe(also func(*probe) bool) tea.Cmd {
	m.check()
	if m.problems["user"]+m.problems["key"]+m.problems["jump"]+m.problems["sudo_password"] != "" {
		return nil
	}
	if m.probes == nil {
		m.probes = probes{}
	}
	a := m.answers()
	now := login{m.addTo, a.User, a.Key, a.Jump, a.SudoPassword}
	a.Cluster = m.addTo
	var cmds []tea.Cmd
	for _, host := range a.Hosts {
		p := m.probes[host]
		if p != nil && p.login == now && !also(p) {
			continue
		}
		p = cmp.Or(p, &probe{})
		p.login, m.probes[host] = now, p
		cmds = append(cmds, p.Load(m.hush.Over(m.env.Ctx), func(ctx context.Context) (report.Probe, error) {
			return m.env.Session.ProbeHost(ctx, a, host), nil
		}))
	}
	return tea.Batch(cmds...)
}

// withHosts is the hosts so far, and those of a text.
func (m *Model) withHosts(text string) ([]string, error) {
	return ops.ExpandHosts(strings.Join(m.given.Hosts, " ") + "\n" + text)
}

// addHosts leaves a text with a problem where it is.
func (m *Model) addHosts() {
	if hosts, err := m.withHosts(m.newHosts); err == nil {
		m.given.Hosts, m.newHosts = hosts, ""
	}
}

func (m *Model) addTyped() tea.Cmd {
	m.addHosts()
	return m.probe(stale)
}

// pasteHosts makes one line of a paste, and adds the hosts at once if it had several.
func (m *Model) pasteHosts(text string) tea.Cmd {
	const longest = 64 << 10
	if len(text) > longest {
		m.notice = "That paste is too long for a list of hosts, so it was not taken."
		return nil
	}
	text = widget.Printable(strings.ReplaceAll(text, "\r", "\n"))
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		lines = append(lines, widget.OneLine(line))
	}
	if m.newHosts += strings.Join(lines, " "); len(lines) == 1 {
		m.hush.For(restWhileTyping)
		return nil
	}
	return m.addTyped()
}

func (m *Model) removeHost(host string) {
	m.given.Hosts = slices.DeleteFunc(m.given.Hosts, func(h string) bool { return h == host })
	m.probes.keepOnly(m.given.Hosts)
	if m.given.Servers > len(m.given.Hosts) {
		m.given.Servers = 0
	}
	if len(m.given.Hosts) == 0 {
		m.form.cursor = 0
	}
}

func (m *Model) hostFields() []field {
	a := &m.given
	add := field{id: newHostsID, label: "Add hosts", text: &m.newHosts, otherwise: "names or addresses, typed or pasted", why: "Ranges work: 192.0.2.11-13, node[1:3]."}
	switch {
	case m.aliasErr != nil:
		add.why += " " + m.aliasErr.Error()
	case len(m.aliases) > 0:
		add.why = "Ranges work: 192.0.2.11-13. ctrl+o picks from ssh_config."
	}
	user, key, jump := "the one that ssh would use", "your usual keys, and the agent's", "none, or that of ssh_config"
	if m.addTo != "" {
		user = "as for the other nodes"
		key, jump = user, user
	}
	fields := []field{
		add,
		{id: "user", label: "User", text: &a.User, otherwise: user},
		{id: "key", label: "Key file", text: &a.Key, otherwise: key},
		{id: "jump", label: "Jump host", text: &a.Jump, otherwise: jump},
		{id: "sudo_password", label: "Sudo password", text: &a.SudoPassword, secret: true, otherwise: "asked for if needed; one typed here goes into the vault"},
	}
	for i, host := range a.Hosts {
		fields = append(fields, field{id: "host " + host, host: host, apart: i == 0})
	}
	return fields
}

// hostLines is a host's verdict, and each of its findings with the fix.
func (m *Model) hostLines(host string, current bool, nameWidth, width int) []string {
	look, p := m.env.Look, m.probes[host]
	mark, style := cursorMark(look, current)
	row := func(sign, verdict string) string {
		return mark + sign + " " + style(look.Fit(host, nameWidth)) + " " + verdict
	}
	switch {
	case p == nil:
		return []string{row(look.Muted(look.Glyphs.Pending), look.Muted("waits for the log-in above"))}
	case !p.Loaded:
		return []string{row(look.Muted(look.Glyphs.Waiting), look.Muted("checking"))}
	}
	found := p.Value
	var facts []string
	if found.Arch != "" {
		facts = []string{found.Arch, fmt.Sprintf("%.1f GiB", float64(found.MemoryMiB)/1024)}
	}
	sign, verdict := look.Good(look.Glyphs.Done), look.Good("ready")
	if failed(p) {
		sign, verdict = look.Bad(look.Glyphs.Failed), look.Bad("cannot be used yet")
	} else if runsK3s(p) {
		verdict, facts = look.Good("runs k3s"), []string{found.K3sRole, found.K3sVersion}
	}
	if found.Hostname != host {
		facts = append(facts, found.Hostname)
	}
	lines := []string{row(sign, look.Join(append([]string{verdict}, facts...)...))}
	for _, finding := range widget.GravestFirst(found.Findings) {
		prefix := "    "
		if finding.Severity != report.Error {
			prefix += look.Severity(finding.Severity) + " "
		}
		lines = append(lines, widget.Hang(prefix, finding.Message, widget.Plain, width)...)
		if finding.Fix != "" {
			lines = append(lines, widget.Hang("    "+look.Accent("fix: "), finding.Fix, widget.Plain, width)...)
		}
	}
	return lines
}

func (m *Model) hostsAdvice() (string, widget.Style) {
	look, hosts := m.env.Look, m.given.Hosts
	switch waiting, bad := m.probes.count(hosts, checking), m.probes.count(hosts, failed); {
	case m.newHosts != "":
		return "Press enter to add and check what you typed.", widget.Plain
	case len(hosts) == 0:
		return "Type a host and press enter. One is enough; nothing on it changes yet.", widget.Plain
	case waiting > 0 && m.goal != m.step:
		return "Checking " + widget.Count(waiting, "host") + ", then going on.", look.Muted
	case waiting > 0:
		return "Checking " + widget.Count(waiting, "host") + ". This changes nothing.", look.Muted
	case bad > 0:
		return widget.Count(bad, "host") + " to mend. Enter tries again; x on a host removes it.", look.Warning
	}
	return widget.Count(len(hosts), "host") + " ready. Add more, or press enter to go on.", look.Good
}
