package ops

import (
	"slices"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

func TestApplyBootstrapsFluxOverSSH(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		repository := w.fleet.Repository("git.example.com/fleet.git")
		repository.AcceptKeysAfter(2)
		w.vars("flux: {version: v2.7.5, url: 'ssh://git@git.example.com/fleet.git'}")
		w.apply()
		w.expectText(w.said.String(), "Add this deploy key", "ecdsa-sha2-nistp384 ")
		w.expectText(repository.Files("main")["clusters/dev/flux-system/gotk-components.yaml"], "# Flux Version: v2.7.5")
		if log := repository.Log("main"); len(log) != 1 {
			t.Errorf("the commits are %q, want one", log)
		}
		if requests := repository.Requests(); slices.Contains(requests, "clone") || requests[len(requests)-1] != "list" {
			t.Errorf("the requests are %q, want no clone, and only a listing for the last plan", requests)
		}
		status := w.status().Flux
		if status == nil || len(status.Objects) != 2 || slices.ContainsFunc(status.Objects, func(o report.FluxObject) bool { return o.State != report.FluxReady }) {
			t.Errorf("Flux is %+v, want two objects that are ready", status)
		}
	})
}
