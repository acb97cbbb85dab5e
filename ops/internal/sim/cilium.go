package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const agentContainer = "cilium-agent"

var (
	endpointsResource = schema.ParseGroupResource("ciliumendpoints.cilium.io")
	poolsResource     = schema.ParseGroupResource("ciliumloadbalancerippools.cilium.io")
	policiesResource  = schema.ParseGroupResource("ciliuml2announcementpolicies.cilium.io")
)

// HasCiliumLinks says whether the host has cilium_host, cilium_net and cilium_vxlan.
func (h *Host) HasCiliumLinks() (has bool) {
	h.locked(func() { has = h.ciliumLinks })
	return has
}

// FailCiliumController has the host's agent report a controller as failing. An empty message mends it.
func (h *Host) FailCiliumController(name, message string) {
	h.locked(func() {
		if h.failingControllers == nil {
			h.failingControllers = map[string]string{}
		}
		h.failingControllers[name] = message
	})
}

func isAgent(pod *corev1.Pod) bool { return pod.Labels["k8s-app"] == "cilium" }

func (c *cluster) agentReachesAPI(h *Host, agent corev1.Container) error {
	env := map[string]string{}
	for _, variable := range agent.Env {
		env[variable.Name] = variable.Value
	}
	host, port := env["KUBERNETES_SERVICE_HOST"], cmp.Or(env["KUBERNETES_SERVICE_PORT"], "443")
	var works bool
	cause := "connect: connection refused"
	switch server := c.fleet.hosts[host]; {
	case host == "":
		host, cause = "10.43.0.1", "i/o timeout"
		works = !slices.ContainsFunc(c.members, func(m *Host) bool { return m.k3s.command.get("disable-kube-proxy") == "true" })
	case host == "127.0.0.1", host == "localhost":
		works = port == "6444" || port == "6443" && h.k3s.command.role == "server"
	case server != nil:
		works = port == "6443" && server.serving() && server.k3s.cluster == c
	}
	if !works {
		return fmt.Errorf("unable to contact k8s api-server: dial tcp %s:%s: %s", host, port, cause)
	}
	return nil
}

func (c *cluster) ciliumConfig(namespace string) map[string]string {
	if config, ok := c.get(configMapsResource, namespace, "cilium-config").(*corev1.ConfigMap); ok {
		return config.Data
	}
	return nil
}

func (c *cluster) runCilium() {
	var agents []*corev1.Pod
	var operator *corev1.Pod
	for _, pod := range c.podList() {
		switch {
		case !isReady(pod):
		case isAgent(pod):
			agents = append(agents, pod)
		case pod.Labels["io.cilium/app"] == "operator":
			operator = pod
		}
	}
	for _, agent := range agents {
		if h := c.kubelet(agent.Spec.NodeName); h != nil {
			if h.ciliumLinks = true; !h.k3s.hasCNI {
				h.k3s.hasCNI = true
				h.reportNode()
			}
		}
	}
	if operator != nil {
		c.defineCiliumKinds(operator)
		each(c, podsResource, c.addEndpoint)
		c.assignFromPools()
	}
	c.announce(agents)
}

func (c *cluster) defineCiliumKinds(operator *corev1.Pod) {
	poolVersions := []string{"v2alpha1"}
	if version, err := semver.NewVersion(tagOf(operator.Spec.Containers[0].Image)); err == nil && version.Minor() >= 18 {
		poolVersions = []string{"v2", "v2alpha1"}
	}
	for _, k := range []kind{
		{endpointsResource, "CiliumEndpoint", []string{"v2"}, true},
		{poolsResource, "CiliumLoadBalancerIPPool", poolVersions, false},
		{policiesResource, "CiliumL2AnnouncementPolicy", []string{"v2alpha1"}, false},
	} {
		if len(c.kinds[k.GroupResource].versions) >= len(k.versions) {
			continue
		}
		var versions []any
		for i, name := range k.versions {
			versions = append(versions, map[string]any{"name": name, "served": true, "storage": i == 0})
		}
		c.put(definitionsResource, &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": k.String()}, "spec": map[string]any{
			"group": k.Group, "names": map[string]any{"kind": k.name, "plural": k.Resource}, "versions": versions,
			"scope": map[bool]string{true: "Namespaced", false: "Cluster"}[k.namespaced],
		}}})
		c.establishDefinitions()
	}
}

func hasEndpoint(pod *corev1.Pod) bool {
	return !pod.Spec.HostNetwork && pod.Status.Phase == corev1.PodRunning
}

func (c *cluster) addEndpoint(pod *corev1.Pod) {
	if !hasEndpoint(pod) || c.get(endpointsResource, pod.Namespace, pod.Name) != nil {
		return
	}
	endpoint := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"state": "ready"}}}
	endpoint.SetNamespace(pod.Namespace)
	endpoint.SetName(pod.Name)
	endpoint.SetOwnerReferences(controlledBy(pod))
	c.put(endpointsResource, endpoint)
}

// runCiliumCommand is all that exec can run.
func (c *cluster) runCiliumCommand(h *Host, pod *corev1.Pod, words []string) ([]byte, error) {
	command := strings.Join(words, " ")
	switch known := strings.Replace(command, "cilium-dbg ", "cilium ", 1); {
	case !isAgent(pod):
	case known == "cilium status -o json":
		return json.Marshal(c.agentStatus(h, pod))
	case known == "cilium endpoint list -o json":
		endpoints := []any{}
		for i, other := range c.podList() {
			if hasEndpoint(other) && other.Spec.NodeName == pod.Spec.NodeName {
				endpoints = append(endpoints, map[string]any{"id": 100 + i, "status": map[string]any{
					"state": "ready", "external-identifiers": map[string]string{"k8s-namespace": other.Namespace, "k8s-pod-name": other.Name},
				}})
			}
		}
		return json.Marshal(endpoints)
	}
	return nil, fmt.Errorf("the simulated container cannot run %q", command)
}

func (c *cluster) agentStatus(h *Host, agent *corev1.Pod) map[string]any {
	config := c.ciliumConfig(agent.Namespace)
	state := func(state, message string) map[string]string {
		return map[string]string{"state": state, "msg": message}
	}
	failures := map[string]string{"sync-host-ips": "", "endpoint-gc": "", "k8s-heartbeat": ""}
	maps.Copy(failures, h.failingControllers)
	var controllers []any
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		status := map[string]any{"success-count": 12}
		if failures[name] != "" {
			status = map[string]any{"consecutive-failure-count": 3, "failure-count": 3, "last-failure-msg": failures[name], "last-failure-timestamp": metav1.Now()}
		}
		controllers = append(controllers, map[string]any{"name": name, "status": status})
	}
	return map[string]any{
		"cilium":                 state("Ok", strings.TrimPrefix(tagOf(agent.Spec.Containers[0].Image), "v")),
		"kvstore":                state("Disabled", ""),
		"kubernetes":             state("Ok", h.version(h.k3s.command.binary)),
		"hubble":                 state(map[bool]string{true: "Ok", false: "Disabled"}[config["enable-hubble"] == "true"], ""),
		"cluster":                map[string]any{"ciliumHealth": state("Ok", "")},
		"controllers":            controllers,
		"kube-proxy-replacement": map[string]string{"mode": map[bool]string{true: "True", false: "False"}[config["kube-proxy-replacement"] == "true"]},
	}
}
