package ops

import (
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

// dialect replaces the world's inventory with one in a public role's own words.
func (w *world) dialect(hosts, vars string) {
	w.write("inventory/dev/hosts.yaml", strings.NewReplacer("S1", address("s1"), "S2", address("s2"), "S3", address("s3"), "A1", address("a1")).Replace(hosts))
	w.write("inventory/dev/group_vars/all.yaml", vars)
}

const k3sAnsibleHosts = `k3s_cluster:
  children:
    server: {hosts: {s1: {ansible_host: S1}}}
    agent: {hosts: {a1: {ansible_host: A1}}}
`

const firstServerAsEndpoint = `api_endpoint: "{{ hostvars[groups['server'][0]]['ansible_host'] | default(groups['server'][0]) }}"` + "\n"

func TestDialectOfK3sAnsible(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.dialect(k3sAnsibleHosts, firstServerAsEndpoint+`k3s_version: v1.32.9+k3s1
token: their-token
extra_server_args: "--disable traefik"
extra_agent_args: ""
extra_service_envs: [GOGC=50, K3S_KUBECONFIG_MODE=644]
server_config_yaml: |
  tls-san: [k8s.example.com]
agent_config_yaml: |
  node-label: [zone=a]
registries_config_yaml: |
  mirrors: {docker.io: {endpoint: ["https://mirror.example.com"]}}
`)
		w.apply()
		if got := w.runsWith("s1"); got != "server --disable traefik --tls-san k8s.example.com --token ******** --write-kubeconfig-mode 644" {
			t.Errorf("the server runs with %s", got)
		}
		agent := w.host("a1")
		w.expectText(w.runsWith("a1")+agent.File("/etc/rancher/k3s/k3deck.env")+agent.File("/etc/rancher/k3s/registries.yaml"), "zone=a", `GOGC="50"`, "mirror.example.com")
		w.expectText(w.host("s1").File(tokenFile)+w.status().Nodes[1].Version, ":their-token", "v1.32.9+k3s1")
	})
}

func TestEndpointThatIsAServersOwnAddressRestartsNothing(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.playbook("s1", "", "server")
		w.playbook("a1", "s1", "agent")
		w.dialect(k3sAnsibleHosts, firstServerAsEndpoint)
		w.expectSteps(w.plan(ApplyRequest{}))
	})
}

func TestDialectOfTechnoTim(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.dialect("master: {hosts: {s1: {ansible_host: S1}}}\nnode: {hosts: {a1: {ansible_host: A1}}}\nk3s_cluster: {children: {master: , node: }}\n", `k3s_version: `+version+`
k3s_token: their-token
flannel_iface: eth1
apiserver_endpoint: 192.0.2.222
k3s_node_ip: "{{ ansible_facts[flannel_iface]['ipv4']['address'] }}"
k3s_master_taint: "{{ groups['node'] | length > 0 }}"
extra_args: "--flannel-iface={{ flannel_iface }} --node-ip={{ k3s_node_ip }}"
extra_server_args: >-
  {{ extra_args }} --tls-san {{ apiserver_endpoint }}
  {% if k3s_master_taint %}--node-taint only=servers:NoSchedule{% endif %}
extra_agent_args: "{{ extra_args }}"
custom_registries: false
custom_registries_yaml: "mirrors: {docker.io: {}}"
kube_vip_arp: true
`)
		for _, name := range []string{"s1", "a1"} {
			w.host(name).SetHardware(func(h *sim.Hardware) { h.Networks = []string{"eth0 10.0.2.15/24", "eth1 " + address(name) + "/24"} })
		}
		w.host("a1").SetDown(true)
		w.expectBlocked(w.plan(ApplyRequest{}), "unreachable", "a1")
		w.expectText(w.status().Nodes[0].State, "Not installed")
		w.host("a1").SetDown(false)

		w.apply()
		w.expectText(w.runsWith("s1"), "--node-ip "+address("s1"), "only=servers", "--tls-san 192.0.2.222")
		w.expectText(w.runsWith("a1"), "--flannel-iface eth1 --node-ip "+address("a1"))
		if w.host("a1").File("/etc/rancher/k3s/registries.yaml") != "" {
			t.Error("registries that are switched off were written")
		}
		w.expectFinding(w.kubeconfig(KubeconfigRequest{}).Findings, report.Warning, "endpoint", "nothing answers", "kube-vip")

		var unused []string
		for _, f := range w.session().Lint() {
			if f.ID == "unused-variable" {
				unused = append(unused, f.Message)
			}
		}
		if len(unused) != 1 || !strings.HasSuffix(unused[0], "kube_vip_arp") {
			t.Errorf("want only the variable that no template uses, got %q", unused)
		}
	})
}

func TestDialectOfXanmanning(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.dialect("k3s_cluster: {hosts: {s1: {ansible_host: S1, k3s_control_node: true}, a1: {ansible_host: A1}}}\n", `k3s_version: false
k3s_release_version: v1.32
k3s_control_token: their-token
k3s_etcd_datastore: true
k3s_install_dir: /opt/bin
k3s_registration_address: k8s.example.com
k3s_server: {disable: [traefik]}
k3s_agent: {node-label: [zone=a]}
k3s_service_env_vars: {}
k3s_registries: {mirrors: , configs: }
`)
		w.apply()
		if got := w.runsWith("s1"); got != "server --cluster-init true --disable traefik --node-label zone=a --tls-san k8s.example.com --token ********" {
			t.Errorf("the server runs with %s", got)
		}
		w.expectText(w.runsWith("a1")+w.host("a1").File("/opt/bin/k3s")+w.session().Clusters()[0].K3sVersion, "zone=a", "v1.32.9+k3s1", "v1.32")
	})
}

