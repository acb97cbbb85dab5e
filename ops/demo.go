package ops

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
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
	files, _ := fs.Sub(demoInventory, "demo")
	hosts := sim.NewFleet()
	if err = os.CopyFS(dir, files); err == nil {
		err = buildDemoFleet(hosts, dir)
	}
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
	s.workDir = workDir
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
	s.edges.Connect = hosts.Connect
	s.edges.Fetcher = &fetch.Fetcher{Transport: hosts, CacheDir: filepath.Join(dir, "cache")}
	s.host = func(_ *inventory.Cluster, node *inventory.Node) (remote.Host, remote.Route, error) {
		address, err := node.Address()
		return hosts.Host(node.Name, address), remote.Route{Address: address, Port: 22}, err
	}
	return s, s.Reload()
}

// badRelease is a change to stage that fails at once, and leaves a revision to roll back from.
const badRelease = `{"helm_releases": [{"name": "front", "namespace": "shop", "repository": "https://charts.example.com", "chart": "web", "version": "2.0.0",
	"values": {"message": "Hello from stage", "password": "correct-horse", "image": {"tag": "missing"}}, "timeout": "1ms"}]}`

// applyToDemo returns how the run ended, or as err why it did not start.
func applyToDemo(hosts *sim.Fleet, dir string, request ApplyRequest, extraVars ...string) (outcome, err error) {
	s, err := openSimulated(Options{Inventory: inventory.Options{Dir: dir, ExtraVars: append(extraVars, "k3deck_readonly=false")}}, hosts, dir)
	if err != nil {
		return nil, err
	}
	plan, err := s.PlanApply(context.Background(), request)
	if err != nil {
		return nil, err
	}
	run, err := plan.Start(context.Background(), "")
	if err != nil {
		return nil, err
	}
	return run.Wait(), nil
}

// buildDemoFleet gives the demo its past: dev is bare, prod and stage were installed by
// k3deck, and test by a playbook. Cilium is well on prod, and sick on stage.
func buildDemoFleet(hosts *sim.Fleet, dir string) error {
	for _, request := range []ApplyRequest{{Cluster: "prod", Limit: "masters", Only: []string{"prepare", "k3s"}}, {Cluster: "prod"}, {Cluster: "stage"}} {
		if err := errors.Join(applyToDemo(hosts, dir, request)); err != nil {
			return err
		}
	}
	if _, err := applyToDemo(hosts, dir, ApplyRequest{Cluster: "stage"}, badRelease); err != nil {
		return err
	}
	hosts.Host("stage-worker-01", "192.0.2.121").FailCiliumController("sync-host-ips", "cannot update the BPF map cilium_ipcache: no space left on device")

	const version = "v1.33.4+k3s1"
	hosts.Host("prod-master-01", "203.0.113.11").Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 5, MinAvailable: 4})
	stage := hosts.Host("stage-master-01", "192.0.2.111")
	stage.Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 3, MinAvailable: 2})
	// One replica that must always be there: its drain is blocked.
	stage.Deploy(sim.Workload{Namespace: "shop", Name: "db", Replicas: 1, MinAvailable: 1, StartOn: "stage-worker-02"})

	server := hosts.Host("test-master-01", "198.51.100.11")
	server.InstallByPlaybook(version, nil, "server", "--disable", "traefik", "--write-kubeconfig-mode", "644")
	var agents []*sim.Host
	for i := 1; i <= 3; i++ {
		agent := hosts.Host(fmt.Sprintf("test-worker-%02d", i), fmt.Sprintf("198.51.100.2%d", i))
		agent.InstallByPlaybook(version, map[string]string{"K3S_URL": "https://198.51.100.11:6443", "K3S_TOKEN": server.File("/var/lib/rancher/k3s/server/token")}, "agent")
		agents = append(agents, agent)
	}
	agents[0].SetFile("/proc/sys/net/ipv4/ip_forward", "0\n")
	agents[2].SetDown(true)
	return nil
}
