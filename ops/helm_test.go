package ops

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

func TestHelmFromBareHosts(t *testing.T) {
	inWorld(t, "s1 a1", func(bare *world) {
		bare.vars(releasesVariable(front + "set: {replicas: many}"))
		bare.expectBlocked(bare.plan(ApplyRequest{}), "helm-release", "shop/front", "replicas")

		bare.vars(releasesVariable(front+"version: 1.0.0", stock))
		plan := bare.plan(ApplyRequest{})
		steps := plan.Report().Steps
		if last := steps[len(steps)-1]; !last.Deferred || last.Diff != "+ shop/front: web 1.0.0\n+ shop/stock: store\n" {
			t.Fatalf("the last step is %+v", last)
		}
		bare.check(bare.run(plan))
		w := asAdmin(bare)
		w.expectListed("shop/front deployed inventory", "shop/stock deployed inventory")

		downloads := len(w.fleet.OperatorRequests())
		var writes atomic.Int32
		w.fleet.SetAPIFault(func(r *http.Request) error {
			if r.Method != http.MethodGet {
				writes.Add(1)
			}
			return nil
		})
		w.expectSteps(w.plan(ApplyRequest{}))
		if more := w.fleet.OperatorRequests()[downloads:]; len(more) > 0 || writes.Load() > 0 {
			t.Errorf("a settled plan downloaded %q, and wrote %d times", more, writes.Load())
		}
		w.expectHistory("front", "1 deployed 1.0.0")

		plan = w.planList(stock)
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Note, "helm-unlisted", "shop/front", "state: absent")
	})
}

func TestHelmValuesAndVersions(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.write("first.yaml", "from: {a: first, b: first, c: first, d: first, e: first}\nlist: [1, 2]\n")
		w.write("second.yaml", "from: {b: second, c: second, d: second, e: second}\nlist: [3]\n")
		w.applyList(front + `version: 1.0.0, set_string: {from.e: 5}, set: {from.d: "false", from.e: set, id: 9007199254740993, gone: null},
      values: {from: {c: values, d: values, e: values}, big: 10000000}, values_files: [first.yaml, second.yaml]`)
		w.expectSame(w.detail("front").Values, "big: 10000000\nfrom:\n  a: first\n  b: second\n  c: values\n  d: false\n  e: \"5\"\ngone: null\nid: 9007199254740993\nlist:\n  - 3\n")

		w.applyList(front + "values: {message: hi}")
		w.expectMessage("hi")

		plan := w.planList(front)
		w.expectSame(plan.Report().Steps[0].Diff, "  values:\n-   message: hi\n  ConfigMap front:\n    data:\n-     message: hi\n+     message: hello\n")
		w.apply()
		w.expectMessage("hello")

		w.expectSteps(w.planList(front + "version: ^1"))
		w.expectSame(w.planList(front + "version: ^1.1").Report().Steps[0].Title, "Take web from 1.0.0 to 1.1.0")
		w.applyList(front + "version: ^1.1, max_history: 3")
		w.expectHistory("front", "4 deployed 1.1.0", "3 superseded 1.0.0", "2 superseded 1.0.0")
	})
}

