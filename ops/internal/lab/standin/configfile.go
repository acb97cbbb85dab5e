//go:build lab

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// mergedFiles keeps keys in the order in which they first appeared.
type mergedFiles struct {
	keys   []string
	values map[string][]string
}

// fileFlags turns the configuration file and its drop-ins into flags.
func fileFlags(command, path string) ([]string, error) {
	paths, err := configPaths(path)
	if err != nil {
		return nil, err
	}
	merged := mergedFiles{values: map[string][]string{}}
	for _, path := range paths {
		if err := merged.add(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}

	known := flagsOf(command)
	var flags []string
	for _, key := range merged.keys {
		name, prefix := key, "--"
		if long, ok := shortFlags[key]; ok {
			name, prefix = long, "-"
		}
		if _, ok := known[name]; !ok {
			logf("warning", "Unknown flag %s%s found in config.yaml, skipping", prefix, key)
			continue
		}
		for _, value := range merged.values[key] {
			flags = append(flags, prefix+key+"="+value)
		}
	}
	return flags, nil
}

// configPaths returns the main file, then its drop-ins sorted by name.
func configPaths(main string) ([]string, error) {
	entries, err := os.ReadDir(main + ".d")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := []string{main}
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if !entry.IsDir() && (extension == ".yaml" || extension == ".yml") {
			paths = append(paths, filepath.Join(main+".d", entry.Name()))
		}
	}
	return paths, nil
}

// add merges one file: "key" replaces what was gathered and "key+" appends to it.
func (m *mergedFiles) add(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return err
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return errors.New("the file is not a mapping of flags to values")
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		key, appends := strings.CutSuffix(pair[0].Value, "+")
		values, err := flagValues(pair[1])
		if err != nil {
			return err
		}
		if !slices.Contains(m.keys, key) {
			m.keys = append(m.keys, key)
		}
		if !appends {
			m.values[key] = nil
		}
		m.values[key] = append(m.values[key], values...)
	}
	return nil
}

// flagValues decodes before it prints, as k3s does, so an unquoted 0644 becomes 420.
func flagValues(node *yaml.Node) ([]string, error) {
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	if decoded == nil {
		return []string{""}, nil
	}
	items, ok := decoded.([]any)
	if !ok {
		items = []any{decoded}
	}
	var values []string
	for _, item := range items {
		values = append(values, fmt.Sprint(item))
	}
	return values, nil
}
