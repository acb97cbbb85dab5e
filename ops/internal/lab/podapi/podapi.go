//go:build lab

// Package podapi lets a stand-in program in a pod call the Kubernetes API as
// its ServiceAccount. It keeps client-go out of those programs, which is slow to link.
package podapi

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

// FirstServer is the API on node1. The lab has no kube-proxy, so the Service's address does not work.
const FirstServer = "198.51.100.11:6443"

// ErrExists is the answer to a POST of a name that is taken.
var ErrExists = errors.New("it exists already")

// StatusError is any other refusal by the API.
type StatusError struct {
	Code int
	Body []byte
	text string
}

func (e *StatusError) Error() string { return e.text }

// API is one API server.
type API struct {
	url    string
	client *http.Client
}

// Connect fails if the API does not answer at HOST:PORT within 3 s.
func Connect(address string) (*API, error) {
	ca, err := os.ReadFile(accountDir + "ca.crt")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	a := &API{
		url:    "https://" + address,
		client: &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}
	log.Printf("level=info msg=%q host=%s", "Connecting to the API server", a.url)
	if err := Retry(3*time.Second, func() error { return a.Call(http.MethodGet, "/version", nil, nil) }); err != nil {
		return nil, fmt.Errorf("unable to contact the API server: %w", err)
	}
	return a, nil
}

// Namespace returns the pod's own.
func Namespace() (string, error) {
	name, err := os.ReadFile(accountDir + "namespace")
	return string(name), err
}

// Get decodes the object or list at path into answer.
func (a *API) Get(path string, answer any) error { return a.Call(http.MethodGet, path, nil, answer) }

// Call sends body and decodes the answer; either may be nil. A PATCH is a merge patch.
func (a *API) Call(method, path string, body, answer any) error {
	contentType := "application/json"
	if method == http.MethodPatch {
		contentType = "application/merge-patch+json"
	}
	return a.send(method, path, contentType, body, answer)
}

// Apply is a server-side apply that takes fields over from other managers.
func (a *API) Apply(path, manager string, body, answer any) error {
	return a.send(http.MethodPatch, path+"?force=true&fieldManager="+manager, "application/apply-patch+yaml", body, answer)
}

func (a *API) send(method, path, contentType string, body, answer any) error {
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
	request.Header.Set("Content-Type", contentType)
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	data, err = io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return err
	case method == http.MethodPost && response.StatusCode == http.StatusConflict:
		return ErrExists
	case response.StatusCode >= http.StatusMultipleChoices:
		return &StatusError{response.StatusCode, data, fmt.Sprintf("%s %s: %s: %s", method, path, response.Status, data)}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(data, answer)
}

// Retry returns the last error once the time is up.
func Retry(limit time.Duration, try func() error) error {
	deadline := time.Now().Add(limit)
	for {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
