package awx

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

// The roles of an image.
const (
	roleApp          = "app"
	roleRedis        = "redis"
	roleControlPlane = "control-plane-ee"
	roleInit         = "init"
	roleInitProjects = "init-projects"
	rolePostgres     = "postgres"
	roleJob          = "job-ee"
	roleMetrics      = "metrics"
	roleBackup       = "backup"
	roleOperator     = "operator"
	roleProxy        = "proxy"
)

// rule is how the operator chooses one image: by the spec, else by a variable of its own, else by default.
type rule struct {
	role, field string
	// version is a second field, which the operator joins to the first with a plain colon.
	version string
	// brittle pairs fail the reconcile if the version is missing. The others ignore the image then.
	brittle    bool
	variable   string
	containers string
}

var (
	instanceRules = []rule{
		{roleApp, "image", "image_version", true, "RELATED_IMAGE_AWX", "web, task, rsyslog, init-database, the migration Job"},
		{roleRedis, "redis_image", "redis_image_version", true, "RELATED_IMAGE_AWX_REDIS", "redis, in the web and task pods"},
		{roleControlPlane, "control_plane_ee_image", "", false, "RELATED_IMAGE_CONTROL_PLANE_EE", "ee, in the task pod; project updates; any mesh ingress"},
		{roleInit, "init_container_image", "init_container_image_version", false, "RELATED_IMAGE_AWX_INIT_CONTAINER", "init-receptor; any init-bundle-ca-trust or init"},
		{roleInitProjects, "init_projects_container_image", "", false, "RELATED_IMAGE_AWX_INIT_PROJECTS_CONTAINER", "init-projects, in the web and task pods"},
		{rolePostgres, "postgres_image", "postgres_image_version", false, "RELATED_IMAGE_AWX_POSTGRES", "postgres, and any init beside it"},
		{roleMetrics, "metrics_utility_image", "", false, "", "the metrics-utility CronJobs"},
	}
	backupRule = rule{roleBackup, "postgres_image", "postgres_image_version", false, "RELATED_IMAGE_AWX_POSTGRES", "the db-management pod"}
	jobRule    = rule{role: roleJob, field: "ee_images", containers: "worker, in the pod of each job"}
)

// origin is what decided an image.
type origin int

const (
	byDefault origin = iota
	byVariable
	bySpec
	// byApp is the metrics image while it follows the application's.
	byApp
	// byObservation is an image that runs, and that nothing declares.
	byObservation
)

// image is a row of a check.
type image struct {
	report.AWXImage
	// declared is zero if the image is unknown or invalid.
	declared registry.Ref
	invalid  bool
	origin   origin
	rule     rule
	// index is its place in ee_images.
	index int
	// object is nil for the operator's own images, and own for the others.
	object   *object
	own      *ownImage
	operator *operator
	// inCluster is the same row as the cluster's object has it, or nil.
	inCluster *image
	// pinned is what it is to become. It is zero where there is no answer.
	pinned registry.Ref
}

func (i *image) at() inventory.Position { return inventory.Position{File: i.File, Line: i.Line} }

func (i *image) title() string {
	if i.Name != "" {
		return fmt.Sprintf("%s: the %s image %q", i.Instance, i.Role, i.Name)
	}
	if i.own != nil {
		return strings.TrimSuffix("the "+i.Role+" image in "+i.Instance, " in ")
	}
	return fmt.Sprintf("%s: the %s image", i.Instance, i.Role)
}

func (i *image) add(findings *finding.List, severity report.Severity, id, format string, args ...any) finding.Added {
	return findings.Add(severity, id, "", "%s "+format, append([]any{i.title()}, args...)...).At(i.at())
}

// set takes the reference that the operator arrives at. Empty means that it is not known.
func (i *image) set(text, source string, at inventory.Position, origin origin) (err error) {
	i.Image, i.Declared, i.Source, i.File, i.Line, i.origin = text, text, source, at.File, at.Line, origin
	if text != "" {
		if i.declared, err = registry.Parse(text); err != nil {
			i.declared, i.invalid = registry.Ref{}, true
		}
	}
	i.Pin = pinOf(i.declared)
	return err
}

