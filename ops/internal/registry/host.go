package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/k3deck/k3deck/ops/internal/fetch"
)

const (
	// maxBodySize is far more than any manifest or config needs.
	maxBodySize      = 8 << 20
	maxRedirects     = 10
	apiVersionHeader = "Docker-Distribution-Api-Version"
)

// host is an endpoint that has answered a ping.
type host struct {
	endpoint
	transport http.RoundTripper
	// challenge is how it wants clients to log in, if it said so.
	challenge *transport.Challenge
	// isRegistry is set if its answer could not be an ordinary web server's.
	isRegistry bool
}

// answer is a response that has been read and closed.
type answer struct {
	status int
	header http.Header
	body   []byte
	// from is the host that answered, after any redirects.
	from string
}

// connect pings an endpoint, once. The library's ping is not used, because it
// falls back to plain HTTP for private addresses and hides a 429's headers.
func (c *Client) connect(ctx context.Context, e endpoint) (*host, error) {
	return c.hosts.get(ctx, e.label()+" "+e.url.String(), func() (*host, error) {
		h := &host{endpoint: e, transport: e.config.tls.apply(c.Transport)}
		got, err := h.send(ctx, http.MethodGet, h.url.JoinPath("/"), "")
		if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(h.url.Hostname()) {
			h.url.Scheme = "http"
			got, err = h.send(ctx, http.MethodGet, h.url.JoinPath("/"), "")
		}
		if err != nil {
			return nil, e.config.tls.explain(err)
		}
		h.challenge = h.challengeIn(got)
		h.isRegistry = got.header.Get(apiVersionHeader) != "" || h.challenge != nil && h.challenge.Scheme == bearer
		switch {
		case got.status == http.StatusOK, got.status == http.StatusUnauthorized:
			return h, nil
		case got.status >= http.StatusInternalServerError, got.status == http.StatusTooManyRequests:
		case h.url.Path != apiRoot:
			// A mirror below a path need not answer at that path itself.
			return h, nil
		case got.status == http.StatusNotFound:
			return nil, h.notARegistry()
		}
		return nil, refusal(h.label(), got.status, got.header)
	})
}

func (h *host) notARegistry() error {
	return fail(Unreachable, "%s answered, but not as a registry", h.label())
}

func (h *host) send(ctx context.Context, method string, address *url.URL, authorization string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return answer{}, unreachable(h.label(), err)
	}
	request.Header.Set("Accept", acceptedTypes)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	got := answer{from: address.Host}
	client := http.Client{Transport: h, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) >= maxRedirects {
			return errors.New("too many redirects")
		}
		// Go would pass it on to another port or a subdomain.
		if got.from = next.URL.Host; got.from != address.Host {
			next.Header.Del("Authorization")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, unreachable(h.label(), err)
	}
	defer func() { _ = response.Body.Close() }()
	got.status, got.header = response.StatusCode, response.Header
	if got.body, err = io.ReadAll(io.LimitReader(response.Body, maxBodySize+1)); err != nil {
		return answer{}, unreachable(h.label(), err)
	}
	if len(got.body) > maxBodySize {
		return answer{}, fail(Unreachable, "%s sent more than %d MiB", h.label(), maxBodySize>>20)
	}
	return got, nil
}

// RoundTrip carries every request for this host, also those to its token
// service and those that follow a redirect.
func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	if !h.allows(request) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fail(Unreachable, "%s points to %s over plain HTTP, which is not safe", h.label(), shortLine(request.URL.Host))
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "k3deck")
	return h.transport.RoundTrip(request)
}

// allows keeps plain HTTP to this machine and to mirrors that ask for it. Such
// a mirror may send us elsewhere, but not with credentials.
func (h *host) allows(request *http.Request) bool {
	to := request.URL.Hostname()
	if request.URL.Scheme == "https" || isLoopback(to) {
		return true
	}
	hasCredentials := request.Header.Get("Authorization") != "" || request.Method == http.MethodPost
	return h.isMirror && h.url.Scheme == "http" && (to == h.url.Hostname() || !hasCredentials)
}

func isLoopback(hostname string) bool {
	return strings.EqualFold(hostname, "localhost") || net.ParseIP(hostname).IsLoopback()
}

// tlsSettings name files on the nodes, which this machine may not have.
type tlsSettings struct {
	caFile, certFile, keyFile string
	skipVerify                bool
}

func (s tlsSettings) apply(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = fetch.NewTransport()
	}
	standard, ok := base.(*http.Transport)
	if !ok || s == (tlsSettings{}) {
		return base
	}
	own := standard.Clone()
	// Nobody could close this copy's idle connections.
	own.DisableKeepAlives = true
	if own.TLSClientConfig == nil {
		own.TLSClientConfig = &tls.Config{}
	}
	config := own.TLSClientConfig
	config.InsecureSkipVerify = config.InsecureSkipVerify || s.skipVerify
	if authorities, err := os.ReadFile(s.caFile); err == nil {
		if config.RootCAs == nil {
			config.RootCAs, _ = x509.SystemCertPool()
		}
		if config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs = config.RootCAs.Clone()
		config.RootCAs.AppendCertsFromPEM(authorities)
	}
	if pair, err := tls.LoadX509KeyPair(s.certFile, s.keyFile); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	return own
}

// explain adds the likely reason for an unknown authority.
func (s tlsSettings) explain(err error) error {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !unknown || s.caFile == "" {
		return err
	}
	if _, readErr := os.ReadFile(s.caFile); readErr != nil {
		return fail(Unreachable, "%v (its ca_file %s cannot be read on this machine)", err, shortLine(s.caFile))
	}
	return err
}
