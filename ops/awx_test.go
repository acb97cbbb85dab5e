package ops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	awxPassword = "correct-horse-battery"
	awxAt       = "awx:\n  hostname: awx.example.com\n  admin_password: " + awxPassword + "\n  operator_version: "
	stockAWX    = awxAt + "2.19.1\n"
	awxWaits    = "postgres migration web task ping"
)

// byHand is sound but for what its spec leaves to float.
func byHand(spec string) sim.AWX {
	return sim.AWX{OperatorImage: "quay.io/ansible/awx-operator:2.19.1", ProxyImage: "quay.io/brancz/kube-rbac-proxy:v0.15.0", Spec: "{" + spec + "}"}
}

func (w helmWorld) installByHand(install sim.AWX) {
	w.t.Helper()
	w.check(w.host("s1").InstallAWXByHand(install))
	<-time.After(3 * time.Minute)
}

func (w helmWorld) expectAWXSteps(plan *Plan, names string) {
	w.t.Helper()
	var ids []string
	for name := range strings.FieldsSeq(names) {
		ids = append(ids, "awx/awx/"+name)
	}
	w.expectSteps(plan, ids...)
}

func (w helmWorld) checkAWX(request AWXCheckRequest) report.AWX {
	w.t.Helper()
	check, err := w.session().CheckAWX(w.t.Context(), request)
	w.check(err)
	w.record(check)
	return check
}

func (w helmWorld) diagnose() []report.Finding {
	w.t.Helper()
	diagnosis, err := w.session().DiagnoseAWX(w.t.Context(), "")
	w.check(err)
	w.record(diagnosis)
	return diagnosis.Findings
}

func (w helmWorld) awxSpec(key string) string {
	w.t.Helper()
	found, err := w.admin.Object(w.t.Context(), resourceOf("awx.ansible.com/v1beta1", "AWX"), "awx", "awx")
	w.check(err)
	return kube.Text(found.Object, "spec", key)
}

func imageOf(check report.AWX, role string) report.AWXImage {
	return check.Images[slices.IndexFunc(check.Images, func(i report.AWXImage) bool { return i.Role == role })]
}

func TestAWXFromBareHostsToRecordedDigests(t *testing.T) {
	inWorld(t, "s1", func(bare *world) {
		bare.vars(stockAWX + "  spec: {projects_persistence: true, projects_storage_access_mode: ReadWriteOnce}  # ours")
		first, redis := bare.plan(ApplyRequest{}), bare.fleet.ImageDigest("docker.io/redis:7")
		bare.expectText(fmt.Sprint(first.Report().Steps), "Plan AWX", "+ redis: docker.io/redis:7@"+redis)
		bare.fleet.MoveTag("docker.io/redis:7") // what was shown is what runs
		bare.check(bare.run(first))
		w := asAdmin(bare)
		w.expectText(w.said.String(), "AWX 24.6.1 answers at http://awx.example.com/")
		w.expectSame(w.awxSpec("redis_image_version"), "7@"+redis)
		for _, image := range w.host("s1").PulledImages() {
			w.expectText(image, "@sha256:")
		}

		asked := len(w.fleet.RegistryRequests()) + len(w.fleet.OperatorRequests())
		settled := w.plan(ApplyRequest{})
		w.expectSteps(settled)
		w.expectFinding(settled.Report().Findings, report.Note, "unrecorded-pins", "10 of AWX's images")
		w.expectSame(fmt.Sprint(len(w.fleet.RegistryRequests())+len(w.fleet.OperatorRequests())), fmt.Sprint(asked))

		live := w.checkAWX(AWXCheckRequest{RequireDigest: true})
		if moved := imageOf(live, "redis"); live.Faulty() || moved.State != "moved" || moved.Declared != "docker.io/redis:7" || !slices.Equal(moved.Running, []string{moved.Image}) {
			t.Fatalf("live: %+v", live)
		}
		if !w.checkAWX(AWXCheckRequest{Offline: true}).Faulty() {
			t.Error("the inventory alone floats")
		}

		w.check(w.run(w.plan(ApplyRequest{RecordImages: true})))
		w.expectText(w.read("inventory/dev/group_vars/all.yaml"), "7@"+redis, "  # ours\n", "  operator_image: quay.io/ansible/awx-operator:2.19.1@sha256:")
		if again := w.plan(ApplyRequest{RecordImages: true}).Report(); len(again.Steps)+len(again.Findings) > 0 || w.checkAWX(AWXCheckRequest{Offline: true, RequireDigest: true}).Faulty() {
			t.Fatalf("after recording: %+v", again)
		}

		login, err := w.session().AWXLogin(w.t.Context(), "", "")
		w.check(err)
		w.expectSame(login.User+" "+login.Password, "admin "+awxPassword)
		w.expectNeverSaid(awxPassword)
	})
}

