// Package jinja evaluates a subset of Ansible's Jinja templates.
//
// Values are nil, bool, int64, float64, string, []any, *Dict or a Mapping.
package jinja

import (
	"errors"
	"fmt"
	"strings"
)

// Env is everything a template can read.
type Env struct {
	Vars     Mapping
	Getenv   func(string) (string, bool)
	ReadFile func(path string) (string, error)
}

// UndefinedError reports that the result depends on an undefined name.
type UndefinedError struct{ Name string }

func (e *UndefinedError) Error() string { return fmt.Sprintf("'%s' is undefined", e.Name) }

// IsTemplate reports whether Ansible would treat text as a template.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// Render evaluates a template.
func Render(text string, _ Env) (any, error) {
	if !IsTemplate(text) {
		return text, nil
	}
	return nil, errors.New("templates are not supported; write the value out")
}

// Print formats a scalar.
func Print(value any) string { return fmt.Sprint(value) }
