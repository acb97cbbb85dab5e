package sshconfig

import (
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// CommandLine is what the arguments of ssh say.
type CommandLine struct {
	Options []Option
	// ConfigFile is the argument of -F.
	ConfigFile string
	// Operands are the words that are not options: a destination, then a command.
	Operands []string
	// Ignored lists the flags that change how a host is reached and have no option here.
	Ignored []string

	forward string // the argument of -W
}

const (
	flagsWithValue = "BDEFIJLOPQRSWbceilmopw"
	// These only concern terminals, logging, forwarding and multiplexing.
	harmlessFlags = "ACDELMNRSTXYaegknqtvxy"
)

var (
	flagKeywords = map[byte]string{
		'B': "bindinterface", 'I': "pkcs11provider", 'J': "proxyjump", 'P': "tag", 'b': "bindaddress",
		'c': "ciphers", 'i': "identityfile", 'l': "user", 'm': "macs", 'p': "port",
	}
	addressFamilies = map[byte]string{'4': "inet", '6': "inet6"}
)

// ParseCommandLine splits text as a shell would, and reads it as arguments of ssh.
func ParseCommandLine(text string, source Source) (CommandLine, error) {
	var line CommandLine
	words, err := shellquote.Split(text)
	if err != nil {
		return line, source.Errorf("close the quote", "has a quote that is not closed")
	}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		if len(word) < 2 || word[0] != '-' {
			line.Operands = append(line.Operands, word)
			continue
		}
		for flags := word[1:]; flags != "" && word != "--"; {
			flag, value := flags[0], ""
			flags = flags[1:]
			if strings.IndexByte(flagsWithValue, flag) >= 0 {
				if value, flags = flags, ""; value == "" && len(words) > 0 {
					value, words = words[0], words[1:]
				}
				if value == "" {
					return line, source.Errorf("give it one", "the ssh flag -%c has no value", flag)
				}
			}
			if err := line.add(flag, value, source); err != nil {
				return line, err
			}
		}
	}
	return line, nil
}

func (l *CommandLine) add(flag byte, value string, source Source) error {
	switch {
	case flag == 'o':
		option, err := parseLine(strings.TrimSpace(value), source)
		if err != nil {
			return err
		}
		l.Options = append(l.Options, option)
	case flag == 'F' && value == "none":
		l.ConfigFile = value
	case flag == 'F':
		l.ConfigFile = localfile.Resolve(value, source.Dir)
	case flag == 'W':
		l.forward = value
	case flagKeywords[flag] != "":
		l.Options = append(l.Options, source.Option(flagKeywords[flag], value))
	case addressFamilies[flag] != "":
		l.Options = append(l.Options, source.Option("addressfamily", addressFamilies[flag]))
	case strings.IndexByte(harmlessFlags, flag) < 0:
		l.Ignored = append(l.Ignored, "-"+string(flag))
	}
	return nil
}
