// Package fluxstandin stands in for Flux: its releases' manifests, its images'
// names and the work of its controllers. The simulated fleet and the lab share
// it. It shares no code with the packages flux and git, so that each checks the other.
package fluxstandin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// PartVariable is in each container's environment, and names the component that it plays.
const PartVariable = "FLUX_STANDIN_PART"

// The components that have work to do. The others only run.
const (
	PartSource    = "source-controller"
	PartKustomize = "kustomize-controller"
	PartHelm      = "helm-controller"
)

const (
	partNotification = "notification-controller"
	partReflector    = "image-reflector-controller"
	partAutomation   = "image-automation-controller"
	partWatcher      = "source-watcher"

	registry    = "ghcr.io/fluxcd"
	archiveName = "manifests.tar.gz"
)

// Versions lists the releases, oldest first.
var Versions = []string{"v2.6.4", "v2.7.0", "v2.7.5", "v2.8.8", "v2.9.4"}

var parts = []string{PartSource, PartKustomize, PartHelm, partNotification, partReflector, partAutomation, partWatcher}

// tags has the image of each of parts that a release has.
var tags = map[string][]string{
	"v2.6.4": {"v1.6.2", "v1.6.1", "v1.3.0", "v1.6.0", "v0.35.2", "v0.41.2"},
	"v2.7.0": {"v1.7.0", "v1.7.0", "v1.4.0", "v1.7.1", "v1.0.1", "v1.0.1", "v2.0.1"},
	"v2.7.5": {"v1.7.4", "v1.7.3", "v1.4.5", "v1.7.5", "v1.0.4", "v1.0.4", "v2.0.3"},
	"v2.8.8": {"v1.8.5", "v1.8.5", "v1.5.5", "v1.8.4", "v1.1.2", "v1.1.4", "v2.1.1"},
	"v2.9.4": {"v1.9.4", "v1.9.4", "v1.6.3", "v1.9.3", "v1.2.4", "v1.2.4", "v2.2.3"},
}

// Images lists every image of every release.
func Images() (images []string) {
	for _, release := range tags {
		for i, tag := range release {
			images = append(images, registry+"/"+parts[i]+":"+tag)
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// Asset returns a release's manifests.tar.gz or flux_X_checksums.txt, always the same bytes, and whether that exists.
func Asset(version, name string) ([]byte, bool) {
	switch number := strings.TrimPrefix(version, "v"); {
	case tags[version] == nil:
	case name == archiveName:
		return archive(version), true
	case name == "flux_"+number+"_checksums.txt":
		return fmt.Appendf(nil, "%x  flux_%s_linux_amd64.tar.gz\n%x  %s\n", sha256.Sum256([]byte(version)), number, sha256.Sum256(archive(version)), archiveName), true
	}
	return nil, false
}

func archive(version string) []byte {
	files := map[string][]fields{"rbac.yaml": roles(), "policies.yaml": policies()}
	for _, part := range parts[:len(tags[version])] {
		files[part+".yaml"] = component(version, part, "fluxcd")
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	entries := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text := asYAML(files[name]...)
		must(entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := entries.Write([]byte(text))
		must(err)
	}
	must(entries.Close())
	must(compressor.Close())
	return packed.Bytes()
}

func asYAML(objects ...fields) string {
	var documents []string
	for _, o := range objects {
		text, err := yaml.Marshal(o)
		must(err)
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}

// must is for work on values made here, which only a broken build can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
