// Package inventory turns an Ansible inventory into clusters. It reads files,
// runs sops or a vault password script when they need it, and never uses the network.
// Whatever Load returns may be read from many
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
	// Sources are files, directories and lists of hosts, as for -i, relative to
	// Dir. With none, Load asks ansible.cfg and then looks in the usual places.
	Sources []string
	// PlaybookDir is searched for group_vars and host_vars. The default is Dir.
	PlaybookDir string
	// ExtraVars are arguments of -e: key=value words, a YAML or JSON mapping, or @file.
	ExtraVars []string
	// Dir is the working directory; "" means the current one.
	Dir string
	// VaultPasswordFile holds the vault password, or is a script that prints it.
	// The default comes from ANSIBLE_VAULT_PASSWORD_FILE or ansible.cfg.
	VaultPasswordFile string
	// AskVaultPassword is called at most once, when a vault is first needed and
	// there is no password file. That may be after Load has returned.
	AskVaultPassword func() (string, error)
	// OnSecret is told the vault password and decrypted texts, before they are
	// returned and from any goroutine, so that they can be masked. Of a file
	// that is one vault, it is told only the values that look secret.
	OnSecret func(string)
	// KeepEncrypted decrypts nothing, so no password is looked for and no program is run, which might prompt.
	KeepEncrypted bool
}

func (o Options) reader() (*ansible.Reader, error) {
	workDir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("find the working directory: %w", err)
	}
	reader := &ansible.Reader{WorkDir: workDir, AskPassword: o.AskVaultPassword, OnSecret: o.OnSecret, KeepEncrypted: o.KeepEncrypted}
	if err := reader.ReadConfig(); err != nil {
		return nil, publicError(err)
	}
	reader.PasswordFile = reader.Config.PasswordFile
	if o.VaultPasswordFile != "" {
		reader.PasswordFile = ansible.Absolute(workDir, ansible.ExpandHome(o.VaultPasswordFile))
	}
	return reader, nil
}

// open follows the options as far as Load and Read agree.
func (o Options) open() (site, ansible.ExtraVars, error) {
	reader, err := o.reader()
	if err != nil {
		return site{}, ansible.ExtraVars{}, err
	}
	extra, err := reader.ParseExtraVars(o.ExtraVars)
	if err != nil {
		return site{}, extra, publicError(err)
	}
	whole, err := findSite(reader, o)
	return whole, extra, err
}

// Fleet is every cluster of an inventory.
type Fleet struct {
	Clusters []*Cluster // sorted by name

	reader *ansible.Reader
}

// Load reads the inventory. It fails only when the options cannot be
// followed; a fault inside the inventory is reported in Cluster.Err.
func Load(options Options) (*Fleet, error) {
	whole, extra, err := options.open()
	if err != nil {
		return nil, err
	}
	fleet := &Fleet{reader: whole.reader}
	for _, site := range whole.environments() {
		fleet.Clusters = append(fleet.Clusters, site.load(extra)...)
	}
	slices.SortStableFunc(fleet.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	fleet.refuseSharedNames()
	return fleet, nil
}

// Changed reports whether a file or folder that was read, or looked for, has
// changed since Load. It reads no file, so it may be called every second.
func (f *Fleet) Changed() bool { return f.reader != nil && f.reader.Changed() }

// Node returns the node of that name, which must be in exactly one cluster.
func (f *Fleet) Node(name string) (*Node, error) {
	var found *Node
	var names, holders []string
	var broken error
	for _, cluster := range f.Clusters {
		broken = cmp.Or(broken, cluster.Err)
		for _, node := range cluster.Nodes {
			if names = append(names, node.Name); node.Name == name {
				found, holders = node, append(holders, cluster.Name)
			}
		}
	}
	switch {
	case len(holders) > 1:
		return nil, &Error{Message: fmt.Sprintf("host %q is in the clusters %s", name, listNames(holders)), Fix: "choose one inventory with -i"}
	case found == nil && broken != nil:
		return nil, broken
	case found == nil:
		return nil, unknownName("node", name, names)
	case found.scope.Err() != nil:
		return nil, publicError(found.scope.Err())
	}
	return found, nil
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
	return nil, unknownName("cluster", name, names)
}
