package inventory_test

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

const oneServer = "server:\n  hosts:\n    s1:\n"

// TestMain keeps the user's own Ansible settings out of the tests.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Fatal(err)
	}
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "ANSIBLE_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	if err := errors.Join(err, os.Setenv("HOME", home)); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(home); err != nil {
		log.Fatal(err)
	}
}

// files maps a path to its content.
type files map[string]string

// write returns a new folder named project that holds the files.
func (f files) write(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "project")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range f {
		path := filepath.Join(dir, name)
		mode := os.FileMode(0o600)
		if strings.HasPrefix(content, "#!") {
			mode = 0o700
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t testing.TB, options inventory.Options) *inventory.Fleet {
	t.Helper()
	fleet, err := inventory.Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

func cluster(t testing.TB, options inventory.Options, name string) *inventory.Cluster {
	t.Helper()
	found, err := load(t, options).Cluster(name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// withVars returns a cluster whose group_vars/all.yml holds text.
func withVars(t testing.TB, text string) *inventory.Cluster {
	t.Helper()
	return cluster(t, inventory.Options{Dir: files{"hosts.yml": oneServer, "group_vars/all.yml": text}.write(t)}, "")
}

func text(t testing.TB, value inventory.Value) string {
	t.Helper()
	got, err := value.Text()
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

// wantValue compares a value with JSON, whose keys must be sorted.
func wantValue(t testing.TB, value inventory.Value, want string) {
	t.Helper()
	got, err := value.Any()
	if err != nil || asJSON(t, got) != want {
		t.Errorf("%s = %s, %v; want %s", value.Name(), asJSON(t, got), err, want)
	}
}

// describe writes a fleet as "dev: S:s1 a1 | test: broken", where S: marks a server.
func describe(fleet *inventory.Fleet) string {
	var clusters []string
	for _, cluster := range fleet.Clusters {
		words := []string{cluster.Name + ":"}
		switch {
		case cluster.Err != nil:
			words = append(words, "broken")
		case cluster.Kind != inventory.KindK3s:
			words = append(words, string(cluster.Kind))
		default:
			words = append(words, describeNodes(cluster.Nodes))
		}
		clusters = append(clusters, strings.Join(words, " "))
	}
	return strings.Join(clusters, " | ")
}

func describeNodes(nodes []*inventory.Node) string {
	var names []string
	for _, node := range nodes {
		if node.Role == inventory.RoleServer {
			names = append(names, "S:"+node.Name)
		} else {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, " ")
}

// wantError checks for an *Error that holds each part, offers a fix and keeps the word SECRET to itself.
func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	fault, ok := errors.AsType[*inventory.Error](err)
	if !ok {
		t.Errorf("error = %v, want an *inventory.Error with %q", err, parts)
		return
	}
	if fault.Fix == "" || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("error %q has no fix, or quotes a value", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}
