package sshhost

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// flushGrace is how long a closed stream may take to pass on its last write.
const flushGrace = time.Second

// stream makes a net.Conn of an SSH channel or a command's pipes. Pipes in
// between give it deadlines, and a Close that waits for no peer.
type stream struct {
	incoming, outgoing net.Conn
	address            streamAddress
	closed             chan struct{}
	closeOnce          sync.Once
}

// newStream calls release, which must unblock from and to, once the stream or
// the pool is closed.
func (p *Pool) newStream(address string, from io.Reader, to io.WriteCloser, release func()) *stream {
	s := &stream{address: streamAddress(address), closed: make(chan struct{})}
	var received, toSend net.Conn
	s.incoming, received = net.Pipe()
	s.outgoing, toSend = net.Pipe()
	flushed := make(chan struct{})
	// A failed copy shows as the end of the stream, so its error is not needed.
	p.spawn(func() {
		_, _ = io.Copy(received, from)
		_ = received.Close()
	})
	p.spawn(func() {
		_, _ = io.Copy(to, toSend)
		_ = toSend.Close()
		_ = to.Close()
		close(flushed)
	})
	p.spawn(func() {
		_ = await(p.ctx, s.closed)
		_ = s.Close()
		ctx, cancel := context.WithTimeout(p.ctx, flushGrace)
		defer cancel()
		_ = await(ctx, flushed)
		release()
	})
	return s
}

func (s *stream) Read(buffer []byte) (int, error) { return s.incoming.Read(buffer) }
func (s *stream) Write(data []byte) (int, error)  { return s.outgoing.Write(data) }

// CloseWrite tells the peer that no more is coming, and leaves reading open.
func (s *stream) CloseWrite() error { return s.outgoing.Close() }

func (s *stream) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return errors.Join(s.incoming.Close(), s.outgoing.Close())
}

func (s *stream) LocalAddr() net.Addr  { return streamAddress("ssh") }
func (s *stream) RemoteAddr() net.Addr { return s.address }

func (s *stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

func (s *stream) SetReadDeadline(t time.Time) error {
	return s.unlessHalfClosed(s.incoming.SetReadDeadline(t))
}

func (s *stream) SetWriteDeadline(t time.Time) error {
	return s.unlessHalfClosed(s.outgoing.SetWriteDeadline(t))
}

// unlessHalfClosed follows TCP, where a deadline can be set until Close.
func (s *stream) unlessHalfClosed(err error) error {
	select {
	case <-s.closed:
		return err
	default:
		return nil
	}
}

type streamAddress string

func (streamAddress) Network() string  { return "tcp" }
func (a streamAddress) String() string { return string(a) }
