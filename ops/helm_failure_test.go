package ops

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/report"
)

var errAPILost = errors.New("the line is cut")

func TestHelmFailure(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		notReady := []string{"shop/front: ", "gave up after 20s", "Deployment shop/front", "pod front-", "ImagePullBackOff"}
		w.expectError(w.run(w.planList(front+missingImage+"atomic: true")), append(notReady, "uninstalled again")...)
		w.expectListed("shop/front not-installed inventory")
		w.expectObjects(false, "Deployment shop/front")

		w.expectError(w.run(w.planList(front+missingImage+"version: 1.0.0", stock)), append(notReady, "revision 1 is marked as failed")...)
		w.expectListed("shop/front failed inventory", "shop/stock not-installed inventory")
		w.expectText(w.detail("front").Error, notReady[1:]...)
		w.applyList(front)

		w.expectError(w.run(w.planList(front+missingImage+"version: 1.1.0, atomic: true, values: {message: new}")), append(notReady, "rolled back to revision 2")...)
		w.expectHistory("front", "4 deployed 1.0.0", "3 failed 1.1.0", "2 superseded 1.0.0", "1 superseded 1.0.0")
		w.expectMessage("hello")

		const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:crash'}]}}}}"
		w.expectError(w.run(w.planList(w.localChart(fmt.Sprintf(job, "hook, annotations: {helm.sh/hook: pre-install}"))+"atomic: true")), "default/own: ", "Job default/hook", "uninstalled again")
		w.expectFinding(w.planList("name: own, state: absent").Report().Findings, report.Note, "helm-leftovers", "Job hook (hook)")
		w.expectError(w.run(w.planList(w.localChart(fmt.Sprintf(job, "work"))+"wait_for_jobs: true")), "default/own: ", "Job default/work")
	})
}

func TestHelmHidesNoLossAfterAFailure(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk, namespace: default}}"
		own := w.localChart(claim, "{{ if .Values.extra }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}",
			"{{ if .Values.fail }}{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: 'post-install,pre-upgrade'}}, spec: {restartPolicy: Never, containers: [{name: a, image: 'a:crash'}]}}{{ end }}")
		w.create(claim)
		w.expectError(w.run(w.planList(own+"take_ownership: true, atomic: true, values: {fail: true}")), "not taken back", "PersistentVolumeClaim disk")
		w.expectObjects(true, "PersistentVolumeClaim default/disk")

		// The upgrade fails before it has changed anything, so the next one still has that to do.
		w.applyList(own + "values: {extra: true}")
		w.expectError(w.run(w.planList(own+"values: {fail: true}")), "Pod default/hook")
		w.expectText(w.plan(ApplyRequest{}).Report().Steps[0].Diff, "- ConfigMap extra", "+   fail: true")
		w.expectText(w.planList(own).Report().Steps[0].Diff, "- ConfigMap extra")
	})
}

func TestHelmNamesAKindThatIsMissing(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		own := w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: own}}", "{apiVersion: store.example.com/v1, kind: Shelf, metadata: {name: own}}")
		w.expectError(w.run(w.planList(own)), "Shelf", "the release is as it was")
		w.expectText(w.said.String(), "list the release that defines that kind first")
		w.applyList(stock, own)
		w.check(w.admin.Dynamic().Resource(resourceOf("apiextensions.k8s.io/v1", "CustomResourceDefinition")).Delete(w.t.Context(), "shelves.store.example.com", metav1.DeleteOptions{}))
		w.expectError(w.run(w.planList(own+"state: absent")), "Shelf", "put that CRD back", "the release stays")
		w.expectHistory("own", "1 failed 0.1.0")
	})
}

func TestHelmAsksBeforeAChangeThatThePlanCouldNotShow(t *testing.T) {
	for _, attended := range []bool{false, true} {
		inHelmWorld(t, func(w helmWorld) {
			own := w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.name }}, namespace: shop}}")
			w.applyList(front, own+"values: {name: own}")
			plan := func() *Plan { return w.planList(own+"values: {name: front}", front+"state: absent") }
			w.expectSteps(plan(), "helm/shop/front/uninstall", "helm/default/own/plan")
			if attended {
				w.check(w.attend(plan, answering(w.world, "go-on")))
			} else {
				w.expectError(w.run(plan()), "plan again")
			}
			w.expectObjects(attended, "ConfigMap shop/front")
		})
	}
}

