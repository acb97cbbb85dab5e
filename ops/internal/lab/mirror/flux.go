//go:build lab

package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
)

// serveFluxAsset answers VERSION/FILE.
func serveFluxAsset(w http.ResponseWriter, r *http.Request) {
	asset, exists := fluxstandin.Asset(r.PathValue("version"), r.PathValue("file"))
	if !exists {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, r.PathValue("file"), time.Time{}, bytes.NewReader(asset))
}

// addFlux adds the controllers' images, around the stand-in program and this host's C library.
func (s *imageStore) addFlux(program string) error {
	const loader, library = "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6"
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for _, file := range []struct{ source, target string }{{program, "/bin/flux"}, {loader, loader}, {library, library}} {
		data, err := os.ReadFile(file.source)
		if err := errors.Join(err, addFile(archive, file.target[1:], 0o755, data)); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	layer := s.addLayer(files.Bytes())
	for _, image := range fluxstandin.Images() {
		_, name, _ := strings.Cut(image, "/")
		part, _, _ := strings.Cut(path.Base(name), ":")
		// Flux's real manifests name neither the user nor the part.
		s.tag(name, s.addPlatform("amd64", object{
			"Entrypoint": []string{"/bin/flux"},
			"Env":        []string{"PATH=/bin", fluxstandin.PartVariable + "=" + part},
			"User":       "65534",
			"Labels":     object{"name": name},
		}, layer))
	}
	return nil
}
