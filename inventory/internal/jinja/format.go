package jinja

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	percentField = regexp.MustCompile(`^%(?:\((\w+)\))?([-0]?(?:[1-9]\d{0,2})?)(\.\d{1,2})?([sdixXof])`)
	braceField   = regexp.MustCompile(`^\{(\w*)(?::(0?[1-9]\d{0,2})?([dxXo]))?\}`)

	errFormatArguments = errors.New("the format's fields do not match its arguments")
)

func formatFilter(c *call) (any, error) {
	if len(c.rest.labels) == 0 {
		return c.percentFormat(c.printed(c.input), tuple(c.rest.values))
	}
	if len(c.rest.values) > 0 {
		return nil, errors.New("arguments must be all named or all unnamed")
	}
	return c.percentFormat(c.printed(c.input), c.keywordDict())
}

func (c *call) keywordDict() *Dict {
	dict := NewDict()
	for i, label := range c.rest.labels {
		dict.Set(label, c.rest.keywords[i])
	}
	c.fail(c.spend(dictCost + len(dict.keys)*4*stepCost))
	return dict
}

// substitute copies format, calling field at each of the marks. A doubled mark
// stands for itself.
func (e *evaluator) substitute(format, marks string, field func(rest string) (text string, used int, err error)) (any, error) {
	p := e.newPrinter()
	for {
		at := strings.IndexAny(format, marks)
		if at < 0 {
			err := p.write(format)
			return p.out.String(), err
		}
		text, used := format[at:at+1], 2
		err := e.spend(8 * stepCost)
		if err == nil && !strings.HasPrefix(format[at+1:], text) {
			text, used, err = field(format[at:])
		}
		if err := firstFailure(err, p.write(format[:at], text)); err != nil {
			return nil, err
		}
		format = format[at+used:]
	}
}

// percentFormat is Python's format % argument.
func (e *evaluator) percentFormat(format string, argument any) (any, error) {
	values, ok := argument.(tuple)
	if !ok {
		values = tuple{argument}
	}
	out, err := e.substitute(format, "%", func(rest string) (string, int, error) {
		match := percentField.FindStringSubmatch(rest)
		if match == nil {
			return "", 0, unsupported("a % field other than s, d, i, x, X, o or f with a plain width")
		}
		var value any
		m, _ := argument.(Mapping)
		found := len(values) > 0
		if match[1] != "" {
			value, found = get(m, match[1])
			values = nil
		} else if found {
			value, values = values[0], values[1:]
		}
		if !found {
			return "", 0, errFormatArguments
		}
		text, err := e.formatValue(value, match[2], match[3], match[4])
		return text, len(match[0]), err
	})
	if err == nil && len(values) > 0 && !is[Mapping](argument) && !is[[]any](argument) {
		return nil, errFormatArguments
	}
	return out, err
}

func (e *evaluator) formatValue(value any, width, precision, verb string) (string, error) {
	if verb == "s" {
		text, err := e.str(value)
		return fmt.Sprintf("%"+strings.TrimPrefix(width, "0")+precision+"s", text), firstFailure(err, e.spend(len(text)))
	}
	f, isNumber := number(value)
	n, isInteger := integer(value)
	switch {
	case !isNumber:
		return "", firm(mismatch("a number to format", value))
	case !isInteger && !(math.Abs(f) < 1<<63):
		return "", errOverflow
	case verb == "f":
		return fmt.Sprintf("%"+width+precision+"f", f), nil
	case precision != "":
		return "", unsupported("a precision on an integer field")
	case verb == "d" || verb == "i":
		if verb = "d"; !isInteger {
			n = int64(f)
		}
	case !isInteger:
		return "", mismatch("an integer to format", value)
	}
	return fmt.Sprintf("%"+width+verb, n), nil
}

// formatMethod is Python's str.format.
func formatMethod(c *call) (any, error) {
	next, numbered := 0, false
	return c.substitute(c.mustText(c.input), "{}", func(rest string) (string, int, error) {
		match := braceField.FindStringSubmatch(rest)
		if match == nil {
			return "", 0, unsupported("a {} field other than a name or number with an integer format")
		}
		values := c.rest.values
		at, err := strconv.Atoi(match[1])
		switch {
		case match[1] == "":
			at = next
			next++
		case err != nil:
			values, at = c.rest.keywords, slices.Index(c.rest.labels, match[1])
		default:
			numbered = true
		}
		if at < 0 || at >= len(values) || numbered && next > 0 {
			return "", 0, errFormatArguments
		}
		verb := match[3]
		if verb == "" {
			verb = "s"
		} else if is[float64](values[at]) {
			return "", 0, mismatch("an integer to format", values[at])
		}
		text, err := c.formatValue(values[at], match[2], "", verb)
		return text, len(match[0]), err
	})
}
