package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

// Change is one install or upgrade.
type Change struct {
	Name, Namespace string
	Chart           *Chart
	Values          Values
	Options
	// Live is the release that the change was planned against, or nil.
	Live *Release
	// Ready, if set, replaces the wait for the release's objects, also in a rollback.
	Ready func(context.Context, *run.Task) error

	rendered *release.Release
}

func (ch *Change) revision() int {
	if ch.Live == nil {
		return 1
	}
	return ch.Live.Last.Version + 1
}

// Result is the release as a rendered change will leave it.
func (ch *Change) Result() *Release {
	result := *ch.rendered
	result.Version, result.Info = ch.revision(), &release.Info{Status: common.StatusDeployed}
	return &Release{Last: &result, Deployed: &result}
}

// Losses names the data that a rendered change destroys.
func (ch *Change) Losses() []string {
	if !ch.Live.Installed() {
		return nil
	}
	return losses(ch.Live.Current(), ch.rendered)
}

// Render works out what the change makes, and returns the diff. It changes nothing.
func (c Cluster) Render(ctx context.Context, ch *Change) (diff string, err error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	return c.render(ctx, conn, ch)
}

func (c Cluster) render(ctx context.Context, conn *connection, ch *Change) (diff string, err error) {
	c.Secrets.Add(ch.Values.Secrets()...)
	config := conn.configure(ch.Namespace)
	if config.Capabilities, err = conn.capabilities(); err != nil {
		return "", err
	}
	// A history of its own, in which the release is not stuck, and may be what an earlier step makes.
	history := driver.NewMemory()
	history.SetNamespace(ch.Namespace)
	config.KubeClient, config.Releases = renderOnly{}, storage.Init(history)
	var standing, from *release.Release
	if ch.Live.Installed() {
		last := *ch.Live.Last
		standing, from = ch.Live.Current(), ch.Live.Last
		last.Info, last.Labels = &release.Info{Status: common.StatusDeployed}, nil
		if err := config.Releases.Create(&last); err != nil {
			return "", err
		}
	}
	if ch.rendered, err = ch.run(ctx, config, action.DryRunServer, nil); err != nil {
		return "", errors.New(strings.TrimPrefix(oneLine(err), "execution error at "))
	}
	if standing != from && sameObjects(from, ch.rendered) { // a second try, which would show no change at all
		from = standing
	}
	return diffReleases(standing, from, ch.rendered, c.Secrets), nil
}

// run is the one way to Helm, for the plan and for the step.
func (ch *Change) run(ctx context.Context, config *action.Configuration, dryRun action.DryRunStrategy, labels map[string]string) (*release.Release, error) {
	loaded, err := ch.Chart.load()
	if err != nil {
		return nil, err
	}
	var result any
	if ch.Live.Installed() {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace, upgrade.DryRunStrategy, upgrade.Labels = ch.Namespace, dryRun, labels
		upgrade.WaitStrategy, upgrade.Timeout, upgrade.MaxHistory = helmkube.StatusWatcherStrategy, ch.Timeout, ch.MaxHistory
		upgrade.TakeOwnership, upgrade.ForceConflicts = ch.TakeOwnership, ch.ForceConflicts && ch.Live.Last.ApplyMethod == string(release.ApplyMethodServerSideApply)
		upgrade.ResetValues = true // or taking the last value away would bring all the old ones back
		result, err = upgrade.RunWithContext(ctx, ch.Name, loaded, ch.Values.copy())
	} else {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.DryRunStrategy, install.Labels = ch.Name, ch.Namespace, dryRun, labels
		install.WaitStrategy, install.Timeout, install.Replace = helmkube.StatusWatcherStrategy, ch.Timeout, ch.Live != nil
		install.TakeOwnership, install.ForceConflicts, install.CreateNamespace, install.SkipCRDs = ch.TakeOwnership, ch.ForceConflicts, ch.CreateNamespace, ch.SkipCRDs
		result, err = install.RunWithContext(ctx, loaded, ch.Values.copy())
	}
	made, _ := result.(*release.Release)
	return made, err
}

