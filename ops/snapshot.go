package ops

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

// SnapshotRequest asks for a snapshot of the datastore, with the token that opens it.
type SnapshotRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Name is made of the time and the version if it is empty.
	Name string
	// Copy also writes it to .snapshots/CLUSTER/NAME.tar, at the root of the inventory's repository.
	Copy bool
	// OutputFile is written in place of that, and implies Copy.
	OutputFile string
}

// PlanSnapshot plans the request. It changes nothing.
func (s *Session) PlanSnapshot(ctx context.Context, request SnapshotRequest) (*Plan, error) {
	t, cluster, err := s.observeServers(ctx, request.Cluster)
	if err != nil {
		return nil, s.cleanError(err)
	}
	defer cluster.Close()
	d := draft{operation: "snapshot", target: t, cluster: cluster}
	cluster.Check(k3s.Options{DeadIsFine: true}, &d.findings)
	d.phases = cluster.PlanSnapshot(request.Name, func(name string) string {
		if request.Copy && request.OutputFile == "" {
			return filepath.Join(t.Root, ".snapshots", t.Name, name+".tar")
		}
		return localfile.Resolve(request.OutputFile, s.workDir)
	}, &d.findings)
	return s.newPlan(ctx, d)
}

// Snapshots lists those on the cluster's servers. It needs no API.
func (s *Session) Snapshots(ctx context.Context, cluster string) (report.Snapshots, error) {
	_, observed, err := s.observeServers(ctx, cluster)
	if err != nil {
		return report.Snapshots{}, s.cleanError(err)
	}
	defer observed.Close()
	var findings finding.List
	for _, m := range observed.Members {
		if m.Err != nil {
			findings.Add(report.Warning, "unreachable", m.Name, "its snapshots are not listed: %v", m.Err)
		}
	}
	list := report.Snapshots{Snapshots: observed.Snapshots(), Findings: s.cleanFindings(findings)}
	for i := range list.Snapshots {
		one := &list.Snapshots[i]
		printable(&one.Name, &one.Node, &one.Version, &one.Datastore)
	}
	return list, ctx.Err()
}

// RestoreRequest asks that a snapshot's data and version be brought back, on every node.
type RestoreRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Name is a snapshot on a server. Empty means the newest.
	Name string
	// File is a copy on this machine, in place of Name.
	File string
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *RestoreRequest) Choose(id string) {
	r.SkipUnreachable = r.SkipUnreachable || id == k3s.SkipUnreachable.ID
}

// PlanRestore checks the snapshot, and plans the request. It changes nothing, and needs no API.
func (s *Session) PlanRestore(ctx context.Context, request RestoreRequest) (*Plan, error) {
	t, err := s.target(request.Cluster, "")
	if err == nil && request.Name != "" && request.File != "" {
		err = errors.New("name a snapshot or a file, not both")
	}
	if err != nil {
		return nil, s.cleanError(err)
	}
	cluster := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer cluster.Close()
	d := draft{operation: "restore", target: t, cluster: cluster, needsName: true}
	cluster.Check(k3s.Options{SkipUnreachable: request.SkipUnreachable}, &d.findings)
	d.phases, d.losses = cluster.PlanRestore(ctx, t.source, request.Name+localfile.Resolve(request.File, s.workDir), request.File != "", &d.findings)
	return s.newPlan(ctx, d)
}
