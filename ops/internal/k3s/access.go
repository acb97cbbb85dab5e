package k3s

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// Access is the administrator's way to the API.
type Access struct {
	// Credentials has the address at which others reach the API.
	kube.Credentials
	// Via names the jump host behind which that address lies, if any.
	Via string
	// LocalName is a name in the certificate of every server, for a tunnel to check.
	LocalName string
}

// Access picks a server that answers, and an address that its certificate covers.
func (c *Cluster) Access(ctx context.Context, findings *finding.List) (access Access, err error) {
	if len(c.liveServers()) == 0 {
		return access, c.whyNoServer()
	}
	err = c.api.each(ctx, func(server *apiServer) error {
		admin, err := server.credentials()
		if err != nil {
			return err
		}
		certificate, err := admin.ServingCertificate(ctx, server.member.Host)
		if err != nil {
			return fmt.Errorf("the API does not answer: %w", err)
		}
		access = Access{Credentials: admin, Via: server.member.Route.Via, LocalName: admin.Server.Hostname()}
		access.chooseAddress(ctx, server.member, certificate, findings)
		return nil
	})
	if err != nil {
		return access, fmt.Errorf("cannot reach the API of %s: %w; `k3deck status` shows the servers", c.Name, err)
	}
	return access, nil
}

func (c *Cluster) whyNoServer() error {
	if i := slices.IndexFunc(c.Members, func(m *Member) bool { return m.isServer() && m.Err != nil }); i >= 0 {
		return fmt.Errorf("%s: %w", c.Members[i].Name, c.Members[i].Err)
	}
	if slices.ContainsFunc(c.Members, func(m *Member) bool { return m.isServer() && m.Live.joined() }) {
		return errors.New("the servers belong to different clusters; `k3deck status` shows which")
	}
	return fmt.Errorf("no server of %s has k3s yet; run `k3deck apply` first", c.Name)
}

// deadAddress reports a virtual IP address that nothing serves, as seen from a
// server. A name may resolve only where the operator is, so it is not tried.
func deadAddress(ctx context.Context, m *Member, host, port string) bool {
	if _, err := netip.ParseAddr(host); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := m.Host.Dial(ctx, net.JoinHostPort(host, port))
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

func (a *Access) chooseAddress(ctx context.Context, m *Member, certificate *x509.Certificate, findings *finding.List) {
	covers := func(host string) bool { return host != "" && certificate.VerifyHostname(host) == nil }
	host := m.Route.Address
	switch endpoint := m.Wanted.endpoint; {
	case endpoint == host:
	case covers(endpoint) && deadAddress(ctx, m, endpoint, a.Server.Port()):
		findings.Add(report.Warning, "endpoint", m.Name, "nothing answers it at the endpoint %s, so the kubeconfig names the server itself", endpoint).
			Fix("set that address up, for example with kube-vip; then fetch the kubeconfig again")
	case covers(endpoint):
		host, a.Via = endpoint, ""
	case endpoint != "":
		findings.Add(report.Warning, "endpoint", m.Name, "its certificate does not cover the endpoint %s yet, so the kubeconfig names the server itself", endpoint).
			Fix("apply adds it; then fetch the kubeconfig again")
	}
	// The inventory's address is the one known to lead there, even if by NAT or by a name.
	if !covers(host) {
		a.ServerName = a.LocalName
		findings.Add(report.Note, "tls-san", m.Name, "its certificate does not cover %s, so the kubeconfig has it checked as %s", host, a.LocalName).
			Fix("set k3s_api_endpoint to that address and apply, to have it covered")
	}
	a.Server.Host = net.JoinHostPort(host, a.Server.Port())
}

// DialAPI connects to the API through any server that answers.
func (c *Cluster) DialAPI(ctx context.Context) (conn net.Conn, err error) {
	err = c.api.each(ctx, func(server *apiServer) error {
		admin, err := server.credentials()
		if err == nil {
			conn, err = server.member.Host.Dial(ctx, admin.Server.Host)
		}
		return err
	})
	return conn, err
}
