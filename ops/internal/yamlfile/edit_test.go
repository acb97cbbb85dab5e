package yamlfile

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"
)

// edits reads "a.0.b=text" as a Set and "a+key,value" as an Append, on the last document. A | parts them.
func edits(f *File, script string) []Edit {
	var list []Edit
	for _, line := range strings.Split(script, "|") {
		at := strings.IndexAny(line, "=+")
		n := f.Documents()[len(f.Documents())-1]
		for _, step := range strings.Split(line[:at], ".") {
			if index, err := strconv.Atoi(step); err == nil {
				n = n.Items()[index]
			} else {
				n = n.Get(step)
			}
		}
		if line[at] == '=' {
			list = append(list, Set(n, line[at+1:]))
		} else {
			list = append(list, Append(n, strings.Split(line[at+1:], ",")...))
		}
	}
	return list
}

func TestEdits(t *testing.T) {
	for _, test := range []struct{ name, before, script, after string }{
		{"styles", "a: x  # c\nb: 'x' # c\nc: \"x\\\"\"\n", `a=r:7@s|b=it's|c=\`, "a: r:7@s  # c\nb: 'it''s' # c\nc: \"\\\\\"\n"},
		{"same text", "a: 15\nb: '{{ v }}'\n", "a=15|b={{ v }}", "a: 15\nb: '{{ v }}'\n"},
		{"nulls", "a:\nb: ~ # c\nc:   # c\nd: null\ne: &e\nf:\n-\n", "a=x|b=x|c=x|d=|e=x|f.0=x", "a: x\nb: x # c\nc: x   # c\nd: \"\"\ne: &e x\nf:\n- x\n"},
		{"tag and anchor", "a: !!str &a 1\nb: &b # c\n  !!str\n  'x'\n", "a=x|b=z", "a: !!str &a x\nb: &b # c\n  !!str\n  'z'\n"},
		{"several lines", "a: one\n  two # c\nb: 'one\n  two'\n", "a=x|b=x\ny", "a: x # c\nb: \"x\\ny\"\n"},
		{"block scalars", "a: >- # c\n    one\n    two\n\nb: |\n  x\nc: | # c\n  x\n", "a=z|b=p\nq\n|c= z", "a: >- # c\n    z\n\nb: |\n  p\n  q\nc: \" z\" # c\n"},
		{"flow", "é😀: {é: é, b: x, c: , d}\n", "é😀.b=p,q|é😀.c=r:7|é😀.d=z|é😀.e.f=z", "é😀: {é: é, b: \"p,q\", c: r:7 , d: z, e: {f: z}}\n"},
		{"flow on lines", "a: {\n  b: 1 # c\n}\nl: [\n  x,\n]\ne: { # c\n}\n", "a.c=x|l+k,v|e.k=v", "a: {\n  b: 1, # c\n  c: x\n}\nl: [\n  x,\n  {k: v},\n]\ne: {k: v # c\n}\n"},
		{"flow after an empty value", "a: {k: }", "a.m=x", "a: {k: , m: x }"},
		{"JSON", `{"a":"\/","b":1,"c":null}`, "b=x|c.d=x|l+k,v", `{"a":"\/","b":"x","c":{"d": "x"}, "l": [{"k": "v"}]}`},
		{"indented JSON", "{\n\t\"a\": {}\n}\n", "a.b=x|l+k,v,m,w", "{\n\t\"a\": {\n\t\t\"b\": \"x\"\n\t},\n\t\"l\": [\n\t\t{\n\t\t\t\"k\": \"v\",\n\t\t\t\"m\": \"w\"\n\t\t}\n\t]\n}\n"},
		{"JSON documents", "{\"a\": 1}\n---\n{\"a\": 1}\n", "a=x|b=x", "{\"a\": 1}\n---\n{\"a\": \"x\", \"b\": \"x\"}\n"},
		{"comments", "a:\n  b:\n    - 1 # c\n    # - 2\n\n# next\nc: 1\n", "a.d=x", "a:\n  b:\n    - 1 # c\n    # - 2\n  d: x\n\n# next\nc: 1\n"},
		{"parents", "m:\n    k: 1\n...\n", "s.z=x|s.a.b=x|s.c=x", "m:\n    k: 1\ns:\n    z: x\n    a:\n        b: x\n    c: x\n...\n"},
		{"empty parents", "a:\nb: {} # c\nc: ~\nd:\n- {}\n-\n", "a.k=x|b.k=x|c.k=x|d.0.k=x|d.1.k=x", "a:\n  k: x\nb: # c\n  k: x\nc:\n  k: x\nd:\n- k: x\n-\n  k: x\n"},
		{"after blocks", "a:\n  v: !vault |\n    61\n    # 62\n\nb:\n  k: |+\n    x\n\nc: 1", "a.z=x|b.z=x|d=x", "a:\n  v: !vault |\n    61\n    # 62\n  z: x\n\nb:\n  k: |+\n    x\n\n  z: x\nc: 1\nd: x"},
		{"after a block with no newline", "a: |\n  x", "b=z", "a: |-\n  x\nb: z"},
		{"append", "r:\n- x\ni: []\n", "i+name,a,newTag,1|i+name,b|j+k,v", "r:\n- x\ni:\n- name: a\n  newTag: \"1\"\n- name: b\nj:\n- k: v\n"},
		{"append indented", "i: &i\n  -   k: a\n# c\n", "i+k,b,m,c", "i: &i\n  -   k: a\n  -   k: b\n      m: c\n# c\n"},
		{"alias", "a: &a x\nb: *a # c\n", "b=z", "a: &a x\nb: z # c\n"},
		{"merge", "a: &a\n  k: x\nb:\n  <<: *a\n", "b.k=z", "a: &a\n  k: x\nb:\n  <<: *a\n  k: z\n"},
		{"all users", "a: &a\n  k: &k x\nb: *a\nc: {<<: *a}\nd: *k\n", "d=z|c.k=z|b.k=z|a.k=z", "a: &a\n  k: &k z\nb: *a\nc: {<<: *a}\nd: *k\n"},
		{"all users append", "a: &a []\nb: *a\n", "b+k,v|a+k,v", "a: &a\n  - k: v\nb: *a\n"},
		{"hidden by its user", "a: &a {k: x}\nb: {<<: *a, k: w}\n", "a.k=z", "a: &a {k: z}\nb: {<<: *a, k: w}\n"},
		{"BOM and mixed line ends", "\ufeffa: x\nb:\r\n  c: 1\r\n", "a=z|b.d=x", "\ufeffa: z\nb:\r\n  c: 1\r\n  d: x\r\n"},
		{"Latin-1", "# caf\xe9\xe9\na: x # \xfc\n", "a=z|b=z", "# caf\xe9\xe9\na: z # \xfc\nb: z\n"},
		{"line separator", "a: {k: \"x\u2028y\", m: x}\nb: x\n", "a.m=z|b=z", "a: {k: \"x\u2028y\", m: z}\nb: z\n"},
		{"UTF-16", wide(binary.LittleEndian, "\ufeff😀: x\r\n"), "😀=é|b=😀", wide(binary.LittleEndian, "\ufeff😀: é\r\nb: 😀\r\n")},
	} {
		f := parse(t, test.before)
		changed, err := Apply(edits(f, test.script))
		got, isChanged := changed[f]
		if !isChanged {
			got = f.Raw
		}
		if err != nil || string(got) != test.after || isChanged == (test.before == test.after) || string(f.Raw) != test.before {
			t.Errorf("%s: %v\n got %q\nwant %q", test.name, err, got, test.after)
		}
	}
}

func TestPlainOnlyWhereItReadsTheSame(t *testing.T) {
	for _, text := range []string{"24.6.1", "v1", "15@sha256:0a", "quay.io/a/b:1", "-x", "a#b", "é", "1.2-3"} {
		if got := renderString(text, false); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, text := range []string{"", "15", "1.30", "1e3", "089", "0o7", "1:30", "no", "y", "~", "null", "=", "<<", ".inf", "2024-01-02", "a: b", "a #b", "a:", " a", "a ", "*a", "&a", "!a", "@a", "-", "- a", "'a'", "[a]", "{{ a }}", "|"} {
		if got := renderString(text, false); got != `"`+text+`"` {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		text, script string
		line         int
		words        string
	}{
		{"a: &a x\nb: *a\n", "a=z", 1, "a is shared through an anchor, so b on line 2 would change too"},
		{"a: &a\n  k: x\nb: *a\n", "b.k=z", 2, "a.k on line 2"},
		{"a: &a\n  k: x\nb: *a\n", "a.k=z", 2, "b.k on line 3"},
		{"a: &a\n  k: x\nb: *a\n", "a.k=z|b.k=w", 2, "shared"},
		{"a: &a\n  k: x\nb: *a\n", "a.k=z|b.k=x", 2, "shared"},
		{"a: &a\n  k: x\nb:\n  <<: *a\n", "a.new.k=z", 1, "b.new on line 3"},
		{"a: &a\n  s: {k: x}\nb:\n  <<: *a\n", "b.s.k=z", 2, "shared"},
		{"a: &a [x]\nb: *a\n", "b+k,v", 2, "shared"},
		{"a: 1\nb: x:{{ hunter2 }}\n", "c=z|b=z", 2, "b is a template"},
		{"a:\n  k: 1\nb: '{{ hunter2 }}'\n", "a.m=z|b.k=z", 3, "b is a template"},
		{"a: !vault |\n  hunter2\n", "a=z", 1, "!vault"},
		{"a: hunter2\n", "a.k=z", 1, "a is not a mapping"},
		{"a: {}\n", "a+k,v", 1, "a is not a list"},
		{"a:\n- [x]\n", "a.0=z", 2, "a[0] is a mapping or a list"},
		{"a: x\n", "a=z|a=w", 1, "two different values"},
		{"a: [k: x]\n", "a.0.m=z", 1, "cannot be changed safely"},
		{"a: x\n", "a=\xff", 1, "cannot be changed safely"},
	} {
		t.Run(test.script, func(t *testing.T) {
			changed, err := Apply(append(edits(parse(t, "a: x"), "a=z"), edits(parse(t, test.text), test.script)...))
			wantFault(t, err, test.line, test.words)
			if changed != nil {
				t.Errorf("got the bytes of %d files", len(changed))
			}
		})
	}
	list := parse(t, "[]").Documents()[0]
	for _, edit := range []Edit{{}, Set(Node{}.Get("a"), "x"), Append(list), Append(list, "k")} {
		if _, err := Apply([]Edit{edit}); err == nil {
			t.Errorf("%+v was applied", edit)
		}
	}
}
