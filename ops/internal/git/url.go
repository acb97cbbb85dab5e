package git

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// URL is a repository's address, over SSH or HTTPS.
type URL struct{ parsed *url.URL }

// scpForm is git's short way to write an SSH address, which Flux does not take.
var scpForm = regexp.MustCompile(`^([\w.-]+@)?([\w.-]+):/?([^/].*)$`)

// ParseURL adds the user git to an SSH address that has none, as flux does. Its errors quote no password.
func ParseURL(text string) (URL, error) {
	if short := scpForm.FindStringSubmatch(text); short != nil && !strings.Contains(short[3], "@") {
		return URL{}, fmt.Errorf("it is in git's short form, which Flux writes as ssh://%s%s/%s", cmp.Or(short[1], "git@"), short[2], short[3])
	}
	parsed, err := url.Parse(text)
	if err != nil || strings.ContainsFunc(text+parsed.Path, unicode.IsControl) || strings.ContainsAny(text, " ?#") {
		return URL{}, errors.New("it is not a repository's address")
	}
	_, hasPassword := parsed.User.Password()
	port, _ := strconv.Atoi(cmp.Or(parsed.Port(), "1"))
	switch {
	case parsed.Scheme != "ssh" && parsed.Scheme != "https":
		return URL{}, errors.New("it starts with neither ssh:// nor https://")
	case hasPassword, parsed.Scheme == "https" && parsed.User != nil:
		return URL{}, errors.New("it holds credentials, which would be committed")
	case parsed.Hostname() == "" || strings.Trim(parsed.Path, "/") == "" || port < 1 || port > 65535:
		return URL{}, errors.New("it needs a host, a valid port if any, and a repository's path")
	case parsed.Scheme == "ssh" && parsed.User.Username() == "":
		parsed.User = url.User("git")
	}
	return URL{parsed}, nil
}

func (u URL) String() string { return u.parsed.String() }

// IsSSH is false for HTTPS.
func (u URL) IsSSH() bool { return u.parsed.Scheme == "ssh" }

// Host is the name, with the port if the address has one.
func (u URL) Host() string { return u.parsed.Host }

func (u URL) port() string {
	return cmp.Or(u.parsed.Port(), map[string]string{"ssh": "22", "https": "443"}[u.parsed.Scheme])
}

func (u URL) name() string {
	return strings.ToLower(u.parsed.Hostname()) + "/" + strings.TrimSuffix(strings.Trim(u.parsed.Path, "/"), ".git")
}

// SameRepository also holds between a repository's SSH and HTTPS addresses.
func (u URL) SameRepository(other URL) bool {
	return strings.EqualFold(u.name(), other.name()) && (u.IsSSH() != other.IsSSH() || u.port() == other.port())
}

// Is reports whether text is this address, in any of its spellings.
func (u URL) Is(text string) bool {
	other, err := ParseURL(text)
	return err == nil && u.name() == other.name() && u.IsSSH() == other.IsSSH() && u.port() == other.port() && u.parsed.User.Username() == other.parsed.User.Username()
}
