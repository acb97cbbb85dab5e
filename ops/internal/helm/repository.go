package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/ops/internal/fetch"
)

const (
	// The largest public index has about 30 MiB.
	maxDownload     = 128 << 20
	downloadTimeout = 3 * time.Minute
	maxRedirects    = 10
)

// index is a repository's index.yaml.
type index struct{ Entries map[string][]offer }

func (c *Charts) indexed(ctx context.Context, source Source) ([]offer, error) {
	repository := source.At("")
	repository.Chart = ""
	all, err := c.indexes.get(repository, func() (all index, err error) {
		address, _ := source.resolve("index.yaml")
		data, err := c.get(ctx, source, address)
		if err == nil && (yaml.Unmarshal(data, &all) != nil || all.Entries == nil) {
			err = errors.New("its index.yaml is not a chart index; check the address")
		}
		return all, err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the repository %s: %w", source.Repository, err)
	}
	if names := sortedKeys(all.Entries); all.Entries[source.Chart] == nil && len(names) > 0 {
		distance := func(name string) int { return levenshtein.ComputeDistance(name, source.Chart) }
		nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
		return nil, fmt.Errorf("%s has no chart %s; the nearest name there is %s", source.Repository, source.Chart, nearest)
	}
	return all.Entries[source.Chart], nil
}

// resolve takes an address from the index, which may be relative to the repository.
func (s Source) resolve(reference string) (*url.URL, error) {
	address, err := url.Parse(reference)
	if err != nil || address.IsAbs() {
		return address, err
	}
	base, _ := url.Parse(s.Repository)
	address = base.JoinPath("/").ResolveReference(address)
	address.RawQuery = cmp.Or(address.RawQuery, base.RawQuery) // a signed address carries its token there
	return address, nil
}

func (c *Charts) download(ctx context.Context, source Source, reference, digest string) (*Chart, error) {
	address, err := source.resolve(reference)
	if err == nil && address.Scheme == "oci" { // some indexes only point into a registry
		return c.pullReference(ctx, source.elsewhere(address), address.Host+address.Path)
	}
	var data []byte
	if err == nil {
		data, err = c.get(ctx, source, address)
	}
	if err == nil && digest != "" && fmt.Sprintf("%x", sha256.Sum256(data)) != strings.TrimPrefix(digest, "sha256:") {
		err = errors.New("it does not have the checksum that the index gives; try again, or tell the repository's owner")
	}
	var loaded *Chart
	if err == nil {
		loaded, err = chartFromArchive(data)
	}
	if err != nil {
		shown, _, _ := strings.Cut(reference, "?")
		return nil, fmt.Errorf("cannot download %s: %w", shown, err)
	}
	return loaded, nil
}

// elsewhere drops the login for an address that is not the repository's own.
func (s Source) elsewhere(address *url.URL) Source {
	own, _ := url.Parse(cmp.Or(s.Repository, s.Chart))
	if !s.passCredentials && (own == nil || own.Scheme != address.Scheme || own.Host != address.Host) {
		s.username, s.password = "", ""
	}
	return s
}

// checkRedirect is stricter than net/http, which hands a login on to a subdomain, another port and plain HTTP.
func (a access) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return errors.New("it redirects without end")
	}
	next.Header.Del("Referer") // a signed address has its token there
	if first := earlier[0].URL; !a.passCredentials && (first.Scheme != next.URL.Scheme || first.Host != next.URL.Host) {
		next.Header.Del("Authorization")
	}
	return nil
}

func (c *Charts) get(ctx context.Context, source Source, address *url.URL) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, downloadTimeout, errors.New("not done after "+downloadTimeout.String()))
	defer cancel()
	client, err := c.client(ctx, source)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if login := source.elsewhere(address); login.username+login.password != "" {
		request.SetBasicAuth(login.username, login.password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, explainConnection(errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	switch status := fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)); response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("it answered %s; check repository_username and repository_password", status)
	default:
		return nil, fmt.Errorf("it answered %s; check the address", status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDownload+1))
	if len(data) > maxDownload {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDownload>>20)
	}
	return data, err
}

func explainConnection(err error) error {
	switch {
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return fmt.Errorf("%w; name its CA in repository_ca_file", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; use http://, or for a registry set plain_http", err)
	}
	return err
}

// client is bound to ctx, as Helm's registry client passes no context on.
func (c *Charts) client(ctx context.Context, source Source) (*http.Client, error) {
	transport := c.Transport
	if real, ok := transport.(*http.Transport); ok {
		config, err := source.tlsConfig()
		if err != nil {
			return nil, err
		}
		own := real.Clone()
		own.TLSClientConfig = config
		transport = fetch.OrThrough(own, c.Relay)
	}
	return &http.Client{Transport: boundTransport{ctx, transport}, CheckRedirect: source.checkRedirect}, nil
}

type boundTransport struct {
	ctx   context.Context
	inner http.RoundTripper
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.inner.RoundTrip(request.WithContext(t.ctx))
}

func (a access) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.caFile != "" {
		data, err := os.ReadFile(a.caFile)
		if err != nil {
			return nil, fmt.Errorf("repository_ca_file: %w", err)
		}
		// Beside the system's: an archive may lie at another host.
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("repository_ca_file: %s has no certificate in PEM form", a.caFile)
		}
	}
	if a.certFile+a.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(a.certFile, a.keyFile)
		if err != nil {
			return nil, fmt.Errorf("repository_cert_file and repository_key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
