package sshhost

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote/shell"
)

var errNoSession = errors.New("sshd refuses to start a session; check MaxSessions in its sshd_config")

// sshCarrier starts commands and opens connections on a target.
type sshCarrier struct {
	pool   *Pool
	target *target
}

func (s sshCarrier) id() string    { return s.target.id }
func (s sshCarrier) place() string { return s.target.place() }
func (s sshCarrier) isRoot() bool  { return s.target.user == "root" }

// use opens something on the connection. If that turns out to be dead, nothing
// has been sent yet, so it is safe to connect again and repeat.
func (s sshCarrier) use(ctx context.Context, open func(*connection) error) error {
	for isRetry := false; ; isRetry = true {
		c, err := s.pool.connection(ctx, s.target)
		if err != nil {
			return err
		}
		switch err = open(c); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, errDropped) && !errors.Is(err, errNoSession):
			return fmt.Errorf("%s: %w", s.place(), err)
		case isRetry:
			return fmt.Errorf("%s: %w", s.place(), withDropAdvice(err))
		}
	}
}

func withDropAdvice(err error) error {
	if errors.Is(err, errDropped) {
		return fmt.Errorf("%w; check the host and the network, then try again", err)
	}
	return err
}

func (s sshCarrier) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	err = s.use(ctx, func(c *connection) error {
		ctx, _, stop := withDeadline(ctx, s.target.timeout)
		defer stop()
		conn, err = c.forwardWithin(ctx, s.target.timeout, address)
		refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
		switch {
		case isProhibited(err):
			return fmt.Errorf("sshd prohibits forwarding to %s; %s", address, forwardingAdvice)
		case refused:
			return fmt.Errorf("cannot connect to %s from there (%s); check that the service is running", address, oneLine(refusal.Message))
		case errors.Is(err, errTimedOut):
			return fmt.Errorf("connecting to %s from there timed out after %s; check the host and its firewall", address, s.target.timeout)
		}
		return err
	})
	return conn, err
}

func (s sshCarrier) start(ctx context.Context, command string) (shell.Process, func(), error) {
	c, session, end, err := s.session(ctx)
	if err != nil {
		return shell.Process{}, nil, err
	}
	return c.exec(session, command), end, nil
}

// session opens a session; the caller must call end.
func (s sshCarrier) session(ctx context.Context) (c *connection, session channel, end func(), err error) {
	err = s.use(ctx, func(live *connection) (err error) {
		c = live
		if err := c.sessions.acquire(ctx); err != nil {
			return err
		}
		if session, err = c.openSession(ctx, s.target.timeout); err != nil {
			c.sessions.release()
			return err
		}
		c.openSessions.Add(1)
		return nil
	})
	return c, session, func() {
		// Closing writes to the network, which may be stuck.
		c.pool.spawn(func() {
			_ = session.Close()
			c.openSessions.Add(-1)
			c.sessions.release()
		})
	}, err
}

// openSession waits out a MaxSessions that is lower than usual. sshd frees a
// session a moment after it has closed, so it also waits a little with none open.
func (c *connection) openSession(ctx context.Context, limit time.Duration) (channel, error) {
	const shortest, longest = 2 * time.Millisecond, 250 * time.Millisecond
	var idle time.Duration
	for delay := shortest; ; delay = min(2*delay, longest) {
		// A dead peer is left to the keep-alives, whose verdict leads to a new connection.
		openCtx, _, stop := withDeadline(ctx, max(limit, 2*ticksBeforeDead*c.pool.timing.keepAliveTick))
		session, err := c.open(openCtx, "session", nil)
		stop()
		if errors.Is(err, errTimedOut) {
			return session, errors.New("sshd does not answer the request for a session; check the host's load")
		}
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused {
			return session, err
		}
		if idle += delay; c.openSessions.Load() > 0 {
			idle = 0
		}
		if idle > c.pool.timing.sessionPatience {
			// Scripts that were given up on may hold every session; a new connection has none.
			c.cancel(errDropped)
			return session, errNoSession
		}
		if err := pause(ctx, delay); err != nil {
			return session, err
		}
	}
}

// exec does not wait for sshd's reply, so the program follows in the same round trip.
func (c *connection) exec(session channel, command string) shell.Process {
	requested, closed := make(chan struct{}), make(chan struct{})
	var status int
	var ending error
	c.pool.spawn(func() {
		defer close(closed)
		// A request that cannot be sent shows as a session that closes with no status.
		_, _ = session.SendRequest("exec", false, ssh.Marshal(struct{ Command string }{command}))
		close(requested)
		status, ending = exitStatus(session.requests)
	})
	return shell.Process{
		Stdin: gatedWriter{halfCloser{session}, requested}, Stdout: session, Stderr: session.Stderr(),
		Wait: func() (int, error) {
			<-closed
			if errors.Is(ending, errDropped) {
				// Give the connection a moment to learn its own, more exact, reason.
				if pause(c.ctx, exitGrace) != nil {
					ending = context.Cause(c.ctx)
				}
			}
			return status, withDropAdvice(ending)
		},
	}
}

func exitStatus(requests <-chan *ssh.Request) (status int, err error) {
	err = errDropped
	for request := range requests {
		var exit struct{ Status uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
			status, err = int(exit.Status), nil
		case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil:
			err = fmt.Errorf("its shell was ended by signal %s; check the host's log for a shutdown or a lack of memory", oneLine(signal.Name))
		}
		_ = request.Reply(false, nil) // sshd's own keep-alives come here
	}
	return status, err
}

// gatedWriter holds input back until the command has been asked for.
type gatedWriter struct {
	halfCloser
	open <-chan struct{}
}

func (w gatedWriter) Write(data []byte) (int, error) {
	<-w.open
	return w.halfCloser.Write(data)
}
