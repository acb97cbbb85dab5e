package k3s

import (
	"context"
	"fmt"
	"path"
	"path/filepath"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// resolveRelease returns nil, with a finding, if the release cannot be had.
func (c *Cluster) resolveRelease(ctx context.Context, source Source, version string, members []*Member, findings *finding.List) *release {
	rel := newRelease(version)
	for _, m := range members {
		if _, done := rel.binaries[m.Observed.Arch()]; done {
			continue
		}
		if err := (resolver{source, c.edges.Fetcher, m.relay()}).addAssets(ctx, rel, m.Observed.Arch()); err != nil {
			findings.AddError(report.Error, "release", "", err)
			return nil
		}
	}
	return rel
}

// The binary is staged beside its destination, so that the swap is one rename.
func (m *Member) stagedBinary(version string) string {
	return path.Join(path.Dir(m.binaryPath()), ".k3deck-"+version)
}

// stagedImages is "" if the release brings no archive.
func (m *Member) stagedImages(rel *release) string {
	if rel == nil || rel.images[m.Observed.Arch()].File == "" {
		return ""
	}
	return path.Join(m.Live.dataDir, "agent/k3deck-"+rel.version, filepath.Base(rel.images[m.Observed.Arch()].File))
}

// VersionCall asks a binary for its version.
func VersionCall(binary string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "k3s-version", Body: "# k3s-version BINARY\n\"$1\" --version 2>/dev/null | { read -r _ _ version _ || true; say version \"$version\"; }\n"}, Args: []string{binary}}
}

func (c *Cluster) stageSteps(m *Member, rel *release, version string) []run.Step {
	step := run.Step{Name: version + "/stage", Title: "Stage " + version, Timeout: run.Unbounded}
	if rel == nil {
		return []run.Step{step}
	}
	binary := rel.binaries[m.Observed.Arch()]
	binary.Path, binary.Mode = m.stagedBinary(version), "755"
	step.Diff = fmt.Sprintf("+ %s (sha256 %s…)\n", binary.Path, binary.SHA256[:12])
	step.Do = func(ctx context.Context, task *run.Task) error {
		if err := c.edges.Fetcher.Place(ctx, m.relay(), binary, task.Log); err != nil {
			return err
		}
		if err := m.checkBinary(ctx, binary, version); err != nil || m.stagedImages(rel) == "" {
			return err
		}
		images := rel.images[m.Observed.Arch()]
		images.Path, images.Mode = m.stagedImages(rel), "644"
		return c.edges.Fetcher.Place(ctx, m.relay(), images, task.Log)
	}
	return []run.Step{step}
}
