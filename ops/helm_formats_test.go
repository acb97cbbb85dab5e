package ops

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// The fixtures are what format 1 leaves in a cluster. They must never be edited: such clusters exist.
func (w helmWorld) fixture(name string) string {
	data, err := os.ReadFile("testdata/helm-format-1/" + name)
	w.check(err)
	return string(data)
}

// storeRevision records a revision of the chart "own", with no objects, as Helm does. labels has lines of YAML.
func (w helmWorld) storeRevision(namespace, name string, number int, state, labels string) {
	w.t.Helper()
	release := fmt.Sprintf(`{"name": %q, "namespace": %q, "version": %d, "info": {"status": %q, "last_deployed": %q}, "chart": {"metadata": {"name": "own", "version": "0.1.0"}}}`,
		name, namespace, number, state, time.Now().Format(time.RFC3339))
	w.create(fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: %q},
    metadata: {name: sh.helm.release.v1.%[2]s.v%[3]d, namespace: %[4]s, labels: {owner: helm, name: %[2]s, version: "%[3]d", status: %[5]s, %[6]s}}}`,
		base64.StdEncoding.EncodeToString([]byte(release)), name, number, namespace, state, strings.ReplaceAll(labels, "\n", ",")))
}

func TestRevisionLabelsOfFormat1(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		own := w.localChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: own}}")
		w.storeRevision("default", "own", 1, "deployed", w.fixture("labels.yaml"))
		w.expectSteps(w.planList(own)) // only the chart's digest says so: the revision has no ConfigMap

		w.storeRevision("default", "cut", 1, "pending-install", w.fixture("labels.yaml"))
		plan := w.planList("name: cut, chart: charts/own")
		w.expectSteps(plan, "helm/default/cut/upgrade")
		w.expectFinding(plan.Report().Findings, report.Note, "helm-pending", "a run of k3deck's left revision 1")
		w.expectFinding(plan.Report().Findings, report.Note, "helm-unlisted", "default/own")
	})
}

func TestLeftoversOfFormat1(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		// The claim is the one that was left. The Secret is a later one of the same name.
		claim := w.create("{apiVersion: v1, kind: Secret, metadata: {name: old-key, namespace: default}}", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-old-0, namespace: default}}")
		w.create(strings.Replace(w.fixture("leftovers.yaml"), "0b7f3c1e-5a41-4d0c-9d55-2f6f1c8e7a10", string(claim.GetUID()), 1))
		w.list("name: old, state: absent")
		plan := w.plan(ApplyRequest{RemoveLeftovers: true})
		w.expectSame(plan.Report().Steps[0].Diff, "- PersistentVolumeClaim data-old-0 (volume)\n")
		w.check(w.run(plan))
		w.expectObjects(false, "PersistentVolumeClaim default/data-old-0", "ConfigMap default/k3deck-leftovers-old")
		w.expectObjects(true, "Secret default/old-key")
	})
}

func TestLeaseOfFormat1(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		w.create(w.fixture("lease.yaml"))
		w.elsewhere("admin.yaml", front)
		w.expectError(w.run(w.plan(ApplyRequest{})), "ops@laptop (apply) has held") // virtual time starts in 2000
		<-time.After(time.Minute)
		run, err := w.plan(ApplyRequest{}).Start(w.t.Context(), "")
		w.check(err)
		holder := kube.Text(w.object("Lease kube-system/k3deck"), "spec", "holderIdentity")
		if w.check(run.Wait()); !strings.HasPrefix(holder, "1 "+run.ID()+" ") {
			t.Errorf("the holder was %q", holder)
		}
	})
}
