package k3s

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

var (
	//go:embed change.sh
	changeScript string
	//go:embed job.sh
	jobScript string
)

// Job is work that a node does by itself, between a stop and a start of k3s.
type Job struct {
	// Kind is one of those in job.sh, and Params what that reads.
	Kind   string
	Params map[string]string
	Files  []node.File
	// Steady is the seconds for which k3s must stay up afterwards.
	Steady int
	// Name tells several jobs of one run on one node apart.
	Name string
}

// ChangeCall starts a job ("apply"), or the way back from one ("undo").
// ServiceCall's look tells how it ends.
func ChangeCall(verb, id, unitName string, limit time.Duration, job Job) remote.Call {
	args := []string{verb, id, unitName, strconv.Itoa(int(limit.Seconds())), jobScript, "kind=" + job.Kind, "steady=" + strconv.Itoa(max(job.Steady, 1))}
	for _, name := range slices.Sorted(maps.Keys(job.Params)) {
		args = append(args, name+"="+job.Params[name])
	}
	return remote.Call{Script: remote.Script{Name: "k3s-change", Body: changeScript}, Args: slices.Concat(args, []string{"--"}, node.FileArgs(job.Files))}
}

// job returns one that knows where the member's k3s is.
func (m *Member) job(kind string, params ...string) Job {
	job := Job{Kind: kind, Name: kind, Params: map[string]string{"binary": m.binaryPath(), "data": m.Live.dataDir, "config": m.Live.configFile}}
	for pair := range slices.Chunk(params, 2) {
		job.Params[pair[0]] = pair[1]
	}
	return job
}

// outcomes words a job's failure: its cause, and the next step for each of its results.
type outcomes struct{ cause, undone, broken, stuck string }

// downError marks a failure that leaves k3s down on the node, or its state unknown.
type downError struct{ error }

func (e downError) Unwrap() error { return e.error }

// runJob runs the job, and then verify. If that fails, it sends the job back.
func (w *waiter) runJob(ctx context.Context, task *run.Task, job Job, words outcomes, verify func(context.Context) error) error {
	result, err := w.detached(ctx, task, "apply", job)
	if remote.OutcomeUnknown(err) {
		return downError{err}
	} else if err != nil {
		return err
	}
	cause := errors.New(words.cause)
	if result == "up" || result == "applied" {
		verifyErr := verify(ctx)
		if verifyErr == nil && result == "up" {
			// If this is lost, the job only holds on for its full time.
			_, _ = w.member.Host.Run(ctx, ServiceCall("verified", w.member.unitName(), w.since, w.job))
		}
		if result == "up" {
			if result, err = w.awaitJob(ctx, task, false); err != nil {
				return downError{err}
			}
		}
		if result == "applied" {
			cause = verifyErr
		}
	}
	if result == "applied" {
		if cause == nil || ctx.Err() != nil {
			return cause
		}
		if err = w.mayUndo(ctx, task); err == nil {
			task.Log("going back, if that is safe")
			result, err = w.detached(ctx, task, "undo", job)
		}
		if err != nil {
			return downError{fmt.Errorf("%w; it was not taken back: %w", cause, err)}
		}
	}
	if result == "undone" {
		return w.explain(cause, words.undone)
	}
	return downError{w.explain(cause, cmp.Or(map[string]string{"stuck": words.stuck}[result], words.broken))}
}

// mayUndo: the way back is another restart, and the fault may lie elsewhere.
func (w *waiter) mayUndo(ctx context.Context, task *run.Task) error {
	if _, err := w.api.node(ctx, w.member); err != nil && !w.member.isServer() {
		return fmt.Errorf("the Kubernetes API does not answer: %w", err)
	}
	if err := task.CheckLock(); err != nil {
		return err
	}
	return w.checkQuorum(ctx, w.member)
}

