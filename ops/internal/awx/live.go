package awx

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// Cluster is the way to a cluster, and to what an install needs from outside it.
type Cluster struct {
	API     kube.API
	Secrets *secret.Masker
	// Command spells one of k3deck's commands for this cluster.
	Command  func(name string, args ...string) string
	Registry *registry.Client
	// Transport is this machine's. Relay connects from a server, and is nil for a cluster that has none of ours.
	Transport http.RoundTripper
	Relay     remote.Dial
}

var (
	instances = schema.GroupVersionResource{Group: "awx.ansible.com", Version: "v1beta1", Resource: "awxs"}
	backups   = instances.GroupVersion().WithResource("awxbackups")
	resources = []schema.GroupVersionResource{instances, backups, instances.GroupVersion().WithResource("awxrestores"),
		{Group: "ascender.ansible.com", Version: "v1beta1", Resource: "ascenders"}}
)

// Live is what a cluster has of AWX.
type Live struct {
	setup     Setup
	check     *Check
	instances []*instance
	// deployments has each operator's.
	deployments map[*operator]*appsv1.Deployment
	namespaces  map[string]*namespace
}

// namespace has the objects that an operator makes.
type namespace struct {
	deployments []appsv1.Deployment
	sets        []appsv1.StatefulSet
	jobs        []batchv1.Job
	cronJobs    []batchv1.CronJob
	pods        []corev1.Pod
	claims      []corev1.PersistentVolumeClaim
	ingresses   []networkingv1.Ingress
}

// Empty reports that there is nothing of AWX.
func (l *Live) Empty() bool { return l == nil || l.setup.Empty() }

// Observe reads every operator and instance. A user who may not list the whole cluster gets those of fallback.
func (c Cluster) Observe(ctx context.Context, fallback string) (*Live, error) {
	live, err := c.observe(ctx, metav1.NamespaceAll)
	if kube.Forbidden(err) && fallback != "" {
		if live, err = c.observe(ctx, fallback); err == nil {
			live.check.findings.Add(report.Note, "awx-partial", "", "this user may not list every namespace, so only %s was read", fallback)
		}
	}
	return live, err
}

func (c Cluster) observe(ctx context.Context, scope string) (live *Live, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		live = &Live{deployments: map[*operator]*appsv1.Deployment{}, namespaces: map[string]*namespace{}}
		if err := live.readObjects(ctx, client, scope); err != nil {
			return err
		}
		var requests []func() error
		for name, ns := range live.namespaces {
			requests = append(requests, func() error { return ns.read(ctx, client, name) })
		}
		for _, in := range live.instances {
			requests = append(requests, func() error { return in.readSecrets(ctx, client, c.Secrets) })
		}
		return kube.Together(requests...)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read AWX's objects: %w", err)
	}
	live.evaluate()
	return live, nil
}

func (l *Live) readObjects(ctx context.Context, client *kube.Client, scope string) error {
	var deployments *appsv1.DeploymentList
	var mu sync.Mutex
	var manifests []unstructured.Unstructured
	requests := []func() error{func() (err error) {
		deployments, err = kube.List(ctx, client.Typed().AppsV1().Deployments(scope).List, metav1.ListOptions{LabelSelector: "control-plane=controller-manager"})
		return err
	}}
	for _, resource := range resources {
		requests = append(requests, func() error {
			list, err := kube.List(ctx, client.Dynamic().Resource(resource).Namespace(scope).List, metav1.ListOptions{})
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				manifests = append(manifests, list.Items...)
			} else if apierrors.IsNotFound(err) || kube.Forbidden(err) && resource != instances {
				return nil
			}
			return err
		})
	}
	if err := kube.Together(requests...); err != nil {
		return err
	}
	for i := range deployments.Items {
		deployment := &deployments.Items[i]
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(deployment)
		content["kind"] = "Deployment"
		if o := operatorOf(&unstructured.Unstructured{Object: content}); o != nil {
			o.base, _ = parseRelease(deployment.Annotations[operatorMark])
			l.setup.operators, l.deployments[o], l.namespaces[o.namespace] = append(l.setup.operators, o), deployment, &namespace{}
		}
	}
	slices.SortFunc(manifests, func(a, b unstructured.Unstructured) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetKind(), b.GetKind()), strings.Compare(a.GetName(), b.GetName()))
	})
	for i := range manifests {
		l.addObject(&manifests[i])
	}
	return nil
}

