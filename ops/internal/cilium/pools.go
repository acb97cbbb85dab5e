package cilium

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// ownName is that of the pool and the policy that cilium_l2 makes.
const ownName = "k3deck"

// kind is one of Cilium's own. Its operator defines them, in versions that depend on its own.
type kind struct{ name, resource string }

var (
	poolKind   = kind{"CiliumLoadBalancerIPPool", "ciliumloadbalancerippools"}
	policyKind = kind{"CiliumL2AnnouncementPolicy", "ciliuml2announcementpolicies"}
)

// listing is the objects of a kind. resource is empty if the cluster lacks the kind.
type listing struct {
	resource schema.GroupVersionResource
	objects  []unstructured.Unstructured
}

func (k kind) list(ctx context.Context, client *kube.Client) (listing, error) {
	for _, version := range []string{"v2", "v2alpha1"} {
		resource := schema.GroupVersionResource{Group: "cilium.io", Version: version, Resource: k.resource}
		list, err := kube.List(ctx, client.Dynamic().Resource(resource).List, metav1.ListOptions{})
		if err == nil {
			return listing{resource, list.Items}, nil
		} else if !apierrors.IsNotFound(err) {
			return listing{}, err
		}
	}
	return listing{}, nil
}

// own returns k3deck's object, or nil.
func (l listing) own() *unstructured.Unstructured {
	if i := slices.IndexFunc(l.objects, func(o unstructured.Unstructured) bool { return o.GetName() == ownName }); i >= 0 {
		return &l.objects[i]
	}
	return nil
}

func specOf(o *unstructured.Unstructured) helm.Values {
	if o == nil {
		return nil
	}
	spec, _ := o.Object["spec"].(map[string]any)
	return spec
}

func tables(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if table, ok := item.(map[string]any); ok {
			found = append(found, table)
		}
	}
	return found
}

func blocksOf(pool *unstructured.Unstructured) (blocks []block) {
	for _, table := range tables(specOf(pool)["blocks"]) {
		b, _ := parseBlock(cmp.Or(kube.Text(table, "cidr"), strings.TrimSuffix(kube.Text(table, "start")+"-"+kube.Text(table, "stop"), "-")))
		blocks = append(blocks, b)
	}
	return blocks
}

func readPools(ctx context.Context, client *kube.Client) (pools []report.CiliumPool, err error) {
	all, err := poolKind.list(ctx, client)
	for _, o := range all.objects {
		pool := report.CiliumPool{Name: o.GetName(), Blocks: []string{}}
		for _, b := range blocksOf(&o) {
			pool.Blocks = append(pool.Blocks, b.text)
		}
		for _, condition := range tables(helm.Values(o.Object).Get("status.conditions")) {
			switch kube.Text(condition, "type") + " " + kube.Text(condition, "status") {
			case "cilium.io/PoolConflict True":
				pool.Problem = "in conflict: " + kube.Text(condition, "message")
			case "cilium.io/IPsAvailable Unknown":
				pool.Available = kube.Text(condition, "message")
			}
		}
		if specOf(&o)["disabled"] == true {
			pool.Problem = cmp.Or(pool.Problem, "disabled")
		}
		pools = append(pools, pool)
	}
	return pools, err
}

