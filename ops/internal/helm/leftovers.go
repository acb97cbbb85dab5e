package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
)

const (
	claimKind = "PersistentVolumeClaim"
	// Helm forgets a release when it is uninstalled, so a ConfigMap in its namespace remembers what was left.
	recordPrefix, recordKey = "k3deck-leftovers-", "leftovers.v1"
)

// leftover is an object that outlives its release. Its UID keeps a later namesake from being taken for it.
type leftover struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	// Why is "CRD", "hook", "volume" or "kept".
	Why string `json:"why"`
}

func (l leftover) String() string {
	if l.Kind == crdKind {
		return "CRD " + l.Name
	}
	return fmt.Sprintf("%s %s (%s)", l.Kind, l.Name, l.Why)
}

func named(leftovers []leftover) string {
	var names []string
	for _, l := range leftovers {
		names = append(names, l.String())
	}
	return strings.Join(names, ", ")
}

func asLeftover(o object, namespace, why string) leftover {
	return leftover{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: cmp.Or(o.GetNamespace(), namespace), Name: o.GetName(), Why: why}
}

// find returns the object as it is now, or nil, and the client for its kind.
func (c *connection) find(ctx context.Context, l leftover) (*unstructured.Unstructured, dynamic.ResourceInterface, error) {
	mapping, err := c.mapper.RESTMapping(schema.FromAPIVersionAndKind(l.APIVersion, l.Kind).GroupKind())
	if meta.IsNoMatchError(err) && c.lacksKind(l.APIVersion, l.Kind) || l.Name == "" {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		l.Namespace = ""
	}
	found, err := c.Object(ctx, mapping.Resource, l.Namespace, l.Name)
	return found, c.Dynamic().Resource(mapping.Resource).Namespace(l.Namespace), err
}

// ownerOf is the ID of the release whose marks an object has, or "".
func ownerOf(o *unstructured.Unstructured) string {
	if marks := o.GetAnnotations(); marks["meta.helm.sh/release-name"] != "" {
		return marks["meta.helm.sh/release-namespace"] + "/" + marks["meta.helm.sh/release-name"]
	}
	return ""
}

// candidates lists what an uninstall does not delete, and the claims that go with their owners.
func (c *connection) candidates(ctx context.Context, r *release.Release, crds []object) (left []leftover, lost []string, err error) {
	objects := objectsOf(r)
	for _, crd := range slices.Concat(crds, crdsOf(r.Chart)) {
		left = append(left, asLeftover(crd, "", "CRD"))
	}
	var claimNames []string
	for _, o := range objects {
		if o.hook {
			left = append(left, asLeftover(o, r.Namespace, "hook"))
		} else if o.kept() {
			left = append(left, asLeftover(o, r.Namespace, "kept"))
		}
		templates, _ := Values(o.Object).Get("spec.volumeClaimTemplates").([]any)
		for _, template := range templates {
			fields, _ := template.(map[string]any)
			claimNames = append(claimNames, regexp.QuoteMeta(kube.Text(fields, "metadata", "name")+"-"+o.GetName())+`-\d+`)
		}
	}
	claims, err := kube.List(ctx, c.Typed().CoreV1().PersistentVolumeClaims(r.Namespace).List, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	fromTemplate, own := regexp.MustCompile("^("+strings.Join(claimNames, "|")+")$"), byTitle(objects, r.Namespace)
	for _, claim := range claims.Items {
		labelled := claim.Labels["app.kubernetes.io/instance"] == r.Name || claim.Labels["release"] == r.Name
		switch title := claimKind + " " + claim.Name; {
		case own[title].Object != nil || !labelled && !fromTemplate.MatchString(claim.Name):
		case len(claim.OwnerReferences) > 0:
			lost = append(lost, loss(idOf(r), claimKind, title))
		default:
			left = append(left, leftover{APIVersion: "v1", Kind: claimKind, Namespace: r.Namespace, Name: claim.Name, Why: "volume"})
		}
	}
	return left, lost, nil
}

// existing keeps those that are there, and that no other release has a claim on.
func (c *connection) existing(ctx context.Context, id string, candidates []leftover, all Releases) ([]leftover, error) {
	needed := map[string]bool{}
	for otherID, other := range all.ByID {
		if otherID != id && other.Installed() && len(candidates) > 0 {
			for _, o := range slices.Concat(crdsOf(other.Last.Chart), objectsOf(other.Last)) {
				needed[o.GroupVersionKind().Group+"/"+o.GetKind()] = true
				needed[crdKind+" "+o.GetName()] = needed[crdKind+" "+o.GetName()] || o.GetKind() == crdKind
			}
		}
	}
	var left []leftover
	for _, l := range candidates {
		found, _, err := c.find(ctx, l)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l, err)
		}
		if found == nil || found.GetDeletionTimestamp() != nil || cmp.Or(l.UID, found.GetUID()) != found.GetUID() || cmp.Or(ownerOf(found), id) != id {
			continue
		}
		defines := kube.Text(found.Object, "spec", "group") + "/" + kube.Text(found.Object, "spec", "names", "kind")
		if l.Kind == crdKind && (needed[crdKind+" "+l.Name] || needed[defines]) {
			continue
		}
		if l.UID, l.Namespace = found.GetUID(), found.GetNamespace(); !slices.ContainsFunc(left, func(other leftover) bool { return other.UID == l.UID }) {
			left = append(left, l)
		}
	}
	return left, nil
}

