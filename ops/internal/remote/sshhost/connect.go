package sshhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
)

const (
	// sshd starts to drop connections when 10 are logging in (MaxStartups).
	maxHandshakes = 8
	// An sshd that many share may be busy for seconds. One that gets a single
	// connection from k3deck and keeps hanging up is soon called unreachable.
	sharedRetries = 5
	singleRetries = 3
)

func (t *target) retries() int {
	if t.isJump || t.proxy.command != "" {
		return sharedRetries
	}
	return singleRetries
}

// connect logs in to the target. Its error names the place.
func (p *Pool) connect(ctx context.Context, t *target) (*connection, error) {
	backoff := p.timing.firstBackoff
	for retries := 0; ; retries++ {
		var jump *connection
		var err error
		if t.jump != nil {
			if jump, err = p.connection(ctx, t.jump); err != nil {
				return nil, err
			}
		}
		c, err := p.tryOnce(ctx, t, jump)
		if err == nil {
			return c, nil
		}
		unreachable, _ := errors.AsType[*unreachableError](err)
		unknown, _ := errors.AsType[*hostkeys.UnknownError](err)
		switch {
		case unknown != nil:
			err = p.askAboutHostKey(ctx, t, unknown)
		case unreachable != nil && unreachable.mayPass && retries < t.retries():
			// The random part keeps a refused burst from returning as a burst.
			err = pause(ctx, backoff/2+rand.N(backoff))
			backoff *= 2
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.place(), err)
		}
	}
}

func (p *Pool) tryOnce(ctx context.Context, t *target, jump *connection) (*connection, error) {
	// Behind one proxy command there is most likely one bastion.
	sshd := cmp.Or(t.proxy.template, t.hostPort()+" "+t.via())
	slots := p.handshakes.get(sshd, func() semaphore { return make(semaphore, maxHandshakes) })
	if err := slots.acquire(ctx); err != nil {
		return nil, err
	}
	defer slots.release()

	ctx, clock, stop := withDeadline(ctx, t.timeout)
	defer stop()
	wire, err := p.dial(ctx, t, jump)
	if err != nil {
		return nil, explainDial(t, err)
	}
	c, err := p.handshake(ctx, clock, t, wire)
	if err != nil {
		_ = wire.Close()
		return nil, err
	}
	return c, nil
}

func (p *Pool) dial(ctx context.Context, t *target, jump *connection) (net.Conn, error) {
	switch {
	case jump != nil:
		return jump.forwardWithin(ctx, t.timeout, t.hostPort())
	case t.proxy.command != "":
		return p.startProxy(t.proxy)
	}
	if t.account == nil || t.account.Relay == nil {
		return new(net.Dialer).DialContext(ctx, t.network, t.hostPort())
	}
	return remote.DialOrRelay(ctx, t.hostPort(), func(ctx context.Context, address string) (net.Conn, error) {
		return (&net.Dialer{Timeout: t.timeout / 2}).DialContext(ctx, t.network, address)
	}, t.account.Relay)
}

func (p *Pool) handshake(ctx context.Context, clock *deadline, t *target, wire net.Conn) (*connection, error) {
	hostKeyAlgorithms, err := p.hostKeys.Prefer(t.hostKeys, t.algorithms.hostKeys)
	if err != nil {
		return nil, err
	}
	login := p.newLogin(ctx, clock, t)
	defer login.close()

	var mu sync.Mutex // the key is checked on a goroutine of the library
	var hostKey ssh.PublicKey
	var hostKeyErr error
	counted := &countedConn{Conn: wire}
	stopClosing := context.AfterFunc(ctx, func() { _ = wire.Close() })
	conn, channels, requests, err := ssh.NewClientConn(counted, t.hostPort(), &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: t.algorithms.ciphers, KeyExchanges: t.algorithms.keyExchanges, MACs: t.algorithms.macs},
		User:              t.user,
		AuthCallback:      login.next,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			mu.Lock()
			defer mu.Unlock()
			hostKey, hostKeyErr = key, p.checkHostKey(t, key)
			return hostKeyErr
		},
	})
	var c *connection
	if err == nil {
		c = p.newConnection(conn, counted, channels, requests)
	}
	interrupted := !stopClosing()
	mu.Lock()
	defer mu.Unlock()
	switch {
	case hostKeyErr != nil:
		return nil, hostKeyErr
	case interrupted:
		return nil, explainSilence(t, wire, context.Cause(ctx))
	case err == nil:
		login.succeeded()
		c.hostKeys.add(hostKey)
		return c, nil
	case login.begun && !t.isJump:
		return nil, refusedError{login.explain(err)}
	case login.begun:
		return nil, login.explain(err)
	}
	return nil, explainHandshake(wire, err)
}
