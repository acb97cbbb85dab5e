// Package ansible reads inventories by Ansible's rules: sources, groups,
// variable precedence and host patterns. It knows nothing about k3s.
//
// What Load returns is never changed again, so any goroutine may read it.
package ansible

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Position is a place in a file. Line is 0 when the whole file is meant.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Error is a fault in the input. It never quotes a value, which may be a secret.
type Error struct {
	Position
	Message string
	Fix     string
	Cause   error // for errors.Is; Message already says it

	isTraced bool // Message names the variable at fault
}

func (e *Error) Unwrap() error { return e.Cause }

// placed returns a copy of an *Error at another position.
func placed(err error, at Position) error {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	moved := *fault
	moved.Position = at
	return &moved
}

func (e *Error) Error() string {
	text := e.Message
	if e.File != "" {
		text = e.String() + ": " + text
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// Errorf returns an *Error at p.
func (p Position) Errorf(fix, format string, args ...any) error {
	return &Error{Position: p, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// Nearest returns the candidate that word is most likely a misspelling of, or "".
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	limit := 2
	if len(word) < 4 {
		limit = 1
	}
	best := ""
	for _, candidate := range candidates {
		if len(word) > len(candidate)+limit || len(candidate) > len(word)+limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance <= limit {
			best, limit = candidate, distance-1
		}
	}
	return best
}

// Suggest names the candidate nearest to word, or else returns fallback.
func Suggest(word string, candidates []string, fallback string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}
