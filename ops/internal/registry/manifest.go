package registry

import (
	"context"
	"crypto"
	_ "crypto/sha256" // Makes crypto.SHA256 available.
	_ "crypto/sha512" // Likewise SHA384 and SHA512.
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	manifests = "manifests"
	blobs     = "blobs"

	acceptedTypes = string(types.OCIImageIndex + ", " + types.DockerManifestList + ", " +
		types.OCIManifestSchema1 + ", " + types.DockerManifestSchema2 + ", */*")
)

var algorithms = map[string]crypto.Hash{"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}

// head asks one source. It avoids a GET, which Docker Hub counts as a pull.
func (c *Client) head(ctx context.Context, from source, ref Ref) (Manifest, error) {
	got, err := c.ask(ctx, http.MethodHead, from, manifests, ref.version())
	if err != nil {
		return Manifest{}, err
	}
	digest, kind := got.header.Get("Docker-Content-Digest"), types.MediaType(got.mediaType())
	if got.status == http.StatusOK && checkDigest(digest) == nil && (ref.Digest == "" || digest == ref.Digest) && (kind.IsIndex() || kind.IsImage()) {
		return Manifest{Digest: digest, Index: kind.IsIndex()}, nil
	}
	doc, err := c.download(ctx, from, manifests, ref.version())
	if err != nil {
		return Manifest{}, err
	}
	// Platforms and Env then need not fetch it again.
	_, _ = c.documents.get(ctx, from.documentKey(manifests, doc.digest), func() (*document, error) { return doc, nil })
	return Manifest{Digest: doc.digest, Index: doc.isIndex()}, nil
}

// download gets a manifest or a config by tag or digest, and checks it against the digest.
func (c *Client) download(ctx context.Context, from source, kind, version string) (*document, error) {
	got, err := c.ask(ctx, http.MethodGet, from, kind, version)
	if err != nil {
		return nil, err
	}
	doc := &document{}
	if err := json.Unmarshal(got.body, doc); err != nil || kind == manifests && !doc.isManifest() {
		return nil, fail(Unreachable, "%s sent something that is not an image", from.label())
	}
	algorithm, _, byDigest := strings.Cut(version, ":")
	if !byDigest {
		algorithm = "sha256"
	}
	hash := algorithms[algorithm].New()
	hash.Write(got.body)
	doc.digest = fmt.Sprintf("%s:%x", algorithm, hash.Sum(nil))
	if byDigest && doc.digest != version {
		return nil, fail(Unreachable, "%s sent content that does not match its digest", from.label())
	}
	return doc, nil
}

// ask sends one request about a repository, logging in as needed. Without an
// error the status is 200, or the method is HEAD and only a GET can tell more.
func (c *Client) ask(ctx context.Context, method string, from source, kind, version string) (answer, error) {
	h, err := c.connect(ctx, from.endpoint)
	if err != nil {
		return answer{}, err
	}
	address := h.url
	address.Path += "/" + from.repository + "/" + kind + "/" + version
	if from.name != from.registry {
		address.RawQuery = url.Values{"ns": {from.registry}}.Encode()
	}
	granted, err := c.authorize(ctx, h, from.repository, h.challenge)
	if err != nil {
		return answer{}, err
	}
	got, err := h.send(ctx, method, &address, granted.authorization)
	// Some registries let anyone ping, and ask for credentials only now.
	if challenge := h.challengeIn(got); h.challenge == nil && challenge != nil && got.from == address.Host {
		if granted, err = c.authorize(ctx, h, from.repository, challenge); err == nil && granted.authorization != "" {
			got, err = h.send(ctx, method, &address, granted.authorization)
		}
	}
	if err == nil && got.status == http.StatusUnauthorized && granted.optional {
		got, err = h.send(ctx, method, &address, "")
	}
	if err != nil {
		return answer{}, err
	}
	return got, h.judge(got, method, version, granted)
}

func (h *host) judge(got answer, method, version string, granted grant) error {
	headRefused := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	switch {
	case got.status == http.StatusOK, method == http.MethodHead && slices.Contains(headRefused, got.status):
		return nil
	case got.status == http.StatusUnauthorized, got.status == http.StatusForbidden:
		return h.denied(granted.story)
	case got.status != http.StatusNotFound:
		return refusal(h.label(), got.status, got.header)
	case h.meansGone(got) && strings.Contains(version, ":"):
		return fail(Gone, "%s does not have this digest", h.label())
	case h.meansGone(got):
		return fail(Gone, "%s does not have the tag %s", h.label(), version)
	case method == http.MethodHead:
		return nil
	}
	return h.notARegistry()
}

// meansGone tells a registry's 404 from that of a web server or a proxy.
func (h *host) meansGone(got answer) bool {
	var body transport.Error
	return got.header.Get(apiVersionHeader) != "" ||
		h.isRegistry && (got.mediaType() == "application/json" || got.mediaType() == "") ||
		json.Unmarshal(got.body, &body) == nil && saysUnknown(body.Errors)
}

func saysUnknown(errors []transport.Diagnostic) bool {
	return slices.ContainsFunc(errors, func(e transport.Diagnostic) bool {
		return e.Code == transport.ManifestUnknownErrorCode || e.Code == transport.NameUnknownErrorCode || e.Code == transport.BlobUnknownErrorCode
	})
}

func (a answer) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(a.header.Get("Content-Type"))
	return mediaType
}
