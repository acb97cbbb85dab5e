package widget

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
)

var longDigest = regexp.MustCompile(`(?:sha\d+|blake3):([0-9a-f]{8})[0-9a-f]{24,}`)

// ShortRevision turns main@sha1:HASH into main@ and the hash's first 8 digits.
func ShortRevision(revision string) string { return longDigest.ReplaceAllString(revision, "$1") }

func (l Look) fluxSign(state string) (string, Style) {
	switch state {
	case report.FluxReady:
		return l.Glyphs.Healthy, l.Good
	case report.FluxFailed:
		return l.Glyphs.Failed, l.Bad
	case report.FluxSuspended:
		return l.Glyphs.Stopped, l.Warning
	case report.FluxReconciling:
		return l.Glyphs.Running, l.Accent
	}
	return l.Glyphs.Waiting, l.Muted
}

// FluxState tells the state of one of Flux's objects by glyph, word and colour.
func (l Look) FluxState(state string) string {
	glyph, style := l.fluxSign(state)
	return style(glyph + " " + state)
}

// FluxSummary gives Flux's version, and counts its controllers, and its objects by their state.
func FluxSummary(look Look, flux report.Flux, width int) []string {
	ready := len(slices.DeleteFunc(slices.Clone(flux.Controllers), func(c report.FluxController) bool { return !c.Ready }))
	glyph, style := look.Glyphs.Healthy, look.Good
	if ready < len(flux.Controllers) {
		glyph, style = look.Glyphs.Failed, look.Bad
	}
	parts := []string{look.Strong(strings.TrimSpace("Flux " + flux.Version)), style(fmt.Sprintf("%s %d/%d controllers", glyph, ready, len(flux.Controllers)))}
	counts := map[string]int{}
	for _, object := range flux.Objects {
		counts[object.State]++
	}
	for _, state := range []string{report.FluxFailed, report.FluxSuspended, report.FluxWaiting, report.FluxReconciling} {
		if glyph, style := look.fluxSign(state); counts[state] > 0 {
			parts = append(parts, style(fmt.Sprintf("%s %d %s", glyph, counts[state], state)))
		}
	}
	if n := counts[report.FluxReady]; n > 0 && n == len(flux.Objects) {
		parts = append(parts, look.Good(Count(n, "object")+" ready"))
	}
	return look.Flow(width, parts...)
}

// FluxTroubles says in full why each controller is not ready, and why each object has failed or waits. Causes come first.
func FluxTroubles(look Look, flux report.Flux, width int) (lines []string) {
	add := func(state, name, why string) {
		glyph, style := look.fluxSign(state)
		lines = slices.Concat(lines, Hang(style(glyph)+" ", name, style, width), Hang("  ", why, Plain, width))
	}
	for _, controller := range flux.Controllers {
		if !controller.Ready {
			add(report.FluxFailed, controller.Name+" is not ready:", controller.Error)
		}
	}
	for _, state := range [][2]string{{report.FluxFailed, " has failed:"}, {report.FluxWaiting, " waits:"}} {
		for _, object := range flux.Objects {
			if object.State == state[0] {
				add(object.State, object.ID()+state[1], cmp.Or(object.Error, object.Message))
			}
		}
	}
	return lines
}

// Steered names the object that a plan reconciles, suspends or resumes, as in
// "the Kustomization flux-system/apps". It is empty for any other plan.
func Steered(plan report.Plan) string {
	if steeredStates[plan.Operation] == "" || len(plan.Steps) == 0 {
		return ""
	}
	_, object, _ := strings.Cut(plan.Steps[len(plan.Steps)-1].Title, " ") // its sources come before it
	return object
}

var steeredStates = map[string]string{"reconcile": "reconciled", "suspend": "suspended until you resume it", "resume": "resumed"}

// SteeredOutcome says what such a plan has done, once its run is done.
func SteeredOutcome(plan report.Plan) string {
	return Steered(plan) + " is " + steeredStates[plan.Operation]
}
