//go:build lab

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

func (p project) showNode(t *testing.T, status int, node string) (detail report.NodeDetail, r result) {
	t.Helper()
	r = p.expect(t, status, "node show dev "+node+" -o json")
	if err := json.Unmarshal([]byte(r.stdout), &detail); err != nil {
		t.Fatalf("%v in %s", err, r)
	}
	return detail, r
}

func measured(u report.Usage, least int64) bool {
	return u.Used != nil && u.Total != nil && least <= *u.Used && *u.Used <= *u.Total
}

// expectNodeView checks what the real kubelet says of a node that runs the pod probe.
func (p project) expectNodeView(t *testing.T, node string) {
	t.Helper()
	eventually(t, patience, "the kubelet's first measurements", func() error {
		detail, r := p.showNode(t, 0, node)
		var faults []error
		for what, holds := range map[string]bool{
			"usage from the kubelet": detail.UsageSource == "kubelet" && measured(detail.CPU, 0) && measured(detail.Memory, 1) && measured(detail.Disk, 1),
			"the condition Ready":    slices.ContainsFunc(detail.Conditions, func(c report.NodeCondition) bool { return c.Type == "Ready" && c.Status == "True" }),
			"the running pod":        slices.ContainsFunc(detail.Pods, func(pod report.NodePod) bool { return pod.Name == "probe" && pod.State == "Running" }),
			"events and a log":       len(detail.Events) > 0 && len(detail.Log) > 0,
		} {
			if !holds {
				faults = append(faults, errors.New("want "+what))
			}
		}
		if len(faults) > 0 {
			return fmt.Errorf("%w in %s", errors.Join(faults...), r)
		}
		return nil
	})
}

// expectUsageFromHost is for a cluster whose API is down.
func (p project) expectUsageFromHost(t *testing.T, node string) {
	t.Helper()
	if detail, r := p.showNode(t, 2, node); detail.UsageSource != "host" || !measured(detail.Memory, 1) || !measured(detail.Disk, 1) {
		t.Errorf("want memory and disk from the host, got %s", r)
	}
}

func (p project) expectCalmOverview(t *testing.T) {
	t.Helper()
	r := p.expect(t, 0, "overview -o json")
	var clusters []report.Overview
	if err := json.Unmarshal([]byte(r.stdout), &clusters); err != nil || len(clusters) != 1 {
		t.Fatalf("want one cluster (%v): %s", err, r)
	}
	var names []string
	for _, check := range clusters[0].Checks {
		if names = append(names, check.Name); check.State == report.HealthDisabled {
			t.Errorf("%s was not checked: %s", check.Name, r)
		}
	}
	if !clusters[0].Healthy() || !slices.Equal(names, []string{"health", "version", "changes", "certificates", "last-run"}) {
		t.Errorf("want five good checks, got %s", r)
	}
}
