package plan

import (
	"context"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/run"
)

// Request is an operation to plan.
type Request struct {
	Cluster, Operation, Limit string
	// Title replaces "plan to OPERATION" in the header.
	Title string
	// Options are shown with the plan and in its confirmation.
	Options []string
	Plan    Planner
}

// Planner gets the IDs of the findings' choices that the user has made.
type Planner func(ctx context.Context, choices []string) (*ops.Plan, error)

type chooser[R any] interface {
	*R
	Choose(id string)
}

// Choosing plans a fresh copy of the request each time, so that a choice can be taken back.
func Choosing[R any, P chooser[R]](request R, plan func(context.Context, R) (*ops.Plan, error)) Planner {
	return func(ctx context.Context, choices []string) (*ops.Plan, error) {
		chosen := request
		for _, id := range choices {
			P(&chosen).Choose(id)
		}
		return plan(ctx, chosen)
	}
}

// Nodes returns the screen for work on nodes.
func Nodes(env screen.Env, tracker *live.Tracker, request ops.NodeRequest) screen.Screen {
	return New(env, tracker, Request{Cluster: request.Cluster, Operation: string(request.Verb), Limit: request.Pattern,
		Plan: Choosing(request, env.Session.PlanNodes)})
}

// Restore returns the screen that brings a snapshot back.
func Restore(env screen.Env, tracker *live.Tracker, cluster, snapshot string) screen.Screen {
	return New(env, tracker, Request{Cluster: cluster, Operation: "restore", Title: "plan to restore " + snapshot,
		Plan: Choosing(ops.RestoreRequest{Cluster: cluster, Name: snapshot}, env.Session.PlanRestore)})
}

// Rollback returns the screen that takes a Helm release back to a revision or, for 0, to the last good one.
func Rollback(env screen.Env, tracker *live.Tracker, cluster, release string, revision int) screen.Screen {
	return New(env, tracker, Request{Cluster: cluster, Operation: "rollback", Title: "plan to roll back " + release,
		Plan: Choosing(ops.RollbackRequest{Cluster: cluster, Release: release, Revision: revision}, env.Session.PlanRollback)})
}

// Flux returns the screen that reconciles, suspends or resumes one of Flux's objects.
func Flux(env screen.Env, tracker *live.Tracker, request ops.FluxRequest) screen.Screen {
	return New(env, tracker, Request{Cluster: request.Cluster, Operation: request.Action, Title: "plan to " + request.Action + " " + request.Object,
		Plan: func(ctx context.Context, _ []string) (*ops.Plan, error) { return env.Session.PlanFlux(ctx, request) }})
}

// LiveRun returns the screen of a run that is followed, which can lead back to a plan.
func LiveRun(env screen.Env, tracker *live.Tracker, followed *live.Run) screen.Screen {
	return withRestore(env, tracker, run.Live(env, followed))
}

// PastRun is LiveRun for a journal.
func PastRun(env screen.Env, tracker *live.Tracker, journal report.Journal) screen.Screen {
	return withRestore(env, tracker, run.Past(env, journal))
}

func withRestore(env screen.Env, tracker *live.Tracker, shown *run.Model) screen.Screen {
	shown.Restore = func(cluster, snapshot string) screen.Screen { return Restore(env, tracker, cluster, snapshot) }
	return shown
}
