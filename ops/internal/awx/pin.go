package awx

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

// pinning decides the digest of each image. Unless update is set it changes nothing that runs:
// a digest that is declared wins, then the cluster's, then the one that the pods run, and last the tag's.
type pinning struct {
	client    *registry.Client
	platforms []string
	update    bool
	// applying trusts what the cluster has already, so that a settled plan asks no registry.
	applying bool
}

// decide sets each image's pinned. If the findings have an error, none may be used.
func (p pinning) decide(ctx context.Context, c *Check) finding.List {
	findings, failures := c.eachImage(func(i *image, findings *finding.List) error {
		if i.invalid || i.Image == "" || i.origin >= byApp || !p.applying && !i.pinnable(findings) {
			return nil
		}
		if err := p.pin(ctx, i, findings); err != nil {
			return err
		}
		if i.Role == roleApp {
			i.guardVersion(findings)
		}
		if i.Role == rolePostgres || i.Role == roleBackup {
			p.guardPostgres(ctx, i, findings)
		}
		return nil
	})
	c.reportFailures(failures, "", &findings)
	for i := range failures {
		i.pinned = registry.Ref{}
	}
	return findings
}

// pinnable reports what has to be left as it is.
func (i *image) pinnable(findings *finding.List) bool {
	switch {
	case (i.operator.assumed || i.operator.partlyRead) && i.origin == byDefault: // said once, for the object
	case i.own != nil && i.own.write == nil && i.declared.Digest == "":
		if !i.operator.assumed && !i.operator.partlyRead {
			i.add(findings, report.Warning, "not-pinned", "is left, as this chart has no value for it").Fix("use the awx-operator chart 3.1.0 or newer")
		}
	case i.Role == roleOperator && i.onLatest() && !exactVersion.MatchString(i.operator.release().version):
		i.add(findings, report.Warning, "not-pinned", "is left, as a digest of latest would hide which release it is").Fix("give it a version's tag, and pin again")
	default:
		return i.own == nil || i.own.write != nil
	}
	return false
}

// target is the declared reference, with the two faults mended that have only one cure.
func (i *image) target() registry.Ref {
	ref := i.declared
	switch {
	case ref.Repository == deadProxy:
		return registry.Ref{Repository: liveProxy, Tag: cmp.Or(ref.Tag, "v0.15.0")}
	case i.Role == roleOperator && i.onLatest():
		ref.Tag = cmp.Or(i.operator.release().version, "latest")
	case ref.Tag == "" && ref.Digest == "":
		ref.Tag = "latest"
	}
	return ref
}

func (p pinning) pin(ctx context.Context, i *image, findings *finding.List) error {
	i.pinned = i.target()
	var inCluster registry.Ref
	if i.inCluster != nil {
		inCluster = i.inCluster.declared
	}
	switch {
	case p.update && i.pinned.Tag == "":
		i.add(findings, report.Note, "not-pinned", "has a digest and no tag, so there is nothing to follow").Fix("write TAG@DIGEST")
		return nil
	case p.update:
		i.pinned.Digest = ""
	case i.pinned.Digest == "" && sameTag(i.pinned, inCluster):
		if i.pinned.Digest = inCluster.Digest; inCluster.Digest == "" {
			i.pinned.Digest = p.runningDigest(ctx, i)
		}
	case i.pinned.Digest != "" && !p.applying:
		return nil
	}
	if p.applying && i.pinned.Digest != "" && sameImage(i.pinned.String(), inCluster.String()) {
		return nil
	}
	if p.applying && i.declared.Digest != "" && i.declared.Digest == inCluster.Digest && i.declared.Tag != "" && i.declared.Tag != inCluster.Tag {
		if tagged, err := p.client.Head(ctx, withDigest(i.pinned, "")); err == nil && tagged.Digest != i.pinned.Digest {
			i.add(findings, report.Error, "stale-digest", "has the new tag %s and the digest that runs now, and a node goes by the digest alone", i.declared.Tag).
				Fix("remove the digest, or run `k3deck awx pin --update`")
		}
	}
	manifest, err := p.client.Head(ctx, i.pinned)
	if err != nil && i.declared.Digest != "" && p.applying && registry.StateOf(err) != registry.Gone {
		// The nodes may have a way or a login that this machine lacks.
		i.add(findings, report.Warning, "pin-unchecked", "is pinned in the inventory, but could not be looked up: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	i.pinned.Digest = manifest.Digest
	return i.checkPlatforms(ctx, p.client, i.pinned, p.platforms, findings)
}

// awxVersion matches the start of a tag that has AWX's own numbering, which a custom build need not.
var awxVersion = regexp.MustCompile(`^[2-9]\d\.\d+\.\d+`)

// guardVersion refuses an application that is older than the cluster's database.
func (i *image) guardVersion(findings *finding.List) {
	if i.inCluster == nil || i.inCluster.declared.Tag == i.pinned.Tag {
		return
	}
	running := awxVersion.FindString(cmp.Or(i.inCluster.object.version, i.inCluster.declared.Tag))
	if older(awxVersion.FindString(i.pinned.Tag), running) {
		i.add(findings, report.Error, "awx-downgrade", "%s is older than the %s that has migrated the database, and AWX cannot go back", i.pinned.Tag, running).
			Fix("keep the version, or restore an AWXBackup into a new instance")
	}
}

// runningDigest is what all its pods run, if that can still be pulled, on every platform that the tag has. Otherwise it is empty.
func (p pinning) runningDigest(ctx context.Context, i *image) string {
	live := i.inCluster
	if len(live.RunningDigests) != 1 || slices.ContainsFunc(live.Running, func(image string) bool { return !sameImage(image, live.Image) }) {
		return ""
	}
	digest := live.RunningDigests[0]
	running, err := p.client.Head(ctx, withDigest(i.pinned, digest))
	if registry.StateOf(err) == registry.Gone {
		return ""
	}
	if err == nil && !running.Index {
		if tagged, _ := p.client.Head(ctx, i.pinned); tagged.Index {
			return ""
		}
	}
	return digest // any other failure comes up again, and is reported then
}

// changes reports a pin that differs from what the user wrote.
func (i *image) changes() bool {
	return i.pinned.Repository != "" && (i.pinned != i.declared || i.object != nil && slices.Contains(i.object.kept, i.rule.field))
}

// field is a text that a spec is to have.
type field struct{ key, text string }

// fields spells a reference in the form that is valid for the rule. A pair takes the digest in its version.
func (r rule) fields(ref registry.Ref) []field {
	switch {
	case r.version == "":
		return []field{{r.field, ref.String()}}
	case ref.Tag == "": // the operator's colon has to be the digest's own
		algorithm, hex, _ := strings.Cut(ref.Digest, ":")
		return []field{{r.field, ref.Repository + "@" + algorithm}, {r.version, hex}}
	}
	return []field{{r.field, ref.Repository}, {r.version, versionOf(ref)}}
}

// putInto sets a reference in a spec that belongs to the caller.
func (i *image) putInto(spec map[string]any, ref registry.Ref) {
	if i.Role != roleJob {
		for _, f := range i.rule.fields(ref) {
			spec[f.key] = f.text
		}
		return
	}
	list, _ := spec[jobRule.field].([]any)
	list = slices.Clone(list)
	if i.index >= len(list) {
		list = append(list, nil)
	}
	list[min(i.index, len(list)-1)] = map[string]any{"name": i.Name, "image": ref.String()}
	spec[jobRule.field] = list
}
