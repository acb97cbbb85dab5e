//go:build lab

package lab

import (
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	"github.com/bitnami/sealed-secrets/pkg/crypto"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// sealingController stands in for the Sealed Secrets controller, under the name that its chart gives it.
// Its pod only serves the certificate. The key stays with the test.
func sealingController(t testing.TB) (manifest string, key *rsa.PrivateKey) {
	t.Helper()
	key, certificate, err := crypto.GeneratePrivateKeyAndCert(2048, 365*24*time.Hour, "lab")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: sealed-secrets, namespace: kube-system}
spec:
  selector: {app: sealed-secrets}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: sealed-secrets, namespace: kube-system, labels: {app: sealed-secrets}}
spec:
  containers:
    - name: controller
      image: %s
      env: [{name: CERTIFICATE, value: %q}]
      command: [sh, -ec, 'mkdir -p /www/v1; echo "$CERTIFICATE" >/www/v1/cert.pem; exec httpd -f -p 8080 -h /www']
`, testImage, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})), key
}

// expectSealed seals a Secret in each scope, and opens it with the controller's own code: in place, renamed and moved.
func (p project) expectSealed(t testing.TB, key *rsa.PrivateKey) {
	t.Helper()
	const clear = "marked clear text"
	for scope, opens := range map[string]string{"strict": "shop/db", "namespace-wide": "shop/db shop/other", "cluster-wide": "shop/db shop/other other/db"} {
		cmd := p.command(t, "seal", "--scope", scope)
		cmd.Stdin = strings.NewReader("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: " + clear + "}}")
		r := execute(t, cmd)
		var sealed v1alpha1.SealedSecret
		if err := yaml.UnmarshalStrict([]byte(r.stdout), &sealed); err != nil || r.status != 0 || strings.Contains(r.String(), clear) {
			t.Fatalf("want a SealedSecret, got %v and %s", err, r)
		}
		var opened []string
		for _, id := range []string{"shop/db", "shop/other", "other/db"} {
			sealed.Namespace, sealed.Name, _ = strings.Cut(id, "/")
			if secret, err := sealed.Unseal(scheme.Codecs, map[string]*rsa.PrivateKey{"": key}); err == nil && string(secret.Data["password"]) == clear {
				opened = append(opened, id)
			}
		}
		if got := strings.Join(opened, " "); got != opens {
			t.Errorf("with the scope %s it opens as %q, want %q", scope, got, opens)
		}
	}
	p.expectNowhere(t, clear)
}

// expectNowhere searches the project and its home.
func (p project) expectNowhere(t testing.TB, text string) {
	t.Helper()
	if r := execute(t, p.program(t, "grep", "-rlF", text, p.dir, p.home)); r.status != 1 {
		t.Errorf("want %q in no file, got %s", text, r)
	}
}
