package sshconfig

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
)

// Proxy is the way to a host: a jump host, a command, or neither.
type Proxy struct {
	// Option is the ProxyJump or ProxyCommand as it was written.
	Option Option
	Jump   *Jump
	// Command has its tokens expanded.
	Command string
}

// Jump is the last jump host before a host. Its own settings name any before it.
type Jump struct {
	Alias   string
	Options []Option
	// ConfigFile is the -F of a proxy command. A ProxyJump keeps the host's file.
	ConfigFile string
}

// Proxy returns the way to the host. A ProxyCommand that is only `ssh -W`
// counts as a jump, so that its connection can be shared.
func (s *Settings) Proxy() (Proxy, error) {
	option, ok := s.First("proxy")
	if !ok || strings.EqualFold(option.Args[0], "none") {
		return Proxy{}, nil
	}
	proxy := Proxy{Option: option}
	if option.Keyword == "proxyjump" {
		chain, err := s.expand(option, option.Args[0], intoCommand)
		if err == nil {
			proxy.Jump, err = lastJump(chain, option.Source)
		}
		return proxy, err
	}
	command, err := s.expand(option, option.raw, intoCommand)
	if err != nil {
		return proxy, err
	}
	if proxy.Jump = s.jumpOf(command, option.Source); proxy.Jump == nil {
		proxy.Command = command
	}
	return proxy, nil
}

func lastJump(chain string, source Source) (*Jump, error) {
	comma := strings.LastIndexByte(chain, ',')
	jump, ok := parseDestination(chain[comma+1:], source)
	if !ok || comma == 0 {
		return nil, source.Errorf("write [user@]host[:port], with commas between jump hosts", "ProxyJump is not valid")
	}
	if comma > 0 {
		jump.Options = append(jump.Options, source.Option("proxyjump", strings.ReplaceAll(chain[:comma], "%", "%%")))
	}
	return jump, nil
}

// parseDestination reads [ssh://][user@]host[:port].
func parseDestination(text string, source Source) (*Jump, bool) {
	jump := &Jump{}
	text = strings.TrimSuffix(strings.TrimPrefix(text, "ssh://"), "/")
	if at := strings.LastIndexByte(text, '@'); at > 0 {
		jump.Options = append(jump.Options, source.Option("user", text[:at]))
		text = text[at+1:]
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		jump.Options = append(jump.Options, source.Option("port", port))
		text = host
	}
	jump.Alias = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	return jump, IsPlainName(jump.Alias)
}

// jumpOf returns nil unless the command does exactly what a jump does.
func (s *Settings) jumpOf(command string, source Source) *Jump {
	if strings.ContainsAny(command, "|&;<>()$`*?\n") {
		return nil
	}
	line, err := ParseCommandLine(command, source)
	if err != nil || len(line.Ignored) > 0 || len(line.Operands) != 2 || filepath.Base(line.Operands[0]) != "ssh" {
		return nil
	}
	if line.forward != fmt.Sprintf("%s:%d", s.HostName(), s.Port()) && line.forward != fmt.Sprintf("[%s]:%d", s.HostName(), s.Port()) {
		return nil
	}
	jump, ok := parseDestination(line.Operands[1], source)
	if !ok {
		return nil
	}
	jump.Options = append(line.Options, jump.Options...)
	jump.ConfigFile = line.ConfigFile
	return jump
}
