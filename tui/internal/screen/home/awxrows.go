package home

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/awx"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// awxItem is an image or a finding.
type awxItem struct {
	widget.Row
	image   *report.AWXImage
	finding *report.Finding
}

func awxSummary(look widget.Look, check report.AWX, width int) []string {
	g, pins, asked := look.Glyphs, map[report.Pin]int{}, false
	for _, image := range check.Images {
		pins[image.Pin]++
		asked = asked || image.Lookup != ""
	}
	all := widget.Count(len(check.Images), "image")
	verdict := fmt.Sprintf("%s %d of %s pinned", g.Note, pins[report.PinDigest], all)
	if floating := pins[report.PinFloating]; floating > 0 {
		verdict = look.Warning(fmt.Sprintf("%s %d of %s floating", g.Warning, floating, all))
	} else if pins[report.PinDigest] == len(check.Images) {
		verdict = look.Good(g.Healthy + " " + all + " pinned")
	}
	var progress, findings string
	switch {
	case slices.ContainsFunc(check.Findings, func(finding report.Finding) bool { return finding.ID == "api" }):
		progress = look.Bad(g.Failed + " no API")
	case !check.Live:
		progress = look.Muted(g.Waiting + " asking the API")
	case !asked:
		progress = look.Muted(g.Waiting + " asking registries")
	}
	if len(check.Findings) > 0 {
		findings = widget.FindingsSummary(look, check.Findings)
	}
	return look.Flow(width, verdict, progress, findings)
}

// awxItems is the images, in a section for each instance if there are several, and then the findings.
func awxItems(look widget.Look, check report.AWX) []awxItem {
	if len(check.Images) == 0 {
		return nil
	}
	var items []awxItem
	// Rows may agree in all that lasts from one check to the next.
	seen := map[string]int{}
	key := func(parts ...string) string {
		key := strings.Join(parts, " ")
		seen[key]++
		return fmt.Sprint(key, " ", seen[key])
	}
	for _, image := range check.Images {
		section := "ROLE"
		if len(check.Instances) > 1 {
			section = cmp.Or(image.Instance, section)
		}
		// The name and the tag come first, as they tell the most in few cells.
		named, digest, _ := strings.Cut(image.Image, "@sha256:")
		from, name := path.Split(named)
		items = append(items, awxItem{image: &image, Row: widget.Row{
			Key:    key("image", image.Instance, image.Role, image.Name),
			Header: []string{section, "STATE", "IMAGE", "DIGEST", "FROM", "SOURCE"},
			Cells:  []string{image.Role, awx.State(look, image.State), name, digest[:min(len(digest), 12)], strings.TrimSuffix(from, "/"), image.Source},
			Search: strings.Join([]string{image.Instance, image.Role, image.Name, image.State, image.Image, image.Source}, " "),
		}})
	}
	for _, finding := range widget.GravestFirst(check.Findings) {
		items = append(items, awxItem{finding: &finding, Row: widget.Row{
			Key: key("finding", finding.ID), Header: []string{"FINDING", ""}, Cells: []string{look.Severity(finding.Severity), finding.Message},
		}})
	}
	return items
}
