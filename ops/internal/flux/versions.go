package flux

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

const newestKnown = "v2.9.4"

// releases has, for each minor version from 2.0, its last known patch and the minor version of Kubernetes 1 that its `flux check` demands.
var releases = []struct {
	last       string
	kubernetes uint64
}{{"v2.0.1", 24}, {"v2.1.2", 25}, {"v2.2.3", 26}, {"v2.3.0", 28}, {"v2.4.0", 28}, {"v2.5.1", 30}, {"v2.6.4", 31}, {"v2.7.5", 32}, {"v2.8.8", 33}, {newestKnown, 33}}

// older is false if either is no version.
func older(a, b string) bool {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// IsVersion reports what flux.version can be.
func IsVersion(text string) bool { return versionForm.MatchString("v" + strings.TrimPrefix(text, "v")) }

// Fitting is the newest known release that runs on a version of Kubernetes.
func Fitting(kubernetes string) string {
	cluster, err := semver.NewVersion(kubernetes)
	newest := releases[0].last
	for _, release := range releases {
		if err != nil || release.kubernetes <= cluster.Minor() {
			newest = release.last
		}
	}
	return newest
}

func (w *Wanted) checkKubernetes(version, kubernetes string, severity report.Severity, findings *finding.List) {
	flux, fluxErr := semver.NewVersion(version)
	cluster, clusterErr := semver.NewVersion(kubernetes)
	if fluxErr != nil || clusterErr != nil {
		return
	}
	needs := releases[min(flux.Minor(), uint64(len(releases)-1))].kubernetes
	if cluster.Minor() >= needs {
		if flux.Minor() >= uint64(len(releases)) {
			findings.Add(report.Note, "flux-unknown-release", "", "k3deck does not know which Kubernetes Flux %s needs, and writes its files as %s would", version, newestKnown).
				At(w.at("version")).Fix("see its release notes")
		}
		return
	}
	fix := "upgrade Kubernetes first"
	if cluster.Minor() >= releases[0].kubernetes {
		fix = fmt.Sprintf("set flux.version: %s, the newest that fits, or upgrade Kubernetes first", Fitting(kubernetes))
	}
	findings.Add(severity, "flux-kubernetes", "", "Flux %s needs Kubernetes 1.%d or newer, and this is 1.%d", version, needs, cluster.Minor()).At(w.at("version")).Fix("%s", fix)
}
