package node

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

//go:embed usage.sh
var usageScript string

// UsageCall has a host measure its processors, its memory and the kubelet's disk.
func UsageCall() remote.Call {
	return remote.Call{Script: remote.Script{Name: "node-usage", Body: usageScript}}
}

// ParseUsage reads the answer to UsageCall. What is missing from it stays unknown.
func ParseUsage(facts remote.Facts) (cpu, memory, disk report.Usage) {
	if samples, total := facts.All("ticks"), facts.Int("cores")*1000; len(samples) == 2 && total > 0 {
		busyBefore, allBefore := countTicks(samples[0])
		busy, all := countTicks(samples[1])
		if cpu.Total = &total; all > allBefore {
			cpu.Used = new(min(max(total*(busy-busyBefore)/(all-allBefore), 0), total))
		}
	}
	meminfo := facts.Files["/proc/meminfo"]
	if kiB := numbers(wordAfter(meminfo, "MemTotal:") + " " + wordAfter(meminfo, "MemAvailable:")); len(kiB) == 2 {
		memory = report.Usage{Total: new(kiB[0] << 10), Used: new((kiB[0] - kiB[1]) << 10)}
	}
	if kiB := numbers(facts.Get("disk")); len(kiB) == 2 {
		disk = report.Usage{Total: new(kiB[0] << 10), Used: new(kiB[1] << 10)}
	}
	return cpu, memory, disk
}

// countTicks reads user, nice, system, idle, iowait, irq, softirq and steal. The guests' time after those is part of the first two.
func countTicks(line string) (busy, all int64) {
	const idle, iowait, guest = 3, 4, 8
	ticks := numbers(line)
	for i, n := range ticks[:min(len(ticks), guest)] {
		if all += n; i != idle && i != iowait {
			busy += n
		}
	}
	return busy, all
}

// numbers is nil unless every word is one.
func numbers(text string) (all []int64) {
	for word := range strings.FieldsSeq(text) {
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return nil
		}
		all = append(all, n)
	}
	return all
}