func TestHelmMasksSecrets(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		own := w.localChart("{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {plain: {{ quote .Values.plain }} }}",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {config: "token={{ .Values.apiToken }}" }}`)
		var secrets []string
		for _, age := range []string{"old", "new"} {
			plan := w.planList(strings.ReplaceAll(front+"repository_password: AGE-login, values: {password: AGE-password, env: [{name: DB_PASS, value: AGE-env}]}", "AGE", age),
				strings.ReplaceAll(own+"values: {plain: AGE-plain, apiToken: AGE-token}", "AGE", age))
			if age == "new" {
				w.expectText(plan.Report().Steps[0].Diff, "Secret front:\n    data:\n-     password: ********\n+     password: ******** (changed)\n")
				w.expectText(plan.Report().Steps[1].Diff, "+     config: token=******** (changed)\n")
			}
			w.check(w.run(plan))
			for _, name := range []string{"-login", "-password", "-env", "-plain", "-token"} {
				secrets = append(secrets, age+name, base64.RawStdEncoding.EncodeToString([]byte(age+name)))
			}
		}
		w.list() // only the cluster knows them now
		w.detail("front")
		w.detail("own")
		w.check(w.run(w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "own"}))))
		w.expectNeverSaid(secrets...)
		shown, err := w.session().Release(w.t.Context(), "", "front", true)
		w.check(err)
		w.expectText(shown.Values, "password: new-password")
	})
}

func TestHelmOptions(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.expectBlocked(w.planList(front+"create_namespace: false"), "helm-release", "shop/front", "no namespace shop", "create_namespace")

		// Only the step before it makes its namespace.
		plan := w.planList(stock+"skip_crds: true", front+"create_namespace: false")
		w.expectSteps(plan, "helm/shop/stock/install", "helm/shop/front/plan")
		w.check(w.run(plan))
		w.expectObjects(false, "CustomResourceDefinition shelves.store.example.com")

		for _, recreate := range []bool{false, true} {
			before := w.host("s1").Pods()
			w.applyList(front + fmt.Sprintf("recreate_pods: %t, values: {message: is %[1]t}", recreate))
			if after := w.host("s1").Pods(); maps.Equal(before, after) == recreate {
				t.Errorf("with recreate_pods %t, the pods %v became %v", recreate, before, after)
			}
		}

		w.applyList(front + missingImage + "wait: false")

		w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: default}}")
		own := w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {a: b}}")
		w.expectBlocked(w.planList(own), "helm-release", "ConfigMap own exists, and belongs to no release", "take_ownership")
		w.applyList(own + "take_ownership: true")

		// A local chart is edited with no new version.
		w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {a: c}}")
		w.applyList(own)
		w.expectSame(kube.Text(w.object("ConfigMap default/own"), "data", "a"), "c")
		w.write("charts/own/README.md", "It makes no object.")
		w.expectSteps(w.planList(own))
	})
}

func TestHelmAsksTheNameBeforeDataGoes(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		own := w.localChart("{{ if .Values.disk }}{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}}{{ end }}") + "wait: false, "
		w.applyList(own)
		w.applyList(own + "values: {disk: true}")
		for _, plan := range []*Plan{w.planList(own), w.planList(own + "state: absent"), w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "own"}))} {
			w.expectSame(strings.Join(plan.Report().Losses, "\n"), "default/own: PersistentVolumeClaim disk, with its data")
			_, err := plan.Start(w.t.Context(), "")
			w.expectError(err, "not the cluster's name")
		}
	})
}

func TestHelmBadInput(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.write("broken.yaml", "a: 1\nb: [\n")
		for entry, texts := range map[string][]string{
			"name: front, chart: wbe, " + fromRepository:                       {"default/front", "has no chart wbe", "nearest name there is web"},
			front + "version: 9.0.0":                                           {"shop/front", "no version 9.0.0", "2.0.0, 1.1.0, 1.0.0"},
			front + "values: {replicas: -1}":                                   {"shop/front", "do not fit the chart", "replicas"},
			front + "values: {image: null}":                                    {"shop/front", "cannot be rendered", "deployment.yaml"},
			"name: front, chart: stable/web":                                   {"default/front", "there is no chart at", "repository"},
			"name: front, chart: 'https://charts.example.com/web-9.tgz?sig=x'": {"default/front", "cannot download https://charts.example.com/web-9.tgz:", "404"},
			"name: p, chart: prometheus-operator, repository: 'https://kubernetes-charts.storage.googleapis.com/'": {"default/p", "retired", "kube-prometheus-stack"},
		} {
			w.expectBlocked(w.planList(entry), "helm-release", append(texts, "all.yaml:3")...)
		}
		for entry, texts := range map[string][]string{
			front + "valeus: {}":                  {"valeus", "values"},
			front + "state: gone":                 {"present or absent"},
			front + "timeout: soon":               {"timeout", "300"},
			front + "version: newest":             {"version", "1.2.3"},
			front + "max_history: 1":              {"max_history", "2 or more"},
			front + "values: [a]":                 {"must be a mapping"},
			front + "set: {'a=b': c}":             {"not a path"},
			front + "values_files: [none.yaml]":   {"none.yaml", "no such file"},
			front + "values_files: [broken.yaml]": {"broken.yaml", "line 2"},
			front + "}, {" + front:                {"shop/front is listed already"},
			"name: Front, chart: web":             {"name", "lower-case"},
			"name: front":                         {"chart", "missing"},
		} {
			w.list(entry)
			_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{})
			w.expectError(err, append(texts, "all.yaml:3")...)
			w.expectListed("bad-value")
		}
	})
}

func TestHelmLeavesManagedReleasesAlone(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.applyList(front)
		const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s},
      spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]ss}, versions: [{name: %[4]s, served: true}]}}`
		w.create(fmt.Sprintf(definition, "helmrelease", "helm.toolkit.fluxcd.io", "HelmRelease", "v2"), fmt.Sprintf(definition, "helmchart", "helm.cattle.io", "HelmChart", "v1"),
			"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: site, namespace: shop}, spec: {releaseName: front}}",
			"{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: stock, namespace: kube-system}, spec: {targetNamespace: shop}}")
		for entry, text := range map[string]string{
			front + "version: 1.0.0": "flux manages it, so it is left alone; change it through the HelmRelease shop/site",
			front + "state: absent":  "flux manages it",
			stock:                    "k3s manages it, so it is left alone; change it through the HelmChart kube-system/stock",
		} {
			plan := w.planList(entry)
			w.expectSteps(plan)
			w.expectFinding(plan.Report().Findings, report.Warning, "helm-managed", text)
			w.expectListed("shop/front deployed flux")
		}
		w.expectBlocked(w.planned(w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: "front"})), "helm-managed", "would undo a rollback")
	})
}

