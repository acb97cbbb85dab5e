package awx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

// Check is every image of a Setup, with what is wrong.
type Check struct {
	setup    *Setup
	images   []*image
	findings finding.List
	// live is nil unless a cluster was read.
	live *Live
}

// Evaluate applies the operators' rules. It makes no connection.
func Evaluate(setup *Setup) *Check {
	c := &Check{setup: setup, findings: slices.Clone(setup.findings)}
	for _, o := range setup.objects {
		images := o.images(&c.findings)
		c.images = append(c.images, images...)
		o.checkOperator(images, &c.findings)
		checkPostgresMajor(first(images, func(i *image) bool { return i.Role == rolePostgres }), &c.findings)
	}
	for _, o := range setup.operators {
		c.images = append(c.images, o.images(&c.findings)...)
	}
	return c
}

func (o *operator) images(findings *finding.List) (images []*image) {
	for _, role := range []string{roleOperator, roleProxy} {
		own, containers := o.manager, "the manager, in the operator's pod"
		if role == roleProxy {
			own, containers = o.proxy, proxyContainer+", in the operator's pod"
		}
		if own == nil {
			continue
		}
		i := &image{AWXImage: report.AWXImage{Role: role, Instance: o.namespace, Containers: containers}, own: own, operator: o}
		switch err := i.set(own.text, own.source, cmp.Or(own.at, o.at), bySpec); {
		case err != nil:
			i.add(findings, report.Error, "invalid-reference", "is %q, which is invalid: %v", i.Image, err).Fix("write REPOSITORY:TAG, or REPOSITORY:TAG@sha256:DIGEST")
		case own.text == "":
			i.origin = byDefault
			i.add(findings, report.Warning, "unknown-defaults", "of %s is not known", o.base).Fix("name it yourself; k3deck knows %s", knownReleases)
		case i.declared.Repository == deadProxy:
			i.add(findings, report.Error, "proxy-gone", "%s has been gone since March 2026, so a new operator pod never becomes ready", i.Image).
				Fix("use %s:%s, as `k3deck awx pin` does", liveProxy, i.declared.Tag)
		case role == roleOperator && i.onLatest():
			o.reportLatest(i, findings)
		case role == roleOperator:
			o.checkBase(i, findings)
		}
		images = append(images, i)
	}
	for _, r := range []release{o.base, o.release()} {
		if r.neverReleased() {
			findings.Add(report.Error, "wrong-operator", "", "ansible/awx-operator has no release %s: it is frozen at %s, and that number is the fork's", r.version, projects[ansible].newest).
				At(o.at).Fix("%s", useTheFork)
			break
		}
	}
	return images
}

func (i *image) onLatest() bool {
	return i.declared.Digest == "" && (i.declared.Tag == "" || i.declared.Tag == "latest")
}

func (o *operator) reportLatest(i *image, findings *finding.List) {
	added := i.add(findings, report.Error, "operator-latest", "is on latest, so the next pod may bring another operator, which then upgrades AWX unasked")
	version := o.release().version
	if !exactVersion.MatchString(version) {
		added.Fix("give it a version's tag; in a kustomization, by newTag in `images`")
		return
	}
	added.Fix("a ref does not set the image: give it the tag %s, which latest names today, as `k3deck awx pin` does", version)
}

// checkBase reports an image of another release than the manifests. In an inventory, that is a pin left over from the version before.
func (o *operator) checkBase(i *image, findings *finding.List) {
	r := o.release()
	if r == o.base || r.project == o.base.project && !exactVersion.MatchString(r.version) || !exactVersion.MatchString(o.base.version) {
		return
	}
	added := i.add(findings, finding.ErrorIf(o.ours), "operator-mismatch", "is %s, while the manifests and the CRDs are those of %s", r, o.base)
	if added.Fix("give both the same release"); o.ours {
		added.Fix("remove operator_image, and pin again; to move AWX itself too, do the same with the spec's images")
	}
}

const useTheFork = "install github.com/ctrliq/ascender-operator/config/default, with the image ghcr.io/ctrliq/ascender-operator; in an inventory, set operator: ascender"

