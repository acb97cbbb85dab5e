package ops

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

// initWorld has hosts, and a folder with nothing in it.
type initWorld struct {
	*world
	extraVars []string
	// typed is the vault password of -J.
	typed string
}

func inInitWorld(t *testing.T, test func(w *initWorld)) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	inWorld(t, "s1", func(w *world) {
		w.check(os.RemoveAll(filepath.Join(w.dir, "inventory")))
		test(&initWorld{world: w})
	})
}

func (w *initWorld) answers(cluster string, names ...string) report.InitAnswers {
	answers := report.InitAnswers{Cluster: cluster}
	for _, name := range names {
		w.host(name)
		answers.Hosts = append(answers.Hosts, address(name))
	}
	return answers
}

func (w *initWorld) planInit(answers report.InitAnswers) *InitPlan {
	w.t.Helper()
	options := inventory.Options{Dir: w.dir, ExtraVars: w.extraVars}
	if w.typed != "" {
		options.AskVaultPassword = func() (string, error) { return w.typed, nil }
	}
	s, err := openSimulated(Options{Inventory: options}, w.fleet, w.dir)
	w.check(err)
	plan, err := s.PlanInit(w.t.Context(), answers)
	w.check(err)
	w.record(plan.Report())
	return plan
}

// init writes the files, and returns the plan of a new start of k3deck, which has no -e.
func (w *initWorld) init(answers report.InitAnswers) *Plan {
	w.t.Helper()
	request, err := w.planInit(answers).Write()
	w.check(err)
	return w.plan(request)
}

// files is all that the project holds.
func (w *initWorld) files() (text string) {
	w.check(fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "state/") && !strings.HasPrefix(name, "cache/") {
			text += "== " + name + "\n" + w.read(name)
		}
		return err
	}))
	return text
}

func (w *initWorld) expectSettled(cluster string) {
	w.t.Helper()
	w.expectSteps(w.plan(ApplyRequest{Cluster: cluster}))
	if i := slices.IndexFunc(w.session().Lint(), func(f report.Finding) bool { return f.Severity != report.Note }); i >= 0 {
		w.t.Errorf("lint finds %+v", w.session().Lint()[i])
	}
}

func TestInitTakesBareHostsToAClusterThatRunsAPod(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		w.write(".gitignore", "*.log\r\n.snapshots/")
		w.write("keys/my {{ key }}", "key")
		w.extraVars = []string{`{k3s_registries: {configs: {r.example.com: {auth: {username: me, password: registry-secret}}}}, k3s_config: {disable: traefik}, flux: {version: v2.7.5, interval: 5m}}`}
		repository := withRepository(helmWorld{world: w.world}).git
		repository.AddUser("flux", "git-secret", true)
		answers := w.answers("", "s1", "s2", "s3", "a1")
		answers.User, answers.Key, answers.Jump, answers.SudoPassword = "ubuntu", "keys/my {{ key }}", "me@bastion:2222", "sudo {{ secret }}"
		answers.Network, answers.LoadBalancer = "cilium", "192.0.2.240/28"
		answers.FluxURL, answers.FluxVersion, answers.FluxUsername, answers.FluxPassword = "https://git.example.com/fleet.git", "v2.7.0", "flux", "git-secret"
		answers.Releases = []report.InitRelease{ParseRelease("shop/front=https://charts.example.com/web@1.1.0")}

		before := w.files()
		mistyped := answers
		mistyped.Releases = []report.InitRelease{ParseRelease("https://charts.example.com/wbe")}
		if findings := w.planInit(mistyped).Report().Findings; !report.Blocked(findings) || !strings.Contains(findings[0].Message, "wbe") || strings.Contains(findings[0].Message, "-e") {
			t.Errorf("a chart that does not exist gives %+v", findings)
		}
		if w.planInit(answers); w.files() != before {
			t.Fatal("planning wrote files")
		}
		plan := w.init(answers)
		files := w.files()
		w.expectText(files, "k3s_version: "+version, "cilium_version: 1.18.4", "    - traefik\n    - servicelb", "-o ProxyJump=me@bastion:2222", "interval: 5m", "    # Agents run only pods.\n",
			"*.log\r\n.snapshots/\r\n# These give full access to the clusters.\r\n.vault-password\r\n.kubeconfigs/\r\n/keys/my {{ key }}\r\n")
		cluster, err := w.session().k3sCluster("dev")
		w.check(err)
		for name, want := range map[string]string{"ansible_become_password": answers.SudoPassword, "ansible_ssh_private_key_file": answers.Key} {
			if got, err := cluster.Var(name).Text(); got != want {
				t.Errorf("%s is %q (%v), want %q", name, got, err, want)
			}
		}
		if info, err := os.Stat(filepath.Join(w.dir, ".vault-password")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the password file is %v (%v)", info, err)
		}

		w.check(w.run(plan))
		w.expectText(w.said.String(), "the pod ran on ")
		token, _ := cluster.Var("k3s_token").Text()
		w.expectText(w.host("s3").File(tokenFile), token)
		asAdmin(w.world).expectObjects(false, "Pod default/k3deck-proof")
		w.expectSettled("dev")
		secrets := []string{"registry-secret", "git-secret", "sudo {{ secret", token}
		helmWorld{world: w.world}.expectNeverSaid(append(secrets, strings.TrimSpace(w.read(".vault-password")))...)
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(files, secret) }) {
			t.Errorf("a secret is in clear text:\n%s", files)
		}
	})
}

