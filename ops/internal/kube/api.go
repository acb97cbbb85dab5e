package kube

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// bulkTimeout bounds a list that may run to megabytes on a slow link.
const bulkTimeout = time.Minute

// API runs requests that are safe to repeat, through any server that answers.
type API func(ctx context.Context, requests func(*Client) error) error

// Pick returns a client that answers now, for work that cannot be repeated.
func (api API) Pick(ctx context.Context) (picked *Client, err error) {
	err = api(ctx, func(client *Client) error {
		picked = client
		_, err := client.Version(ctx)
		return err
	})
	return picked, err
}

// Call makes one request with the usual deadline, and a plain error.
func Call[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := request(ctx)
	defer cancel()
	result, err := call(ctx)
	return result, plain(err)
}

// List is Call for a client's List method, with a longer deadline.
func List[T any](ctx context.Context, list func(context.Context, metav1.ListOptions) (T, error), options metav1.ListOptions) (T, error) {
	ctx, cancel := context.WithTimeoutCause(quiet(ctx), bulkTimeout, errors.New("no answer within "+bulkTimeout.String()))
	defer cancel()
	result, err := list(ctx, options)
	return result, plain(err)
}

// Get is Call for a client's Get method. An object that is absent is nil.
func Get[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string) (*T, error) {
	found, err := Call(ctx, func(ctx context.Context) (*T, error) { return get(ctx, name, metav1.GetOptions{}) })
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return found, nil
}

// Together runs requests side by side, and returns the first error.
func Together(requests ...func() error) error {
	errs := make([]error, len(requests))
	var all sync.WaitGroup
	for i, request := range requests {
		all.Go(func() { errs[i] = request() })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// Forbidden reports a request that this user may not make.
func Forbidden(err error) bool { return apierrors.IsForbidden(err) }

// Version is the API server's.
func (c *Client) Version(ctx context.Context) (*version.Info, error) {
	return Call(ctx, discovery.NewDiscoveryClient(c.api.Discovery().RESTClient()).ServerVersionWithContext)
}

// Object returns one object of any kind, or nil.
func (c *Client) Object(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	return Get(ctx, func(ctx context.Context, name string, options metav1.GetOptions) (*unstructured.Unstructured, error) {
		return c.dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, options)
	}, name)
}

// Objects lists a kind in all namespaces. A kind that the cluster lacks has none.
func (c *Client) Objects(ctx context.Context, resource schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	list, err := List(ctx, c.dynamic.Resource(resource).List, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return list.Items, nil
}

// Apply makes an object as given by server-side apply, and returns the result. The fields that
// k3deck applied before and now leaves out are removed, and those of others stay. With dryRun nothing is stored.
func (c *Client) Apply(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	options := metav1.ApplyOptions{FieldManager: "k3deck", Force: true}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return c.apply(ctx, resource, object, options)
}

// ApplyAs is Apply in the name of another program, which is to carry on with the object.
func (c *Client) ApplyAs(ctx context.Context, manager string, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return c.apply(ctx, ResourceOf(object), object, metav1.ApplyOptions{FieldManager: manager, Force: true})
}

func (c *Client) apply(ctx context.Context, resource schema.GroupVersionResource, object *unstructured.Unstructured, options metav1.ApplyOptions) (*unstructured.Unstructured, error) {
	return Call(ctx, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.dynamic.Resource(resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), object, options)
	})
}
