// Package helm installs, upgrades and removes Helm releases with Helm's own SDK,
// so that the helm program can carry on from whatever it leaves.
package helm

import (
	"cmp"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fields"
)

// Variable lists the releases.
const Variable = "helm_releases"

const (
	defaultTimeout = 5 * time.Minute
	defaultHistory = 10
)

// Options say how a release is installed and upgraded.
type Options struct {
	Wait, WaitForJobs bool
	// Timeout bounds each wait and each hook, not their sum.
	Timeout time.Duration
	// Atomic takes a failed change back.
	Atomic                                  bool
	RecreatePods, CreateNamespace, SkipCRDs bool
	TakeOwnership, ForceConflicts           bool
	MaxHistory                              int
}

// DefaultOptions are those of an entry that names none.
func DefaultOptions() Options {
	return Options{Wait: true, Timeout: defaultTimeout, CreateNamespace: true, MaxHistory: defaultHistory}
}

// Wanted is an entry of helm_releases.
type Wanted struct {
	Name, Namespace string
	Absent          bool
	Source          Source
	Values          Values
	Options
	At inventory.Position
}

// ID is NAMESPACE/NAME.
func (w Wanted) ID() string { return w.Namespace + "/" + w.Name }

var releaseKeys = append([]string{
	"name", "namespace", "state", "chart", "version", "repository", "values_files", "values", "set", "set_string",
	"wait", "wait_for_jobs", "timeout", "atomic", "recreate_pods", "create_namespace", "skip_crds", "take_ownership", "force_conflicts", "max_history",
}, accessKeys...)

// Decode reads helm_releases, and the values files that it names.
func Decode(cluster *inventory.Cluster) ([]Wanted, error) {
	items, err := cluster.Var(Variable).List()
	if err != nil {
		return nil, err
	}
	var all []Wanted
	seen := map[string]inventory.Position{}
	for _, item := range items {
		w, err := decodeRelease(item, cluster.Dir)
		if err != nil {
			return nil, err
		}
		if first, twice := seen[w.ID()]; twice {
			return nil, item.Errorf("keep one of them, or rename it", "the release %s is listed already, at %s", w.ID(), first)
		}
		seen[w.ID()], all = w.At, append(all, w)
	}
	return all, nil
}

func decodeRelease(item inventory.Value, dir string) (Wanted, error) {
	e := fields.Of(item, releaseKeys...)
	w := Wanted{Name: e.Text("name"), Namespace: cmp.Or(e.Text("namespace"), "default"), Options: DefaultOptions(), At: item.Position()}
	e.Require(w.Name != "", "name", "give each release a name", "it is missing")
	e.Require(chartutil.ValidateReleaseName(w.Name) == nil, "name", "use at most 53 lower-case letters, digits, dashes and dots", "it cannot be the name of a release")
	e.Require(len(validation.IsDNS1123Label(w.Namespace)) == 0, "namespace", "use at most 63 lower-case letters, digits and dashes", "it cannot be the name of a namespace")
	state := cmp.Or(e.Text("state"), "present")
	w.Absent = state == "absent"
	e.Require(w.Absent || state == "present", "state", "write present or absent", "there is no such state")

	e.Flag("wait", &w.Wait)
	e.Flag("wait_for_jobs", &w.WaitForJobs)
	e.Flag("atomic", &w.Atomic)
	e.Flag("recreate_pods", &w.RecreatePods)
	e.Flag("create_namespace", &w.CreateNamespace)
	e.Flag("skip_crds", &w.SkipCRDs)
	e.Flag("take_ownership", &w.TakeOwnership)
	e.Flag("force_conflicts", &w.ForceConflicts)
	w.Wait = w.Wait || w.Atomic // or there would be no failure to take back
	if history := item.Get("max_history"); history.Defined() {
		var err error
		w.MaxHistory, err = history.Int()
		e.Require(err == nil && w.MaxHistory >= 0 && w.MaxHistory != 1, "max_history", "write 2 or more, or 0 to keep every revision", "it is not a number of revisions that allows a rollback")
	}
	var err error
	w.Timeout, err = DecodeTimeout(item.Get("timeout"))
	e.Fail(err)

	w.Source = decodeSource(e, dir)
	if e.Err != nil || w.Absent { // its values files may be gone already
		return w, e.Err
	}
	e.Require(w.Source.Chart != "", "chart", "give a chart's name with its repository, an oci:// address, or a path", "it is missing")
	w.Values, err = decodeValues(item, dir)
	return w, cmp.Or(e.Err, err)
}

// DecodeTimeout takes seconds, or a duration such as 10m.
func DecodeTimeout(value inventory.Value) (time.Duration, error) {
	text, err := value.Text()
	if err != nil || text == "" {
		return defaultTimeout, err
	}
	timeout, err := time.ParseDuration(text)
	if seconds, notNumber := value.Int(); notNumber == nil {
		timeout, err = time.Duration(seconds)*time.Second, nil
	}
	if err != nil || timeout <= 0 {
		return 0, value.Errorf("write seconds, as in 300, or a duration such as 10m", "it is not a time above 0")
	}
	return timeout, nil
}
