// Package sshconfig reads OpenSSH's client settings, from files and from ssh
// command lines, and resolves them for a host as `ssh -G` does.
package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/localfile"
)

const (
	systemDir       = "/etc/ssh"
	maxIncludeDepth = 16 // as in OpenSSH
)

// Source is where an option was written.
type Source struct {
	// Dir is where relative paths start; "" is the working directory.
	Dir string
	// Errorf makes an error that names the place.
	Errorf func(fix, format string, args ...any) error
}

// Option is one keyword with its arguments.
type Option struct {
	Source
	// Keyword is in lower case.
	Keyword string
	Args    []string

	raw      string     // the arguments as written, which is what a command needs
	included [][]Option // the files of an Include
}

// Option makes an option with one argument, which needs no quoting.
func (s Source) Option(keyword, value string) Option {
	return Option{Source: s, Keyword: keyword, Args: []string{value}, raw: value}
}

// Config is a set of parsed files. It is safe for concurrent use.
type Config struct {
	files       [][]Option
	execResults sync.Map // command → func() (bool, error)
}

// Load reads a file and those it includes. As with ssh -F, "" means the user's
// file and then the system's, and "none" means no file.
func Load(path string) (*Config, error) {
	userDir := localfile.Resolve("~/.ssh", "")
	config := &Config{}
	if path == "none" {
		return config, nil
	}
	paths := []string{path}
	if path == "" {
		paths = []string{filepath.Join(userDir, "config"), filepath.Join(systemDir, "ssh_config")}
	}
	for i, includeDir := range []string{userDir, systemDir}[:len(paths)] {
		options, err := parseFile(paths[i], includeDir, 0)
		if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		config.files = append(config.files, options)
	}
	return config, nil
}

// Aliases lists the names that have a Host of their own, and are no patterns.
func (c *Config) Aliases() []string { return aliasesIn(c.files, nil) }

func aliasesIn(files [][]Option, names []string) []string {
	for _, option := range slices.Concat(files...) {
		for _, name := range option.Args {
			if option.Keyword == "host" && !strings.ContainsAny(name, "*?!") && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		names = aliasesIn(option.included, names)
	}
	return names
}

func parseFile(path, includeDir string, depth int) ([]Option, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the SSH configuration: %w; check its path and permissions", err)
	}
	var options []Option
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		option, err := parseLine(line, lineSource(path, i+1))
		if err == nil && option.Keyword == "include" {
			option.included, err = parseIncluded(option, includeDir, depth+1)
		}
		if err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	return options, nil
}

func lineSource(path string, line int) Source {
	return Source{Errorf: func(fix, format string, args ...any) error {
		return fmt.Errorf("%s:%d: %s; %s", path, line, fmt.Sprintf(format, args...), fix)
	}}
}

func parseIncluded(include Option, includeDir string, depth int) ([][]Option, error) {
	if depth > maxIncludeDepth {
		return nil, include.Errorf("check that no file includes itself", "Include is nested more than %d deep", maxIncludeDepth)
	}
	var files [][]Option
	for _, pattern := range include.Args {
		paths, err := filepath.Glob(localfile.Resolve(pattern, includeDir))
		if err != nil {
			return nil, include.Errorf("correct the pattern", "Include has a malformed pattern")
		}
		for _, path := range paths {
			// As in a shell, a wildcard skips hidden files, such as an editor's swap file.
			hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			if info, err := os.Stat(path); hidden || err != nil || info.IsDir() {
				continue
			}
			options, err := parseFile(path, includeDir, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, options)
		}
	}
	return files, nil
}

// formerNames maps keywords that OpenSSH still accepts to their present names.
var formerNames = map[string]string{
	"challengeresponseauthentication": "kbdinteractiveauthentication",
	"identityfile2":                   "identityfile",
	"smartcarddevice":                 "pkcs11provider",
}

// parseLine reads "Keyword arguments" or "Keyword=arguments".
func parseLine(line string, source Source) (Option, error) {
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		end = len(line)
	}
	option := Option{Source: source, Keyword: strings.ToLower(line[:end])}
	if name, ok := formerNames[option.Keyword]; ok {
		option.Keyword = name
	}
	option.raw = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[end:]), "="))
	var closed bool
	if option.Args, closed = splitArguments(option.raw); !closed {
		return option, source.Errorf("close the quote", "an SSH option has a quote that is not closed")
	}
	if len(option.Args) == 0 {
		return option, source.Errorf("give it a value, or remove it", "an SSH option has no value")
	}
	return option, nil
}

// splitArguments follows OpenSSH, which differs from a shell: a backslash
// escapes only a quote, a backslash or a space, and is otherwise kept.
func splitArguments(text string) (words []string, closed bool) {
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return words, true
		}
		var word strings.Builder
		var quote byte
		for ; text != "" && (quote != 0 || text[0] != ' ' && text[0] != '\t'); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 && (strings.IndexByte(`'"\`, text[1]) >= 0 || quote == 0 && text[1] == ' '):
				text = text[1:]
				word.WriteByte(text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word.WriteByte(c)
			}
		}
		if quote != 0 {
			return nil, false
		}
		words = append(words, word.String())
	}
}
