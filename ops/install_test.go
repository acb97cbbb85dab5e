package ops

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

func TestInstall(t *testing.T) {
	for _, hosts := range []string{"s1", "s1 a1 a2", "s1 s2 s3 a1"} {
		t.Run(hosts, func(t *testing.T) {
			inWorld(t, hosts, func(w *world) {
				w.apply()
				if status := w.status(); !status.Healthy() || len(status.Nodes) != len(strings.Fields(hosts)) || w.fleet.Clusters() != 1 {
					t.Errorf("%d clusters, and the status %+v", w.fleet.Clusters(), status)
				}
				if etcd := strings.Contains(w.runsWith("s1"), "--cluster-init"); etcd != strings.Contains(hosts, "s2") {
					t.Errorf("s1 runs with %s", w.runsWith("s1"))
				}
			})
		})
	}
}

func TestPlanningCostsOneCommandANodeAndChangesNothing(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		before := fmt.Sprint(w.host("s1").Files())
		w.plan(ApplyRequest{})
		if calls := w.host("s1").Calls(); !slices.Equal(calls, []string{"k3s-observe+node-observe"}) || fmt.Sprint(w.host("s1").Files()) != before {
			t.Errorf("planning ran %q, or changed a file", calls)
		}
		w.apply()
		downloads := len(w.fleet.OperatorRequests())
		w.expectSteps(w.plan(ApplyRequest{}))
		if len(w.fleet.OperatorRequests()) != downloads {
			t.Error("a settled plan asked the release server")
		}
	})
}

func TestJoinersPinTheCA(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.apply()
		w.expectText(w.host("a1").File(ownDropIn), strings.TrimSpace(w.host("s1").File(tokenFile)), "https://"+address("s1")+":6443")
	})
}

func TestEachArchitectureGetsItsOwnBinary(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.host("a1").SetHardware(func(h *sim.Hardware) { h.Machine = "aarch64" })
		w.host("a2").SetHardware(func(h *sim.Hardware) { h.Machine = "armv7l" })
		w.apply()
		for name, arch := range map[string]string{"s1": "amd64", "a1": "arm64", "a2": "arm"} {
			w.expectText(w.host(name).File("/usr/local/bin/k3s"), sim.Binary(version, arch))
		}
	})
}

func TestOfflineNodesShareOneDownload(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		for _, name := range []string{"s1", "a1", "a2"} {
			w.host(name).SetHardware(func(h *sim.Hardware) { h.Offline = true })
		}
		w.fleet.CorruptMirror(true)
		w.expectError(w.run(w.plan(ApplyRequest{})), "s1: wrong checksum")
		w.fleet.CorruptMirror(false)
		before := len(w.fleet.OperatorRequests())
		w.apply()
		if requests := strings.Join(w.fleet.OperatorRequests()[before:], " ") + " "; strings.Count(requests, "/k3s ") != 1 {
			t.Errorf("the operator asked for %s", requests)
		}
	})
}

func TestChannelIsResolvedThroughANode(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.fleet.HideMirror()
		w.vars("k3s_version: latest")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "channel", "v1.34.3+k3s1")
		w.apply()
		w.expectText(w.status().Nodes[0].Version, "v1.34.3+k3s1")
	})
}

func TestNewNodesJoinAtTheServersVersion(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.apply()
		w.hosts("s1 a1")
		w.vars("k3s_version: v1.34.3+k3s1")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Warning, "version-drift", "all.yaml:2", "s1")
		w.apply()
		w.expectText(w.status().Nodes[1].Version, version)
		w.expectStarts("s1=1")
	})
}

func TestAirGap(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		const images = "k3s-airgap-images-amd64.tar.zst"
		fill := func(binary string) {
			w.write("airgap/k3s", binary)
			w.write("airgap/"+images, "images")
			// As Windows and `sha256sum -b` write it.
			w.write("airgap/sha256sum-amd64.txt", fmt.Sprintf("\uFEFF%X *%s\r\n%x *k3s\r\n", sha256.Sum256([]byte("images")), images, sha256.Sum256([]byte(binary))))
		}
		w.host("s1").SetHardware(func(h *sim.Hardware) { h.Offline = true })
		w.host("s1").SetFile("/var/lib/rancher/k3s/agent/images/k3s-airgap-images-amd64.tar", "stale")
		w.vars("k3s_airgap_dir: airgap")
		w.expectBlocked(w.plan(ApplyRequest{}), "release", "all.yaml:2", "no ", "sha256sum-amd64.txt")

		fill(sim.Binary("v1.32.9+k3s1", "amd64"))
		w.write("airgap/install.sh", "<html>Please log in</html>")
		w.expectBlocked(w.plan(ApplyRequest{}), "release", "is not the k3s installer")
		w.write("airgap/install.sh", strings.ReplaceAll(sim.Installer, "\n", "\r\n"))
		w.expectError(w.run(w.plan(ApplyRequest{})), "is k3s v1.32.9+k3s1, not "+version)

		fill(sim.Binary(version, "amd64"))
		w.apply()
		files := fmt.Sprint(w.host("s1").Files())
		if !strings.Contains(files, "agent/images/"+images) || strings.Contains(files, "stale") || len(w.fleet.OperatorRequests()) > 0 {
			t.Errorf("the archive was not replaced, or the network was used: %q", w.fleet.OperatorRequests())
		}
	})
}

