// Package flux has what the Add-ons tab tells of Flux's objects, and the screen of its deploy key.
package flux

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const labelWidth = len("Fingerprint  ")

func field(look widget.Look, label, text string, width int) []string {
	if text == "" {
		return nil
	}
	return widget.Hang(look.Muted(look.Fit(label, labelWidth)), text, widget.Plain, width)
}

// Find returns the object with an ID, or the zero value.
func Find(flux report.Flux, id string) report.FluxObject {
	if i := slices.IndexFunc(flux.Objects, func(o report.FluxObject) bool { return o.ID() == id }); i >= 0 {
		return flux.Objects[i]
	}
	return report.FluxObject{}
}

// heading names an object, and gives the controller's last word if it is not ready.
func heading(look widget.Look, o report.FluxObject, width int) []string {
	lines := look.Flow(width, look.Strong(o.Kind+" "+o.Namespace+"/"+o.Name), look.FluxState(o.State), widget.ShortRevision(o.Revision))
	switch {
	case o.State == report.FluxFailed:
		return append(lines, widget.Hang("", o.Error, look.Bad, width)...)
	case o.State == report.FluxSuspended:
		return append(lines, widget.Hang("", "Flux leaves it alone until it is resumed.", look.Warning, width)...)
	case o.State != report.FluxReady && o.Message != "":
		return append(lines, widget.Wrap(o.Message, width)...)
	}
	return lines
}

// Brief is what fits below the table.
func Brief(look widget.Look, o report.FluxObject, width int) []string {
	origin := "From " + o.Source
	if o.Path != "" {
		origin = o.Path + " from " + o.Source
	}
	lines := append(heading(look, o, width), widget.Hang("", origin, look.Muted, width)...)
	if o.Kind == "GitRepository" && strings.HasPrefix(o.Source, "ssh://") {
		lines = append(lines, widget.Hang("", "Press F for the bootstrap's deploy key.", look.Muted, width)...)
	}
	return lines
}

// Details is an object in full, and then its sources, since the cause of a failure is often there.
func Details(look widget.Look, flux report.Flux, id string, width int) []string {
	o := Find(flux, id)
	if o.Name == "" {
		return widget.Wrap(id+" is no longer listed. Press esc to go back.", width)
	}
	var since, message string
	if !o.Since.IsZero() && o.State != report.FluxSuspended {
		since = o.Since.Local().Format("2006-01-02 15:04")
	}
	if o.State == report.FluxReady || o.State == report.FluxSuspended { // the heading has any other
		message = o.Message
	}
	label := "Path"
	if strings.HasPrefix(o.Kind, "Helm") {
		label = "Chart"
	}
	blocks := [][]string{heading(look, o, width), slices.Concat(field(look, "Revision", cmp.Or(o.Revision, "none yet"), width), field(look, "Source", o.Source, width),
		field(look, label, o.Path, width), field(look, "Since", since, width), field(look, "Last word", message, width))}
	if o.State == report.FluxFailed {
		blocks = append(blocks, widget.Hang("", "Flux keeps trying. Once the cause is mended, press f to reconcile it at once.", look.Accent, width))
	}
	for seen := []string{id}; !slices.Contains(seen, o.Source); seen = append(seen, o.ID()) {
		if o = Find(flux, o.Source); o.Name == "" {
			break
		}
		blocks = append(blocks, slices.Concat([]string{look.Muted("It takes its files from")}, heading(look, o, width), widget.Hang("", o.Source, look.Muted, width)))
	}
	return widget.Paragraphs(blocks...)
}

// ControllerState tells whether a controller is ready by glyph, word and colour.
func ControllerState(look widget.Look, controller report.FluxController) string {
	if controller.Ready {
		return look.FluxState(report.FluxReady)
	}
	return look.Bad(look.Glyphs.Failed + " not ready")
}

// Controller tells of one of Flux's Deployments.
func Controller(look widget.Look, flux report.Flux, controller report.FluxController, width int) []string {
	lines := look.Flow(width, look.Strong(controller.Name), ControllerState(look, controller), strings.TrimSpace("Flux "+flux.Version))
	if controller.Ready {
		return lines
	}
	return slices.Concat(lines, widget.Hang("", controller.Error, look.Bad, width),
		widget.Hang("", "Until it runs, its objects keep the state that they last had.", look.Muted, width))
}
