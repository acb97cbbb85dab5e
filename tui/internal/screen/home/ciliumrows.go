package home

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// ciliumItem is a component, a node, a pool or an address: its row, and all that is known of it.
type ciliumItem struct {
	widget.Row
	title, state string
	problems     []string
	facts        []string
	// log is the name that its log is asked for by, if it has one.
	log string
}

func (item ciliumItem) lines(look widget.Look, width int) []string {
	lines := []string{item.title}
	for _, problem := range item.problems {
		lines = append(lines, widget.Hang(look.Warning(look.Glyphs.Note)+" ", problem, widget.Plain, width)...)
	}
	for _, fact := range item.facts {
		lines = append(lines, widget.Hang("", fact, look.Muted, width)...)
	}
	return lines
}

func ciliumSummary(look widget.Look, status report.Cilium, width int) []string {
	if !status.Installed {
		return nil
	}
	proxy, ipam := "kube-proxy not replaced", ""
	if status.KubeProxyReplacement {
		proxy = "kube-proxy replaced"
	}
	if status.IPAM != "" {
		ipam = "IPAM " + status.IPAM
	}
	return look.Flow(width, ciliumVerdict(look, status), status.Version, fmt.Sprintf("%d/%d pods managed", status.ManagedPods, status.Pods), proxy, ipam)
}

func ciliumVerdict(look widget.Look, status report.Cilium) string {
	g, asking := look.Glyphs, "asking "+widget.Count(status.Asking, "agent")
	failing := report.Blocked(status.Findings) ||
		slices.ContainsFunc(status.Nodes, func(node report.CiliumNode) bool { return node.State == report.HealthError }) ||
		slices.ContainsFunc(status.Components, func(part report.CiliumComponent) bool { return part.State == report.HealthError })
	switch {
	case status.Asking > 0 && failing:
		return look.Bad(g.Failed+" Unhealthy") + look.Muted(", "+asking)
	case status.Asking > 0:
		return look.Muted(g.Waiting + " " + asking)
	case !status.Healthy:
		return look.Bad(g.Failed + " Unhealthy")
	case status.Warnings > 0:
		return look.Warning(g.Warning + " Healthy, with " + widget.Count(status.Warnings, "warning"))
	}
	return look.Good(g.Healthy + " Healthy")
}

func disabledComponents(look widget.Look, status report.Cilium, width int) []string {
	var names []string
	for _, component := range status.Components {
		if component.State == report.HealthDisabled {
			names = append(names, component.Name)
		}
	}
	if names == nil {
		return nil
	}
	return widget.Hang("", "Not enabled: "+strings.Join(names, ", "), look.Muted, width)
}

// ciliumItems puts the nodes in trouble before the others, so that they are in sight among a hundred.
func ciliumItems(look widget.Look, status report.Cilium) []ciliumItem {
	if !status.Installed {
		return nil
	}
	var items []ciliumItem
	for _, component := range status.Components {
		if component.State != report.HealthDisabled {
			items = append(items, componentItem(look, component))
		}
	}
	gravity := func(node report.CiliumNode) int {
		return slices.Index([]report.Health{report.HealthWarning, report.HealthError}, node.State)
	}
	for _, node := range slices.SortedStableFunc(slices.Values(status.Nodes), func(a, b report.CiliumNode) int { return gravity(b) - gravity(a) }) {
		items = append(items, agentItem(look, node))
	}
	for _, pool := range status.Pools {
		items = append(items, poolItem(look, pool))
	}
	for _, address := range status.Addresses {
		items = append(items, addressItem(look, address))
	}
	return items
}

func componentItem(look widget.Look, component report.CiliumComponent) ciliumItem {
	state, ready := look.Health(component.State), fmt.Sprintf("%d/%d ready", component.Ready, component.Desired)
	note := ready
	if len(component.Problems) > 0 {
		note += "; " + component.Problems[0]
	}
	item := ciliumItem{
		Row:   widget.Row{Key: "component " + component.Name, Header: []string{"COMPONENT", "STATE", "NOTE"}, Cells: []string{component.Name, state, note}},
		title: look.Join(look.Strong(component.Name), state, ready), state: state, problems: component.Problems,
	}
	if component.Pod != "" {
		item.log = component.Name
	}
	for _, image := range component.Images {
		item.facts = append(item.facts, widget.Count(image.Pods, "pod")+" of "+image.Image)
	}
	return item
}

func agentItem(look widget.Look, node report.CiliumNode) ciliumItem {
	state, note := look.Health(node.State), node.Message
	if note == "" && node.Version != "" {
		note = look.Muted(node.Version)
	}
	item := ciliumItem{
		Row:   widget.Row{Key: "node " + node.Name, Header: []string{"NODE", "STATE", "NOTE"}, Cells: []string{node.Name, state, note}},
		title: look.Join(look.Strong(node.Name), state, node.Pod, node.Version), state: state, problems: node.Problems,
	}
	if len(node.Problems) == 0 && node.Message != "" {
		item.problems = []string{node.Message}
	}
	if node.Pod != "" {
		item.log = node.Name
	}
	switch {
	case node.State == report.HealthAsking:
		item.facts = []string{"Its agent has not answered yet."}
	case node.Controllers > 0: // the agent has answered
		proxy := "does not replace"
		if node.KubeProxyReplacement {
			proxy = "replaces"
		}
		item.facts = []string{fmt.Sprintf("%s; %d/%d controllers healthy; it %s kube-proxy",
			widget.Count(node.Endpoints, "endpoint"), node.Controllers-node.FailingControllers, node.Controllers, proxy)}
	}
	return item
}

func poolItem(look widget.Look, pool report.CiliumPool) ciliumItem {
	state, blocks, free := look.Health(report.HealthOK), strings.Join(pool.Blocks, ", "), ""
	if pool.Available != "" {
		free = pool.Available + " free"
	}
	item := ciliumItem{facts: []string{"A pool for LoadBalancer Services: " + blocks}}
	if pool.Problem != "" {
		state, item.problems = look.Health(report.HealthWarning), []string{pool.Problem}
	}
	item.Row = widget.Row{Key: "pool " + pool.Name, Header: []string{"POOL", "STATE", "NOTE"},
		Cells: []string{pool.Name, state, cmp.Or(pool.Problem, look.Join(free, blocks))}}
	item.title, item.state = look.Join(look.Strong(pool.Name), state, free), state
	return item
}

func addressItem(look widget.Look, address report.CiliumAddress) ciliumItem {
	none := look.Muted(look.Glyphs.Pending + " none")
	fact := address.Node + " announces " + address.Address + " on the local network."
	if address.Address == "" {
		fact = "This Service has no address yet. It needs a pool that selects it and has a free one."
	} else if address.Node == "" {
		fact = "No node announces " + address.Address + " on the local network."
	}
	return ciliumItem{
		Row: widget.Row{Key: "service " + address.Service + " " + address.Address, Header: []string{"SERVICE", "ADDRESS", "ANNOUNCED BY"},
			Cells: []string{address.Service, cmp.Or(address.Address, none), cmp.Or(address.Node, none)}},
		title: look.Join(look.Strong(address.Service), address.Address), facts: []string{fact},
	}
}