func TestWithFlannelOffRegistrationIsEnough(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.vars(`k3s_server_args: ["--flannel-backend=none"]`)
		w.apply()
		w.expectText(w.status().Nodes[1].State, "NotReady")
	})
}

func TestPreflight(t *testing.T) {
	hardware := func(edit func(*sim.Hardware)) func(*world) { return func(w *world) { w.host("a1").SetHardware(edit) } }
	file := func(path, text string) func(*world) { return func(w *world) { w.host("a1").SetFile(path, text) } }
	vars := func(text string) func(*world) { return func(w *world) { w.vars(text) } }
	for _, c := range []struct {
		id       string
		severity report.Severity
		text     string
		setUp    func(*world)
	}{
		{"architecture", report.Error, "riscv64", hardware(func(h *sim.Hardware) { h.Machine = "riscv64" })},
		{"architecture", report.Error, "armv6l", hardware(func(h *sim.Hardware) { h.Machine = "armv6l" })},
		{"init-system", report.Error, "systemd", hardware(func(h *sim.Hardware) { h.NoSystemd = true })},
		{"memory-cgroup", report.Error, "cgroup_enable=memory", file("/sys/fs/cgroup/cgroup.controllers", "cpu io\n")},
		{"memory", report.Warning, "250 MiB", file("/proc/meminfo", "MemTotal: 256000 kB\n")},
		{"disk", report.Error, "300 MiB", hardware(func(h *sim.Hardware) { h.FreeMiB = 300 })},
		{"disk", report.Warning, "3000 MiB", hardware(func(h *sim.Hardware) { h.FreeMiB = 3000 })},
		{"clock-skew", report.Error, "a1: its clock is 5m0s behind", hardware(func(h *sim.Hardware) { h.Skew = -300e9 })},
		{"clock-skew", report.Warning, "ahead of", hardware(func(h *sim.Hardware) { h.Skew = 20e9 })},
		{"port", report.Error, "10250", hardware(func(h *sim.Hardware) { h.Listening = []int{22, 10250} })},
		{"firewall", report.Warning, "8472/udp", file("/etc/ufw/ufw.conf", "# on\nENABLED=yes\n")},
		{"duplicate-name", report.Error, "the Node s1, and so would s1", file("/proc/sys/kernel/hostname", "S1\n")},
		{"node-name", report.Error, "localhost", file("/proc/sys/kernel/hostname", "localhost\n")},
		{"duplicate-address", report.Error, "10.0.2.15", func(w *world) {
			for _, name := range []string{"s1", "a1"} {
				w.host(name).SetHardware(func(h *sim.Hardware) { h.Networks = append([]string{"nat0 10.0.2.15/24"}, h.Networks...) })
			}
		}},
		{"node-address", report.Warning, "advertise 10.0.2.15", hardware(func(h *sim.Hardware) { h.Networks = append([]string{"nat0 10.0.2.15/24"}, h.Networks...) })},
		{"node-address", report.Error, "none of the host's", func(w *world) { w.hostVars("a1", "k3s_config: {node-ip: 10.9.9.9}") }},
		{"ranges", report.Error, "overlaps the service range", vars("k3s_config: {cluster-cidr: 10.0.0.0/8}")},
		{"ranges", report.Error, "10.42.7.0/24 on eth1", hardware(func(h *sim.Hardware) { h.Networks = append(h.Networks, "eth1 10.42.7.3/24") })},
		{"no-proxy", report.Warning, address("s1"), vars("k3s_env: {HTTPS_PROXY: 'http://proxy:3128', NO_PROXY: 10.0.0.0/8}")},
		{"release", report.Error, "there is no k3s v1.33.99+k3s1", vars("k3s_version: v1.33.99+k3s1")},
		{"release", report.Error, "k3s_installer_sha256", vars("k3s_installer_sha256: " + strings.Repeat("ab", 32))},
		{"unknown-setting", report.Warning, "did you mean tls-san?", vars("k3s_config: {tls_san: [x]}")},
		{"even-servers", report.Warning, "2 servers", func(w *world) { w.hosts("s1 s2") }},
		{"servers-differ", report.Error, "vxlan on s1 and none on s2", func(w *world) {
			w.hosts("s1 s2 s3")
			w.hostVars("s2", "k3s_config: {flannel-backend: none}")
		}},
		{"cgroup-v1", report.Error, "fail-cgroupv1=false", func(w *world) {
			w.vars("k3s_version: v1.35.0+k3s1")
			w.host("a1").SetFile("/sys/fs/cgroup/cgroup.controllers", "")
			w.host("a1").SetFile("/proc/cgroups", "memory 4 80 1\n")
		}},
		{"founding", report.Error, "tells it to join https://other.example.com", vars("k3s_config: {server: 'https://other.example.com:6443'}")},
		{"stray-data", report.Error, "server/db", func(w *world) { w.host("s1").SetFile("/var/lib/rancher/k3s/server/db/state.db", "restored") }},
		{"skipped-by-ansible", report.Note, "group_vars/dev.yaml: this plan takes k3s_config", func(w *world) { w.write("group_vars/dev.yaml", "k3s_config: {debug: true}") }},
	} {
		t.Run(c.id, func(t *testing.T) {
			inWorld(t, "s1 a1", func(w *world) {
				if findings := w.plan(ApplyRequest{}).Report().Findings; len(findings) > 0 {
					t.Fatalf("sound hosts have the findings %+v", findings)
				}
				c.setUp(w)
				plan := w.plan(ApplyRequest{})
				w.expectFinding(plan.Report().Findings, c.severity, c.id, c.text)
				if blocked := plan.Refusal() != nil; blocked != (c.severity == report.Error) {
					t.Errorf("the refusal is %v", plan.Refusal())
				}
			})
		})
	}
}

func TestBadVariablesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"k3s_version: 1.33":                            "is not a k3s version",
		"k3s_version: v1.33.4":                         "v1.33.4+k3s1",
		"k3s_release_url: mirror.example.com":          "https://",
		`k3s_server_args: ["--disable 'traefik"]`:      "open quote",
		"k3s_server_args: disable traefik":             "neither a flag",
		"k3s_server_args: --tls-san --debug":           "--tls-san needs a value",
		"k3s_agent_args: --disable traefik":            "only a server accepts",
		"k3s_config: {cluster-cidr: 10.42.0.0}":        "not an address range",
		"k3s_config: {node-name: [a, b]}":              "single value",
		"k3s_config: {debug: maybe}":                   "true or false",
		"k3s_config: {cluster-reset: true}":            "would reset the cluster",
		"k3s_config: {data-dir: /}":                    "plain path",
		"k3s_config: {data-dir: /var/../etc}":          "plain path",
		"k3s_config: {node-label: [no-value]}":         "not a Kubernetes label",
		"k3s_config: {node-taint: [a=b:Never]}":        "NoSchedule",
		"k3s_config: {'a: b': c}":                      "no flag can have",
		"k3s_api_endpoint: https://k8s.example.com":    "leave out the scheme",
		"k3s_registries: {mirror: {}}":                 "mirrors",
		"k3s_env: {K3S_CONFIG_FILE: x}":                "k3s_config",
		`k3s_env: {A: "b\nc"}`:                         "line break",
		"k3s_start_timeout: 0":                         "out of range",
		"node_sysctls: {../../etc/passwd: 1}":          "not the name of a kernel setting",
		"node_sysctls: {net.ipv4.ip_forward: yes}":     "write 1 or 0",
		"node_modules: ['ip_vs; reboot']":              "not the name of a kernel module",
		"node_packages: [--allow-unauthenticated, nc]": "not the name of a package",
	} {
		inWorld(t, "s1 a1", func(w *world) {
			w.vars(text)
			_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{})
			w.expectError(err, "all.yaml:2", want)
			if calls := w.host("s1").Calls(); len(calls) > 0 {
				t.Errorf("%s: a host was asked %q", text, calls)
			}
		})
	}
}

func TestLimitAndOnlyNarrowWhatIsChanged(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.expectSteps(w.plan(ApplyRequest{Limit: "workers", Only: []string{"prepare"}}), "prepare/a1/swap", "prepare/a1/modules", "prepare/a1/sysctls")
		if len(w.host("s1").Calls()) != 1 {
			t.Error("the host outside the limit was not observed")
		}
		w.expectBlocked(w.plan(ApplyRequest{Limit: "a1"}), "founding", "add s1 to the limit")
		_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{Limit: "nobody"})
		w.expectError(err, "nobody")
		_, err = w.session().PlanApply(w.t.Context(), ApplyRequest{Only: []string{"k8s"}})
		w.expectError(err, "prepare, k3s, cilium, helm")
	})
}
