package awxstandin

import (
	"cmp"
	"fmt"
)

const stockPostgres = "quay.io/sclorg/postgresql-15-c9s:latest"

// environment is an execution environment for jobs.
type environment struct{ name, image string }

// stock is the images that an operator falls back on.
type stock struct {
	app, cache, ee string
	jobs           []environment
}

func (o *Operator) stock() stock {
	version := cmp.Or(o.Getenv("DEFAULT_AWX_VERSION"), "latest")
	if o.Getenv(flavourVariable) == "ascender" {
		const ee = "ghcr.io/ctrliq/ascender-ee:latest"
		return stock{"ghcr.io/ctrliq/ascender:" + version, "ghcr.io/valkey-io/valkey:9-alpine", ee, []environment{{"Ascender EE (latest)", ee}}}
	}
	const ee = "quay.io/ansible/awx-ee:"
	return stock{"quay.io/ansible/awx:" + version, "docker.io/redis:7", ee + version,
		[]environment{{"AWX EE (latest)", ee + "latest"}, {"AWX EE (" + version + ")", ee + version}}}
}

// choose prefers the spec's image, then the operator's variable, then the default.
func (r *run) choose(given, variable, otherwise string) string {
	return cmp.Or(given, r.Getenv("RELATED_IMAGE_"+variable), otherwise)
}

// quietPair is a field and its version, and is passed over unless both have text.
func (r *run) quietPair(field string) string {
	if r.text(field) == "" || r.text(field+"_version") == "" {
		return ""
	}
	return r.text(field) + ":" + r.text(field+"_version")
}

// loudPair fails for an image without a version, and joins an empty one all the same.
func (r *run) loudPair(field string) (string, error) {
	if r.text(field) == "" {
		return "", nil
	}
	if r.spec[field+"_version"] == nil {
		return "", fmt.Errorf("a condition of the task could not be evaluated: '%s_version' is undefined", field)
	}
	return r.text(field) + ":" + r.text(field+"_version"), nil
}

func (r *run) chooseApp() error {
	given, err := r.loudPair("image")
	r.app = r.choose(given, "AWX", r.stock().app)
	return err
}

func (r *run) chooseCache() error {
	given, err := r.loudPair("redis_image")
	r.cache = r.choose(given, "AWX_REDIS", r.stock().cache)
	return err
}

func (r *run) postgresImage() string {
	return r.choose(r.quietPair("postgres_image"), "AWX_POSTGRES", stockPostgres)
}

func (r *run) controlPlaneImage() string {
	return r.choose(r.text("control_plane_ee_image"), "CONTROL_PLANE_EE", r.stock().ee)
}

// initImage falls back on the default execution environment, and not on the chosen one.
func (r *run) initImage() string {
	return r.choose(r.quietPair("init_container_image"), "AWX_INIT_CONTAINER", r.stock().ee)
}

func (r *run) projectsImage() string {
	return r.choose(r.text("init_projects_container_image"), "AWX_INIT_PROJECTS_CONTAINER", "quay.io/centos/centos:stream9")
}

func (r *run) metricsImage() string { return cmp.Or(r.text("metrics_utility_image"), r.app) }

// environments is the Python file that registers the execution environments.
func (r *run) environments() string {
	jobs := r.stock().jobs
	if r.spec["ee_images"] != nil {
		jobs = nil
		for _, item := range r.items("ee_images") {
			jobs = append(jobs, environment{textAt(item, "name"), textAt(item, "image")})
		}
	}
	text := "GLOBAL_JOB_EXECUTION_ENVIRONMENTS = [\n"
	for _, job := range jobs {
		text += fmt.Sprintf("    {'name': '%s' , 'image': '%s'},\n", job.name, job.image)
	}
	return text + "]\nCONTROL_PLANE_EXECUTION_ENVIRONMENT = \"" + r.controlPlaneImage() + "\"\n"
}