func TestInitTellsClonedHostsApart(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		answers := w.answers("pi_lab", "s1", "a1", "a2")
		for _, name := range []string{"s1", "a1"} {
			w.host(name).SetFile("/proc/sys/kernel/hostname", "raspberrypi\n")
			w.host(name).SetHardware(func(h *sim.Hardware) { h.Networks = []string{"eth0 10.0.2.15/24", "eth1 " + address(name) + "/24"} })
		}
		w.host("a2").SetMemory(900)
		w.check(w.run(w.init(answers)))
		w.expectText(w.runsWith("a1"), "agent", "--node-name pi-lab-2", "--node-ip 192.0.2.21", "--flannel-iface eth1")
		w.expectSettled("pi_lab")
	})
}

func TestInitDescribesARunningCluster(t *testing.T) {
	t.Run("a playbook's", func(t *testing.T) {
		inInitWorld(t, func(w *initWorld) {
			w.playbook("s1", "", "server --cluster-init --disable traefik --write-kubeconfig-mode 644 --etcd-s3-secret-key s3-secret --node-ip 192.0.2.11 --secrets-encryption")
			w.playbook("a1", "s1", "agent --node-name edge --node-label zone=a --kubelet-arg max-pods=50")
			w.playbook("a2", "s1", "agent --node-label zone=b --kubelet-arg max-pods=50")
			w.playbook("s9", "", "server")
			w.expectFinding(w.planInit(w.answers("", "a1", "a3")).Report().Findings, report.Error, "no-server")
			w.expectFinding(w.planInit(w.answers("", "s1", "a1", "s9")).Report().Findings, report.Error, "foreign-host")

			plan := w.init(w.answers("", "a1", "s1", "a2"))
			for _, step := range plan.Report().Steps {
				if step.Stage != "prepare" {
					t.Errorf("it plans %+v", step)
				}
			}
			if len(plan.Report().Findings) > 0 || strings.Contains(w.files(), "s3-secret\n") {
				t.Errorf("it finds %+v in:\n%s", plan.Report().Findings, w.files())
			}
			w.check(w.run(plan))
			w.check(w.run(w.init(w.answers("dev", "a3"))))
			w.expectStarts("s1=1 a1=1 a2=1 a3=1")
			if args := w.runsWith("a3"); !strings.Contains(args, "max-pods=50") || strings.Contains(args, "zone") || strings.Contains(args, "edge") {
				t.Errorf("the new agent runs with %s", args)
			}
		})
	})
	t.Run("k3deck's own, whose inventory is lost", func(t *testing.T) {
		inInitWorld(t, func(w *initWorld) {
			w.hosts("s1 a1")
			w.vars(`k3s_api_endpoint: k8s.example.com
k3s_config: {node-label: [node-role.kubernetes.io/worker=true, a=b], node-taint: ["x=y:PreferNoSchedule"], kubelet-arg: ["note={{ '{{' }} 'a b' }}"]}
k3s_env: {HTTPS_PROXY: "http://me:proxy-secret@proxy.example.com", NO_PROXY: "*"}
k3s_registries: {configs: {r.example.com: {auth: {username: me, password: registry-secret}}}}`)
			w.apply()
			w.check(os.RemoveAll(filepath.Join(w.dir, "inventory")))
			w.expectSteps(w.init(w.answers("", "s1", "a1")))
			if strings.Contains(w.files(), "-secret") {
				t.Errorf("a secret is in clear text:\n%s", w.files())
			}
		})
	})
}

