package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// Kind says who makes a cluster.
type Kind string

// The kinds of cluster.
const (
	KindK3s        Kind = "k3s"        // k3deck installs it on hosts
	KindEKS        Kind = "eks"        // Amazon runs it
	KindKubeconfig Kind = "kubeconfig" // it was made elsewhere
)

// Role is what a node does in a k3s cluster.
type Role string

// The roles of a node.
const (
	RoleServer Role = "server"
	RoleAgent  Role = "agent"
)

// Cluster is one cluster as the inventory describes it.
type Cluster struct {
	Name  string
	Kind  Kind
	Nodes []*Node // servers first, in inventory order
	// Root is the top of the git repository that holds the inventory, or
	// else the project's folder. It is absolute.
	Root string
	// Dir is the playbook directory, against which relative paths in
	// variables resolve. It is absolute.
	Dir string
	// Err says why the cluster cannot be used. It does not affect the others.
	Err error

	inventory     *ansible.Inventory
	scope         ansible.Scope
	workDir       string
	origin        ansible.Position // what gave the cluster its name
	isEnvironment bool
}

// IsEnvironment reports a cluster that is a folder of its own, beside which there may be others.
func (c *Cluster) IsEnvironment() bool { return c.isEnvironment }

// Node is a host that runs k3s.
type Node struct {
	Name string
	Role Role

	host      *ansible.Host
	scope     ansible.Scope
	isImplied bool // a server only because it comes first
}

// HasName reports whether a host or a group of the cluster's inventory has that name, in any letter case.
func (c *Cluster) HasName(name string) bool {
	return c.inventory != nil && (slices.ContainsFunc(c.inventory.Hosts, func(h *ansible.Host) bool { return strings.EqualFold(h.Name, name) }) ||
		slices.ContainsFunc(c.inventory.Groups, func(g *ansible.Group) bool { return strings.EqualFold(g.Name, name) }))
}

// File is the absolute path of the file that first names the node, as inventory_file is.
func (n *Node) File() string { return n.host.File() }

// Groups names the groups that hold the node, directly or not.
func (n *Node) Groups() (names []string) {
	for _, group := range n.host.Groups() {
		names = append(names, group.Name)
	}
	return names
}

// Var returns the first of the names that is defined, as the first server
// sees it, or the group all when there are no hosts.
func (c *Cluster) Var(names ...string) Value { return lookup(c.scope, names...) }

// WithFacts returns a copy whose templates can read host facts. The map leads
// from a host's name to its ansible_facts, whose keys have no ansible_ prefix.
// A fact that is not in it is an error, never undefined; only the name of an
// interface that the fact "interfaces" does not list is.
func (c *Cluster) WithFacts(facts map[string]map[string]any) *Cluster {
	cluster := *c
	if c.scope.World() == nil {
		return &cluster
	}
	world := c.scope.World().WithFacts(facts)
	cluster.scope, cluster.Nodes = c.scope.In(world), slices.Clone(c.Nodes)
	for i, node := range c.Nodes {
		informed := *node
		informed.scope = node.scope.In(world)
		cluster.Nodes[i] = &informed
	}
	return &cluster
}

// Match returns the nodes that an Ansible --limit pattern selects, in the
// order of Nodes. "" selects all; a pattern that selects none is an error.
func (c *Cluster) Match(pattern string) ([]*Node, error) {
	if c.Err != nil {
		return nil, c.Err
	}
	if pattern == "" {
		return slices.Clone(c.Nodes), nil
	}
	if c.inventory == nil || len(c.Nodes) == 0 {
		return nil, &Error{Message: fmt.Sprintf("cluster %s has no hosts for %q to match", c.Name, pattern), Fix: "leave the pattern out"}
	}
	hosts, err := c.inventory.Limit(c.workDir, pattern)
	if err != nil {
		return nil, publicError(err)
	}
	selected := setOf(hosts)
	nodes := slices.DeleteFunc(slices.Clone(c.Nodes), func(node *Node) bool { return !selected[node.host] })
	if len(nodes) == 0 {
		return nil, c.noMatch(pattern)
	}
	return nodes, nil
}

func (c *Cluster) noMatch(pattern string) error {
	var hosts, groups []string
	for _, node := range c.Nodes {
		hosts = append(hosts, node.Name)
		for _, group := range node.host.Groups() {
			groups = append(groups, group.Name)
		}
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	return &Error{
		Message: fmt.Sprintf("%q matches no node of cluster %s (hosts: %s; groups: %s)", pattern, c.Name, listNames(hosts), listNames(groups)),
		Fix:     ansible.Suggest(pattern, slices.Concat(hosts, groups), "name one of these"),
	}
}

// Var returns the first of the names that is defined for the node.
func (n *Node) Var(names ...string) Value { return lookup(n.scope, names...) }

// Names returns the names of the node's variables, sorted.
func (n *Node) Names() []string { return n.scope.Names() }

// Address returns ansible_ssh_host or ansible_host, or else the node's name.
func (n *Node) Address() (string, error) {
	value := n.Var("ansible_ssh_host", "ansible_host")
	if !value.Defined() {
		return n.Name, nil
	}
	address, err := value.Text()
	if err != nil {
		return "", err
	}
	if address = strings.TrimSpace(address); address == "" || strings.ContainsFunc(address, isBlankOrHidden) {
		return "", value.Errorf("write one IP address or host name", "is empty, or holds a space or an invisible character")
	}
	return address, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
