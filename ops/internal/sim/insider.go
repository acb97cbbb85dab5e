package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

// insider is a client of one namespace that already holds the lock. Its writes are checked like any other.
type insider struct {
	c                  *cluster
	namespace, manager string
}

func (i insider) Get(resource schema.GroupVersionResource, name string) (*unstructured.Unstructured, error) {
	o := i.c.get(resource.GroupResource(), i.namespace, name)
	if o == nil {
		return nil, apierrors.NewNotFound(resource.GroupResource(), name)
	}
	return &unstructured.Unstructured{Object: fieldsOf(o)}, nil
}

func (i insider) List(resource schema.GroupVersionResource, labelSelector string) (found []unstructured.Unstructured, err error) {
	selector, err := labels.Parse(labelSelector)
	if err != nil {
		return nil, err
	}
	for _, o := range all[object](&i.c.store, resource.GroupResource()) {
		if o.GetNamespace() == i.namespace && selector.Matches(labels.Set(o.GetLabels())) {
			found = append(found, unstructured.Unstructured{Object: fieldsOf(o)})
		}
	}
	return found, nil
}

func (i insider) Apply(resource schema.GroupVersionResource, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := i.send(http.MethodPatch, types.ApplyYAMLPatchType, resource, o.GetName(), "", must(json.Marshal(o.Object))); err != nil {
		return nil, err
	}
	return i.Get(resource, o.GetName())
}

func (i insider) Patch(resource schema.GroupVersionResource, name string, patch []byte, subresources ...string) error {
	return i.send(http.MethodPatch, types.MergePatchType, resource, name, strings.Join(subresources, "/"), patch)
}

func (i insider) Delete(resource schema.GroupVersionResource, name string) error {
	i.c.remove(resource.GroupResource(), i.c.get(resource.GroupResource(), i.namespace, name))
	return nil
}

func (i insider) send(method string, media types.PatchType, resource schema.GroupVersionResource, name, subresource string, body []byte) error {
	query := url.Values{"fieldManager": {i.manager}, "force": {"true"}}
	in := &apiCall{
		Request: &http.Request{Method: method, URL: &url.URL{RawQuery: query.Encode()}, Header: http.Header{"Content-Type": {string(media)}}},
		body:    body, kind: i.c.kinds[resource.GroupResource()], version: resource.Version, namespace: i.namespace, name: name, subresource: subresource,
	}
	if in.kind.name == "" {
		return errNoPath
	}
	_, err := i.c.serveObjects(in)
	return err
}

// applyByHand is `kubectl apply`, except that it removes no field.
func (c *cluster) applyByHand(objects []*unstructured.Unstructured) error {
	defer c.reconcile()
	for _, o := range objects {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		kubectl, body := insider{c, o.GetNamespace(), "kubectl-client-side-apply"}, must(json.Marshal(o.Object))
		err := kubectl.Patch(resource, o.GetName(), body)
		if apierrors.IsNotFound(err) {
			err = kubectl.send(http.MethodPost, "application/json", resource, "", "", body)
		}
		if err != nil {
			return err
		}
		c.establishDefinitions()
	}
	return nil
}

// ApplyByHand creates objects in the host's cluster, or merges fields into them,
// as somebody with kubectl would. A null removes a field, and a list replaces the old one.
func (h *Host) ApplyByHand(manifests string) (err error) {
	var objects []*unstructured.Unstructured
	for text := range strings.SplitSeq(manifests, "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), o); err != nil {
			return err
		}
		objects = append(objects, o)
	}
	h.locked(func() { err = h.k3s.cluster.applyByHand(objects) })
	return err
}

// AWX is an install by hand.
type AWX struct {
	// Operator is awx or ascender. It, Namespace and Name are awx if empty.
	Operator, Namespace, Name string
	// OperatorImage and ProxyImage are as in the operator's source if empty: latest, and for awx a proxy that is gone.
	OperatorImage, ProxyImage string
	// Env is added to the operator's container, as NAME=VALUE.
	Env []string
	// Spec is the AWX object's, as YAML. If it is empty, only the operator is installed.
	Spec string
}

// InstallAWXByHand puts an operator and an AWX object in the host's cluster, as somebody with kubectl would.
func (h *Host) InstallAWXByHand(install AWX) (err error) {
	namespace := cmp.Or(install.Namespace, "awx")
	objects := awxstandin.Manifests(cmp.Or(install.Operator, "awx"), namespace, install.OperatorImage, install.ProxyImage)
	manager := mapsAt(objects[len(objects)-1].Object, "spec", "template", "spec", "containers")[1]
	for _, line := range install.Env {
		name, value, _ := strings.Cut(line, "=")
		manager["env"] = append(manager["env"].([]any), map[string]any{"name": name, "value": value})
	}
	if install.Spec != "" {
		var spec map[string]any
		if err := yaml.Unmarshal([]byte(install.Spec), &spec); err != nil {
			return errors.Join(errors.New("the spec is not a YAML mapping"), err)
		}
		objects = append(objects, &unstructured.Unstructured{Object: map[string]any{"apiVersion": awxGroup + "/v1beta1", "kind": "AWX", "spec": spec,
			"metadata": map[string]any{"namespace": namespace, "name": cmp.Or(install.Name, "awx")}}})
	}
	h.locked(func() {
		c := h.k3s.cluster
		// The definitions are large, and every start of the demo would pay for checking them.
		for ; objects[0].GetKind() == "CustomResourceDefinition"; objects = objects[1:] {
			if c.get(definitionsResource, "", objects[0].GetName()) == nil {
				c.put(definitionsResource, objects[0])
			}
		}
		err = c.applyByHand(objects)
	})
	return err
}
