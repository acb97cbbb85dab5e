package inventory_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

func TestConfigGivesTheWeakestConnectionVariables(t *testing.T) {
	t.Setenv("ANSIBLE_REMOTE_PORT", "2201")
	dir := files{
		"ansible/ansible.cfg": "[defaults]\ninventory = a.ini,\n  b.ini\nREMOTE_USER = 'ops'\nremote_port = 1\nprivate_key_file = keys/id\n" +
			"[ssh_connection]\nssh_args = -o ProxyJump=jump ; why\n",
		"ansible/a.ini":              "[server]\ns1\n",
		"ansible/b.ini":              "[agent]\na1 ansible_ssh_user=own\n",
		"ansible/group_vars/all.yml": "seen: '{{ ansible_user }} {{ hostvars.s1.ansible_user | default(0) }}'",
	}.write(t)
	nodes := cluster(t, inventory.Options{Dir: dir}, "").Nodes
	for name, want := range map[string]string{
		"ansible_user": `"ops"`, "ansible_port": "2201", "ansible_ssh_args": `"-o ProxyJump=jump"`, "seen": `"ops 0"`,
		"ansible_ssh_private_key_file": fmt.Sprintf("%q", filepath.Join(dir, "ansible/keys/id")),
	} {
		wantValue(t, nodes[0].Var(name), want)
	}
	wantValue(t, nodes[1].Var("ansible_user", "ansible_ssh_user"), `"own"`)
}

func TestWhichConfigAndInventoryWin(t *testing.T) {
	dir := files{"hosts": "[server]\nfound", "a": "[server]\na", "b": "[server]\nb", "c": "[server]\nc", "d": "[server]\nd",
		"ansible.cfg": "[defaults]\ninventory=a", "other/x.cfg": "[defaults]\ninventory=../b"}.write(t)
	want := func(host string, sources ...string) {
		t.Helper()
		if got := cluster(t, inventory.Options{Dir: dir, Sources: sources}, "").Nodes[0].Name; got != host {
			t.Errorf("read %s, want %s", got, host)
		}
	}
	want("a")
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	want("found")
	if problems := load(t, inventory.Options{Dir: dir}).Lint(); len(problems) != 1 || problems[0].ID != "config-ignored" {
		t.Errorf("problems = %v", problems)
	}
	t.Setenv("ANSIBLE_CONFIG", "other/x.cfg")
	want("b")
	t.Setenv("ANSIBLE_INVENTORY", "c")
	want("c")
	want("d", "d")
}

func TestBrokenConfigs(t *testing.T) {
	for content, want := range map[string]string{
		"inventory = SECRET":                      "ansible.cfg:1: a line comes before",
		"[defaults]\nSECRET":                      "ansible.cfg:2: the line is neither",
		"[defaults]\na = 1\nA = SECRET":           "ansible.cfg:3: this setting is also on line 2",
		"[defaults]\ninventory = gone":            "ansible.cfg:2: the inventory gone does not exist",
		"[defaults]\ninventory = hosts.yml # why": "# is part of the value",
		"[defaults]\nhash_behaviour = SECRET":     "ansible.cfg:2: hash_behaviour",
	} {
		_, err := inventory.Load(inventory.Options{Dir: files{"hosts.yml": oneServer, "ansible.cfg": content}.write(t)})
		wantError(t, err, want)
	}
}

func TestHostListsAndPipes(t *testing.T) {
	dir := files{"group_vars/all.yml": "a: 1"}.write(t)
	hosts, err := read(t, inventory.Options{Dir: dir, Sources: []string{"h1:2222, h2,"}}).Hosts("ungrouped")
	if err != nil || !slices.Equal(hosts, []string{"h1", "h2"}) {
		t.Errorf("hosts = %v, %v", hosts, err)
	}
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_, err = input.WriteString(`{"_meta": {"hostvars": {"s1": {"b": "{{ a }}"}}}, "server": {"hosts": ["s1"]}}`)
	fleet := func() *inventory.Fleet {
		if err := errors.Join(err, input.Close()); err != nil {
			t.Fatal(err)
		}
		return load(t, inventory.Options{Dir: dir, Sources: []string{fmt.Sprint("/dev/fd/", output.Fd())}})
	}()
	if err := output.Close(); err != nil || describe(fleet) != "project: S:s1" || fleet.Changed() {
		t.Fatalf("fleet = %s, %v", describe(fleet), err)
	}
	wantValue(t, fleet.Clusters[0].Var("b"), "1")
}

func TestAFlatClusterGroupImpliesItsServer(t *testing.T) {
	for content, want := range map[string]string{
		"[k3s_cluster]\nk0\nk1\n[nas]\nn\n":                                "project: S:k0 k1",
		"[k3s_cluster]\nk0\nk1 k3s_control_node=true\n":                    "project: S:k1 k0",
		"[k3s_nodes]\nk0\nk1\n[all:vars]\nk3s_release_version=stable\n":    "project: S:k0 k1",
		"[k3s_nodes]\nk0\nk1\n":                                            "project: broken",
		"[k3s_cluster]\nk0 k3s_control_node=false\nk1\n":                   "project: broken",
		"[k3s_cluster]\nk0\nk1\n[all:vars]\nk3s_build_cluster=false\n":     "project: broken",
		"[k3s_cluster]\nk0\nk1\n[mastr]\nk1\n":                             "project: broken",
		"[brains]\nk0\n[hands]\nk1\n[k3s_cluster:children]\nhands\nbrains": "project: broken",
	} {
		if got := describe(load(t, inventory.Options{Dir: files{"hosts": content}.write(t)})); got != want {
			t.Errorf("%q gives %s, want %s", content, got, want)
		}
	}
}

func TestChanged(t *testing.T) {
	for name, want := range map[string]bool{
		"inventory/dev/hosts": true, "inventory/broken/hosts.yml": true, "inventory/new/hosts": true, "inventory/dev/more.yml": true,
		"group_vars/all/a.yml": true, "group_vars/all/b.yml": true, "group_vars/server.yml": true, "host_vars/s1.yml": true, "ansible.cfg": true, "key": true,
		"group_vars/all/.a.yml.swp": false, "README.md": false,
	} {
		dir := files{"inventory/dev/hosts": "[server]\ns1\n", "inventory/broken/hosts.yml": "a: b: c", "key": "k",
			"group_vars/all/a.yml": `a: "{{ lookup('file', 'key') }}"`}.write(t)
		fleet := load(t, inventory.Options{Dir: dir})
		if wantValue(t, fleet.Clusters[1].Var("a"), `"k"`); fleet.Changed() {
			t.Fatal("changed before anything was written")
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("# edited\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		if fleet.Changed() != want {
			t.Errorf("after writing %s, Changed() = %v", name, !want)
		}
	}
}
