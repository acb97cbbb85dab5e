package cilium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
)

const (
	agentName      = "cilium"
	agentContainer = "cilium-agent"
	operatorName   = "cilium-operator"
	envoyName      = "cilium-envoy"
)

// componentNames has the chart's DaemonSets and Deployments, in the order in which they are shown.
var componentNames = []string{agentName, operatorName, envoyName, "hubble-relay", "hubble-ui", "clustermesh-apiserver"}

// Cluster is what Cilium's work needs of one.
type Cluster struct {
	helm.Cluster
	// K3s is nil for a cluster that was made elsewhere.
	K3s *k3s.Network
	// Hosts, if set, leads from a Node's name to that of its pane.
	Hosts func() map[string]string
}

// workload is a DaemonSet or a Deployment, with its pods.
type workload struct {
	metav1.ObjectMeta
	daemonSet bool
	// begun means that its controller has seen its last change.
	begun bool
	// desired is how many pods there should be, and total is how many there are of a Deployment, old ones too.
	desired, total, ready, updated, unavailable int
	template                                    corev1.PodTemplateSpec
	selector                                    *metav1.LabelSelector
	pods                                        []*corev1.Pod
	// onNode has a pod for each Node that has any. A new one goes before one that is leaving.
	onNode map[string]*corev1.Pod
}

// running is what the API has of Cilium at one moment.
type running struct {
	namespace string
	workloads map[string]*workload
	nodes     kube.Nodes
}

// agents is nil if Cilium is not installed.
func (r running) agents() *workload { return r.workloads[agentName] }

// silent lists the Nodes that have stopped reporting.
func (r running) silent() (names []string) {
	for _, n := range r.nodes.Sorted() {
		if n.Silent {
			names = append(names, n.Name)
		}
	}
	return names
}

// release names the Helm release that the agents belong to, or else the usual one.
func (r running) release() (namespace, name string) {
	var marks map[string]string
	if r.agents() != nil {
		marks = r.agents().Annotations
	}
	return cmp.Or(marks["meta.helm.sh/release-namespace"], r.namespace), cmp.Or(marks["meta.helm.sh/release-name"], chartName)
}

// nodeOf also knows where a DaemonSet's pod is bound for while it is not scheduled.
func nodeOf(pod *corev1.Pod) string {
	if affinity := pod.Spec.Affinity; pod.Spec.NodeName == "" && affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

// findAgents returns the agents' DaemonSet, wherever it is, or nil.
func findAgents(ctx context.Context, client *kube.Client) (*appsv1.DaemonSet, error) {
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + agentName}
	sets, err := kube.List(ctx, client.Typed().AppsV1().DaemonSets(metav1.NamespaceAll).List, named)
	if apierrors.IsForbidden(err) {
		sets, err = kube.List(ctx, client.Typed().AppsV1().DaemonSets(metav1.NamespaceSystem).List, named)
	}
	if err != nil || len(sets.Items) == 0 {
		return nil, err
	}
	return &sets.Items[max(0, slices.IndexFunc(sets.Items, func(set appsv1.DaemonSet) bool { return set.Namespace == metav1.NamespaceSystem }))], nil
}

// RunningVersion is that of the agents' image. It is empty if there are none.
func (c Cluster) RunningVersion(ctx context.Context) (version string, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		agents, err := findAgents(ctx, client)
		if agents != nil {
			version = imageVersion(agents.Spec.Template.Spec.Containers[0].Image)
		}
		return err
	})
	return version, err
}

// observe finds Cilium's namespace, unless that is given, and reads what runs there.
func (c Cluster) observe(ctx context.Context, namespace string) (r running, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		if r.namespace = namespace; namespace == "" {
			agents, err := findAgents(ctx, client)
			if err != nil {
				return err
			}
			if r.namespace = metav1.NamespaceSystem; agents != nil {
				r.namespace = agents.Namespace
			}
		}
		return r.read(ctx, client)
	})
	if err != nil {
		err = fmt.Errorf("cannot read Cilium's state: %w", err)
	}
	return r, err
}

func (r *running) read(ctx context.Context, client *kube.Client) error {
	var sets *appsv1.DaemonSetList
	var deployments *appsv1.DeploymentList
	var pods *corev1.PodList
	apps, all := client.Typed().AppsV1(), metav1.ListOptions{}
	if err := kube.Together(
		func() (err error) { r.nodes, err = client.Nodes(ctx); return err },
		func() (err error) { sets, err = kube.List(ctx, apps.DaemonSets(r.namespace).List, all); return err },
		func() (err error) {
			deployments, err = kube.List(ctx, apps.Deployments(r.namespace).List, all)
			return err
		},
		func() (err error) {
			pods, err = kube.List(ctx, client.Typed().CoreV1().Pods(r.namespace).List, all)
			return err
		},
	); err != nil {
		return err
	}
	r.workloads = map[string]*workload{}
	for _, set := range sets.Items {
		status := set.Status
		r.add(pods, &workload{ObjectMeta: set.ObjectMeta, daemonSet: true, begun: status.ObservedGeneration >= set.Generation, template: set.Spec.Template, selector: set.Spec.Selector,
			desired: int(status.DesiredNumberScheduled), total: int(status.DesiredNumberScheduled), ready: int(status.NumberReady), updated: int(status.UpdatedNumberScheduled), unavailable: int(status.NumberUnavailable)})
	}
	for _, deployment := range deployments.Items {
		status := deployment.Status
		r.add(pods, &workload{ObjectMeta: deployment.ObjectMeta, begun: status.ObservedGeneration >= deployment.Generation, template: deployment.Spec.Template, selector: deployment.Spec.Selector,
			desired: int(*cmp.Or(deployment.Spec.Replicas, new(int32(1)))), total: int(status.Replicas), ready: int(status.ReadyReplicas), updated: int(status.UpdatedReplicas), unavailable: int(status.UnavailableReplicas)})
	}
	return nil
}

func (r *running) add(pods *corev1.PodList, w *workload) {
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil || !slices.Contains(componentNames, w.Name) && w.Name != preflightWorkload {
		return
	}
	w.onNode = map[string]*corev1.Pod{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		w.pods = append(w.pods, pod)
		if other := w.onNode[nodeOf(pod)]; other == nil || other.DeletionTimestamp != nil {
			w.onNode[nodeOf(pod)] = pod
		}
	}
	if w.Name == preflightWorkload && !w.daemonSet { // the chart gives both that name
		r.workloads[preflightValidator] = w
	} else {
		r.workloads[w.Name] = w
	}
}

var errNotInstalled = errors.New("the cluster has no Cilium; to install it, set " + VersionVariable + " and apply")
