package ops

import (
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sealed "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/report"
)

const (
	markedValue  = "MARKED-c1ear-text"
	markedSecret = "kind: Secret\nmetadata: {name: db, namespace: shop, annotations: {copy: " + markedValue + "}}\nstringData: {password: " + markedValue + "}\n"
)

func (w helmWorld) seal(request SealRequest) (report.Sealed, error) {
	request.Secret = []byte(markedSecret)
	result, err := w.session().Seal(w.t.Context(), request)
	if w.record(result); err != nil {
		w.record(err.Error())
	}
	return result, err
}

// expectSealedFor opens the result with the controller's own code.
func (w helmWorld) expectSealedFor(key *rsa.PrivateKey, request SealRequest) report.Sealed {
	w.t.Helper()
	result, err := w.seal(request)
	w.check(err)
	var object sealed.SealedSecret
	w.check(yaml.Unmarshal([]byte(result.Manifest), &object))
	secret, err := object.Unseal(scheme.Codecs, map[string]*rsa.PrivateKey{"": key})
	w.check(err)
	w.expectSame(string(secret.Data["password"]), markedValue)
	return result
}

func (w helmWorld) expectNotSealed(request SealRequest, texts ...string) {
	w.t.Helper()
	_, err := w.seal(request)
	w.expectError(err, texts...)
}

func (w helmWorld) installSealedSecrets(namespace, name string) *rsa.PrivateKey {
	w.host("s1").InstallSealedSecrets(namespace, name)
	return w.host("s1").RenewSealingKey(namespace)
}

func TestSealFindsTheController(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.expectNotSealed(SealRequest{}, "dev has no Sealed Secrets controller", "sealed-secrets-controller or sealed-secrets in any namespace", "--cert")
		ofRelease := w.installSealedSecrets("infra", "infra-sealed-secrets")
		w.expectSame(w.expectSealedFor(ofRelease, SealRequest{}).Certificate.Source, "infra/infra-sealed-secrets in dev")

		byDefault := w.installSealedSecrets("kube-system", "sealed-secrets-controller")
		// The release's manifest gives no label, and an old one no name to the port.
		w.check(w.host("s1").ApplyByHand("{apiVersion: v1, kind: Service, metadata: {namespace: kube-system, name: sealed-secrets-controller, labels: null}, spec: {ports: [{port: 8080}]}}"))
		w.expectNotSealed(SealRequest{}, "several", ": infra/infra-sealed-secrets, kube-system/sealed-secrets-controller; choose")
		w.expectSealedFor(byDefault, SealRequest{ControllerNamespace: "kube-system"})
		w.expectSealedFor(ofRelease, SealRequest{ControllerName: "infra-sealed-secrets"})
		w.expectNotSealed(SealRequest{ControllerName: "sealed-secrets", ControllerNamespace: "infra"}, "no Service named sealed-secrets in infra")
		w.expectNotSealed(SealRequest{ControllerName: "../secrets"}, "cannot be the name")

		// By a kubeconfig, as a user with only the Role that the controller gives everybody.
		w.write("inventory/dev/hosts.yaml", "all: {}\n")
		w.elsewhere("admin.yaml")
		w.fleet.SetAPIFault(func(r *http.Request) error {
			switch strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/kube-system/services/") {
			case "/version", "sealed-secrets-controller", "http:sealed-secrets-controller:/proxy/v1/cert.pem":
				return nil
			}
			return apierrors.NewForbidden(corev1.Resource("services"), "", errors.New("not in this user's Role"))
		})
		w.expectSame(w.expectSealedFor(byDefault, SealRequest{}).Certificate.Source, "kube-system/sealed-secrets-controller in dev")
		w.expectNotSealed(SealRequest{ControllerNamespace: "infra"}, "may not list the Services", "--controller-name")
	})
}

func TestSealWhileTheProxyIsBlocked(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		var mayReadKeys bool
		w.fleet.SetAPIFault(func(r *http.Request) error {
			if strings.Contains(r.URL.Path, "/proxy/") {
				<-r.Context().Done() // dropped, as by a NetworkPolicy
			} else if strings.HasSuffix(r.URL.Path, "/secrets") && !mayReadKeys {
				return apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("not in this user's Role"))
			}
			return nil
		})
		w.host("s1").InstallSealedSecrets("flux-system", "sealed-secrets")
		w.expectNotSealed(SealRequest{}, "flux-system/sealed-secrets in dev does not answer", "no answer within 5s", "forbidden", "NetworkPolicy", "--cert")
		mayReadKeys = true
		w.expectNotSealed(SealRequest{}, "it has made none")

		w.host("s1").RenewSealingKey("flux-system")
		<-time.After(time.Minute)
		newest := w.host("s1").RenewSealingKey("flux-system")
		w.expectFinding(w.expectSealedFor(newest, SealRequest{}).Findings, report.Note, "service-proxy", "its newest key", "NetworkPolicy")
		fetched, err := w.session().SealingCertificate(w.t.Context(), SealRequest{})
		w.check(err)
		w.record(fetched)
		w.expectText(fetched.Source, "the Secret flux-system/sealed-secrets-key")
		w.expectNeverSaid("PRIVATE KEY", markedValue)
	})
}

func TestSealWritesOnlyWhatIsSealed(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		key := w.installSealedSecrets("kube-system", "sealed-secrets")
		w.options.ReadOnly = true
		var requests []string
		w.fleet.SetAPIFault(func(r *http.Request) error {
			requests = append(requests, r.Method+" "+filepath.Base(r.URL.Path))
			return nil
		})
		_, err := w.session().SealingCertificate(w.t.Context(), SealRequest{OutputFile: "dev.pem"})
		w.check(err)
		result := w.expectSealedFor(key, SealRequest{OutputFile: "apps/db.yaml"})
		w.expectSame(w.read("apps/db.yaml"), result.Manifest)
		for _, request := range requests {
			if !strings.HasPrefix(request, "GET ") || request == "GET secrets" {
				t.Errorf("sealing made the request %s", request)
			}
		}

		requests = nil
		w.expectSealedFor(key, SealRequest{Cert: "dev.pem", JSON: true})
		if _, err := w.seal(SealRequest{OutputFile: "apps/db.yaml", KeepExisting: true}); !errors.Is(err, fs.ErrExist) || len(requests) > 0 {
			t.Errorf("got %v, after the requests %q", err, requests)
		}
		w.expectNotSealed(SealRequest{Cert: "none.pem", OutputFile: "apps/db.yaml"}, "none.pem: cannot be read")
		w.expectNotSealed(SealRequest{Cert: "https://127.0.0.1/cert.pem"}, "download it first")
		w.expectNotSealed(SealRequest{Cert: "dev.pem", OutputFile: "./dev.pem"}, "is the certificate")
		w.expectNotSealed(SealRequest{Cert: "dev.pem", OutputFile: "apps"}, "not an ordinary file")
		w.expectSame(w.read("apps/db.yaml"), result.Manifest)
		w.expectNeverSaid(markedValue, base64.StdEncoding.EncodeToString([]byte(markedValue)))

		w.write("db.yaml", markedSecret)
		w.expectNotSealed(SealRequest{OutputFile: "db.yaml"}, "holds the Secret itself")
		w.expectSame(w.read("db.yaml"), markedSecret)
	})
}
