package helm

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/secret"
)

var (
	secretKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|(^|[^y])pass|pwd|secret|token|credentials?|dsn|` +
		`(api|access|secret|private|encryption|licen[sc]e|auth|master|signing|account)[-_.]?key)$`)
	// secretsTable holds secrets under names of the user's own.
	secretsTable = regexp.MustCompile(`(?i)(secrets|credentials|secret_?(data|env|values|vars)|stringdata)$`)
	// settingLine is KEY: VALUE or KEY=VALUE, in a whole configuration file that is given as one value.
	settingLine = regexp.MustCompile(`(?m)^[ \t-]*"?([\w.-]+)"?[ \t]*[:=][ \t]*["']?([^\s"']+)`)
	// reference names a Secret, and holds none.
	reference = regexp.MustCompile(`(?i)existing|(tls|pull|from)[-_]?secrets?$|^(name|namespace|secretname)$`)
)

const (
	// Masking a shorter value in all text would garble ordinary words, such as "admin".
	minAnnounced = 6
	// A "key" of this length is no label's or Secret's key, unless it has a label's dots.
	minKeyLength = 32
)

func isSecret(key string, value any, inSecrets bool) bool {
	switch value := value.(type) {
	case nil, bool, map[string]any, []any:
		return false
	case string:
		if value == "" {
			return false
		}
		if strings.HasSuffix(strings.ToLower(key), "key") && len(value) >= minKeyLength && !strings.Contains(value, ".") {
			return true
		}
	}
	return (inSecrets || secretKey.MatchString(key)) && !reference.MatchString(key)
}

// keyOf is the name by which a table's entry is judged. In {name: X, value: Y}, Y goes by X; AWX has "setting" for "name".
func keyOf(table map[string]any, key string) string {
	name, _ := table["name"].(string)
	if setting, ok := table["setting"].(string); ok {
		name = setting
	}
	if name != "" && key == "value" {
		return name
	}
	return key
}

func holdsSecrets(key string) bool {
	return secretsTable.MatchString(key) && !reference.MatchString(key)
}

// Secrets lists the values whose names say that they are secret.
func (v Values) Secrets() (secrets []string) {
	var walk func(key string, value any, inSecrets bool)
	walk = func(key string, value any, inSecrets bool) {
		switch value := value.(type) {
		case map[string]any:
			for inner := range value {
				walk(keyOf(value, inner), value[inner], inSecrets || holdsSecrets(key))
			}
		case []any:
			for _, item := range value {
				walk(key, item, inSecrets)
			}
		default:
			text := fmt.Sprint(whole(value))
			for _, line := range settingLine.FindAllStringSubmatch(text, -1) {
				if isSecret(line[1], line[2], false) && len(line[2]) >= minAnnounced {
					secrets = append(secrets, line[2])
				}
			}
			// Lines of a longer text would be masked one by one, wherever they stand. A table
			// of secrets also has plain settings, such as "postgres", which must stay legible elsewhere.
			long := inSecrets && len(text) >= 2*minAnnounced
			if isSecret(key, value, long) && len(text) >= minAnnounced && !strings.Contains(strings.TrimSpace(text), "\n") {
				secrets = append(secrets, text)
			}
		}
	}
	walk("", map[string]any(v), false)
	return secrets
}

// whole keeps 1000000 from being shown as 1e+06.
func whole(value any) any {
	if number, ok := value.(float64); ok && number == float64(int64(number)) {
		return int64(number)
	}
	return value
}

// concealer masks trees before they become YAML, whose quoting would hide a secret from the Masker.
type concealer struct {
	masker *secret.Masker
	// stored has the texts in a release's Secrets: a value that ends up there is secret, whatever its name.
	stored []string
}

func newConcealer(masker *secret.Masker, manifests ...[]object) concealer {
	c := concealer{masker: masker}
	for _, objects := range manifests {
		for _, o := range objects {
			for _, field := range []string{"data", "stringData"} {
				table, _ := o.Object[field].(map[string]any)
				for _, value := range table {
					text := fmt.Sprint(whole(value))
					if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
						text = string(decoded)
					}
					if o.GetKind() == "Secret" {
						c.stored = append(c.stored, text)
					}
				}
			}
		}
	}
	return c
}

func (c concealer) isStored(text string) bool {
	for _, stored := range c.stored {
		if text != "" && stored == text || len(text) >= 2*minAnnounced && strings.Contains(stored, strings.TrimSpace(text)) {
			return true
		}
	}
	return false
}

// values masks a release's values. Where a secret differs from the one in before, it says so.
func (c concealer) values(values, before Values) any {
	return c.hide("", map[string]any(values), map[string]any(before), false)
}

func (c concealer) object(o, before map[string]any) any {
	c.stored = nil // a user's name in a Secret must not blank the labels that have it too
	hidden := c.hide("", o, before, false).(map[string]any)
	for _, field := range []string{"data", "stringData"} {
		if table, ok := o[field].(map[string]any); ok && o["kind"] == "Secret" {
			old, _ := before[field].(map[string]any)
			masked := map[string]any{}
			for key, value := range table {
				masked[key] = mask(value, old[key])
			}
			hidden[field] = masked
		}
	}
	return hidden
}

func mask(value, before any) string {
	if before != nil && !reflect.DeepEqual(whole(value), whole(before)) {
		return secret.Mask + " (changed)"
	}
	return secret.Mask
}

func (c concealer) hide(key string, value, before any, inSecrets bool) any {
	switch value := value.(type) {
	case map[string]any:
		old, _ := before.(map[string]any)
		table := map[string]any{}
		for inner := range value {
			table[inner] = c.hide(keyOf(value, inner), value[inner], old[inner], inSecrets || holdsSecrets(key))
		}
		return table
	case []any:
		old, _ := before.([]any)
		list := make([]any, len(value))
		for i := range value {
			var was any
			if len(old) == len(value) {
				was = old[i]
			}
			list[i] = c.hide(key, value[i], was, inSecrets)
		}
		return list
	}
	text, isText := value.(string)
	if isSecret(key, value, inSecrets) || isText && c.isStored(text) {
		return mask(value, before)
	}
	if !isText {
		return whole(value)
	}
	cleaned := c.masker.Clean(text)
	if old, ok := before.(string); ok && old != text && c.masker.Clean(old) == cleaned {
		return strings.TrimSuffix(cleaned, "\n") + " (changed)"
	}
	return cleaned
}
