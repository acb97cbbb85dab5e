package widget

import (
	"fmt"

	"github.com/k3deck/k3deck/ops/report"
)

// InitFiles shows each file that a guided install writes, with the lines that it gets.
func InitFiles(look Look, files []report.InitFile, width int) []string {
	var blocks [][]string
	for _, file := range files {
		action := look.Muted(map[string]string{"create": "new", "edit": "gets these lines"}[file.Action])
		if file.Action == "replace" {
			action = look.Warning(look.Glyphs.Warning + " is replaced")
		}
		blocks = append(blocks, append(look.Flow(width, look.Strong(file.File), action), Diff(look, file.Diff, 2, width)...))
	}
	return Paragraphs(blocks...)
}

// InitSummary says in a sentence what the files do.
func InitSummary(plan report.Init) string {
	servers := 0
	for _, node := range plan.Nodes {
		if node.Role == "server" {
			servers++
		}
	}
	nodes := Count(servers, "server") + " and " + Count(len(plan.Nodes)-servers, "agent")
	switch servers {
	case 0:
		nodes = Count(len(plan.Nodes), "agent")
	case len(plan.Nodes):
		nodes = Count(servers, "server")
	}
	switch {
	case plan.Adds:
		return fmt.Sprintf("add %s to %s", nodes, plan.Cluster)
	case plan.Adopts:
		return fmt.Sprintf("describe %s as it runs, with %s", plan.Cluster, nodes)
	}
	return fmt.Sprintf("describe the new cluster %s, with %s", plan.Cluster, nodes)
}

// NextSteps are commands to try on a new cluster, each with what it does. command spells one of k3deck's.
func NextSteps(config report.Kubeconfig, command func(string) string) [][]string {
	kubectl := []string{"kubectl get nodes", "after the export above"}
	for _, finding := range config.Findings {
		if finding.ID == "tunnel" {
			kubectl = []string{command("tunnel " + config.Cluster + " -- kubectl get nodes"), "kubectl, through the jump host"}
		}
	}
	return [][]string{kubectl, {command(""), "watch the cluster"}, {command("apply " + config.Cluster), "after you edit the inventory"}, {command("init"), "add a node or a cluster"}}
}
