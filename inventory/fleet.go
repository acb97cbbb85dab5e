// Package inventory turns an Ansible inventory into clusters. It reads files
// and never uses the network. Whatever Load returns may be read from many
// goroutines at once.
package inventory

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// Options say which inventory to load.
type Options struct {
	// Sources are files and directories, as for -i, relative to Dir. With
	// none, Load looks in the usual places.
	Sources []string
	// PlaybookDir is searched for group_vars and host_vars. The default is Dir.
	PlaybookDir string
	// ExtraVars are arguments of -e: key=value words, a YAML or JSON mapping, or @file.
	ExtraVars []string
	// Dir is the working directory; "" means the current one.
	Dir string
}

// Fleet is every cluster of an inventory.
type Fleet struct {
	Clusters []*Cluster // sorted by name
}

// Load reads the inventory. It fails only when the options cannot be
// followed; a fault inside the inventory is reported in Cluster.Err.
func Load(options Options) (*Fleet, error) {
	workDir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("find the working directory: %w", err)
	}
	extra, err := ansible.ParseExtraVars(workDir, options.ExtraVars)
	if err != nil {
		return nil, publicError(err)
	}
	sites, err := findSites(workDir, options)
	if err != nil {
		return nil, publicError(err)
	}
	fleet := &Fleet{}
	for _, site := range sites {
		fleet.Clusters = append(fleet.Clusters, site.load(extra)...)
	}
	slices.SortStableFunc(fleet.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	fleet.refuseSharedNames()
	return fleet, nil
}

// refuseSharedNames keeps a name from leading to the wrong cluster.
func (f *Fleet) refuseSharedNames() {
	for i := 1; i < len(f.Clusters); i++ {
		a, b := f.Clusters[i-1], f.Clusters[i]
		if a.Name == b.Name {
			err := errorAt(b.origin, "give each its own "+nameVariable, "this cluster has the same name as the one from %s", a.origin)
			a.Err, b.Err = cmp.Or(a.Err, err), cmp.Or(b.Err, err)
		}
	}
}

// Cluster returns the cluster of that name, or the only one for "". If the
// cluster is broken, the error is its Err.
func (f *Fleet) Cluster(name string) (*Cluster, error) {
	var names []string
	for _, cluster := range f.Clusters {
		// The name of an inventory that could not be read is only a guess.
		isOnly := len(f.Clusters) == 1 && (name == "" || cluster.Err != nil)
		if cluster.Name != name && !isOnly {
			names = append(names, cluster.Name)
			continue
		}
		if cluster.Err != nil {
			return nil, cluster.Err
		}
		return cluster, nil
	}
	if name == "" {
		return nil, &Error{Message: fmt.Sprintf("the inventory has %d clusters", len(names)), Fix: "name one of " + listNames(names)}
	}
	return nil, &Error{
		Message: fmt.Sprintf("no cluster is named %q (the inventory has %s)", name, listNames(names)),
		Fix:     ansible.Suggest(name, names, "name one of these"),
	}
}
