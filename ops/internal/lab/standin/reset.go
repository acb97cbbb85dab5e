//go:build lab

package main

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// errFinished ends a service that has done all it was asked to do.
var errFinished = errors.New("finished")

// resetCluster makes this server the only member of an etcd cluster with a snapshot's data.
func (s *server) resetCluster(ctx context.Context) error {
	file := s.cfg.get("cluster-reset-restore-path")
	switch {
	case !s.cfg.enabled("cluster-reset") && file == "":
		return nil
	case !s.cfg.enabled("cluster-reset"):
		return errors.New("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	case s.cfg.get("server") != "":
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	case file == "":
		return errors.New("the stand-in implements --cluster-reset only with --cluster-reset-restore-path")
	case s.cfg.enabled("etcd-s3"):
		return errors.New("the stand-in has no S3; for a local file pass --etcd-s3=false")
	case s.token.password == "":
		return fmt.Errorf("%s does not exist, please pass --token to complete the restoration", s.path("server/token"))
	}
	// The port is taken while the service runs.
	listener, err := net.Listen("tcp", net.JoinHostPort(s.cfg.get("bind-address"), strconv.Itoa(s.port)))
	if err != nil {
		return err
	}
	scratch := s.path("server/restore")
	err = errors.Join(s.restoreSnapshot(ctx, file, scratch), os.RemoveAll(scratch), listener.Close())
	if err != nil {
		return fmt.Errorf("restoring %s: %w", file, err)
	}
	infof("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
		"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes")
	return errFinished
}

// restoreSnapshot changes nothing outside scratch until the snapshot has proved usable.
func (s *server) restoreSnapshot(ctx context.Context, file, scratch string) error {
	err := unpackSnapshot(file, scratch)
	if err != nil {
		return err
	}
	if s.cas, err = readBootstrap(filepath.Join(scratch, snapshotRecord), s.token.password); err != nil {
		return err
	}
	if err := s.token.checkCA(s.cas[serverCA].Cert); err != nil {
		return err
	}
	name, restored := s.newMemberName(), filepath.Join(scratch, "etcd")
	etcdctl := exec.CommandContext(ctx, filepath.Join(toolsDir, "etcdctl"), "snapshot", "restore", filepath.Join(scratch, snapshotData),
		"--data-dir", restored, "--name", name, "--initial-cluster", name+"="+s.peerURL(),
		"--initial-advertise-peer-urls", s.peerURL(), "--initial-cluster-token", randomHex(8))
	if output, err := etcdctl.CombinedOutput(); err != nil {
		return fmt.Errorf("etcdctl: %w: %s", err, output)
	}
	if err := os.Rename(s.path(etcdDir), fmt.Sprintf("%s-old-%d", s.path(etcdDir), time.Now().Unix())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(
		writeFile(filepath.Join(restored, "name"), []byte(name+"\n"), 0o600),
		writeBootstrap(s.path(bootstrapFile), s.token.password, s.cas),
		os.Rename(restored, s.path(etcdDir)),
		s.writeTokens(ctx),
	)
}

func unpackSnapshot(file, dir string) error {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir), os.CopyFS(dir, archive), archive.Close())
}
