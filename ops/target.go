package ops

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
)

// target is a cluster with its connections and its variables, ready to be observed.
type target struct {
	*inventory.Cluster
	source k3s.Source
	// members is in the order of Nodes.
	members []*k3s.Member
	// waiting has the members whose variables take facts that are not there yet.
	waiting map[*k3s.Member]error
}

// reach works out how the hosts are reached. limit selects those that may be changed.
func (s *Session) reach(name, limit string) (*target, error) {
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
	for _, host := range cluster.Nodes {
		m := &k3s.Member{Role: host.Role, Selected: selected[host], Err: k3s.ErrNotAsked}
		m.Name = host.Name
		if m.Host, m.Route, err = s.host(cluster, host); err != nil {
			return nil, err
		}
		t.members = append(t.members, m)
	}
	return t, nil
}

// decode reads the variables, and returns the first that is bad.
func (t *target) decode() (first error) {
	t.source, first = k3s.DecodeSource(t.Cluster)
	t.waiting = map[*k3s.Member]error{}
	for i, m := range t.members {
		if err := decodeMember(m, t.Nodes[i]); errors.Is(err, inventory.ErrNeedsFacts) {
			t.waiting[m] = err
		} else {
			first = cmp.Or(first, err)
		}
	}
	return first
}

func decodeMember(m *k3s.Member, host *inventory.Node) error {
	prepared, prepareErr := node.Decode(host)
	if prepareErr == nil {
		m.Machine.Wanted = prepared
	}
	var err error
	m.Wanted, err = k3s.Decode(host)
	return cmp.Or(prepareErr, err)
}

// target is enough for looking at a cluster. Variables that take facts are left out.
func (s *Session) target(name, limit string) (*target, error) {
	t, err := s.reach(name, limit)
	if err != nil {
		return nil, err
	}
	return t, t.decode()
}

// resolvedTarget has every variable. Only if one takes facts are the hosts asked for them.
func (s *Session) resolvedTarget(ctx context.Context, name, limit string) (*target, error) {
	t, err := s.target(name, limit)
	if err != nil || len(t.waiting) == 0 {
		return t, err
	}
	return t, t.gatherFacts(ctx)
}

// gatherFacts asks the hosts, and reads the variables again.
func (t *target) gatherFacts(ctx context.Context) error {
	facts := map[string]map[string]any{}
	failures := map[*k3s.Member]error{}
	var mu sync.Mutex
	var all sync.WaitGroup
	for _, m := range t.members {
		all.Go(func() {
			answer, err := remote.Do(ctx, m.Host, node.FactsCall())
			mu.Lock()
			defer mu.Unlock()
			if failures[m] = err; err == nil {
				facts[m.Name] = node.AnsibleFacts(answer)
			}
		})
	}
	all.Wait()
	t.Cluster = t.WithFacts(facts)
	err := t.decode()
	for m, cause := range t.waiting {
		m.Unresolved = cmp.Or(failures[m], cause)
	}
	return err
}
