package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

var (
	errRefused = errors.New("connection refused")
	errNoPath  = failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
)

func failure(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

// SetAPIFault has fault called before every request to the Kubernetes API. An
// error from it is a lost connection, or if it is a StatusError the server's refusal.
func (f *Fleet) SetAPIFault(fault func(*http.Request) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.apiFault = fault
}

// Connect is a kube.Connector. The API answers only while the host, or with no
// host the one at the config's address, serves the cluster whose CA the config has.
func (f *Fleet) Connect(host remote.Host, config *rest.Config) (http.RoundTripper, func(), error) {
	h, simulated := host.(*Host)
	if host != nil && !simulated {
		return nil, nil, errors.New("not a simulated host")
	}
	config = rest.CopyConfig(config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, nil, err
	}
	return &connection{fleet: f, host: h, ca: string(config.CAData)}, func() {}, nil
}

type connection struct {
	fleet *Fleet
	host  *Host
	ca    string
}

func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	in := &apiCall{Request: request, server: c.host}
	c.fleet.mu.Lock()
	fault := c.fleet.apiFault
	c.fleet.mu.Unlock()
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		in.body, in.Request = body, request.WithContext(request.Context())
		in.Body = io.NopCloser(bytes.NewReader(body)) // for fault to read
	}
	if fault != nil {
		if err := fault(in.Request); errors.As(err, new(*apierrors.StatusError)) {
			return in.respond(statusOf(err)), nil
		} else if err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	answer, err := c.serve(in)
	if err != nil {
		return nil, err
	}
	if slow, ok := answer.(slowAnswer); ok {
		return slow()
	}
	return in.respond(answer), nil
}

// slowAnswer takes time, and so runs without the lock.
type slowAnswer func() (*http.Response, error)

func (c *connection) serve(in *apiCall) (any, error) {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	if in.server == nil && in.URL.Scheme == "https" && in.URL.Port() == "6443" {
		in.server = c.fleet.hosts[in.URL.Hostname()]
	}
	switch {
	case in.server == nil || !in.server.serving():
		return nil, errRefused
	case in.server.k3s.cluster.ca.pem != c.ca:
		return nil, errors.New("certificate signed by unknown authority")
	}
	answer, err := in.server.k3s.cluster.serve(in)
	if err != nil {
		return statusOf(err), nil
	}
	return answer, nil
}

// apiCall is one request while it is served.
type apiCall struct {
	*http.Request
	body    []byte
	server  *Host
	created bool

	kind                                  kind
	version, namespace, name, subresource string
}

func (in *apiCall) param(name string) string { return in.URL.Query().Get(name) }

func statusOf(err error) metav1.Status {
	var known *apierrors.StatusError
	if !errors.As(err, &known) {
		known = apierrors.NewBadRequest(err.Error())
	}
	status := known.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	return status
}

// respond sends a string or a stream as it is, and anything else as JSON.
func (in *apiCall) respond(answer any) *http.Response {
	response := &http.Response{StatusCode: http.StatusOK, Request: in.Request, ContentLength: -1, Header: http.Header{
		"Content-Type": {"application/json"}, "Date": {time.Now().UTC().Format(http.TimeFormat)},
	}}
	if status, ok := answer.(metav1.Status); ok {
		response.StatusCode = int(status.Code)
	} else if in.created {
		response.StatusCode = http.StatusCreated
	}
	switch answer := answer.(type) {
	case *stream:
		response.Body = answer
	case string:
		response.Header.Set("Content-Type", "text/plain")
		response.Body = io.NopCloser(strings.NewReader(answer))
	default:
		response.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(answer))))
	}
	return response
}

// route reads /api/VERSION or /apis/GROUP/VERSION, and then [/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]].
func (c *cluster) route(in *apiCall, path string) (found bool) {
	if rest, core := strings.CutPrefix(path, "api/"); core {
		path = "apis//" + rest
	}
	parts := strings.Split(path, "/")
	if len(parts) < 4 || parts[0] != "apis" {
		return false
	}
	group, rest := parts[1], parts[3:]
	if in.version = parts[2]; len(rest) > 2 && rest[0] == "namespaces" {
		in.namespace, rest = rest[1], rest[2:]
	}
	if len(rest) > 3 {
		return false
	}
	rest = append(rest, "", "")
	in.kind, in.name, in.subresource = c.kinds[schema.GroupResource{Group: group, Resource: rest[0]}], rest[1], rest[2]
	acrossNamespaces := in.namespace == "" && in.name == "" && in.Method == http.MethodGet
	return slices.Contains(in.kind.versions, in.version) && (acrossNamespaces || in.kind.namespaced == (in.namespace != ""))
}

func (c *cluster) serve(in *apiCall) (any, error) {
	path := strings.Trim(in.URL.Path, "/")
	if path == "metrics" {
		return "# TYPE apiserver_requested_deprecated_apis gauge\n", nil
	}
	if parts := proxyPattern.FindStringSubmatch(in.URL.Path); parts != nil {
		return c.proxy(in, parts)
	}
	if parts := summaryPattern.FindStringSubmatch(in.URL.Path); parts != nil {
		return c.summary(parts[1])
	}
	if !c.route(in, path) {
		if answer := c.describe(path, in.server.version(in.server.k3s.command.binary)); answer != nil && in.Method == http.MethodGet {
			return answer, nil
		}
		return nil, errNoPath
	}
	if in.Method != http.MethodGet {
		defer c.reconcile()
	}
	return c.serveObjects(in)
}

func (c *cluster) serveObjects(in *apiCall) (any, error) {
	old := c.get(in.kind.GroupResource, in.namespace, in.name)
	custom, isCustom := old.(*unstructured.Unstructured)
	switch verb := strings.TrimSpace(in.Method + " " + in.subresource); {
	case in.name == "" && verb == "GET":
		return c.list(in)
	case in.name == "" && verb == "POST":
		return c.write(in, nil)
	case in.name == "":
	case old == nil && (verb != "PATCH" || !in.applies()):
		return nil, apierrors.NewNotFound(in.kind.GroupResource, in.name)
	case verb == "GET":
		return in.present(old), nil
	case verb == "PUT", verb == "PATCH":
		return c.write(in, old)
	case verb == "PATCH status" && isCustom && in.mediaType() == string(types.MergePatchType):
		return c.patchStatus(in, custom)
	case verb == "DELETE":
		return c.delete(in, old)
	case in.kind.GroupResource == podsResource:
		return c.servePod(in, verb, old.(*corev1.Pod))
	}
	return nil, apierrors.NewMethodNotSupported(in.kind.GroupResource, in.Method)
}
