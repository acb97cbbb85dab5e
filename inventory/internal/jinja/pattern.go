package jinja

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxPattern bounds the compiled size, since repeats multiply it by up to 1000.
const maxPattern = 10_000

var (
	leadingFlags = regexp.MustCompile(`^\(\?[ims]+\)`)
	// Syntax that Go accepts but Python reads otherwise, or not at all.
	foreignSyntax = regexp.MustCompile(`^(\\[0-9pPQECBz]|\\x\{|\[:\^?[a-z]+:\]|\{,\d*\}|\{0\d|\{\d+,0\d|\(\?[^:P])`)
)

// pattern is a Python regular expression, compiled for one text on which Go's
// engine is known to agree with Python's.
type pattern struct {
	*regexp.Regexp
	tree *syntax.Regexp
	text string
	cost int // of one search
}

// pattern compiles the named argument for matching the input.
func (c *call) pattern(name string) (*pattern, error) {
	source, text := c.text(name, ""), c.printed(c.input)
	flags := leadingFlags.FindString(source)
	source = source[len(flags):]
	if c.flag("ignorecase", false) {
		flags += "(?i)"
	}
	if c.flag("multiline", false) {
		flags += "(?m)"
	}
	if len(source) > maxPattern {
		return nil, pastLimit("%d parts in a regular expression", maxPattern)
	}
	if err := firstFailure(c.err, c.spend(len(source)*2*stepCost)); err != nil {
		return nil, err
	}
	translated, classes, err := translate(source)
	if err != nil {
		return nil, err
	}
	folds := strings.Contains(flags, "i")
	if (classes || folds) && (!isASCII(text) || strings.ContainsAny(text, "\v\x1c\x1d\x1e\x1f")) || folds && !isASCII(source) {
		return nil, unsupported(`\d, \w, \s, \b or ignoring case with text that is not plain ASCII`)
	}
	tree, err := syntax.Parse(flags+translated, syntax.Perl)
	if err != nil { // its message would quote the pattern
		return nil, unsupported("a regular expression that is malformed, or has a back-reference or a possessive repeat,")
	}
	size, err := inspect(tree, text)
	if err != nil {
		return nil, err
	}
	if size > maxPattern {
		return nil, pastLimit("%d parts in a regular expression", maxPattern)
	}
	p := &pattern{tree: tree, text: text, cost: (len(text) + 1) * size * (1 + tree.MaxCap()/8)}
	if err := c.spend(p.cost + size*2*stepCost); err != nil {
		return nil, err
	}
	if p.Regexp, err = regexp.Compile(flags + translated); err != nil {
		return nil, unsupported("that regular expression")
	}
	return p, nil
}

// translate rewrites a pattern for Go, and reports whether it uses classes
// that cover all of Unicode in Python but only ASCII in Go.
func translate(source string) (translated string, classes bool, err error) {
	var out strings.Builder
	for i := 0; i < len(source); i++ {
		if foreignSyntax.MatchString(source[i:]) {
			return "", false, unsupported(`a regular expression with look-around, a back-reference, ` +
				`inner flags, {,n}, [:class:], \p or \B`)
		}
		out.WriteByte(source[i])
		if source[i] != '\\' || i+1 == len(source) {
			continue
		}
		i++
		classes = classes || strings.IndexByte("dDwWsSb", source[i]) >= 0
		if source[i] == 'Z' {
			out.WriteByte('z')
		} else {
			out.WriteByte(source[i])
		}
	}
	return out.String(), classes, nil
}

// inspect refuses what would match otherwise in Python, and estimates the
// size of the compiled expression.
func inspect(re *syntax.Regexp, text string) (size int, err error) {
	repeats := re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat
	optionalAnchor := re.Op == syntax.OpQuest && assertions[re.Sub[0].Op] != 0
	if optionalAnchor || repeats && matchesEmpty(re.Sub[0], ^syntax.EmptyOp(0)) {
		return 0, unsupported("a regular expression that repeats something that may be empty")
	}
	if re.Op == syntax.OpEndText && re.Flags&syntax.WasDollar != 0 && strings.HasSuffix(text, "\n") {
		return 0, unsupported("matching $ against text that ends in a newline, without | trim,")
	}
	size = 1 + len(re.Rune)
	for _, sub := range re.Sub {
		subSize, err := inspect(sub, text)
		if err != nil {
			return 0, err
		}
		size += subSize * max(1, re.Min, re.Max)
	}
	return size, nil
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary,
}

// matchesEmpty reports whether re matches nothing at a place of the given kind.
func matchesEmpty(re *syntax.Regexp, place syntax.EmptyOp) bool {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpStar, syntax.OpQuest:
		return true
	case syntax.OpRepeat:
		return re.Min == 0 || matchesEmpty(re.Sub[0], place)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !matchesEmpty(sub, place) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return matchesEmpty(sub, place) })
	}
	return assertions[re.Op]&place != 0
}

// matches finds what Python's finditer does. Unlike Go, Python also takes an
// empty match that directly follows another match.
func (c *call) matches(p *pattern) ([][]int, error) {
	// Each search may read the rest of the text.
	cost := p.cost/2 + (4+p.NumSubexp())*stepCost
	affordable := (maxWork-c.work)/cost + 1
	found := p.FindAllStringSubmatchIndex(p.text, affordable)
	if err := c.spend(len(found) * cost); err != nil {
		return nil, err
	}
	var out [][]int
	for i, match := range found {
		out = append(out, match)
		end := match[1]
		followed := i+1 < len(found) && found[i+1][0] == end
		if match[0] < end && !followed && matchesEmpty(p.tree, p.place(end)) {
			empty := make([]int, len(match))
			empty[0], empty[1] = end, end // its groups are all empty
			out = append(out, empty)
		}
	}
	if !slices.ContainsFunc(out, func(match []int) bool { return match[0] == match[1] }) {
		return out, nil
	}
	// After an empty match Python tries for a longer one at the same place.
	if err := c.spend(len(found) * cost); err != nil {
		return nil, err
	}
	p.Longest()
	if !slices.EqualFunc(found, p.FindAllStringIndex(p.text, len(found)+1), func(a, b []int) bool {
		return a[0] == b[0] && a[1] == b[1]
	}) {
		return nil, unsupported("a regular expression that prefers an empty match to a longer one")
	}
	return out, nil
}

func (p *pattern) place(at int) syntax.EmptyOp {
	before, _ := utf8.DecodeLastRuneInString(p.text[:at])
	after := rune(-1)
	if at < len(p.text) {
		after, _ = utf8.DecodeRuneInString(p.text[at:])
	}
	return syntax.EmptyOpContext(before, after)
}

func (p *pattern) group(match []int, index int) string {
	if match[2*index] < 0 {
		return ""
	}
	return p.text[match[2*index]:match[2*index+1]]
}
