package registry_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

func decode(t *testing.T, text string) (registry.Mirrors, error) {
	t.Helper()
	var value map[string]any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return registry.DecodeMirrors(value)
}

func mirrors(t *testing.T, text string) registry.Mirrors {
	t.Helper()
	decoded, err := decode(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestMirrorsAreAskedInOrder(t *testing.T) {
	first, hub, wildcard, own := &registrytest.Registry{}, &registrytest.Registry{}, &registrytest.Registry{}, &registrytest.Registry{}
	second := &registrytest.Registry{Tokens: true, User: "me", Password: "s3cret"}
	client := &registry.Client{Anonymous: true, Mirrors: mirrors(t, `
mirrors:
  docker.io:
    endpoint: [down.test, first.test/, "http://second.test:5000/v2"]
    rewrite: {"^library/(.*)": "private/$1"}
  own.test:
    endpoint: ["https://own.test"]
    rewrite: {"^": "moved/"}
  "*":
    endpoint: ["https://any.test/cache/v2"]
configs:
  second.test:5000:
    auth: {username: me, password: s3cret}
`), Transport: registrytest.Network{
		"https://first.test": first, "http://second.test:5000": second, "https://registry-1.docker.io": hub, "https://own.test": own,
		"https://any.test": except(http.StripPrefix("/cache", wildcard), "/v2/$", http.NotFound),
	}}
	image := func(name string) registrytest.Image { return registrytest.Image{Env: []string{"FROM=" + name}} }
	hub.Push("library/redis", "1", image("hub"))
	hub.Push("library/redis", "2", image("hub"))
	second.Push("private/redis", "1", image("second"))

	wantDigest(t, client, "redis:1", first.Push("private/redis", "1", image("first")))
	wantDigest(t, client, "redis:2", second.Push("private/redis", "2", image("second")))
	if env, err := client.Env(t.Context(), parse(t, "redis:2")); err != nil || env["FROM"] != "second" || len(hub.Requests()) != 0 {
		t.Errorf("got %v, %v, and the registry was asked %q", env, err, hub.Requests())
	}
	wantDigest(t, client, "redis:3", hub.Push("library/redis", "3", image("hub")))
	wantDigest(t, client, "quay.io/team/app:1", wildcard.Push("team/app", "1", image("any")))
	wantDigest(t, client, "own.test/app:1", own.Push("moved/app", "1", image("own")))
	for server, want := range map[*registrytest.Registry]string{
		first:    "HEAD /v2/private/redis/manifests/1?ns=docker.io",
		wildcard: "HEAD /v2/team/app/manifests/1?ns=quay.io",
		hub:      "HEAD /v2/library/redis/manifests/3",
	} {
		if !slices.Contains(server.Requests(), want) {
			t.Errorf("want %s in %q", want, server.Requests())
		}
	}

	hub.Limit(true)
	wantFailure(t, client, "redis:4", registry.RateLimited, "docker.io is limiting")
	delete(client.Transport.(registrytest.Network), "https://registry-1.docker.io")
	wantFailure(t, client, "redis:4", registry.Gone, "the mirror first.test does not have the tag 4; cannot reach docker.io")
}

func TestASilentMirrorLeavesTimeForTheRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &registrytest.Registry{Delay: time.Second}
		client := &registry.Client{
			Mirrors:   mirrors(t, `mirrors: {"*": {endpoint: [mirror.test]}}`),
			Transport: registrytest.Network{"https://mirror.test": http.HandlerFunc(silence), origin: server, "https://silent.test": http.HandlerFunc(silence)},
			Anonymous: true,
		}
		wantDigest(t, client, "registry.test/app:1", server.Push("app", "1", multi))
		start := time.Now()
		wantFailure(t, client, "silent.test/app:1", registry.Unreachable, "the mirror mirror.test: no answer in time; cannot reach silent.test: no answer in time")
		if waited := time.Since(start); waited != 15*time.Second {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestAMirrorsCertificate(t *testing.T) {
	content := &registrytest.Registry{Tokens: true}
	digest := content.Push("app", "1", multi)
	server := httptest.NewUnstartedServer(content)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	host, authority := server.Listener.Addr().String(), filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	shared := registrytest.LoopbackOnly()
	with := func(key, tls string) *registry.Client {
		text := fmt.Sprintf(`{mirrors: {quay.io: {endpoint: [%q]}}, configs: {%q: {tls: {%s}}}}`, server.URL, key, tls)
		return &registry.Client{Transport: shared, Anonymous: true, Mirrors: mirrors(t, text)}
	}
	wantDigest(t, with(host, "insecure_skip_verify: true"), "quay.io/app:1", digest)
	wantDigest(t, with("*", "insecure_skip_verify: true"), "quay.io/app:1", digest)
	wantDigest(t, with(host, "ca_file: "+authority), "quay.io/app:1", digest)
	wantFailure(t, with(host, "ca_file: "+authority+".absent"), "quay.io/app:1", registry.Unreachable, ".absent cannot be read on this machine")
	wantFailure(t, with("other.test", "insecure_skip_verify: true"), "quay.io/app:1", registry.Unreachable, "TLS: certificate signed by unknown authority")
	server.Close()
	wantFailure(t, with(host, ""), "quay.io/app:1", registry.Unreachable, host+": connection refused")
}

func TestDecodeMirrors(t *testing.T) {
	got := mirrors(t, `
mirrors: {docker.io: , quay.io: {endpoint: ["https://me:in-url@mirror.test"], unknown: 1}}
configs:
  a.test: {auth: {username: me, password: 1234}}
  b.test: {auth: {auth: bWU6aW5uZXI=, identity_token: identity, token: bearer}}
`).Secrets()
	if want := []string{"1234", "bWU6MTIzNA==", "bWU6aW5uZXI=", "bearer", "identity", "in-url", "inner"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for text, want := range map[string]string{
		`mirrors: [a]`:                "mirrors must be a mapping",
		`mirrors: {a: {endpoint: b}}`: "mirrors.a.endpoint must be a list",
		`mirrors: {a: {endpoint: [b, "ftp://me:s3cret@c"]}}`: "mirrors.a.endpoint[1] must be an address such as https://mirror.example.com:5000",
		`mirrors: {a: {rewrite: {"(": b}}}`:                  "mirrors.a.rewrite.( must be keyed by a valid regular expression",
		`configs: {a: {auth: {password: [s3cret]}}}`:         "configs.a.auth.password must be text",
		`configs: {a: {tls: {insecure_skip_verify: maybe}}}`: "configs.a.tls.insecure_skip_verify must be true or false",
	} {
		if _, err := decode(t, text); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
