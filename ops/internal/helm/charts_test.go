package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/charts"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// project is a playbook directory.
type project struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{t, t.TempDir()}
	// Helm's registry client would read the user's own logins.
	for _, name := range []string{"HOME", "HELM_CONFIG_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, p.dir)
	}
	return p
}

func (p project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// decode reads one entry of helm_releases, given in YAML's flow style.
func (p project) decode(keys string) (Wanted, error) {
	p.write("inventory/hosts.yaml", "all: {vars: {kubeconfig: {}, helm_releases: [{name: app, "+keys+"}]}}")
	fleet, err := inventory.Load(inventory.Options{Dir: p.dir})
	if err != nil {
		p.t.Fatal(err)
	}
	wanted, err := Decode(fleet.Clusters[0])
	if err != nil {
		return Wanted{}, err
	}
	return wanted[0], nil
}

// expectLoad takes the chart's name and version, or a part of the error.
func (p project) expectLoad(keys, want string) {
	p.t.Helper()
	var masker secret.Masker
	var loaded *Chart
	w, err := p.decode(keys)
	if masker.Add(w.Source.Secrets()...); err == nil {
		loaded, err = (&Charts{Transport: &http.Transport{DisableKeepAlives: true}}).Load(p.t.Context(), w.Source)
	}
	if err == nil && loaded.String() != want {
		p.t.Errorf("%s: got %s, want %s", keys, loaded, want)
	} else if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(masker.Clean(err.Error()), "sesame")) {
		p.t.Errorf("%s: got %q, want %q and no secret", keys, err, want)
	}
}

func webArchive() []byte {
	archive, _ := charts.Archive("web", "1.0.0")
	return archive
}

func serve(t *testing.T, config *tls.Config, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS = config; config == nil {
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	return server
}

const login = "repository_username: ops, repository_password: sesame, "

func loggedIn(w http.ResponseWriter, r *http.Request) bool {
	if user, password, _ := r.BasicAuth(); user == "ops" && password == "sesame" || r.URL.RawQuery == "token=sesame" {
		return true
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
	w.WriteHeader(http.StatusUnauthorized)
	return false
}

func TestRepository(t *testing.T) {
	p, archive := newProject(t), webArchive()
	var passedOn atomic.Bool
	other := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		passedOn.Store(r.Header.Get("Authorization") != "" || strings.Contains(r.URL.String()+r.Referer(), "sesame"))
		_, _ = w.Write(archive)
	})
	own := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if !loggedIn(w, r) {
			return
		}
		switch r.URL.Path {
		case "/charts/index.yaml":
			_, _ = fmt.Fprintf(w, `entries:
  web: [{version: 2.0.0-rc.1, urls: [none.tgz]}, {version: 0.9.0, urls: [none.tgz]}, {version: 1.0.0, urls: [web.tgz], digest: %x}]
  torn: [{version: 1.0.0, urls: [web.tgz], digest: "00"}]
  away: [{version: 1.0.0, urls: [%q]}]
  moved: [{version: 1.0.0, urls: [/moved.tgz]}]
  loop: [{version: 1.0.0, urls: [/loop.tgz]}]`, sha256.Sum256(archive), other.URL+"/web.tgz")
		case "/charts/web.tgz":
			_, _ = w.Write(archive)
		case "/moved.tgz":
			http.Redirect(w, r, other.URL+"/web.tgz", http.StatusFound)
		case "/loop.tgz":
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
		case "/index.yaml":
			_, _ = io.WriteString(w, "<html>Sign in</html>")
		default:
			http.NotFound(w, r)
		}
	})
	at := func(path string) string { return "repository: '" + own.URL + path + "', " }
	for _, c := range []struct {
		keys, want string
		passedOn   bool
	}{
		{keys: at("/charts") + login + "chart: web", want: "web 1.0.0"},
		{keys: at("/charts/index.yaml") + login + "chart: web, version: v1.0.0", want: "web 1.0.0"},
		{keys: strings.Replace(at("/charts/"), "://", "://ops:sesame@", 1) + "chart: web", want: "web 1.0.0"},
		{keys: login + "chart: '" + own.URL + "/charts/web.tgz'", want: "web 1.0.0"},
		{keys: at("/charts") + "chart: web", want: "401 Unauthorized; check repository_username"},
		{keys: at("/charts") + login + "chart: torn", want: "checksum"},
		{keys: at("/charts") + login + "chart: loop", want: "redirects without end"},
		{keys: at("/charts") + login + "chart: web, version: 0.9.0", want: "cannot download none.tgz: it answered 404"},
		{keys: at("") + login + "chart: web", want: "not a chart index"},
		{keys: at("/none?token=sesame") + "chart: web", want: "404"},
		{keys: at("/charts") + login + "chart: away", want: "web 1.0.0"},
		{keys: at("/charts") + login + "chart: moved", want: "web 1.0.0"},
		{keys: at("/charts?token=sesame") + "chart: moved", want: "web 1.0.0"},
		{keys: at("/charts") + login + "chart: away, pass_credentials: true", want: "web 1.0.0", passedOn: true},
	} {
		if p.expectLoad(c.keys, c.want); passedOn.Swap(false) != c.passedOn {
			t.Errorf("%s: the other host got the login: %t", c.keys, !c.passedOn)
		}
	}
}