func TestHelmCancel(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		cancel := func(plan func() *Plan) {
			w.expectError(w.attend(plan, func(run *Run, event report.Event) {
				if event.State == report.Waiting {
					run.Cancel()
				}
			}), "shop/front was left at")
		}
		apply := func() *Plan { return w.planList(front + missingImage + "atomic: true") }
		cancel(apply)
		w.expectHistory("front", "1 failed 2.0.0")
		w.applyList(front)
		cancel(apply)
		cancel(func() *Plan {
			return w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "front", Revision: 1}))
		})
		w.expectHistory("front", "4 failed 2.0.0", "3 failed 2.0.0", "2 deployed 2.0.0", "1 superseded 2.0.0")
		w.applyList(front)
	})
}

// Each request about the release fails in turn, as does all for some seconds after it.
func TestHelmOutlastsALostAPI(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		own := w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {revision: '{{ .Values.n }}'}}")
		for n, struck := int32(1), true; struck; n++ {
			struck = false
			for _, c := range []struct {
				keys   string
				exists bool
			}{{"set: {n: 1}", true}, {"set: {n: 2}", true}, {"state: absent", false}} {
				plan := w.planList(own + c.keys)
				var requests atomic.Int32
				var down atomic.Bool
				w.fleet.SetAPIFault(func(r *http.Request) error {
					if strings.Contains(r.URL.String(), "own") && requests.Add(1) == n {
						if down.Store(true); n%2 == 0 {
							time.AfterFunc(5*time.Second, func() { down.Store(false) })
						} else {
							defer down.Store(false)
						}
					}
					if down.Load() {
						return errAPILost
					}
					return nil
				})
				err := w.run(plan)
				w.fleet.SetAPIFault(nil)
				struck = struck || requests.Load() >= n
				if err != nil {
					plan = w.plan(ApplyRequest{})
					if findings := fmt.Sprint(plan.Report().Findings); strings.Contains(findings, "helm-pending") {
						t.Fatalf("%s, request %d: after %v, the plan has %s", c.keys, n, err, findings)
					}
					w.check(w.run(plan))
				}
				if w.expectSteps(w.plan(ApplyRequest{})); (w.object("ConfigMap default/own") != nil) != c.exists {
					t.Fatalf("%s, request %d: after %v, the ConfigMap is %v", c.keys, n, err, w.object("ConfigMap default/own"))
				}
			}
		}
	})
}

func TestHelmMendsWhatItLeftPending(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		for _, c := range [][2]string{{"1.0.0", "pending-install"}, {"1.1.0", "pending-upgrade"}} {
			plan := w.planList(front + "timeout: 20, version: " + c[0])
			var down atomic.Bool
			w.fleet.SetAPIFault(func(r *http.Request) error {
				if down.Load() {
					return errAPILost
				}
				down.Store(r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "deployments"))
				return nil
			})
			w.expectError(w.run(plan), "shop/front: ", errAPILost.Error(), "may be left pending")
			w.fleet.SetAPIFault(nil)
			w.expectListed("shop/front " + c[1] + " inventory")
			w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "helm-pending", "shop/front", c[1])
			w.apply()
		}
		w.expectHistory("front", "4 deployed 1.1.0", "3 failed 1.1.0", "2 superseded 1.0.0", "1 superseded 1.0.0")
	})
}

