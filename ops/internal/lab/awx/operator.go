//go:build lab

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// probeAddress is where the real operator's manifests have the kubelet knock.
const probeAddress = ":6789"

func runOperator() error {
	api, err := podapi.Connect(apiAddress)
	if err != nil {
		return err
	}
	operator := awxstandin.Operator{
		API: namespaceAPI{api, os.Getenv("WATCH_NAMESPACE")}, Getenv: os.Getenv, Log: os.Stdout, Version: askVersion,
		Lag: 2 * time.Second, Patience: 20 * time.Second, Retry: time.Second,
	}
	go repeat(func() error {
		_, err := operator.Step(time.Now())
		return err
	})
	return http.ListenAndServe(probeAddress, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

func askVersion(pod *unstructured.Unstructured) (string, error) {
	address, _, _ := unstructured.NestedString(pod.Object, "status", "podIP")
	response, err := client.Get(fmt.Sprintf("http://%s:%d%s", address, awxstandin.WebPort, versionPath))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(response.Body)
	return string(text), errors.Join(err, response.Body.Close())
}

// namespaceAPI is awxstandin.API on the real API server.
type namespaceAPI struct {
	api       *podapi.API
	namespace string
}

func (n namespaceAPI) path(resource schema.GroupVersionResource, rest ...string) string {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	return path.Join(root, resource.Group, resource.Version, "namespaces", n.namespace, resource.Resource, path.Join(rest...))
}

func (n namespaceAPI) Get(resource schema.GroupVersionResource, name string) (*unstructured.Unstructured, error) {
	var found *unstructured.Unstructured
	err := n.api.Get(n.path(resource, name), &found)
	return found, typed(err)
}

func (n namespaceAPI) List(resource schema.GroupVersionResource, labelSelector string) ([]unstructured.Unstructured, error) {
	var found unstructured.UnstructuredList
	err := n.api.Get(n.path(resource)+"?labelSelector="+url.QueryEscape(labelSelector), &found)
	return found.Items, typed(err)
}

func (n namespaceAPI) Apply(resource schema.GroupVersionResource, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var live *unstructured.Unstructured
	err := n.api.Apply(n.path(resource, wanted.GetName()), awxstandin.FieldManager, wanted, &live)
	return live, typed(err)
}

func (n namespaceAPI) Patch(resource schema.GroupVersionResource, name string, patch []byte, subresources ...string) error {
	target := n.path(resource, name, path.Join(subresources...)) + "?fieldManager=" + awxstandin.FieldManager
	return typed(n.api.Call(http.MethodPatch, target, json.RawMessage(patch), nil))
}

func (n namespaceAPI) Delete(resource schema.GroupVersionResource, name string) error {
	return typed(n.api.Call(http.MethodDelete, n.path(resource, name), nil, nil))
}

// typed turns a refusal into the error that client-go would give.
func typed(err error) error {
	if refusal, ok := errors.AsType[*podapi.StatusError](err); ok {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(refusal.Code), Message: refusal.Error()}}
	}
	return err
}
