package jinja

import (
	"errors"
	"math"
	"slices"
	"strings"
)

func length(c *call) (any, error) {
	size, err := c.length(c.input)
	return int64(size), err
}

func toList(c *call) (any, error) { return orderedLike(c.input, c.list(anyOrder(c.input))), nil }

func first(c *call) (any, error) { return c.end("first") }

func last(c *call) (any, error) { return c.end("last") }

func (c *call) end(which string) (any, error) {
	items, ok := sequence(c.input)
	if !ok {
		items = c.list(c.input)
	}
	switch {
	case len(items) == 0:
		return &UndefinedError{Name: "the " + which + " item of an empty list"}, nil
	case which == "first":
		return items[0], nil
	}
	return items[len(items)-1], nil
}

func joinFilter(c *call) (any, error) {
	items, err := each(c.list(c.input), c.pick)
	if err != nil {
		return nil, err
	}
	return c.join(items, c.printed(c.any("d", "")))
}

func reverse(c *call) (any, error) {
	items := slices.Clone(c.list(c.input))
	slices.Reverse(items)
	if is[string](c.input) {
		return c.join(items, "")
	}
	return items, nil
}

func flattenFilter(c *call) (any, error) {
	levels := int64(math.MaxInt64)
	if c.has("levels") {
		levels = c.integer("levels", 0)
	}
	return c.flatten([]any{}, c.input, levels, c.flag("skip_nulls", true), 0), nil
}

// flatten appends to out.
func (c *call) flatten(out []any, value any, levels int64, skipNulls bool, depth int) []any {
	if c.fail(c.visit(depth)); c.err != nil {
		return out
	}
	for _, item := range c.list(value) {
		_, nested := sequence(anyOrder(item))
		switch {
		case skipNulls && (item == nil || item == "None" || item == "null"):
		case nested && levels > 0:
			out = c.flatten(out, item, levels-1, skipNulls, depth+1)
		default:
			out = append(out, item)
		}
	}
	return out
}

func zip(c *call) (any, error) {
	var columns [][]any
	size := math.MaxInt
	for _, value := range slices.Concat([]any{c.input}, c.rest.values) {
		items, err := c.iterate(value)
		// Whether Ansible reaches an undefined item depends on the lengths.
		if err := firstFailure(err, firm(firstFailure(items...))); err != nil {
			return nil, err
		}
		columns, size = append(columns, items), min(size, len(items))
	}
	rows := make([]any, size)
	for i := range rows {
		row := make(tuple, len(columns))
		for j, column := range columns {
			row[j] = column[i]
		}
		rows[i] = row
	}
	return rows, nil
}

func product(c *call) (any, error) {
	left, right := c.list(c.input), c.list(c.named["other"])
	if err := c.spend(len(left) * len(right) * 4 * stepCost); err != nil {
		return nil, err
	}
	rows := []any{}
	for _, a := range left {
		for _, b := range right {
			rows = append(rows, tuple{a, b})
		}
	}
	return rows, nil
}

func sum(c *call) (any, error) {
	total := c.any("start", int64(0))
	if is[string](total) {
		return nil, errors.New("text cannot be summed; use join")
	}
	items, err := c.iterate(c.input)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		value, err := c.pick(item)
		if err != nil {
			return nil, err
		}
		if is[float64](value) { // the rounding depends on Python's version
			return nil, unsupported("a sum of decimal numbers")
		}
		if total, err = c.operate("+", total, value); err != nil {
			return nil, err
		}
	}
	return total, nil
}

// pick returns the part of an item that the argument attribute names.
func (c *call) pick(item any) (any, error) { return c.pickOr(item, c.named["attribute"], nil) }

func (c *call) pickOr(item, attribute, fallback any) (any, error) {
	if attribute == nil {
		return item, nil
	}
	keys := []any{attribute}
	dotted, isText := attribute.(string)
	if isText {
		if err := c.spend((len(dotted) + 1) * stepCost / 2); err != nil {
			return nil, err
		}
		keys = listOf(strings.Split(dotted, "."))
	}
	for _, key := range keys {
		var err error
		if isText && isDigits(key.(string)) {
			if key, err = parseInteger(key.(string)); err != nil {
				return nil, err
			}
		}
		if item, err = c.index(item, key, func() string { return "item." + c.mention(dotted) }); err != nil {
			return nil, err
		}
		if fallback != nil && isUndefined(item) {
			item = fallback
		}
	}
	return item, nil
}

// candidates returns the input of map or select, which take anything false as
// an empty list and let undefined items through.
func (c *call) candidates() []any {
	holds, err := c.truth(c.input)
	var items []any
	if holds {
		items, err = c.iterate(anyOrder(c.input))
	}
	if c.fail(err); err != nil {
		return nil
	}
	return items
}

// delegate splits the arguments into the name of a filter or test and its own.
func (c *call) delegate() (string, arguments) {
	args := c.rest
	args.values = args.values[1:]
	return c.mustText(c.rest.values[0]), args
}

func mapFilter(c *call) (any, error) {
	var convert func(any) (any, error)
	if len(c.rest.values) > 0 {
		name, args := c.delegate()
		convert = func(item any) (any, error) { return c.filter(name, item, args) }
	} else {
		if err := c.bind("attribute default?", c.rest); err != nil {
			return nil, err
		}
		convert = func(item any) (any, error) { return c.pickOr(item, c.named["attribute"], c.named["default"]) }
	}
	items, err := each(c.candidates(), convert)
	return orderedLike(c.input, items), err
}

func selector(wanted bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		items, err := keep(c.candidates(), func(item any) (bool, error) {
			value, err := c.pick(item)
			if err == nil && len(c.rest.values) > 0 {
				name, args := c.delegate()
				value, err = c.test(name, value, args)
			}
			if err != nil {
				return false, err
			}
			holds, err := c.truth(value)
			return holds == wanted, err
		})
		return orderedLike(c.input, items), err
	}
}
