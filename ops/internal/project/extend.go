package project

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// This file adds to an inventory that exists. It only guesses how: the caller reads the result back.

var (
	roleGroups = map[inventory.Role]*regexp.Regexp{
		inventory.RoleServer: regexp.MustCompile(`(^|[_-])(server|master|control[_-]plane)s?$`),
		inventory.RoleAgent:  regexp.MustCompile(`(^|[_-])(agent|worker|node)s?$`),
	}
	counterparts = strings.NewReplacer("server", "agent", "master", "worker", "kube_control_plane", "kube_node", "control_plane", "workers", "control-plane", "workers")
	iniSection   = regexp.MustCompile(`(?m)^[ \t]*\[([^\]\s]+)\][ \t\r]*(?:[#;].*)?$`)
)

func isINI(path string, text []byte) bool {
	return !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) && iniSection.Match(text)
}

// iniLine takes values that are plain words.
func iniLine(name string, vars Vars) string {
	for _, v := range vars {
		name += fmt.Sprintf(" %s=%v", v.Name, v.Value)
	}
	return name + "\n"
}

// groupsOf lists the groups of the cluster's nodes of a role that are named after it.
func groupsOf(cluster *inventory.Cluster, role inventory.Role) (groups []string, file string) {
	i := slices.IndexFunc(cluster.Nodes, func(n *inventory.Node) bool { return n.Role == role })
	if i < 0 {
		return nil, ""
	}
	return slices.DeleteFunc(cluster.Nodes[i].Groups(), func(name string) bool { return !roleGroups[role].MatchString(name) }), cluster.Nodes[i].File()
}

// HasParentGroup reports a cluster whose servers are in NAME_servers or the like.
func HasParentGroup(cluster *inventory.Cluster) bool {
	groups, _ := groupsOf(cluster, inventory.RoleServer)
	return slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(group, cluster.Name+"_") })
}

// AddNodes lists the hosts beside their like. What they need beyond an address, a port and a user goes into host_vars.
func (f *Files) AddNodes(c *Cluster, to *inventory.Cluster) {
	serverGroups, serverFile := groupsOf(to, inventory.RoleServer)
	before, after := map[string][]byte{}, map[string][]byte{}
	for _, n := range c.Nodes {
		groups, file := groupsOf(to, n.Role)
		if file = cmp.Or(file, serverFile); len(serverGroups) == 0 || file == "" {
			f.Err = cmp.Or(f.Err, errors.New("its servers are in no group that is named after their role"))
			return
		}
		if before[file] == nil {
			before[file] = f.read(file)
			after[file] = before[file]
		}
		vault := Vault{Password: c.Vault.Password}
		own, more := ownVariables(n, peerIn(to, n.Role), &vault)
		add := addToYAML
		if isINI(file, before[file]) {
			add = addToINI
		}
		var err error
		if after[file], err = add(file, after[file], groups, serverGroups, n.Name, own); err != nil {
			f.Err = cmp.Or(f.Err, err)
			return
		}
		if c.SudoPassword != "" {
			more = more.With("ansible_become_password", vault.keep("ansible_become_password", c.SudoPassword))
		}
		f.hostVars(filepath.Dir(file), n.Name, more)
		f.vault(&vault, filepath.Join(filepath.Dir(file), "host_vars", n.Name, "vault.yaml"))
	}
	for _, file := range sortedKeys(before) {
		f.edit(file, before[file], after[file])
	}
}

// shared returns a variable, as it was written, if a new host in the peer's groups would have it too.
func shared(peer *inventory.Node, name string) (raw any, source string) {
	explanation, _ := peer.Explain(name, true)
	for _, definition := range explanation.Definitions {
		if !strings.HasPrefix(definition.Source, "host ") && definition.Source != "-e" {
			return definition.Raw, definition.Source
		}
	}
	return nil, ""
}

func peerIn(cluster *inventory.Cluster, role inventory.Role) *inventory.Node {
	return cluster.Nodes[max(0, slices.IndexFunc(cluster.Nodes, func(n *inventory.Node) bool { return n.Role == role }))]
}

// Reach is the connection variables that a new host would get from the cluster's groups, or with
// onlyAll from the group all. A user, key or jump host that each host sets for itself is lent too.
func Reach(cluster *inventory.Cluster, onlyAll bool) (vars Vars) {
	peer := peerIn(cluster, inventory.RoleAgent)
	for _, name := range peer.Names() {
		if !strings.HasPrefix(name, "ansible_") || strings.HasSuffix(name, "_host") {
			continue
		}
		raw, source := shared(peer, name)
		explanation, _ := peer.Explain(name, false)
		text, err := peer.Var(name).Text()
		switch overridden := len(explanation.Definitions) > 0 && explanation.Definitions[0].Source != source; {
		case err != nil || onlyAll && source != "group all":
		case source != "" && overridden && !startsTemplate.MatchString(fmt.Sprint(raw)):
			vars = vars.With(name, Text(fmt.Sprint(raw)))
		case source != "" || name != "ansible_port" && slices.Contains(LoginVariables, name):
			vars = vars.With(name, Text(text))
		}
	}
	return vars
}

