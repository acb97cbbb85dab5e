//go:build lab

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	bootstrapFile = "server/db/bootstrap.json"
	sqliteFile    = "server/db/state.db"
	etcdDir       = "server/db/etcd"
	etcdURL       = "http://127.0.0.1:2379"
)

func (s *server) hasEtcdData() bool { return exists(s.path(etcdDir, "member/wal")) }

func (s *server) usesEtcd() bool {
	return s.hasEtcdData() || s.peer != nil || s.cfg.enabled("cluster-init")
}

func (s *server) datastoreURL() string {
	if s.etcd != nil {
		return etcdURL
	}
	return "unix://" + s.path("server/kine.sock")
}

func (s *server) startDatastore(ctx context.Context) error {
	if s.usesEtcd() {
		return s.startEtcd(ctx)
	}
	err := s.start(command(filepath.Join(toolsDir, "kine"), map[string]string{
		"endpoint":             "sqlite://" + s.path(sqliteFile) + "?_journal=WAL&_busy_timeout=30000&_txlock=immediate",
		"listen-address":       s.datastoreURL(),
		"metrics-bind-address": "0",
	}), time.Second)
	if err != nil {
		return err
	}
	return await(ctx, "for kine", func() error { return canDial("unix", s.path("server/kine.sock")) })
}

// memberName is the node's name with a suffix that lasts as long as the etcd data.
func (s *server) memberName() (string, error) {
	return readOrCreate(s.path(etcdDir, "name"), s.newMemberName())
}

func (s *server) newMemberName() string { return s.nodeName + "-" + randomHex(4) }

func (s *server) peerURL() string { return "http://" + net.JoinHostPort(s.nodeIPs[0], "2380") }

func (s *server) startEtcd(ctx context.Context) error {
	s.etcd = newClient(etcdURL, nil)
	if !s.hasEtcdData() {
		// A join that failed may have left a member name, made from another node name.
		if err := os.RemoveAll(s.path(etcdDir)); err != nil {
			return err
		}
	}
	name, err := s.memberName()
	if err != nil {
		return err
	}
	self := member{Name: name, PeerURLs: []string{s.peerURL()}}
	// etcd ignores the initial-cluster flags once it has data.
	cluster, state := name+"="+self.PeerURLs[0], "new"
	if s.peer != nil {
		state = "existing"
		err := await(ctx, "to join the etcd cluster", func() error {
			err := s.peer.call(ctx, http.MethodPost, memberPath, self, &cluster)
			if hasStatus(err, http.StatusConflict) {
				s.fail(fmt.Errorf("etcd cluster join failed: %w", err))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	err = s.start(command(filepath.Join(toolsDir, "etcd"), map[string]string{
		"name":                        name,
		"data-dir":                    s.path(etcdDir),
		"listen-client-urls":          etcdURL,
		"advertise-client-urls":       etcdURL,
		"listen-peer-urls":            self.PeerURLs[0],
		"initial-advertise-peer-urls": self.PeerURLs[0],
		"initial-cluster":             cluster,
		"initial-cluster-state":       state,
		"logger":                      "zap",
		"log-level":                   "warn",
		// All members share two cores, so a slow answer must not cause an election.
		"heartbeat-interval": "250",
		"election-timeout":   "2500",
	}, s.cfg.values["etcd-arg"]...), 2*time.Second)
	if err != nil {
		return err
	}
	// Only a voting member with a quorum answers a read.
	err = await(ctx, "for etcd", func() error {
		return s.etcd.call(ctx, http.MethodPost, "/v3/kv/range", object{"key": []byte("health")}, nil)
	})
	go s.promoteLearners(ctx)
	return err
}
