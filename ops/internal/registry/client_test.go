package registry_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

const origin = "https://registry.test"

var multi = registrytest.Image{
	Platforms: []string{"windows/amd64", "linux/arm64/v8", "linux/arm/v6", "linux/arm/v7", "linux/amd64"},
	Env:       []string{"VERSION=1", "OPTIONS=a=b"},
}

func parse(t *testing.T, text string) registry.Ref {
	t.Helper()
	ref, err := registry.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return ref
}

func clientOf(handler http.Handler) *registry.Client {
	return &registry.Client{Transport: registrytest.Network{origin: handler}, Anonymous: true}
}

func wantDigest(t *testing.T, client *registry.Client, ref, want string) {
	t.Helper()
	if got, err := client.Head(t.Context(), parse(t, ref)); err != nil || got.Digest != want {
		t.Errorf("%s: got %v, %v; want %s", ref, got, err, want)
	}
}

func wantFailure(t *testing.T, client *registry.Client, ref string, state registry.State, text string) {
	t.Helper()
	_, err := client.Head(t.Context(), parse(t, ref))
	if registry.StateOf(err) != state || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("%s: got %s, %v; want %s, %s", ref, registry.StateOf(err), err, state, text)
	}
	if text := fmt.Sprint(err); strings.Contains(text, "/v2/") || strings.Contains(text, "s3cret") {
		t.Errorf("%s: the error shows too much: %s", ref, text)
	}
}

func count(server *registrytest.Registry, prefix string) int {
	return len(slices.DeleteFunc(server.Requests(), func(line string) bool { return !strings.HasPrefix(line, prefix) }))
}

// except answers requests whose method and path contain this text in another way.
func except(server http.Handler, text string, other http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Method+" "+r.URL.Path+"$", text) {
			other(w, r)
		} else {
			server.ServeHTTP(w, r)
		}
	})
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// pass moves the clock of a synctest bubble.
func pass(span time.Duration) { <-time.After(span) }

