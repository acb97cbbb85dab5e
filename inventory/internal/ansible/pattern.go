package ansible

import (
	"regexp"
	"slices"
	"strings"
)

var (
	colonSeparated = regexp.MustCompile(`(?:[^\s:\[\]]|\[[^\]]*\])+`)
	subscript      = regexp.MustCompile(`^(.+)\[(?:(-?[0-9]+)|([0-9]+)[:-]([0-9]*))\]$`)
)

// Limit returns the hosts that a --limit pattern selects, in the order of all.
func (inv *Inventory) Limit(workDir, pattern string) ([]*Host, error) {
	terms, err := readLimitFiles(workDir, splitPattern(pattern))
	if err != nil {
		return nil, err
	}
	// Whatever their order, unions apply first, then & and !.
	var hasUnion bool
	var intersections int
	chosen, excluded, shared := map[*Host]bool{}, map[*Host]bool{}, map[*Host]int{}
	for _, term := range terms {
		operator := term[0]
		if operator == '&' || operator == '!' {
			term = term[1:]
		}
		hosts, err := inv.matchTerm(term)
		if err != nil {
			return nil, err
		}
		mark := func(host *Host) { chosen[host] = true }
		switch operator {
		case '&':
			intersections++
			mark = func(host *Host) {
				if shared[host] == intersections-1 {
					shared[host] = intersections
				}
			}
		case '!':
			mark = func(host *Host) { excluded[host] = true }
		default:
			hasUnion = true
		}
		for _, host := range hosts {
			mark(host)
		}
	}
	if len(terms) == 0 && pattern != "" {
		return nil, nil // an empty retry file or a stray comma must not mean every host
	}
	return slices.DeleteFunc(inv.All.Hosts(), func(host *Host) bool {
		return hasUnion && !chosen[host] || excluded[host] || shared[host] < intersections
	}), nil
}

// splitPattern splits at commas, or else at colons outside brackets.
func splitPattern(pattern string) []string {
	var terms []string
	switch {
	case strings.Contains(pattern, ","):
		terms = strings.Split(pattern, ",")
	case isIPAddress(strings.TrimSpace(pattern)):
		terms = []string{pattern}
	default:
		terms = colonSeparated.FindAllString(pattern, -1)
	}
	return trimAll(terms)
}

func trimAll(terms []string) []string {
	var kept []string
	for _, term := range terms {
		if term = strings.TrimSpace(term); term != "" {
			kept = append(kept, term)
		}
	}
	return kept
}

// readLimitFiles replaces each @file by its lines.
func readLimitFiles(workDir string, terms []string) ([]string, error) {
	var expanded []string
	for _, term := range terms {
		if term[0] != '@' {
			expanded = append(expanded, term)
			continue
		}
		path := Absolute(workDir, term[1:])
		raw, err := readBytes(path, DisplayPath(workDir, path))
		if err != nil {
			return nil, err
		}
		text, _ := decodeText(raw)
		expanded = append(expanded, trimAll(strings.Split(string(text), "\n"))...)
	}
	return expanded, nil
}

func (inv *Inventory) matchTerm(term string) ([]*Host, error) {
	if host := inv.hosts[term]; host != nil {
		return []*Host{host}, nil
	}
	parts := subscript.FindStringSubmatch(term)
	if parts == nil || term[0] == '~' {
		return inv.matchNames(term)
	}
	hosts, err := inv.matchNames(parts[1])
	if err != nil {
		return nil, err
	}
	digits, fromEnd := strings.CutPrefix(parts[2]+parts[3], "-")
	first := number(digits, 0)
	if fromEnd && first > 0 {
		first = len(hosts) - first
	}
	last := first
	if parts[3] != "" {
		last = number(parts[4], len(hosts))
	}
	if first < 0 || first >= len(hosts) || last < first {
		return nil, nil
	}
	return hosts[first : min(last, len(hosts)-1)+1], nil
}

// matchNames returns the hosts of the matching groups, then the matching hosts.
// Repeats stay in, because Ansible counts them in a subscript.
func (inv *Inventory) matchNames(term string) ([]*Host, error) {
	expression, isRegexp := strings.CutPrefix(term, "~")
	if group := inv.groups[term]; group != nil && !isRegexp && !strings.ContainsAny(term, ".?*[") {
		return group.Hosts(), nil
	}
	if !isRegexp {
		expression = globToRegexp(term) + "$"
	}
	matcher, err := regexp.Compile(expression)
	if err != nil {
		return nil, Position{}.Errorf("check its brackets; look-ahead and back-references are not supported", "%q is not a valid pattern", term)
	}
	matches := func(name string) bool {
		place := matcher.FindStringIndex(name)
		return place != nil && place[0] == 0
	}
	var hosts []*Host
	for _, group := range inv.Groups {
		if matches(group.Name) {
			hosts = append(hosts, group.Hosts()...)
		}
	}
	for _, host := range inv.Hosts {
		if matches(host.Name) {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

var globPart = regexp.MustCompile(`(?s)\[!?\]?[^\]]*\]|.`)

func globToRegexp(glob string) string {
	return "^" + globPart.ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case part[0] != '[' || len(part) < 3 || part == "[!]":
			return regexp.QuoteMeta(part)
		}
		set, negated := strings.CutPrefix(part[1:len(part)-1], "!")
		if negated {
			return "[^" + regexp.QuoteMeta(set) + "]"
		}
		return "[" + regexp.QuoteMeta(set) + "]"
	})
}
