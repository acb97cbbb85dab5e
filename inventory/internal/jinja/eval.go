package jinja

import (
	"slices"
	"strings"
)

// eval returns an error only where Ansible stops at once. Something undefined,
// or a failed filter, comes back as a value, since it may yet go unused.
func (e *evaluator) eval(n *node) (any, error) {
	if err := e.spend(stepCost + len(n.name) + len(e.scopes)); err != nil {
		return nil, err
	}
	switch n.kind {
	case nodeLiteral:
		return n.value, nil
	case nodeName:
		return e.variable(n.name), nil
	case nodeIf:
		return e.evalIf(n)
	case nodeLogic:
		return e.evalLogic(n)
	case nodeNot:
		holds, err := e.holds(n.parts[0])
		return !holds, err
	case nodeCompare:
		return e.evalCompare(n)
	case nodeCall:
		return e.evalCall(n)
	}
	parts, err := each(n.parts, e.eval)
	if err != nil {
		return nil, err
	}
	switch n.kind {
	case nodeTuple:
		return tuple(parts), nil
	case nodeDict:
		return e.newDict(parts)
	case nodeSign:
		return sign(n.name, parts[0])
	case nodeOperator:
		return e.operate(n.name, parts[0], parts[1])
	case nodeAttribute:
		return e.attribute(parts[0], n.name, n.path)
	case nodeIndex:
		return e.index(parts[0], parts[1], n.path)
	case nodeSlice:
		return e.slice(parts[0], parts[1:])
	case nodeFilter:
		return e.filter(n.name, parts[0], splitArguments(parts[1:], n.labels))
	case nodeTest:
		return e.test(n.name, parts[0], splitArguments(parts[1:], n.labels))
	default:
		return parts, nil
	}
}

func (e *evaluator) holds(n *node) (bool, error) {
	value, err := e.eval(n)
	if err != nil {
		return false, err
	}
	return e.truth(value)
}

func (e *evaluator) local(name string) (any, bool) {
	for _, scope := range slices.Backward(e.scopes) {
		if value, found := scope[name]; found {
			return value, true
		}
	}
	return nil, false
}

func (e *evaluator) variable(name string) any {
	if value, found := e.local(name); found {
		return value
	}
	if name == "self" { // Jinja's own name for the template
		return unsupported("the name self")
	}
	if value, found := get(e.env.Vars, name); found {
		if e.readAt == nil {
			e.readAt = map[string]int{}
		}
		e.readAt[name] = max(e.readAt[name], len(e.scopes))
		return value
	}
	if name == "omit" {
		return omitted{}
	}
	if _, found := globals[name]; found || slices.Contains(otherGlobals, name) {
		return unsupported("using the function " + name + " as a value")
	}
	return &UndefinedError{Name: name}
}

// path spells an expression for a message, leaving out what is computed.
func (n *node) path() string {
	switch n.kind {
	case nodeName:
		return n.name
	case nodeAttribute:
		return n.parts[0].path() + "." + n.name
	case nodeIndex:
		if key, ok := n.parts[1].value.(string); ok {
			return n.parts[0].path() + "." + key
		}
		if is[int64](n.parts[1].value) {
			return n.parts[0].path() + "[" + Print(n.parts[1].value) + "]"
		}
		return n.parts[0].path() + "[" + n.parts[1].path() + "]"
	}
	return "..."
}

// mention returns a name for a message if the template spells it out.
// Otherwise it came from a value, which may be a secret.
func (e *evaluator) mention(name string) string {
	if len(name) <= 80 && e.spend(len(e.source)) == nil && strings.Contains(e.source, name) {
		return name
	}
	return "..."
}

func (e *evaluator) evalIf(n *node) (any, error) {
	holds, err := e.holds(n.parts[0])
	if err != nil {
		return nil, err
	}
	if holds {
		return e.eval(n.parts[1])
	}
	return e.eval(n.parts[2])
}

func (e *evaluator) evalLogic(n *node) (any, error) {
	left, err := e.eval(n.parts[0])
	if err != nil {
		return nil, err
	}
	holds, err := e.truth(left)
	if err != nil || holds == (n.name == "or") {
		return left, err
	}
	return e.eval(n.parts[1])
}

func (e *evaluator) evalCompare(n *node) (any, error) {
	left, err := e.eval(n.parts[0])
	if err != nil {
		return nil, err
	}
	for i, operator := range n.labels {
		right, err := e.eval(n.parts[i+1])
		if err != nil {
			return nil, err
		}
		if holds, err := e.relate(operator, left, right); err != nil || !holds {
			return false, err
		}
		left = right
	}
	return true, nil
}

func (e *evaluator) evalCall(n *node) (any, error) {
	callee := n.parts[0]
	var subject any
	var err error
	switch callee.kind {
	case nodeAttribute:
		subject, err = e.eval(callee.parts[0])
	case nodeName:
	default:
		err = unsupported("calling the result of an expression")
	}
	if err != nil {
		return nil, err
	}
	values, err := each(n.parts[1:], e.eval)
	if err != nil {
		return nil, err
	}
	if callee.kind == nodeName {
		return e.global(callee.name, splitArguments(values, n.labels))
	}
	return e.method(callee.name, subject, splitArguments(values, n.labels))
}

// newDict makes a Dict of keys and values given in turn.
func (e *evaluator) newDict(parts []any) (any, error) {
	out := NewDict()
	for pair := range slices.Chunk(parts, 2) {
		key, ok := pair[0].(string)
		if !ok {
			return nil, firstFailure(pair[0], unsupported("a key that is not text"))
		}
		if err := e.spend(len(key) + 4*stepCost); err != nil {
			return nil, err
		}
		out.Set(key, pair[1])
	}
	return out, e.spend(dictCost)
}