// movingTag matches the tags that are meant to move: the usual words, and a major version alone.
var movingTag = regexp.MustCompile(`^((latest|devel|develop|dev|main|master|stable|edge|nightly|alpine|stream\d+|v?\d{1,2})(-[a-z][\w.-]*)?)?$`)

func pinOf(ref registry.Ref) report.Pin {
	switch {
	case ref.Digest != "":
		return report.PinDigest
	case movingTag.MatchString(ref.Tag):
		return report.PinFloating
	}
	return report.PinTag
}

// images applies the rules.
func (o *object) images(findings *finding.List) (images []*image) {
	if !o.isInstance() {
		return []*image{o.resolve(backupRule, findings)}
	}
	if o.spec["metrics_utility_image_version"] != nil {
		o.add(findings, report.Error, "ignored-field", "metrics_utility_image_version", "metrics_utility_image_version is never used by the operator").
			Fix("remove it; metrics_utility_image takes a whole reference")
	}
	if o.off("auto_upgrade") {
		o.add(findings, report.Warning, "auto-upgrade-off", "auto_upgrade", "with auto_upgrade off, the operator ignores every change to an installed instance, and still reports success").
			Fix("turn it on for as long as a change takes")
	}
	for _, r := range instanceRules {
		if !o.runs(r.role) {
			continue
		}
		i := o.resolve(r, findings)
		if app := first(images, func(i *image) bool { return i.Role == roleApp }); r.role == roleMetrics && i.origin == byDefault {
			_ = i.set(app.Image, "follows the app image", app.at(), byApp) // the app's row says what is wrong with it
			i.invalid = app.invalid
		}
		if r.role == rolePostgres && o.externalDatabase == nil && o.text("postgres_configuration_secret") != "" {
			i.Containers += "; none if the Secret " + o.text("postgres_configuration_secret") + " names an external database"
		}
		images = append(images, i)
	}
	return append(images, o.environments(findings)...)
}

func (o *object) runs(role string) bool {
	switch role {
	case roleInitProjects:
		return o.on("projects_persistence")
	case rolePostgres:
		return o.externalDatabase == nil || !*o.externalDatabase
	case roleMetrics:
		return o.on("metrics_utility_enabled") || o.on("metrics_utility_console_enabled")
	}
	return true
}

func (o *object) newImage(r rule) *image {
	return &image{AWXImage: report.AWXImage{Role: r.role, Instance: o.id(), Containers: r.containers}, rule: r, object: o, operator: o.operator}
}

func (o *object) source(fields string, key string) string {
	if slices.Contains(o.kept, key) {
		return "the cluster's spec." + fields
	}
	return o.prefix + fields
}

func (o *object) defaultSource(known bool) string {
	switch r := o.operator.release(); {
	case !known:
		return "a default that is not known"
	case r.defaults("") == nil:
		return "default, as rendered"
	default:
		return "default of " + r.String()
	}
}

func (o *object) resolve(r rule, findings *finding.List) *image {
	i := o.newImage(r)
	broken := func(key string) *image {
		_ = i.set("", o.source(key, r.field), o.place(key), bySpec)
		i.invalid = true
		return i
	}
	for _, key := range []string{r.field, r.version} {
		if _, isText := o.spec[key].(string); !isText && o.spec[key] != nil {
			o.add(findings, report.Error, "not-text", key, "%s is not text, so the API server refuses the object", key).Fix("put its value in quotes")
			return broken(key)
		}
	}
	name, version := o.text(r.field), o.text(r.version)
	var err error
	switch {
	case name != "" && r.version == "":
		err = i.set(name, o.source(r.field, r.field), o.place(r.field), bySpec)
	case name != "" && r.brittle && o.spec[r.version] == nil:
		o.add(findings, report.Error, "broken-pair", r.field, "%s without %s fails every reconcile ('%[3]s' is undefined)", r.field, r.version).Fix("%s", r.pairFix(name))
		return broken(r.field)
	case name != "" && (r.brittle || version != ""):
		err = i.set(name+":"+version, o.source(r.field+" + "+r.version, r.field), o.place(r.version), bySpec)
	default:
		err = o.fallBack(i)
		if name != "" {
			o.add(findings, report.Error, "ignored-field", r.field, "%s is ignored without %s; %s", r.field, r.version, i.whatRuns()).Fix("%s", r.pairFix(name))
		} else if version != "" {
			o.add(findings, report.Error, "ignored-field", r.version, "%s is ignored without %s; %s", r.version, r.field, i.whatRuns()).
				Fix("set %s too, or remove %s", describeField(r.field, i.declared.Repository), r.version)
		}
	}
	if err != nil {
		fix := "write REPOSITORY:TAG, or REPOSITORY:TAG@sha256:DIGEST"
		if i.origin == bySpec && r.version != "" {
			fix = "the operator joins the two with a colon; " + r.pairFix(name)
		}
		i.add(findings, report.Error, "invalid-reference", "comes out as %q, which is invalid: %v", i.Image, err).Fix("%s", fix)
	}
	return i
}

