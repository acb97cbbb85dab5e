//go:build lab

package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	settleTime = time.Second // after the nodes show, until memory is read
	idleTime   = 10 * time.Second
)

// contender is one way to look at the cluster, and what was measured of it.
type contender struct {
	name    string
	command func() *exec.Cmd
	// cordoned is its word for such a node.
	cordoned string

	frame, live, mebibytes []float64
	idleBytes              int
	idleShare              float64
}

// BenchmarkUI starts k3deck and k9s on one cluster of three nodes. They take turns, so that other load slows all alike.
func BenchmarkUI(b *testing.B) {
	reset(b, 3)
	p := newProject(b)
	p.expect(b, 0, "apply --yes")
	admin := p.fetchKubeconfig(b)
	direct := project{dir: b.TempDir(), home: b.TempDir(), inside: true}
	k9s := func(args ...string) func() *exec.Cmd {
		own := project{dir: b.TempDir(), home: b.TempDir(), inside: true}
		own.env = []string{"K9S_CONFIG_DIR=" + own.dir, "K9S_LOGS_DIR=" + own.dir}
		own.write(b, "config.yaml", "k9s:\n  skipLatestRevCheck: true\n  imageScans: {enable: false}\n")
		args = append(args, "--kubeconfig", admin, "--command", "nodes")
		return func() *exec.Cmd { return own.program(b, filepath.Join(runDir, "../cache/k9s/bin/k9s"), args...) }
	}
	ours := []*contender{
		{name: "k3deck-kubeconfig", cordoned: "Cordoned", command: func() *exec.Cmd { return direct.command(b, "--kubeconfig", admin) }},
		{name: "k3deck-inventory", cordoned: "Cordoned", command: func() *exec.Cmd { return p.command(b) }},
	}
	theirs := []*contender{
		{name: "k9s", cordoned: "SchedulingDisabled", command: k9s()},
		{name: "k9s-splashless", cordoned: "SchedulingDisabled", command: k9s("--splashless")},
	}
	all := slices.Concat(ours, theirs)

	measureIdle(b, admin, all) // first, so that it also fills every cache
	for b.Loop() {
		for _, c := range all {
			s := startOnPty(b, c.command())
			c.frame = append(c.frame, s.firstFrame(b).Seconds()*1000)
			c.live = append(c.live, s.liveNodes(b).Seconds()*1000)
			<-time.After(settleTime)
			c.mebibytes = append(c.mebibytes, s.peakMebibytes(b))
			s.end()
		}
	}
	b.ReportMetric(median(ours[0].live)*float64(time.Millisecond), "ns/op")
	b.Log(comparison(ours, theirs))
}

// measureIdle watches all at once, as each figure is of one process.
func measureIdle(b *testing.B, kubeconfig string, all []*contender) {
	screens := make([]*ptyScreen, len(all))
	for i, c := range all {
		screens[i] = startOnPty(b, c.command())
		screens[i].liveNodes(b)
	}
	<-time.After(3 * settleTime)
	for i, c := range all {
		c.idleBytes, c.idleShare = -screens[i].bytesWritten(), -screens[i].cpuSeconds(b)
	}
	<-time.After(idleTime)
	for i, c := range all {
		c.idleBytes += screens[i].bytesWritten()
		c.idleShare = (c.idleShare + screens[i].cpuSeconds(b)) / idleTime.Seconds()
	}

	// A quiet screen is worth nothing if it does not look.
	kubectl(b, kubeconfig, "cordon", "node3")
	for i, c := range all {
		screens[i].await(b, c.cordoned, func(text string) bool { return strings.Contains(text, c.cordoned) })
		screens[i].end()
	}
	kubectl(b, kubeconfig, "uncordon", "node3")
}

// comparison holds each of ours against the better of theirs.
func comparison(ours, theirs []*contender) string {
	spread := func(values []float64) string {
		return fmt.Sprintf("%.0f (%.0f to %.0f)", median(values), slices.Min(values), slices.Max(values))
	}
	text := fmt.Sprintf("\n%-18s %20s %20s %9s %11s %9s", "case", "first frame, ms", "live nodes, ms", "peak MiB", "idle bytes", "idle CPU")
	for _, c := range slices.Concat(ours, theirs) {
		text += fmt.Sprintf("\n%-18s %20s %20s %9.0f %11d %8.1f%%", c.name, spread(c.frame), spread(c.live), median(c.mebibytes), c.idleBytes, 100*c.idleShare)
	}
	verdict := map[bool]string{true: "met", false: "MISSED"}
	for _, c := range ours {
		var frame, live, memory float64
		for _, other := range theirs {
			frame = max(frame, median(c.frame)/median(other.frame))
			live = max(live, median(c.live)/median(other.live))
			memory = max(memory, median(c.mebibytes)/median(other.mebibytes))
		}
		text += fmt.Sprintf("\n%s, times k9s: first frame %.2f %s, live nodes %.2f %s, memory %.2f %s; idle %s", c.name,
			frame, verdict[frame <= 0.5], live, verdict[live < 1], memory, verdict[memory < 1], verdict[c.idleBytes == 0 && c.idleShare < 0.01])
	}
	return text
}
