package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// Hardware is what a host is, as opposed to what is on its disk.
type Hardware struct {
	// Machine is what `uname -m` prints.
	Machine string
	// Kernel is what `uname -r` prints. Empty means a recent one.
	Kernel    string
	NoSystemd bool
	// Offline hosts cannot reach the release server.
	Offline   bool
	FreeMiB   int64
	Skew      time.Duration
	BootTime  time.Duration
	Listening []int
	// Networks is "LINK ADDRESS/LENGTH" each. The first has the default route.
	Networks []string
}

// Host is one simulated machine.
type Host struct {
	fleet         *Fleet
	name, address string
	hardware      Hardware
	down          bool
	files         map[string]string
	written       map[string]time.Time
	modules       map[string]bool
	packages      map[string]bool
	k3s           process
	changing      bool
	boots         int
	calls         []string
	images        map[string]pulled

	ciliumLinks        bool
	failingControllers map[string]string
}

// Host returns the host at an address. A new one is a bare Debian machine with swap on.
func (f *Fleet) Host(name, address string) *Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hosts[address] == nil {
		f.hosts[address] = &Host{
			fleet: f, name: name, address: address,
			hardware: Hardware{Machine: "x86_64", FreeMiB: 30_000, BootTime: 6 * time.Second, Networks: []string{"eth0 " + address + "/24"}},
			written:  map[string]time.Time{}, modules: map[string]bool{}, packages: map[string]bool{"curl": true}, images: map[string]pulled{},
			files: map[string]string{
				"/proc/sys/kernel/hostname":         name + "\n",
				"/proc/sys/net/ipv4/ip_forward":     "0\n",
				"/proc/sys/net/core/somaxconn":      "4096\n",
				"/proc/sys/vm/max_map_count":        "65530\n",
				"/proc/meminfo":                     "MemTotal:        4014080 kB\n",
				"/proc/swaps":                       swapsHeading + "/swap.img file 2097148 0 -2\n",
				"/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n",
				"/etc/fstab":                        "/dev/sda1 / ext4 defaults 0 1\n/swap.img none swap sw 0 0\n",
			},
		}
	}
	return f.hosts[address]
}

const swapsHeading = "Filename Type Size Used Priority\n"

func (h *Host) locked(do func()) {
	h.fleet.mu.Lock()
	defer h.fleet.mu.Unlock()
	do()
}

// File returns the text of a file, or "".
func (h *Host) File(path string) (text string) {
	h.locked(func() { text = h.files[path] })
	return text
}

// Files returns a copy of the whole disk.
func (h *Host) Files() (files map[string]string) {
	h.locked(func() { files = maps.Clone(h.files) })
	return files
}

// SetFile writes a file. Empty text removes it.
func (h *Host) SetFile(path, text string) { h.locked(func() { h.write(path, text) }) }

// SetHardware edits what the host is.
func (h *Host) SetHardware(edit func(*Hardware)) { h.locked(func() { edit(&h.hardware) }) }

// SetDown cuts the host off from everything, or connects it again.
func (h *Host) SetDown(down bool) {
	h.locked(func() {
		h.down = down
		h.reportNode()
	})
}

// Calls lists the scripts that the host was asked to run. One command's are joined by "+".
func (h *Host) Calls() (calls []string) {
	h.locked(func() { calls = slices.Clone(h.calls) })
	return calls
}

func (h *Host) write(path, text string) {
	if h.files[path], h.written[path] = text, time.Now(); text == "" {
		delete(h.files, path)
	}
}

