package overview

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/certificates"
	"github.com/k3deck/k3deck/tui/internal/screen/lint"
	"github.com/k3deck/k3deck/tui/internal/screen/node"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/upgrade"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// way is a key that leads from a problem to where it is mended. The keys are those of the first screen.
type way struct {
	key.Binding
	// to ends the sentence "press KEY to".
	to     string
	follow func() screen.Next
}

// ways has every way, disabled unless a problem of the cluster leads there. c may be nil.
func (m *Model) ways(c *cluster) []way {
	if c == nil {
		c = &cluster{}
	}
	ways := m.allWays(c)
	for i := range ways {
		ways[i].SetEnabled(ways[i].Enabled() && slices.ContainsFunc(problemsOf(c.overview()), func(p problem) bool { return p.key == ways[i].Keys()[0] }))
	}
	return ways
}

func (m *Model) allWays(c *cluster) []way {
	open := func(build func() screen.Screen) func() screen.Next {
		return func() screen.Next { return screen.Next{Open: build()} }
	}
	idle, sick := !m.tracker.Running(c.Name), firstSickNode(c.overview())
	return []way{
		{widget.Bind("node", "d"), "look into " + sick, open(func() screen.Screen { return node.New(m.env, m.tracker, c.Name, sick) })},
		{widget.When(idle, widget.Bind("apply", "a")), "see the plan; nothing changes until you confirm it", open(func() screen.Screen {
			return plan.New(m.env, m.tracker, plan.Request{Cluster: c.Name, Operation: "apply",
				Plan: plan.Choosing(ops.ApplyRequest{Cluster: c.Name}, m.env.Session.PlanApply)})
		})},
		{widget.When(idle && len(c.Nodes) > 0, widget.Bind("upgrade", "U")), "choose a version",
			open(func() screen.Screen { return upgrade.K3s(m.env, m.tracker, c.Name, "") })},
		{widget.Bind("certificates", "C"), "see the certificates, and renew them",
			open(func() screen.Screen { return certificates.New(m.env, m.tracker, c.Name, "") })},
		{widget.Bind("Flux", "3"), "see Flux in the Add-ons tab", func() screen.Next { return m.goTo("Add-ons") }},
		{widget.Bind("last run", "v"), "view the run", open(func() screen.Screen { return m.lastRun(c) })},
		{widget.Bind("lint", "L"), "check the inventory", open(func() screen.Screen { return lint.New(m.env) })},
	}
}

func (m *Model) lastRun(c *cluster) screen.Screen {
	id := c.Value.LastRun.ID
	if followed := m.tracker.Find(id); followed != nil {
		return plan.LiveRun(m.env, m.tracker, followed)
	}
	journal, err := m.env.Session.Journal(id)
	if err != nil {
		return page.New(m.env.Look, c.Name, "run "+id, page.Error(m.env.Look, err))
	}
	return plan.PastRun(m.env, m.tracker, journal)
}

// problem is a finding, with the key of its way, if it has one.
type problem struct {
	report.Finding
	key string
}

// problemsOf is in the order of the checks.
func problemsOf(overview report.Overview) (problems []problem) {
	byCheck := map[string]string{report.CheckVersion: "U", report.CheckChanges: "a", report.CheckCertificates: "C"}
	byID := map[string]string{"node": "d", "cordoned": "d", "not-installed": "a", "flux": "3", "inventory": "L", "last-run": "v"}
	for _, check := range overview.Checks {
		for _, finding := range check.Findings {
			key, ok := byCheck[check.Name]
			if !ok {
				key = byID[finding.ID]
			}
			problems = append(problems, problem{finding, key})
		}
	}
	return problems
}

func firstSickNode(overview report.Overview) string {
	for _, p := range problemsOf(overview) {
		if p.key == "d" {
			return p.Node
		}
	}
	return ""
}