func TestRepositoryBehindAServer(t *testing.T) {
	server := serve(t, nil, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(webArchive()) })
	cut := &Charts{
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }},
		Relay: func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
	}
	if _, err := cut.Load(t.Context(), Source{Chart: "http://charts.example.com/web.tgz"}); err != nil {
		t.Error(err)
	}
	if _, err := cut.Load(t.Context(), Source{Chart: "http://localhost/web.tgz"}); err == nil {
		t.Error("this machine's loopback address was asked for on a server")
	}
}

func TestRepositoryOverTLS(t *testing.T) {
	p := newProject(t)
	server := serve(t, &tls.Config{ClientAuth: tls.RequestClientCert}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private.tgz" && len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(webArchive())
	})
	key, _ := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	p.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	public, private := "chart: '"+server.URL+"/web.tgz', ", "chart: '"+server.URL+"/private.tgz', repository_ca_file: ca.pem, "
	for keys, want := range map[string]string{
		public:                                   "name its CA in repository_ca_file",
		public + "repository_ca_file: ca.pem":    "web 1.0.0",
		public + "repository_ca_file: key.pem":   "has no certificate",
		public + "repository_ca_file: none":      "no such file",
		private:                                  "403",
		private + "repository_cert_file: ca.pem": "repository_cert_file and repository_key_file",
		private + "repository_cert_file: ca.pem, repository_key_file: key.pem": "web 1.0.0",
	} {
		p.expectLoad(keys, want)
	}
}

func TestRegistry(t *testing.T) {
	p, blobs := newProject(t), map[string][]byte{}
	describe := func(mediaType string, data []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		blobs["blobs/"+digest], blobs["manifests/"+digest] = data, data
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest, len(data))
	}
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, manifestType,
		describe("application/vnd.cncf.helm.config.v1+json", []byte(`{"name": "web", "version": "1.0.0"}`)), describe("application/vnd.cncf.helm.chart.content.v1.tar+gzip", webArchive()))
	describe(manifestType, manifest)
	blobs["manifests/1.0.0"], blobs["tags/list"] = manifest, []byte(`{"tags": ["0.9.0", "1.0.0", "latest"]}`)
	server := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if !loggedIn(w, r) {
			return
		}
		data, found := blobs[strings.TrimPrefix(r.URL.Path, "/v2/charts/web/")]
		if !found {
			http.NotFound(w, r)
			return
		}
		if bytes.Equal(data, manifest) {
			w.Header().Set("Content-Type", manifestType)
		}
		w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data)
	})
	registry := "oci://" + server.Listener.Addr().String() + "/charts"
	plain := login + "plain_http: true, "
	for keys, want := range map[string]string{
		plain + "chart: web, repository: '" + registry + "'":          "web 1.0.0",
		plain + "chart: '" + registry + "/web:1.0.0'":                 "web 1.0.0",
		plain + "chart: '" + registry + "/web', version: 3.0.0":       "has no chart",
		plain + "chart: '" + registry + "/none'":                      "has no chart",
		plain + "chart: '" + registry + "/web:1.0.0', version: 2.0.0": "a tag other than version",
		"plain_http: true, chart: '" + registry + "/web'":             "denies access",
		login + "chart: '" + registry + "/web'":                       "plain_http",
	} {
		p.expectLoad(keys, want)
	}
}

func TestLocalCharts(t *testing.T) {
	p := newProject(t)
	p.write("packed/web-1.0.0.tgz", string(webArchive()))
	p.write("packed/web-extra-2.0.0.tgz", "another chart's")
	p.write("own/Chart.yaml", "apiVersion: v2\nname: own\nversion: 0.1.0\n")
	p.write("library/Chart.yaml", "apiVersion: v2\nname: library\nversion: 0.1.0\ntype: library\n")
	p.write("parent/Chart.yaml", "apiVersion: v2\nname: parent\nversion: 0.1.0\ndependencies: [{name: web, version: 1.0.0}]\n")
	for keys, want := range map[string]string{
		"chart: own":                        "own 0.1.0",
		"chart: packed/web-1.0.0.tgz":       "web 1.0.0",
		"chart: web, repository: packed":    "web 1.0.0",
		"chart: own, version: 0.2.0":        "is at version 0.1.0, not 0.2.0",
		"chart: packed":                     "Chart.yaml",
		"chart: packed/web-extra-2.0.0.tgz": "cannot read the chart",
		"chart: web, repository: bitnami":   "neither an address nor a folder",
		"chart: library":                    "library chart",
		"chart: parent":                     "its dependency web",
	} {
		p.expectLoad(keys, want)
	}
	p.write("parent/charts/web-1.0.0.tgz", string(webArchive()))
	p.expectLoad("chart: parent", "parent 0.1.0")
}
