// Package registry asks container registries about images, the way a k3s node
// would: mirrors first, then the registry in the image's name. It only reads.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const lookupTimeout = 15 * time.Second

// Client remembers what it has found for good, so that a plan and its run see
// the same digest. It is safe for concurrent use. Do not copy it or change its
// fields after the first lookup.
type Client struct {
	// Transport may be nil. The TLS settings of Mirrors apply only if it is nil
	// or an *http.Transport.
	Transport http.RoundTripper
	// Anonymous reads no Docker credentials. Those in Mirrors are still used.
	Anonymous bool
	Mirrors   Mirrors

	hosts     memo[*host]
	logins    memo[login]
	grants    memo[grant]
	locations memo[location]
	documents memo[*document]
}

// Manifest is the top-level manifest of an image.
type Manifest struct {
	Digest string
	// Index is true for a list of platforms' manifests.
	Index bool
}

// location is a manifest and the source that has it.
type location struct {
	Manifest
	source source
}

// Head finds an image by its digest if it has one, else its tag, else latest.
func (c *Client) Head(ctx context.Context, ref Ref) (Manifest, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := c.locate(ctx, ref)
	return found.Manifest, err
}

func (c *Client) locate(ctx context.Context, ref Ref) (location, error) {
	// A Ref may have been put together by hand, and its parts go into URLs.
	ref, err := Parse(ref.String())
	if err != nil {
		return location{}, fmt.Errorf("not an image reference: %w", err)
	}
	registry, path := ref.split()
	found, err := c.locations.get(ctx, registry+"/"+path+"@"+ref.version(), func() (location, error) {
		return c.search(ctx, ref)
	})
	if err != nil {
		return location{}, unreachable(registry, err)
	}
	return found, nil
}

func (c *Client) search(ctx context.Context, ref Ref) (location, error) {
	var failures []error
	sources := c.Mirrors.sources(ref)
	for i, from := range sources {
		deadline, _ := ctx.Deadline()
		patience := time.Until(deadline)
		if i < len(sources)-1 {
			// A silent mirror must leave time for those after it.
			patience = patience * 2 / 3
		}
		sourceCtx, cancel := context.WithTimeout(ctx, patience)
		manifest, err := c.head(sourceCtx, from, ref)
		cancel()
		if err == nil {
			return location{manifest, from}, nil
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return location{}, ctx.Err()
		}
		failures = append(failures, unreachable(from.label(), err))
	}
	return location{}, mostTelling(failures)
}

// mostTelling prefers the registry's answer, which is the last, to a mirror's.
func mostTelling(failures []error) error {
	answered := func(err error) bool { return StateOf(err) != Unreachable }
	last := failures[len(failures)-1]
	if answered(last) || len(failures) == 1 {
		return last
	}
	mirror := failures[max(0, slices.IndexFunc(failures, answered))]
	return &failure{state: StateOf(mirror), text: mirror.Error() + "; " + last.Error(), cause: mirror}
}
