//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

const awxHost = "awx.example.com"

// basicsVars asks for storage and ingress.
func basicsVars(values string) string {
	return releaseVars("name: basics, namespace: kube-system, chart: basics, version: 1.0.0, repository: '" + operatorCharts.public + "', values: {" + values + "}")
}

func operatorSource(operator, version string) string {
	return operatorMirror + "/operators/" + operator + "/" + version + ".tar.gz"
}

// awxVars asks for the instance awx/awx at awxHost. Each of more is a line of the variable.
func awxVars(operator, version string, more ...string) string {
	lines := []string{"operator: " + operator, "operator_version: " + version, "operator_source: " + operatorSource(operator, version),
		"namespace: awx", "name: awx", "hostname: " + awxHost, "timeout: 120"}
	return "awx:\n  " + strings.Join(append(lines, more...), "\n  ") + "\n"
}

// awxGet prints objects of the namespace awx by a JSONPath template.
func awxGet(t testing.TB, admin, objects, template string) string {
	t.Helper()
	return kubectl(t, admin, "-n", "awx", "get", objects, "-o", "jsonpath="+template)
}

// awxRequests counts what the bastion was asked for images and for an operator's source.
func awxRequests(t testing.TB) string {
	t.Helper()
	return on(t, "bastion", "journalctl --sync; journalctl -q -o cat -u mirror | grep -c -e ' /v2/' -e ' /operators/'")
}

// expectAWX checks at once, with no waiting: apply promises pinned pods, a migrated database and an answer.
func expectAWX(t testing.TB, admin, version string) {
	t.Helper()
	// A pod that is leaving, or has finished, keeps the images that it had.
	images := kubectl(t, admin, "-n", "awx", "get", "pods", "--field-selector=status.phase!=Succeeded", "-o", "go-template="+
		`{{range .items}}{{if not .metadata.deletionTimestamp}}{{range .spec.initContainers}}{{.image}} {{end}}{{range .spec.containers}}{{.image}} {{end}}{{end}}{{end}}`)
	const containers = 2 + 1 + 3 + 6 // operator, PostgreSQL, web, task
	if len(strings.Fields(images)) != containers || strings.Count(images, "@sha256:") != containers {
		t.Errorf("want %d containers, each with a digest, got %s", containers, images)
	}
	if got, want := awxGet(t, admin, "awx/awx", `{.status.version} {.status.conditions[?(@.type=="Successful")].status}`), version+" True"; got != want {
		t.Errorf("the instance's status is %q, want %q", got, want)
	}
	if answer := on(t, "node1", "curl -sS -m 5 -H 'Host: "+awxHost+"' "+nodeAddress(1)+"/api/v2/ping/"); !strings.Contains(answer, `"version":"`+version+`"`) {
		t.Errorf("want AWX %s, but the ping gives %s", version, answer)
	}
}

// decoded runs a command with -o json.
func decoded[T any](t testing.TB, p project, status int, command string) (value T) {
	t.Helper()
	r := p.expect(t, status, command+" -o json")
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		t.Fatalf("%v in %s", err, r)
	}
	return value
}

// expectFinished checks that a run finished these steps of the stage awx in this order, among others.
func expectFinished(t testing.TB, run result, steps ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(run.stdout) {
		var event report.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("%v in %s", err, run)
		}
		if name := strings.TrimPrefix(event.Step, "awx/awx/"); event.State == report.Done && slices.Contains(steps, name) {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, steps) {
		t.Errorf("the run finished %q, want %q: %s", got, steps, run)
	}
}

// awaitDiagnosis waits until the doctor has each finding by its ID, with the text in its message or fix.
func (p project) awaitDiagnosis(t testing.TB, want map[string]string) {
	t.Helper()
	eventually(t, 90*time.Second, "the doctor's findings", func() error {
		r := p.run(t, "awx", "doctor", "-o", "json")
		var diagnosis report.AWXDiagnosis
		if err := json.Unmarshal([]byte(r.stdout), &diagnosis); err != nil || r.status != 2 {
			return fmt.Errorf("want faults, got %s", r)
		}
		for id, text := range want {
			if !slices.ContainsFunc(diagnosis.Findings, func(f report.Finding) bool { return f.ID == id && strings.Contains(f.Message+f.Fix, text) }) {
				return fmt.Errorf("no %s with %q in %s", id, text, r)
			}
		}
		return nil
	})
}

// expectWell checks that the doctor has only the two notes on what looks wrong and is normal.
func (p project) expectWell(t testing.TB, flags string) {
	t.Helper()
	diagnosis := decoded[report.AWXDiagnosis](t, p, 0, "awx doctor "+flags)
	var ids []string
	for _, f := range diagnosis.Findings {
		ids = append(ids, f.ID)
	}
	if !slices.Equal(ids, []string{"migration-completed", "bare-address"}) || len(diagnosis.Instances) != 1 || diagnosis.Instances[0].State != "ready" {
		t.Errorf("the doctor says %+v", diagnosis)
	}
}
