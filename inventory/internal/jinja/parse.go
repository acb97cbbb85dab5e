package jinja

import "slices"

// A statement is one of the types below, or a *node to be printed.
type statement any

type (
	ifStatement struct {
		branches  []branch
		otherwise []statement
	}
	branch struct {
		condition *node
		body      []statement
	}
	forStatement struct {
		target          target
		source, filter  *node
		body, otherwise []statement
	}
	setStatement struct {
		target target
		field  string // of a namespace
		value  *node
	}
	// target is one name, or several to unpack a value into.
	target []string
)

var otherTags = []string{
	"autoescape", "block", "break", "call", "continue", "do", "extends", "filter", "from",
	"import", "include", "macro", "print", "with",
}

// parser keeps its first error and from then on sees only the end of the
// input, so that the grammar reads without a check after each step.
type parser struct {
	tokens []token
	depth  int
	err    error
}

func parse(source string) ([]statement, error) {
	tokens, err := lex(source)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	body, _ := p.body()
	return body, p.err
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.tokens = err, nil
	}
}

func (p *parser) peek(ahead int) token {
	if ahead >= len(p.tokens) {
		return token{}
	}
	return p.tokens[ahead]
}

func (p *parser) next() token {
	next := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return next
}

// at reports whether one of the given symbols or keywords comes next.
func (p *parser) at(texts ...string) bool {
	next := p.peek(0)
	return next.kind != tokenText && slices.Contains(texts, next.text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(syntaxError("expected " + text))
	}
}

func (p *parser) name() string {
	if p.peek(0).kind != tokenName {
		p.fail(syntaxError("expected a name"))
	}
	return p.next().text
}

// nest counts a level of recursion until the result is called.
func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > maxDepth {
		p.fail(errTooDeep)
	}
	return func() { p.depth-- }
}

// body reads statements up to the name of one of the given tags.
func (p *parser) body(ends ...string) (body []statement, end string) {
	defer p.nest()()
	for p.peek(0).kind != tokenEnd {
		switch next := p.next(); {
		case next.kind == tokenText:
			body = append(body, &node{kind: nodeLiteral, value: next.text})
		case next.text == "{{":
			body = append(body, p.bareTuple(p.expression))
			p.expect("}}")
		case p.at(ends...):
			return body, p.next().text
		default:
			body = append(body, p.tag())
			p.expect("%}")
		}
	}
	if len(ends) > 0 {
		p.fail(syntaxError("{% " + ends[0] + " %} is missing"))
	}
	return body, ""
}

func (p *parser) tag() statement {
	switch name := p.name(); {
	case name == "if":
		return p.ifTag()
	case name == "for":
		return p.forTag()
	case name == "set":
		return p.setTag()
	case slices.Contains(otherTags, name):
		p.fail(unsupported("{% " + name + " %}"))
	default:
		p.fail(syntaxError("an unknown or misplaced {% tag"))
	}
	return nil
}

func (p *parser) ifTag() (s ifStatement) {
	end := "elif"
	for end == "elif" {
		b := branch{condition: p.bareTuple(p.or)}
		p.expect("%}")
		b.body, end = p.body("endif", "elif", "else")
		s.branches = append(s.branches, b)
	}
	if end == "else" {
		p.expect("%}")
		s.otherwise, _ = p.body("endif")
	}
	return s
}

func (p *parser) forTag() (s forStatement) {
	s.target = p.target()
	p.expect("in")
	s.source = p.bareTuple(p.or)
	if p.accept("if") {
		s.filter = p.expression()
	}
	if p.at("recursive") {
		p.fail(unsupported("a recursive loop"))
	}
	p.expect("%}")
	var end string
	if s.body, end = p.body("endfor", "else"); end == "else" {
		p.expect("%}")
		s.otherwise, _ = p.body("endfor")
	}
	return s
}

func (p *parser) setTag() (s setStatement) {
	s.target = p.target()
	if len(s.target) == 1 && p.accept(".") {
		s.field = p.name()
	}
	if p.at("%}", "|") {
		p.fail(unsupported("{% set %} with {% endset %}"))
	}
	p.expect("=")
	s.value = p.bareTuple(p.expression)
	return s
}

func (p *parser) target() (names target) {
	bracketed := p.accept("(")
	for len(names) == 0 || p.accept(",") {
		name := p.name()
		if _, constant := constants[name]; constant || name == "loop" {
			p.fail(unsupported("assigning to " + name))
		}
		names = append(names, name)
	}
	if bracketed {
		p.expect(")")
	}
	return names
}
