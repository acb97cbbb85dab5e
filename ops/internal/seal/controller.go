package seal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	activeKeys = "sealedsecrets.bitnami.com/sealed-secrets-key=active"
	// proxyTimeout is short, as a NetworkPolicy drops a request and never answers.
	proxyTimeout       = 5 * time.Second
	maxCertificateSize = 1 << 20
	renewTheKey        = "have the controller make a new key, by starting it with --key-cutoff-time"
)

var (
	// usualNames are those of the release's manifest and of the Helm chart.
	usualNames      = []string{"sealed-secrets-controller", "sealed-secrets"}
	usualNamespaces = []string{"kube-system", "sealed-secrets", "flux-system"}
)

// Controller says which Service to look for. What is empty is found out.
type Controller struct{ Namespace, Name string }

// Check refuses what no Service can be named.
func (c Controller) Check() error {
	for _, name := range []string{c.Namespace, c.Name} {
		if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q cannot be the name or the namespace of the controller's Service; %s", name, namespaceRule)
		}
	}
	return nil
}

// Certificate asks the controller, or else reads the certificate of its newest key.
func (c Controller) Certificate(ctx context.Context, client *kube.Client, cluster string, findings *finding.List) (Certificate, error) {
	service, err := c.find(ctx, client, cluster)
	if err != nil {
		return Certificate{}, err
	}
	source := idOf(service) + " in " + cluster
	raw, proxyErr := askController(ctx, client, service)
	if proxyErr == nil {
		return parseCertificate(source, raw, "check that this Service is the controller's; if it is, "+renewTheKey)
	}
	name, raw, err := newestKey(ctx, client, service.Namespace)
	if err != nil {
		return Certificate{}, fmt.Errorf("%s does not answer through the API's service proxy (%w), and its certificate cannot be read from its keys (%w); "+
			"check that its pod runs and that no NetworkPolicy keeps the API server out, or use --cert FILE", source, proxyErr, err)
	}
	findings.Add(report.Note, "service-proxy", "", "%s does not answer through the API's service proxy (%s), so the certificate is that of its newest key", source, proxyErr).
		Fix("check that its pod runs, and that no NetworkPolicy keeps the API server out")
	return parseCertificate("the Secret "+service.Namespace+"/"+name+" in "+cluster, raw, renewTheKey)
}

func idOf(service corev1.Service) string { return service.Namespace + "/" + service.Name }

// find never chooses among several: whoever may make a Service could else have Secrets sealed with a key of their own.
func (c Controller) find(ctx context.Context, client *kube.Client, cluster string) (corev1.Service, error) {
	var services []corev1.Service
	list, err := kube.List(ctx, client.Typed().CoreV1().Services(c.Namespace).List, metav1.ListOptions{})
	mayList := !kube.Forbidden(err)
	if !mayList {
		services, err = c.tryUsualPlaces(ctx, client)
	} else if err == nil {
		services = slices.DeleteFunc(list.Items, func(service corev1.Service) bool { return !c.matches(service) })
	}
	switch {
	case err != nil:
		return corev1.Service{}, fmt.Errorf("cannot look for the Sealed Secrets controller in %s: %w; try again, or use --cert FILE", cluster, err)
	case len(services) == 1:
		return services[0], nil
	case len(services) > 1:
		var ids []string
		for _, service := range services {
			ids = append(ids, idOf(service))
		}
		return corev1.Service{}, fmt.Errorf("%s has several Sealed Secrets controllers: %s; choose one with --controller-namespace and --controller-name", cluster, strings.Join(ids, ", "))
	}
	sought := "Service named " + strings.Join(orElse(c.Name, usualNames), " or ")
	if !mayList {
		return corev1.Service{}, fmt.Errorf("this user may not list the Services of %s, and can get no %s in %s; give --controller-namespace and --controller-name, or use --cert FILE",
			cluster, sought, strings.Join(orElse(c.Namespace, usualNamespaces), ", "))
	}
	return corev1.Service{}, fmt.Errorf("%s has no Sealed Secrets controller: there is no %s in %s; install it, name its Service with --controller-name and --controller-namespace, or use --cert FILE",
		cluster, sought, cmp.Or(c.Namespace, "any namespace"))
}

func orElse(given string, usual []string) []string {
	if given != "" {
		return []string{given}
	}
	return usual
}

// matches also knows the chart's label, as the chart puts the name of any other release before its own.
func (c Controller) matches(service corev1.Service) bool {
	byChart := service.Labels["app.kubernetes.io/name"] == "sealed-secrets" && !strings.HasSuffix(service.Name, "-metrics")
	return slices.Contains(orElse(c.Name, usualNames), service.Name) || c.Name == "" && byChart
}

// tryUsualPlaces is for a user with only the controller's own Role, which lets everybody get its Service by name.
func (c Controller) tryUsualPlaces(ctx context.Context, client *kube.Client) (found []corev1.Service, err error) {
	for _, namespace := range orElse(c.Namespace, usualNamespaces) {
		for _, name := range orElse(c.Name, usualNames) {
			service, err := kube.Get(ctx, client.Typed().CoreV1().Services(namespace).Get, name)
			if service != nil {
				found = append(found, *service)
			} else if err != nil && !kube.Forbidden(err) {
				return nil, err
			}
		}
	}
	return found, nil
}

// askController spells the request as kubeseal does, since that Role allows no other spelling.
func askController(ctx context.Context, client *kube.Client, service corev1.Service) ([]byte, error) {
	if len(service.Spec.Ports) == 0 {
		return nil, errors.New("the Service has no port")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, proxyTimeout, errors.New("no answer within "+proxyTimeout.String()))
	defer cancel()
	raw, err := kube.Call(ctx, func(ctx context.Context) ([]byte, error) {
		body, err := client.Typed().CoreV1().Services(service.Namespace).ProxyGet("http", service.Name, service.Spec.Ports[0].Name, "/v1/cert.pem", nil).Stream(ctx)
		if err != nil {
			return nil, err
		}
		defer func() { _ = body.Close() }()
		return io.ReadAll(io.LimitReader(body, maxCertificateSize))
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return raw, nil
}

// newestKey returns the certificate that the controller would serve. The private keys beside it go no further than this function.
func newestKey(ctx context.Context, client *kube.Client, namespace string) (name string, certificate []byte, err error) {
	keys, err := kube.List(ctx, client.Typed().CoreV1().Secrets(namespace).List, metav1.ListOptions{LabelSelector: activeKeys})
	if err != nil {
		return "", nil, err
	}
	// By the certificate, as keys that were restored from a backup are all of one age.
	var newest time.Time
	for _, key := range keys.Items {
		if parsed, err := firstCertificate(key.Data[corev1.TLSCertKey]); err == nil && parsed.NotBefore.After(newest) {
			name, certificate, newest = key.Name, parsed.Raw, parsed.NotBefore
		}
	}
	if name == "" {
		return "", nil, errors.New("it has made none")
	}
	return name, certificate, nil
}
