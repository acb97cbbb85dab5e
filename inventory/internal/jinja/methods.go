package jinja

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

var textMethods = map[string]function{
	"split":      {params: "sep? maxsplit?", run: split},
	"rsplit":     {params: "sep? maxsplit?", run: rsplit},
	"splitlines": {run: func(c *call) (any, error) { return listOf(c.lines(c.mustText(c.input))), nil }},
	"join":       {params: "items", run: joinMethod},
	"startswith": {params: "affix", run: hasAffix(strings.HasPrefix)},
	"endswith":   {params: "affix", run: hasAffix(strings.HasSuffix)},
	"lower":      {run: func(c *call) (any, error) { return changeCase(c.mustText(c.input), strings.ToLower) }},
	"upper":      {run: func(c *call) (any, error) { return changeCase(c.mustText(c.input), strings.ToUpper) }},
	"strip":      {params: "chars?", run: strip(strings.TrimFunc)},
	"lstrip":     {params: "chars?", run: strip(strings.TrimLeftFunc)},
	"rstrip":     {params: "chars?", run: strip(strings.TrimRightFunc)},
	"format":     {params: "* **", run: formatMethod},
	"find":       {params: "sub", run: find},
	"isdigit":    {run: isDigit},
	"zfill":      {params: "width", run: zeroFill},
	"replace": {params: "old new count?", run: func(c *call) (any, error) {
		return c.replace(c.mustText(c.input), c.text("old", ""), c.text("new", ""), c.integer("count", -1))
	}},
	"count": {params: "sub", run: func(c *call) (any, error) {
		return int64(strings.Count(c.mustText(c.input), c.text("sub", ""))), nil
	}},
	"removeprefix": {params: "affix", run: func(c *call) (any, error) {
		return strings.TrimPrefix(c.mustText(c.input), c.text("affix", "")), nil
	}},
	"removesuffix": {params: "affix", run: func(c *call) (any, error) {
		return strings.TrimSuffix(c.mustText(c.input), c.text("affix", "")), nil
	}},
}

var listMethods = map[string]function{
	"index": {params: "item", run: indexMethod},
}

var mappingMethods = map[string]function{
	"get":    {params: "key default?", run: getMethod},
	"keys":   {run: func(c *call) (any, error) { return c.iterate(c.input) }},
	"values": {run: view(func(_ string, value any) any { return value })},
	"items":  {run: view(func(key string, value any) any { return tuple{key, value} })},
}

func view(entry func(key string, value any) any) func(*call) (any, error) {
	return func(c *call) (any, error) {
		dict, err := c.entries(c.input)
		if err != nil {
			// What Ansible does with an undefined entry depends on where the mapping came from.
			return nil, firm(err)
		}
		return each(dict.keys, func(key string) (any, error) { return entry(key, dict.values[key]), nil })
	}
}

func (e *evaluator) method(name string, subject any, args arguments) (any, error) {
	var methods map[string]function
	switch subject.(type) {
	case error:
		return firstFailure(slices.Concat([]any{subject}, args.values)...), nil
	case unordered:
		return nil, errUnordered
	case string:
		methods = textMethods
	case []any, tuple:
		methods = listMethods
	case Mapping:
		methods = mappingMethods
	}
	f, found := methods[name]
	if !found {
		return nil, unsupported("the method " + name + " of " + typeName(subject))
	}
	if len(args.labels) > 0 && name != "split" && name != "rsplit" && name != "format" {
		return nil, unsupported("a named argument of the method " + name)
	}
	return e.invoke("method "+name, f, subject, args)
}

func joinMethod(c *call) (any, error) {
	items := c.list(c.named["items"])
	for _, item := range items {
		c.mustText(item)
	}
	return c.join(items, c.mustText(c.input))
}

func hasAffix(has func(text, affix string) bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		affixes, ok := c.named["affix"].(tuple)
		if !ok {
			affixes = tuple{c.named["affix"]}
		}
		for _, value := range affixes {
			affix, ok := value.(string)
			if !ok {
				return nil, firm(mismatch("text", value))
			}
			if err := c.spend(stepCost + len(affix)); err != nil || has(c.mustText(c.input), affix) {
				return true, err
			}
		}
		return false, nil
	}
}

func find(c *call) (any, error) {
	before, _, found := strings.Cut(c.mustText(c.input), c.text("sub", ""))
	if !found {
		return int64(-1), nil
	}
	return int64(utf8.RuneCountInString(before)), nil
}

func isDigit(c *call) (any, error) {
	text := c.mustText(c.input)
	if !isASCII(text) {
		return nil, unsupported("text that is not ASCII")
	}
	return isDigits(text), nil
}

func zeroFill(c *call) (any, error) {
	text, lead := c.mustText(c.input), ""
	zeros, err := c.repeat("0", max(c.integer("width", 0), 0)-int64(utf8.RuneCountInString(text)))
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		lead, text = text[:1], text[1:]
	}
	return lead + zeros.(string) + text, nil
}

func indexMethod(c *call) (any, error) {
	items, _ := sequence(c.input)
	at, err := c.position(items, c.named["item"])
	if err == nil && at < 0 {
		err = errors.New("the item is not in the list")
	}
	return int64(at), firm(err)
}

func getMethod(c *call) (any, error) {
	value, found, err := c.findKey(c.input.(Mapping), c.named["key"])
	if !found {
		value = c.named["default"]
	}
	return value, err
}
