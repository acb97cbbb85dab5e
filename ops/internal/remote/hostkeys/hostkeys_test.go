package hostkeys

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

func newKey() (ssh.PublicKey, string) {
	_, signer := sshtest.NewKey()
	return signer.PublicKey(), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

func hostWith(t *testing.T, text string) Host {
	t.Helper()
	path := filepath.Join(t.TempDir(), "known_hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Host{Name: "node.example.com", Port: 2222, Files: []string{path, path + ".absent"}}
}

func wantVerdict(t *testing.T, what string, err error, want string) {
	t.Helper()
	got := "trusted"
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestVerdicts(t *testing.T) {
	key, keyText := newKey()
	_, otherText := newKey()
	const name = "[node.example.com]:2222"
	expand := strings.NewReplacer("KEY", keyText, "OTHER", otherText, "NAME", name, "HASHED", knownhosts.HashHostname(name)).Replace
	for text, want := range map[string]string{
		"":                                  "not known",
		"NAME KEY a comment":                "trusted",
		"\uFEFFNAME\tKEY\r\n":               "trusted",
		"other,[Node.Example.com]:2222 KEY": "trusted",
		"HASHED KEY":                        "trusted",
		"[*.example.com]:22?? KEY":          "trusted",
		"*,!NAME,!node.* KEY":               "not known",
		"# NAME KEY":                        "not known",
		"junk\nNAME ssh-rsa !!\n|1|x KEY\n@new NAME OTHER\nNAME KEY": "trusted",
		"NAME OTHER\nNAME KEY":             "trusted",
		"\nHASHED OTHER":                   "known_hosts:2; someone may be in between",
		"node.example.com KEY":             "trusted",
		"node.example.com OTHER":           "not known",
		"node.example.com KEY\nNAME OTHER": "has changed",
		"NAME KEY\n@revoked * KEY":         "revoked at",
		"@revoked node.example.com KEY":    "revoked at",
		"@cert-authority * KEY":            "not known",
	} {
		wantVerdict(t, text, new(Store).Check(hostWith(t, expand(text)), key), want)
	}
}

func TestRecordAppendsOnceAndSeesLaterEdits(t *testing.T) {
	key, keyText := newKey()
	other, _ := newKey()
	host := hostWith(t, "no line end")
	var store Store
	for range 2 {
		wantVerdict(t, "recording", store.Record(host, key), "trusted")
	}
	wantVerdict(t, "recording another key", store.Record(host, other), "has changed")
	if data, _ := os.ReadFile(host.Files[0]); string(data) != "no line end\n[node.example.com]:2222 "+keyText+"\n" {
		t.Errorf("the file holds %q", data)
	}
	if err := os.WriteFile(host.Files[0], nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantVerdict(t, "after the entry is removed", store.Check(host, other), "not known")
}

func TestRecordRefusesWhatWouldNotHold(t *testing.T) {
	key, _ := newKey()
	host := hostWith(t, "")
	wantVerdict(t, "a wildcard", new(Store).Record(Host{Name: "*", Port: 22, Files: host.Files}, key), "under the name")
	wantVerdict(t, "a file that keeps nothing", new(Store).Record(Host{Name: "node", Port: 22, Files: []string{os.DevNull}}, key), "does not keep")
	wantVerdict(t, "no such folder", new(Store).Record(Host{Name: "node", Port: 22, Files: []string{host.Files[0] + "/below"}}, key), "make the file writable")
}
