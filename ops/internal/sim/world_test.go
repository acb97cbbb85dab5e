package sim_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader"
	helmkube "helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

// world is a cluster of s1, a1, a2 and a3, reached by its kubeconfig.
type world struct {
	*testing.T
	fleet  *sim.Fleet
	hosts  map[string]*sim.Host
	client *kube.Client
	api    kubernetes.Interface
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inWorld(t *testing.T, speed float64, serverArgs []string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, fleet: sim.NewFleet(), hosts: map[string]*sim.Host{}}
		defer w.fleet.Close()
		for i, name := range []string{"s1", "a1", "a2", "a3"} {
			args := []string{"agent", "--server=https://192.0.2.1:6443", "--token=secret"}
			if i == 0 {
				args = append([]string{"server", "--token=secret"}, serverArgs...)
			}
			w.hosts[name] = w.fleet.Host(name, fmt.Sprint("192.0.2.", i+1))
			w.hosts[name].InstallByPlaybook("v1.33.4+k3s1", nil, args...)
		}
		w.fleet.SetSpeed(speed)
		w.client = must(kube.NewClient(w.fleet.Connect, nil, must(kube.ParseCredentials(w.hosts["s1"].Kubeconfig()))))
		w.api = w.client.Typed()
		test(w)
	})
}

func atEachSpeed(t *testing.T, serverArgs []string, test func(*world)) {
	for _, speed := range []float64{0, 1} {
		t.Run(fmt.Sprint("speed ", speed), func(t *testing.T) { inWorld(t, speed, serverArgs, test) })
	}
}

// settle lets virtual time pass until the longest crash loop has ended.
func (w *world) settle() { time.Sleep(10 * time.Minute) }

func (w *world) ok(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) expect(got any, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			w.Fatalf("want %q in: %s", part, text)
		}
	}
}

func (w *world) equal(got, want any) {
	if w.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("got %v, want %v", got, want)
	}
}

// resource takes a name such as deployments.v1.apps.
func (w *world) resource(name, namespace string) dynamic.ResourceInterface {
	resource, _ := schema.ParseResourceArg(name)
	return w.client.Dynamic().Resource(*resource).Namespace(namespace)
}

func (w *world) apply(resource, namespace, text string) (*unstructured.Unstructured, error) {
	o := &unstructured.Unstructured{}
	w.ok(yaml.Unmarshal([]byte(text), o))
	return w.resource(resource, namespace).Apply(w.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "test"})
}

func (w *world) kstatus(resource, namespace, name string) status.Status {
	return must(status.Compute(must(w.resource(resource, namespace).Get(w.Context(), name, metav1.GetOptions{})))).Status
}

func (w *world) pods(selector string) []corev1.Pod {
	return must(w.api.CoreV1().Pods("").List(w.Context(), metav1.ListOptions{LabelSelector: selector})).Items
}

// podStates maps each Node to its pod's image tag and state.
func (w *world) podStates(selector string) map[string]string {
	states := map[string]string{}
	for _, pod := range w.pods(selector) {
		_, tag, _ := strings.Cut(pod.Spec.Containers[0].Image, ":")
		state := "ready"
		if containers := pod.Status.ContainerStatuses; len(containers) > 0 && containers[0].State.Waiting != nil {
			state = containers[0].State.Waiting.Reason
		} else if pod.Status.Conditions[0].Status != corev1.ConditionTrue {
			state = "unready"
		}
		states[pod.Spec.NodeName] = tag + "/" + state
	}
	return states
}

// helmClients is what Helm makes its clients from.
type helmClients struct {
	config    *rest.Config
	namespace string
}

func (h helmClients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h helmClients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(h.config)), nil
}

func (h helmClients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(must(h.ToDiscoveryClient())), nil
}

func (h helmClients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(api.Config{}, &clientcmd.ConfigOverrides{
		ClusterInfo: api.Cluster{Server: h.config.Host}, Context: api.Context{Namespace: h.namespace},
	})
}

type release struct {
	*world
	config          *action.Configuration
	namespace, name string
}

// release is of the chart of the same name.
func (w *world) release(namespace, name string) release {
	config := action.NewConfiguration()
	w.ok(config.Init(helmClients{w.client.Config(), namespace}, namespace, "secret"))
	return release{w, config, namespace, name}
}

func (r release) load(version, values string) (chart.Charter, map[string]any) {
	response, err := (&http.Client{Transport: r.fleet}).Get("https://charts.example.com/" + r.name + "-" + version + ".tgz")
	r.ok(err)
	defer func() { _ = response.Body.Close() }()
	parsed := map[string]any{}
	r.ok(yaml.Unmarshal([]byte(values), &parsed))
	return must(loader.LoadArchive(bytes.NewReader(must(io.ReadAll(response.Body))))), parsed
}

func (r release) install(version, values string) {
	r.Helper()
	install := action.NewInstall(r.config)
	install.ReleaseName, install.Namespace, install.CreateNamespace = r.name, r.namespace, true
	install.WaitStrategy, install.Timeout = helmkube.HookOnlyStrategy, time.Minute
	_, err := install.Run(r.load(version, values))
	r.ok(err)
}

func (r release) upgrade(version, values string) {
	r.Helper()
	upgrade := action.NewUpgrade(r.config)
	upgrade.Namespace, upgrade.WaitStrategy = r.namespace, helmkube.HookOnlyStrategy
	loaded, parsed := r.load(version, values)
	_, err := upgrade.Run(r.name, loaded, parsed)
	r.ok(err)
	r.settle()
}

func (r release) rollBack() {
	r.Helper()
	rollback := action.NewRollback(r.config)
	rollback.WaitStrategy = helmkube.HookOnlyStrategy
	r.ok(rollback.Run(r.name))
	r.settle()
}

func (r release) uninstall() {
	r.Helper()
	uninstall := action.NewUninstall(r.config)
	uninstall.WaitStrategy = helmkube.HookOnlyStrategy
	_, err := uninstall.Run(r.name)
	r.ok(err)
}
