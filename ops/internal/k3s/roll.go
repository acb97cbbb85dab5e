package k3s

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

var (
	//go:embed change.sh
	changeScript string
	//go:embed job.sh
	jobScript string
)

// ChangeCall starts a detached swap of files and restart ("apply"), or the way
// back from one ("undo"). ServiceCall's look tells how it ends.
func ChangeCall(verb, runID, unitName string, limit time.Duration, files ...node.File) remote.Call {
	return remote.Call{
		Script: remote.Script{Name: "k3s-change", Body: changeScript},
		Args:   append([]string{verb, runID, unitName, strconv.Itoa(int(limit.Seconds())), jobScript}, node.FileArgs(files)...),
	}
}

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
			result, err := w.detached(ctx, task, "apply", files)
			if err != nil {
				return err
			}
			cause := errors.New(m.unitName() + " did not stay up with the new settings")
			if result == "applied" {
				if cause = w.verify(ctx, task, ch); cause == nil || ctx.Err() != nil {
					return cause
				}
				task.Log("putting the old files back")
				if result, err = w.detached(ctx, task, "undo", nil); err != nil {
					return errors.Join(cause, err)
				}
			}
			if result == "undone" {
				return w.explain(cause, "the old files are back and k3s runs again; correct the inventory and apply again")
			}
			return w.explain(cause, "k3s does not come up with the old files either; mend the cause on the host and apply again")
		}}}
}

// detached starts the job on the node, and returns its result.
func (w *waiter) detached(ctx context.Context, task *run.Task, verb string, files []node.File) (result string, err error) {
	limit := w.member.Wanted.startTimeout
	if err := w.begin(ctx, task, ChangeCall(verb, task.RunID(), w.member.unitName(), limit, files...)); err != nil {
		return "", err
	}
	// The job has its own deadline for each of its two restarts.
	err = task.Await(ctx, 2*(limit+serviceTimeout), func(ctx context.Context) (string, error) {
		facts, waitingFor, err := w.look(ctx, task)
		switch result = facts.Get("result"); {
		case waitingFor != "" || err != nil:
			return waitingFor, err
		case result != "":
			if facts.Has("failed-log") {
				w.log = facts.All("failed-log")
			}
			return "", nil
		case !facts.Has("changing"):
			return "", errors.New("the change ended without a result, perhaps in a reboot; apply again to finish it")
		case facts.Has("failed-log"):
			return w.member.unitName() + " to restart with its old files", nil
		}
		return w.member.unitName() + " to restart and stay up", nil
	})
	return result, err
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

// checkQuorum asks the other servers, just before this one stops. With fewer
// than three members, or with the quorum already lost, there is none to protect.
func (c *Cluster) checkQuorum(ctx context.Context, m *Member) error {
	if m.Live.Datastore != "etcd" {
		return nil
	}
	members, up, down := c.etcdHealth(ctx, m)
	if quorum := members/2 + 1; members >= 3 && up == quorum-1 {
		return fmt.Errorf("stopping it would cost etcd its quorum of %d, as %s is down; bring that back first", quorum, listed(down))
	}
	return nil
}

// etcdHealth counts etcd's members, those that the inventory does not list
// too, and how many of them besides m are up.
func (c *Cluster) etcdHealth(ctx context.Context, m *Member) (members, up int, down []string) {
	nodes := c.Nodes
	apiErr := c.api.do(ctx, func(client *kube.Client) error {
		fresh, err := client.Nodes(ctx)
		if err == nil {
			nodes = fresh
		}
		return err
	})
	healthy := map[string]bool{}
	for _, n := range nodes {
		if n.Etcd {
			healthy[n.Name] = !n.Silent
		}
	}
	// A Node takes most of a minute to go silent; its host knows at once.
	for _, other := range c.where(func(other *Member) bool { return other.isServer() && other != m }) {
		name := cmp.Or(c.api.nodeName(other), other.Name)
		nodeless := other.Live.Datastore == "etcd" && other.Live.settings.on("disable-agent")
		if _, member := healthy[name]; member || nodeless || apiErr != nil && !other.isNew() {
			live, err := other.lookAgain(remote.WithoutQuestions(ctx), c.edges.Secrets)
			healthy[name] = err == nil && live.running() && (healthy[name] || nodeless || apiErr != nil)
		}
	}
	delete(healthy, c.api.nodeName(m))
	for name, ok := range healthy {
		if !ok {
			down = append(down, name)
		}
	}
	slices.Sort(down)
	return len(healthy) + 1, len(healthy) - len(down), down
}
