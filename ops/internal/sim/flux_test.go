package sim_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
	"github.com/k3deck/k3deck/ops/internal/sim"
)

const (
	fluxSources = "gitrepositories.v1.source.toolkit.fluxcd.io"
	fluxFolders = "kustomizations.v1.kustomize.toolkit.fluxcd.io"
	fluxURL     = "ssh://git@git.example.com/fleet.git"
)

func withFlux(t *testing.T, test func(*world, *sim.Repository)) {
	inWorld(t, 1, nil, func(w *world) {
		w.ok(w.hosts["s1"].BootstrapFluxByHand(sim.Flux{Version: "v2.7.5", URL: fluxURL, Path: "dev"}))
		w.settle()
		test(w, w.fleet.Repository("git.example.com/fleet.git"))
	})
}

// fluxStatus is that of an object in flux-system, once Flux has had time.
func (w *world) fluxStatus(resource, name string) any {
	w.settle()
	return must(w.resource(resource, "flux-system").Get(w.Context(), name, metav1.GetOptions{})).Object["status"]
}

func TestFluxFetchesOnlyWithTheRightSecret(t *testing.T) {
	withFlux(t, func(w *world, r *sim.Repository) {
		source := func() any { return w.fluxStatus(fluxSources, "flux-system") }
		edit := func(spec string) {
			w.ok(w.hosts["s1"].ApplyByHand(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system,
				annotations: {reconcile.fluxcd.io/requestedAt: now}}, spec: ` + spec + `}`))
		}
		// Suspended, it does not undo the edits.
		w.ok(w.hosts["s1"].ApplyByHand(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux-system, namespace: flux-system}, spec: {suspend: true}}`))
		first := r.Commit("main", map[string]string{"README": "one"})
		w.expect(source(), "revision:main@sha1:"+first, "status:True type:Ready")

		r.RemoveDeployKeys()
		r.Commit("main", map[string]string{"README": "two"})
		edit("{interval: 5m}")
		w.expect(source(), "unable to authenticate", "revision:main@sha1:"+first, "observedGeneration:2 reason:GitOperationFailed", "lastHandledReconcileAt:now observedGeneration:1]")
		r.AcceptKeysAfter(0)
		r.ChangeHostKey()
		w.expect(source(), "knownhosts: key mismatch")
		edit("{url: 'https://git.example.com/fleet.git'}")
		w.expect(source(), "authentication required")
		edit("{secretRef: {name: other}}")
		w.expect(source(), "AuthenticationFailed", "flux-system/other")
	})
}

func TestFluxAppliesPrunesAndUpgradesItself(t *testing.T) {
	withFlux(t, func(w *world, r *sim.Repository) {
		root := func() any { return w.fluxStatus(fluxFolders, "flux-system") }
		note := func() error {
			_, err := w.api.CoreV1().ConfigMaps("default").Get(w.Context(), "note", metav1.GetOptions{})
			return err
		}
		good := r.Commit("main", map[string]string{"dev/deep/note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}}",
			"dev/later.yaml": `{apiVersion: kustomize.toolkit.fluxcd.io/v1beta2, kind: Kustomization, metadata: {name: later, namespace: flux-system},
  spec: {interval: 1h, prune: true, dependsOn: [{name: absent}], sourceRef: {kind: GitRepository, name: flux-system}}}`})
		w.expect(w.fluxStatus(fluxFolders, "later"), "DependencyNotReady")
		w.ok(note())
		later := must(w.resource(fluxFolders, "flux-system").Get(w.Context(), "later", metav1.GetOptions{})).GetManagedFields()[0]
		w.equal(later.Manager+" "+later.APIVersion, "kustomize-controller kustomize.toolkit.fluxcd.io/v1beta2")

		bad := r.Commit("main", map[string]string{"dev/values.yaml": "replicas: 2"})
		w.expect(root(), "BuildFailed", "lastAppliedRevision:main@sha1:"+good, "lastAttemptedRevision:main@sha1:"+bad)

		r.Remove("main", "dev/values.yaml", "dev/later.yaml", "dev/deep/note.yaml")
		files, _ := fluxstandin.Bootstrap("v2.8.8", fluxURL, "main", "dev")
		upgrade := r.Commit("main", files)
		w.expect(root(), "ReconciliationSucceeded", "lastAppliedRevision:main@sha1:"+upgrade)
		w.equal(apierrors.IsNotFound(note()), true)
		w.expect(w.podStates("app=source-controller"), "v1.8.5/ready")
	})
}

