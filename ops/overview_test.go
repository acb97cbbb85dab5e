package ops

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

// following runs a watch until the test ends. The function that it returns lets time pass, and gives the newest value and the count of all.
func following[T any](w *world, watch func(context.Context, func(T)) error) (after func(time.Duration) (T, int), stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var mu sync.Mutex
	var values []T
	ended := make(chan error)
	go func() {
		ended <- watch(ctx, func(value T) {
			mu.Lock()
			defer mu.Unlock()
			values = append(values, value)
		})
	}()
	return func(pause time.Duration) (T, int) {
			<-time.After(pause)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return values[len(values)-1], len(values)
		}, func() {
			cancel()
			w.check(<-ended)
		}
}

func cells(overview report.Overview) string {
	var cells []string
	for _, check := range overview.Checks {
		cell := fmt.Sprint(check.State, " ", check.Summary)
		if !check.Stale.IsZero() {
			cell += " (stale)"
		}
		cells = append(cells, cell)
	}
	return strings.Join(cells, "; ")
}

func (w *world) overview(texts ...string) report.Overview {
	w.t.Helper()
	overview, err := w.session().Overview(w.t.Context(), "")
	w.check(err)
	w.expectText(cells(overview), texts...)
	return overview
}

func TestOverviewTellsEachFaultInItsOwnCheck(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.overview("warning bare; disabled none; warning ", " steps; disabled none; disabled none")
		for _, call := range w.host("s1").Calls() {
			if !strings.Contains(call, "observe") && call != "fetch-get" {
				w.t.Errorf("the overview ran %s", call)
			}
		}
		w.apply()
		if !w.overview("ok 2/2; ok "+version+"; ok none; ok 36", " days; ok done").Healthy() {
			w.t.Error("a settled cluster is not healthy")
		}

		w.write("inventory/dev/group_vars/all.yaml", "k3s_version: v1.34.1+k3s1\nnode_sysctls: {vm.max_map_count: 262144}\n")
		w.host("a1").SetDown(true)
		o := w.overview("error 1/2; warning "+version+"; warning ", "; ok 36")
		w.expectFinding(o.Checks[0].Findings, report.Error, "node", "a1: Unreachable", "k3deck demo node show dev a1")
		w.expectFinding(o.Checks[1].Findings, report.Warning, "version-drift", "k3s_version is v1.34.1")
		w.expectFinding(o.Checks[2].Findings, report.Warning, "pending", "in prepare", "k3deck demo plan dev")

		w.host("a1").SetDown(false)
		w.vars("")
		<-time.After(330 * 24 * time.Hour)
		w.expectFinding(w.overview("ok 2/2; ok ", "ok none; warning 3").Checks[3].Findings, report.Warning, "certificate", "certs renew")

		w.vars("k3s_server_args: 7 '")
		w.expectFinding(w.overview("error broken; disabled unknown").Checks[0].Findings, report.Error, "inventory", "all.yaml:2")
		_, err := w.session().Overview(w.t.Context(), "prd")
		w.expectError(err, "prd", "dev")
	})
}

func TestOverviewOfNodesThatDifferAndOfAFailedRun(t *testing.T) {
	command := func(name string, _ ...string) string { return name }
	check := versionCheck(report.Status{Nodes: []report.NodeStatus{{Version: "v1.33.4+k3s1"}, {Version: "v1.34.1+k3s1"}, {Version: "v1.34.1+k3s1"}}}, command)
	if check.State != report.HealthWarning || check.Summary != "2 versions" || !strings.Contains(check.Findings[0].Message, "v1.34.1+k3s1 on 2 nodes") {
		t.Errorf("got %+v", check)
	}
	for operation, want := range map[string]report.Health{"upgrade": report.HealthWarning, "exec": report.HealthOK} {
		if check := new(Session).lastRunCheck(&report.RunSummary{Operation: operation, State: report.Failed}, nil); check.State != want {
			t.Errorf("a failed %s gives %+v", operation, check)
		}
	}
}

func TestOverviewIsSilentWhileNothingChangesAndKeepsStaleAnswers(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.apply()
		session := w.session()
		after, stop := following(w, func(ctx context.Context, update func(report.Overview)) error {
			return session.WatchOverview(ctx, "dev", update)
		})
		defer stop()
		o, _ := after(0)
		w.expectText(cells(o), "asking asking; asking asking; asking asking; asking asking; ok done")
		_, settled := after(time.Minute)
		if _, later := after(time.Hour); later != settled {
			w.t.Errorf("an idle hour made %d updates", later-settled)
		}
		w.host("s1").SetDown(true)
		o, _ = after(2 * time.Minute)
		w.expectText(cells(o), "error 0/1; ok "+version+" (stale); ok none (stale); ok 36", " days (stale)")
		w.host("s1").SetDown(false)
		o, _ = after(2 * time.Minute)
		w.expectText(cells(o), "ok 1/1; ok "+version+"; ok none; ok 36", " days; ")
	})
}

func TestOverviewPlansWithoutAskingOrWaitingForLaggingClusters(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.apply()
		w.vars("helm_releases:\n- name: web\n  chart: web\n  repository: https://charts.example.com\n  version: 1.0.0\n  values:\n    password: !vault |\n      $ANSIBLE_VAULT;1.1;AES256\n      " + lockedVault)
		w.options.Ask = func(context.Context, report.Question) (string, error) {
			w.t.Error("a question was asked")
			return "", nil
		}
		session := w.session()
		for range plansAtOnce {
			session.planTurns.lagging <- struct{}{}
		}
		o, err := session.Overview(w.t.Context(), "dev")
		w.check(err)
		w.expectFinding(o.Checks[2].Findings, report.Warning, "no-plan", "vault", "password")
	})
}

