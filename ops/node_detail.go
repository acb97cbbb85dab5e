package ops

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// detail draws together what is known of the node now.
func (l *nodeLook) detail() report.NodeDetail {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := report.NodeDetail{Cluster: l.cluster, NodeStatus: l.status(), HasHost: l.listed != nil,
		Pods: l.api.pods, Events: l.api.events, Log: append([]string{}, l.log...), Findings: l.findings()}
	if l.apiErr != nil {
		d.APIStale = l.api.at
	}
	if l.host != nil && !l.host.Answered {
		d.HostStale = l.hostAt
	}
	used, source := l.byKubelet, "kubelet"
	if !used.fresh && (l.byHost.fresh || l.byHost.at.After(used.at)) {
		used, source = l.byHost, "host"
	}
	if !used.at.IsZero() {
		d.CPU, d.Memory, d.Disk, d.UsageSource = used.cpu, used.memory, used.disk, source
	}
	if !used.fresh {
		d.UsageStale = used.at
	}
	if inside := l.api.inside; inside != nil {
		d.Conditions, d.NodeName, d.Version = inside.Conditions, inside.Node.Name, cmp.Or(d.Version, inside.Node.Version)
		d.CPU.Total, d.Memory.Total = cmp.Or(d.CPU.Total, new(inside.CPU)), cmp.Or(d.Memory.Total, new(inside.Memory))
	}
	d.CPU.Requested, d.Memory.Requested = l.api.cpuRequests, l.api.memoryRequests
	return l.session.cleanNodeDetail(d)
}

// status is the node's row as Status has it.
func (l *nodeLook) status() report.NodeStatus {
	var nodes kube.Nodes
	if l.apiErr == nil && !l.api.at.IsZero() {
		if nodes = (kube.Nodes{}); l.api.inside != nil {
			nodes[l.api.inside.Node.Name] = l.api.inside.Node
		}
	}
	switch {
	case l.listed == nil && len(nodes) > 0:
		return nodesStatus(l.cluster, nodes).Nodes[0]
	case l.listed == nil && l.apiErr == nil && nodes == nil:
		return report.NodeStatus{Name: l.name, Service: report.ServiceUnknown, State: "Connecting"}
	case l.listed == nil:
		return report.NodeStatus{Name: l.name, Service: report.ServiceUnknown, State: "Unknown"}
	}
	others := slices.DeleteFunc(slices.Clone(l.api.servers), func(m *k3s.Member) bool { return m.Name == l.name })
	cluster := k3s.NewCluster(l.cluster, append([]*k3s.Member{l.host}, others...), l.session.edges)
	cluster.Nodes, cluster.APIErr = nodes, l.apiErr
	return cluster.Status(k3s.Source{}).Nodes[0]
}

func (l *nodeLook) findings() finding.List {
	findings, status := slices.Clone(l.api.findings), l.status()
	bare, command := status.Service == report.ServiceNotInstalled, l.session.commandFor(l.cluster)
	switch {
	case bare:
		findings.Add(report.Warning, "not-installed", "", "k3s is not installed").Fix("run `%s`", command("apply"))
	case l.host != nil && l.host.Err != nil && !errors.Is(l.host.Err, k3s.ErrNotAsked):
		findings.AddError(report.Error, "unreachable", "", l.host.Err)
	case status.Note != "" && status.State != "Running":
		findings.Add(finding.ErrorIf(!status.Healthy()), "node", "", "%s: %s", status.State, status.Note)
	}
	if l.logErr != nil && l.host.Answered && !bare {
		findings.Add(report.Note, "log", "", "its log cannot be read: %v", l.logErr)
	}
	switch silent := l.host != nil && l.known == nil && !errors.Is(l.host.Err, k3s.ErrNotAsked); {
	case bare:
	case l.apiErr != nil && l.host != nil && l.host.Err != nil && strings.HasPrefix(l.apiErr.Error(), l.name+": "):
		findings.Add(report.Error, "api", "", "no other server answers, so the API cannot be asked")
	case l.apiErr != nil:
		findings.AddError(report.Error, "api", "", l.apiErr)
	case l.api.at.IsZero(), l.api.refused:
	case l.listed == nil && l.api.inside == nil:
		findings.AddError(report.Error, "node", "", l.noSuchNode())
	case silent && l.api.inside == nil:
		findings.Add(report.Note, "node-name", "", "only the host can tell which Node it is, as no single Node has its address")
	case silent:
		findings.Add(report.Note, "node-name", "", "the Node on show, %s, is the one that has the host's address", l.api.inside.Node.Name)
	}
	if l.api.inside != nil {
		for _, condition := range l.api.inside.Conditions {
			if condition.Fault && condition.Type != "Ready" {
				findings.Add(report.Warning, "condition", "", "%s is %s: %s", condition.Type, condition.Status, condition.Message)
			}
		}
	}
	return findings
}

func (s *Session) cleanNodeDetail(d report.NodeDetail) report.NodeDetail {
	status := s.cleanStatus(report.Status{Nodes: []report.NodeStatus{d.NodeStatus}, Findings: d.Findings})
	d.NodeStatus, d.Findings = status.Nodes[0], status.Findings
	printable(&d.Cluster)
	d.Conditions = cleanEach(d.Conditions, func(c *report.NodeCondition) { s.clean(&c.Message); printable(&c.Type, &c.Status) })
	d.Pods = cleanEach(d.Pods, func(p *report.NodePod) { s.clean(&p.Problem); printable(&p.Namespace, &p.Name, &p.State) })
	d.Events = cleanEach(d.Events, func(e *report.NodeEvent) { s.clean(&e.Message); printable(&e.Type, &e.Reason, &e.Pod) })
	return d
}
