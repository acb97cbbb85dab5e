package jinja

import (
	"errors"
	"slices"
)

var globals = map[string]function{
	"range":     {params: "a b? step?", run: rangeFunction},
	"dict":      {params: "items? **", run: dictFunction},
	"namespace": {params: "**", run: func(c *call) (any, error) { return namespace{c.keywordDict()}, nil }},
	"lookup":    {params: "plugin * wantlist? **", run: lookupFunction(false)},
	"query":     {params: "plugin * **", run: lookupFunction(true)},
	"q":         {params: "plugin * **", run: lookupFunction(true)},
}

// otherGlobals exist in Ansible, so they must not count as undefined.
var otherGlobals = []string{"cycler", "joiner", "lipsum", "now", "undef"}

func (e *evaluator) global(name string, args arguments) (any, error) {
	f, found := globals[name]
	if !found {
		return nil, unsupported("the function " + name)
	}
	_, local := e.local(name)
	if _, variable := get(e.env.Vars, name); local || variable {
		return nil, errors.New("a variable named " + name + " hides the function; rename the variable")
	}
	if name == "range" && len(args.labels) > 0 || name == "dict" && slices.Contains(args.labels, "items") {
		return nil, unsupported("that named argument of " + name)
	}
	result, err := e.invoke(name, f, nil, args)
	if failure, ok := result.(error); ok && !isUndefined(failure) {
		// Ansible stops at a failed lookup, whether or not it is used.
		return nil, failure
	}
	return result, err
}

func rangeFunction(c *call) (any, error) {
	start, stop, step := int64(0), c.integer("a", 0), c.integer("step", 1)
	if _, given := c.named["b"]; given {
		start, stop = stop, c.integer("b", 0)
	}
	if step == 0 {
		return nil, errors.New("the step is zero")
	}
	out := span{}
	for n := start; step > 0 && n < stop || step < 0 && n > stop; n += step {
		if out = append(out, n); len(out) > maxRange {
			return nil, errTooWide
		}
		if (n+step > n) != (step > 0) { // the next would overflow, so it is past stop
			break
		}
	}
	return out, c.spend(len(out) * stepCost)
}

func dictFunction(c *call) (any, error) {
	var parts []any
	source := c.any("items", []any{})
	if is[Mapping](source) {
		dict, err := c.entries(source)
		if err != nil {
			return nil, firm(err)
		}
		for _, key := range dict.keys {
			parts = append(parts, key, dict.values[key])
		}
	} else {
		items, err := c.items(source)
		if err != nil {
			return nil, firm(err)
		}
		for _, item := range items {
			pair, err := c.items(item)
			if err != nil {
				return nil, firm(err)
			}
			if len(pair) != 2 {
				return nil, errors.New("expected pairs of a key and a value")
			}
			parts = append(parts, pair...)
		}
	}
	for i, label := range c.rest.labels {
		parts = append(parts, label, c.rest.keywords[i])
	}
	return c.newDict(parts)
}
