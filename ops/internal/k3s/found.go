package k3s

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// This file looks at hosts that are in no inventory yet.

// Found is a host's k3s, in the terms of an inventory.
type Found struct {
	NodeName string
	Settings []FoundSetting
	// Variables has k3s_registries and k3s_env, where the host has such.
	Variables map[string]FoundTree
}

// FoundSetting is one value of one flag.
type FoundSetting struct {
	Key, Value                 string
	IsItem, IsSwitch, IsSecret bool
	// OfTheHost marks one that no other host should get.
	OfTheHost bool
}

// FoundTree is a variable's value, and its twin with the secrets masked.
type FoundTree struct{ Value, Masked any }

var hostKeys = []string{"node-name", "node-ip", "node-external-ip", "node-internal-dns", "node-external-dns", "bind-address", "advertise-address"}

// IsVersionOrChannel reports what k3s_version can be.
func IsVersionOrChannel(text string) bool { return isVersion(text) || channelName.MatchString(text) }

// FoundRole is that of a host that is in a cluster, and empty for any other.
func (m *Member) FoundRole() inventory.Role {
	if m.Err != nil || !m.Live.joined() || !m.Live.installed() {
		return ""
	}
	return m.Live.unit().Role
}

// FoundCluster is the name under which k3deck has installed the host, or empty.
func (m *Member) FoundCluster() string {
	return markedCluster(m.Live.facts.Files[m.Live.dropIn(ownDropIn)])
}

// CheckAlone is the part of the preflight that needs neither a role nor other hosts.
func (m *Member) CheckAlone(findings *finding.List) {
	if m.Live.joined() {
		return
	}
	m.Preflight(findings)
	checkRoom(m, nil, findings)
	checkListeners(m, []int{10250}, findings)
}

// IsSameMachine reports two ways to one host, such as an alias and its address.
func (m *Member) IsSameMachine(other *Member) bool {
	return m.Answered && other.Answered && (m.Route.String() == other.Route.String() || len(m.Observed.Addresses) > 0 && slices.Equal(m.Observed.Addresses, other.Observed.Addresses))
}

// SuitsAServer goes by the memory.
func (m *Member) SuitsAServer() bool { return m.Observed.MemoryMiB >= minServerMemoryMiB }

// Network is the one that the host's node would be on. It is invalid if the host does not tell.
func (m *Member) Network() netip.Prefix {
	for _, address := range m.Observed.Addresses {
		if address.Prefix.Addr() == m.advertised(m.Live.settings) {
			return address.Prefix.Masked()
		}
	}
	return netip.Prefix{}
}

// AddressFlags returns the flags for a host that would advertise the address of another, as machines behind one NAT do.
func (c *Cluster) AddressFlags(m *Member) []string {
	listed, _ := netip.ParseAddr(m.Route.Address)
	shares := slices.ContainsFunc(c.Members, func(other *Member) bool { return other != m && other.advertised(nil) == m.advertised(nil) })
	for _, address := range m.Observed.Addresses {
		if shares && address.Prefix.Addr() == listed && flagName.MatchString(address.Link) {
			return []string{"--node-ip=" + listed.String(), "--flannel-iface=" + address.Link}
		}
	}
	return nil
}

// CheckFound reports hosts that are not all of one cluster.
func (c *Cluster) CheckFound(findings *finding.List) { c.checkIdentity(findings) }

// LoadNodes asks the API of the cluster that the hosts are in, if there is one.
func (c *Cluster) LoadNodes(ctx context.Context) { c.withNodes(ctx) }

// ResolveVersion returns the version that the servers run, or else that of version, which may be a channel.
func (c *Cluster) ResolveVersion(ctx context.Context, source Source, version string) (string, error) {
	c.edges.Secrets.Add(source.secrets()...)
	if running := c.serverVersion(); running != "" {
		return running, nil
	} else if isVersion(version) {
		return version, nil
	}
	return resolver{source, c.edges.Fetcher, c.Members[0].relay()}.channel(ctx, version)
}

// Found is nil for a host that is in no cluster. How the host joined is left out, as k3deck keeps that as it is.
func (c *Cluster) Found(m *Member) *Found {
	if m.FoundRole() == "" {
		return nil
	}
	found, all := &Found{NodeName: m.currentName(), Variables: map[string]FoundTree{}}, m.Live.settings.without(joinKeys...).without("config", "token-file", "cluster-reset", "cluster-reset-restore-path")
	if n := c.node(m); n != nil {
		for _, key := range n.OwnLabels {
			all = all.add(setting{Key: "node-label", Value: key + "=" + n.Labels[key]})
		}
	}
	for _, s := range all {
		if checkSetting(s) != nil || s.Value == "" { // it is kept all the same
			continue
		}
		isAlone := len(c.where(func(other *Member) bool { return other.FoundRole() == m.Role })) == 1
		found.Settings = append(found.Settings, FoundSetting{Key: s.Key, Value: s.Value, IsItem: s.Item, IsSwitch: flags[s.Key].kind == boolean, IsSecret: s.isSecret(),
			OfTheHost: slices.Contains(hostKeys, s.Key) || isAlone && slices.Contains(liveKeys, s.Key)})
	}
	if registries, _ := ParseRegistries(m.Live.facts.Files[m.Live.settings.effective("private-registry")]); len(registries) > 0 {
		found.Variables["k3s_registries"] = FoundTree{registries, replaceSecrets(registries, func(string) string { return secret.Mask })}
	}
	env, masked := map[string]any{}, map[string]any{}
	for _, variable := range m.Live.unit().Env {
		if value := envValue(m.Live.unit().Env, variable.Name); variable.From == envFile || strings.HasSuffix(strings.ToUpper(variable.Name), "_PROXY") {
			env[variable.Name], masked[variable.Name] = value, value
			if strings.Join(envSecrets([]envVar{{Name: variable.Name, Value: value}}), "") != "" {
				masked[variable.Name] = secret.Mask
			}
		}
	}
	if len(env) > 0 {
		found.Variables["k3s_env"] = FoundTree{env, masked}
	}
	return found
}
