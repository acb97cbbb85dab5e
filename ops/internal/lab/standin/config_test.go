//go:build lab

package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type texts = map[string]string

// load reads a configuration whose files lie in a temporary directory.
func load(t *testing.T, commandLine string, files, env texts) (*config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := writeFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	words := strings.Fields(commandLine)
	return loadConfig(words[0], words[1:], func(name string) string {
		if name == "K3S_CONFIG_FILE" {
			return filepath.Join(dir, "config.yaml")
		}
		return env[name]
	})
}

func TestConfigMerging(t *testing.T) {
	tests := []struct {
		name, commandLine string
		files, env, want  texts
	}{
		{
			name: "drop-ins follow the main file in the order of their names", commandLine: "server",
			files: texts{
				"config.yaml":             "node-name: main\ntoken: main",
				"config.yaml.d/20-b.YML":  "node-name: b",
				"config.yaml.d/10-a.yaml": "node-name: a\ntoken: a",
				"config.yaml.d/30-c.bak":  "node-name: ignored",
			},
			want: texts{"node-name": "b", "token": "a"},
		},
		{
			name: "a key replaces a list, and a plus appends to it", commandLine: "server",
			files: texts{
				"config.yaml.d/1.yaml": "tls-san: [a, b]\nnode-label: x=1\ndisable: [traefik]",
				"config.yaml.d/2.yaml": "tls-san: [c]\nnode-label+: [y=2]\ndisable+: servicelb",
				"config.yaml.d/3.yaml": "disable: metrics-server",
			},
			want: texts{"tls-san": "c", "node-label": "x=1,y=2", "disable": "metrics-server"},
		},
		{
			name:        "the command line wins for scalars and adds to lists",
			commandLine: "server --node-name line --tls-san=line --cluster-init=false -t short",
			files:       texts{"config.yaml": "node-name: file\ntls-san: [file]\ncluster-init: true\ntoken: file"},
			want:        texts{"node-name": "line", "tls-san": "file,line", "cluster-init": "false", "token": "short"},
		},
		{
			name: "variables fill only what is not set", commandLine: "agent",
			files: texts{"config.yaml": "token: file"},
			env:   texts{"K3S_TOKEN": "variable", "K3S_URL": "https://192.0.2.9:6443"},
			want:  texts{"token": "file", "server": "https://192.0.2.9:6443"},
		},
		{
			name: "an agent skips a server's keys", commandLine: "agent",
			files: texts{"config.yaml": "tls-san: a\nno-such-key: 1\nnode-name: kept"},
			want:  texts{"tls-san": "", "node-name": "kept"},
		},
		{
			name: "an unquoted mode is read as an octal number", commandLine: "server",
			files: texts{"config.yaml": "write-kubeconfig-mode: 0644", "config.yaml.d/empty.yaml": "# nothing"},
			want:  texts{"write-kubeconfig-mode": "420", "data-dir": "/var/lib/rancher/k3s"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			cfg, err := load(t, test.commandLine, test.files, test.env)
			if err != nil {
				t.Fatal(err)
			}
			for name, want := range test.want {
				if got := cfg.get(name); got != want {
					t.Errorf("%s = %q, want %q", name, got, want)
				}
			}
		})
	}
}

func TestConfigErrors(t *testing.T) {
	tests := []struct{ commandLine, file, want string }{
		{"server --no-such-flag", "", "flag provided but not defined: -no-such-flag"},
		{"agent --cluster-init", "", "flag provided but not defined: -cluster-init"},
		{"server", "cluster-init: perhaps", "invalid boolean value"},
		{"server", "- a list", "not a mapping"},
		{"server", "token: [", "config.yaml"},
	}
	for _, test := range tests {
		_, err := load(t, test.commandLine, texts{"config.yaml": test.file}, nil)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q with file %q: error = %v, want %q", test.commandLine, test.file, err, test.want)
		}
	}
}

func TestAnnotationsShowMergedFlagsWithoutSecrets(t *testing.T) {
	cfg, err := load(t, "server --disable traefik -t second", texts{"config.yaml": "token: first\nnode-label: [zone=a]"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	annotations, err := configAnnotations(cfg.args, []string{"K3S_TOKEN=third", "K3S_NODE_NAME=n", "HOME=/root"})
	if err != nil {
		t.Fatal(err)
	}
	got := []string{annotations["k3s.io/node-args"], annotations["k3s.io/node-env"]}
	want := []string{
		`["server","--token","********","--node-label","zone=a","--disable","traefik","-t","********"]`,
		`{"K3S_NODE_NAME":"n","K3S_TOKEN":"********"}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
