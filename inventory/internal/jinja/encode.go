package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode/utf16"
)

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New,
	"sha384": sha512.New384, "sha512": sha512.New,
}

func hashFilter(c *call) (any, error) {
	newHash, found := hashes[c.text("hashtype", "sha1")]
	if !found {
		return nil, unsupported("a hash other than md5, sha1, sha224, sha256, sha384 or sha512")
	}
	h := newHash()
	h.Write([]byte(c.printed(c.input)))
	return hex.EncodeToString(h.Sum(nil)), nil
}

func base64Encode(c *call) (any, error) {
	return base64.StdEncoding.EncodeToString([]byte(c.printed(c.input))), nil
}

func base64Decode(c *call) (any, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(c.mustText(c.input)), ""))
	if err != nil {
		return nil, unsupported("text that is not padded base64")
	}
	return c.utf8(string(data)), nil
}

// jsonPrinter writes what Python's json.dumps does.
type jsonPrinter struct {
	*printer
	indent   int // negative for one line
	sortKeys bool
}

func toJSON(indent any, sortKeys bool) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if len(c.rest.values) > 0 {
			return nil, unsupported("a profile")
		}
		p := jsonPrinter{printer: c.newPrinter(), indent: -1, sortKeys: c.flag("sort_keys", sortKeys)}
		switch width := c.any("indent", indent); {
		case is[int64](width):
			p.indent = int(min(max(width.(int64), 0), maxText))
		case width != nil || indent != nil:
			return nil, unsupported("an indent that is not an integer")
		}
		err := p.json(c.input, 0)
		return p.out.String(), err
	}
}

func (p jsonPrinter) json(value any, depth int) error {
	if err := p.visit(depth); err != nil {
		return err
	}
	switch value := value.(type) {
	case nil:
		return p.write("null")
	case bool, int64:
		return p.write(fmt.Sprint(value))
	case float64:
		_, err := finite(value)
		return firstFailure(err, p.write(formatFloat(value)))
	case string:
		return p.write(quoteJSON(value))
	case tuple:
		return p.json([]any(value), depth)
	case []any:
		return p.container("[", "]", len(value), depth, func(i int) error { return p.json(value[i], depth+1) })
	case Mapping:
		dict, err := p.entries(value)
		if err != nil {
			return err
		}
		if p.sortKeys {
			slices.Sort(dict.keys)
		}
		return p.container("{", "}", len(dict.keys), depth, func(i int) error {
			return firstFailure(p.write(quoteJSON(dict.keys[i]), ": "), p.json(dict.values[dict.keys[i]], depth+1))
		})
	}
	return mismatch("a plain value", value)
}

func (p jsonPrinter) container(opening, closing string, size, depth int, item func(int) error) error {
	if size == 0 {
		return p.write(opening, closing)
	}
	separator := ", "
	if p.indent >= 0 {
		margin := "\n" + strings.Repeat(" ", p.indent*depth)
		inner := margin + strings.Repeat(" ", p.indent)
		opening, separator, closing = opening+inner, ","+inner, margin+closing
	}
	if err := p.write(opening); err != nil {
		return err
	}
	for i := range size {
		if err := firstFailure(p.write(between(i, separator)), item(i)); err != nil {
			return err
		}
	}
	return p.write(closing)
}

var jsonEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func quoteJSON(text string) string {
	out := []byte{'"'}
	for _, r := range text {
		switch {
		case jsonEscapes[r] != "":
			out = append(out, jsonEscapes[r]...)
		case r >= ' ' && r <= '~':
			out = append(out, byte(r))
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return string(append(out, '"'))
}
