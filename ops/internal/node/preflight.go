package node

import (
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// A clock is read to the second and its answer takes time to arrive, so a
// little skew means nothing. A minute breaks certificates that were just issued.
const (
	skewWarning = 10 * time.Second
	skewError   = time.Minute
)

// Arch is the host's architecture as Go names it, or "" if k3s has no build for it.
func (o Observed) Arch() string {
	switch machine := o.Machine; {
	case machine == "x86_64" || machine == "amd64":
		return "amd64"
	case machine == "aarch64" || machine == "arm64":
		return "arm64"
	case strings.HasPrefix(machine, "arm") && !strings.HasPrefix(machine, "armv5") && !strings.HasPrefix(machine, "armv6"):
		return "arm"
	}
	return ""
}

// Preflight checks that the host can run Kubernetes at all.
func (m Machine) Preflight(findings *finding.List) {
	o := m.Observed
	if o.OS != "Linux" || o.Arch() == "" {
		findings.Add(report.Error, "architecture", m.Name, "k3s has no build for %s on %s", o.OS, o.Machine).
			Fix("use Linux on amd64, arm64 or armv7")
	}
	if !o.Systemd {
		findings.Add(report.Error, "init-system", m.Name, "the host does not run systemd, which k3deck needs to start k3s and to change it safely").
			Fix("use a distribution with systemd, such as Debian, Ubuntu or Rocky Linux")
	}
	if !o.MemoryCgroup {
		findings.Add(report.Error, "memory-cgroup", m.Name, "the running kernel has the memory cgroup turned off").
			Fix("add `cgroup_memory=1 cgroup_enable=memory` to the kernel's command line (on a Raspberry Pi, to the one line of /boot/firmware/cmdline.txt) and reboot")
	}
}

// CheckClocks compares the hosts' clocks with each other, by their median, and
// that with the operator's. joining names the hosts for which skew blocks the run.
func CheckClocks(machines []Machine, joining func(name string) bool, findings *finding.List) {
	if len(machines) == 0 {
		return
	}
	skews := []time.Duration{0} // the operator's clock breaks a tie between two hosts
	for _, m := range machines {
		skews = append(skews, m.Observed.Skew)
	}
	if len(skews)%2 == 0 {
		skews = skews[1:]
	}
	slices.Sort(skews)
	median := skews[len(skews)/2]
	for _, m := range machines {
		if skew := m.Observed.Skew - median; skew.Abs() > skewWarning {
			findings.Add(finding.ErrorIf(skew.Abs() > skewError && joining(m.Name)), "clock-skew", m.Name, "its clock is %s the other hosts'", aheadOrBehind(skew)).
				Fix("run `timedatectl set-ntp true` on it; certificates and leases depend on the time")
		}
	}
	if median.Abs() > skewError {
		findings.Add(report.Warning, "clock-skew", "", "the hosts' clocks are %s this machine's", aheadOrBehind(median)).
			Fix("set whichever is wrong, or new certificates may be refused here")
	}
}

func aheadOrBehind(skew time.Duration) string {
	if skew < 0 {
		return skew.Abs().String() + " behind"
	}
	return skew.String() + " ahead of"
}
