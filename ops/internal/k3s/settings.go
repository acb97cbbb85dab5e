package k3s

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// setting is one value of one flag.
type setting struct {
	Key, Value string
	// Item marks one of several values of a list.
	Item bool
	// From is the file on the node that holds it, or fromEnv.
	From string
	// At is its place in the inventory, if it comes from there.
	At inventory.Position
}

const (
	fromEnv = "the environment"
	// fromEndpoint marks the tls-san that the inventory's endpoint implies.
	fromEndpoint = "the endpoint"
)

// same compares by meaning: `--write-kubeconfig-mode 644` is `"0644"`.
func (s setting) same(other setting) bool {
	return s.Key == other.Key && canonical(s.Key, s.Value) == canonical(other.Key, other.Value)
}

func canonical(key, value string) string {
	switch {
	case key == "write-kubeconfig-mode":
		return strings.TrimLeft(value, "0")
	case key == "data-dir":
		return strings.TrimRight(value, "/")
	case key == "node-name":
		return strings.ToLower(value)
	case strings.HasSuffix(key, "-arg"):
		return strings.TrimLeft(value, "-")
	}
	return value
}

// name is what the inventory must name to take a live setting over. The items
// of a list are named one by one, so that adding one drops no other.
func (s setting) name() string {
	switch {
	case s.Key == "node-taint": // KEY[=VALUE]:EFFECT
		rest, effect, _ := strings.Cut(s.Value, ":")
		key, _, _ := strings.Cut(rest, "=")
		return s.Key + "=" + key + ":" + effect
	case flags[s.Key].kind == pairs:
		key, _, _ := strings.Cut(canonical(s.Key, s.Value), "=")
		return s.Key + "=" + key
	case s.Item:
		return s.Key + "=" + s.Value
	}
	return s.Key
}

func (s setting) isSecret() bool {
	if slices.Contains(secretKeys, s.Key) {
		return true
	}
	return !known(s.Key) && secretName(s.Key) || flags[s.Key].kind == pairs && strings.HasSuffix(s.Key, "-arg") && secretName(s.name())
}

// secretName guesses from the name of a flag or variable that its value is a secret.
func secretName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"password", "passwd", "secret", "token", "access_key", "access-key", "secret-key"},
		func(word string) bool { return strings.HasSuffix(name, word) })
}

// secretPart is the text to mask wherever it appears.
func (s setting) secretPart() string {
	if flags[s.Key].kind == pairs {
		_, value, _ := strings.Cut(s.Value, "=")
		return value
	}
	return s.Value
}

func (s setting) String() string {
	if s.isSecret() {
		return s.Key + ": " + strings.TrimSuffix(s.Value, s.secretPart()) + secret.Mask
	}
	return s.Key + ": " + s.Value
}

// settings is the effective flags of one k3s process, in order.
type settings []setting

// add takes one more flag as a command line would: lists grow, and the rest is replaced.
func (all settings) add(s setting) settings {
	s.Key = cmp.Or(aliases[s.Key], s.Key)
	kind := flags[s.Key].kind
	s.Item = kind.isList() || s.Item && !known(s.Key)
	switch {
	case s.Item:
		values := []string{s.Value}
		if slices.Contains(commaKeys, s.Key) {
			values = strings.Split(s.Value, ",")
		}
		for _, value := range values {
			if s.Value = strings.TrimSpace(value); s.Value != "" {
				all = append(all.filter(func(old setting) bool { return !old.same(s) }), s)
			}
		}
		return all
	case kind == tuple:
		parts := strings.Split(strings.ReplaceAll(all.value(s.Key)+","+s.Value, " ", ""), ",")
		s.Value = strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), ",")
	case kind == boolean:
		s.Value = cmp.Or(booleanWords[strings.ToLower(s.Value)], s.Value)
	}
	return append(all.without(s.Key), s)
}

var booleanWords = map[string]string{
	"true": "true", "yes": "true", "on": "true", "1": "true",
	"false": "false", "no": "false", "off": "false", "0": "false",
}

func (all settings) addAll(more settings) settings {
	for _, s := range more {
		all = all.add(s)
	}
	return all
}

