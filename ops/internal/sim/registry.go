package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

// RegistryFault is how a registry treats the operator's machine. The nodes pull all the same.
type RegistryFault int

const (
	RegistryWorks RegistryFault = iota
	RegistryDenies
	RegistryLimitsRate
	RegistryUnreachable
)

// registry answers for every host, as an anonymous registry. Asked with ?ns=,
// as a mirror is, it passes through what it does not have itself.
type registry struct {
	repositories map[string]*repository
	// builds counts the pushes to each NAME:TAG.
	builds   map[string]int
	faults   map[string]RegistryFault
	requests []string
}

// SetRegistryFault takes a host as in an image's name, such as docker.io.
func (f *Fleet) SetRegistryFault(host string, fault RegistryFault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.registry.faults[host] = fault
}

// RegistryRequests lists what the operator's machine has asked, as in "HEAD quay.io/v2/ansible/awx/manifests/24.6.1".
func (f *Fleet) RegistryRequests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.registry.requests)
}

// reply makes a response. headers is names and values in turn.
func reply(request *http.Request, status int, body string, headers ...string) *http.Response {
	response := &http.Response{StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)), Header: http.Header{}, Request: request, ContentLength: int64(len(body))}
	for pair := range slices.Chunk(headers, 2) {
		response.Header.Set(pair[0], pair[1])
	}
	if request.Method == http.MethodHead {
		body = ""
	}
	response.Body = io.NopCloser(strings.NewReader(body))
	return response
}

func (f *Fleet) serveRegistry(request *http.Request) (*http.Response, error) {
	host, upstream := strings.Replace(request.URL.Host, "registry-1.docker.io", "docker.io", 1), request.URL.Query().Get("ns")
	f.registry.requests = append(f.registry.requests, request.Method+" "+host+request.URL.Path)
	answer := func(status int, mediaType, body string, headers ...string) (*http.Response, error) {
		return reply(request, status, body, append(headers, "Content-Type", mediaType, "Docker-Distribution-API-Version", "registry/2.0")...), nil
	}
	refuse := func(status int, code string, headers ...string) (*http.Response, error) {
		return answer(status, "application/json", `{"errors":[{"code":"`+code+`"}]}`, headers...)
	}
	switch fault := f.registry.faults[host]; {
	case fault == RegistryUnreachable:
		return nil, errors.New("network is unreachable")
	case path.Clean(request.URL.Path) == "/v2":
		return answer(http.StatusOK, "application/json", "{}")
	case fault == RegistryDenies:
		return refuse(http.StatusUnauthorized, "UNAUTHORIZED")
	case fault == RegistryLimitsRate:
		return refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS", "RateLimit-Limit", "100;w=21600", "RateLimit-Remaining", "0;w=21600")
	}
	folder, version := path.Split(strings.TrimPrefix(request.URL.Path, "/v2"))
	name, wantsBlob := path.Dir(path.Clean(folder)), path.Base(folder) == "blobs"
	r := cmp.Or(f.repositories()[host+name], f.repositories()[upstream+name])
	if r == nil {
		return refuse(http.StatusNotFound, "NAME_UNKNOWN")
	}
	digest := cmp.Or(r.tags[version], version)
	found, exists := r.documents[digest]
	if !exists || wantsBlob != (found.mediaType == configType) {
		return refuse(http.StatusNotFound, "MANIFEST_UNKNOWN")
	}
	return answer(http.StatusOK, found.mediaType, found.text, "Docker-Content-Digest", digest, "Content-Length", strconv.Itoa(len(found.text)))
}
