// Package fetch brings files to nodes, verified. It works whether the operator,
// the nodes or both can reach the source.
package fetch

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const (
	maxTextSize = 1 << 20
	textTimeout = 20 * time.Second
)

//go:embed get.sh
var getScript string

// Fetcher downloads for one operator.
type Fetcher struct {
	Transport http.RoundTripper
	// CacheDir keeps the files that had to be pushed, by checksum.
	CacheDir string

	downloading sync.Mutex
}

// NewTransport honours the operator's proxy variables, and gives up soon on a
// source that only the nodes can reach.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: 30 * time.Second,
		DisableKeepAlives:     true,
	}
}

// Relay is a node that fetches what the operator cannot reach.
type Relay struct {
	Name string
	Host remote.Host
	// Proxies is NAME=VALUE lines.
	Proxies string
}

// StatusError is a server's refusal. Asking from a node would not change it.
type StatusError struct {
	URL  string
	Code int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.URL, e.Code, http.StatusText(e.Code))
}

// Text returns a small file.
func (f *Fetcher) Text(ctx context.Context, address string, relay Relay) (string, error) {
	return f.get(ctx, "text", address, relay, func(ctx context.Context) (string, error) {
		data, err := f.Bytes(ctx, address, maxTextSize)
		return string(data), err
	})
}

// Bytes returns a file of at most limit bytes, by the Transport alone.
func (f *Fetcher) Bytes(ctx context.Context, address string, limit int) ([]byte, error) {
	response, err := f.open(ctx, address, true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than %d bytes", limit)
	}
	return data, err
}

// Redirect returns where an address redirects to, or "".
func (f *Fetcher) Redirect(ctx context.Context, address string, relay Relay) (string, error) {
	return f.get(ctx, "redirect", address, relay, func(ctx context.Context) (string, error) {
		response, err := f.open(ctx, address, false)
		if err != nil {
			return "", err
		}
		return response.Header.Get("Location"), response.Body.Close()
	})
}

// GetCall fetches "text" or a "redirect" from a node. Its output is not facts.
func GetCall(kind, address, proxies string) remote.Call {
	return remote.Call{Script: remote.Script{Name: "fetch-get", Body: getScript}, Args: []string{kind, curlQuoted(address), proxies}}
}

// curlQuoted makes an address safe between the double quotes of a curl config line.
var curlQuoted = strings.NewReplacer(`"`, "%22", `\`, "%5C", "\n", "%0A", "\r", "%0D", " ", "%20").Replace

func (f *Fetcher) get(ctx context.Context, kind, address string, relay Relay, local func(context.Context) (string, error)) (string, error) {
	localCtx, cancel := context.WithTimeout(ctx, textTimeout)
	defer cancel()
	text, localErr := local(localCtx)
	var refused *StatusError
	if localErr == nil || errors.As(localErr, &refused) && refused.Code == http.StatusNotFound {
		return text, localErr
	}
	outputs, err := relay.Host.Run(ctx, GetCall(kind, address, relay.Proxies))
	if err == nil {
		return outputs[0], nil
	}
	if strings.Contains(err.Error(), "returned error: 404") {
		return "", &StatusError{URL: address, Code: http.StatusNotFound}
	}
	if failed := (*remote.ScriptError)(nil); errors.As(err, &failed) && len(failed.Tail) > 0 {
		err = errors.New(failed.Tail[len(failed.Tail)-1])
	}
	return "", fmt.Errorf("cannot fetch %s from this machine (%w) or from %s (%w)", address, localErr, relay.Name, err)
}

func (f *Fetcher) open(ctx context.Context, address string, followRedirects bool) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: f.Transport}
	if !followRedirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		return nil, wrapped.Err // callers name the address themselves
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, &StatusError{URL: address, Code: response.StatusCode}
	}
	return response, nil
}
