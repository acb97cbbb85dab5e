package k3s

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// Status says how every node is, from the host and from the API together.
func (c *Cluster) Status(source Source) report.Status {
	status := report.Status{Name: c.Name, Nodes: []report.NodeStatus{}}
	allAsked := true
	for _, m := range c.Members {
		status.Nodes = append(status.Nodes, c.nodeStatus(m))
		allAsked = allAsked && !errors.Is(m.Err, ErrNotAsked)
	}
	findings := finding.List{}
	if allAsked { // until then, the hosts that were quickest would outvote the rest
		c.checkIdentity(&findings)
		c.checkAPI(report.Error, &findings)
		c.checkVersions(source, &findings)
		c.checkNotRestoring(&findings)
		c.checkKubeletCertificates(&findings)
		c.checkUnlisted(report.Note, "list their hosts, or remove them with `k3deck node remove`", &findings)
	}
	status.Findings = findings
	return status
}

func (c *Cluster) nodeStatus(m *Member) report.NodeStatus {
	s := report.NodeStatus{Name: m.Name, Role: string(m.Role), Address: m.Route.Address, Reachable: m.Answered, Service: report.ServiceUnknown}
	switch {
	case errors.Is(m.Err, ErrNotAsked):
		s.State = "Connecting"
		return s
	case m.Err != nil:
		s.State, s.Error, s.Note = "Unreachable", m.Err.Error(), m.Err.Error()
		if m.Answered {
			s.State = "Unknown"
		}
		return s
	case !m.Live.installed():
		s.State, s.Service = "Not installed", report.ServiceNotInstalled
		if m.Live.joined() || m.Live.Binary != "" {
			s.Note = "has part of an install, but no service"
		}
		return s
	}
	s.Service, s.Version = m.Live.unit().State, c.version(m)
	n := c.node(m)
	if n != nil {
		s.Ready, s.Cordoned, s.NodeName = n.Ready, n.Cordoned, n.Name
	}
	s.State, s.Note = c.describe(m, n)
	if c.Identity != "" && m.Live.joined() && !c.holds(m) {
		s.State, s.Error = "Foreign", "belongs to another cluster"
		s.Note = s.Error
	}
	return s
}

func (c *Cluster) describe(m *Member, n *kube.Node) (state, note string) {
	u := m.Live.unit()
	seeLog := "see journalctl -u " + u.Name
	switch {
	case u.State == "failed" || u.State == "activating" && u.Restarts > 0:
		return "Failing", seeLog
	case u.State == "activating":
		return "Starting", ""
	case u.State != "active":
		return "Stopped", "apply starts it"
	case c.Nodes == nil && c.APIErr == nil && c.holds(m):
		return "Connecting", ""
	case c.Nodes == nil:
		return "Running", "the API does not answer"
	case n == nil:
		return "Not registered", seeLog
	case !n.Ready:
		return "NotReady", cmp.Or(strings.TrimSpace(n.Reason), seeLog)
	case n.Cordon == kube.ByRun:
		return "Cordoned", "by a run of k3deck's; if none is going, apply lifts it"
	case n.Cordoned:
		return "Cordoned", ""
	}
	return "Ready", ""
}

// AwaitsServers reports that the API cannot be asked yet, though a server that
// has not been heard from may still serve it.
func (c *Cluster) AwaitsServers() bool {
	running := slices.ContainsFunc(c.liveServers(), func(m *Member) bool { return m.Live.running() })
	return !running && slices.ContainsFunc(c.Members, func(m *Member) bool { return m.isServer() && errors.Is(m.Err, ErrNotAsked) })
}
