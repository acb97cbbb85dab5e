package report

import (
	"cmp"
	"time"
)

// State is what an event says of a step or, when it names no step, of the run.
type State string

// The states of runs, nodes and steps.
const (
	// Pending, in an event, announces a step that the plan did not have yet.
	Pending State = "pending"
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
	// Skipped is a step that was never started, because the run ended first or its node was skipped.
	Skipped State = "skipped"
	// Stopping is a run that was told to end at the next safe point.
	Stopping State = "stopping"
	Stopped  State = "stopped"
	// Paused is a run that starts no other node until it is resumed.
	Paused State = "paused"
	// Interrupted is a run whose process ended before the run did.
	Interrupted State = "interrupted"
)

// These states carry text, and leave the step running.
const (
	Log      State = "log"
	Waiting  State = "waiting"
	Asked    State = "asked"
	Answered State = "answered"
)

// Ended reports whether nothing more will happen to a run or step in this state.
func (s State) Ended() bool {
	return s == Done || s == Failed || s == Skipped || s == Stopped || s == Interrupted
}

// Event is one thing that happened in a run.
type Event struct {
	Time    time.Time `json:"time"`
	Run     string    `json:"run"`
	Cluster string    `json:"cluster"`
	Stage   string    `json:"stage"`
	Node    string    `json:"node"`
	// Subject is as in Step.
	Subject string `json:"subject,omitempty"`
	Step    string `json:"step"`
	State   State  `json:"state"`
	Text    string `json:"text"`
	// Question is set on Asked and Answered events.
	Question *Question `json:"question,omitempty"`
}

// Lane is as in Step.
func (e Event) Lane() string { return cmp.Or(e.Node, e.Subject) }

// Question asks the operator to choose, or to type a secret.
type Question struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Choices is empty when the answer is typed.
	Choices []Choice `json:"choices,omitempty"`
	// Default is the safe choice that applies when nobody answers by Deadline.
	Default  string    `json:"default,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Secret marks an answer that must not be shown as it is typed.
	Secret bool `json:"secret,omitempty"`
}

// RunSummary is one line of the history.
type RunSummary struct {
	ID        string    `json:"id"`
	Cluster   string    `json:"cluster"`
	Operation string    `json:"operation"`
	State     State     `json:"state"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended,omitzero"`
	Steps     int       `json:"steps"`
	// Text is the run's last word: what it did, or why it failed.
	Text string `json:"text"`
}

// Journal is all that was recorded of one run.
type Journal struct {
	RunSummary
	Plan   Plan    `json:"plan"`
	Events []Event `json:"events"`
}
