package ansible

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
)

// ExtraVars are the variables of -e, which override all others.
type ExtraVars struct {
	vars variables
}

// ParseExtraVars reads -e arguments: @file, a YAML or JSON mapping, or key=value words.
func (r *Reader) ParseExtraVars(arguments []string) (ExtraVars, error) {
	var extra ExtraVars
	for i, argument := range arguments {
		at := Position{File: "-e"}
		if len(arguments) > 1 {
			at.File = fmt.Sprintf("-e #%d", i+1)
		}
		if err := extra.add(r, strings.TrimSpace(argument), at); err != nil {
			return ExtraVars{}, err
		}
	}
	return extra, nil
}

func (e *ExtraVars) add(r *Reader, argument string, at Position) error {
	switch {
	case argument == "@":
		return at.Errorf("write -e @FILE", "no file name follows @")
	case strings.HasPrefix(argument, "@"):
		document, err := r.load(Absolute(r.WorkDir, ExpandHome(argument[1:])), parseDocument)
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

func unquote(value string) string {
	return pythonEscape.ReplaceAllStringFunc(trimQuotes(value), unescape)
}
