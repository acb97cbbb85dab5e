package ops

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

func (w *world) planNodes(request NodeRequest) *Plan {
	w.t.Helper()
	return w.planned(w.session().PlanNodes(w.t.Context(), request))
}

func (w *world) planRestore(request RestoreRequest) *Plan {
	w.t.Helper()
	return w.planned(w.session().PlanRestore(w.t.Context(), request))
}

func (w *world) save(request SnapshotRequest) {
	w.t.Helper()
	w.check(w.run(w.planned(w.session().PlanSnapshot(w.t.Context(), request))))
}

func TestDrainKeepsItsCordon(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.running(web)
		w.check(w.run(w.planNodes(NodeRequest{Verb: Drain, Pattern: "workers"})))
		if pods := fmt.Sprint(w.host("s1").Pods()); strings.Count(pods, ":s1") != 3 {
			t.Errorf("the pods are %s", pods)
		}
		w.apply()
		w.expectNodes(version, version+"!", version+"!")
	})
}

func TestRestartAndReboot(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		w.running(web)
		w.check(w.run(w.planNodes(NodeRequest{Verb: Restart, Pattern: "all"})))
		w.expectStarts("s1=2 s2=2 s3=2 a1=2")

		w.expectError(w.run(w.planNodes(NodeRequest{Verb: Reboot, Pattern: "all", Exec: "false"})), "s1: exit status 1")
		w.check(w.run(w.planNodes(NodeRequest{Verb: Reboot, Pattern: "all", Exec: "echo patched"})))
		w.expectNodes(version, version, version, version)
		if w.host("s1").Boots() != 1 || w.host("a1").Boots() != 1 {
			t.Error("a host was not rebooted exactly once")
		}

		w.host("s3").StopK3s()
		w.expectBlocked(w.planNodes(NodeRequest{Verb: Reboot, Pattern: "s1"}), "quorum", "s3")
		w.host("s2").StopK3s()
		w.check(w.run(w.planNodes(NodeRequest{Verb: Restart, Pattern: "s2,s3"})))
		w.expectNodes(version, version, version, version)
	})
}

func TestLongRebootOfTheOnlyServerKeepsTheLock(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running()
		w.host("s1").SetHardware(func(h *sim.Hardware) { h.BootTime = 5 * time.Minute })
		w.check(w.run(w.planNodes(NodeRequest{Verb: Reboot, Pattern: "all"})))
		w.expectNodes(version, version)
	})
}

func TestRemove(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1 a2 a3", func(w *world) {
		w.running(web)
		w.expectBlocked(w.planNodes(NodeRequest{Verb: Remove, Pattern: "masters"}), "last-server", "destroy")
		w.check(w.run(w.planNodes(NodeRequest{Verb: Remove, Pattern: "a1"})))

		w.hosts("s1 s2 s3 a3")
		w.expectBlocked(w.planNodes(NodeRequest{Verb: Remove, Pattern: "a2"}), "still-running", "a2")
		w.expectBlocked(w.planNodes(NodeRequest{Verb: Remove, Pattern: "a9"}), "no-node", "a9")
		w.host("a2").SetDown(true)
		w.host("s1").SetDown(true)
		w.check(w.run(w.planNodes(NodeRequest{Verb: Remove, Pattern: "a2,s1"})))
		w.hosts("s2 s3 a3")
		if status := w.status(); !status.Healthy() || len(status.Findings) > 0 || len(w.fleet.Bypassed()) > 0 {
			t.Errorf("%+v", status)
		}
	})
}

func TestRebuildingTheFirstServer(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.running()
		w.host("s1").SetDown(true)
		w.hosts("s4 s2 s3") // the same name, on a bare machine
		w.host("s4").SetFile("/proc/sys/kernel/hostname", "s1\n")
		w.expectBlocked(w.plan(ApplyRequest{}), "stale-node", "k3deck node remove dev s4")
		w.check(w.run(w.planNodes(NodeRequest{Verb: Remove, Pattern: "s4"})))
		w.apply()
		if w.expectNodes(version, version, version); w.fleet.Clusters() != 1 {
			t.Error("another cluster was founded")
		}
	})
}

