package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	forCilium  = "k3s_config: {flannel-backend: none, disable-network-policy: true, disable-kube-proxy: true, disable: [servicelb]}\n"
	withCilium = forCilium + "cilium_version: 1.18.2\n"
	// byCiliumInstall has the values that the official command sets on a server.
	byCiliumInstall = forCilium + `helm_releases: [{name: cilium, namespace: kube-system, chart: cilium, repository: "https://helm.cilium.io", version: 1.18.2, wait: false, values: {
  operator: {replicas: 1}, routingMode: tunnel, cluster: {name: home}, debug: {enabled: true}, kubeProxyReplacement: true, k8sServiceHost: 127.0.0.1, k8sServicePort: 6443}}]`
)

func (w *world) ciliumStatus() report.Cilium {
	w.t.Helper()
	status, err := w.session().CiliumStatus(w.t.Context(), CiliumStatusRequest{})
	w.check(err)
	w.record(status)
	return status
}

// expectCilium takes the version, and each node's state and version.
func (w *world) expectCilium(want string) report.Cilium {
	w.t.Helper()
	status := w.ciliumStatus()
	got := status.Version
	for _, n := range status.Nodes {
		got += fmt.Sprintf(" %s=%s", n.Name, n.State) + strings.TrimPrefix("@"+n.Version, "@"+status.Version)
	}
	if got != want || status.Healthy != !strings.Contains(want, "error") {
		w.t.Fatalf("Cilium is %q, want %q\n%+v", got, want, status)
	}
	return status
}

func (w *world) ciliumRelease() report.ReleaseDetail {
	w.t.Helper()
	detail, err := w.session().Release(w.t.Context(), "", "cilium", false)
	w.check(err)
	return detail
}

func TestCiliumFromBareHosts(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.vars(withCilium + `cilium_l2: {pools: [192.0.2.240/28, 192.0.2.200 - 192.0.2.201], interfaces: eth0}
helm_releases: [{name: front, chart: web, version: 1.0.0, repository: "https://charts.example.com", values: {service: {type: LoadBalancer}}}]`)
		plan := w.plan(ApplyRequest{})
		steps := plan.Report().Steps
		if deferred := steps[len(steps)-2]; len(plan.Report().Findings) > 0 || !deferred.Deferred || deferred.Stage != "cilium" {
			t.Fatalf("want Cilium before Helm, and no findings: %+v", plan.Report())
		}
		w.expectText(steps[len(steps)-2].Diff, "k8sServiceHost: 127.0.0.1", "k8sServicePort: 6444", "kubeProxyReplacement: true", "mode: kubernetes", "replicas: 2", "cidr: 192.0.2.240/28", "stop: 192.0.2.201", "^eth0$")
		w.check(w.run(plan))
		if !w.status().Healthy() {
			t.Fatalf("not Ready after one apply: %+v", w.status())
		}
		status := w.expectCilium("1.18.2 a1=ok a2=ok s1=ok")
		w.expectText(fmt.Sprint(status.KubeProxyReplacement, status.IPAM, status.Pools, status.Addresses), "truekubernetes", "[192.0.2.240/28 192.0.2.200-192.0.2.201] 17", "{default/front 192.0.2.240 a1}")

		downloads := len(w.fleet.OperatorRequests())
		if w.expectSteps(w.plan(ApplyRequest{})); len(w.fleet.OperatorRequests()) != downloads {
			t.Errorf("a settled plan downloads %q", w.fleet.OperatorRequests()[downloads:])
		}

		w.hosts("s1 a1 a2 a3")
		plan = w.plan(ApplyRequest{Limit: "a3"})
		w.expectFinding(plan.Report().Findings, report.Note, "limit")
		w.check(w.run(plan))
		w.expectCilium("1.18.2 a1=ok a2=ok a3=ok s1=ok")

		w.vars(withCilium + "cilium_l2: {pools: 192.0.2.240/29}")
		w.expectSteps(w.plan(ApplyRequest{Limit: "a3"}))
		w.expectSteps(w.plan(ApplyRequest{Limit: "a3", Only: []string{"cilium"}}), "cilium/cilium/pool", "cilium/cilium/policy")
		w.apply()
		w.vars(withCilium)
		plan = w.plan(ApplyRequest{})
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Note, "cilium-l2", "left alone")

		plan = w.planDestroy(DestroyRequest{})
		w.expectFinding(plan.Report().Findings, report.Warning, "cilium-links", "cleared first")
		if w.check(w.run(plan)); w.host("a1").HasCiliumLinks() {
			t.Error("the links are left")
		}
	})
}

