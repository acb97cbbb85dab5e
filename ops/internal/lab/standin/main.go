//go:build lab

// Command standin is the `k3s` program of the lab's releases. From outside it
// behaves as k3s does: flags, configuration files, tokens, ports, files and Node
// annotations. Inside it starts the real Kubernetes programs from /opt/k8s.
// It runs only on a lab host; docs/lab.md lists how it differs from k3s.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

// The linker sets these for each release.
var (
	version = "v0.0.0+k3s0"
	defect  string // empty in a good release
)

// The defects of the bad releases. An agent of either exits at once.
const (
	exitsAtOnce       = "exits-at-once"
	exitsAfterOpening = "exits-after-opening"
)

var errDefect = errors.New("this release is broken on purpose")

const (
	defaultKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	toolsDir          = "/opt/k8s/bin" // kine, etcd, containerd and its companions
	usage             = "usage: k3s server|agent|etcd-snapshot|certificate|kubectl|ctr [ARGS] | k3s --version"
)

func main() {
	if err := run(takeArgs()); err != nil {
		logf("fatal", "%v", err)
		os.Exit(1)
	}
}

// takeArgs returns the subcommand and its arguments. Like k3s, it blanks the
// flags in the process's own memory, so that ps does not show them.
func takeArgs() []string {
	var args []string
	if name := filepath.Base(os.Args[0]); slices.Contains([]string{"kubectl", "ctr", "crictl"}, name) {
		args = append(args, name)
	}
	for i, arg := range os.Args[1:] {
		args = append(args, strings.Clone(arg))
		if i > 0 {
			clear(unsafe.Slice(unsafe.StringData(arg), len(arg)))
		}
	}
	return args
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	switch args[0] {
	case "--version", "-v":
		fmt.Printf("k3s version %s (stand-in)\ngo version %s\n", version, runtime.Version())
		return nil
	case "server":
		return runService(args, runServer)
	case "agent":
		return runService(args, runAgent)
	case "etcd-snapshot":
		return runSnapshot(args[1:])
	case "certificate":
		return runCertificate(args[1:])
	case "kubectl":
		return become(kubeProgram("kubectl"), args, "KUBECONFIG", defaultKubeconfig)
	case "ctr":
		return become(filepath.Join(toolsDir, "ctr"), args, "CONTAINERD_ADDRESS", containerdSocket)
	}
	return fmt.Errorf("the stand-in has no command %q; %s", args[0], usage)
}

// become replaces this process, giving one environment variable a default.
func become(program string, args []string, variable, fallback string) error {
	if os.Getenv(variable) == "" {
		if err := os.Setenv(variable, fallback); err != nil {
			return err
		}
	}
	return syscall.Exec(program, args, os.Environ())
}

// runService calls start and then waits for a signal or for a part to fail.
func runService(args []string, start func(context.Context, *service) error) error {
	cfg, err := loadConfig(args[0], args[1:], os.Getenv)
	if err != nil {
		return err
	}
	infof("Starting k3s %s %s (stand-in)", args[0], version)
	if defect == exitsAtOnce || defect == exitsAfterOpening && args[0] == "agent" {
		return errDefect
	}
	signalled, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	ctx, fail := context.WithCancelCause(signalled)
	defer fail(nil)

	svc, err := newService(cfg, fail)
	if err != nil {
		return err
	}
	defer svc.stopChildren()
	if err := start(ctx, svc); err != nil {
		fail(err)
	}
	<-ctx.Done()
	if signalled.Err() != nil && !cfg.enabled("cluster-reset") || errors.Is(context.Cause(ctx), errFinished) {
		return nil
	}
	return context.Cause(ctx)
}

// kubernetesVersion turns v1.33.4+k3s1 into 1.33.4.
func kubernetesVersion() string {
	number, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), "+")
	return number
}

// minorOf returns the 33 of v1.33.4+k3s1, and 0 for anything that is no version.
func minorOf(version string) int {
	var major, minor int
	if _, err := fmt.Sscanf(version, "v%d.%d", &major, &minor); err != nil {
		return 0
	}
	return minor
}

func kubeProgram(name string) string {
	return filepath.Join("/opt/k8s", kubernetesVersion(), "bin", name)
}
