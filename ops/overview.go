package ops

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	overviewInterval = time.Minute
	// deepInterval is for the plan and the certificates, which cost more and change seldom.
	deepInterval = 10 * time.Minute
	plansAtOnce  = 3
)

// planTurns bounds the plans that overviews make at once. Clusters with a host that does
// not answer have their own queue, so that their time-outs delay none of the others.
type planTurns struct{ answering, lagging chan struct{} }

func newPlanTurns() planTurns {
	return planTurns{make(chan struct{}, plansAtOnce), make(chan struct{}, plansAtOnce)}
}

// Overview checks a cluster's health, versions, pending changes, certificates and last run. It
// changes nothing, and its plan asks no question. A fault in the inventory is in the result.
func (s *Session) Overview(ctx context.Context, cluster string) (report.Overview, error) {
	o, err := s.newOverviewer(cluster, func(report.Overview) {})
	if err != nil {
		return report.Overview{}, err
	}
	o.round(ctx)
	return o.shown, ctx.Err()
}

// WatchOverview calls update with the overview at once, and as each check comes in or changes,
// until ctx ends. An answer that cannot be renewed stays, and is marked as stale.
func (s *Session) WatchOverview(ctx context.Context, cluster string, update func(report.Overview)) error {
	o, err := s.newOverviewer(cluster, onChange(update))
	if err != nil {
		return err
	}
	for o.round(ctx); rest(ctx, overviewInterval); {
		o.round(remote.WithoutQuestions(ctx))
	}
	return nil
}

type overviewer struct {
	session *Session
	name    string
	update  func(report.Overview)
	// deepAt and deepFor are when the last deep look began, and what health and history it saw.
	deepAt  time.Time
	deepFor string

	mu       sync.Mutex
	shown    report.Overview
	answered map[string]time.Time
}

func (s *Session) newOverviewer(name string, update func(report.Overview)) (*overviewer, error) {
	fleet := s.fleet.Load()
	if !slices.ContainsFunc(fleet.Clusters, func(c *inventory.Cluster) bool { return c.Name == name }) {
		cluster, err := fleet.Cluster(name)
		if err != nil {
			return nil, s.cleanError(err)
		}
		name = cluster.Name
	}
	o := &overviewer{session: s, name: name, update: update, shown: report.Overview{Cluster: name}, answered: map[string]time.Time{}}
	printable(&o.shown.Cluster)
	for _, check := range []string{report.CheckHealth, report.CheckVersion, report.CheckChanges, report.CheckCertificates, report.CheckLastRun} {
		o.shown.Checks = append(o.shown.Checks, report.Check{Name: check, State: report.HealthAsking, Summary: "asking", Findings: []report.Finding{}})
	}
	return o, nil
}

// set drops what arrives after the watch has ended: it would only say "cancelled".
func (o *overviewer) set(ctx context.Context, name string, check report.Check) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	o.shown.Checks = slices.Clone(o.shown.Checks)
	old := &o.shown.Checks[slices.IndexFunc(o.shown.Checks, func(c report.Check) bool { return c.Name == name })]
	if at := o.answered[name]; check.Summary == unknown && !at.IsZero() {
		old.Stale = at
	} else {
		check.Name, check.Findings = name, o.session.cleanFindings(mergeRepeats(check.Findings))
		printable(&check.Summary)
		if *old = check; check.Summary != unknown {
			o.answered[name] = time.Now()
		}
	}
	o.update(o.shown)
}