func TestInitAddsToEveryLayout(t *testing.T) {
	const server = "{s1: {ansible_host: 192.0.2.11}}"
	for name, c := range map[string]struct{ file, text, cluster, nodeAdded, clusterAdded string }{
		"environments": {"inventory/old/hosts.yaml", "# ours\nmasters:\n  hosts:\n    s1: {ansible_host: 192.0.2.11} # first\n", "old",
			"# first\nworkers:\n  hosts:\n    a1:\n      ansible_host: 192.0.2.21\n", "== inventory/new/hosts.yaml"},
		"a cluster group": {"hosts.yml", "k3s_cluster:\n  children:\n    server:\n      hosts: " + server + "\n    agent:\n      hosts:\n  vars: {k3deck_cluster: old}\n", "old",
			"    agent:\n      hosts:\n        a1:\n", ""},
		"parent groups": {"inventory/hosts.yaml", "old:\n  children:\n    old_servers:\n      hosts: " + server + "\n", "old", "    old_agents:\n      hosts:\n        a1:", "\nnew:\n  children:"},
		"INI": {"inventory/old/hosts.ini", "[master]\r\ns1 ansible_host=192.0.2.11 ansible_user=pi\r\n\r\n[k3s_cluster:children]\r\nmaster", "old",
			"master\r\nworker\r\n\r\n[worker]\r\na1 ansible_host=192.0.2.21 ansible_user=pi\r\n", "== inventory/new/hosts.yaml"},
		"INI with parents": {"hosts", "[old:children]\nold_servers\nold_agents\n[old_servers]\ns1 ansible_host=192.0.2.11\n[old_agents]\n\n# the end\n", "old",
			"[old_agents]\na1 ansible_host=192.0.2.21\n", "[new_servers]\ns2 ansible_host=192.0.2.12\n"},
	} {
		t.Run(name, func(t *testing.T) {
			inInitWorld(t, func(w *initWorld) {
				w.write(c.file, c.text)
				w.write("group_vars/all.yaml", "k3s_version: v1.32.9+k3s1\n")
				w.expectFinding(w.planInit(w.answers("", "a1")).Report().Findings, report.Error, "cluster-name")
				w.expectFinding(w.planInit(w.answers(c.cluster, "s1")).Report().Findings, report.Error, "listed", "as s1 of old")
				request, err := w.planInit(w.answers(c.cluster, "a1", "a2")).Write()
				w.check(err)
				w.expectText(request.Limit+"\n"+w.files(), "a1,a2\n", c.nodeAdded)

				answers := w.answers("new", "s2")
				if answers.Version = "v1.34"; c.clusterAdded == "" {
					w.expectFinding(w.planInit(answers).Report().Findings, report.Error, "inventory-layout", "inventory/old/")
					return
				}
				answers.SudoPassword = "sudo-secret"
				w.expectFinding(w.planInit(answers).Report().Findings, report.Error, "vault-password")
				answers.SudoPassword = ""
				w.expectText(fmt.Sprint(w.init(answers).Report().Steps), "v1.34.3+k3s1")
				w.expectText(w.files(), c.clusterAdded)
			})
		})
	}
}

func TestInitLeavesTheProjectsOtherHostsAlone(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		w.write("hosts", "[all:vars]\nansible_user=ubuntu\n[old:children]\nold_servers\nold_agents\n[old_servers]\ns1 ansible_host=192.0.2.11\n"+
			"[old_agents]\na9 ansible_host=192.0.2.29 ansible_user=pi ansible_port=2222\n[media]\na1 ansible_host=192.0.2.99\n")
		w.write("group_vars/old.yaml", "extra_agent_args: --node-label a=b\n")
		w.expectText(w.session().CheckAnswers(report.InitAnswers{Cluster: "media"})["cluster"], "a host or a group of that name")
		answers := w.answers("old", "a1")
		answers.Hosts = append(answers.Hosts, "root@192.0.2.21")
		w.expectFinding(w.planInit(answers).Report().Findings, report.Error, "listed", "same machine")

		answers.Hosts, answers.User = answers.Hosts[:1], "pi"
		w.write("host_vars/old-1.yml", "ours: true\n")
		w.expectFinding(w.planInit(answers).Report().Findings, report.Error, "inventory-layout", "old-1.yml would be hidden")
		w.check(os.Remove(filepath.Join(w.dir, "host_vars/old-1.yml")))
		_, err := w.planInit(answers).Write()
		w.check(err)
		w.expectText(w.files(), "\nold-1 ansible_host=192.0.2.21 ansible_user=pi\n", "\na1 ansible_host=192.0.2.99\n", "k3s_agent_config:\n  node-name: old-1\n")
	})
}

