//go:build lab

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	containerdSocket = "/run/k3s/containerd/containerd.sock"
	criSection       = `plugins."io.containerd.grpc.v1.cri"`
)

func (a *agent) startContainerd(ctx context.Context) error {
	binDir, err := a.unpackShim()
	if err != nil {
		return err
	}
	file := a.path("agent/etc/containerd/config.toml")
	if err := a.writeContainerdConfig(file); err != nil {
		return err
	}
	for _, dir := range []string{a.path("agent/containerd"), a.cniConfigDir()} {
		if err := os.MkdirAll(dir, 0o711); err != nil {
			return err
		}
	}
	// The log stays open for as long as the service runs.
	log, err := os.OpenFile(a.path("agent/containerd/containerd.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := command(filepath.Join(toolsDir, "containerd"), map[string]string{"config": file})
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(containerdEnv(), "PATH="+strings.Join([]string{binDir, toolsDir, os.Getenv("PATH")}, ":"))
	if err := a.start(cmd, time.Second); err != nil {
		return err
	}
	if err := await(ctx, "for containerd", func() error { return canDial("unix", containerdSocket) }); err != nil {
		return err
	}
	return a.importImages(ctx)
}

// unpackShim copies the shim into the data directory, because the killall
// script finds containers by a shim path of the form DATA/data/*/bin.
func (a *agent) unpackShim() (string, error) {
	const shim = "containerd-shim-runc-v2"
	dir := a.path("data", hashOf([]byte(version)))
	if target := filepath.Join(dir, "bin", shim); !exists(target) {
		program, err := os.ReadFile(filepath.Join(toolsDir, shim))
		if err != nil {
			return "", err
		}
		if err := writeFile(target, program, 0o755); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "bin"), writeLink(a.path("data/current"), dir)
}

// containerdEnv passes on the proxies, and each CONTAINERD_ variable without its prefix.
func containerdEnv() []string {
	var proxies, own []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if stripped, ok := strings.CutPrefix(entry, "CONTAINERD_"); ok {
			own = append(own, stripped)
		} else if strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			proxies = append(proxies, entry)
		}
	}
	return append(proxies, own...)
}

func (a *agent) writeContainerdConfig(file string) error {
	registries, err := registrySections(a.cfg.get("private-registry"))
	if err != nil {
		return err
	}
	// A host in a user namespace can lower no OOM score, and has neither AppArmor nor huge pages.
	return writeFile(file, fmt.Appendf(nil, `version = 2
root = %q
state = %q
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
  address = %q
[%s]
  sandbox_image = %q
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni.bin_dir = "/usr/lib/cni"
  cni.conf_dir = %q
%s`, a.path("agent/containerd"), filepath.Dir(containerdSocket), containerdSocket,
		criSection, a.cfg.get("pause-image"), a.cniConfigDir(), registries), 0o600)
}

// importImages loads the air-gap archives. As in k3s, a bad one is only logged.
func (a *agent) importImages(ctx context.Context) error {
	archives, err := filepath.Glob(a.path("agent/images/*"))
	for _, archive := range archives {
		infof("Importing images from %s", archive)
		ctr := exec.CommandContext(ctx, filepath.Join(toolsDir, "ctr"), "-a", containerdSocket, "-n", "k8s.io", "images", "import", archive)
		if output, err := ctr.CombinedOutput(); err != nil {
			logf("error", "Error encountered while importing %s: %v: %s", archive, err, output)
		}
	}
	return err
}
