package awxstandin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

// requestedMemory is by the prefix of the spec's *_resource_requirements.
var requestedMemory = map[string]string{"web": "128Mi", "task": "128Mi", "rsyslog": "128Mi", "init_container": "128Mi", "ee": "64Mi", "redis": "64Mi", "postgres": "64Mi"}

// container requests little CPU, as a lab has little.
func (r *run) container(name, image, part, requirements string) fields {
	container := fields{"name": name, "image": image, "args": []string{part}, "imagePullPolicy": cmp.Or(r.text("image_pull_policy"), "IfNotPresent")}
	if given := r.spec[requirements+"_resource_requirements"]; given != nil {
		container["resources"] = given
	} else if requirements != "" {
		container["resources"] = fields{"requests": fields{"cpu": "10m", "memory": requestedMemory[requirements]}}
	}
	return container
}

// databaseClient is a container of the application that is told where the database is.
func (r *run) databaseClient(name, part, requirements string) fields {
	from := func(key string) fields {
		return fields{"name": "DATABASE_" + strings.ToUpper(key), "valueFrom": fields{"secretKeyRef": fields{"name": r.databaseSecret, "key": key}}}
	}
	container := r.container(name, r.app, part, requirements)
	container["env"] = []fields{from("host"), from("port")}
	return container
}

func (r *run) podSpec(first []fields, containers ...fields) fields {
	pod := fields{"serviceAccountName": r.name, "containers": containers}
	if len(first) > 0 {
		pod["initContainers"] = first
	}
	if names, _ := r.spec["image_pull_secrets"].([]any); len(names) > 0 {
		var references []fields
		for _, name := range names {
			references = append(references, fields{"name": name})
		}
		pod["imagePullSecrets"] = references
	}
	return pod
}

func (r *run) initContainerIf(wanted bool, name, image string) []fields {
	if !wanted {
		return nil
	}
	return []fields{r.container(name, image, PartOnce, "init_container")}
}

func (r *run) trustContainers() []fields {
	return r.initContainerIf(r.text("bundle_cacert_secret") != "", "init-bundle-ca-trust", r.initImage())
}

// versionLabel is the text after the last colon, so with a digest it is neither a version nor a whole digest.
func (r *run) versionLabel() string {
	version := r.app[strings.LastIndex(r.app, ":")+1:]
	return version[:min(len(version), 63)]
}

func (r *run) replicas(part string) int64 {
	for _, field := range []string{part + "_replicas", "replicas"} {
		if count, given := r.spec[field].(int64); given {
			return count
		}
	}
	return 1
}

func (r *run) selector(part string) fields {
	return fields{labelPrefix + "name": r.name + "-" + part, labelPrefix + "managed-by": "awx-operator", labelPrefix + "component": "awx"}
}

func (r *run) applyDeployments() error {
	redis, rsyslog := r.container("redis", r.cache, PartIdle, "redis"), r.container(r.name+"-rsyslog", r.app, PartIdle, "rsyslog")
	projects := r.initContainerIf(r.spec["projects_persistence"] == true, "init-projects", r.projectsImage())
	web := r.databaseClient(r.name+"-web", PartWeb, "web")
	web["ports"] = []fields{{"containerPort": WebPort}}
	beforeWeb := slices.Concat(r.trustContainers(), r.initContainerIf(r.text("init_container_extra_commands") != "", "init", r.initImage()), projects)
	beforeTask := slices.Concat([]fields{r.databaseClient("init-database", PartAwaitMigration, "init_container")},
		r.trustContainers(), r.initContainerIf(true, "init-receptor", r.initImage()), projects)
	return errors.Join(
		r.applyDeployment("web", r.podSpec(beforeWeb, redis, web, rsyslog)),
		r.applyDeployment("task", r.podSpec(beforeTask, redis, r.container(r.name+"-task", r.app, PartIdle, "task"),
			r.container(r.name+"-ee", r.controlPlaneImage(), PartIdle, "ee"), rsyslog)))
}

func (r *run) applyDeployment(part string, pod fields) error {
	if r.spec["projects_persistence"] == true {
		claim := cmp.Or(r.text("projects_existing_claim"), r.name+"-projects-claim")
		pod["volumes"] = []fields{{"name": r.name + "-projects", "persistentVolumeClaim": fields{"claimName": claim}}}
	}
	labels := r.labels("version", r.versionLabel())
	maps.Copy(labels, r.selector(part))
	// The pods start anew when their settings change.
	annotations := fields{"checksum-secrets-app_credentials": checksum(r.environments()), "checksum-configmaps-config": checksum(r.spec["extra_settings"])}
	return r.apply(deployments, r.name+"-"+part, fields{"metadata": fields{"labels": labels}, "spec": fields{
		"replicas": r.replicas(part), "selector": fields{"matchLabels": r.selector(part)},
		"template": fields{"metadata": fields{"labels": labels, "annotations": annotations}, "spec": pod},
	}})
}
