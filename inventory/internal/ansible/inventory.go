package ansible

import "slices"

// Inventory is the hosts and groups of one or more merged sources.
type Inventory struct {
	All    *Group
	Groups []*Group // in order of first mention
	Hosts  []*Host  // in order of first mention

	groups      map[string]*Group
	hosts       map[string]*Host
	shared      Scope
	assignments int
	world       *World
	environment *Group // nil unless k3deck added it
	reading     string // the source that is being read
}

// Group is a named set of hosts and of other groups.
type Group struct {
	Name     string
	Position Position
	Parents  []*Group
	Children []*Group
	// Listings are the places that list hosts directly in this group.
	Listings []Listing

	hosts    []*Host
	vars     variables
	depth    int
	priority int
}

// Listing is a hosts key, and the parent under which its group was written.
type Listing struct {
	Position Position
	Parent   *Group // nil at the top of a file
}

// Host is one machine.
type Host struct {
	Name     string
	Position Position
	Scope    Scope

	file   string   // the source that first named it
	groups []*Group // those that list it directly
	vars   variables
}

// File is the source that first named the host. It is empty for a list or a pipe.
func (h *Host) File() string { return h.file }

func newInventory() *Inventory {
	inv := &Inventory{groups: map[string]*Group{}, hosts: map[string]*Host{}}
	inv.All = inv.addGroup("all", Position{})
	inv.All.addChild(inv.addGroup("ungrouped", Position{}))
	return inv
}

// Scope returns the variables that need no host: those of the group all.
func (inv *Inventory) Scope() Scope { return inv.shared }

func (inv *Inventory) addGroup(name string, at Position) *Group {
	group := inv.groups[name]
	if group == nil {
		group = &Group{Name: name, Position: at, priority: 1}
		inv.groups[name] = group
		inv.Groups = append(inv.Groups, group)
	}
	return group
}

func (g *Group) addChild(child *Group) {
	if !slices.Contains(child.Parents, g) {
		g.Children = append(g.Children, child)
		child.Parents = append(child.Parents, g)
	}
}

// addHost may repeat a host: looking for it here would be quadratic, and readers drop repeats.
func (g *Group) addHost(host *Host) {
	g.hosts = append(g.hosts, host)
	host.groups = append(host.groups, g)
}

// spend counts work that ranges and nested groups multiply, and refuses too much of it.
func (inv *Inventory) spend(assignments int, at Position) error {
	if inv.assignments += assignments; inv.assignments > maxAssignments {
		return at.Errorf("split the inventory", "the inventory sets more than %d group memberships and host variables", maxAssignments)
	}
	return nil
}

// Family returns g and every group below it, breadth first.
func (g *Group) Family() []*Group {
	return reachable([]*Group{g}, func(g *Group) []*Group { return g.Children })
}

// Hosts returns the hosts of g and of the groups below it, in Ansible's order.
func (g *Group) Hosts() []*Host {
	var hosts []*Host
	seen := map[*Host]bool{}
	for _, group := range g.Family() {
		for _, host := range group.hosts {
			if !seen[host] {
				seen[host] = true
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Groups returns every group that holds h, directly or through a child.
func (h *Host) Groups() []*Group {
	return reachable(h.groups, func(g *Group) []*Group { return g.Parents })
}

func reachable(start []*Group, next func(*Group) []*Group) []*Group {
	var found []*Group
	seen := map[*Group]bool{}
	add := func(groups []*Group) {
		for _, group := range groups {
			if !seen[group] {
				seen[group] = true
				found = append(found, group)
			}
		}
	}
	add(start)
	for i := 0; i < len(found); i++ {
		add(next(found[i]))
	}
	return found
}

// reconcile completes the tree once every source is read.
func (inv *Inventory) reconcile() error {
	for _, group := range inv.Groups {
		if group != inv.All && len(group.Parents) == 0 {
			inv.All.addChild(group)
		}
	}
	ungrouped := inv.groups["ungrouped"]
	isGrouped := func(host *Host) bool {
		return slices.ContainsFunc(host.groups, func(g *Group) bool { return g != inv.All && g != ungrouped })
	}
	ungrouped.hosts = slices.DeleteFunc(ungrouped.hosts, isGrouped)
	for _, host := range inv.Hosts {
		if isGrouped(host) {
			host.groups = slices.DeleteFunc(host.groups, func(g *Group) bool { return g == ungrouped })
		} else {
			ungrouped.addHost(host)
		}
	}
	for _, group := range inv.Groups {
		if err := group.measureDepth(0); err != nil {
			return err
		}
	}
	return nil
}

// measureDepth sets the length of the longest path from all, which decides precedence.
func (g *Group) measureDepth(climbed int) error {
	const measuring = -1
	switch {
	case g.depth == measuring:
		return g.Position.Errorf("remove it from the children of the groups below it", "group %q is its own ancestor", g.Name)
	case climbed > maxNesting:
		return tooDeep(g.Position)
	case g.depth > 0:
		return nil
	}
	g.depth = measuring
	depth := 0
	for _, parent := range g.Parents {
		if err := parent.measureDepth(climbed + 1); err != nil {
			return err
		}
		depth = max(depth, parent.depth+1)
	}
	if g.depth = depth; depth > maxNesting {
		return tooDeep(g.Position)
	}
	return nil
}
