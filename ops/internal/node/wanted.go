// Package node prepares Linux hosts for Kubernetes, and checks that they can run it.
package node

import (
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
)

// Variables names the inventory variables that this package reads.
var Variables = []string{"node_sysctls", "node_modules", "node_packages", "node_keep_swap"}

// Wanted is how the inventory wants a host prepared, with the defaults added.
type Wanted struct {
	Sysctls  []Sysctl
	Modules  []string
	Packages []string
	KeepSwap bool
}

// Sysctl is one kernel setting.
type Sysctl struct{ Key, Value string }

// Path is the setting's file. In a dotted key, a slash stands for a dot in a
// name, as in net.ipv4.conf.eth0/100.rp_filter.
func (s Sysctl) Path() string { return "/proc/sys/" + swapSeparators(s.Key) }

var swapSeparators = strings.NewReplacer(".", "/", "/", ".").Replace

// dottedKey turns the spelling with slashes into the one with dots.
func dottedKey(key string) string {
	if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '/' {
		return swapSeparators(key)
	}
	return key
}

// Sysctl values are lists of words, and the kernel prints them with tabs.
func singleSpaced(value string) string { return strings.Join(strings.Fields(value), " ") }

var (
	sysctlKey   = regexp.MustCompile(`^\w[\w-]*([./][\w@:-]+)+$`)
	moduleName  = regexp.MustCompile(`^\w[\w-]*$`)
	packageName = regexp.MustCompile(`^[[:alnum:]][\w.+:-]*$`)
)

// Decode reads a host's variables.
func Decode(host *inventory.Node) (Wanted, error) {
	wanted := Wanted{Sysctls: []Sysctl{
		{"net.bridge.bridge-nf-call-iptables", "1"},
		{"net.bridge.bridge-nf-call-ip6tables", "1"},
		{"net.ipv4.ip_forward", "1"},
	}}
	err := wanted.addSysctls(host.Var("node_sysctls"))
	if err != nil {
		return wanted, err
	}
	if wanted.Modules, err = names(host.Var("node_modules"), moduleName, "kernel module", "overlay", "br_netfilter"); err != nil {
		return wanted, err
	}
	if wanted.Packages, err = names(host.Var("node_packages"), packageName, "package"); err != nil {
		return wanted, err
	}
	wanted.KeepSwap, err = host.Var("node_keep_swap").Bool()
	return wanted, err
}

func (w *Wanted) addSysctls(variable inventory.Value) error {
	entries, err := variable.Map()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		value, err := entry.Value.Text()
		if err != nil {
			return err
		}
		if !sysctlKey.MatchString(entry.Key) {
			return entry.Value.Errorf("write it as `sysctl -a` does, such as vm.max_map_count", "is not the name of a kernel setting")
		}
		switch value = singleSpaced(value); value {
		case "":
			return entry.Value.Errorf("give it one, or remove the line", "has no value")
		case "true", "false":
			return entry.Value.Errorf("write 1 or 0", "is a boolean, which the kernel does not accept")
		}
		sysctl := Sysctl{dottedKey(entry.Key), value}
		if i := slices.IndexFunc(w.Sysctls, func(s Sysctl) bool { return s.Key == sysctl.Key }); i >= 0 {
			w.Sysctls[i] = sysctl
		} else {
			w.Sysctls = append(w.Sysctls, sysctl)
		}
	}
	return nil
}

func names(variable inventory.Value, valid *regexp.Regexp, kind string, all ...string) ([]string, error) {
	items, err := variable.List()
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		name, err := item.Text()
		if err != nil {
			return nil, err
		}
		if !valid.MatchString(name) {
			return nil, item.Errorf("give one plain name an item, with no options or version", "is not the name of a %s", kind)
		}
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all, nil
}
