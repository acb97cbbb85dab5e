package ops

import (
	"cmp"
	"context"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

// This file is about clusters that were made elsewhere, and have only an API.

// loadLogin stands in for an inventory, with one cluster that has no variables.
func (s *Session) loadLogin() error {
	login, err := kube.LoadLogin(localfile.Resolve(s.options.Kubeconfig, s.workDir), s.options.Context, true)
	if err == nil {
		s.login = &login
		s.setFleet(&inventory.Fleet{Clusters: []*inventory.Cluster{{Name: login.Context, Kind: inventory.KindKubeconfig}}})
	}
	return s.cleanError(err)
}

func (s *Session) statusElsewhere(ctx context.Context, cluster *inventory.Cluster) (report.Status, error) {
	at, err := s.siteElsewhere(ctx, cluster)
	if err != nil {
		return report.Status{}, s.cleanError(err)
	}
	defer at.close()
	return s.cleanStatus(s.withFlux(ctx, at, at.status())), ctx.Err()
}

func (at *site) status() report.Status {
	status := nodesStatus(at.Name, at.nodes)
	findings := finding.List{}
	if at.noAPI != nil {
		findings.AddError(report.Error, "api", "", at.noAPI)
	} else if at.nodes == nil {
		findings.Add(report.Warning, "api", "", "this user may not list the Nodes")
	}
	status.Findings = findings
	return status
}

func (s *Session) watchElsewhere(ctx context.Context, name string, update func(report.Status)) error {
	update = onChange(update)
	return s.follow(ctx, name, func(ctx context.Context, at *site) error {
		if at.nodes == nil { // this user may not list them
			update(s.cleanStatus(at.status()))
			<-ctx.Done()
			return nil
		}
		return at.lease.Client.WatchNodes(ctx, func(nodes kube.Nodes) { update(s.cleanStatus(nodesStatus(name, nodes))) })
	}, func(findings []report.Finding) {
		update(s.cleanStatus(report.Status{Name: name, Nodes: []report.NodeStatus{}, Findings: findings}))
	})
}

// nodesStatus takes a kubelet that reports for a host that answers, and whose service is active.
func nodesStatus(name string, nodes kube.Nodes) report.Status {
	status := report.Status{Name: name, Nodes: []report.NodeStatus{}}
	for _, n := range nodes.Sorted() {
		shown := report.NodeStatus{Name: n.Name, NodeName: n.Name, Role: string(inventory.RoleAgent), Address: n.Address, Version: n.Version,
			Reachable: !n.Silent, Service: "active", Ready: n.Ready, Cordoned: n.Cordoned, State: "Ready"}
		if _, isServer := n.Labels["node-role.kubernetes.io/control-plane"]; isServer {
			shown.Role = string(inventory.RoleServer)
		}
		if n.Silent {
			shown.Service = report.ServiceUnknown
		}
		if !n.Ready {
			shown.State, shown.Note = "NotReady", cmp.Or(strings.TrimSpace(n.Reason), "it gives no reason")
		} else if n.Cordoned {
			shown.State = "Cordoned"
		}
		status.Nodes = append(status.Nodes, shown)
	}
	return status
}