func TestLint(t *testing.T) {
	const cilium = "cilium_version: 1.18.2\nk3s_config: {flannel-backend: none}\n"
	for _, c := range []struct {
		id          string
		severity    report.Severity
		hosts, vars string
		text        string
	}{
		{"misspelt-variable", report.Warning, "s1", "k3s_server_arg: --debug", "all.yaml:2: k3deck does not act on k3s_server_arg; did you mean k3s_server_args?"},
		{"unused-variable", report.Note, "s1", "k3s_state: uninstalled", "k3s_state"},
		{"shadowed-variable", report.Warning, "s1", "k3s_server_args: --debug\nextra_server_args: --disable=traefik", "extra_server_args is not used"},
		{"unknown-setting", report.Warning, "s1 a1", "k3s_config: {node-lable: [a=b]}", "s1, a1"},
		{"bad-value", report.Error, "s1", "k3s_config: {node-ip: nowhere}", "all.yaml:2"},
		{"bad-value", report.Error, "s1", `k3s_token: "{{ lookup('pipe', 'pass k3s') }}"`, "pipe"},
		{"even-servers", report.Warning, "s1 s2", "", "2 servers"},
		{"unpinned-version", report.Note, "s1", "k3s_version: stable", "dev has no exact"},
		{"servers-differ", report.Error, "s1 s2 s3", `k3s_config: {secrets-encryption: "{{ inventory_hostname == 's2' }}"}`, "false on s1 and true on s2"},
		{"duplicate-address", report.Error, "s1 a1", "k3s_config: {node-ip: 10.1.1.1}", "10.1.1.1"},
		{"ranges", report.Error, "s1", "k3s_config: {service-cidr: 10.42.0.0/24}", "overlaps"},
		{"ranges", report.Error, "s1", "k3s_config: {cluster-cidr: 192.0.0.0/16}", "its address lies inside"},
		{"ranges", report.Warning, "s1", "k3s_config: {service-cidr: 10.96.0.0/11}", "/12"},
		{"split-argument", report.Note, "s1", `k3s_server_args: ["--disable traefik"]`, "k3s_server_args[0]"},
		{"identical-servers", report.Note, "s1 s2 s3", "k3s_server_args: --debug", "one cluster of each"},
		{"no-load-balancer", report.Note, "s1", "k3s_config: {disable: servicelb}", "no address"},
		{"flannel-and-cilium", report.Error, "s1", "cilium_version: 1.18.2", "--flannel-backend=none"},
		{"two-kube-proxies", report.Warning, "s1", cilium + "cilium_values: {kubeProxyReplacement: true}", "--disable-kube-proxy"},
		{"cilium-api-address", report.Error, "s1 a1", cilium + "cilium_values: {k8sServiceHost: 127.0.0.1, k8sServicePort: 6443}", "6444"},
		{"cilium-untested", report.Warning, "s1", strings.Replace(cilium, "1.18", "1.15", 1), "up to Kubernetes 1.29"},
		{"needs-facts", report.Note, "s1", `k3s_config: {node-ip: "{{ ansible_default_ipv4.address }}"}`, "plan"},
		{"broken", report.Error, "s1", "a: [", "all.yaml"},
	} {
		t.Run(c.id, func(t *testing.T) {
			inWorld(t, "s1 s2 s3 a1", func(w *world) {
				if findings := w.session().Lint(); len(findings) > 0 {
					t.Fatalf("a sound inventory has the findings %+v", findings)
				}
				w.hosts(c.hosts)
				w.vars(c.vars)
				w.expectFinding(w.session().Lint(), c.severity, c.id, c.text)
				if calls := w.host("s1").Calls(); len(calls) > 0 {
					t.Errorf("lint asked a host: %q", calls)
				}
			})
		})
	}
}

func TestReload(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		session := w.session()
		if session.Changed() {
			t.Error("changed before any edit")
		}
		w.hosts("s1 a1")
		w.hostVars("a1", "k3s_version: stable\nk3s_token: hidden")
		if !session.Changed() || session.Reload() != nil || session.Changed() || len(session.Clusters()[0].Nodes) != 2 {
			t.Fatalf("the new host was not taken up: %+v", session.Clusters())
		}
		explained, err := session.Explain("dev/a1", "k3s_version", false)
		w.check(err)
		if d := explained.Definitions; explained.Value != "stable" || len(d) != 2 || !strings.HasSuffix(d[0].File, "host_vars/a1.yaml") || d[1].Raw != version {
			t.Errorf("%+v", explained)
		}
		variables, err := session.Variables("dev", "a1")
		w.check(err)
		w.record(variables)
		if said := w.said.String(); !strings.Contains(said, "k3s_token") || strings.Contains(said, "hidden") {
			t.Errorf("the variables are %s", said)
		}
	})
}
