package guide

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// startFields have the cluster to add to as their ID.
func (m *Model) startFields() []field {
	fields := []field{{label: "Set up a new cluster"}}
	for _, c := range m.clusters {
		if c.Error == "" && len(c.Nodes) > 0 {
			fields = append(fields, field{id: c.Name, label: fmt.Sprintf("Add nodes to %s, which has %d", c.Name, len(c.Nodes)), apart: len(fields) == 1})
		}
	}
	return fields
}

// suggest asks what the defaults are, so it passes no choice on.
func (m *Model) suggest() tea.Cmd {
	a := m.answers()
	a.Cluster, a.Version, m.pager = cmp.Or(m.addTo, m.freeName()), "", widget.Pager{}
	return m.suggested.Load(m.hush.Over(m.env.Ctx), func(ctx context.Context) (report.InitSuggestions, error) {
		return m.env.Session.SuggestAnswers(ctx, a)
	})
}

func (m *Model) suggestionsBlock() bool {
	return m.suggested.Err != nil || report.Blocked(m.suggested.Value.Findings)
}

func (m *Model) clusterFields() []field {
	a, suggested := &m.given, m.suggested.Value
	name := field{id: "cluster", label: "Name", text: &a.Cluster, preset: suggested.Cluster, why: "It names the inventory's folder and kubectl's context."}
	switch {
	case !m.suggested.Loaded || m.suggestionsBlock():
		return nil
	case m.addTo != "":
		return m.serverFields([]int{0, 1, 2}, "The others join as agents. Keep a cluster's servers odd.")
	case m.adopts():
		return []field{name}
	}
	fields := slices.Concat([]field{name}, m.serverFields([]int{1, 3}, "One is simplest; three keep going if one of them fails."), []field{
		{id: "version", label: "k3s version", text: &a.Version, preset: cmp.Or(suggested.Version, "stable"), why: "The stable channel's, pinned. Or type a version or channel."},
		choice(field{id: "network", label: "Network", why: "flannel is built in; Cilium adds load-balancer addresses.\nIt cannot be changed later."}, &a.Network, []string{"", cilium}, "flannel", "Cilium"),
	})
	if a.Network != cilium {
		return fields
	}
	return append(fields,
		field{id: "load_balancer", label: "Load balancer", text: &a.LoadBalancer, preset: "none",
			why: "Free addresses in " + cmp.Or(suggested.Network, "the hosts' network") + ": FIRST-LAST, or a CIDR."},
		field{id: "cilium_version", label: "Cilium version", text: &a.CiliumVersion, preset: m.fitting(suggested.CiliumVersion), why: "The default fits this version of k3s."})
}

// fitting hides a version that was suggested for another k3s than the one typed.
func (m *Model) fitting(version string) string {
	if version == "" || m.answers().Version != "" {
		return "one that fits"
	}
	return version
}

// serverFields ask how many servers, and which. The servers are the first of the hosts.
func (m *Model) serverFields(counts []int, why string) []field {
	hosts, count := m.given.Hosts, m.given.Servers
	if m.addTo == "" {
		count = cmp.Or(count, m.suggested.Value.Servers)
	}
	counts = slices.DeleteFunc(counts, func(n int) bool { return n > len(hosts) })
	var options []string
	for _, n := range counts {
		options = append(options, []string{"none", "one", "two", "three"}[n])
	}
	fields := []field{{id: "servers", label: "Servers", options: options, chosen: max(0, slices.Index(counts, count)), why: why}}
	if len(counts) == 1 {
		fields[0].why = "Three would outlast a failure, and need three hosts."
	} else {
		fields[0].turn = func(by int) { m.given.Servers = counts[(fields[0].chosen+by+len(counts))%len(counts)] }
	}
	for i := 0; i < count && count < len(hosts); i++ {
		which := field{id: "server " + strconv.Itoa(i), label: fmt.Sprint("  Server ", i+1), options: hosts[i : i+1], turn: func(by int) {
			m.given.Servers = count
			exchange(&hosts[i], hosts[count:], by)
		}}
		if i == count-1 {
			which.why = m.env.Look.Cut("Agents, which only run pods: "+widget.Names(hosts[count:]), 59)
		}
		fields = append(fields, which)
	}
	return fields
}

// exchange gives a server's place to the next agent or, with -1, the last, so that every host comes round.
func exchange(server *string, agents []string, by int) {
	ring := append([]string{*server}, agents...)
	at := (by + len(ring)) % len(ring)
	ring = slices.Concat(ring[at:], ring[:at])
	*server = ring[0]
	copy(agents, ring[1:])
}

// clusterRemarks go below the fields. They leave out what the hosts' step has shown.
func (m *Model) clusterRemarks(width int) []string {
	look, suggested := m.env.Look, m.suggested.Value
	var remarks []string
	switch {
	case !m.suggested.Loaded:
		return []string{look.Muted("Looking for the defaults that suit these hosts.")}
	case m.suggested.Err != nil:
		return page.Error(look, m.suggested.Err)(width)
	case m.suggestionsBlock():
	case m.addTo != "":
		remarks = widget.Wrap("The version, the network and the add-ons are those of "+m.addTo+".", width)
	case m.adopts():
		remarks = widget.Wrap(fmt.Sprintf("k3s %s runs here already, with %s. Its roles, version and network are kept as they are, so they are not asked for. A host without k3s joins as an agent.",
			suggested.Version, widget.Count(suggested.Servers, "server")), width)
	}
	news := slices.DeleteFunc(slices.Clone(suggested.Findings), func(f report.Finding) bool {
		shown := func(seen report.Finding) bool { return seen.Message == f.Message }
		return m.probes.count(m.given.Hosts, func(p *probe) bool { return p != nil && slices.ContainsFunc(p.Value.Findings, shown) }) > 0
	})
	return widget.Paragraphs(remarks, widget.Findings(look, news, nil, width))
}

func (m *Model) addonFields() []field {
	a := &m.given
	fields := []field{{id: "flux_url", label: "Flux", text: &a.FluxURL, otherwise: "none; or type a Git repository's URL", why: "It keeps the cluster as Git says. Its own files are pushed."}}
	if overHTTP(a.FluxURL) {
		fields = append(fields,
			field{id: "flux_username", label: "  User", text: &a.FluxUsername, preset: "git"},
			field{id: "flux_password", label: "  Token", text: &a.FluxPassword, secret: true, why: "It goes into the vault."})
	}
	if a.FluxURL != "" {
		fields = append(fields, field{id: "flux_version", label: "  Version", text: &a.FluxVersion, preset: m.fitting(m.suggested.Value.FluxVersion)})
	}
	fields = append(fields, choice(field{id: "awx", label: "AWX", apart: true, why: "A web UI that runs Ansible playbooks. It needs much memory."},
		&a.AWX, []string{"", "awx", "ascender"}, "none", "AWX", "Ascender"))
	if a.AWX != "" {
		fields = append(fields, field{id: "awx_hostname", label: "  Host name", text: &a.AWXHostname, otherwise: "none; or a name such as awx.example.com"})
	}
	for i := range m.releases {
		release := field{id: releaseID(i), label: "Helm release", text: &m.releases[i], apart: i == 0, otherwise: "none; or type a chart's address"}
		if i > 0 {
			release.otherwise = "no more"
		}
		if i == len(m.releases)-1 {
			release.why = "Such as https://charts.example.com/web@1.2.3, or oci://.\nPut NAME= or NAMESPACE/NAME= before it to place it."
		}
		fields = append(fields, release)
	}
	return fields
}
