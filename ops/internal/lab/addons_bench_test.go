//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkAddOns times looks at a settled cluster with Cilium and 10 releases. Every
// command is a new process. The cases take turns, so that other load slows all alike.
func BenchmarkAddOns(b *testing.B) {
	reset(b, 3)
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint("web", i))
	}
	releases := func(repository string) string {
		var entries []string
		for _, name := range names {
			entries = append(entries, "name: "+name+", chart: web, version: 1.0.0, repository: '"+repository+"'")
		}
		return releaseVars(entries...)
	}
	p := newProject(b)
	p.setVars(b, ciliumVars("1.18.2")+l2Vars+releases(operatorCharts.public))
	p.expect(b, 0, "apply --yes")
	p.expect(b, 0, "cilium status --wait")
	admin := p.fetchKubeconfig(b)
	direct := elsewhere(b, "kubeconfig: "+admin+"\n"+releases(helmCharts.public))
	helm := func(want string, args ...string) {
		if r := execute(b, direct.program(b, helmBinary, append(args, "--kubeconfig", admin)...)); r.status != 0 || !strings.Contains(r.stdout, want) {
			b.Fatalf("helm %s: want %q, got %s", args, want, r)
		}
	}

	cases := []struct {
		name      string
		downloads bool
		run       func()
	}{
		{"plan", false, func() { p.expect(b, 0, "plan") }},
		{"plan-direct", false, func() { direct.expect(b, 0, "plan") }},
		{"helm-dry-run", true, func() {
			for _, name := range names {
				helm("REVISION: 2", "upgrade", "--install", "--dry-run=server", name, "web", "--repo", helmCharts.public, "--version", "1.0.0")
			}
		}},
		{"helm-list", false, func() { helm("web9", "list", "-A") }},
		{"cilium-status", false, func() { p.expect(b, 0, "cilium status") }},
	}
	times := map[string][]float64{}
	for b.Loop() {
		for _, c := range cases {
			before, start := chartRequests(b), time.Now()
			c.run()
			times[c.name] = append(times[c.name], time.Since(start).Seconds())
			if after := chartRequests(b); (after != before) != c.downloads {
				b.Fatalf("%s took the repository's requests from %s to %s", c.name, before, after)
			}
		}
	}

	b.ReportMetric(median(times["plan"])*float64(time.Second), "ns/op")
	table := fmt.Sprintf("\n%-13s %8s %8s %8s %10s", "case", "median s", "min s", "max s", "times plan")
	for _, c := range cases {
		table += fmt.Sprintf("\n%-13s %8.2f %8.2f %8.2f %10.1f", c.name, median(times[c.name]), slices.Min(times[c.name]), slices.Max(times[c.name]), median(times[c.name])/median(times["plan"]))
	}
	b.Log(table)

	// A fast plan is worth nothing if it does not look.
	helm("REVISION: 2", "upgrade", "web7", "web", "--repo", helmCharts.public, "--version", "1.0.0", "--set", "message=drift")
	p.expectSteps(b, "helm/default/web7/upgrade")
	direct.expectSteps(b, "helm/default/web7/upgrade")
}
