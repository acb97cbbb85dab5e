package inventory

import (
	"errors"
	"io"
	"slices"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
	"github.com/k3deck/k3deck/inventory/internal/jinja"
)

// Listing is an inventory exactly as Ansible understands it: one set of hosts
// and groups, with no clusters and no facts.
type Listing struct {
	inventory *ansible.Inventory
	workDir   string
}

// Read reads the inventory as Ansible does. Any broken file is an error.
func Read(options Options) (*Listing, error) {
	whole, extra, err := options.open()
	if err != nil {
		return nil, err
	}
	inv, err := ansible.Load(whole.request(extra))
	if err == nil {
		err = inv.Scope().Err()
	}
	if err != nil {
		return nil, publicError(err)
	}
	for _, host := range inv.Hosts {
		if err := host.Scope.Err(); err != nil {
			return nil, publicError(err)
		}
	}
	return &Listing{inv, whole.workDir}, nil
}

// WriteJSON writes what ansible-inventory --list does. Templates and inline
// vaults stay as they were written; encrypted files appear decrypted. After an
// error, what was written is incomplete.
func (l *Listing) WriteJSON(w io.Writer) error { return publicError(l.inventory.WriteListing(w)) }

// Host returns a host's variables with their templates evaluated. One that
// cannot be evaluated stays as it was written; Explain says why. Templates
// that are past a limit are an error.
func (l *Listing) Host(name string, showSecrets bool) (map[string]any, error) {
	scope, err := l.scope(name)
	if err != nil {
		return nil, err
	}
	vars, spent := map[string]any{}, 0
	for _, name := range scope.Names() {
		winner, _ := scope.Winner(name)
		vars[name], err = scope.Show(name, winner.Data, &spent, showSecrets)
		if fault, ok := errors.AsType[*ansible.Error](err); ok && errors.Is(err, jinja.ErrLimit) {
			return nil, publicError(fault.Errorf(fault.Fix, "%s: %s", ansible.SafeKey(name), fault.Message))
		}
		if err != nil {
			vars[name], _ = scope.Show(name, winner.Data, nil, showSecrets) // only evaluating can fail
		}
	}
	return vars, nil
}

// Hosts returns the hosts that a --limit pattern selects, in Ansible's order.
// "" selects all, and a pattern may select none.
func (l *Listing) Hosts(pattern string) ([]string, error) {
	hosts, err := l.inventory.Limit(l.workDir, pattern)
	return ansible.HostNames(hosts), publicError(err)
}

// Explain explains one variable of a host.
func (l *Listing) Explain(host, name string, showSecrets bool) (Explanation, error) {
	scope, err := l.scope(host)
	if err != nil {
		return Explanation{}, err
	}
	return explain(scope, host, name, new(int), showSecrets)
}

func (l *Listing) scope(name string) (ansible.Scope, error) {
	hosts := l.inventory.Hosts
	if i := slices.IndexFunc(hosts, func(host *ansible.Host) bool { return host.Name == name }); i >= 0 {
		return hosts[i].Scope, nil
	}
	return ansible.Scope{}, unknownName("host", name, ansible.HostNames(hosts))
}
