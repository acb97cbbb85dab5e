package awx

import (
	"cmp"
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

	"github.com/k3deck/k3deck/ops/internal/kube"
)

const (
	pingPath    = "api/v2/ping/"
	pingTimeout = 10 * time.Second
)

// pingError is an answer that is not AWX's.
type pingError struct{ status int }

func (e *pingError) Error() string {
	switch {
	case e.status == http.StatusOK:
		return "the answer is not AWX's ping"
	case e.status < http.StatusBadRequest:
		return "it redirects, as AWX does while it migrates"
	}
	return fmt.Sprintf("it answers %d %s", e.status, http.StatusText(e.status))
}

// ping follows no redirect and requires JSON: while AWX migrates, it leads to a page that says 200.
func ping(ctx context.Context, transport http.RoundTripper, address, host string) (version string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pingTimeout, errors.New("no answer within "+pingTimeout.String()))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Host = cmp.Or(host, request.Host)
	request.Header.Set("Accept", "application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct{ Version string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || response.StatusCode != http.StatusOK || answer.Version == "" {
		return "", &pingError{response.StatusCode}
	}
	return answer.Version, nil
}

// errNoProxy is the API server's refusal, as AWX asks no login for a ping.
var errNoProxy = errors.New("this user may not get services/proxy, so the Service was not pinged")

// pingService goes through the API server, and so needs no way into the cluster's network.
func (c Cluster) pingService(ctx context.Context, in *instance) (string, error) {
	client, err := c.API.Pick(ctx)
	if err != nil {
		return "", err
	}
	_, _, path := in.address()
	config, port := client.Config(), any(80)
	if strings.EqualFold(in.text("service_type"), "LoadBalancer") && in.spec["loadbalancer_port"] != nil {
		port = in.spec["loadbalancer_port"]
	}
	version, err := ping(ctx, config.Transport, fmt.Sprintf("%s/api/v1/namespaces/%s/services/%s-service:%v/proxy%s%s", strings.TrimSuffix(config.Host, "/"), in.namespace, in.name, port, path, pingPath), "")
	if refused, ok := errors.AsType[*pingError](err); ok && refused.status == http.StatusForbidden {
		return "", errNoProxy
	}
	return version, err
}

// ingressAddress is the controller's, or else a node's, as one on the host's network may publish none.
func (c Cluster) ingressAddress(ctx context.Context, in *instance) (string, error) {
	ingress := in.ingress()
	if ingress == nil {
		return "", errors.New("the operator has not made it")
	}
	for _, published := range ingress.Status.LoadBalancer.Ingress {
		return cmp.Or(published.IP, published.Hostname), nil
	}
	nodes, err := c.nodes(ctx)
	if ready := first(nodes.Sorted(), func(node kube.Node) bool { return node.Ready && node.Address != "" }); ready.Address != "" {
		return ready.Address, nil
	}
	return "", cmp.Or(err, errors.New("it has no address"))
}

// pingIngress connects to the address, so that it needs no DNS record. named sends the instance's host name.
func (c Cluster) pingIngress(ctx context.Context, in *instance, address string, named bool) error {
	scheme, host, path := in.address()
	if host = strings.Replace(host, "*", "awx", 1); !named {
		host = ""
	}
	port := map[string]string{"http": "80", "https": "443"}[scheme]
	transport := c.Transport
	if real, ok := transport.(*http.Transport); ok {
		own := real.Clone()
		// The ping carries no secret and trusts nothing, and the certificate is often the site's own.
		own.Proxy, own.TLSClientConfig = nil, &tls.Config{ServerName: host, InsecureSkipVerify: true}
		if c.Relay != nil {
			own.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return c.Relay(ctx, address) }
		}
		transport = own
	}
	_, err := ping(ctx, transport, scheme+"://"+net.JoinHostPort(address, port)+path+pingPath, host)
	if refused, ok := errors.AsType[*pingError](err); ok && scheme == "http" && refused.status/100 == 3 { // a controller that sends all to HTTPS
		_, err = ping(ctx, transport, "https://"+net.JoinHostPort(address, "443")+path+pingPath, host)
	}
	if err != nil {
		return fmt.Errorf("at %s: %w", address, err)
	}
	return nil
}
