package ops

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/docs"
	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/report"
)

type schemaEntry struct {
	Description string
	Properties  map[string]schemaEntry
	Items       *schemaEntry
}

func lintOf(t *testing.T, dir string) []report.Finding {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	s, err := Open(Options{Inventory: inventory.Options{Dir: dir}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	return s.Lint()
}

// decoderKeys has lint say which keys a mapping takes, by giving it one that is like none of them.
func decoderKeys(t *testing.T, variable string, inList bool) []string {
	t.Helper()
	value, hosts := "{zzzzzzzzzzzz: 1}", "masters: {hosts: {one: }}"
	if inList {
		value = "[" + value + "]"
	}
	if variable == "kubeconfig" {
		hosts = ""
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "hosts.yaml"), []byte("all: {vars: {"+variable+": "+value+"}}\n"+hosts), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, found := range lintOf(t, dir) {
		if _, keys, listed := strings.Cut(found.Fix, "use one of "); listed {
			return strings.Split(keys, ", ")
		}
	}
	return nil
}

func TestSchemaNamesWhatTheDecodersKnow(t *testing.T) {
	var schema struct {
		Definitions struct{ Variables schemaEntry }
	}
	if err := json.Unmarshal([]byte(docs.Schema), &schema); err != nil {
		t.Fatal(err)
	}
	compare := func(what string, entry schemaEntry, known []string) {
		for _, name := range known {
			if entry.Properties[name].Description == "" {
				t.Errorf("%s: the schema does not describe %s", what, name)
			}
		}
		for name := range entry.Properties {
			if !slices.Contains(known, name) {
				t.Errorf("%s: no decoder knows %s", what, name)
			}
		}
	}
	// Lint leaves kubeconfig out, as it does not count on a host.
	compare("variables", schema.Definitions.Variables, append(hostVariables(), "kubeconfig"))
	for name, entry := range schema.Definitions.Variables.Properties {
		switch {
		case name == "registries_config_yaml": // a role's name for k3s_registries, which the schema leaves unchecked
		case entry.Items != nil:
			compare(name, *entry.Items, decoderKeys(t, name, true))
		default:
			compare(name, entry, decoderKeys(t, name, false))
		}
	}
}

// schemaCheck reads YAML as an editor does, to which a !vault value is text.
func schemaCheck(t *testing.T) func(text []byte) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../docs/k3deck.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) error {
		var document any
		if err := yaml.Unmarshal(text, &document); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(document)
	}
}

func TestSchemaJudgesValues(t *testing.T) {
	check := schemaCheck(t)
	for text, valid := range map[string]bool{
		"ansible_user: me\nmine: {hosts: [a], any: 1}":                true,
		"awx: '{{ shared_awx }}'\nnode_keep_swap: yes\nflux:":         true,
		"helm_releases: [{name: a, wait: '{{ x }}', timeout: 1m30s}]": true,
		"node_keep_swap: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00": true,
		"kubeconfig: prod.yaml\nk3s_config: 'disable: [traefik]'":     true,
		"awx: {host_name: a}":                     false,
		"flux: yes please":                        false,
		"node_keep_swap: maybe":                   false,
		"cilium_timeout: soon":                    false,
		"helm_releases: [{chart: a}]":             false,
		"helm_releases: [{name: a, state: gone}]": false,
		"all: {children: {masters: {hosts: {one: {node_modules: nfs}}}}}":    false,
		"all: {children: {masters: {vars: {cilium_l2: {pool: 192.0.2.1}}}}}": false,
	} {
		if err := check([]byte(text)); (err == nil) != valid {
			t.Errorf("%q: valid should be %v, got %v", text, valid, err)
		}
	}
}

func TestExamplesFitTheSchema(t *testing.T) {
	check := schemaCheck(t)
	for _, root := range []string{"../docs/examples", "demo/inventory", "demo/group_vars"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".yaml" {
				return err
			}
			text, err := os.ReadFile(path)
			if fault := check(text); fault != nil {
				t.Errorf("%s: %v", path, fault)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestExamplesLintClean(t *testing.T) {
	examples, err := os.ReadDir("../docs/examples")
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range examples {
		if !example.IsDir() {
			continue
		}
		for _, found := range lintOf(t, filepath.Join("../docs/examples", example.Name())) {
			t.Errorf("%s: %+v", example.Name(), found)
		}
	}
}
