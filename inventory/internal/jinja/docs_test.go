package jinja

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func names(tables ...map[string]function) (all []string) {
	for _, table := range tables {
		all = slices.AppendSeq(all, maps.Keys(table))
	}
	slices.Sort(all)
	return all
}

// The first column of the table under each heading lists the names.
func TestDocsListWhatExists(t *testing.T) {
	page, err := os.ReadFile("../../../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	quoted := regexp.MustCompile("`([^`(]+)[^`]*`")
	for heading, want := range map[string][]string{
		"Filters":   names(filters, addressFilters),
		"Tests":     names(predicates),
		"Lookups":   names(lookups),
		"Functions": names(globals),
		"Methods":   names(textMethods, listMethods, mappingMethods),
	} {
		_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		var got []string
		for line := range strings.Lines(section) {
			if row, ok := strings.CutPrefix(line, "| "); ok {
				cell, _, _ := strings.Cut(row, " |")
				for _, match := range quoted.FindAllStringSubmatch(cell, -1) {
					got = append(got, match[1])
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s:\ndocs %v\ncode %v", heading, got, want)
		}
	}
}
