package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	next  = "v1.34.3+k3s1"
	patch = "v1.33.10+k3s1"
)

var (
	web = sim.Workload{Namespace: "shop", Name: "web", Replicas: 3, MinAvailable: 2}
	db  = sim.Workload{Namespace: "shop", Name: "db", Replicas: 1, MinAvailable: 1, StartOn: "a1"}
)

// running installs the cluster in no time, and gives it workloads.
func (w *world) running(workloads ...sim.Workload) {
	w.t.Helper()
	w.fleet.SetSpeed(0)
	w.check(w.run(w.plan(ApplyRequest{})))
	for _, workload := range workloads {
		w.host("s1").Deploy(workload)
	}
	w.fleet.SetSpeed(1)
}

func (w *world) planned(plan *Plan, err error) *Plan {
	w.t.Helper()
	w.check(err)
	w.record(plan.Report())
	return plan
}

func (w *world) planUpgrade(request UpgradeRequest) *Plan {
	w.t.Helper()
	return w.planned(w.session().PlanUpgrade(w.t.Context(), request))
}

// expectNodes takes each node's version, with a ! if it is cordoned. All must be healthy.
func (w *world) expectNodes(want ...string) {
	w.t.Helper()
	<-time.After(10 * time.Second)
	var got []string
	for _, n := range w.status().Nodes {
		got = append(got, n.Version+map[bool]string{true: "!"}[n.Cordoned]+map[bool]string{false: " " + n.State}[n.Healthy()])
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the nodes are %q, want %q", got, want)
	}
}

// attend runs the plan with somebody watching, who gets each event.
func (w *world) attend(plan func() *Plan, watch func(*Run, report.Event)) error {
	w.options.Ask = func(context.Context, report.Question) (string, error) { return "", errors.New("unused") }
	defer func() { w.options.Ask = nil }()
	run, err := plan().Start(w.t.Context(), "dev")
	w.check(err)
	for seen, events := 0, run.Next(w.t.Context(), 0); len(events) > 0; events = run.Next(w.t.Context(), seen) {
		seen += len(events)
		w.record(events)
		for _, event := range events {
			watch(run, event)
		}
	}
	return run.Wait()
}

func answering(w *world, choice string) func(*Run, report.Event) {
	return func(run *Run, event report.Event) {
		if event.State == report.Asked {
			w.check(run.Answer(event.Question.ID, choice))
		}
	}
}

func TestUpgrade(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.running(web)
		plan := w.planUpgrade(UpgradeRequest{To: "latest"})
		var ids []string
		for _, step := range plan.Report().Steps[:10] {
			ids = append(ids, strings.NewReplacer("upgrade/", "", next+"/", "").Replace(step.ID))
		}
		w.expectText(strings.Join(ids, " "), "s1/stage a1/stage a2/stage s1/snapshot s1/cordon s1/drain s1/swap s1/uncordon s1/settle a1/cordon")
		w.expectFinding(plan.Report().Findings, report.Note, "api-downtime", "s1")
		w.check(w.run(plan))
		w.expectNodes(next, next, next)
		if pods := w.host("s1").Pods(); len(pods) != 3 || pods["shop/web-0"] != "" || len(w.fleet.Bypassed()) > 0 {
			t.Errorf("the pods are %v, and %v were deleted", pods, w.fleet.Bypassed())
		}
		w.expectSteps(w.planUpgrade(UpgradeRequest{To: next}))
		w.expectBlocked(w.planUpgrade(UpgradeRequest{}), "downgrade", version, "snapshot restore")
	})
}

func TestRoute(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		w.vars("k3s_version: v1.31.9+k3s1")
		w.running(web)
		w.check(w.run(w.planUpgrade(UpgradeRequest{To: "v1.32", Limit: "masters"})))
		w.expectBlocked(w.planUpgrade(UpgradeRequest{To: next, Limit: "a1"}), "skew", "no agent may be newer")
		w.expectBlocked(w.planUpgrade(UpgradeRequest{To: next, Limit: "s1"}), "skew", "one minor at most")

		plan := w.planUpgrade(UpgradeRequest{To: next})
		w.expectText(fmt.Sprint(plan.Report().Route), "[{v1.32.9+k3s1 [a1] agents that lag", "{"+patch+" [s1 s2 s3 a1] etcd must run 3.5.26", "{"+next+" [s1 s2 s3 a1]  }]")
		w.check(w.run(plan))
		w.expectNodes(next, next, next, next)
		list, err := w.session().Snapshots(w.t.Context(), "")
		if w.check(err); len(list.Snapshots) != 3 || list.Snapshots[0].Version != patch {
			t.Errorf("want a snapshot before each hop of the servers, got %+v", list.Snapshots)
		}
	})
}

