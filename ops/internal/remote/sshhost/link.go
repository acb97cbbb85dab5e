package sshhost

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// link is the one connection to an sshd, or the attempt to make it.
type link struct {
	id string

	mu     sync.Mutex
	latest *attempt

	// refusedPassword is not sent again, since each try counts toward a lock-out.
	// Only the attempt under way uses it.
	refusedPassword string
}

// attempt is one caller's connecting, whose outcome the others share.
type attempt struct {
	target *target
	mayAsk bool
	done   chan struct{}

	// These are set before done is closed.
	connection *connection
	err        error
	abandoned  bool      // its caller gave up, which says nothing about the host
	standsTill time.Time // until when a failure answers new callers
}

// connection returns the target's live connection, and makes one if need be.
func (p *Pool) connection(ctx context.Context, t *target) (*connection, error) {
	for ctx.Err() == nil {
		a, isOurs := t.link.join(ctx, t)
		if isOurs {
			a.connection, a.err = p.connect(ctx, t)
			a.abandoned = a.err != nil && ctx.Err() != nil
			if t.isJump {
				a.standsTill = time.Now().Add(p.timing.jumpFailureStands)
			}
			close(a.done)
			return a.connection, a.err
		}
		if await(ctx, a.done) == nil && a.speaksFor(ctx, t) {
			return a.connection, a.err
		}
	}
	return nil, context.Cause(ctx)
}

// join returns the attempt to wait for, or a new one that the caller must make.
func (l *link) join(ctx context.Context, t *target) (a *attempt, isOurs bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest != nil && l.latest.isCurrent(ctx, t) {
		return l.latest, false
	}
	l.latest = &attempt{target: t, mayAsk: remote.MayAsk(ctx), done: make(chan struct{})}
	return l.latest, true
}

func (a *attempt) isCurrent(ctx context.Context, t *target) bool {
	select {
	case <-a.done:
	default:
		return true
	}
	if a.err == nil {
		return a.connection.ctx.Err() == nil
	}
	return time.Now().Before(a.standsTill) && a.speaksFor(ctx, t)
}

// speaksFor reports whether another caller would have fared the same.
func (a *attempt) speaksFor(ctx context.Context, t *target) bool {
	_, unreachable := errors.AsType[*unreachableError](a.err)
	switch {
	case a.err == nil:
		return true
	case a.abandoned, errors.Is(a.err, errNobodyToAsk) && !a.mayAsk && remote.MayAsk(ctx):
		return false
	}
	// Another node may lend the jump host a key that works.
	return unreachable || a.target.id == t.id
}
