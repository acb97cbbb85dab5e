package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// lookups take one term as their input.
var lookups = map[string]function{
	"env":      {params: "default?", run: lookupEnv},
	"file":     {params: "lstrip? rstrip?", run: lookupFile},
	"vars":     {params: "default?", run: lookupVars},
	"password": {params: "length? chars? seed?", run: lookupPassword},
}

func lookupFunction(alwaysList bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		name := c.text("plugin", "")
		f, found := lookups[shortName(name)]
		if !found {
			return nil, unsupported("the plugin " + c.mention(name))
		}
		options := arguments{labels: c.rest.labels, keywords: c.rest.keywords}
		results, err := each(c.rest.values, func(term any) (any, error) {
			if IsTemplate(c.mustText(term)) {
				return nil, fmt.Errorf("a template inside a term is %w; join the parts with ~", ErrUnsupported)
			}
			result, err := c.invoke(name, f, term, options)
			return result, firstFailure(c.err, err, result)
		})
		wantList := alwaysList || c.flag("wantlist", false)
		switch {
		case err != nil && (wantList || len(c.rest.values) > 1):
			return nil, firm(err)
		case err != nil:
			return nil, err
		case wantList || len(results) == 0:
			return results, nil
		case len(results) == 1:
			return results[0], nil
		case slices.ContainsFunc(results, func(result any) bool { return !is[string](result) }):
			return results, nil
		}
		return c.join(results, ",")
	}
}

func (c *call) getenv(name string) (string, bool) {
	if c.env.Getenv == nil {
		return "", false
	}
	value, found := c.env.Getenv(name)
	return c.utf8(value), found
}

func (c *call) utf8(text string) string {
	if !utf8.ValidString(text) {
		c.fail(unsupported("data that is not UTF-8 text"))
	}
	return text
}

func (c *call) readFile(path string) (string, error) {
	if c.env.ReadFile == nil {
		return "", unsupported("reading a file here")
	}
	if err := firstFailure(c.err, c.spend(1000*stepCost)); err != nil {
		return "", err
	}
	text, err := c.env.ReadFile(path)
	if err != nil {
		return "", err
	}
	return c.utf8(text), c.reserve(len(text))
}

func lookupEnv(c *call) (any, error) {
	words := strings.FieldsFunc(c.mustText(c.input), isSpace)
	if len(words) == 0 {
		return nil, errors.New("the name is empty")
	}
	if value, found := c.getenv(words[0]); found {
		return value, nil
	}
	if _, given := c.named["default"]; given && !c.has("default") {
		return nil, unsupported("a null default")
	}
	return c.any("default", ""), nil
}

func lookupFile(c *call) (any, error) {
	for _, value := range c.named {
		if !is[bool](value) {
			return nil, mismatch("true or false", value)
		}
	}
	text, err := c.readFile(c.mustText(c.input))
	if c.flag("lstrip", false) {
		text = strings.TrimLeftFunc(text, isSpace)
	}
	if c.flag("rstrip", true) {
		text = strings.TrimRightFunc(text, isSpace)
	}
	return text, err
}

func lookupVars(c *call) (any, error) {
	name := c.mustText(c.input)
	value, found := get(c.env.Vars, name)
	switch {
	case found:
		return value, nil
	case c.has("default"):
		return c.named["default"], nil
	}
	return &UndefinedError{Name: c.mention(name)}, nil
}

// lookupPassword reads a password that Ansible has stored. It never makes one.
func lookupPassword(c *call) (any, error) {
	path, options, _ := strings.Cut(c.mustText(c.input), " ")
	for option := range strings.FieldsSeq(options) {
		if name, _, ok := strings.Cut(option, "="); !ok || name != "length" && name != "chars" && name != "seed" {
			return nil, unsupported("an option other than length, chars or seed")
		}
	}
	if path == "/dev/null" {
		return nil, unsupported("a new random password on every run")
	}
	text, err := c.readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; the password must be in its file already", err)
	}
	text = strings.TrimRight(text, " \t\n\r\v\f")
	if at := strings.LastIndex(text, " salt="); at >= 0 {
		text = text[:at]
	}
	return text, nil
}
