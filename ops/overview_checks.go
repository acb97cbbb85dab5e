package ops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// This file turns what was observed into the checks of an overview. Each fault is told by one check only.

// unknown is the summary of a check that could not be made.
const unknown = "unknown"

type commandLine = func(name string, args ...string) string

func noAnswer(summary string) report.Check {
	return report.Check{State: report.HealthDisabled, Summary: summary}
}

// judged takes the state from the gravest finding.
func judged(summary string, findings []report.Finding) report.Check {
	check := report.Check{State: report.HealthOK, Summary: summary, Findings: findings}
	if report.Blocked(findings) {
		check.State = report.HealthError
	} else if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Severity == report.Warning }) {
		check.State = report.HealthWarning
	}
	return check
}

func hasFinding(findings []report.Finding, severity report.Severity, id string) bool {
	return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.ID == id && f.Severity == severity })
}

func withoutFindings(findings []report.Finding, ids ...string) finding.List {
	return slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return slices.Contains(ids, f.ID) })
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (s *Session) healthCheck(status report.Status, err error) report.Check {
	findings, command := withoutFindings(status.Findings, "version-drift", "certificate"), s.commandFor(status.Name)
	if err != nil {
		findings.AddError(report.Error, "inventory", "", err)
		return judged("broken", findings)
	}
	ready, bare := 0, 0
	for _, node := range status.Nodes {
		switch {
		case node.Healthy():
			if ready++; node.Cordoned {
				findings.Add(report.Note, "cordoned", node.Name, "cordoned, so closed to new pods")
			}
		case node.Service == report.ServiceNotInstalled:
			bare++
			findings.Add(report.Warning, "not-installed", node.Name, "k3s is not installed").Fix("run `%s`", command("apply"))
		case node.State == "Running" && hasFinding(findings, report.Error, "api"):
		default:
			findings.Add(report.Error, "node", node.Name, "%s", strings.TrimSuffix(node.State+": "+cmp.Or(node.Error, node.Note), ": ")).
				Fix("run `%s`", command("node show", node.Name))
		}
	}
	summary := fmt.Sprintf("%d/%d", ready, len(status.Nodes))
	switch {
	case hasFinding(findings, report.Error, "api"):
		summary = "no API"
	case bare > 0 && bare == len(status.Nodes):
		summary = "bare"
	case status.Flux != nil:
		if addFluxFaults(*status.Flux, command, &findings); !status.Flux.Healthy() {
			summary += ", Flux"
		}
	}
	return judged(summary, findings)
}

func addFluxFaults(flux report.Flux, command commandLine, findings *finding.List) {
	for _, f := range flux.Findings {
		f.ID = "flux"
		*findings = append(*findings, f)
	}
	add := func(what, why string) {
		findings.Add(report.Error, "flux", "", "%s: %s", what, why).Fix("run `%s`", command("flux status"))
	}
	for _, controller := range flux.Controllers {
		if !controller.Ready {
			add("Flux's "+controller.Name+" is not ready", controller.Error)
		}
	}
	for _, object := range flux.Objects {
		if object.State == report.FluxFailed {
			add(object.ID()+" has failed", object.Error)
		}
	}
}

func versionCheck(status report.Status, command commandLine) report.Check {
	nodesOn := map[string]int{}
	for _, node := range status.Nodes {
		if node.Version != "" {
			nodesOn[node.Version]++
		}
	}
	versions := slices.Sorted(maps.Keys(nodesOn))
	findings := finding.List(slices.DeleteFunc(slices.Clone(status.Findings), func(f report.Finding) bool { return f.ID != "version-drift" }))
	switch {
	case len(versions) == 0 && anyReachable(status):
		return noAnswer("none")
	case len(versions) == 0:
		return noAnswer(unknown)
	case len(versions) == 1:
		return judged(versions[0], findings)
	}
	if len(findings) == 0 { // the inventory names a channel, or no version
		var parts []string
		for _, version := range versions {
			parts = append(parts, version+" on "+counted(nodesOn[version], "node"))
		}
		added := findings.Add(report.Warning, "version-drift", "", "the nodes differ: %s", strings.Join(parts, ", "))
		if added.Fix("finish the upgrade with the tool that made the cluster"); strings.Contains(versions[0], "+k3s") {
			added.Fix("finish the upgrade; for hosts of the inventory, run `%s`", command("upgrade"))
		}
	}
	return judged(counted(len(versions), "version"), findings)
}

func changesCheck(plan report.Plan, err error, command commandLine) report.Check {
	var findings finding.List
	if err != nil {
		findings.Add(report.Warning, "no-plan", "", "no plan could be made: %v", err).Fix("run `%s`", command("plan"))
		return judged("no plan", findings)
	}
	for _, f := range withoutFindings(plan.Findings, "certificate") {
		if f.Severity == report.Error {
			f.Message, f.Choices = "apply is blocked: "+f.Message, nil
			findings = append(findings, f)
		}
	}
	if len(findings) > 0 {
		return judged("blocked", findings)
	}
	if len(plan.Steps) == 0 {
		return judged("none", nil)
	}
	var stages []string
	disruptive := 0
	for _, step := range plan.Steps {
		if !slices.Contains(stages, step.Stage) {
			stages = append(stages, step.Stage)
		}
		if step.Disruptive {
			disruptive++
		}
	}
	steps := counted(len(plan.Steps), "step")
	message := fmt.Sprintf("apply would take %s, in %s", steps, strings.Join(stages, ", "))
	if disruptive > 0 {
		message += fmt.Sprintf("; %d disruptive", disruptive)
	}
	findings.Add(report.Warning, "pending", "", "%s", message).Fix("run `%s`", command("plan"))
	return judged(steps, findings)
}

func certificatesCheck(found report.Certificates) report.Check {
	if len(found.Certificates) == 0 {
		return noAnswer("none")
	}
	first := slices.MinFunc(found.Certificates, func(a, b report.Certificate) int { return a.Expires.Compare(b.Expires) })
	summary := counted(first.DaysLeft, "day")
	if first.DaysLeft < 0 {
		summary = "expired"
	}
	return judged(summary, withoutFindings(found.Findings, "unreachable"))
}

func (s *Session) lastRunCheck(last *report.RunSummary, err error) report.Check {
	var findings finding.List
	switch {
	case err != nil:
		findings.AddError(report.Warning, "history", "", err)
		return judged("unreadable", findings)
	case last == nil:
		return noAnswer("none")
	case last.State.Ended() && last.State != report.Done:
		severity := report.Warning
		if last.Operation == "exec" { // a command's exit status says nothing of the cluster
			severity = report.Note
		}
		cause, _, _ := strings.Cut(last.Text, "\n")
		findings.Add(severity, "last-run", "", "%s", strings.TrimSuffix(fmt.Sprintf("the last run, %s, ended as %s: %s", last.Operation, last.State, cause), ": ")).
			Fix("run `%s`", s.commandLine("runs", "show", last.ID))
	}
	return judged(string(last.State), findings)
}
