package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// patchStatus is a merge patch of a custom object's status.
func (c *cluster) patchStatus(in *apiCall, old *unstructured.Unstructured) (any, error) {
	text, err := jsonpatch.MergePatch(must(json.Marshal(map[string]any{"kind": old.GetKind(), "status": old.Object["status"]})), in.body)
	patched := &unstructured.Unstructured{}
	if err == nil {
		err = patched.UnmarshalJSON(text)
	}
	if err != nil {
		return nil, err
	}
	return in.present(edit(&c.store, in.kind.GroupResource, old, func(o *unstructured.Unstructured) { o.Object["status"] = patched.Object["status"] })), nil
}

// admitCustom holds an object's spec to its definition's schema, if that has one.
func (c *cluster) admitCustom(in *apiCall, o *unstructured.Unstructured) *field.Error {
	definition, defined := c.get(definitionsResource, "", in.kind.String()).(*unstructured.Unstructured)
	if !defined || o.Object["spec"] == nil {
		return nil
	}
	for _, version := range mapsAt(definition.Object, "spec", "versions") {
		schema, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema", "properties", "spec")
		if schema, has := schema.(map[string]any); has && version["name"] == in.version {
			return conform(o.Object["spec"], schema, field.NewPath("spec"), in.strict())
		}
	}
	return nil
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	}
	return "number"
}

// conform checks types and choices, fills in defaults, and prunes unknown fields or, if strict, refuses them.
func conform(value any, schema map[string]any, path *field.Path, strict bool) *field.Error {
	if want, is := textAt(schema, "type"), typeOf(value); want != "" && want != is && (want != "number" || is != "integer") {
		return field.Invalid(path, is, fmt.Sprintf("%s in body must be of type %s: %q", path, want, is))
	}
	if choices, limited := schema["enum"].([]any); limited && !slices.Contains(choices, value) {
		return field.Invalid(path, value, fmt.Sprint("supported values: ", choices))
	}
	switch value := value.(type) {
	case []any:
		items, _ := schema["items"].(map[string]any)
		for i, item := range value {
			if problem := conform(item, items, path.Index(i), strict); problem != nil {
				return problem
			}
		}
	case map[string]any:
		return conformFields(value, schema, path, strict)
	}
	return nil
}

func conformFields(fields, schema map[string]any, path *field.Path, strict bool) *field.Error {
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		if property, _ := property.(map[string]any); fields[name] == nil && property["default"] != nil {
			fields[name] = property["default"]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property, known := properties[name].(map[string]any)
		if !known {
			property, known = schema["additionalProperties"].(map[string]any)
		}
		switch {
		case !known && schema["x-kubernetes-preserve-unknown-fields"] == true:
		case !known && strict:
			return field.Forbidden(path.Child(name), "field not declared in schema")
		case !known, fields[name] == nil:
			delete(fields, name)
		default:
			if problem := conform(fields[name], property, path.Child(name), strict); problem != nil {
				return problem
			}
		}
	}
	return nil
}
