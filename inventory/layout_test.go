package inventory_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

const otherServer = "server: {hosts: {s2: }}"

func TestLayouts(t *testing.T) {
	environments := files{"inventory/dev/hosts.yaml": oneServer, "inventory/test/hosts.yaml": otherServer}
	twoFiles := files{"inventory/a.yml": oneServer, "inventory/b.yml": otherServer}
	for name, c := range map[string]struct {
		files   files
		sources []string
		want    string
	}{
		"environments":            {environments, nil, "dev: S:s1 | test: S:s2"},
		"their parent":            {environments, []string{"inventory"}, "dev: S:s1 | test: S:s2"},
		"one of them":             {environments, []string{"inventory/dev/"}, "dev: S:s1"},
		"its file":                {environments, []string{"inventory/dev/hosts.yaml"}, "dev: S:s1"},
		"both are never merged":   {environments, []string{"inventory/test", "inventory/dev"}, "dev: S:s1 | test: S:s2"},
		"under ansible":           {files{"ansible/inventory/dev/hosts.yml": oneServer}, nil, "dev: S:s1"},
		"inventory.yml":           {files{"inventory.yml": oneServer}, nil, "project: S:s1"},
		"named after its file":    {files{"lab.yml": oneServer}, []string{"lab.yml"}, "lab: S:s1"},
		"several sources":         {files{"a.yml": oneServer, "b.json": `{"agent": {"hosts": {"w": null}}}`}, []string{"a.yml", "b.json"}, "a: S:s1 w"},
		"named directory merges":  {twoFiles, []string{"inventory"}, "project: S:s1 S:s2"},
		"discovery does not":      {twoFiles, nil, "project: broken"},
		"one broken environment":  {files{"inventory/dev/hosts.yml": "a: [", "inventory/test/hosts.yml": oneServer}, nil, "dev: broken | test: S:s1"},
		"a stray file":            {files{"inventory/requirements.yml": "roles: [a]", "inventory/dev/hosts.yml": oneServer}, nil, "dev: S:s1"},
		"variables alone":         {files{"inventory/aws/group_vars/all.yml": "eks: {name: a}", "inventory/dev/hosts.yml": oneServer}, nil, "aws: eks | dev: S:s1"},
		"one name twice":          {files{"inventory/a/hosts": oneServer, "inventory/b/hosts": oneServer, "group_vars/all.yml": "k3deck_cluster: x"}, nil, "x: broken | x: broken"},
		"hosts beside subfolders": {files{"inventory/hosts.yml": "server: {hosts: {p: }}", "inventory/dev/hosts.yml": oneServer, "inventory/test/hosts.yml": otherServer}, nil, "dev: S:s1 | project: S:p | test: S:s2"},
		"a shared bastion":        {files{"inventory/jump.yml": "jump: {hosts: {j: }}", "inventory/dev/hosts.yml": oneServer, "inventory/test/hosts.yml": otherServer}, nil, "dev: S:s1 | test: S:s2"},
		"skipped files": {files{
			"inventory/10-servers.yml": oneServer, "inventory/more/agents": "agent: {hosts: {w: }}", "inventory/values.yaml": "replicas: 2",
			"inventory/.hidden": "[", "inventory/.old/hosts": "[", "inventory/README.md": "[", "inventory/hosts.bak": "[",
			"inventory/hosts~": "[", "inventory/a.cfg": "[", "inventory/site.retry": "[", "inventory/more/group_vars/all.yml": "[",
		}, nil, "project: S:s1 w"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := load(t, inventory.Options{Dir: c.files.write(t), Sources: c.sources})
			if got := describe(fleet); got != c.want {
				t.Errorf("got %q, want %q (first error: %v)", got, c.want, fleet.Clusters[0].Err)
			}
		})
	}
}

func TestOptionsThatCannotBeFollowed(t *testing.T) {
	dir := files{"inventory/README.md": "", "lab.yml": oneServer}.write(t)
	if _, err := inventory.Load(inventory.Options{Dir: dir}); !errors.Is(err, inventory.ErrNotFound) {
		t.Errorf("error = %v, want ErrNotFound", err)
	}
	for want, options := range map[string]inventory.Options{
		"gone.yml: no such inventory": {Sources: []string{"gone.yml"}},
		"plays: no such directory":    {PlaybookDir: "plays"},
		"-e: a word is not":           {ExtraVars: []string{"a=1 SECRET"}},
		"-e #2: a quote":              {ExtraVars: []string{"a=1", `a="SECRET`}},
		"must be a mapping":           {ExtraVars: []string{"[SECRET]"}},
		"gone.yml: no such file":      {ExtraVars: []string{"@gone.yml"}},
	} {
		options.Dir = dir
		_, err := inventory.Load(options)
		wantError(t, err, want)
	}
}

