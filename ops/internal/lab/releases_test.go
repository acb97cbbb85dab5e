//go:build lab

package lab

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/charts"
	"github.com/k3deck/k3deck/ops/report"
)

// missingImage makes a release of the chart web that never gets ready.
const missingImage = "set: {image.tag: missing}"

// shopFront is the entry of a release of the chart web, with more keys.
func shopFront(version, more string) string {
	return "name: front, namespace: shop, chart: web, repository: '" + operatorCharts.public + "', version: " + version + ", " + more
}

// expectServed asks front's one pod at once: apply promises a ready release.
func expectServed(t *testing.T, admin, message string) {
	t.Helper()
	// A pod that is leaving may still be listed, and is older.
	addresses := strings.Fields(kubectl(t, admin, "-n", "shop", "get", "pods", "--sort-by=.metadata.creationTimestamp", "-o", "jsonpath={.items[*].status.podIP}"))
	if len(addresses) == 0 {
		t.Fatal("no pod has an address")
	}
	if got := on(t, "node1", "curl -sSf -m 5 "+addresses[len(addresses)-1]+":8080"); got != message {
		t.Fatalf("front serves %q, want %q", got, message)
	}
}

// checkReleases starts from a cluster that has revision 1 of front. vars are its other variables.
func checkReleases(t *testing.T, p project, admin, vars string) {
	want := func(t *testing.T, entries ...string) { p.setVars(t, vars+releaseVars(entries...)) }

	step(t, "k3deck and the real helm upgrade each other's releases", func(t *testing.T) {
		expectRelease(t, admin, "front", "web-1.0.0 1 deployed")
		realHelm(t, admin, "upgrade", "front", "web", "-n", "shop", "--repo", helmCharts.public, "--version", "1.0.0", "--set", "message=from-helm")
		realHelm(t, admin, "install", "theirs", "web", "--repo", helmCharts.public, "--version", "1.0.0", "--set", "replicas=0")
		p.expect(t, 0, "helm list", "default/theirs")
		want(t, shopFront("1.1.0", "values: {message: from-k3deck, password: marked-password}"),
			"name: theirs, chart: web, version: 2.0.0, values: {replicas: 0}, repository: '"+operatorCharts.private+"', repository_username: "+chartUser+", repository_password: "+chartPassword)
		shown := p.expect(t, 0, "apply --yes", "from-helm", "from-k3deck").String() + p.expect(t, 0, "helm show front").String()
		if strings.Contains(shown, "marked-password") || strings.Contains(shown, "bWFya2VkLXBhc3N3b3Jk") || strings.Contains(shown, chartPassword) {
			t.Errorf("a password shows in:\n%s", shown)
		}
		expectServed(t, admin, "from-k3deck")
		expectRelease(t, admin, "front", "web-1.1.0 3 deployed")
		expectRelease(t, admin, "theirs", "web-2.0.0 2 deployed")
		p.expectSteps(t)
	})

	step(t, "a failure names the object, and is rolled back by command", func(t *testing.T) {
		want(t, shopFront("1.1.0", "timeout: 8s, "+missingImage))
		p.expect(t, 1, "apply --yes", "shop/front", "Deployment shop/front", "pod front-", "revision 4 is marked as failed")
		expectRelease(t, admin, "front", "web-1.1.0 4 failed")
		p.expect(t, 0, "helm rollback front --yes --timeout 90s")
		expectRelease(t, admin, "front", "web-1.1.0 5 deployed")
		awaitKubectl(t, admin, "busybox:1", "-n", "shop", "get", "pods", "-o", "jsonpath={.items[*].spec.containers[0].image}")
		expectServed(t, admin, "from-k3deck")
	})

	step(t, "an interrupt leaves no release pending", func(t *testing.T) {
		want(t, shopFront("1.1.0", missingImage))
		last := p.disturbed(t, "apply", "helm/shop/front/upgrade", "Deployment shop/front", func(k3deck *os.Process) { _ = k3deck.Signal(os.Interrupt) })
		if last.State != report.Stopped {
			t.Errorf("the run ended %s: %s", last.State, last.Text)
		}
		expectRelease(t, admin, "front", "web-1.1.0 6 failed")
	})

	step(t, "OCI and local charts install, and an uninstall lists its leftovers", func(t *testing.T) {
		archive, _ := charts.Archive("web", "1.0.0")
		p.write(t, "web.tgz", string(archive))
		tool(t, nil, "tar", "-C", p.dir, "-xf", p.dir+"/web.tgz")
		addVolume(t, admin, "first")
		want(t, "name: db, chart: '"+operatorCharts.oci+"/store', version: 1.0.0, plain_http: true", "name: local, chart: ./web, values: {replicas: 0}")
		p.expect(t, 0, "apply --yes")
		expectRelease(t, admin, "db", "store-1.0.0 1 deployed")
		expectRelease(t, admin, "local", "web-1.0.0 1 deployed")
		p.expectSteps(t)

		leftovers := func() string {
			return kubectl(t, admin, "get", "-o", "name", "--ignore-not-found", "pvc/data-db-0", "crd/shelves.store.example.com", "job/db-setup", "configmap/db-setup", "secret/db-key")
		}
		want(t, "name: db, state: absent", "name: local, state: absent", "name: front, namespace: shop, state: absent")
		p.expect(t, 0, "apply --yes", "data-db-0", "shelves.store.example.com", "db-setup", "db-key", "--remove-leftovers")
		if expectRelease(t, admin, "(db|local|front)", ""); len(strings.Fields(leftovers())) != 5 {
			t.Fatalf("want all five leftovers, got %q", leftovers())
		}
		p.expect(t, 1, "apply --yes --remove-leftovers", "--confirm")
		if p.expect(t, 0, "apply --yes --remove-leftovers --confirm dev"); leftovers() != "" {
			t.Fatalf("still there: %s", leftovers())
		}
		p.expectSteps(t)
	})

	step(t, "a cluster is given by a kubeconfig, or wholly by the environment", func(t *testing.T) {
		entry := "name: guest, chart: web, repository: '" + helmCharts.public + "', values: {replicas: 0}, version: "
		byFile := elsewhere(t, "kubeconfig: "+admin+"\n"+releaseVars(entry+"1.0.0"))
		byFile.expect(t, 0, "apply --yes")
		byFile.expectSteps(t)
		byFile.expect(t, 0, "cilium status --kubeconfig "+admin, "is healthy")

		byEnvironment := elsewhere(t, "kubeconfig: {}\n"+releaseVars(entry+"1.1.0"))
		byEnvironment.expect(t, 1, "plan", "KUBE_HOST")
		byEnvironment.env = strings.Fields(kubectl(t, admin, "config", "view", "--raw", "-o", "jsonpath="+
			"KUBE_HOST={..server} KUBE_CLUSTER_CA_CERT_DATA={..certificate-authority-data} KUBE_CLIENT_CERT_DATA={..client-certificate-data} KUBE_CLIENT_KEY_DATA={..client-key-data}"))
		byEnvironment.expect(t, 0, "apply --yes")
		expectRelease(t, admin, "guest", "web-1.1.0 2 deployed")
	})
}

