package ansible

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// ExtraVars are the variables of -e, which override all others.
type ExtraVars struct {
	vars variables
}

// ParseExtraVars reads -e arguments: @file, a YAML or JSON mapping, or key=value words.
func ParseExtraVars(workDir string, arguments []string) (ExtraVars, error) {
	var extra ExtraVars
	for i, argument := range arguments {
		at := Position{File: "-e"}
		if len(arguments) > 1 {
			at.File = fmt.Sprintf("-e #%d", i+1)
		}
		if err := extra.add(workDir, strings.TrimSpace(argument), at); err != nil {
			return ExtraVars{}, err
		}
	}
	return extra, nil
}

func (e *ExtraVars) add(workDir, argument string, at Position) error {
	switch {
	case argument == "@":
		return at.Errorf("write -e @FILE", "no file name follows @")
	case strings.HasPrefix(argument, "@"):
		path := Absolute(workDir, argument[1:])
		document, err := readDocument(path, DisplayPath(workDir, path))
		if err != nil {
			return err
		}
		return e.vars.addDocument(document)
	case strings.HasPrefix(argument, "{"), strings.HasPrefix(argument, "["):
		document, err := parseDocument([]byte(argument), at.File)
		if err != nil {
			return err
		}
		document.at = at
		return e.vars.addDocument(document)
	}
	words, balanced := splitWords(argument)
	if !balanced {
		return at.Errorf("add the closing quote or braces", "a quote or template is never closed")
	}
	for _, word := range words {
		key, value, found := strings.Cut(word, "=")
		if !found || key == "" {
			return at.Errorf(`write key=value, key="two words", {key: value} or @FILE`, "a word is not of the form key=value")
		}
		e.vars.add(Entry{key, textData(unquote(value), at)})
	}
	return nil
}

// Absolute resolves a path from the command line against workDir.
func Absolute(workDir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(workDir, path)
}

// splitWords splits at spaces outside quotes and templates. Unlike a shell,
// Ansible leaves the quotes in.
func splitWords(text string) (words []string, balanced bool) {
	var quote, previous rune
	templates, start := 0, 0
	for i, r := range text + " " {
		switch {
		case previous == '\\' && (r == '"' || r == '\'' || r == '\\'):
			r = 0
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case previous == '{' && (r == '{' || r == '%'):
			templates, r = templates+1, 0
		case r == '}' && (previous == '}' || previous == '%') && templates > 0:
			templates, r = templates-1, 0
		case r <= unicode.MaxASCII && unicode.IsSpace(r) && templates == 0:
			if i > start {
				words = append(words, text[start:i])
			}
			start = i + 1
		}
		previous = r
	}
	return words, quote == 0 && templates == 0
}

var escape = regexp.MustCompile(`\\(U[[:xdigit:]]{8}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[\\'"abfnrtv])`)

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		value = value[1:last]
	}
	return escape.ReplaceAllStringFunc(value, func(sequence string) string {
		// Go accepts an escaped quote only inside that same quote.
		r, _, _, err := strconv.UnquoteChar(sequence, sequence[1])
		if err != nil {
			return sequence
		}
		return string(r)
	})
}
