package jinja

import (
	"errors"
	"slices"
)

func extract(c *call) (any, error) {
	keys := []any{c.input}
	if more := c.named["morekeys"]; is[[]any](more) {
		keys = append(keys, c.list(more)...)
	} else if more != nil {
		keys = append(keys, more)
	}
	value := c.named["container"]
	for i, key := range keys {
		var err error
		value, err = c.index(value, key, func() string {
			if name, ok := key.(string); ok && i > 0 {
				return "item." + c.mention(name)
			}
			return "an item that extract looks for"
		})
		if err != nil {
			return nil, err
		}
	}
	return value, nil
}

var listMerges = []string{"replace", "keep", "append", "prepend", "append_rp", "prepend_rp"}

func combine(c *call) (any, error) {
	recursive, lists := c.flag("recursive", false), c.text("list_merge", "replace")
	if !slices.Contains(listMerges, lists) {
		return nil, errors.New("list_merge must be replace, keep, append, prepend, append_rp or prepend_rp")
	}
	layers := c.flatten(nil, slices.Concat([]any{c.input}, c.rest.values), 1, true, 0)
	if len(layers) == 0 {
		return NewDict(), nil
	}
	// Ansible merges from the right, which shows in the order of keys.
	result := layers[len(layers)-1]
	for _, layer := range slices.Backward(layers[:len(layers)-1]) {
		var err error
		if result, err = c.merge(layer, result, recursive, lists, 0); err != nil {
			return nil, firm(err)
		}
	}
	return result, nil
}

func (c *call) merge(lower, upper any, recursive bool, lists string, depth int) (any, error) {
	out, errLower := c.entries(lower)
	over, errUpper := c.entries(upper)
	if err := firstFailure(errLower, errUpper, c.visit(depth)); err != nil {
		return nil, err
	}
	if same, err := c.equal(out, over, depth); err != nil || same {
		return over, err
	}
	for _, key := range over.keys {
		old, value := out.values[key], over.values[key]
		var err error
		switch {
		case recursive && is[Mapping](old) && is[Mapping](value):
			value, err = c.merge(old, value, recursive, lists, depth+1)
		case lists != "replace" && is[[]any](anyOrder(old)) && is[[]any](anyOrder(value)):
			value, err = c.mergeLists(c.list(old), c.list(value), lists)
		}
		if err != nil {
			return nil, err
		}
		out.Set(key, value)
	}
	return out, nil
}

func (c *call) mergeLists(old, added []any, how string) ([]any, error) {
	if how == "append_rp" || how == "prepend_rp" {
		var err error
		if old, err = keep(old, func(item any) (bool, error) { return c.relate("not in", item, added) }); err != nil {
			return nil, err
		}
	}
	switch how {
	case "append", "append_rp":
		return c.concat(old, added)
	case "prepend", "prepend_rp":
		return c.concat(added, old)
	}
	return old, nil
}

func dictToItems(c *call) (any, error) {
	keyName, valueName := c.text("key_name", "key"), c.text("value_name", "value")
	dict, err := c.entries(c.input)
	if err != nil {
		return nil, err
	}
	return each(dict.keys, func(key string) (any, error) {
		return c.newDict([]any{keyName, key, valueName, dict.values[key]})
	})
}

func itemsToDict(c *call) (any, error) {
	items, ok := sequence(c.input)
	if !ok {
		return nil, mismatch("a list", c.input)
	}
	names := []string{c.text("key_name", "key"), c.text("value_name", "value")}
	var parts []any
	for _, item := range items {
		m, ok := item.(Mapping)
		if !ok {
			return nil, mismatch("a mapping", item)
		}
		for _, name := range names {
			value, found, err := c.findKey(m, name)
			if err := firstFailure(err, value); err != nil {
				return nil, err
			}
			if !found {
				return nil, errors.New("an item lacks its key or its value")
			}
			parts = append(parts, value)
		}
	}
	return c.newDict(parts)
}
