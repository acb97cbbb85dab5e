package ansible

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// sample is a directory whose answers were recorded from real Ansible.
type sample struct {
	dir         string
	Inventory   string `json:"inventory"`
	PlaybookDir string `json:"playbook_dir"`
	AnyOrder    bool   `json:"any_order"`
	MustName    string `json:"must_name"`
}

func eachSample(t *testing.T, pattern string, check func(*testing.T, sample)) {
	root, err := filepath.Abs("../../../testdata/inventories")
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob(filepath.Join(root, pattern, "case.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples match %s: %v", pattern, err)
	}
	for _, path := range paths {
		s := sample{dir: filepath.Dir(path)}
		s.read(t, "case.json", &s)
		t.Run(filepath.Base(s.dir), func(t *testing.T) { check(t, s) })
	}
}

// read leaves target alone if the sample has no such file.
func (s sample) read(t *testing.T, name string, target any) {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err == nil {
		err = json.Unmarshal(raw, target)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s sample) load() (*Inventory, error) {
	source := filepath.Join(s.dir, s.Inventory)
	beside := source
	if filepath.Ext(source) != "" {
		beside = filepath.Dir(source)
	}
	inv, err := Load(Request{
		WorkDir:  s.dir,
		Sources:  []string{source},
		VarsDirs: []VarsDir{{Path: beside}, {Path: filepath.Join(s.dir, s.PlaybookDir)}},
	})
	if err != nil {
		return nil, err
	}
	for _, host := range inv.Hosts {
		err = errors.Join(err, host.Scope.Err())
	}
	return inv, err
}

func TestSamplesAgreeWithAnsible(t *testing.T) {
	eachSample(t, "*", func(t *testing.T, s sample) {
		inv, err := s.load()
		if err != nil {
			t.Fatal(err)
		}
		var listing map[string]struct {
			Hosts, Children []string
			Hostvars        map[string]map[string]any
		}
		s.read(t, "list.json", &listing)
		for name := range listing {
			if name != "_meta" && inv.groups[name] == nil {
				t.Errorf("group %s is missing", name)
			}
		}
		for _, group := range inv.Groups {
			var children []string
			for _, child := range group.Children {
				children = append(children, child.Name)
			}
			sameSet(t, "children of "+group.Name, children, listing[group.Name].Children)
			if group != inv.All {
				sameSet(t, "hosts of "+group.Name, hostNames(group.hosts), listing[group.Name].Hosts)
			}
		}
		for _, host := range inv.Hosts {
			got, want := listedVars(t, host), listing["_meta"].Hostvars[host.Name]
			if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
				t.Errorf("variables of %s:\n got %v\nwant %v", host.Name, got, want)
			}
		}
		s.checkLimits(t, inv)
		s.checkResolved(t, inv)
	})
}

func (s sample) checkLimits(t *testing.T, inv *Inventory) {
	var limits map[string][]string
	s.read(t, "limits.json", &limits)
	for pattern, want := range limits {
		hosts, err := inv.Limit(s.dir, pattern)
		if err != nil {
			t.Errorf("limit %q: %v", pattern, err)
		}
		if got := hostNames(hosts); s.AnyOrder {
			sameSet(t, "limit "+pattern, got, want)
		} else if !slices.Equal(got, want) {
			t.Errorf("limit %q = %v, want %v", pattern, got, want)
		}
	}
}

// checkResolved demands Ansible's value or a refusal, never another value.
func (s sample) checkResolved(t *testing.T, inv *Inventory) {
	var resolved map[string]map[string]any
	s.read(t, "resolved.json", &resolved)
	for host, vars := range resolved {
		for name, want := range vars {
			definitions := inv.hosts[host].Scope.Definitions(name)
			if len(definitions) == 0 {
				t.Errorf("%s lacks %s", host, name)
				continue
			}
			refused := false
			got := plain(t, definitions[0].Data, func(d Data) any {
				_, err := d.Evaluate()
				refused = refused || err != nil
				return nil
			})
			if !refused && !reflect.DeepEqual(got, want) {
				t.Errorf("%s of %s = %#v, want %#v", name, host, got, want)
			}
		}
	}
}

func TestBrokenSamplesNameTheFile(t *testing.T) {
	eachSample(t, "broken/*", func(t *testing.T, s sample) {
		if _, err := s.load(); err == nil || !strings.Contains(err.Error(), s.MustName+":") {
			t.Errorf("error = %v, want one that names %s", err, s.MustName)
		}
	})
}

func listedVars(t *testing.T, host *Host) map[string]any {
	wrapTagged := func(d Data) any {
		if tag := d.tag(); tag == vaultTag || tag == unsafeTag {
			return map[string]any{"__ansible_" + tag[1:]: d.Literal()}
		}
		return nil
	}
	vars := map[string]any{}
	for _, layer := range host.Scope.layers {
		for name := range layer.vars {
			vars[name] = plain(t, host.Scope.Definitions(name)[0].Data, wrapTagged)
		}
	}
	return vars
}

// plain returns d as encoding/json would decode it. visit may replace any part.
func plain(t *testing.T, d Data, visit func(Data) any) any {
	if replaced := visit(d); replaced != nil {
		return replaced
	}
	switch {
	case d.IsList():
		list := []any{}
		for _, item := range d.Items() {
			list = append(list, plain(t, item, visit))
		}
		return list
	case d.IsMap():
		mapping := map[string]any{}
		for _, entry := range d.Entries() {
			mapping[entry.Key] = plain(t, entry.Value, visit)
		}
		return mapping
	}
	scalar, err := d.Scalar()
	if err != nil {
		t.Error(err)
	}
	if number, ok := scalar.(int); ok {
		return float64(number)
	}
	return scalar
}

func hostNames(hosts []*Host) []string {
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names
}

func sameSet(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
