// Package sim is the simulated fleet behind the demo and the fast tests. It
// stands in only for the outer edges: hosts, the Kubernetes API, the release
// server, a chart repository, image registries and Git hosts. It opens no socket. Its hosts
// implement each remote script by name, and package contract checks them against real ones.
package sim

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// Fleet is all that is simulated. One lock guards the lot, so a script is atomic.
type Fleet struct {
	mu       sync.Mutex
	hosts    map[string]*Host
	clusters []*cluster
	// speed 0 makes everything happen at once.
	speed  float64
	timers map[*time.Timer]bool
	closed bool
	fault  func(host, script string, ran bool) error
	// violations lists what a careful operator would never have caused.
	violations []string
	bypassed   []string
	mirror     mirror
	registry   registry
	apiFault   func(*http.Request) error
	// git is by repositoryKey.
	git map[string]*Repository
	// changed is closed at the next change, if a stream waits for one.
	changed chan struct{}
}

// NewFleet returns an empty fleet on which nothing takes time.
func NewFleet() *Fleet {
	return &Fleet{hosts: map[string]*Host{}, timers: map[*time.Timer]bool{}, registry: registry{builds: map[string]int{}, faults: map[string]RegistryFault{}}}
}

// SetSpeed makes things take time: 1 is about as long as on real hosts.
func (f *Fleet) SetSpeed(speed float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.speed = speed
}

// SetFault has fault called before and after every remote call. An error from
// it is a lost connection: before the script has run, or after.
func (f *Fleet) SetFault(fault func(host, script string, ran bool) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// Clusters counts the clusters that were ever founded.
func (f *Fleet) Clusters() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.clusters)
}

// Violations lists the unsafe things that were done, such as two servers joining at once.
func (f *Fleet) Violations() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.violations
}

// Close stops all that is still to happen.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.notify()
	for timer := range f.timers {
		timer.Stop()
	}
}

// nextChange and notify wake the streams. The caller holds the lock.
func (f *Fleet) nextChange() <-chan struct{} {
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

func (f *Fleet) notify() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// later runs event, under the lock, after d of simulated time. The caller holds the lock.
func (f *Fleet) later(d time.Duration, event func()) {
	if f.speed == 0 {
		event()
		return
	}
	f.afterReal(time.Duration(float64(d)/f.speed), event)
}

func (f *Fleet) afterReal(d time.Duration, event func()) {
	if f.closed {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if delete(f.timers, timer); !f.closed {
			event()
		}
	})
	f.timers[timer] = true
}

// pause lets d of simulated time pass. The caller does not hold the lock.
func (f *Fleet) pause(ctx context.Context, d time.Duration) error {
	f.mu.Lock()
	speed := f.speed
	f.mu.Unlock()
	if speed > 0 {
		select {
		case <-time.After(time.Duration(float64(d) / speed)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
