package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// Credentials reach one API server as its administrator.
type Credentials struct {
	Server url.URL
	// ServerName is the name to check the certificate for, where it does not cover Server.
	ServerName           string
	CA, Certificate, Key []byte
}

// ParseCredentials takes only the address, CA, certificate and key from a
// node's kubeconfig. Whatever else it names, such as a program to run, must
// not reach the operator's machine.
func ParseCredentials(kubeconfig string) (Credentials, error) {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil {
		return Credentials{}, errors.New("it is not a kubeconfig") // the parser's message may quote a key
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return Credentials{}, errors.New("it has no current context")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	server, err := url.Parse(cluster.Server)
	if err != nil || server.Scheme != "https" || server.Port() == "" {
		return Credentials{}, errors.New("its server is not an https address with a port")
	}
	if len(cluster.CertificateAuthorityData) == 0 || len(user.ClientCertificateData) == 0 || len(user.ClientKeyData) == 0 {
		return Credentials{}, errors.New("it does not hold its CA, certificate and key inline")
	}
	return Credentials{
		Server: url.URL{Scheme: "https", Host: server.Host},
		CA:     cluster.CertificateAuthorityData, Certificate: user.ClientCertificateData, Key: user.ClientKeyData,
	}, nil
}

// ServingCertificate returns the certificate that the API presents, verified against the CA.
func (c Credentials) ServingCertificate(ctx context.Context, host remote.Host) (*x509.Certificate, error) {
	ctx, cancel := request(ctx)
	defer cancel()
	conn, err := host.Dial(ctx, c.Server.Host)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CA)
	client := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: c.Server.Hostname(), MinVersion: tls.VersionTLS12})
	if err := client.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return client.ConnectionState().PeerCertificates[0], nil
}

// Kubeconfig returns a file whose cluster, user and context all have the name.
func (c Credentials) Kubeconfig(name string) ([]byte, error) {
	return c.MergeInto(nil, name)
}

// ErrNameTaken is a kubeconfig in which the name belongs to another cluster.
var ErrNameTaken = errors.New("the name belongs to another cluster there")

// MergeInto adds the entries to an existing kubeconfig, or renews them. It
// keeps every other entry, and the current context if there is one.
func (c Credentials) MergeInto(existing []byte, name string) ([]byte, error) {
	config, err := clientcmd.Load(existing)
	if err != nil {
		return nil, errors.New("it is not a valid kubeconfig; `kubectl config view` says why")
	}
	if err := c.checkNameIsFree(config, name); err != nil {
		return nil, err
	}
	config.Clusters[name] = &api.Cluster{Server: c.Server.String(), TLSServerName: c.ServerName, CertificateAuthorityData: c.CA}
	config.AuthInfos[name] = &api.AuthInfo{ClientCertificateData: c.Certificate, ClientKeyData: c.Key}
	if config.Contexts[name] == nil { // an existing one may have a namespace
		config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	}
	if config.CurrentContext == "" {
		config.CurrentContext = name
	}
	return clientcmd.Write(*config)
}

// checkNameIsFree allows entries of the same cluster, and of one that was
// rebuilt at the same address.
func (c Credentials) checkNameIsFree(config *api.Config, name string) error {
	cluster := config.Clusters[name]
	if cluster != nil && !bytes.Equal(cluster.CertificateAuthorityData, c.CA) && cluster.Server != c.Server.String() {
		return fmt.Errorf("%w, at %s", ErrNameTaken, cluster.Server)
	}
	for contextName, entry := range config.Contexts {
		if entry.Cluster != name && (contextName == name || entry.AuthInfo == name) || contextName == name && entry.AuthInfo != name {
			return fmt.Errorf("%w, in context %s", ErrNameTaken, contextName)
		}
	}
	if cluster == nil && config.AuthInfos[name] != nil {
		return fmt.Errorf("%w, as a user", ErrNameTaken)
	}
	return nil
}

// OtherContexts lists the contexts of a kubeconfig besides the named one.
func OtherContexts(kubeconfig []byte, name string) []string {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil
	}
	delete(config.Contexts, name)
	return slices.Sorted(maps.Keys(config.Contexts))
}
