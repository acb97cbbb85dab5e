//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
	"github.com/k3deck/k3deck/ops/report"
)

const floatingInstance = `apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata: {name: awx, namespace: awx}
spec: {image: quay.io/ansible/awx, image_version: 24.6.1, postgres_image_version: "20260708"}
`

func TestAWXThatWasInstalledByHand(t *testing.T) {
	reset(t, 2)
	p := newProject(t)
	p.setVars(t, basicsVars("defaultStorageClass: false"))
	p.expect(t, 0, "apply --yes")
	admin := p.fetchKubeconfig(t)
	edit := func(t *testing.T, spec string) {
		kubectl(t, admin, "-n", "awx", "patch", "awx/awx", "--type=merge", "-p", `{"spec": {`+spec+`}}`)
	}
	awaitSettled := func(t *testing.T) {
		kubectl(t, admin, "-n", "awx", "wait", "--for=condition=Successful", "awx/awx", "--timeout=90s")
		kubectl(t, admin, "-n", "awx", "rollout", "status", "deployments", "--timeout=90s")
	}
	// lasting tells the CRDs, the database's volume and the password from any that were made anew.
	lasting := func(t *testing.T) string {
		return kubectl(t, admin, "-n", "awx", "get", "-o", "jsonpath={.items[*].metadata['uid','deletionTimestamp']}", "crd/awxs.awx.ansible.com", "crd/awxbackups.awx.ansible.com",
			"crd/awxrestores.awx.ansible.com", "crd/awxmeshingresses.awx.ansible.com", "pvc/postgres-15-awx-postgres-15-0", "secret/awx-admin-password")
	}

	step(t, "the stock operator is on latest, and its proxy is gone", func(t *testing.T) {
		p.setVars(t, basicsVars("defaultStorageClass: false")+awxVars("awx", "2.19.1"))
		p.expect(t, 1, "apply --yes", "no default storage class", "local-path")
		p.setVars(t, basicsVars("defaultStorageClass: false"))

		archive, _ := awxstandin.Archive("awx", "2.19.1")
		p.write(t, "operator.tgz", string(archive))
		tool(t, nil, "tar", "-C", p.dir, "-xf", p.dir+"/operator.tgz")
		kubectl(t, admin, "apply", "-k", p.dir+"/awx-operator-2.19.1/config/default")
		p.awaitDiagnosis(t, map[string]string{"operator-latest": "is on latest", "proxy-gone": "quay.io/brancz", "image-pull": "cannot pull gcr.io/kubebuilder/kube-rbac-proxy"})
		kubectl(t, admin, "-n", "awx", "set", "image", "deployment/awx-operator-controller-manager", "kube-rbac-proxy=quay.io/brancz/kube-rbac-proxy:v0.15.0")
	})

	step(t, "a floating instance has no volume and no ingress", func(t *testing.T) {
		mustLab(t, floatingInstance, "kubectl", "--kubeconfig", admin, "apply", "-f", "-")
		p.awaitDiagnosis(t, map[string]string{"postgres-pending": "no default storage class", "no-ingress": "ingress_type is none", "ignored-field": "postgres_image_version"})
		p.setVars(t, basicsVars(""))
		p.expect(t, 0, "apply --yes")
		awaitSettled(t)
		// The defaults of an operator on latest are known only from what it has made.
		p.awaitDiagnosis(t, map[string]string{"ee-floating": "despite image_version"})
		p.expect(t, 2, "awx check", "floating", "postgresql-15-c9s:latest")
	})
	before := lasting(t)

	step(t, "a hand edit, a failed task, a failed pull and the wrong operator", func(t *testing.T) {
		kubectl(t, admin, "-n", "awx", "set", "env", "deployment/awx-web", "-c", "awx-web", "BY=hand")
		edit(t, `"redis_image": "docker.io/redis"`)
		p.awaitDiagnosis(t, map[string]string{"hand-edit": "awx-web", "operator-failed": `"Set user provided redis image": a condition of the task could not be evaluated: 'redis_image_version' is undefined`})
		edit(t, `"redis_image_version": "missing"`)
		p.setVars(t, basicsVars("")+awxVars("ascender", "2.19.6"))
		p.awaitDiagnosis(t, map[string]string{"image-pull": "cannot pull docker.io/redis:missing", "wrong-operator": "frozen"})
		kubectl(t, admin, "-n", "awx", "set", "env", "deployment/awx-web", "-c", "awx-web", "BY-")
		edit(t, `"redis_image": null, "redis_image_version": null`)
		awaitKubectl(t, admin, "docker.io/redis:7", "-n", "awx", "get", "deployment/awx-task", "-o", "jsonpath={.spec.template.spec.containers[0].image}")
		awaitSettled(t)
	})

	step(t, "apply adopts it, and the next finishes what an interrupt left", func(t *testing.T) {
		p.setVars(t, basicsVars("")+awxVars("awx", "2.19.1"))
		p.expect(t, 2, "plan", "the database's image", "--backup-awx")
		last := p.disturbed(t, "apply", "awx/awx/postgres", "the operator to give PostgreSQL its image", func(k3deck *os.Process) { _ = k3deck.Signal(os.Interrupt) })
		if last.State != report.Stopped {
			t.Errorf("the run ended %s: %s", last.State, last.Text)
		}
		p.expect(t, 0, "apply --yes", "AWX 24.6.1 answers")
		expectAWX(t, admin, "24.6.1")
		p.expectSteps(t)
		p.expectWell(t, "")
	})

	step(t, "a change that shows in no image is awaited too", func(t *testing.T) {
		const settings = "{.spec.template.metadata.annotations} {.status.replicas} {.status.updatedReplicas}"
		old := awxGet(t, admin, "deployment/awx-web", settings)
		p.setVars(t, basicsVars("")+awxVars("awx", "2.19.1", "spec: {extra_settings: [{setting: MAX_PAGE_SIZE, value: 500}]}"))
		p.expect(t, 0, "apply --yes --record-images")
		if now := awxGet(t, admin, "deployment/awx-web", settings); now == old || !strings.HasSuffix(now, " 1 1") {
			t.Errorf("the web Deployment was %s, and is %s", old, now)
		}
		p.expect(t, 0, "awx check --offline --require digest")
	})

	step(t, "a kubeconfig takes the inventory's place", func(t *testing.T) {
		guest := project{dir: t.TempDir(), home: t.TempDir(), inside: true}
		guest.write(t, "registries.yaml", "mirrors: {'*': {endpoint: ['"+registryURL+"']}}\n")
		guest.expect(t, 0, "awx check --require digest --registries registries.yaml --kubeconfig "+admin, "quay.io/ansible/awx:24.6.1")
		guest.expectWell(t, "--kubeconfig "+admin)
		want := kubectl(t, admin, "-n", "awx", "get", "secret/awx-admin-password", "-o", "go-template={{.data.password | base64decode}}")
		if got := guest.expect(t, 0, "awx password --kubeconfig "+admin).stdout; got != want+"\n" {
			t.Errorf("the password is %q, want %q", got, want)
		}
	})

	step(t, "kubectl brings it back from an export", func(t *testing.T) {
		p.expect(t, 0, "awx export --output-dir gitops")
		kubectl(t, admin, "-n", "awx", "delete", "deployment/awx-operator-controller-manager", "awx/awx", "--cascade=foreground")
		kubectl(t, admin, "apply", "-k", filepath.Join(p.dir, "gitops"))
		awaitSettled(t)
		expectAWX(t, admin, "24.6.1")
		p.expectSteps(t)
	})

	step(t, "Ascender takes its place, on the same volume", func(t *testing.T) {
		p.setVars(t, basicsVars("")+awxVars("ascender", "2.19.6", "spec: {image: ghcr.io/ctrliq/ascender, image_version: 25.4.0}"))
		expectFinished(t, p.expect(t, 0, "apply --yes --backup-awx -o json"), "backup", "operator", "instance", "ping")
		expectAWX(t, admin, "25.4.0")
		if got := kubectl(t, admin, "-n", "awx", "exec", "awx-postgres-15-0", "--", "ls", "/var/lib/pgsql/data"); got != "24.6.1\n25.4.0" {
			t.Errorf("the database was migrated to %q", got)
		}
	})

	step(t, "an inventory without it deletes nothing", func(t *testing.T) {
		p.setVars(t, basicsVars(""))
		p.expectSteps(t)
		if after := lasting(t); after != before || len(strings.Fields(after)) != 6 {
			t.Errorf("the CRDs, the claim and the password were %s, and are %s", before, after)
		}
	})
}
