package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// effectLines is as much of the effect as leaves the losses in sight on a small terminal.
const effectLines = 7

func (m *Model) confirmation() *dialog.Confirm {
	look, plan, shown := m.env.Look, m.plan, m.report
	confirm := &dialog.Confirm{
		Look: look, Title: "Confirm " + widget.PlanTitle(shown) + " on " + shown.Cluster,
		Body: func(width int) []string { return consequences(look, shown, m.choicesMade(), width) },
		Then: func(typed string) screen.Next {
			m.starting = true
			return screen.Next{Cmd: m.tracker.Start(plan, typed)}
		},
	}
	if shown.NeedsName {
		confirm.Name = shown.Cluster
	}
	return confirm
}

// consequences names the cluster, what in it is changed, the effect and the losses.
func consequences(look widget.Look, plan report.Plan, chosen []string, width int) []string {
	field := func(name, text string, style widget.Style) []string {
		if text == "" {
			return nil
		}
		return widget.Hang(look.Muted(look.Fit(name, 9)), text, style, width)
	}
	style := widget.Style(widget.Plain)
	if len(widget.DisruptiveSteps(plan)) > 0 || widget.IsExec(plan) {
		style = look.Warning
	}
	effects := field("Effect", effect(plan), style)
	if len(plan.Losses) > 0 {
		effects = look.Head(effects, effectLines)
	}
	nodes := plan.Nodes()
	if len(nodes) == 0 && len(plan.Route) > 0 { // their steps come only with the rollout
		nodes = plan.Route[0].Nodes
	}
	addons := field("Add-ons", widget.Names(subjects(plan)), widget.Plain)
	if object := widget.Steered(plan); object != "" {
		addons = field("Flux", object, widget.Plain)
	}
	return widget.Paragraphs(slices.Concat(
		field("Cluster", plan.Cluster, look.Strong),
		field("Nodes", widget.Names(nodes), widget.Plain),
		addons,
		field("Git", push(plan), widget.Plain),
		field("Chosen", strings.Join(chosen, ", "), widget.Plain),
		field("Beware", notUpgraded(plan), look.Warning),
		effects,
	), widget.Losses(look, plan, width))
}

func subjects(plan report.Plan) []string {
	var names []string
	for _, step := range plan.Steps {
		if name := widget.Subject(step.Subject); step.Node == "" && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// push tells of Flux's commit, the one change that a run makes outside the cluster and the inventory.
func push(plan report.Plan) string {
	for _, step := range plan.Steps {
		switch step.ID {
		case "flux/flux/commit":
			subject, _, _ := strings.Cut(step.Diff, "\n")
			return "a commit is pushed: " + strings.TrimSpace(subject)
		case "flux/flux/plan":
			return "Flux's files are pushed, unless the repository has them"
		}
	}
	return ""
}

// notUpgraded says what the route expects to be upgraded, and does not upgrade itself.
func notUpgraded(plan report.Plan) string {
	var lines []string
	for _, hop := range plan.Route {
		if hop.Before != "" {
			lines = append(lines, hop.Before+" should come before "+hop.Version+", and this run does not install it")
		}
	}
	return strings.Join(lines, "\n")
}

// gist says what an operation comes to, where its steps alone do not.
func gist(plan report.Plan) string {
	if len(plan.Route) > 0 {
		var versions []string
		for _, hop := range plan.Route {
			versions = append(versions, hop.Version)
		}
		if plan.Operation == "cilium upgrade" {
			return "Cilium goes to " + strings.Join(versions, ", then ") + ", and its agents restart"
		}
		return "k3s goes to " + strings.Join(versions, ", then ")
	}
	return map[string]string{
		"cordon":             "no new pod is placed there; those that run stay",
		"uncordon":           "pods can be placed there again",
		"drain":              "pods are evicted, and the nodes stay cordoned",
		"restart":            "k3s restarts, and pods keep running",
		"renew-certificates": "k3s restarts with new certificates, and pods keep running",
		"reboot":             "the hosts reboot in turn",
		"remove":             "the nodes leave the cluster",
		"snapshot":           "the datastore is saved, with its token",
		"rollback":           "the release's objects and values go back, as a new revision",
		"restore":            "the data and the version go back to the snapshot's",
		"reconcile":          "Flux fetches now, and applies whatever it finds",
		"suspend":            "Flux leaves it alone until it is resumed; what it has applied keeps running",
		"resume":             "Flux follows it again, and applies whatever has changed meanwhile",
	}[plan.Operation]
}

// effect spells out each kind of disruptive step, with the nodes or releases that get it.
func effect(plan report.Plan) string {
	if widget.IsExec(plan) {
		return strings.TrimSpace(plan.Steps[0].Title + "\n" + plan.Steps[0].Diff)
	}
	if widget.Steered(plan) != "" { // what Flux then restarts or removes is not known here
		return gist(plan)
	}
	text := strings.TrimSpace(gist(plan) + "\n" + widget.Count(len(plan.Steps), "step"))
	disruptive := widget.DisruptiveSteps(plan)
	deferred := slices.DeleteFunc(slices.Clone(plan.Steps), func(step report.Step) bool { return !step.Deferred })
	if len(disruptive) == 0 {
		text += "; nothing that is running is restarted or removed"
	} else {
		text += fmt.Sprintf(", %d disruptive", len(disruptive))
	}
	if len(deferred) > 0 {
		text += fmt.Sprintf("\n%d planned when reached; the run asks before it changes what it finds there", len(deferred))
	}
	if slices.ContainsFunc(plan.Steps, func(step report.Step) bool { return step.Stage == "flux" }) {
		text += "\nFlux then applies what the repository has for this cluster"
	}
	var titles []string
	lanes := map[string][]string{}
	for _, step := range disruptive {
		if lanes[step.Title] == nil {
			titles = append(titles, step.Title)
		}
		if !slices.Contains(lanes[step.Title], step.Lane()) { // a route drains a node at every hop
			lanes[step.Title] = append(lanes[step.Title], step.Lane())
		}
	}
	oneSubject := len(plan.Nodes()) == 0 && len(subjects(plan)) == 1
	for _, title := range titles {
		if text += "\n" + title; !oneSubject {
			text += ": " + widget.Names(lanes[title])
		}
	}
	return text
}
