//go:build lab

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// service is one run of `k3s server` or `k3s agent`.
type service struct {
	cfg      *config
	nodeName string
	nodeIPs  []string
	fail     context.CancelCauseFunc // ends the run with an error
	children []*child
}

func newService(cfg *config, fail context.CancelCauseFunc) (*service, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	svc := &service{cfg: cfg, fail: fail, nodeName: strings.ToLower(cmp.Or(cfg.get("node-name"), hostname))}
	if cfg.enabled("with-node-id") {
		id, err := readOrCreate("/etc/rancher/node/id", randomHex(4))
		if err != nil {
			return nil, err
		}
		svc.nodeName += "-" + id
	}
	svc.nodeIPs, err = nodeIPs(cfg)
	return svc, err
}

// path names a file in the data directory.
func (s *service) path(parts ...string) string {
	return filepath.Join(s.cfg.get("data-dir"), filepath.Join(parts...))
}

// nodeIPs falls back on eth0 where k3s would follow the default route, which lab hosts lack.
func nodeIPs(cfg *config) ([]string, error) {
	ips := cfg.split("node-ip")
	for _, ip := range ips {
		if _, err := netip.ParseAddr(ip); err != nil {
			return nil, fmt.Errorf("invalid node-ip: %w", err)
		}
	}
	if len(ips) > 0 {
		return ips, nil
	}
	name := cmp.Or(cfg.get("flannel-iface"), "eth0")
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("unable to find interface %s: %w", name, err)
	}
	addresses, err := link.Addrs()
	if err != nil {
		return nil, err
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return []string{network.IP.String()}, nil
		}
	}
	return nil, fmt.Errorf("interface %s has no address", name)
}

// notifyReady ends a blocking `systemctl start`.
func notifyReady() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	_, err = conn.Write([]byte("READY=1\n"))
	return errors.Join(err, conn.Close())
}

// canDial reports whether something listens at the address.
func canDial(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return conn.Close()
}
