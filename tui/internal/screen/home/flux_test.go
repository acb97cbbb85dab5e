package home

import (
	"context"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
)

// fed is a watch that says what the test gives it.
type fed[T any] struct {
	ctx    context.Context
	update func(T)
}

func feedBy[T any](f *feed[T]) chan fed[T] {
	watches := make(chan fed[T])
	f.follow = func(ctx context.Context, _ string, update func(T)) error {
		watches <- fed[T]{ctx, update}
		<-ctx.Done()
		return nil
	}
	return watches
}

func (w fed[T]) say(b *bench, value T) {
	w.update(value)
	b.send(<-b.messages)
}

func addonsBench(t *testing.T) (*bench, *addonsTab, fed[report.Releases], chan fed[report.Flux]) {
	b := newBench(t)
	tab := newAddonsTab(b.env, b.tracker)
	releases, fluxes := feedBy(&tab.feed), feedBy(&tab.flux.feed)
	b.tabs[1] = tab
	b.press('2')
	return b, tab, <-releases, fluxes
}

func sickFlux() report.Flux {
	revision := "main@sha1:" + strings.Repeat("0123abcd", 5)
	return report.Flux{Installed: true, Version: "v2.7.5",
		Controllers: []report.FluxController{{Name: "source-controller", Ready: true}, {Name: "helm-controller", Error: "cannot pull its image"}},
		Objects: []report.FluxObject{
			{Kind: "GitRepository", Namespace: "flux-system", Name: "fleet", State: report.FluxSuspended, Revision: revision, Source: "ssh://git@git.example.com/fleet.git"},
			{Kind: "Kustomization", Namespace: "flux-system", Name: "apps", State: report.FluxFailed, Revision: revision,
				Source: "GitRepository/flux-system/fleet", Path: "./apps", Error: strings.Repeat("a long reason ", 20) + "its end"},
		}}
}

func offered(s screen.Screen) string {
	var actions []string
	for _, binding := range s.Keys() {
		if binding.Enabled() {
			actions = append(actions, binding.Help().Desc)
		}
	}
	return strings.Join(actions, ", ")
}

func TestFluxIsListedBelowTheReleasesWithTheKeysThatFit(t *testing.T) {
	b, _, releases, fluxes := addonsBench(t)
	releases.say(b, report.Releases{Releases: []report.Release{{Name: "front", Namespace: "shop", Revision: report.Revision{Number: 1, State: "deployed"}}}})
	flux := <-fluxes
	flux.say(b, sickFlux())
	b.expect(b, "Flux v2.7.5 | x 1/2 controllers | x 1 failed", "# 1 suspended", "> shop/front + deployed", "KUSTOMIZATION", "flux-system/apps x failed main@0123abcd",
		"GITREPOSITORY", "flux-system/fleet # suspended main@0123abcd", "helm-controller x not ready")
	for _, want := range []string{"apply, details", "apply, reconcile, suspend, details", "apply, resume, details", "apply, details"} {
		if got := offered(b); !strings.Contains(got, want) {
			t.Errorf("on %s the keys are %s; want %s", b.tab.table().Selected(), got, want)
		}
		b.press('j')
	}
	b.expect(b, "helm-controller | x not ready", "cannot pull its image")

	b.press('g')
	b.press('j')
	details := b.send(tea.KeyMsg{Type: tea.KeyEnter})
	b.send(screen.FrontMsg{Screen: details})
	b.expect(details, "Kustomization flux-system/apps | x failed", "its end", "main@sha1:"+strings.Repeat("0123abcd", 5), "Path ./apps",
		"GitRepository flux-system/fleet | # suspended", "ssh://git@git.example.com/fleet.git")
	if title := details.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("z")}).Open.Info().Title; title != "plan to suspend Kustomization/flux-system/apps" {
		t.Errorf("z opened %q", title)
	}
	flux.say(b, report.Flux{Installed: true, Controllers: sickFlux().Controllers})
	b.expect(details, "is no longer listed")
	b.expect(b, "It follows no repository")
}

func TestFluxIsFollowedOnlyWhileTheAPIAnswers(t *testing.T) {
	b, tab, releases, fluxes := addonsBench(t)
	down := report.Releases{Findings: []report.Finding{{ID: "api", Severity: report.Error, Message: "no route"}}}
	if releases.say(b, down); tab.flux.Watching() {
		t.Fatal("Flux is looked for where there is no API")
	}
	releases.say(b, report.Releases{})
	flux := <-fluxes
	flux.say(b, report.Flux{Findings: []report.Finding{{Severity: report.Warning, Message: "the inventory has flux"}}})
	b.expect(b, "the inventory has flux", "one has no Helm release")

	flux.say(b, sickFlux())
	b.send(tea.KeyMsg{Type: tea.KeyEsc})
	b.expect(b, "x helm-controller is not ready:", "cannot pull its image", "x Kustomization/flux-system/apps has failed:")
	releases.say(b, down)
	<-flux.ctx.Done()
	b.expect(b, "no route", "k3deck keeps trying")

	releases.say(b, report.Releases{Findings: []report.Finding{{ID: "api", Message: `secrets is forbidden: User "viewer" cannot list them`}}})
	flux = <-fluxes
	b.press('1')
	<-flux.ctx.Done()
}
