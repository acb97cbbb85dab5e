package kube

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestKubeconfigsAsPeopleSaveThem(t *testing.T) {
	const clean, server = `apiVersion: v1
kind: Config
current-context: prod
clusters: [{name: prod, cluster: {server: "https://127.0.0.1:6443"}}]
contexts: [{name: prod, context: {cluster: prod, user: ops}}]
users:
- name: ops
  user: {token: sesame}
`, "https://127.0.0.1:6443"
	with := func(old, changed string) string { return strings.ReplaceAll(clean, old, changed) }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	file := filepath.Join(t.TempDir(), "config")
	for text, want := range map[string]string{
		clean:                         server,
		wide:                          server,
		"\ufeff" + with("\n", "\r\n"): server,
		"":                            "has no contexts",
		"```\n" + clean + "```\n":     "cannot start any token",
		base64.StdEncoding.EncodeToString([]byte(clean)):       "decode it first",
		with("  user", "\tuser"):                               "line 8",
		with("Config", "config"):                               "kind: Config",
		with("token: sesame", "client-key-data: sesame"):       "base64",
		with("{token: sesame}", "sesame"):                      "not those of one",
		with("sesame", "REDACTED"):                             "--raw",
		with("token: sesame", "client-key-data: DATA+OMITTED"): "--raw",
		with("cluster: prod", "cluster: old"):                  `the cluster "old"`,
		with("user: ops", "user: old"):                         `the user "old"`,
		with("contexts: [", "contexts: [{name: dev}, "):        "several contexts; name one of dev, prod", // never the current one
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		login, err := LoadLogin(file, "", false)
		if err == nil && (login.Server() != want || login.Secrets()[0] != "sesame") {
			t.Errorf("%q: got %s with %q, want %q", text, login.Server(), login.Secrets(), want)
		} else if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame")) {
			t.Errorf("%q: got %q, want %q and no secret", text, err, want)
		}
	}
}
