package awxstandin

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// FieldManager is the name under which the real operator's Python client writes.
const FieldManager = "OpenAPI-Generator"

// API is the operator's own namespace. Errors are those of client-go. The
// operator does not change what it is given.
type API interface {
	Get(resource schema.GroupVersionResource, name string) (*unstructured.Unstructured, error)
	List(resource schema.GroupVersionResource, labelSelector string) ([]unstructured.Unstructured, error)
	// Apply is a forced server-side apply.
	Apply(resource schema.GroupVersionResource, object *unstructured.Unstructured) (*unstructured.Unstructured, error)
	// Patch is a JSON merge patch.
	Patch(resource schema.GroupVersionResource, name string, patch []byte, subresources ...string) error
	Delete(resource schema.GroupVersionResource, name string) error
}

// kind is a kind of object, with the resource that holds it.
type kind struct {
	schema.GroupVersionResource
	name string
}

func kindOf(apiVersion, name string) kind {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, name))
	return kind{resource, name}
}

var (
	instances    = kindOf("awx.ansible.com/v1beta1", "AWX")
	backups      = kindOf("awx.ansible.com/v1beta1", "AWXBackup")
	pods         = kindOf("v1", "Pod")
	secrets      = kindOf("v1", "Secret")
	services     = kindOf("v1", "Service")
	accounts     = kindOf("v1", "ServiceAccount")
	claims       = kindOf("v1", "PersistentVolumeClaim")
	deployments  = kindOf("apps/v1", "Deployment")
	statefulSets = kindOf("apps/v1", "StatefulSet")
	jobs         = kindOf("batch/v1", "Job")
	cronJobs     = kindOf("batch/v1", "CronJob")
	ingresses    = kindOf("networking.k8s.io/v1", "Ingress")
)

// fields is an object or a part of one, as it is written to JSON.
type fields = map[string]any

func valueAt(object fields, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

func textAt(object fields, path ...string) string {
	text, _ := valueAt(object, path...).(string)
	return text
}

func itemsAt(object fields, path ...string) (items []fields) {
	list, _ := valueAt(object, path...).([]any)
	for _, item := range list {
		if item, ok := item.(fields); ok {
			items = append(items, item)
		}
	}
	return items
}

func isReady(pod unstructured.Unstructured) bool {
	for _, condition := range itemsAt(pod.Object, "status", "conditions") {
		if condition["type"] == "Ready" && condition["status"] == string(metav1.ConditionTrue) {
			return pod.GetDeletionTimestamp() == nil
		}
	}
	return false
}
