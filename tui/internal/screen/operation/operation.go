// Package operation is the way into the UI of each command of the command line:
// a view, a key, or a form with the command's flags that leads to its plan or page.
package operation

import (
	"slices"
	"strings"

	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
)

// Operation is one command.
type Operation struct {
	// Name is the command, as typed after k3deck.
	Name, About string
	// Tab and Action name the tab of the first screen, and the binding, that do it with no options.
	// Either may be empty.
	Tab, Action string
	// At most one of these is set. With none, Tab and Action are the way.
	Form           func(Target) *dialog.Form
	Screen, Dialog func(Target) screen.Screen
}

// Target is what is selected on the first screen. Forms start from it.
type Target struct {
	Env     screen.Env
	Tracker *live.Tracker
	Cluster string
	// Marked is the marked nodes as a pattern, and Node the selected one.
	Marked, Node string
	// Release and FluxObject are the selected row of the Add-ons tab, if it is one.
	Release, FluxObject string
	// Tunnel opens the cluster's tunnel on a port.
	Tunnel func(port int) screen.Next
}

// All lists the operations.
func All() []Operation {
	return slices.Concat(onClusters(), onNodes(), onAddons(), onAWX(), onInventory())
}

// Open reports false for an operation that has nothing of its own to open.
func (o Operation) Open(target Target) (screen.Next, bool) {
	switch {
	case o.Screen != nil:
		return screen.Next{Open: o.Screen(target)}, true
	case o.Dialog != nil:
		return screen.Next{Dialog: o.Dialog(target)}, true
	case o.Form == nil:
		return screen.Next{}, false
	}
	form := o.Form(target)
	form.Look, form.Title = target.Env.Look, o.Name+" on "+target.Cluster
	if strings.HasPrefix(o.Name, "inventory ") {
		form.Title = o.Name
	}
	return screen.Next{Dialog: form}, true
}

// opening is a form that leads to a screen.
func opening(action string, open func() screen.Screen, fields ...dialog.Field) *dialog.Form {
	return &dialog.Form{Action: action, Fields: fields, Then: func() screen.Next { return screen.Next{Open: open()} }}
}

// planning is a form that leads to a plan. limit, if not nil, is where a field stores the nodes.
func (t Target) planning(operation string, limit *string, planner func() plan.Planner, fields ...dialog.Field) *dialog.Form {
	form := &dialog.Form{Action: "see the plan", Fields: fields}
	form.Then = func() screen.Next {
		request := plan.Request{Cluster: t.Cluster, Operation: operation, Plan: planner(), Options: form.Given("--limit", "NODES", "COMMAND")}
		if limit != nil {
			request.Limit = *limit
		}
		return screen.Next{Open: plan.New(t.Env, t.Tracker, request)}
	}
	return form
}
