// Package jinja evaluates a subset of Ansible's Jinja templates, as
// ansible-core 2.19 and later do. What it cannot reproduce exactly it refuses.
// docs/templates.md lists the subset.
//
// Values are nil, bool, int64, float64, string, []any, *Dict or a Mapping.
// An item of a list or Dict that could not be worked out may be given as its
// error: as in Ansible, that counts only when a template uses the item.
package jinja

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Env is everything a template can read. A nil field offers nothing.
type Env struct {
	Vars     Mapping
	Getenv   func(string) (string, bool)
	ReadFile func(path string) (string, error)
}

const settingsHeader = "#jinja2:"

// IsTemplate reports whether Ansible would treat text as a template.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#") ||
		strings.HasPrefix(text, settingsHeader)
}

// Render evaluates a template. A lone {{ x }} keeps its type, and the result
// shares no list or mapping with env.
//
// An error from env.Vars that wraps an *UndefinedError makes the variable
// undefined. No template can hide any other error in a value that it uses.
func Render(text string, env Env) (any, error) {
	switch {
	case !IsTemplate(text):
		return text, nil
	case len(text) > maxText:
		return nil, errTooLong
	case !utf8.ValidString(text):
		return nil, errors.New("the template is not UTF-8; save the file as UTF-8")
	case strings.HasPrefix(text, settingsHeader):
		return nil, unsupported("a " + settingsHeader + " header")
	}
	body, err := parse(text)
	if err != nil {
		return nil, err
	}
	e := &evaluator{env: env, source: text}
	if err := e.run(body); err != nil {
		return nil, err
	}
	result, err := e.result()
	if out, ok := result.(string); ok {
		// Ansible puts back the final newlines that Jinja drops.
		result = out + strings.Repeat("\n", max(0, finalNewlines(text)-finalNewlines(out)))
	}
	return result, err
}

func finalNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }

// Print formats a value as Python's str() does. For a value that cannot be
// read or is past the limits, which Render never returns, it gives the reason
// in angle brackets.
func Print(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	// Escapes and punctuation make the largest result of Render this much larger.
	const room = 5 * maxWork
	p := printer{evaluator: &evaluator{work: -room}, limit: room}
	if err := p.python(value, 0); err != nil {
		return "<" + err.Error() + ">"
	}
	return p.out.String()
}
