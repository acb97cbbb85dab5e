package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/k3deck/k3deck/inventory"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# notes\ncity: Zürich\nmotd: |\n  one\n  two\n"
	encode := func(as encoding.Encoding) string {
		encoded, err := as.NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, saved := range map[string]string{
		"CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":      "\ufeff" + clean,
		"UTF-16":               encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 with no mark":  encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":               encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"Latin-1 in a comment": strings.Replace(clean, "notes", "caf\xe9", 1),
		"trailing blanks":      strings.Replace(clean, "Zürich", "Zürich \t ", 1),
		"a closing ---":        clean + "---\n",
		"JSON with tabs":       "{\n\t\"city\": \"Z\\u00fcrich\",\n\t\"motd\": \"one\\ntwo\\n\"\n}",
	} {
		t.Run(name, func(t *testing.T) {
			got := withVars(t, saved)
			if city, motd := got.Var("city"), got.Var("motd"); text(t, city) != "Zürich" || text(t, motd) != "one\ntwo\n" || city.Position().Line != 2 {
				t.Errorf("got %q at %s, and %q", text(t, city), city.Position(), text(t, motd))
			}
		})
	}
}

func TestBrokenVarsFiles(t *testing.T) {
	for _, c := range []struct {
		content string
		line    int
		cause   string
	}{
		{"a: 1\nb: SECRET\n  c: 2\n", 3, "indented deeper"},
		{"a: SECRET: b\n", 1, "holds a colon"},
		{"x: 1\na:\n    b: 1\n    c: 1\n  d: SECRET\ne: 1\n", 5, "indentation does not match"},
		{"a:\n\tb: SECRET\n", 2, "tab"},
		{"a:\n  b: 1\n\tc: SECRET\n", 3, "tab"},
		{"a: 1\nSECRET\nb: 2\n", 2, "no colon"},
		{"a: 1\nb: \"SECRET\nc: 2\nd: 3\n", 2, "never closed"},
		{"b: 'SECRET\nc: 2\nd: 3\n", 1, "never closed"},
		{"a: 1\nb: [SECRET, x\nc: 2\n", 2, "not closed"},
		{"a: 1\nb: \"SECRET\\q\"\n", 2, "backslash"},
		{"a: 1\nb: *SECRET\nc: 2\n", 2, "no anchor"},
		{"a: 1\nb: @SECRET\n", 2, "reserves"},
		{"a: 1\nb: {{ SECRET }}\n", 2, "must be quoted"},
		{"a: 1\nb: {{ SECRET }}:6443\n", 2, "must be quoted"},
		{"a: 1\nb: SECRET\xe9\n", 2, "not UTF-8"},
		{"a: 1\nb: SECRET\x1b\nc: 2\n", 2, "control character"},
		{"a:\n\u00a0\u00a0b: SECRET\n", 2, "no-break"},
		{"a:\u00a0SECRET\nb: 2\n", 1, "no-break"},
		{"```yaml\na: SECRET\n```\n", 1, "Markdown"},
		{"a: 1\n<<<<<<< HEAD\nb: SECRET\n=======\n", 2, "merge conflict"},
		{"a: 1\n---\nb: SECRET\n", 2, "second YAML document"},
		{"token=SECRET\n", 1, "must be a mapping"},
		{"a:\n  <<: SECRET\n", 2, "only mappings"},
		{"a: &a [*a]\n", 1, "alias refers"},
		{"$ANSIBLE_VAULT;1.1;AES256\n6162\n", 1, "Ansible Vault"},
	} {
		_, err := load(t, inventory.Options{Dir: files{"hosts.yml": oneServer, "group_vars/all.yml": c.content}.write(t)}).Cluster("")
		wantError(t, err, fmt.Sprintf("group_vars/all.yml:%d: ", c.line), c.cause)
	}
}

