package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) printAWX(check report.AWX, request ops.AWXCheckRequest) {
	if c.flags.json() {
		check.Instances, check.Images, check.Findings = list(check.Instances), list(check.Images), list(check.Findings)
		c.out.json(check)
		return
	}
	var blocks [][]string
	for _, group := range groupImages(check) {
		files := filesOf(group.images)
		blocks = append(blocks, c.instanceHeading(group.AWXInstance, files...), c.pinTable(group.images, files))
		if check.Live {
			blocks = append(blocks, c.liveTable(group.images))
		}
	}
	summary := c.checkSummary(check, request.Offline) + c.stepAfterCheck(check, request.AWXSource)
	c.out.print(widget.Paragraphs(append(blocks, c.out.findings(check.Findings), []string{summary})...)...)
}

// imageGroup is an instance, a backup or an operator, with its images.
type imageGroup struct {
	report.AWXInstance
	images []report.AWXImage
}

// groupImages gives an operator a group of its own, unless there is only one instance to show it with.
func groupImages(check report.AWX) (groups []imageGroup) {
	for _, instance := range check.Instances {
		groups = append(groups, imageGroup{AWXInstance: instance})
	}
	operators := countImages(check, func(image report.AWXImage) bool { return image.Role == "operator" })
	for _, image := range check.Images {
		name := image.Instance
		switch {
		case image.Role != "operator" && image.Role != "proxy":
		case len(check.Instances) == 1 && operators <= 1:
			name = check.Instances[0].Name
		case name == "":
			name = "the operator"
		default:
			name = "the operator in " + name
		}
		i := slices.IndexFunc(groups, func(group imageGroup) bool { return group.Name == name })
		if i < 0 {
			i, groups = len(groups), append(groups, imageGroup{AWXInstance: report.AWXInstance{Name: name}})
		}
		groups[i].images = append(groups[i].images, image)
	}
	return groups
}

func countImages(check report.AWX, pass func(report.AWXImage) bool) (n int) {
	for _, image := range check.Images {
		if pass(image) {
			n++
		}
	}
	return n
}

func filesOf(images []report.AWXImage) (files []string) {
	for _, image := range images {
		if image.File != "" && !slices.Contains(files, image.File) {
			files = append(files, image.File)
		}
	}
	return files
}

func (c *cli) instanceHeading(instance report.AWXInstance, files ...string) []string {
	title := c.out.Strong(instance.Name)
	if instance.State != "" {
		title += ": " + c.awxState(instance.State)
	}
	fields := [][2]string{{"version", instance.Version}, {"operator", instance.Operator}, {"URL", instance.URL}}
	for _, file := range files {
		fields = append(fields, [2]string{"file", file})
	}
	return append([]string{title}, c.out.fields(fields...)...)
}

// awxState tells the state of an instance or an image by glyph, word and colour.
func (c *cli) awxState(state string) string {
	glyph, style := c.out.Glyphs.Failed, c.out.Bad
	switch state {
	case "ready", string(report.PinDigest):
		glyph, style = c.out.Glyphs.Healthy, c.out.Good
	case string(report.PinTag):
		glyph, style = c.out.Glyphs.Note, widget.Plain
	case "working", "moved", "unknown":
		glyph, style = c.out.Glyphs.Warning, c.out.Warning
	case "not installed":
		glyph, style = c.out.Glyphs.Pending, c.out.Muted
	}
	return style(glyph + " " + state)
}

// pinOf is empty where there is no reference to judge.
func pinOf(image report.AWXImage) report.Pin {
	if image.State == "invalid" || image.State == "unknown" {
		return ""
	}
	return image.Pin
}

// pinTable gives each image two lines, as its reference and its source do not fit in 80 columns together.
func (c *cli) pinTable(images []report.AWXImage, files []string) []string {
	if len(images) == 0 {
		return nil
	}
	rows, below := [][]string{{"ROLE", "PIN", "IMAGE"}}, [][2]string{{"STATE", "SOURCE"}}
	for _, image := range images {
		pin, state := "-", ""
		if pinOf(image) != "" {
			pin = c.awxState(string(image.Pin))
		}
		if image.State != string(image.Pin) {
			state = c.awxState(image.State)
		}
		rows = append(rows, []string{image.Role, pin, cmp.Or(shortDigest(image.Image), "-")})
		below = append(below, [2]string{state, imageSource(image, files)})
	}
	var lines []string
	upper := c.out.table(rows[0], rows[1:])
	pinAt, imageAt := columnOf(upper[0], "PIN"), columnOf(upper[0], "IMAGE")
	for i, line := range upper {
		state, source := below[i][0], below[i][1]
		if i == 0 {
			state = c.out.Muted(state)
		}
		// A long state starts further left, so that the sources stay in line.
		indent := strings.Repeat(" ", max(0, min(pinAt, imageAt-2-widget.Width(state))))
		prefix := c.out.Fit(indent+state, max(imageAt, widget.Width(state)+2))
		lines = append(append(lines, line), widget.Hang(prefix, source, c.out.Muted, c.out.width())...)
	}
	return lines
}

