package jinja

import "fmt"

const (
	maxText   = 1 << 20 // bytes in a template, and in any text it makes
	maxTokens = 100_000
	maxDepth  = 100 // of expressions, tags and values
	maxRange  = 100_000
	maxSteps  = 1_000_000

	// Time and memory share one budget, counted in bytes of text handled.
	stepCost = 16
	dictCost = 16 * stepCost
	maxWork  = maxSteps * stepCost
)

var (
	errTooLong   = pastLimit("%d bytes of text", maxText)
	errTooMany   = pastLimit("%d tokens", maxTokens)
	errTooDeep   = pastLimit("%d levels of nesting", maxDepth)
	errTooWide   = pastLimit("%d numbers in a range", maxRange)
	errTooCostly = pastLimit("%d steps", maxSteps)
)

func pastLimit(what string, limit int) error {
	return fmt.Errorf("the template is %w of %s; simplify it or write the value out", ErrLimit, fmt.Sprintf(what, limit))
}

// spend counts work, which must be done before the work itself if it is large.
func (e *evaluator) spend(work int) error {
	e.work += min(work, maxWork+1)
	if e.work > maxWork {
		return errTooCostly
	}
	return nil
}

// reserve accounts for a text of the given size.
func (e *evaluator) reserve(size int) error {
	if size > maxText {
		return errTooLong
	}
	return e.spend(size)
}

// visit accounts for one step of a walk through a value, which may contain
// itself or share its parts many times over.
func (e *evaluator) visit(depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	return e.spend(stepCost)
}
