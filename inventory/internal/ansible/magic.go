package ansible

import (
	"path/filepath"
	"slices"
	"strings"
)

// reservedNames mean the same in every template, whatever the inventory sets.
var reservedNames = []string{
	"inventory_hostname", "inventory_hostname_short", "group_names", "groups", "hostvars", "playbook_dir", "omit",
	"true", "false", "none", "True", "False", "None",
}

// playNames exist only while a playbook runs, so no default may stand in for them.
var playNames = []string{
	"ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "ansible_play_name", "play_hosts",
	"ansible_version", "ansible_playbook_python", "ansible_config_file", "ansible_inventory_sources", "vars",
}

// hostVariables is what a template can name.
type hostVariables struct {
	frame *frame
	scope Scope
}

func (v hostVariables) Get(name string) (any, bool, error) {
	if value, ok := v.reserved(name); ok {
		return value, true, nil
	}
	if definition, ok := v.scope.Winner(name); ok {
		value, err := v.frame.toJinja(v.scope, name, definition.Data)
		return value, true, err
	}
	if slices.Contains(playNames, name) {
		return nil, false, Position{}.Errorf("use groups, or write the value out", "uses %s, which exists only while a playbook runs", name)
	}
	host := v.scope.host
	switch {
	case host == nil:
		return nil, false, nil
	case name == "inventory_file" && host.file != "":
		return host.file, true, nil
	case name == "inventory_dir" && host.file != "":
		return filepath.Dir(host.file), true, nil
	case !v.scope.viaHostvars:
		if value, ok, err := v.connection(name); ok {
			return value, true, err
		}
	}
	return v.scope.world.facts.variable(host.Name, name)
}

// connection gives the names that Ansible fills in for the host it is working on.
func (v hostVariables) connection(name string) (any, bool, error) {
	for _, alias := range aliasesOf(name) {
		if definition, ok := v.scope.Winner(alias); ok {
			value, err := v.frame.toJinja(v.scope, alias, definition.Data)
			return value, true, err
		}
	}
	switch name {
	case "ansible_host", "ansible_ssh_host":
		return v.scope.host.Name, true, nil
	case "ansible_connection":
		return "ssh", true, nil
	}
	return nil, false, nil
}

func (v hostVariables) reserved(name string) (any, bool) {
	world, host := v.scope.world, v.scope.host
	switch {
	case name == "groups":
		return groupHosts{world}, true
	case name == "hostvars":
		return allHostVariables(v), true
	case name == "playbook_dir":
		return world.playbookDir, true
	case name == "omit":
		return omitText, true
	case host == nil:
		return nil, false
	case name == "inventory_hostname", name == "inventory_hostname_short" && isIPAddress(host.Name):
		return host.Name, true
	case name == "inventory_hostname_short":
		short, _, _ := strings.Cut(host.Name, ".")
		return short, true
	case name == "group_names":
		var names []string
		for _, group := range host.Groups() {
			if group != world.inventory.All {
				names = append(names, group.Name)
			}
		}
		slices.Sort(names)
		return listFromGo(names), true
	}
	return nil, false
}

func (v hostVariables) Keys() ([]string, error) {
	names := append(v.scope.Names(), "group_names", "inventory_hostname", "inventory_hostname_short")
	slices.Sort(names)
	return slices.Compact(names), nil
}

// allHostVariables is hostvars.
type allHostVariables hostVariables

func (v allHostVariables) Get(name string) (any, bool, error) {
	host := v.scope.world.inventory.hosts[name]
	if host == nil {
		return nil, false, nil
	}
	scope := host.Scope.In(v.scope.world)
	scope.viaHostvars = true
	if err := scope.Err(); err != nil {
		return nil, true, Position{}.Errorf("repair that file", "uses the variables of host %s, which cannot be read (%v)", name, err)
	}
	return hostVariables{v.frame, scope}, true, nil
}

func (v allHostVariables) Keys() ([]string, error) {
	return HostNames(v.scope.world.inventory.Hosts), nil
}

// groupHosts is groups.
type groupHosts struct{ world *World }

func (g groupHosts) Get(name string) (any, bool, error) {
	inv := g.world.inventory
	group := inv.groups[name]
	if group == nil || group == inv.environment {
		return nil, false, nil
	}
	hosts, err := g.world.groups.get(name, func() ([]any, error) { return listFromGo(HostNames(group.Hosts())), nil })
	return hosts, true, err
}

func (g groupHosts) Keys() ([]string, error) { return groupNames(g.world.inventory.Groups), nil }

// HostNames returns the names of hosts.
func HostNames(hosts []*Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func groupNames(groups []*Group) []string {
	names := make([]string, len(groups))
	for i, group := range groups {
		names[i] = group.Name
	}
	return names
}
