package kube

import (
	"bufio"
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Workloads is what runs in a cluster, as far as it bears on a drain.
type Workloads struct {
	pods    []Pod
	budgets Budgets
	// volumes maps NAMESPACE/CLAIM to the nodes that can reach its volume, where not all can.
	volumes map[string]*corev1.NodeSelector
}

// Workloads reads all of them.
func (c *Client) Workloads(ctx context.Context) (w Workloads, err error) {
	if w.pods, err = c.Pods(ctx, "", ""); err != nil {
		return w, err
	}
	if w.budgets, err = c.Budgets(ctx); err != nil {
		return w, err
	}
	ctx, cancel := request(ctx)
	defer cancel()
	volumes, err := c.api.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return w, plain(err)
	}
	w.volumes = map[string]*corev1.NodeSelector{}
	for _, volume := range volumes.Items {
		if claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity; claim != nil && affinity != nil && affinity.Required != nil {
			w.volumes[claim.Namespace+"/"+claim.Name] = affinity.Required
		}
	}
	return w, nil
}

// Outlook is what a drain will mean for one pod.
type Outlook struct {
	Pod
	Block *Block
	// LocalVolume means that its data is on this node, and does not follow it.
	LocalVolume bool
	// OnlyReplica means that its controller has no other ready pod.
	OnlyReplica bool
	// NoRoom says why no other node can take it, or is empty.
	NoRoom string
}

// Foresee looks at each pod that must leave the node. Placement is an
// estimate: it knows taints, selectors, node affinity, volumes, CPU, memory
// and a pod's aversion to its own kind on one host, but not the scheduler's other rules.
func (w Workloads) Foresee(node string, nodes Nodes) []Outlook {
	ready, on := map[string]int{}, map[string][]Pod{}
	for _, pod := range w.pods {
		if pod.Ready {
			ready[string(pod.OwnerUID)]++
		}
		if !pod.Finished {
			on[pod.Node] = append(on[pod.Node], pod)
		}
	}
	var outlooks []Outlook
	for _, pod := range slices.DeleteFunc(slices.Clone(on[node]), func(p Pod) bool { return !p.Moves() }) {
		outlook := Outlook{Pod: pod, Block: w.budgets.Blocking(pod), LocalVolume: pod.hostPath}
		outlook.OnlyReplica = pod.Ready && pod.Owner != "" && !strings.HasPrefix(pod.Owner, "Job/") && ready[string(pod.OwnerUID)] == 1
		reasons := map[string]bool{}
		placed := slices.ContainsFunc(nodes.Sorted(), func(other Node) bool {
			if other.Name == node {
				return false
			}
			reason := w.refusal(pod, other, on[other.Name])
			if reasons[reason] = true; reason == "" {
				on[other.Name] = append(on[other.Name], pod)
			}
			return reason == ""
		})
		if !placed && pod.Owner != "" {
			outlook.LocalVolume = outlook.LocalVolume || reasons[volumeElsewhere]
			outlook.NoRoom = cmp.Or(strings.Join(slices.Sorted(maps.Keys(reasons)), "; "), "there is none")
		}
		outlooks = append(outlooks, outlook)
	}
	return outlooks
}

const volumeElsewhere = "its volume is not there"

// refusal says why a node cannot take the pod, or is empty.
func (w Workloads) refusal(pod Pod, node Node, neighbours []Pod) string {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
	for _, claim := range pod.claims {
		if required := w.volumes[pod.Namespace+"/"+claim]; required != nil {
			if fits, _ := nodeaffinity.NewLazyErrorNodeSelector(required).Match(object); !fits {
				return volumeElsewhere
			}
		}
	}
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: pod.selector, Affinity: pod.affinity}}).Match(object)
	used := pod.requests
	for _, neighbour := range neighbours {
		used = used.plus(neighbour.requests)
	}
	switch {
	case !node.Ready || node.Cordoned:
		return "a node is cordoned or not Ready"
	case !selected:
		return "its node selector or affinity does not match"
	case slices.ContainsFunc(node.Taints, pod.repelledBy):
		return "it does not tolerate a taint"
	case node.allocatable != resources{} && (used.milliCPU > node.allocatable.milliCPU || used.memory > node.allocatable.memory):
		return "too little CPU or memory is free"
	case slices.ContainsFunc(neighbours, pod.shuns):
		return "its anti-affinity keeps it from a pod there"
	}
	return ""
}

func (p Pod) repelledBy(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		!slices.ContainsFunc(p.tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
}

func (p Pod) shuns(other Pod) bool {
	if p.affinity == nil || p.affinity.PodAntiAffinity == nil || other.Namespace != p.Namespace {
		return false
	}
	return slices.ContainsFunc(p.affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(other.labels))
	})
}

// FreeMemory is the bytes that pods may still request on a node that takes ordinary ones. It is 0 on any other.
func (n Node) FreeMemory(pods []Pod) int64 {
	if n.Cordoned || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return Pod{}.repelledBy(taint) && !strings.HasPrefix(taint.Key, "node.") // Kubernetes' and Cilium's own pass
	}) {
		return 0
	}
	free := n.allocatable.memory
	for _, pod := range pods {
		if pod.Node == n.Name && !pod.Finished {
			free -= pod.requests.memory
		}
	}
	return max(free, 0)
}

// DeprecatedAPI is one that some client has used since the API server started.
type DeprecatedAPI struct {
	Name string
	// RemovedIn is a minor such as "1.32".
	RemovedIn string
}

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// DeprecatedAPIs reads them from the server's metrics.
func (c *Client) DeprecatedAPIs(ctx context.Context) (apis []DeprecatedAPI, err error) {
	ctx, cancel := request(ctx)
	defer cancel()
	metrics, err := c.api.Discovery().RESTClient().Get().AbsPath("/metrics").Stream(ctx)
	if err != nil {
		return nil, plain(err)
	}
	defer func() { _ = metrics.Close() }()
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		if api, ok := parseDeprecated(lines.Text()); ok {
			apis = append(apis, api)
		}
	}
	return apis, lines.Err()
}

func parseDeprecated(line string) (DeprecatedAPI, bool) {
	if !strings.HasPrefix(line, "apiserver_requested_deprecated_apis{") {
		return DeprecatedAPI{}, false
	}
	label := map[string]string{}
	for _, match := range metricLabel.FindAllStringSubmatch(line, -1) {
		label[match[1]] = match[2]
	}
	name := label["resource"] + " in " + strings.TrimPrefix(label["group"]+"/"+label["version"], "/")
	return DeprecatedAPI{Name: name, RemovedIn: label["removed_release"]}, label["removed_release"] != ""
}
