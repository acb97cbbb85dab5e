package sim_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

const (
	awxs       = "awxs.v1beta1.awx.ansible.com"
	awxHead    = "apiVersion: awx.ansible.com/v1beta1\nkind: AWX\nmetadata: {name: awx, namespace: awx}\n"
	quayProxy  = "quay.io/brancz/kube-rbac-proxy:v0.15.0"
	awxWebPods = "app.kubernetes.io/name=awx-web"
)

func (w *world) installAWX(spec string, env ...string) {
	w.ok(w.hosts["s1"].InstallAWXByHand(sim.AWX{ProxyImage: quayProxy, Env: env, Spec: spec}))
	w.settle()
}

func (w *world) editAWX(spec string) { w.ok(w.hosts["s1"].ApplyByHand(awxHead + "spec: " + spec)) }

func (w *world) awx() map[string]any {
	return must(w.resource(awxs, "awx").Get(w.Context(), "awx", metav1.GetOptions{})).Object
}

// conditions lists those that are true.
func (w *world) conditions() (names []string) {
	conditions, _, _ := unstructured.NestedSlice(w.awx(), "status", "conditions")
	for _, condition := range conditions {
		if condition := condition.(map[string]any); condition["status"] == "True" {
			names = append(names, condition["type"].(string))
		}
	}
	return names
}

// images lists each container as NAME=IMAGE, with a space after it.
func (w *world) images(selector string) (text string) {
	for _, pod := range w.pods(selector) {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			text += container.Name + "=" + container.Image + " "
		}
	}
	return text
}

func (w *world) operatorLog() string {
	name := w.pods("control-plane")[0].Name
	return string(must(w.api.CoreV1().Pods("awx").GetLogs(name, &corev1.PodLogOptions{Container: "awx-manager"}).DoRaw(w.Context())))
}

