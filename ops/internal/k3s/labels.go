package k3s

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

func checkLabel(s setting) error {
	key, value, ok := strings.Cut(s.Value, "=")
	if !ok || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		return settingError(s, "write KEY=VALUE, each of at most 63 letters, digits and . _ -", "has an item that is not a Kubernetes label")
	}
	return nil
}

func taintOf(s setting) corev1.Taint {
	rest, effect, _ := strings.Cut(s.Value, ":")
	key, value, _ := strings.Cut(rest, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

func checkTaint(s setting) error {
	taint := taintOf(s)
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if !slices.Contains(effects, taint.Effect) || len(validation.IsQualifiedName(taint.Key))+len(validation.IsValidLabelValue(taint.Value)) > 0 {
		return settingError(s, "write KEY=VALUE:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute", "has an item that is not a Kubernetes taint")
	}
	return nil
}

// kubeletLabels are the only ones in Kubernetes' own namespaces that a kubelet
// may give itself, besides those under kubelet. and node.kubernetes.io.
var kubeletLabels = []string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/zone", "topology.kubernetes.io/region"}

// needsAPI reports a label with which the kubelet would refuse to start.
func needsAPI(s setting) bool {
	key, _, _ := strings.Cut(s.Value, "=")
	namespace, _, qualified := strings.Cut(key, "/")
	under := func(domain string) bool { return strings.HasSuffix("."+namespace, "."+domain) }
	return s.Key == "node-label" && qualified && (under("kubernetes.io") || under("k8s.io")) &&
		!under("kubelet.kubernetes.io") && !under("node.kubernetes.io") && !slices.Contains(kubeletLabels, key)
}

// labelStep brings a Node's labels and taints in line through the API, as k3s
// reads its own only when it registers. current is nil for a Node yet to come.
func (c *Cluster) labelStep(m *Member, ch *change, current *kube.Node, findings *finding.List) []run.Step {
	edit := kube.NodeEdit{SetLabels: map[string]string{}}
	for _, s := range m.Wanted.apiLabels {
		key, _, _ := strings.Cut(s.Value, "=")
		edit.OwnLabels = append(edit.OwnLabels, key)
	}
	labels, diff := m.Wanted.apiLabels, ""
	if current == nil {
		current = &kube.Node{}
	} else {
		labels = slices.Concat(m.Wanted.settings.only("node-label"), labels)
		diff = dropLabels(&edit, m, ch, current) + editTaints(&edit, m, ch, current, findings)
	}
	for _, s := range labels {
		key, value, _ := strings.Cut(s.Value, "=")
		if live, ok := current.Labels[key]; !ok || live != value {
			if ok {
				diff += "- label " + key + "=" + live + "\n"
			}
			diff += "+ label " + s.Value + "\n"
			edit.SetLabels[key] = value
		}
	}
	if diff == "" {
		return nil
	}
	return []run.Step{{
		Name: "labels", Title: "Set labels and taints", Diff: diff, Timeout: run.Unbounded,
		Disruptive: slices.ContainsFunc(edit.SetTaints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }),
		Do: func(ctx context.Context, _ *run.Task) error {
			return c.api.do(ctx, func(client *kube.Client) error { return client.EditNode(ctx, c.api.nodeName(m), edit) })
		},
	}}
}

// dropLabels takes away only what k3deck's files or its annotation gave.
func dropLabels(edit *kube.NodeEdit, m *Member, ch *change, current *kube.Node) (diff string) {
	wanted := slices.Concat(ch.result, m.Wanted.apiLabels)
	before := m.Live.settings.only("node-label")
	for _, key := range current.OwnLabels {
		before = append(before, setting{Key: "node-label", Value: key + "=" + current.Labels[key]})
	}
	for _, s := range before {
		key, _, _ := strings.Cut(s.Value, "=")
		if live, ok := current.Labels[key]; ok && !wanted.names(s) {
			edit.DropLabels = append(edit.DropLabels, key)
			diff += "- label " + key + "=" + live + "\n"
		}
	}
	return diff
}

func editTaints(edit *kube.NodeEdit, m *Member, ch *change, current *kube.Node, findings *finding.List) (diff string) {
	onNode := func(s setting) bool {
		want := taintOf(s)
		return slices.ContainsFunc(current.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&want) && t.Value == want.Value })
	}
	for _, s := range m.Live.settings.only("node-taint") {
		if onNode(s) && !ch.result.has(s) {
			edit.DropTaints = append(edit.DropTaints, taintOf(s))
			diff += "- taint " + s.Value + "\n"
		}
	}
	for _, s := range m.Wanted.settings.only("node-taint") {
		switch {
		case onNode(s):
		case m.Live.settings.has(s):
			// Some taints are meant to be lifted, as Cilium lifts its own. Putting one back could evict every pod.
			findings.Add(report.Note, "taint-lifted", m.Name, "the taint %s was taken off the Node, and is left off", s.Value).
				At(s.At).Fix("put it back with `kubectl taint` if that was a mistake")
		default:
			edit.SetTaints = append(edit.SetTaints, taintOf(s))
			diff += "+ taint " + s.Value + "\n"
		}
	}
	return diff
}
