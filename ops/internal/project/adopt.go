package project

import (
	"reflect"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
)

// adoption is the variables that describe k3s as it runs, each as high up as it holds.
type adoption struct {
	cluster Vars
	roles   map[inventory.Role]Vars
	hosts   map[string]Vars
}

func (c *Cluster) adopt() adoption {
	a := adoption{roles: map[inventory.Role]Vars{}, hosts: map[string]Vars{}}
	found := slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return n.Found == nil })
	for _, role := range []inventory.Role{inventory.RoleServer, inventory.RoleAgent} {
		peers := slices.DeleteFunc(slices.Clone(found), func(n Node) bool { return n.Role != role })
		if len(peers) == 0 {
			continue
		}
		isShared := func(s k3s.FoundSetting) bool {
			return !s.OfTheHost && !slices.ContainsFunc(peers, func(n Node) bool { return !slices.Contains(n.Found.Settings, s) })
		}
		var config Vars
		for _, s := range peers[0].Found.Settings {
			if !isShared(s) {
				continue
			}
			value := c.Vault.setting(s, s.Value)
			if items, _ := config.get(s.Key).([]any); s.IsItem {
				value = append(items, value)
			}
			config = config.With(s.Key, value)
		}
		if len(config) > 0 {
			a.roles[role] = Vars{{"k3s_config", config, "As found on these hosts. Any key of k3s's config.yaml can stand here."}}
		}
		for _, n := range peers {
			if flags := c.Vault.flags(slices.DeleteFunc(slices.Clone(n.Found.Settings), isShared)); flags != nil {
				a.hosts[n.Name] = Vars{{Name: argsVariable(role), Value: flags}}
			}
		}
	}
	for _, name := range []string{"k3s_registries", "k3s_env"} {
		alike := !slices.ContainsFunc(found, func(n Node) bool { return !reflect.DeepEqual(n.Found.Variables[name], found[0].Found.Variables[name]) })
		for _, n := range found {
			if tree, has := n.Found.Variables[name]; has && alike {
				a.cluster = a.cluster.With(name, c.Vault.hide(name, tree.Value, tree.Masked))
			} else if has {
				a.hosts[n.Name] = a.hosts[n.Name].With(name, c.Vault.hide(name, tree.Value, tree.Masked))
			}
		}
	}
	return a
}

func (v *Vault) flags(settings []k3s.FoundSetting) (flags []any) {
	for _, s := range settings {
		flags = append(flags, v.setting(s, shellquote.Join("--"+s.Key+"="+s.Value)))
	}
	return flags
}

func (v *Vault) setting(s k3s.FoundSetting, text string) any {
	switch {
	case s.IsSecret || looksSecret(s.Value):
		return v.keep("k3s_"+s.Key, text)
	case s.IsSwitch && text == s.Value:
		return text == "true"
	}
	return Text(text)
}