func (l *Live) addObject(manifest *unstructured.Unstructured) {
	o := objectOf(manifest)
	if done, _, _ := unstructured.NestedBool(manifest.Object, "status", "restoreComplete"); done || backedUp(manifest) {
		return // its pod is history
	}
	o.version = kube.Text(manifest.Object, "status", "version")
	if o.operator = l.operatorIn(o.namespace); o.operator == nil {
		o.operator = &operator{}
		o.add(&l.setup.findings, report.Error, "no-operator", "", "no operator runs in its namespace, and one watches only its own").Fix("install the operator in %s", o.namespace)
	}
	l.setup.objects, l.namespaces[o.namespace] = append(l.setup.objects, o), cmp.Or(l.namespaces[o.namespace], &namespace{})
	if o.isInstance() {
		l.instances = append(l.instances, &instance{object: o, manifest: manifest, ns: l.namespaces[o.namespace]})
	}
}

func backedUp(manifest *unstructured.Unstructured) bool {
	return kube.Text(manifest.Object, "status", "backupDirectory") != "" && kube.Text(manifest.Object, "status", "backupClaim") != ""
}

func (l *Live) operatorIn(namespace string) *operator {
	return first(l.setup.operators, func(o *operator) bool { return sameNamespace(o.namespace, namespace) })
}

// find returns the cluster's instance for one that is declared, or nil. l may be nil.
func (l *Live) find(declared *object) *instance {
	if l == nil || !declared.isInstance() {
		return nil
	}
	return first(l.instances, func(in *instance) bool {
		return in.name == declared.name && sameNamespace(in.namespace, declared.namespace)
	})
}

// into is a request that lists one kind.
func into[L any](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), take func(L)) func() error {
	return func() error {
		listed, err := kube.List(ctx, list, metav1.ListOptions{})
		if err == nil {
			take(listed)
		}
		return err
	}
}

func (n *namespace) read(ctx context.Context, client *kube.Client, name string) error {
	api := client.Typed()
	return kube.Together(
		into(ctx, api.AppsV1().Deployments(name).List, func(l *appsv1.DeploymentList) { n.deployments = l.Items }),
		into(ctx, api.AppsV1().StatefulSets(name).List, func(l *appsv1.StatefulSetList) { n.sets = l.Items }),
		into(ctx, api.BatchV1().Jobs(name).List, func(l *batchv1.JobList) { n.jobs = l.Items }),
		into(ctx, api.BatchV1().CronJobs(name).List, func(l *batchv1.CronJobList) { n.cronJobs = l.Items }),
		into(ctx, api.CoreV1().Pods(name).List, func(l *corev1.PodList) { n.pods = l.Items }),
		into(ctx, api.CoreV1().PersistentVolumeClaims(name).List, func(l *corev1.PersistentVolumeClaimList) { n.claims = l.Items }),
		into(ctx, api.NetworkingV1().Ingresses(name).List, func(l *networkingv1.IngressList) { n.ingresses = l.Items }),
	)
}

// podsOf returns a workload's pods.
func (n *namespace) podsOf(selector *metav1.LabelSelector) (pods []*corev1.Pod) {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	for i := range n.pods {
		if err == nil && matcher.Matches(labels.Set(n.pods[i].Labels)) {
			pods = append(pods, &n.pods[i])
		}
	}
	return pods
}

// Platforms lists those of the nodes, as "linux/amd64".
func Platforms(nodes kube.Nodes, more ...string) []string {
	platforms := slices.Clone(more)
	for _, node := range nodes {
		if node.Arch != "" && node.Labels[corev1.LabelOSStable] != "windows" {
			platforms = append(platforms, "linux/"+node.Arch)
		}
	}
	slices.Sort(platforms)
	return slices.Compact(platforms)
}
