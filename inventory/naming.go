package inventory

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

const (
	nameVariable = "k3deck_cluster"
	maxNameBytes = 200 // leaves room for a suffix in a file name
)

// label is a cluster's name and the place it came from.
type label struct {
	text   string
	origin ansible.Position
}

func (l label) cluster(kind Kind) *Cluster {
	return &Cluster{Name: l.text, Kind: kind, origin: l.origin}
}

// defaultLabel is the environment's name, else the source's if that says
// something, else the project folder's.
func (s site) defaultLabel() label {
	home := s.home()
	name := filepath.Base(home)
	switch {
	case s.environment != "":
	case home == s.workDir && !slices.Contains(s.sources, home) || ansible.IsHostsFile(home) || isInventoryDir(home) || name == "ansible":
		name = filepath.Base(s.projectDir())
	case !isDir(home):
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	if name = strings.TrimLeft(name, "./"); name == "" {
		name = "default"
	}
	return label{name, s.position(home)}
}

// declaredLabel reads k3deck_cluster. It is the zero label when that is not set.
func declaredLabel(scope ansible.Scope) (label, error) {
	value := lookup(scope, nameVariable)
	text, err := value.Text()
	if err != nil || !value.Defined() {
		return label{}, err
	}
	if !isUsableName(text) {
		return label{}, value.Errorf("use letters, digits, dashes and underscores", nameRule)
	}
	return label{text, value.at}, nil
}

const nameRule = "a cluster's name becomes a file name, so it cannot be empty or very long, start with a dot, or hold a slash or a control character"

func isUsableName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && name[0] != '.' && !strings.ContainsFunc(name, isUnusableInName)
}

func isUnusableInName(r rune) bool { return r == '/' || r == '\\' || !unicode.IsPrint(r) }

func isBlankOrHidden(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }

// checkName refuses a name taken from a group or directory, and leaves one that is safe to show.
func (c *Cluster) checkName() {
	if isUsableName(c.Name) {
		return
	}
	if c.Err == nil {
		c.Err = errorAt(c.origin, "rename it, or set "+nameVariable, nameRule)
	}
	c.Name = strings.Map(func(r rune) rune {
		if isUnusableInName(r) || r == '.' {
			return '_'
		}
		return r
	}, c.Name)
}

// namer decides which cluster each node of one inventory belongs to.
type namer struct {
	fallback label
	parents  map[*ansible.Group]label // empty unless there are several
	// declared holds the k3deck_cluster names of each parent's servers. With
	// no parents, they are under nil.
	declared map[*ansible.Group][]label
}

func (s site) newNamer(nodes []*Node, parents []*ansible.Group) namer {
	n := namer{fallback: s.defaultLabel(), parents: map[*ansible.Group]label{}, declared: map[*ansible.Group][]label{}}
	if len(parents) == 1 {
		// A parent that holds the whole cluster names it, unless its name is a general one.
		parent := parents[0]
		members := setOf(parent.Hosts())
		isGeneral := isClusterGroup(parent) || slices.Contains(vagueGroups, parent.Name)
		if s.environment == "" && !isGeneral && !slices.ContainsFunc(nodes, func(node *Node) bool { return !members[node.host] }) {
			n.fallback = label{parent.Name, parent.Position}
		}
		parents = nil
	}
	for _, parent := range parents {
		n.parents[parent] = label{parent.Name, parent.Position}
	}
	for _, node := range nodes {
		// labels reports the error, for the cluster that it concerns.
		name, _ := declaredLabel(node.host.Scope)
		if node.Role != RoleServer || name.text == "" {
			continue
		}
		for _, parent := range n.parentsOf(node) {
			if known := n.declared[parent]; len(known) == 0 || len(known) == 1 && known[0].text != name.text {
				n.declared[parent] = append(known, name)
			}
		}
	}
	return n
}

// parentsOf returns the cluster parents that hold node, or a single nil.
func (n namer) parentsOf(node *Node) []*ansible.Group {
	if len(n.parents) > 0 {
		parents := slices.DeleteFunc(node.host.Groups(), func(group *ansible.Group) bool { return n.parents[group].text == "" })
		if len(parents) > 0 {
			return parents
		}
	}
	return []*ansible.Group{nil}
}

// labels returns the node's cluster. With an error, it returns every cluster that the error breaks.
func (n namer) labels(node *Node) ([]label, error) {
	own, err := declaredLabel(node.host.Scope)
	parents := n.parentsOf(node)
	var names []label
	for _, parent := range parents {
		switch declared := n.declared[parent]; {
		case len(declared) == 1:
			names = append(names, declared[0])
		case parent != nil:
			names = append(names, n.parents[parent])
		default:
			names = append(names, n.fallback)
		}
	}
	at := node.host.Position
	switch {
	case err != nil:
		return names, err
	case len(names) > 1 && names[0].text != names[1].text:
		return names, errorAt(at, "list it under one of them; a child group used under both is one group, and needs two names",
			"host %q is in two clusters, the groups %q and %q", node.Name, parents[0].Name, parents[1].Name)
	case own.text != "":
		return []label{own}, nil
	case len(n.declared[parents[0]]) > 1 || len(n.parents) > 0 && parents[0] == nil:
		return names[:1], errorAt(at, "put it under its cluster's parent group, or set "+nameVariable+" for it",
			"the inventory has several clusters, and host %q is in none of them", node.Name)
	}
	return names[:1], nil
}
