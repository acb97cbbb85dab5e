package sshhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

var _ remote.Interactive = (*host)(nil)

// Shell implements remote.Interactive.
func (h *host) Shell(ctx context.Context, terminal remote.Terminal) (int, error) {
	ctx, release := h.pool.bind(ctx)
	defer release()
	out := &lentWriter{to: terminal.Out}
	defer out.giveBack()
	terminal.Out = out
	return h.carrier.shell(ctx, terminal)
}

// lentWriter lets both outputs of a shell share the terminal, until it is given back.
type lentWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lentWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}

func (w *lentWriter) giveBack() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.to = io.Discard
}

// ending is how a shell ended.
type ending struct {
	status int
	err    error
}

// attend passes on the terminal's new sizes until the shell or ctx ends.
func attend(ctx context.Context, ended <-chan ending, sizes <-chan [2]int, resize func(width, height int)) (int, error) {
	for {
		select {
		case end := <-ended:
			return end.status, end.err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case size, more := <-sizes:
			if more {
				resize(size[0], size[1])
			} else {
				sizes = nil
			}
		}
	}
}

func (s sshCarrier) shell(ctx context.Context, terminal remote.Terminal) (int, error) {
	c, session, end, err := s.session(ctx)
	if err != nil {
		return 0, err
	}
	defer end()
	ended := make(chan ending, 1)
	c.pool.spawn(func() {
		status, err := c.runShell(session, terminal)
		if err != nil {
			err = fmt.Errorf("%s: %w", s.place(), withDropAdvice(err))
		}
		ended <- ending{status, err}
	})
	return attend(ctx, ended, terminal.Resized, func(width, height int) {
		// A session that has ended says so through its status.
		_, _ = session.SendRequest("window-change", false, windowSize(width, height))
	})
}

func (c *connection) runShell(session channel, terminal remote.Terminal) (int, error) {
	exited := make(chan ending, 1)
	c.pool.spawn(func() {
		status, err := exitStatus(session.requests)
		exited <- ending{status, err}
	})
	if err := requestShell(session, terminal); err != nil {
		return 0, err
	}
	go func() { // not spawned, since nothing can interrupt a read of the terminal
		_, _ = io.Copy(session, terminal.In)
		_ = session.CloseWrite()
	}()
	var outputs sync.WaitGroup
	for _, output := range []io.Reader{session, session.Stderr()} {
		outputs.Go(func() {
			if _, err := io.Copy(terminal.Out, output); err != nil {
				_ = session.Close() // the terminal is gone
			}
		})
	}
	outputs.Wait()
	end := <-exited
	return end.status, end.err
}

func requestShell(session channel, terminal remote.Terminal) error {
	request := func(kind string, payload []byte, refusal string) error {
		granted, err := session.SendRequest(kind, true, payload)
		if err != nil {
			return errDropped
		}
		if !granted {
			return errors.New(refusal)
		}
		return nil
	}
	if terminal.Name != "" {
		const noModes = "\x00"
		payload := ssh.Marshal(struct{ Name string }{terminal.Name})
		payload = append(payload, windowSize(terminal.Width, terminal.Height)...)
		payload = append(payload, ssh.Marshal(struct{ Modes string }{noModes})...)
		if err := request("pty-req", payload, "sshd gives no terminal; check PermitTTY in its sshd_config, and the key's options in authorized_keys"); err != nil {
			return err
		}
	}
	return request("shell", nil, "sshd refuses to start a shell; see its log on that host")
}

func windowSize(width, height int) []byte {
	return ssh.Marshal(struct{ Columns, Rows, Width, Height uint32 }{Columns: uint32(cmp.Or(width, 80)), Rows: uint32(cmp.Or(height, 24))})
}
