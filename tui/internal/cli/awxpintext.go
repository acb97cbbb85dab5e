package cli

import (
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// pinOutcome is the JSON of awx pin.
type pinOutcome struct {
	report.AWXPins
	Written bool `json:"written"`
}

func (c *cli) printPins(pins pinOutcome, request ops.AWXPinRequest, refused bool) {
	if c.flags.json() {
		pins.Pins, pins.Files, pins.Findings = list(pins.Pins), list(pins.Files), list(pins.Findings)
		c.out.json(pins)
		return
	}
	var blocks [][]string
	for _, file := range pins.Files {
		blocks = append(blocks, c.unifiedDiff(file.Diff))
	}
	blocks = append(blocks, c.out.findings(pins.Findings))
	if !refused {
		blocks = append(blocks, []string{c.pinSummary(pins, request)})
	}
	c.out.print(widget.Paragraphs(blocks...)...)
}

func (c *cli) unifiedDiff(diff string) []string {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	for i, line := range lines {
		switch {
		case i < 2:
			lines[i] = c.out.Strong(line)
		case strings.HasPrefix(line, "+"):
			lines[i] = c.out.Good(line)
		case strings.HasPrefix(line, "-"):
			lines[i] = c.out.Bad(line)
		default:
			lines[i] = c.out.Muted(line)
		}
	}
	return lines
}

func (c *cli) pinSummary(pins pinOutcome, request ops.AWXPinRequest) string {
	what := widget.Count(len(pins.Pins), "image") + " in " + widget.Count(len(pins.Files), "file")
	done := c.out.Good(c.out.Glyphs.Done)
	switch {
	case len(pins.Files) == 0 && slices.ContainsFunc(pins.Findings, func(f report.Finding) bool { return f.Severity != report.Note }):
		return "Nothing to change, but see the warnings above."
	case len(pins.Files) == 0 && request.Update:
		return done + " Nothing to change: no tag has moved."
	case len(pins.Files) == 0:
		return done + " Nothing to change. Only --update moves a pin."
	case pins.Written && len(request.Files) > 0:
		return done + " Pinned " + what + ". No cluster has changed; commit or apply as you usually do."
	case pins.Written && c.demo:
		return done + " Pinned " + what + ". The demo's inventory starts afresh every time."
	case pins.Written:
		words := slices.DeleteFunc([]string{"apply", request.Cluster, "--only", "awx"}, func(word string) bool { return word == "" })
		return done + " Pinned " + what + ". For the cluster: " + c.commandOnSource(words...)
	case slices.Contains(request.Files, "-"):
		return c.out.Strong(what+" to pin.") + " To write them, name the file with -f, and add --write."
	}
	flags := []string{"--write"}
	if request.Update {
		flags = []string{"--update", "--write"}
	}
	return c.out.Strong(what+" to pin.") + " Next: " + c.awxCommandOn("pin", request.AWXSource, flags...)
}

// warnOfDemoDigests is for a file that outlives the demo.
func (c *cli) warnOfDemoDigests() {
	if c.demo {
		c.err.print(c.err.Warning("The digests that were written are simulated: no real cluster can pull them."))
	}
}
