package registry

import (
	"context"
	"slices"
	"strings"
)

// document is what we read of an index, an image's manifest or its config.
type document struct {
	digest string

	SchemaVersion int
	Manifests     []struct {
		Digest   string
		Platform platform
	}
	Config struct {
		Digest string   // In a manifest.
		Env    []string // In a config.
	}
	platform // In a config.
}

type platform struct{ OS, Architecture string }

func (d *document) isIndex() bool { return d.Manifests != nil }

func (d *document) isManifest() bool {
	return d.SchemaVersion == 2 && (d.isIndex() || d.Config.Digest != "")
}

// image is one platform's manifest.
type image struct {
	digest string
	platform
}

// Platforms lists what an image runs on, sorted, such as linux/amd64. It leaves
// out variants and attestations.
func (c *Client) Platforms(ctx context.Context, ref Ref) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	images, err := c.images(ctx, found.source, found.Digest, map[string]bool{})
	var platforms []string
	for _, one := range images {
		platforms = append(platforms, shortLine(one.OS+"/"+one.Architecture))
	}
	slices.Sort(platforms)
	return slices.Compact(platforms), err
}

// Env is the environment in the config of an image's first Linux platform.
func (c *Client) Env(ctx context.Context, ref Ref) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	images, err := c.images(ctx, found.source, found.Digest, map[string]bool{})
	if err != nil {
		return nil, err
	}
	linux := slices.IndexFunc(images, func(one image) bool { return one.OS == "linux" })
	if linux < 0 {
		return nil, fail(Gone, "%s does not have this image for Linux", found.source.label())
	}
	config, err := c.config(ctx, found.source, images[linux].digest)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, line := range config.Config.Env {
		key, value, _ := strings.Cut(line, "=")
		env[key] = value
	}
	return env, nil
}

// images lists what can run under a manifest, in the index's order.
func (c *Client) images(ctx context.Context, from source, digest string, seen map[string]bool) ([]image, error) {
	if seen[digest] {
		return nil, nil
	}
	seen[digest] = true
	doc, err := c.document(ctx, from, manifests, digest)
	if err != nil {
		return nil, err
	}
	var images []image
	if !doc.isIndex() {
		config, err := c.config(ctx, from, digest)
		if err != nil {
			return nil, err
		}
		images = append(images, image{digest, config.platform})
	}
	for _, child := range doc.Manifests {
		if child.Platform.OS != "" {
			images = append(images, image{child.Digest, child.Platform})
			continue
		}
		// An index need not state platforms, and may hold another index.
		nested, err := c.images(ctx, from, child.Digest, seen)
		if err != nil {
			return nil, err
		}
		images = append(images, nested...)
	}
	// Attestations have the platform unknown/unknown.
	return slices.DeleteFunc(images, func(one image) bool { return one.OS == "" || one.OS == "unknown" }), nil
}

func (c *Client) config(ctx context.Context, from source, manifestDigest string) (*document, error) {
	manifest, err := c.document(ctx, from, manifests, manifestDigest)
	if err != nil {
		return nil, err
	}
	return c.document(ctx, from, blobs, manifest.Config.Digest)
}

func (c *Client) document(ctx context.Context, from source, kind, digest string) (*document, error) {
	if checkDigest(digest) != nil {
		return nil, fail(Unreachable, "%s sent a manifest with a malformed digest", from.label())
	}
	doc, err := c.documents.get(ctx, from.documentKey(kind, digest), func() (*document, error) {
		return c.download(ctx, from, kind, digest)
	})
	if err != nil {
		return nil, unreachable(from.label(), err)
	}
	return doc, nil
}

func (s source) documentKey(kind, digest string) string {
	return strings.Join([]string{s.url.String(), s.registry, s.repository, kind, digest}, " ")
}
