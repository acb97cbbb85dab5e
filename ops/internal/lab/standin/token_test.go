//go:build lab

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSecureTokenPinsTheCA(t *testing.T) {
	const sumOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	text := secureToken([]byte("abc"), "server", "pass:word")
	if want := "K10" + sumOfABC + "::server:pass:word"; text != want {
		t.Fatalf("token = %s, want %s", text, want)
	}
	tok, err := parseToken(text)
	if err != nil || tok.password != "pass:word" {
		t.Fatalf("parseToken = %+v, %v", tok, err)
	}
	if err := tok.checkCA([]byte("abc")); err != nil {
		t.Errorf("its own CA: %v", err)
	}
	if tok.checkCA([]byte("another")) == nil {
		t.Error("another CA was accepted")
	}
}

func TestShortTokenTrustsAnyCA(t *testing.T) {
	tok, err := parseToken("secret")
	if err != nil || tok.password != "secret" || tok.checkCA([]byte("any")) != nil {
		t.Errorf("parseToken = %+v, %v", tok, err)
	}
}

func TestMalformedTokens(t *testing.T) {
	for _, text := range []string{"K10abc", "K10abc::server:secret", "K10" + hashOf(nil) + "::server:"} {
		if _, err := parseToken(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestTokenFileBeatsToken(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := writeFile(file, []byte("from-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := load(t, "agent --token from-flag", nil, texts{"K3S_TOKEN_FILE": file})
	if err != nil {
		t.Fatal(err)
	}
	if tok, err := cfg.token("token"); err != nil || tok.password != "from-file" {
		t.Errorf("token = %+v, %v", tok, err)
	}
}

func TestBootstrapOpensOnlyWithItsToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bootstrap.json")
	if err := writeBootstrap(path, "first", authorities{serverCA: {Cert: []byte("cert")}}); err != nil {
		t.Fatal(err)
	}
	if cas, err := readBootstrap(path, "first"); err != nil || string(cas[serverCA].Cert) != "cert" {
		t.Errorf("with its token: %v, %v", cas, err)
	}
	if _, err := readBootstrap(path, "second"); err == nil || !strings.Contains(err.Error(), "different token") {
		t.Errorf("with another token: %v", err)
	}
}