func TestInitBesideVariablesThatAreMeantForOthers(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		w.hosts("s1")
		w.playbook("s1", "", "server")
		w.playbook("a1", "s1", "agent --kubelet-arg max-pods=200")
		w.playbook("s2", "", "server")
		w.host("s2").SetFile("/etc/rancher/k3s/registries.yaml", "mirrors: {docker.io: {endpoint: ['https://me:mirror-secret@m.example.com']}}\n")
		w.write("group_vars/all.yaml", "proxy_env: {HTTPS_PROXY: 'http://proxy.example.com'}\nk3s_config: {kubelet-arg: [max-pods=50]}\ncilium_version: 1.18.2\n")
		expectUnchanged := func(plan *Plan) {
			t.Helper()
			if w.check(plan.Refusal()); slices.ContainsFunc(plan.Report().Steps, func(s report.Step) bool { return s.Stage != "prepare" }) {
				t.Errorf("it plans %+v", plan.Report().Steps)
			}
		}
		w.expectFinding(w.planInit(w.answers("dev", "s2")).Report().Findings, report.Error, "foreign-host")
		expectUnchanged(w.init(w.answers("dev", "a1")))

		encrypted, err := inventory.Encrypt("text", "right")
		w.check(err)
		w.vars("ours: !vault |\n  " + strings.ReplaceAll(encrypted, "\n", "\n  "))
		w.typed = "rihgt"
		w.expectFinding(w.planInit(w.answers("new", "s2")).Report().Findings, report.Error, "inventory-layout", "does not decrypt")
		w.typed = "right"
		w.write("group_vars/k3s_cluster.yaml", "k3s_version: v1.32.9+k3s1\n")
		_, err = w.planInit(w.answers("new", "s2")).Write()
		w.expectError(err, "group_vars/k3s_cluster.yaml:1 sets k3s_version")

		// What is set in a group that the probe does not know is found by the plan.
		w.write("group_vars/k3s_cluster.yaml", "k3s_server_args: --disable traefik\n")
		w.write("ansible.cfg", "[defaults]\nvault_password_file = password\n")
		w.write("password", "right")
		request, err := w.planInit(w.answers("new", "s2")).Write()
		w.check(err)
		w.expectFinding(w.plan(request).Report().Findings, report.Error, "not-as-found", "s2")
		w.write("group_vars/k3s_cluster.yaml", "")
		if expectUnchanged(w.plan(request)); strings.Contains(w.files(), "mirror-secret") {
			t.Errorf("a secret is in clear text:\n%s", w.files())
		}
	})
}

func TestInitOverwritesNothingUnasked(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		const own = "inventory/dev/group_vars/k3s_cluster/main.yaml"
		w.write(own, "ours: true\n")
		w.write(".vault-password", "our password\n")
		answers := w.answers("", "s1")
		plan := w.planInit(answers)
		w.expectFinding(plan.Report().Findings, report.Error, "file-exists", own)
		_, err := plan.Write()
		w.expectError(err, "nothing was written")

		answers.Overwrite = true
		plan = w.planInit(answers)
		w.write("ansible.cfg", "[defaults]\n")
		before := w.files()
		_, err = plan.Write()
		if w.expectError(err, "ansible.cfg has changed"); w.files() != before {
			t.Errorf("it wrote:\n%s", w.files())
		}
		w.check(os.Remove(filepath.Join(w.dir, "ansible.cfg")))
		w.check(w.run(w.init(answers)))
		w.expectText(w.files(), "== .vault-password\nour password\n", "vault_k3s_token: !vault")
	})
}

