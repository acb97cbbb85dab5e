package flux

import (
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fields"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/report"
)

// Place is the folder in Git that a cluster follows.
type Place struct {
	URL git.URL
	// Path is clean, and "." for the top.
	Branch, Path string
}

func (p Place) String() string { return fmt.Sprintf("%s on %s of %s", p.Path, p.Branch, p.URL) }

func (p Place) holds(other Place) bool {
	return p.Path == "." || strings.HasPrefix(other.Path, p.Path+"/")
}

// Neighbour is another cluster of the inventory that has Flux.
type Neighbour struct {
	Name string
	Place
}

// Neighbours reads no more of the others than their places. One that is broken is its own cluster's fault.
func Neighbours(fleet []*inventory.Cluster, name string) (others []Neighbour) {
	for _, cluster := range fleet {
		if cluster.Err != nil || cluster.Name == name || !cluster.Var(Variable).Defined() {
			continue
		}
		e := &fields.Reader{Value: cluster.Var(Variable)}
		if place := decodePlace(cluster, e); e.Err == nil {
			others = append(others, Neighbour{cluster.Name, place})
		}
	}
	return others
}

func (w *Wanted) checkNeighbours(place Place, others []Neighbour, findings *finding.List) {
	for _, other := range others {
		switch {
		case !place.URL.SameRepository(other.URL) || place.Branch != other.Branch:
		case place.Path == other.Path:
			findings.Add(report.Error, "flux-shared-path", "", "the cluster %s follows %s too, so both would run the same workloads", other.Name, place).
				At(w.at("path")).Fix("give each cluster a path of its own; with none, it is clusters/NAME")
		case place.holds(other.Place):
			findings.Add(report.Warning, "flux-nested-path", "", "%s holds %s, the path of the cluster %s, whose Flux and workloads would be applied here too", place.Path, other.Path, other.Name).
				At(w.at("path")).Fix("use folders side by side, or leave that one out in this path's kustomization.yaml")
		}
	}
}

// Lint reports what needs no connection. kubernetes is the inventory's version, or empty.
func (w *Wanted) Lint(others []Neighbour, kubernetes string, findings *finding.List) {
	w.checkNeighbours(w.place, others, findings)
	w.checkKubernetes(w.named.version, kubernetes, report.Warning, findings)
}
