package awx

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/registry"
)

var operatorBase = regexp.MustCompile(`(?i)[/:](?:ansible/(awx)|ctrliq/(ascender))-operator(?:\.git)?/+config/default/?(?:\?(.*))?$`)

// baseOf recognises the address of an operator's config/default. Without a ref it is the branch devel.
func baseOf(address string) release {
	match := operatorBase.FindStringSubmatch(strings.TrimSpace(address))
	if match == nil || !kustomize.IsRemote(address) {
		return release{}
	}
	query, _ := url.ParseQuery(match[3])
	return release{strings.ToLower(match[1] + match[2]), cmp.Or(query.Get("ref"), query.Get("version"), "devel")}
}

// unknownTag stands for the proxy's in a release that is not known.
const unknownTag = "not-known"

// outline stands in for a remote base. It has the base's names and images, and enough of the rest for patches to find their targets.
func outline(base release) map[string]string {
	stock, name := projects[base.project], "awx"
	if base.project == ascender && !strings.HasPrefix(base.version, "2.") {
		name = ascender
	}
	proxy, _ := registry.Parse(stock.proxy)
	if base.defaults("") == nil {
		proxy.Tag = unknownTag
	}
	const container = `imagePullPolicy: IfNotPresent, args: [a, b, c, d], securityContext: {allowPrivilegeEscalation: false},
          resources: {requests: {cpu: 1, memory: 1}, limits: {cpu: 1, memory: 1}}`
	objects := fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: controller-manager, namespace: system, labels: {control-plane: controller-manager}}
spec:
  replicas: 1
  template:
    metadata: {labels: {control-plane: controller-manager}, annotations: {kubectl.kubernetes.io/default-container: %[1]s-manager}}
    spec:
      securityContext: {runAsNonRoot: true}
      imagePullSecrets: [{name: redhat-operators-pull-secret}]
      containers:
        - {name: kube-rbac-proxy, image: %[2]q, %[4]s}
        - {name: %[1]s-manager, image: %[3]q, %[4]s,
          livenessProbe: {initialDelaySeconds: 1, periodSeconds: 1}, readinessProbe: {initialDelaySeconds: 1, periodSeconds: 1},
          env: [{name: ANSIBLE_GATHERING, value: a}, {name: ANSIBLE_DEBUG_LOGS, value: b}, {name: WATCH_NAMESPACE, valueFrom: {}}]}
`, name, proxy, stock.image+":latest", container)
	const rbac = "rbac.authorization.k8s.io/v1"
	for _, other := range [][3]string{
		{"v1", "Namespace", "system"}, {"v1", "ServiceAccount", "controller-manager"}, {"v1", "ConfigMap", name + "-manager-config"},
		{"v1", "Service", "controller-manager-metrics-service"}, {rbac, "Role", name + "-manager-role"}, {rbac, "RoleBinding", name + "-manager-rolebinding"},
		{rbac, "Role", "leader-election-role"}, {rbac, "RoleBinding", "leader-election-rolebinding"},
		{rbac, "ClusterRole", "proxy-role"}, {rbac, "ClusterRole", "metrics-reader"}, {rbac, "ClusterRoleBinding", "proxy-rolebinding"},
	} {
		objects += fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, rules: [], subjects: []}\n", other[0], other[1], other[2])
	}
	for _, plural := range []string{"awxs", "awxbackups", "awxrestores", "awxmeshingresses"} {
		objects += fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.awx.ansible.com}}\n", plural)
	}
	return map[string]string{
		"kustomization.yaml": fmt.Sprintf("{namespace: %s, namePrefix: %[1]s-operator-, resources: [objects.yaml]}", name),
		"objects.yaml":       objects,
	}
}