func columnOf(header, title string) int { return strings.Index(widget.Printable(header), title) }

// imageSource leaves out the file's folder, which the heading has, unless another of files has the same name.
func imageSource(image report.AWXImage, files []string) string {
	source, file := image.Source, filepath.Base(image.File)
	if image.Name != "" {
		source = image.Name + ": " + source
	}
	if image.File == "" {
		return source
	}
	if slices.ContainsFunc(files, func(other string) bool { return other != image.File && filepath.Base(other) == file }) {
		file = image.File
	}
	return source + ", " + report.Finding{File: file, Line: image.Line}.Place()
}

var longDigest = regexp.MustCompile(`sha256:([0-9a-f]{12})[0-9a-f]{52}$`)

func shortDigest(reference string) string { return longDigest.ReplaceAllString(reference, "$1") }

// liveTable says "same" for what is as declared, and names a repository only where it differs.
func (c *cli) liveTable(images []report.AWXImage) []string {
	if !slices.ContainsFunc(images, func(image report.AWXImage) bool { return len(image.Rendered)+len(image.Running) > 0 }) {
		return nil
	}
	var rows [][]string
	for _, image := range images {
		repository, declared := repositoryOf(image.Declared), []string{image.Declared}
		row := []string{image.Role, cmp.Or(versions(declared, repository), "-")}
		for _, references := range [][]string{image.Rendered, image.Running} {
			switch {
			case len(references) == 0:
				row = append(row, "-")
			case slices.Equal(references, declared):
				row = append(row, "same")
			case image.Drift != "":
				row = append(row, c.out.Bad(versions(references, repository)))
			default:
				row = append(row, versions(references, repository))
			}
		}
		if len(image.RunningDigests) > 0 && !strings.Contains(first(image.Running), "@") {
			row[3] += c.out.Muted(", at " + versions(image.RunningDigests, ""))
		}
		rows = append(rows, row)
	}
	return c.out.table([]string{"ROLE", "DECLARED", "RENDERED", "RUNNING"}, rows)
}

func repositoryOf(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

func versions(references []string, repository string) string {
	var shown []string
	for _, reference := range references {
		if reference != repository && repositoryOf(reference) == repository {
			reference = strings.TrimPrefix(reference[len(repository):], ":")
		}
		shown = append(shown, shortDigest(reference))
	}
	return strings.Join(shown, " and ")
}

func (c *cli) checkSummary(check report.AWX, offline bool) string {
	var parts []string
	for _, kind := range []struct {
		pin   report.Pin
		words string
		style widget.Style
	}{
		{report.PinFloating, "floating", c.out.Bad}, {"", "invalid or unknown", c.out.Warning},
		{report.PinTag, "by tag", widget.Plain}, {report.PinDigest, "by digest", c.out.Good},
	} {
		if n := countImages(check, func(image report.AWXImage) bool { return pinOf(image) == kind.pin }); n > 0 {
			parts = append(parts, kind.style(fmt.Sprintf("%d %s", n, kind.words)))
		}
	}
	summary := widget.Count(len(check.Images), "image")
	if offline {
		summary += ", not looked up"
	}
	summary = c.out.Strong(summary+":") + " " + strings.Join(parts, ", ")
	if len(check.Findings) > 0 {
		summary += "; " + widget.FindingsSummary(c.out.Look, check.Findings)
	}
	return summary + "."
}

func (c *cli) stepAfterCheck(check report.AWX, source ops.AWXSource) string {
	has := func(states ...string) bool {
		return slices.ContainsFunc(check.Images, func(image report.AWXImage) bool { return slices.Contains(states, image.State) })
	}
	if len(source.Files) == 0 && len(filesOf(check.Images)) == 0 {
		source.Files = []string{"PATH"} // only the cluster has it, and pin writes to files
	}
	switch {
	case has("invalid", "unknown", "denied", "rate-limited", "unreachable"): // pin could not finish the job
	case has(string(report.PinFloating), string(report.PinTag)):
		return " Next: " + c.awxCommandOn("pin", source)
	case report.Blocked(check.Findings):
	case has("moved"):
		return " To follow the tags: " + c.awxCommandOn("pin", source, "--update")
	case len(check.Findings) == 0:
		return " Nothing to do."
	}
	return " See the fixes above."
}
