package jinja

import (
	"errors"
	"fmt"
)

// UndefinedError reports that the result depends on an undefined name.
type UndefinedError struct{ Name string }

func (e *UndefinedError) Error() string { return fmt.Sprintf("'%s' is undefined", e.Name) }

var (
	// ErrOmitted is returned when the whole result is omit. Ansible then
	// drops the key or list item that holds the template.
	ErrOmitted = errors.New("the template gives omit, so there is no value; give it a default")
	// ErrUnsupported is wrapped by the refusal of anything outside the subset.
	ErrUnsupported = errors.New("not supported")
	// ErrLimit is wrapped by the refusal of a template that is past a limit.
	ErrLimit = errors.New("past a limit")
)

var (
	errOverflow  = unsupported("a number beyond 64 bits")
	errUnordered = fmt.Errorf("relying on the order of union, difference or intersect is %w, "+
		"as Ansible leaves it to chance; add | sort", ErrUnsupported)
	errNoElse = errors.New("an inline if without else gives no value here; add an else")
)

// unsupported refuses a construct. Like every message in this package, it
// must not quote a value, which may be a secret.
func unsupported(construct string) error {
	return fmt.Errorf("%s is %w; write the value out, or pass it with -e", construct, ErrUnsupported)
}

func syntaxError(problem string) error {
	return fmt.Errorf("template syntax: %s; tag the value !unsafe if the braces are plain text", problem)
}

// mismatch reports a value of the wrong type, or passes on the failure that
// stands in for it.
func mismatch(want string, got any) error {
	switch got := got.(type) {
	case error:
		return got
	case unordered:
		return errUnordered
	case noElse:
		return errNoElse
	}
	return fmt.Errorf("expected %s, found %s", want, typeName(got))
}

func isUndefined(value any) bool {
	err, ok := value.(error)
	var undefined *UndefinedError
	return ok && errors.As(err, &undefined)
}

// firm keeps default() from hiding an undefined value where Ansible would not,
// or where it is not certain to.
func firm(err error) error {
	if isUndefined(err) {
		return errors.New(err.Error())
	}
	return err
}
