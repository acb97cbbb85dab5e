package inventory_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

const password = "SECRET word"

// seal makes test input. The samples prove that Ansible's own vaults open.
func seal(t *testing.T, plain string) string {
	t.Helper()
	salt := sha256.Sum256([]byte(plain))
	keys, err := pbkdf2.Key(sha256.New, password, salt[:], 10_000, 80)
	if err != nil {
		t.Fatal(err)
	}
	block, err := aes.NewCipher(keys[:32])
	if err != nil {
		t.Fatal(err)
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	sealed := append([]byte(plain), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCTR(block, keys[64:]).XORKeyStream(sealed, sealed)
	signer := hmac.New(sha256.New, keys[32:64])
	signer.Write(sealed)
	return fmt.Sprintf("$ANSIBLE_VAULT;1.1;AES256\n%x\n", fmt.Sprintf("%x\n%x\n%x", salt, signer.Sum(nil), sealed))
}

func sealValue(t *testing.T, plain string) string {
	return "!vault |\n  " + strings.Replace(seal(t, plain), "\n", "\n  ", 1)
}

func TestWaysToGiveThePassword(t *testing.T) {
	for name, c := range map[string]struct {
		files     files
		file, env string
	}{
		"a file":              {files: files{"pass": password + "\n"}, file: "pass"},
		"a file from Windows": {files: files{"pass": "\ufeff" + password + " \r\n"}, file: "pass"},
		"a script":            {files: files{"pass": "#!/bin/sh\necho '" + password + "'\n"}, file: "pass"},
		"a client script":     {files: files{"a-client.sh": "#!/bin/sh\n[ \"$*\" = '--vault-id default' ] && echo '" + password + "'\n"}, file: "a-client.sh"},
		"ansible.cfg":         {files: files{"pass": password, "ansible.cfg": "[defaults]\nvault_password_file = pass"}},
		"the environment":     {files: files{"pass": password, "ansible.cfg": "[defaults]\nvault_password_file = gone"}, env: "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("ANSIBLE_VAULT_PASSWORD_FILE", c.env)
			c.files["hosts"] = seal(t, "[server]\ns1 a=1\n")
			wantValue(t, cluster(t, inventory.Options{Dir: c.files.write(t), VaultPasswordFile: c.file}, "").Var("a"), "1")
		})
	}
}

func TestVaultsThatCannotBeOpened(t *testing.T) {
	sealed := seal(t, "token: SECRET")
	for _, c := range []struct{ want, vault, pass, file string }{
		{"--vault-password-file", sealed, "", ""},
		{"does not decrypt it", sealed, "SECRET guess", "pass"},
		{"password is empty", sealed, "\n", "pass"},
		{"gone: no such file", sealed, "", "gone"},
		{"script pass failed: exit status 3", sealed, "#!/bin/sh\necho SECRET >&2; exit 3", "pass"},
		{"cut short", sealed[:len(sealed)-10], password, "pass"},
		{"format 1.1 or 1.2", strings.Replace(sealed, "1.1", "1.0", 1), password, "pass"},
		{"not on the first line", "--- " + sealed, password, "pass"},
		{"must be a mapping", seal(t, "SECRET"), password, "pass"},
	} {
		dir := files{"hosts.yml": oneServer, "group_vars/all.yml": c.vault, "pass": c.pass}.write(t)
		_, err := load(t, inventory.Options{Dir: dir, VaultPasswordFile: c.file}).Cluster("")
		wantError(t, err, "group_vars/all.yml:1: ", c.want)
	}
}

func TestThePasswordIsAskedForOnceAndOnlyWhenNeeded(t *testing.T) {
	asked := 0
	var told sync.Map
	got := cluster(t, inventory.Options{
		Dir:              files{"hosts.yml": oneServer, "group_vars/all.yml": "plain: 1\nboth: '{{ a }}+{{ b }}'\na: " + sealValue(t, "{{ one }}") + "b: " + sealValue(t, "two")}.write(t),
		AskVaultPassword: func() (string, error) { asked++; return password, nil },
		OnSecret:         func(secret string) { told.Store(secret, true) },
	}, "")
	if wantValue(t, got.Var("plain"), "1"); asked != 0 || !got.Var("a").Defined() {
		t.Fatalf("asked %d times before a vault was read", asked)
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() { wantValue(t, got.Var("both"), `"{{ one }}+two"`) })
	}
	readers.Wait()
	for _, secret := range []string{password, "{{ one }}", "two"} {
		if _, ok := told.Load(secret); !ok || asked != 1 {
			t.Errorf("asked %d times; told of %q: %v", asked, secret, ok)
		}
	}
}

