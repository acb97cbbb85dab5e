//go:build lab

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"
)

// balancer is an agent's way to the servers. It remembers them on disk, so an
// agent can start while the server in its configuration is down.
type balancer struct {
	url        string // where it listens
	configured string // host:port from the server flag
	port       string
	file       string

	mu      sync.Mutex
	servers map[string]string // node name to host:port
	current string            // the last server that answered
}

func (s *service) startBalancer() (*balancer, error) {
	server, err := url.Parse(s.cfg.get("server"))
	if err != nil || server.Scheme != "https" {
		return nil, fmt.Errorf("only https:// URLs are supported, invalid server: %s", s.cfg.get("server"))
	}
	listenPort, err := s.cfg.port("lb-server-port")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", listenPort))
	if err != nil {
		return nil, err
	}
	b := &balancer{
		url:     "https://" + listener.Addr().String(),
		port:    cmp.Or(server.Port(), "443"),
		file:    s.path("agent/etc/k3s-agent-load-balancer.json"),
		servers: map[string]string{},
	}
	b.configured = net.JoinHostPort(server.Hostname(), b.port)
	if data, err := os.ReadFile(b.file); err == nil {
		if err := json.Unmarshal(data, &b.servers); err != nil {
			return nil, fmt.Errorf("%s: %w", b.file, err)
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				s.fail(err)
				return
			}
			go b.forward(conn)
		}
	}()
	return b, nil
}

// update follows the Nodes that are servers.
func (b *balancer) update(n node, deleted bool) error {
	if n.Metadata.Labels[controlPlaneLabel] != "true" {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.servers[n.Metadata.Name] = net.JoinHostPort(n.internalIP(), b.port)
	if deleted {
		delete(b.servers, n.Metadata.Name)
	}
	return writeJSON(b.file, b.servers)
}

func (b *balancer) dial() (conn net.Conn, err error) {
	b.mu.Lock()
	first := []string{cmp.Or(b.current, b.configured), b.configured}
	addresses := slices.Compact(append(first, slices.Sorted(maps.Values(b.servers))...))
	b.mu.Unlock()
	for _, address := range addresses {
		if conn, err = net.DialTimeout("tcp", address, 2*time.Second); err == nil {
			b.mu.Lock()
			b.current = address
			b.mu.Unlock()
			return conn, nil
		}
	}
	return nil, err
}

// forward drops the connection if no server answers, as k3s does. Its client reports that and retries.
func (b *balancer) forward(local net.Conn) {
	defer func() { _ = local.Close() }()
	remote, err := b.dial()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(remote, local)
		_ = remote.Close()
	}()
	_, _ = io.Copy(local, remote)
}
