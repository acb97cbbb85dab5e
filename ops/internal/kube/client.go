// Package kube talks to the Kubernetes API, through a node's SSH connection or
// by a kubeconfig, with credentials that stay in memory.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const requestTimeout = 10 * time.Second

// Connector makes a transport to the API that config names, as host sees it. With
// no host, it is as this machine sees it. hangUp closes its connections.
type Connector func(host remote.Host, config *rest.Config) (transport http.RoundTripper, hangUp func(), err error)

// Connect is the Connector for real clusters.
func Connect(host remote.Host, config *rest.Config) (http.RoundTripper, func(), error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	// Our own transport: client-go's would stay in its cache for ever.
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: requestTimeout}).DialContext,
		Proxy:               config.Proxy,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: requestTimeout,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     time.Minute,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: requestTimeout},
	}
	if host != nil { // the operator's proxy variables say nothing of a node's loopback
		transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
			return host.Dial(remote.WithoutQuestions(ctx), address)
		}
	} else if transport.Proxy == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	authenticated, err := rest.HTTPWrappersForConfig(config, transport)
	return authenticated, transport.CloseIdleConnections, err
}

// Client is the API as one server serves it.
type Client struct {
	api     kubernetes.Interface
	dynamic dynamic.Interface
	config  *rest.Config
	http    *http.Client
	hangUp  func()
}

// NewClient reaches the API through a server. It makes no connection yet.
func NewClient(connect Connector, host remote.Host, admin Credentials) (*Client, error) {
	client, err := newClient(connect, host, &rest.Config{
		Host:            admin.Server.String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Certificate, KeyData: admin.Key},
	})
	if err != nil {
		return nil, fmt.Errorf("the admin kubeconfig is unusable: %w", err)
	}
	return client, nil
}

func newClient(connect Connector, host remote.Host, login *rest.Config) (*Client, error) {
	login.UserAgent = "k3deck"
	transport, hangUp, err := connect(host, login)
	if err != nil {
		return nil, err
	}
	c := &Client{hangUp: hangUp, http: &http.Client{Transport: transport}, config: &rest.Config{
		Host: login.Host, Transport: transport, UserAgent: login.UserAgent,
		WarningHandler: rest.NoWarnings{},
		QPS:            -1, // the server's own fairness rules suffice
	}}
	typed := c.Config()
	typed.ContentType = runtime.ContentTypeProtobuf
	if c.api, err = kubernetes.NewForConfigAndClient(typed, c.http); err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(c.Config(), c.http)
	return c, err
}

// Typed is the client for Kubernetes' own kinds. Bound its calls with Call, Get or List.
func (c *Client) Typed() kubernetes.Interface { return c.api }

// Dynamic is the client for any kind. Bound its calls likewise.
func (c *Client) Dynamic() dynamic.Interface { return c.dynamic }

// Config lets a library make clients of its own, over the same connection.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Close ends the client's idle connections.
func (c *Client) Close() { c.hangUp() }

// plain drops the method and URL that net/http puts before a cause: the
// address is the node's loopback, which would only mislead.
func plain(err error) error {
	if wrapped, ok := err.(*url.Error); ok { //nolint:errorlint // only the outermost wrapper is noise
		return wrapped.Err
	}
	return err
}
