package sim_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/k3deck/k3deck/ops/internal/kube"
)

const (
	deployments = "deployments.v1.apps"
	webPods     = "app.kubernetes.io/name=web"
)

func TestHelmInstallsUpgradesRollsBackAndUninstalls(t *testing.T) {
	atEachSpeed(t, nil, func(w *world) {
		web := w.release("shop", "web")
		web.install("1.0.0", "{replicas: 2, service: {type: LoadBalancer}}")
		w.settle()
		w.equal(w.kstatus(deployments, "shop", "web"), status.CurrentStatus)
		w.expect(must(w.api.CoreV1().Services("shop").Get(w.Context(), "web", metav1.GetOptions{})).Status.LoadBalancer.Ingress, "192.0.2.")

		web.upgrade("1.1.0", "{replicas: 2, image: {tag: missing}}")
		w.equal(w.kstatus(deployments, "shop", "web"), status.InProgressStatus)
		w.expect(w.podStates(webPods), "missing/ImagePullBackOff", "a2:1/ready")
		web.rollBack()
		w.equal(w.podStates(webPods), "map[a1:1/ready a2:1/ready]")

		web.upgrade("2.0.0", "{replicas: 2, image: {tag: '2'}}")
		w.equal(w.kstatus(deployments, "shop", "web"), status.CurrentStatus)
		w.equal(len(w.pods(webPods+",app.kubernetes.io/version")), 2)

		evicted := must(w.client.Pods(w.Context(), "shop", ""))[0]
		must(w.client.SetCordon(w.Context(), evicted.Node, kube.ByRun, kube.NotCordoned))
		w.ok(w.client.Evict(w.Context(), evicted, false))
		w.settle()
		w.equal(w.podStates(webPods)[evicted.Node], "")
		w.equal(w.kstatus(deployments, "shop", "web"), status.CurrentStatus)

		web.uninstall()
		w.equal(w.hosts["s1"].Pods(), "map[]")
		w.equal(must(w.api.CoreV1().Secrets("shop").List(w.Context(), metav1.ListOptions{})).Items, "[]")
	})
}

func TestUninstallLeavesClaimsHooksAndDefinitions(t *testing.T) {
	atEachSpeed(t, nil, func(w *world) {
		store := w.release("data", "store")
		store.install("1.0.0", "replicas: 2")
		w.settle()
		w.equal(w.kstatus("statefulsets.v1.apps", "data", "store"), status.CurrentStatus)
		store.uninstall()
		w.equal(len(w.pods("app.kubernetes.io/name=store")), 0)
		w.equal(w.kstatus("persistentvolumeclaims.v1.", "data", "data-store-1"), status.CurrentStatus)
		w.equal(must(w.api.BatchV1().Jobs("data").Get(w.Context(), "store-setup", metav1.GetOptions{})).Status.Succeeded, 1)
		w.equal(len(must(w.resource("customresourcedefinitions.v1.apiextensions.k8s.io", "").List(w.Context(), metav1.ListOptions{})).Items), 1)

		w.ok(w.api.CoreV1().Namespaces().Delete(w.Context(), "data", metav1.DeleteOptions{}))
		w.equal(w.hosts["s1"].Pods(), "map[]")
		w.equal(must(w.api.CoreV1().PersistentVolumes().List(w.Context(), metav1.ListOptions{})).Items, "[]")
	})
}

func TestCrashingJobFails(t *testing.T) {
	atEachSpeed(t, nil, func(w *world) {
		must(w.apply("jobs.v1.batch", "default", "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {containers: [{name: a, image: 'a:crash'}]}}}}"))
		w.settle()
		w.equal(w.kstatus("jobs.v1.batch", "default", "once"), status.FailedStatus)
	})
}

func TestAPIIsStrict(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		const resource, head = "configmaps.v1.", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\n"
		maps, ctx := w.api.CoreV1().ConfigMaps("default"), w.Context()
		_, err := w.apply(resource, "nowhere", head)
		w.expect(err, `namespaces "nowhere" not found`)
		_, err = w.apply(resource, "default", head+"date: {}")
		w.expect(err, `unknown field "date"`)
		_, err = w.apply("things.v1.example.com", "default", head)
		w.equal(apierrors.IsNotFound(err), true)

		must(w.apply(resource, "default", head+"data: {a: '1', b: '2'}"))
		stale := must(maps.Patch(ctx, "one", types.MergePatchType, []byte(`{"data": {"c": "3"}}`), metav1.PatchOptions{}))
		w.equal(must(w.apply(resource, "default", head+"data: {a: '4'}")).Object["data"], "map[a:4 c:3]")
		_, err = maps.Update(ctx, stale, metav1.UpdateOptions{})
		w.equal(apierrors.IsConflict(err), true)
		_, err = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "one"}}, metav1.CreateOptions{})
		w.equal(apierrors.IsAlreadyExists(err), true)
		w.equal(apierrors.IsConflict(maps.Delete(ctx, "one", *metav1.NewPreconditionDeleteOptions("other"))), true)

		w.fleet.SetAPIFault(func(*http.Request) error { return errors.New("cut") })
		w.expect(maps.Delete(ctx, "one", metav1.DeleteOptions{}), "cut")
		w.fleet.SetAPIFault(nil)
		w.ok(maps.Delete(ctx, "one", metav1.DeleteOptions{}))
	})
}

func TestWatchEndsWithItsServer(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		nodes := w.api.CoreV1().Nodes()
		watcher := must(nodes.Watch(w.Context(), metav1.ListOptions{FieldSelector: "metadata.name=a1"}))
		w.equal((<-watcher.ResultChan()).Type, "ADDED")
		w.ok(w.client.DeleteNode(w.Context(), "a1"))
		w.equal((<-watcher.ResultChan()).Type, "DELETED")
		w.hosts["s1"].StopK3s()
		_, open := <-watcher.ResultChan()
		w.equal(open, false)
		_, err := w.client.Nodes(w.Context())
		w.expect(err, "connection refused")
	})
}

func TestOtherClustersCredentialsAreRefused(t *testing.T) {
	inWorld(t, 0, nil, func(w *world) {
		other := w.fleet.Host("other", "192.0.2.9")
		other.InstallByPlaybook("v1.33.4+k3s1", nil, "server")
		client := must(kube.NewClient(w.fleet.Connect, w.hosts["s1"], must(kube.ParseCredentials(other.Kubeconfig()))))
		_, err := client.Nodes(w.Context())
		w.expect(err, "unknown authority")
	})
}