func (o *overviewer) round(ctx context.Context) {
	s, command := o.session, o.session.commandFor(o.name)
	last, err := s.lastRun(o.name)
	o.shown.LastRun = last
	o.set(ctx, report.CheckLastRun, s.lastRunCheck(last, err))

	status, err := s.Status(ctx, o.name)
	health, version := s.healthCheck(status, err), versionCheck(status, command)
	o.set(ctx, report.CheckHealth, health)
	o.set(ctx, report.CheckVersion, version)

	seen := health.Summary + " " + version.Summary
	if last != nil {
		seen += " " + last.ID + " " + string(last.State)
	}
	if seen == o.deepFor && time.Since(o.deepAt) < deepInterval {
		return
	}
	o.deepAt, o.deepFor = time.Now(), seen
	ctx = remote.WithoutQuestions(ctx)
	var both sync.WaitGroup
	both.Go(func() { o.set(ctx, report.CheckCertificates, o.certificates(ctx, status)) })
	both.Go(func() { o.set(ctx, report.CheckChanges, o.changes(ctx, status, last)) })
	both.Wait()
}

func (s *Session) lastRun(cluster string) (*report.RunSummary, error) {
	runs, err := s.Runs()
	if i := slices.IndexFunc(runs, func(run report.RunSummary) bool { return run.Cluster == cluster }); i >= 0 {
		return &runs[i], err
	}
	return nil, err
}

func anyReachable(status report.Status) bool {
	return slices.ContainsFunc(status.Nodes, func(n report.NodeStatus) bool { return n.Reachable })
}

func (o *overviewer) certificates(ctx context.Context, status report.Status) report.Check {
	switch {
	case o.session.elsewhere(o.name) != nil:
		return noAnswer("no hosts")
	case !anyReachable(status):
		return noAnswer(unknown)
	}
	found, err := o.session.Certificates(ctx, o.name)
	if err != nil {
		return noAnswer(unknown) // the health has the inventory's fault
	}
	return certificatesCheck(found)
}

func (o *overviewer) changes(ctx context.Context, status report.Status, last *report.RunSummary) report.Check {
	s := o.session
	serverAnswers := slices.ContainsFunc(status.Nodes, func(n report.NodeStatus) bool { return n.Reachable && n.Role == string(inventory.RoleServer) })
	switch {
	case last != nil && !last.State.Ended():
		return noAnswer("in a run") // the plan would be what is left of it
	case hasFinding(status.Findings, report.Error, "api"), !serverAnswers && s.elsewhere(o.name) == nil:
		return noAnswer(unknown)
	}
	turns := s.planTurns.answering
	if slices.ContainsFunc(status.Nodes, func(n report.NodeStatus) bool { return !n.Reachable }) {
		turns = s.planTurns.lagging
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return noAnswer(unknown)
	}
	var shown report.Plan
	planner, err := s.withoutVaultQuestion(o.name)
	if err == nil {
		var plan *Plan
		if plan, err = planner.PlanApply(ctx, ApplyRequest{Cluster: o.name, SkipUnreachable: true}); err == nil {
			shown = plan.Report()
		}
	}
	return changesCheck(shown, err, s.commandFor(o.name))
}

// withoutVaultQuestion returns a session in which a vault that is still locked is an error. A variable is
// read with no context, so this takes an inventory of its own. The hosts stay those of s.
func (s *Session) withoutVaultQuestion(name string) (*Session, error) {
	if s.options.Ask == nil || s.login != nil || s.vaultPasswordGiven || s.vaultAnswered.Load() {
		return s, nil
	}
	cluster, err := s.fleet.Load().Cluster(name)
	if err != nil {
		return nil, s.cleanError(err)
	}
	own := map[string]*inventory.Node{}
	for _, node := range cluster.Nodes {
		own[node.Name] = node
	}
	quiet := &Session{options: s.options, secrets: s.secrets, edges: s.edges, startSSH: s.startSSH, workDir: s.workDir, demoDir: s.demoDir}
	quiet.options.Inventory.AskVaultPassword = nil
	quiet.host = func(other *inventory.Cluster, node *inventory.Node) (remote.Host, remote.Route, error) {
		if own[node.Name] == nil { // added since s read the files
			return s.host(other, node)
		}
		return s.host(cluster, own[node.Name])
	}
	return quiet, quiet.Reload()
}