// recorded returns what an earlier uninstall left, and whether there is a record at all.
func recorded(ctx context.Context, client *kube.Client, w Wanted) (left []leftover, exists bool, err error) {
	record, err := kube.Get(ctx, client.Typed().CoreV1().ConfigMaps(w.Namespace).Get, recordPrefix+w.Name)
	if record == nil {
		return nil, false, err
	}
	_ = json.Unmarshal([]byte(record.Data[recordKey]), &left) // a broken record offers nothing
	return left, true, nil
}

// record replaces the list. An empty one is deleted.
func record(ctx context.Context, client *kube.Client, w Wanted, left []leftover) error {
	maps := client.Typed().CoreV1().ConfigMaps(w.Namespace)
	data, _ := json.Marshal(left)
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: recordPrefix + w.Name}, Data: map[string]string{recordKey: string(data)}}
	_, err := kube.Call(ctx, func(ctx context.Context) (*corev1.ConfigMap, error) {
		if len(left) == 0 {
			return nil, maps.Delete(ctx, record.Name, metav1.DeleteOptions{})
		}
		if _, err := maps.Update(ctx, record, metav1.UpdateOptions{}); !apierrors.IsNotFound(err) {
			return nil, err
		}
		return maps.Create(ctx, record, metav1.CreateOptions{})
	})
	if apierrors.IsNotFound(err) { // the record, or with the release its namespace
		return nil
	}
	return err
}

// remove deletes one leftover, and waits until it is gone.
func (c *connection) remove(ctx context.Context, task *run.Task, l leftover, options Options) error {
	deleted := false
	return task.Await(ctx, options.Timeout, func(ctx context.Context) (string, error) {
		found, client, err := c.find(ctx, l)
		if err != nil || found == nil || found.GetUID() != l.UID {
			return "", err
		}
		if deleted {
			lacks, _ := gone(found)
			return fmt.Sprintf("%s: %s", l, lacks), nil
		}
		// A claim in use would be deleted later, unseen, when its pod next ends.
		if user, err := c.userOf(ctx, l); user != "" || err != nil {
			return fmt.Sprintf("the pod %s to stop using %s", user, l), err
		}
		task.Logf("removing %s", l)
		_, err = kube.Call(ctx, func(ctx context.Context) (any, error) {
			return nil, client.Delete(ctx, l.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.UID}, PropagationPolicy: new(metav1.DeletePropagationBackground)})
		})
		if deleted = true; apierrors.IsNotFound(err) {
			return "", nil
		}
		return l.String() + " to go", err
	})
}

func (c *connection) userOf(ctx context.Context, claim leftover) (string, error) {
	if claim.Kind != claimKind {
		return "", nil
	}
	pods, err := kube.List(ctx, c.Typed().CoreV1().Pods(claim.Namespace).List, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		}) && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return pod.Name, nil
		}
	}
	return "", nil
}
