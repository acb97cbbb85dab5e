package inventory_test

import (
	"reflect"
	"sync"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

func TestScalars(t *testing.T) {
	for written, want := range map[string]struct {
		text  string
		typed any
	}{
		"1.30": {"1.30", 1.3}, "0644": {"0644", 420}, `"0644"`: {"0644", "0644"}, "22:22": {"22:22", 1342},
		"yes": {"true", true}, "Off": {"false", false}, `"yes"`: {"yes", "yes"}, "y": {"y", "y"}, "1e3": {"1e3", "1e3"},
		"~": {"", nil}, `""`: {"", ""}, "!!str 1.30": {"1.30", "1.30"}, `!unsafe "{{ a }}"`: {"{{ a }}", "{{ a }}"},
	} {
		value := withVars(t, "v: "+written).Var("v")
		typed, err := value.Any()
		if got := text(t, value); err != nil || got != want.text || typed != want.typed {
			t.Errorf("%s = %q and %#v, %v; want %v", written, got, typed, err, want)
		}
	}
	const digits = "123456789012345678901234567890"
	if got := text(t, withVars(t, "token: "+digits).Var("token")); got != digits {
		t.Errorf("a long token of digits = %q", got)
	}
}

func TestBoolAndInt(t *testing.T) {
	for written, want := range map[string]bool{"yes": true, `"True"`: true, `"on"`: true, "1": true, `"no"`: false, "0": false, "": false} {
		if got, err := withVars(t, "v: "+written).Var("v").Bool(); err != nil || got != want {
			t.Errorf("Bool of %s = %v, %v", written, got, err)
		}
	}
	for written, want := range map[string]int{"22": 22, `"22"`: 22, "0644": 420, `"0644"`: 644, "3.0": 3, `"3.0"`: 3, "-1": -1, "": 0} {
		if got, err := withVars(t, "v: "+written).Var("v").Int(); err != nil || got != want {
			t.Errorf("Int of %s = %v, %v", written, got, err)
		}
	}
	for _, written := range []string{"SECRET", "1.5", "[1]", "99999999999999999999"} {
		value := withVars(t, "v: "+written).Var("v")
		_, err := value.Bool()
		wantError(t, err, "all.yml:1: v: ")
		_, err = value.Int()
		wantError(t, err, "all.yml:1: v: ")
	}
}

func TestFirstDefinedName(t *testing.T) {
	got := withVars(t, "blank:\ntoken: t").Var("missing", "blank", "token")
	if got.Name() != "token" || got.Position().String() != "group_vars/all.yml:2" {
		t.Errorf("got %s at %s", got.Name(), got.Position())
	}
}

func TestZeroValueIsUndefined(t *testing.T) {
	var value inventory.Value
	list, listErr := value.List()
	entries, mapErr := value.Map()
	if value.Defined() || value.Get("a").Defined() || list != nil || entries != nil || listErr != nil || mapErr != nil || value.CheckKeys() != nil {
		t.Errorf("the zero Value gives %v, %v, %v, %v", list, listErr, entries, mapErr)
	}
}

const nested = `base: &base {mode: "0600", debug: no}
k3s_config:
  <<: *base
  debug: yes
  node-label:
    - a
    - b
`

func TestListsAndMappings(t *testing.T) {
	config := withVars(t, nested).Var("k3s_config")
	got, err := config.Any()
	if want := map[string]any{"mode": "0600", "debug": true, "node-label": []any{"a", "b"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Any = %v, %v", got, err)
	}
	entries, err := config.Map()
	if err != nil || len(entries) != 3 || entries[0].Key != "mode" || entries[2].Key != "node-label" {
		t.Errorf("Map = %v, %v", entries, err)
	}
	labels, err := config.Get("node-label").List()
	if err != nil || len(labels) != 2 {
		t.Fatalf("List = %v, %v", labels, err)
	}
	if got, want := labels[1].Errorf("add a value", "lacks %s", "=").Error(), "group_vars/all.yml:7: k3s_config.node-label[1]: lacks =; add a value"; got != want {
		t.Errorf("Errorf = %q, want %q", got, want)
	}
	if absent := config.Get("absent"); absent.Defined() || absent.Position().Line != 2 {
		t.Errorf("an absent key is defined, or at %s", absent.Position())
	}
	if err := config.CheckKeys("mode", "debug", "node-label"); err != nil {
		t.Error(err)
	}
	wantError(t, config.CheckKeys("mode", "debug", "node-labels"), "all.yml:5: k3s_config.node-label: unknown key", `did you mean "node-labels"?`)
	wantError(t, withVars(t, "v: {token:SECRET}").Var("v").CheckKeys("token"), "unknown key")
	_, err = config.List()
	wantError(t, err, "is a mapping, not a list")
	_, err = labels[0].Get("key").Text()
	wantError(t, err, "not a mapping")
}

func TestBrokenValuesFailOnlyWhenRead(t *testing.T) {
	for written, want := range map[string]string{
		`"{{ gone }}"`:                      "gone, which is undefined",
		`"{% if %}SECRET"`:                  "cannot be evaluated",
		`{a: [ok, "SECRET {{ b }}"]}`:       "v.a[1]: is a template",
		"!vault |\n  $ANSIBLE_VAULT;SECRET": "Ansible Vault",
		`"ENC[AES256_GCM,data:SECRET]"`:     "SOPS",
		"!SECRET x":                         "tag",
	} {
		got := withVars(t, "fine: ok\nv: "+written)
		if text(t, got.Var("fine")) != "ok" || !got.Var("v").Defined() {
			t.Errorf("%s disturbs its neighbour, or is undefined", written)
		}
		_, err := got.Var("v").Any()
		wantError(t, err, "group_vars/all.yml:2: v", want)
	}
	inside := withVars(t, `v: "{{ settings }}"`).Var("v").Get("key")
	if _, err := inside.Text(); err == nil || !inside.Defined() {
		t.Errorf("a key of a template passes for absent: %v", err)
	}
	if got := text(t, withVars(t, `v: !unsafe {a: "{{ b }}"}`).Var("v").Get("a")); got != "{{ b }}" {
		t.Errorf("inside !unsafe = %q", got)
	}
}

func TestEncryptedNeighboursAreNotMissed(t *testing.T) {
	dir := files{
		"hosts.yml":               oneServer,
		"group_vars/all.sops.yml": "token: ENC[AES256_GCM,data:SECRET]",
		"host_vars/s1.json":       `{"word": {"__ansible_vault": "SECRET"}}`,
	}.write(t)
	for name, want := range map[string]string{"token": "SOPS", "word": "Ansible Vault"} {
		_, err := cluster(t, inventory.Options{Dir: dir}, "").Var(name).Text()
		wantError(t, err, want)
	}
}

func TestConcurrentReads(t *testing.T) {
	shared := withVars(t, nested)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for range 50 {
				nodes, err := shared.Match("s*")
				if err != nil {
					t.Error(err)
					return
				}
				if debug, err := nodes[0].Var("k3s_config").Get("debug").Bool(); err != nil || !debug {
					t.Errorf("debug = %v, %v", debug, err)
				}
			}
		})
	}
	readers.Wait()
}
