package ops

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/k3deck/k3deck/ops/report"
)

func BenchmarkOpenDemo(b *testing.B) {
	for b.Loop() {
		s, err := OpenDemo(Options{})
		if err != nil {
			b.Fatal(err)
		}
		s.Close()
	}
}

func TestTheDemosFluxIsSettledAndCanBeSteered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t}
		s, err := OpenDemo(Options{})
		w.check(err)
		defer s.Close()
		states := func() string {
			status, err := s.Flux(t.Context(), "stage")
			w.check(err)
			var lines strings.Builder
			for _, o := range status.Objects {
				fmt.Fprintln(&lines, o.Kind, o.Name, o.State, o.Error)
			}
			return lines.String()
		}
		steer := func(action, object string) error {
			plan, err := s.PlanFlux(t.Context(), FluxRequest{Cluster: "stage", Action: action, Object: object})
			w.check(err)
			run, err := plan.Start(t.Context(), "stage")
			w.check(err)
			return run.Wait()
		}
		const missingKind = `no matches for kind "ServiceMonitor"`
		w.expectText(states(), "apps "+report.FluxReady, "HelmRelease catalog "+report.FluxReady, "banner "+report.FluxSuspended, "monitoring "+report.FluxFailed, missingKind)
		plan, err := s.PlanApply(t.Context(), ApplyRequest{Cluster: "stage", Only: []string{"flux"}})
		w.check(err)
		w.expectSteps(plan)

		w.check(steer("reconcile", "catalog"))
		w.check(steer("resume", "banner"))
		w.check(steer("suspend", "apps"))
		w.check(steer("reconcile", ""))
		w.expectError(steer("reconcile", "monitoring"), missingKind)
		w.expectText(states(), "apps "+report.FluxSuspended, "banner "+report.FluxReady)
	})
}