func TestAWXUpgradeIsBackedUpAndNotFooledByAStaleCondition(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.vars(awxAt + "2.19.0")
		w.expectAWXSteps(w.plan(ApplyRequest{}), "operator operator-ready password instance "+awxWaits)
		w.apply()
		postgres := w.awxSpec("postgres_image_version")
		w.fleet.MoveTag("quay.io/sclorg/postgresql-15-c9s:latest")

		w.vars(stockAWX)
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Warning, "awx-no-backup", "the application and the operator;")
		plan := w.plan(ApplyRequest{BackupAWX: true})
		w.expectAWXSteps(plan, "backup operator operator-ready instance "+awxWaits)
		w.check(w.run(plan))
		w.expectText(w.said.String(), "is in the claim awx-backup-claim", "AWX 24.6.1 answers")
		w.expectSame(w.awxSpec("postgres_image_version"), postgres)
		if check := w.checkAWX(AWXCheckRequest{}); check.Faulty() || check.Instances[0].State != "ready" {
			t.Fatalf("after the upgrade: %+v", check)
		}

		// A change of no image leaves only the conditions to go by.
		w.vars(stockAWX + "  timeout: 60\n  spec: {web_replicas: 2}")
		w.host("s1").FailOperatorTask("Apply deployment resources", "quota exceeded for "+awxPassword)
		w.expectError(w.run(w.plan(ApplyRequest{})), "Apply deployment resources", "quota exceeded", "awx doctor")
		w.expectFinding(w.diagnose(), report.Error, "operator-failed", "Apply deployment resources", "quota exceeded")
		w.host("s1").FailOperatorTask("Apply deployment resources", "")
		w.vars(stockAWX + "  spec: {web_replicas: 2}")
		w.expectAWXSteps(w.plan(ApplyRequest{}), awxWaits)
		w.apply()
		w.expectNeverSaid(awxPassword)

		for more, blocked := range map[string][2]string{
			"2.19.1\n  storage_size: 50Gi":                                  {"awx-storage", "resize the claim"},
			"2.19.1\n  storage_class: fast":                                 {"awx-storage", "does not move it"},
			"2.19.1\n  operator_image: quay.io/ansible/awx-operator:2.19.0": {"operator-mismatch", "remove operator_image"},
			"2.19.1\n  spec: {projects_persistence: true}":                  {"awx-projects", "ReadWriteOnce"},
			"2.19.1\n  spec: {secret_key_secret: absent}":                   {"awx-secret", "pass over it"},
			"2.19.1\n  spec: {postgres_image: quay.io/sclorg/postgresql-15-c9s, postgres_image_version: '" + strings.Replace(postgres, "latest", "20260708", 1) + "'}": {"stale-digest", "20260708"},
			"2.19.0": {"awx-downgrade", "cannot go back"},
			"2.19.1\n  spec: {image: quay.io/ansible/awx, image_version: 24.6.0}":                                {"awx-downgrade", "older than the 24.6.1"},
			"2.19.1\n  spec: {postgres_image: quay.io/sclorg/postgresql-16-c9s, postgres_image_version: latest}": {"postgres-major", "from PostgreSQL 15 to 16"},
			"2.19.1\n  spec: {auto_upgrade: false}":                                                              {"auto-upgrade-off", "would ignore"},
			"2.19.1\n  spec: {replicsa: 1}":                                                                      {"awx", "replicsa"},
		} {
			w.vars(awxAt + more)
			w.expectBlocked(w.plan(ApplyRequest{}), blocked[0], blocked[1])
		}
		w.vars(strings.Replace(stockAWX, awxPassword, "another-one", 1) + "  spec: {postgres_image: quay.io/sclorg/postgresql-15-c9s, postgres_image_version: 20260708}")
		plan = w.plan(ApplyRequest{})
		w.expectFinding(plan.Report().Findings, report.Warning, "postgres-outage")
		w.expectFinding(plan.Report().Findings, report.Warning, "awx-password", "left as it is")
		w.apply()
		w.expectObjects(true, "PersistentVolumeClaim awx/postgres-15-awx-postgres-15-0")
	})
}

