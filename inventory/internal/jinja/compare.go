package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"
)

// relate applies a comparison operator.
func (e *evaluator) relate(operator string, left, right any) (bool, error) {
	switch operator {
	case "==", "!=":
		same, err := e.equal(left, right, 0)
		return same == (operator == "=="), err
	case "in", "not in":
		found, err := e.contains(right, left)
		return found == (operator == "in"), err
	}
	order, err := e.order(left, right, 0)
	return satisfies(operator, order), err
}

func satisfies(operator string, order int) bool {
	switch {
	case order < 0:
		return operator == "<" || operator == "<=" || operator == "!="
	case order > 0:
		return operator == ">" || operator == ">=" || operator == "!="
	}
	return operator == "==" || operator == "<=" || operator == ">="
}

func (e *evaluator) equal(left, right any, depth int) (bool, error) {
	if err := firstFailure(e.visit(depth), left, right); err != nil {
		if depth > 0 { // Python may skip an item that it finds on both sides
			err = firm(err)
		}
		return false, err
	}
	for _, value := range []any{left, right} {
		switch value.(type) {
		case span, unordered, noElse, loop, namespace:
			return false, mismatch("a plain value to compare", value)
		}
	}
	_, leftNumber := number(left)
	_, rightNumber := number(right)
	switch {
	case leftNumber && rightNumber, is[string](left) && is[string](right):
		order, err := e.order(left, right, depth)
		return order == 0, err
	case is[Mapping](left) && is[Mapping](right):
		return e.equalMappings(left, right, depth)
	case sameSequenceType(left, right):
		a, _ := sequence(left)
		b, _ := sequence(right)
		if len(a) != len(b) {
			return false, nil
		}
		at, err := e.firstDifference(a, b, depth)
		return at == len(a), err
	}
	return left == nil && right == nil || isOmitted(left) && isOmitted(right), nil
}

func sameSequenceType(left, right any) bool {
	return is[[]any](left) && is[[]any](right) || is[tuple](left) && is[tuple](right)
}

func (e *evaluator) firstDifference(a, b []any, depth int) (int, error) {
	for i := range min(len(a), len(b)) {
		if same, err := e.equal(a[i], b[i], depth+1); err != nil || !same {
			return i, err
		}
	}
	return min(len(a), len(b)), nil
}

func (e *evaluator) equalMappings(left, right any, depth int) (bool, error) {
	a, err := e.entries(left)
	if err != nil {
		return false, firm(err)
	}
	b, err := e.entries(right)
	if err != nil || len(a.keys) != len(b.keys) {
		return false, firm(err)
	}
	for _, key := range a.keys {
		other, found := b.values[key]
		if !found {
			return false, nil
		}
		if same, err := e.equal(a.values[key], other, depth+1); err != nil || !same {
			return false, err
		}
	}
	return true, nil
}

// order returns -1, 0 or 1, for the types that Python can order.
func (e *evaluator) order(left, right any, depth int) (int, error) {
	if err := firstFailure(e.visit(depth), left, right); err != nil {
		return 0, err
	}
	x, leftNumber := number(left)
	y, rightNumber := number(right)
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return 0, errNotFinite
	case leftNumber && rightNumber:
		if x != y || math.Abs(x) < 1<<53 {
			return cmp.Compare(x, y), nil
		}
		return exact(left).Cmp(exact(right)), nil
	case is[string](left) && is[string](right):
		a, b := left.(string), right.(string)
		return strings.Compare(a, b), e.spend(min(len(a), len(b)) / stepCost)
	case sameSequenceType(left, right):
		a, _ := sequence(left)
		b, _ := sequence(right)
		at, err := e.firstDifference(a, b, depth)
		if err != nil || at == len(a) || at == len(b) {
			return cmp.Compare(len(a), len(b)), err
		}
		return e.order(a[at], b[at], depth+1)
	}
	return 0, fmt.Errorf("%s and %s cannot be put in order", typeName(left), typeName(right))
}

func exact(value any) *big.Float {
	if n, ok := integer(value); ok {
		return new(big.Float).SetInt64(n)
	}
	return big.NewFloat(value.(float64))
}

func (e *evaluator) contains(container, item any) (bool, error) {
	switch container := container.(type) {
	case string:
		part, ok := item.(string)
		if !ok {
			return false, firm(mismatch("text to look for in text", item))
		}
		return strings.Contains(container, part), e.spend(len(container))
	case Mapping:
		_, found, err := e.findKey(container, item)
		return found, err
	}
	items, ok := sequence(anyOrder(container))
	if !ok {
		return false, mismatch("text, a list or a mapping after in", container)
	}
	at, err := e.position(items, item)
	return at >= 0, err
}

// position returns the index of the first equal item, or -1.
func (e *evaluator) position(items []any, item any) (int, error) {
	for i, other := range items {
		if same, err := e.equal(item, other, 0); err != nil || same {
			return i, err
		}
	}
	return -1, nil
}
