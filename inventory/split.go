package inventory

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

func (s site) request(extra ansible.ExtraVars) ansible.Request {
	return ansible.Request{Reader: s.reader, PlaybookDir: s.playbookDir, Sources: s.sources, VarsDirs: s.varsDirs(), Extra: extra}
}

// load reads a site and returns its clusters: at least one, broken if need be.
func (s site) load(extra ansible.ExtraVars) []*Cluster {
	request := s.request(extra)
	request.ExpectFacts = true
	if s.environment != "" {
		request.Environment, request.Siblings = filepath.Base(s.environment), map[string]bool{}
		entries, _ := os.ReadDir(filepath.Dir(s.environment)) // only lint needs them
		for _, entry := range entries {
			request.Siblings[entry.Name()] = entry.IsDir()
		}
	}
	var clusters []*Cluster
	inv, err := ansible.Load(request)
	if err == nil {
		clusters, err = s.split(inv)
	}
	if err != nil {
		clusters = []*Cluster{s.defaultLabel().cluster(KindK3s)}
		clusters[0].Err = publicError(err)
	}
	root := s.root()
	for _, cluster := range clusters {
		cluster.Root, cluster.Dir, cluster.workDir, cluster.inventory = root, s.playbookDir, s.workDir, inv
		cluster.isEnvironment = s.environment != ""
		cluster.checkName()
	}
	return clusters
}

func (s site) split(inv *ansible.Inventory) ([]*Cluster, error) {
	if len(inv.Hosts) == 0 {
		return s.hostless(inv)
	}
	roles := findRoles(inv)
	if err := roles.checkListings(inv, s.discovered && s.environment == ""); err != nil {
		return nil, err
	}
	nodes, err := roles.nodes(inv)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 || nodes[0].Role != RoleServer {
		// A file that could not be read may be what marks the servers.
		for _, host := range inv.Hosts {
			err = cmp.Or(err, host.Scope.Err())
		}
		return nil, cmp.Or(err, noServers(inv, s.position(s.home()), len(nodes) > 0))
	}
	if err := checkLetterCase(inv, nodes); err != nil {
		return nil, err
	}
	return s.gather(nodes, roles.clusterParents(inv)), nil
}

// hostless returns the cluster of an inventory that only has variables.
func (s site) hostless(inv *ansible.Inventory) ([]*Cluster, error) {
	scope := inv.Scope()
	if err := scope.Err(); err != nil {
		return nil, err
	}
	eks, kubeconfig := lookup(scope, "eks"), lookup(scope, "kubeconfig")
	kind := KindEKS
	switch {
	case eks.Defined():
	case kubeconfig.Defined():
		kind = KindKubeconfig
	default:
		return nil, noServers(inv, s.position(s.home()), false)
	}
	name, err := declaredLabel(scope)
	if err != nil {
		return nil, err
	}
	cluster := cmp.Or(name, s.defaultLabel()).cluster(kind)
	cluster.scope = scope
	return []*Cluster{cluster}, nil
}

// clusterParents returns the groups that have servers of their own. A group
// that only gathers other such groups' servers is not one of them.
func (r roles) clusterParents(inv *ansible.Inventory) []*ansible.Group {
	servers, agents := familyOf(r.servers), familyOf(r.agents)
	isServer := setOf(hostsOf(r.servers))
	type candidate struct {
		group   *ansible.Group
		servers []*ansible.Host
		size    int
	}
	var candidates []candidate
	for _, group := range inv.Groups {
		if group == inv.All || servers[group] || agents[group] ||
			!slices.ContainsFunc(group.Children, func(child *ansible.Group) bool { return servers[child] }) {
			continue
		}
		hosts := group.Hosts()
		own := slices.DeleteFunc(slices.Clone(hosts), func(host *ansible.Host) bool { return !isServer[host] })
		if len(own) > 0 {
			candidates = append(candidates, candidate{group, own, len(hosts)})
		}
	}
	// Among groups with the same servers, the one with most hosts is the cluster.
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(len(a.servers), len(b.servers)), cmp.Compare(b.size, a.size))
	})
	var parents []*ansible.Group
	claimed := map[*ansible.Host]bool{}
	for _, candidate := range candidates {
		if slices.ContainsFunc(candidate.servers, func(host *ansible.Host) bool { return claimed[host] }) {
			continue
		}
		parents = append(parents, candidate.group)
		for _, host := range candidate.servers {
			claimed[host] = true
		}
	}
	return parents
}

// gather sorts the nodes into clusters: by k3deck_cluster, else by parent group.
func (s site) gather(nodes []*Node, parents []*ansible.Group) []*Cluster {
	var clusters []*Cluster
	byName := map[string]*Cluster{}
	join := func(node *Node, name label, err error) {
		cluster := byName[name.text]
		if cluster == nil {
			cluster = name.cluster(KindK3s)
			cluster.scope = node.host.Scope
			byName[name.text] = cluster
			clusters = append(clusters, cluster)
		}
		if len(cluster.Nodes) == 0 && node.Role != RoleServer {
			err = cmp.Or(err, errorAt(node.host.Position, "put it in the same parent group as its servers, or give it their "+nameVariable,
				"agent %q is in a cluster that has no server", node.Name))
		}
		cluster.Nodes = append(cluster.Nodes, node)
		cluster.Err = cmp.Or(cluster.Err, publicError(node.host.Scope.Err()), err)
	}
	namer := s.newNamer(nodes, parents)
	for _, node := range nodes {
		names, err := namer.labels(node)
		for _, name := range names {
			join(node, name, err)
		}
	}
	return clusters
}
