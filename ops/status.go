package ops

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// Hosts are asked seldom, as each look leaves a line in their sudo log. Nodes are watched.
	hostInterval  = 30 * time.Second
	apiRetryPause = 2 * time.Second
)

// Status asks every host and the API once. Trouble on the hosts is in the
// result; an error is a fault in the inventory.
func (s *Session) Status(ctx context.Context, cluster string) (report.Status, error) {
	if other := s.elsewhere(cluster); other != nil {
		return s.statusElsewhere(ctx, other)
	}
	t, err := s.target(cluster, "")
	if err != nil {
		return report.Status{}, s.cleanError(err)
	}
	observed := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer observed.Close()
	return s.cleanStatus(s.withFlux(ctx, s.k3sSite(t, observed, false), observed.Status(t.source))), ctx.Err()
}

// Watch calls update with the cluster's status at once, and whenever that
// changes, until ctx ends. A slow host holds no other up. Only the first look at
// each host may ask a question.
func (s *Session) Watch(ctx context.Context, cluster string, update func(report.Status)) error {
	if other := s.elsewhere(cluster); other != nil {
		return s.watchElsewhere(ctx, other.Name, update)
	}
	t, err := s.target(cluster, "")
	if err != nil {
		return s.cleanError(err)
	}
	w := &watcher{session: s, target: t, members: slices.Clone(t.members), changed: make(chan struct{}, 1), hostAnswered: make(chan struct{}, 1)}
	var workers sync.WaitGroup
	defer workers.Wait()
	for i := range t.members {
		workers.Go(func() { w.followHost(ctx, i) })
	}
	workers.Go(func() { w.followAPI(ctx) })

	for update = onChange(update); ; {
		update(s.cleanStatus(w.snapshot().Status(t.source)))
		select {
		case <-w.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// onChange drops the updates that repeat the last.
func onChange[T any](update func(T)) func(T) {
	var last *T
	return func(value T) {
		if last == nil || !reflect.DeepEqual(value, *last) {
			last = &value
			update(value)
		}
	}
}

type watcher struct {
	session *Session
	target  *target
	// Each holds one signal at most, so a burst of changes costs one update.
	changed, hostAnswered chan struct{}

	mu      sync.Mutex
	members []*k3s.Member
	// nodesOf is the identity of the cluster that nodes and apiErr are about.
	nodesOf string
	nodes   kube.Nodes
	apiErr  error
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// record drops what arrives after the watch has ended: it would only say "cancelled".
func (w *watcher) record(ctx context.Context, change func()) {
	if ctx.Err() == nil {
		w.mu.Lock()
		change()
		w.mu.Unlock()
		signal(w.changed)
	}
}

func (w *watcher) snapshot() *k3s.Cluster {
	w.mu.Lock()
	defer w.mu.Unlock()
	cluster := k3s.NewCluster(w.target.Name, slices.Clone(w.members), w.session.edges)
	if w.nodesOf == cluster.Identity {
		cluster.Nodes, cluster.APIErr = w.nodes, w.apiErr
	}
	return cluster
}

func (w *watcher) followHost(ctx context.Context, i int) {
	for lookCtx := ctx; ; lookCtx = remote.WithoutQuestions(ctx) {
		observed := w.target.members[i].Observe(lookCtx, w.session.secrets)
		w.record(ctx, func() { w.members[i] = observed })
		signal(w.hostAnswered)
		if !rest(ctx, hostInterval) {
			return
		}
	}
}

func (w *watcher) followAPI(ctx context.Context) {
	for ctx.Err() == nil {
		cluster := w.snapshot()
		if cluster.AwaitsServers() {
			select {
			case <-w.hostAnswered:
			case <-ctx.Done():
			}
			continue
		}
		w.watchNodes(ctx, cluster)
		rest(ctx, apiRetryPause)
	}
}

// watchNodes ends when the server ends the watch, or when later answers show
// that the first server to answer was another cluster's.
func (w *watcher) watchNodes(ctx context.Context, cluster *k3s.Cluster) {
	defer cluster.Close()
	watchCtx, cancel := context.WithCancel(remote.WithoutQuestions(ctx))
	var checking sync.WaitGroup
	defer checking.Wait()
	defer cancel()
	checking.Go(func() {
		for w.snapshot().Identity == cluster.Identity {
			select {
			case <-w.hostAnswered:
			case <-watchCtx.Done():
				return
			}
		}
		cancel()
	})
	err := cluster.WatchNodes(watchCtx, func(nodes kube.Nodes) {
		w.record(watchCtx, func() { w.nodesOf, w.nodes, w.apiErr = cluster.Identity, nodes, nil })
	})
	if err != nil {
		w.record(watchCtx, func() { w.nodesOf, w.nodes, w.apiErr = cluster.Identity, nil, err })
	}
}
