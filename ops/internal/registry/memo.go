package registry

import (
	"context"
	"sync"
	"time"
)

// refusalLife is how long Gone and Denied are believed: a push or a grant of
// access ends them.
const refusalLife = time.Minute

// memo does each piece of work once for all who ask at the same time, and
// remembers the answer. The first caller does the work, so no goroutine
// outlives a call.
type memo[V any] struct {
	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	done  chan struct{}
	value V
	err   error
	// abandoned is set if the worker's own context ended, which says nothing to the others.
	abandoned bool
	// expires is zero while the work runs, and for an answer that holds for good.
	expires time.Time
}

// perishable is a value that must not be remembered for good.
type perishable interface{ expiry() time.Time }

func (m *memo[V]) get(ctx context.Context, key string, work func() (V, error)) (V, error) {
	for ctx.Err() == nil {
		e, isNew := m.claim(key)
		if isNew {
			e.value, e.err = work()
			e.abandoned = e.err != nil && ctx.Err() != nil
			m.settle(key, e)
			return e.value, e.err
		}
		select {
		case <-e.done:
			if !e.abandoned {
				return e.value, e.err
			}
		case <-ctx.Done():
		}
	}
	var none V
	return none, ctx.Err()
}

func (m *memo[V]) claim(key string) (e *entry[V], isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e != nil && (e.expires.IsZero() || time.Now().Before(e.expires)) {
		return e, false
	}
	if m.entries == nil {
		m.entries = map[string]*entry[V]{}
	}
	e = &entry[V]{done: make(chan struct{})}
	m.entries[key] = e
	return e, true
}

func (m *memo[V]) settle(key string, e *entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer close(e.done)
	switch state := StateOf(e.err); {
	case state == Found:
		if value, ok := any(e.value).(perishable); ok {
			e.expires = value.expiry()
		}
	case !e.abandoned && (state == Gone || state == Denied):
		e.expires = time.Now().Add(refusalLife)
	default:
		delete(m.entries, key)
	}
}
