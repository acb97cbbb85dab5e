package sim_test

import (
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	agents     = "k8s-app=cilium"
	daemonSets = "daemonsets.v1.apps"
	goodValues = "k8sServiceHost: 127.0.0.1\nk8sServicePort: 6444\nl2announcements: {enabled: true}\n"
)

var noNetwork = []string{"--flannel-backend=none", "--disable-kube-proxy"}

func (w *world) agentOn(node string) string {
	return must(w.api.CoreV1().Pods("").List(w.Context(), metav1.ListOptions{LabelSelector: agents, FieldSelector: "spec.nodeName=" + node})).Items[0].Name
}

func (w *world) agentLog(node string) (string, error) {
	log, err := w.api.CoreV1().Pods("kube-system").GetLogs(w.agentOn(node), &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(w.Context())
	return string(log), err
}

func (w *world) askAgent(node string, command ...string) (string, error) {
	output, err := w.client.Exec(w.Context(), "kube-system", w.agentOn(node), "cilium-agent", append([]string{"cilium"}, command...)...)
	return string(output), err
}

func TestAgentNeedsAnAPIAddressThatWorksFromItsNode(t *testing.T) {
	atEachSpeed(t, noNetwork, func(w *world) {
		cilium := w.release("kube-system", "cilium")
		cilium.install("1.18.2", "")
		w.settle()
		w.expect(must(w.agentLog("s1")), "10.43.0.1:443")

		cilium.upgrade("1.18.2", "{k8sServiceHost: 127.0.0.1, k8sServicePort: 6443}")
		w.expect(w.podStates(agents), "s1:v1.18.2/ready", "a1:v1.18.2/CrashLoopBackOff")
		w.expect(must(w.agentLog("a1")), "127.0.0.1:6443: connect: connection refused")
		nodes := must(w.client.Nodes(w.Context()))
		w.equal([]bool{nodes["s1"].Ready, w.hosts["s1"].HasCiliumLinks(), nodes["a1"].Ready, w.hosts["a1"].HasCiliumLinks()}, "[true true false false]")

		cilium.upgrade("1.18.2", goodValues)
		w.equal(w.kstatus(daemonSets, "kube-system", "cilium"), status.CurrentStatus)
		w.equal(w.kstatus(deployments, "kube-system", "cilium-operator"), status.CurrentStatus)
		w.equal(must(w.client.Nodes(w.Context()))["a1"].Ready, true)
	})
}

func TestBadAgentStopsItsRolloutAndRollsBack(t *testing.T) {
	atEachSpeed(t, noNetwork, func(w *world) {
		cilium := w.release("kube-system", "cilium")
		cilium.install("1.19.1", goodValues)
		w.settle()
		w.hosts["a3"].SetDown(true)
		cilium.upgrade("1.19.2", goodValues)
		w.expect(w.podStates(agents), "v1.19.2-crash/CrashLoopBackOff", "a3:v1.19.1/unready")
		w.equal(must(w.api.AppsV1().DaemonSets("kube-system").Get(w.Context(), "cilium", metav1.GetOptions{})).Status.UpdatedNumberScheduled, 1)

		cilium.rollBack()
		w.equal(w.podStates(agents), "map[a1:v1.19.1/ready a2:v1.19.1/ready a3:v1.19.1/unready s1:v1.19.1/ready]")
		revisions := map[string]int64{}
		for _, revision := range must(w.api.AppsV1().ControllerRevisions("kube-system").List(w.Context(), metav1.ListOptions{LabelSelector: agents})).Items {
			revisions[revision.Labels["controller-revision-hash"]] = revision.Revision
		}
		w.equal(len(revisions), 2)
		w.equal(revisions[w.pods(agents)[0].Labels["controller-revision-hash"]], 3)
	})
}

func TestAgentsAnswerAndAnnounce(t *testing.T) {
	atEachSpeed(t, noNetwork, func(w *world) {
		w.release("shop", "web").install("1.0.0", "service: {type: LoadBalancer}")
		w.settle()
		w.equal(w.pods(webPods)[0].Status.Phase, corev1.PodPending)
		w.release("kube-system", "cilium").install("1.18.2", goodValues)
		w.settle()
		web := w.pods(webPods)[0]
		must(w.resource("ciliumendpoints.v2.cilium.io", "shop").Get(w.Context(), web.Name, metav1.GetOptions{}))
		w.expect(must(w.askAgent(web.Spec.NodeName, "endpoint", "list", "-o", "json")), web.Name)
		w.hosts["a1"].FailCiliumController("endpoint-gc", "no room")
		w.expect(must(w.askAgent("a1", "status", "-o", "json")), `"last-failure-msg":"no room"`)
		_, err := w.askAgent("a1", "bpf")
		w.expect(err, "cannot run")

		must(w.apply("ciliumloadbalancerippools.v2.cilium.io", "",
			"{apiVersion: cilium.io/v2, kind: CiliumLoadBalancerIPPool, metadata: {name: lan}, spec: {blocks: [{cidr: 192.0.2.240/29}]}}"))
		must(w.apply("ciliuml2announcementpolicies.v2alpha1.cilium.io", "",
			"{apiVersion: cilium.io/v2alpha1, kind: CiliumL2AnnouncementPolicy, metadata: {name: lan}, spec: {loadBalancerIPs: true}}"))
		pool := must(w.resource("ciliumloadbalancerippools.v2alpha1.cilium.io", "").Get(w.Context(), "lan", metav1.GetOptions{}))
		w.expect(pool.Object, "cilium.io/v2alpha1", "message:7 reason:noreason status:Unknown type:cilium.io/IPsAvailable")
		w.expect(must(w.api.CoreV1().Services("shop").Get(w.Context(), "web", metav1.GetOptions{})).Status.LoadBalancer.Ingress, "192.0.2.240")
		holder := func() string {
			return *must(w.api.CoordinationV1().Leases("kube-system").Get(w.Context(), "cilium-l2announce-shop-web", metav1.GetOptions{})).Spec.HolderIdentity
		}
		w.equal(holder(), "a1")

		w.hosts["a1"].SetDown(true)
		w.equal(holder(), "a2")
		_, err = w.askAgent("a1", "status", "-o", "json")
		w.expect(err, "192.0.2.2:10250: i/o timeout")
		_, err = w.agentLog("a1")
		w.equal(err != nil, true)
	})
}
