package jinja

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// changeCase refuses the letters that Python maps by context or to several.
func changeCase(text string, change func(string) string) (any, error) {
	if strings.ContainsFunc(text, func(r rune) bool {
		return r == 'ß' || r >= 'İ' && (r < 0x400 || r > 0x4ff) && !unicode.In(r, unicode.Lo, unicode.P, unicode.S)
	}) {
		return nil, unsupported("changing or ignoring the case of ß, or of letters beyond Western European and Cyrillic,")
	}
	return change(text), nil
}

func capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + strings.ToLower(text[size:])
}

func strip(trim func(string, func(rune) bool) string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		drop := isSpace
		if c.has("chars") {
			set := map[rune]bool{}
			for _, r := range c.text("chars", "") {
				set[r] = true
			}
			drop = func(r rune) bool { return set[r] }
		}
		return trim(c.printed(c.input), drop), nil
	}
}

func replaceFilter(c *call) (any, error) {
	count := int64(-1)
	if c.has("count") {
		count = c.integer("count", 0)
	}
	return c.replace(c.printed(c.input), c.printed(c.named["old"]), c.printed(c.named["new"]), count)
}

func (c *call) replace(text, old, replacement string, count int64) (any, error) {
	times := strings.Count(text, old)
	if count >= 0 {
		times = min(times, int(count))
	}
	if err := c.reserve(len(text) + times*(len(replacement)-len(old))); err != nil {
		return nil, err
	}
	return strings.Replace(text, old, replacement, times), nil
}

func split(c *call) (any, error) { return c.split(c.mustText(c.input), c.text), nil }

func rsplit(c *call) (any, error) {
	parts := c.split(backwards(c.mustText(c.input)), func(name, fallback string) string {
		return backwards(c.text(name, fallback))
	})
	for i, part := range parts {
		parts[i] = backwards(part.(string))
	}
	slices.Reverse(parts)
	return parts, nil
}

func backwards(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

// split cuts text at the separator that argument gives, or else at white space.
func (c *call) split(text string, argument func(name, fallback string) string) []any {
	limit := int(min(c.integer("maxsplit", -1), maxText))
	if limit < 0 {
		limit = maxText
	}
	var parts []string
	if c.has("sep") {
		separator := argument("sep", "")
		if separator == "" {
			c.fail(errors.New("the separator is empty"))
			return nil
		}
		parts = strings.SplitN(text, separator, min(limit, strings.Count(text, separator))+1)
	} else {
		for text = strings.TrimLeftFunc(text, isSpace); text != ""; {
			end := strings.IndexFunc(text, isSpace)
			if end < 0 || len(parts) == limit {
				end = len(text)
			}
			parts, text = append(parts, text[:end]), strings.TrimLeftFunc(text[end:], isSpace)
		}
	}
	if c.fail(c.spend(len(parts) * 2 * stepCost)); c.err != nil {
		return nil
	}
	return listOf(parts)
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\v", "\n", "\f", "\n", "\x1c", "\n",
	"\x1d", "\n", "\x1e", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// lines is Python's splitlines().
func (c *call) lines(text string) []string {
	if text == "" {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(lineBreaks.Replace(text), "\n"), "\n")
	c.fail(c.spend(len(lines) * 2 * stepCost))
	return lines
}

func indent(c *call) (any, error) {
	margin := c.any("width", int64(4))
	if !is[string](margin) {
		var err error
		if margin, err = c.repeat(" ", c.integer("width", 4)); err != nil {
			return nil, err
		}
	}
	indentFirst, indentBlank := c.flag("first", false), c.flag("blank", false)
	p := c.newPrinter()
	for i, line := range c.lines(c.mustText(c.input) + "\n") {
		prefix := ""
		if i == 0 && indentFirst || i > 0 && (indentBlank || line != "") {
			prefix = margin.(string)
		}
		if err := p.write(between(i, "\n"), prefix, line); err != nil {
			return nil, err
		}
	}
	return p.out.String(), nil
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(c *call) (any, error) {
	if c.input == nil {
		return "''", nil
	}
	text := c.printed(c.input)
	if shellSafe.MatchString(text) {
		return text, nil
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'", nil
}

func basename(c *call) (any, error) {
	path := c.mustText(c.input)
	return path[strings.LastIndex(path, "/")+1:], nil
}

func dirname(c *call) (any, error) {
	path := c.mustText(c.input)
	head := path[:strings.LastIndex(path, "/")+1]
	if trimmed := strings.TrimRight(head, "/"); trimmed != "" {
		return trimmed, nil
	}
	return head, nil
}

func expandUser(c *call) (any, error) {
	path := c.mustText(c.input)
	rest, tilde := strings.CutPrefix(path, "~")
	if !tilde {
		return path, nil
	}
	home, found := c.getenv("HOME")
	if !found || rest != "" && rest[0] != '/' {
		return nil, unsupported("~user, or ~ while HOME is unset,")
	}
	if path = strings.TrimRight(home, "/") + rest; path == "" {
		return "/", nil
	}
	return path, nil
}
