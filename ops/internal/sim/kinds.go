package sim

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	namespacesResource     = schema.ParseGroupResource("namespaces")
	nodesResource          = schema.ParseGroupResource("nodes")
	podsResource           = schema.ParseGroupResource("pods")
	servicesResource       = schema.ParseGroupResource("services")
	configMapsResource     = schema.ParseGroupResource("configmaps")
	claimsResource         = schema.ParseGroupResource("persistentvolumeclaims")
	volumesResource        = schema.ParseGroupResource("persistentvolumes")
	deploymentsResource    = schema.ParseGroupResource("deployments.apps")
	replicaSetsResource    = schema.ParseGroupResource("replicasets.apps")
	statefulSetsResource   = schema.ParseGroupResource("statefulsets.apps")
	daemonSetsResource     = schema.ParseGroupResource("daemonsets.apps")
	revisionsResource      = schema.ParseGroupResource("controllerrevisions.apps")
	jobsResource           = schema.ParseGroupResource("jobs.batch")
	budgetsResource        = schema.ParseGroupResource("poddisruptionbudgets.policy")
	ingressesResource      = schema.ParseGroupResource("ingresses.networking.k8s.io")
	ingressClassesResource = schema.ParseGroupResource("ingressclasses.networking.k8s.io")
	storageClassesResource = schema.ParseGroupResource("storageclasses.storage.k8s.io")
	leasesResource         = schema.ParseGroupResource("leases.coordination.k8s.io")
	definitionsResource    = schema.ParseGroupResource("customresourcedefinitions.apiextensions.k8s.io")
)

// kind is something that the API serves. Its objects read the same in each version.
type kind struct {
	schema.GroupResource
	name       string
	versions   []string
	namespaced bool
}

func (k kind) in(version string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: version, Kind: k.name}
}

// typedKinds is not client-go's shared scheme, to which Helm adds while it runs.
var typedKinds = sync.OnceValue(func() *runtime.Scheme {
	typed := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(typed))
	return typed
})

func (k kind) empty() object {
	if typed, err := typedKinds().New(k.in(k.versions[0])); err == nil {
		return typed.(object)
	}
	return &unstructured.Unstructured{}
}

var builtinKinds = func() map[schema.GroupResource]kind {
	kinds := map[schema.GroupResource]kind{}
	for _, group := range []struct{ version, namespaced, global string }{
		{"v1", "Pod Service Endpoints ConfigMap Secret ServiceAccount PersistentVolumeClaim Event LimitRange ResourceQuota", "Namespace Node PersistentVolume"},
		{"apps/v1", "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision", ""},
		{"batch/v1", "Job CronJob", ""},
		{"autoscaling/v2", "HorizontalPodAutoscaler", ""},
		{"policy/v1", "PodDisruptionBudget", ""},
		{"rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
		{"networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass"},
		{"coordination.k8s.io/v1", "Lease", ""},
		{"scheduling.k8s.io/v1", "", "PriorityClass"},
		{"apiextensions.k8s.io/v1", "", "CustomResourceDefinition"},
		{"storage.k8s.io/v1", "", "StorageClass CSIDriver VolumeAttachment"},
		{"admissionregistration.k8s.io/v1", "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
	} {
		for name := range strings.FieldsSeq(group.namespaced + " " + group.global) {
			plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(group.version, name))
			kinds[plural.GroupResource()] = kind{plural.GroupResource(), name, []string{plural.Version}, slices.Contains(strings.Fields(group.namespaced), name)}
		}
	}
	return kinds
}()

func (s *store) ensureNamespace(name string) {
	if s.get(namespacesResource, "", name) == nil {
		s.put(namespacesResource, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NamespaceStatus{Phase: corev1.NamespaceActive}})
	}
}

// definedKind is what a CustomResourceDefinition adds to the API.
func definedKind(definition *unstructured.Unstructured) kind {
	k := kind{
		GroupResource: schema.GroupResource{Group: textAt(definition.Object, "spec", "group"), Resource: textAt(definition.Object, "spec", "names", "plural")},
		name:          textAt(definition.Object, "spec", "names", "kind"), namespaced: textAt(definition.Object, "spec", "scope") == "Namespaced",
	}
	for _, served := range mapsAt(definition.Object, "spec", "versions") {
		if served["served"] == true {
			k.versions = append(k.versions, textAt(served, "name"))
		}
	}
	slices.SortFunc(k.versions, newestFirst)
	return k
}

func newestFirst(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) }

// storedVersions lists those that have ever been a definition's storage version.
func storedVersions(definition *unstructured.Unstructured) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(definition.Object, "status", "storedVersions")
	stored, _ := value.([]any)
	return stored
}

func (c *cluster) establishDefinitions() {
	for _, definition := range all[*unstructured.Unstructured](&c.store, definitionsResource) {
		k, stored := definedKind(definition), storedVersions(definition)
		c.kinds[k.GroupResource] = k
		before := len(stored)
		for _, version := range mapsAt(definition.Object, "spec", "versions") {
			if version["storage"] == true && !slices.Contains(stored, version["name"]) {
				stored = append(slices.Clip(stored), version["name"])
			}
		}
		if definition.Object["status"] != nil && len(stored) == before {
			continue
		}
		edit(&c.store, definitionsResource, definition, func(d *unstructured.Unstructured) {
			d.Object["status"] = map[string]any{"storedVersions": stored, "conditions": []any{
				map[string]any{"type": "NamesAccepted", "status": "True", "reason": "NoConflicts"},
				map[string]any{"type": "Established", "status": "True", "reason": "InitialNamesAccepted"},
			}}
		})
	}
}

func textAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

func mapsAt(fields map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	items, _ := value.([]any)
	for _, item := range items {
		if item, ok := item.(map[string]any); ok {
			found = append(found, item)
		}
	}
	return found
}