func TestCiliumOnOneNodeAndOtherPorts(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.vars(withCilium + "cilium_values: {ipam: {mode: cluster-pool}}")
		w.apply()
		w.expectCilium("1.18.2 s1=ok")
		w.expectText(w.ciliumRelease().Values, "replicas: 1", "- 10.42.0.0/16")
	})
	inWorld(t, "s1 a1", func(w *world) {
		w.vars(withCilium + "k3s_server_args: --https-listen-port=7443")
		w.expectBlocked(w.plan(ApplyRequest{}), "cilium-api-address", "127.0.0.1:7444", "--lb-server-port=7444")
	})
}

func TestCiliumPreflight(t *testing.T) {
	for _, c := range []struct {
		id         string
		severity   report.Severity
		vars, text string
		hardware   sim.Hardware
		// lint is set where the inventory alone shows it.
		lint bool
	}{
		{id: "flannel-and-cilium", severity: report.Error, vars: "cilium_version: 1.18.2", text: "--flannel-backend=none", lint: true},
		{id: "two-kube-proxies", severity: report.Warning, vars: "cilium_version: 1.18.2\nk3s_config: {flannel-backend: none}", text: "--disable-kube-proxy", lint: true},
		{id: "two-policy-engines", severity: report.Warning, vars: "cilium_version: 1.18.2\nk3s_config: {flannel-backend: none}", text: "--disable-network-policy", lint: true},
		{id: "two-load-balancers", severity: report.Warning, vars: "cilium_version: 1.18.2\ncilium_l2: {pools: 192.0.2.240/28}", text: "servicelb", lint: true},
		{id: "no-kube-proxy", severity: report.Error, vars: withCilium + "cilium_values: {kubeProxyReplacement: false}", text: "no Service would work", lint: true},
		{id: "cilium-api-address", severity: report.Error, vars: withCilium + "cilium_values: {k8sServiceHost: localhost, k8sServicePort: '6443'}", text: "port 6444", lint: true},
		{id: "cilium-api-address", severity: report.Error, vars: withCilium + "cilium_values: {k8sServiceHost: ''}", text: "cannot reach the API", lint: true},
		{id: "cilium-api-address", severity: report.Warning, vars: withCilium + "cilium_values: {k8sServiceHost: '{{ ansible_default_ipv4.address }}', k8sServicePort: 6443}", text: "only through the server at 192.0.2.11"},
		{id: "cilium-operators", severity: report.Warning, vars: withCilium + "cilium_values: {operator: {replicas: 5}}", text: "Pending", lint: true},
		{id: "cilium-untested", severity: report.Warning, vars: forCilium + "cilium_version: v1.17.6", text: "1.18 or later", lint: true},
		{id: "cilium-ranges", severity: report.Error, vars: withCilium + "cilium_values: {ipam: {mode: cluster-pool, operator: {clusterPoolIPv4PodCIDRList: [10.0.0.0/8]}}}", text: "service range", lint: true},
		{id: "cilium-ranges", severity: report.Error, vars: withCilium + "cilium_values: {ipam: {mode: cluster-pool, operator: {clusterPoolIPv4PodCIDRList: 192.0.0.0/16}}}", text: "hosts' own network", lint: true},
		{id: "cilium-ranges", severity: report.Error, vars: withCilium + "cilium_l2: {pools: [192.0.2.16/28]}", text: "a1, ", lint: true},
		{id: "cilium-ranges", severity: report.Error, vars: withCilium + "cilium_l2: {pools: [10.43.1.1]}", text: "pod or service range", lint: true},
		{id: "cilium-l2", severity: report.Warning, vars: withCilium + "cilium_l2: {pools: [198.51.100.0/28]}", text: "no host's network"},
		{id: "cilium-l2", severity: report.Warning, vars: withCilium + "cilium_l2: {pools: [192.0.2.240/28], interfaces: [ens18]}", text: "they have eth0"},
		{id: "cilium-l2", severity: report.Error, vars: withCilium + "cilium_l2: {pools: [192.0.2.240/28]}\ncilium_values: {kubeProxyReplacement: false}", text: "only where", lint: true},
		{id: "cilium-kernel", severity: report.Error, vars: withCilium, hardware: sim.Hardware{Machine: "x86_64", Kernel: "4.19.0-27-amd64"}, text: "a1: its kernel"},
		{id: "cilium-kernel", severity: report.Warning, vars: withCilium, hardware: sim.Hardware{Machine: "x86_64", Kernel: "5.4.0-200-generic"}, text: "5.10"},
		{id: "cilium-arch", severity: report.Error, vars: withCilium, hardware: sim.Hardware{Machine: "armv7l", Kernel: "4.18.0-553.el8_10"}, text: "64-bit"},
		{id: "cilium-chart", severity: report.Error, vars: forCilium + "cilium_version: 1.18.99", text: "no version 1.18.99"},
		{id: "cilium-chart", severity: report.Error, vars: withCilium + "cilium_values: {agent: maybe}", text: "do not fit"},
	} {
		t.Run(c.id, func(t *testing.T) {
			inWorld(t, "s1 s2 s3 a1", func(w *world) {
				if w.vars(c.vars); c.hardware.Machine != "" {
					w.host("a1").SetHardware(func(h *sim.Hardware) { h.Machine, h.Kernel = c.hardware.Machine, c.hardware.Kernel })
				}
				if c.lint {
					w.expectFinding(w.session().Lint(), c.severity, c.id, c.text)
				}
				findings := w.plan(ApplyRequest{}).Report().Findings
				if w.expectFinding(findings, c.severity, c.id, c.text); c.id == "cilium-arch" && strings.Contains(fmt.Sprint(findings), "cilium-kernel") {
					t.Error("Red Hat's kernel is refused")
				}
			})
		})
	}
}