func (w *world) ping(host string) string {
	request := must(http.NewRequestWithContext(w.Context(), http.MethodGet, "http://192.0.2.2/api/v2/ping/", nil))
	request.Host = host
	response, err := w.fleet.RoundTrip(request)
	w.ok(err)
	defer func() { _ = response.Body.Close() }()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

// until lets virtual time pass, a second at a time.
func (w *world) until(what string, done func() bool) {
	w.Helper()
	for start := time.Now(); !done(); <-time.After(time.Second) {
		if time.Since(start) > 2*time.Minute {
			w.Fatal("never happened:", what)
		}
	}
}

func TestAWXInstallsUpgradesAndIsPutBack(t *testing.T) {
	inWorld(t, 1, nil, func(w *world) {
		w.ok(w.hosts["s1"].InstallAWXByHand(sim.AWX{Spec: "{ingress_type: ingress, hostname: awx.example.com}"}))
		w.settle()
		w.equal(w.pods("control-plane")[0].Status.ContainerStatuses[0].State.Waiting.Reason, "ImagePullBackOff")
		w.equal(w.conditions(), "[]")

		w.ok(w.hosts["s1"].InstallAWXByHand(sim.AWX{OperatorImage: "quay.io/ansible/awx-operator:2.19.0", ProxyImage: quayProxy}))
		w.until("a redirect", func() bool { return strings.HasPrefix(w.ping("awx.example.com"), "302") })
		w.equal(w.conditions(), "[Running]")
		w.settle()
		w.equal(w.conditions(), "[Running Successful]")
		w.expect(w.ping("awx.example.com"), "200", `"version":"24.6.0"`, `"node":"awx-task-`)
		w.expect(w.ping(""), "404")
		w.equal(w.pods(awxWebPods)[0].Status.ContainerStatuses[0].ImageID, "docker.io/library/redis@"+w.fleet.ImageDigest("redis:7"))

		w.editAWX("{image: quay.io/ansible/awx, image_version: 24.6.1, postgres_image: quay.io/sclorg/postgresql-15-c9s, postgres_image_version: '20260708'}")
		w.equal(w.conditions(), "[Running Successful]") // stale
		w.until("an outage", func() bool { return len(w.pods(awxWebPods)) == 0 })
		w.settle()
		w.expect(string(must(w.api.CoreV1().Services("awx").ProxyGet("", "awx-service", "80", "/api/v2/ping/", nil).DoRaw(w.Context()))), `"version":"24.6.1"`)
		w.equal(len(w.pods("job-name in (awx-migration-24.6.0, awx-migration-24.6.1)")), 2)

		byHand := `{"spec":{"template":{"spec":{"containers":[{"name":"redis","image":"redis:7.4"}]}}}}`
		web := must(w.api.AppsV1().Deployments("awx").Patch(w.Context(), "awx-web", types.StrategicMergePatchType, []byte(byHand), metav1.PatchOptions{FieldManager: "kubectl-set"}))
		w.expect(web.ManagedFields, "kubectl-set")
		w.settle()
		w.expect(w.images(awxWebPods), "redis=docker.io/redis:7 ")
		w.equal(len(must(w.api.AppsV1().Deployments("awx").Get(w.Context(), "awx-web", metav1.GetOptions{})).ManagedFields), 1)

		w.editAWX("{image_version: 24.6.0}") // with no outage, the old pod answers first
		w.settle()
		w.expect(w.awx()["status"], "version:24.6.0")
		w.editAWX("{auto_upgrade: false, image_version: 24.6.1}")
		w.settle()
		w.expect(w.images(awxWebPods), "awx-web=quay.io/ansible/awx:24.6.0 ")
		w.equal(w.conditions(), "[Running Successful]")
	})
}

func TestAWXChoosesImagesAsTheRealOperatorDoes(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		const ee = "quay.io/ansible/awx-ee"
		digest := w.fleet.ImageDigest("quay.io/ansible/awx:24.6.1")
		w.installAWX("{image_version: 24.6.0, postgres_image: other, init_container_image_version: latest, control_plane_ee_image: '"+ee+":latest'}",
			"RELATED_IMAGE_AWX_REDIS=redis:7.4", "RELATED_IMAGE_CONTROL_PLANE_EE="+ee+":24.6.0")
		w.expect(w.images(""), "awx-web=quay.io/ansible/awx:24.6.1 ", "redis=redis:7.4 ", "awx-ee="+ee+":latest ", "init-receptor="+ee+":24.6.1 ", "postgres=quay.io/sclorg/postgresql-15-c9s:latest ")
		credentials := must(w.api.CoreV1().Secrets("awx").Get(w.Context(), "awx-app-credentials", metav1.GetOptions{}))
		w.expect(string(credentials.Data["execution_environments.py"]), "{'name': 'AWX EE (24.6.1)' , 'image': '"+ee+":24.6.1'}")

		w.editAWX("{image: quay.io/ansible/awx, image_version: '24.6.1@" + digest + "', metrics_utility_enabled: true, metrics_utility_image_version: x}")
		w.equal(w.pods(awxWebPods)[0].Labels["app.kubernetes.io/version"], digest[7:70])
		gather := must(w.api.BatchV1().CronJobs("awx").Get(w.Context(), "awx-metrics-utility-gather", metav1.GetOptions{}))
		w.equal(gather.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Image, "quay.io/ansible/awx:24.6.1@"+digest)
		w.editAWX("{image_version: ''}")
		w.expect(w.pods(awxWebPods), "InvalidImageName")
		w.editAWX("{image_version: null}")
		w.equal(w.conditions(), "[Failure]")
		w.expect(w.operatorLog(), "TASK [Set user provided awx app image] *", "fatal: [localhost]: FAILED! => {", "'image_version' is undefined", "PLAY RECAP", "failed=1")

		w.hosts["s1"].FailOperatorTask("Apply Resources", "a secret")
		w.editAWX("{image: null}")
		w.expect(w.operatorLog(), "'no_log: true'")
		w.hosts["s1"].FailOperatorTask("Apply Resources", "")
		w.until("a retry", func() bool { return slices.Contains(w.conditions(), "Successful") })

		w.ok(w.hosts["s1"].ApplyByHand(`{apiVersion: awx.ansible.com/v1beta1, kind: AWXBackup, metadata: {name: b, namespace: awx},
  spec: {deployment_name: awx, postgres_image: quay.io/sclorg/postgresql-16-c9s, postgres_image_version: latest}}`))
		w.expect(must(w.resource("awxbackups.v1beta1.awx.ansible.com", "awx").Get(w.Context(), "b", metav1.GetOptions{})), "backupClaim:awx-backup-claim")
		w.expect(w.hosts["a1"].PulledImages(), "postgresql-16-c9s")
	})
}

