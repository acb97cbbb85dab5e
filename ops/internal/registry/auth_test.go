package registry_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

func dockerAuth(host, password string) string {
	return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
}

func TestDockerCredentials(t *testing.T) {
	server := &registrytest.Registry{Tokens: true, User: "me", Password: "s3cret"}
	digest := server.Push("private/app", "1", multi)
	server.Push("public/app", "1", multi)
	host := registrytest.Serve(t, server)

	helpers := t.TempDir()
	t.Setenv("PATH", helpers)
	for name, script := range map[string]string{"good": `echo '{"Username":"me","Secret":"s3cret"}'`, "failing": "echo s3cret; exit 1"} {
		if err := os.WriteFile(filepath.Join(helpers, "docker-credential-"+name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for name, test := range map[string]struct{ config, denial string }{
		"a login":          {dockerAuth(host, "s3cret"), ""},
		"a helper":         {`{"credsStore":"good"}`, ""},
		"anonymous":        {dockerAuth(host, "s3cret"), "does not exist or is private"},
		"another's login":  {dockerAuth("other.test", "s3cret"), "does not exist or needs docker login " + host},
		"an old login":     {dockerAuth(host, "old-s3cret"), "yours was refused"},
		"a broken config":  {`{"auths": s3cret`, "could not be read: parsing config file"},
		"a missing helper": {`{"credsStore":"missing"}`, "docker-credential-missing"},
		"a failing helper": {`{"credsStore":"failing"}`, "exit status 1"},
	} {
		t.Run(name, func(t *testing.T) {
			registrytest.UseDockerConfig(t, test.config)
			client := &registry.Client{Transport: registrytest.LoopbackOnly(), Anonymous: name == "anonymous"}
			wantDigest(t, client, host+"/public/app:1", digest)
			if test.denial == "" {
				wantDigest(t, client, host+"/private/app:1", digest)
				wantFailure(t, client, host+"/missing:1", registry.Denied, "does not exist or is closed to your Docker login")
			} else {
				wantFailure(t, client, host+"/private/app:1", registry.Denied, test.denial)
			}
		})
	}
	t.Run("Docker Hub's key", func(t *testing.T) {
		registrytest.UseDockerConfig(t, dockerAuth("https://index.docker.io/v1/", "s3cret"))
		wantDigest(t, &registry.Client{Transport: registrytest.Network{"https://registry-1.docker.io": server}}, "private/app:1", digest)
	})
}

func TestCredentialsGoOnlyWhereTheyAreSafe(t *testing.T) {
	const host = "10.0.0.1:5000" // Private, which some clients take as leave to use plain HTTP.
	registrytest.UseDockerConfig(t, dockerAuth(host, "s3cret"))
	open := &registrytest.Registry{}
	digest := open.Push("app", "1", multi)
	stranger := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Scheme == "http" || r.Header.Get("Authorization") != "" {
			t.Errorf("%s was asked, with %q", r.URL, r.Header.Get("Authorization"))
		}
		open.ServeHTTP(w, r)
	})
	clientFor := func(handler http.Handler) *registry.Client {
		return &registry.Client{Transport: registrytest.Network{
			"https://" + host: handler, "http://" + host: stranger, "http://auth.test": stranger, "https://10.0.0.1:6000": stranger,
		}}
	}
	challenge := func(text string) http.HandlerFunc { return reply(401, "", "WWW-Authenticate", text) }
	redirect := func(to string) http.Handler {
		return except(challenge("Basic"), "/manifests/", reply(307, "", "Location", to+"/v2/app/manifests/1"))
	}
	ref := host + "/app:1"
	wantFailure(t, clientFor(nil), ref, registry.Unreachable, "no route")
	wantFailure(t, clientFor(challenge(`Bearer realm="http://auth.test/token"`)), ref, registry.Unreachable, "not safe")
	wantFailure(t, clientFor(redirect("http://"+host)), ref, registry.Unreachable, "plain HTTP")
	wantDigest(t, clientFor(redirect("https://10.0.0.1:6000")), ref, digest)

	// A public image behind a password that is no longer right.
	wantDigest(t, clientFor(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, loggedIn := r.BasicAuth(); loggedIn || r.URL.Path == "/v2/" {
			challenge("Basic")(w, r)
		} else {
			open.ServeHTTP(w, r)
		}
	})), ref, digest)

	// A mirror's http:// is leave for that host alone.
	client := clientFor(nil)
	client.Transport.(registrytest.Network)["http://"+host] = challenge(`Bearer realm="http://auth.test/token"`)
	client.Mirrors = mirrors(t, `mirrors: {quay.io: {endpoint: ["http://`+host+`"]}}`)
	wantFailure(t, client, "quay.io/app:1", registry.Unreachable, "points to auth.test over plain HTTP")
}
