package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/k3s"
)

// NodeVerb is something to do to nodes.
type NodeVerb string

// The verbs of a NodeRequest.
const (
	Cordon   NodeVerb = "cordon"
	Uncordon NodeVerb = "uncordon"
	// Drain leaves the nodes cordoned.
	Drain NodeVerb = "drain"
	// Restart restarts k3s. Pods keep running.
	Restart NodeVerb = "restart"
	// RenewCertificates is Restart with new certificates and keys.
	RenewCertificates NodeVerb = "renew-certificates"
	// Reboot drains first, and uncordons afterwards.
	Reboot NodeVerb = "reboot"
	// Remove drains, deletes the Node and uninstalls k3s. Of a dead host, or one
	// that the inventory no longer has, it only deletes the Node.
	Remove NodeVerb = "remove"
)

// NodeRequest asks for work on some nodes: servers one at a time and never at the cost of the quorum, then agents.
type NodeRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	Verb    NodeVerb
	// Pattern is an Ansible pattern. For Remove it may also name Nodes, separated by commas, that the inventory lacks.
	Pattern string
	// Exec is a command line that Reboot runs as root between the drain and the reboot.
	Exec string
	// LiftOtherCordons lets Uncordon lift a cordon that k3deck did not set.
	LiftOtherCordons bool
	Rolling
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *NodeRequest) Choose(id string) {
	r.LiftOtherCordons = r.LiftOtherCordons || id == k3s.LiftForeign.ID
	r.choose(id)
}

// PlanNodes plans the request. It changes nothing.
func (s *Session) PlanNodes(ctx context.Context, request NodeRequest) (*Plan, error) {
	t, strangers, err := s.nodesTarget(ctx, request)
	options := k3s.MaintainOptions{Exec: request.Exec, LiftForeign: request.LiftOtherCordons}
	if err == nil {
		options.Drain, options.Batch, err = request.decode(t)
	}
	if err != nil {
		return nil, s.cleanError(err)
	}
	cluster := k3s.Observe(ctx, t.Name, t.members, s.edges)
	defer cluster.Close()

	verb := request.Verb
	d := draft{operation: string(verb), target: t, cluster: cluster}
	cluster.Check(k3s.Options{SkipUnreachable: request.SkipUnreachable, DeadIsFine: verb == Cordon || verb == Uncordon || verb == Remove}, &d.findings)
	switch verb {
	case Cordon, Uncordon:
		d.phases = cluster.PlanCordon(verb == Cordon, options, &d.findings)
	case Drain:
		d.phases = cluster.PlanDrain(ctx, options, &d.findings)
	case Restart, RenewCertificates:
		d.phases = cluster.PlanRestart(verb == RenewCertificates, options, &d.findings)
	case Reboot:
		d.phases = cluster.PlanReboot(ctx, options, &d.findings)
	case Remove:
		d.phases, d.losses = cluster.PlanRemove(ctx, strangers, options, &d.findings)
		d.needsName = true
	default:
		return nil, s.cleanError(fmt.Errorf("there is no such thing to do to nodes as %q", verb))
	}
	d.offerBatch(request.Rolling)
	return s.newPlan(ctx, d)
}

func (s *Session) nodesTarget(ctx context.Context, request NodeRequest) (t *target, strangers []string, err error) {
	switch {
	case strings.TrimSpace(request.Pattern) == "":
		return nil, nil, errors.New("name the nodes, or say all")
	case request.Exec != "" && request.Verb != Reboot:
		return nil, nil, errors.New("only a reboot runs a command")
	case request.Verb != Remove:
		t, err = s.target(request.Cluster, request.Pattern)
		return t, nil, err
	}
	// A Node that the inventory lacks is named exactly, never by a pattern.
	cluster, err := s.k3sCluster(request.Cluster)
	if err != nil {
		return nil, nil, err
	}
	var patterns []string
	for part := range strings.SplitSeq(request.Pattern, ",") {
		if _, err := cluster.Match(part); err != nil && !strings.ContainsAny(part, "!&*?[~:@") {
			strangers = append(strangers, part)
		} else if strings.TrimSpace(part) != "" {
			patterns = append(patterns, part)
		}
	}
	if t, err = s.resolvedTarget(ctx, request.Cluster, cmp.Or(strings.Join(patterns, ","), "all")); err == nil && len(patterns) == 0 {
		for _, m := range t.members {
			m.Selected = false
		}
	}
	return t, strangers, err
}