func TestUpgradeRefusesBeforeAnythingIsStopped(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running(web)
		w.expectBlocked(w.planUpgrade(UpgradeRequest{To: "v1.34.99+k3s1"}), "release", "there is no k3s v1.34.99")
		w.host("a1").SetHardware(func(h *sim.Hardware) { h.FreeMiB = 200 })
		w.expectBlocked(w.planUpgrade(UpgradeRequest{To: next}), "disk", "200 MiB")
		w.host("a1").SetHardware(func(h *sim.Hardware) { h.FreeMiB = 9000 })
		w.fleet.CorruptMirror(true)
		w.expectError(w.run(w.planUpgrade(UpgradeRequest{To: next})), "wrong checksum")
		for _, bad := range []UpgradeRequest{{To: "1.34"}, {Rolling: Rolling{Batch: "0%"}}, {Rolling: Rolling{SkipNodes: []string{"nobody"}}}} {
			_, err := w.session().PlanUpgrade(w.t.Context(), bad)
			w.expectError(err)
		}
		w.expectStarts("s1=1 a1=1")
		w.expectText(fmt.Sprint(w.host("s1").Pods()), "web-0", "web-1", "web-2")
	})
}

func TestForesight(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running(db, sim.Workload{Namespace: "a", Name: "bare", Replicas: 1, Unmanaged: true},
			sim.Workload{Namespace: "a", Name: "cache", Replicas: 2, EmptyDir: true},
			sim.Workload{Namespace: "a", Name: "gpu", Replicas: 1, StartOn: "a1", Pinned: true})
		request := UpgradeRequest{To: next}
		plan := w.planUpgrade(request)
		findings := plan.Report().Findings
		w.expectBlocked(plan, "unmanaged-pod", "a/bare-0")
		w.expectBlocked(plan, "emptydir", "a/cache")
		w.expectFinding(findings, report.Warning, "budget", "a1", "shop/db will block the eviction of shop/db-0", "never allows")
		w.expectFinding(findings, report.Warning, "no-room", "a/gpu-0", "selector")
		w.expectFinding(findings, report.Warning, "single-replica", "shop/db-0")
		for _, f := range findings {
			if slices.Contains([]string{"unmanaged-pod", "emptydir", "budget"}, f.ID) {
				request.Choose(f.Choices[0].ID)
			}
		}
		request.Limit = "s1"
		w.check(w.run(w.planUpgrade(request)))
		request.Limit = ""
		w.check(w.run(w.planUpgrade(request)))
		w.expectNodes(next, next)
		if !slices.Equal(w.fleet.Bypassed(), []string{"shop/db-0"}) {
			t.Errorf("deleted: %v", w.fleet.Bypassed())
		}
	})
}

func TestBlockedDrain(t *testing.T) {
	request := UpgradeRequest{To: next, Rolling: Rolling{DrainTimeout: time.Minute}}
	for choice, want := range map[string][]string{"": {next, version, version}, "stop": {next, version, version}, "skip": {next, version, next}, "bypass": {next, next, next}} {
		inWorld(t, "s1 a1 a2", func(w *world) {
			w.running(web, db)
			var err error
			if choice == "" {
				err = w.run(w.planUpgrade(request))
				w.expectError(err, "a1: the drain did not finish", "shop/db-0 (held by the budget shop/db", "s1: "+next+", Ready", "a1: "+version,
					"to go on: k3deck demo upgrade dev --to "+next, "to go back: k3deck demo snapshot restore dev 2000")
			} else {
				err = w.attend(func() *Plan { return w.planUpgrade(request) }, answering(w, choice))
			}
			if w.expectNodes(want...); (err == nil) != (choice == "bypass") || len(w.fleet.Bypassed()) > 0 != (choice == "bypass") {
				t.Errorf("%q: %v, and %v were deleted", choice, err, w.fleet.Bypassed())
			}
		})
	}
}

func TestSkippedAgentStaysOutOfLaterHops(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.running(db)
		err := w.attend(func() *Plan { return w.planUpgrade(UpgradeRequest{To: "v1.35"}) }, answering(w, "skip"))
		w.expectError(err, "stopped on request", "a1 was skipped")
		w.expectNodes("v1.35.0+k3s1", version, "v1.35.0+k3s1")
	})
}

