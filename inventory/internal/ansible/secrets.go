package ansible

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const mask = "********"

const secretWords = `token|password|passwd|passphrase|secret|credentials?|(?:api|access|private|secret|encryption|auth|join)[_-]?key`

var (
	secretKey = regexp.MustCompile(`(?i)` + secretWords + `|(^|[_.-])(pass|pwd|psk)($|[_.-])`)
	// aboutSecret matches keys that only say where a secret is, or how it is used.
	aboutSecret = regexp.MustCompile(`(?i)([_.-](file|path|dir|id|name|namespace|location|version|ttl|enabled?|encryption|length)|tls[_-]secret|existingSecret|secret(Name|Ref)|PullSecrets|_?secrets?_(repo|chart))$`)
	// secretInText matches a flag, a YAML line, an assignment, a URL, a registry's auth and a private key.
	// The one group that matches is the secret.
	secretInText = regexp.MustCompile(`(?im)` +
		`(?:(?:^|[\s"',])(?:--[\w-]*(?:` + secretWords + `)(?:=|[ \t]+)|\w*(?:` + secretWords + `)=)|^[ \t]*[\w-]*(?:` + secretWords + `):[ \t]+)` +
		`("[^"\n]*"|'[^'\n]*'|\{\{.*?\}\}\S*|[^\s"']+)` +
		`|://[^\s:/@]*:(\{\{.*?\}\}|[^\s/]+)@` +
		`|^[ \t]+auth:[ \t]+["']?([a-z0-9+/]{12,}=*)` +
		`|-----BEGIN [a-z ]*PRIVATE KEY-----\s*((?s:.+?))\s*-----END`)
)

// looksSecret reports whether a key's name says that its value is a secret.
func looksSecret(key string) bool { return secretKey.MatchString(key) && !aboutSecret.MatchString(key) }

// namesSecret adds Ansible's convention for the variables of a vault.
func namesSecret(name string) bool { return strings.HasPrefix(name, "vault_") || looksSecret(name) }

// secretHints has a part of everything that secretInText matches.
var secretHints = []string{"token", "pass", "secret", "credential", "key", "auth:", "://"}

// mayHoldSecret spares most texts the slow search with secretInText.
func mayHoldSecret(text string) bool {
	if !strings.ContainsAny(text, " \t=@") {
		return false
	}
	lower := strings.ToLower(text)
	return slices.ContainsFunc(secretHints, func(hint string) bool { return strings.Contains(lower, hint) })
}

// secretSpans finds the secrets inside a text, but not the templates that stand for them.
func secretSpans(text string) [][2]int {
	if !mayHoldSecret(text) {
		return nil
	}
	var spans [][2]int
	for _, match := range secretInText.FindAllStringSubmatchIndex(text, -1) {
		span := [2]int{max(match[2], match[4], match[6], match[8]), max(match[3], match[5], match[7], match[9])}
		if !strings.HasPrefix(strings.TrimLeft(text[span[0]:], `"'`), "{{") {
			spans = append(spans, span)
		}
	}
	return spans
}

func embeddedSecrets(text string) []string {
	var secrets []string
	for _, span := range secretSpans(text) {
		secrets = append(secrets, strings.Trim(text[span[0]:span[1]], `"'`))
	}
	return secrets
}

func maskText(text string) string {
	var masked strings.Builder
	end := 0
	for _, span := range secretSpans(text) {
		masked.WriteString(text[end:span[0]] + mask)
		end = span[1]
	}
	return masked.String() + text[end:]
}

// isSecretFlag recognises an item such as --token, whose value is the next item.
func isSecretFlag(item Data) bool {
	text := item.Literal()
	return strings.HasPrefix(text, "--") && !strings.ContainsAny(text, "= ") && looksSecret(text)
}

// isMaskable is false for what cannot be a secret: nothing, a switch, or a container.
func (d Data) isMaskable() bool {
	return !d.IsNull() && d.node.Kind == yaml.ScalarNode && d.Literal() != "" && d.scalarType() != "!!bool"
}