// lockedVault has the form of a vault, and no password opens it.
var lockedVault = fmt.Sprintf("%x", strings.Repeat("00", 32)+"\n"+strings.Repeat("00", 32)+"\n"+strings.Repeat("00", 16))

func (w *world) node(name string) report.NodeDetail {
	w.t.Helper()
	node, err := w.session().Node(w.t.Context(), "", name)
	w.check(err)
	return node
}

func outline(n report.NodeDetail) string {
	known := func(use report.Usage) bool {
		return use.Used != nil && use.Total != nil && 0 < *use.Used && *use.Used < *use.Total
	}
	return fmt.Sprintf("%s as %q, used %t by %q, pods %t, events %t, log %t, stale API %t host %t use %t", n.State, n.NodeName,
		known(n.CPU) && known(n.Memory) && known(n.Disk), n.UsageSource, len(n.Pods) > 0, len(n.Events) > 0, len(n.Log) > 0,
		!n.APIStale.IsZero(), !n.HostStale.IsZero(), !n.UsageStale.IsZero())
}

func TestNodeShowsWhatTheHostAndTheAPIEachKnow(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.expectFinding(w.node("a1").Findings, report.Warning, "not-installed", "k3deck demo apply dev")
		w.hostVars("a1", "k3s_config: {node-name: other}")
		w.apply()
		w.host("s1").Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 1, StartOn: "other", Pinned: true, MilliCPU: 250, Mebibytes: 64})
		<-time.After(time.Minute)
		n := w.node("a1")
		w.expectText(outline(n), `Ready as "other", used true by "kubelet", pods true, events true, log true, stale API false host false use false`)
		if pod := n.Pods[len(n.Pods)-1]; !n.Healthy() || pod.Name != "web-0" || pod.State != "Running" || pod.Memory.Used == nil || *n.CPU.Requested != 250 || *n.Memory.Requested != 64<<20 {
			w.t.Errorf("got %+v", n)
		}
		w.expectText(outline(w.node("other")), `Ready as "other", used true by "kubelet", pods true, events true, log false`)

		w.host("a1").EditNode(func(node *corev1.Node) { node.Status.Conditions[2].Status = corev1.ConditionTrue })
		if n = w.node("a1"); n.Healthy() {
			w.t.Error("a node under pressure is healthy")
		}
		w.expectFinding(n.Findings, report.Warning, "condition", "DiskPressure is True")

		w.fleet.SetAPIFault(func(r *http.Request) error {
			if strings.Contains(r.URL.Path, "/proxy/") {
				return apierrors.NewServiceUnavailable("no tunnel")
			}
			return nil
		})
		n = w.node("a1")
		w.expectText(outline(n), `used true by "host", pods true`)
		w.expectFinding(n.Findings, report.Note, "usage", "no tunnel")

		w.fleet.SetAPIFault(func(*http.Request) error { return errAPILost })
		n = w.node("a1")
		w.expectText(outline(n), `Running as "", used true by "host", pods false, events false, log true`)
		w.expectFinding(n.Findings, report.Error, "api", errAPILost.Error())

		w.fleet.SetAPIFault(nil)
		w.host("a1").SetDown(true)
		n = w.node("a1")
		w.expectText(outline(n), `Unreachable as "other", used false by "", pods true, events true, log false`)
		w.expectFinding(n.Findings, report.Note, "node-name", "the host's address")

		w.host("s1").SetDown(true)
		w.expectFinding(w.node("s1").Findings, report.Error, "api", "no other server answers")
		w.host("s1").SetDown(false)

		for _, name := range []string{"a9", "all,", "../x", ""} {
			_, err := w.session().Node(w.t.Context(), "", name)
			w.expectError(err, "dev has no node", "k3deck demo status dev")
		}
	})
}

func TestWatchNodeKeepsWhatWasLastSaid(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.apply()
		w.host("s1").Deploy(sim.Workload{Namespace: "shop", Name: "web", Replicas: 1})
		session := w.session()
		after, stop := following(w, func(ctx context.Context, update func(report.NodeDetail)) error {
			return session.WatchNode(ctx, "dev", "s1", update)
		})
		defer stop()
		expect := func(want string) int {
			w.t.Helper()
			n, updates := after(time.Minute)
			w.expectText(outline(n), want)
			return updates
		}
		const fresh = `Ready as "s1", used true by "kubelet", pods true, events true, log true, stale API false host false use false`
		if settled, later := expect(fresh), expect(fresh); later != settled {
			w.t.Errorf("an idle minute made %d updates", later-settled)
		}
		w.fleet.SetAPIFault(func(*http.Request) error { return errAPILost })
		expect(`Running as "s1", used true by "host", pods true, events true, log true, stale API true host false use false`)
		w.host("s1").SetDown(true)
		expect(`Unreachable as "s1", used true by "host", pods true, events true, log true, stale API true host true use true`)
		w.fleet.SetAPIFault(nil)
		w.host("s1").SetDown(false)
		expect(fresh)
	})
}

func TestOverviewAndNodeElsewhere(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		w.elsewhere("{path: admin.yaml, lock_namespace: default}", "name: front, chart: web, "+fromRepository)
		w.overview("ok 1/1; ok " + version + "; warning 1 step; disabled no hosts")
		w.apply()
		w.expectText(outline(w.node("s1")), `Ready as "s1", used true by "kubelet", pods true, events true, log false`)
		w.fleet.SetAPIFault(func(*http.Request) error { return errAPILost })
		w.overview("error no API; disabled unknown; disabled unknown")
	})
}
