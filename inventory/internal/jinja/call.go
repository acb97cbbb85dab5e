package jinja

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// function is a filter, test, method, global function or lookup.
type function struct {
	// params names the parameters in order. A final ? makes one optional;
	// * takes further arguments and ** further keywords.
	params string
	run    func(c *call) (any, error)
	// lenient functions see undefined arguments. Any other gives undefined.
	lenient bool
}

type arguments struct {
	values   []any
	labels   []string
	keywords []any // one for each label
}

func splitArguments(values []any, labels []string) arguments {
	at := len(values) - len(labels)
	return arguments{values: values[:at], labels: labels, keywords: values[at:]}
}

// call is one use of a function. Its accessors keep the first error in err,
// which then replaces the function's result.
type call struct {
	*evaluator
	input any // the filtered or tested value, or a method's receiver
	named map[string]any
	rest  arguments
	err   error
}

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) has(name string) bool { return c.named[name] != nil }

func (c *call) any(name string, fallback any) any {
	if value, given := c.named[name]; given {
		return value
	}
	return fallback
}

func (c *call) text(name, fallback string) string { return c.mustText(c.any(name, fallback)) }

func (c *call) mustText(value any) string {
	text, ok := value.(string)
	if !ok {
		c.fail(mismatch("text", value))
	}
	return text
}

// printed converts to text as Python's str() does.
func (c *call) printed(value any) string {
	text, err := c.str(value)
	c.fail(err)
	return text
}

func (c *call) integer(name string, fallback int64) int64 {
	value := c.any(name, fallback)
	n, ok := integer(value)
	if !ok {
		c.fail(mismatch("an integer for "+name, value))
	}
	return n
}

func (c *call) flag(name string, fallback bool) bool {
	holds, err := c.truth(c.any(name, fallback))
	c.fail(err)
	return holds
}

func (c *call) list(value any) []any {
	items, err := c.items(value)
	c.fail(err)
	if err != nil {
		return nil
	}
	return items
}

// settled refuses a list or mapping with something undefined inside, for the
// functions in which Ansible trips over that whether or not it matters.
func (c *call) settled(value any) any {
	if is[[]any](value) || is[tuple](value) || is[Mapping](value) {
		_, err := c.finish(value, 0)
		c.fail(firm(err))
	}
	return value
}

func (c *call) bind(params string, args arguments) error {
	var names, required []string
	var moreValues, moreKeywords bool
	for param := range strings.FieldsSeq(params) {
		name, optional := strings.CutSuffix(param, "?")
		switch {
		case name == "*":
			moreValues = true
			continue
		case name == "**":
			moreKeywords = true
			continue
		case !optional:
			required = append(required, name)
		}
		if !moreValues && len(args.values) > 0 {
			c.named[name], args.values = args.values[0], args.values[1:]
		} else {
			names = append(names, name)
		}
	}
	if c.rest.values = args.values; len(args.values) > 0 && !moreValues {
		return unsupported("that number of arguments")
	}
	for i, label := range args.labels {
		switch {
		case slices.Contains(names, label):
			c.named[label] = args.keywords[i]
		case moreKeywords:
			c.rest.labels = append(c.rest.labels, label)
			c.rest.keywords = append(c.rest.keywords, args.keywords[i])
		default:
			return unsupported("the argument " + label)
		}
	}
	for _, name := range required {
		if _, given := c.named[name]; !given {
			return fmt.Errorf("the argument %s is missing", name)
		}
	}
	return nil
}

// invoke runs a function. As in Ansible, its failure is a value, which counts
// only if it is used.
func (e *evaluator) invoke(title string, f function, input any, args arguments) (any, error) {
	all := slices.Concat([]any{input}, args.values, args.keywords)
	if err := e.spend((6 + len(all)) * stepCost); err != nil {
		return nil, err
	}
	if failure := firstFailure(all...); failure != nil && !f.lenient {
		return failure, nil
	}
	for _, value := range all {
		if text, ok := value.(string); ok && !f.lenient {
			if err := e.reserve(len(text)); err != nil {
				return nil, err
			}
		}
	}
	if slices.ContainsFunc(all, is[noElse]) {
		return nil, errNoElse
	}
	c := &call{evaluator: e, input: input, named: map[string]any{}}
	var result any
	err := c.bind(f.params, args)
	if err == nil {
		result, err = f.run(c)
	}
	if text, ok := result.(string); ok && err == nil {
		err = e.reserve(len(text))
	}
	switch err = firstFailure(c.err, err); {
	case err == nil:
		return result, nil
	case errors.Is(err, ErrLimit):
		return nil, err
	case isUndefined(err):
		return err, nil
	}
	return fmt.Errorf("%s: %w", title, err), e.spend(dictCost)
}

// shortName drops the collection from the name of a filter, test or lookup.
func shortName(name string) string {
	for _, prefix := range []string{"ansible.builtin.", "ansible.legacy."} {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			return short
		}
	}
	return name
}

func (e *evaluator) filter(name string, input any, args arguments) (any, error) {
	f, found := filters[shortName(name)]
	if !found {
		f, found = addressFilters[strings.TrimPrefix(strings.TrimPrefix(name, "ansible.utils."), "ansible.netcommon.")]
	}
	if !found {
		return nil, unsupported("the filter " + e.mention(name))
	}
	return e.invoke("filter "+name, f, input, args)
}

func (e *evaluator) test(name string, input any, args arguments) (any, error) {
	f, found := predicates[shortName(name)]
	if !found {
		return nil, unsupported("the test " + e.mention(name))
	}
	return e.invoke("test "+name, f, input, args)
}
