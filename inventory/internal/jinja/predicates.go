package jinja

import (
	"errors"
	"regexp"
	"slices"
)

// predicates are Jinja's tests: what follows "is".
var predicates = map[string]function{
	"defined":   {run: definedness(true), lenient: true},
	"undefined": {run: definedness(false), lenient: true},

	"none":     ofType(func(v any) bool { return v == nil }),
	"true":     ofType(func(v any) bool { return v == true }),
	"false":    ofType(func(v any) bool { return v == false }),
	"boolean":  ofType(is[bool]),
	"integer":  ofType(is[int64]),
	"float":    ofType(is[float64]),
	"number":   ofType(func(v any) bool { return is[bool](v) || is[int64](v) || is[float64](v) }),
	"string":   ofType(is[string]),
	"mapping":  ofType(is[Mapping]),
	"sequence": ofType(isCollection),
	"iterable": ofType(isCollection),

	"==": relation("=="), "eq": relation("=="), "equalto": relation("=="),
	"!=": relation("!="), "ne": relation("!="),
	"<": relation("<"), "lt": relation("<"), "lessthan": relation("<"),
	">": relation(">"), "gt": relation(">"), "greaterthan": relation(">"),
	"<=": relation("<="), "le": relation("<="),
	">=": relation(">="), "ge": relation(">="),

	"in":       {params: "seq", run: func(c *call) (any, error) { return c.member(c.input, c.named["seq"]) }},
	"contains": {params: "value", run: func(c *call) (any, error) { return c.member(c.named["value"], c.input) }},
	"truthy":   {run: func(c *call) (any, error) { return c.truth(c.input) }},
	"falsy": {run: func(c *call) (any, error) {
		holds, err := c.truth(c.input)
		return !holds, err
	}},
	"any": {run: quantifier(true)},
	"all": {run: quantifier(false)},

	"even":        {run: func(c *call) (any, error) { return c.leaves(int64(2), 0) }},
	"odd":         {run: func(c *call) (any, error) { return c.leaves(int64(2), 1) }},
	"divisibleby": {params: "num", run: func(c *call) (any, error) { return c.leaves(c.named["num"], 0) }},

	"match":  {params: "pattern ignorecase? multiline?", run: regexTest(true)},
	"search": {params: "pattern ignorecase? multiline?", run: regexTest(false)},
	"regex":  {params: "pattern ignorecase? multiline?", run: regexTest(false)},

	"version":         {params: "version operator? strict? version_type?", run: versionTest},
	"version_compare": {params: "version operator? strict? version_type?", run: versionTest},
}

func definedness(wanted bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if isUndefined(c.input) {
			return !wanted, nil
		}
		if is[error](c.input) {
			return c.input, nil
		}
		return wanted, nil
	}
}

func ofType(check func(any) bool) function {
	return function{run: func(c *call) (any, error) {
		if is[loop](c.input) {
			return nil, unsupported("testing loop itself")
		}
		return check(c.input), nil
	}}
}

func isCollection(value any) bool {
	_, list := sequence(anyOrder(value))
	return list || is[string](value) || is[Mapping](value)
}

func relation(operator string) function {
	return function{params: "other", run: func(c *call) (any, error) {
		return c.relate(operator, c.settled(c.input), c.settled(c.named["other"]))
	}}
}

func (c *call) member(item, container any) (any, error) {
	if items, ok := sequence(container); ok {
		for _, other := range items {
			c.settled(other)
		}
		c.fail(c.spend(len(items)))
	}
	return c.contains(container, c.settled(item))
}

// quantifier stops at the first item whose truth is decisive.
func quantifier(decisive bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		items, err := c.iterate(anyOrder(c.input))
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if holds, err := c.truth(item); err != nil || holds == decisive {
				return decisive, err
			}
		}
		return !decisive, nil
	}
}

func (c *call) leaves(divisor any, remainder int64) (any, error) {
	if _, ok := number(c.input); !ok {
		return nil, mismatch("a number", c.input)
	}
	rest, err := c.operate("%", c.input, divisor)
	if err != nil {
		return nil, err
	}
	return c.equal(rest, remainder, 0)
}

var (
	versionOperators = map[string]string{
		"==": "==", "=": "==", "eq": "==", "!=": "!=", "<>": "!=", "ne": "!=",
		"<": "<", "lt": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", ">=": ">=", "ge": ">=",
	}
	versionPart = regexp.MustCompile(`\d+|[a-z]+|[^\da-z.]+`)
	// On three plain numbers all the kinds of version agree.
	plainVersion = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$`)
	versionTypes = []string{"loose", "strict", "semver", "semantic", "pep440"}
)

func versionTest(c *call) (any, error) {
	operator, kind := versionOperators[c.text("operator", "eq")], c.text("version_type", "loose")
	if operator == "" || !slices.Contains(versionTypes, kind) || c.has("strict") && c.has("version_type") {
		return nil, errors.New("the operator or the kind of version is not valid")
	}
	loose := kind == "loose" && !c.flag("strict", false)
	sides, err := each([]any{c.input, c.named["version"]}, func(value any) (any, error) {
		if holds, err := c.truth(value); err != nil || !holds {
			return nil, firstFailure(err, errors.New("a version is empty"))
		}
		text := c.printed(value)
		if err := c.spend(len(text) * 4 * stepCost); err != nil {
			return nil, err
		}
		if !isASCII(text) || !loose && !plainVersion.MatchString(text) {
			return nil, unsupported("a version that is not ASCII, or a strict one that is not three plain numbers,")
		}
		return each(versionPart.FindAllString(text, -1), func(part string) (any, error) {
			if isDigits(part) {
				return parseInteger(part)
			}
			return part, nil
		})
	})
	if err != nil {
		return nil, err
	}
	order, err := c.order(sides[0], sides[1], 0)
	return satisfies(operator, order), err
}
