package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	lockFile = "/run/k3deck/lock"
	stateDir = "/var/lib/k3deck"
)

func (h *Host) lock(in *invocation) error {
	verb, run, me := in.args[0], in.args[1], in.args[2]
	lifetime, _ := strconv.ParseInt(in.args[3], 10, 64)
	now := h.now().Unix()
	owner, since, expires, holder := "", now, int64(0), "an earlier run"
	if fields := strings.SplitN(strings.TrimSpace(h.files[lockFile]), " ", 5); len(fields) == 5 {
		owner, holder = fields[1], fields[4]
		since, _ = strconv.ParseInt(fields[2], 10, 64)
		expires, _ = strconv.ParseInt(fields[3], 10, 64)
	}
	switch {
	case verb == "free":
		if owner == run {
			h.write(lockFile, "")
		}
	case owner != run && (expires > now || h.changing):
		in.Say("holder", holder)
		in.Say("age", now-since)
	default:
		if owner != run {
			since = now
		}
		h.write(lockFile, fmt.Sprintf("1 %s %d %d %s\n", run, since, now+lifetime, me))
	}
	return nil
}

// checkFiles takes PATH MODE OLD NEW quadruples.
func (h *Host) checkFiles(args []string) error {
	for file := range slices.Chunk(args, 4) {
		if !h.holds(file[0], file[2]) && !h.holds(file[0], file[3]) {
			return fmt.Errorf("%s has changed since the plan was made; plan again", file[0])
		}
	}
	return nil
}

func (h *Host) holds(path, text string) bool {
	return strings.TrimRight(h.files[path], "\n") == strings.TrimRight(text, "\n")
}

func (h *Host) writeFiles(in *invocation) error {
	run := in.args[0]
	if err := h.checkFiles(in.args[1:]); err != nil {
		return err
	}
	for file := range slices.Chunk(in.args[1:], 4) {
		if old := h.files[file[0]]; run != "" && old != "" && !h.holds(file[0], file[3]) {
			h.write(stateDir+"/backup/"+run+"/old"+file[0], old)
			in.logf("the old %s is in %s/backup/%s/old", file[0], stateDir, run)
		}
		h.write(file[0], file[3])
	}
	return nil
}

func (h *Host) observeNode(in *invocation) error {
	in.Say("uname", "Linux "+cmp.Or(h.hardware.Kernel, "6.1.0")+" "+h.hardware.Machine)
	if !h.hardware.NoSystemd {
		in.Say("systemd", "")
	}
	for module := range strings.FieldsSeq(in.args[0]) {
		if h.modules[module] {
			in.Say("module", module)
		}
	}
	if in.args[1] != "" {
		in.Say("package-manager", "apt-get")
	}
	for name := range strings.FieldsSeq(in.args[1]) {
		if h.packages[name] {
			in.Say("package", name)
		}
	}
	for _, network := range h.hardware.Networks {
		in.Say("address", network)
	}
	in.Say("default-route", "default dev "+strings.Fields(h.hardware.Networks[0])[0])
	in.show(h, in.args[2:]...)
	in.show(h, "/proc/sys/kernel/hostname", "/proc/meminfo", "/proc/swaps", "/proc/cgroups", "/sys/fs/cgroup/cgroup.controllers",
		"/etc/fstab", "/etc/ufw/ufw.conf", "/etc/modules", "/etc/sysctl.conf")
	in.show(h, slices.Concat(h.under("/etc/modules-load.d/"), h.under("/etc/sysctl.d/"))...)
	in.Say("clock", h.now().Unix())
	return nil
}

var availableModules = []string{"overlay", "br_netfilter", "ip_vs", "nf_conntrack", "iscsi_tcp", "dm_crypt", "wireguard"}

func (h *Host) prepare(in *invocation) error {
	switch args := in.args[1:]; in.args[0] {
	case "swap":
		h.write("/proc/swaps", swapsHeading)
	case "modules":
		for _, module := range args {
			if !slices.Contains(availableModules, module) {
				return fmt.Errorf("the kernel module %s cannot be loaded; install this kernel's extra modules, or reboot if it was just updated", module)
			}
			h.loadModule(module)
		}
	case "sysctls":
		for sysctl := range slices.Chunk(args, 3) {
			if h.files[sysctl[1]] == "" {
				return fmt.Errorf("this kernel has no setting %s; check its name in node_sysctls, or add its module to node_modules", sysctl[0])
			}
			h.write(sysctl[1], sysctl[2]+"\n")
		}
	case "packages":
		for _, name := range args[2:] {
			h.packages[name] = true
			in.logf("Setting up %s ...", name)
		}
	}
	return nil
}

func (h *Host) loadModule(module string) {
	if module == "br_netfilter" && !h.modules[module] {
		h.write("/proc/sys/net/bridge/bridge-nf-call-iptables", "1\n")
		h.write("/proc/sys/net/bridge/bridge-nf-call-ip6tables", "1\n")
	}
	h.modules[module] = true
}

func (h *Host) facts(in *invocation) error {
	in.Say("uname", "Linux "+strings.TrimSpace(h.files["/proc/sys/kernel/hostname"])+" 6.1.0 "+h.hardware.Machine)
	for _, network := range h.hardware.Networks {
		in.Say("link", strings.Fields(network)[0])
		in.Say("address", network+" scope global")
	}
	first := h.hardware.Networks[0]
	in.Say("route4", "dev "+strings.Fields(first)[0]+" src "+networkAddress(first))
	in.show(h, "/proc/meminfo")
	return nil
}
