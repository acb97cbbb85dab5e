package sshhost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	maxSessions = 10 // sshd's default MaxSessions
	keepAlive   = "keepalive@openssh.com"

	// Counted in ticks rather than by the clock, which leaps when a laptop sleeps.
	ticksBeforePing = 2
	ticksBeforeDead = 5
)

var errDropped = errors.New("the connection was lost")

// connection is a logged-in SSH connection.
type connection struct {
	pool   *Pool
	client ssh.Conn
	wire   *countedConn

	hostKeys provenKeys

	// ctx ends, with the reason, when the connection does.
	ctx    context.Context
	cancel context.CancelCauseFunc

	pinging      atomic.Bool
	sessions     semaphore
	openSessions atomic.Int64
}

// countedConn shows whether anything still arrives.
type countedConn struct {
	net.Conn
	reads atomic.Int64
}

func (c *countedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.reads.Add(1)
	acknowledgeNow(c.Conn)
	return n, err
}

func (p *Pool) newConnection(client ssh.Conn, wire *countedConn, channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) *connection {
	c := &connection{pool: p, client: client, wire: wire, sessions: make(semaphore, maxSessions)}
	c.ctx, c.cancel = context.WithCancelCause(p.ctx)
	p.spawn(func() { c.watch(p.timing.keepAliveTick) })
	p.spawn(func() { c.answerRequests(requests) })
	p.spawn(func() {
		for channel := range channels {
			_ = channel.Reject(ssh.Prohibited, "k3deck forwards nothing to its own machine")
		}
	})
	return c
}

// answerRequests declines the server's requests until the connection ends.
func (c *connection) answerRequests(requests <-chan *ssh.Request) {
	defer c.cancel(errDropped)
	for request := range requests {
		_ = request.Reply(false, nil)
		if request.Type == "hostkeys-00@openssh.com" {
			c.hostKeys.addAnnounced(request.Payload)
			// sshd sends this after log-in, and holds its next packet until this one
			// is acknowledged. A jump host takes 40 ms to do so, unless it has data to send.
			_, _, _ = c.client.SendRequest(keepAlive, false, nil)
		}
	}
}

// watch closes the connection when the peer has gone quiet, or the pool closes.
// Any traffic counts as life: in an upload, a ping may queue behind megabytes.
func (c *connection) watch(tick time.Duration) {
	defer func() { _ = c.wire.Close() }()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	reads, quietTicks := c.wire.reads.Load(), 0
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		quietTicks++
		if now := c.wire.reads.Load(); now != reads {
			reads, quietTicks = now, 0
		}
		if quietTicks >= ticksBeforeDead {
			c.cancel(fmt.Errorf("%w (no answer for %s)", errDropped, ticksBeforeDead*tick))
		} else if quietTicks >= ticksBeforePing {
			c.ping()
		}
	}
}

// ping provokes traffic from a peer that is alive.
func (c *connection) ping() {
	if c.pinging.CompareAndSwap(false, true) {
		c.pool.spawn(func() {
			_, _, _ = c.client.SendRequest(keepAlive, true, nil) // any reply will do
			c.pinging.Store(false)
		})
	}
}

// forwardWithin is forward, but tells a destination that does not answer from
// a connection that has died unnoticed, which it gives up. ctx ends after limit.
func (c *connection) forwardWithin(ctx context.Context, limit time.Duration, address string) (net.Conn, error) {
	tick, reads := c.pool.timing.keepAliveTick, c.wire.reads.Load()
	defer time.AfterFunc(tick/2, c.ping).Stop()
	conn, err := c.forward(ctx, address)
	if errors.Is(err, errTimedOut) && limit >= ticksBeforePing*tick && c.wire.reads.Load() == reads {
		return nil, c.lost()
	}
	return conn, err
}

// lost marks the connection as ended, and says why it did.
func (c *connection) lost() error {
	c.cancel(errDropped)
	return context.Cause(c.ctx)
}

type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
}

// open returns *ssh.OpenChannelError if the server refuses, and errDropped if
// the connection has ended.
func (c *connection) open(ctx context.Context, kind string, payload []byte) (channel, error) {
	type result struct {
		channel
		err error
	}
	results := make(chan result)
	c.pool.spawn(func() {
		opened, requests, err := c.client.OpenChannel(kind, payload)
		select {
		case results <- result{channel{opened, requests}, err}:
		case <-ctx.Done():
			if err == nil {
				_ = opened.Close()
				ssh.DiscardRequests(requests)
			}
		}
	})
	select {
	case r := <-results:
		if _, refused := errors.AsType[*ssh.OpenChannelError](r.err); r.err != nil && !refused {
			return channel{}, c.lost()
		}
		return r.channel, r.err
	case <-ctx.Done():
		return channel{}, context.Cause(ctx)
	}
}

// forward opens a TCP connection from the host.
func (c *connection) forward(ctx context.Context, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", portText)
	}
	opened, err := c.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}{host, uint32(port), "127.0.0.1", 65535})) // the origin that ssh -W gives
	if err != nil {
		return nil, err
	}
	c.pool.spawn(func() { ssh.DiscardRequests(opened.requests) })
	return c.pool.newStream(address, opened, halfCloser{opened}, func() { _ = opened.Close() }), nil
}

// halfCloser ends only the sending side of a channel when it is closed.
type halfCloser struct{ channel ssh.Channel }

func (h halfCloser) Write(data []byte) (int, error) { return h.channel.Write(data) }
func (h halfCloser) Close() error                   { return h.channel.CloseWrite() }