func TestAWXNewOperatorAloneIsAnOutageAndIsWaitedFor(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.vars(awxAt + "2.19.0")
		w.check(w.run(w.plan(ApplyRequest{RecordImages: true})))
		lines := slices.DeleteFunc(strings.Split(w.read("inventory/dev/group_vars/all.yaml"), "\n"), func(line string) bool { return strings.Contains(line, "operator_image") })
		w.write("inventory/dev/group_vars/all.yaml", strings.Replace(strings.Join(lines, "\n"), "2.19.0", "2.19.1", 1))
		plan := w.plan(ApplyRequest{})
		w.expectAWXSteps(plan, "operator operator-ready "+awxWaits)
		w.expectFinding(plan.Report().Findings, report.Warning, "postgres-outage", "the operator's version")
		w.check(w.run(plan))
		w.expectSame(kube.Text(w.object("Deployment awx/awx-web"), "metadata", "labels", "app.kubernetes.io/operator-version"), "2.19.1")
	})
}

func TestAWXWithAnExternalDatabaseNeedsNoStorage(t *testing.T) {
	inWorld(t, "s1", func(bare *world) {
		const lean = "k3s_server_args: --disable=local-storage\n"
		bare.vars(lean)
		bare.running()
		w := asAdmin(bare)
		w.vars(lean + "awx: {operator_version: 2.19.1, spec: {postgres_configuration_secret: db}}")
		w.expectBlocked(w.plan(ApplyRequest{}), "awx-secret", "db")
		w.create("{apiVersion: v1, kind: Namespace, metadata: {name: awx}}",
			"{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: awx}, stringData: {type: unmanaged, host: db.example.com, port: '5432', database: awx, username: awx, password: db-password}}")
		w.expectAWXSteps(w.plan(ApplyRequest{}), "operator operator-ready password instance migration web task ping")
		w.apply()
		w.expectObjects(false, "StatefulSet awx/awx-postgres-15")
	})
}

func TestAWXAdoptionPinsWhatRunsAndKeepsWhatIsNotNamed(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.installByHand(byHand("redis_image: docker.io/redis, redis_image_version: '7.4', admin_email: it@example.com"))
		postgres := w.fleet.ImageDigest("quay.io/sclorg/postgresql-15-c9s:latest")
		w.fleet.MoveTag("quay.io/sclorg/postgresql-15-c9s:latest")
		w.vars("awx: {operator_version: 2.19.1}")
		plan := w.plan(ApplyRequest{})
		w.expectFinding(plan.Report().Findings, report.Note, "awx-kept", "redis_image")
		w.expectFinding(plan.Report().Findings, report.Warning, "awx-no-backup", "this changes the database's image;")
		w.apply()
		w.expectSame(w.awxSpec("postgres_image_version")+" "+w.awxSpec("admin_email"), "latest@"+postgres+" it@example.com")
		w.expectText(w.awxSpec("redis_image_version"), "7.4@sha256:")
		w.expectText(fmt.Sprint(w.plan(ApplyRequest{DropUnlisted: true}).Report().Steps), "+   redis_image_version: 7@sha256:")

		s := w.session()
		pins, err := s.PlanAWXPins(w.t.Context(), AWXPinRequest{})
		w.check(err)
		w.check(pins.Write())
		w.expectText(w.read("inventory/dev/group_vars/all.yaml"), "7.4@sha256:", postgres)
		w.expectError(pins.Write(), "has changed since")
		if again, err := s.PlanAWXPins(w.t.Context(), AWXPinRequest{}); err != nil || len(again.Report().Files) > 0 {
			t.Fatalf("a second time: %v %+v", err, again.Report())
		}
		if slices.ContainsFunc(w.plan(ApplyRequest{}).Report().Steps, func(s report.Step) bool { return s.Disruptive }) {
			t.Error("recording the pins changes the cluster")
		}

		w.check(w.host("s1").ApplyByHand("{apiVersion: awx.ansible.com/v1beta1, kind: AWX, metadata: {name: awx, namespace: awx, labels: {kustomize.toolkit.fluxcd.io/name: apps}}, spec: {image_version: 24.6.0}}"))
		plan = w.plan(ApplyRequest{})
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Warning, "awx-managed", "Flux")
		w.expectFinding(w.checkAWX(AWXCheckRequest{}).Findings, report.Error, "not-applied", "declared: app;")
	})
}