func TestCiliumBadVariables(t *testing.T) {
	for vars, want := range map[string]string{
		"cilium_version: 1.18":                                   "write it whole",
		"cilium_values: [a]":                                     "must be a mapping",
		"cilium_timeout: soon":                                   "not a time",
		"cilium_repository: ftp://example.com":                   "not the address of a repository",
		"cilium_l2: {pool: [192.0.2.240/28]}":                    "pools",
		"cilium_l2: {}":                                          "no pools",
		"cilium_l2: {pools: [192.0.2.240/24]}":                   "not the first of its range",
		"cilium_l2: {pools: [192.0.2.9-192.0.2.1]}":              "not a range",
		"cilium_l2: {pools: [192.0.2.240/28, 192.0.2.241]}":      "overlaps cilium_l2.pools[0]",
		"cilium_l2: {pools: [192.0.2.241], interfaces: ['en(']}": "regular expression",
		byCiliumInstall + "\ncilium_version: 1.18.2":             "installs already",
	} {
		inWorld(t, "s1", func(w *world) {
			w.vars(vars)
			_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{})
			if w.expectError(err, "all.yaml:", want); len(w.host("s1").Calls()) > 0 {
				t.Error("a host was asked")
			}
			w.expectFinding(w.session().Lint(), report.Error, "bad-value", want)
		})
	}
}

