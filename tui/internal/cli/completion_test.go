package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/k3deck/k3deck/inventory"
)

// inProject moves to a folder with these files, which are all executable.
func inProject(t *testing.T, files map[string]string) {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o700}
	}
	t.Setenv("HOME", t.TempDir())
	t.Chdir(t.TempDir())
	must(t, os.CopyFS(".", tree))
}

// offered presses tab at the end of the line. The last word of the result is Cobra's directive: :4 for no files.
func offered(t *testing.T, line string) string {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	must(t, err)
	defer func() { _, _ = out.Close(), null.Close() }()
	if status := Run(strings.Split("__completeNoDesc "+line, " "), null, out, null); status != 0 {
		t.Errorf("%q ends with status %d", line, status)
	}
	printed, err := os.ReadFile(out.Name())
	must(t, err)
	return strings.Join(strings.Fields(string(printed)), " ")
}

func expectOffers(t *testing.T, offers map[string]string) {
	t.Helper()
	for line, want := range offers {
		if got := offered(t, line); got != want {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
}

func TestCompletion(t *testing.T) {
	inProject(t, map[string]string{
		"inventory/east/hosts.yaml":          "masters: {hosts: {e1: {zone: a}}}\nworkers: {hosts: {e2: , 'odd$name': }}",
		"inventory/east/group_vars/all.yaml": "helm_releases: [{name: web, namespace: shop}, {name: db}]",
		"inventory/west/hosts.yaml":          "masters: {hosts: {w1: }}",
		"broken.yaml":                        "masters: [",
	})
	must(t, syscall.Mkfifo("pipe", 0o600))
	expectOffers(t, map[string]string{
		"apply ":                           "east west :4",
		"apply w":                          "west :4",
		"apply east ":                      ":4",
		"apply east --limit ":              "all e1 e2 masters workers :4",
		"apply east --limit workers:!e":    "workers:!e1 workers:!e2 :4",
		"apply --only ":                    "prepare k3s cilium helm awx flux :4",
		"apply --only helm,k3s,":           "helm,k3s,prepare helm,k3s,cilium helm,k3s,awx helm,k3s,flux :4",
		"destroy east --confirm ":          ":4",
		"upgrade west --skip-node ":        "w1 :4",
		"upgrade --to s":                   "stable :4",
		"cilium upgrade --to ":             ":4",
		"node drain west w":                "w1 :4",
		"node shell -i inventory/west w":   "west w1 :4",
		"node exec east all -- ":           ":4",
		"helm show east ":                  "default/db shop/web :4",
		"inventory host ":                  "e1 e2 w1 :4",
		"inventory explain e1 z":           "zone :4",
		"node show east ":                  "e1 e2 :4",
		"status --theme high":              "high-contrast high-contrast-light :4",
		"status -o ":                       "text json :4",
		"seal -o ":                         "yaml json :4",
		"seal --scope ":                    "strict namespace-wide cluster-wide :4",
		"status -i ":                       ":0",
		"init ":                            ":16",
		"status -i broken.yaml x":          ":4",
		"status -i pipe ":                  ":4",
		"status --context other ":          ":4",
		"demo apply ":                      "dev prod stage test :4",
		"demo node logs dev dev-w":         "dev-worker-01 dev-worker-02 :4",
		"demo helm rollback stage ":        "shop/front :4",
		"demo upgrade dev --skip-node dev": "dev-master-01 dev-worker-01 dev-worker-02 :4",
	})
}

func TestCompletionDecryptsNothing(t *testing.T) {
	vault, err := inventory.Encrypt("ansible_become_password: secret", "password")
	must(t, err)
	const program = "#!/bin/sh\n: >ran\necho password"
	inProject(t, map[string]string{
		"inventory/east/hosts.yaml":          "masters: {hosts: {e1: }}",
		"inventory/east/group_vars/all.yaml": vault,
		"inventory/west/hosts.yaml":          "masters: {hosts: {w1: }}",
		"inventory/west/group_vars/all.yaml": "helm_releases:\n- name: ENC[AES256_GCM,data:x]\nsops: {mac: x}",
		"ansible.cfg":                        "[defaults]\nvault_password_file = bin/password",
		"bin/password":                       program,
		"bin/sops":                           program,
	})
	bin, err := filepath.Abs("bin")
	must(t, err)
	t.Setenv("PATH", bin)
	expectOffers(t, map[string]string{"apply ": "east west :4", "node shell east e1": "e1 :4", "helm show west ": ":4"})
	if _, err := os.Stat("ran"); err == nil {
		t.Error("a program was run")
	}
}

func TestCompletionOfRuns(t *testing.T) {
	runElsewhere(t)
	journals, err := filepath.Glob("*.jsonl")
	must(t, err)
	if len(journals) != 1 {
		t.Fatalf("the journals are %q", journals)
	}
	expectOffers(t, map[string]string{"runs show ": strings.TrimSuffix(journals[0], ".jsonl") + " :4", "demo runs show ": ":4"})
}
