package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/report"
)

// Clusters describes every cluster from the inventory alone. One that is
// broken has its Error set, and hides no other.
func (s *Session) Clusters() []report.Cluster {
	clusters := []report.Cluster{}
	for _, cluster := range s.fleet.Load().Clusters {
		described, err := s.describe(cluster)
		if err != nil {
			described.Error = s.secrets.Clean(err.Error())
		}
		printable(&described.Name, &described.K3sVersion, &described.Via, &described.Theme)
		clusters = append(clusters, described)
	}
	return clusters
}

func (s *Session) describe(cluster *inventory.Cluster) (report.Cluster, error) {
	described := report.Cluster{Name: cluster.Name, Kind: string(cluster.Kind), Nodes: []report.ClusterNode{}}
	if cluster.Err != nil {
		return described, cluster.Err
	}
	var versionErr, readOnlyErr, themeErr, addressErr error
	described.K3sVersion, versionErr = k3s.VersionVariable(cluster).Text()
	described.ReadOnly, readOnlyErr = s.readOnly(cluster)
	described.Theme, themeErr = themeOf(cluster)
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
	return described, cmp.Or(versionErr, readOnlyErr, themeErr, addressErr)
}

// themeOf is the cluster's own, or else that of the first host to have one.
func themeOf(cluster *inventory.Cluster) (string, error) {
	name, err := cluster.Var("k3deck_theme").Text()
	for _, host := range cluster.Nodes {
		if name != "" || err != nil {
			break
		}
		name, err = host.Var("k3deck_theme").Text()
	}
	return name, err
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

func (s *Session) refuseIfReadOnly(cluster *inventory.Cluster) error {
	switch on, err := s.readOnly(cluster); {
	case err != nil || !on:
		return err
	case s.options.ReadOnly:
		return errors.New("k3deck is in read-only mode; start it without --readonly to change a cluster")
	}
	return fmt.Errorf("%s is read-only by k3deck_readonly; add -e k3deck_readonly=false to change it this once", cluster.Name)
}
