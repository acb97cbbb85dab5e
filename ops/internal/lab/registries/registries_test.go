//go:build lab

package registries

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

var multi = registrytest.Image{Platforms: []string{"linux/arm64/v8", "linux/amd64"}, Env: []string{"VERSION=1"}}

func newClient() *registry.Client { return &registry.Client{Transport: registrytest.LoopbackOnly()} }

func logIn(t *testing.T, host, secret string) {
	registrytest.UseDockerConfig(t, fmt.Sprintf(`{"auths":{%q:{"username":%q,"password":%q}}}`, host, user, secret))
}

func byName(host string) string { return strings.Replace(host, "127.0.0.1", "localhost", 1) }

// wantImage checks all that the client can tell of an image.
func wantImage(t *testing.T, client *registry.Client, text, digest string, platforms ...string) {
	t.Helper()
	ref, err := registry.Parse(text)
	must(t, err)
	if got, err := client.Head(t.Context(), ref); err != nil || got != (registry.Manifest{Digest: digest, Index: len(platforms) > 1}) {
		t.Errorf("%s: got %v, %v; want %s", text, got, err, digest)
	}
	if got, err := client.Platforms(t.Context(), ref); err != nil || !slices.Equal(got, platforms) {
		t.Errorf("%s: got %v, %v; want %v", text, got, err, platforms)
	}
	if got, err := client.Env(t.Context(), ref); err != nil || got["VERSION"] != "1" {
		t.Errorf("%s: got %v, %v", text, got, err)
	}
}

func wantFailure(t *testing.T, client *registry.Client, text string, state registry.State, cause string) {
	t.Helper()
	ref, err := registry.Parse(text)
	must(t, err)
	if _, err = client.Head(t.Context(), ref); registry.StateOf(err) != state || !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("%s: got %s, %v; want %s, %s", text, registry.StateOf(err), err, state, cause)
	}
}

func TestTheRealRegistry(t *testing.T) {
	registrytest.UseDockerConfig(t, "{}")
	storage, signer := t.TempDir(), newAuthority(t)
	open := startRegistry(t, storage, "", "")
	digest := push(t, open, "public/app", "1", multi)
	push(t, open, "private/app", "1", multi)
	both := []string{"linux/amd64", "linux/arm64"}

	t.Run("a tag moves and its old manifest is deleted", func(t *testing.T) {
		app, early := open+"/moving", newClient()
		old := push(t, open, "moving", "latest", multi)
		wantImage(t, early, app, old, both...)

		moved := push(t, open, "moving", "latest", registrytest.Image{Env: multi.Env})
		wantImage(t, early, app, old, both...)
		wantImage(t, newClient(), app, moved, "linux/amd64")
		wantImage(t, newClient(), app+":latest@"+old, old, both...)

		send(t, http.MethodDelete, "http://"+open+"/v2/moving/manifests/"+old, registrytest.Part{})
		wantFailure(t, newClient(), app+":latest@"+old, registry.Gone, "does not have this digest")
		wantFailure(t, newClient(), app+":2", registry.Gone, "does not have the tag 2")
		wantFailure(t, newClient(), open+"/missing", registry.Gone, "does not have the tag latest")
	})

	t.Run("htpasswd over TLS", func(t *testing.T) {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		must(t, err)
		host := byName(startRegistry(t, storage,
			fmt.Sprintf("htpasswd: {realm: lab, path: %q}", writeFile(t, fmt.Appendf(nil, "%s:%s\n", user, hash))),
			fmt.Sprintf("certificate: %q, key: %q", signer.certFile, signer.keyFile)))
		trusting := func(auth object) *registry.Client {
			client := newClient()
			client.Mirrors, err = registry.DecodeMirrors(object{
				"mirrors": object{"registry.test": object{"endpoint": []any{host}, "rewrite": object{"^team/": "private/"}}},
				"configs": object{host: object{"auth": auth, "tls": object{"ca_file": signer.certFile}}},
			})
			must(t, err)
			return client
		}
		app := host + "/private/app:1"
		wantFailure(t, newClient(), app, registry.Unreachable, "unknown authority")
		wantFailure(t, trusting(nil), app, registry.Denied, "needs docker login "+host)
		wantImage(t, trusting(object{"username": user, "password": password}), "registry.test/team/app:1", digest, both...)
		wantFailure(t, trusting(object{"username": user, "password": "old"}), "registry.test/team/app:1", registry.Denied, "the login in registries.yaml")
		logIn(t, host, password)
		wantImage(t, trusting(nil), app, digest, both...)
		logIn(t, host, "old")
		wantFailure(t, trusting(nil), app, registry.Denied, "your Docker login")
	})

	t.Run("tokens", func(t *testing.T) {
		realm := "http://" + byName(registrytest.Serve(t, signer)) + "/token"
		host := startRegistry(t, storage, fmt.Sprintf("token: {realm: %q, service: lab, issuer: lab, rootcertbundle: %q}", realm, signer.certFile), "")
		wantImage(t, newClient(), host+"/public/app:1", digest, both...)
		wantFailure(t, newClient(), host+"/public/app:2", registry.Gone, "tag 2")
		wantFailure(t, newClient(), host+"/private/app:1", registry.Denied, "needs docker login")
		logIn(t, host, password)
		wantImage(t, newClient(), host+"/private/app:1", digest, both...)
		logIn(t, host, "old")
		wantImage(t, newClient(), host+"/public/app:1", digest, both...)
		wantFailure(t, newClient(), host+"/private/app:1", registry.Denied, "yours was refused")
	})

	t.Run("a limit in front", func(t *testing.T) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: open})
		proxy.Transport = registrytest.LoopbackOnly()
		var refused atomic.Bool
		host := registrytest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Only once, so a retry would find the image.
			if strings.Contains(r.URL.Path, "/manifests/") && !refused.Swap(true) {
				registrytest.TooManyRequests(w, r)
			} else {
				proxy.ServeHTTP(w, r)
			}
		}))
		client := newClient()
		wantFailure(t, client, host+"/public/app:1", registry.RateLimited, "100 allowed in 6 hours, 0 left")
		wantImage(t, client, host+"/public/app:1", digest, both...)
	})
}