func TestSkippedServerKeepsTheAgentsBack(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		blocker := db
		blocker.StartOn = "s1"
		w.running(blocker)
		err := w.attend(func() *Plan { return w.planUpgrade(UpgradeRequest{To: patch, WriteVersion: true}) }, answering(w, "skip"))
		w.expectText(w.read("inventory/dev/group_vars/all.yaml"), version)
		w.expectError(err, "a1: it cannot go to "+patch+" while s1 is at "+version, "s1 was skipped")
		w.expectNodes(version, version)
	})
}

func TestOnlyOurCordonsAreLifted(t *testing.T) {
	inWorld(t, "s1 a1 a2 a3", func(w *world) {
		w.running(web)
		w.host("a1").EditNode(func(node *corev1.Node) { node.Spec.Unschedulable = true })
		w.check(w.run(w.planNodes(NodeRequest{Verb: Cordon, Pattern: "a2"})))
		w.check(w.run(w.planUpgrade(UpgradeRequest{To: next, Rolling: Rolling{Batch: "67%"}})))
		w.expectSteps(w.plan(ApplyRequest{}))
		w.expectNodes(next, next+"!", next+"!", next)

		request := NodeRequest{Verb: Uncordon, Pattern: "all"}
		w.expectBlocked(w.planNodes(request), "foreign-cordon", "a1")
		request.Choose("lift-other-cordons")
		w.check(w.run(w.planNodes(request)))
		w.expectNodes(next, next, next, next)
	})
}

func TestBadBinary(t *testing.T) {
	for to, want := range map[string]string{sim.BadPatch: "back on " + version, sim.BadBeforeData: "back on " + version, sim.BadAfterData: "only a restore"} {
		inWorld(t, "s1 a1", func(w *world) {
			w.running(web)
			w.expectError(w.run(w.planUpgrade(UpgradeRequest{To: to})), "s1: k3s "+to+" did not come up", want, "to go back")
			if to == sim.BadAfterData {
				w.expectBlocked(w.planUpgrade(UpgradeRequest{To: next}), "api", "snapshot restore")
				w.check(w.run(w.planRestore(RestoreRequest{})))
			}
			w.expectNodes(version, version)
		})
	}
}

func TestAgentGoesBackByItself(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running(web)
		w.check(w.run(w.planUpgrade(UpgradeRequest{To: next, Limit: "s1"})))
		w.expectError(w.run(w.planUpgrade(UpgradeRequest{To: sim.BadAfterData, Limit: "a1"})), "a1: k3s "+sim.BadAfterData+" did not come up", "back on "+version)
		w.expectNodes(next, version)
	})
}

func TestPauseAndStop(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.running(web)
		err := w.attend(func() *Plan { return w.planUpgrade(UpgradeRequest{To: next}) }, func(run *Run, event report.Event) {
			switch step := event.Step[strings.LastIndex(event.Step, "/")+1:]; {
			case event.State != report.Running:
			case event.Node == "s1" && step == "cordon":
				run.Pause()
				<-time.After(time.Hour)
				w.expectNodes(next, version, version)
				w.expectError(w.run(w.planNodes(NodeRequest{Verb: Restart, Pattern: "a2"})), "(upgrade) has held")
				run.Resume()
			case event.Node == "a1" && step == "cordon":
				run.Stop()
			}
		})
		w.expectError(err, "stopped on request", "a2: "+version)
		w.expectNodes(next, next, version)
	})
}

// A cancel at the start and at the end of every step stands for a k3deck that is killed there.
func TestUpgradeInterruptedAfterEveryStepConverges(t *testing.T) {
	for _, hosts := range []string{"s1 a1 a2", "s1 s2 s3"} {
		t.Run(hosts, func(t *testing.T) {
			t.Parallel()
			for cutAt, finished := 1, false; !finished && !t.Failed(); cutAt++ {
				inWorld(t, hosts, func(w *world) {
					w.vars("k3s_version: " + patch)
					w.running(web)
					w.fleet.SetSpeed(4)
					edges := 0
					plan := func() *Plan { return w.planUpgrade(UpgradeRequest{To: next}) }
					finished = nil == w.attend(plan, func(run *Run, event report.Event) {
						if event.Step != "" && (event.State == report.Running || event.State == report.Done || event.State == report.Waiting && strings.HasSuffix(event.Step, "swap")) {
							if edges++; edges == cutAt {
								run.Cancel()
							}
						}
					}) && edges < cutAt
					<-time.After(time.Minute)
					if err := w.run(plan()); err != nil {
						t.Fatalf("after a cut at %d: %v", cutAt, err)
					}
					w.expectNodes(next, next, next)
					if len(w.fleet.Bypassed()) > 0 {
						t.Errorf("after a cut at %d, a budget was bypassed", cutAt)
					}
				})
			}
		})
	}
}

