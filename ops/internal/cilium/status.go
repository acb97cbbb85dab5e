package cilium

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// A watch reads the workloads often, and seldom what costs more: the agents' reports, and every pod of the cluster.
	quickInterval = 2 * time.Second
	slowInterval  = 15 * time.Second
	// waitInterval is the official command's.
	waitInterval = 2 * time.Second
)

var endpointsResource = schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: "ciliumendpoints"}

// survey is all that a status is made from.
type survey struct {
	Cluster
	running
	// about has the parts of the report that come from neither workloads nor agents.
	about   report.Cilium
	answers map[string]answer
}

// Status asks the API, and then every agent.
func (c Cluster) Status(ctx context.Context) (report.Cilium, error) {
	s := &survey{Cluster: c}
	if err := s.look(ctx, true); err != nil {
		return report.Cilium{}, err
	}
	err := s.ask(ctx, func() {})
	return s.report(), cmp.Or(err, ctx.Err())
}

// Wait is Status until nothing is wrong, or the time is up. waiting is told what it waits for.
func (c Cluster) Wait(ctx context.Context, deadline time.Time, ignoreWarnings bool, waiting func(string)) (report.Cilium, error) {
	for {
		status, err := c.Status(ctx)
		what := Trouble(status, ignoreWarnings)
		if err != nil { // a server may be restarting
			what = err.Error()
		}
		switch {
		case what == "" || ctx.Err() != nil || err != nil && time.Now().After(deadline):
			return status, err
		case time.Now().After(deadline):
			findings := finding.List(status.Findings)
			findings.Add(report.Error, "cilium-wait", "", "the time to wait is up: %s", what)
			status.Healthy, status.Findings = false, findings
			return status, nil
		}
		waiting(what)
		select {
		case <-time.After(waitInterval):
		case <-ctx.Done():
		}
	}
}

// Trouble names the most telling thing that is wrong. It is empty if nothing is.
func Trouble(status report.Cilium, ignoreWarnings bool) string {
	for _, state := range []report.Health{report.HealthError, report.HealthWarning} {
		if i := slices.IndexFunc(status.Nodes, func(n report.CiliumNode) bool { return n.State == state }); i >= 0 {
			return status.Nodes[i].Name + ": " + status.Nodes[i].Message
		}
		if i := slices.IndexFunc(status.Components, func(c report.CiliumComponent) bool { return c.State == state }); i >= 0 {
			return status.Components[i].Name + ": " + strings.Join(status.Components[i].Problems, "; ")
		}
		if i := slices.IndexFunc(status.Findings, func(f report.Finding) bool { return f.Severity == report.Error }); i >= 0 {
			return status.Findings[i].Message
		}
		if ignoreWarnings {
			break
		}
	}
	return ""
}

// Watch calls update with the summary, again as each agent answers, and so on until ctx ends or the API fails.
func (c Cluster) Watch(ctx context.Context, update func(report.Cilium)) error {
	s := &survey{Cluster: c}
	for thorough := (time.Time{}); ; {
		slow := time.Since(thorough) >= slowInterval || s.agents() == nil
		if err := s.look(ctx, slow); err != nil {
			return err
		}
		update(s.report())
		pods := s.answerable()
		if slow {
			thorough = time.Now()
		} else {
			pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { _, has := s.answers[pod.Name]; return has })
		}
		if err := s.askThose(ctx, pods, func() { update(s.report()) }); err != nil {
			return err
		}
		select {
		case <-time.After(quickInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *survey) look(ctx context.Context, thoroughly bool) (err error) {
	if s.running, err = s.observe(ctx, ""); err != nil || s.agents() == nil {
		return err
	}
	// An agent that has restarted must be asked anew.
	kept := map[string]answer{}
	for _, pod := range s.answerable() {
		if a, has := s.answers[pod.Name]; has {
			kept[pod.Name] = a
		}
	}
	if s.answers = kept; !thoroughly {
		return nil
	}
	client, err := s.API.Pick(ctx)
	if err == nil {
		s.about = s.describe(ctx, client)
	}
	return err
}

func (s *survey) answerable() []*corev1.Pod {
	if s.agents() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.agents().pods), func(pod *corev1.Pod) bool { return !s.canAnswer(pod) })
}

func (s *survey) ask(ctx context.Context, answered func()) error {
	return s.askThose(ctx, s.answerable(), answered)
}

func (s *survey) askThose(ctx context.Context, pods []*corev1.Pod, answered func()) error {
	if len(pods) == 0 {
		return nil
	}
	client, err := s.API.Pick(ctx)
	if err == nil {
		askAgents(ctx, client, pods, func(pod *corev1.Pod, a answer) {
			s.answers[pod.Name] = a
			answered()
		})
	}
	return err
}

