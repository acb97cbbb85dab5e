package jinja

import (
	"errors"
	"fmt"
	"strings"
)

// filters is filled by init because map and select refer back to it.
var filters map[string]function

func init() {
	filters = map[string]function{
		"default":   {params: "default_value? boolean?", run: defaultFilter, lenient: true},
		"d":         {params: "default_value? boolean?", run: defaultFilter, lenient: true},
		"mandatory": {params: "msg?", run: mandatory, lenient: true},
		"ternary":   {params: "true_val false_val none_val?", run: ternary, lenient: true},

		"bool":   {run: toBool},
		"int":    {params: "default? base?", run: toInt},
		"float":  {params: "default?", run: toFloat},
		"string": {run: func(c *call) (any, error) { return c.str(c.input) }},
		"abs":    {run: abs},
		"round":  {params: "precision? method?", run: round},

		"length":     {run: length},
		"count":      {run: length},
		"list":       {run: toList},
		"first":      {run: first},
		"last":       {run: last},
		"join":       {params: "d? attribute?", run: joinFilter},
		"reverse":    {run: reverse},
		"flatten":    {params: "levels? skip_nulls?", run: flattenFilter},
		"zip":        {params: "*", run: zip},
		"product":    {params: "other", run: product},
		"sum":        {params: "attribute? start?", run: sum},
		"map":        {params: "* **", run: mapFilter},
		"select":     {params: "* **", run: selector(true)},
		"reject":     {params: "* **", run: selector(false)},
		"selectattr": {params: "attribute * **", run: selector(true)},
		"rejectattr": {params: "attribute * **", run: selector(false)},

		"sort":       {params: "reverse? case_sensitive? attribute?", run: sortFilter},
		"min":        {params: "case_sensitive? attribute?", run: extreme(false)},
		"max":        {params: "case_sensitive? attribute?", run: extreme(true)},
		"unique":     {params: "case_sensitive? attribute?", run: unique},
		"union":      {params: "b", run: union},
		"difference": {params: "b", run: overlap(false)},
		"intersect":  {params: "b", run: overlap(true)},

		"extract":    {params: "container morekeys?", run: extract},
		"combine":    {params: "* recursive? list_merge?", run: combine},
		"dict2items": {params: "key_name? value_name?", run: dictToItems},
		"items2dict": {params: "key_name? value_name?", run: itemsToDict},

		"lower":      {run: func(c *call) (any, error) { return changeCase(c.printed(c.input), strings.ToLower) }},
		"upper":      {run: func(c *call) (any, error) { return changeCase(c.printed(c.input), strings.ToUpper) }},
		"capitalize": {run: func(c *call) (any, error) { return changeCase(c.printed(c.input), capitalize) }},
		"trim":       {params: "chars?", run: strip(strings.TrimFunc)},
		"replace":    {params: "old new count?", run: replaceFilter},
		"split":      {params: "sep? maxsplit?", run: split},
		"indent":     {params: "width? first? blank?", run: indent},
		"format":     {params: "* **", run: formatFilter},
		"quote":      {run: shellQuote},
		"basename":   {run: basename},
		"dirname":    {run: dirname},
		"expanduser": {run: expandUser},

		"regex_replace": {params: "pattern replacement? ignorecase? multiline? count?", run: regexReplace},
		"regex_search":  {params: "regex * ignorecase? multiline?", run: regexSearch},
		"regex_findall": {params: "regex multiline? ignorecase?", run: regexFindAll},
		"regex_escape":  {run: regexEscape},

		"b64encode":    {run: base64Encode},
		"b64decode":    {run: base64Decode},
		"hash":         {params: "hashtype?", run: hashFilter},
		"to_json":      {params: "* indent? sort_keys?", run: toJSON(nil, false)},
		"to_nice_json": {params: "indent? sort_keys?", run: toJSON(int64(4), true)},
		"from_json":    {run: fromJSON},
		"from_yaml":    {run: fromYAML},
	}
}

func defaultFilter(c *call) (any, error) {
	boolean, ok := c.any("boolean", false).(bool)
	if !ok {
		return nil, errors.New("the second argument must be true or false")
	}
	fallback := c.any("default_value", "")
	if isUndefined(c.input) {
		return fallback, nil
	}
	if boolean && !is[error](c.input) {
		if holds, err := c.truth(c.input); err != nil || !holds {
			return fallback, err
		}
	}
	return c.input, nil
}

// mandatory leaves out its message, which may be built from a secret.
func mandatory(c *call) (any, error) {
	if isUndefined(c.input) {
		return nil, fmt.Errorf("%w; set it", firm(c.input.(error)))
	}
	return c.input, nil
}

func ternary(c *call) (any, error) {
	if c.input == nil && c.has("none_val") {
		return c.named["none_val"], nil
	}
	if holds, err := c.truth(c.input); err != nil || holds {
		return c.named["true_val"], err
	}
	return c.named["false_val"], nil
}
