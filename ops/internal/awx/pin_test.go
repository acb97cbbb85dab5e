package awx

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/registry/registrytest"
	"github.com/k3deck/k3deck/ops/report"
)

func (r *registries) pin(t *testing.T, files Files, update bool) *Pins {
	t.Helper()
	pins, err := files.Pin(t.Context(), PinOptions{Registry: r.client(), Update: update})
	must(t, err)
	must(t, localfile.EditAll(pins.Changes, nil))
	return pins
}

func (r *registries) read(t *testing.T, files Files, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(files.Dir, name))
	must(t, err)
	return r.named(string(data))
}

// expectPinned also checks that a second run changes nothing, and asks no registry.
func (r *registries) expectPinned(t *testing.T, files Files) {
	t.Helper()
	check := evaluate(t, files)
	if check.RequireDigests(); check.Report().Faulty() {
		t.Errorf("after pinning:\n%s\n%v", rows(check.Report(), ""), check.Report().Findings)
	}
	asked := len(r.quay.Requests())
	if again := r.pin(t, files, false); len(again.Changes) > 0 || len(r.quay.Requests()) > asked {
		t.Errorf("a second run: %v %q", again.Report, r.quay.Requests()[asked:])
	}
}

func TestPinWritesTheFormThatEachFieldTakes(t *testing.T) {
	r := newRegistries()
	files := folder(t, "kustomization.yaml", "resources:\n- "+ansibleBase+" # frozen\n- awx.yaml\n",
		"awx.yaml", "# ours\n---\n"+header+"spec:\n  image: 'quay.io/ansible/awx'\n  image_version: \"24.6.1\"  # tested\n\n  postgres_image_version: '15'\n  projects_persistence: yes\n  metrics_utility_enabled: true\n# end\n")
	pins := r.pin(t, files, false)
	same(t, faults(pins.Report.Findings), "postgres-outage@awx.yaml:3 ignored-field@awx.yaml:11")
	same(t, r.read(t, files, "awx.yaml"), "# ours\n---\n"+header+`spec:
  image: 'quay.io/ansible/awx'
  image_version: "24.6.1@<awx:24.6.1>"  # tested

  postgres_image_version: 'latest@<postgresql-15-c9s:latest>'
  projects_persistence: yes
  metrics_utility_enabled: true
  redis_image: docker.io/redis
  redis_image_version: 7@<redis:7>
  control_plane_ee_image: quay.io/ansible/awx-ee:24.6.1@<awx-ee:24.6.1>
  init_container_image: quay.io/ansible/awx-ee
  init_container_image_version: 24.6.1@<awx-ee:24.6.1>
  init_projects_container_image: quay.io/centos/centos:stream9@<centos:stream9>
  postgres_image: quay.io/sclorg/postgresql-15-c9s
  ee_images:
    - name: AWX EE (latest)
      image: quay.io/ansible/awx-ee:latest@<awx-ee:latest>
    - name: AWX EE (24.6.1)
      image: quay.io/ansible/awx-ee:24.6.1@<awx-ee:24.6.1>
# end
`)
	same(t, r.read(t, files, "kustomization.yaml"), "resources:\n- "+ansibleBase+` # frozen
- awx.yaml
images:
- name: quay.io/ansible/awx-operator
  newTag: 2.19.1
  digest: <awx-operator:2.19.1>
- name: gcr.io/kubebuilder/kube-rbac-proxy
  newName: quay.io/brancz/kube-rbac-proxy
  newTag: v0.15.0
  digest: <kube-rbac-proxy:v0.15.0>
`)
	r.push("library/redis:7")
	r.push("ansible/awx-operator:2.19.1")
	r.expectPinned(t, files)
	if moved := r.pin(t, files, true).Report; len(moved.Pins) != 2 || faults(moved.Findings) != "" {
		t.Errorf("an update moved %v", moved)
	}
	has(t, r.read(t, files, "awx.yaml")+r.read(t, files, "kustomization.yaml"), "7@<redis:7>", "digest: <awx-operator:2.19.1>")
}

