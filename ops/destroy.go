package ops

import (
	"context"

	"github.com/k3deck/k3deck/ops/internal/k3s"
)

// DestroyRequest asks that k3s, with all its data, be removed from a cluster's hosts.
type DestroyRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Limit is an Ansible pattern. If it leaves a server out, the cluster lives on.
	Limit string
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *DestroyRequest) Choose(id string) {
	r.SkipUnreachable = r.SkipUnreachable || id == k3s.SkipUnreachable.ID
}

// PlanDestroy observes the cluster and plans its removal. It changes nothing.
func (s *Session) PlanDestroy(ctx context.Context, request DestroyRequest) (*Plan, error) {
	t, err := s.target(request.Cluster, request.Limit)
	if err != nil {
		return nil, s.cleanError(err)
	}
	cluster := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer cluster.Close()

	d := draft{operation: "destroy", target: t, cluster: cluster, needsName: true}
	cluster.Check(k3s.Options{SkipUnreachable: request.SkipUnreachable}, &d.findings)
	d.phases, d.losses = cluster.PlanDestroy(&d.findings)
	return s.newPlan(ctx, d)
}
