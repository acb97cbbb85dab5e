package ops

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

func TestHostOfAnotherClusterBlocksEveryRun(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.apply()
		w.playbook("s9", "", "server")
		w.playbook("a2", "s9", "agent")
		w.hosts("s1 a2 a1")
		w.expectBlocked(w.plan(ApplyRequest{Limit: "a1"}), "foreign-host", "a2: it belongs to another cluster")
		w.expectBlocked(w.planDestroy(DestroyRequest{}), "foreign-host", "a2")
		w.expectText(w.status().Nodes[1].State, "Foreign")

		w.hosts("s9 s1") // a server each, and the order is no evidence
		w.expectBlocked(w.plan(ApplyRequest{}), "foreign-host", "different clusters")
		_, err := w.session().Kubeconfig(w.t.Context(), KubeconfigRequest{})
		w.expectError(err, "different clusters")
	})
}

func TestNeverASecondCluster(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1", func(w *world) {
		w.host("s3").SetDown(true)
		w.expectBlocked(w.plan(ApplyRequest{}), "unreachable", "s3")
		w.expectBlocked(w.plan(ApplyRequest{SkipUnreachable: true}), "founding", "s3 may have one")
		w.expectBlocked(w.plan(ApplyRequest{Limit: "s1"}), "unreachable", "s3")
		w.host("s3").SetDown(false)
		w.apply()

		w.hosts("s4 a1")
		w.expectBlocked(w.plan(ApplyRequest{}), "founding", "a1 once joined one")

		w.hosts("s4 s1 s2 s3 a1") // a bare host at the head of the list joins the others
		w.apply()
		if w.fleet.Clusters() != 1 {
			t.Errorf("%d clusters", w.fleet.Clusters())
		}
	})
}

func TestFoundingThatWasBegunIsNotBegunElsewhere(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.fleet.SetFault(func(_, script string, _ bool) error {
			return map[string]error{"k3s-service": errors.New("connection lost")}[script]
		})
		w.expectError(w.run(w.plan(ApplyRequest{})), "s1: connection lost")
		w.fleet.SetFault(nil)
		w.expectBlocked(w.plan(ApplyRequest{Limit: "s2,s3"}), "founding", "began to found the cluster on s1")
		w.hosts("s3 s2 s1")
		w.apply()
		w.expectText(w.runsWith("s1"), "--cluster-init")
	})
}

func TestDestroyGoesByWhatTheHostsAre(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		w.apply()
		w.hosts("s1 s2 s3>a")
		w.expectBlocked(w.planDestroy(DestroyRequest{Limit: "s3"}), "fixed-setting", "set up as a server")
		w.hosts("s1 s2")
		w.expectBlocked(w.planDestroy(DestroyRequest{}), "unlisted-server", "s3")
	})
}

func TestUnreachableAgentIsSkippedOnlyByChoice(t *testing.T) {
	inWorld(t, "s1 a1 a2", func(w *world) {
		w.host("a2").SetDown(true)
		request := ApplyRequest{}
		plan := w.plan(request)
		w.expectBlocked(plan, "unreachable", "a2", "did not answer")
		request.Choose(plan.Report().Findings[0].Choices[0].ID)
		w.check(w.run(w.plan(request)))
		if nodes := w.status().Nodes; !nodes[1].Healthy() || nodes[2].Reachable || nodes[2].Service != report.ServiceUnknown {
			t.Errorf("%+v", nodes)
		}
		w.expectSteps(w.plan(ApplyRequest{Limit: "a1"}))
	})
}

func TestRebuiltHostIsToldOfItsOldNode(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.apply()
		w.hosts("s1 a2")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "unlisted-node", "a1")
		w.host("a2").SetFile("/proc/sys/kernel/hostname", "a1\n")
		w.expectBlocked(w.plan(ApplyRequest{}), "stale-node", "k3deck node remove dev a2")
	})
}

