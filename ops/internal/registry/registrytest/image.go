package registrytest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image describes an image with no layers. Equal images have equal digests.
type Image struct {
	// Platforms, such as linux/arm64/v8, make an OCI index with an attestation.
	// Without any it is a single Docker manifest for linux/amd64.
	Platforms []string
	// Env is NAME=VALUE lines.
	Env []string
}

// Part is an index, a manifest or a config.
type Part struct {
	MediaType types.MediaType
	Digest    string
	Body      []byte
}

// IsManifest is false for a blob.
func (p Part) IsManifest() bool { return p.MediaType.IsIndex() || p.MediaType.IsImage() }

type object = map[string]any

// Parts lists the image's content in the order of a push, so the top-level manifest is last.
func (i Image) Parts() []Part {
	if len(i.Platforms) == 0 {
		return i.single(object{"os": "linux", "architecture": "amd64"}, types.DockerConfigJSON, types.DockerManifestSchema2)
	}
	var parts []Part
	var children []object
	for _, name := range append([]string{"unknown/unknown"}, i.Platforms...) {
		system, rest, _ := strings.Cut(name, "/")
		architecture, variant, _ := strings.Cut(rest, "/")
		platform := object{"os": system, "architecture": architecture, "variant": variant}
		content := i
		if system != "linux" {
			content.Env = nil
		}
		parts = append(parts, content.single(platform, types.OCIConfigJSON, types.OCIManifestSchema1)...)
		child := parts[len(parts)-1].descriptor()
		child["platform"] = platform
		children = append(children, child)
	}
	return append(parts, newPart(types.OCIImageIndex, object{"schemaVersion": 2, "mediaType": types.OCIImageIndex, "manifests": children}))
}

func (i Image) single(platform object, configType, manifestType types.MediaType) []Part {
	config := newPart(configType, object{
		"os": platform["os"], "architecture": platform["architecture"], "variant": platform["variant"],
		"config": object{"Env": i.Env}, "rootfs": object{"type": "layers", "diff_ids": []string{}},
	})
	manifest := newPart(manifestType, object{"schemaVersion": 2, "mediaType": manifestType, "config": config.descriptor(), "layers": []object{}})
	return []Part{config, manifest}
}

func newPart(mediaType types.MediaType, content object) Part {
	body, err := json.Marshal(content)
	if err != nil {
		panic(err)
	}
	return Part{mediaType, fmt.Sprintf("sha256:%x", sha256.Sum256(body)), body}
}

func (p Part) descriptor() object {
	return object{"mediaType": p.MediaType, "digest": p.Digest, "size": len(p.Body)}
}
