package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// The group names of the k3s playbooks in common use. A dash counts as an underscore.
var (
	serverGroups = []string{"server", "servers", "master", "masters", "control_plane",
		"k3s_server", "k3s_servers", "k3s_master", "k3s_masters", "k3s_control_plane", "kube_control_plane"}
	agentGroups = []string{"agent", "agents", "worker", "workers", "node", "nodes",
		"k3s_agent", "k3s_agents", "k3s_worker", "k3s_workers", "k3s_node", "k3s_nodes", "kube_node"}
	clusterGroups = []string{"k3s_cluster", "k3s", "kubernetes", "k8s_cluster", "cluster", "metal"}
	vagueGroups   = []string{"servers", "nodes"}
)

const controlNodeVariable = "k3s_control_node"

func spelling(group *ansible.Group) string { return strings.ReplaceAll(group.Name, "-", "_") }

func isClusterGroup(group *ansible.Group) bool {
	return slices.Contains(clusterGroups, spelling(group))
}

func namesKubernetes(group *ansible.Group) bool {
	return strings.Contains(group.Name, "k3s") || strings.HasPrefix(group.Name, "kube")
}

// plainGroups returns the groups that have one of a role's names. Inventories
// also hold hosts that have nothing to do with k3s, so only the most telling
// names that have hosts count.
func plainGroups(inv *ansible.Inventory, names, otherNames []string) []*ansible.Group {
	var certain, likely, vague []*ansible.Group
	isOther := func(group *ansible.Group) bool { return slices.Contains(otherNames, spelling(group)) }
	isClusterParent := func(parent *ansible.Group) bool {
		return isClusterGroup(parent) || parent != inv.All && slices.ContainsFunc(parent.Children, isOther)
	}
	for _, group := range inv.Groups {
		switch {
		case !slices.Contains(names, spelling(group)):
		case namesKubernetes(group) || slices.ContainsFunc(group.Parents, isClusterParent):
			certain = append(certain, group)
		case !slices.Contains(vagueGroups, group.Name):
			likely = append(likely, group)
		case !meansMachines(inv, group):
			vague = append(vague, group)
		}
	}
	var groups []*ansible.Group
	for _, tier := range [][]*ansible.Group{certain, likely, vague} {
		if groups = append(groups, tier...); len(hostsOf(tier)) > 0 {
			break
		}
	}
	return groups
}

// meansMachines reports whether a group named servers or nodes is about
// machines in general: it holds the agent group, or hosts outside the cluster group.
func meansMachines(inv *ansible.Inventory, group *ansible.Group) bool {
	holds := func(inner *ansible.Group) bool {
		return isClusterGroup(inner) || slices.Contains(agentGroups, spelling(inner))
	}
	if slices.ContainsFunc(group.Family()[1:], holds) {
		return true
	}
	inCluster := setOf(hostsOf(slices.DeleteFunc(slices.Clone(inv.Groups), func(g *ansible.Group) bool { return !isClusterGroup(g) })))
	return len(inCluster) > 0 && slices.ContainsFunc(group.Hosts(), func(host *ansible.Host) bool { return !inCluster[host] })
}

// prefixedGroups returns the children of parent named like prod_servers under prod.
func prefixedGroups(parent *ansible.Group, names []string) []*ansible.Group {
	var groups []*ansible.Group
	for _, child := range parent.Children {
		for _, prefix := range []string{spelling(parent), strings.TrimSuffix(spelling(parent), "_cluster")} {
			if rest, ok := strings.CutPrefix(spelling(child), prefix+"_"); ok && slices.Contains(names, rest) {
				groups = append(groups, child)
				break
			}
		}
	}
	return groups
}

func hostsOf(groups []*ansible.Group) []*ansible.Host {
	var hosts []*ansible.Host
	for _, group := range groups {
		hosts = append(hosts, group.Hosts()...)
	}
	return hosts
}

func familyOf(groups []*ansible.Group) map[*ansible.Group]bool {
	var family []*ansible.Group
	for _, group := range groups {
		family = append(family, group.Family()...)
	}
	return setOf(family)
}

// roles are the groups that make their hosts servers or agents.
type roles struct {
	servers, agents []*ansible.Group
}

func findRoles(inv *ansible.Inventory) roles {
	found := roles{plainGroups(inv, serverGroups, agentGroups), plainGroups(inv, agentGroups, serverGroups)}
	hasPlainServers := len(hostsOf(found.servers)) > 0
	plainServers := familyOf(found.servers)
	for _, parent := range inv.Groups {
		servers, agents := prefixedGroups(parent, serverGroups), prefixedGroups(parent, agentGroups)
		// Beside a real server group, web_servers under web is not a cluster.
		isK3s := func(group *ansible.Group) bool {
			return !hasPlainServers || plainServers[group] || namesKubernetes(group)
		}
		if slices.ContainsFunc(servers, isK3s) {
			found.servers = append(found.servers, servers...)
			found.agents = append(found.agents, agents...)
		}
	}
	return found
}

// nodes returns every k3s host of the inventory, servers first.
func (r roles) nodes(inv *ansible.Inventory) ([]*Node, error) {
	servers, agents := hostsOf(r.servers), hostsOf(r.agents)
	var implied *ansible.Host
	if len(servers) == 0 {
		var others []*ansible.Host
		var err error
		if servers, others, err = byControlNodeVariable(inv); err != nil {
			return nil, err
		}
		if first := impliedServer(inv); first != nil && len(servers) == 0 {
			servers, implied = []*ansible.Host{first}, first
		}
		agents = append(agents, others...)
	}
	var nodes []*Node
	taken := map[*ansible.Host]bool{}
	add := func(hosts []*ansible.Host, role Role) {
		for _, host := range hosts {
			if !taken[host] {
				taken[host] = true
				nodes = append(nodes, &Node{Name: host.Name, Role: role, host: host, scope: host.Scope, isImplied: host == implied})
			}
		}
	}
	add(servers, RoleServer)
	add(agents, RoleAgent)
	return nodes, nil
}