func TestConsent(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.options.ReadOnly = true
		w.expectError(w.run(w.plan(ApplyRequest{})), "--readonly")
		w.options.ReadOnly = false
		w.hostVars("a1", "k3deck_readonly: true")
		w.expectError(w.run(w.plan(ApplyRequest{})), "k3deck_readonly")
		w.hostVars("a1", "")
		w.expectStarts("s1=0")

		plan := w.plan(ApplyRequest{})
		w.check(w.run(plan))
		w.expectError(w.run(plan), "started already")
		_, err := w.planDestroy(DestroyRequest{}).Start(w.t.Context(), "")
		w.expectError(err, "not the cluster's name")
	})
}

func TestSecondOperator(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		first, second := w.plan(ApplyRequest{}), w.plan(ApplyRequest{})
		run, err := first.Start(w.t.Context(), "")
		w.check(err)
		w.expectError(w.run(second), "(apply) has held the cluster's lock on s1")
		w.check(run.Wait())
		w.expectError(w.run(second), "changed since the plan was made")
		if w.fleet.Clusters() != 1 || w.host("s1").File("/run/k3deck/lock") != "" {
			t.Error("a second cluster was founded, or the lock was left")
		}
	})
}

func TestDestroyWithALimit(t *testing.T) {
	inWorld(t, "s1 s2 s3 a1 a2", func(w *world) {
		w.apply()
		w.expectBlocked(w.planDestroy(DestroyRequest{Limit: "masters"}), "last-server", "strand a1, a2")

		w.host("a1").SetFile("/var/lib/rancher/k3s/storage/pvc-1_shop_db", "rows")
		w.host("a1").SetFile("/proc/mounts", "nas:/export /var/lib/kubelet/pods/1/volumes/nfs nfs4 rw 0 0\n")
		plan := w.planDestroy(DestroyRequest{Limit: "a1"})
		w.expectText(strings.Join(plan.Report().Losses, "\n"), "a1: local volumes pvc-1_shop_db", "no drain")
		w.expectError(w.run(plan), "volumes/nfs is still mounted")
		w.host("a1").SetFile("/proc/mounts", "")
		w.check(w.run(w.planDestroy(DestroyRequest{Limit: "a1"})))

		w.host("s3").StopK3s()
		w.expectError(w.run(w.planDestroy(DestroyRequest{Limit: "s1"})), "would have no quorum")
		w.check(w.run(w.plan(ApplyRequest{Limit: "s3"})))
		w.check(w.run(w.planDestroy(DestroyRequest{Limit: "s1,s2"})))
		w.hosts("s3 a2")
		if status := w.status(); !status.Healthy() || len(status.Findings) > 0 {
			t.Errorf("%+v", status)
		}
	})
}

// interruptEverywhere cuts the connections at every remote call of a run in
// turn, before it or after it. Running again must finish the job.
func interruptEverywhere(t *testing.T, hosts string, setUp func(*world), plan func(*world) *Plan, check func(*world)) {
	for cutAt, finished := int64(1), false; !finished; cutAt++ {
		inWorld(t, hosts, func(w *world) {
			setUp(w)
			first := plan(w)
			var calls atomic.Int64
			w.fleet.SetFault(func(_, script string, ran bool) error {
				// Looking changes nothing, so there is no difference between before and after.
				if polling := script == "k3s-observe" && !ran; !polling && calls.Add(1) >= cutAt {
					return errors.New("connection lost")
				}
				return nil
			})
			finished = w.run(first) == nil && calls.Load() < cutAt
			w.fleet.SetFault(nil)
			<-time.After(time.Minute) // the lock expires
			if err := w.run(plan(w)); err != nil {
				t.Fatalf("after a cut at call %d: %v", cutAt, err)
			}
			w.expectSteps(plan(w))
			check(w)
		})
		if t.Failed() {
			t.Fatalf("the cut was at call %d", cutAt)
		}
	}
}

