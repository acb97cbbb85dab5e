package inventory_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

func TestTypedNumbersSurviveTemplates(t *testing.T) {
	got := withVars(t, `{minor: 1.30, mode: 0644, a: "{{ minor }}", b: "{{ a }}", c: "{{ hostvars.s1.minor | default(1) }}", d: "{{ mode }}", e: "v{{ minor }}"}`)
	for name, want := range map[string]string{"a": "1.30", "b": "1.30", "c": "1.30", "d": "0644", "e": "v1.3"} {
		if got := text(t, got.Var(name)); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestResultsHaveTheTemplatesPlaceAndShape(t *testing.T) {
	got := withVars(t, "base: {a: [1, x]}\n\nv: '{{ base }}'\nw: '{{ base.a }}'\nx: {a: '{{ gone | default(omit) }}', b: 1}")
	_, err := got.Var("v").Get("a").Text()
	if wantError(t, err, "all.yml:3: v.a: is a list"); !got.Var("v").IsMap() || !got.Var("w").IsList() {
		t.Error("a template's shape is not that of its result")
	}
	wantValue(t, got.Var("x"), `{"b":1}`)
}

func TestPathsInTemplates(t *testing.T) {
	dir := files{
		"inventory/hosts": "[server]\ns1\n", "files/key.pub": "one\n", "key.pub": "two\n",
		"group_vars/all.yml": `{paths: "{{ inventory_dir }} {{ inventory_file }} {{ playbook_dir }}", key: "{{ lookup('file', 'key.pub') }}"}`,
	}.write(t)
	got := cluster(t, inventory.Options{Dir: dir}, "")
	wantValue(t, got.Var("paths"), fmt.Sprintf(`"%s %[1]s/hosts %s"`, filepath.Join(dir, "inventory"), dir))
	wantValue(t, got.Var("key"), `"one"`)
}

func TestTemplatesThatCannotEnd(t *testing.T) {
	chain := func(count int, line string) string {
		text := "v: '{{ v1 }}'\n"
		for i := 1; i < count; i++ {
			text += fmt.Sprintf("v%d: %s\n", i, strings.ReplaceAll(line, "NEXT", fmt.Sprint("v", i+1)))
		}
		return text + fmt.Sprintf("v%d: SECRET\n", count)
	}
	for _, c := range []struct{ vars, want string }{
		{"v: '{{ v }}'", "refers to itself"},
		{"v: '{{ w | default(1) }}'\nw: 'SECRET{{ v }}'", "refers to itself"},
		{"v: {a: ['{{ v }}']}", "refers to itself"},
		{"v: '{{ hostvars }}'", "refers to itself"},
		{"v: 'a{{ w }}'\nw: 'b{{ x }}'\nx: '{{ gone }}'", "v: uses x (group_vars/all.yml:3), which is a template that needs gone"},
		{"v: '{{ ansible_play_hosts | default([]) }}'", "only while a playbook runs"},
		{chain(200, "'a{{ NEXT }}'"), "more than 100 templates"},
		{chain(45, "['{{ NEXT }}', '{{ NEXT }}']"), "more than 100000 values"},
		{chain(60, "'{{ NEXT }}{{ NEXT }}'"), "cannot be evaluated"},
		{chain(60, "'{{ NEXT | default(1) }}{{ NEXT }}{{ gone }}'"), "undefined"},
	} {
		_, err := withVars(t, c.vars).Var("v").Any()
		wantError(t, err, "group_vars/all.yml:1: v", c.want)
	}
}

func TestTemplatesOfAHostShareOneLimit(t *testing.T) {
	project := func(doublings, copies int, line string) inventory.Options {
		vars := "v0: SECRET\nwritten: plain\n"
		for i := range doublings {
			vars += fmt.Sprintf("v%d: %s\n", i+1, strings.ReplaceAll(line, "LAST", fmt.Sprint("v", i)))
		}
		for i := range copies {
			vars += fmt.Sprintf("w%d: '{{ v%d }}'\n", i, doublings)
		}
		return inventory.Options{Dir: files{"hosts.yml": oneServer, "group_vars/all.yml": vars}.write(t)}
	}
	const list, joined = "['{{ LAST }}', '{{ LAST }}']", "'{{ LAST }}{{ LAST }}'"
	for _, c := range []struct {
		options inventory.Options
		want    string
	}{
		{project(45, 0, list), "past 500000 values"},
		{project(1, 0, "'{{ range(200000) | list }}'"), "past a limit"},
		{project(12, 100, list), "past 500000 values"},
		{project(15, 100, joined), "past 500000 values"},
	} {
		listing, err := inventory.Read(c.options)
		if err != nil {
			t.Fatal(err)
		}
		_, err = listing.Host("s1", false)
		wantError(t, err, "group_vars/all.yml:", c.want)
	}
	all := cluster(t, project(15, 100, joined), "").Nodes[0].Variables(false)
	if last := len(all) - 1; !strings.Contains(all[last-1].Error, "past 500000 values") || all[last].Value != "plain" {
		t.Errorf("past the limit, a template gives %q and a plain value %v", all[last-1].Error, all[last].Value)
	}
}

const factTemplates = `
address: "{{ ansible_default_ipv4.address | default('wrong') }}"
by_name: "{{ ansible_facts['br-lan'].ipv4.address }}"
of_agent: "{{ hostvars.a1.ansible_hostname | default('wrong') }}"
no_key: "{{ ansible_default_ipv4.gone | default('none') }}"
no_interface: "{{ ansible_eth9.ipv4.address | default('none') }}"
not_gathered: "{{ ansible_memtotal_mb | default(0) }}"
interface_not_gathered: "{{ ansible_facts.lo | default(0) }}"
setting: "{{ ansible_user | default('root') }}"
`

func TestFacts(t *testing.T) {
	dir := files{"hosts": "[server]\ns1\n[agent]\na1\n", "group_vars/all.yml": factTemplates}.write(t)
	before := cluster(t, inventory.Options{Dir: dir}, "")
	after := before.WithFacts(map[string]map[string]any{"s1": {
		"default_ipv4": map[string]any{"address": "192.0.2.1"},
		"interfaces":   []string{"lo", "br-lan"},
		"br_lan":       map[string]any{"ipv4": map[string]string{"address": "192.0.2.2"}},
	}})
	for name, want := range map[string]string{"address": `"192.0.2.1"`, "by_name": `"192.0.2.2"`, "no_key": `"none"`, "no_interface": `"none"`} {
		wantValue(t, after.Var(name), want)
		wantValue(t, after.Nodes[0].Var(name), want)
		if _, err := before.Var(name).Text(); !errors.Is(err, inventory.ErrNeedsFacts) {
			t.Errorf("%s without facts: %v", name, err)
		}
	}
	wantValue(t, before.Var("setting"), `"root"`)
	for _, value := range []inventory.Value{after.Var("of_agent"), after.Nodes[1].Var("address")} {
		_, err := value.Text()
		if wantError(t, err, "host a1, which did not answer"); !errors.Is(err, inventory.ErrNeedsFacts) {
			t.Errorf("%v does not ask for facts", err)
		}
	}
	for _, name := range []string{"not_gathered", "interface_not_gathered"} {
		_, err := after.Var(name).Text()
		if wantError(t, err, "does not gather"); errors.Is(err, inventory.ErrNeedsFacts) {
			t.Errorf("%v asks for facts", err)
		}
	}
	if nodes, err := after.Match("a1"); err != nil || nodes[0] != after.Nodes[1] {
		t.Errorf("the copy matches %v, %v", nodes, err)
	}
}
