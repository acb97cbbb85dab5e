package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
)

// Planned is a part of a plan.
type Planned struct {
	Phases []Phase
	// Losses lists the data that the phases destroy.
	Losses []string
}

// Defer is the phase for what cannot be observed yet. Its one step states the
// intent, and plans when it is reached. What was confirmed is only that intent:
// a change to something that exists is asked about, and no data is destroyed.
func Defer(stage, subject, title, intent string, plan func(context.Context) (Planned, []report.Finding)) Phase {
	do := func(ctx context.Context, task *Task) error {
		planned, findings := plan(ctx)
		var faults []error
		for _, f := range findings {
			text := strings.TrimSuffix(strings.TrimPrefix(f.Place()+": "+f.Message, ": ")+"; "+f.Fix, "; ")
			if f.Severity == report.Error {
				faults = append(faults, errors.New(text))
			} else {
				task.Logf("%s: %s", f.Severity, text)
			}
		}
		if len(planned.Losses) > 0 {
			faults = append(faults, fmt.Errorf("it would destroy %s, which the plan could not show; plan again", strings.Join(planned.Losses, "; ")))
		}
		if len(faults) > 0 {
			return errors.Join(faults...)
		}
		if err := task.confirm(ctx, Describe(planned.Phases)); err != nil {
			return err
		}
		task.Then(planned.Phases)
		return nil
	}
	return Phase{Stage: stage, Lanes: []Lane{{Subject: subject, Steps: []Step{{Name: "plan", Title: title, Diff: intent, Deferred: true, Do: do}}}}}
}

func (t *Task) confirm(ctx context.Context, steps []report.Step) error {
	var titles []string
	for _, step := range slices.DeleteFunc(steps, func(s report.Step) bool { return !s.Disruptive }) {
		titles = append(titles, step.Lane()+": "+step.Title)
		for line := range strings.SplitSeq(strings.TrimSuffix(titles[len(titles)-1]+"\n"+step.Diff, "\n"), "\n") {
			t.Log(line)
		}
	}
	if len(titles) == 0 {
		return nil
	}
	text := "this changes what was there before, which the plan could not show (" + strings.Join(titles, "; ") + ")"
	if goOn := (report.Choice{ID: "go-on", Label: "make these changes"}); t.Ask(ctx, text+".", Stop, goOn) == goOn.ID {
		return nil
	}
	return errors.New(text + "; plan again to see and confirm it")
}
