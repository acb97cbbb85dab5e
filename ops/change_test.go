package ops

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/report"
)

const unitFile = "/etc/systemd/system/k3s.service"

func TestAdoptionComparesSettingsNotFiles(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.host("s1").SetFile("/etc/rancher/k3s/config.yaml", "tls-san: [a.example.com]\n")
		w.playbook("s1", "", "server --disable=traefik --disable servicelb --write-kubeconfig-mode 644")
		w.playbook("a1", "s1", "agent")
		w.vars(`k3s_server_args: ["--disable traefik"]
k3s_config: {write-kubeconfig-mode: 0644, cluster-cidr: 10.42.0.0/16, secrets-encryption: no}`)
		w.hostVars("a1", "k3s_config: {node-name: A1}")
		plan := w.plan(ApplyRequest{})
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Note, "unlisted-setting", "tls-san: a.example.com, disable: servicelb")
	})
}

func TestFirstChangeMovesFlagsOutOfTheUnit(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.host("s1").SetFile("/etc/rancher/k3s/config.yaml", "tls-san: [old.example.com]\nkubelet-arg: [max-pods=110, v=2]\n")
		w.playbook("s1", "", "server --disable servicelb --cluster-cidr 10.244.0.0/16 --write-kubeconfig-mode 600 --token abcdef")
		w.playbook("a1", "s1", "agent")
		w.vars("k3s_api_endpoint: new.example.com\nk3s_server_args: --write-kubeconfig-mode 644 --kubelet-arg max-pods=200")
		plan := w.plan(ApplyRequest{})
		w.expectSteps(plan, "k3s/s1/restart")
		w.expectText(plan.Report().Steps[0].Diff, "- write-kubeconfig-mode: 600\n+ write-kubeconfig-mode: 644\n", "- kubelet-arg: max-pods=110\n+ kubelet-arg: max-pods=200\n")
		w.apply()
		const want = "server --cluster-cidr 10.244.0.0/16 --disable servicelb --kubelet-arg v=2 --kubelet-arg max-pods=200 " +
			"--tls-san old.example.com --tls-san new.example.com --token ******** --write-kubeconfig-mode 644"
		if got := w.runsWith("s1"); got != want || strings.Contains(w.host("s1").File(unitFile), "--") {
			t.Errorf("s1 runs with\n%s, want\n%s\nand its unit is\n%s", got, want, w.host("s1").File(unitFile))
		}
		w.expectStarts("s1=2 a1=1")

		w.check(w.run(w.plan(ApplyRequest{DropUnlisted: true})))
		if got := w.runsWith("s1"); got != "server --cluster-cidr 10.244.0.0/16 --kubelet-arg max-pods=200 --tls-san new.example.com --token ******** --write-kubeconfig-mode 644" {
			t.Errorf("with the unlisted settings dropped, s1 runs with %s", got)
		}
		w.expectSteps(w.plan(ApplyRequest{DropUnlisted: true}))
	})
}

func TestSettingThatLeavesTheInventoryLeavesTheNode(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.vars("k3s_config: {disable: [traefik, metrics-server]}\nk3s_env: {HTTP_PROXY: 'http://proxy:3128'}\nk3s_registries: {mirrors: {docker.io: {endpoint: [x]}}}")
		w.apply()
		w.vars("k3s_config: {disable: traefik}")
		w.expectText(w.plan(ApplyRequest{}).Report().Steps[0].Diff, "- disable: metrics-server", "- HTTP_PROXY=", "- mirrors:")
		w.apply()
		if host := w.host("a1"); strings.Contains(w.runsWith("s1"), "metrics") || host.File("/etc/rancher/k3s/k3deck.env")+host.File("/etc/rancher/k3s/registries.yaml") != "" {
			t.Errorf("left: %s, %v", w.runsWith("s1"), host.Files())
		}
		w.expectText(w.runsWith("a1"), "--server", "--token")
	})
}