// ownVariables are those in which the host differs from what its groups give it.
func ownVariables(n Node, peer *inventory.Node, vault *Vault) (inline, more Vars) {
	inline = Vars{}.With("ansible_host", n.Address)
	for _, name := range LoginVariables {
		value, isWord := n.Login[name], userName.MatchString(n.Login[name])
		if raw, _ := shared(peer, name); fmt.Sprint(raw) == value || startsTemplate.MatchString(fmt.Sprint(raw)) && LoginOf(peer)[name] == value {
			continue
		} else if isWord {
			inline = inline.With(name, value)
		} else {
			more = more.With(name, Text(value))
		}
	}
	if mark, _ := peer.Var("k3deck_cluster").Text(); mark != "" {
		if raw, _ := shared(peer, "k3deck_cluster"); raw != mark {
			more = more.With("k3deck_cluster", Text(mark))
		}
	}
	if n.Found != nil {
		return inline, append(more, asFound(n, peer, vault)...)
	}
	// The variables for config.yaml add up, while a host's flags would replace its group's.
	var config Vars
	for _, flag := range n.Flags {
		key, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		config = config.With(key, value)
	}
	if name := "k3s_" + string(n.Role) + "_config"; config != nil && !peer.Var(name).Defined() {
		more = more.With(name, config)
	} else if config != nil {
		more = more.With(string(n.Role)+"_config_yaml", config)
	}
	return inline, more
}

// asFound gives a host that runs k3s its own settings in place of its groups'.
func asFound(n Node, peer *inventory.Node, vault *Vault) (vars Vars) {
	if flags := vault.flags(n.Found.Settings); flags != nil {
		vars = vars.With(argsVariable(n.Role), flags)
	}
	for _, name := range sortedKeys(n.Found.Variables) {
		vars = vars.With(name, vault.hide(name, n.Found.Variables[name].Value, n.Found.Variables[name].Masked))
	}
	for _, name := range k3s.SettingVariables(n.Role) {
		if _, source := shared(peer, name); source != "" && vars.get(name) == nil && !strings.Contains(name, "token") {
			vars = append(vars, Var{Name: name})
		}
	}
	return section("As found on this host. What is empty, it does not take from its groups.", vars)
}

// findGroup returns the mapping that defines the first of the groups, and the one that holds it.
func findGroup(holder yamlfile.Node, groups []string) (group, parent yamlfile.Node, name string) {
	for _, key := range holder.Keys() {
		if slices.Contains(groups, key) && slices.Contains(holder.Get(key).Keys(), "hosts") {
			return holder.Get(key), holder, key
		}
	}
	for _, key := range holder.Keys() {
		if group, parent, name = findGroup(holder.Get(key, "children"), groups); name != "" {
			break
		}
	}
	return group, parent, name
}

func addToYAML(path string, text []byte, groups, serverGroups []string, host string, vars Vars) ([]byte, error) {
	file, err := yamlfile.Parse(path, text)
	if err != nil {
		return nil, err
	} else if len(file.Documents()) != 1 {
		return nil, errors.New("its hosts are not in one plain YAML document")
	}
	top := file.Documents()[0]
	group, _, name := findGroup(top, groups)
	if len(groups) == 0 { // the first agent
		var parent yamlfile.Node
		_, parent, name = findGroup(top, serverGroups)
		group = parent.Get(counterparts.Replace(name))
		if empty, _, found := findGroup(top, []string{counterparts.Replace(name)}); found != "" {
			group = empty
		}
	}
	if name == "" {
		return nil, errors.New("the group of its nodes lists no hosts itself")
	}
	var edits []yamlfile.Edit
	for _, v := range vars {
		edits = append(edits, yamlfile.Set(group.Get("hosts", host, v.Name), fmt.Sprint(v.Value)))
	}
	edited, err := yamlfile.Apply(edits)
	return edited[file], err
}

// iniEnd is where a line is added to a section, or -1.
func iniEnd(text []byte, section string) int {
	end, offset, inside := -1, 0, false
	for line := range strings.Lines(string(text)) {
		offset += len(line)
		if heading := iniSection.FindStringSubmatch(strings.TrimPrefix(line, "\uFEFF")); heading != nil {
			inside = heading[1] == section
		}
		if words := strings.TrimSpace(line); inside && words != "" && !strings.ContainsAny(words[:1], "#;") {
			end = offset
		}
	}
	return end
}

func addToINI(_ string, text []byte, groups, serverGroups []string, host string, vars Vars) ([]byte, error) {
	insert := func(at int, line string) { text = slices.Concat(appended(text[:at], line), text[at:]) }
	if len(groups) == 0 {
		groups = []string{counterparts.Replace(serverGroups[0])}
		if iniEnd(text, groups[0]) < 0 {
			for _, section := range iniSection.FindAllSubmatchIndex(text, -1) {
				name := string(text[section[2]:section[3]])
				if children := strings.Fields(string(text[section[1]:max(section[1], iniEnd(text, name))])); strings.HasSuffix(name, ":children") && slices.Contains(children, serverGroups[0]) && !slices.Contains(children, groups[0]) {
					insert(iniEnd(text, name), groups[0]+"\n")
					break
				}
			}
			insert(len(text), "\n["+groups[0]+"]\n")
		}
	}
	for _, group := range groups {
		if at := iniEnd(text, group); at >= 0 {
			insert(at, iniLine(host, vars))
			return text, nil
		}
	}
	return nil, errors.New("the group of its nodes lists no hosts itself")
}