func TestEnvironmentVariablesDoNotDependOnTheWayIn(t *testing.T) {
	root := files{
		"ansible/inventory/dev/hosts.yaml":         oneServer,
		"ansible/inventory/test/hosts.yaml":        otherServer,
		"ansible/inventory/group_vars/all.yml":     "a: shared\nb: shared",
		"ansible/inventory/dev/group_vars/all.yml": "b: own\nc: own",
		"group_vars/all.yml":                       "c: top\nd: top",
		"ansible/group_vars/all.yml":               "d: playbooks\ne: playbooks",
		"ansible/group_vars/dev.yaml":              "e: dev\nf: dev",
		"ansible/group_vars/test.yaml":             "e: test",
		"ansible/group_vars/server.yml":            "f: server",
		"../group_vars/all.yml":                    "g: outside the project",
	}.write(t)
	want := map[string]string{"a": "shared", "b": "own", "c": "top", "d": "playbooks", "e": "dev", "f": "server", "g": ""}
	for _, options := range []inventory.Options{
		{Dir: root},
		{Dir: root, Sources: []string{"ansible/inventory/dev"}},
		{Dir: filepath.Join(root, "ansible"), Sources: []string{"inventory/dev/hosts.yaml"}},
	} {
		dev := cluster(t, options, "dev")
		for name, value := range want {
			if got := text(t, dev.Var(name)); got != value {
				t.Errorf("with %v, %s = %q, want %q", options, name, got, value)
			}
		}
		if nodes, err := dev.Match("dev"); err != nil || len(nodes) != 1 || dev.Root != root {
			t.Errorf("with %v, the group dev holds %v, %v, and Root is %s", options, nodes, err, dev.Root)
		}
	}
	dev := cluster(t, inventory.Options{Dir: filepath.Join(root, "ansible")}, "dev")
	for name, skipped := range map[string]bool{"a": true, "b": false, "c": true, "d": false, "e": true, "f": false} {
		if dev.Var(name).SkippedByAnsible() != skipped {
			t.Errorf("%s: SkippedByAnsible is not %v", name, skipped)
		}
	}
}

func TestRootAndDir(t *testing.T) {
	for _, c := range []struct{ hosts, other, playbookDir, root, dir string }{
		{"infra/inventory/dev/hosts.yml", ".git/HEAD", "", ".", "."},
		{"infra/inventory/dev/hosts.yml", "plays/site.yml", "plays", "infra", "plays"},
		{"infra/ansible/inventory/hosts.yml", "x", "", "infra", "."},
		{"infra/lab.yml", "x", "", "infra", "."},
	} {
		project := files{c.hosts: oneServer, c.other: ""}.write(t)
		got := cluster(t, inventory.Options{Dir: project, Sources: []string{c.hosts}, PlaybookDir: c.playbookDir}, "")
		if got.Root != filepath.Join(project, c.root) || got.Dir != filepath.Join(project, c.dir) {
			t.Errorf("%v: Root = %s, Dir = %s", c, got.Root, got.Dir)
		}
	}
}

func TestVarsFiles(t *testing.T) {
	got := cluster(t, inventory.Options{Dir: files{
		"hosts.yml":                  oneServer,
		"group_vars/all.yml":         "unread: a directory comes first",
		"group_vars/all/10-base.yml": "order: ten",
		"group_vars/all/9-late.yaml": "order: nine",
		"group_vars/all/empty.yml":   "",
		"group_vars/all/net/dns":     "nested: deep",
		"group_vars/all/notes.txt":   "unread: text",
		"group_vars/all/.hidden.yml": "unread: hidden",
		"group_vars/server.yml":      "first: yml",
		"group_vars/server.yaml":     "first: yaml\nunread: second",
		"host_vars/s1.json":          `{"own": "json"}`,
	}.write(t)}, "")
	for name, want := range map[string]string{"order": "nine", "nested": "deep", "first": "yml", "own": "json", "unread": ""} {
		if value := text(t, got.Var(name)); value != want {
			t.Errorf("%s = %q, want %q", name, value, want)
		}
	}
}

func TestExtraVarsWin(t *testing.T) {
	got := cluster(t, inventory.Options{
		Dir:       files{"hosts.yml": oneServer, "host_vars/s1.yml": "a: host", "more.yml": "f: file\ng: file"}.write(t),
		ExtraVars: []string{`a=yes b="two words" c=x=y d='it\'s \u00e9'`, `{e: yes}`, "@more.yml", "g=last"},
	}, "")
	for name, want := range map[string]string{"a": "yes", "b": "two words", "c": "x=y", "d": "it's é", "e": "true", "f": "file", "g": "last"} {
		if value := text(t, got.Var(name)); value != want {
			t.Errorf("%s = %q, want %q", name, value, want)
		}
	}
}

func TestLinks(t *testing.T) {
	for target, want := range map[string]string{".": "leads back", "gone": "no such file"} {
		dir := files{"hosts.yml": oneServer, "group_vars/all/a.yml": ""}.write(t)
		if err := os.Symlink(target, filepath.Join(dir, "group_vars/all/link")); err != nil {
			t.Fatal(err)
		}
		_, err := load(t, inventory.Options{Dir: dir}).Cluster("")
		wantError(t, err, "group_vars/all/link", want)
	}
}