func TestRebootInTheMiddleOfASwap(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running(web)
		rebooted := false
		plan := func() *Plan { return w.planUpgrade(UpgradeRequest{To: next}) }
		w.expectError(w.attend(plan, func(_ *Run, event report.Event) {
			if event.Node == "a1" && event.State == report.Waiting && strings.HasSuffix(event.Step, "swap") && !rebooted {
				rebooted = true
				w.host("a1").PowerCycle()
			}
		}), "a1: the change ended without a result")
		<-time.After(time.Minute)
		w.check(w.run(plan()))
		w.expectNodes(next, next)
	})
}

func TestResumedUpgradeDoesNotPassANodeThatIsDown(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.running(web)
		plan := func() *Plan { return w.planUpgrade(UpgradeRequest{To: next}) }
		w.expectError(w.attend(plan, func(run *Run, event report.Event) {
			if event.Node == "a1" && event.State == report.Waiting && strings.HasSuffix(event.Step, "swap") {
				run.Cancel()
			}
		}), "a1 was left at: Swap")
		<-time.After(time.Minute)
		w.host("a1").StopK3s()
		w.expectBlocked(plan(), "unhealthy", "a1")
		w.apply()
		w.expectNodes(next, next, version)
	})
}

func TestSwapIsFollowedThoughItsStartWasNotAnswered(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running(web)
		w.fleet.SetFault(func(_, script string, ran bool) error {
			return map[bool]error{true: errors.New("connection lost")}[script == "k3s-change" && ran]
		})
		w.check(w.run(w.planUpgrade(UpgradeRequest{To: next})))
		w.expectNodes(next, next)
	})
}

func TestBatchIsOfferedAndKept(t *testing.T) {
	inWorld(t, "s1 a1 a2 a3 a4 a5 a6 a7 a8", func(w *world) {
		w.running(web)
		request := UpgradeRequest{To: next}
		w.expectFinding(w.planUpgrade(request).Report().Findings, report.Note, "batch", "one at a time")
		request.Choose("batch=25%")
		cordoned, most := 0, 0
		w.check(w.attend(func() *Plan { return w.planUpgrade(request) }, func(_ *Run, event report.Event) {
			if event.State == report.Done {
				cordoned += map[string]int{"cordon": 1, "uncordon": -1}[event.Step[strings.LastIndex(event.Step, "/")+1:]]
				most = max(most, cordoned)
			}
		}))
		if most != 2 {
			t.Errorf("%d nodes were cordoned at once, want 2", most)
		}
	})
}

func TestExternalDatastoreNeedsAnAcknowledgedBackup(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.vars("k3s_config: {datastore-endpoint: 'postgres://k3s:hidden@db/k3s'}")
		w.running()
		request := UpgradeRequest{To: sim.BadBeforeData}
		w.expectBlocked(w.planUpgrade(request), "external-datastore", "server/token")
		request.Choose("datastore-backed-up")
		plan := w.planUpgrade(request)
		w.expectSteps(plan, "upgrade/s1/"+request.To+"/stage", "upgrade/s1/"+request.To+"/swap")
		w.expectFinding(plan.Report().Findings, report.Warning, "single-node", "downtime")
		// Nothing on the node shows whether the new minor has opened such a datastore.
		w.expectError(w.run(plan), "only a restore", "s1: "+request.To)
	})
}

func TestWriteVersion(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.running()
		const own = "# ours\r\nk3s_version:   '" + version + "'  # was " + version + "\r\n"
		w.write("inventory/dev/group_vars/all.yaml", own)
		w.expectFinding(w.planUpgrade(UpgradeRequest{To: patch}).Report().Findings, report.Note, "inventory-version", "all.yaml:2")
		w.check(w.run(w.planUpgrade(UpgradeRequest{To: patch, WriteVersion: true})))
		if got := w.read("inventory/dev/group_vars/all.yaml"); got != strings.Replace(own, version, patch, 1) {
			t.Errorf("the file is now %q", got)
		}

		w.write("inventory/dev/group_vars/all.yaml", "")
		w.write("inventory/test/hosts.yaml", "masters: {hosts: {other: }}")
		w.write("group_vars/all.yaml", "k3s_version: "+patch+"\n")
		w.write("group_vars/dev.yml", "a: b")
		w.check(w.run(w.planUpgrade(UpgradeRequest{Cluster: "dev", To: next, WriteVersion: true})))
		if got := w.read("group_vars/all.yaml") + w.read("group_vars/dev.yml"); got != "k3s_version: "+patch+"\na: b\nk3s_version: "+next+"\n" {
			t.Errorf("the files are now %q", got)
		}
	})
}
