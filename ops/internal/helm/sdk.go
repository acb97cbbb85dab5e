package helm

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	helmkube "helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/k3deck/k3deck/ops/internal/kube"
)

// Helm's requests take no context, so each has this deadline. Webhooks may use half of it.
const sdkTimeout = time.Minute

func init() {
	// Under its own name, k3deck would own the fields that it applies, and the helm program's next upgrade would conflict.
	helmkube.ManagedFieldsManager = "helm"
	// Discovery would print the errors that it also returns, and sleep after each.
	utilruntime.ErrorHandlers = nil
}

// connection is one server's API as Helm wants it. It remembers the server's kinds.
type connection struct {
	*kube.Client
	discovery    discovery.CachedDiscoveryInterface
	mapper       meta.ResettableRESTMapper
	capabilities func() (*common.Capabilities, error)
}

func (c Cluster) connect(ctx context.Context) (*connection, error) {
	client, err := c.API.Pick(ctx)
	if err != nil {
		return nil, err
	}
	conn := &connection{Client: client}
	config, _ := conn.ToRESTConfig()
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	conn.discovery = memory.NewMemCacheClient(direct)
	conn.mapper = restmapper.NewDeferredDiscoveryRESTMapper(conn.discovery)
	conn.capabilities = sync.OnceValues(func() (*common.Capabilities, error) {
		version, err := client.Version(ctx)
		if err != nil {
			return nil, err
		}
		capabilities := common.DefaultCapabilities.Copy()
		capabilities.KubeVersion = common.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
		capabilities.APIVersions, err = action.GetVersionSet(conn.discovery)
		return capabilities, err
	})
	return conn, nil
}

// lacksKind confirms what the mapper says, which also knows no kind of a group that did not answer.
func (c *connection) lacksKind(apiVersion, kind string) bool {
	served, err := c.discovery.ServerResourcesForGroupVersion(apiVersion)
	if err != nil {
		return errors.Is(err, memory.ErrCacheNotFound) || apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind })
}

func (c *connection) ToRESTConfig() (*rest.Config, error) {
	config := c.Config()
	config.Timeout = sdkTimeout
	return config, nil
}

func (c *connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c *connection) ToRESTMapper() (meta.RESTMapper, error) { return c.mapper, nil }

// ToRawKubeConfigLoader has no file behind it, so nothing can fall back on the operator's current context.
func (c *connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), &clientcmd.ConfigOverrides{})
}

func (c *connection) configure(namespace string) *action.Configuration {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	_ = config.Init(c, namespace, "secret") // it fails only for other drivers
	config.KubeClient.(*helmkube.Client).Namespace = namespace
	return config
}

// renderOnly keeps a dry run from asking after each object in turn, and from
// failing on the kinds that the chart has yet to define.
type renderOnly struct{ helmkube.Interface }

func (renderOnly) IsReachable() error { return nil }

func (renderOnly) Build(io.Reader, bool) (helmkube.ResourceList, error) { return nil, nil }

// steered is Helm's client inside a step. Helm's own way to cancel leaves a
// goroutine at work, so Helm gets no context that ends: the waiter fails instead.
type steered struct {
	helmkube.Interface
	waiter *waiter
}

func (s steered) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) { return s.waiter, nil }

// Build leaves validation to the API server. Helm would download its schemas only to learn that it can.
func (s steered) Build(manifest io.Reader, _ bool) (helmkube.ResourceList, error) {
	return s.Interface.Build(manifest, false)
}

func (s steered) Create(resources helmkube.ResourceList, options ...helmkube.ClientCreateOption) (*helmkube.Result, error) {
	if err := s.waiter.mayGoOn(); err != nil {
		return &helmkube.Result{}, err
	}
	return s.Interface.Create(resources, options...)
}

// Delete shows the causes, which Helm's uninstall keeps to itself.
func (s steered) Delete(resources helmkube.ResourceList, policy metav1.DeletionPropagation) (*helmkube.Result, []error) {
	result, errs := s.Interface.Delete(resources, policy)
	for _, err := range errs {
		s.waiter.task.Log("cannot delete: " + oneLine(err))
	}
	return result, errs
}

func (s steered) Update(from, to helmkube.ResourceList, options ...helmkube.ClientUpdateOption) (*helmkube.Result, error) {
	if err := s.waiter.mayGoOn(); err != nil {
		return &helmkube.Result{}, err
	}
	result, err := s.Interface.Update(from, to, options...)
	if err == nil && s.waiter.options.RecreatePods {
		err = s.waiter.restart(to)
	}
	return result, err
}
