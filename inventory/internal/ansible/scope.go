package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
	kind, name string // of what the variables belong to
	vars       variables
	skipped    bool
	err        error
}

// Scope is the variables that one host sees.
type Scope struct {
	layers []layer // weakest first
	host   *Host   // nil for the variables of all
	world  *World
	// viaHostvars hides what Ansible adds only for the host it is working on.
	viaHostvars bool
}

// Definition is one place that sets a variable.
type Definition struct {
	Data             Data
	SkippedByAnsible bool
	kind, name       string
}

// Source names what the definition belongs to, such as "group all".
func (d Definition) Source() string { return strings.TrimSpace(d.kind + " " + d.name) }

// World returns what the scope's templates are evaluated in.
func (s Scope) World() *World { return s.world }

// In returns the scope with its templates evaluated in another world.
func (s Scope) In(world *World) Scope {
	s.world = world
	return s
}

// Definitions returns the definition of name that wins, then those it overrides.
func (s Scope) Definitions(name string) []Definition {
	var definitions []Definition
	for _, layer := range slices.Backward(s.layers) {
		for _, data := range slices.Backward(layer.vars[name]) {
			definitions = append(definitions, Definition{data, layer.skipped, layer.kind, layer.name})
		}
	}
	if configured := s.configured()[name]; len(configured) > 0 && (len(definitions) > 0 || !s.setsAlias(name)) {
		source := configName
		if configured[0].at.Line == 0 {
			source = "environment"
		}
		definitions = append(definitions, Definition{Data: configured[0], kind: source})
	}
	return definitions
}

func (s Scope) configured() variables {
	if s.host == nil || s.viaHostvars {
		return nil
	}
	return s.world.reader.Config.vars
}

// setsAlias keeps a setting of ansible.cfg from beating a variable that has another of its names.
func (s Scope) setsAlias(name string) bool {
	return slices.ContainsFunc(s.layers, func(layer layer) bool {
		return slices.ContainsFunc(aliasesOf(name), func(alias string) bool { return len(layer.vars[alias]) > 0 })
	})
}

// Winner returns the definition that gives name its value.
func (s Scope) Winner(name string) (Definition, bool) {
	definitions := s.Definitions(name)
	if len(definitions) == 0 {
		return Definition{}, false
	}
	winner := definitions[0]
	if s.world.reader.Config.merge {
		var merged Data
		for i, definition := range slices.Backward(definitions) {
			// A key that one file repeats is lost before anything is merged.
			if i == 0 || definitions[i-1].Source() != definition.Source() || definitions[i-1].Data.at.File != definition.Data.at.File {
				merged = definition.Data.over(merged)
			}
		}
		winner.Data = merged
	}
	return winner, true
}

// Names returns the names of the variables, sorted.
func (s Scope) Names() []string {
	var names []string
	for _, layer := range s.layers {
		names = slices.AppendSeq(names, maps.Keys(layer.vars))
	}
	for name := range s.configured() {
		if !s.setsAlias(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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
	inv.world = &World{inventory: inv, reader: request.Reader, playbookDir: request.PlaybookDir, facts: factSource{expected: request.ExpectFacts}}
	groupFiles := newVarsFiles(request, "group")
	hostFiles := newVarsFiles(request, "host")
	environment := groupFiles.layers(request.Environment, true)

	// groups are in order of precedence, without all.
	groupScope := func(groups []*Group) Scope {
		scope := Scope{world: inv.world, layers: make([]layer, 0, len(groups)+2)}
		scope.push(layer{kind: "group", name: "all", vars: inv.All.vars})
		for _, group := range groups {
			scope.push(layer{kind: "group", name: group.Name, vars: group.vars})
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

	extra := layer{kind: "-e", vars: request.Extra.vars}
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
		host.Scope.host = host
		host.Scope.push(layer{kind: "host", name: host.Name, vars: host.vars})
		host.Scope.push(hostFiles.layers(host.Name, false)...)
		host.Scope.push(extra)
	}

	// The environment is no child of all, so it does not disturb the order of hosts.
	if request.Environment != "" && inv.groups[request.Environment] == nil {
		inv.environment = &Group{Name: request.Environment, Children: []*Group{inv.All}}
		inv.groups[request.Environment] = inv.environment
		groupFiles.markSkipped(request.Environment)
	}
	return nil
}
