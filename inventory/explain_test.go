package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

func TestExplain(t *testing.T) {
	fleet := load(t, inventory.Options{ExtraVars: []string{"ansible_user=u{{ n }}"}, Dir: files{
		"ansible.cfg":          "[defaults]\nremote_user = cfg",
		"inventory/dev/hosts":  "[server]\ns1 ansible_user=own n=1\ntwice\n",
		"inventory/test/hosts": "[server]\ntwice\n",
		"group_vars/dev.yml":   "bad: '{{ gone }}'\nansible_user: dev",
	}.write(t)})
	node, err := fleet.Node("s1")
	if err != nil {
		t.Fatal(err)
	}
	got, err := node.Explain("ansible_user", false)
	const want = "{ansible_user u1  [{-e 0 -e u{{ n }} false} {inventory/dev/hosts 2 host s1 own false} " +
		"{group_vars/dev.yml 2 group dev dev true} {ansible.cfg 2 ansible.cfg cfg false}]}"
	if err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
	if all := node.Variables(false); len(all) != 3 || all[1].Value != nil || !strings.Contains(all[1].Error, "dev.yml:1: ") {
		t.Errorf("variables = %v", all)
	}
	_, err = node.Explain("ansible_usr", false)
	wantError(t, err, `did you mean "ansible_user"?`)
	_, err = fleet.Node("twice")
	wantError(t, err, "dev, test")
	_, err = fleet.Node("s2")
	wantError(t, err, `did you mean "s1"?`)
}

func TestSecretsAreShownOnlyOnRequest(t *testing.T) {
	dir := files{"hosts.yml": oneServer, "pass": password, "group_vars/server.yml": seal(t, "from_file: SECRET"), "group_vars/all.yml": `
token: SECRET
ansible_become_pass: SECRET
from_file: overridden
nested: {api: [{token_secret: SECRET}], token_id: shown}
secrets: {a: SECRET}
through: "{{ token | upper }}"
through_map: "x{{ secrets.a }}"
through_vault: "{{ [inline, from_file] | join }}"
with_default: "{{ gone | default('x') }} --token SECRET"
args: "--agent-token=SECRET --token 'SECRET too' --token-file shown"
arg_list: [--token, SECRET, shown]
url: "postgres://shown:SECRET@db/k3s"
config_yaml: "shown: 1\nagent-token: SECRET\n"
env: [K3S_TOKEN=SECRET]
env_pairs: [{name: K3S_TOKEN, value: SECRET}, {name: ZONE, value: shown}]
vpn: "--vpn-auth=name=shown,joinKey=SECRET"
registry: {auth: {username: shown, auth: SECRET}}
registry_yaml: "auth:\n  username: shown\n  auth: SECRETSECRET==\n"
pem: "shown\n-----BEGIN EC PRIVATE KEY-----\nSECRET\nSECRET\n-----END EC PRIVATE KEY-----\n"
long: "{{ 'a key ' * 20000 }}{{ 'secret' | upper }}"
cut_out: "{{ url.split(':')[2] }}"
handed_on: "{{ args }} --debug"
inline: ` + sealValue(t, "SECRET")}.write(t)
	node := cluster(t, inventory.Options{Dir: dir, VaultPasswordFile: "pass"}, "").Nodes[0]
	revealed := node.Variables(true)
	for i, masked := range node.Variables(false) {
		shown := asJSON(t, revealed[i].Value)
		if hidden := asJSON(t, masked); !strings.Contains(shown, "SECRET") || strings.Contains(hidden, "SECRET") ||
			strings.Contains(shown, "shown") != strings.Contains(hidden, "shown") {
			t.Errorf("shown as %s and hidden as %s", shown, hidden)
		}
	}
}

func TestLint(t *testing.T) {
	fleet := load(t, inventory.Options{Dir: files{
		"inventory/dev/hosts":                   "[server]\ns1 ansible_hots=h\ns1 minor=1.30\nansible-host\n[empty]\n",
		"inventory/dev/values.yml":              "replicas: 1.10",
		"inventory/dev/group_vars/server.yml":   "a: 1\na: 2\nmode: 0644\nports: [22:22, '22:22', 1.5, 1.0]\ntoken: SECRET\nargs: --token SECRET\n",
		"inventory/dev/group_vars/server.yaml":  "",
		"inventory/dev/group_vars/empty.yml":    "",
		"inventory/dev/group_vars/servr.yml":    "",
		"inventory/dev/group_vars/all/a.conf":   "",
		"inventory/dev/group_vars/all/fine.yml": "token: '{{ b }}'\ntoken_file: f\nuse_token: true\nargs: --token {{ b }}\nb: " + sealValue(t, "x"),
		"inventory/dev/host_vars/s1.ini":        "",
		"inventory/dev/host_vars/s9.yml":        "",
		"inventory/test/hosts":                  "[server]\nt1\n",
		"group_vars/dev.yml":                    "c: 1",
		"group_vars/test.yml":                   "c: 1",
	}.write(t), Sources: []string{"inventory/dev"}})
	var got []string
	for _, problem := range fleet.Lint() {
		got = append(got, strings.TrimPrefix(problem.String(), "inventory/dev/")+" "+problem.ID)
		if problem.Fix == "" || problem.Severity == "" || strings.Contains(problem.Message+problem.Fix, "SECRET") {
			t.Errorf("%+v lacks a part, or quotes a value", asJSON(t, problem))
		}
	}
	const want = `group_vars/dev.yml skipped-by-ansible
group_vars/all/a.conf file-skipped
group_vars/server.yaml file-shadowed
group_vars/server.yml:2 repeated-key
group_vars/server.yml:3 number-changed
group_vars/server.yml:4 number-changed
group_vars/server.yml:5 clear-text-secret
group_vars/server.yml:6 clear-text-secret
group_vars/servr.yml unknown-group
host_vars/s1.ini file-skipped
host_vars/s9.yml unknown-host
hosts:2 misspelt-variable
hosts:3 number-changed
values.yml file-skipped`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLintNamesWhatWasTakenOnTrust(t *testing.T) {
	got := load(t, inventory.Options{Dir: files{"hosts": "[k3s_cluster]\nk0\nk1", "ansible.cfg": "[defaults]\nremote_user = ops # why"}.write(t)}).Lint()
	if len(got) != 2 || got[0].ID != "config-comment" || got[1].ID != "implied-server" || got[1].String() != "hosts:2" {
		t.Errorf("problems = %s", asJSON(t, got))
	}
}

func TestLintNamesNoBreakSpaces(t *testing.T) {
	got := load(t, inventory.Options{Dir: files{"hosts": "[server]\ns1 a=1\u00a0b=2\n[server:vars]\nargs=--disable\u00a0traefik\ntrimmed=\u00a01\u00a0\n"}.write(t)}).Lint()
	if len(got) != 2 || got[0].String() != "hosts:2" || got[1].String() != "hosts:4" || got[1].ID != "no-break-space" {
		t.Errorf("problems = %s", asJSON(t, got))
	}
}