// elsewhere is a project with no hosts, whose k3deck reaches the API directly.
func elsewhere(t testing.TB, vars string) project {
	t.Helper()
	p := project{dir: t.TempDir(), home: t.TempDir(), inside: true}
	p.write(t, "inventory/dev/hosts.yaml", "all:\n")
	p.write(t, "inventory/dev/group_vars/all.yaml", vars)
	return p
}

func TestReleasesThatGoWrong(t *testing.T) {
	reset(t, 1)
	p := newProject(t)
	p.setVars(t, releaseVars(shopFront("1.0.0", "")))
	p.expect(t, 0, "apply --yes")
	admin := p.fetchKubeconfig(t)

	step(t, "bad input changes nothing", func(t *testing.T) {
		for entry, cause := range map[string]string{
			shopFront("9.9.9", ""):                         "no version 9.9.9",
			shopFront("1.0.0", "values: {replicas: many}"): "replicas",
			"name: front, namespace: shop, chart: nope, repository: '" + operatorCharts.public + "'":                 "no chart nope",
			"name: front, namespace: shop, chart: web, version: 1.1.0, repository: '" + operatorCharts.private + "'": "repository_username",
		} {
			p.setVars(t, releaseVars(entry))
			p.expect(t, 1, "apply --yes", "shop/front", cause)
		}
		expectRelease(t, admin, "front", "web-1.0.0 1 deployed")
	})

	step(t, "recreate_pods serves a new message, and atomic takes a failure back", func(t *testing.T) {
		p.setVars(t, releaseVars(shopFront("1.0.0", "recreate_pods: true, values: {message: anew}")))
		p.expect(t, 0, "apply --yes")
		expectServed(t, admin, "anew")
		p.setVars(t, releaseVars(shopFront("1.1.0", "atomic: true, timeout: 15s, "+missingImage)))
		p.expect(t, 1, "apply --yes", "Deployment shop/front", "busybox:missing", "rolled back to revision 2")
		expectRelease(t, admin, "front", "web-1.0.0 4 deployed")
	})

	step(t, "a killed k3deck's revision is mended unasked", func(t *testing.T) {
		p.setVars(t, releaseVars(shopFront("1.1.0", missingImage)))
		p.disturbed(t, "apply", "helm/shop/front/upgrade", "Deployment shop/front", func(k3deck *os.Process) { _ = k3deck.Kill() })
		expectRelease(t, admin, "front", "web-1.1.0 5 pending-upgrade")
		awaitJob(t, "node1", "node1")
		p.setVars(t, releaseVars(shopFront("1.1.0", "")))
		p.expect(t, 0, "apply --yes")
		expectRelease(t, admin, "front", "web-1.1.0 6 deployed")
	})

	step(t, "a killed helm's revision is mended by choice", func(t *testing.T) {
		helm := elsewhere(t, "").program(t, helmBinary, "--kubeconfig", admin, "upgrade", "front", "web", "-n", "shop", "--repo", helmCharts.public, "--set", "image.tag=missing", "--wait")
		if err := helm.Start(); err != nil {
			t.Fatal(err)
		}
		eventually(t, time.Minute, "helm to begin", func() error {
			if listed := realHelm(t, admin, "list", "-n", "shop"); !strings.Contains(listed, "pending-upgrade") {
				return errors.New(listed)
			}
			return nil
		})
		_, _ = helm.Process.Kill(), helm.Wait()
		p.expect(t, 1, "apply --yes", "pending-upgrade", "--recover-release")
		p.expect(t, 0, "apply --yes --recover-release shop/front")
		expectRelease(t, admin, "front", "web-1.1.0 8 deployed")
	})
}
