package inventory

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
// line. It leaves out what Cluster.Err reports, and knows nothing about k3s.
func (f *Fleet) Lint() []Problem {
	if f.reader == nil {
		return nil
	}
	var problems []Problem
	for _, found := range f.reader.Lint() {
		problems = append(problems, Problem{found.ID, found.Severity, found.Message, found.Fix, Position(found.Position)})
	}
	return problems
}
