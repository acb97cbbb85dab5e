package ansible

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The numbers of YAML 1.1, as Ansible's parser recognises them.
var (
	intSyntax = regexp.MustCompile(
		`^[-+]?(0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])+)$`)
	floatSyntax = regexp.MustCompile(
		`^([-+]?[0-9][0-9_]*\.[0-9_]*([eE][-+][0-9]+)?|\.[0-9][0-9_]*([eE][-+][0-9]+)?` +
			`|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

var booleans = map[string]bool{
	"yes": true, "Yes": true, "YES": true, "no": false, "No": false, "NO": false,
	"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
	"on": true, "On": true, "ON": true, "off": false, "Off": false, "OFF": false,
}

func (d Data) checkTag() error {
	switch d.tag() {
	case "", unsafeTag, "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!seq", "!!map":
		return nil
	}
	if d.IsVault() {
		return nil
	}
	return d.at.Errorf("put the value in quotes if it starts with !", "has a YAML tag that k3deck does not read")
}

// Scalar returns nil, a bool, an int, a float64 or a string, by the rules of
// YAML 1.1. Dates stay text.
func (d Data) Scalar() (any, error) {
	if d.IsNull() {
		return nil, nil
	}
	text := d.node.Value
	var value any
	var ok bool
	switch d.scalarType() {
	case "!!bool":
		value, ok = booleans[strings.ToLower(text)]
	case "!!int":
		value, ok = parseInt(text)
	case "!!float":
		value, ok = parseFloat(text)
	default:
		return text, nil
	}
	if !ok {
		return nil, d.at.Errorf("put it in quotes, with no tag, if it is text", "is too large for a number, or does not fit its YAML tag")
	}
	return value, nil
}

func (d Data) scalarType() string {
	if tag := d.tag(); tag != "" {
		return tag
	}
	text := d.node.Value
	_, isBool := booleans[text]
	switch {
	case d.node.Style&^yaml.FlowStyle != 0:
		return "!!str"
	case isBool:
		return "!!bool"
	case isDecimal(text):
		return "!!int"
	case text == "" || text[0] > '9' || looksLikeAddress(text): // spares the expressions most texts
		return "!!str"
	case intSyntax.MatchString(text):
		return "!!int"
	case floatSyntax.MatchString(text):
		return "!!float"
	}
	return "!!str"
}

// isDecimal recognises a positive whole number as every format spells it.
func isDecimal(text string) bool {
	return text != "" && text[0] != '0' && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// looksLikeAddress is a quick test for texts that start like a number and are none.
func looksLikeAddress(text string) bool {
	return (strings.Count(text, ".") > 1 || strings.Contains(text, "::")) && !strings.ContainsAny(text, `,#"'([{`)
}

func parseInt(text string) (int, bool) {
	text = strings.ReplaceAll(text, "_", "")
	if strings.Contains(text, ":") {
		number, ok := parseBase60(text)
		return int(number), ok && math.Abs(number) < 1<<53
	}
	number, err := strconv.ParseInt(text, 0, strconv.IntSize)
	return int(number), err == nil
}

func parseFloat(text string) (float64, bool) {
	text = strings.ToLower(strings.ReplaceAll(text, "_", ""))
	if strings.Contains(text, ":") {
		return parseBase60(text)
	}
	if strings.HasSuffix(text, ".inf") || text == ".nan" {
		text = strings.Replace(text, ".", "", 1)
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}

func parseBase60(text string) (float64, bool) {
	text, negative := strings.CutPrefix(text, "-")
	total := 0.0
	for part := range strings.SplitSeq(text, ":") {
		digit, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return 0, false
		}
		total = total*60 + digit
	}
	if negative {
		total = -total
	}
	return total, true
}
