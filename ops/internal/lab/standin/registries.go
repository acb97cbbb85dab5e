//go:build lab

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// registriesFile is the part of k3s's registries.yaml that has an effect here.
type registriesFile struct {
	Mirrors map[string]struct {
		Endpoint []string
	}
	Configs map[string]struct {
		Auth *struct{ Username, Password string }
		TLS  *struct {
			CAFile             string `yaml:"ca_file"`
			InsecureSkipVerify bool   `yaml:"insecure_skip_verify"`
		}
	}
}

// registrySections turns registries.yaml into sections of containerd's configuration.
func registrySections(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	var file registriesFile
	if err := yaml.Unmarshal(data, &file); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	var toml []byte
	for _, host := range slices.Sorted(maps.Keys(file.Mirrors)) {
		var quoted []string
		for _, endpoint := range file.Mirrors[host].Endpoint {
			quoted = append(quoted, fmt.Sprintf("%q", endpoint))
		}
		toml = fmt.Appendf(toml, "[%s.registry.mirrors.%q]\n  endpoint = [%s]\n", criSection, host, strings.Join(quoted, ", "))
	}
	for _, host := range slices.Sorted(maps.Keys(file.Configs)) {
		if auth := file.Configs[host].Auth; auth != nil {
			toml = fmt.Appendf(toml, "[%s.registry.configs.%q.auth]\n  username = %q\n  password = %q\n",
				criSection, host, auth.Username, auth.Password)
		}
		if tls := file.Configs[host].TLS; tls != nil {
			toml = fmt.Appendf(toml, "[%s.registry.configs.%q.tls]\n  ca_file = %q\n  insecure_skip_verify = %t\n",
				criSection, host, tls.CAFile, tls.InsecureSkipVerify)
		}
	}
	return string(toml), nil
}