// readAddresses finds each Service's announcer by its Lease.
func readAddresses(ctx context.Context, client *kube.Client, namespace string) (addresses []report.CiliumAddress, err error) {
	var services *corev1.ServiceList
	holders := map[string]string{}
	if err := kube.Together(func() (err error) {
		services, err = kube.List(ctx, client.Typed().CoreV1().Services(metav1.NamespaceAll).List, metav1.ListOptions{})
		return err
	}, func() error {
		leases, err := kube.List(ctx, client.Typed().CoordinationV1().Leases(namespace).List, metav1.ListOptions{})
		for i := 0; err == nil && i < len(leases.Items); i++ {
			holders[leases.Items[i].Name] = *cmp.Or(leases.Items[i].Spec.HolderIdentity, new(""))
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			var given []string
			for _, ingress := range service.Status.LoadBalancer.Ingress {
				given = append(given, cmp.Or(ingress.IP, ingress.Hostname))
			}
			addresses = append(addresses, report.CiliumAddress{Service: service.Namespace + "/" + service.Name, Address: strings.Join(given, ","),
				Node: holders["cilium-l2announce-"+service.Namespace+"-"+service.Name]})
		}
	}
	return addresses, nil
}

// spec has the fields that k3deck sets. Others, such as a selector that was added by hand, stay.
func (wanted *l2) spec(k kind, old helm.Values) helm.Values {
	var items []any
	if k == poolKind {
		for _, b := range wanted.blocks {
			if strings.Contains(b.text, "/") {
				items = append(items, map[string]any{"cidr": b.text})
			} else {
				items = append(items, map[string]any{"start": b.first.String(), "stop": b.last.String()})
			}
		}
		return old.With("blocks", items)
	}
	spec := old.Merge(helm.Values{"loadBalancerIPs": true, "externalIPs": true})
	delete(spec, "interfaces")
	for _, pattern := range wanted.interfaces {
		items = append(items, pattern)
		spec["interfaces"] = items
	}
	return spec
}

// announcing is the pools and policies of a cluster.
type announcing map[kind]listing

func (c Cluster) observeAnnouncing(ctx context.Context) (announcing, error) {
	var pools, policies listing
	err := c.API(ctx, func(client *kube.Client) error {
		return kube.Together(
			func() (err error) { pools, err = poolKind.list(ctx, client); return err },
			func() (err error) { policies, err = policyKind.list(ctx, client); return err })
	})
	if err != nil {
		err = fmt.Errorf("cannot read Cilium's address pools: %w", err)
	}
	return announcing{poolKind: pools, policyKind: policies}, err
}

// planL2 makes the pool and the policy. Announcing needs both.
func (c Cluster) planL2(w Wanted, live announcing, findings *finding.List) (steps []run.Step) {
	if w.l2 == nil {
		if live[poolKind].own() != nil {
			findings.Add(report.Note, "cilium-l2", "", "cilium_l2 is not set, and the pool and policy that it made are left alone").At(w.at).
				Fix("to take the Services' addresses away, run `kubectl delete %s,%s %s`", poolKind.resource, policyKind.resource, ownName)
		}
		return nil
	}
	for _, other := range live[poolKind].objects {
		for _, b := range w.l2.blocks {
			if other.GetName() != ownName && slices.ContainsFunc(blocksOf(&other), b.overlaps) {
				findings.Add(report.Error, "cilium-ranges", "", "%s overlaps the cluster's pool %s, so Cilium would hand out none of it", b.text, other.GetName()).
					At(b.at).Fix("choose other addresses, or delete that pool")
			}
		}
	}
	for _, k := range []kind{poolKind, policyKind} {
		old := specOf(live[k].own())
		if spec := w.l2.spec(k, old); !spec.Equal(old) {
			step := run.Step{Name: "pool", Title: "Set the addresses for LoadBalancer Services", Disruptive: old != nil, Timeout: run.Unbounded,
				Diff: helm.DiffValues(k.name+" "+ownName, old, spec, c.Secrets),
				Do:   func(ctx context.Context, task *run.Task) error { return c.write(ctx, task, w, k) }}
			if k == policyKind {
				step.Name, step.Title = "policy", "Announce those addresses on the local network"
			}
			steps = append(steps, step)
		}
	}
	return steps
}

func (c Cluster) write(ctx context.Context, task *run.Task, w Wanted, k kind) error {
	return task.Await(ctx, w.timeout, func(ctx context.Context) (waitingFor string, _ error) {
		err := c.API(ctx, func(client *kube.Client) error {
			live, err := k.list(ctx, client)
			if waitingFor = ""; err != nil || live.resource.Empty() {
				waitingFor = "Cilium's operator to define " + k.name
				return err
			}
			objects, o := client.Dynamic().Resource(live.resource), live.own()
			_, err = kube.Call(ctx, func(ctx context.Context) (*unstructured.Unstructured, error) {
				if o != nil {
					o.Object["spec"] = map[string]any(w.l2.spec(k, specOf(o)))
					return objects.Update(ctx, o, metav1.UpdateOptions{})
				}
				return objects.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": live.resource.GroupVersion().String(), "kind": k.name, "spec": map[string]any(w.l2.spec(k, nil)),
					"metadata": map[string]any{"name": ownName, "labels": map[string]any{"app.kubernetes.io/managed-by": "k3deck"}},
				}}, metav1.CreateOptions{})
			})
			return err
		})
		switch {
		case apierrors.IsInvalid(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
			return "", fmt.Errorf("the cluster refuses the %s: %w", k.name, err)
		case err != nil:
			return fmt.Sprintf("the Kubernetes API (%v)", err), nil
		}
		return waitingFor, nil
	})
}
