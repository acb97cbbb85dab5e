// Package sshhost reaches nodes over SSH, with the settings of their inventory
// and of the operator's ssh_config.
package sshhost

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// Options are the operator's choices for all connections.
type Options struct {
	// ConfigFile replaces ~/.ssh/config and /etc/ssh/ssh_config, and any -F in the inventory.
	ConfigFile string
	// AcceptNewHostKeys records unknown keys unasked. A changed key is still refused.
	AcceptNewHostKeys bool
	// BecomePassword is for sudo, and wins over the inventory's.
	BecomePassword string
	// Ask returns a choice's ID or the typed text. It must return when its
	// context ends. With none, whatever needs an answer fails with the remedy.
	Ask func(context.Context, report.Question) (string, error)
	// Secrets is told of every password, passphrase and code.
	Secrets *secret.Masker
}

// timing holds the waits, which tests shorten.
type timing struct {
	keepAliveTick time.Duration
	firstBackoff  time.Duration
	// sessionPatience is how long sshd may refuse a session while none is open.
	sessionPatience time.Duration
	// jumpFailureStands is how long a jump host's failure answers for the nodes behind it.
	jumpFailureStands time.Duration
}

var usualTiming = timing{
	keepAliveTick:     5 * time.Second,
	firstBackoff:      100 * time.Millisecond,
	sessionPatience:   time.Second,
	jumpFailureStands: time.Second,
}

var errClosed = errors.New("k3deck is closing its connections")

// Pool owns the connections. It is safe for concurrent use.
type Pool struct {
	options Options
	timing  timing

	ctx     context.Context // ends when the pool is closed
	cancel  context.CancelCauseFunc
	closing sync.RWMutex
	workers sync.WaitGroup

	prompter *prompter
	hostKeys hostkeys.Store
	agents   agentSockets

	configs    registry[func() (*sshconfig.Config, error)]
	hosts      registry[*host]
	links      registry[*link]
	handshakes registry[semaphore]
	keyFiles   registry[*keyFile]
}

// NewPool returns a pool with no connections. It does no I/O.
func NewPool(options Options) *Pool {
	if options.Secrets == nil {
		options.Secrets = &secret.Masker{}
	}
	options.Secrets.Add(options.BecomePassword)
	p := &Pool{
		options:  options,
		timing:   usualTiming,
		prompter: newPrompter(options.Ask, options.Secrets),
	}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	return p
}

// Host resolves a node's settings. The host connects when it is first used,
// and nodes with the same settings share the connection.
func (p *Pool) Host(cluster *inventory.Cluster, node *inventory.Node) (remote.Host, remote.Route, error) {
	vars, err := readVariables(node, cluster.Dir)
	if err != nil {
		return nil, remote.Route{}, err
	}
	p.options.Secrets.Add(vars.password, vars.becomePassword)
	route := remote.Route{Address: vars.address}
	var carrier carrier = localCarrier{p}
	if !vars.local {
		target, err := p.resolveNode(vars)
		if err != nil {
			return nil, remote.Route{}, err
		}
		carrier = sshCarrier{p, target}
		route = remote.Route{Address: target.address, Port: target.port, Via: target.via()}
	}
	route.Warnings = vars.warnings
	h, err := p.newHost(carrier, vars)
	if err != nil {
		return nil, remote.Route{}, err
	}
	return p.hosts.get(identify(carrier.id(), h.sudo, h.givenPassword), func() *host { return h }), route, nil
}

// Close drops every connection, which ends the calls that are under way.
func (p *Pool) Close() {
	p.closing.Lock()
	p.cancel(errClosed)
	p.closing.Unlock()
	p.workers.Wait()
}

// spawn runs work that ends once the pool's connections are closed, and that
// Close waits for.
func (p *Pool) spawn(work func()) {
	p.closing.RLock()
	defer p.closing.RUnlock()
	if p.ctx.Err() != nil {
		go work() // Close may be waiting already, and then nothing can be added
		return
	}
	p.workers.Go(work)
}

// bind returns a context that also ends when the pool is closed.
func (p *Pool) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(p.ctx, func() { cancel(errClosed) })
	if p.ctx.Err() != nil {
		cancel(errClosed)
	}
	return ctx, func() { stop(); cancel(nil) }
}