// Apply makes a rendered change. However it ends, it leaves no revision pending while the API answers.
func (c Cluster) Apply(ctx context.Context, task *run.Task, ch *Change) error {
	op, err := c.begin(ctx, task, ch.Name, ch.Namespace, ch.Live, ch.Options)
	if err != nil {
		return err
	}
	op.waiter.ready, op.waiter.unchanged = ch.Ready, ch.unchangedWorkloads()
	attempt := *ch
	if ch.CreateNamespace && !ch.Live.Installed() { // Helm would write to one that exists, which few users may
		existing, err := kube.Get(ctx, op.conn.Typed().CoreV1().Namespaces().Get, ch.Namespace)
		attempt.CreateNamespace = existing == nil && err == nil
	}
	labels := map[string]string{revisionLabel: strconv.Itoa(ch.revision()), lockLabel: c.Lock, chartLabel: ch.Chart.digest}
	_, err = attempt.run(context.WithoutCancel(ctx), op.config, action.DryRunNone, labels)
	recorded, err := op.end(ctx, err)
	switch {
	case err == nil:
		task.Logf("revision %d of %s is deployed", ch.revision(), ch.Name)
		return nil
	case ctx.Err() != nil, errors.Is(err, errOvertaken), errors.As(err, new(*unrecordedError)):
		return err
	case !recorded:
		return explain(err, "the release is as it was")
	case !ch.Atomic || ch.Live.Installed() && ch.Live.Deployed == nil:
		return explain(err, fmt.Sprintf("revision %d is marked as failed, and the next apply tries again", ch.revision()))
	}
	task.Log(oneLine(err))
	return explain(err, c.takeBack(ctx, task, ch))
}

// takeBack undoes a change that has failed, and says how that went.
func (c Cluster) takeBack(ctx context.Context, task *run.Task, ch *Change) string {
	failed := &Release{Last: &release.Release{Name: ch.Name, Namespace: ch.Namespace, Version: ch.revision(), Info: &release.Info{Status: common.StatusFailed}}}
	var good *release.Release
	if ch.Live.Installed() {
		good = ch.Live.Deployed
	}
	if lost := losses(ch.rendered, good); ch.TakeOwnership && len(lost) > 0 {
		return "it was not taken back, as that would destroy what it may have adopted: " + strings.Join(lost, "; ")
	}
	if good == nil {
		task.Log("uninstalling it again")
		var candidates []leftover
		conn, err := c.connect(ctx)
		if err == nil {
			candidates, _, err = conn.candidates(ctx, ch.rendered, nil)
		}
		if err == nil {
			err = c.uninstallAndRecord(ctx, task, failed, candidates, ch.Options)
		}
		if err != nil {
			return "uninstalling it failed too: " + err.Error()
		}
		return "it was uninstalled again"
	}
	task.Logf("rolling back to revision %d", good.Version)
	if err := c.Rollback(ctx, task, failed, good, ch.Options, ch.Ready); err != nil {
		return "the rollback failed too: " + err.Error()
	}
	return fmt.Sprintf("it was rolled back to revision %d, %s %s", good.Version, good.Chart.Name(), good.Chart.Metadata.Version)
}

func (ch *Change) unchangedWorkloads() map[string]bool {
	unchanged := map[string]bool{}
	if !ch.RecreatePods || !ch.Live.Installed() {
		return unchanged
	}
	template := func(o object) any { return Values(o.Object).Get("spec.template") }
	old := byTitle(objectsOf(ch.Live.Last), ch.Namespace)
	for title, o := range byTitle(objectsOf(ch.rendered), ch.Namespace) {
		if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, o.GetKind()) && reflect.DeepEqual(template(o), template(old[title])) {
			unchanged[o.GetKind()+" "+o.GetName()] = true
		}
	}
	return unchanged
}

const missingKind = "ensure CRDs are installed"

// nextSteps leads from the words of Helm's and the API's errors to what helps.
var nextSteps = [][2]string{
	{"invalid ownership metadata", "delete that object, or set take_ownership"},
	{"conflict occurred", "something else has changed that field; set force_conflicts to overwrite it"},
	{missingKind, "list the release that defines that kind first"},
	{"field is immutable", "that field cannot change; keep its value, or delete the object first"},
	{"updates to statefulset spec", "that field cannot change; keep its value, or delete the StatefulSet first"},
	{"gave up after", "mend that, or allow a longer timeout"},
}

// Failure is a change that did not succeed.
type Failure struct {
	Cause string
	// state says how the release was left.
	state string
}

func explain(err error, state string) error { return &Failure{Cause: oneLine(err), state: state} }

func (f *Failure) Error() string {
	var next string
	if i := slices.IndexFunc(nextSteps, func(step [2]string) bool { return strings.Contains(f.Cause, step[0]) }); i >= 0 {
		next = nextSteps[i][1]
	}
	return fmt.Sprintf("%s; %s\n%s", f.Cause, f.state, cmp.Or(next, "mend the cause, and run it again"))
}
