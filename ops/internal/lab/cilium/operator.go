//go:build lab

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

const definitionsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// runOperator makes the CRDs, and does nothing with their objects.
func runOperator() error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("CILIUM_VERSION %q: %w", version, err)
	}
	cluster, err := connect()
	if err != nil {
		return err
	}
	poolVersions := []string{"v2alpha1"}
	if minor >= 18 {
		poolVersions = []string{"v2", "v2alpha1"}
	}
	for _, crd := range []definition{
		{"CiliumEndpoint", "ciliumendpoints", "Namespaced", []string{"v2"}, endpointSchema},
		{"CiliumLoadBalancerIPPool", "ciliumloadbalancerippools", "Cluster", poolVersions, poolSchema},
		{"CiliumL2AnnouncementPolicy", "ciliuml2announcementpolicies", "Cluster", []string{"v2alpha1"}, policySchema},
	} {
		err := cluster.Call(http.MethodPost, definitionsPath, crd.manifest(), nil)
		// Versions are only added: after a rollback, the newer CRD stays.
		if errors.Is(err, podapi.ErrExists) && len(crd.versions) > 1 {
			err = cluster.Call(http.MethodPatch, definitionsPath+"/"+crd.plural+".cilium.io", crd.manifest(), nil)
		}
		if err != nil && !errors.Is(err, podapi.ErrExists) {
			return err
		}
	}
	return serveReady(operatorAddress, http.NewServeMux())
}

type definition struct {
	kind, plural, scope string
	versions            []string // the stored one first
	schema              object
}

func (d definition) manifest() object {
	var versions []object
	for i, name := range d.versions {
		versions = append(versions, object{"name": name, "served": true, "storage": i == 0, "schema": object{"openAPIV3Schema": d.schema}})
	}
	return object{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   object{"name": d.plural + ".cilium.io"},
		"spec": object{
			"group": "cilium.io", "scope": d.scope, "versions": versions,
			"names": object{"kind": d.kind, "plural": d.plural, "singular": strings.ToLower(d.kind)},
		},
	}
}

func fields(properties object) object { return object{"type": "object", "properties": properties} }
func listOf(item object) object       { return object{"type": "array", "items": item} }

var (
	text     = object{"type": "string"}
	boolean  = object{"type": "boolean"}
	selector = fields(object{
		"matchLabels":      object{"type": "object", "additionalProperties": text},
		"matchExpressions": listOf(fields(object{"key": text, "operator": text, "values": listOf(text)})),
	})
	conditions = fields(object{
		"conditions": listOf(fields(object{"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text})),
	})

	endpointSchema = fields(object{"status": fields(object{"state": text})})
	poolSchema     = fields(object{"status": conditions, "spec": fields(object{
		"blocks":            listOf(fields(object{"cidr": object{"type": "string", "format": "cidr"}, "start": text, "stop": text})),
		"serviceSelector":   selector,
		"allowFirstLastIPs": object{"type": "string", "enum": []string{"Yes", "No"}},
		"disabled":          boolean,
	})})
	policySchema = fields(object{"status": conditions, "spec": fields(object{
		"loadBalancerIPs": boolean,
		"externalIPs":     boolean,
		"interfaces":      listOf(text),
		"nodeSelector":    selector,
		"serviceSelector": selector,
	})})
)