func TestCiliumAdoption(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.vars(byCiliumInstall)
		w.apply()
		<-time.After(time.Minute)
		status := w.expectCilium("1.18.2 a1=error s1=ok")
		w.expectText(status.Nodes[0].Message, "CrashLoopBackOff", "127.0.0.1:6443")
		w.expectFinding(status.Findings, report.Warning, "cilium-api-address", "--mend-cilium-api")
		var log string
		w.check(w.session().CiliumLogs(w.t.Context(), CiliumLogsRequest{Name: "a1"}, func(line report.NodeLine) { log += line.Node + " " + line.Text }))
		w.expectText(log, "a1 time", "unable to contact")
		w.expectError(w.session().CiliumLogs(w.t.Context(), CiliumLogsRequest{Name: "a9"}, nil), "name a Node")

		w.vars(forCilium + "cilium_version: 1.18.4")
		plan := w.plan(ApplyRequest{})
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Warning, "cilium-version", "cilium upgrade")
		w.expectFinding(plan.Report().Findings, report.Note, "cilium-unlisted", "name: debug.enabled;")
		var request ApplyRequest
		request.Choose(plan.Report().Findings[slices.IndexFunc(plan.Report().Findings, func(f report.Finding) bool { return f.ID == "cilium-api-address" })].Choices[0].ID)
		w.hosts("s1 a1 a2")
		w.expectBlocked(w.plan(ApplyRequest{}), "cilium-api-address", "cannot start on them")
		w.check(w.run(w.plan(request)))
		w.expectCilium("1.18.2 a1=ok a2=ok s1=ok")
		w.expectText(w.ciliumRelease().Values, "name: home", "debug:", "k8sServicePort: 6444", "replicas: 1")

		w.check(w.run(w.plan(ApplyRequest{DropUnlisted: true})))
		if values := w.ciliumRelease().Values; strings.Contains(values, "debug") || strings.Contains(values, "ipam") || !strings.Contains(values, "name: home") {
			t.Errorf("want only debug dropped, and no default of k3deck's added:\n%s", values)
		}
		for values, want := range map[string]string{"{ipam: {mode: kubernetes}}": "ipam.mode is cluster-pool", "{cluster: {name: dev}}": "cluster.name is home"} {
			w.vars(withCilium + "cilium_values: " + values)
			w.expectBlocked(w.plan(ApplyRequest{}), "cilium-fixed", want)
		}
	})
}

func TestCiliumFailures(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.vars(withCilium + "cilium_timeout: 30\ncilium_values: {image: {tag: missing}, cluster: {name: first}}")
		w.expectError(w.run(w.plan(ApplyRequest{})), "cilium: gave up after 3", "ImagePullBackOff", "on a1")
		if release := w.ciliumRelease(); release.State != "failed" {
			t.Fatalf("a first install that fails must stay: %+v", release)
		}
		// Nothing has run on it, so all may still change.
		w.vars(withCilium)
		w.apply()
		w.expectCilium("1.18.2 a1=ok s1=ok")

		w.vars(withCilium + "cilium_values: {image: {tag: crash}}")
		w.expectError(w.run(w.plan(ApplyRequest{})), "keeps crashing", "rolled back to revision 2")
		w.expectCilium("1.18.2 a1=ok s1=ok")

		// A dead node holds no change up.
		w.host("a1").SetDown(true)
		<-time.After(time.Minute)
		w.vars(withCilium + "cilium_values: {debug: {enabled: true}}")
		w.check(w.run(w.plan(ApplyRequest{SkipUnreachable: true})))
		w.expectText(w.expectCilium("1.18.2 a1=error s1=ok").Nodes[0].Message, "stopped reporting")
	})
}

func TestCiliumThatCutsANodeOffIsRolledBack(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.vars(withCilium)
		w.running()
		w.vars(withCilium + "cilium_timeout: 20\ncilium_values: {debug: {enabled: true}}")
		w.expectError(w.attend(func() *Plan { return w.plan(ApplyRequest{}) }, func(run *Run, e report.Event) {
			if e.Node == "a1" && e.State == report.Waiting {
				w.host("a1").SetDown(true)
			} else if e.State == report.Asked {
				w.check(run.Answer(e.Question.ID, e.Question.Default))
			}
		}), "the Node to report again on a1", "rolled back to revision 1")

		w.host("a2").SetDown(true)
		w.expectBlocked(w.plan(ApplyRequest{SkipUnreachable: true}), "cilium-stalled", "2 at a time", "a1, a2")
	})
}

func TestCiliumFitsTheClusterThatItFinds(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.vars(strings.Replace(withCilium, "disable-kube-proxy: true", "debug: false", 1) + "cilium_values: {kubeProxyReplacement: false, k8sServiceHost: '', k8sServicePort: ''}")
		w.hostVars("s1", "k3s_server_args: --node-taint CriticalAddonsOnly=true:NoExecute")
		w.running()
		w.expectText(w.ciliumRelease().Values, "replicas: 1")
		w.vars(withCilium + "cilium_values: {kubeProxyReplacement: true}")
		w.expectBlocked(w.plan(ApplyRequest{}), "cilium-api-address", "cannot reach the API")
		w.check(w.run(w.plan(ApplyRequest{MendCiliumAPI: true})))
		w.expectCilium("1.18.2 a1=ok a2=ok s1=ok")
	})
}