func TestRestoreBringsBackDataAndVersion(t *testing.T) {
	for _, hosts := range []string{"s1 a1 a2", "s2 s1 s3"} {
		inWorld(t, hosts, func(w *world) {
			w.running(web)
			w.hosts(strings.Replace(hosts, "s2 s1", "s1 s2", 1)) // the snapshot is not on the founder
			w.save(SnapshotRequest{Name: "before", Copy: true})
			w.check(w.run(w.planUpgrade(UpgradeRequest{To: next})))
			w.host("s1").Deploy(sim.Workload{Namespace: "later", Name: "app", Replicas: 1})

			plan := w.planRestore(RestoreRequest{File: ".snapshots/dev/before.tar"})
			w.expectFinding(plan.Report().Findings, report.Warning, "volumes", "not restored")
			w.check(w.run(plan))
			w.expectNodes(version, version, version)
			if pods := fmt.Sprint(w.host("s1").Pods()); !strings.Contains(pods, "shop/web") || strings.Contains(pods, "later/") {
				t.Errorf("the pods are %s", pods)
			}
			w.expectText(fmt.Sprint(w.host("s1").Files()), "/server/db-before-")
			w.expectSteps(w.plan(ApplyRequest{}))
		})
	}
}

func TestRestoreRefusesBeforeAnythingIsStopped(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.running()
		w.expectBlocked(w.planRestore(RestoreRequest{}), "snapshot", "snapshot list")
		w.save(SnapshotRequest{Name: "one", OutputFile: "one.tar"})
		w.expectBlocked(w.planned(w.session().PlanSnapshot(w.t.Context(), SnapshotRequest{Name: "../x"})), "snapshot", "cannot be")
		w.host("s1").SetFile("/var/lib/k3deck/snapshots/one/db.tar", "rotten")
		w.expectBlocked(w.planRestore(RestoreRequest{Name: "one"}), "snapshot", "damaged")
		w.write("cut.tar", w.read("one.tar")[:2600])
		w.expectBlocked(w.planRestore(RestoreRequest{File: "cut.tar"}), "snapshot", "damaged")
		w.expectStarts("s1=2")

		w.hosts("s2")
		w.apply()
		w.expectBlocked(w.planRestore(RestoreRequest{File: "one.tar"}), "snapshot", "another cluster's")
	})
}

func TestRestoreNeitherSplitsTheClusterNorReplacesASnapshot(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.running()
		w.save(SnapshotRequest{Name: "old", OutputFile: "good.tar"})
		w.host("s1").Deploy(web)
		w.save(SnapshotRequest{Name: "good"})
		w.check(w.run(w.planRestore(RestoreRequest{File: "good.tar"})))
		w.expectText(w.host("s1").File("/var/lib/k3deck/snapshots/good/etcd"), "web")

		w.host("s2").SetDown(true)
		w.host("s3").SetDown(true)
		w.expectBlocked(w.planRestore(RestoreRequest{SkipUnreachable: true}), "stale-server", "split in two")
	})
}

func TestInterruptedRestoreKeepsOtherRunsOffAndIsFinished(t *testing.T) {
	for cutAt, finished := 1, false; !finished && !t.Failed(); cutAt++ {
		inWorld(t, "s1 s2 s3", func(w *world) {
			w.running(web)
			w.save(SnapshotRequest{})
			w.fleet.SetSpeed(4)
			steps, plan := 0, func() *Plan { return w.planRestore(RestoreRequest{}) }
			finished = nil == w.attend(plan, func(run *Run, event report.Event) {
				if event.Step != "" && event.State == report.Done {
					if steps++; steps == cutAt {
						run.Cancel()
					}
				}
			})
			<-time.After(time.Minute)
			if !finished {
				w.expectBlocked(w.plan(ApplyRequest{}), "half-restored", "snapshot restore dev")
				w.check(w.run(plan()))
			}
			w.expectNodes(version, version, version)
		})
	}
}

func TestCertificates(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.running()
		w.kubeconfig(KubeconfigRequest{})
		check := func() report.Certificates {
			certificates, err := w.session().Certificates(w.t.Context(), "")
			w.check(err)
			return certificates
		}
		if fresh := check(); len(fresh.Findings) > 0 || fresh.Certificates[len(fresh.Certificates)-1].File != ".kubeconfigs/dev.yaml" {
			t.Fatalf("%+v", fresh)
		}
		<-time.After(345*24*time.Hour + time.Hour)
		w.expectFinding(check().Findings, report.Warning, "certificate", "s1: agent/client-kubelet.crt expires in 20 days", "certs renew dev")
		w.expectFinding(w.status().Findings, report.Warning, "certificate", "20 days")

		w.check(w.run(w.planNodes(NodeRequest{Verb: RenewCertificates, Pattern: "all"})))
		w.expectFinding(check().Findings, report.Warning, "certificate", ".kubeconfigs/dev.yaml expires", "k3deck kubeconfig")
		if w.kubeconfig(KubeconfigRequest{}); len(check().Findings) > 0 {
			t.Errorf("%+v", check().Findings)
		}
	})
}
