package yamlfile

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
)

const (
	noBreakSpace = "\u00a0"
	// Locating a fault parses the file several times, so large files keep the parser's own line.
	maxBytesToLocate = 1 << 20
)

var (
	wholeVault    = fault{"the whole file is encrypted by Ansible Vault", "decrypt it with ansible-vault, or move these values to a file in clear text"}
	unrendered    = fault{"the line holds a template that has not been rendered", "render the file first, or quote a value that starts with {{"}
	noBreakSpaces = fault{"the line holds no-break spaces, as text copied from a web page does", "replace them with ordinary spaces"}
	tabs          = fault{"YAML does not allow a tab in indentation", "indent with spaces"}
	tooDeep       = fault{"the file is nested too deeply", "flatten the structure"}
	unknownAnchor = fault{"an alias names no anchor that ends above it in this document", "define the anchor above, or quote a value that starts with *"}
)

type symptom struct {
	pattern *regexp.Regexp
	fault
}

// shownBy looks only at the start of a text, since a line may be a whole file.
func (s symptom) shownBy(text string) bool { return s.pattern.MatchString(text[:min(len(text), 500)]) }

var (
	// strayLines explain a failure wherever they are in the file.
	strayLines = []symptom{
		{regexp.MustCompile(`^(<{7}|={7}|>{7})(\s|$)`), fault{"the file holds a merge conflict marker", "finish the merge"}},
		{regexp.MustCompile("^```"), fault{"the file holds a Markdown code fence", "remove the ``` lines"}},
	}
	// badLines explain a failure on their own line or the next.
	badLines = []symptom{
		{regexp.MustCompile(`(^\s*-?|^[^#"']*:)` + noBreakSpace), noBreakSpaces},
		{regexp.MustCompile(`^\s*(- +)*([^#"'\s]+: +)?\{[{%]`), unrendered},
	}
	// problems match the parser's words.
	problems = []symptom{
		{regexp.MustCompile(`unknown anchor`), unknownAnchor},
		{regexp.MustCompile(`max depth`), tooDeep},
		{regexp.MustCompile(`control characters`), fault{"the line holds a control character", "remove it, and save the file as UTF-8 text"}},
		{regexp.MustCompile(`tab character`), tabs},
		{regexp.MustCompile(`end of stream|document indicator`), fault{"a quote opened here is never closed", "add the closing quote"}},
		{regexp.MustCompile(`escape|hexdecimal`), fault{"a backslash in double quotes starts an unknown escape", "use single quotes, or double the backslash"}},
		{regexp.MustCompile(`',' or|node content`), fault{"a [list] or {mapping} lacks a comma, a value or its closing bracket", "add what is missing, here or just above"}},
		{regexp.MustCompile(`mapping values`), fault{"this key is indented deeper than the one above, or its value holds a colon and a space", "line it up, look for a missing colon above, or quote the value"}},
		{regexp.MustCompile(`expected ':'`), fault{"a key has no colon", "write it as key: value, with a space after the colon"}},
		{regexp.MustCompile(`expected key|expected '-'|sequence entries|document start`), fault{"the indentation does not match the lines above, or text follows a closing quote", "line it up with its neighbours, and check its quotes"}},
		{regexp.MustCompile(`any token|alphabetic or numeric`), fault{"a value starts with a character that YAML reserves, such as @, %, * or &", "put the value in quotes"}},
	}
	parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
)

// explain turns the parser's error into a line and a cause that a person can act on.
func explain(name, text string, err error) error {
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines {
		for _, s := range strayLines {
			if s.shownBy(line) {
				return s.at(name, i+1)
			}
		}
	}
	reported, problem := splitError(err)
	line := min(max(reported, 1), len(lines))
	if len(text) <= maxBytesToLocate {
		line = locate(lines, reported, problem)
	}
	if strings.Contains(problem, "any token") && strings.HasPrefix(strings.TrimLeft(lines[line-1], " -"), "\t") {
		return tabs.at(name, line)
	}
	for _, suspect := range []int{line, max(line-1, 1)} {
		for _, s := range badLines {
			if s.shownBy(lines[suspect-1]) {
				return s.at(name, suspect)
			}
		}
	}
	for _, s := range problems {
		if s.shownBy(problem) {
			return s.at(name, line)
		}
	}
	return fault{"not valid YAML (" + problem + ")", "check the indentation and quotes here and on the line above"}.at(name, line)
}

func splitError(err error) (line int, problem string) {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	return line, parts[2]
}

// locate finds the fewest lines that fail in the same way, because the parser
// often reports where the enclosing block starts, or no line at all.
func locate(lines []string, reported int, problem string) int {
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseDocuments(strings.Join(lines[:i+1], ""))
		if err == nil {
			return false
		}
		line, found := splitError(err)
		// For a quote opened on line 1 the parser reports the end of the text.
		return found == problem && (line == reported || strings.Contains(problem, "end of stream") && line > i+1)
	})
}
