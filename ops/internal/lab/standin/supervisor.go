//go:build lab

package main

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
)

// What nodes ask of a server. This protocol is the stand-in's own, not that of k3s.
const (
	bootstrapPath = "/v1-k3s/server-bootstrap"
	memberPath    = "/v1-k3s/etcd-member"
	joinPath      = "/v1-k3s/join"
	snapshotPath  = "/db/snapshot"
)

type bootstrapAnswer struct {
	Authorities authorities
	Settings    clusterSettings
}

var errUnauthorized = &statusError{http.StatusUnauthorized, "not authorized"}

// startSupervisor opens port 6443. What it does not answer itself goes to the API server.
func (s *server) startSupervisor(context.Context) error {
	pair, err := readKeyPair(s.tlsPath(apiServingCert))
	if err != nil {
		return err
	}
	cert, err := pair.parse()
	if err != nil {
		return err
	}
	proxy, err := s.apiProxy()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	mux.HandleFunc("GET /cacerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(s.cas[serverCA].Cert) })
	mux.Handle("POST "+bootstrapPath, s.endpoint(s.serveBootstrap))
	mux.Handle("POST "+memberPath, s.endpoint(s.serveMember))
	mux.Handle("POST "+joinPath, s.endpoint(s.serveJoin))
	mux.Handle("POST "+snapshotPath, s.endpoint(s.serveSnapshot))

	listener, err := net.Listen("tcp", net.JoinHostPort(s.cfg.get("bind-address"), strconv.Itoa(s.port)))
	if err != nil {
		return err
	}
	supervisor := &http.Server{
		Handler:   mux,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequestClientCert},
		ErrorLog:  log.New(io.Discard, "", 0), // every port probe would be a handshake error
	}
	go func() { s.fail(supervisor.ServeTLS(listener, "", "")) }()
	return nil
}

// endpoint answers with what serve returns, once the server is ready.
func (s *server) endpoint(serve func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "runtime core not ready", http.StatusServiceUnavailable)
			return
		}
		answer, err := serve(r)
		if err == nil {
			err = json.NewEncoder(w).Encode(answer)
		}
		if err != nil {
			status := &statusError{code: http.StatusInternalServerError}
			errors.As(err, &status)
			http.Error(w, err.Error(), status.code)
		}
	}
}

func (s *server) serveBootstrap(r *http.Request) (any, error) {
	if !hasPassword(r, s.token.password) {
		return nil, errUnauthorized
	}
	if s.etcd == nil {
		return nil, &statusError{http.StatusBadRequest, "etcd disabled"}
	}
	return bootstrapAnswer{Authorities: s.cas, Settings: s.settings}, nil
}

func (s *server) serveMember(r *http.Request) (any, error) {
	if _, err := s.serveBootstrap(r); err != nil {
		return nil, err
	}
	var joiner member
	if err := json.NewDecoder(r.Body).Decode(&joiner); err != nil {
		return nil, err
	}
	return s.addLearner(r.Context(), joiner)
}

func hasPassword(r *http.Request, want string) bool {
	_, got, _ := r.BasicAuth()
	return want != "" && subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}

// caller returns the request's client certificate, or nil unless the cluster signed it.
func (s *server) caller(r *http.Request) *x509.Certificate {
	if len(r.TLS.PeerCertificates) == 0 {
		return nil
	}
	cert := r.TLS.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: certPool(s.cas[clientCA].Cert), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := cert.Verify(options); err != nil {
		return nil
	}
	return cert
}
