package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const sourceGroup = "source.toolkit.fluxcd.io"

// kind is one of Flux's, with the versions that its releases have served, newest first.
type kind struct {
	name, short, group string
	versions           []string
}

var (
	sourceVersions = []string{"v1", "v1beta2"}
	gitRepository  = kind{"GitRepository", "gitrepo", sourceGroup, sourceVersions}
	kustomization  = kind{"Kustomization", "ks", "kustomize.toolkit.fluxcd.io", sourceVersions}
	kinds          = []kind{gitRepository, {"OCIRepository", "ocirepo", sourceGroup, sourceVersions}, {"Bucket", "bucket", sourceGroup, sourceVersions},
		{"HelmRepository", "helmrepo", sourceGroup, sourceVersions}, {"HelmChart", "hc", sourceGroup, sourceVersions},
		kustomization, {"HelmRelease", "hr", "helm.toolkit.fluxcd.io", []string{"v2", "v2beta2", "v2beta1"}}}
)

func (k kind) resource(version string) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: k.group, Version: version, Kind: k.name})
	return resource
}

// list gives none for a kind that the cluster lacks.
func (k kind) list(ctx context.Context, client *kube.Client) (objects []*object, err error) {
	for _, version := range k.versions {
		list, err := kube.List(ctx, client.Dynamic().Resource(k.resource(version)).List, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for i := range list.Items {
			objects = append(objects, &object{&list.Items[i]})
		}
		break
	}
	slices.SortFunc(objects, func(a, b *object) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
	})
	return objects, nil
}

// getObject gives nil for one that is absent.
func getObject(ctx context.Context, client *kube.Client, resource schema.GroupVersionResource, namespace, name string) (*object, error) {
	found, err := client.Object(ctx, resource, namespace, name)
	if found == nil {
		return nil, err
	}
	return &object{found}, nil
}

// object is a source, a Kustomization or a HelmRelease.
type object struct{ *unstructured.Unstructured }

func (o *object) id() string { return o.GetKind() + "/" + o.GetNamespace() + "/" + o.GetName() }

func (o *object) String() string {
	return "the " + o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
}

// text is empty for a nil object.
func (o *object) text(path ...string) string {
	if o == nil {
		return ""
	}
	return kube.Text(o.Object, path...)
}

func (o *object) folder() string { return path.Clean("./" + o.text("spec", "path")) }

func (o *object) interval() time.Duration {
	interval, _ := time.ParseDuration(o.text("spec", "interval"))
	return interval
}

func (o *object) condition(name string) metav1.Condition {
	for _, fields := range kube.Tables(o.Object, "status", "conditions") {
		var c metav1.Condition
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &c) == nil && c.Type == name {
			return c
		}
	}
	return metav1.Condition{}
}

// isStatic reports an object that no controller looks at.
func (o *object) isStatic() bool {
	return o.GetKind() == "HelmRepository" && o.text("spec", "type") == "oci"
}

// state is empty for a nil object. It goes by the condition's generation, since that of the status stays behind for as long as an object fails.
func (o *object) state() string {
	if o == nil {
		return ""
	}
	suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
	switch ready := o.condition("Ready"); {
	case suspended:
		return report.FluxSuspended
	case o.isStatic():
		return report.FluxReady
	case ready.ObservedGeneration != 0 && ready.ObservedGeneration < o.GetGeneration():
	case ready.Status == metav1.ConditionTrue:
		return report.FluxReady
	case ready.Reason == "DependencyNotReady":
		return report.FluxWaiting
	case ready.Status == metav1.ConditionFalse && ready.Reason != "Progressing":
		return report.FluxFailed
	}
	return report.FluxReconciling
}

func (o *object) message() string { return strings.TrimSpace(o.condition("Ready").Message) }

func (o *object) revision() string {
	revision := cmp.Or(o.text("status", "artifact", "revision"), o.text("status", "lastAppliedRevision"))
	for _, release := range kube.Tables(o.Object, "status", "history") {
		if kube.Text(release, "status") == "deployed" {
			revision = cmp.Or(revision, kube.Text(release, "chartVersion"))
		}
	}
	return revision
}

// sourceID is that of the object which this one takes its files from, or empty.
func (o *object) sourceID() string {
	if chart := o.text("status", "helmChart"); chart != "" {
		return "HelmChart/" + chart
	}
	for _, path := range [][]string{{"spec", "sourceRef"}, {"spec", "chartRef"}, {"spec", "chart", "spec", "sourceRef"}} {
		field := func(name string) string { return o.text(append(slices.Clone(path), name)...) }
		if field("name") != "" {
			return field("kind") + "/" + cmp.Or(field("namespace"), o.GetNamespace()) + "/" + field("name")
		}
	}
	return ""
}

func (o *object) report() report.FluxObject {
	shown := report.FluxObject{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), State: o.state(), Revision: o.revision(), Message: o.message(),
		Source: cmp.Or(o.sourceID(), o.text("spec", "url"), o.text("spec", "endpoint")), Since: o.condition("Ready").LastTransitionTime.UTC(),
		Path: cmp.Or(o.text("spec", "path"), o.text("spec", "chart"), o.text("spec", "chart", "spec", "chart"))}
	if shown.State == report.FluxFailed {
		shown.Error = cmp.Or(shown.Message, o.condition("Ready").Reason)
	}
	return shown
}

// answersTo takes [KIND/][NAMESPACE/]NAME. A kind may be in any case, plural, or short as in kubectl.
func (o *object) answersTo(name string) bool {
	parts := strings.Split(name, "/")
	isKind := func(text string) bool {
		k := kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == o.GetKind() })]
		return slices.Contains([]string{strings.ToLower(k.name), k.short, k.resource("").Resource}, strings.ToLower(text))
	}
	switch {
	case parts[len(parts)-1] != o.GetName():
		return false
	case len(parts) == 2:
		return isKind(parts[0]) || parts[0] == o.GetNamespace()
	}
	return len(parts) == 1 || len(parts) == 3 && isKind(parts[0]) && parts[1] == o.GetNamespace()
}

func (c Cluster) find(all []*object, name string) (*object, error) {
	var ids []string
	matches := slices.DeleteFunc(slices.Clone(all), func(o *object) bool { return !o.answersTo(name) })
	for _, o := range matches {
		ids = append(ids, o.id())
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("no source, Kustomization or HelmRelease is named %q; `%s` lists them", name, c.Command("flux status"))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%q may mean %s; name one of them", name, strings.Join(ids, " or "))
}
