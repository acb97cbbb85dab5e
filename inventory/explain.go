package inventory

import (
	"fmt"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// Explanation is a variable's value and where it came from. Unless secrets
// were asked for, ******** stands for each one.
type Explanation struct {
	Name string `json:"name"`
	// Value has its templates evaluated. It is nil when Error says why they cannot be.
	Value any    `json:"value"`
	Error string `json:"error,omitempty"`
	// Definitions holds the one that wins, then those that it overrode.
	Definitions []Definition `json:"definitions"`
}

// Definition is one place that sets a variable.
type Definition struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Source is "group NAME", "host NAME", "-e", "ansible.cfg" or "environment".
	Source string `json:"source"`
	// Raw is the value as it was written.
	Raw              any  `json:"raw"`
	SkippedByAnsible bool `json:"skipped_by_ansible"`
}

// Explain explains one variable. It fails only if the node has none of that name.
func (n *Node) Explain(name string, showSecrets bool) (Explanation, error) {
	return explain(n.scope, n.Name, name, new(int), showSecrets)
}

// Variables explains every variable of the node, sorted by name.
func (n *Node) Variables(showSecrets bool) []Explanation {
	explanations, spent := []Explanation{}, 0
	for _, name := range n.Names() {
		explanation, _ := explain(n.scope, n.Name, name, &spent, showSecrets)
		explanations = append(explanations, explanation)
	}
	return explanations
}

func explain(scope ansible.Scope, host, name string, spent *int, showSecrets bool) (Explanation, error) {
	winner, found := scope.Winner(name)
	if !found {
		return Explanation{}, &Error{
			Message: fmt.Sprintf("host %s has no variable %q", host, name),
			Fix:     ansible.Suggest(name, scope.Names(), "list its variables with k3deck inventory host "+host),
		}
	}
	explanation := Explanation{Name: name}
	var err error
	if explanation.Value, err = scope.Show(name, winner.Data, spent, showSecrets); err != nil {
		explanation.Error = err.Error()
	}
	for _, definition := range scope.Definitions(name) {
		at := definition.Data.Position()
		raw, _ := scope.Show(name, definition.Data, nil, showSecrets) // only evaluating can fail
		explanation.Definitions = append(explanation.Definitions, Definition{at.File, at.Line, definition.Source(), raw, definition.SkippedByAnsible})
	}
	return explanation, nil
}
