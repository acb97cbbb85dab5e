package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"gopkg.in/yaml.v3"
)

// command is how k3s would start on a host. It is worked out here on purpose,
// and not by the product's own parser, so that each checks the other.
type command struct {
	binary, role string
	// args is as in the node-args annotation: the files' flags, then the unit's, a word each.
	args []string
	env  map[string]string
}

func (h *Host) command() command {
	c := command{env: map[string]string{}}
	unit := unitDir + h.unitName() + ".service"
	_, exec, _ := strings.Cut(h.files[unit], "ExecStart=")
	exec, _, _ = strings.Cut(strings.ReplaceAll(exec, "\\\n", " "), "\n")
	words, _ := shellquote.Split(exec)
	if len(words) < 2 {
		return c
	}
	c.binary, c.role, c.args = words[0], words[1], h.configArgs()
	for _, word := range words[2:] {
		if key, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(word, "--") {
			c.args = append(c.args, key, value)
		} else {
			c.args = append(c.args, word)
		}
	}
	for line := range strings.Lines(h.files[unit+".env"]) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		c.env[name] = strings.Trim(value, `'"`)
	}
	return c
}

func (h *Host) configArgs() (args []string) {
	values := map[string][]any{}
	for _, file := range append([]string{configFile}, h.under(configFile+".d/")...) {
		var config map[string]any
		_ = yaml.Unmarshal([]byte(h.files[file]), &config)
		for key, value := range config {
			items, isList := value.([]any)
			if !isList {
				items = []any{value}
			}
			key, appends := strings.CutSuffix(key, "+")
			if !appends {
				values[key] = nil
			}
			values[key] = append(values[key], items...)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[key] {
			args = append(args, "--"+key, fmt.Sprint(value))
		}
	}
	return args
}

func (c command) all(key string) (values []string) {
	for i, arg := range c.args {
		switch {
		case arg != "--"+key:
		case i+1 < len(c.args) && !strings.HasPrefix(c.args[i+1], "--"):
			values = append(values, c.args[i+1])
		default:
			values = append(values, "true")
		}
	}
	return values
}

func (c command) get(key string) string {
	if values := c.all(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return c.env[map[string]string{"server": "K3S_URL", "token": "K3S_TOKEN"}[key]]
}

func (c command) dataDir() string { return cmp.Or(c.get("data-dir"), defaultDataDir) }

// critical is a sample of the settings that all servers must share.
func (c command) critical() string {
	return fmt.Sprint(cmp.Or(c.get("cluster-cidr"), "10.42.0.0/16"), cmp.Or(c.get("flannel-backend"), "vxlan"),
		c.get("disable-network-policy") == "true", slices.Contains(c.all("disable"), "servicelb"))
}

// annotated is the command as the Node shows it.
func (c command) annotated() []string {
	args := append([]string{c.role}, c.args...)
	for i := range args[1:] {
		if args[i] == "--token" || args[i] == "--agent-token" {
			args[i+1] = "********"
		}
	}
	return args
}