func TestDigestsPlatformsAndEnvironment(t *testing.T) {
	hub := &registrytest.Registry{Tokens: true}
	index := hub.Push("library/redis", "latest", multi)
	single := hub.Push("library/redis", "6", registrytest.Image{Env: multi.Env})
	client := &registry.Client{Transport: registrytest.Network{"https://registry-1.docker.io": hub}, Anonymous: true}
	heads := map[string]registry.Manifest{
		"redis": {Digest: index, Index: true}, "docker.io/library/redis:6": {Digest: single}, "redis:ignored@" + single: {Digest: single},
	}
	for text, want := range heads {
		if got, err := client.Head(t.Context(), parse(t, text)); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	if count(hub, "GET /v2/library") != 0 || strings.Contains(fmt.Sprint(hub.Requests()), "ns=") {
		t.Errorf("want plain HEADs only, got %q", hub.Requests())
	}

	hub.Push("library/redis", "latest", registrytest.Image{})
	for text, head := range heads {
		want := []string{"linux/amd64"}
		if head.Index {
			want = []string{"linux/amd64", "linux/arm", "linux/arm64", "windows/amd64"}
		}
		if got, err := client.Platforms(t.Context(), parse(t, text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
		if got, err := client.Env(t.Context(), parse(t, text)); err != nil || !maps.Equal(got, map[string]string{"VERSION": "1", "OPTIONS": "a=b"}) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	if requests := slices.Sorted(slices.Values(hub.Requests())); len(slices.Compact(slices.Clone(requests))) != len(requests) {
		t.Errorf("something was asked twice: %q", requests)
	}
	if _, err := client.Head(t.Context(), registry.Ref{Repository: "redis", Tag: "../6"}); err == nil || !strings.Contains(err.Error(), "not an image reference") {
		t.Errorf("a malformed Ref: got %v", err)
	}
}

func TestAnIndexThatStatesNoPlatforms(t *testing.T) {
	server := &registrytest.Registry{}
	inner := server.Push("app", "inner", registrytest.Image{Platforms: []string{"linux/arm64"}})
	single := server.Push("app", "single", registrytest.Image{})
	index := fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"digest":%q},{"digest":%q}]}`, inner, single)
	got, err := clientOf(except(server, "/outer", reply(200, index))).Platforms(t.Context(), parse(t, "registry.test/app:outer"))
	if err != nil || !slices.Equal(got, []string{"linux/amd64", "linux/arm64"}) {
		t.Errorf("got %v, %v", got, err)
	}
	malformed := except(server, "/outer", reply(200, `{"schemaVersion":2,"manifests":[{"digest":"../../x"}]}`))
	if _, err := clientOf(malformed).Env(t.Context(), parse(t, "registry.test/app:outer")); !strings.Contains(fmt.Sprint(err), "malformed digest") {
		t.Errorf("got %v", err)
	}
}

func TestRegistriesThatNeedMoreThanAHead(t *testing.T) {
	server := &registrytest.Registry{Tokens: true}
	digest := server.Push("app", "1", multi)
	noHeader := func(w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		server.ServeHTTP(recorder, r)
		reply(recorder.Code, recorder.Body.String(), "Content-Type", recorder.Header().Get("Content-Type"))(w, r)
	}
	for name, handler := range map[string]http.Handler{
		"no digest header": except(server, "/manifests/", noHeader),
		"no HEAD":          except(server, "HEAD", reply(405, "")),
		"HEAD forbidden":   except(server, "HEAD", reply(403, "")),
		"an open ping":     except(server, "/v2/$", reply(200, "")),
	} {
		t.Run(name, func(t *testing.T) {
			client := clientOf(handler)
			for _, ref := range []string{"registry.test/app:1", "registry.test/app@" + digest} {
				if got, err := client.Head(t.Context(), parse(t, ref)); err != nil || got != (registry.Manifest{Digest: digest, Index: true}) {
					t.Errorf("%s: got %v, %v", ref, got, err)
				}
			}
			wantFailure(t, client, "registry.test/app:2", registry.Gone, "registry.test does not have the tag 2")
		})
	}
}

func TestFailuresAreToldApart(t *testing.T) {
	const ping, token, manifest = "/v2/$", "/token", "/manifests/"
	const limit = "is limiting requests: 100 allowed in 6 hours, 0 left"
	page := reply(404, "<html>s3cret", "Content-Type", "text/html")
	other := registrytest.Image{}.Parts()[1]
	for _, test := range []struct {
		at     string
		answer http.HandlerFunc
		state  registry.State
		text   string
	}{
		{ping, registrytest.TooManyRequests, registry.RateLimited, limit},
		{ping, reply(403, "s3cret"), registry.Denied, "registry.test denied access"},
		{ping, page, registry.Unreachable, "not as a registry"},
		{ping, reply(502, "s3cret"), registry.Unreachable, "answered 502 Bad Gateway"},
		{ping, silence, registry.Unreachable, "cannot reach registry.test: no answer in time"},
		{ping, reply(302, "", "Location", origin+"/v2/"), registry.Unreachable, "too many redirects"},
		{ping, reply(401, "", "WWW-Authenticate", `Bearer realm="https://auth.test/?s3cret"`), registry.Unreachable, "token service of registry.test: no route"},
		{ping, reply(401, "", "WWW-Authenticate", `Bearer service=x`), registry.Unreachable, "missing realm"},
		{token, registrytest.TooManyRequests, registry.RateLimited, limit},
		{token, reply(403, "s3cret"), registry.Denied, "does not exist or is private"},
		{token, page, registry.Unreachable, "token service of registry.test answered 404"},
		{token, reply(404, `{"errors":[{"code":"NAME_UNKNOWN"}]}`), registry.Gone, "no such repository"},
		{token, reply(500, "s3cret"), registry.Unreachable, "answered 500"},
		{token, reply(200, `{"refresh_token":"s3cret"}`), registry.Unreachable, "sent no token"},
		{token, silence, registry.Unreachable, "no answer in time"},
		{manifest, registrytest.TooManyRequests, registry.RateLimited, limit},
		{manifest, reply(429, "", "Retry-After", "90"), registry.RateLimited, "try again in 2 minutes"},
		{manifest, reply(401, ""), registry.Denied, "does not exist or is private"},
		{manifest, reply(403, "s3cret"), registry.Denied, "does not exist or is private"},
		{manifest, reply(404, "", "Content-Type", "application/json"), registry.Gone, "does not have this digest"},
		{manifest, reply(404, `{"errors":[{"code":"MANIFEST_UNKNOWN"}]}`, "Content-Type", "text/plain"), registry.Gone, "does not have this digest"},
		{manifest, page, registry.Unreachable, "not as a registry"},
		{manifest, reply(503, ""), registry.Unreachable, "answered 503 Service Unavailable"},
		{manifest, reply(200, string(other.Body), "Docker-Content-Digest", other.Digest, "Content-Type", string(other.MediaType)), registry.Unreachable, "does not match its digest"},
		{manifest, reply(200, strings.Repeat(" ", 9<<20)), registry.Unreachable, "more than 8 MiB"},
		{"/", reply(200, "<html>s3cret"), registry.Unreachable, "not an image"},
		{"/", except(reply(404, ""), ping, reply(200, "")).ServeHTTP, registry.Unreachable, "not as a registry"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			client := clientOf(except(&registrytest.Registry{Tokens: true}, test.at, test.answer))
			wantFailure(t, client, "registry.test/app@"+someDigest, test.state, test.text)
			if waited := time.Since(start); waited != 0 && (waited != 15*time.Second || !strings.Contains(test.text, "in time")) {
				t.Errorf("%s at %s: waited %v", test.text, test.at, waited)
			}
		})
	}
}

func TestADozenImagesTakeAsLongAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &registrytest.Registry{Tokens: true, Delay: 100 * time.Millisecond}
		client, start := clientOf(server), time.Now()
		var lookups sync.WaitGroup
		for i := range 12 {
			name := fmt.Sprint("app", i)
			digest := server.Push(name, "1", registrytest.Image{Env: []string{"NAME=" + name}})
			for _, version := range []string{":1", ":1", "@" + digest} {
				lookups.Go(func() { wantDigest(t, client, "registry.test/"+name+version, digest) })
			}
		}
		lookups.Wait()
		got := [3]int{count(server, "GET /v2/"), count(server, "GET /token"), count(server, "HEAD")}
		if took := time.Since(start); took != 3*server.Delay || got != [3]int{1, 12, 24} {
			t.Errorf("took %v, with %v pings, tokens and HEADs", took, got)
		}
	})
}

func TestWhatIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &registrytest.Registry{Tokens: true}
		first := server.Push("app", "1", multi)
		client := clientOf(server)

		server.Limit(true)
		wantFailure(t, client, "registry.test/app:1", registry.RateLimited, "limiting")
		if count(server, "HEAD") != 1 || count(server, "GET /v2/app") != 0 {
			t.Errorf("a 429 was retried: %q", server.Requests())
		}
		server.Limit(false)
		wantDigest(t, client, "registry.test/app:1", first)

		wantFailure(t, client, "registry.test/app:2", registry.Gone, "tag 2")
		second := server.Push("app", "2", registrytest.Image{})
		wantFailure(t, client, "registry.test/app:2", registry.Gone, "tag 2")

		server.Delete("app", first)
		pass(time.Hour) // The token has run out too.
		wantDigest(t, client, "registry.test/app:1", first)
		wantDigest(t, client, "registry.test/app:2", second)
	})
}

func TestOneCallersCancellingDoesNotFailAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &registrytest.Registry{Tokens: true, Delay: time.Second}
		digest := server.Push("app", "1", multi)
		client := clientOf(server)
		ctx, cancel := context.WithCancel(t.Context())
		var lookups sync.WaitGroup
		for range 2 { // One does the work and one waits for it.
			lookups.Go(func() {
				if _, err := client.Head(ctx, parse(t, "registry.test/app:1")); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v", err)
				}
			})
		}
		synctest.Wait()
		lookups.Go(func() { wantDigest(t, client, "registry.test/app:1", digest) })
		lookups.Go(func() { wantDigest(t, client, "registry.test/app@"+digest, digest) })
		synctest.Wait()
		cancel()
		lookups.Wait()
	})
}
