package yamlfile

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"
)

// author writes a random document, and chooses edits to it on the way.
type author struct {
	t          *rapid.T
	step, list int
	lines      []string
	kept       []string // the lines that no edit may touch
	sets       []plannedSet
}

type plannedSet struct {
	path []any
	text string
}

func (a *author) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(a.t, "choice")
}

func (a *author) write(text string, edited bool) {
	a.lines = append(a.lines, strings.Split(text, "\n")...)
	if !edited {
		a.kept = append(a.kept, strings.Split(text, "\n")...)
	}
}

func (a *author) maybeSet(path []any, more ...any) bool {
	if !rapid.Bool().Draw(a.t, "set") {
		return false
	}
	text := rapid.OneOf(rapid.StringMatching(`[-a1 .:#,'"\\\n\t\[\]}&*!|>?%é\x{2028}]{0,5}`), rapid.SampledFrom([]string{"r:7@sha256:0a", "no", "1.30"})).Draw(a.t, "text")
	a.sets = append(a.sets, plannedSet{slices.Concat(path, more), text})
	return true
}

// mapping writes keys at column indent. The first follows lead.
func (a *author) mapping(path []any, lead string, indent int) {
	pad := strings.Repeat(" ", indent)
	for i := range rapid.IntRange(1, 3).Draw(a.t, "keys") {
		key := fmt.Sprint("é", i)
		a.value(append(slices.Clone(path), key), lead+fmt.Sprintf(a.pick("%s:", "'%s':", `"%s" :`), key), indent)
		if lead = pad; rapid.Bool().Draw(a.t, "gap") {
			a.write(a.pick("", "# top", pad+"# next"), false)
		}
	}
	a.maybeSet(path, "new")
	a.maybeSet(path, "made", "a")
	a.maybeSet(path, "made", "b", "c")
}

func (a *author) value(path []any, head string, indent int) {
	comment, below := a.pick("", " # c: 'x", "  #]"), "\n"+strings.Repeat(" ", indent+a.step)
	kinds := []string{"scalar", "block", "vault", "empty", "flow", "mapping", "list"}
	if len(path) > 3 {
		kinds = kinds[:5]
	}
	switch a.pick(kinds...) {
	case "scalar":
		a.write(head+a.pick("", " ~", " x", " 1.30", " 'it''s #'", ` "\"#"`, " !!str 1", " &u x", " x"+below+"y", below+"x")+comment, a.maybeSet(path))
	case "block":
		a.write(head+a.pick(" |", " >-", " |+", fmt.Sprint(" |", a.step))+comment+below+"x"+a.pick("", below+"# y", "\n"+below+" z"), a.maybeSet(path))
	case "vault":
		a.write(head+" !vault |-"+comment+below+"$ANSIBLE_VAULT;1.1"+below+"6162", false)
	case "empty":
		a.write(head+a.pick("", " null", " {}", " &u { }", below+"{}")+comment, a.maybeSet(path, "a", "b"))
	case "flow":
		replaced, added := a.maybeSet(path, "k"), a.maybeSet(path, "new", "a")
		a.write(head+a.pick(" {k: x}", ` {"k":"x", l: [1, {}], }`, " { k: }", " {"+below+"k: 'x' # }"+below+"}", " {l: [a: b],"+below+"k: x}")+comment, replaced || added)
	case "mapping":
		a.write(head+a.pick("", " &u")+comment, false)
		a.mapping(path, below[1:], indent+a.step)
	case "list":
		a.write(head+a.pick("", " &u")+comment, false)
		count := rapid.IntRange(1, 2).Draw(a.t, "items")
		for i := range count {
			a.mapping(append(slices.Clone(path), i), strings.Repeat(" ", indent+a.list)+"- ", indent+a.list+2)
		}
		a.maybeSet(path, count, "a")
	}
}

func TestRandomEditsKeepTheRest(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		a := author{t: t, step: rapid.IntRange(1, 4).Draw(t, "step"), list: rapid.IntRange(0, 4).Draw(t, "list")}
		a.write(a.pick("# head", "---"), false)
		a.mapping([]any{0}, "", 0)
		a.write(a.pick("", "# end", "...", "---\nother: 1"), false)
		lineEnd := a.pick("\n", "\r\n")
		apply := func(text string) string {
			f := parse(t, text)
			var list []Edit
			for _, set := range a.sets {
				list = append(list, Set(f.follow(set.path), set.text))
			}
			changed, err := Apply(list)
			if err != nil {
				t.Fatalf("%v in\n%s", err, text)
			}
			if raw, ok := changed[f]; ok {
				return string(raw)
			}
			return text
		}
		after := apply(strings.Join(a.lines, lineEnd))
		if again := apply(after); again != after {
			t.Fatalf("a second run turned\n%s\ninto\n%s", after, again)
		}

		var data any
		if err := yaml.Unmarshal([]byte(after), &data); err != nil {
			t.Fatalf("%v in\n%s", err, after)
		}
		for _, set := range a.sets {
			got := data
			for _, step := range set.path[1:] {
				if index, ok := step.(int); ok {
					got = got.([]any)[index]
				} else {
					got = got.(map[string]any)[step.(string)]
				}
			}
			if got != set.text && fmt.Sprintf("%.2f", got) != set.text { // 1.30 had this text already
				t.Fatalf("%v is %#v, want %q in\n%s", set.path, got, set.text, after)
			}
		}
		rest := strings.Split(after, lineEnd)
		for _, line := range a.kept {
			at := slices.Index(rest, line)
			if at < 0 {
				t.Fatalf("lost %q in\n%s", line, after)
			}
			rest = rest[at+1:]
		}
	})
}
