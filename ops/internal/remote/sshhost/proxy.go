package sshhost

import (
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const maxComplaint = 400

// proxyCommand is a ProxyCommand that has to be run.
type proxyCommand struct {
	command  string
	dir      string
	template string // before its tokens were expanded
}

// program names the command without its arguments, which may hold a secret.
func (c proxyCommand) program() string {
	for word := range strings.FieldsSeq(c.command) {
		if word != "exec" && word != "env" && !strings.Contains(word, "=") {
			return filepath.Base(word)
		}
	}
	return "sh"
}

// proxyConn is the standard input and output of a proxy command.
type proxyConn struct {
	*stream
	stderrEnded chan struct{}

	mu     sync.Mutex
	stderr []byte
}

func (p *Pool) startProxy(proxy proxyCommand) (net.Conn, error) {
	child, err := startChild(proxy.command, proxy.dir)
	if err != nil {
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	conn := &proxyConn{stderrEnded: make(chan struct{})}
	conn.stream = p.newStream(proxy.program(), child.stdout, child.stdin, func() {
		child.stop()
		conn.awaitStderr() // its last words explain a failure
		child.closePipes()
	})
	p.spawn(func() {
		defer close(conn.stderrEnded)
		buffer := make([]byte, maxComplaint)
		for {
			n, err := child.stderr.Read(buffer)
			conn.mu.Lock()
			conn.stderr = append(conn.stderr, buffer[:n]...)
			conn.stderr = conn.stderr[max(0, len(conn.stderr)-maxComplaint):]
			conn.mu.Unlock()
			if err != nil {
				return
			}
		}
	})
	return conn, nil
}

func (c *proxyConn) awaitStderr() {
	select {
	case <-c.stderrEnded:
	case <-time.After(exitGrace):
	}
}

// complaint returns the end of the command's standard error.
func (c *proxyConn) complaint() string {
	c.awaitStderr()
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(oneLine(string(c.stderr)), "nothing")
}
