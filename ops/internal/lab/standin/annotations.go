//go:build lab

package main

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

const hidden = "********"

// configAnnotations records on the Node what this start was given, without the secrets.
func configAnnotations(args, environ []string) (map[string]string, error) {
	var words []string
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "--") {
			words = append(words, name, value)
		} else {
			words = append(words, arg)
		}
	}
	for i := 1; i < len(words); i++ {
		if slices.Contains(secretNames, words[i-1]) {
			words[i] = hidden
		}
	}
	variables := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(secretNames, name) {
			value = hidden
		}
		if strings.HasPrefix(name, "K3S_") {
			variables[name] = value
		}
	}
	argsJSON, argsErr := json.Marshal(words)
	envJSON, envErr := json.Marshal(variables)
	sum := sha256.Sum256(slices.Concat(argsJSON, envJSON))
	return map[string]string{
		"k3s.io/node-args":        string(argsJSON),
		"k3s.io/node-env":         string(envJSON),
		"k3s.io/node-config-hash": base32.StdEncoding.EncodeToString(sum[:]),
	}, errors.Join(argsErr, envErr)
}
