package ops

import (
	"cmp"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/report"
)

// Clusters describes every cluster from the inventory alone. One that is
// broken has its Error set, and hides no other.
func (s *Session) Clusters() []report.Cluster {
	clusters := []report.Cluster{}
	for _, cluster := range s.fleet.Clusters {
		described, err := s.describe(cluster)
		if err != nil {
			described.Error = s.secrets.Clean(err.Error())
		}
		printable(&described.Name, &described.K3sVersion, &described.Via)
		clusters = append(clusters, described)
	}
	return clusters
}

func (s *Session) describe(cluster *inventory.Cluster) (report.Cluster, error) {
	described := report.Cluster{Name: cluster.Name, Kind: string(cluster.Kind), Nodes: []report.ClusterNode{}}
	if cluster.Err != nil {
		return described, cluster.Err
	}
	var versionErr, readOnlyErr, addressErr error
	described.K3sVersion, versionErr = cluster.Var("k3s_version").Text()
	described.ReadOnly, readOnlyErr = s.readOnly(cluster)
	for _, host := range cluster.Nodes {
		address, err := host.Address()
		addressErr = cmp.Or(addressErr, err)
		listed := report.ClusterNode{Name: host.Name, Role: string(host.Role), Address: address}
		printable(&listed.Name, &listed.Address)
		described.Nodes = append(described.Nodes, listed)
	}
	if len(cluster.Nodes) > 0 {
		// A fault in the connection settings is reported by whatever connects.
		if _, route, err := s.host(cluster, cluster.Nodes[0]); err == nil {
			described.Via = s.secrets.Clean(route.Via)
		}
	}
	return described, cmp.Or(versionErr, readOnlyErr, addressErr)
}

// readOnly holds if any host of the cluster says so: a guard must not depend on their order.
func (s *Session) readOnly(cluster *inventory.Cluster) (bool, error) {
	on, err := cluster.Var("k3deck_readonly").Bool()
	for _, host := range cluster.Nodes {
		if on || err != nil {
			break
		}
		on, err = host.Var("k3deck_readonly").Bool()
	}
	return on || s.options.ReadOnly, err
}

// target is a cluster with its variables decoded, ready to be observed.
type target struct {
	*inventory.Cluster
	source  k3s.Source
	members []*k3s.Member
}

// target decodes a cluster. limit selects the hosts that may be changed.
func (s *Session) target(name, limit string) (*target, error) {
	cluster, err := s.k3sCluster(name)
	if err != nil {
		return nil, err
	}
	matched, err := cluster.Match(limit)
	if err != nil {
		return nil, err
	}
	selected := map[*inventory.Node]bool{}
	for _, host := range matched {
		selected[host] = true
	}
	t := &target{Cluster: cluster}
	if t.source, err = k3s.DecodeSource(cluster); err != nil {
		return nil, err
	}
	for _, host := range cluster.Nodes {
		m := &k3s.Member{Role: host.Role, Selected: selected[host], Err: k3s.ErrNotAsked}
		m.Name = host.Name
		if m.Host, m.Route, err = s.host(cluster, host); err != nil {
			return nil, err
		}
		if m.Machine.Wanted, err = node.Decode(host); err != nil {
			return nil, err
		}
		if m.Wanted, err = k3s.Decode(host); err != nil {
			return nil, err
		}
		t.members = append(t.members, m)
	}
	return t, nil
}
