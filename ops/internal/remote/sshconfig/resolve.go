package sshconfig

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Settings is every option that applies to one host.
type Settings struct {
	// Warnings names lines that were not understood.
	Warnings []string

	alias    string
	hostName string // set once the first pass has fixed it
	options  map[string][]Option
}

type resolver struct {
	*Settings
	config         *Config
	finalPass      bool
	wantsFinalPass bool
	skipBlock      bool
}

// Resolve applies the options of a command line and then the files. The first
// value of an option wins, except that identities and certificates add up.
func (c *Config) Resolve(alias string, commandLine []Option) (*Settings, error) {
	r := &resolver{config: c, Settings: &Settings{alias: alias, options: map[string][]Option{}}}
	for _, option := range commandLine {
		r.set(option)
	}
	if err := r.applyFiles(c.files); err != nil {
		return nil, err
	}
	r.hostName = r.HostName()
	if _, err := netip.ParseAddr(r.hostName); err != nil {
		r.hostName = strings.ToLower(r.hostName)
	}
	if r.wantsFinalPass || r.Flag("canonicalizehostname", false) {
		r.finalPass = true
		if err := r.applyFiles(c.files); err != nil {
			return nil, err
		}
	}
	if option, ok := r.First("port"); ok && r.Port() == 0 {
		return nil, option.Errorf("write a number from 1 to 65535", "the SSH port is not valid")
	}
	return r.Settings, nil
}

func (r *resolver) applyFiles(files [][]Option) error {
	for _, file := range files {
		active := true
		for _, option := range file {
			var err error
			switch {
			case option.Keyword == "host":
				active = MatchList(option.Args, cmp.Or(r.hostName, r.alias))
			case option.Keyword == "match":
				r.skipBlock = false
				active, err = r.matches(option)
				active = active && !r.skipBlock
			case active && option.Keyword == "include":
				err = r.applyFiles(option.included)
			case active:
				r.set(option)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *resolver) set(option Option) {
	key := option.Keyword
	if key == "proxyjump" || key == "proxycommand" {
		key = "proxy" // whichever comes first rules the other out
	}
	earlier := r.options[key]
	addsUp := key == "identityfile" || key == "certificatefile"
	repeats := slices.ContainsFunc(earlier, func(o Option) bool { return o.Args[0] == option.Args[0] })
	if len(earlier) == 0 || addsUp && !repeats {
		r.options[key] = append(earlier, option)
	}
}

func (r *resolver) warn(option Option, message, fix string) {
	if warning := option.Errorf(fix, "%s", message).Error(); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// All returns the options with a keyword, in order.
func (s *Settings) All(keyword string) []Option { return s.options[keyword] }

// First returns the option that wins for a keyword.
func (s *Settings) First(keyword string) (Option, bool) {
	if options := s.options[keyword]; len(options) > 0 {
		return options[0], true
	}
	return Option{}, false
}

// Value returns an option's first argument, or "".
func (s *Settings) Value(keyword string) string {
	if option, ok := s.First(keyword); ok {
		return option.Args[0]
	}
	return ""
}

// Flag reports whether an option is set to anything but no.
func (s *Settings) Flag(keyword string, unset bool) bool {
	switch strings.ToLower(s.Value(keyword)) {
	case "":
		return unset
	case "no", "false", "off", "none":
		return false
	}
	return true
}

// HostName returns the name or address to dial.
func (s *Settings) HostName() string {
	if s.hostName != "" {
		return s.hostName
	}
	if name := s.Value("hostname"); name != "" {
		return strings.NewReplacer("%%", "%", "%h", s.alias).Replace(name)
	}
	return s.alias
}

// User returns the name to log in with.
func (s *Settings) User() string {
	if name := s.Value("user"); name != "" {
		return name
	}
	return localUser()
}

// Port returns the port to dial.
func (s *Settings) Port() int {
	port, err := strconv.ParseUint(cmp.Or(s.Value("port"), "22"), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}
