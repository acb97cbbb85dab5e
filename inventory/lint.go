package inventory

import (
	"cmp"
	"slices"
)

// Problem is something in a file that is probably not what its author meant.
// Its message never quotes a value.
type Problem struct {
	ID       string
	Severity string // error, warning or note
	Message  string
	Fix      string
	Position
}

// Lint checks the inventory's files, and returns the problems by file and
// line. It leaves out what Cluster.Err reports, and the values of k3s settings.
func (f *Fleet) Lint() []Problem {
	if f.reader == nil {
		return nil
	}
	var problems []Problem
	for _, found := range f.reader.Lint() {
		problems = append(problems, Problem{found.ID, found.Severity, found.Message, found.Fix, Position(found.Position)})
	}
	for _, cluster := range f.Clusters {
		if len(cluster.Nodes) > 0 && cluster.Nodes[0].isImplied {
			server := cluster.Nodes[0]
			problems = append(problems, Problem{"implied-server", "note", server.Name + " is the server only because it is listed first",
				"set " + controlNodeVariable + ": true for it", Position(server.host.Position)})
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return problems
}