// detached starts the job on the node, and returns its result.
func (w *waiter) detached(ctx context.Context, task *run.Task, verb string, job Job) (result string, err error) {
	limit := w.member.Wanted.startTimeout
	w.job = strings.TrimSuffix(task.RunID()+"-"+job.Name, "-")
	err = w.begin(ctx, task, ChangeCall(verb, w.job, w.member.unitName(), limit, job))
	if remote.OutcomeUnknown(err) && verb == "apply" && ctx.Err() == nil { // the job may be running all the same
		task.Log(err.Error())
		w.since = "0"
	} else if err != nil {
		return "", err
	}
	// A new binary's kubelet proves more than the job's own wait does, so that need not be sat out.
	return w.awaitJob(ctx, task, verb == "apply" && job.Kind == "binary")
}

// awaitJob returns the job's result. With early, it returns "up" once k3s runs, while the job still watches it.
func (w *waiter) awaitJob(ctx context.Context, task *run.Task, early bool) (result string, err error) {
	// The job has its own deadline for its work and for each of its two starts.
	err = task.Await(ctx, 3*(w.member.Wanted.startTimeout+serviceTimeout), func(ctx context.Context) (string, error) {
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
			return "", errors.New("the change ended without a result, in a reboot or a lost connection; run this again to finish it")
		case facts.Has("failed-log"):
			return fmt.Sprintf("%s to restart as it was before", w.member.unitName()), nil
		case early && facts.Has("up"):
			result = "up"
			return "", nil
		}
		return w.member.unitName() + " to restart and stay up", nil
	})
	return result, err
}

// watch wakes the step whenever the Node, its pods or a budget change, until stop is called.
func (c *Cluster) watch(ctx context.Context, task *run.Task, nodeName string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	_ = c.api.do(ctx, func(client *kube.Client) error {
		_, err := client.Node(ctx, nodeName) // picks a server that answers
		if err == nil {
			client.Wake(ctx, nodeName, task.Wake())
		}
		return err
	})
	return stop
}

// healthy waits for a Node whose k3s has restarted: for a report from its new
// kubelet, for etcd, and for its network's pod. before is the Node as it was, and may be nil.
func (w *waiter) healthy(ctx context.Context, task *run.Task, before *kube.Node, version string) error {
	if before != nil {
		defer w.watch(ctx, task, before.Name)()
	}
	return w.awaitPlain(ctx, task, func(ctx context.Context) (string, error) {
		if waitingFor, err := w.joined(ctx); before == nil || waitingFor != "" || err != nil {
			return waitingFor, err
		}
		if err := w.api.askItself(ctx, w.member); err != nil {
			return fmt.Sprintf("the server's own API (%v)", err), nil
		}
		return w.registered(ctx, before.Ready, func(n *kube.Node) string {
			switch {
			case version != "" && n.Version != version:
				return "the Node to report " + version
			case n.Version == before.Version && !n.Reported.After(before.Reported):
				return "a fresh report from the Node"
			}
			return w.networkPod(ctx, n.Name)
		})
	})
}

func (w *waiter) networkPod(ctx context.Context, nodeName string) string {
	pods, err := w.api.pods(ctx, "", nodeName)
	if err != nil {
		return fmt.Sprintf("the Kubernetes API (%v)", err)
	}
	if i := slices.IndexFunc(pods, func(p kube.Pod) bool { return p.IsNetwork() && !p.Ready }); i >= 0 {
		return "the network's pod " + pods[i].String()
	}
	return ""
}

// waiter follows a member of a live cluster.
func (c *Cluster) waiter(m *Member) *waiter {
	return &waiter{Cluster: c, member: m, etcd: m.Live.Datastore == "etcd"}
}

// jobStep runs a job on a node that has joined, if etcd can spare it, and waits until it is healthy.
func (c *Cluster) jobStep(m *Member, name, title string, job Job, version string, words outcomes) run.Step {
	return run.Step{Name: name, Title: title, Disruptive: true, Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		if err := c.checkQuorum(ctx, m); err != nil {
			return err
		}
		// With the API down, the running service is all the proof that there can be.
		before, _ := c.api.node(ctx, m)
		if before == nil && version != "" {
			before = c.node(m)
		}
		w := c.waiter(m)
		err := w.runJob(ctx, task, job, words, func(ctx context.Context) error { return w.healthy(ctx, task, before, version) })
		if errors.As(err, &downError{}) || err != nil && job.Kind == "binary" {
			return run.NoRetry(err) // the run stops at the first node that does not come back
		}
		return err
	}}
}