func TestAWXWaitsForStorageMemoryAndMigration(t *testing.T) {
	inWorld(t, 0, []string{"--disable=traefik,local-storage"}, func(w *world) {
		w.installAWX("{}")
		w.expect(w.pods("app.kubernetes.io/component=database"), "unbound immediate PersistentVolumeClaims")
		w.expect(w.conditions(), "Failure")
		for _, host := range w.hosts {
			host.SetMemory(256)
		}
		w.ok(w.hosts["s1"].ApplyByHand("{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}}"))
		w.until("too little memory", func() bool { return strings.Contains(fmt.Sprint(w.pods(awxWebPods)), "Insufficient memory") })
		w.hosts["s1"].HoldMigrations(true)
		w.hosts["a2"].SetMemory(2048)
		w.until("a migration", func() bool { return len(w.pods("job-name")) == 1 })
		w.equal(w.pods("app.kubernetes.io/name=awx-task")[0].Status.Phase, "Pending")
		w.hosts["s1"].HoldMigrations(false)
		w.equal(w.conditions(), "[Running Successful]")
		w.equal(w.kstatus("deployments.v1.apps", "awx", "awx-task"), "Current")
	})
}

func TestAscenderWithAnExternalDatabaseAndSharedFields(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		w.ok(w.hosts["s1"].InstallAWXByHand(sim.AWX{Operator: "ascender"}))
		w.ok(w.hosts["s1"].ApplyByHand("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: awx}, stringData: {type: unmanaged}}"))
		w.editAWX("{postgres_configuration_secret: db, admin_password_secret: absent, hostname: shared}")
		w.expect(w.images(""), "awx-web=ghcr.io/ctrliq/ascender:25.4.0 ", "redis=ghcr.io/valkey-io/valkey:9-alpine ", "init-receptor=ghcr.io/ctrliq/ascender-ee:latest ")
		w.equal(len(w.pods("app.kubernetes.io/component=database")), 0)
		w.expect(w.awx(), "adminPasswordSecret:awx-admin-password", "no_log:true")

		must(w.apply(awxs, "awx", awxHead+"spec: {hostname: shared, admin_email: a@example.com}"))
		spec := must(w.apply(awxs, "awx", awxHead+"spec: {replicas: 1}")).Object["spec"].(map[string]any)
		w.equal([]any{spec["hostname"], spec["admin_email"]}, "[shared <nil>]")
		for spec, want := range map[string]string{"{imgae: x}": "not declared", "{redis_image_version: 7}": "must be of type string", "{hostname: other}": "conflict"} {
			_, err := w.apply(awxs, "awx", awxHead+"spec: "+spec)
			w.expect(err, want)
		}
	})
}

func TestRegistriesAnswerTheRealClient(t *testing.T) {
	fleet, w := sim.NewFleet(), &world{T: t}
	client := func() *registry.Client { return &registry.Client{Transport: fleet, Anonymous: true} }
	head := func(name string) string {
		manifest, err := client().Head(t.Context(), must(registry.Parse(name)))
		return fmt.Sprint(registry.StateOf(err), " ", manifest)
	}
	operator := must(registry.Parse("quay.io/ansible/awx-operator:2.19.0"))
	w.equal(must(client().Env(t.Context(), operator))["DEFAULT_AWX_VERSION"], "24.6.0")
	w.equal(must(client().Platforms(t.Context(), operator)), "[linux/amd64 linux/arm64]")
	w.expect(fleet.RegistryRequests(), "HEAD quay.io/v2/ansible/awx-operator/manifests/2.19.0")
	w.expect(head("gcr.io/kubebuilder/kube-rbac-proxy:v0.15.0"), "gone")

	old := fleet.ImageDigest("redis:7")
	moved := fleet.MoveTag("redis:7")
	w.equal(head("docker.io/redis:7"), "found {"+moved+" true}")
	w.equal(head("redis:7@"+old), "found {"+old+" true}")
	fleet.RemoveImage("redis@" + old)
	w.expect(head("redis:7@"+old), "gone")
	single := fleet.PushImage("registry.example.com/ee:1", sim.Image{Platforms: []string{"linux/amd64"}})
	w.equal(head("registry.example.com/ee:1"), "found {"+single+" false}")
	for fault, want := range map[sim.RegistryFault]string{sim.RegistryDenies: "denied", sim.RegistryLimitsRate: "rate-limited", sim.RegistryUnreachable: "unreachable"} {
		fleet.SetRegistryFault("docker.io", fault)
		w.expect(head("redis:7"), want)
	}
}
