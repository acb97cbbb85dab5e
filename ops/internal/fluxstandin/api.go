package fluxstandin

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// API is the whole cluster, as one controller's account sees it. Errors are those of client-go.
// An empty namespace is that of a kind which has none. A controller does not change what it is given.
type API interface {
	Get(kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error)
	// List covers all namespaces.
	List(kind schema.GroupVersionKind) ([]unstructured.Unstructured, error)
	// Apply is a forced server-side apply, with the controller's Part as the field manager.
	// The object's kind may be one whose CRD was applied just before.
	Apply(object *unstructured.Unstructured) error
	// PatchStatus is a JSON merge patch of the subresource.
	PatchStatus(kind schema.GroupVersionKind, namespace, name string, patch []byte) error
	Delete(kind schema.GroupVersionKind, namespace, name string) error
}

// Fetch clones a branch with the data of a GitRepository's Secret, which is nil if it names none.
// It returns the hash of the tip, and its files by their paths. An error should be in go-git's words.
type Fetch func(url, branch string, secret map[string][]byte) (commit string, files map[string]string, err error)

type kind = schema.GroupVersionKind

var (
	secrets          = schema.FromAPIVersionAndKind("v1", "Secret")
	gitRepositories  = schema.FromAPIVersionAndKind("source.toolkit.fluxcd.io/v1", "GitRepository")
	helmRepositories = gitRepositories.GroupVersion().WithKind("HelmRepository")
	helmCharts       = gitRepositories.GroupVersion().WithKind("HelmChart")
	kustomizations   = schema.FromAPIVersionAndKind("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
	helmReleases     = schema.FromAPIVersionAndKind("helm.toolkit.fluxcd.io/v2", "HelmRelease")
)

// fields is an object or a part of one, as it is written to JSON.
type fields = map[string]any

type object = unstructured.Unstructured

func valueAt(o fields, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	return value
}

func textAt(o fields, path ...string) string {
	text, _ := valueAt(o, path...).(string)
	return text
}

func itemsAt(o fields, path ...string) (items []fields) {
	list, _ := valueAt(o, path...).([]any)
	for _, item := range list {
		if item, ok := item.(fields); ok {
			items = append(items, item)
		}
	}
	return items
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

func digestOf(value any) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(encode(value))) }

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// durationOf reads a field of the spec, and is 0 if that is not set.
func durationOf(o *object, field string) time.Duration {
	duration, _ := time.ParseDuration(textAt(o.Object, "spec", field))
	return max(duration, 0)
}

// readiness is the condition Ready, or nil if that is missing or about an older spec.
func readiness(o *object) fields {
	for _, condition := range itemsAt(o.Object, "status", "conditions") {
		if condition["type"] == "Ready" && condition["observedGeneration"] == o.GetGeneration() {
			return condition
		}
	}
	return nil
}

func revisionOf(source *object) string {
	return textAt(source.Object, "status", "artifact", "revision")
}

// sourceOf follows spec.sourceRef.
func (c *Controller) sourceOf(o *object) (*object, error) {
	field := func(name string) string { return textAt(o.Object, "spec", "sourceRef", name) }
	return c.API.Get(gitRepositories.GroupVersion().WithKind(field("kind")), cmp.Or(field("namespace"), o.GetNamespace()), field("name"))
}