func TestAWXMarksAndExportsOfFormat1(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		fixture := func(name string) string {
			data, err := os.ReadFile(filepath.Join("testdata", "awx-format-1", name))
			w.check(err)
			return string(data)
		}
		w.installByHand(byHand("redis_image: docker.io/redis, redis_image_version: '7.4', control_plane_ee_image: 'quay.io/ansible/awx-ee:24.6.0'"))
		w.check(w.host("s1").ApplyByHand(fixture("marks.yaml")))
		w.vars("awx: {operator_version: 2.19.1}")
		w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "awx-kept", "names redis_image, and")
		// With a digest alone, only the mark tells the release.
		w.installByHand(sim.AWX{OperatorImage: "quay.io/ansible/awx-operator@" + w.fleet.ImageDigest("quay.io/ansible/awx-operator:2.19.1"), ProxyImage: byHand("").ProxyImage})
		w.expectSame(w.checkAWX(AWXCheckRequest{}).Instances[0].Operator, "awx 2.19.1")

		w.write("gitops/awx.yaml", fixture("awx.yaml"))
		_, err := w.session().ExportAWX(w.t.Context(), AWXExportRequest{Dir: "gitops"})
		w.check(err)
		w.expectText(w.read("gitops/awx.yaml"), "redis_image_version: 7.4@sha256:")
	})
}

func TestAWXPlansThatAreBlocked(t *testing.T) {
	inWorld(t, "s1", func(bare *world) {
		const lean = "k3s_server_args: ['--disable=traefik', '--disable=local-storage']\n"
		bare.vars(lean)
		bare.running()
		w := asAdmin(bare)
		w.host("s1").SetMemory(900)
		w.vars(lean + stockAWX + "  tls_secret: awx-tls")
		plan := w.plan(ApplyRequest{Only: []string{"awx"}})
		w.expectBlocked(plan, "awx-storage", "no default storage class")
		w.expectBlocked(plan, "awx-ingress", "no ingress controller")
		w.expectBlocked(plan, "awx-memory", "MiB")
		w.expectFinding(plan.Report().Findings, report.Warning, "awx-tls", "awx-tls")

		for more, blocked := range map[string][2]string{
			"2.19.6":                       {"wrong-operator", "set operator: ascender"},
			"25.6.3\n  operator: ascender": {"unknown-defaults", "ascender 25.6.3"},
			"2.19.1\n  spec: {image_version: 24.6.0}":                         {"ignored-field", "all.yaml:7"},
			"2.19.1\n  spec: {replicsa: 2}":                                   {"awx-spec", "did you mean replicas?"},
			"2.19.1\n  spec: {ingress_annotations: {a: b}}":                   {"awx-spec", "block of text"},
			"2.19.1\n  operator_sha256: " + strings.Repeat("a", 64):           {"awx-source", "not that of operator_sha256"},
			"2.19.1\n  operator_source: inventory":                            {"awx-source", "config"},
			"2.19.1\n  proxy_image: quay.io/brancz/kube-rbac-proxy:v9.9.9":    {"image-gone", "v9.9.9"},
			"2.19.1\n  proxy_image: gcr.io/kubebuilder/kube-rbac-proxy:v0.15": {"proxy-gone", "brancz"},
		} {
			w.vars(lean + awxAt + more)
			w.expectBlocked(w.plan(ApplyRequest{Only: []string{"awx"}}), blocked[0], blocked[1])
		}
		w.vars("awx: {operator_version: 2.19.1, spec: {admin_password_secret: mine}}")
		w.expectBlocked(w.plan(ApplyRequest{Only: []string{"awx"}}), "awx", "mine", "pass over it")
		w.fleet.SetRegistryFault("docker.io", sim.RegistryLimitsRate)
		w.expectBlocked(w.plan(ApplyRequest{Only: []string{"awx"}}), "registry-rate-limited", "docker.io")

		for variable, want := range map[string]string{
			"{operator_version: latest}":                                                      "awx.operator_version: it must name one release",
			"{operator_version: 2.19.1, host_name: a}":                                        `did you mean "hostname"`,
			"{operator_version: 2.19.1, hostname: 'https://a'}":                               "no scheme",
			"{operator_version: 2.19.1, admin_password: \"it's me\"}":                         "single quote",
			"{operator_version: 2.19.1, storage_size: 20}":                                    "such as 20Gi",
			"{operator_version: 2.19.1, storage_class: a, spec: {postgres_storage_class: b}}": "is set too",
		} {
			w.vars("awx: " + variable)
			w.expectFinding(w.session().Lint(), report.Error, "bad-value", "all.yaml:2", want)
		}
	})
}

