package sim

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
)

// Kubernetes' own field manager is slow, so only Flux's objects, and AWX's objects and
// workloads, have it, and with it managedFields. To it, too, a list counts as one field.

func (k kind) hasManagers() bool { return k.Group == awxGroup || isFluxGroup(k.Group) }

func (in *apiCall) appliesExactly() bool { return in.applies() && in.kind.hasManagers() }

// oneVersion is all the scheme that a kind needs which has no Go type, and reads the same in each version.
type oneVersion struct{}

func (oneVersion) Default(runtime.Object) {}

func (oneVersion) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (oneVersion) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}

func (oneVersion) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	return o, nil
}

// fieldManager also returns a copy of old, or an empty object, for it to work on.
func (in *apiCall) fieldManager(old object) (*managedfields.FieldManager, runtime.Object) {
	kind := in.kind.in(in.version)
	live := must(oneVersion{}.New(kind))
	if old != nil {
		live = &unstructured.Unstructured{Object: fieldsOf(old.DeepCopyObject().(object))}
		live.GetObjectKind().SetGroupVersionKind(kind)
	}
	return must(managedfields.NewDefaultCRDFieldManager(managedfields.NewDeducedTypeConverter(), oneVersion{}, oneVersion{}, oneVersion{}, kind, kind.GroupVersion(), "", nil)), live
}

// applyExactly returns the object, as JSON, after a server-side apply.
func (in *apiCall) applyExactly(old object, sent []byte) ([]byte, error) {
	applied := &unstructured.Unstructured{}
	if err := applied.UnmarshalJSON(sent); err != nil {
		return nil, err
	}
	manager, live := in.fieldManager(old)
	merged, err := manager.Apply(live, applied, in.param("fieldManager"), in.param("force") == "true")
	if err != nil {
		return nil, err
	}
	return merged.(*unstructured.Unstructured).MarshalJSON()
}

// noteManager records who has changed which fields, for any write but applyExactly's.
func (in *apiCall) noteManager(o, old object) {
	workload := in.kind.Group == "apps" || in.kind.Group == "batch"
	if in.appliesExactly() || !in.kind.hasManagers() && (!workload || !belongsToAWX(o)) {
		return
	}
	program, _, _ := strings.Cut(in.UserAgent(), "/")
	manager, live := in.fieldManager(old)
	changed := &unstructured.Unstructured{Object: fieldsOf(o)}
	o.SetManagedFields(manager.UpdateNoErrors(live, changed, cmp.Or(in.param("fieldManager"), program, "unknown")).(object).GetManagedFields())
}
