//go:build lab

package lab

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// BenchmarkFlux times a settled plan of three nodes with and without the variable flux.
// Every plan is a new process. The two take turns, so that other load slows both alike.
func BenchmarkFlux(b *testing.B) {
	reset(b, 3)
	with, without := newProject(b), newProject(b)
	with.trustGitHost(b)
	compare := func(b *testing.B, r repository) {
		var plain, flux []float64
		timed := func(p project) float64 {
			start := time.Now()
			p.expect(b, 0, "plan")
			return time.Since(start).Seconds()
		}
		for b.Loop() {
			plain = append(plain, timed(without))
			expectOneListing(b, func() { flux = append(flux, timed(with)) })
		}
		b.ReportMetric(median(flux)*float64(time.Second), "ns/op")
		b.Logf("\nwithout flux %s\nwith flux    %s\nflux adds    %.2f s", withRange(plain), withRange(flux), median(flux)-median(plain))

		// A fast plan is worth nothing if it does not look.
		r.push(b, map[string]string{fluxDir + "gotk-sync.yaml": ""})
		with.expect(b, 2, "plan", "Push a commit to main")
	}

	b.Run("ssh", func(b *testing.B) {
		r := newRepository(b, "over-ssh")
		with.setVars(b, r.overSSH("v2.7.5", "interval: 1h"))
		with.applyUntilKey(b).addKey(b)
		compare(b, r)
	})
	removeFlux(b, with.fetchKubeconfig(b))
	b.Run("https", func(b *testing.B) {
		r := newRepository(b, "over-https")
		with.setVars(b, r.overHTTPS("v2.7.5", "interval: 1h"))
		with.expect(b, 0, "apply --yes")
		compare(b, r)
	})
}

func withRange(seconds []float64) string {
	return fmt.Sprintf("%.2f s (%.2f to %.2f)", median(seconds), slices.Min(seconds), slices.Max(seconds))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