func TestARefusedQuestionCanBeRecognised(t *testing.T) {
	refused := errors.New("cancelled")
	_, err := cluster(t, inventory.Options{
		Dir:              files{"hosts.yml": oneServer, "group_vars/all.yml": "a: " + sealValue(t, "x")}.write(t),
		AskVaultPassword: func() (string, error) { return "", refused },
	}, "").Var("a").Text()
	if wantError(t, err, "all.yml:1: a: is encrypted"); !errors.Is(err, refused) {
		t.Errorf("error = %v", err)
	}
}

func TestOnlySecretsOfAnEncryptedFileAreReported(t *testing.T) {
	var told []string
	cluster(t, inventory.Options{
		Dir: files{"hosts.yml": oneServer, "pass": password,
			"group_vars/all.yml": seal(t, "k3s_version: v1\nansible_host: h\ntoken: t1\nvault_db: {word: t2, on: true}\nurl: x://u:t3@h\nargs: [--token, t4]")}.write(t),
		VaultPasswordFile: "pass", OnSecret: func(secret string) { told = append(told, secret) },
	}, "")
	if want := []string{password, "t1", "t2", "t3", "t4"}; !slices.Equal(told, want) {
		t.Errorf("told %q, want %q", told, want)
	}
}

const sopsFile = `plain: 1
word: ENC[AES256_GCM,data:a,type:str]
ansible_host: ENC[AES256_GCM,data:b,type:str]
ports:
  - ENC[AES256_GCM,data:c,type:comment]
  - ENC[AES256_GCM,data:d,type:int]
sops: {mac: "ENC[AES256_GCM,data:e,type:str]", version: 3.9.0}
`

// standInSOPS accepts only the call that k3deck must make, and counts the calls.
const standInSOPS = `#!/bin/sh
[ "$#" = 6 ] && [ "$1 $2 $3 $4 $5" = "--decrypt --input-type yaml --output-type json" ] && [ -f "$6" ] || exit 64
echo call >> calls
echo '{"plain": 1, "word": "yes", "ansible_host": "h1", "ports": [6443]}'
`

func TestSOPS(t *testing.T) {
	for _, name := range []string{"group_vars/all.sops.yml", "group_vars/all/secrets.sops.yaml", "host_vars/s1.yml"} {
		dir := files{"hosts.yml": oneServer, name: sopsFile, "bin/sops": standInSOPS}.write(t)
		t.Setenv("PATH", filepath.Join(dir, "bin"))
		var told []string
		got := cluster(t, inventory.Options{Dir: dir, OnSecret: func(secret string) { told = append(told, secret) }}, "")
		wantValue(t, got.Var("plain"), "1")
		if _, err := os.Stat(filepath.Join(dir, "calls")); err == nil || got.Var("sops").Defined() {
			t.Error("sops ran before it was needed, or its block is a variable")
		}
		wantValue(t, got.Var("word"), `"yes"`)
		wantValue(t, got.Var("ports"), "[6443]")
		calls, err := os.ReadFile(filepath.Join(dir, "calls"))
		if err != nil || string(calls) != "call\n" || !slices.Equal(told, []string{"yes"}) {
			t.Errorf("calls %q, %v; told %q", calls, err, told)
		}
		if shown := asJSON(t, got.Nodes[0].Variables(false)); strings.Contains(shown, "yes") || strings.Contains(shown, "6443") {
			t.Errorf("shown: %s", shown)
		}
	}
}

func TestSOPSFailures(t *testing.T) {
	for want, program := range map[string]files{
		"no sops program": {},
		"has no key":      {"bin/sops": "#!/bin/sh\necho 'Failed to get the data key SECRET' >&2; exit 128"},
		"exit status 51":  {"bin/sops": "#!/bin/sh\nexit 51"},
		"did not return":  {"bin/sops": "#!/bin/sh\necho {}"},
	} {
		program["hosts.yml"], program["group_vars/all.sops.yml"] = oneServer, sopsFile
		dir := program.write(t)
		t.Setenv("PATH", filepath.Join(dir, "bin"))
		_, err := cluster(t, inventory.Options{Dir: dir}, "").Var("word").Text()
		wantError(t, err, "all.sops.yml:2: word: ", want)
	}
}
