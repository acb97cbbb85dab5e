package ansible

import (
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
	for _, seed := range []string{patternInventory, `{"g": {"vars": {"a": {"__ansible_unsafe": 1e3}}}}`, "a: &a {vars: {<<: [{b: 1}]}}\nb: *a", "\xff\xfea\x00:\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parseInventory(text)
		wantExplained(t, err)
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