// under lists the files whose paths start with prefix.
func (h *Host) under(prefix string) []string {
	var paths []string
	for path := range h.files {
		if strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (h *Host) removeAll(prefixes ...string) {
	for _, prefix := range prefixes {
		for _, path := range h.under(prefix) {
			delete(h.files, path)
		}
	}
}

func (h *Host) now() time.Time { return time.Now().Add(h.hardware.Skew) }

// invocation is one script while it runs.
type invocation struct {
	remote.Printer
	args  []string
	stdin string
	log   []string
	// endless marks a script that runs until it is cancelled.
	endless bool
}

func (in *invocation) logf(format string, args ...any) {
	in.log = append(in.log, fmt.Sprintf(format, args...))
}

func (in *invocation) show(h *Host, paths ...string) {
	for _, path := range paths {
		if text, ok := h.files[path]; ok {
			in.Show(path, text)
		}
	}
}

type script struct {
	run   func(*Host, *invocation) error
	takes time.Duration
}

var scripts = map[string]script{
	"lock":            {(*Host).lock, 0},
	"write-files":     {(*Host).writeFiles, 200 * time.Millisecond},
	"node-observe":    {(*Host).observeNode, 100 * time.Millisecond},
	"node-prepare":    {(*Host).prepare, 300 * time.Millisecond},
	"node-facts":      {(*Host).facts, 50 * time.Millisecond},
	"node-usage":      {(*Host).usage, time.Second},
	"node-exec":       {(*Host).exec, 300 * time.Millisecond},
	"k3s-logs":        {(*Host).logs, 50 * time.Millisecond},
	"node-reboot":     {(*Host).reboot, 50 * time.Millisecond},
	"k3s-version":     {(*Host).sayVersion, 50 * time.Millisecond},
	"k3s-snapshot":    {(*Host).snapshot, 400 * time.Millisecond},
	"k3s-halt":        {(*Host).halt, time.Second},
	"k3s-certs":       {(*Host).certificates, 50 * time.Millisecond},
	"fetch-get":       {(*Host).get, 100 * time.Millisecond},
	"fetch-place":     {(*Host).place, 2 * time.Second},
	"k3s-observe":     {(*Host).observeK3s, 50 * time.Millisecond},
	"k3s-install":     {(*Host).install, 700 * time.Millisecond},
	"k3s-service":     {(*Host).service, 30 * time.Millisecond},
	"k3s-change":      {(*Host).change, 200 * time.Millisecond},
	"k3s-tidy-images": {(*Host).tidyImages, 0},
	"k3s-uninstall":   {(*Host).uninstall, 2 * time.Second},
}

func (h *Host) unreachable() error {
	return fmt.Errorf("%s:22 did not answer within 10s; check that the host is on, and that no firewall is in between", h.address)
}

// Run implements remote.Host.
func (h *Host) Run(ctx context.Context, calls ...remote.Call) ([]string, error) {
	var names, outputs []string
	for _, call := range calls {
		names = append(names, call.Script.Name)
	}
	var down bool
	var fault func(string, string, bool) error
	h.locked(func() { down, fault, h.calls = h.down, h.fleet.fault, append(h.calls, strings.Join(names, "+")) })
	if down {
		return nil, errors.Join(h.fleet.pause(ctx, time.Second), h.unreachable())
	}
	if fault == nil {
		fault = func(string, string, bool) error { return nil }
	}
	for _, call := range calls {
		if err := fault(h.name, call.Script.Name, false); err != nil {
			return nil, err
		}
		output, err := h.runOne(ctx, call)
		if err == nil {
			err = fault(h.name, call.Script.Name, true)
		}
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

func (h *Host) runOne(ctx context.Context, call remote.Call) (string, error) {
	script, ok := scripts[call.Script.Name]
	if !ok {
		return "", fmt.Errorf("the simulated host has no script %q", call.Script.Name)
	}
	in := &invocation{args: call.Args}
	if call.Stdin != nil {
		data, err := io.ReadAll(call.Stdin)
		if err != nil {
			return "", err
		}
		in.stdin = string(data)
	}
	// Hosts differ a little in pace, as real ones do.
	pace := 0.8 + float64(h.address[len(h.address)-1]%4)/5
	if err := h.fleet.pause(ctx, time.Duration(pace*float64(script.takes))); err != nil {
		return "", err
	}
	var err error
	h.locked(func() { err = script.run(h, in) })
	if status := exitError(0); errors.As(err, &status) {
		err = &remote.ScriptError{Script: call.Script.Name, Status: int(status), Tail: in.log}
	} else if err != nil {
		in.logf("%s", err)
		err = &remote.ScriptError{Script: call.Script.Name, Status: remote.FailStatus, Tail: in.log}
	}
	for _, line := range in.log {
		if call.Log != nil {
			call.Log(line)
		}
	}
	if in.endless {
		<-ctx.Done()
		return "", ctx.Err()
	}
	return in.String(), err
}