func TestFluxWorksOnlyWhileItsPodIsReady(t *testing.T) {
	withFlux(t, func(w *world, r *sim.Repository) {
		const components = "dev/flux-system/gotk-components.yaml"
		last := r.Commit("main", map[string]string{components: strings.Replace(r.Files("main")[components], "source-controller:v", "source-controller:missing-v", 1)})
		w.settle()
		r.Commit("main", map[string]string{"README": "unseen"})
		w.expect(w.fluxStatus(fluxSources, "flux-system"), "revision:main@sha1:"+last)
		w.expect(w.podStates("app=source-controller"), "ImagePullBackOff")
	})
}

func TestFluxReleasesOnlyChartsThatExist(t *testing.T) {
	withFlux(t, func(w *world, _ *sim.Repository) {
		status := func(version string) any {
			w.ok(w.hosts["s1"].ApplyByHand(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: charts, namespace: flux-system}, spec: {url: 'https://charts.example.com'}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: flux-system},
  spec: {interval: 1h, chart: {spec: {chart: web, version: '` + version + `', sourceRef: {kind: HelmRepository, name: charts}}}}}`))
			return w.fluxStatus("helmreleases.v2.helm.toolkit.fluxcd.io", "web")
		}
		w.expect(status("1.x"), "InstallSucceeded", "chartVersion:1.1.0", "helmChart:flux-system/flux-system-web")
		w.expect(status("9.x"), "SourceNotReady", "no 'web' chart with version matching '9.x'")
		w.expect(status("2.0.0"), "UpgradeSucceeded", "web.v2 with chart web@2.0.0", "status:superseded")
	})
}

func TestADefinitionKeepsItsStoredVersions(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		define := func(versions string) (*unstructured.Unstructured, error) {
			return w.apply("customresourcedefinitions.v1.apiextensions.k8s.io", "", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Pet, plural: pets}, versions: [`+versions+`]}}`)
		}
		must(define("{name: v1beta1, served: true, storage: true}"))
		_, err := define("{name: v1, served: true, storage: true}")
		w.expect(err, "status.storedVersions[0]", "must appear in spec.versions")
	})
}

func TestTheGitHostTakesOnlyFastForwardsFromThoseWhoMayPush(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		r := w.fleet.Repository("git.example.com/fleet.git")
		r.AddUser("reader", "secret", false)
		r.AddUser("writer", "secret", true)
		first, second := r.Commit("main", map[string]string{"a": "1"}), r.Commit("main", map[string]string{"a": "2"})
		push := func(user, old, next string) string {
			update := packp.NewReferenceUpdateRequest()
			update.Commands = []*packp.Command{{Name: "refs/heads/main", Old: plumbing.NewHash(old), New: plumbing.NewHash(next)}}
			var body bytes.Buffer
			w.ok(update.Capabilities.Set(capability.ReportStatus))
			w.ok(update.Encode(&body))
			request := must(http.NewRequest(http.MethodPost, "https://git.example.com/fleet.git/git-receive-pack", &body))
			request.Header.Set("Content-Type", "application/x-git-receive-pack-request")
			request.SetBasicAuth(user, "secret")
			response, err := w.fleet.RoundTrip(request)
			w.ok(err)
			defer func() { _ = response.Body.Close() }()
			return response.Status + " " + string(must(io.ReadAll(response.Body)))
		}
		w.expect(push("nobody", second, first), "401")
		w.expect(push("reader", second, first), "403")
		w.expect(push("writer", second, strings.Repeat("1", 40)), "missing necessary objects")
		w.expect(push("writer", first, second), "failed to update ref")
		w.equal(len(w.fleet.Violations()), 0)
		w.expect(push("writer", second, first), "non-fast-forward")
		w.expect(w.fleet.Violations(), "no fast-forward")
		w.equal(len(r.Log("main")), 2)
	})
}
