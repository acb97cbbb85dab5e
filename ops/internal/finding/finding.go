// Package finding builds the findings that features report.
package finding

import (
	"errors"
	"fmt"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/report"
)

// List collects findings.
type List []report.Finding

// Add appends a finding and returns it, for its Fix to be set.
func (l *List) Add(severity report.Severity, id, node, format string, args ...any) Added {
	*l = append(*l, report.Finding{ID: id, Severity: severity, Node: node, Message: fmt.Sprintf(format, args...)})
	return Added{&(*l)[len(*l)-1]}
}

// AddError appends err as a finding, with its file, line and fix if it has them.
func (l *List) AddError(severity report.Severity, id, node string, err error) Added {
	if placed := (*inventory.Error)(nil); errors.As(err, &placed) {
		return l.Add(severity, id, node, "%s", placed.Message).At(placed.Position).Fix("%s", placed.Fix)
	}
	return l.Add(severity, id, node, "%s", err)
}

// Added is the newest finding of a List. It is valid until the next Add.
type Added struct{ finding *report.Finding }

// Fix sets the next step.
func (a Added) Fix(format string, args ...any) Added {
	a.finding.Fix = fmt.Sprintf(format, args...)
	return a
}

// At sets the place in the inventory.
func (a Added) At(place inventory.Position) Added {
	a.finding.File, a.finding.Line = place.File, place.Line
	return a
}

// Offer adds a way to plan again.
func (a Added) Offer(choice report.Choice) Added {
	a.finding.Choices = append(a.finding.Choices, choice)
	return a
}

// ErrorIf is Error when blocking holds, and Warning otherwise.
func ErrorIf(blocking bool) report.Severity {
	if blocking {
		return report.Error
	}
	return report.Warning
}
