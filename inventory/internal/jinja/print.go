package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// printer builds a text of bounded size.
type printer struct {
	*evaluator
	limit int
	out   strings.Builder
}

func (e *evaluator) newPrinter() *printer { return &printer{evaluator: e, limit: maxText} }

func (p *printer) write(texts ...string) error {
	for _, text := range texts {
		if p.out.Len()+len(text) > p.limit {
			return errTooLong
		}
		if err := p.spend(len(text)); err != nil {
			return err
		}
		p.out.WriteString(text)
	}
	return nil
}

// str is Python's str().
func (e *evaluator) str(value any) (string, error) {
	if text, ok := value.(string); ok {
		return text, nil
	}
	p := e.newPrinter()
	err := p.python(value, 0)
	return p.out.String(), err
}

func (e *evaluator) join(items []any, separator string) (any, error) {
	p := e.newPrinter()
	for i, item := range items {
		text, err := e.str(item)
		if err == nil {
			err = p.write(between(i, separator), text)
		}
		if err != nil {
			return nil, err
		}
	}
	return p.out.String(), nil
}

func between(index int, separator string) string {
	if index == 0 {
		return ""
	}
	return separator
}

// python writes Python's repr().
func (p *printer) python(value any, depth int) error {
	if err := p.visit(depth); err != nil {
		return err
	}
	switch value := value.(type) {
	case nil:
		return p.write("None")
	case bool:
		if value {
			return p.write("True")
		}
		return p.write("False")
	case int64:
		return p.write(strconv.FormatInt(value, 10))
	case float64:
		return p.write(formatFloat(value))
	case string:
		return p.write(quotePython(value))
	case []any:
		return p.pythonList("[", value, "]", depth)
	case tuple:
		if len(value) == 1 {
			return p.pythonList("(", value, ",)", depth)
		}
		return p.pythonList("(", value, ")", depth)
	case Mapping:
		return p.pythonDict(value, depth)
	}
	return mismatch("a plain value to print", value)
}

func (p *printer) pythonList(opening string, items []any, closing string, depth int) error {
	if err := p.write(opening); err != nil {
		return err
	}
	for i, item := range items {
		if err := firstFailure(p.write(between(i, ", ")), p.python(item, depth+1)); err != nil {
			return err
		}
	}
	return p.write(closing)
}

func (p *printer) pythonDict(m Mapping, depth int) error {
	dict, err := p.entries(m)
	if err := firstFailure(err, p.write("{")); err != nil {
		return err
	}
	for i, key := range dict.keys {
		err := firstFailure(p.write(between(i, ", "), quotePython(key), ": "), p.python(dict.values[key], depth+1))
		if err != nil {
			return err
		}
	}
	return p.write("}")
}

func formatFloat(f float64) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', -1, 64) + ".0"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func quotePython(text string) string {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out := []byte{byte(quote)}
	for _, r := range text {
		switch {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case unicode.IsPrint(r):
			out = utf8.AppendRune(out, r)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return string(append(out, byte(quote)))
}