func TestHelmLimitOnlyAndReadOnly(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.hosts("s1 a1")
		w.list(front)
		for _, c := range []struct {
			request  ApplyRequest
			installs bool
		}{{ApplyRequest{Limit: "a1"}, false}, {ApplyRequest{Only: []string{"k3s"}}, false}, {ApplyRequest{Limit: "s1"}, true}, {ApplyRequest{Limit: "a1", Only: []string{"helm"}}, true}} {
			if steps := w.plan(c.request).Report().Steps; slices.ContainsFunc(steps, func(s report.Step) bool { return s.Stage == "helm" }) != c.installs {
				t.Errorf("%+v has the steps %+v", c.request, steps)
			}
		}
		w.expectFinding(w.plan(ApplyRequest{Limit: "a1"}).Report().Findings, report.Note, "limit", "whole cluster")

		w.options.ReadOnly = true
		w.expectError(w.run(w.plan(ApplyRequest{Only: []string{"helm"}})), "read-only")
		w.expectListed("shop/front not-installed inventory")
		w.expectObjects(false, "Namespace shop")
	})
}

func TestHelmRollback(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		rollback := func(release string, revision int) (*Plan, error) {
			return w.session().PlanRollback(w.t.Context(), RollbackRequest{Release: release, Revision: revision})
		}
		w.applyList(front+"version: 1.0.0, values: {message: one}", "name: front, chart: web, "+fromRepository)
		w.applyList(front + "version: 1.1.0, values: {message: two}")
		w.expectError(w.run(w.planList(front+missingImage+"version: 2.0.0")), "gave up")
		for _, c := range []struct {
			release  string
			revision int
			text     string
		}{{"front", 0, "default/front, shop/front"}, {"back", 0, `no release "back"`}, {"shop/front", 3, "no earlier revision 3"}, {"default/front", 0, "no earlier revision that succeeded"}} {
			_, err := rollback(c.release, c.revision)
			w.expectError(err, c.text)
		}

		w.options.ReadOnly = true
		w.expectError(w.run(w.planned(rollback("shop/front", 0))), "read-only")
		w.options.ReadOnly = false

		plan, stale := w.planned(rollback("shop/front", 0)), w.planned(rollback("shop/front", 1))
		w.expectText(plan.Report().Steps[0].Title+plan.Report().Steps[0].Diff, "Roll back to revision 2, web 1.1.0", "+     message: two")
		w.expectFinding(plan.Report().Findings, report.Note, "helm-listed", "the next apply")
		w.check(w.run(plan))
		w.expectError(w.run(stale), "changed since the plan was made")
		w.check(w.run(w.planned(rollback("shop/front", 1))))
		w.expectMessage("one")
		w.expectHistory("shop/front", "5 deployed 1.0.0", "4 superseded 1.1.0", "3 failed 2.0.0", "2 superseded 1.1.0", "1 superseded 1.0.0")
	})
}

func TestWatchReleases(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.list(front + "wait: false")
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Hour)
		updates, session := make(chan string, 10), w.session()
		go func() {
			defer close(updates)
			if err := session.WatchReleases(ctx, "", func(r report.Releases) { updates <- summarizeReleases(r) }); err != nil {
				t.Error(err)
			}
		}()
		defer cancel()
		w.expectSame(<-updates, "shop/front not-installed inventory")
		w.apply()
		w.expectSame(<-updates, "shop/front deployed inventory")
		<-time.After(time.Minute) // nothing changes, so nothing is sent
		w.fleet.SetAPIFault(func(*http.Request) error { return errAPILost })
		w.expectSame(<-updates, "api")
		w.fleet.SetAPIFault(nil)
		w.expectSame(<-updates, "shop/front deployed inventory")
		cancel()
		w.expectSame(<-updates, "")
	})
}