func TestAWXDoctor(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.installByHand(sim.AWX{Spec: `{image: quay.io/ansible/awx, image_version: 24.6.1, postgres_image_version: "20260708", hostname: awx.example.com, postgres_storage_class: fast}`})
		found := w.diagnose()
		w.expectFinding(found, report.Error, "operator-latest")
		w.expectFinding(found, report.Error, "image-pull", "gcr.io/kubebuilder/kube-rbac-proxy", "use quay.io/brancz")
		w.expectFinding(found, report.Error, "ignored-field", "postgres_image_version is ignored without postgres_image")
		w.expectFinding(found, report.Error, "no-ingress", "awx.example.com", "ingress_type is none")

		w.installByHand(byHand(""))
		w.expectFinding(w.diagnose(), report.Error, "postgres-pending", "no storage class fast", "there are local-path")
	})
	inHelmWorld(t, func(w helmWorld) {
		w.installByHand(byHand("image: ghcr.io/ctrliq/ascender, image_version: 25.4.0, ingress_type: ingress, ingress_hosts: [{hostname: awx.example.com, tls_secret: tls}]"))
		w.check(w.host("s1").ApplyByHand("{apiVersion: apps/v1, kind: Deployment, metadata: {name: awx-web, namespace: awx}, spec: {minReadySeconds: 1}}"))
		found := w.diagnose()
		w.expectFinding(found, report.Error, "wrong-operator", "ghcr.io/ctrliq/ascender-operator")
		w.expectFinding(found, report.Warning, "ee-floating", "despite image_version", "awx-ee:latest", "awx-ee:24.6.1 (control-plane-ee)")
		w.expectFinding(found, report.Warning, "hand-edit", "awx-web", "kubectl")
		w.expectFinding(found, report.Note, "migration-completed", "normal")
		w.expectFinding(found, report.Note, "bare-address", "404", "https://awx.example.com/")
	})
}

func TestAWXExportHasWhatApplySendsAndNoSecret(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		export := func() report.AWXExport {
			exported, err := w.session().ExportAWX(w.t.Context(), AWXExportRequest{Dir: "gitops"})
			w.check(err)
			return exported
		}
		fork := awxAt + "2.19.6\n  operator: ascender\n"
		w.vars(fork + "  spec: {extra_settings: [{setting: AUTH_LDAP_BIND_PASSWORD, value: not-for-git}]}")
		w.expectFinding(export().Findings, report.Error, "secret-in-spec", "extra_settings")
		if _, err := os.Stat(filepath.Join(w.dir, "gitops")); err == nil {
			t.Fatal("a refused export wrote something")
		}
		w.vars(fork)
		w.apply()
		w.fleet.MoveTag("ghcr.io/ctrliq/ascender-ee:latest")
		w.expectSame(fmt.Sprint(len(export().Files), len(export().Files)), "3 0")
		if files := w.read("gitops/awx.yaml") + w.read("gitops/operator.yaml"); strings.Contains(files, awxPassword) || !strings.Contains(files, "kustomize.toolkit.fluxcd.io/prune: disabled") {
			t.Errorf("the files:\n%s", files)
		}
		if check := w.checkAWX(AWXCheckRequest{RequireDigest: true, AWXSource: AWXSource{Cluster: "dev", Files: []string{"gitops"}}}); check.Faulty() || len(imageOf(check, "app").Running) != 1 {
			t.Errorf("the files against the cluster: %+v", check)
		}
		w.write("gitops/awx.yaml", "# mine\n")
		w.expectFinding(export().Findings, report.Error, "cannot-write", "awx.yaml")
	})
}

func TestAWXRunThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	inHelmWorld(t, func(w helmWorld) {
		w.vars("awx: {operator_version: 2.19.1}")
		for _, step := range []string{"operator-ready", "instance", "migration"} {
			w.expectError(w.attend(func() *Plan { return w.plan(ApplyRequest{}) }, func(run *Run, event report.Event) {
				if event.Step == "awx/awx/"+step && event.State == report.Running {
					run.Cancel()
				}
			}))
		}
		w.apply()

		var states []string
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		w.check(w.session().WatchAWX(ctx, "", func(check report.AWX) {
			states = append(states, imageOf(check, "redis").State+" "+imageOf(check, "redis").Lookup)
		}))
		w.expectSame(strings.Join(states, ", "), "floating , digest , digest found")
		login, err := w.session().AWXLogin(w.t.Context(), "", "awx/awx")
		if w.check(err); len(login.Password) < 20 {
			t.Errorf("the password has %d characters", len(login.Password))
		}
		w.expectNeverSaid(login.Password)
	})
}
