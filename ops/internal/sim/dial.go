package sim

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"
)

// Dial implements remote.Host. A server's port 6443 serves the API with real TLS, over a pipe.
func (h *Host) Dial(_ context.Context, address string) (conn net.Conn, err error) {
	h.locked(func() {
		if address != "127.0.0.1:6443" || !h.serving() {
			err = errRefused
			return
		}
		names := append([]string{"127.0.0.1", "localhost", h.k3s.node}, h.k3s.command.all("tls-san")...)
		for _, network := range h.hardware.Networks {
			names = append(names, networkAddress(network))
		}
		certificate, key := h.k3s.cluster.ca.issue("k3s", names...)
		var pair tls.Certificate
		if pair, err = tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
			return
		}
		var far net.Conn
		conn, far = net.Pipe()
		config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.VerifyClientCertIfGiven,
			ClientCAs: h.k3s.cluster.ca.pool, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
		go serveOne(tls.Server(far, config), h.apiHandler(h.k3s.cluster))
	})
	return conn, err
}

func (h *Host) apiHandler(c *cluster) http.Handler {
	api := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &connection{fleet: h.fleet, host: h, ca: c.ca.pem},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 && r.URL.Path != "/version" {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		api.ServeHTTP(w, r)
	})
}

// serveOne serves HTTP on one connection, until that is closed.
func serveOne(conn net.Conn, handler http.Handler) {
	listener := &oneListener{conn: make(chan net.Conn, 1), addr: conn.LocalAddr()}
	listener.conn <- conn
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	_ = server.Serve(listener)
}

// oneListener fails after its one connection, which ends Serve and leaves the connection served.
type oneListener struct {
	conn chan net.Conn
	addr net.Addr
}

func (l *oneListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conn:
		return conn, nil
	default:
		return nil, net.ErrClosed
	}
}

func (l *oneListener) Close() error   { return nil }
func (l *oneListener) Addr() net.Addr { return l.addr }

func networkAddress(network string) string {
	address, _, _ := strings.Cut(strings.Fields(network)[1], "/")
	return address
}
