package awx

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

// eachImage works on all images at once, and returns the findings in the images' order.
func (c *Check) eachImage(work func(*image, *finding.List) error) (findings finding.List, failures map[*image]error) {
	found, errs := make([]finding.List, len(c.images)), make([]error, len(c.images))
	var all sync.WaitGroup
	for n, i := range c.images {
		all.Go(func() { errs[n] = work(i, &found[n]) })
	}
	all.Wait()
	failures = map[*image]error{}
	for n, i := range c.images {
		if errs[n] != nil {
			failures[i] = errs[n]
		}
	}
	return slices.Concat(found...), failures
}

// LookUp asks the registries about every image. platforms are those that each must cover.
func (c *Check) LookUp(ctx context.Context, client *registry.Client, platforms []string) {
	findings, failures := c.eachImage(func(i *image, findings *finding.List) error {
		if i.effective().Repository == "" {
			return nil
		}
		if i.origin == byApp { // the app's row has the findings
			findings = &finding.List{}
		}
		return i.lookUp(ctx, client, platforms, findings)
	})
	c.findings = append(c.findings, findings...)
	c.reportFailures(failures, "; or check with --offline", &c.findings)
}

func withDigest(ref registry.Ref, digest string) registry.Ref {
	ref.Digest = digest
	return ref
}

func (i *image) lookUp(ctx context.Context, client *registry.Client, platforms []string, findings *finding.List) error {
	ref := i.effective()
	var tagged registry.Manifest
	var asking sync.WaitGroup
	if ref.Digest != "" && ref.Tag != "" { // a pin needs no tag, so trouble with that is no fault
		asking.Go(func() { tagged, _ = client.Head(ctx, withDigest(ref, "")) })
	}
	manifest, err := client.Head(ctx, ref)
	if asking.Wait(); ref.Digest == "" {
		tagged = manifest
	}
	if i.Lookup, i.TagDigest = string(registry.StateOf(err)), tagged.Digest; err != nil {
		return err
	}
	switch i.Moved = tagged.Digest != "" && tagged.Digest != manifest.Digest; {
	case i.Moved && tagged.Index && !manifest.Index:
		i.add(findings, report.Warning, "single-platform", "is pinned to one platform's manifest, while its tag has an index for several").
			Fix("pin the index, %s, as `k3deck awx pin --update` does", tagged.Digest)
	case i.Moved:
		i.add(findings, report.Note, "tag-moved", "stays at %s, while the tag %s has moved to %s", short(ref.Digest), ref.Tag, short(tagged.Digest)).
			Fix("`k3deck awx pin --update` follows it")
	}
	return i.checkPlatforms(ctx, client, withDigest(ref, manifest.Digest), platforms, findings)
}

// checkPlatforms costs a GET, which Docker Hub counts as a pull, so it asks only where there are nodes.
func (i *image) checkPlatforms(ctx context.Context, client *registry.Client, ref registry.Ref, needed []string, findings *finding.List) (err error) {
	if len(needed) == 0 {
		return nil
	}
	if i.Platforms, err = client.Platforms(ctx, ref); err != nil {
		i.add(findings, report.Warning, "platform-unknown", "exists, but its platforms cannot be read: %v", err)
		return nil
	}
	if missing := slices.DeleteFunc(slices.Clone(needed), func(p string) bool { return slices.Contains(i.Platforms, p) }); len(missing) > 0 {
		i.add(findings, report.Warning, "platform-missing", "%s covers %s, so it cannot run on a node with %s", short(ref.String()), strings.Join(i.Platforms, ", "), strings.Join(missing, ", ")).
			Fix("pin an index that has every platform, or keep its pods off those nodes with a node selector")
	}
	return nil
}

// reportFailures says a registry's own trouble once, however many images it has.
func (c *Check) reportFailures(failures map[*image]error, otherwise string, findings *finding.List) {
	said := map[string]bool{}
	for _, i := range c.images {
		err, ref := failures[i], i.asked()
		if err == nil || i.origin == byApp {
			continue
		}
		state := registry.StateOf(err)
		key := string(state) + ref.Registry()
		switch {
		case state == registry.Gone && ref.Repository == deadProxy: // said already
		case state == registry.Gone && ref.Digest != "":
			i.add(findings, report.Error, "image-gone", "%s is gone from its registry, so a node that lacks it cannot start the pod", short(ref.String())).
				Fix("`k3deck awx pin --update` pins what the tag names now; registries collect what no tag names, so prefer a tag that stays")
		case state == registry.Gone:
			i.add(findings, report.Error, "image-gone", "%s is gone from its registry, or was never there", ref).Fix("check the name and the tag")
		case state == registry.Denied:
			i.add(findings, report.Error, "registry-denied", "%s: %v", short(ref.String()), err).Fix("check the name, and log in with `docker login %s`%s", ref.Registry(), otherwise)
		case said[key]:
		case state == registry.RateLimited:
			findings.Add(report.Error, "registry-rate-limited", "", "%s limits the rate of requests: %v", ref.Registry(), err).Fix("try later, or log in with `docker login %s`%s", ref.Registry(), otherwise)
		default:
			findings.Add(report.Error, "registry-unreachable", "", "%s is unreachable: %v", ref.Registry(), err).Fix("check the network and HTTPS_PROXY, or name a mirror in k3s_registries or --registries%s", otherwise)
		}
		said[key] = true
	}
}

// asked is the reference that the registry was asked about.
func (i *image) asked() registry.Ref {
	if i.pinned.Repository != "" {
		return i.pinned
	}
	return i.effective()
}
