package ansible

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

func isBlankOrHidden(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }

// SafeKey makes a key fit for a message. A slip such as token:secret or
// token=secret makes a value part of its key, so that part is left out.
func SafeKey(key string) string {
	if cut := strings.IndexFunc(key, func(r rune) bool { return r == ':' || r == '=' || isBlankOrHidden(r) }); cut >= 0 {
		return key[:cut] + "…"
	}
	return key
}

func checkName(kind, name string, at Position) error {
	switch {
	case name == "":
		return at.Errorf("write a name before the colon", "a %s has no name", kind)
	case len(name) > maxNameBytes:
		return at.Errorf("shorten it", "a %s name is longer than %d bytes", kind, maxNameBytes)
	case strings.Contains(name, "{{"):
		return at.Errorf("write the name out", "a %s name cannot be a template", kind)
	case kind == "host" && strings.ContainsFunc(name, isBlankOrHidden):
		return at.Errorf("end each host name with a colon, and put its variables below it", "a host name holds a space or an invisible character")
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return at.Errorf("type the name again", "a %s name holds an invisible character", kind)
	}
	return nil
}

var (
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:([0-9]+)$`)
	nameWithPort      = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):([0-9]+)$`)
	rangeSyntax       = regexp.MustCompile(`^(?:([0-9]*):([0-9]+)|([a-zA-Z]):([a-zA-Z]))(?::([0-9]+))?$`)
)

// splitPort separates host:port and [address]:port. The port is 0 if there is none.
func splitPort(text string) (string, int) {
	if !strings.Contains(text, ":") {
		return text, 0
	}
	parts := bracketedWithPort.FindStringSubmatch(text)
	if parts == nil || rangeSyntax.MatchString(parts[1]) {
		parts = nameWithPort.FindStringSubmatch(text)
	}
	if parts == nil {
		return text, 0
	}
	port, err := strconv.Atoi(parts[2])
	if err != nil {
		return text, 0
	}
	return parts[1], port
}

func isIPAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// expandRanges turns node[01:03] into node01, node02 and node03.
func expandRanges(pattern string, at Position) ([]string, error) {
	names := []string{""}
	for {
		head, rest, found := strings.Cut(pattern, "[")
		parts := []string{""}
		if found {
			bounds, tail, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, badRange(at, "has no closing bracket")
			}
			var err error
			if parts, err = rangeValues(bounds, maxHosts/len(names), at); err != nil {
				return nil, err
			}
			pattern = tail
		}
		longer := make([]string, 0, len(names)*len(parts))
		for _, name := range names {
			for _, part := range parts {
				longer = append(longer, name+head+part)
			}
		}
		if names = longer; !found {
			return names, nil
		}
	}
}

func badRange(at Position, problem string) error {
	return at.Errorf("write it like [1:9], [01:20], [1:9:2] or [a:f]", "a host range %s", problem)
}

func rangeValues(bounds string, limit int, at Position) ([]string, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	parts := rangeSyntax.FindStringSubmatch(bounds)
	if parts == nil {
		return nil, badRange(at, "needs two numbers or two letters")
	}
	first, last, step := number(parts[1], 0), number(parts[2], 0), number(parts[5], 1)
	width := 0
	if len(parts[1]) > 1 && parts[1][0] == '0' {
		width = len(parts[1])
	}
	format := func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	if parts[3] != "" {
		first, last = strings.Index(letters, parts[3]), strings.Index(letters, parts[4])
		format = func(i int) string { return letters[i : i+1] }
	}
	switch {
	case first < 0 || last < 0 || step < 0:
		return nil, badRange(at, "holds a number that is too large")
	case width > 0 && len(parts[2]) != width:
		return nil, badRange(at, "with leading zeros needs ends of equal length")
	case step == 0:
		return nil, badRange(at, "has a step of 0")
	case first > last:
		return nil, badRange(at, "ends before it starts")
	case (last-first)/step >= limit:
		return nil, at.Errorf("narrow the range", "a host range stands for more than %d hosts", maxHosts)
	}
	values := make([]string, (last-first)/step+1)
	for i := range values {
		values[i] = format(first + i*step)
	}
	return values, nil
}

// number reads digits. It returns fallback for none, and -1 for too many.
func number(digits string, fallback int) int {
	if digits == "" {
		return fallback
	}
	value, err := strconv.Atoi(digits)
	if err != nil {
		return -1
	}
	return value
}
