package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

// Every IngressClass is taken to have a controller, which listens on each node.
func (c *cluster) isServed(ingress *networkingv1.Ingress) bool {
	return c.get(ingressClassesResource, "", c.className(ingress.Spec.IngressClassName, ingressClassesResource, networkingv1.AnnotationIsDefaultIngressClass)) != nil
}

func (c *cluster) publishIngress(ingress *networkingv1.Ingress) {
	var addresses []networkingv1.IngressLoadBalancerIngress
	if i := slices.IndexFunc(c.nodes(), nodeIsReady); i >= 0 && c.isServed(ingress) {
		addresses = append(addresses, networkingv1.IngressLoadBalancerIngress{IP: addressOf(c.nodes()[i])})
	}
	edit(&c.store, ingressesResource, ingress, func(ingress *networkingv1.Ingress) { ingress.Status.LoadBalancer.Ingress = addresses })
}

// serveIngress answers on a host's ports 80 and 443.
func (h *Host) serveIngress(request *http.Request) (*http.Response, error) {
	c := h.k3s.cluster
	if h.down || c == nil || len(c.objects[ingressClassesResource]) == 0 {
		return nil, errRefused
	}
	name := (&url.URL{Host: cmp.Or(request.Host, request.URL.Host)}).Hostname()
	for _, ingress := range all[*networkingv1.Ingress](&c.store, ingressesResource) {
		for _, rule := range ingress.Spec.Rules {
			if rule.HTTP == nil || rule.Host != "" && rule.Host != name || !c.isServed(ingress) {
				continue
			}
			for _, route := range rule.HTTP.Paths {
				if !strings.HasPrefix(request.URL.Path, route.Path) || route.Backend.Service == nil {
					continue
				}
				if pod := c.endpoint(ingress.Namespace, route.Backend.Service.Name); pod != nil {
					return c.serveWeb(request, pod, request.URL.Path), nil
				}
				return reply(request, http.StatusServiceUnavailable, "no available server\n", "Content-Type", "text/plain"), nil
			}
		}
	}
	return reply(request, http.StatusNotFound, "404 page not found\n", "Content-Type", "text/plain"), nil
}

// endpoint is a ready pod of a Service, or nil.
func (c *cluster) endpoint(namespace, name string) *corev1.Pod {
	service, exists := c.get(servicesResource, namespace, name).(*corev1.Service)
	for _, pod := range c.podList() {
		if exists && pod.Namespace == namespace && isReady(pod) && selects(&metav1.LabelSelector{MatchLabels: service.Spec.Selector}, pod.Labels) {
			return pod
		}
	}
	return nil
}

var proxyPattern = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/services/(?:http:)?([^/:]+):([^/:]*)/proxy(/.*)$`)

// proxy passes a request on to a Service. parts is a match of proxyPattern.
func (c *cluster) proxy(in *apiCall, parts []string) (any, error) {
	namespace, name, port, path := parts[1], parts[2], parts[3], parts[4]
	service, exists := c.get(servicesResource, namespace, name).(*corev1.Service)
	if !exists {
		return nil, apierrors.NewNotFound(servicesResource, name)
	}
	if isSealingController(service, port) {
		return c.serveSealing(in, namespace, path)
	}
	pod := c.endpoint(namespace, name)
	if pod == nil || !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port || fmt.Sprint(p.Port) == port }) {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", name+":"+port))
	}
	response := c.serveWeb(in.Request, pod, path) //nolint:bodyclose // The client closes it.
	if location := response.Header.Get("Location"); location != "" {
		response.Header.Set("Location", strings.TrimSuffix(in.URL.Path, path)+location)
	}
	return slowAnswer(func() (*http.Response, error) { return response, nil }), nil
}

// serveWeb is AWX's web container. No other pod serves anything.
func (c *cluster) serveWeb(request *http.Request, pod *corev1.Pod, path string) *http.Response {
	page := func(status int, title string, headers ...string) *http.Response {
		return reply(request, status, "<html><title>"+title+"</title></html>\n", append(headers, "Content-Type", "text/html")...)
	}
	web, instance := playing(pod.Spec.Containers, awxstandin.PartWeb), pod.Labels[instanceLabel]
	switch {
	case web == nil || c.runOf(pod) == nil:
		return page(http.StatusBadGateway, "Bad Gateway")
	case !c.databaseIsUp(pod):
		return page(http.StatusInternalServerError, "Server Error")
	case path == "/migrations_notran/":
		return page(http.StatusOK, "AWX Upgrading")
	case !c.migrated[c.schemaOf(pod, web)]:
		return page(http.StatusFound, "Found", "Location", "/migrations_notran/")
	case path == "/api/v2/ping":
		return page(http.StatusMovedPermanently, "Moved", "Location", path+"/")
	case path != "/api/v2/ping/":
		return page(http.StatusOK, "AWX")
	}
	version, members := c.versionOf(pod, web), []string{}
	for _, other := range c.podList() {
		if other.Namespace == pod.Namespace && other.Labels["app.kubernetes.io/name"] == instance+"-task" && isReady(other) {
			members = append(members, fmt.Sprintf(`{"node":%q,"node_type":"control","uuid":%q,"heartbeat":%q,"capacity":79,"version":%q}`,
				other.Name, other.UID, metav1.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), version))
		}
	}
	body := fmt.Sprintf(`{"ha":false,"version":%q,"active_node":%q,"install_uuid":"00000000-0000-4000-8000-000000000000","instances":[%s],"instance_groups":[{"name":"default","capacity":0,"instances":[]}]}`,
		version, pod.Name, strings.Join(members, ","))
	return reply(request, http.StatusOK, body, "Content-Type", "application/json")
}
