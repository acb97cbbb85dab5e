package report

import (
	"slices"
	"time"
)

// Overview says whether anything is wrong with a cluster.
type Overview struct {
	Cluster string `json:"cluster"`
	// Checks has one of each name, in the order of the constants.
	Checks  []Check     `json:"checks"`
	LastRun *RunSummary `json:"last_run,omitempty"`
}

// The values of Check.Name.
const (
	CheckHealth       = "health"
	CheckVersion      = "version"
	CheckChanges      = "changes"
	CheckCertificates = "certificates"
	CheckLastRun      = "last-run"
)

// Check is one answer about a cluster.
type Check struct {
	Name string `json:"name"`
	// State is HealthDisabled where there is nothing to check, or no way to.
	State Health `json:"state"`
	// Summary is a word or two for people, such as "3/4" or "12 steps".
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
	// Stale is set when the answer could not be renewed, and is when it was given.
	Stale time.Time `json:"stale,omitzero"`
}

// Healthy reports whether no check has found an error or a warning.
func (o Overview) Healthy() bool {
	return !slices.ContainsFunc(o.Checks, func(c Check) bool { return c.State == HealthError || c.State == HealthWarning })
}
