//go:build lab

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// definitionDelay is how long the API may take to serve the kind of a new CRD.
const definitionDelay = 3 * time.Second

// clusterAPI is fluxstandin.API on the real API server.
type clusterAPI struct {
	api       *podapi.API
	manager   string
	resources map[schema.GroupVersionKind]metav1.APIResource
}

func newClusterAPI(api *podapi.API, manager string) clusterAPI {
	return clusterAPI{api, manager, map[schema.GroupVersionKind]metav1.APIResource{}}
}

// path asks the API for the resource of a kind that it has not met.
func (c clusterAPI) path(kind schema.GroupVersionKind, namespace string, rest ...string) (string, error) {
	root := path.Join("/apis", kind.Group, kind.Version)
	if kind.Group == "" {
		root = "/api/" + kind.Version
	}
	if _, known := c.resources[kind]; !known {
		var served metav1.APIResourceList
		if err := typed(c.api.Get(root, &served)); err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		for _, resource := range served.APIResources {
			if !strings.Contains(resource.Name, "/") {
				c.resources[kind.GroupVersion().WithKind(resource.Kind)] = resource
			}
		}
	}
	resource, known := c.resources[kind]
	if !known {
		return "", fmt.Errorf("no matches for kind %q in version %q", kind.Kind, kind.GroupVersion())
	}
	if resource.Namespaced && namespace != "" {
		root = path.Join(root, "namespaces", namespace)
	}
	return path.Join(root, resource.Name, path.Join(rest...)), nil
}

func (c clusterAPI) Get(kind schema.GroupVersionKind, namespace, name string) (found *unstructured.Unstructured, err error) {
	target, err := c.path(kind, namespace, name)
	if err == nil {
		err = c.api.Get(target, &found)
	}
	return found, typed(err)
}

func (c clusterAPI) List(kind schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	var found unstructured.UnstructuredList
	target, err := c.path(kind, "")
	if err == nil {
		err = c.api.Get(target, &found)
	}
	return found.Items, typed(err)
}

func (c clusterAPI) Apply(o *unstructured.Unstructured) error {
	var target string
	if err := podapi.Retry(definitionDelay, func() (err error) {
		target, err = c.path(o.GroupVersionKind(), o.GetNamespace(), o.GetName())
		return err
	}); err != nil {
		return err
	}
	return typed(c.api.Apply(target, c.manager, o, nil))
}

func (c clusterAPI) PatchStatus(kind schema.GroupVersionKind, namespace, name string, patch []byte) error {
	target, err := c.path(kind, namespace, name, "status")
	if err == nil {
		err = c.api.Call(http.MethodPatch, target+"?fieldManager="+c.manager, json.RawMessage(patch), nil)
	}
	return typed(err)
}

func (c clusterAPI) Delete(kind schema.GroupVersionKind, namespace, name string) error {
	target, err := c.path(kind, namespace, name)
	if err == nil {
		err = c.api.Call(http.MethodDelete, target, nil, nil)
	}
	return typed(err)
}

// typed turns a refusal into the error that client-go would give.
func typed(err error) error {
	refusal, ok := errors.AsType[*podapi.StatusError](err)
	if !ok {
		return err
	}
	status := metav1.Status{Code: int32(refusal.Code), Message: refusal.Error()}
	_ = json.Unmarshal(refusal.Body, &status) // a path that nothing serves is answered in plain text
	return &apierrors.StatusError{ErrStatus: status}
}
