package k3s

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// checkQuorum asks the other servers, just before this one stops. With fewer
// than three members, or with the quorum already lost, there is none to protect.
func (c *Cluster) checkQuorum(ctx context.Context, m *Member) error {
	if m.Live.Datastore != "etcd" {
		return nil
	}
	members, up, down := c.etcdHealth(ctx, m, c.api.nodeName(m))
	if quorum := members/2 + 1; members >= 3 && up == quorum-1 {
		// One that is starting may be voting already, so only one that is stopped costs nothing.
		if live, err := m.lookAgain(ctx, c.edges.Secrets); err == nil && slices.Contains([]string{"inactive", "failed"}, live.unit().State) {
			return nil
		}
		return fmt.Errorf("stopping it would cost etcd its quorum of %d, as %s is down; bring that back first", quorum, listed(down))
	}
	return nil
}

// etcdHealth counts etcd's members, those that the inventory does not list
// too, and how many of them besides m are up.
func (c *Cluster) etcdHealth(ctx context.Context, m *Member, nodeName string) (members, up int, down []string) {
	nodes, apiErr := c.api.nodes(ctx)
	if apiErr != nil {
		nodes = c.Nodes
	}
	healthy := map[string]bool{}
	for _, n := range nodes {
		if n.Etcd {
			healthy[n.Name] = !n.Silent
		}
	}
	// A Node takes most of a minute to go silent; its host knows at once.
	for _, other := range c.where(func(other *Member) bool { return other.isServer() && other != m }) {
		name := cmp.Or(c.api.nodeName(other), other.Name)
		nodeless := other.Live.Datastore == "etcd" && other.Live.settings.on("disable-agent")
		if _, member := healthy[name]; member || nodeless || apiErr != nil && !other.isNew() {
			live, err := other.lookAgain(remote.WithoutQuestions(ctx), c.edges.Secrets)
			healthy[name] = err == nil && live.running() && (healthy[name] || nodeless || apiErr != nil)
		}
	}
	delete(healthy, nodeName)
	for name, ok := range healthy {
		if !ok {
			down = append(down, name)
		}
	}
	slices.Sort(down)
	return len(healthy) + 1, len(healthy) - len(down), down
}
