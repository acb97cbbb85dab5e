//go:build lab

package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// client speaks JSON to a supervisor, an API server or etcd's gateway.
type client struct {
	base     string
	password string // sent only to a supervisor
	http     *http.Client
}

func newClient(base string, config *tls.Config) *client {
	dialer := net.Dialer{Timeout: 3 * time.Second}
	return &client{base: base, http: &http.Client{Transport: &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
	}}}
}

// clientTLS trusts only the CA, and presents the identity unless that is empty.
func clientTLS(caPEM []byte, identity keyPair) (*tls.Config, error) {
	config := &tls.Config{RootCAs: certPool(caPEM)}
	if len(identity.Cert) == 0 {
		return config, nil
	}
	cert, err := identity.parse()
	config.Certificates = []tls.Certificate{cert}
	return config, err
}

// dialSupervisor fetches a server's CA, checks it against the token, and returns
// it with a client that trusts only that CA.
func dialSupervisor(ctx context.Context, url string, tok token, identity keyPair) (*client, []byte, error) {
	var caPEM []byte
	if err := newClient(url, &tls.Config{InsecureSkipVerify: true}).get(ctx, "/cacerts", &caPEM); err != nil {
		return nil, nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	if err := tok.checkCA(caPEM); err != nil {
		return nil, nil, err
	}
	config, err := clientTLS(caPEM, identity)
	if err != nil {
		return nil, nil, err
	}
	supervisor := newClient(url, config)
	supervisor.password = tok.password
	return supervisor, caPEM, nil
}

// statusError is an answer other than success.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

func hasStatus(err error, code int) bool {
	var status *statusError
	return errors.As(err, &status) && status.code == code
}

func (c *client) get(ctx context.Context, path string, out any) error {
	return c.call(ctx, http.MethodGet, path, nil, out)
}

// call sends in and decodes the answer into out. Either may be nil, and a *[]byte gets the raw answer.
func (c *client) call(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(body)
	if err := errors.Join(err, body.Close()); err != nil || out == nil {
		return err
	}
	if raw, ok := out.(*[]byte); ok {
		*raw = data
		return nil
	}
	return json.Unmarshal(data, out)
}

// open returns the body of a successful answer.
func (c *client) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	if c.password != "" {
		request.SetBasicAuth("node", c.password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 400))
	message := fmt.Sprintf("%s%s: %s: %s", c.base, path, response.Status, strings.TrimSpace(string(text)))
	return nil, errors.Join(&statusError{code: response.StatusCode, text: message}, err, response.Body.Close())
}