func (all settings) filter(keep func(setting) bool) settings {
	var kept settings
	for _, s := range all {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func (all settings) without(keys ...string) settings {
	return all.filter(func(s setting) bool { return !slices.Contains(keys, s.Key) })
}

func (all settings) only(keys ...string) settings {
	return all.filter(func(s setting) bool { return slices.Contains(keys, s.Key) })
}

func (all settings) has(s setting) bool { return slices.ContainsFunc(all, s.same) }

func (all settings) names(s setting) bool {
	return slices.ContainsFunc(all, func(other setting) bool { return other.name() == s.name() })
}

// find returns the last setting of key, or the zero value.
func (all settings) find(key string) setting {
	for _, s := range slices.Backward(all) {
		if s.Key == key {
			return s
		}
	}
	return setting{}
}

func (all settings) value(key string) string { return all.find(key).Value }

// effective is the value of key, or else what k3s uses without it.
func (all settings) effective(key string) string {
	if value := all.value(key); value != "" {
		return value
	}
	if key == "cluster-dns" { // the tenth address of the first service range
		first, _, _ := strings.Cut(all.effective("service-cidr"), ",")
		prefix, _ := netip.ParsePrefix(first)
		addr := prefix.Masked().Addr()
		for range 10 {
			addr = addr.Next()
		}
		return addr.String()
	}
	if flags[key].kind == boolean {
		return cmp.Or(defaults[key], "false")
	}
	return defaults[key]
}

func (all settings) on(key string) bool { return all.effective(key) == "true" }

// amountsTo reports whether s holds, because it is set or because it is the default.
func (all settings) amountsTo(s setting) bool {
	return all.has(s) || !s.Item && s.same(setting{Key: s.Key, Value: all.effective(s.Key)})
}

// missingFrom returns the settings that do not hold in other.
func (all settings) missingFrom(other settings) settings {
	return all.filter(func(s setting) bool { return !other.amountsTo(s) })
}

func (all settings) keys() []string {
	var keys []string
	for _, s := range all {
		if !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

func (all settings) String() string {
	var texts []string
	for _, s := range all {
		texts = append(texts, s.String())
	}
	return strings.Join(texts, ", ")
}

// diffSettings lists what changes, a key at a time.
func diffSettings(before, after settings) string {
	removed, added := before.missingFrom(after), after.missingFrom(before)
	var diff strings.Builder
	for _, key := range slices.Concat(added, removed).keys() {
		for _, s := range removed.only(key) {
			fmt.Fprintf(&diff, "- %s\n", s)
		}
		for _, s := range added.only(key) {
			fmt.Fprintf(&diff, "+ %s\n", s)
		}
	}
	return diff.String()
}

// parseFlags reads the words of a command line after its subcommand. It takes
// `--key value`, `--key=value`, and `--switch true` as k3s's annotation has it.
func parseFlags(words []string, from string) (settings, error) {
	var all settings
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") {
			return all, fmt.Errorf("word %d is neither a flag nor a flag's value", i+1)
		}
		key, value, hasValue := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		key = cmp.Or(aliases[key], key)
		more := i+1 < len(words)
		switch {
		case key == "":
			return all, fmt.Errorf("word %d is a flag with no name", i+1)
		case hasValue:
		case flags[key].kind == boolean && (!more || words[i+1] != "true" && words[i+1] != "false"),
			!known(key) && (!more || strings.HasPrefix(words[i+1], "-")):
			value = "true"
		case !more || !strings.HasSuffix(key, "-arg") && strings.HasPrefix(words[i+1], "--"):
			return all, fmt.Errorf("--%s needs a value", key)
		default:
			i++
			value = words[i]
		}
		// A flag that this table does not know is a list if it is repeated.
		repeated := !known(key) && all.value(key) != ""
		for j := range all {
			all[j].Item = all[j].Item || repeated && all[j].Key == key
		}
		all = all.add(setting{Key: key, Value: value, Item: repeated, From: from})
	}
	return all, nil
}

func (all settings) last() setting {
	if len(all) == 0 {
		return setting{}
	}
	return all[len(all)-1]
}