// checkOperator reports an operator that is not the one which the object seems meant for, or whose defaults are not known.
func (o *object) checkOperator(images []*image, findings *finding.List) {
	r := o.operator.release()
	fork := first(images, func(i *image) bool { return strings.Contains(i.declared.Repository, ascender) })
	switch {
	case r.project != ansible || r.neverReleased() || !o.isInstance():
	case o.kind != "AWX":
		o.add(findings, report.Error, "wrong-operator", "", "the frozen ansible/awx-operator does not act on the kind %s", o.kind).Fix("%s", useTheFork)
	case fork != nil:
		o.add(findings, report.Error, "wrong-operator", "", "it runs Ascender's %s under the frozen ansible/awx-operator, whose other images are AWX's", fork.declared.Repository).At(cmp.Or(o.operator.at, fork.at())).Fix("%s", useTheFork)
	case strings.Contains(o.id(), ascender):
		o.add(findings, report.Warning, "wrong-operator", "", "it is named for Ascender, but the frozen ansible/awx-operator installs AWX").At(cmp.Or(o.operator.at, o.at)).Fix("%s", useTheFork)
	}

	var unknown []string
	for _, i := range images {
		if i.Image == "" && !i.invalid {
			unknown = append(unknown, i.Role)
		}
	}
	switch {
	case len(unknown) > 0:
		which := "its operator's release cannot be told"
		if r.version != "" && r.version != "latest" {
			which = "the defaults of the operator " + r.String() + " are not known"
		}
		o.add(findings, report.Warning, "unknown-defaults", "", "%s, so these images are unknown: %s", which, strings.Join(unknown, ", ")).
			Fix("set them in the spec; k3deck knows %s", knownReleases)
	case slices.ContainsFunc(*findings, func(f report.Finding) bool {
		return f.ID == "operator-assumed" && strings.HasSuffix(f.Message, r.String())
	}):
	case o.operator.assumed && slices.ContainsFunc(images, func(i *image) bool { return i.origin == byDefault }):
		findings.Add(report.Note, "operator-assumed", "", "nothing here says which operator runs; the defaults shown are those of %s", r).At(o.at).
			Fix("add the operator's kustomization with -f, or name it, as in --operator %s@%s", r.project, r.version)
	}
}

// RequireDigests makes a fault of every tag.
func (c *Check) RequireDigests() {
	for _, i := range c.images {
		if i.Pin == report.PinTag && i.origin != byApp {
			i.add(&c.findings, report.Error, "digest-required", "%s has no digest", i.Image).Fix("`k3deck awx pin` adds it")
		}
	}
}

// RequirePlatforms makes a fault of every image that lacks one.
func (c *Check) RequirePlatforms() {
	for n := range c.findings {
		if strings.HasPrefix(c.findings[n].ID, "platform-") {
			c.findings[n].Severity = report.Error
		}
	}
}

// Findings is what is wrong so far.
func (c *Check) Findings() []report.Finding { return c.findings }

// Report is the check as it leaves the engine.
func (c *Check) Report() report.AWX {
	shown := report.AWX{Live: c.live != nil, Findings: slices.Clone(c.findings)}
	for _, o := range c.setup.objects {
		if o.isInstance() {
			shown.Instances = append(shown.Instances, c.live.describe(o))
		}
	}
	for _, i := range c.images {
		row := i.AWXImage
		row.State, row.Findings = i.state(), slices.DeleteFunc(slices.Clone(c.findings), func(f report.Finding) bool { return !i.isSubjectOf(f) })
		shown.Images = append(shown.Images, row)
	}
	return shown
}

// isSubjectOf goes by how a message opens: with the image's title, or with its object and one of its fields.
func (i *image) isSubjectOf(f report.Finding) bool {
	openings := []string{i.title()}
	if i.object != nil {
		openings = append(openings, i.Instance+": "+i.rule.field, i.Instance+": "+i.rule.field+"_version")
	}
	return slices.ContainsFunc(openings, func(opening string) bool {
		return strings.HasPrefix(strings.TrimPrefix(f.Message, inCluster), opening+" ")
	})
}

func (i *image) state() string {
	switch {
	case i.invalid:
		return "invalid"
	case i.Image == "":
		return "unknown"
	case i.declared.Repository == deadProxy && i.Lookup != string(registry.Found):
		return string(registry.Gone)
	case i.Lookup != "" && i.Lookup != string(registry.Found):
		return i.Lookup
	case i.Drift != "":
		return "drift"
	case i.Moved:
		return "moved"
	}
	return string(i.Pin)
}

// effective is the reference that will run, which may have the cluster's digest.
func (i *image) effective() registry.Ref {
	if ref, err := registry.Parse(i.Image); err == nil && !i.invalid {
		return ref
	}
	return registry.Ref{}
}

func sameTag(a, b registry.Ref) bool {
	return a.Repository != "" && b.Repository != "" && a.SameRepository(b) && cmp.Or(a.Tag, "latest") == cmp.Or(b.Tag, "latest")
}

// sameImage allows for the spellings of one repository.
func sameImage(a, b string) bool {
	first, _ := registry.Parse(a)
	second, _ := registry.Parse(b)
	return a == b || sameTag(first, second) && first.Digest == second.Digest
}

// short cuts the digest, for messages.
func short(reference string) string {
	if before, digest, has := strings.Cut(reference, "sha256:"); has && len(digest) == 64 {
		return before + "sha256:" + digest[:12]
	}
	return reference
}
