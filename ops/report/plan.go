// Package report holds the plain values that leave package ops: plans,
// findings, events and statuses. Their JSON forms are k3deck's JSON output.
// Secrets are masked, and terminal escapes removed, before a value gets here.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says how much a finding matters.
type Severity string

// A finding of severity Error blocks a run; the others do not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Finding is something the operator should know, with its place and next step.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
	Node     string   `json:"node"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	// Nodes is set when several nodes share the finding. Node is then the first of them.
	Nodes []string `json:"nodes,omitempty"`
	// Choices are ways to plan again that settle this finding.
	Choices []Choice `json:"choices,omitempty"`
}

// Place names the node and the file that a finding is about, where it has them.
func (f Finding) Place() string {
	file := f.File
	if f.Line > 0 {
		file = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	node := f.Node
	if len(f.Nodes) > 3 {
		node = fmt.Sprintf("%s and %d more", strings.Join(f.Nodes[:2], ", "), len(f.Nodes)-2)
	} else if len(f.Nodes) > 0 {
		node = strings.Join(f.Nodes, ", ")
	}
	if node != "" && file != "" {
		return node + ", " + file
	}
	return node + file
}

// Blocked reports whether any of the findings is an error.
func Blocked(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}

// Choice is one answer to a question or a finding. The ID of a finding's
// choice is also the command-line flag that makes it, as NAME or NAME=VALUE.
type Choice struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

// Step is one change that a plan will make.
type Step struct {
	ID    string `json:"id"`
	Stage string `json:"stage"`
	Node  string `json:"node"`
	// Subject names what a step works on that is no node, such as a Helm release.
	Subject string `json:"subject,omitempty"`
	Title   string `json:"title"`
	// Diff has one line a setting or file line, each starting with "+", "-" or a space.
	Diff string `json:"diff"`
	// Deferred marks a step whose details are planned only when it is reached.
	Deferred bool `json:"deferred"`
	// Disruptive marks a step that restarts or removes something that is running.
	Disruptive bool `json:"disruptive"`
}

// Lane names the pane that the step belongs to: its node, or else its subject.
func (s Step) Lane() string { return cmp.Or(s.Node, s.Subject) }

// Plan is what an operation would do. Steps are in the order of their phases.
type Plan struct {
	Cluster   string    `json:"cluster"`
	Operation string    `json:"operation"`
	Steps     []Step    `json:"steps"`
	Findings  []Finding `json:"findings"`
	// Route is the versions that an upgrade goes through, in order.
	Route []Hop `json:"route,omitempty"`
	// Losses lists the data that the plan destroys.
	Losses []string `json:"losses,omitempty"`
	// NeedsName is set when the cluster's name must be typed to run the plan.
	NeedsName bool `json:"needs_name,omitempty"`
}

// Hop is one version on an upgrade's route.
type Hop struct {
	Version string   `json:"version"`
	Nodes   []string `json:"nodes"`
	// Why explains a version other than the target.
	Why string `json:"why,omitempty"`
	// Before names what should be upgraded before this hop, such as Cilium.
	Before string `json:"before,omitempty"`
}

// Nodes lists the nodes that the plan changes, in order of their first step.
func (p Plan) Nodes() []string {
	var nodes []string
	seen := map[string]bool{}
	for _, step := range p.Steps {
		if step.Node != "" && !seen[step.Node] {
			seen[step.Node] = true
			nodes = append(nodes, step.Node)
		}
	}
	return nodes
}
