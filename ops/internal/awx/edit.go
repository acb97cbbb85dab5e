package awx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// Pins is the edits that pin a Setup's images.
type Pins struct {
	Report  report.AWXPins
	Changes []localfile.Change
	images  []*image
}

// PinOptions say how digests are found.
type PinOptions struct {
	Registry  *registry.Client
	Platforms []string
	// Update moves every pin to what its tag names now.
	Update bool
	// Live, if set, has the digests that run.
	Live *Live
}

// Pin works out the edits to the files, and reads the result as a check would before it offers them.
func (f Files) Pin(ctx context.Context, options PinOptions) (*Pins, error) {
	r, err := f.read(nil)
	if err != nil {
		return nil, err
	}
	paths := map[*yamlfile.File]string{}
	for path, file := range r.parsed {
		paths[file] = path
	}
	pins := options.decide(ctx, Compare(&r.setup, options.Live))
	if pins.edit(paths); len(pins.Changes) > 0 {
		edited := map[string][]byte{}
		for _, change := range pins.Changes {
			edited[change.Path] = change.After
		}
		after, err := f.read(edited)
		if err == nil {
			err = pins.Verify(&after.setup)
		}
		pins.block(err)
	}
	return pins, nil
}

func (o PinOptions) decide(ctx context.Context, c *Check) *Pins {
	return pinsOf(c, pinning{client: o.Registry, platforms: o.Platforms, update: o.Update}.decide(ctx, c))
}

// pinsOf collects the images that have a new pin.
func pinsOf(c *Check, findings finding.List) *Pins {
	pins := &Pins{}
	for _, i := range c.images {
		if !i.changes() {
			continue
		}
		pins.images = append(pins.images, i)
		pins.Report.Pins = append(pins.Report.Pins, report.AWXPin{Role: i.Role, Instance: i.Instance, Name: i.Name, From: i.Declared, To: i.pinned.String()})
	}
	if slices.ContainsFunc(pins.images, func(i *image) bool {
		return i.pinned.Registry() == "quay.io" && pinOf(withDigest(i.pinned, "")) == report.PinFloating
	}) {
		findings.Add(report.Note, "pin-may-vanish", "", "Quay collects an image some time after its last tag has moved on, so a pin of a tag such as latest may vanish").
			Fix("prefer a dated or numbered tag, and run `k3deck awx check` now and then")
	}
	for _, f := range Evaluate(c.setup).findings {
		if f, stands := pins.afterPinning(f); stands {
			findings = append(findings, f)
		}
	}
	pins.Report.Findings = findings
	return pins
}

// afterPinning says what becomes of a check's finding. Pinning keeps what really runs, and stops only where that cannot be told.
func (p *Pins) afterPinning(f report.Finding) (_ report.Finding, stands bool) {
	mended := func(role string) bool {
		return slices.ContainsFunc(p.images, func(i *image) bool { return i.Role == role })
	}
	switch f.ID {
	case "proxy-gone":
		f.Severity, f.Fix = report.Warning, ""
		return f, !mended(roleProxy)
	case "operator-latest":
		f.Severity = report.Warning
		return f, !mended(roleOperator)
	case "operator-assumed":
		f.Severity, f.Message = report.Warning, strings.Replace(f.Message, "the defaults shown are those of", "its defaults are left unpinned, as they may not be those of", 1)
	case "not-read":
		if strings.Contains(f.Message, "may set images too") {
			f.Message += ", so only the images that are named here are pinned"
		}
	case "ignored-field":
		if f.Severity = report.Warning; strings.Contains(f.Message, " is ignored without ") {
			f.Fix = "a pin keeps what runs, and replaces the ignored value; to have that instead, first " + f.Fix
		}
	}
	return f, true
}

