// Package awx knows which images an AWX operator runs, pins them, and installs AWX with them pinned.
// It serves ansible/awx-operator and its fork, ctrliq/ascender-operator.
//
// Files, an inventory and a cluster are each read into a Setup. The rules turn a Setup into a Check.
package awx

import (
	"fmt"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// The operators, as the inventory names them.
const (
	ansible  = "awx"
	ascender = "ascender"
)

// project is one of the two operators.
type project struct {
	github, image, proxy string
	// newest is the newest release whose defaults are known. For Ansible's it is the last there is.
	newest string
}

const (
	// deadProxy has not been pullable since March 2026.
	deadProxy = "gcr.io/kubebuilder/kube-rbac-proxy"
	liveProxy = "quay.io/brancz/kube-rbac-proxy"
)

var projects = map[string]project{
	ansible:  {"ansible/awx-operator", "quay.io/ansible/awx-operator", deadProxy + ":v0.15.0", "2.19.1"},
	ascender: {"ctrliq/ascender-operator", "ghcr.io/ctrliq/ascender-operator", liveProxy + ":v0.21.0", "2.19.6"},
}

// awxVersions has the DEFAULT_AWX_VERSION that is baked into each operator's image.
// These releases share their image rules and all other defaults.
var awxVersions = map[string]string{
	"2.13.1": "24.0.0", "2.14.0": "24.1.0", "2.15.0": "24.2.0", "2.16.0": "24.3.0", "2.16.1": "24.3.1",
	"2.17.0": "24.4.0", "2.18.0": "24.5.0", "2.19.0": "24.6.0", "2.19.1": "24.6.1",
}

const knownReleases = "awx 2.13.1 to 2.19.1, and ascender 2.19.6"

// release is one version of one operator. Either part is empty if it cannot be told.
type release struct{ project, version string }

func (r release) String() string { return strings.TrimSpace(r.project + " " + r.version) }

func parseRelease(text string) (release, error) {
	name, version, _ := strings.Cut(text, "@")
	if _, known := projects[name]; !known || version == "" {
		return release{}, fmt.Errorf("%q names no operator; write awx@VERSION or ascender@VERSION, as in awx@2.19.1", text)
	}
	return release{name, version}, nil
}

// projectOf tells the operator by an image's or a chart's own name, which a mirror keeps.
func projectOf(name string) string {
	for _, project := range []string{ascender, ansible} {
		if strings.Contains(path.Base(name), project) {
			return project
		}
	}
	return ""
}

// older is false unless both are versions.
func older(a, b string) bool {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// neverReleased reports a version that only the fork has, with the frozen operator's name.
func (r release) neverReleased() bool {
	return r.project == ansible && older(projects[ansible].newest, r.version)
}

// environment is a job's execution environment. AWX registers it by name.
type environment struct{ name, image string }

// defaults is what an operator runs where nothing else is said.
type defaults struct {
	images       map[string]string
	environments []environment
	// postgres is the major version in the names of the StatefulSet and its volume, or 0.
	postgres int
}

// defaults is nil for a release that is not known. appVersion, if set, overrides the one in its image.
func (r release) defaults(appVersion string) *defaults {
	d := &defaults{postgres: 15, images: map[string]string{
		roleInitProjects: "quay.io/centos/centos:stream9",
		rolePostgres:     "quay.io/sclorg/postgresql-15-c9s:latest",
	}}
	version := func(baked string) string {
		if appVersion != "" {
			return appVersion
		}
		return baked
	}
	switch {
	case r.project == ansible && awxVersions[r.version] != "":
		v := version(awxVersions[r.version])
		d.images[roleApp], d.images[roleRedis], d.images[roleControlPlane] = "quay.io/ansible/awx:"+v, "docker.io/redis:7", "quay.io/ansible/awx-ee:"+v
		d.environments = []environment{{"AWX EE (latest)", "quay.io/ansible/awx-ee:latest"}, {"AWX EE (" + v + ")", d.images[roleControlPlane]}}
	case r == release{ascender, "2.19.6"}:
		d.images[roleApp], d.images[roleRedis], d.images[roleControlPlane] = "ghcr.io/ctrliq/ascender:"+version("25.4.0"), "ghcr.io/valkey-io/valkey:9-alpine", "ghcr.io/ctrliq/ascender-ee:latest"
		d.environments = []environment{{"Ascender EE (latest)", d.images[roleControlPlane]}}
	default:
		return nil
	}
	d.images[roleInit], d.images[roleBackup] = d.images[roleControlPlane], d.images[rolePostgres]
	return d
}

// NewestKnown is the newest release of an operator whose defaults are known.
func NewestKnown(operator string) string { return projects[operator].newest }
