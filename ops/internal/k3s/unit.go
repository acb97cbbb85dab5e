package k3s

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
)

const unitDir = "/etc/systemd/system"

// unit is a systemd service that runs k3s.
type unit struct {
	Name   string // without ".service"
	Role   inventory.Role
	Binary string
	Flags  settings
	// ExecFile is the unit file or systemd drop-in whose ExecStart counts.
	ExecFile string
	Env      []envVar

	service
}

// service is what systemd says of a unit.
type service struct {
	State    string
	Enabled  bool
	Restarts int64
}

type envVar struct{ Name, Value, From string }

func envValue(env []envVar, name string) string {
	for _, variable := range slices.Backward(env) {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

// parseService reads the NAME=VALUE words of `systemctl show`.
func parseService(words []string) service {
	facts := remote.ParseFacts(strings.ReplaceAll(strings.Join(words, "\n"), "=", " "))
	return service{State: facts.Get("ActiveState"), Enabled: facts.Get("UnitFileState") == "enabled", Restarts: facts.Int("NRestarts")}
}

// directive is one NAME=VALUE of a unit file. It covers lines first to last.
type directive struct {
	name, value string
	first, last int
}

func directives(text string) []directive {
	var all []directive
	lines := strings.Split(text, "\n")
	comment := func(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }
	for i := 0; i < len(lines); i++ {
		first, whole := i, strings.TrimSpace(lines[i])
		if comment(whole) {
			continue
		}
		for strings.HasSuffix(whole, `\`) && i+1 < len(lines) {
			i++
			if next := strings.TrimSpace(lines[i]); !comment(next) {
				whole = strings.TrimSuffix(whole, `\`) + " " + next
			}
		}
		if name, value, ok := strings.Cut(strings.TrimSuffix(whole, `\`), "="); ok {
			all = append(all, directive{strings.TrimSpace(name), strings.TrimSpace(value), first, i})
		}
	}
	return all
}

// readUnit returns nil for a unit that does not run k3s, such as k3s-backup.
func readUnit(files map[string]string, unitFile string, dropIns []string) (*unit, error) {
	u := &unit{Name: strings.TrimSuffix(path.Base(unitFile), ".service")}
	var exec string
	var fromFiles []envVar
	for _, file := range append([]string{unitFile}, dropIns...) {
		for _, d := range directives(files[file]) {
			switch d.name {
			case "ExecStart":
				exec, u.ExecFile = d.value, file
			case "Environment":
				words, _ := shellquote.Split(d.value)
				for _, word := range words {
					name, value, _ := strings.Cut(word, "=")
					u.Env = append(u.Env, envVar{name, value, file})
				}
			case "EnvironmentFile":
				envFile := strings.ReplaceAll(strings.TrimPrefix(d.value, "-"), "%N", u.Name)
				fromFiles = append(fromFiles, readEnvFile(files[envFile], envFile)...)
			}
		}
	}
	u.Env = append(u.Env, fromFiles...) // files win, wherever they are named

	words, err := execWords(exec, u.Env)
	role := slices.IndexFunc(words, func(word string) bool { return word == "server" || word == "agent" })
	if err != nil || role < 1 || !strings.HasPrefix(path.Base(words[0]), "k3s") {
		if u.Name == "k3s" || u.Name == "k3s-agent" {
			return nil, fmt.Errorf("the ExecStart of %s is not of the form `k3s server|agent FLAGS`", unitFile)
		}
		return nil, nil
	}
	u.Binary, u.Role = words[0], inventory.Role(words[role])
	if u.Flags, err = parseFlags(slices.Concat(words[1:role], words[role+1:]), u.ExecFile); err != nil {
		return nil, fmt.Errorf("in the ExecStart of %s, %w", u.ExecFile, err)
	}
	return u, nil
}

var bracedVariable = regexp.MustCompile(`\$\$|\$\{\w+\}`)

// execWords splits a command as systemd does: $NAME alone gives several words, ${NAME} stays within one.
func execWords(exec string, env []envVar) ([]string, error) {
	words, err := shellquote.Split(strings.ReplaceAll(exec, "%%", "%"))
	var expanded []string
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, "$"); ok && envName.MatchString(name) {
			more, _ := shellquote.Split(envValue(env, name))
			expanded = append(expanded, more...)
			continue
		}
		expanded = append(expanded, bracedVariable.ReplaceAllStringFunc(word, func(match string) string {
			if match == "$$" {
				return "$"
			}
			return os.Expand(match, func(name string) string { return envValue(env, name) })
		}))
	}
	return expanded, err
}

// withoutFlags rewrites the last ExecStart, in the installer's layout, with
// only the flags that must stay there. Every other line is kept.
func (u *unit) withoutFlags(text string) string {
	var exec directive
	for _, d := range directives(text) {
		if d.name == "ExecStart" {
			exec = d
		}
	}
	command := fmt.Sprintf("ExecStart=%s \\\n    %s \\\n", u.Binary, u.Role)
	for _, s := range u.Flags.only(unitKeys...) {
		command += fmt.Sprintf("\t'--%s=%s' \\\n", s.Key, s.Value)
	}
	lines := strings.Split(text, "\n")
	return strings.Join(slices.Replace(lines, exec.first, exec.last+1, command), "\n")
}

var envName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// readEnvFile takes K=v, K='v' and K="v": installers have written all three.
func readEnvFile(text, file string) []envVar {
	var env []envVar
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || !envName.MatchString(name) {
			continue
		}
		if words, err := shellquote.Split(value); err == nil && len(words) == 1 {
			value = words[0]
		} else if value == `""` || value == "''" {
			value = ""
		}
		env = append(env, envVar{name, value, file})
	}
	return env
}

var envEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

func renderEnvFile(env []envVar) string {
	var text strings.Builder
	for _, variable := range env {
		fmt.Fprintf(&text, "%s=\"%s\"\n", variable.Name, envEscaper.Replace(variable.Value))
	}
	return text.String()
}
