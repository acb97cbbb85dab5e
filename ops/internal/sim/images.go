package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

const (
	indexType    = "application/vnd.oci.image.index.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.oci.image.config.v1+json"
)

// Image is what can be pushed to a simulated registry.
type Image struct {
	// Env is that of its config, as NAME=VALUE.
	Env []string
	// Platforms is linux/amd64 and linux/arm64 if empty. With only one, the image has no index.
	Platforms []string
}

// reference is an image's name, with its repository in full. It is parsed here
// on purpose, and not by the product's parser, so that each checks the other.
type reference struct{ repository, tag, digest string }

var referencePattern = regexp.MustCompile(`^((?:[\w.-]+(?::\d+)?/)?[a-z0-9]+(?:[._/-]+[a-z0-9]+)*)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]+))?$`)

func parseReference(text string) (ref reference, valid bool) {
	parts := referencePattern.FindStringSubmatch(text)
	if parts == nil || parts[3] != "" && len(parts[3]) != len("sha256:")+64 {
		return ref, false
	}
	host, path, nested := strings.Cut(parts[1], "/")
	if !nested || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, path = "docker.io", parts[1]
	}
	if host == "docker.io" && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return reference{host + "/" + path, cmp.Or(parts[2], "latest"), parts[3]}, true
}

func mustParseReference(text string) reference {
	ref, valid := parseReference(text)
	if !valid {
		panic("not an image reference: " + text)
	}
	return ref
}

// repository holds documents and images by digest, and digests by tag.
type repository struct {
	documents map[string]document
	images    map[string]Image
	tags      map[string]string
}

type document struct{ mediaType, text string }

// repositories is every registry's, by full name. They are filled at the first use.
func (f *Fleet) repositories() map[string]*repository {
	if f.registry.repositories == nil {
		f.registry.repositories = map[string]*repository{}
		for _, image := range awxstandin.Images() {
			f.push(image.Repository, Image{Env: image.Env}, image.Tags...)
		}
	}
	return f.registry.repositories
}

func (r *repository) add(mediaType string, content map[string]any) (descriptor map[string]any) {
	text := string(must(json.Marshal(content)))
	digest := "sha256:" + checksum(text)
	r.documents[digest] = document{mediaType, text}
	return map[string]any{"mediaType": mediaType, "digest": digest, "size": len(text)}
}

// push makes a new build, with a digest of its own.
func (f *Fleet) push(name string, image Image, tags ...string) (digest string) {
	r := f.repositories()[name]
	if r == nil {
		r = &repository{map[string]document{}, map[string]Image{}, map[string]string{}}
		f.registry.repositories[name] = r
	}
	if len(image.Platforms) == 0 {
		image.Platforms = []string{"linux/amd64", "linux/arm64"}
	}
	var manifests []map[string]any
	for _, platform := range image.Platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		config := r.add(configType, map[string]any{"os": system, "architecture": architecture, "config": map[string]any{"Env": image.Env},
			"history": []any{map[string]any{"comment": name + ":" + tags[0], "build": f.registry.builds[name+":"+tags[0]]}}})
		manifest := r.add(manifestType, map[string]any{"schemaVersion": 2, "mediaType": manifestType, "config": config, "layers": []any{}})
		manifest["platform"] = map[string]any{"os": system, "architecture": architecture}
		manifests, digest = append(manifests, manifest), manifest["digest"].(string)
		r.images[digest] = Image{image.Env, []string{platform}}
	}
	if len(manifests) > 1 {
		digest = r.add(indexType, map[string]any{"schemaVersion": 2, "mediaType": indexType, "manifests": manifests})["digest"].(string)
		r.images[digest] = image
	}
	for _, tag := range tags {
		r.tags[tag] = digest
		f.registry.builds[name+":"+tag]++
	}
	return digest
}

// find goes by the digest if there is one, and then never looks at the tag.
func (f *Fleet) find(ref reference) (digest string, image Image, found bool) {
	if r := f.repositories()[ref.repository]; r != nil {
		digest = cmp.Or(ref.digest, r.tags[ref.tag])
		image, found = r.images[digest]
	}
	return digest, image, found
}

// changeImages lets the kubelets try again afterwards.
func (f *Fleet) changeImages(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	for _, c := range f.clusters {
		c.reconcile()
	}
}

// PushImage puts a new image under a name and tag, on any registry, and returns its digest.
func (f *Fleet) PushImage(name string, image Image) (digest string) {
	ref := mustParseReference(name)
	f.changeImages(func() { digest = f.push(ref.repository, image, ref.tag) })
	return digest
}

// MoveTag builds a tag's image again, and returns the new digest. The old one can still be pulled.
func (f *Fleet) MoveTag(name string) (digest string) {
	ref := mustParseReference(name)
	f.changeImages(func() {
		_, image, _ := f.find(ref)
		digest = f.push(ref.repository, image, ref.tag)
	})
	return digest
}

// RemoveImage deletes an image, named by tag or digest, with all its tags. Nodes keep what they have pulled.
func (f *Fleet) RemoveImage(name string) {
	ref := mustParseReference(name)
	f.changeImages(func() {
		if digest, _, found := f.find(ref); found {
			r := f.repositories()[ref.repository]
			delete(r.documents, digest)
			delete(r.images, digest)
			maps.DeleteFunc(r.tags, func(_, tagged string) bool { return tagged == digest })
		}
	})
}

// ImageDigest is what a name resolves to now, or "".
func (f *Fleet) ImageDigest(name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if digest, _, found := f.find(mustParseReference(name)); found {
		return digest
	}
	return ""
}

// pulled is an image on a node.
type pulled struct {
	// id is as in a pod's status.
	id  string
	env []string
}

func (p pulled) getenv(name string) string {
	for _, line := range p.env {
		if value, found := strings.CutPrefix(line, name+"="); found {
			return value
		}
	}
	return ""
}

// pullFailure is why a container waits.
type pullFailure struct{ reason, cause string }

// pull uses the node's own copy unless it must always ask.
func (h *Host) pull(name string, always bool) (pulled, *pullFailure) {
	if image, has := h.images[name]; has && !always {
		return image, nil
	}
	ref, valid := parseReference(name)
	if !valid {
		return pulled{}, &pullFailure{"InvalidImageName", "invalid reference format"}
	}
	digest, image, found := h.fleet.find(ref)
	switch {
	case !found:
		return pulled{}, &pullFailure{"ImagePullBackOff", "not found"}
	case !slices.Contains(image.Platforms, "linux/"+machines[h.hardware.Machine]):
		return pulled{}, &pullFailure{"ImagePullBackOff", "no match for platform in manifest"}
	}
	h.images[name] = pulled{ref.repository + "@" + digest, image.Env}
	return h.images[name], nil
}

// PulledImages lists the images that the host has from the simulated registries, as pods named them.
func (h *Host) PulledImages() (names []string) {
	h.locked(func() { names = slices.Sorted(maps.Keys(h.images)) })
	return names
}
