package screen

import (
	"context"
	"sync/atomic"
	"time"
)

// Hush holds back the questions of background work while the user types, so that no dialog takes the keys.
type Hush struct{ until atomic.Pointer[time.Time] }

type hushKey struct{}

// For holds questions back for a while from now.
func (h *Hush) For(rest time.Duration) { h.until.Store(new(time.Now().Add(rest))) }

// Over returns a context whose questions wait for the Hush.
func (h *Hush) Over(ctx context.Context) context.Context { return context.WithValue(ctx, hushKey{}, h) }

// AwaitTurn returns when a question of ctx may be shown, or ctx has ended.
func AwaitTurn(ctx context.Context) {
	const poll = 50 * time.Millisecond
	h, _ := ctx.Value(hushKey{}).(*Hush)
	for h != nil && ctx.Err() == nil {
		if until := h.until.Load(); until == nil || time.Now().After(*until) {
			return
		}
		<-time.After(poll)
	}
}
