package ansible

import (
	"cmp"
	"slices"
)

// variables holds every definition of each name, weakest first.
type variables map[string][]Data

func (v *variables) add(entries ...Entry) {
	for _, entry := range entries {
		if *v == nil {
			*v = variables{}
		}
		(*v)[entry.Key] = append((*v)[entry.Key], entry.Value)
	}
}

// layer is one step of the precedence order.
type layer struct {
	vars    variables
	skipped bool
	err     error
}

// Scope is the variables that one host sees.
type Scope struct {
	layers []layer // weakest first
}

// Definition is one place that sets a variable.
type Definition struct {
	Data             Data
	SkippedByAnsible bool
}

// Definitions returns the definition of name that wins, then those it overrides.
func (s Scope) Definitions(name string) []Definition {
	var definitions []Definition
	for _, layer := range slices.Backward(s.layers) {
		for _, data := range slices.Backward(layer.vars[name]) {
			definitions = append(definitions, Definition{data, layer.skipped})
		}
	}
	return definitions
}

// Err reports a variables file that belongs to the scope and could not be read.
func (s Scope) Err() error {
	for _, layer := range s.layers {
		if layer.err != nil {
			return layer.err
		}
	}
	return nil
}

func (s *Scope) push(layers ...layer) {
	for _, layer := range layers {
		if len(layer.vars) > 0 || layer.err != nil {
			s.layers = append(s.layers, layer)
		}
	}
}

func (inv *Inventory) buildScopes(request Request) error {
	groupFiles := newVarsFiles(request, "group_vars")
	hostFiles := newVarsFiles(request, "host_vars")
	environment := groupFiles.layers(request.Environment, true)

	// groups are in order of precedence, without all.
	groupScope := func(groups []*Group) Scope {
		var scope Scope
		scope.push(layer{vars: inv.All.vars})
		for _, group := range groups {
			scope.push(layer{vars: group.vars})
		}
		scope.push(groupFiles.layers("all", false)...)
		if request.Environment != "all" && !slices.Contains(groups, inv.groups[request.Environment]) {
			scope.push(environment...)
		}
		// Ansible finishes one directory's groups before it starts the next's.
		for dir := range groupFiles.dirs {
			for _, group := range groups {
				scope.push(groupFiles.layer(dir, group.Name))
			}
		}
		return scope
	}

	extra := layer{vars: request.Extra.vars}
	inv.shared = groupScope(nil)
	inv.shared.push(extra)
	for _, host := range inv.Hosts {
		groups := slices.DeleteFunc(host.Groups(), func(g *Group) bool { return g == inv.All })
		if err := inv.spend(len(groups), host.Position); err != nil {
			return err
		}
		slices.SortFunc(groups, func(a, b *Group) int {
			return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority), cmp.Compare(a.Name, b.Name))
		})
		host.Scope = groupScope(groups)
		host.Scope.push(layer{vars: host.vars})
		host.Scope.push(hostFiles.layers(host.Name, false)...)
		host.Scope.push(extra)
	}

	// The environment is no child of all, so it does not disturb the order of hosts.
	if request.Environment != "" && inv.groups[request.Environment] == nil {
		inv.groups[request.Environment] = &Group{Name: request.Environment, Children: []*Group{inv.All}}
	}
	return nil
}
