package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// k3deck's labels on a revision. Helm copies labels to the next revision, so
// the others count only where the first has the revision's own number.
const (
	revisionLabel = "k3deck.io/revision.v1"
	// lockLabel tells which lock the run held.
	lockLabel = "k3deck.io/lock.v1"
	// chartLabel is a digest of the chart's files, of which Helm stores only some.
	chartLabel = "k3deck.io/chart.v1"
)

const maxStoredRelease = 256 << 20

// Cluster is what Helm's work needs of one.
type Cluster struct {
	API     kube.API
	Charts  *Charts
	Secrets *secret.Masker
	// Lock names the lock that runs on this cluster take, in a label's letters.
	Lock string
	// Command spells one of k3deck's commands for this cluster, such as "helm show", for a message.
	Command func(name string, args ...string) string
}

// Release is what the cluster holds of one.
type Release struct {
	Last *release.Release
	// Deployed is the revision that last succeeded, or nil.
	Deployed *release.Release
}

// Releases is a cluster's.
type Releases struct {
	// ByID has them by NAMESPACE/NAME.
	ByID map[string]*Release
	// Managers says which are Flux's or k3s's, installed yet or not.
	Managers map[string]Manager
	// Partial means that this user may see only the namespaces that were asked for.
	Partial bool
}

// Manager is a controller that would undo any change of k3deck's.
type Manager struct {
	// Name is "flux" or "k3s".
	Name string
	// Object is where the release is described.
	Object string
}

func idOf(r *release.Release) string { return r.Namespace + "/" + r.Name }

// ID is NAMESPACE/NAME.
func (r *Release) ID() string { return idOf(r.Last) }

// Current is the revision whose chart and values count as installed.
func (r *Release) Current() *release.Release { return cmp.Or(r.Deployed, r.Last) }

// Installed is false for nil, and for one of which only the history was kept.
func (r *Release) Installed() bool { return r != nil && r.Last.Info.Status != common.StatusUninstalled }

// Settled reports that the last change succeeded.
func (r *Release) Settled() bool { return r.Last.Info.Status == common.StatusDeployed }

// Stuck reports an operation that has begun and not ended. Helm refuses any other meanwhile.
func (r *Release) Stuck() bool {
	return r != nil && (r.Last.Info.Status.IsPending() || r.Last.Info.Status == common.StatusUninstalling)
}

func (r *Release) ownLabel(key string) string {
	if r.Last.Labels[revisionLabel] != strconv.Itoa(r.Last.Version) {
		return ""
	}
	return r.Last.Labels[key]
}

// Observe reads the releases, all at once. namespaces is for a user who may not list them all.
func (c Cluster) Observe(ctx context.Context, namespaces ...string) (all Releases, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		var reading sync.WaitGroup
		var flux, k3s map[string]Manager
		var fluxErr, k3sErr error
		reading.Go(func() { flux, fluxErr = managedBy(ctx, client, fluxReleases) })
		reading.Go(func() { k3s, k3sErr = managedBy(ctx, client, k3sCharts) })
		const current = "owner=helm,status!=superseded"
		stored, err := storedRevisions(ctx, client, current, metav1.NamespaceAll)
		if all.Partial = apierrors.IsForbidden(err) && len(namespaces) > 0; all.Partial {
			stored, err = storedRevisions(ctx, client, current, slices.Compact(slices.Sorted(slices.Values(namespaces)))...)
		}
		all.ByID = c.gather(stored)
		reading.Wait()
		all.Managers = map[string]Manager{}
		for _, found := range []map[string]Manager{flux, k3s} {
			for id, manager := range found {
				all.Managers[id] = manager
			}
		}
		for id, r := range all.ByID { // Flux labels what it installs
			if flux == nil && strings.Contains(r.Last.Manifest, "helm.toolkit.fluxcd.io/name:") {
				all.Managers[id] = Manager{Name: "flux", Object: "its HelmRelease"}
			}
		}
		return cmp.Or(err, fluxErr, k3sErr)
	})
	if err != nil {
		err = fmt.Errorf("cannot read the Helm releases: %w", err)
	}
	return all, err
}

// Look reads one release. It is nil if there is none.
func (c Cluster) Look(ctx context.Context, namespace, name string) (*Release, error) {
	var stored []corev1.Secret
	err := c.API(ctx, func(client *kube.Client) (err error) {
		stored, err = storedRevisions(ctx, client, "owner=helm,status!=superseded,name="+name, namespace)
		return err
	})
	return c.gather(stored)[namespace+"/"+name], err
}

