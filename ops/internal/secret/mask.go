// Package secret makes text safe to leave the engine: it masks the secrets it
// has been told of, and removes what a terminal would obey.
package secret

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Mask stands in for a secret. k3s uses the same text in its annotations.
const Mask = "********"

// Masking a shorter secret would garble ordinary words, and give it away.
const minLength = 4

// These are masked by their shape, even if nobody announced them.
var (
	secureToken = regexp.MustCompile(`K10[0-9a-f]{64}::[^\s"']+`)
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)[^\s@]+@`)
	inlineKey   = regexp.MustCompile(`(client-key-data"?:\s*"?)[\w+/=]+`)
	privateKey  = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)
)

// Masker remembers secrets. The zero value is ready, and safe for concurrent use.
type Masker struct {
	mu       sync.Mutex
	forms    map[string]bool
	replacer *strings.Replacer
}

// Add announces secrets, in the forms in which programs tend to print them.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		// Logs are masked a line at a time, so each line must match by itself.
		for _, part := range append(strings.Split(secret, "\n"), secret) {
			m.add(strings.TrimSpace(part))
		}
	}
}

func (m *Masker) add(secret string) {
	if len(secret) < minLength || secret == Mask || m.forms[secret] {
		return
	}
	if m.forms == nil {
		m.forms = map[string]bool{}
	}
	m.forms[secret] = true
	m.forms[url.QueryEscape(secret)] = true
	m.forms[base64.StdEncoding.EncodeToString([]byte(secret))] = true
	m.forms[base64.RawStdEncoding.EncodeToString([]byte(secret))] = true
	m.replacer = nil
}

// Clean masks the secrets in text and makes the rest printable.
func (m *Masker) Clean(text string) string {
	if text == "" {
		return ""
	}
	replacer := m.currentReplacer()
	// Twice: a secret may hold an escape sequence, or be split by one.
	text = replacer.Replace(Printable(replacer.Replace(text)))
	text = secureToken.ReplaceAllString(text, Mask)
	text = urlPassword.ReplaceAllString(text, "${1}"+Mask+"@")
	text = inlineKey.ReplaceAllString(text, "${1}"+Mask)
	return privateKey.ReplaceAllString(text, Mask)
}

func (m *Masker) currentReplacer() *strings.Replacer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replacer == nil {
		// Longest first, so that a secret inside another leaves no part of it showing.
		forms := slices.SortedFunc(maps.Keys(m.forms), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		var pairs []string
		for _, form := range forms {
			pairs = append(pairs, form, Mask)
		}
		m.replacer = strings.NewReplacer(pairs...)
	}
	return m.replacer
}

// KeyLines masks a private key in output that comes a line at a time. The zero value is ready.
type KeyLines struct{ inside bool }

// Mask takes each line in turn.
func (k *KeyLines) Mask(line string) string {
	wasInside := k.inside
	if strings.Contains(line, "PRIVATE KEY-----") {
		k.inside = !strings.Contains(line, "-----END")
	}
	if wasInside {
		return Mask
	}
	return line
}

// Printable removes escape sequences and control characters, except line ends.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}
