package inventory

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// Value is a variable, or a part of one, with the place where it was written.
// It is evaluated only when read, so a variable that nobody uses cannot fail.
// The zero Value is undefined, and so is null.
type Value struct {
	name    string
	scope   ansible.Scope
	data    ansible.Data
	at      ansible.Position
	skipped bool
	err     error // set when what holds the value could not be read
}

// Entry is a key of a mapping and its value.
type Entry struct {
	Key   string
	Value Value
}

// lookup returns the first of the names that is defined in scope.
func lookup(scope ansible.Scope, names ...string) Value {
	if len(names) == 0 {
		return Value{}
	}
	for _, name := range names {
		if winner, _ := scope.Winner(name); !winner.Data.IsNull() {
			return Value{name: name, scope: scope, data: winner.Data, at: winner.Data.Position(), skipped: winner.SkippedByAnsible}
		}
	}
	return Value{name: names[0]}
}

// Defined reports whether the value is set and not null.
func (v Value) Defined() bool { return v.err != nil || !v.data.IsNull() }

// Name returns the value's path, such as k3s_config.node-label[1].
func (v Value) Name() string { return v.name }

// Position returns where the value was written. For a key that a mapping
// lacks, it is the mapping's position.
func (v Value) Position() Position { return Position(v.at) }

// SkippedByAnsible reports whether the value comes from a file that k3deck
// reads for an environment directory and Ansible would not.
func (v Value) SkippedByAnsible() bool { return v.skipped }

// IsList reports whether the value is a list, or a template that gives one.
func (v Value) IsList() bool {
	data, _ := v.evaluate()
	return data.IsList()
}

// IsMap reports whether the value is a mapping, or a template that gives one.
func (v Value) IsMap() bool {
	data, _ := v.evaluate()
	return data.IsMap()
}

// Errorf returns an *Error at the value's place. Its message is the value's
// name, a colon and the formatted text.
func (v Value) Errorf(fix, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if v.name != "" {
		message = v.name + ": " + message
	}
	return &Error{Position: v.Position(), Message: message, Fix: fix}
}

// named puts the value's name into an error of the internal package.
func (v Value) named(err error) error {
	if inner, ok := errors.AsType[*ansible.Error](err); ok {
		return &Error{Position: v.Position(), Message: v.name + ": " + inner.Message, Fix: inner.Fix, cause: inner.Cause}
	}
	return err
}

func (v Value) evaluate() (ansible.Data, error) {
	if v.err != nil {
		return ansible.Data{}, v.err
	}
	data, err := v.scope.Evaluate(v.data)
	return data, v.named(err)
}

func (v Value) child(name string, data ansible.Data) Value {
	return Value{name: name, scope: v.scope, data: data, at: data.Position(), skipped: v.skipped}
}

// single evaluates a value that must be neither a list nor a mapping.
func (v Value) single() (ansible.Data, error) {
	data, err := v.evaluate()
	if err == nil && (data.IsList() || data.IsMap()) {
		err = v.Errorf("write one value, in quotes if it holds brackets or a colon", "is %s, not a single value", data.Shape())
	}
	return data, err
}

// Text returns a scalar as text. Numbers stay as they were typed (1.30, 0644),
// booleans become "true" or "false", and undefined is "".
func (v Value) Text() (string, error) {
	data, err := v.single()
	if err != nil || data.IsNull() {
		return "", err
	}
	// A number too large to be typed, such as a token of digits, is still good text.
	scalar, _ := data.Scalar()
	if truth, ok := scalar.(bool); ok {
		return strconv.FormatBool(truth), nil
	}
	return data.Literal(), nil
}

// Bool accepts true, yes, on and 1, and their opposites, quoted or not and in
// any letter case. Undefined is false.
func (v Value) Bool() (bool, error) {
	data, err := v.single()
	if err != nil || data.IsNull() {
		return false, err
	}
	switch strings.ToLower(strings.TrimSpace(data.Literal())) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, v.Errorf("write true or false", "is not a boolean")
}

