package jinja

import (
	"errors"
	"slices"
	"strings"
)

// The attributes of Python's own types. Jinja finds these where a template
// meant a key, so they are refused, not reported as undefined.
var (
	textAttributes = strings.Fields(`capitalize casefold center count encode endswith expandtabs find format
		format_map index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable
		isspace istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace
		rfind rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title translate
		upper zfill`)
	listAttributes   = strings.Fields(`append clear copy count extend index insert pop remove reverse sort`)
	dictAttributes   = strings.Fields(`clear copy fromkeys get items keys pop popitem setdefault update values`)
	numberAttributes = strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes
		from_number fromhex hex imag is_integer numerator real to_bytes`)
)

func isPythonAttribute(value any, name string) bool {
	if strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__") {
		return true
	}
	switch value.(type) {
	case nil:
		return false
	case string:
		return slices.Contains(textAttributes, name)
	case []any, tuple, unordered:
		return slices.Contains(listAttributes, name)
	case Mapping:
		return slices.Contains(dictAttributes, name)
	case bool, int64, float64:
		return slices.Contains(numberAttributes, name)
	}
	return true
}

// attribute is value.name. path names the result if it is undefined.
func (e *evaluator) attribute(value any, name string, path func() string) (any, error) {
	if is[Mapping](value) && slices.Contains(dictAttributes, name) {
		return nil, errors.New("." + name + " is a method of a mapping; call it, or write ['" + name + "'] for the key")
	}
	return e.index(value, name, path)
}

// index is value[key].
func (e *evaluator) index(value, key any, path func() string) (any, error) {
	if is[error](value) {
		return value, nil
	}
	item, found, err := e.find(value, key)
	if err != nil || found {
		return item, err
	}
	if name, ok := key.(string); ok && isPythonAttribute(value, name) {
		return nil, unsupported("the attribute " + e.mention(name) + " of " + typeName(value))
	}
	name := path()
	return &UndefinedError{Name: name}, e.spend(len(name) + 4*stepCost)
}

func (e *evaluator) find(value, key any) (item any, found bool, err error) {
	name, _ := key.(string)
	switch value := value.(type) {
	case Mapping:
		return e.findKey(value, key)
	case namespace:
		item, found = get(value.fields, name)
		return item, found, e.spend(len(name))
	case loop:
		item, found = value.field(name)
		return item, found, nil
	case unordered, noElse, omitted:
		return nil, false, mismatch("a list or a mapping", value)
	}
	at, ok := integer(key)
	if !ok {
		return nil, false, firstFailure(key)
	}
	items, _ := sequence(value)
	if is[string](value) {
		if items, err = e.iterate(value); err != nil {
			return nil, false, err
		}
	}
	if at < 0 {
		at += int64(len(items))
	}
	if at < 0 || at >= int64(len(items)) {
		return nil, false, nil
	}
	return items[at], true, nil
}

func (e *evaluator) findKey(m Mapping, key any) (item any, found bool, err error) {
	switch key := key.(type) {
	case string:
		item, found = get(m, key)
		return item, found, e.spend(len(key))
	case nil, bool, int64, float64:
		// Keys are text here, so 1 cannot be told from "1".
		if _, found := get(m, Print(key)); !found && (key == nil || is[int64](key)) {
			return nil, false, nil
		}
	}
	return nil, false, firstFailure(key, unsupported("a key that is not text"))
}

func (l loop) field(name string) (any, bool) {
	index, length := int64(l.index), int64(len(l.items))
	switch name {
	case "index":
		return index + 1, true
	case "index0":
		return index, true
	case "revindex":
		return length - index, true
	case "revindex0":
		return length - index - 1, true
	case "first":
		return index == 0, true
	case "last":
		return index == length-1, true
	case "length":
		return length, true
	case "previtem", "nextitem":
		if name == "previtem" {
			index -= 2
		}
		if index++; index < 0 || index >= length {
			return &UndefinedError{Name: "loop." + name}, true
		}
		return l.items[index], true
	}
	return nil, false
}

// slice is value[start:stop:step].
func (e *evaluator) slice(value any, bounds []any) (any, error) {
	switch value.(type) {
	case error:
		return value, nil
	case Mapping:
		return nil, mismatch("text or a list", value)
	}
	items, err := e.iterate(value)
	if err != nil {
		return nil, err
	}
	for _, bound := range bounds {
		if _, ok := integer(bound); !ok && bound != nil {
			return nil, firm(mismatch("an integer in a slice", bound))
		}
	}
	size := int64(len(items))
	step, given := integer(bounds[2])
	if !given {
		step = 1
	}
	if step == 0 {
		return nil, errors.New("the step of a slice is zero")
	}
	step = min(max(step, -size-1), size+1)
	start, stop := int64(0), size
	if step < 0 {
		start, stop = size-1, -1
	}
	clamp := func(bound any, fallback int64) int64 {
		at, given := integer(bound)
		if !given {
			return fallback
		}
		if at < 0 {
			at += size
		}
		return min(max(at, min(start, stop)), max(start, stop))
	}
	out := []any{}
	for at, end := clamp(bounds[0], start), clamp(bounds[1], stop); (end-at)*step > 0; at += step {
		out = append(out, items[at])
	}
	switch value.(type) {
	case string:
		return e.join(out, "")
	case tuple:
		return tuple(out), nil
	case span:
		return span(out), nil
	}
	return out, nil
}
