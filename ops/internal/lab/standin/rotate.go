//go:build lab

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// runCertificate moves the leaf certificates and their keys to a backup, so
// that the next start issues new ones. The authorities stay.
func runCertificate(args []string) error {
	if len(args) == 0 || args[0] != "rotate" {
		return errors.New("usage: k3s certificate rotate [--data-dir DIR]")
	}
	cfg, err := loadConfig("certificate", args[1:], os.Getenv)
	if err != nil {
		return err
	}
	s := &service{cfg: cfg}
	role := "server"
	if !exists(s.path("server/tls")) {
		role = "agent"
	}
	if _, err := os.Stat(s.path(role)); err != nil {
		return err
	}
	backup := s.path(role, fmt.Sprintf("tls-%d", time.Now().Unix()))
	if err := os.MkdirAll(backup, 0o700); err != nil {
		return err
	}
	for dir, names := range map[string][]string{
		"server/tls": {apiServingCert, apiClientCert, adminCert, proxyCert},
		"agent":      {"client-kubelet", "serving-kubelet"},
	} {
		for _, name := range names {
			for _, file := range []string{name + ".crt", name + ".key"} {
				if err := os.Rename(s.path(dir, file), filepath.Join(backup, file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
	}
	infof("Successfully backed up certificates to %s, please restart k3s server or agent to rotate certificates", backup)
	return nil
}