func TestLiveClusterRefuses(t *testing.T) {
	for _, c := range []struct{ hosts, vars, id, text string }{
		{"s1 a1", "k3s_config: {cluster-cidr: 10.50.0.0/16}", "fixed-setting", "it is 10.42.0.0/16, and would become 10.50.0.0/16"},
		{"s1 a1", "k3s_config: {service-cidr: 10.96.0.0/12}", "fixed-setting", "service-cidr"},
		{"s1 a1", "k3s_config: {flannel-backend: none}", "fixed-setting", "flannel-backend"},
		{"s1 a1", "k3s_config: {data-dir: /srv/k3s}", "fixed-setting", "data-dir"},
		{"s1 a1", "k3s_config: {datastore-endpoint: 'postgres://u:p@db/k3s'}", "fixed-setting", "datastore-endpoint"},
		{"s1 a1", "k3s_config: {cluster-init: true}", "fixed-setting", "SQLite to etcd"},
		{"s1 a1", "k3s_config: {secrets-encryption: true}", "fixed-setting", "secrets-encryption"},
		{"s1 a1", "k3s_agent_args: --node-name other", "fixed-setting", "node-name"},
		{"s1 a1", "k3s_token: another", "token", "all.yaml:2"},
		{"s1 a1>s", "", "fixed-setting", "role"},
		{"s1 s2 a1", "", "datastore", "SQLite"},
	} {
		t.Run(c.text, func(t *testing.T) {
			inWorld(t, "s1 a1", func(w *world) {
				w.apply()
				w.hosts(c.hosts)
				w.vars(c.vars)
				w.expectBlocked(w.plan(ApplyRequest{}), c.id, c.text)
			})
		})
	}
}

func TestFailedRestartIsUndoneAndStopsTheRun(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		w.apply()
		before := w.host("s1").File(ownDropIn)
		w.vars("k3s_config: {kubelet-arg: [no-such-flag=1]}")
		w.expectError(w.run(w.plan(ApplyRequest{})), "s1: k3s did not stay up", "the old files are back", "0 of 4 steps")
		w.expectText(w.said.String(), "unknown flag: --no-such-flag")
		w.expectStarts("s1=3 s2=1 s3=1 a1=1")
		if w.host("s1").File(ownDropIn) != before || !w.status().Nodes[1].Healthy() {
			t.Error("the old drop-in is not back")
		}
	})
}

func TestRollingChangeKeepsTheQuorum(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1 a2", func(w *world) {
		w.apply()
		w.vars("k3s_config: {debug: true}")
		plan := w.plan(ApplyRequest{})
		w.expectSteps(plan, "k3s/s1/restart", "k3s/s2/restart", "k3s/s3/restart", "k3s/a1/restart", "k3s/a2/restart")
		w.host("s3").StopK3s() // after the plan was made
		w.expectError(w.run(plan), "s1: stopping it would cost etcd its quorum", "s3")
		w.expectStarts("s1=1")

		w.hosts("s1 s2 a1 a2") // a member counts, listed or not
		w.expectError(w.run(w.plan(ApplyRequest{})), "would cost etcd its quorum")
		w.hosts("s1 s2 s3 a1 a2")
		w.apply()
		w.expectStarts("s1=2 s2=2 s3=3 a1=2 a2=2") // s3 is woken first
	})
}

func TestServersThatAreAllDownStartTogether(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.apply()
		for _, name := range []string{"s1", "s2", "s3"} {
			w.host(name).StopK3s()
		}
		w.expectText(w.status().Nodes[0].State, "Stopped")
		w.apply()
		if !w.status().Healthy() {
			t.Errorf("%+v", w.status())
		}
	})
}

func TestNewServerInheritsWhatMustMatch(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.playbook("s1", "", "server --cluster-init --disable-network-policy --disable servicelb --cluster-cidr 10.244.0.0/16")
		w.apply()
		w.expectText(w.runsWith("s3"), "--disable-network-policy true", "--disable servicelb", "10.244.0.0/16")
		w.expectStarts("s1=1")
	})
}

func TestFileEditedSinceTheStartNeedsARestart(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.playbook("s1", "", "server")
		<-time.After(time.Minute)
		w.host("s1").SetFile("/etc/rancher/k3s/config.yaml", "disable: [traefik]\n")
		w.vars("k3s_config: {disable: [traefik]}")
		w.expectSteps(w.plan(ApplyRequest{}), "k3s/s1/restart")
		w.apply()
		w.expectText(w.runsWith("s1"), "traefik")
	})
}

func TestHostFilesThatStandInTheWay(t *testing.T) {
	for file, c := range map[string]struct{ text, id, want string }{
		"/etc/rancher/k3s/config.yaml.d/zzz.yaml": {"debug: false\n", "settings", "overridden on the host by /etc/rancher/k3s/config.yaml.d/zzz.yaml"},
		"/etc/rancher/k3s/config.yaml":            {"token: \"top-secret\n", "not-understood", "config.yaml is not valid YAML"},
		"/etc/systemd/system/k3s.service":         {"[Service]\nExecStart=/bin/wrapper\n", "not-understood", "ExecStart"},
	} {
		inWorld(t, "s1", func(w *world) {
			w.apply()
			w.host("s1").SetFile(file, c.text)
			w.vars("k3s_config: {debug: true}")
			w.expectBlocked(w.plan(ApplyRequest{}), c.id, c.want)
			if strings.Contains(w.said.String(), "top-secret") {
				t.Error("a line of the broken file was shown")
			}
		})
	}
}

