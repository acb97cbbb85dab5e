package awx

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// checkSchema finds the usual faults of a spec before its CRD is in the cluster, where the API server would.
func (o *object) checkSchema(manifests []*unstructured.Unstructured, findings *finding.List) {
	crd := first(manifests, func(m *unstructured.Unstructured) bool { return m.GetName() == instances.GroupResource().String() })
	if crd == nil {
		o.add(findings, report.Error, "awx-spec", "", "the operator's source has no CRD for the kind AWX")
		return
	}
	version := first(kube.Tables(crd.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == instances.Version })
	found, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema", "properties", "spec")
	schema, _ := found.(map[string]any)
	for _, key := range sortedKeys(o.spec) {
		if fault, fix := faultOf(schema, key, o.spec[key]); fault != "" {
			o.add(findings, report.Error, "awx-spec", key, "%s%s", o.prefix, fault).Fix("%s", fix)
		}
	}
}

// faultOf checks one key of a mapping against that mapping's schema.
func faultOf(parent map[string]any, key string, value any) (fault, fix string) {
	properties, _ := parent["properties"].(map[string]any)
	schema, known := properties[key].(map[string]any)
	switch {
	case known:
		fault, fix = faultIn(schema, value)
		if fault != "" {
			fault = key + fault
		}
		return fault, fix
	case properties == nil || parent["x-kubernetes-preserve-unknown-fields"] == true:
		return "", ""
	}
	if fix = "remove it"; nearest(key, sortedKeys(properties)) != "" {
		fix = "did you mean " + nearest(key, sortedKeys(properties)) + "?"
	}
	return key + " is no field of this operator's", fix
}

func faultIn(schema map[string]any, value any) (fault, fix string) {
	kind := "number"
	switch value := value.(type) {
	case nil:
		return "", ""
	case string:
		if kind = "string"; schema["enum"] != nil && !slices.Contains(schema["enum"].([]any), any(value)) {
			return " has a value that the operator does not take", fmt.Sprintf("write one of %v", schema["enum"])
		}
	case bool:
		kind = "boolean"
	case int, int64:
		kind = "integer"
	case []any:
		items, _ := schema["items"].(map[string]any)
		for n := 0; n < len(value) && fault == ""; n++ {
			if fault, fix = faultIn(items, value[n]); fault != "" {
				fault = fmt.Sprintf("[%d]%s", n, fault)
			}
		}
		kind = "array"
	case map[string]any:
		for _, key := range sortedKeys(value) {
			if fault, fix = faultOf(schema, key, value[key]); fault != "" {
				return "." + fault, fix
			}
		}
		kind = "object"
	}
	switch wanted := kube.Text(schema, "type"); {
	case wanted == "" || wanted == kind || wanted == "number" && kind == "integer":
		return fault, fix
	case wanted == "string" && (kind == "object" || kind == "array"):
		return " must be text", "write its YAML as a block of text, after |"
	case wanted == "string":
		return " must be text", "put it in quotes"
	default:
		return " must be of the type " + wanted, "correct it; a number or a boolean takes no quotes"
	}
}
