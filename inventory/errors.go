package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// ErrNotFound means that no source was given and none was discovered.
var ErrNotFound = errors.New("no inventory found")

// ErrNeedsFacts matches the error of a value that uses facts of a host, while
// the cluster has none for that host. See Cluster.WithFacts.
var ErrNeedsFacts = ansible.ErrNeedsFacts

// Position is a place in a file. File is relative to the working directory
// when it lies below it. Line is 0 when there is no line to point at.
type Position struct {
	File string
	Line int
}

// String returns "file:line", or the file alone when there is no line.
func (p Position) String() string { return ansible.Position(p).String() }

// Error is a fault in an inventory: its place, its cause and the next step.
// It never quotes a variable's value, which may be a secret.
type Error struct {
	Position
	Message string
	Fix     string

	cause error
}

// Unwrap lets errors.Is find ErrNeedsFacts, and what AskVaultPassword returned.
func (e *Error) Unwrap() error { return e.cause }

// Error returns "file:line: message; fix", without the parts that are empty.
func (e *Error) Error() string {
	return (&ansible.Error{Position: ansible.Position(e.Position), Message: e.Message, Fix: e.Fix}).Error()
}

func errorAt(at ansible.Position, fix, format string, args ...any) error {
	return &Error{Position: Position(at), Message: fmt.Sprintf(format, args...), Fix: fix}
}

// publicError converts the internal package's errors, so that callers can match *Error.
func publicError(err error) error {
	if inner, ok := errors.AsType[*ansible.Error](err); ok {
		return &Error{Position: Position(inner.Position), Message: inner.Message, Fix: inner.Fix, cause: inner.Cause}
	}
	return err
}

// listNames keeps a message short, however large the inventory is.
func listNames(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func unknownName(kind, name string, names []string) error {
	return &Error{
		Message: fmt.Sprintf("no %s is named %q (the inventory has %s)", kind, name, cmp.Or(listNames(names), "none")),
		Fix:     ansible.Suggest(name, names, "name one of these"),
	}
}