func TestLabelsAndTaintsNeedNoRestart(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.hostVars("a1", "k3s_config: {node-label: [zone=a, old=x, node-role.kubernetes.io/worker=true], node-taint: ['boot=yes:NoExecute', 'slow:NoSchedule']}")
		w.apply()
		if strings.Contains(w.runsWith("a1"), "node-role") || w.host("a1").Node().Labels["node-role.kubernetes.io/worker"] != "true" {
			t.Errorf("a label that the kubelet refuses must come through the API: %s", w.runsWith("a1"))
		}
		w.host("a1").EditNode(func(node *corev1.Node) {
			node.Labels["theirs"], node.Spec.Taints = "kept", node.Spec.Taints[1:]
		})
		w.hostVars("a1", "k3s_config: {node-label: [zone=b], node-taint: ['boot=yes:NoExecute', 'gpu=yes:NoSchedule']}")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "taint-lifted", "boot=yes")
		w.apply()
		node := w.host("a1").Node()
		if len(node.Labels) != 4 || node.Labels["zone"] != "b" || node.Labels["theirs"] != "kept" || len(node.Spec.Taints) != 1 || node.Spec.Taints[0].Key != "gpu" {
			t.Errorf("the Node has %v and %v", node.Labels, node.Spec.Taints)
		}
		w.expectStarts("s1=1 a1=1")
	})
}

func TestPrepareFindsDriftAndDestroyRestoresTheBootFiles(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		const fstab = "# swap below\n/swap.img none swap sw 0 0\n/dev/sdb /srv/swapdata ext4 defaults 0 2\n"
		host := w.host("s1")
		host.SetFile("/etc/fstab", fstab)
		w.vars("node_sysctls: {vm/max_map_count: 262144}\nnode_modules: [iscsi-tcp]\nnode_packages: [curl, open-iscsi]")
		w.apply()
		w.expectText(host.File("/etc/fstab"), "# swap below\n#k3deck-swap# /swap.img", "\n/dev/sdb /srv/swapdata")
		w.expectText(host.File("/proc/sys/vm/max_map_count"), "262144")

		host.SetFile("/proc/sys/net/ipv4/ip_forward", "0\n")
		host.SetFile("/etc/modules-load.d/k3deck.conf", "")
		w.expectSteps(w.plan(ApplyRequest{}), "prepare/s1/modules", "prepare/s1/sysctls")
		w.vars("node_sysctls: {vm.no_such: 1}")
		w.expectError(w.run(w.plan(ApplyRequest{})), "no setting vm.no_such")
		w.vars("")
		w.apply()
		if text := host.File("/etc/sysctl.d/zz-k3deck.conf"); strings.Contains(text, "vm.") {
			t.Errorf("still kept:\n%s", text)
		}

		w.check(w.run(w.planDestroy(DestroyRequest{})))
		for path := range host.Files() {
			if strings.Contains(path, "k3") || strings.Contains(path, "rancher") {
				t.Errorf("%s is left", path)
			}
		}
		if host.File("/etc/fstab") != fstab {
			t.Errorf("fstab is\n%s", host.File("/etc/fstab"))
		}
	})
}

func TestRotatedTokenReachesEveryNode(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		w.apply()
		w.host("s2").RotateToken("rotated")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Warning, "token", "set k3s_token")
		w.vars("k3s_token: rotated")
		w.apply()
		for _, name := range []string{"s1", "s2", "s3", "a1"} {
			w.expectText(w.host(name).File(ownDropIn), "::server:rotated")
		}
	})
}

func TestStoppedNodesGetABadChangeOneAtATime(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.apply()
		w.host("s1").StopK3s()
		w.host("s2").StopK3s()
		w.host("s3").SetFile("/usr/local/bin/k3s", "")
		w.vars("k3s_config: {kubelet-arg: [no-such-flag=1]}")
		w.expectError(w.run(w.plan(ApplyRequest{})), "s1: k3s did not stay up")
		w.expectStarts("s2=2 s3=1")
		w.vars("")
		w.expectSteps(w.plan(ApplyRequest{}))
	})
}

func TestTaintsWaitForTheAPI(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.hostVars("a1", "k3s_config: {node-taint: ['old:NoSchedule']}")
		w.apply()
		w.host("s1").StopK3s()
		w.hostVars("a1", "k3s_config: {node-taint: ['new:NoSchedule'], debug: true}")
		w.check(w.run(w.plan(ApplyRequest{})))
		w.apply()
		if taints := w.host("a1").Node().Spec.Taints; len(taints) != 1 || taints[0].Key != "new" {
			t.Errorf("the taints are %v", taints)
		}
	})
}