// storedRevisions is newest first.
func storedRevisions(ctx context.Context, client *kube.Client, selector string, namespaces ...string) (stored []corev1.Secret, err error) {
	for _, namespace := range namespaces {
		list, err := kube.List(ctx, client.Typed().CoreV1().Secrets(namespace).List, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		stored = append(stored, list.Items...)
	}
	slices.SortStableFunc(stored, func(a, b corev1.Secret) int { return revisionNumber(&b) - revisionNumber(&a) })
	return stored, nil
}

func revisionNumber(stored *corev1.Secret) int {
	number, _ := strconv.Atoi(stored.Labels["version"])
	return number
}

// gather decodes only the revisions that count, side by side: one may have megabytes.
func (c Cluster) gather(stored []corev1.Secret) map[string]*Release {
	all := map[string]*Release{}
	var decoding sync.WaitGroup
	defer decoding.Wait()
	for i := range stored {
		id := stored[i].Namespace + "/" + stored[i].Labels["name"]
		revision, deployed := new(release.Release), stored[i].Labels["status"] == common.StatusDeployed.String()
		if all[id] == nil {
			all[id] = &Release{Last: revision}
		}
		if deployed && all[id].Deployed == nil {
			all[id].Deployed = revision
		}
		if all[id].Last == revision || all[id].Deployed == revision {
			decoding.Go(func() { *revision = *c.decode(&stored[i]) })
		}
	}
	return all
}

// decode gives a revision that cannot be read the state "unknown", so that it hides no other.
func (c Cluster) decode(stored *corev1.Secret) *release.Release {
	r := new(release.Release)
	data, err := base64.StdEncoding.DecodeString(string(stored.Data["release"]))
	if packed, notPacked := gzip.NewReader(bytes.NewReader(data)); err == nil && notPacked == nil {
		data, err = io.ReadAll(io.LimitReader(packed, maxStoredRelease))
	}
	if err != nil || json.Unmarshal(data, r) != nil || r.Info == nil || r.Chart == nil || r.Chart.Metadata == nil {
		r = &release.Release{Chart: &chart.Chart{Metadata: &chart.Metadata{}}, Info: &release.Info{
			Status: common.StatusUnknown, Description: "its Secret " + stored.Name + " cannot be read",
		}}
	}
	r.Name, r.Namespace, r.Version, r.Labels = stored.Labels["name"], stored.Namespace, revisionNumber(stored), stored.Labels
	keepLongNumbers(r, data)
	c.Secrets.Add(Values(r.Config).Secrets()...)
	return r
}

// keepLongNumbers reads the values again if a float has rounded one, such as an ID of 18
// digits from set. It would never equal the inventory's, and each apply would make a revision.
func keepLongNumbers(r *release.Release, data []byte) {
	const exactBelow = 1 << 53
	rounded := false
	mapLeaves(r.Config, func(leaf any) any {
		number, _ := leaf.(float64)
		rounded = rounded || math.Abs(number) >= exactBelow
		return nil
	})
	var exact struct {
		Config map[string]any `json:"config"`
	}
	if !rounded || utiljson.Unmarshal(data, &exact) != nil {
		return
	}
	r.Config = mapLeaves(exact.Config, func(leaf any) any {
		if number, ok := leaf.(int64); ok && math.Abs(float64(number)) < exactBelow {
			return float64(number)
		}
		return leaf
	}).(map[string]any)
}

// History returns every stored revision of a release, newest first.
func (c Cluster) History(ctx context.Context, r *Release) (history []*release.Release, err error) {
	var stored []corev1.Secret
	err = c.API(ctx, func(client *kube.Client) (err error) {
		stored, err = storedRevisions(ctx, client, "owner=helm,name="+r.Last.Name, r.Last.Namespace)
		return err
	})
	for i := range stored {
		history = append(history, c.decode(&stored[i]))
	}
	if err == nil && len(history) == 0 {
		err = errors.New("it has just been uninstalled")
	}
	return history, err
}

// controller knows which release one of its objects stands for.
type controller struct {
	name, kind string
	resource   schema.GroupVersionResource
	release    func(namespace, name string, spec map[string]any) string
}

var (
	fluxReleases = controller{"flux", "HelmRelease", schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"},
		func(namespace, name string, spec map[string]any) string {
			if target := kube.Text(spec, "targetNamespace"); target != "" {
				name = target + "-" + name
			}
			return cmp.Or(kube.Text(spec, "storageNamespace"), namespace) + "/" + cmp.Or(kube.Text(spec, "releaseName"), name)
		}}
	k3sCharts = controller{"k3s", "HelmChart", schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmcharts"},
		func(namespace, name string, spec map[string]any) string {
			return cmp.Or(kube.Text(spec, "targetNamespace"), namespace) + "/" + name
		}}
)

// managedBy is nil if the controller has no objects that this user can see.
func managedBy(ctx context.Context, client *kube.Client, c controller) (map[string]Manager, error) {
	objects, err := client.Objects(ctx, c.resource)
	if apierrors.IsForbidden(err) || err == nil && len(objects) == 0 {
		return nil, nil
	}
	managed := map[string]Manager{}
	for _, o := range objects {
		spec, _ := o.Object["spec"].(map[string]any)
		if spec["kubeConfig"] == nil { // or it is for another cluster
			manager := Manager{Name: c.name, Object: fmt.Sprintf("the %s %s/%s", c.kind, o.GetNamespace(), o.GetName())}
			managed[c.release(o.GetNamespace(), o.GetName(), spec)] = manager
			// Flux keeps its record apart from its objects, which a release in the target namespace would fight over.
			if target := kube.Text(spec, "targetNamespace"); target != "" {
				managed[c.release(target, o.GetName(), spec)] = manager
			}
		}
	}
	return managed, err
}