// byControlNodeVariable serves inventories that mark servers with a variable instead of a group.
func byControlNodeVariable(inv *ansible.Inventory) (servers, agents []*ansible.Host, err error) {
	for _, host := range inv.All.Hosts() {
		flag := lookup(host.Scope, controlNodeVariable)
		isServer, err := flag.Bool()
		switch {
		case err != nil:
			return nil, nil, err
		case isServer:
			servers = append(servers, host)
		case flag.Defined() || slices.ContainsFunc(host.Groups(), isClusterGroup):
			agents = append(agents, host)
		}
	}
	return servers, agents, nil
}

// impliedServer follows xanmanning.k3s, which makes the first host the server
// when none is marked. Only that role's flat layout counts: beside any other
// sign of roles, a missing server is more likely a slip.
func impliedServer(inv *ansible.Inventory) *ansible.Host {
	var first *ansible.Host
	for _, group := range inv.Groups {
		hosts := group.Hosts()
		switch name := spelling(group); {
		case len(hosts) > 0 && len(group.Children) == 0 && first == nil &&
			(name == "k3s_cluster" || name == "k3s_nodes" && lookup(hosts[0].Scope, "k3s_release_version").Defined()):
			first = hosts[0]
		case !isClusterGroup(group) && ansible.Nearest(name, slices.Concat(serverGroups, agentGroups)) != "":
			return nil
		}
	}
	if first == nil || lookup(first.Scope, controlNodeVariable).Defined() {
		return nil
	}
	// Without k3s_build_cluster every host is a cluster of its own.
	if build := lookup(first.Scope, "k3s_build_cluster"); build.Defined() {
		if isOn, _ := build.Bool(); !isOn {
			return nil
		}
	}
	return first
}

// checkListings refuses a server group that looks like two clusters' groups.
// Ansible would merge them without a word.
func (r roles) checkListings(inv *ansible.Inventory, oneFile bool) error {
	for _, group := range r.servers {
		var nested *ansible.Listing
		for _, listing := range group.Listings {
			if first := group.Listings[0].Position; oneFile && listing.Position.File != first.File {
				return errorAt(listing.Position, "choose one file with -i, move each into a directory of its own, or name their directory with -i to merge them",
					"group %q also lists servers in %s, so these files may be two clusters", group.Name, first.File)
			}
			if listing.Parent == nil || listing.Parent == inv.All {
				continue
			}
			if nested != nil && nested.Parent != listing.Parent {
				return errorAt(listing.Position,
					fmt.Sprintf("for two clusters, name the groups %s_%s and %s_%[2]s, and the agents' likewise", nested.Parent.Name, group.Name, listing.Parent.Name),
					"group %q lists hosts under both %q and %q, but a name is one group wherever it appears", group.Name, nested.Parent.Name, listing.Parent.Name)
			}
			nested = &listing
		}
	}
	return nil
}

// noServers explains an inventory in which no host is a server.
func noServers(inv *ansible.Inventory, at ansible.Position, hasAgents bool) error {
	accepted := "put the servers in a group named " + strings.Join(serverGroups, ", ")
	problem := "the cluster has agents but no server"
	if !hasAgents {
		accepted += ", and the agents in one named " + strings.Join(agentGroups, ", ")
		problem = "no host is in a server or agent group"
	}
	if len(inv.Hosts) == 0 {
		problem = "the inventory has no hosts, and sets neither eks nor kubeconfig"
	}
	for _, group := range inv.Groups {
		switch nearest := ansible.Nearest(spelling(group), serverGroups); {
		case nearest == spelling(group) && len(group.Hosts()) > 0:
			return errorAt(group.Position, "list the k3s servers in a group named k3s_servers",
				"%s: group %q is taken for machines in general, as it holds agents or hosts outside the cluster group", problem, group.Name)
		case nearest == spelling(group):
			return errorAt(group.Position, "list at least one host in it", "the server group %q is empty", group.Name)
		case nearest != "" && !slices.Contains(agentGroups, spelling(group)) && !isClusterGroup(group):
			return errorAt(group.Position, fmt.Sprintf("rename group %q to %q, or %s", group.Name, nearest, accepted), "%s", problem)
		}
	}
	return errorAt(at, accepted, "%s", problem)
}

// checkLetterCase refuses a group such as Workers, whose hosts would be left out unseen.
func checkLetterCase(inv *ansible.Inventory, nodes []*Node) error {
	isNode := map[*ansible.Host]bool{}
	for _, node := range nodes {
		isNode[node.host] = true
	}
	for _, group := range inv.Groups {
		lower := strings.ToLower(spelling(group))
		if lower == spelling(group) || !slices.Contains(agentGroups, lower) {
			continue
		}
		if slices.ContainsFunc(group.Hosts(), func(host *ansible.Host) bool { return !isNode[host] }) {
			return errorAt(group.Position, fmt.Sprintf("rename it to %q, or to something else if its hosts are not k3s nodes", lower),
				"group %q differs from an agent group only in letter case", group.Name)
		}
	}
	return nil
}
