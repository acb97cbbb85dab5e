package jinja

import (
	"errors"
	"fmt"
	"strings"
)

// evaluator holds the state of one Render.
type evaluator struct {
	env    Env
	source string
	scopes []map[string]any // the template's own names, innermost last
	// readAt holds the deepest scope from which each name was read.
	readAt map[string]int
	output []any
	work   int
}

// run executes statements in a scope of their own.
func (e *evaluator) run(body []statement) error {
	defer e.enter()()
	return e.execute(body)
}

func (e *evaluator) enter() (leave func()) {
	e.scopes = append(e.scopes, nil)
	return func() { e.scopes = e.scopes[:len(e.scopes)-1] }
}

func (e *evaluator) define(name string, value any) {
	scope := &e.scopes[len(e.scopes)-1]
	if *scope == nil {
		*scope = map[string]any{}
	}
	(*scope)[name] = value
}

func (e *evaluator) execute(body []statement) error {
	for _, s := range body {
		var err error
		switch s := s.(type) {
		case *node:
			err = e.emit(s)
		case ifStatement:
			err = e.runIf(s)
		case forStatement:
			err = e.runFor(s)
		case setStatement:
			err = e.runSet(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluator) emit(n *node) error {
	value, err := e.eval(n)
	if err == nil && !is[noElse](value) {
		value, err = e.finish(value, 0)
	}
	if err == nil && value != nil { // Ansible prints nothing for null
		e.output = append(e.output, value)
	}
	return err
}

// result joins the output, unless it is a single value.
func (e *evaluator) result() (any, error) {
	switch {
	case len(e.output) == 0:
		return nil, nil
	case len(e.output) > 1:
	case isOmitted(e.output[0]):
		return nil, ErrOmitted
	case is[noElse](e.output[0]):
		return nil, errNoElse
	default:
		return e.output[0], nil
	}
	var out strings.Builder
	for _, value := range e.output {
		if isOmitted(value) || is[noElse](value) {
			continue
		}
		text, err := e.str(value)
		if err != nil {
			return nil, err
		}
		if out.Len()+len(text) > maxText {
			return nil, errTooLong
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

func (e *evaluator) runIf(s ifStatement) error {
	for _, b := range s.branches {
		holds, err := e.holds(b.condition)
		if err != nil {
			return err
		}
		if holds {
			return e.execute(b.body)
		}
	}
	return e.execute(s.otherwise)
}

func (e *evaluator) runFor(s forStatement) error {
	source, err := e.eval(s.source)
	if err != nil {
		return err
	}
	items, err := e.iterate(source)
	if err == nil && s.filter != nil {
		items, err = keep(items, func(item any) (bool, error) {
			defer e.enter()()
			if err := e.assign(s.target, item); err != nil {
				return false, err
			}
			return e.holds(s.filter)
		})
	}
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return e.run(s.otherwise)
	}
	for i := range items {
		if err := e.runTurn(s, loop{items, i}); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluator) runTurn(s forStatement, turn loop) error {
	defer e.enter()()
	e.define("loop", turn)
	if err := e.assign(s.target, turn.items[turn.index]); err != nil {
		return err
	}
	return e.execute(s.body)
}

func (e *evaluator) runSet(s setStatement) error {
	value, err := e.eval(s.value)
	if err != nil {
		return err
	}
	if s.field != "" {
		space, ok := e.variable(s.target[0]).(namespace)
		if !ok {
			return errors.New("only a field of a namespace() can be set")
		}
		space.fields.Set(s.field, value)
		return e.spend(dictCost)
	}
	for _, name := range s.target {
		// Jinja may hide the variable from the earlier loop as well.
		if e.readAt[name] > len(e.scopes) {
			return unsupported("setting " + name + " after a loop that reads the variable of that name")
		}
	}
	return e.assign(s.target, value)
}

func (e *evaluator) assign(names target, value any) error {
	items := []any{value}
	if len(names) > 1 {
		var err error
		if items, err = e.iterate(value); err != nil {
			return err
		}
		if len(items) != len(names) {
			return fmt.Errorf("expected %d items to unpack", len(names))
		}
	}
	for i, name := range names {
		if err := e.spend(2*stepCost + len(name)); err != nil {
			return err
		}
		e.define(name, items[i])
	}
	return nil
}

func keep(items []any, wanted func(any) (bool, error)) ([]any, error) {
	out := []any{}
	for _, item := range items {
		ok, err := wanted(item)
		if err != nil {
			return nil, err
		}
		if ok {
			out = append(out, item)
		}
	}
	return out, nil
}