func TestCiliumStatus(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		_, err := w.session().CiliumStatus(w.t.Context(), CiliumStatusRequest{})
		w.expectError(err, "has k3s yet")
		began := time.Now()
		if _, err = w.session().CiliumStatus(w.t.Context(), CiliumStatusRequest{Wait: time.Minute}); err == nil || time.Since(began) < time.Minute {
			t.Errorf("with no API, the wait ends after %s with %v", time.Since(began), err)
		}
		w.vars(forCilium)
		w.running()
		w.expectFinding(w.ciliumStatus().Findings, report.Error, "cilium-missing", "cilium_version")
		w.vars(withCilium)
		w.apply()

		w.host("s2").FailCiliumController("endpoint-gc", "map is \x1b[31mfull")
		status := w.expectCilium("1.18.2 a1=ok s1=ok s2=error s3=ok")
		w.expectText(fmt.Sprint(status.Nodes[2], status.Components[0].Problems), "controller endpoint-gc has failed 3 times in a row: map is full", "errors on 1 node")

		var waits []string
		request := CiliumStatusRequest{Wait: 20 * time.Second, Waiting: func(what string) { waits = append(waits, what) }}
		status, err = w.session().CiliumStatus(w.t.Context(), request)
		w.check(err)
		w.expectFinding(status.Findings, report.Error, "cilium-wait", "is up: s2: controller")
		time.AfterFunc(10*time.Second, func() { w.host("s2").FailCiliumController("endpoint-gc", "") })
		if status, err = w.session().CiliumStatus(w.t.Context(), request); err != nil || !status.Healthy || len(waits) != 2 {
			t.Errorf("the wait ends with %v, %+v, after %q", err, status, waits)
		}

		// Neither a dead server nor an agent that cannot be asked hides the others.
		w.host("s1").SetDown(true)
		w.fleet.SetAPIFault(func(request *http.Request) error {
			return map[bool]error{true: errors.New("no route to host")}[strings.Contains(request.URL.Path, status.Nodes[0].Pod+"/exec")]
		})
		w.expectText(fmt.Sprint(w.expectCilium("1.18.2 a1=error s1=error s2=ok s3=ok").Nodes), "`cilium status` fails", "no route to host", "stopped reporting")
	})
}

func TestCiliumWatchShowsTheSummaryFirstAndBoundsItsRequests(t *testing.T) {
	hosts := "s1"
	for i := 1; i <= 24; i++ {
		hosts += fmt.Sprint(" a", i)
	}
	inWorld(t, hosts, func(w *world) {
		w.vars(withCilium)
		w.running()
		var mu sync.Mutex
		execs := map[time.Time]int{}
		var apiErr error
		w.fleet.SetAPIFault(func(request *http.Request) error {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(request.URL.RawQuery, "command=status") {
				execs[time.Now()]++
			}
			return apiErr
		})
		setAPI := func(err error) {
			mu.Lock()
			defer mu.Unlock()
			apiErr = err
		}
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		var seen []string
		w.check(w.session().WatchCilium(ctx, "", func(status report.Cilium) {
			state := fmt.Sprintf("%v/%d", status.Healthy, status.Asking)
			if !status.Installed {
				state = status.Findings[0].ID
				setAPI(nil)
			} else if status.Components[0].Ready != 25 {
				t.Errorf("no summary in %+v", status)
			}
			if seen = append(seen, state); status.Healthy && !slices.Contains(seen, "api") {
				setAPI(errors.New("connection reset"))
			}
		}))
		if w.expectText(strings.Join(seen, " ")+".", "false/1 true/0 api false/25 false/24", "true/0."); seen[0] != "false/25" {
			t.Errorf("the updates are %q", seen)
		}
		most := 0
		for _, atOnce := range execs {
			most = max(most, atOnce)
		}
		if most != 16 {
			t.Errorf("%d agents were asked at once, want 16", most)
		}
	})
}
