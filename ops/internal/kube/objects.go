package kube

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DefinitionKind is that of a CRD.
const DefinitionKind = "CustomResourceDefinition"

// Definitions is where the CRDs are.
var Definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// ResourceOf goes by the usual plural of the object's kind.
func ResourceOf(object *unstructured.Unstructured) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return resource
}

// Text reads a string in an object. It is empty if there is none.
func Text(object map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(object, path...)
	return text
}

// Tables reads the mappings of a list in an object. They are not copies.
func Tables(object map[string]any, path ...string) (mappings []map[string]any) {
	list, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	items, _ := list.([]any)
	for _, item := range items {
		if mapping, ok := item.(map[string]any); ok {
			mappings = append(mappings, mapping)
		}
	}
	return mappings
}

// Established reports whether a CRD's kind is served.
func Established(definition *unstructured.Unstructured) bool {
	return slices.ContainsFunc(Tables(definition.Object, "status", "conditions"), func(c map[string]any) bool { return c["type"] == "Established" && c["status"] == "True" })
}