// Int returns a whole number, quoted or not. Unquoted 0644 is octal, as in
// YAML 1.1; in quotes it is decimal. Undefined is 0.
func (v Value) Int() (int, error) {
	data, err := v.single()
	if err != nil {
		return 0, err
	}
	scalar, err := data.Scalar()
	if err != nil {
		return 0, v.named(err)
	}
	if text, ok := scalar.(string); ok {
		if number, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			return number, nil
		}
		if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			scalar = number
		}
	}
	switch number := scalar.(type) {
	case nil:
		return 0, nil
	case int:
		return number, nil
	case float64:
		if number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32 {
			return int(number), nil
		}
	}
	return 0, v.Errorf("write digits only", "is not a whole number")
}

// List returns the items of a list. Undefined is nil.
func (v Value) List() ([]Value, error) {
	data, err := v.evaluate()
	if err != nil || data.IsNull() {
		return nil, err
	}
	if !data.IsList() {
		return nil, v.Errorf("write [a, b], or one item a line after a dash", "is %s, not a list", data.Shape())
	}
	values := []Value{}
	for i, item := range data.Items() {
		if !v.scope.IsOmitted(item) {
			values = append(values, v.child(fmt.Sprintf("%s[%d]", v.name, i), item))
		}
	}
	return values, nil
}

// Map returns the entries of a mapping in file order, with merge keys
// applied. Undefined is nil.
func (v Value) Map() ([]Entry, error) {
	data, err := v.evaluate()
	if err != nil || data.IsNull() {
		return nil, err
	}
	if !data.IsMap() {
		return nil, v.Errorf("write key: value lines below it", "is %s, not a mapping", data.Shape())
	}
	entries := []Entry{}
	for _, entry := range data.Entries() {
		if !v.scope.IsOmitted(entry.Value) {
			entries = append(entries, Entry{entry.Key, v.child(v.name+"."+ansible.SafeKey(entry.Key), entry.Value)})
		}
	}
	return entries, nil
}

// Get returns an entry of a mapping, which is undefined if the key is absent.
// If v is defined but cannot be read as a mapping, the result counts as
// defined and reading it gives that error.
func (v Value) Get(key string) Value {
	entries, err := v.Map()
	for _, entry := range entries {
		if entry.Key == key {
			return entry.Value
		}
	}
	return Value{name: v.name + "." + key, at: v.at, err: err}
}

// Any returns the value as nil, bool, int, float64, string, []any or
// map[string]any, typed by the rules of YAML 1.1. Dates stay text.
func (v Value) Any() (any, error) {
	data, err := v.evaluate()
	switch {
	case err != nil:
		return nil, err
	case data.IsList():
		return v.anyList()
	case data.IsMap():
		return v.anyMap()
	}
	scalar, err := data.Scalar()
	return scalar, v.named(err)
}

func (v Value) anyList() (any, error) {
	items, err := v.List()
	if err != nil {
		return nil, err
	}
	list := make([]any, len(items))
	for i, item := range items {
		if list[i], err = item.Any(); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (v Value) anyMap() (any, error) {
	entries, err := v.Map()
	if err != nil {
		return nil, err
	}
	mapping := make(map[string]any, len(entries))
	for _, entry := range entries {
		if mapping[entry.Key], err = entry.Value.Any(); err != nil {
			return nil, err
		}
	}
	return mapping, nil
}

// CheckKeys returns an error at the first key of a mapping that is not known,
// and suggests the nearest one that is.
func (v Value) CheckKeys(known ...string) error {
	entries, err := v.Map()
	for _, entry := range entries {
		if !slices.Contains(known, entry.Key) {
			return entry.Value.Errorf(ansible.Suggest(entry.Key, known, "use one of "+strings.Join(known, ", ")), "unknown key")
		}
	}
	return err
}
