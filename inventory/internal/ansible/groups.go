package ansible

import (
	"slices"
	"strconv"
)

var groupKeys = []string{"hosts", "children", "vars"}

// readYAML adds the groups of a YAML or JSON inventory.
func (inv *Inventory) readYAML(document Data) error {
	if document.IsNull() {
		return nil
	}
	if !document.IsMap() {
		return document.at.Errorf("start with a group name, such as all:, and put hosts: below it",
			"an inventory is a mapping of groups, and this file holds %s", document.Shape())
	}
	if isListing(document) {
		return inv.readListing(document)
	}
	entries := document.Entries()
	for _, entry := range entries {
		if entry.Key == "plugin" && entry.Value.Literal() != "" {
			return dynamicInventory(entry.Value.at, "configures an inventory plugin")
		}
	}
	for _, entry := range entries {
		if !entry.Value.IsNull() && entry.Value.node.Anchor != "" && !mayBeGroup(entry) {
			continue // it is there only to be aliased
		}
		if err := inv.readGroup(entry, nil); err != nil {
			return err
		}
	}
	return nil
}

// isBystander reports whether a file that lies in an inventory directory is
// something else, such as Helm values. Ansible passes over those too.
func isBystander(path string, document Data) bool {
	if IsHostsFile(path) || !document.IsMap() && !document.IsList() {
		return false
	}
	return !slices.ContainsFunc(document.Entries(), func(entry Entry) bool {
		return entry.Key == "plugin" || entry.Key == "_meta" || mayBeGroup(entry)
	})
}

// mayBeGroup lets a slip such as host: or Hosts: through, so that it is reported.
func mayBeGroup(entry Entry) bool {
	return slices.ContainsFunc(entry.Value.Entries(), func(section Entry) bool {
		return slices.Contains(groupKeys, section.Key) || section.Value.IsMap() && Nearest(section.Key, groupKeys[:2]) != ""
	})
}

func (inv *Inventory) readGroup(entry Entry, parent *Group) error {
	name, body := entry.Key, entry.Value
	if err := checkName("group", name, body.at); err != nil {
		return err
	}
	if !body.IsNull() && !body.IsMap() {
		return body.at.Errorf("put hosts:, children: or vars: below it", "group %q is %s, not a mapping", name, body.Shape())
	}
	group := inv.addGroup(name, body.at)
	if len(inv.Groups) > maxGroups {
		return body.at.Errorf("split the inventory", "the inventory has more than %d groups", maxGroups)
	}
	if parent != nil {
		if group == inv.All {
			return body.at.Errorf("move it to the top of the file", "the group all cannot be a child")
		}
		parent.addChild(group)
	}
	for _, section := range body.Entries() {
		if err := inv.readSection(group, parent, section); err != nil {
			return err
		}
	}
	return nil
}

func (inv *Inventory) readSection(group, parent *Group, section Entry) error {
	body := section.Value
	if !slices.Contains(groupKeys, section.Key) {
		return body.at.Errorf(Suggest(section.Key, groupKeys, "indent it below hosts:, children: or vars:"),
			"group %q has the unknown key %q", group.Name, SafeKey(section.Key))
	}
	entries := body.Entries()
	if body.isINI {
		entries = body.appendPairs(nil) // each line of a repeated host counts
	}
	switch {
	case body.IsNull():
		return nil
	case body.IsList():
		return body.at.Errorf("write each as name: with no dash", "%s of group %q is a list and must be a mapping", section.Key, group.Name)
	case !body.IsMap() && section.Key == "vars":
		return body.at.Errorf("write each variable as name: value", "vars of group %q must be a mapping", group.Name)
	case !body.IsMap():
		entries = []Entry{{Key: body.Literal(), Value: Data{at: body.at}}}
	}
	if section.Key == "vars" {
		return group.setVars(body)
	}
	read := inv.readGroup
	if section.Key == "hosts" && len(entries) > 0 {
		read = inv.readHosts
		group.Listings = append(group.Listings, Listing{body.at, parent})
	}
	for _, entry := range entries {
		if err := read(entry, group); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) setVars(mapping Data) error {
	for _, pair := range mapping.appendPairs(nil) {
		if pair.Key != "ansible_group_priority" {
			g.vars.add(pair)
			continue
		}
		priority, err := strconv.Atoi(pair.Value.Literal())
		if err != nil {
			return pair.Value.at.Errorf("write a number such as 10", "ansible_group_priority is not a whole number")
		}
		g.priority = priority
	}
	return nil
}

// readHosts adds one key of a hosts mapping, which a range makes many hosts.
func (inv *Inventory) readHosts(entry Entry, group *Group) error {
	at := entry.Value.at
	if err := checkName("host", entry.Key, at); err != nil {
		return err
	}
	if !entry.Value.IsNull() && !entry.Value.IsMap() {
		return at.Errorf("put variables below it, such as ansible_host: ADDRESS", "host %q is followed by %s, not by a mapping", entry.Key, entry.Value.Shape())
	}
	pattern, port := splitPort(entry.Key)
	names, err := expandRanges(pattern, at)
	if err != nil {
		return err
	}
	pairs := entry.Value.appendPairs(nil)
	if err := inv.spend(len(names)*(1+len(pairs)), at); err != nil {
		return err
	}
	for _, name := range names {
		host := inv.hosts[name]
		if host == nil {
			if len(inv.Hosts) == maxHosts {
				return at.Errorf("split the inventory", "the inventory has more than %d hosts", maxHosts)
			}
			host = &Host{Name: name, Position: at, file: inv.reading}
			inv.hosts[name] = host
			inv.Hosts = append(inv.Hosts, host)
			if port != 0 { // as in Ansible, only the first mention of a host sets its port
				host.vars.add(Entry{"ansible_port", plainData(strconv.Itoa(port), at)})
			}
		}
		group.addHost(host)
		host.vars.add(pairs...)
	}
	return nil
}
