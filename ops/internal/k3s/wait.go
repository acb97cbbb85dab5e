package k3s

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

//go:embed service.sh
var serviceScript string

const (
	// A joining server may exit once or twice while etcd makes room for it.
	maxRestarts = 3
	// k3s logs thousands of lines as it starts. A pane gets the newest of each look.
	linesPerLook = 6
	linesInError = 10
	// systemd gives a service 90 seconds to stop.
	serviceTimeout = 2 * time.Minute
)

// chatter is what the Kubernetes components log below the level of an error.
var chatter = regexp.MustCompile(`^[IW]\d{4} `)

var logPrefix = regexp.MustCompile(`^time="[^"]*" level=(\w+) msg="(.*)"$`)

// brief drops the wrapping of a k3s log line, which would fill a narrow pane.
func brief(line string) string {
	return strings.TrimPrefix(logPrefix.ReplaceAllString(line, "$1: $2"), "info: ")
}

// ServiceCall enables, starts or restarts a unit without waiting for it, or looks at it.
func ServiceCall(verb, unitName string, more ...string) remote.Call {
	return remote.Call{
		Script: remote.Script{Name: "k3s-service", Body: serviceScript}, Timeout: serviceTimeout,
		Args: append([]string{verb, unitName}, more...),
	}
}

// waiter follows one node's k3s from its start, and shows its log meanwhile.
type waiter struct {
	*Cluster
	member *Member
	etcd   bool
	// since is the time of the start, by the node's clock.
	since string
	// job names the detached job that is being followed.
	job string
	log []string
}

func (p *planner) newWaiter(m *Member) *waiter {
	return &waiter{Cluster: p.Cluster, member: m, etcd: m.isServer() && p.usesEtcd() && !p.result(m).on("disable-etcd")}
}

// begin runs the call that starts k3s.
func (w *waiter) begin(ctx context.Context, task *run.Task, call remote.Call) error {
	call.Log = task.Log
	facts, err := remote.Do(ctx, w.member.Host, call)
	w.since = facts.Get("now")
	return err
}

// look reads the service's state. A host that has stopped answering is waited for.
func (w *waiter) look(ctx context.Context, task *run.Task) (facts remote.Facts, waitingFor string, err error) {
	facts, err = remote.Do(ctx, w.member.Host, ServiceCall("look", w.member.unitName(), w.since, w.job))
	if remote.OutcomeUnknown(err) {
		return facts, fmt.Sprintf("the host to answer again (%v)", err), nil
	}
	lines := facts.All("log")
	fresh := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return chatter.MatchString(line) || slices.Contains(w.log, line) })
	for _, line := range fresh[max(0, len(fresh)-linesPerLook):] {
		task.Log(brief(line))
	}
	w.log = lines
	return facts, "", err
}

// await is awaitPlain, with the log and the next step added to its error.
func (w *waiter) await(ctx context.Context, task *run.Task, goal func(context.Context) (string, error)) error {
	err := w.awaitPlain(ctx, task, goal)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return w.explain(err, "mend the cause that its log names, and apply again")
}

// awaitPlain waits until the service runs and goal has nothing left to wait for.
func (w *waiter) awaitPlain(ctx context.Context, task *run.Task, goal func(context.Context) (string, error)) error {
	return task.Await(ctx, w.member.Wanted.startTimeout, func(ctx context.Context) (string, error) {
		facts, waitingFor, err := w.look(ctx, task)
		if waitingFor != "" || err != nil {
			return waitingFor, err
		}
		switch state := parseService(strings.Fields(facts.Get("service"))); {
		case state.State == "failed" || state.Restarts >= maxRestarts || facts.Has("failed-log"):
			return "", fmt.Errorf("%s keeps failing", w.member.unitName())
		case state.State != "active":
			return w.member.unitName() + " to start", nil
		}
		return goal(ctx)
	})
}

// explain puts the next step and the last log lines after a cause.
func (w *waiter) explain(cause error, next string) error {
	if len(w.log) == 0 {
		return fmt.Errorf("%w; %s", cause, next)
	}
	return fmt.Errorf("%w; %s\nlast lines of `journalctl -u %s`:\n  %s", cause, next, w.member.unitName(), strings.Join(telling(w.log), "\n  "))
}

// telling returns the last lines of a log, after its last error if that came earlier.
func telling(log []string) []string {
	cut := max(0, len(log)-linesInError)
	isError := func(line string) bool {
		return strings.Contains(line, "level=fatal") || strings.HasPrefix(line, "Error:") || strings.Contains(line, "level=error")
	}
	if !slices.ContainsFunc(log[cut:], isError) {
		for _, line := range slices.Backward(log[:cut]) {
			if isError(line) {
				return append([]string{line, "…"}, log[cut:]...)
			}
		}
	}
	return log[cut:]
}

// joined waits for the node's certificates, and checks that they are this cluster's.
func (w *waiter) joined(ctx context.Context) (string, error) {
	live, err := w.member.lookAgain(ctx, w.edges.Secrets)
	switch {
	case err != nil:
		return fmt.Sprintf("the host to answer again (%v)", err), nil
	case !live.joined() || live.NodeName == "" && !live.settings.on("disable-agent"):
		return "the node to get its certificates", nil
	case w.member.isServer() && (live.token("token") == "" || live.facts.Files[adminKubeconfig] == ""):
		return "the server to write its token and kubeconfig", nil
	}
	return "", w.api.started(w.member, live)
}

// registered waits for the Node. more, if set, has the last word.
func (w *waiter) registered(ctx context.Context, needReady bool, more func(*kube.Node) string) (string, error) {
	n, err := w.api.node(ctx, w.member)
	switch {
	case err != nil:
		return fmt.Sprintf("the Kubernetes API (%v)", err), nil
	case n == nil || n.Silent:
		return "the Node " + w.api.nodeName(w.member) + " to report in", nil
	case w.etcd && !n.EtcdVoter:
		return "the server to become a voting member of etcd", nil
	case needReady && !n.Ready:
		return "the Node to be Ready: " + n.Reason, nil
	case more != nil:
		return more(n), nil
	}
	return "", nil
}
