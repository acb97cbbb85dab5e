package ansible

import (
	"bytes"
	"path/filepath"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"
)

const (
	noBreakSpace = "\u00a0"
	// Locating a fault parses the file several times, so large files keep the parser's own line.
	maxBytesToLocate = 1 << 20
)

var (
	parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	templateStart = regexp.MustCompile(`(^\s*|:\s+|-\s+)\{[{%]`)
)

func tooDeep(at Position) error {
	return at.Errorf("flatten the structure", "nested more than %d levels deep", maxNesting)
}

func unquotedTemplate(at Position) error {
	return at.Errorf("put the whole value in quotes", "a value that starts with {{ must be quoted")
}

func noBreakSpaces(at Position) error {
	return at.Errorf("replace them with ordinary spaces", "the line holds no-break spaces, as text copied from a web page does")
}

// explainSyntax turns the YAML parser's error into a cause that a person can act on.
func explainSyntax(err error, text []byte, name string) error {
	reported, problem := splitParserError(err)
	at := Position{name, locate(text, reported, problem)}
	line := lineAt(text, at.Line)
	indent := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
	says := func(part string) bool { return strings.Contains(problem, part) }
	switch {
	case says("max depth"):
		return tooDeep(at)
	case says("control characters"):
		return at.Errorf("remove it, and save the file as UTF-8 text", "the line holds a control character")
	case strings.Contains(indent, "\t"), says("tab character"):
		return at.Errorf("indent with spaces", "YAML does not allow a tab in indentation")
	case strings.Contains(line, noBreakSpace):
		return noBreakSpaces(at)
	case strings.Contains(lineAt(text, at.Line-1), ":"+noBreakSpace):
		return noBreakSpaces(Position{name, at.Line - 1})
	case strings.HasPrefix(line, "```"):
		return at.Errorf("remove the ``` lines", "the file holds a Markdown code fence")
	case filepath.Ext(name) == ".json":
		return explainJSON(text, name)
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="):
		return at.Errorf("finish the merge", "the file holds a merge conflict marker")
	case templateStart.MatchString(line):
		return unquotedTemplate(at)
	case says("unknown anchor"):
		return at.Errorf("define the anchor above, or quote a value that starts with *", "an alias names no anchor")
	case says("end of stream"), says("document indicator"):
		return at.Errorf("add the closing quote", "a quote opened here is never closed")
	case says("escape"), says("hexdecimal"):
		return at.Errorf("use single quotes, or double the backslash", "a backslash in double quotes starts an unknown escape")
	case says("',' or ']'"), says("',' or '}'"):
		return at.Errorf("add the missing comma or closing bracket", "a [list] or {mapping} is not closed")
	case says("mapping values are not allowed"):
		return at.Errorf("line the key up with its neighbours, check the line above for a missing colon, or quote the value",
			"this key is indented deeper than the one above, or its value holds a colon and a space")
	case says("expected ':'"):
		return at.Errorf("write it as key: value, with a space after the colon", "a key has no colon")
	case says("expected key"), says("expected '-'"), says("sequence entries are not allowed"), says("<document start>"):
		return at.Errorf("line it up with its neighbours, and check its quotes", "the indentation does not match the lines above, or text follows a closing quote")
	case says("cannot start any token"), says("alphabetic or numeric"):
		return at.Errorf("put the value in quotes", "a value starts with a character that YAML reserves, such as @, %%, * or &")
	}
	return at.Errorf("check the indentation and quotes here and on the line above", "not valid YAML (%s)", problem)
}

func splitParserError(err error) (line int, problem string) {
	parts := parserMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return 0, "the parser failed"
	}
	line, _ = strconv.Atoi(parts[1])
	return line, parts[2]
}

// locate finds the line at fault. The parser often reports where the
// enclosing block starts, or no line at all, so this looks for the shortest
// run of lines that fails in the same way.
func locate(text []byte, reported int, problem string) int {
	if len(text) > maxBytesToLocate {
		return max(reported, 1)
	}
	var ends []int
	length := 0
	for line := range bytes.Lines(text) {
		length += len(line)
		ends = append(ends, length)
	}
	first := sort.Search(len(ends), func(i int) bool {
		_, err := decodeYAML(text[:ends[i]])
		if err == nil {
			return false
		}
		line, found := splitParserError(err)
		// For a quote opened on line 1 the parser reports the end of the text.
		return found == problem && (line == reported || strings.Contains(problem, "end of stream") && line > i)
	})
	return max(min(first+1, len(ends)), 1)
}

func lineAt(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
