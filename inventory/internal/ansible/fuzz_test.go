package ansible

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func wantExplained(t *testing.T, err error) {
	t.Helper()
	if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Message == "" || fault.Fix == "") {
		t.Fatalf("error without a cause and a fix: %v", err)
	}
}

func FuzzLimit(f *testing.F) {
	for _, seed := range []string{"all", "w*:&gpu:!m1", "~^(m|w)1$", "k3s[1:]", "w[!1]", "k3s[-9]", "!", "[]", "::1"} {
		f.Add(seed)
	}
	inv := mustParse(f, patternInventory)
	f.Fuzz(func(t *testing.T, pattern string) {
		// Without @, a pattern cannot name a file.
		hosts, err := inv.Limit("", strings.ReplaceAll(pattern, "@", ""))
		wantExplained(t, err)
		if len(hosts) > len(inv.Hosts) {
			t.Fatalf("%q selects %d of %d hosts", pattern, len(hosts), len(inv.Hosts))
		}
	})
}

func FuzzHostRange(f *testing.F) {
	for _, seed := range []string{"n[01:10:3]:22", "[a:c][1:2]", "[::1]:22", "n[9:1]", "n[", "n[0:9223372036854775807]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		pattern, _ := splitPort(key[:min(len(key), maxNameBytes)])
		names, err := expandRanges(pattern, Position{})
		wantExplained(t, err)
		if err == nil && (len(names) == 0 || len(names) > maxHosts) {
			t.Fatalf("%q stands for %d hosts", key, len(names))
		}
	})
}

func FuzzInventory(f *testing.F) {
	for _, seed := range []string{patternInventory, `{"_meta": {"hostvars": {"h": {"a": 1}}}, "g": {"hosts": ["h"], "children": ["c"]}, "c": ["i"]}`, `{"g": {"vars": {"a": {"__ansible_unsafe": 1e3}}}}`, "a: &a {vars: {<<: [{b: 1}]}}\nb: *a", "\xff\xfea\x00:\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		inv, err := parseInventory(text)
		if wantExplained(t, err); err == nil && len(inv.Hosts) < 100 {
			wantListing(t, inv)
		}
	})
}

func FuzzExtraVars(f *testing.F) {
	for _, seed := range []string{`a=1 b="x y"`, `a={{ b }}`, `{a: [1]}`, `a=\u00e9\'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		_, err := new(Reader).ParseExtraVars([]string{strings.ReplaceAll(argument, "@", "")})
		wantExplained(t, err)
	})
}

func FuzzINI(f *testing.F) {
	for _, seed := range []string{"j:22\n[a]\nn[1:2] x=\"[1, {'k': (2.,)}]\" # c\n[a:vars]\ny = r'\\1' 'b'\n[p:children]\na\n", "[::1]:22 a=\\", "[a:b]", "n a=0x_f b=1e999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document, err := parseINI([]byte(text), "hosts")
		if wantExplained(t, err); err != nil {
			return
		}
		inv := newInventory()
		err = cmp.Or(inv.readINI(document), inv.reconcile())
		if wantExplained(t, err); err == nil && len(inv.Hosts) < 100 {
			wantExplained(t, inv.buildScopes(Request{Reader: new(Reader)}))
			wantListing(t, inv)
		}
	})
}

func wantListing(t *testing.T, inv *Inventory) {
	t.Helper()
	var listing bytes.Buffer
	err := inv.WriteListing(&listing)
	if wantExplained(t, err); err == nil && !json.Valid(listing.Bytes()) {
		t.Fatalf("the listing is not JSON: %s", &listing)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("# c\n[defaults]\ninventory = a, ; b\n  c\nremote_port: '22'\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parseConfig([]byte(text), configName, "/")
		wantExplained(t, err)
	})
}

func FuzzMasking(f *testing.F) {
	f.Add("--token=a --agent-token 'b c' x://u:p@h\npassword: {{ d }}")
	f.Fuzz(func(t *testing.T, text string) {
		if masked := maskText(text + "\n --token SECRET-TEXT"); strings.Count(masked, "SECRET-TEXT") > strings.Count(text, "SECRET-TEXT") {
			t.Fatalf("%q keeps its secret", masked)
		}
	})
}
