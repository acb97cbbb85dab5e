package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// How long the end of an operation waits for the API: less after a cancel, as the operator wants their terminal back.
const (
	settleTime      = time.Minute
	hastySettleTime = 10 * time.Second
)

// operation is one call of Helm's, between a check and a tidying up.
type operation struct {
	Cluster
	name, namespace string
	// after is the revision that was the last before.
	after  int
	conn   *connection
	config *action.Configuration
	waiter *waiter
}

// begin checks that the release is as it was planned against. One that is stuck is marked as failed.
func (c Cluster) begin(ctx context.Context, task *run.Task, name, namespace string, planned *Release, options Options) (*operation, error) {
	op := &operation{Cluster: c, name: name, namespace: namespace, waiter: &waiter{ctx: ctx, task: task, api: c.API, options: options}}
	var err error
	if op.conn, err = c.connect(ctx); err != nil {
		return nil, fmt.Errorf("the Kubernetes API does not answer: %w", err)
	}
	last, err := op.last(ctx, op.conn.Client)
	if err != nil {
		return nil, err
	}
	if (last == nil) != (planned == nil) || last != nil && (last.Version != planned.Last.Version || last.Info.Status != planned.Last.Info.Status) {
		return nil, errors.New("the release has changed since the plan was made; plan again")
	}
	op.config = op.conn.configure(namespace)
	op.config.KubeClient = steered{op.config.KubeClient, op.waiter}
	if last != nil {
		op.after = last.Version
	}
	if planned.Stuck() {
		task.Logf("revision %d was left %s; marking it as failed", last.Version, last.Info.Status)
		err = markFailed(op.config, last, "Left "+last.Info.Status.String()+" by an operation that never ended")
	}
	return op, err
}

func (op *operation) last(ctx context.Context, client *kube.Client) (*release.Release, error) {
	stored, err := storedRevisions(ctx, client, "owner=helm,status!=superseded,name="+op.name, op.namespace)
	if len(stored) == 0 {
		return nil, err
	}
	return op.decode(&stored[0]), nil
}

func markFailed(config *action.Configuration, r *release.Release, why string) error {
	r.SetStatus(common.StatusFailed, why)
	return config.Releases.Update(r)
}

// settle repeats the tidying up, over a new connection each time, until it succeeds or its time is up.
func (op *operation) settle(ctx context.Context, tidy func(context.Context, *connection) error) error {
	limit := settleTime
	if ctx.Err() != nil {
		limit = hastySettleTime
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	for {
		conn, err := op.connect(ctx)
		if err == nil {
			err = tidy(ctx, conn)
		}
		if err == nil {
			return nil
		}
		op.waiter.task.ShowWaiting(fmt.Sprintf("the Kubernetes API, to record the result (%v)", err))
		if op.waiter.task.Rest(ctx, time.Second) != nil {
			return err
		}
	}
}

// Helm exports no errors for the last two.
var lostRace = regexp.MustCompile(driver.ErrReleaseExists.Error() + "|another operation .* is in progress|cannot reuse a name")

// end makes sure that what the operation recorded is not pending. Helm leaves it so when its
// connection is lost, and when a hook of a rollback fails. Another program's revision is not touched.
func (op *operation) end(ctx context.Context, cause error) (recorded bool, err error) {
	if cause != nil && lostRace.MatchString(cause.Error()) {
		return false, errOvertaken
	}
	err = op.settle(ctx, func(ctx context.Context, conn *connection) error {
		last, err := op.last(ctx, conn.Client)
		if recorded = last != nil && last.Version == op.after+1; !recorded || !last.Info.Status.IsPending() {
			return err
		}
		cause = cmp.Or(cause, errors.New("its result could not be recorded"))
		return markFailed(conn.configure(op.namespace), last, "Failed: "+oneLine(cause))
	})
	if err != nil {
		return false, &unrecordedError{cmp.Or(cause, err)}
	}
	return recorded, cause
}

var errOvertaken = errors.New("another program has just begun an operation on the release; plan again")

// unrecordedError is an operation after which the release's state is not known.
type unrecordedError struct{ error }

func (e *unrecordedError) Error() string {
	return oneLine(e.error) + "; the API does not answer, so the release may be left pending, which the next plan shows"
}

// Rollback makes a new revision that is as the target was. ready is as in Change.
func (c Cluster) Rollback(ctx context.Context, task *run.Task, live *Release, target *release.Release, options Options, ready func(context.Context, *run.Task) error) error {
	options.RecreatePods = false
	op, err := c.begin(ctx, task, target.Name, target.Namespace, live, options)
	if err != nil {
		return err
	}
	op.waiter.ready = ready
	rollback := action.NewRollback(op.config)
	rollback.Version, rollback.WaitStrategy, rollback.Timeout, rollback.MaxHistory = target.Version, helmkube.StatusWatcherStrategy, options.Timeout, options.MaxHistory
	rollback.ForceConflicts = options.ForceConflicts && target.ApplyMethod == string(release.ApplyMethodServerSideApply)
	if _, err = op.end(ctx, rollback.Run(target.Name)); err != nil {
		return errors.New(oneLine(err))
	}
	task.Logf("revision %d is deployed, as %d was", live.Last.Version+1, target.Version)
	return nil
}
