package awx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// lookPause spares the API server, as each look is a dozen requests.
const lookPause = 800 * time.Millisecond

// watch reads the namespace until check names nothing more to wait for.
func (p *install) watch(ctx context.Context, task *run.Task, check func(context.Context, *Live) (string, error)) error {
	err := task.Await(ctx, p.timeout, func(ctx context.Context) (string, error) {
		live, err := p.observe(ctx, p.namespace)
		if kube.Forbidden(err) {
			return "", err
		} else if err != nil {
			return "the API (" + err.Error() + ")", nil
		}
		what, err := check(ctx, live)
		if what != "" && err == nil {
			task.ShowWaiting(what)
			err = task.Rest(ctx, lookPause)
		}
		return what, err
	})
	if _, late := errors.AsType[*run.DeadlineError](err); late {
		return fmt.Errorf("%w; the operator goes on, and `%s` shows what holds it up", err, p.Command("awx doctor"))
	}
	return err
}

func (p *install) await(name, title string, pending func(*Live, *instance) string) run.Step {
	return run.Step{Name: name, Title: title, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return p.watch(ctx, task, func(_ context.Context, live *Live) (string, error) { return pending(live, live.find(p.declared)), nil })
	}}
}

// awaitInstance adds the operator's failed task to what is awaited. A failure is not the end, as a slow first pull causes one.
func (p *install) awaitInstance(name, title string, pending func(context.Context, *run.Task, *instance) string) run.Step {
	return run.Step{Name: name, Title: title, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return p.watch(ctx, task, func(ctx context.Context, live *Live) (string, error) {
			in := live.find(p.declared)
			if in == nil {
				return "", fmt.Errorf("%s has been deleted; plan again", p.declared.id())
			}
			what := pending(ctx, task, in)
			if what != "" && in.failing() {
				what += "; " + p.lastFailure(ctx, live, p.namespace)
			}
			return what, nil
		})
	}}
}

func (p *install) expected() (images expected, environments []environment) {
	images = expected{}
	for _, i := range p.check.images {
		if i.Role == roleJob {
			environments = append(environments, environment{i.Name, i.pinned.String()})
		} else if i.pinned.Repository != "" {
			images[i.Role] = i.pinned.String()
		}
	}
	return images, environments
}

func (p *install) pending(in *instance) string {
	images, environments := p.expected()
	return cmp.Or(in.pending(images), in.pendingEnvironments(environments))
}

// runEnded holds once the operator has succeeded since this run's edit, and a new operator has been at work.
func (p *install) runEnded(in *instance) bool {
	if web := in.deployment("web"); p.outgoing() != "" && (web == nil || web.Labels[versionLabel] == p.outgoing()) {
		return false
	}
	return in.reconciled() && in.manifest.GetResourceVersion() != p.edited
}

func (p *install) waits() (steps []run.Step) {
	images, _ := p.expected()
	add := func(name, title string, pending func(*instance) string) {
		steps = append(steps, p.awaitInstance(name, title, func(_ context.Context, _ *run.Task, in *instance) string { return pending(in) }))
	}
	if p.declared.runs(rolePostgres) {
		add("postgres", "Wait for PostgreSQL", func(in *instance) string { return in.pendingDatabase(images) })
	}
	add("migration", "Wait for the migration", func(in *instance) string { return in.pendingMigration(images, p.runEnded(in)) })
	add("web", "Wait for the web pods", func(in *instance) string { return in.pendingDeployment("web", images) })
	add("task", "Wait for the task pods", func(in *instance) string { return in.pendingDeployment("task", images) })
	return append(steps, p.awaitInstance("ping", "Ping AWX", p.pendingPing))
}

func (p *install) pendingPing(ctx context.Context, task *run.Task, in *instance) string {
	if !p.runEnded(in) {
		return "the operator to end its run"
	}
	if what := p.pending(in); what != "" {
		return what
	}
	if replicas(in.deployment("web")) == 0 {
		task.Log("it has no web pod, so nothing can answer")
		return ""
	}
	version, err := p.pingService(ctx, in)
	var unasked []string
	if errors.Is(err, errNoProxy) {
		version, unasked = in.version, append(unasked, err.Error())
	} else if err != nil {
		return "AWX to answer (" + err.Error() + ")"
	}
	answered := err == nil
	if in.hasIngress() {
		address, err := p.ingressAddress(ctx, in)
		if err == nil {
			err = p.pingIngress(ctx, in, address, true)
		}
		if _, refused := errors.AsType[*pingError](err); err != nil && !refused && p.Relay == nil && address != "" {
			unasked = append(unasked, "this machine cannot reach the ingress "+err.Error())
		} else if err != nil {
			return "the ingress (" + err.Error() + ")"
		}
		answered = answered || err == nil
	}
	for _, warning := range unasked {
		task.Log("warning: " + warning)
	}
	if answered {
		task.Logf("AWX %s answers at %s; `%s` prints the admin password", version, cmp.Or(in.url(), "its Service, "+in.name+"-service"), p.Command("awx password"))
	}
	return ""
}
