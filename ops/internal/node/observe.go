package node

import (
	"cmp"
	_ "embed"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

//go:embed observe.sh
var observeScript string

// Observed is what a host says of itself.
type Observed struct {
	OS, Kernel string
	// Machine is `uname -m`.
	Machine      string
	Hostname     string
	Systemd      bool
	MemoryCgroup bool
	CgroupV2     bool
	MemoryMiB    int
	// Skew is how far the host's clock is ahead of the operator's.
	Skew time.Duration
	// Firewall is "ufw" or "firewalld" when one of them is on.
	Firewall  string
	Addresses []Address
	// DefaultLink is the interface of the default route, if there is one.
	DefaultLink string

	facts remote.Facts
}

// Address is an address of a host, with the length of its network.
type Address struct {
	Link   string
	Prefix netip.Prefix
}

// ObserveCall asks a host for all that Prepare and Preflight need.
func ObserveCall(wanted Wanted) remote.Call {
	args := []string{kernelName(strings.Join(wanted.Modules, " ")), strings.Join(wanted.Packages, " ")}
	for _, sysctl := range wanted.Sysctls {
		args = append(args, sysctl.Path())
	}
	return remote.Call{Script: remote.Script{Name: "node-observe", Body: observeScript}, Args: args}
}

// kernelName is a module's name as the kernel spells it.
func kernelName(module string) string { return strings.ReplaceAll(module, "-", "_") }

// Parse reads the answer to ObserveCall, which arrived at the given time.
func Parse(facts remote.Facts, arrived time.Time) Observed {
	o := Observed{
		Hostname:     strings.TrimSpace(facts.Files["/proc/sys/kernel/hostname"]),
		Systemd:      facts.Has("systemd"),
		MemoryCgroup: hasMemoryCgroup(facts.Files),
		Skew:         time.Duration(facts.Int("clock")-arrived.Unix()) * time.Second,
		Firewall:     facts.Get("firewall"),
		DefaultLink:  wordAfter(facts.Get("default-route"), "dev"),
		facts:        facts,
	}
	if uname := strings.Fields(facts.Get("uname")); len(uname) == 3 {
		o.OS, o.Kernel, o.Machine = uname[0], uname[1], uname[2]
	}
	_, o.CgroupV2 = facts.Files["/sys/fs/cgroup/cgroup.controllers"]
	memoryKiB, _ := strconv.Atoi(wordAfter(facts.Files["/proc/meminfo"], "MemTotal:"))
	o.MemoryMiB = memoryKiB / 1024
	if slices.Contains(settingLines(facts.Files["/etc/ufw/ufw.conf"]), "ENABLED=yes") {
		o.Firewall = "ufw"
	}
	for _, line := range facts.All("address") {
		link, text, _ := strings.Cut(line, " ")
		if prefix, err := netip.ParsePrefix(text); err == nil {
			o.Addresses = append(o.Addresses, Address{link, prefix})
		} else if addr, err := netip.ParseAddr(text); err == nil { // a point-to-point link has no length
			o.Addresses = append(o.Addresses, Address{link, netip.PrefixFrom(addr, addr.BitLen())})
		}
	}
	return o
}

// AddressOn returns the first address of an interface; IPv4 comes first.
func (o Observed) AddressOn(link string) (netip.Addr, bool) {
	for _, address := range o.Addresses {
		if address.Link == link {
			return address.Prefix.Addr(), true
		}
	}
	return netip.Addr{}, false
}

// HasAddress reports whether addr is on one of the host's interfaces.
func (o Observed) HasAddress(addr netip.Addr) bool {
	return slices.ContainsFunc(o.Addresses, func(a Address) bool { return a.Prefix.Addr() == addr })
}

func wordAfter(text, word string) string {
	words := strings.Fields(text)
	if i := slices.Index(words, word); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// hasMemoryCgroup asks the running kernel: a boot file may promise what it does not do.
func hasMemoryCgroup(files map[string]string) bool {
	if controllers, v2 := files["/sys/fs/cgroup/cgroup.controllers"]; v2 {
		return slices.Contains(strings.Fields(controllers), "memory")
	}
	for line := range strings.Lines(files["/proc/cgroups"]) {
		if fields := strings.Fields(line); len(fields) == 4 && fields[0] == "memory" {
			return fields[3] == "1"
		}
	}
	return false
}

// settingLines returns the lines of a file that are neither blank nor comments.
func settingLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != ';' {
			lines = append(lines, line)
		}
	}
	return lines
}

// bootFiles lists the files of a NAME.d folder in the order in which systemd
// reads them: by base name, with a file in /etc hiding its namesake in /usr/lib.
func (o Observed) bootFiles(folder string) []string {
	byName := map[string]string{}
	for _, file := range o.facts.Paths() {
		if dir, name := path.Split(file); dir == "/etc/"+folder+"/" || dir == "/usr/lib/"+folder+"/" {
			byName[name] = cmp.Or(byName[name], file)
		}
	}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[name])
	}
	return files
}

func (o Observed) sysctlsIn(files ...string) map[string]string {
	values := map[string]string{}
	for _, file := range files {
		for _, line := range settingLines(o.facts.Files[file]) {
			if key, value, ok := strings.Cut(line, "="); ok {
				values[dottedKey(strings.TrimPrefix(strings.TrimSpace(key), "-"))] = singleSpaced(value)
			}
		}
	}
	return values
}

func (o Observed) modulesIn(files ...string) []string {
	var modules []string
	for _, file := range files {
		for _, line := range settingLines(o.facts.Files[file]) {
			modules = append(modules, kernelName(strings.Fields(line)[0]))
		}
	}
	return modules
}

func (o Observed) swapDevices() []string {
	var devices []string
	for i, line := range settingLines(o.facts.Files["/proc/swaps"]) {
		if i > 0 { // the first line is the heading
			devices = append(devices, strings.Fields(line)[0])
		}
	}
	return devices
}
