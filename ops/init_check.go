package ops

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/project"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// A project's other files may beat or add to those that init writes. This file holds that the result is what was meant.

// membersOf is each node as "CLUSTER NAME ROLE", and whether each cluster is broken.
func membersOf(fleet *inventory.Fleet) map[string]bool {
	all := map[string]bool{}
	for _, cluster := range fleet.Clusters {
		all[fmt.Sprint(cluster.Name, " broken: ", cluster.Err != nil)] = true
		for _, node := range cluster.Nodes {
			all[fmt.Sprint(cluster.Name, " ", node.Name, " ", node.Role)] = true
		}
	}
	return all
}

// readBack reads the inventory as the next start of k3deck will, with no -e.
func (p *InitPlan) readBack() error {
	s, d := p.session, p.draft
	want := membersOf(s.fleet.Load())
	want[d.Cluster.Cluster+" broken: false"] = true
	for _, n := range d.Nodes {
		want[fmt.Sprint(d.Cluster.Cluster, " ", n.Name, " ", n.Role)] = true
	}
	options := s.options.Inventory
	options.ExtraVars = nil
	fleet, err := inventory.Load(options)
	var cluster *inventory.Cluster
	if err == nil {
		cluster, err = fleet.Cluster(d.Cluster.Cluster)
	}
	if err == nil && !maps.Equal(membersOf(fleet), want) {
		err = errors.New("it would not have just these hosts more, in these roles; leave out -i, or add the hosts yourself")
	}
	for i := 0; err == nil && i < len(d.Nodes); i++ {
		err = p.checkNode(d.Nodes[i], cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(n *inventory.Node) bool { return n.Name == d.Nodes[i].Name })])
	}
	if err != nil {
		return fmt.Errorf("the inventory would not read as it is meant, so nothing was written: %w", err)
	}
	return nil
}

func (p *InitPlan) checkNode(meant project.Node, node *inventory.Node) error {
	for _, name := range p.files.Variables {
		at := node.Var(name).Position()
		if file := localfile.Resolve(at.File, p.session.projectDir()); node.Var(name).Defined() && !slices.ContainsFunc(p.files.All, func(f project.File) bool { return f.Path == file }) {
			return fmt.Errorf("%s sets %s for the new cluster too, and wins; move it to the clusters that it is meant for", at, name)
		}
	}
	for name, value := range project.LoginOf(node) {
		if value != meant.Login[name] {
			return fmt.Errorf("%s would be reached with another %s, from %s, than it was tried with; give that in the answers", node.Name, name, node.Var(name).Position())
		}
	}
	return nil
}

// keepRunning blocks a first plan that would change k3s on a host which init was only to describe.
func (d *draft) keepRunning(nodes []string, plan string) {
	for _, step := range run.Describe(d.phases) {
		if step.Stage == k3s.Stage && slices.Contains(nodes, step.Node) {
			d.findings.Add(report.Error, "not-as-found", step.Node, "it runs k3s, and the inventory would change that, perhaps by variables that the project has for others").
				Fix("`%s` shows how; mend the inventory, or apply that on purpose", plan)
		}
	}
}
