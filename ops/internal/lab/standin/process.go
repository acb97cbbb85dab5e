//go:build lab

package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// child is a program that k3s would run inside its own process. So the service
// ends when a child does, and a child ends when the service does.
type child struct {
	process *os.Process
	grace   time.Duration // between SIGTERM and SIGKILL
	exited  chan struct{}
}

// command prepares a child with the flags in base, overridden by the user's
// "name=value" items, as from kubelet-arg.
func command(program string, base map[string]string, extra ...string) *exec.Cmd {
	flags := maps.Clone(base)
	for _, item := range extra {
		name, value, ok := strings.Cut(strings.TrimLeft(item, "-"), "=")
		if !ok {
			value = "true"
		}
		flags[name] = value
	}
	cmd := exec.Command(program)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		cmd.Args = append(cmd.Args, "--"+name+"="+flags[name])
	}
	// No NOTIFY_SOCKET, and no proxy between the parts of one cluster.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd
}

// kubeCommand prepares a Kubernetes program that reports the version of k3s as its own.
func kubeCommand(name string, base map[string]string, extra ...string) *exec.Cmd {
	return command(kubeProgram(name), base, append([]string{"version=" + version}, extra...)...)
}

func (s *service) start(cmd *exec.Cmd, grace time.Duration) error {
	name := filepath.Base(cmd.Path)
	infof("Running %s", name)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig fires when the thread that forked ends, so hold on to that thread.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a clean exit is a failure too
			s.fail(fmt.Errorf("%s exited: %s", name, cmd.ProcessState))
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.children = append(s.children, &child{process: cmd.Process, grace: grace, exited: exited})
	return nil
}

// stopChildren goes from the last started to the first, so the datastore ends last.
func (s *service) stopChildren() {
	for _, c := range slices.Backward(s.children) {
		// Both signals fail only if the child has already ended.
		if c.grace > 0 {
			_ = c.process.Signal(syscall.SIGTERM)
		}
		select {
		case <-c.exited:
		case <-time.After(c.grace):
			_ = c.process.Kill()
			<-c.exited
		}
	}
}
