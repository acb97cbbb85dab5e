package fluxstandin

import (
	"maps"
	"strings"
)

const definitionKind = "CustomResourceDefinition"

var (
	anything = fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	flag     = fields{"type": "boolean"}
	anyList  = fields{"type": "array", "items": anything}
)

// record is the schema of an object with the fields in texts, which are strings, and others.
func record(texts string, others fields, required ...string) fields {
	schema := fields{"type": "object", "properties": others}
	for name := range strings.FieldsSeq(texts) {
		others[name] = fields{"type": "string"}
	}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// definitions returns a component's CRDs. A spec has only the commonest fields, and refuses the rest.
func definitions(version, part string) []fields {
	define := func(group, kind, plural string, spec fields, versions ...string) fields {
		status := anything
		if kind == gitRepositories.Kind {
			const required = "digest lastUpdateTime path revision url"
			status = record("", fields{"artifact": record(required, fields{}, strings.Fields(required)...)})
			maps.Copy(status, anything)
		}
		var served []fields
		for i, name := range versions {
			if i == 0 || version < "v2.8" { // which drops the beta versions
				served = append(served, fields{"name": name, "served": true, "storage": i == 0, "subresources": fields{"status": fields{}},
					"schema": fields{"openAPIV3Schema": record("", fields{"spec": spec, "status": status})}})
			}
		}
		return manifest("apiextensions.k8s.io/v1", definitionKind, plural+"."+group,
			fields{"spec": fields{"group": group, "scope": "Namespaced", "names": fields{"kind": kind, "plural": plural}, "versions": served}})
	}
	source := func(kind, plural string, spec fields) fields {
		return define(gitRepositories.Group, kind, plural, spec, "v1", "v1beta2")
	}
	secret, reference := record("name", fields{}), record("kind name namespace", fields{}, "kind", "name")
	switch part {
	case PartSource:
		return []fields{
			source("Bucket", "buckets", anything), source("OCIRepository", "ocirepositories", anything),
			source(gitRepositories.Kind, "gitrepositories", record("url interval timeout provider ignore",
				fields{"suspend": flag, "secretRef": secret, "ref": record("branch tag semver name commit", fields{})}, "url", "interval")),
			source(helmRepositories.Kind, "helmrepositories", record("url interval type", fields{"suspend": flag, "secretRef": secret}, "url")),
			source(helmCharts.Kind, "helmcharts", record("chart version interval", fields{"suspend": flag, "sourceRef": reference}, "chart", "sourceRef", "interval")),
		}
	case PartKustomize:
		return []fields{define(kustomizations.Group, kustomizations.Kind, "kustomizations", record("path interval retryInterval timeout targetNamespace",
			fields{"suspend": flag, "prune": flag, "wait": flag, "sourceRef": reference, "dependsOn": anyList, "decryption": anything}, "sourceRef", "interval", "prune"), "v1", "v1beta2")}
	case PartHelm:
		return []fields{define(helmReleases.Group, helmReleases.Kind, "helmreleases", record("interval timeout releaseName targetNamespace",
			fields{"suspend": flag, "chart": anything, "chartRef": reference, "values": anything}, "interval"), "v2", "v2beta2")}
	case partNotification:
		return []fields{define("notification.toolkit.fluxcd.io", "Receiver", "receivers", anything, "v1")}
	case partReflector:
		return []fields{define("image.toolkit.fluxcd.io", "ImageRepository", "imagerepositories", anything, "v1beta2")}
	case partAutomation:
		return []fields{define("image.toolkit.fluxcd.io", "ImageUpdateAutomation", "imageupdateautomations", anything, "v1beta2")}
	}
	return []fields{define("source.extensions.fluxcd.io", "ArtifactGenerator", "artifactgenerators", anything, "v1beta1")}
}
