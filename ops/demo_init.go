package ops

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

// demoAliases stand in for an ssh_config.
var demoAliases = map[string]string{"home-1": "192.0.2.51", "home-2": "192.0.2.52", "home-3": "192.0.2.53", "offline": "192.0.2.54", "old-server": "192.0.2.61", "old-agent": "192.0.2.62"}

// OpenDemoProject is OpenProject for an empty folder and simulated hosts. SSHHosts lists some, and any other name is a bare host.
func OpenDemoProject(options Options) (*Session, error) {
	return openDemo(options, func(hosts *sim.Fleet, _ string) error {
		buildDemoHosts(hosts)
		return nil
	})
}

// demoHosts also finds the hosts that the guide brings, which may have a name and no address, or the reverse.
func demoHosts(fleet *sim.Fleet) func(*inventory.Cluster, *inventory.Node) (remote.Host, remote.Route, error) {
	return func(_ *inventory.Cluster, node *inventory.Node) (remote.Host, remote.Route, error) {
		given, err := node.Address()
		name, address := demoMachine(given)
		if node.Name != loneHost {
			name = node.Name
		}
		return fleet.Host(name, address), remote.Route{Address: address, Port: 22}, err
	}
}

// demoMachine gives an address a host name, and a name an address.
func demoMachine(given string) (name, address string) {
	if ip, err := netip.ParseAddr(given); err == nil {
		return fmt.Sprint("host-", ip.As16()[15]), given
	}
	// The names of a range get addresses in a row, so that no two of them are one machine.
	stem := strings.TrimRight(given, "0123456789")
	number, _ := strconv.ParseUint(given[len(stem):], 10, 32)
	return given, cmp.Or(demoAliases[given], fmt.Sprint("192.0.2.", 100+(uint64(crc32.ChecksumIEEE([]byte(stem)))+number)%100))
}

// buildDemoHosts gives the guided install three bare hosts, one that is off, two that a playbook has set up, and a repository for Flux.
func buildDemoHosts(hosts *sim.Fleet) {
	const version = "v1.33.4+k3s1"
	host := func(alias string) *sim.Host { return hosts.Host(alias, demoAliases[alias]) }
	for alias := range demoAliases {
		host(alias)
	}
	host("offline").SetDown(true)
	host("old-server").InstallByPlaybook(version, nil, "server", "--disable", "traefik", "--node-ip", demoAliases["old-server"])
	host("old-agent").InstallByPlaybook(version, map[string]string{"K3S_URL": "https://" + demoAliases["old-server"] + ":6443", "K3S_TOKEN": host("old-server").File("/var/lib/rancher/k3s/server/token")}, "agent")
	hosts.Repository("git.example.com/fleet.git").AcceptKeysAfter(2)
}
