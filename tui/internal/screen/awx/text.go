// Package awx has the screens that the AWX tab opens, and the text that it shares with them.
package awx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const (
	notKnown = "not known"
	// labelWidth leaves a digest's 64 digits one line of an 80-cell page.
	labelWidth = 12
)

// State tells the state of an image or an instance by glyph, word and colour.
func State(look widget.Look, state string) string {
	glyph, style := look.Glyphs.Failed, look.Bad
	switch state {
	case "":
		return ""
	case "digest", "ready", "found":
		glyph, style = look.Glyphs.Healthy, look.Good
	case "tag", "moved":
		glyph, style = look.Glyphs.Note, look.Accent
	case "floating", "drift", "unknown":
		glyph, style = look.Glyphs.Warning, look.Warning
	case "working":
		glyph, style = look.Glyphs.Running, look.Accent
	case "not installed":
		glyph, style = look.Glyphs.Pending, look.Muted
	}
	return style(glyph + " " + state)
}

// Headings names each instance, with its state, version, operator and URL.
func Headings(look widget.Look, instances []report.AWXInstance, width int) []string {
	var lines []string
	for _, instance := range instances {
		operator := "no operator"
		if instance.Operator != "" {
			operator = "operator " + instance.Operator
		}
		lines = append(lines, look.Flow(width, look.Strong(instance.Name), State(look, instance.State), instance.Version, operator, instance.URL)...)
	}
	return lines
}

// Brief is an image in a few lines: its reference, its findings, and where it comes from.
func Brief(look widget.Look, check report.AWX, image report.AWXImage, width int) []string {
	findings := slices.Clone(image.Findings)
	for i := range findings {
		findings[i].File, findings[i].Line = "", 0 // the source has them
	}
	return slices.Concat(title(look, image, width), widget.Wrap(foldDigest(cmp.Or(image.Image, notKnown), width), width),
		widget.Findings(look, findings, nil, width), widget.Hang("", "Source: "+source(image), look.Muted, width))
}

// foldDigest gives the digits a line of their own if the reference needs two, so that digests can be compared.
func foldDigest(reference string, width int) string {
	if widget.Width(reference) <= width {
		return reference
	}
	return strings.Replace(reference, "sha256:", "sha256:\n", 1)
}

// field is nil for an empty text.
func field(look widget.Look, label, text string, style widget.Style, width int) []string {
	if text == "" {
		return nil
	}
	return widget.Hang(look.Muted(look.Fit(label, labelWidth)), text, style, width)
}

func title(look widget.Look, image report.AWXImage, width int) []string {
	return look.Flow(width, look.Strong(image.Role), image.Name, State(look, image.State), image.Instance)
}

func source(image report.AWXImage) string {
	if place := (report.Finding{File: image.File, Line: image.Line}).Place(); place != "" {
		return image.Source + " (" + place + ")"
	}
	return image.Source
}

// Details is all that a check knows of an image. The references are lined up, so that a difference stands out.
func Details(look widget.Look, check report.AWX, image report.AWXImage, width int) []string {
	line := func(label string, values ...string) []string {
		var folded []string
		for _, value := range values {
			folded = append(folded, foldDigest(value, width-labelWidth))
		}
		return field(look, label, strings.Join(folded, "\n"), widget.Plain, width)
	}
	inCluster := func(label string, references []string, none string) []string {
		if !check.Live {
			none = "the cluster has not been read"
		}
		if len(references) == 0 {
			return field(look, label, none, look.Muted, width)
		}
		return line(label, references...)
	}
	var willRun []string
	if image.Image != image.Declared {
		willRun = line("Will run", image.Image)
	}
	answer := look.Muted("not asked")
	if image.Lookup != "" {
		answer = State(look, image.Lookup)
	}
	if image.Moved {
		answer += ", and its tag has moved on"
	}
	return widget.Paragraphs(
		slices.Concat(title(look, image, width), line("Source", source(image)), line("Containers", image.Containers)),
		slices.Concat(
			line("Declared", cmp.Or(image.Declared, notKnown)), willRun,
			inCluster("Rendered", image.Rendered, "in none of the operator's workloads"),
			inCluster("Running", image.Running, "in no pod now"),
			line("On nodes", image.RunningDigests...), field(look, "Drift", image.Drift, look.Warning, width)),
		slices.Concat([]string{look.Muted(look.Fit("Registry", labelWidth)) + answer}, line("Tag is now", image.TagDigest),
			line("Platforms", strings.Join(image.Platforms, ", "))),
		widget.Findings(look, image.Findings, nil, width))
}
