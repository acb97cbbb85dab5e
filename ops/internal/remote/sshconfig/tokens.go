package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/localfile"
)

var localUser = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
})

var (
	plainName = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:@%+=/-]*$`)
	token     = regexp.MustCompile(`%.?|\$\{[^}]*\}`)
)

// IsPlainName reports whether a host or user name means nothing to a shell,
// and cannot be taken for an option.
func IsPlainName(name string) bool { return plainName.MatchString(name) }

type destination int

const (
	intoPath destination = iota
	intoCommand
)

// Paths returns an option's arguments as file names, with tokens, environment
// variables and ~ expanded. The word "none" names no file.
func (s *Settings) Paths(option Option) ([]string, error) {
	var paths []string
	for _, arg := range option.Args {
		if strings.EqualFold(arg, "none") {
			continue
		}
		path, err := s.expand(option, arg, intoPath)
		if err != nil {
			return nil, err
		}
		paths = append(paths, localfile.Resolve(path, option.Dir))
	}
	return paths, nil
}

func (s *Settings) expand(option Option, text string, into destination) (string, error) {
	var firstErr error
	text = token.ReplaceAllStringFunc(text, func(match string) string {
		value, err := s.replacement(option, match, into)
		firstErr = cmp.Or(firstErr, err)
		return value
	})
	return text, firstErr
}

// tokenOptions names the option behind each token that an inventory can set.
var tokenOptions = map[string]string{"%h": "hostname", "%n": "", "%r": "user", "%k": "hostkeyalias"}

func (s *Settings) replacement(option Option, match string, into destination) (string, error) {
	if match[0] == '$' {
		if into == intoCommand { // the shell will expand it
			return match, nil
		}
		value, ok := os.LookupEnv(match[2 : len(match)-1])
		if !ok {
			return "", option.Errorf("set it", "%s uses the environment variable %s, which is not set", option.Keyword, match)
		}
		return value, nil
	}
	value, ok := s.tokenValue(match)
	if !ok {
		return "", option.Errorf("write %% for a percent sign", "%s has the unknown token %s", option.Keyword, match)
	}
	if keyword, isName := tokenOptions[match]; isName && into == intoCommand && !IsPlainName(value) {
		blamed := option
		if origin, ok := s.First(keyword); ok {
			blamed = origin
		}
		return "", blamed.Errorf("use letters, digits, dots and dashes only",
			"the name for %s in %s holds a character that a shell would act on", match, option.Keyword)
	}
	return value, nil
}

func (s *Settings) tokenValue(match string) (string, bool) {
	switch match {
	case "%%":
		return "%", true
	case "%h":
		return s.HostName(), true
	case "%n":
		return s.alias, true
	case "%k":
		return cmp.Or(strings.ToLower(s.Value("hostkeyalias")), s.alias), true
	case "%p":
		return strconv.Itoa(s.Port()), true
	case "%r":
		return s.User(), true
	case "%u":
		return localUser(), true
	case "%i":
		return strconv.Itoa(os.Getuid()), true
	case "%d":
		return localfile.Resolve("~", ""), true
	case "%l":
		return localHost(), true
	case "%L":
		short, _, _ := strings.Cut(localHost(), ".")
		return short, true
	case "%C":
		sum := sha1.Sum([]byte(localHost() + s.HostName() + strconv.Itoa(s.Port()) + s.User()))
		return hex.EncodeToString(sum[:]), true
	}
	return "", false
}

func localHost() string {
	name, _ := os.Hostname() // a machine without a name expands to nothing
	return name
}
