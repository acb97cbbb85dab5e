package vault

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func FuzzVault(f *testing.F) {
	sealed, err := os.ReadFile("../../../testdata/inventories/vault-file/inventory/group_vars/all/vault.yml")
	if err != nil {
		f.Fatal(err)
	}
	open := func(text string) (string, error) {
		envelope, err := Parse([]byte(text))
		if err != nil {
			return "", err
		}
		plain, err := envelope.Open("not-a-real-password")
		return string(plain), err
	}
	want, err := open(string(sealed))
	if err != nil || !strings.Contains(want, "fake-vaulted-token") {
		f.Fatalf("Ansible's vault opens as %q, %v", want, err)
	}
	f.Add(string(sealed))
	f.Add(strings.ReplaceAll(string(sealed), "\n", " "))
	f.Add("$ANSIBLE_VAULT;1.2;AES256;lab\n0a0a")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := open(text)
		if err == nil && got != want || err != nil && !errors.Is(err, ErrFormat) && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrPassword) {
			t.Fatalf("a changed vault opens as %q, %v", got, err)
		}
	})
}

func TestWhatIsSealedOpens(t *testing.T) {
	for _, text := range []string{"", "sixteen bytes...", "a\nb é"} {
		sealed, err := Seal([]byte(text), "password")
		envelope, parseErr := Parse([]byte(sealed))
		if err != nil || parseErr != nil {
			t.Fatal(err, parseErr)
		}
		if opened, err := envelope.Open("password"); string(opened) != text || err != nil {
			t.Errorf("%q opens as %q (%v)", text, opened, err)
		}
		if again, _ := Seal([]byte(text), "password"); again == sealed {
			t.Error("the salt is not new")
		}
	}
}
