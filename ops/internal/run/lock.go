package run

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const (
	lockLifetime = 45 * time.Second
	lockRenewal  = 10 * time.Second
)

//go:embed lock.sh
var lockScript string

// Keeper holds a lock, and lets it expire by its own clock.
type Keeper interface {
	// Take takes or renews the lock. If somebody else has it, it says who, and for how long.
	Take(ctx context.Context, runID, holder string, lifetime time.Duration) (other string, age time.Duration, err error)
	Free(ctx context.Context, runID string) error
}

// OnHosts keeps the lock as a file on each host, which works while the API is down.
func OnHosts(hosts map[string]remote.Host) map[string]Keeper {
	keepers := map[string]Keeper{}
	for name, host := range hosts {
		keepers[name] = hostKeeper{host}
	}
	return keepers
}

type hostKeeper struct{ host remote.Host }

func (k hostKeeper) Take(ctx context.Context, runID, holder string, lifetime time.Duration) (string, time.Duration, error) {
	facts, err := remote.Do(ctx, k.host, LockCall("take", runID, holder, lifetime))
	return facts.Get("holder"), time.Duration(facts.Int("age")) * time.Second, err
}

func (k hostKeeper) Free(ctx context.Context, runID string) error {
	_, err := remote.Do(ctx, k.host, LockCall("free", runID, "", 0))
	return err
}

// Lock keeps two runs off one cluster. It is taken on every server that
// answers, and clears by itself after its holder dies.
type Lock struct {
	Servers map[string]Keeper
	// Verify runs once the lock is held, to check that no other run has
	// changed the cluster since the plan was made. It may be nil.
	Verify func(context.Context) error

	runID, holder string
	stopRenewing  func()

	mu      sync.Mutex
	renewed time.Time
	lost    error
	outages int
}

// LockCall takes, renews ("take") or frees ("free") the lock on one host. The
// answer has the fact "holder" if somebody else has it.
func LockCall(verb, runID, holder string, lifetime time.Duration) remote.Call {
	return remote.Call{
		Script: remote.Script{Name: "lock", Body: lockScript}, Timeout: lockRenewal,
		Args: []string{verb, runID, holder, strconv.Itoa(int(lifetime.Seconds()))},
	}
}

func (l *Lock) acquire(ctx context.Context, runID, operation string) error {
	if l == nil {
		return nil
	}
	l.runID, l.holder, l.stopRenewing = runID, operatorName()+" ("+operation+")", func() {}
	started := wallClock()
	// In one order everywhere, so that of two runs that start together one wins.
	for _, name := range slices.Sorted(maps.Keys(l.Servers)) {
		if err := l.take(ctx, name); err != nil {
			l.release()
			return err
		}
	}
	l.renewed = started
	renewCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() { l.keepRenewing(renewCtx) })
	l.stopRenewing = func() { cancel(); renewing.Wait() }
	if l.Verify != nil {
		if err := l.Verify(ctx); err != nil {
			l.release()
			return err
		}
	}
	return nil
}

// wallClock drops the monotonic reading, which stands still while a laptop sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

type heldError struct{ server, holder, age string }

func (e *heldError) Error() string {
	return fmt.Sprintf("%s has held the cluster's lock on %s for %s; wait for that run, or a minute if it was killed", e.holder, e.server, e.age)
}

func (l *Lock) take(ctx context.Context, server string) error {
	other, age, err := l.Servers[server].Take(ctx, l.runID, l.holder, lockLifetime)
	if err != nil {
		return fmt.Errorf("cannot take the cluster's lock on %s: %w", server, err)
	}
	if other != "" {
		return &heldError{server: server, holder: other, age: age.String()}
	}
	return nil
}

func (l *Lock) keepRenewing(ctx context.Context) {
	ctx = remote.WithoutQuestions(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lockRenewal):
		}
		if l.check() != nil {
			return
		}
		l.renew(ctx)
	}
}

func (l *Lock) expectOutage() (end func(context.Context)) {
	count := func(change int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.outages += change
	}
	count(1)
	return func(ctx context.Context) {
		l.renew(ctx)
		count(-1)
	}
}

func (l *Lock) renew(ctx context.Context) {
	started := wallClock()
	l.onEveryServer(func(server string) {
		err := l.take(ctx, server)
		l.mu.Lock()
		defer l.mu.Unlock()
		// Another run needs every server that it can reach, so holding one keeps it out.
		if held := (*heldError)(nil); errors.As(err, &held) {
			l.lost = fmt.Errorf("the cluster's lock was lost: %w", err)
		} else if err == nil {
			l.renewed = started
		}
	})
}

func (l *Lock) onEveryServer(do func(server string)) {
	var all sync.WaitGroup
	for server := range l.Servers {
		all.Go(func() { do(server) })
	}
	all.Wait()
}

// check fails for good once the lock may have passed to somebody else.
func (l *Lock) check() error {
	if l == nil || len(l.Servers) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil && l.outages == 0 && wallClock().Sub(l.renewed) > lockLifetime {
		l.lost = fmt.Errorf("the cluster's lock was lost: no server has answered for %s; check the connection", lockLifetime)
	}
	return l.lost
}

func (l *Lock) release() {
	if l == nil {
		return
	}
	l.stopRenewing()
	ctx, cancel := context.WithTimeout(remote.WithoutQuestions(context.Background()), lockRenewal)
	defer cancel()
	l.onEveryServer(func(server string) {
		// A lock that cannot be freed expires.
		_ = l.Servers[server].Free(ctx, l.runID)
	})
}

func operatorName() string {
	name := "somebody"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}