func TestPinInEveryKindOfFile(t *testing.T) {
	for name, contents := range map[string][]string{
		"a HelmRelease": {"r.yaml", releaseAt("3.2.0")},
		"chart values":  {"values.yaml", "AWX:\r\n  enabled: true\r\n"},
		"an overlay": {"base/kustomization.yaml", soundOperator, "base/awx.yaml", awxWith("image: quay.io/ansible/awx, image_version: old"),
			"kustomization.yaml", "resources: [base]\npatches: [{path: patch.yaml}]", "patch.yaml", header + "spec:\n  image_version: 24.6.1\n"},
		"a digest inside newTag": {"kustomization.yaml", strings.Replace(soundOperator, "newTag: 2.19.1", "newTag: '2.19.1@"+digest+"'", 1), "awx.yaml", header},
		"a built operator, with a backup": {"all.yaml", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: o}, spec: {template: {spec: {containers: [{name: awx-manager, image: 'quay.io/ansible/awx-operator:2.19.1'}]}}}}` +
			"\n---\n" + header + "---\n" + strings.Replace(header, "AWX", "AWXBackup", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			r, files := newRegistries(), folder(t, contents...)
			files.Operator = "awx@2.19.1"
			if pins := r.pin(t, files, true); len(pins.Changes) == 0 {
				t.Fatal(pins.Report.Findings)
			}
			r.expectPinned(t, files)
		})
	}
}

func TestPinLeavesTheDefaultsOfAnOperatorThatIsOnlyAssumed(t *testing.T) {
	r, files := newRegistries(), folder(t, "awx.yaml", awxWith("redis_image: redis, redis_image_version: '7'"))
	has(t, r.pin(t, files, false).Report.Findings, "left unpinned", "--operator awx@2.19.1")
	same(t, r.read(t, files, "awx.yaml"), awxWith("redis_image: redis, redis_image_version: '7@<redis:7>'"))
}

func TestPinDoesNotOverrideValuesThatItHasNotRead(t *testing.T) {
	for _, more := range []string{"  valuesFrom: [{kind: ConfigMap, name: more}]\n", "    operator-controller: {spec: {template: {spec: {containers: [{name: awx-manager}]}}}}\n"} {
		pins := newRegistries().pin(t, folder(t, "r.yaml", releaseAt("3.2.1")+"      spec: {redis_image: redis, redis_image_version: '7'}\n"+more), false).Report
		if has(t, pins.Findings, "only the images that are named here"); len(pins.Pins) != 1 {
			t.Errorf("it pinned %v", pins.Pins)
		}
	}
}

func TestTheDiffShowsItsContextWithoutSecrets(t *testing.T) {
	files := folder(t, "values.yaml", "AWX:\n  enabled: true\n  postgres: {password: abc}\n  spec:\n    secret_key_secret: named\n    extra_settings: [{setting: A_SECRET, value: hunter22}]\n"+
		"    control_plane_ee_image: quay.io/ansible/awx-ee:latest\n  password: short\n")
	diff := newRegistries().pin(t, files, false).Report.Files[0].Diff
	if has(t, diff, "secret_key_secret: named", "password: ********"); strings.Contains(diff, "hunter22") || strings.Contains(diff, "short") {
		t.Errorf("the diff:\n%s", diff)
	}
}

func TestPinWritesAllOrNothing(t *testing.T) {
	for want, c := range map[string]struct {
		spec, more string
		prepare    func(*registries)
	}{
		"image-gone":               {spec: "image: quay.io/ansible/awx, image_version: 0.0.1"},
		"registry-denied":          {spec: "redis_image: private/redis, redis_image_version: '7'"},
		"registry-unreachable":     {spec: "control_plane_ee_image: 'down.example/ee:1.2'"},
		"registry-rate-limited":    {prepare: func(r *registries) { r.hub.Limit(true) }},
		"broken-pair":              {spec: "image: quay.io/ansible/awx"},
		"cannot-write":             {more: "patches: [{target: {kind: AWX}, patch: '- {op: add, path: /spec/control_plane_ee_image, value: \"quay.io/ansible/awx-ee:latest\"}'}]"},
		"from PostgreSQL 15 to 18": {spec: "postgres_image: postgres, postgres_image_version: latest", prepare: func(r *registries) { r.push("library/postgres:latest", "PG_MAJOR=18") }},
		"cannot be compared":       {spec: "postgres_image: postgres, postgres_image_version: latest", prepare: func(r *registries) { r.push("library/postgres:latest") }},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRegistries()
			if c.prepare != nil {
				c.prepare(r)
			}
			pins := r.pin(t, folder(t, "kustomization.yaml", soundOperator+c.more, "awx.yaml", awxWith(c.spec)), false)
			if has(t, pins.Report.Findings, want); !report.Blocked(pins.Report.Findings) || len(pins.Changes)+len(pins.Report.Files) > 0 {
				t.Errorf("it would write: %v", pins.Report)
			}
		})
	}
}

func TestUpdateNeverCrossesAMajorVersionOfPostgreSQL(t *testing.T) {
	r := newRegistries()
	old := r.push("library/postgres:alpine", "PG_MAJOR=15")
	files := folder(t, "awx.yaml", awxWith("postgres_image: postgres, postgres_image_version: 'alpine@"+old+"'"))
	r.push("library/postgres:alpine", "PG_MAJOR=15")
	has(t, r.pin(t, files, true).Report.Findings, "postgres-outage")
	within := r.read(t, files, "awx.yaml")
	has(t, within, "alpine@<postgres:alpine>")
	r.push("library/postgres:alpine", "PG_MAJOR=16")
	if pins := r.pin(t, files, true); len(pins.Changes) > 0 || !strings.Contains(faults(pins.Report.Findings), "postgres-major") {
		t.Errorf("it went to 16: %v", pins.Report)
	}
}

func TestLookUps(t *testing.T) {
	r := newRegistries()
	moved, vanished := r.digests["library/redis:7"], r.digests["ansible/awx:24.6.1"]
	r.push("library/redis:7")
	r.quay.Delete("ansible/awx", vanished)
	single := r.quay.Push("ansible/awx-ee", "one", registrytest.Image{})
	files := folder(t, "awx.yaml", awxWith("image: quay.io/ansible/awx, image_version: '24.6.1@"+vanished+"', redis_image: redis, redis_image_version: '7@"+moved+
		"', control_plane_ee_image: 'quay.io/ansible/awx-ee:24.6.1@"+single+"', ee_images: [{name: a, image: 'down.example/a:1.2'}, {name: b, image: 'down.example/b:1.2'}]"))
	check := evaluate(t, files)
	check.LookUp(t.Context(), r.client(), nil)
	var states []string
	for _, i := range check.Report().Images {
		states = append(states, i.Role+" "+i.State+" "+r.named(i.TagDigest))
	}
	same(t, strings.Join(states, ", "), "app gone , redis moved <redis:7>, control-plane-ee moved <awx-ee:24.6.1>, init tag <awx-ee:24.6.1>, "+
		"postgres floating <postgresql-15-c9s:latest>, job-ee unreachable , job-ee unreachable ")
	same(t, faults(check.Report().Findings), "single-platform@awx.yaml:5 image-gone@awx.yaml:5 registry-unreachable")
	for _, request := range append(r.hub.Requests(), r.quay.Requests()...) {
		if strings.HasPrefix(request, "GET") && strings.Contains(request, "/manifests/") {
			t.Errorf("with no nodes to cover, %s counts as a pull for nothing", request)
		}
	}
	check = evaluate(t, files)
	check.LookUp(t.Context(), r.client(), bothPlatforms)
	same(t, faults(check.Report().Findings), "single-platform@awx.yaml:5 platform-missing@awx.yaml:5 image-gone@awx.yaml:5 registry-unreachable")
}
