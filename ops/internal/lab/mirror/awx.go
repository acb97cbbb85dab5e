//go:build lab

package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

// serveOperatorSource answers OPERATOR/VERSION.tar.gz.
func serveOperatorSource(w http.ResponseWriter, r *http.Request) {
	version, isArchive := strings.CutSuffix(r.PathValue("file"), ".tar.gz")
	archive, exists := awxstandin.Archive(r.PathValue("operator"), version)
	if !isArchive || !exists {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, r.PathValue("file"), time.Time{}, bytes.NewReader(archive))
}

// addAWX adds the operators' images and that of the chart basics, around the stand-in program.
func (s *imageStore) addAWX(program string) error {
	data, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := errors.Join(addFile(archive, "bin/awx", 0o755, data), archive.Close()); err != nil {
		return err
	}
	layer := s.addLayer(files.Bytes())
	for _, image := range append(awxstandin.Images(), awxstandin.Image{Repository: "docker.io/lab/basics", Tags: []string{"1"}}) {
		_, name, _ := strings.Cut(image.Repository, "/")
		settings := object{
			"Entrypoint": []string{"/bin/awx"},
			"Env":        append([]string{"PATH=/bin"}, image.Env...),
			"Labels":     object{"name": name + ":" + image.Tags[0]}, // gives each image a digest of its own
		}
		if strings.HasSuffix(name, "-operator") || strings.HasSuffix(name, "-proxy") {
			settings["User"] = "1001" // the real operator's pod refuses root
		}
		index := s.addIndex(settings, layer)
		for _, tag := range image.Tags {
			s.tag(name+":"+tag, index)
		}
	}
	return nil
}

// addIndex adds an image for two platforms. Both have the same files, and only amd64 is ever run.
func (s *imageStore) addIndex(settings, layer object) object {
	var manifests []object
	for _, architecture := range []string{"amd64", "arm64"} {
		manifest := s.addPlatform(architecture, settings, layer)
		manifest["platform"] = object{"os": "linux", "architecture": architecture}
		manifests = append(manifests, manifest)
	}
	return s.add(indexType, marshal(object{"schemaVersion": 2, "mediaType": indexType, "manifests": manifests}))
}
