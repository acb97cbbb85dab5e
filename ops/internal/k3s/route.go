package k3s

import (
	"fmt"
	"slices"
)

// hop is one version on the way to an upgrade's target.
type hop struct {
	version, why string
	// serversOnly marks a release that only etcd needs.
	serversOnly bool
}

func minor(version string) int { return versionNumbers(version)[1] }

func older(a, b string) bool { return compareVersions(a, b) < 0 }

// etcdSteps lists the releases that bring a new minor of etcd. Before one, every
// member must have run a release with the etcd patch that the new minor relies on.
var etcdSteps = []struct {
	from, through, why string
	prepared           func(version string) bool
}{
	{"v1.33.11-rc1+k3s1", "v1.33.10+k3s1", "etcd must run 3.5.26 before 3.6, or members that were removed can come back and break its quorum",
		func(v string) bool { return !older(v, "v1.33.7+k3s3") || minor(v) == 32 && !older(v, "v1.32.11+k3s3") }},
	{"v1.37.0-rc1+k3s1", "v1.36.2+k3s1", "etcd must run 3.6.11 before 3.7",
		func(v string) bool { return !older(v, "v1.36.2+k3s1") }},
}

func crossesEtcdMinor(from, to string) bool {
	for _, step := range etcdSteps {
		if older(from, step.from) && !older(to, step.from) {
			return true
		}
	}
	return false
}

// route goes one minor at a time, from the oldest node to the target. Where a
// server already runs a minor, its release is used; otherwise newest finds one.
func route(servers, agents []string, target string, etcd bool, newest func(minor int) (string, error)) ([]hop, error) {
	all := slices.Concat(servers, agents)
	oldestServer := slices.MinFunc(servers, compareVersions)
	var hops []hop
	for m := minor(slices.MinFunc(all, compareVersions)) + 1; m < minor(target); m++ {
		next := hop{why: "minors cannot be skipped"}
		if m <= minor(oldestServer) {
			next.why = "agents that lag behind catch up"
		}
		if running := slices.DeleteFunc(slices.Clone(all), func(v string) bool { return minor(v) != m || !slices.Contains(servers, v) }); len(running) > 0 {
			next.version = slices.MinFunc(running, compareVersions)
		} else if version, err := newest(m); err != nil {
			return nil, err
		} else if next.version = version; minor(version) != m {
			return nil, fmt.Errorf("the channel v1.%d leads to %s", m, version)
		}
		hops = append(hops, next)
	}
	hops = append(hops, hop{version: target})
	if etcd {
		hops = withEtcdSteps(oldestServer, hops)
	}
	return hops, nil
}

func withEtcdSteps(from string, hops []hop) []hop {
	var all []hop
	for i, next := range hops {
		replaced := false
		for _, step := range etcdSteps {
			if older(from, step.from) && !older(next.version, step.from) && !step.prepared(from) {
				// It does for its whole minor, unless the target is a later patch of that.
				replaced = i < len(hops)-1 && minor(step.through) == minor(next.version)
				all = append(all, hop{version: step.through, why: step.why, serversOnly: minor(step.through) == minor(from) || !replaced})
				from = step.through
			}
		}
		if !replaced {
			all = append(all, next)
			from = slices.MaxFunc([]string{from, next.version}, compareVersions)
		}
	}
	return all
}

// hazards names what else changes between two releases, for the operator to judge.
func hazards(from, to string, all settings) []string {
	var notes []string
	crosses := func(version string) bool { return older(from, version) && !older(to, version) }
	if crosses("v1.31.6+k3s1") || minor(from) == 32 && crosses("v1.32.2+k3s1") {
		notes = append(notes, "containerd 2 arrives; a custom config.toml.tmpl still works, and its successor is config-v3.toml.tmpl")
	}
	if crosses("v1.32.2+k3s1") && !all.has(setting{Key: "disable", Value: "traefik"}) {
		notes = append(notes, "the bundled Traefik goes from v2 to v3, whose resources and rules differ")
	}
	if crosses("v1.37.0-rc1+k3s1") {
		notes = append(notes, "k3s starts to bundle the Gateway API's CRDs, which may meet your own")
	}
	return notes
}
