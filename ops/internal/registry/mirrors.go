package registry

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

// Mirrors is what a k3s registries.yaml says. The zero value has none.
type Mirrors struct {
	byRegistry map[string]mirror
	configs    map[string]hostConfig
	secrets    []string
}

type mirror struct {
	endpoints []url.URL
	rewrites  []rewrite
}

type rewrite struct {
	pattern     *regexp.Regexp
	replacement string
}

type hostConfig struct {
	auth authn.AuthConfig
	tls  tlsSettings
}

// DecodeMirrors reads a registries.yaml. Like k3s, it ignores keys that it does
// not know. Its error names the key and quotes no value.
func DecodeMirrors(registriesYAML map[string]any) (Mirrors, error) {
	m := Mirrors{byRegistry: map[string]mirror{}, configs: map[string]hostConfig{}}
	var err error
	root := setting{value: registriesYAML, firstErr: &err}
	for _, registry := range root.get("mirrors").keys() {
		m.byRegistry[registry] = m.decodeMirror(root.get("mirrors").get(registry))
	}
	for _, host := range root.get("configs").keys() {
		m.configs[host] = m.decodeConfig(root.get("configs").get(host))
	}
	if err != nil {
		return Mirrors{}, err
	}
	return m, nil
}

// Secrets lists the passwords and tokens, in each form that they may be shown in.
func (m Mirrors) Secrets() []string {
	secrets := slices.Compact(slices.Sorted(slices.Values(m.secrets)))
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

func (m *Mirrors) decodeMirror(s setting) mirror {
	var decoded mirror
	for _, item := range s.get("endpoint").items() {
		if address := m.decodeEndpoint(item); !slices.Contains(decoded.endpoints, address) {
			decoded.endpoints = append(decoded.endpoints, address)
		}
	}
	for _, expression := range s.get("rewrite").keys() {
		rule := s.get("rewrite").get(expression)
		pattern, err := regexp.Compile(expression)
		if err != nil {
			rule.mustBe("keyed by a valid regular expression")
		}
		decoded.rewrites = append(decoded.rewrites, rewrite{pattern, rule.text()})
	}
	return decoded
}

func (m *Mirrors) decodeEndpoint(s setting) url.URL {
	text := s.text()
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || !slices.Contains([]string{"", "http", "https"}, address.Scheme) {
		s.mustBe("an address such as https://mirror.example.com:5000")
		return url.URL{}
	}
	// containerd does not log in with it, so neither do we.
	password, _ := address.User.Password()
	m.secrets = append(m.secrets, password)

	root := path.Clean("/" + address.Path)
	if root == "/" {
		root = apiRoot
	}
	return url.URL{Scheme: cmp.Or(address.Scheme, "https"), Host: apiHost(address.Host), Path: root}
}

func (m *Mirrors) decodeConfig(s setting) hostConfig {
	auth, tls := s.get("auth"), s.get("tls")
	config := hostConfig{
		auth: authn.AuthConfig{
			Username:      auth.get("username").text(),
			Password:      auth.get("password").text(),
			Auth:          auth.get("auth").text(),
			IdentityToken: auth.get("identity_token").text(),
			RegistryToken: auth.get("token").text(),
		},
		tls: tlsSettings{
			caFile:     tls.get("ca_file").text(),
			certFile:   tls.get("cert_file").text(),
			keyFile:    tls.get("key_file").text(),
			skipVerify: tls.get("insecure_skip_verify").flag(),
		},
	}
	pair, _ := base64.StdEncoding.DecodeString(config.auth.Auth)
	_, password, _ := strings.Cut(string(pair), ":")
	m.secrets = append(m.secrets, password, config.auth.Password, config.auth.Auth,
		basicCredentials(config.auth), config.auth.IdentityToken, config.auth.RegistryToken)
	return config
}

// setting is a value in registries.yaml. One of the wrong type reads as absent,
// and is noted in firstErr.
type setting struct {
	path     string
	value    any
	firstErr *error
}

func (s setting) mustBe(what string) {
	if *s.firstErr == nil {
		*s.firstErr = fmt.Errorf("%s must be %s", shortLine(strings.TrimPrefix(s.path, ".")), what)
	}
}

func (s setting) mapping() map[string]any {
	mapping, ok := s.value.(map[string]any)
	if !ok && s.value != nil {
		s.mustBe("a mapping")
	}
	return mapping
}

func (s setting) keys() []string { return slices.Sorted(maps.Keys(s.mapping())) }

func (s setting) get(key string) setting {
	return setting{s.path + "." + key, s.mapping()[key], s.firstErr}
}

func (s setting) items() []setting {
	list, ok := s.value.([]any)
	if !ok && s.value != nil {
		s.mustBe("a list")
	}
	var items []setting
	for i, item := range list {
		items = append(items, setting{s.path + "[" + strconv.Itoa(i) + "]", item, s.firstErr})
	}
	return items
}

// text takes a number too, as a password may be one.
func (s setting) text() string {
	switch s.value.(type) {
	case nil:
		return ""
	case map[string]any, []any:
		s.mustBe("text")
		return ""
	}
	return fmt.Sprint(s.value)
}

func (s setting) flag() bool {
	flag, ok := s.value.(bool)
	if !ok && s.value != nil {
		s.mustBe("true or false")
	}
	return flag
}
