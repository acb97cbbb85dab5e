package cilium

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

func TestJudgeAgent(t *testing.T) {
	for text, want := range map[string]string{
		`{}`: "ok []",
		`{"cilium": {"state": "Ok"}, "kvstore": {"state": "Disabled"}, "ipam": {"state": "Failure"}}`:                     "ok []",
		`{"hubble": {"state": "WARNING", "msg": "no\nobserver"}}`:                                                         "warning [Hubble: no observer]",
		`{"hubble": {"state": "Warning", "msg": "a"}, "cluster": {"ciliumHealth": {"state": "failure", "msg": "b"}}}`:     "error [the health check: b Hubble: a]",
		`{"auth-certificate-provider": {"state": "Failure", "msg": "a"}, "kubernetes": {"state": "Failure", "msg": "b"}}`: "error [Kubernetes: b the certificate provider: a]",
		`{"controllers": [{"name": "gc", "status": {"failure-count": 9, "last-failure-msg": "old"}}]}`:                    "ok []",
	} {
		var status agentStatus
		if err := json.Unmarshal([]byte(text), &status); err != nil {
			t.Fatal(err)
		}
		if a := judgeAgent(status, nil); fmt.Sprint(a.state(), " ", a.problems()) != want {
			t.Errorf("%s gives %s %q, want %s", text, a.state(), a.problems(), want)
		}
	}
	endpoints := make([]endpoint, 2)
	endpoints[0].Status.State, endpoints[1].Status.State = "ready", "regenerating"
	if a := judgeAgent(agentStatus{}, endpoints); fmt.Sprint(a.warnings) != "[1 of 2 endpoints not ready]" {
		t.Errorf("got %+v", a)
	}
}

func TestJudgeWorkload(t *testing.T) {
	pod := func(phase corev1.PodPhase, reason string) []*corev1.Pod {
		return []*corev1.Pod{{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}, Status: corev1.PodStatus{Phase: phase, Reason: reason}}}
	}
	for _, c := range []struct {
		workload
		state report.Health
		text  string
	}{
		{workload{begun: true, desired: 2, total: 2, ready: 2, updated: 2}, report.HealthOK, ""},
		{workload{desired: 2, total: 2, ready: 2, updated: 2}, report.HealthError, "not begun"},
		{workload{begun: true, desired: 2, total: 2, ready: 2, updated: 1}, report.HealthError, "1 of 2 pods updated"},
		{workload{begun: true, desired: 2, total: 2, ready: 1, updated: 2, unavailable: 1}, report.HealthError, "1 of 2 pods not ready"},
		{workload{begun: true, desired: 2, total: 2, ready: 2, updated: 2, unavailable: 1}, report.HealthWarning, "not available"},
		{workload{begun: true, pods: pod(corev1.PodPending, "")}, report.HealthWarning, "Pending"},
		{workload{begun: true, pods: pod(corev1.PodFailed, "OutOfcpu")}, report.HealthError, "OutOfcpu"},
		{workload{begun: true, pods: pod(corev1.PodFailed, "Evicted")}, report.HealthOK, ""},
	} {
		got := running{workloads: map[string]*workload{operatorName: &c.workload}}.component(operatorName, nil)
		if got.State != c.state || !strings.Contains(fmt.Sprint(got.Problems), c.text) {
			t.Errorf("want %s %q, got %+v", c.state, c.text, got)
		}
	}
}

func TestRoute(t *testing.T) {
	offered := []string{"1.20.0-pre.1", "1.19.3", "1.19.1", "1.18.4", "1.16.9"}
	for ends, want := range map[[2]string]string{
		{"1.18.2", "1.18.3"}:       "1.18.3",
		{"1.18.4", "1.19.1"}:       "1.19.1",
		{"1.18.2", "1.20.0-pre.1"}: "1.18.4 1.19.3 1.20.0-pre.1",
		{"1.17.0", "1.18.4"}:       "1.18.4",
		{"1.16.9", "1.18.4"}:       "",
	} {
		hops, err := route(ends[0], ends[1], offered)
		var got []string
		for _, hop := range hops {
			got = append(got, hop.Version)
		}
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and %v, want %q", ends, got, err, want)
		}
	}
}

func TestMarkRoute(t *testing.T) {
	hops := []report.Hop{{Version: "v1.32.9+k3s1"}, {Version: "v1.33.4+k3s1"}, {Version: "v1.34.3+k3s1"}, {Version: "v1.35.1+k3s1"}}
	var findings finding.List
	MarkRoute(hops, imageVersion("registry.example.com:5000/cilium:v1.17.6@sha256:00"), func(minor string) string { return minor }, &findings)
	if got := fmt.Sprintf("%q", []string{hops[0].Before, hops[1].Before, hops[2].Before, hops[3].Before}); got != `["" "Cilium 1.18" "Cilium 1.19" ""]` {
		t.Errorf("the marks are %s", got)
	}
	if len(findings) != 2 || findings[0].Fix != "stop at v1.32.9+k3s1 with --to, and run `1.18` first" {
		t.Errorf("the findings are %+v", findings)
	}
}
