package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// object is typed if client-go knows its kind, and else unstructured. A stored
// one is never changed: put a copy.
type object interface {
	metav1.Object
	runtime.Object
}

// revision is one write. before is nil for a creation, and after for a deletion.
type revision struct {
	resource      schema.GroupResource
	before, after object
}

const historyKept = 2000

// store is a cluster's objects.
type store struct {
	kinds   map[schema.GroupResource]kind
	objects map[schema.GroupResource]map[string]object
	version int
	// history ends with the write that made version.
	history []revision
	// applied is what each field manager last sent for an object.
	applied map[types.UID]map[string][]byte
	// touched is the version of the last write in each namespace.
	touched map[string]int
	notify  func()
}

func newStore(notify func()) store {
	s := store{kinds: maps.Clone(builtinKinds), objects: map[schema.GroupResource]map[string]object{}, applied: map[types.UID]map[string][]byte{}, touched: map[string]int{}, notify: notify}
	for _, name := range []string{"default", "kube-system", "kube-public", "kube-node-lease"} {
		s.ensureNamespace(name)
	}
	return s
}

func keyOf(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

func (s *store) get(resource schema.GroupResource, namespace, name string) object {
	return s.objects[resource][namespace+"/"+name]
}

// all lists a resource's objects by namespace and name.
func all[T object](s *store, resource schema.GroupResource) []T {
	var list []T
	for _, key := range slices.Sorted(maps.Keys(s.objects[resource])) {
		list = append(list, s.objects[resource][key].(T))
	}
	return list
}

func ownedBy[T object](s *store, resource schema.GroupResource, owner metav1.Object) []T {
	return slices.DeleteFunc(all[T](s, resource), func(o T) bool { return !metav1.IsControlledBy(o, owner) })
}

// edit stores a changed copy of an object.
func edit[T object](s *store, resource schema.GroupResource, o T, change func(T)) T {
	o = o.DeepCopyObject().(T)
	change(o)
	s.put(resource, o)
	return o
}

// put creates or replaces an object, and owns it from then on. Writing what is there is no write.
func (s *store) put(resource schema.GroupResource, o object) {
	o.GetObjectKind().SetGroupVersionKind(s.kinds[resource].in(s.kinds[resource].versions[0]))
	old := s.objects[resource][keyOf(o)]
	if old == nil {
		o.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.version+1)))
		o.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
		o.SetGeneration(1)
	} else {
		o.SetUID(old.GetUID())
		o.SetCreationTimestamp(old.GetCreationTimestamp())
		o.SetGeneration(max(o.GetGeneration(), old.GetGeneration()))
		if o.SetResourceVersion(old.GetResourceVersion()); equality.Semantic.DeepEqual(old, o) {
			return
		}
	}
	if s.objects[resource] == nil {
		s.objects[resource] = map[string]object{}
	}
	s.objects[resource][keyOf(o)] = o
	s.record(revision{resource, old, o})
	o.SetResourceVersion(strconv.Itoa(s.version))
}

func (s *store) record(r revision) {
	s.version++
	s.touched[cmp.Or(r.after, r.before).GetNamespace()] = s.version
	s.history = append(s.history[max(0, len(s.history)-historyKept):], r)
	s.notify()
}

// remove deletes an object, with all that it owns, holds or defines.
func (s *store) remove(resource schema.GroupResource, gone object) {
	if gone == nil || s.objects[resource][keyOf(gone)] == nil {
		return
	}
	delete(s.objects[resource], keyOf(gone))
	delete(s.applied, gone.GetUID())
	s.record(revision{resource: resource, before: gone})
	for other, objects := range s.objects {
		defined := resource == definitionsResource && other.String() == gone.GetName()
		for _, o := range objects {
			if defined || resource == namespacesResource && o.GetNamespace() == gone.GetName() || owns(gone, o) {
				s.remove(other, o)
			}
		}
	}
	if resource == definitionsResource {
		delete(s.kinds, schema.ParseGroupResource(gone.GetName()))
	}
}

func owns(owner, o metav1.Object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

func controlledBy(owner object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())}
}
