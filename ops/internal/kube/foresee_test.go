package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var webSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}

func webPod(node string) Pod {
	return Pod{Namespace: "shop", Name: "web-" + node, Node: node, Owner: "ReplicaSet/web", OwnerUID: "web", Ready: true, labels: webSelector.MatchLabels}
}

func TestWhyAPodFitsNowhereElse(t *testing.T) {
	onlyA := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}}}}}
	for want, edit := range map[string]func(*Pod, *Node){
		"": func(p *Pod, n *Node) {
			n.Taints, p.tolerations = []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}, []corev1.Toleration{{Operator: "Exists"}}
		},
		"it does not tolerate a taint":     func(_ *Pod, n *Node) { n.Taints = []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}} },
		"a node is cordoned or not Ready":  func(_ *Pod, n *Node) { n.Cordoned = true },
		"too little CPU or memory is free": func(p *Pod, n *Node) { p.requests, n.allocatable = resources{500, 1}, resources{400, 9} },
		volumeElsewhere:                    func(p *Pod, _ *Node) { p.claims = []string{"data"} },
		"its anti-affinity keeps it from a pod there": func(p *Pod, _ *Node) {
			p.affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: webSelector}}}}
		},
	} {
		pod, other := webPod("a"), Node{Name: "b", Ready: true}
		edit(&pod, &other)
		w := Workloads{pods: []Pod{pod, webPod("b"), {Node: "a", Stays: true}, {Node: "a", Finished: true}}, volumes: map[string]*corev1.NodeSelector{"shop/data": onlyA}}
		got := w.Foresee("a", Nodes{"a": {Name: "a"}, "b": other})
		if len(got) != 1 || got[0].NoRoom != want || got[0].LocalVolume != (want == volumeElsewhere) || got[0].OnlyReplica {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}

func TestBlockingBudgets(t *testing.T) {
	budget := func(namespace, name string, desired, healthy, expected int32) policyv1.PodDisruptionBudget {
		return policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: webSelector},
			Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: desired, CurrentHealthy: healthy, ExpectedPods: expected, DisruptionsAllowed: max(0, healthy-desired)}}
	}
	for want, budgets := range map[string]Budgets{
		"<nil>":                               {budget("shop", "web", 2, 3, 3), budget("zoo", "web", 1, 1, 1)},
		"never allows an eviction true false": {budget("shop", "web", 3, 3, 3)},
		"only 2 of 3 are healthy false false": {budget("shop", "web", 2, 2, 3)},
		"that has two true false":             {budget("shop", "web", 1, 3, 3), budget("shop", "all", 1, 3, 3)},
		"replica elsewhere false true":        {budget("longhorn-system", "instance-manager-1", 1, 1, 1)},
	} {
		pod := webPod("a")
		pod.Namespace = budgets[0].Namespace
		if got := fmt.Sprint(budgets.Blocking(pod)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestAStaleMarkDoesNotMakeACordonOurs(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	node.Annotations = map[string]string{cordonAnnotation: string(ByRun)}
	for manager, want := range map[string]Cordon{fieldManager: ByRun, "kubectl": ByOther} {
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
		if got := cordonOf(node); got != want {
			t.Errorf("set by %s, it counts as %q", manager, got)
		}
	}
}

func TestDeprecatedAPIsInTheMetrics(t *testing.T) {
	const line = `apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="%s",resource="flowschemas",subresource="",version="v1beta3"} 1`
	if api, ok := parseDeprecated(fmt.Sprintf(line, "1.32")); !ok || api != (DeprecatedAPI{"flowschemas in flowcontrol.apiserver.k8s.io/v1beta3", "1.32"}) {
		t.Errorf("got %+v", api)
	}
	if _, ok := parseDeprecated(fmt.Sprintf(line, "")); ok {
		t.Error("an API with no end counts as removed")
	}
}
