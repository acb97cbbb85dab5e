//go:build lab

package registries

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
)

var everyPlatform = []string{"linux/amd64", "linux/arm64"}

// awxFolder pushes an image for each of the eleven roles, and writes a kustomization that names them by tag, at the host served.
func awxFolder(t testing.TB, pushTo, served string) string {
	names := strings.Fields("app redis ee init projects postgresql-15 job metrics backup/postgresql-15 awx-operator proxy")
	for _, name := range names {
		push(t, pushTo, name, "2.19.1", registrytest.Image{Platforms: everyPlatform, Env: []string{"NAME=" + name}})
	}
	const object = "apiVersion: awx.ansible.com/v1beta1\nmetadata: {name: awx}\n"
	dir := t.TempDir()
	for name, text := range map[string]string{
		"kustomization.yaml": `resources:
  - github.com/ansible/awx-operator/config/default?ref=2.19.1
  - awx.yaml
  - backup.yaml
images:
  - {name: quay.io/ansible/awx-operator, newName: HOST/awx-operator, newTag: 2.19.1}
  - {name: gcr.io/kubebuilder/kube-rbac-proxy, newName: HOST/proxy, newTag: 2.19.1}
`,
		"backup.yaml": object + "kind: AWXBackup\nspec: {postgres_image: HOST/backup/postgresql-15, postgres_image_version: 2.19.1}\n",
		"awx.yaml": object + `kind: AWX
spec:
  image: HOST/app
  image_version: 2.19.1
  redis_image: HOST/redis
  redis_image_version: 2.19.1
  control_plane_ee_image: HOST/ee:2.19.1
  init_container_image: HOST/init
  init_container_image_version: 2.19.1
  projects_persistence: true
  init_projects_container_image: HOST/projects:2.19.1
  postgres_image: HOST/postgresql-15
  postgres_image_version: 2.19.1
  metrics_utility_enabled: true
  metrics_utility_image: HOST/metrics:2.19.1
  ee_images: [{name: jobs, image: "HOST/job:2.19.1"}]
`} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "HOST", served)), 0o600))
	}
	return dir
}

func TestAWXIsPinnedAndCheckedOnARealRegistry(t *testing.T) {
	host := startRegistry(t, t.TempDir(), "", "")
	files := awx.Files{Dir: awxFolder(t, host, host), Paths: []string{"."}}
	client := func() *registry.Client {
		return &registry.Client{Transport: registrytest.LoopbackOnly(), Anonymous: true}
	}
	pins, err := files.Pin(t.Context(), awx.PinOptions{Registry: client(), Platforms: everyPlatform})
	must(t, err)
	must(t, localfile.EditAll(pins.Changes, nil))

	push(t, host, "redis", "2.19.1", registrytest.Image{Platforms: everyPlatform})
	_, app, _ := strings.Cut(pins.Report.Pins[0].To, "@")
	send(t, http.MethodDelete, "http://"+host+"/v2/app/manifests/"+app, registrytest.Part{})

	setup, err := files.Read()
	must(t, err)
	check := awx.Evaluate(setup)
	check.LookUp(t.Context(), client(), everyPlatform)
	var states []string
	for _, image := range check.Report().Images {
		states = append(states, image.State)
	}
	if got, want := strings.Join(states, " "), "gone moved"+strings.Repeat(" digest", 9); got != want || len(check.Findings()) != 2 {
		t.Errorf("the states are %q, want %q: %+v", got, want, check.Findings())
	}
}

// BenchmarkAWXCheck times the real binary, with 100 ms added to each request to the registry. The cases take turns, and it reports medians.
func BenchmarkAWXCheck(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "k3deck")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/k3deck/k3deck").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	host := startRegistry(b, b.TempDir(), "", "")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	dir := awxFolder(b, host, registrytest.Serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-time.After(100 * time.Millisecond)
		proxy.ServeHTTP(w, r)
	})))
	run := func(args string) float64 {
		command := exec.Command(binary, strings.Fields(args)...)
		command.Dir, command.Env = dir, []string{"HOME=" + dir}
		start := time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("k3deck %s: %v\n%s", args, err, output)
		}
		return float64(time.Since(start).Microseconds()) / 1000
	}
	run("awx pin -f . --write") // a pin costs two requests: its digest, and its tag
	patched := b.TempDir()
	must(b, os.CopyFS(filepath.Join(patched, "base"), os.DirFS(dir)))
	must(b, os.WriteFile(filepath.Join(patched, "kustomization.yaml"), fmt.Appendf(nil, "resources: [base]\npatches: [{patch: %q}]",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: controller-manager, namespace: system}, spec: {replicas: 1}}"), 0o600))

	cases := map[string]string{"one": "awx check -f backup.yaml", "all": "awx check -f .", "offline": "awx check -f . --offline",
		"offline-patched": "awx check --offline -f " + patched, "start": "--version"}
	times := map[string][]float64{}
	for b.Loop() {
		for name, args := range cases {
			times[name] = append(times[name], run(args))
		}
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[len(times[name])/2] }
	for name := range cases {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("all")/median("one"), "all/one")
	b.ReportMetric(0, "ns/op")
}
