package inventory_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

// sample is a directory whose answers were recorded from real Ansible.
type sample struct {
	dir          string
	Inventory    string            `json:"inventory"`
	PlaybookDir  string            `json:"playbook_dir"`
	PasswordFile string            `json:"vault_password_file"`
	Env          map[string]string `json:"env"`
	Secrets      []string          `json:"secrets"`
	AnyOrder     bool              `json:"any_order"`
	MustName     string            `json:"must_name"`
}

func eachSample(t *testing.T, pattern string, check func(*testing.T, sample)) {
	paths, err := filepath.Glob(filepath.Join("../testdata/inventories", pattern, "case.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples match %s: %v", pattern, err)
	}
	for _, path := range paths {
		s := sample{dir: filepath.Dir(path)}
		s.answers(t, "case.json", &s)
		t.Run(filepath.Base(s.dir), func(t *testing.T) {
			for name, value := range s.Env {
				t.Setenv(name, value)
			}
			check(t, s)
		})
	}
}

// answers leaves target alone if the sample has no such file.
func (s sample) answers(t *testing.T, name string, target any) {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err == nil {
		err = decode(raw, target)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// decode keeps numbers as they are spelled, so that no digit is lost.
func decode(raw []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(target)
}

func (s sample) options() inventory.Options {
	return inventory.Options{Dir: s.dir, Sources: strings.Fields(s.Inventory), PlaybookDir: s.PlaybookDir, VaultPasswordFile: s.PasswordFile}
}

// listed is the output of ansible-inventory --list.
type listed map[string]struct {
	Hosts, Children []string
	Hostvars        map[string]map[string]any
}

// sorted makes groups sets, which is all that Ansible keeps from run to run.
func (l listed) sorted() listed {
	for _, group := range l {
		slices.Sort(group.Hosts)
		slices.Sort(group.Children)
	}
	return l
}

func read(t testing.TB, options inventory.Options) *inventory.Listing {
	t.Helper()
	listing, err := inventory.Read(options)
	if err != nil {
		t.Fatal(err)
	}
	return listing
}

func list(t *testing.T, listing *inventory.Listing) listed {
	t.Helper()
	var output bytes.Buffer
	var got listed
	if err := errors.Join(listing.WriteJSON(&output), decode(output.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	return got.sorted()
}

func TestSamplesAgreeWithAnsible(t *testing.T) {
	eachSample(t, "*", func(t *testing.T, s sample) {
		listing := read(t, s.options())
		var want listed
		s.answers(t, "list.json", &want)
		if got := list(t, listing); !reflect.DeepEqual(got, want.sorted()) {
			t.Errorf("listing:\n got %s\nwant %s", asJSON(t, got), asJSON(t, want))
		}
		s.checkLimits(t, listing)
		s.checkResolved(t, listing)
	})
}

func TestAnsiblesListingIsASource(t *testing.T) {
	eachSample(t, "*", func(t *testing.T, s sample) {
		raw, err := os.ReadFile(filepath.Join(s.dir, "list.json"))
		if err != nil {
			t.Fatal(err)
		}
		var want listed
		s.answers(t, "list.json", &want)
		if got := list(t, read(t, inventory.Options{Dir: files{"hosts.json": string(raw)}.write(t)})); !reflect.DeepEqual(got, want.sorted()) {
			t.Errorf("listing:\n got %s\nwant %s", asJSON(t, got), asJSON(t, want))
		}
	})
}

func (s sample) checkLimits(t *testing.T, listing *inventory.Listing) {
	var limits map[string][]string
	s.answers(t, "limits.json", &limits)
	for pattern, want := range limits {
		got, err := listing.Hosts(pattern)
		if s.AnyOrder {
			slices.Sort(got)
			slices.Sort(want)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("limit %q = %v, %v; want %v", pattern, got, err, want)
		}
	}
}

func (s sample) checkResolved(t *testing.T, listing *inventory.Listing) {
	var resolved map[string]map[string]any
	s.answers(t, "resolved.json", &resolved)
	for host, vars := range resolved {
		shown, err := listing.Host(host, true)
		masked, maskedErr := listing.Host(host, false)
		if err := errors.Join(err, maskedErr); err != nil {
			t.Fatal(err)
		}
		for name, want := range vars {
			if got, found := shown[name]; !found || asJSON(t, got) != asJSON(t, goNumbers(want)) {
				why, _ := listing.Explain(host, name, true)
				t.Errorf("%s of %s = %s, want %s %s", name, host, asJSON(t, got), asJSON(t, want), why.Error)
			}
		}
		for _, secret := range s.Secrets {
			if strings.Contains(asJSON(t, masked), secret) {
				t.Errorf("the variables of %s show %s", host, secret)
			}
		}
	}
}

// goNumbers spells a Python decimal, such as 1.0, as Go does.
func goNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if decimal, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".e") {
			return decimal
		}
	case []any:
		for i, item := range value {
			value[i] = goNumbers(item)
		}
	}
	return value
}

func TestBrokenSamplesNameTheFile(t *testing.T) {
	eachSample(t, "broken/*", func(t *testing.T, s sample) {
		_, err := inventory.Read(s.options())
		wantError(t, err, s.MustName+":")
	})
}
