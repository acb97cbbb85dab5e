// Package registrytest is a strict container registry for tests, and the means
// to keep a test away from real ones.
package registrytest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const tokenLife = 5 * time.Minute

var contentPath = regexp.MustCompile(`^/v2/(.+)/((?:manifests|blobs)/[^/]+)$`)

// Registry is an http.Handler that serves pulls. The zero value is empty and
// open to all. Set its fields before the first request.
type Registry struct {
	// Tokens makes it ask for a token from its own /token. Like Docker Hub, it
	// then answers 401 for a repository that does not exist.
	Tokens bool
	// With Tokens, repositories under private/ need this login.
	User, Password string
	// Delay is added to every request.
	Delay time.Duration

	mu           sync.Mutex
	repositories map[string]map[string]Part
	tokens       map[string]token
	limited      bool
	requests     []string
}

type token struct {
	repository string
	expires    time.Time
}

// Push stores an image, moves the tag to it and returns its top-level digest.
func (r *Registry) Push(repository, tag string, image Image) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.repositories == nil {
		r.repositories = map[string]map[string]Part{}
	}
	if r.repositories[repository] == nil {
		r.repositories[repository] = map[string]Part{}
	}
	var top Part
	for _, top = range image.Parts() {
		kind := "blobs/"
		if top.IsManifest() {
			kind = "manifests/"
		}
		r.repositories[repository][kind+top.Digest] = top
	}
	r.repositories[repository]["manifests/"+tag] = top
	return top.Digest
}

// Delete removes a manifest and the tags that point to it.
func (r *Registry) Delete(repository, digest string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.repositories[repository], func(_ string, part Part) bool { return part.Digest == digest })
}

// Limit makes it answer requests for manifests with TooManyRequests, or stop doing so.
func (r *Registry) Limit(limited bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limited = limited
}

// Requests lists what it was asked, as "HEAD /v2/library/redis/manifests/7".
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	select {
	case <-time.After(r.Delay):
	case <-request.Context().Done():
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, request.Method+" "+request.URL.RequestURI())
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")

	match := contentPath.FindStringSubmatch(request.URL.Path)
	switch {
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED")
	case request.URL.Path == "/token" && r.Tokens:
		r.serveToken(w, request)
	case request.URL.Path == "/v2/":
		if r.Tokens {
			challenge(w, request)
		}
	case match != nil:
		r.serveContent(w, request, match[1], match[2])
	default:
		http.NotFound(w, request)
	}
}

func (r *Registry) serveToken(w http.ResponseWriter, request *http.Request) {
	user, password, loggedIn := request.BasicAuth()
	if loggedIn && (user != r.User || password != r.Password) {
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
		return
	}
	scope := strings.Split(request.URL.Query().Get("scope"), ":")
	if len(scope) != 3 || scope[0] != "repository" || scope[2] != "pull" || request.URL.Query().Get("service") != "registrytest" {
		refuse(w, http.StatusBadRequest, "UNSUPPORTED")
		return
	}
	if r.tokens == nil {
		r.tokens = map[string]token{}
	}
	text := rand.Text()
	if repository := scope[1]; r.repositories[repository] != nil && (loggedIn || !strings.HasPrefix(repository, "private/")) {
		r.tokens["Bearer "+text] = token{repository, time.Now().Add(tokenLife)}
	}
	_ = json.NewEncoder(w).Encode(object{"token": text, "expires_in": tokenLife.Seconds()})
}

func (r *Registry) serveContent(w http.ResponseWriter, request *http.Request, repository, name string) {
	token := r.tokens[request.Header.Get("Authorization")]
	part, found := r.repositories[repository][name]
	accepted := strings.Join(request.Header.Values("Accept"), ",")
	switch {
	case r.Tokens && (token.repository != repository || time.Now().After(token.expires)):
		challenge(w, request)
	case !found && strings.HasPrefix(name, "blobs/"):
		refuse(w, http.StatusNotFound, "BLOB_UNKNOWN")
	case r.limited && strings.HasPrefix(name, "manifests/"):
		TooManyRequests(w, request)
	case !found, part.IsManifest() && !strings.Contains(accepted, string(part.MediaType)):
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
	default:
		w.Header().Set("Content-Type", string(part.MediaType))
		w.Header().Set("Docker-Content-Digest", part.Digest)
		_, _ = w.Write(part.Body)
	}
}

// TooManyRequests answers as Docker Hub does over its limit.
func TooManyRequests(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("RateLimit-Limit", "100;w=21600")
	w.Header().Set("RateLimit-Remaining", "0;w=21600")
	refuse(w, http.StatusTooManyRequests, "TOOMANYREQUESTS")
}

func challenge(w http.ResponseWriter, request *http.Request) {
	scheme := "http"
	if request.TLS != nil {
		scheme = "https"
	}
	origin := cmp.Or(request.URL.Scheme, scheme) + "://" + request.Host
	w.Header().Set("WWW-Authenticate", `Bearer realm="`+origin+`/token",service="registrytest"`)
	refuse(w, http.StatusUnauthorized, "UNAUTHORIZED")
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"errors": []object{{"code": code}}})
}
