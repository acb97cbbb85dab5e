package yamlfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/k3deck/k3deck/inventory"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t fataler, text string) *File {
	t.Helper()
	f, err := Parse("f.yml", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return f
}

func wide(order binary.AppendByteOrder, text string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}

func wantFault(t *testing.T, err error, line int, words string) {
	t.Helper()
	got, ok := errors.AsType[*inventory.Error](err)
	if !ok || got.File != "f.yml" || got.Line != line || !strings.Contains(got.Message, words) || got.Fix == "" || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want line %d and %q, with a fix and no value", err, line, words)
	}
}

func TestEncodingsReadAlike(t *testing.T) {
	const text = "# é\nname: é😀\nspec:\n  image: x\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for _, raw := range []string{
		text, crlf, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r"),
		wide(binary.LittleEndian, "\ufeff"+crlf), wide(binary.BigEndian, "\ufeff"+text),
		wide(binary.LittleEndian, text), wide(binary.BigEndian, text),
	} {
		f := parse(t, raw)
		if line := f.Documents()[0].Get("spec", "image").Position().Line; string(f.Text()) != text || line != 4 {
			t.Errorf("%q reads as %q, with the image on line %d", raw, f.Text(), line)
		}
	}
}

func TestAnyReadsAsKubernetesDoes(t *testing.T) {
	type mapping = map[string]any
	for text, want := range map[string]any{
		"[yes, Off, 'yes', !!str no, ~, 0644, 1_000, 1.30, 1e3, 18446744073709551615]": []any{true, false, "yes", "no", nil, int64(420), int64(1000), 1.3, int64(1000), 18446744073709551615.0},
		"[2024-01-02, 1.2.3, .nan, !vault 12, !!int '7', {}, []]":                      []any{"2024-01-02", "1.2.3", ".nan", "12", int64(7), mapping{}, []any{}},
		"- &a {k: a, l: a}\n- {l: own, <<: [*a, {k: b, m: b}]}":                        []any{mapping{"k": "a", "l": "a"}, mapping{"k": "a", "l": "own", "m": "b"}},
		"\t{\n\t\"a\\/b\":\"\\ud83d\\ude00\"\n}\n\t\n":                                 mapping{"a/b": "😀"},
		"# caf\xe9\nk: v": mapping{"k": "v"},
	} {
		if got := parse(t, text).Documents()[0].Any(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %#v, want %#v", text, got, want)
		}
	}
}

func TestNodesKnowTheirPlace(t *testing.T) {
	f := parse(t, "---\n# empty\n---\nbase: &base\n  tag: 1.30\nall:\n  - awx:\n      <<: *base\n      none: ~\n---\nawx: {a: b}\n")
	awx := f.Find("awx", 7)
	if len(f.Documents()) != 2 || !awx.IsMap() || awx.IsList() || !slices.Equal(awx.Keys(), []string{"none", "tag"}) || !f.Find("awx", 8).samePlace(awx) {
		t.Fatalf("%d documents, and the keys %q", len(f.Documents()), awx.Keys())
	}
	for _, test := range []struct {
		node     Node
		exists   bool
		text     string
		position string
	}{
		{awx.Get("tag"), true, "1.30", "f.yml:5"},
		{awx.Get("none"), false, "", "f.yml:9"},
		{awx.Get("spec", "image"), false, "", "f.yml:7"},
		{f.Find("awx", 11).Get("a"), true, "b", "f.yml:11"},
		{f.Find("awx", 4), false, "", ""},
		{Node{}.Get("a"), false, "", ""},
	} {
		n := test.node
		if n.Exists() != test.exists || n.Text() != test.text || n.Position().String() != test.position ||
			(n.File() == nil) != (test.position == "") || (n.Any() != nil) != test.exists || n.Items() != nil || n.Keys() != nil {
			t.Errorf("got %v, %q at %s, want %+v", n.Exists(), n.Text(), n.Position(), test)
		}
	}
}

func TestMalformedFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [{a: *a%d}, {b: *a%[2]d}]}\n", i+1, i)
	}
	for _, test := range []struct {
		text  string
		line  int
		words string
	}{
		{"a:\n  b: 1\n\tc: hunter2\n", 3, "tab"},
		{"a:\n\tb: 1\n", 2, "tab"},
		{"a:\n\u00a0\u00a0b: 1\n", 2, "no-break"},
		{"a:\u00a0hunter2\nb: 1\n", 1, "no-break"},
		{"a:\n  b:\u00a0hunter2\n", 2, "no-break"},
		{"<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n", 1, "merge conflict"},
		{"```yaml\na: 1\n```\n", 1, "code fence"},
		{"a: 1\nb: {{ hunter2 }}\n", 2, "template"},
		{"a:\n  z: 1\n  b: {{ repo }}:{{ tag }}\n", 3, "template"},
		{"a: 1\n{{- if .Values.b }}\nb: 2\n{{- end }}\n", 2, "template"},
		{"{{- if .Values.b }}\nb: 2\n", 1, "template"},
		{"a: 1\n{% if b %}\nb: 2\n", 2, "template"},
		{"a: 1\n---\nb: 1\nc: 2\n'b': hunter2\n", 5, `"b" is already set on line 3`},
		{"$ANSIBLE_VAULT;1.1;AES256\n6162\n", 1, "Ansible Vault"},
		{"a: 1\nb:\n  c: 1\n  d: 2\n e: 3\nf: 4\n", 5, "indentation"},
		{"a: 1\nb: 2\n  c: 3\n", 3, "indented deeper"},
		{"a: 1\nhunter2\nc: 3\n", 2, "no colon"},
		{"a: \"hunter2\nb: 2\nc: 3\n", 1, "never closed"},
		{"a: 'x\n  y'\nb: 'hunter2\nc: 3", 3, "never closed"},
		{"a: 1\nb: [x, y\nc: 3\n", 2, "closing bracket"},
		{"{\n\t\"a\": \"1\"\n\t\"b\": 2\n}\n", 2, "comma"},
		{"a: 1\nb: \"C:\\hunter2\"\n", 2, "backslash"},
		{"a: 1\nb: @hunter2\n", 2, "reserves"},
		{"a: 1\nb: *hunter2\nc: 1\n", 2, "no anchor"},
		{"a: &a 1\n---\nb: *a\n", 3, "no anchor"},
		{"a: &a\n  b: *a\n", 2, "no anchor"},
		{"a: 1\nb: \x1b\n", 2, "control character"},
		{"a: 1\nb: caf\xe9\n", 2, "not UTF-8"},
		{"a: 1\n<<: hunter2\n", 2, "not a mapping"},
		{"a: 1\n[b]: 2\n", 2, "a key is a list"},
		{bomb, 16, "aliases expand"},
		{strings.Repeat("[", 300) + strings.Repeat("]", 300), 1, "too deeply"},
		{strings.Repeat("- ", 20000), 1, "too deeply"},
	} {
		t.Run(test.words, func(t *testing.T) {
			_, err := Parse("f.yml", []byte(test.text))
			wantFault(t, err, test.line, test.words)
		})
	}
}

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := Read("f.yml")
	wantFault(t, err, 0, "no such file")
	if err := os.WriteFile("f.yml", []byte("a: 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	if raw, err := Read("f.yml"); string(raw) != "a: 1" || err != nil {
		t.Errorf("got %q, %v", raw, err)
	}
	if raw, err := ReadFrom(strings.NewReader("a: 1")); string(raw) != "a: 1" || err != nil {
		t.Errorf("got %q, %v", raw, err)
	}
	if err := os.Truncate("f.yml", MaxSize+1); err != nil {
		t.Fatal(err)
	}
	_, err = Read("f.yml")
	wantFault(t, err, 0, "larger than 16 MiB")
}