func TestHelmWaitsForAnotherProgramsOperation(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.applyList(front + "version: 1.0.0")

		// helm takes the next revision just before k3deck does. It copies the labels of the last.
		plan := w.planList(front + "version: 1.1.0, atomic: true")
		var raced atomic.Bool
		w.fleet.SetAPIFault(func(r *http.Request) error {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") && !raced.Swap(true) {
				w.storeRevision("shop", "front", 2, "pending-upgrade", "k3deck.io/revision.v1: '1'\nk3deck.io/lock.v1: servers")
			}
			return nil
		})
		w.expectError(w.run(plan), "another program")
		w.expectHistory("front", "2 pending-upgrade 0.1.0", "1 deployed 1.0.0")
		w.expectText(w.detail("front").Error, "begun and not ended")

		w.expectBlocked(w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "front"})), "helm-pending")
		plan = w.plan(ApplyRequest{})
		w.expectBlocked(plan, "helm-pending", "shop/front", "revision 2 has been pending-upgrade for")
		choice := plan.Report().Findings[0].Choices[0].ID
		var rollback RollbackRequest
		rollback.Release = "front"
		rollback.Choose(choice)
		w.expectSteps(w.planned(w.session().PlanRollback(w.t.Context(), rollback)), "helm/shop/front/rollback")
		var request ApplyRequest
		request.Choose(choice)
		w.check(w.run(w.plan(request)))
		w.expectHistory("front", "3 deployed 1.1.0", "2 failed 0.1.0", "1 superseded 1.0.0")

		for _, state := range []string{"pending-install", "uninstalling", "uninstalled"} {
			for i, keys := range []string{"chart: web, " + fromRepository, "state: absent"} {
				name := fmt.Sprint(state, i)
				w.storeRevision("default", name, 1, state, "")
				w.list("name: " + name + ", " + keys)
				w.check(w.run(w.plan(ApplyRequest{RecoverReleases: []string{"default/" + name}})))
				w.expectSteps(w.plan(ApplyRequest{}))
				w.expectObjects(i == 0, "Deployment default/"+name, "Secret default/sh.helm.release.v1."+name+".v1")
			}
		}

		w.create("{apiVersion: v1, kind: Secret, metadata: {name: torn, namespace: shop, labels: {owner: helm, name: front, version: '4', status: deployed}}}")
		w.expectBlocked(w.planList(front), "helm-release", "shop/front: its Secret torn cannot be read")
	})
}

func TestHelmLeftovers(t *testing.T) {
	left := []string{"CustomResourceDefinition shelves.store.example.com", "Secret shop/stock-key", "ConfigMap shop/stock-setup", "Job shop/stock-setup", "PersistentVolumeClaim shop/data-stock-0"}
	const absent, record = "name: stock, namespace: shop, state: absent", "ConfigMap shop/k3deck-leftovers-stock"
	inHelmWorld(t, func(w helmWorld) {
		remove := func() {
			var request ApplyRequest
			request.Choose("remove-leftovers")
			plan := w.plan(request)
			w.expectText(strings.Join(plan.Report().Losses, "\n"), "data-stock-0, with its data", "shelves.store.example.com, with every object", "Secret stock-key")
			_, err := plan.Start(w.t.Context(), "")
			w.expectError(err, "not the cluster's name")
			w.check(w.run(plan))
			w.expectObjects(false, append(left, record)...)
			w.expectSteps(w.plan(request))
		}
		w.applyList(stock)
		plan := w.planList(absent)
		w.expectSteps(plan, "helm/shop/stock/uninstall")
		w.expectFinding(plan.Report().Findings, report.Note, "helm-leftovers", "will leave", "CRD shelves", "Job stock-setup (hook)", "stock-key (kept)", "data-stock-0 (volume)")
		w.check(w.run(plan))
		w.expectText(w.said.String(), "left behind: ", "--remove-leftovers")
		w.expectObjects(false, "StatefulSet shop/stock")
		w.expectObjects(true, left...)
		w.expectListed()

		w.applyList(stock) // it takes them back
		w.expectObjects(false, record)
		w.applyList(absent)
		remove()

		w.applyList(stock)
		w.list(absent)
		remove() // with the uninstall

		// A CRD is a leftover only once its last release has gone.
		const twin = "name: twin, chart: store, " + fromRepository
		w.applyList(stock, twin)
		if findings := fmt.Sprint(w.planList(absent, twin).Report().Findings); strings.Contains(findings, "CRD") {
			t.Errorf("a CRD in use is offered: %s", findings)
		}
		w.applyList(absent, twin+"state: absent")
		remove()
	})
}
