package jinja

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// failing is a Mapping that can be listed but not read.
type failing struct{ err error }

func (f failing) Get(string) (any, bool, error) { return nil, false, f.err }
func (f failing) Keys() ([]string, error)       { return []string{"a"}, nil }

func TestNoTemplateHidesAFailure(t *testing.T) {
	cause := errors.New("the vault is locked")
	env := envOf("m", failing{cause}, "list", []any{cause})
	env.ReadFile = func(string) (string, error) { return "", cause }
	for _, source := range []string{"m.a", "m['a'].b", "m.get('a')", "list[0]", "lookup('file', 'f')", "lookup('password', 'f')"} {
		for _, use := range []string{
			"{{ X }}", "a{{ [X] }}", "{{ X | default(1) }}", "{{ X | lower | default(1, true) }}", "{{ X is defined }}",
			"{{ X is undefined }}", "{{ X is string }}", "{% if X is defined %}{% endif %}", "{{ X | mandatory }}",
			"{{ [X] | select('defined') }}", "{{ [X] | map('default', 1) }}", "{{ X | ternary(1, 2) }}", "{{ [1] + X }}",
		} {
			template := strings.ReplaceAll(use, "X", source)
			if value, err := Render(template, env); !errors.Is(err, cause) {
				t.Errorf("%s = %v, %v", template, value, err)
			}
		}
	}
}

func TestUndefinedKeepsItsOrigin(t *testing.T) {
	cause := fmt.Errorf("all.yaml:3: %w", &UndefinedError{Name: "inner"})
	env := Env{Vars: failing{cause}}
	if _, err := Render("{{ outer.a | lower }}", env); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if value, err := Render("{{ outer | default(1) }}", env); value != int64(1) {
		t.Errorf("got %v, %v", value, err)
	}
}

func TestMessages(t *testing.T) {
	env := sampleEnv(t)
	for template, want := range map[string]string{
		"{{ hostvars[groups.agent[0]]['ansible_host'] }}": "'hostvars[groups.agent[0]].ansible_host' is undefined",
		"{{ missing.a.b }}":                  "'missing' is undefined",
		"{{ missing | mandatory }}":          "'missing' is undefined; set it",
		"{{ n | example.net.widen(24) }}":    "the filter example.net.widen is not supported; write the value out",
		"{{ words | sort(key=1) }}":          "filter sort: the argument key is not supported",
		"{{ lookup('pipe', 'true') }}":       "the plugin pipe is not supported",
		"{% include 'other' %}":              "{% include %} is not supported",
		"{{ words | union(numbers) }}":       "add | sort",
		"{{ $labels.instance }}":             "!unsafe",
		"{{ missing | default(omit) }}":      ErrOmitted.Error(),
		"#jinja2:trim_blocks:False\n{{ n }}": "#jinja2: header is not supported",
		"\xff{{ n }}":                        "not UTF-8",
	} {
		if _, err := Render(template, env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", template, err, want)
		}
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	templates := []string{"{{ {}[s] }}", "{{ lookup(s) }}", "{{ lookup('vars', s) }}", "{{ s % s }}", "{{ s.format() }}"}
	for _, arguments := range []string{"", "(s)", "(s, s)", "('a', s)", "(attribute=s)", "({}, s)"} {
		for _, input := range []string{"s", "[s]", "{s: s}", "missing", "'192.0.2.1'"} {
			for _, name := range names(filters, addressFilters) {
				templates = append(templates, "{{ "+input+" | "+name+arguments+" }}")
			}
			for _, name := range names(predicates) {
				templates = append(templates, "{{ ["+input+"] | select('"+name+"', s) }}")
			}
		}
	}
	for _, secret := range []string{"hunter2", "[(hunter2: {%\\"} {
		for _, template := range templates {
			if _, err := Render(template, envOf("s", secret)); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", template, err)
			}
		}
	}
}

func TestResultIsPlain(t *testing.T) {
	value, err := Render("{{ [hostvars] }}", sampleEnv(t))
	if err != nil {
		t.Fatal(err)
	}
	hosts, ok := value.([]any)[0].(*Dict)
	if !ok || !is[*Dict](hosts.values["s1"]) {
		t.Errorf("got %#v", value)
	}
}

