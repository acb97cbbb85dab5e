package ansible

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrNeedsFacts is the cause of an error that facts from a host would clear.
var ErrNeedsFacts = errors.New("needs facts from the host")

var (
	// factName matches what Ansible gathers. Any other name can only be a network interface.
	factName = regexp.MustCompile(`^(all_ipv[46]_addresses|apparmor|architecture|(bios|board|chassis|product|system)_\w+|(proc_)?cmdline` +
		`|date_time|default_ipv[46]|device_links|devices|distribution\w*|dns|domain|(effective|real|user)_\w+|env|facter\w*|fibre_channel_wwn` +
		`|fips|flags|form_factor|fqdn|gather_subset|hostname|hostnqn|interfaces|is_chroot|iscsi_iqn|kernel\w*|loadavg|local|locally_reachable_ips|lsb|lvm` +
		`|machine\w*|mem(free_mb|total_mb|ory_mb)|mounts|nodename|ohai\w*|os_family|packages|pkg_mgr|processor\w*|python|python_version|selinux\w*` +
		`|service_mgr|services|ssh_host_key_\w+_public\w*|swap(free|total)_mb|system|systemd|uptime_seconds|userspace_\w+|virtualization_\w+)$`)
	// settingName matches the ansible_ variables that people set, and no host reports.
	settingName = regexp.MustCompile(`^((ssh|become|sudo|su|winrm|psrp|paramiko|shell|scp|sftp|control|remote|async|module|parent|role|loop)(_\w+)?` +
		`|\w+_interpreter|group_priority|check_mode|diff_mode|verbosity|limit|forks|\w+_tags|managed)$`)
)

// factSource holds the facts of the hosts that have answered.
type factSource struct {
	expected bool // without it facts are undefined, as they are for ansible-inventory
	hosts    map[string]map[string]any
}

// WithFacts returns a world with those facts and no remembered results.
func (w *World) WithFacts(facts map[string]map[string]any) *World {
	hosts := make(map[string]map[string]any, len(facts))
	for host, given := range facts {
		hosts[host] = make(map[string]any, len(given))
		for name, value := range given {
			hosts[host][factKey(name)] = fromGo(value)
		}
	}
	return &World{inventory: w.inventory, reader: w.reader, playbookDir: w.playbookDir, facts: factSource{true, hosts}}
}

// factKey spells an interface's name as Ansible does.
func factKey(name string) string { return strings.NewReplacer("-", "_", ":", "_").Replace(name) }

// variable looks up a name that the inventory does not define.
func (f factSource) variable(host, name string) (any, bool, error) {
	key, isAnsible := strings.CutPrefix(name, "ansible_")
	isSetting := slices.Contains(connectionVariables, name) || settingName.MatchString(key) && !factName.MatchString(key)
	switch {
	case name == "ansible_facts":
		return hostFacts{f, host}, true, nil
	case !isAnsible || isSetting:
		return nil, false, nil
	}
	return hostFacts{f, host}.Get(key)
}

// hostFacts is ansible_facts.
type hostFacts struct {
	factSource
	host string
}

func (f hostFacts) Get(key string) (any, bool, error) {
	if !f.expected {
		return nil, false, nil
	}
	facts, answered := f.hosts[f.host]
	if !answered {
		fault := &Error{Message: fmt.Sprintf("uses the fact %s of host %s, ", SafeKey(key), f.host), Cause: ErrNeedsFacts}
		if f.hosts == nil {
			fault.Message, fault.Fix = fault.Message+"which has not been asked yet", "write the value out if it is needed before k3deck connects"
		} else {
			fault.Message, fault.Fix = fault.Message+"which did not answer", "make the host reachable, or write the value out"
		}
		return nil, false, fault
	}
	if value, ok := facts[factKey(key)]; ok {
		return value, true, nil
	}
	interfaces, listed := facts["interfaces"].([]any)
	isKey := func(name any) bool { return factKey(fmt.Sprint(name)) == factKey(key) }
	if listed && !factName.MatchString(key) && !slices.ContainsFunc(interfaces, isKey) {
		return nil, false, nil
	}
	return nil, false, Position{}.Errorf("write the value out, in host_vars if it differs by host", "uses the fact %s, which k3deck does not gather", SafeKey(key))
}

// Keys refuses, because the few facts that k3deck gathers would pass for all of them.
func (f hostFacts) Keys() ([]string, error) {
	if !f.expected {
		return nil, nil
	}
	if _, answered := f.hosts[f.host]; !answered {
		_, _, err := f.Get("list")
		return nil, err
	}
	return nil, Position{}.Errorf("name the facts one by one", "uses all of ansible_facts, and k3deck does not gather them all")
}
