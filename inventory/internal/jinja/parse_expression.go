package jinja

import (
	"slices"
	"strings"
)

type nodeKind int

const (
	nodeLiteral   nodeKind = iota // value
	nodeName                      // name
	nodeList                      // parts are the items
	nodeTuple                     // parts are the items
	nodeDict                      // parts are keys and values in turn
	nodeIf                        // parts: condition, then, else
	nodeLogic                     // name is and or or
	nodeNot                       // parts: operand
	nodeSign                      // name is + or -
	nodeOperator                  // name is the operator
	nodeCompare                   // labels are the operators between the parts
	nodeAttribute                 // parts[0].name
	nodeIndex                     // parts[0][parts[1]]
	nodeSlice                     // parts: value, start, stop, step
	nodeCall                      // parts[0] is called; the last parts are keywords, named by labels
	nodeFilter                    // like a call, with parts[0] as the input
	nodeTest                      // like a filter
)

type node struct {
	kind   nodeKind
	name   string
	value  any
	parts  []*node
	labels []string
	height int
}

var constants = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

// operators are listed from the loosest binding to the tightest.
var operators = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

// node bounds the height of the tree: a long chain nests without the parser
// recursing, but evaluation does recurse.
func (p *parser) node(kind nodeKind, name string, parts ...*node) *node {
	n := &node{kind: kind, name: name, parts: parts}
	for _, part := range parts {
		n.height = max(n.height, part.height+1)
	}
	if n.height > maxDepth {
		p.fail(errTooDeep)
	}
	return n
}

func literal(value any) *node { return &node{kind: nodeLiteral, value: value} }

// bareTuple reads one item, or a tuple of them that has no brackets of its own.
func (p *parser) bareTuple(item func() *node) *node {
	items := []*node{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")", "}}", "%}") {
		items = append(items, item())
	}
	return p.node(nodeTuple, "", items...)
}

func (p *parser) expression() *node {
	defer p.nest()()
	n := p.or()
	for p.accept("if") {
		condition, otherwise := p.or(), literal(noElse{})
		if p.accept("else") {
			otherwise = p.expression()
		}
		n = p.node(nodeIf, "", condition, n, otherwise)
	}
	return n
}

func (p *parser) or() *node {
	n := p.and()
	for p.accept("or") {
		n = p.node(nodeLogic, "or", n, p.and())
	}
	return n
}

func (p *parser) and() *node {
	n := p.not()
	for p.accept("and") {
		n = p.node(nodeLogic, "and", n, p.not())
	}
	return n
}

func (p *parser) not() *node {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.nest()()
	return p.node(nodeNot, "", p.not())
}

func (p *parser) comparison() *node {
	parts := []*node{p.binary(0)}
	var labels []string
	for p.at("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not") && p.peek(1).text == "in" {
		operator := p.next().text
		if operator == "not" {
			operator += " " + p.next().text
		}
		labels, parts = append(labels, operator), append(parts, p.binary(0))
	}
	if len(labels) == 0 {
		return parts[0]
	}
	n := p.node(nodeCompare, "", parts...)
	n.labels = labels
	return n
}

func (p *parser) binary(level int) *node {
	if level == len(operators) {
		return p.filtered(p.signed())
	}
	n := p.binary(level + 1)
	for p.at(operators[level]...) {
		operator := p.next().text
		n = p.node(nodeOperator, operator, n, p.binary(level+1))
	}
	return n
}

func (p *parser) signed() *node {
	if !p.at("-", "+") {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	sign := p.next().text
	return p.node(nodeSign, sign, p.signed())
}

func (p *parser) primary() *node {
	next := p.next()
	switch {
	case next.kind == tokenName:
		if value, ok := constants[next.text]; ok {
			return literal(value)
		}
		return p.node(nodeName, next.text)
	case is[string](next.value):
		var joined strings.Builder
		joined.WriteString(next.value.(string))
		for is[string](p.peek(0).value) {
			joined.WriteString(p.next().value.(string))
		}
		return literal(joined.String())
	case next.kind == tokenLiteral:
		return literal(next.value)
	case next.text == "(":
		if p.accept(")") {
			return p.node(nodeTuple, "")
		}
		n := p.bareTuple(p.expression)
		p.expect(")")
		return n
	case next.text == "[":
		var items []*node
		p.commaList("]", func() { items = append(items, p.expression()) })
		return p.node(nodeList, "", items...)
	case next.text == "{":
		var parts []*node
		p.commaList("}", func() {
			key := p.expression()
			p.expect(":")
			parts = append(parts, key, p.expression())
		})
		return p.node(nodeDict, "", parts...)
	}
	p.fail(syntaxError("expected an expression"))
	return literal(nil)
}

func (p *parser) commaList(closing string, item func()) {
	for !p.at(closing) {
		item()
		if !p.accept(",") {
			break
		}
	}
	p.expect(closing)
}

func (p *parser) postfix(n *node) *node {
	for {
		switch {
		case p.accept("."):
			if is[int64](p.peek(0).value) {
				n = p.node(nodeIndex, "", n, literal(p.next().value))
			} else {
				n = p.node(nodeAttribute, p.name(), n)
			}
		case p.accept("["):
			n = p.subscript(n)
			p.expect("]")
		case p.at("("):
			n = p.call(nodeCall, "", n)
		default:
			return n
		}
	}
}

func (p *parser) subscript(n *node) *node {
	start, stop, step := literal(nil), literal(nil), literal(nil)
	if !p.at(":") {
		start = p.expression()
	}
	if !p.accept(":") {
		return p.node(nodeIndex, "", n, start)
	}
	if !p.at(":", "]") {
		stop = p.expression()
	}
	if p.accept(":") && !p.at("]") {
		step = p.expression()
	}
	return p.node(nodeSlice, "", n, start, stop, step)
}

// call reads the arguments in brackets, if there are any.
func (p *parser) call(kind nodeKind, name string, subject *node) *node {
	parts := []*node{subject}
	var labels []string
	if p.accept("(") {
		p.commaList(")", func() {
			switch {
			case p.at("*", "**"):
				p.fail(unsupported("unpacking arguments with * or **"))
			case len(labels) > maxDepth:
				p.fail(errTooDeep)
			case p.peek(1).text == "=":
				label := p.name()
				if slices.Contains(labels, label) {
					p.fail(syntaxError("an argument is given twice"))
				}
				labels = append(labels, label)
				p.next()
			case len(labels) > 0:
				p.fail(syntaxError("an argument without a name follows a named one"))
			}
			parts = append(parts, p.expression())
		})
	}
	n := p.node(kind, name, parts...)
	n.labels = labels
	return n
}

func (p *parser) filtered(n *node) *node {
	for {
		switch {
		case p.accept("|"):
			n = p.call(nodeFilter, p.dottedName(), n)
		case p.accept("is"):
			n = p.test(n)
		default:
			return n
		}
	}
}

func (p *parser) dottedName() string {
	parts := []string{p.name()}
	for p.accept(".") {
		parts = append(parts, p.name())
	}
	return strings.Join(parts, ".")
}

func (p *parser) test(n *node) *node {
	negated := p.accept("not")
	name := p.dottedName()
	next := p.peek(0).kind
	if next == tokenLiteral || p.at("[", "{") || next == tokenName && !p.at("else", "or", "and") {
		// One argument needs no brackets: x is divisibleby 3.
		n = p.node(nodeTest, name, n, p.postfix(p.primary()))
	} else {
		n = p.call(nodeTest, name, n)
	}
	if negated {
		return p.node(nodeNot, "", n)
	}
	return n
}