func TestLineEnds(t *testing.T) {
	value, err := Render("{% if true %}\r\na\r\n{% endif %}\r\nb\r\n", Env{})
	if value != "a\nb\n" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestLargeInventoriesFit(t *testing.T) {
	hosts := NewDict()
	for i := range 10_000 {
		hosts.Set(fmt.Sprint("node", i), envOf("address", fmt.Sprint("host-", i, ".example.com")).Vars)
	}
	for _, template := range []string{
		"{{ hostvars | map('extract', hostvars, 'address') | map('regex_replace', '[.].*$', ':6443') | sort | unique | join(',') }}",
		"{% for h in hostvars %}{{ hostvars[h].address | default(h) }}{{ '' if loop.last else ',' }}{% endfor %}",
	} {
		value, err := Render(template, envOf("hostvars", hosts))
		if text, _ := value.(string); strings.Count(text, ",") != 9_999 {
			t.Errorf("%s: %v", template, err)
		}
	}
}

func TestLimits(t *testing.T) {
	cycle := NewDict()
	cycle.Set("again", cycle)
	env := envOf("cycle", cycle, "big", strings.Repeat("a", maxText/2))
	doubled := "{% set a = [1] %}" + strings.Repeat("{% set a = [a, a] %}", 60)
	forever := func(body string) string {
		return "{% set r = range(100000) %}{% for i in r %}{% for j in r %}" + body + "{% endfor %}{% endfor %}"
	}
	for name, template := range map[string]string{
		"long template": "{{ 1 }}" + strings.Repeat(" ", maxText),
		"many tokens":   "{{ [" + strings.Repeat("1,", maxTokens) + "] }}",
		"brackets":      "{{ " + strings.Repeat("(", 50_000) + " }}",
		"signs":         "{{ " + strings.Repeat("-", 50_000) + "1 }}",
		"negations":     "{{ " + strings.Repeat("not ", 50_000) + "1 }}",
		"chain":         "{{ 1" + strings.Repeat("+1", 40_000) + " }}",
		"tags":          strings.Repeat("{% if 1 %}", 10_000),
		"range":         "{{ range(10 ** 18) | length }}",
		"text repeat":   "{{ 'a' * 10 ** 18 }}",
		"list repeat":   "{{ [1] * 10 ** 18 }}",
		"output":        "{{ big }}{{ big }}{{ big }}",
		"replace":       "{{ big | replace('a', big) }}",
		"join":          "{{ range(1000) | join(big) }}",
		"indent":        "{{ 'a\nb' | indent(10 ** 18) }}",
		"json indent":   "{{ [[[1]]] | to_json(indent=10 ** 18) }}",
		"product":       "{{ range(100000) | product(range(100000)) }}",
		"regex time":    "{{ big[:20000] | regex_findall('a*b|a') }}",
		"regex size":    "{{ 'a' | regex_search('a{1000}' * 100) }}",
		"yaml":          "{{ ('[' * 5000 ~ ']' * 5000) | from_yaml }}",
		"json":          "{{ ('[' * 5000 ~ ']' * 5000) | from_json }}",
		"cycle":         "{{ cycle }}",
		"cycle compare": "{{ cycle == cycle }}",
		"shared parts":  doubled + "{{ a }}",
		"shared flat":   doubled + "{{ a | flatten | default(1) }}",
		"shared equal":  doubled + "{{ a == a }}",
		"slow unique":   "{{ range(20000) | zip(range(20000)) | map('list') | unique }}",
		"empty loops":   forever(""),
		"mappings":      forever("{{ {'a': {}} }}"),
		"filters":       forever("{{ i | string | regex_replace('1', '2') | from_yaml }}"),
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Render(template, env)
			runtime.ReadMemStats(&after)
			if !errors.Is(err, ErrLimit) {
				t.Errorf("got %v", err)
			}
			if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 200 {
				t.Errorf("allocated %d MB", used)
			}
		})
	}
}
