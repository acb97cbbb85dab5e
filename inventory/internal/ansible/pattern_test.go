package ansible

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const patternInventory = `
workers: {hosts: {w3: , w1: , w2: }}
masters: {hosts: {m2: , m1: }}
gpu: {hosts: {w2: , m1: }}
k3s: {children: {masters: , workers: }}
six: {hosts: {"2001:db8::10": }}
`

func parseInventory(text string) (*Inventory, error) {
	document, err := parseDocument([]byte(text), "hosts.yml")
	if err != nil {
		return nil, err
	}
	inv := newInventory()
	if err := inv.readYAML(document); err != nil {
		return nil, err
	}
	if err := inv.reconcile(); err != nil {
		return nil, err
	}
	return inv, inv.buildScopes(Request{Reader: new(Reader)})
}

func mustParse(t testing.TB, text string) *Inventory {
	t.Helper()
	inv, err := parseInventory(text)
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func TestLimit(t *testing.T) {
	inv := mustParse(t, patternInventory)
	dir := t.TempDir()
	for name, text := range map[string]string{"site.retry": "w1\r\nm2\r\n\r\n", "empty.retry": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"all": "w2 m1 2001:db8::10 m2 w3 w1", "*": "w2 m1 2001:db8::10 m2 w3 w1",
		"m1,w1": "m1 w1", "w1, m1": "m1 w1", "w1 m1": "m1 w1", "masters:workers": "w2 m1 m2 w3 w1",
		"workers:&gpu": "w2", "&w*:&gpu": "w2", "&w*:&masters": "", "k3s:!gpu": "m2 w3 w1", "!k3s": "2001:db8::10", "!w1,workers": "w2 w3",
		"w?": "w2 w3 w1", "mast*": "m1 m2", "[mw]1": "m1 w1", "w[!1]": "w2 w3", "~^(m|w)1$": "m1 w1", "~1": "",
		"workers[0]": "w3", "workers[-1]": "w2", "workers[0:1]": "w3 w1", "k3s[1:]": "w2 m1 w3 w1", "workers[1:99]": "w2 w1",
		"workers[3]": "", "workers[-4]": "", "workers[99999999999999999999]": "",
		"2001:db8::10": "2001:db8::10", "2001:db8::10,w1": "2001:db8::10 w1",
		"w1,nothing": "w1", "nothing": "", "W1": "", ",": "", " ": "",
		"@site.retry": "m2 w1", "@empty.retry": "",
	} {
		hosts, err := inv.Limit(dir, pattern)
		if got := strings.Join(HostNames(hosts), " "); err != nil || got != want {
			t.Errorf("Limit(%q) = %q, %v; want %q", pattern, got, err, want)
		}
	}
	for pattern, want := range map[string]string{"~(w": "not a valid pattern", "@gone": "gone: no such file"} {
		if _, err := inv.Limit(dir, pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Limit(%q) fails with %v, want %q", pattern, err, want)
		}
	}
}

func TestLimitIsSetAlgebraInAnyOrder(t *testing.T) {
	inv := mustParse(t, patternInventory)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() *Group { return inv.Groups[random.IntN(len(inv.Groups))] }
	for range 500 {
		a, b, within, without := pick(), pick(), pick(), pick()
		want := slices.DeleteFunc(inv.All.Hosts(), func(host *Host) bool {
			in := func(group *Group) bool { return slices.Contains(host.Groups(), group) }
			return !in(a) && !in(b) || !in(within) || in(without)
		})
		terms := []string{a.Name, b.Name, "&" + within.Name, "!" + without.Name}
		random.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
		pattern := strings.Join(terms, []string{",", ":"}[random.IntN(2)])
		if got, err := inv.Limit("", pattern); err != nil || !slices.Equal(got, want) {
			t.Fatalf("Limit(%q) = %v, %v; want %v", pattern, HostNames(got), err, HostNames(want))
		}
	}
}

func TestHostRangesAndPorts(t *testing.T) {
	for key, want := range map[string]string{
		"ctl-[01:03].example.com": "ctl-01.example.com ctl-02.example.com ctl-03.example.com",
		"pool[8:11]":              "pool8 pool9 pool10 pool11",
		"odd-[001:007:3]":         "odd-001 odd-004 odd-007",
		"r[a:b]-s[1:2]":           "ra-s1 ra-s2 rb-s1 rb-s2",
		"n[:1]":                   "n0 n1",
		"192.0.2.[1:2]:2222":      "192.0.2.1@2222 192.0.2.2@2222",
		"[1:2]:22":                "1@22 2@22",
		"2001:db8::10":            "2001:db8::10",
		"[2001:db8::11]:2222":     "2001:db8::11@2222",
	} {
		var got []string
		for _, host := range mustParse(t, fmt.Sprintf("g: {hosts: {%q: }}", key)).Hosts {
			name := host.Name
			for _, port := range host.Scope.Definitions("ansible_port") {
				name += "@" + port.Data.Literal()
			}
			got = append(got, name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s = %v, want %s", key, got, want)
		}
	}
}

func TestRangesCountFromFirstToLast(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		first, step := random.IntN(100), 1+random.IntN(5)
		last := first + random.IntN(50)
		var want []string
		for i := first; i <= last; i += step {
			want = append(want, fmt.Sprintf("n%03d.lan", i))
		}
		pattern := fmt.Sprintf("n[%03d:%03d:%d].lan", first, last, step)
		if got, err := expandRanges(pattern, Position{}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s = %v, %v; want %v", pattern, got, err, want)
		}
	}
}

func TestOverriddenDefinitionsAreKept(t *testing.T) {
	inv := mustParse(t, "all:\n  vars:\n    v: 1\n    v: 2\n  hosts:\n    h:\n      v: 3\n")
	var got []string
	for _, definition := range inv.Hosts[0].Scope.Definitions("v") {
		got = append(got, definition.Data.Position().String())
	}
	if want := []string{"hosts.yml:7", "hosts.yml:4", "hosts.yml:3"}; !slices.Equal(got, want) {
		t.Errorf("definitions = %v, want %v", got, want)
	}
}