func describeField(field, value string) string {
	if value == "" {
		return field
	}
	return field + ": " + value
}

// pairFix shows the valid form, for as much as the image field already says.
func (r rule) pairFix(name string) string {
	ref, err := registry.Parse(name)
	switch {
	case err != nil:
		return fmt.Sprintf(`write the repository alone in %s, and "TAG" or "TAG@sha256:DIGEST" in %s`, r.field, r.version)
	case ref.Tag == "" && ref.Digest == "":
		return fmt.Sprintf(`set %s to "TAG" or "TAG@sha256:DIGEST"`, r.version)
	}
	ref.Tag = cmp.Or(ref.Tag, "TAG")
	return fmt.Sprintf("write %s: %s and %s: %q", r.field, ref.Repository, r.version, versionOf(ref))
}

// versionOf is what the version field of a pair takes.
func versionOf(ref registry.Ref) string {
	if ref.Digest == "" {
		return ref.Tag
	}
	return ref.Tag + "@" + ref.Digest
}

func (i *image) whatRuns() string {
	return cmp.Or(i.Image, "the operator's default") + " runs"
}

func (o *object) fallBack(i *image) error {
	if variable := o.operator.env[i.rule.variable]; variable.text != "" {
		return i.set(variable.text, "operator variable "+i.rule.variable, cmp.Or(variable.at, o.operator.at), byVariable)
	}
	text := o.defaults().images[i.Role]
	return i.set(text, o.defaultSource(text != ""), o.at, byDefault)
}

// environments lists the job images. A list in the spec replaces all the defaults.
func (o *object) environments(findings *finding.List) (images []*image) {
	add := func(e environment, source string, at inventory.Position, origin origin) {
		i := o.newImage(jobRule)
		i.Name, i.index = e.name, len(images)
		if err := i.set(e.image, source, at, origin); err != nil {
			i.add(findings, report.Error, "invalid-reference", "is %q, which is invalid: %v", i.Image, err).Fix("write REPOSITORY:TAG, or REPOSITORY:TAG@sha256:DIGEST")
		}
		images = append(images, i)
	}
	if o.spec[jobRule.field] == nil {
		known := o.defaults().environments
		if known == nil {
			add(environment{}, o.defaultSource(false), o.at, byDefault)
		}
		for _, e := range known {
			add(e, o.defaultSource(true), o.at, byDefault)
		}
		return images
	}
	items, isList := o.spec[jobRule.field].([]any)
	if !isList {
		items = []any{nil}
	}
	for n, item := range items {
		key := fmt.Sprintf("%s[%d]", jobRule.field, n)
		table, _ := item.(map[string]any)
		e := environment{kube.Text(table, "name"), kube.Text(table, "image")}
		if add(e, o.source(key, jobRule.field), cmp.Or(o.places[key], o.place(jobRule.field)), bySpec); e.name == "" || e.image == "" {
			images[n].invalid = true
			o.add(findings, report.Error, "broken-pair", key, "each item of ee_images needs a name and an image, or the reconcile fails").At(images[n].at()).
				Fix("write a list of {name: NAME, image: REPOSITORY:TAG}")
		}
	}
	return images
}