func TestBrokenInventories(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"hosts", "[server]\ns1 token SECRET\n", "hosts:2: a word after the host"},
		{"hosts", "[server]\ns1 token='SECRET\n", "hosts:2: a quote is never closed"},
		{"hosts", "[server]\ntoken=SECRET\n", "hosts:2: the line starts with a variable"},
		{"hosts", "[server]\ns1, s2\n", "hosts:2: a host name holds a comma"},
		{"hosts", "[server]\ns1:\n", "hosts:2: this is no host"},
		{"hosts", "[server]\ns1 a=SECRET\xe9\n", "hosts:2: the text is not UTF-8"},
		{"hosts", "[server]\n[server:vars]\ntoken: SECRET\n", "hosts:3: a line in a :vars section"},
		{"hosts", "[server]\n[server:var]\n", `hosts:2: the section has the unknown type "var"; did you mean "vars"?`},
		{"hosts", "[server]\n[servers:vars]\n", `hosts:2: group "servers" is not defined; did you mean "server"?`},
		{"hosts", "[k3s:children]\nserver agent\n", "hosts:2: a line in a :children section"},
		{"hosts.ini", "[my servers]\n", "hosts.ini:1: the section's name is not valid"},
		{"hosts.ini", "[server\ns1\n", "hosts.ini:1: the section's name is not valid"},
		{"hosts", "#!/bin/sh\necho '{}'\n", "dynamic inventories"},
		{"hosts.yml", "plugin: example.cloud\n", "hosts.yml:1: the file configures an inventory plugin"},
		{"hosts.yml", "plugin: example.cloud\n", "ansible-inventory -i hosts.yml --list"},
		{"hosts.json", "{\n\"server\": {\n\"hosts\": {}\n\"vars\": {}}}", "hosts.json:4: not valid JSON"},
		{"hosts.yml", "- hosts: all\n", "holds a list"},
		{"hosts.yml", "server:\n  hosts:\n    - s1\n", `hosts.yml:2: hosts of group "server" is a list`},
		{"hosts.yml", "server:\n  host:\n    s1:\n", `hosts.yml:2: group "server" has the unknown key "host"; did you mean "hosts"?`},
		{"hosts.yml", "server:\n  hosts:\n    s1\n    s2\n", "end each host name with a colon"},
		{"hosts.yml", oneServer + "    token: SECRET\n", `hosts.yml:4: host "token" is followed by a single value`},
		{"hosts.yml", "server: SECRET\n", "not a mapping"},
		{"hosts.yml", "server: {vars: {ansible_group_priority: SECRET}}", "not a whole number"},
		{"hosts.yml", "a: {children: {b: }}\nb: {children: {a: }}\n", "its own ancestor"},
		{"hosts.yml", "a: {children: {all: }}", "cannot be a child"},
		{"hosts.yml", `server: {hosts: {"n[3:1]": }}`, "ends before it starts"},
		{"hosts.yml", `server: {hosts: {"n[01:100]": }}`, "equal length"},
		{"hosts.yml", `server: {hosts: {"n[1:3:0]": }}`, "step of 0"},
		{"hosts.yml", `server: {hosts: {"n[1-3]": }}`, "two numbers or two letters"},
		{"hosts.yml", `server: {hosts: {"n[1:3": }}`, "closing bracket"},
	} {
		_, err := load(t, inventory.Options{Dir: files{c.name: c.content}.write(t)}).Cluster("")
		wantError(t, err, c.want)
	}
}

func TestLimitsAreEnforced(t *testing.T) {
	repeat := func(count int, line func(i int) string) string {
		var text strings.Builder
		for i := range count {
			text.WriteString(line(i))
		}
		return text.String()
	}
	for _, c := range []struct{ want, content string }{
		{"larger than 8 MiB", strings.Repeat("#", 8<<20+1)},
		{"more than 300000 items", "a: [" + strings.Repeat("1,", 300_000) + "]"},
		{"more than 300000 items", strings.Repeat("a:\tb\n", 300_001)},
		{"nested more than 100", "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200)},
		{"nested more than 100", strings.Repeat("[", 200) + strings.Repeat("]", 200)},
		{"nested more than 100", "a: " + strings.Repeat("[", 11_000)},
		{"nested more than 100", "[server]\ns1 a=" + strings.Repeat("[", 150) + strings.Repeat("]", 150)},
		{"more than 300000 items", "[server]\ns1 a=" + strings.Repeat("1,", 300_000)},
		{"nested more than 100", repeat(200, func(i int) string { return fmt.Sprintf("g%d: {children: {g%d: }}\n", i, i+1) })},
		{"aliases expand", "a0: &a0 [x, x]\n" + repeat(40, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) })},
		{"more than 100000 hosts", `server: {hosts: {"n[0:999999999]": }}`},
		{"more than 100000 hosts", `server: {hosts: {"n[0:999][0:999]": }}`},
		{"more than 20000 groups", repeat(20_000, func(i int) string { return fmt.Sprintf("g%d:\n", i) })},
		{"more than 1000000 group memberships", `server: {hosts: {"n[1:99999]": {a: , b: , c: , d: , e: , f: , g: , h: , i: , j: }}}`},
	} {
		_, err := load(t, inventory.Options{Dir: files{"hosts.yml": c.content}.write(t)}).Cluster("")
		wantError(t, err, "hosts.yml", c.want)
	}
}
