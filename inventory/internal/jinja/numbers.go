package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// What Python's int() and float() accept.
var (
	integerText = regexp.MustCompile(`^[-+]?\d(_?\d)*$`)
	floatText   = regexp.MustCompile(`^[-+]?(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)([eE][-+]?\d(_?\d)*)?$`)
	specialText = regexp.MustCompile(`^[-+]?(?i:inf|infinity|nan)$`)
)

var basePrefixes = map[int64]string{2: "0b", 8: "0o", 16: "0x"}

func toBool(c *call) (any, error) {
	if text, ok := c.input.(string); ok {
		text = strings.ToLower(text)
		return text == "yes" || text == "on" || text == "true" || text == "1", nil
	}
	f, _ := number(c.settled(c.input))
	return f == 1, nil
}

func toInt(c *call) (any, error) {
	if n, ok := integer(c.input); ok {
		return n, nil
	}
	if text, ok := c.input.(string); ok {
		text = strings.TrimSpace(text)
		if base := c.integer("base", 10); base != 10 {
			digits := strings.TrimPrefix(strings.ToLower(text), basePrefixes[base])
			n, err := strconv.ParseUint(digits, int(base), 63)
			if err != nil || basePrefixes[base] == "" {
				return nil, unsupported("a base other than 2, 8 or 16, or text that is not plain digits of it,")
			}
			return int64(n), nil
		}
		if err := c.spend(len(text) * 4); err != nil {
			return nil, err
		}
		if integerText.MatchString(text) {
			return parseInteger(strings.ReplaceAll(text, "_", ""))
		}
	}
	f, ok := c.float()
	if !ok {
		return c.any("default", int64(0)), nil
	}
	if !(math.Abs(f) < 1<<63) {
		return nil, errOverflow
	}
	return int64(f), nil
}

func parseInteger(text string) (any, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, errOverflow
	}
	return n, nil
}

func toFloat(c *call) (any, error) {
	if f, ok := c.float(); ok {
		return f, nil
	}
	return c.any("default", 0.0), nil
}

// float converts the input as Python's float() does.
func (c *call) float() (float64, bool) {
	text, ok := c.input.(string)
	if !ok {
		return number(c.input)
	}
	if c.fail(c.spend(len(text) * 4)); c.err != nil {
		return 0, false
	}
	text = strings.TrimSpace(text)
	switch {
	case !isASCII(text) && strings.ContainsFunc(text, unicode.IsDigit):
		c.fail(unsupported("reading a number from text that is not ASCII"))
	case specialText.MatchString(text):
		c.fail(errNotFinite)
	case floatText.MatchString(text):
		f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		if err != nil {
			c.fail(errNotFinite)
		}
		return f, true
	}
	return 0, false
}

func abs(c *call) (any, error) {
	if f, _ := number(c.input); math.Signbit(f) {
		return sign("-", c.input)
	}
	return sign("+", c.input)
}

func round(c *call) (any, error) {
	f, ok := number(c.input)
	if !ok {
		return nil, mismatch("a number", c.input)
	}
	precision := int(c.integer("precision", 0))
	scale := math.Pow10(precision)
	if precision < 0 || precision > 15 || !(math.Abs(f*scale) < 1<<53) {
		return nil, unsupported("a negative precision, or a result of over 15 digits,")
	}
	n, whole := integer(c.input)
	switch method := c.text("method", "common"); {
	case method == "common" && whole:
		return n, nil
	case method == "common":
		return strconv.ParseFloat(strconv.FormatFloat(f, 'f', precision, 64), 64)
	case method == "ceil":
		return float64(int64(math.Ceil(f*scale))) / scale, nil
	case method == "floor":
		return float64(int64(math.Floor(f*scale))) / scale, nil
	}
	return nil, unsupported("a method other than common, ceil or floor")
}
