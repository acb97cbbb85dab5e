package widget

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/ops/report"
)

const deployKeyStep = "flux/flux/deploy-key"

var publicKey = regexp.MustCompile(`^(ssh|ecdsa)-\S+ [A-Za-z0-9+/=]+$`)

// IsDeployKey reports whether an event brings Flux's public key, which the user has to copy.
func IsDeployKey(event report.Event) bool {
	return event.Step == deployKeyStep && event.State == report.Log && publicKey.MatchString(event.Text)
}

// KeyRequest is a run's call to add a deploy key to the repository.
type KeyRequest struct {
	// Text says where to add it.
	Text, Key string
	// Waiting says that the run is held up by it now.
	Waiting bool
}

// KeyRequestOf has no Key unless the run has asked for one, and has not yet seen it work.
func KeyRequestOf(progress *report.Progress) KeyRequest {
	for _, lane := range progress.Nodes {
		step := slices.IndexFunc(lane.Steps, func(step report.StepProgress) bool { return step.ID == deployKeyStep && step.State != report.Done })
		if step < 0 {
			continue
		}
		for i, line := range slices.Backward(lane.Log) {
			if i > 0 && line.State == report.Log && publicKey.MatchString(line.Text) {
				return KeyRequest{Text: lane.Log[i-1].Text, Key: line.Text, Waiting: lane.Steps[step].State == report.Running}
			}
		}
	}
	return KeyRequest{}
}

// KeyLines fills whole rows with a key, so that a selection takes no border and no indent along.
func KeyLines(look Look, key string, width int) []string {
	return Paragraphs(strings.Split(ansi.Hardwrap(key, width, true), "\n"), Hang(" ", "Press c to copy it as one line.", look.Accent, width))
}
