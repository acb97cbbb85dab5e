package sshhost

import (
	"context"
	"errors"
	"sync"
	"time"
)

// registry holds one value for each key. The zero value is ready.
type registry[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (r *registry[T]) get(key string, create func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.values[key]
	if !ok {
		if r.values == nil {
			r.values = map[string]T{}
		}
		value = create()
		r.values[key] = value
	}
	return value
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s semaphore) release() { <-s }

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

var errTimedOut = errors.New("timed out")

// deadline ends a context with errTimedOut. It stands still while the operator
// is asked something.
type deadline struct {
	timer *time.Timer
	limit time.Duration
}

func withDeadline(ctx context.Context, limit time.Duration) (context.Context, *deadline, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	d := &deadline{timer: time.AfterFunc(limit, func() { cancel(errTimedOut) }), limit: limit}
	return ctx, d, func() { d.timer.Stop(); cancel(nil) }
}

// suspend stops the clock, and returns the function that starts it afresh.
func (d *deadline) suspend() (resume func()) {
	d.timer.Stop()
	return func() { d.timer.Reset(d.limit) }
}
