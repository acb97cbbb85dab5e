package ops

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

//go:embed demo
var demoInventory embed.FS

// OpenDemo opens a simulated fleet that lives as long as the session. The
// inventory, planner and executor are the real ones; hosts, API and downloads
// are not. K3DECK_DEMO_SPEED=N runs it N times faster.
func OpenDemo(options Options) (*Session, error) {
	return openDemo(options, func(hosts *sim.Fleet, dir string) error {
		files, _ := fs.Sub(demoInventory, "demo")
		if err := os.CopyFS(dir, files); err != nil {
			return err
		}
		return buildDemoFleet(hosts, dir)
	})
}

func openDemo(options Options, build func(hosts *sim.Fleet, dir string) error) (*Session, error) {
	speed := 1.0
	if text := os.Getenv("K3DECK_DEMO_SPEED"); text != "" {
		var err error
		if speed, err = strconv.ParseFloat(text, 64); err != nil || !(speed > 0) {
			return nil, fmt.Errorf("K3DECK_DEMO_SPEED is %q; give a number above 0", text)
		}
	}
	dir, err := os.MkdirTemp("", "k3deck-demo-")
	if err != nil {
		return nil, err
	}
	hosts := sim.NewFleet()
	err = build(hosts, dir)
	var s *Session
	workDir := options.Inventory.Dir
	if err == nil {
		// The demo reads no inventory of the user's, but -e lets settings be tried on it.
		options.Inventory = inventory.Options{Dir: dir, ExtraVars: withAbsoluteFiles(options.Inventory.ExtraVars, workDir)}
		s, err = openSimulated(options, hosts, dir)
	}
	if err != nil {
		hosts.Close()
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	hosts.SetSpeed(speed)
	// The pauses between tries of a deploy key are real seconds, so a fast demo has fewer.
	hosts.Repository(demoRepository).AcceptKeysAfter(max(1, int(3/max(1, speed))))
	s.workDir = workDir
	s.host = demoHosts(hosts)
	s.close = func() {
		hosts.Close()
		_ = os.RemoveAll(dir)
	}
	return s, nil
}

func withAbsoluteFiles(extraVars []string, workDir string) []string {
	extraVars = slices.Clone(extraVars)
	for i, text := range extraVars {
		if file, ok := strings.CutPrefix(text, "@"); ok {
			file, _ = filepath.Abs(localfile.Resolve(file, workDir))
			extraVars[i] = "@" + file
		}
	}
	return extraVars
}

// openSimulated opens the inventory in dir. Hosts come into being, bare, when first named.
func openSimulated(options Options, hosts *sim.Fleet, dir string) (*Session, error) {
	s := newSession(options, filepath.Join(dir, "state"))
	s.demoDir = dir
	s.edges.Connect, s.startSSH = hosts.Connect, hosts.StartSSH
	s.edges.Fetcher = &fetch.Fetcher{Transport: hosts, CacheDir: filepath.Join(dir, "cache")}
	s.host = func(_ *inventory.Cluster, node *inventory.Node) (remote.Host, remote.Route, error) {
		address, err := node.Address()
		return hosts.Host(node.Name, address), remote.Route{Address: address, Port: 22}, err
	}
	s.sshHosts = func() ([]string, error) { return slices.Sorted(maps.Keys(demoAliases)), nil }
	if err := s.Reload(); !errors.Is(err, inventory.ErrNotFound) {
		return s, err
	}
	return s, nil
}
