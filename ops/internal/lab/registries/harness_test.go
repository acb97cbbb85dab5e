//go:build lab

// Package registries tests the registry client against the real docker-registry,
// on loopback. It needs no lab host.
package registries

import (
	"bufio"
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

const user, password = "me", "s3cret"

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

// startRegistry serves the images in a folder, and returns HOST:PORT. The last
// two arguments are YAML for the configuration's auth and http.tls.
func startRegistry(t testing.TB, storage, auth, tls string) string {
	t.Helper()
	config := fmt.Sprintf(`version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}
http: {addr: "127.0.0.1:0", secret: lab, tls: {%s}}
`, storage, tls)
	if auth != "" {
		config += "auth: {" + auth + "}\n"
	}
	command := exec.CommandContext(t.Context(), "docker-registry", "serve", writeFile(t, []byte(config)))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := command.StderrPipe()
	must(t, err)
	if err := command.Start(); err != nil {
		t.Fatalf("%v: install Debian's docker-registry", err)
	}
	t.Cleanup(func() { _ = command.Wait() })

	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1]
		}
		fmt.Fprintln(&said, lines.Text())
	}
	t.Fatalf("docker-registry did not start:\n%s", &said)
	return ""
}

func send(t testing.TB, method, address string, part registrytest.Part) http.Header {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, bytes.NewReader(part.Body))
	must(t, err)
	request.Header.Set("Content-Type", string(part.MediaType))
	response, err := registrytest.LoopbackOnly().RoundTrip(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); response.StatusCode >= 300 {
		t.Fatalf("%s %s: %s %s", method, address, response.Status, body)
	}
	return response.Header
}

// push returns the digest that the registry gave the image.
func push(t testing.TB, host, repository, tag string, image registrytest.Image) string {
	t.Helper()
	root, parts := "http://"+host+"/v2/"+repository, image.Parts()
	for _, part := range parts[:len(parts)-1] {
		if part.IsManifest() {
			send(t, http.MethodPut, root+"/manifests/"+part.Digest, part)
		} else {
			upload := send(t, http.MethodPost, root+"/blobs/uploads/", registrytest.Part{}).Get("Location")
			send(t, http.MethodPut, upload+"&digest="+part.Digest, part)
		}
	}
	return send(t, http.MethodPut, root+"/manifests/"+tag, parts[len(parts)-1]).Get("Docker-Content-Digest")
}

// authority is a self-signed certificate for localhost. It also signs tokens.
type authority struct {
	key               *rsa.PrivateKey
	certificate       []byte
	certFile, keyFile string
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = "lab"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	return &authority{key, certificate,
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
}

type object = map[string]any

// ServeHTTP is a token service. Repositories under private/ need the login.
func (a *authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, secret, loggedIn := r.BasicAuth()
	if loggedIn && (name != user || secret != password) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	access := []object{}
	if scope := strings.Split(r.FormValue("scope"), ":"); len(scope) == 3 && (loggedIn || !strings.HasPrefix(scope[1], "private/")) {
		access = append(access, object{"type": scope[0], "name": scope[1], "actions": []string{scope[2]}})
	}
	encode := func(value object) string {
		data, _ := json.Marshal(value)
		return base64.RawURLEncoding.EncodeToString(data)
	}
	now := time.Now().Unix()
	signed := encode(object{"typ": "JWT", "alg": "RS256", "x5c": [][]byte{a.certificate}}) + "." +
		encode(object{"iss": "lab", "sub": name, "aud": r.FormValue("service"), "nbf": now, "iat": now, "exp": now + 300, "access": access})
	sum := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, a.key, crypto.SHA256, sum[:])
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(object{"token": signed + "." + base64.RawURLEncoding.EncodeToString(signature)})
}
