//go:build lab

package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

var errExists = errors.New("it exists already")

// api is the Kubernetes API at the address in the pod's environment.
type api struct {
	url    string
	client *http.Client
}

func connect() (*api, error) {
	ca, err := os.ReadFile(accountDir + "ca.crt")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	a := &api{
		url:    "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		client: &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}
	log.Printf("level=info msg=%q host=%s", "Connecting to the API server", a.url)
	if err := retry(3*time.Second, func() error { return a.call(http.MethodGet, "/version", nil, nil) }); err != nil {
		return nil, fmt.Errorf("unable to contact the API server: %w", err)
	}
	return a, nil
}

func (a *api) call(method, path string, body, answer any) error {
	// The kubelet replaces the token from time to time.
	token, err := os.ReadFile(accountDir + "token")
	if err != nil {
		return err
	}
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, a.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	data, err = io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return err
	case method == http.MethodPost && response.StatusCode == http.StatusConflict:
		return errExists
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(data, answer)
}

// retry returns the last error once the time is up.
func retry(limit time.Duration, try func() error) error {
	deadline := time.Now().Add(limit)
	for {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
