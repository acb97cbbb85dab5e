package yamlfile

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// The parser tells only where a node starts. This file finds the rest in the text.

const (
	blank      = " \t"
	whitespace = " \t\n\u0085\u2028\u2029"
	blockStyle = yaml.LiteralStyle | yaml.FoldedStyle
)

var (
	gap          = regexp.MustCompile(`^(?:\s|#.*)*`)
	properties   = regexp.MustCompile(`^(?:(?:\s|#.*\n)*(?:&[\w-]+|!<[^>]*>|![^\s,\]}]*))?`)
	colon        = regexp.MustCompile(`^[ \t]*:`)
	doubleQuoted = regexp.MustCompile(`^(?s)"(?:[^"\\]|\\.)*"`)
	singleQuoted = regexp.MustCompile(`^'(?:[^']|'')*'`)
	blockHeader  = regexp.MustCompile(`^[|>][-+0-9]*`)
	flowCloser   = regexp.MustCompile(`^(?:[\s,:]|#.*)*[\]}]`)
)

// skip returns the offset after what pattern matches at offset.
func (f *File) skip(pattern *regexp.Regexp, offset int) int {
	return offset + len(pattern.FindString(f.text[offset:]))
}

func (f *File) lineStart(offset int) int { return strings.LastIndexByte(f.text[:offset], '\n') + 1 }

// lineEnd returns the offset of the next LF, or the end of the text.
func (f *File) lineEnd(offset int) int {
	if i := strings.IndexByte(f.text[offset:], '\n'); i >= 0 {
		return offset + i
	}
	return len(f.text)
}

func (f *File) column(offset int) int {
	return utf8.RuneCountInString(f.text[f.lineStart(offset):offset])
}

// indentation returns the blanks that start the line at offset.
func (f *File) indentation(offset int) string {
	line := f.text[f.lineStart(offset):]
	return line[:len(line)-len(strings.TrimLeft(line, blank))]
}

func (f *File) startsLine(offset int) bool { return len(f.indentation(offset)) == f.column(offset) }

// start returns the offset of a node, with its anchor and tag.
func (f *File) start(n *yaml.Node) int {
	offset := 0
	for range n.Line - 1 {
		offset = min(f.lineEnd(offset)+1, len(f.text))
	}
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(f.text[offset:])
		offset += size
	}
	return offset
}

// content returns the offset of a node, after its anchor and tag.
func (f *File) content(n *yaml.Node) int {
	offset := f.start(n)
	if n.Anchor != "" {
		offset = f.skip(properties, offset)
	}
	if n.Style&yaml.TaggedStyle != 0 {
		offset = f.skip(properties, offset)
	}
	if isEmpty(n) {
		return offset
	}
	return f.skip(gap, offset)
}

// isEmpty reports whether nothing was typed for a value.
func isEmpty(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

// end returns the offset after a node's last character.
func (f *File) end(n *yaml.Node) int {
	start := f.content(n)
	switch {
	case n.Kind == yaml.AliasNode:
		return start + len("*") + len(n.Value)
	case n.Style&yaml.DoubleQuotedStyle != 0:
		return f.skip(doubleQuoted, start)
	case n.Style&yaml.SingleQuotedStyle != 0:
		return f.skip(singleQuoted, start)
	case n.Style&blockStyle != 0:
		return f.blockScalarEnd(n, f.lineEnd(start))
	case n.Kind == yaml.ScalarNode:
		return f.skipWords(n.Value, start)
	case len(n.Content) == 0:
		return f.skip(flowCloser, start+1)
	case isFlow(n) && strings.IndexAny(f.text[start:], "[{") == 0: // the pair in [a: b] has no brackets
		return f.skip(flowCloser, f.lastEnd(n))
	}
	return f.lastEnd(n)
}

// lastEnd returns the offset after the last value in a mapping or a list.
func (f *File) lastEnd(n *yaml.Node) int {
	last := len(n.Content) - 1
	if n.Kind == yaml.MappingNode {
		_, end := f.span(n.Content[last-1], n.Content[last])
		return end
	}
	return f.end(n.Content[last])
}

// span returns where a value lies. The key may be nil.
func (f *File) span(key, value *yaml.Node) (from, to int) {
	if key != nil && isEmpty(value) && value.Anchor == "" && value.Style == 0 {
		from = f.skip(colon, f.end(key))
		return from, from
	}
	return f.content(value), f.end(value)
}

// skipWords passes a scalar that has no escapes: its text differs from its value only in whitespace.
func (f *File) skipWords(value string, offset int) int {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(whitespace, r) }) {
		offset += max(strings.Index(f.text[offset:], word), 0) + len(word)
	}
	return min(offset, len(f.text))
}

func (f *File) blockScalarEnd(n *yaml.Node, headerEnd int) int {
	end := f.lineEnd(f.skipWords(n.Value, headerEnd))
	// Empty lines at the end may be part of the value.
	words := strings.TrimRight(n.Value, whitespace)
	emptyLines := strings.Count(strings.TrimSuffix(n.Value[len(words):], "\n"), "\n")
	if words == "" && n.Value != "" {
		emptyLines++
	}
	for range emptyLines {
		end = f.lineEnd(min(end+1, len(f.text)))
	}
	return end
}

// afterComments returns the end of the line at offset, or of the last comment
// below it that is indented deeper than indent, and so belongs to that line.
func (f *File) afterComments(offset, indent int) int {
	end := f.lineEnd(offset)
	for next := end; next < len(f.text); {
		start := next + 1
		next = f.lineEnd(start)
		if line := strings.TrimLeft(f.text[start:next], blank); line == "" {
			continue
		} else if line[0] != '#' || len(f.indentation(start)) <= indent {
			break
		}
		end = next
	}
	return end
}
