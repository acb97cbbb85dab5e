package widget

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k3deck/k3deck/ops/report"
)

// Operation is an operation's name as it reads in a sentence.
func Operation(name string) string {
	return cmp.Or(map[string]string{
		"renew-certificates": "renew certificates", "snapshot": "save a snapshot", "cilium upgrade": "upgrade Cilium", "rollback": "roll back",
	}[name], name)
}

// PlanTitle names a plan's operation and, for an upgrade, where it leads.
func PlanTitle(plan report.Plan) string {
	if len(plan.Route) == 0 {
		return Operation(plan.Operation)
	}
	return Operation(plan.Operation) + " to " + plan.Route[len(plan.Route)-1].Version
}

// Route draws the versions that an upgrade goes through.
func Route(look Look, plan report.Plan, width int) []string {
	if len(plan.Route) == 0 {
		return nil
	}
	lines := []string{look.Strong("Route")}
	for i, hop := range plan.Route {
		if hop.Before != "" {
			lines = append(lines, Hang("  "+look.Warning(look.Glyphs.Warning)+"  ", "before "+hop.Version+", upgrade to "+hop.Before, look.Warning, width)...)
		}
		lines = append(lines, Hang(fmt.Sprintf("  %d. %s ", i+1, look.Accent(hop.Version)), "on "+Names(hop.Nodes), Plain, width)...)
		if hop.Why != "" {
			lines = append(lines, Hang("     ", hop.Why, look.Muted, width)...)
		}
	}
	return lines
}

// Outlook draws findings a node at a time: first those of no single node, but
// before all, any group that blocks the plan. A group shows each choice once.
func Outlook(look Look, findings []report.Finding, how func(report.Choice) string, width int) []string {
	nodes, groups := []string{""}, map[string][]report.Finding{}
	for _, finding := range findings {
		node := ""
		if len(finding.Nodes) == 0 {
			node, finding.Node = finding.Node, ""
		}
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
		groups[node] = append(groups[node], finding)
	}
	var blocking, others [][]string
	for _, node := range nodes {
		group := withoutRepeatedChoices(GravestFirst(groups[node]))
		lines := Findings(look, group, how, width)
		if node != "" {
			lines = slices.Insert(lines, 0, look.Strong("Outlook for "+node))
		}
		if report.Blocked(group) {
			blocking = append(blocking, lines)
		} else {
			others = append(others, lines)
		}
	}
	return Paragraphs(append(blocking, others...)...)
}

func withoutRepeatedChoices(findings []report.Finding) []report.Finding {
	seen := map[string]bool{}
	for i, finding := range findings {
		findings[i].Choices = nil
		for _, choice := range finding.Choices {
			if !seen[choice.ID] {
				seen[choice.ID], findings[i].Choices = true, append(findings[i].Choices, choice)
			}
		}
	}
	return findings
}
