package fluxstandin

import (
	"slices"
	"strings"
)

const (
	// ArtifactPort is where the Service source-controller sends its requests.
	ArtifactPort = 9090

	usualNamespace = "flux-system"
	labelPrefix    = "app.kubernetes.io/"
	rbacGroup      = "rbac.authorization.k8s.io"
)

func manifest(apiVersion, kind, name string, body fields) fields {
	body["apiVersion"], body["kind"], body["metadata"] = apiVersion, kind, fields{"name": name, "labels": fields{labelPrefix + "part-of": "flux"}}
	return body
}

func labelsOf(o fields) fields { return valueAt(o, "metadata", "labels").(fields) }

// component returns a controller's objects, with no namespace.
func component(version, part, registry string) []fields {
	objects := append(definitions(version, part), manifest("v1", "ServiceAccount", part, fields{}))
	// Flux's generator replaces arguments by their positions.
	args := []string{"--events-addr=http://" + partNotification + ".$(RUNTIME_NAMESPACE).svc.cluster.local./", "--watch-all-namespaces=true", "--log-level=info",
		"--log-encoding=json", "--enable-leader-election"}
	spec := fields{"replicas": 1, "selector": fields{"matchLabels": fields{"app": part}}}
	switch part {
	case partNotification:
		args = args[1:]
	case PartSource, partWatcher:
		args = append(args, "--storage-path=/data", "--storage-adv-addr="+part+".$(RUNTIME_NAMESPACE).svc.cluster.local.")
		spec["strategy"] = fields{"type": "Recreate"}
		objects = append(objects, manifest("v1", "Service", part, fields{"spec": fields{"selector": fields{"app": part},
			"ports": []fields{{"name": "http", "protocol": "TCP", "port": 80, "targetPort": ArtifactPort}}}}))
	}
	spec["template"] = fields{
		"metadata": fields{"labels": fields{"app": part, labelPrefix + "component": part, labelPrefix + "part-of": "flux"}},
		"spec": fields{"serviceAccountName": part, "terminationGracePeriodSeconds": 10, "containers": []fields{{
			"name": "manager", "image": registry + "/" + part + ":" + tags[version][slices.Index(parts, part)], "args": args,
			"env": []fields{{"name": "RUNTIME_NAMESPACE", "valueFrom": fields{"fieldRef": fields{"fieldPath": "metadata.namespace"}}}, {"name": PartVariable, "value": part}},
			"securityContext": fields{"allowPrivilegeEscalation": false, "runAsNonRoot": true, "runAsUser": 65534,
				"capabilities": fields{"drop": []string{"ALL"}}, "seccompProfile": fields{"type": "RuntimeDefault"}},
		}}},
	}
	objects = append(objects, manifest("apps/v1", "Deployment", part, fields{"spec": spec}))
	for _, o := range objects {
		labelsOf(o)[labelPrefix+"component"] = part
	}
	return objects
}

// roles lets every controller work on Flux's objects, and the two that apply things do anything.
func roles() []fields {
	binding := func(name, role string, parts ...string) fields {
		var subjects []fields
		for _, part := range parts {
			subjects = append(subjects, fields{"kind": "ServiceAccount", "name": part, "namespace": usualNamespace})
		}
		return manifest(rbacGroup+"/v1", "ClusterRoleBinding", name, fields{"subjects": subjects, "roleRef": fields{"apiGroup": rbacGroup, "kind": "ClusterRole", "name": role}})
	}
	return []fields{
		manifest(rbacGroup+"/v1", "ClusterRole", "crd-controller", fields{"rules": []fields{
			{"apiGroups": []string{gitRepositories.Group, kustomizations.Group, helmReleases.Group}, "resources": []string{"*"}, "verbs": []string{"*"}},
			{"apiGroups": []string{""}, "resources": []string{"secrets"}, "verbs": []string{"get", "list", "watch"}},
		}}),
		binding("crd-controller", "crd-controller", parts...), binding("cluster-reconciler", "cluster-admin", PartKustomize, PartHelm),
	}
}

// policies lets nothing in from another namespace, and everything out.
func policies() []fields {
	return []fields{manifest("networking.k8s.io/v1", "NetworkPolicy", "allow-egress", fields{"spec": fields{
		"podSelector": fields{}, "policyTypes": []string{"Ingress", "Egress"}, "egress": []fields{{}}, "ingress": []fields{{"from": []fields{{"podSelector": fields{}}}}},
	}})}
}

// installed is what Flux's generator makes of a release with its default options, at a fraction of its cost.
func installed(version string) []fields {
	namespace := manifest("v1", "Namespace", usualNamespace, fields{})
	labelsOf(namespace)["pod-security.kubernetes.io/warn"], labelsOf(namespace)["pod-security.kubernetes.io/warn-version"] = "restricted", "latest"
	objects := slices.Concat([]fields{namespace}, policies(), roles())
	for _, part := range []string{PartSource, PartKustomize, PartHelm, partNotification} {
		objects = append(objects, component(version, part, registry)...)
	}
	stamp := func(o fields) {
		labelsOf(o)[labelPrefix+"instance"], labelsOf(o)[labelPrefix+"version"] = usualNamespace, version
	}
	for _, o := range objects {
		switch metadata, kind := o["metadata"].(fields), textAt(o, "kind"); {
		case strings.HasPrefix(kind, "ClusterRole"):
			metadata["name"] = textAt(metadata, "name") + "-" + usualNamespace
			if role, _ := o["roleRef"].(fields); role["name"] == "crd-controller" {
				role["name"] = metadata["name"]
			}
		case kind != "Namespace" && kind != definitionKind:
			metadata["namespace"] = usualNamespace
		}
		if stamp(o); o["kind"] == "Deployment" {
			template := valueAt(o, "spec", "template").(fields)
			template["spec"].(fields)["nodeSelector"] = fields{"kubernetes.io/os": "linux"}
			stamp(template)
		}
	}
	return objects
}

// Bootstrap returns what `flux bootstrap git` commits for one of Versions, by path, and the objects of those files in the order of applying.
func Bootstrap(version, url, branch, path string) (files map[string]string, objects []map[string]any) {
	named := func(kind kind, spec fields) fields {
		return fields{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": fields{"name": usualNamespace, "namespace": usualNamespace}, "spec": spec}
	}
	components, sync := installed(version), []fields{
		named(gitRepositories, fields{"interval": "1m0s", "url": url, "ref": fields{"branch": branch}, "secretRef": fields{"name": usualNamespace}}),
		named(kustomizations, fields{"interval": "10m0s", "path": "./" + path, "prune": true, "sourceRef": fields{"kind": gitRepositories.Kind, "name": usualNamespace}}),
	}
	dir := strings.TrimPrefix(path+"/"+usualNamespace+"/", "./")
	return map[string]string{
		dir + "gotk-components.yaml": "---\n# Flux Version: " + version + "\n" + asYAML(components...),
		dir + "gotk-sync.yaml":       "---\n" + asYAML(sync...),
		dir + "kustomization.yaml":   listing(fields{"resources": []string{"gotk-components.yaml", "gotk-sync.yaml"}}),
	}, append(components, sync...)
}
