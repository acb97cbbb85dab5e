// Package kube talks to the Kubernetes API through a node's SSH connection,
// with credentials that stay in memory.
package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const requestTimeout = 10 * time.Second

// Connector makes a client for the API that config names, as host sees it.
// hangUp closes its connections.
type Connector func(host remote.Host, config *rest.Config) (client kubernetes.Interface, hangUp func(), err error)

// Connect is the Connector for real hosts.
func Connect(host remote.Host, config *rest.Config) (kubernetes.Interface, func(), error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	// Our own transport: client-go's would obey the operator's proxy variables,
	// and stay in its cache for ever.
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return host.Dial(remote.WithoutQuestions(ctx), address)
		},
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: requestTimeout,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     time.Minute,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: requestTimeout},
	}
	client, err := kubernetes.NewForConfigAndClient(config, &http.Client{Transport: transport})
	return client, transport.CloseIdleConnections, err
}

// Client is the API as one server serves it.
type Client struct {
	api    kubernetes.Interface
	hangUp func()
}

// NewClient makes no connection yet.
func NewClient(connect Connector, host remote.Host, admin Credentials) (*Client, error) {
	api, hangUp, err := connect(host, &rest.Config{
		Host:            admin.Server.String(),
		TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Certificate, KeyData: admin.Key},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		UserAgent:       "k3deck",
		WarningHandler:  rest.NoWarnings{},
		QPS:             -1, // the server's own fairness rules suffice
	})
	if err != nil {
		return nil, fmt.Errorf("the admin kubeconfig is unusable: %w", err)
	}
	return &Client{api: api, hangUp: hangUp}, nil
}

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
