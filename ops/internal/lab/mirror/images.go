//go:build lab

package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	indexType    = "application/vnd.oci.image.index.v1+json"
)

// imageNames are the docker.io images that the lab has. Each is a static
// busybox that waits for a signal.
var imageNames = []string{"library/busybox:1", "rancher/mirrored-pause:3.6"}

type object = map[string]any

// imageStore holds OCI images in memory, and is a read-only registry.
type imageStore struct {
	busybox object            // the first layer of every image
	blobs   map[string][]byte // by digest
	types   map[string]string // the blobs' media types
	tags    map[string]string // name:tag to the digest of a manifest or an index
}

func buildImages(busybox string) (*imageStore, error) {
	layer, err := busyboxLayer(busybox)
	if err != nil {
		return nil, err
	}
	store := &imageStore{blobs: map[string][]byte{}, types: map[string]string{}, tags: map[string]string{}}
	store.busybox = store.addLayer(layer)
	for _, name := range imageNames {
		store.addImage(name, nil)
	}
	return store, nil
}

// addImage adds an image of busybox, with more variables and layers on top.
func (s *imageStore) addImage(name string, env []string, extraLayers ...object) {
	s.tag(name, s.addPlatform("amd64", object{
		"Cmd":    []string{"sh", "-c", `trap "exit 0" TERM INT; sleep 2147483647 & wait`},
		"Env":    append([]string{"PATH=/bin"}, env...),
		"Labels": object{"name": name}, // gives each image an ID of its own
	}, extraLayers...))
}

// addPlatform adds one architecture's image, without a tag.
func (s *imageStore) addPlatform(architecture string, settings object, extraLayers ...object) object {
	layers := append([]object{s.busybox}, extraLayers...)
	var ids []any
	for _, layer := range layers {
		ids = append(ids, layer["digest"])
	}
	config := marshal(object{"architecture": architecture, "os": "linux", "rootfs": object{"type": "layers", "diff_ids": ids}, "config": settings})
	return s.addManifest(s.add("application/vnd.oci.image.config.v1+json", config), layers...)
}

func (s *imageStore) addManifest(config object, layers ...object) object {
	return s.add(manifestType, marshal(object{"schemaVersion": 2, "mediaType": manifestType, "config": config, "layers": layers}))
}

func busyboxLayer(busybox string) ([]byte, error) {
	program, err := os.ReadFile(busybox)
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(busybox, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --list: %w", busybox, err)
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	if err := addFile(archive, "bin/busybox", 0o755, program); err != nil {
		return nil, err
	}
	for _, applet := range strings.Fields(string(applets)) {
		if applet == "busybox" {
			continue
		}
		link := &tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"}
		if err := archive.WriteHeader(link); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}

// add stores a blob and returns its OCI descriptor.
func (s *imageStore) add(mediaType string, blob []byte) object {
	id := digest(blob)
	s.blobs[id], s.types[id] = blob, mediaType
	return object{"mediaType": mediaType, "digest": id, "size": len(blob)}
}

func (s *imageStore) addLayer(layer []byte) object {
	return s.add("application/vnd.oci.image.layer.v1.tar", layer)
}

func (s *imageStore) tag(name string, descriptor object) {
	s.tags[name], _ = descriptor["digest"].(string)
}

// writeArchive writes all images as a tar file in the OCI image layout.
func (s *imageStore) writeArchive(w io.Writer) error {
	var manifests []object
	for _, name := range imageNames {
		descriptor := s.add(manifestType, s.blobs[s.tags[name]])
		descriptor["annotations"] = object{"io.containerd.image.name": "docker.io/" + name}
		manifests = append(manifests, descriptor)
	}
	files := map[string][]byte{
		"oci-layout": marshal(object{"imageLayoutVersion": "1.0.0"}),
		"index.json": marshal(object{"schemaVersion": 2, "manifests": manifests}),
	}
	for id, blob := range s.blobs {
		files["blobs/"+strings.Replace(id, ":", "/", 1)] = blob
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(archive, name, 0o644, files[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ServeHTTP answers the pull requests of the OCI distribution API.
func (s *imageStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, "/v2/")
	if path == "" {
		return
	}
	if name, ok := strings.CutSuffix(path, "/tags/list"); ok {
		s.serveTags(w, r, name)
		return
	}
	_, id, _ := strings.Cut(path, "/blobs/")
	if name, reference, ok := strings.Cut(path, "/manifests/"); ok {
		id = reference
		if tagged, ok := s.tags[name+":"+reference]; ok {
			id = tagged
		}
	}
	blob, ok := s.blobs[id]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", s.types[id])
	w.Header().Set("Docker-Content-Digest", id)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(blob))
}

func (s *imageStore) serveTags(w http.ResponseWriter, r *http.Request, name string) {
	var tags []string
	for _, tagged := range slices.Sorted(maps.Keys(s.tags)) {
		if tag, ok := strings.CutPrefix(tagged, name+":"); ok {
			tags = append(tags, tag)
		}
	}
	if tags == nil {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, "tags.json", time.Time{}, bytes.NewReader(marshal(object{"name": name, "tags": tags})))
}

func addFile(archive *tar.Writer, name string, mode int64, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}

func digest(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }

func marshal(value object) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only strings, numbers, lists and maps are passed
	}
	return data
}
