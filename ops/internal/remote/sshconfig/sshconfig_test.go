package sshconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func resolve(t *testing.T, config *Config, arguments string) *Settings {
	t.Helper()
	line := must(ParseCommandLine(arguments, lineSource("arguments", 1)))(t)
	return must(config.Resolve(line.Operands[0], line.Options))(t)
}

// describe prints settings as `ssh -G` does.
func describe(t *testing.T, s *Settings) []string {
	lines := []string{"hostname " + s.HostName(), "user " + s.User(), fmt.Sprint("port ", s.Port())}
	for _, keyword := range []string{"addressfamily", "certificatefile", "connecttimeout", "identitiesonly", "identityfile", "stricthostkeychecking", "proxy"} {
		for _, option := range s.All(keyword) {
			if option.Args[0] != "none" {
				lines = append(lines, option.Keyword+" "+strings.Join(option.Args, " "))
			}
		}
	}
	if option, ok := s.First("userknownhostsfile"); ok {
		lines = append(lines, "userknownhostsfile "+strings.Join(must(s.Paths(option))(t), " "))
	}
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	return lines
}

func TestAgreesWithOpenSSH(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.CopyFS(filepath.Join(home, ".ssh"), os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	config := must(Load(filepath.Join(home, ".ssh", "config")))(t)
	answers := strings.Split(string(must(os.ReadFile("testdata/answers.txt"))(t)), "\n$ ")[1:]
	if len(answers) == 0 {
		t.Fatal("no answers were read")
	}
	for _, answer := range answers {
		want := strings.Split(strings.TrimSpace(answer), "\n")
		if got := describe(t, resolve(t, config, want[0])); !slices.Equal(got, want[1:]) {
			t.Errorf("ssh -G %s\n got %q\nwant %q", want[0], got, want[1:])
		}
	}
}

func TestFaultyFilesNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nUser":               "config:2: an SSH option has no value",
		`IdentityFile "a`:      "config:1: an SSH option has a quote",
		"Include config":       "config:1: Include is nested",
		"Match host":           "config:1: Match host has no value",
		"Port 0":               "config:1: the SSH port is not valid",
		"Match exec 'echo %z'": "config:1: match has the unknown token %z",
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		path := filepath.Join(home, ".ssh", "config")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := Load("")
		if err == nil {
			_, err = config.Resolve("node", nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhichProxyCommandsAreJumps(t *testing.T) {
	for command, want := range map[string]string{
		"ssh -W %h:%p gate":                           "gate",
		"/usr/bin/ssh -q %r@gate -W [%h]:%p":          "gate user=ops",
		"ssh -p 2200 -i key -oUser=a -W %h:%p b@gate": "gate port=2200 identityfile=key user=a user=b",
		"ssh -W %h:%p ssh://hop@[::1]:2200":           "::1 user=hop port=2200",
		"ssh gate nc %h %p":                           "run ssh gate nc node 22",
		"ssh -W %h:2222 gate":                         "run ssh -W node:2222 gate",
		"ssh -K -W %h:%p gate":                        "run ssh -K -W node:22 gate",
		"ssh -W %h:%p $GATE":                          "run ssh -W node:22 $GATE",
		"sshpass -e ssh -W %h:%p gate":                "run sshpass -e ssh -W node:22 gate",
	} {
		proxy := must(resolve(t, &Config{}, "node -l ops -o 'ProxyCommand "+command+"'").Proxy())(t)
		got := "run " + proxy.Command
		if proxy.Jump != nil {
			got = proxy.Jump.Alias
			for _, option := range proxy.Jump.Options {
				got += " " + option.Keyword + "=" + option.Args[0]
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestNamesWithShellCharactersReachNoCommand(t *testing.T) {
	source := lineSource("arguments", 1)
	for _, name := range []string{"a;b", "$(a)", "`a`", "a b", "a\nb", "a\n", "-oX", "a'b", `a\b`, "a|b", "a*", "~a"} {
		for token, keyword := range map[string]string{"%h": "hostname", "%r": "user", "%k": "hostkeyalias"} {
			options := []Option{source.Option(keyword, name), source.Option("proxycommand", "nc "+token)}
			if proxy, err := must(new(Config).Resolve("node", options))(t).Proxy(); err == nil {
				t.Errorf("%s %q gave the command %q", keyword, name, proxy.Command)
			}
		}
	}
}

func TestMatchList(t *testing.T) {
	for _, test := range []struct {
		patterns, name string
		want           bool
	}{
		{"*", "", true}, {"a*b*c", "aXbXbXc", true}, {"a*b", "aXbX", false}, {"a?", "a", false},
		{"[a]:*", "[a]:22", true}, {"[ab]", "a", false}, {"*,!a", "a", false}, {"!a", "b", false},
		{strings.Repeat("*a", 50) + "b", strings.Repeat("a", 200), false},
	} {
		if got := MatchList(strings.Split(test.patterns, ","), test.name); got != test.want {
			t.Errorf("%q against %q: got %v", test.patterns, test.name, got)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{`-o ProxyCommand="ssh -W %h:%p -q a@b"`, "-qJ a,b:1", `-o 'IdentityFile "a\ b" #'`, "-i ${HOME}/%", "-o=", "-o 'ProxyJump \"\"'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line, err := ParseCommandLine(text, lineSource("arguments", 1))
		if err != nil {
			return
		}
		settings, err := new(Config).Resolve("node", line.Options)
		if err != nil {
			return
		}
		for _, option := range line.Options {
			_, _ = settings.Paths(option) // it may refuse, but not panic
		}
		if proxy, err := settings.Proxy(); err == nil && proxy.Jump != nil && !IsPlainName(proxy.Jump.Alias) {
			t.Errorf("%q gave the jump host %q", text, proxy.Jump.Alias)
		}
	})
}
