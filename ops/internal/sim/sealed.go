package sim

import (
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"net/http"
	"time"

	"github.com/bitnami/sealed-secrets/pkg/crypto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The Sealed Secrets controller is only a Service that serves its certificate. It has no pod, and opens nothing.
const (
	sealingSelector = "simulated-sealed-secrets"
	sealingKeyLabel = "sealedsecrets.bitnami.com/sealed-secrets-key"
	// sealingKeyBits is half the real size, which takes seconds to make.
	sealingKeyBits = 2048
)

var sealingKeysResource = corev1.Resource("secrets")

// InstallSealedSecrets adds a controller, with its Service for metrics, to the host's cluster.
// It makes its first key when it is first asked for a certificate.
func (h *Host) InstallSealedSecrets(namespace, name string) {
	h.locked(func() {
		c := h.k3s.cluster
		c.ensureNamespace(namespace)
		add := func(name string, port corev1.ServicePort) {
			c.put(servicesResource, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/name": "sealed-secrets"}},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Selector: map[string]string{sealingSelector: "true"}, Ports: []corev1.ServicePort{port}},
			})
		}
		add(name, corev1.ServicePort{Name: "http", Port: 8080})
		add(name+"-metrics", corev1.ServicePort{Name: "metrics", Port: 8081})
	})
}

// RenewSealingKey gives the controller of a namespace a new key, and returns it.
func (h *Host) RenewSealingKey(namespace string) (key *rsa.PrivateKey) {
	h.locked(func() { key = h.k3s.cluster.renewSealingKey(namespace) })
	return key
}

func (c *cluster) renewSealingKey(namespace string) *rsa.PrivateKey {
	key, certificate, err := crypto.GeneratePrivateKeyAndCert(sealingKeyBits, 10*365*24*time.Hour, "")
	c.put(sealingKeysResource, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("sealed-secrets-key%05d", c.version), Labels: map[string]string{sealingKeyLabel: "active"}},
		Type:       corev1.SecretTypeTLS,
		Data: map[string][]byte{
			corev1.TLSCertKey:       []byte(encodePEM("CERTIFICATE", must(certificate, err).Raw)),
			corev1.TLSPrivateKeyKey: []byte(encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))),
		},
	})
	return key
}

// sealingCertificate is that of the last key, or empty.
func (c *cluster) sealingCertificate(namespace string) (certificate string) {
	for _, secret := range all[*corev1.Secret](&c.store, sealingKeysResource) {
		if secret.Namespace == namespace && secret.Labels[sealingKeyLabel] == "active" {
			certificate = string(secret.Data[corev1.TLSCertKey])
		}
	}
	return certificate
}

// isSealingController reports whether a port's name leads to the controller.
func isSealingController(service *corev1.Service, port string) bool {
	return service.Spec.Selector[sealingSelector] != "" && service.Spec.Ports[0].Name == port && service.Spec.Ports[0].Port == 8080
}

func (c *cluster) serveSealing(in *apiCall, namespace, path string) (any, error) {
	if in.Method != http.MethodGet || path != "/v1/cert.pem" {
		return nil, errNoPath
	}
	if c.sealingCertificate(namespace) == "" {
		c.renewSealingKey(namespace)
	}
	return c.sealingCertificate(namespace), nil
}
