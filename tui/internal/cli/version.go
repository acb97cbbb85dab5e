package cli

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// A release sets these through the linker; see .goreleaser.yaml.
var releaseVersion, releaseCommit, releaseDate string

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return versionOf(info)
}

// versionOf falls back on what Go records, which has a commit only if it built from a clone.
func versionOf(info *debug.BuildInfo) string {
	recorded := map[string]string{}
	for _, setting := range info.Settings {
		recorded[setting.Key] = setting.Value
	}
	parts := []string{cmp.Or(releaseVersion, info.Main.Version, "(devel)")}
	if commit := cmp.Or(releaseCommit, recorded["vcs.revision"]); commit != "" {
		parts = append(parts, "commit "+commit[:min(len(commit), 12)])
	}
	if date := cmp.Or(releaseDate, recorded["vcs.time"]); date != "" {
		parts = append(parts, date)
	}
	return strings.Join(parts, ", ")
}
