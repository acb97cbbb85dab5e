package k3s

import (
	"context"
	"slices"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// changeSteps returns what a running node needs: steps that leave k3s running, and a restart.
func (p *planner) changeSteps(m *Member, ch *change) (quiet, restart []run.Step) {
	if !m.Live.unit().Enabled {
		quiet = append(quiet, run.Step{Name: "enable", Title: "Start k3s at every boot", Do: func(ctx context.Context, task *run.Task) error {
			return node.Exec(ctx, task, m.Host, ServiceCall("enable", m.unitName()))
		}})
	}
	if ch.restart {
		return quiet, p.restartStep(m, ch, "Change settings and restart k3s", ch.diff, ch.files)
	}
	if len(ch.files) > 0 {
		quiet = append(quiet, run.Step{Name: "configure", Title: "Write the configuration, with no restart", Diff: ch.diff,
			Do: func(ctx context.Context, task *run.Task) error { return p.configure(ctx, task, m, ch) }})
	}
	// The files may be right while the process still runs with older ones.
	n := p.node(m)
	if n == nil {
		return quiet, nil
	}
	stale := notRunning(m.Wanted.settings.filter(func(s setting) bool { return m.Live.settings.find(s.Key).From != fromEnv }), n)
	if len(stale) > 0 && m.Live.editedSinceStart() {
		return quiet, p.restartStep(m, ch, "Restart k3s, to take up its files", diffSettings(nil, stale), nil)
	}
	if len(stale) > 0 {
		p.findings.Add(report.Warning, "ignored-setting", m.Name, "k3s started without %s, though its files have that", stale).
			At(stale[0].At).Fix("this version of k3s may not know it; see the warnings in `journalctl -u %s`", m.unitName())
	}
	return quiet, nil
}

// runningFlags is what the Node's annotation says that k3s started with.
func runningFlags(n *kube.Node) (all settings, ok bool) {
	if len(n.Args) == 0 {
		return nil, false
	}
	all, err := parseFlags(n.Args[1:], "")
	return all, err == nil
}

// verifiable leaves out what the annotation cannot confirm.
func verifiable(s setting) bool {
	return known(s.Key) && s.From != fromEnv && !s.isSecret() && !slices.Contains(liveKeys, s.Key)
}

// notRunning returns those of the settings that the node's process does not have.
func notRunning(expected settings, n *kube.Node) settings {
	running, ok := runningFlags(n)
	if !ok {
		return nil
	}
	running = settings{{Key: "node-name", Value: n.Name}}.addAll(running)
	return expected.filter(func(s setting) bool { return verifiable(s) && running.value(s.Key) != secret.Mask }).missingFrom(running)
}

func (p *planner) restartStep(m *Member, ch *change, title, diff string, files []node.File) []run.Step {
	if servers := len(p.liveServers()); m.isServer() && servers < 3 {
		p.findings.Add(report.Note, "api-downtime", m.Name, "the Kubernetes API is down while this server restarts; pods keep running")
	}
	w := p.newWaiter(m)
	return []run.Step{{Name: "restart", Title: title, Diff: diff, Disruptive: true, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			if err := p.checkQuorum(ctx, m); err != nil {
				return err
			}
			job := Job{Kind: "files", Files: files, Steady: 5}
			return w.runJob(ctx, task, job, outcomes{
				cause:  m.unitName() + " did not stay up with the new settings",
				undone: "the old files are back and k3s runs again; correct the inventory and apply again",
				broken: "k3s does not come up with the old files either; mend the cause on the host and apply again",
			}, func(ctx context.Context) error { return w.verify(ctx, task, ch) })
		}}}
}

// verify reads from the Node what k3s really started with. While the API was
// down before the change, the running service is all the proof there can be.
func (w *waiter) verify(ctx context.Context, task *run.Task, ch *change) error {
	before := w.node(w.member)
	goal := func(ctx context.Context) (string, error) {
		if waitingFor, err := w.joined(ctx); before == nil || waitingFor != "" || err != nil {
			return waitingFor, err
		}
		return w.registered(ctx, before.Ready, func(n *kube.Node) string {
			// A kept setting that this k3s was already skipping is no fault of the change.
			ignored := notRunning(w.member.Live.settings, before)
			expected := ch.result.filter(func(s setting) bool { return !ignored.has(s) })
			if missing := notRunning(expected, n); len(missing) > 0 {
				return "the Node to report " + missing.String()
			}
			running, _ := runningFlags(n)
			if left := w.member.Live.settings.missingFrom(ch.result).filter(verifiable).filter(running.has); len(left) > 0 {
				return "the Node to stop reporting " + left.String()
			}
			return ""
		})
	}
	return w.awaitPlain(ctx, task, goal)
}
