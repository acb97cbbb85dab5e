//go:build lab

package main

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
)

const (
	userHeader  = "X-Remote-User"
	groupHeader = "X-Remote-Group"
)

// tlsAs makes a client present one of the server's own certificates.
func (s *server) tlsAs(name string) (*tls.Config, error) {
	identity, err := readKeyPair(s.tlsPath(name))
	if err != nil {
		return nil, err
	}
	return clientTLS(s.cas[serverCA].Cert, identity)
}

// apiProxy passes requests on to the API server. TLS ends here, so the subject
// of a client's certificate travels in headers, which the API server believes
// only from the proxy's certificate. Bearer tokens pass unchanged.
func (s *server) apiProxy() (http.Handler, error) {
	config, err := s.tlsAs(proxyCert)
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		// HTTP/1.1 only, because exec and port-forward upgrade their connection.
		Transport:     &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: 32, DisableCompression: true},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "apiserver not ready", http.StatusServiceUnavailable)
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: s.apiAddress()})
			for name := range r.Out.Header {
				if strings.HasPrefix(name, "X-Remote-") {
					r.Out.Header.Del(name)
				}
			}
			if cert := s.caller(r.In); cert != nil {
				r.Out.Header.Set(userHeader, cert.Subject.CommonName)
				r.Out.Header[groupHeader] = cert.Subject.Organization
			}
		},
	}, nil
}
