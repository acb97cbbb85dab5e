package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
)

// Changed reports whether the inventory's files have changed since they were read.
func (s *Session) Changed() bool { return s.fleet.Load().Changed() }

// Reload reads the inventory again. Connections stay, and so do plans and runs,
// with the inventory that they were made from. On an error nothing changes.
func (s *Session) Reload() error {
	if s.login != nil {
		return nil
	}
	fleet, err := inventory.Load(s.options.Inventory)
	if err == nil {
		s.setFleet(fleet)
	}
	return s.cleanError(err)
}

// Listing returns the inventory with exactly Ansible's meaning. It is not masked.
func (s *Session) Listing() (*inventory.Listing, error) {
	listing, err := inventory.Read(s.options.Inventory)
	return listing, s.cleanError(err)
}

// Variables explains every variable of a node, with secrets masked.
func (s *Session) Variables(cluster, node string) ([]inventory.Explanation, error) {
	host, err := s.node(cluster, node)
	if err != nil {
		return nil, s.cleanError(err)
	}
	return host.Variables(false), nil
}

// Explain tells a node's variable, where it is set and what that overrode. host
// is a node's name, or CLUSTER/NAME.
func (s *Session) Explain(host, name string, showSecrets bool) (inventory.Explanation, error) {
	node, err := s.fleet.Load().Node(host)
	if cluster, rest, qualified := strings.Cut(host, "/"); err != nil && qualified {
		node, err = s.node(cluster, rest)
	}
	if err != nil {
		return inventory.Explanation{}, s.cleanError(err)
	}
	explanation, err := node.Explain(name, showSecrets)
	return explanation, s.cleanError(err)
}

func (s *Session) node(clusterName, name string) (*inventory.Node, error) {
	cluster, err := s.k3sCluster(clusterName)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(cluster.Nodes, func(n *inventory.Node) bool { return n.Name == name }); i >= 0 {
		return cluster.Nodes[i], nil
	}
	return nil, fmt.Errorf("%s has no node %q; `k3deck inventory clusters` lists them", cluster.Name, name)
}
