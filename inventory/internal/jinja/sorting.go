package jinja

import (
	"math"
	"slices"
	"strings"
)

// key returns what an item is sorted or told apart by.
func (c *call) key(item, attribute any) any {
	value, err := c.pickOr(item, attribute, nil)
	if text, ok := value.(string); ok && err == nil && !c.flag("case_sensitive", false) {
		if err = c.spend(len(text)); err == nil {
			value, err = changeCase(text, strings.ToLower)
		}
	}
	// Whether Ansible looks at an undefined key depends on the other items.
	c.fail(firm(firstFailure(err, value)))
	return value
}

// sorted sorts the input, keeping the order of items with equal keys.
func (c *call) sorted(descending bool, key func(any) any) []any {
	type entry struct{ item, key any }
	var entries []entry
	for _, item := range c.list(anyOrder(c.input)) {
		if entries = append(entries, entry{item, key(item)}); c.err != nil {
			return nil
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		if c.err != nil {
			return 0
		}
		order, err := c.order(a.key, b.key, 0)
		c.fail(firm(err))
		if c.err == nil && order == 0 && is[unordered](c.input) && c.printed([]any{a.item}) != c.printed([]any{b.item}) {
			c.fail(unsupported("sorting the result of union, difference or intersect when items tie"))
		}
		if descending {
			return -order
		}
		return order
	})
	items := make([]any, len(entries))
	for i, entry := range entries {
		items[i] = entry.item
	}
	return items
}

func sortFilter(c *call) (any, error) {
	attributes := []any{c.named["attribute"]}
	if text, ok := attributes[0].(string); ok {
		attributes = listOf(strings.Split(text, ","))
	}
	return c.sorted(c.flag("reverse", false), func(item any) any {
		var keys []any
		for _, attribute := range attributes {
			if keys = append(keys, c.key(item, attribute)); c.err != nil {
				break
			}
		}
		return keys
	}), nil
}

func extreme(largest bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		items := c.sorted(largest, func(item any) any { return c.key(item, c.named["attribute"]) })
		if len(items) == 0 {
			return &UndefinedError{Name: "the min or max of an empty list"}, nil
		}
		return items[0], nil
	}
}

// identity returns a text that is the same for values that Python's sets hold
// to be equal, or false for a value that no set can hold.
func (c *call) identity(value any, depth int) (string, bool) {
	if c.fail(c.visit(depth)); c.err != nil {
		return "", false
	}
	switch value := value.(type) {
	case []any, unordered, Mapping:
		return "", false
	case tuple:
		p := c.newPrinter()
		for _, item := range value {
			part, ok := c.identity(item, depth+1)
			if !ok {
				return "", false
			}
			c.fail(p.write(part, ","))
		}
		return "(" + p.out.String() + ")", true
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return c.identity(int64(value), depth)
		}
	case bool:
		n, _ := integer(value)
		return c.identity(n, depth)
	}
	p := c.newPrinter()
	c.fail(firm(p.python(value, depth)))
	return p.out.String(), true
}

func (c *call) identities(items []any) ([]string, bool) {
	out := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if out[i], ok = c.identity(item, 0); !ok {
			return nil, false
		}
	}
	return out, true
}

// distinct keeps the first item of each identity that is wanted.
func distinct(items []any, identities []string, wanted func(string) bool) []any {
	out, seen := []any{}, map[string]bool{}
	for i, identity := range identities {
		if !seen[identity] && wanted(identity) {
			out = append(out, items[i])
		}
		seen[identity] = true
	}
	return out
}

func always(string) bool { return true }

// distinctSlowly is Ansible's way with items that no set can hold.
func (c *call) distinctSlowly(items []any) (any, error) {
	out := []any{}
	for _, item := range items {
		at, err := c.position(out, item)
		if err != nil {
			return nil, err
		}
		if at < 0 {
			out = append(out, item)
		}
	}
	return out, nil
}

func unique(c *call) (any, error) {
	items, err := c.iterate(c.input)
	if err := firstFailure(err, firm(firstFailure(items...))); err != nil {
		return nil, err
	}
	keys, err := each(items, func(item any) (any, error) { return c.key(item, c.named["attribute"]), c.err })
	if err != nil {
		return nil, err
	}
	if identities, ok := c.identities(keys); ok {
		return distinct(items, identities, always), nil
	}
	if c.has("attribute") || c.named["case_sensitive"] == false {
		return nil, mismatch("plain items", c.input)
	}
	return c.distinctSlowly(items)
}

// operands returns the two sides of a set operation, and their identities if
// Ansible would use Python's sets on them.
func (c *call) operands() (a, b []any, identities []string, sets bool) {
	a, errA := c.members(c.input)
	b, errB := c.members(c.named["b"])
	if c.fail(firm(firstFailure(errA, errB))); c.err != nil {
		return nil, nil, nil, true
	}
	identities, sets = c.identities(slices.Concat(a, b))
	if !sets && (!is[[]any](c.input) || !is[[]any](c.named["b"])) {
		c.fail(unsupported("a set operation on nested items, other than between two lists,"))
	}
	for _, item := range slices.Concat(a, b) {
		// Of 1, 1.0 and true, which one a set keeps depends on the sizes.
		if sets && (is[bool](item) || is[float64](item) || is[tuple](item)) {
			c.fail(unsupported("a set operation on booleans, decimal numbers or tuples"))
			break
		}
	}
	return a, b, identities, sets
}

func union(c *call) (any, error) {
	a, b, identities, sets := c.operands()
	if !sets {
		return c.distinctSlowly(slices.Concat(a, b))
	}
	return orderedLike(unordered{}, distinct(slices.Concat(a, b), identities, always)), nil
}

// overlap keeps the items that are, or are not, in the argument too.
func overlap(shared bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		a, b, identities, sets := c.operands()
		if !sets {
			items, err := keep(a, func(item any) (bool, error) {
				found, err := c.contains(b, item)
				return found == shared, err
			})
			c.fail(err)
			return c.distinctSlowly(items)
		}
		inB := map[string]bool{}
		for _, identity := range identities[len(a):] {
			inB[identity] = true
		}
		items := distinct(a, identities[:len(a)], func(identity string) bool { return inB[identity] == shared })
		return orderedLike(unordered{}, items), nil
	}
}