// describe reads the rest. What this user may not read is a warning, and hides nothing else.
func (s *survey) describe(ctx context.Context, client *kube.Client) (about report.Cilium) {
	var config *corev1.ConfigMap
	var live *helm.Release
	var configErr, releaseErr, podsErr, poolsErr, addressesErr error
	namespace, name := s.release()
	_ = kube.Together(
		func() error {
			config, configErr = kube.Get(ctx, client.Typed().CoreV1().ConfigMaps(s.namespace).Get, "cilium-config")
			return nil
		},
		func() error { live, releaseErr = s.Look(ctx, namespace, name); return nil },
		func() error { about.Pods, about.ManagedPods, podsErr = countPods(ctx, client); return nil },
		func() error { about.Pools, poolsErr = readPools(ctx, client); return nil },
		func() error { about.Addresses, addressesErr = readAddresses(ctx, client, s.namespace); return nil },
	)
	var findings finding.List
	for _, err := range []error{configErr, releaseErr, podsErr, poolsErr, addressesErr} {
		if err != nil {
			findings.Add(report.Warning, "cilium-unread", "", "a part of the status is missing: %v", err)
		}
	}
	if config != nil {
		about.KubeProxyReplacement, about.IPAM = replacesKubeProxy(config.Data["kube-proxy-replacement"]), config.Data["ipam"]
		for _, key := range slices.Sorted(maps.Keys(config.Annotations)) {
			if strings.HasPrefix(key, "config.cilium.io") {
				findings.Add(report.Note, "cilium-config", "", "%s", config.Annotations[key])
			}
		}
	} else if configErr == nil {
		findings.Add(report.Error, "cilium-config", "", "the ConfigMap cilium-config is missing, so no agent can start").Fix("roll the release back, or upgrade it, to have it made again")
	}
	if live.Installed() {
		if about.Version = live.Current().Chart.Metadata.Version; !live.Settled() {
			findings.Add(report.Warning, "cilium-release", "", "revision %d of the release %s is %s: %s", live.Last.Version, live.ID(), live.Last.Info.Status, live.Last.Info.Description).
				Fix("`%s` has its history", s.Command("helm show", live.ID()))
		}
		if why, _ := s.addressFault(live.Current().Config, s.running); why != "" {
			findings.Add(report.Warning, "cilium-api-address", "", "%s", why).Fix("with %s in the inventory, `%s` mends it", VersionVariable, s.Command("apply", "--"+MendAPI.ID))
		}
	}
	if about.ManagedPods < about.Pods {
		findings.Add(report.Note, "cilium-unmanaged", "", "%s without Cilium's network", count(about.Pods-about.ManagedPods, "pod")).
			Fix("one that is starting gets it; one that is older than Cilium needs a restart")
	}
	about.Findings = findings
	return about
}

// countPods counts as the official command does: those that need a network, and the endpoints.
func countPods(ctx context.Context, client *kube.Client) (pods, managed int, err error) {
	err = kube.Together(func() error {
		for options, more := (metav1.ListOptions{Limit: 500}), true; more; more = options.Continue != "" {
			page, err := kube.List(ctx, client.Typed().CoreV1().Pods(metav1.NamespaceAll).List, options)
			if err != nil {
				return err
			}
			for _, pod := range page.Items {
				if !pod.Spec.HostNetwork && (pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodPending) {
					pods++
				}
			}
			options.Continue = page.Continue
		}
		return nil
	}, func() error {
		endpoints, err := client.Objects(ctx, endpointsResource)
		managed = len(endpoints)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	return pods, managed, nil
}

func (s *survey) report() report.Cilium {
	if s.agents() == nil {
		var findings finding.List
		findings.Add(report.Error, "cilium-missing", "", "Cilium is not installed").Fix("to install it, set %s in the inventory, and apply", VersionVariable)
		return report.Cilium{Findings: findings}
	}
	status := s.about
	status.Installed, status.Namespace = true, s.namespace
	status.Version = cmp.Or(status.Version, imageVersion(s.agents().template.Spec.Containers[0].Image))
	states := map[report.Health]int{}
	for _, n := range s.nodes.Sorted() {
		status.Nodes = append(status.Nodes, s.node(n, s.answers))
		states[status.Nodes[len(status.Nodes)-1].State]++
	}
	for _, name := range componentNames {
		status.Components = append(status.Components, s.component(name, status.Nodes))
		states[status.Components[len(status.Components)-1].State]++
	}
	status.Warnings, status.Asking = states[report.HealthWarning], states[report.HealthAsking]
	status.Healthy = states[report.HealthError]+status.Asking == 0 && !report.Blocked(status.Findings)
	return status
}
