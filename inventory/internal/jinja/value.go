package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These values exist only during evaluation. So does an error used as a value,
// which stands for something undefined or failed that nothing has needed yet.
type (
	tuple     []any
	span      []any // the result of range()
	unordered []any // two or more items that Ansible holds in a Python set
	omitted   struct{}
	noElse    struct{} // the result of a false inline if without else
	namespace struct{ fields *Dict }
	loop      struct {
		items []any
		index int
	}
)

func typeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case float64:
		return "a decimal number"
	case string:
		return "text"
	case []any, unordered:
		return "a list"
	case tuple:
		return "a tuple"
	case span:
		return "a range (add | list)"
	case Mapping:
		return "a mapping"
	case omitted:
		return "omit"
	}
	return "an object"
}

// sequence returns the items of an ordered, list-like value.
func sequence(value any) ([]any, bool) {
	switch value := value.(type) {
	case []any:
		return value, true
	case tuple:
		return value, true
	case span:
		return value, true
	}
	return nil, false
}

// integer accepts booleans too, which Python counts as integers.
func integer(value any) (int64, bool) {
	if flag, ok := value.(bool); ok {
		if flag {
			return 1, true
		}
		return 0, true
	}
	n, ok := value.(int64)
	return n, ok
}

func number(value any) (float64, bool) {
	if n, ok := integer(value); ok {
		return float64(n), true
	}
	f, ok := value.(float64)
	return f, ok
}

func (e *evaluator) truth(value any) (bool, error) {
	switch value := value.(type) {
	case nil, noElse:
		return false, nil
	case string:
		return value != "", nil
	}
	if f, ok := number(value); ok {
		return f != 0, nil
	}
	size, err := e.length(value)
	return size > 0, err
}

func (e *evaluator) length(value any) (int, error) {
	switch value := value.(type) {
	case string:
		return utf8.RuneCountInString(value), e.spend(len(value))
	case unordered:
		return len(value), nil
	case Mapping:
		keys, err := e.keys(value)
		return len(keys), err
	}
	if items, ok := sequence(value); ok {
		return len(items), nil
	}
	return 0, mismatch("text, a list or a mapping", value)
}

func (e *evaluator) keys(m Mapping) ([]string, error) {
	keys, err := m.Keys()
	if err != nil {
		return nil, err
	}
	return keys, e.spend(len(keys) * stepCost)
}

// iterate returns what a for loop would see. The caller must not change it.
func (e *evaluator) iterate(value any) ([]any, error) {
	switch value := value.(type) {
	case string:
		if err := e.spend(len(value) * 2 * stepCost); err != nil {
			return nil, err
		}
		return listOf(strings.Split(value, "")), nil
	case Mapping:
		keys, err := e.keys(value)
		return listOf(keys), err
	}
	if items, ok := sequence(value); ok {
		return items, e.spend(len(items) * stepCost)
	}
	return nil, mismatch("a list", value)
}

// items is iterate for callers that use every item.
func (e *evaluator) items(value any) ([]any, error) {
	items, err := e.iterate(value)
	if err != nil {
		return nil, err
	}
	return items, firstFailure(items...)
}

// members is items for callers to whom the order does not matter.
func (e *evaluator) members(value any) ([]any, error) { return e.items(anyOrder(value)) }

func anyOrder(value any) any {
	if set, ok := value.(unordered); ok {
		return []any(set)
	}
	return value
}

// orderedLike marks items as unordered if they came from an unordered source.
func orderedLike(source any, items []any) any {
	if _, ok := source.(unordered); ok && len(items) > 1 {
		return unordered(items)
	}
	return items
}

func firstFailure(values ...any) error {
	for _, value := range values {
		if err, ok := value.(error); ok {
			return err
		}
	}
	return nil
}

// entries reads all of a mapping into a new Dict.
func (e *evaluator) entries(value any) (*Dict, error) {
	m, ok := value.(Mapping)
	if !ok {
		return nil, mismatch("a mapping", value)
	}
	keys, err := e.keys(m)
	if err != nil {
		return nil, err
	}
	out := NewDict()
	for _, key := range keys {
		item, found := get(m, key)
		if err := firstFailure(item, e.spend(len(key)+4*stepCost)); err != nil {
			return nil, err
		}
		if found {
			out.Set(key, item)
		}
	}
	return out, e.spend(dictCost)
}

// get turns a failure into a value, to be reported if it is used.
func get(m Mapping, key string) (value any, found bool) {
	if m == nil {
		return nil, false
	}
	value, found, err := m.Get(key)
	if err != nil {
		return err, true
	}
	return value, found
}

// finish copies a value into the types that Render returns.
func (e *evaluator) finish(value any, depth int) (any, error) {
	if err := e.visit(depth); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case nil, bool, int64, float64, omitted:
		return value, nil
	case string:
		return value, e.spend(len(value))
	case tuple:
		return e.finish([]any(value), depth)
	case []any:
		items, err := each(value, func(item any) (any, error) { return e.finish(item, depth+1) })
		return slices.DeleteFunc(items, isOmitted), err
	case Mapping:
		dict, err := e.entries(value)
		if err != nil {
			return nil, err
		}
		out := NewDict()
		for _, key := range dict.keys {
			item, err := e.finish(dict.values[key], depth+1)
			if err != nil {
				return nil, err
			}
			if !isOmitted(item) {
				out.Set(key, item)
			}
		}
		return out, nil
	}
	return nil, mismatch("a plain value", value)
}

func isOmitted(value any) bool { return is[omitted](value) }

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func each[T any](items []T, convert func(T) (any, error)) ([]any, error) {
	out := make([]any, len(items))
	for i, item := range items {
		var err error
		if out[i], err = convert(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func listOf(texts []string) []any {
	out := make([]any, len(texts))
	for i, text := range texts {
		out[i] = text
	}
	return out
}

// isSpace is Python's idea of white space.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