func TestAProbeSaysWhatStandsInTheWay(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		probe := func(name string) report.Probe {
			return w.session().ProbeHost(w.t.Context(), w.answers("", name), address(name))
		}
		w.host("s1").SetDown(true)
		w.expectFinding(probe("s1").Findings, report.Error, "unreachable", "did not answer", "; check that the host is on")
		w.host("s1").SetDown(false)
		w.host("s1").SetHardware(func(h *sim.Hardware) { h.FreeMiB, h.Machine = 500, "riscv64" })
		w.expectFinding(probe("s1").Findings, report.Error, "disk")
		w.expectFinding(probe("s1").Findings, report.Error, "architecture")
		w.playbook("s2", "", "server")
		w.expectText(fmt.Sprint(probe("s2")), "s2 amd64 3920 server "+version+" []")

		suggested, err := w.session().SuggestAnswers(w.t.Context(), w.answers("", "a1", "a2"))
		w.check(err)
		w.expectText(fmt.Sprint(suggested), "dev false false 1 "+version+" 1.18.4 v2.9.4 192.0.2.0/24 []")
	})
}

func TestAnswersAreCheckedOneByOne(t *testing.T) {
	s := newSession(Options{}, t.TempDir())
	for text, field := range map[string]string{
		`"cluster": "My Lab"`: "cluster", `"cluster": "all"`: "cluster", `"hosts": ["a", "a"]`: "hosts", `"hosts": ["192.0.2.300"]`: "hosts", `"hosts": ["-oProxyCommand=x"]`: "hosts",
		`"user": "a b"`: "user", `"jump": "a;b"`: "jump", `"key": "/nowhere"`: "key", `"servers": 1`: "servers", `"hosts": ["a", "b"], "servers": 2`: "servers",
		`"version": "1.33"`: "version", `"network": "calico"`: "network", `"cilium_version": "1.18"`: "cilium_version", `"load_balancer": "192.0.2.0/28"`: "load_balancer",
		`"network": "cilium", "load_balancer": "x"`: "load_balancer", `"flux_url": "git@a:b"`: "flux_url", `"flux_url": "https://a/b"`: "flux_password", `"flux_version": "2"`: "flux_version",
		`"awx": "tower"`: "awx", `"awx_hostname": "192.0.2.1"`: "awx_hostname", `"releases": [{"chart": "web"}]`: "releases.0.repository", `"releases": [{}]`: "releases.0.chart",
		`"releases": [{"chart": "oci://a/web"}, {"chart": "oci://b/web"}]`: "releases.1.name",
	} {
		var answers report.InitAnswers
		if err := json.Unmarshal([]byte("{"+text+"}"), &answers); err != nil {
			t.Fatal(err)
		}
		if problems := s.CheckAnswers(answers); len(problems) != 1 || problems[field] == "" {
			t.Errorf("%s has the problems %q, want one of %s", text, problems, field)
		}
	}
	for text, want := range map[string]string{
		"\uFEFFa, b;c\u00a0d # note\r\ne\ra": "[a b c d e]", "pi@192.0.2.9-11:2222": "[pi@192.0.2.9:2222 pi@192.0.2.10:2222 pi@192.0.2.11:2222]", "n[08:10].lan": "[n08.lan n09.lan n10.lan]",
		"2001:db8::1 [2001:db8::2]:22 node-1": "[2001:db8::1 [2001:db8::2]:22 node-1]", "n[3:1]": "ends before", "n[1:99999999999999999999]": "more than 200", "192.0.2.250-260": "192.0.2.256", "a:b": "port",
	} {
		if hosts, err := ExpandHosts(text); !strings.Contains(fmt.Sprint(hosts, err), want) {
			t.Errorf("%q gives %q (%v), want %s", text, hosts, err, want)
		}
	}
}

func TestAnswersOfFormat1SurviveAQuit(t *testing.T) {
	inInitWorld(t, func(w *initWorld) {
		fixture, err := os.ReadFile("testdata/answers-format-1/answers.json")
		w.check(err)
		file, _ := filepath.Rel(w.dir, string(w.session().savedAnswers()))
		w.write(file, string(fixture))
		answers, err := w.session().SavedAnswers()
		w.check(err)
		answers.SudoPassword, answers.FluxPassword = "sudo-secret", "git-secret"
		w.check(w.session().SaveAnswers(answers))
		if squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }; squeeze(w.read(file)) != squeeze(string(fixture)) {
			t.Errorf("they were saved as:\n%s", w.read(file))
		}
		w.write(file, "{")
		_, err = w.session().SavedAnswers()
		w.expectError(err, "start afresh")
		w.init(w.answers("", "s1"))
		if answers, err := w.session().SavedAnswers(); err != nil || answers.Hosts != nil {
			t.Errorf("once the inventory is written, they are %v (%v)", answers, err)
		}
	})
}
