package node

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

//go:embed prepare.sh
var prepareScript string

const (
	fstabFile   = "/etc/fstab"
	modulesFile = "/etc/modules-load.d/k3deck.conf"
	// Named to be read last, so that it wins at boot.
	sysctlFile = "/etc/sysctl.d/zz-k3deck.conf"
	// swapMark turns an fstab line into a comment that destroy can turn back.
	swapMark = "#k3deck-swap# "

	packageTimeout = 20 * time.Minute
)

// Machine is a host with what is wanted of it and what it said of itself.
type Machine struct {
	Name     string
	Host     remote.Host
	Wanted   Wanted
	Observed Observed
}

// PrepareCall does one part of the preparation on the running system.
func PrepareCall(what string, args ...string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "node-prepare", Body: prepareScript}, Args: append([]string{what}, args...)}
}

// Prepare returns the steps that the host still needs. A setting that another
// tool already keeps in a file of its own counts as kept. proxies is NAME=VALUE lines.
func (m Machine) Prepare(proxies string, findings *finding.List) []run.Step {
	// Packages may bring modules, and modules bring sysctls.
	return slices.Concat(m.swapStep(), m.packageStep(proxies, findings), m.moduleStep(), m.sysctlStep(findings))
}

// step changes the running system first: what the kernel refuses is not kept for the next boot.
func (m Machine) step(name, title, diff string, calls []remote.Call, file File) []run.Step {
	write := file.Old != file.New
	if len(calls) == 0 && !write {
		return nil
	}
	if write {
		diff += file.Diff()
	}
	return []run.Step{{Name: name, Title: title, Diff: diff, Do: func(ctx context.Context, task *run.Task) error {
		calls := slices.Clone(calls)
		if write {
			calls = append(calls, WriteCall(task.RunID(), file))
		}
		return Exec(ctx, task, m.Host, calls...)
	}}}
}

func (m Machine) unchanged(path string) File {
	text := m.Observed.facts.Files[path]
	return File{Path: path, Mode: "644", Old: text, New: text}
}

func (m Machine) swapStep() []run.Step {
	if m.Wanted.KeepSwap {
		return nil
	}
	var diff string
	var calls []remote.Call
	for _, device := range m.Observed.swapDevices() {
		diff += "- swap on " + device + "\n"
		calls = []remote.Call{PrepareCall("swap")}
	}
	fstab := m.unchanged(fstabFile)
	fstab.New = withoutSwap(fstab.Old)
	return m.step("swap", "Turn swap off", diff, calls, fstab)
}

// withoutSwap goes by the type field alone: /srv/swapdata may be a real file system.
func withoutSwap(fstab string) string {
	var text strings.Builder
	for line := range strings.Lines(fstab) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[2] == "swap" && fields[0][0] != '#' {
			text.WriteString(swapMark)
		}
		text.WriteString(line)
	}
	return text.String()
}

func (m Machine) packageStep(proxies string, findings *finding.List) []run.Step {
	missing := without(m.Wanted.Packages, m.Observed.facts.All("package"))
	if len(missing) == 0 {
		return nil
	}
	manager := m.Observed.facts.Get("package-manager")
	if manager == "none" {
		findings.Add(report.Error, "package-manager", m.Name, "node_packages is set, but the host has none of apt-get, dnf, yum, zypper and pacman").
			Fix("install the packages yourself, and leave node_packages out for this host")
		return nil
	}
	call := PrepareCall("packages", append([]string{manager, proxies}, missing...)...)
	call.Timeout = packageTimeout
	return []run.Step{{
		Name: "packages", Title: "Install packages", Diff: "+ " + strings.Join(missing, "\n+ ") + "\n", Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error { return Exec(ctx, task, m.Host, call) },
	}}
}

func (m Machine) moduleStep() []run.Step {
	o, wanted := m.Observed, strings.Fields(kernelName(strings.Join(m.Wanted.Modules, " ")))
	var diff string
	var calls []remote.Call
	if missing := without(wanted, o.facts.All("module")); len(missing) > 0 {
		diff = "+ load " + strings.Join(missing, ", ") + "\n"
		calls = append(calls, PrepareCall("modules", missing...))
	}
	file := m.unchanged(modulesFile)
	kept := o.modulesIn(append(o.bootFiles("modules-load.d"), "/etc/modules")...)
	if len(without(wanted, kept)) > 0 || len(without(o.modulesIn(modulesFile), wanted)) > 0 {
		file.New = Header + strings.Join(wanted, "\n") + "\n"
	}
	return m.step("modules", "Load kernel modules", diff, calls, file)
}

func (m Machine) sysctlStep(findings *finding.List) []run.Step {
	o := m.Observed
	// At boot, /etc/sysctl.conf counts only through its link in /etc/sysctl.d.
	kept, own, legacy := o.sysctlsIn(o.bootFiles("sysctl.d")...), o.sysctlsIn(sysctlFile), o.sysctlsIn("/etc/sysctl.conf")
	var diff string
	var args []string
	text, rewrite := Header, false
	for _, sysctl := range m.Wanted.Sysctls {
		line := fmt.Sprintf("%s = %s\n", sysctl.Key, sysctl.Value)
		text += line
		if live, exists := o.facts.Files[sysctl.Path()]; singleSpaced(live) != sysctl.Value {
			if exists {
				diff += fmt.Sprintf("- %s = %s\n", sysctl.Key, singleSpaced(live))
			}
			diff += "+ " + line
			args = append(args, sysctl.Key, sysctl.Path(), sysctl.Value)
		}
		inOwn := own[sysctl.Key] == sysctl.Value
		rewrite = rewrite || !inOwn && kept[sysctl.Key] != sysctl.Value
		if other, set := legacy[sysctl.Key]; set && other != sysctl.Value || inOwn && kept[sysctl.Key] != sysctl.Value {
			findings.Add(report.Warning, "sysctl-conflict", m.Name, "another file on the host sets %s to something other than %s", sysctl.Key, sysctl.Value).
				Fix("remove it from /etc/sysctl.conf and /etc/sysctl.d, or a reload may undo the setting")
		}
		delete(own, sysctl.Key)
	}
	file := m.unchanged(sysctlFile)
	if rewrite || len(own) > 0 {
		file.New = text
	}
	var calls []remote.Call
	if len(args) > 0 {
		calls = append(calls, PrepareCall("sysctls", args...))
	}
	return m.step("sysctls", "Set kernel settings", diff, calls, file)
}

// Restore returns the step that takes k3deck's preparation out of the host's
// boot files. The running kernel and the packages are left as they are.
func (m Machine) Restore() []run.Step {
	var files []File
	var diff string
	for _, file := range []File{m.unchanged(fstabFile), m.unchanged(modulesFile), m.unchanged(sysctlFile)} {
		if file.New = ""; file.Path == fstabFile {
			file.New = strings.ReplaceAll("\n"+file.Old, "\n"+swapMark, "\n")[1:]
		}
		if file.New != file.Old {
			files, diff = append(files, file), diff+file.Diff()
		}
	}
	if len(files) == 0 {
		return nil
	}
	return []run.Step{{Name: "restore", Title: "Restore the boot settings", Diff: diff,
		Do: func(ctx context.Context, task *run.Task) error {
			return Exec(ctx, task, m.Host, WriteCall("", files...))
		}}}
}

func without(all, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(drop, item) })
}
