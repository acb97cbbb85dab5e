package awx

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
	"github.com/k3deck/k3deck/ops/report"
)

var (
	hexDigits = strings.Repeat("0123456789abcdef", 4)
	digest    = "sha256:" + hexDigits
)

const (
	ansibleBase = "github.com/ansible/awx-operator/config/default?ref=2.19.1"
	header      = "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata:\n  name: awx\n"
	// soundOperator has no fault of its own.
	soundOperator = "resources: ['" + ansibleBase + "', awx.yaml]\nimages:\n  - {name: quay.io/ansible/awx-operator, newTag: 2.19.1}\n  - {name: " + deadProxy + ", newName: " + liveProxy + "}\n"
)

func awxWith(spec string) string { return header + "spec: {" + spec + "}\n" }

// folder takes names and contents in turn, and names the folder with -f.
func folder(t testing.TB, files ...string) Files {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, pair[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(pair[1]), 0o600))
	}
	return Files{Dir: dir, Paths: []string{"."}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func evaluate(t testing.TB, files Files) *Check {
	t.Helper()
	setup, err := files.Read()
	must(t, err)
	return Evaluate(setup)
}

// rows has a line for each image of the role, or of all for "".
func rows(shown report.AWX, role string) (text string) {
	for _, i := range shown.Images {
		if role == "" || i.Role == role {
			text += fmt.Sprintf("%s %s %s <- %s\n", i.Role, i.Image, i.State, i.Source)
		}
	}
	return strings.ReplaceAll(strings.TrimSpace(text), digest, "D")
}

// faults lists the findings that are more than notes, as ID@PLACE.
func faults(findings []report.Finding) string {
	var all []string
	for _, f := range findings {
		if f.Severity != report.Note {
			all = append(all, strings.TrimSuffix(f.ID+"@"+f.Place(), "@"))
		}
	}
	return strings.Join(all, " ")
}

func same(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func has(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("want %q in:\n%v", part, got)
		}
	}
}

// registries are in memory, and hold the default images of awx 2.19.1.
type registries struct {
	quay, hub *registrytest.Registry
	// digests goes by NAME:TAG.
	digests map[string]string
}

var bothPlatforms = []string{"linux/amd64", "linux/arm64"}

func newRegistries() *registries {
	r := &registries{quay: &registrytest.Registry{}, hub: &registrytest.Registry{Tokens: true}, digests: map[string]string{}}
	for _, name := range strings.Fields(`ansible/awx:24.6.1 ansible/awx-ee:24.6.1 ansible/awx-ee:latest sclorg/postgresql-15-c9s:latest centos/centos:stream9
		ansible/awx-operator:2.19.1 brancz/kube-rbac-proxy:v0.15.0 library/redis:7`) {
		r.push(name)
	}
	return r
}

// push makes a new image each time.
func (r *registries) push(name string, env ...string) string {
	host := r.quay
	if strings.HasPrefix(name, "library/") {
		host = r.hub
	}
	repository, tag, _ := strings.Cut(name, ":")
	r.digests[name] = host.Push(repository, tag, registrytest.Image{Platforms: bothPlatforms, Env: append(env, "BUILD="+name+r.digests[name])})
	return r.digests[name]
}

func (r *registries) client() *registry.Client {
	return &registry.Client{Anonymous: true, Transport: registrytest.Network{"https://quay.io": r.quay, "https://index.docker.io": r.hub, "https://registry-1.docker.io": r.hub}}
}

// named puts <NAME:TAG> for each digest that a tag has now.
func (r *registries) named(text string) string {
	for name, digest := range r.digests {
		text = strings.ReplaceAll(text, digest, "<"+filepath.Base(name)+">")
	}
	return text
}
