package jinja

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

var (
	groupReference = regexp.MustCompile(`^\\(?:([1-9]\d?)|g<(\w+)>)`)
	badEscape      = regexp.MustCompile(`^\\([0-7]{3}|[0a-zA-Z]|$)`)

	errNoGroup = errors.New("a reference names a group that the pattern lacks")
)

// reference reads a leading \1 or \g<name>. used is zero if there is none.
func (p *pattern) reference(text string) (group, used int, err error) {
	match := groupReference.FindStringSubmatch(text)
	if match == nil {
		return 0, 0, nil
	}
	name := match[1] + match[2]
	if group, err = strconv.Atoi(name); err != nil {
		group = p.SubexpIndex(name)
	}
	if group < 0 || group > p.NumSubexp() {
		return 0, 0, errNoGroup
	}
	return group, len(match[0]), nil
}

// replacement splits Python's replacement text into texts and group numbers.
func (p *pattern) replacement(text string) (parts []any, err error) {
	for {
		at := strings.IndexByte(text, '\\')
		if at < 0 {
			return append(parts, text), nil
		}
		parts, text = append(parts, text[:at]), text[at:]
		group, used, err := p.reference(text)
		bad := badEscape.FindString(text)
		switch {
		case len(text) > 1 && simpleEscapes[text[1]] != "":
			parts, text = append(parts, simpleEscapes[text[1]]), text[2:]
		case bad != "" && (bad != `\g` || used == 0 && err == nil):
			return nil, unsupported("an octal or unknown backslash escape in the replacement")
		case err != nil:
			return nil, err
		case used > 0:
			parts, text = append(parts, group), text[used:]
		default:
			parts, text = append(parts, `\`), text[1:]
		}
	}
}

func regexReplace(c *call) (any, error) {
	p, err := c.pattern("pattern")
	if err != nil {
		return nil, err
	}
	replacement := c.text("replacement", "")
	if err := c.spend(strings.Count(replacement, `\`) * 8 * stepCost); err != nil {
		return nil, err
	}
	parts, err := p.replacement(replacement)
	if err != nil {
		return nil, err
	}
	matches, err := c.matches(p)
	if count := c.integer("count", 0); count != 0 {
		matches = matches[:min(max(count, 0), int64(len(matches)))]
	}
	if err := firstFailure(err, c.spend(len(matches)*len(parts)*stepCost)); err != nil {
		return nil, err
	}
	out, end := c.newPrinter(), 0
	for _, match := range matches {
		c.fail(out.write(p.text[end:match[0]]))
		for _, part := range parts {
			if group, ok := part.(int); ok {
				part = p.group(match, group)
			}
			c.fail(out.write(part.(string)))
		}
		end = match[1]
	}
	c.fail(out.write(p.text[end:]))
	return out.out.String(), nil
}

func regexSearch(c *call) (any, error) {
	p, err := c.pattern("regex")
	if err != nil {
		return nil, err
	}
	match := p.FindStringSubmatchIndex(p.text)
	groups, err := each(c.rest.values, func(value any) (any, error) {
		text := c.mustText(value)
		group, used, err := p.reference(text)
		if err != nil || used == 0 || used != len(text) || text[1] == 'g' && isDigits(text[3:used-1]) {
			return nil, errNoGroup
		}
		if match == nil || match[2*group] < 0 {
			return nil, nil
		}
		return p.group(match, group), nil
	})
	switch {
	case err != nil || match == nil:
		return nil, err
	case len(groups) == 0:
		return p.group(match, 0), nil
	}
	return groups, nil
}

func regexFindAll(c *call) (any, error) {
	p, err := c.pattern("regex")
	if err != nil {
		return nil, err
	}
	matches, err := c.matches(p)
	if err != nil {
		return nil, err
	}
	return each(matches, func(match []int) (any, error) {
		if p.NumSubexp() <= 1 {
			return p.group(match, p.NumSubexp()), nil
		}
		groups := make(tuple, p.NumSubexp())
		for i := range groups {
			groups[i] = p.group(match, i+1)
		}
		return groups, nil
	})
}

func regexEscape(c *call) (any, error) {
	var out strings.Builder
	for _, r := range c.printed(c.input) {
		if strings.ContainsRune("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String(), nil
}

func regexTest(fromStart bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		p, err := c.pattern("pattern")
		if err != nil {
			return nil, err
		}
		at := p.FindStringIndex(p.text)
		return at != nil && (!fromStart || at[0] == 0), nil
	}
}