func TestInterruptedRunsAreFinishedByTheNext(t *testing.T) {
	apply := func(w *world) *Plan { return w.plan(ApplyRequest{}) }
	oneHealthyCluster := func(w *world) {
		<-time.After(5 * time.Second)
		if status := w.status(); !status.Healthy() || w.fleet.Clusters() != 1 {
			w.t.Errorf("%d clusters, and %+v", w.fleet.Clusters(), status)
		}
	}
	t.Run("install", func(t *testing.T) {
		t.Parallel()
		interruptEverywhere(t, "s1 s2 a1", func(w *world) { w.fleet.SetSpeed(8) }, apply, oneHealthyCluster)
	})
	t.Run("change", func(t *testing.T) {
		t.Parallel()
		interruptEverywhere(t, "s1 a1", func(w *world) {
			w.playbook("s1", "", "server --disable traefik")
			w.playbook("a1", "s1", "agent --node-label a=b")
			w.vars("k3s_config: {debug: true, node-label: [a=c]}")
			w.fleet.SetSpeed(8)
		}, apply, func(w *world) {
			oneHealthyCluster(w)
			w.expectText(w.runsWith("s1")+w.runsWith("a1"), "traefik", "debug", "a=c")
		})
	})
	t.Run("destroy one node", func(t *testing.T) {
		t.Parallel()
		interruptEverywhere(t, "s1 a1", (*world).apply, func(w *world) *Plan { return w.planDestroy(DestroyRequest{Limit: "a1"}) }, (*world).apply)
	})
	t.Run("destroy", func(t *testing.T) {
		t.Parallel()
		interruptEverywhere(t, "s1 a1", (*world).apply, func(w *world) *Plan { return w.planDestroy(DestroyRequest{}) }, func(w *world) {
			w.expectText(w.status().Nodes[0].State, "Not installed")
		})
	})
}

func TestStuckStartAsksBeforeGivingUp(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.options.Ask = func(context.Context, report.Question) (string, error) { return "", errors.New("unused") }
		w.hostVars("a1", "k3s_start_timeout: 30\nk3s_config: {server: 'https://192.0.2.99:6443'}")
		run, err := w.plan(ApplyRequest{}).Start(w.t.Context(), "")
		w.check(err)
		asked, seen := 0, 0
		for events := run.Next(w.t.Context(), 0); len(events) > 0; events = run.Next(w.t.Context(), seen) {
			seen += len(events)
			for _, event := range events {
				if event.State != report.Asked {
					continue
				}
				if asked++; asked == 1 { // the second goes unanswered
					w.check(run.Answer(event.Question.ID, "wait"))
				}
			}
		}
		w.expectError(run.Wait(), "a1: gave up after", "k3s-agent to start")
		w.expectText(fmt.Sprint(run.Next(w.t.Context(), 0)), "failed to get CA certs")
		if asked != 2 {
			t.Errorf("asked %d times", asked)
		}
		w.hostVars("a1", "")
		w.apply()
	})
}

func TestSecretsStayInside(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		w.playbook("s1", "", "server --token MARK-live --etcd-s3-secret-key MARK-unit --kube-apiserver-arg oidc-client-secret=MARK-arg")
		w.vars(`k3s_registries: {configs: {r.example.com: {auth: {username: u, password: MARK-registry}}}}
k3s_env: {HTTPS_PROXY: "http://u:MARK-proxy@proxy:3128", HTTP_PROXY: "u:MARK-bare@proxy:3128", AWS_SECRET_ACCESS_KEY: MARK-env}
k3s_release_url: https://u:MARK-url@mirror.example.com/download
k3s_config: {vpn-auth: "name=tailscale,joinKey=MARK-vpn", etcd-s3-secret-key: MARK-s3}`)
		w.apply()
		// A node's own log may repeat a secret.
		w.hostVars("a1", "k3s_agent_args: --kubelet-arg no-such-MARK-registry-"+base64.StdEncoding.EncodeToString([]byte("MARK-live")))
		w.expectError(w.run(w.plan(ApplyRequest{})), "a1")
		w.status()
		w.planDestroy(DestroyRequest{})
		journals, _ := filepath.Glob(filepath.Join(w.dir, "state/runs/*.jsonl"))
		for _, journal := range journals {
			data, err := os.ReadFile(journal)
			w.check(err)
			w.said.Write(data)
		}
		said := w.said.String()
		if i := max(strings.Index(said, "MARK"), strings.Index(said, "TUFSS")); i >= 0 || len(journals) != 2 {
			t.Errorf("%d journals; a secret shows in: %s", len(journals), said[max(0, i-100):i+30])
		}
		w.expectText(w.host("a1").File("/etc/rancher/k3s/registries.yaml"), "MARK-registry")
	})
}
