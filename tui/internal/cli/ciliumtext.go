package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) printCilium(status report.Cilium) {
	if c.flags.json() {
		status.Components, status.Nodes, status.Findings = list(status.Components), list(status.Nodes), list(status.Findings)
		status.Pools, status.Addresses = list(status.Pools), list(status.Addresses)
		c.out.json(status)
		return
	}
	findings := widget.Findings(c.out.Look, status.Findings, nil, widget.Unlimited)
	if !status.Installed {
		c.out.print(append([]string{c.out.Strong(status.Cluster) + ": no Cilium"}, findings...)...)
		return
	}
	c.out.print(widget.Paragraphs(c.ciliumSummary(status), c.componentTable(status.Components), c.agentTable(status.Nodes),
		c.imageTable(status.Components), c.poolTable(status.Pools), c.addressTable(status.Addresses), findings)...)
	if i := slices.IndexFunc(status.Nodes, func(n report.CiliumNode) bool { return n.State == report.HealthError && n.Pod != "" }); i >= 0 {
		c.err.print(c.err.Muted("For an agent's log: " + c.commandOnSource("cilium", "logs", status.Cluster, status.Nodes[i].Name)))
	}
}

func (c *cli) ciliumSummary(status report.Cilium) []string {
	verdict := c.out.Good("healthy")
	if !status.Healthy {
		verdict = c.out.Bad("not healthy")
	}
	if status.Warnings > 0 {
		verdict += ", with " + c.out.Warning(widget.Count(status.Warnings, "warning"))
	}
	replacement := "off"
	if status.KubeProxyReplacement {
		replacement = "on"
	}
	title := fmt.Sprintf("%s: %s is %s", c.out.Strong(status.Cluster), strings.TrimSpace("Cilium "+status.Version), verdict)
	return append([]string{title}, c.out.fields(
		[2]string{"namespace", status.Namespace},
		[2]string{"managed pods", fmt.Sprintf("%d of %d", status.ManagedPods, status.Pods)},
		[2]string{"kube-proxy replacement", replacement},
		[2]string{"IPAM", status.IPAM},
	)...)
}

// withProblems ends a row with the first problem, and gives each other one a row below.
func withProblems(cells, problems []string) [][]string {
	rows := [][]string{append(cells, first(problems))}
	for _, problem := range problems[min(1, len(problems)):] {
		rows = append(rows, append(make([]string, len(cells)), problem))
	}
	return rows
}

func (c *cli) componentTable(components []report.CiliumComponent) []string {
	var rows [][]string
	for _, component := range components {
		ready := fmt.Sprintf("%d/%d", component.Ready, component.Desired)
		if component.State == report.HealthDisabled {
			ready = "-"
		}
		rows = append(rows, withProblems([]string{component.Name, c.out.Health(component.State), ready}, component.Problems)...)
	}
	return c.out.notedTable([]string{"COMPONENT", "STATE", "READY", "PROBLEM"}, rows)
}

func (c *cli) agentTable(nodes []report.CiliumNode) []string {
	var rows [][]string
	for _, node := range nodes {
		endpoints, controllers := "-", "-"
		if node.Controllers > 0 { // the agent has answered
			endpoints, controllers = strconv.Itoa(node.Endpoints), fmt.Sprintf("%d/%d", node.Controllers-node.FailingControllers, node.Controllers)
		}
		others := slices.DeleteFunc(slices.Clone(node.Problems), func(problem string) bool { return problem == node.Message })
		cells := []string{node.Name, c.out.Health(node.State), cmp.Or(node.Version, "-"), endpoints, controllers}
		rows = append(rows, withProblems(cells, append([]string{node.Message}, others...))...)
	}
	return c.out.notedTable([]string{"NODE", "STATE", "VERSION", "ENDPOINTS", "CONTROLLERS", "REASON"}, rows)
}

func (c *cli) imageTable(components []report.CiliumComponent) []string {
	var rows [][]string
	for _, component := range components {
		for _, image := range component.Images {
			rows = append(rows, []string{component.Name, strconv.Itoa(image.Pods), image.Image})
		}
	}
	return c.out.table([]string{"COMPONENT", "PODS", "IMAGE"}, rows)
}

func (c *cli) poolTable(pools []report.CiliumPool) []string {
	var rows [][]string
	for _, pool := range pools {
		rows = append(rows, []string{pool.Name, strings.Join(pool.Blocks, ", "), cmp.Or(pool.Available, "-"), pool.Problem})
	}
	return c.out.notedTable([]string{"POOL", "ADDRESSES", "FREE", "PROBLEM"}, rows)
}

func (c *cli) addressTable(addresses []report.CiliumAddress) []string {
	var rows [][]string
	for _, address := range addresses {
		rows = append(rows, []string{address.Service, cmp.Or(address.Address, "none yet"), cmp.Or(address.Node, "no node")})
	}
	return c.out.table([]string{"SERVICE", "ADDRESS", "ANNOUNCED BY"}, rows)
}