func (p *Pins) block(err error) {
	if err != nil {
		findings := finding.List(p.Report.Findings)
		findings.AddError(report.Error, "cannot-write", "", err)
		p.Report.Findings = findings
	}
	if report.Blocked(p.Report.Findings) {
		p.Changes, p.Report.Files = nil, nil
	}
}

func (p *Pins) edit(paths map[*yamlfile.File]string) {
	if report.Blocked(p.Report.Findings) {
		p.Report.Pins = nil
		return
	}
	var edits []yamlfile.Edit
	seen := map[string]bool{}
	for _, i := range p.images {
		// Two overlays may share a base.
		if key := fmt.Sprint(i.at(), i.Role, i.Name, i.pinned); !seen[key] {
			seen[key], edits = true, append(edits, i.edits()...)
		}
	}
	edited, err := yamlfile.Apply(edits)
	for file, after := range edited {
		p.Changes = append(p.Changes, localfile.Change{Path: paths[file], Before: file.Raw, After: after})
		parsed, parseErr := yamlfile.Parse(file.Name, after)
		if err = cmp.Or(err, parseErr); parseErr == nil {
			p.Report.Files = append(p.Report.Files, report.FileDiff{File: file.Name, Diff: diffOf(file, parsed)})
		}
	}
	slices.SortFunc(p.Changes, func(a, b localfile.Change) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(p.Report.Files, func(a, b report.FileDiff) int { return strings.Compare(a.File, b.File) })
	p.block(err)
}

// secretValue also finds one that is too short to be masked wherever it stands.
var secretValue = regexp.MustCompile(`(?i)((?:password|passwd|token)["']?[ \t]*[:=][ \t]*)("[^"\n]*"|'[^'\n]*'|[^\s!|>][^\s,}]*)`)

// diffOf masks the secrets in the lines around a change, which nobody has announced.
func diffOf(before, after *yamlfile.File) string {
	var masker secret.Masker
	for _, doc := range documents(before) {
		content, _ := doc.Any().(map[string]any)
		masker.Add(secretsIn(content)...)
		for _, key := range doc.Get("data").Keys() {
			if content["kind"] == "Secret" {
				masker.Add(doc.Get("data", key).Text())
			}
		}
	}
	diff := udiff.Unified(before.Name, before.Name, string(before.Text()), string(after.Text()))
	return secretValue.ReplaceAllString(masker.Clean(diff), "${1}"+secret.Mask)
}

func (i *image) edits() (edits []yamlfile.Edit) {
	switch {
	case i.own != nil:
		return i.own.write(i.pinned)
	case i.Role == roleJob:
		list := i.object.node(jobRule.field)
		if items := list.Items(); i.index < len(items) {
			return []yamlfile.Edit{yamlfile.Set(items[i.index].Get("image"), i.pinned.String())}
		}
		return []yamlfile.Edit{yamlfile.Append(list, "name", i.Name, "image", i.pinned.String())}
	}
	for _, f := range i.rule.fields(i.pinned) {
		// One that is right already may be a template, and stays one.
		if i.object.text(f.key) != f.text || slices.Contains(i.object.kept, i.rule.field) {
			edits = append(edits, yamlfile.Set(i.object.node(f.key), f.text))
		}
	}
	return edits
}

// ToStdin reports edits to what came from standard input, which cannot be written back.
func (p *Pins) ToStdin() bool {
	return slices.ContainsFunc(p.Changes, func(c localfile.Change) bool { return c.Path == stdinName })
}

// Verify fails unless every pin holds in the Setup that the edited files give.
func (p *Pins) Verify(after *Setup) error {
	now := Evaluate(after).images
	for _, i := range p.images {
		if !slices.ContainsFunc(now, func(n *image) bool {
			return n.Role == i.Role && n.Instance == i.Instance && n.Name == i.Name && n.declared == i.pinned
		}) {
			return errors.New(i.title() + " is decided somewhere else, such as in an inline patch; set it there yourself, to " + i.pinned.String())
		}
	}
	return nil
}
