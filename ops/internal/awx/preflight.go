package awx

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// With the default requests, AWX's pods and the operator's ask for about this much. They use far more.
	leastMemory = 1 << 30
	ampleMemory = 3 << 30
	// offerTimeout is how long a new cluster may take to bring up its storage class and ingress controller.
	offerTimeout = 3 * time.Minute
)

// offer is what a cluster has for AWX to use. A list that this user may not read is nil.
type offer struct {
	storage *storagev1.StorageClassList
	volumes *corev1.PersistentVolumeList
	ingress *networkingv1.IngressClassList
}

func (c Cluster) readOffer(ctx context.Context) (o offer, err error) {
	err = c.API(ctx, func(client *kube.Client) error {
		api := client.Typed()
		return kube.Together(
			into(ctx, api.StorageV1().StorageClasses().List, func(l *storagev1.StorageClassList) { o.storage = l }),
			into(ctx, api.CoreV1().PersistentVolumes().List, func(l *corev1.PersistentVolumeList) { o.volumes = l }),
			into(ctx, api.NetworkingV1().IngressClasses().List, func(l *networkingv1.IngressClassList) { o.ingress = l }))
	})
	if kube.Forbidden(err) {
		err = nil
	}
	return o, err
}

// lackOfStorage says why a claim of the class, or of none, would stay Pending. It is empty if it would not.
func (o offer) lackOfStorage(class string) (cause, fix string) {
	if o.storage == nil || o.volumes == nil || slices.ContainsFunc(o.volumes.Items, func(v corev1.PersistentVolume) bool {
		return v.Spec.StorageClassName == class && v.Status.Phase == corev1.VolumeAvailable
	}) {
		return "", ""
	}
	var names []string
	for _, offered := range o.storage.Items {
		isDefault := offered.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" || offered.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if names = append(names, offered.Name); offered.Name == class || class == "" && isDefault {
			return "", ""
		}
	}
	if cause = "the cluster has no default storage class"; class != "" {
		cause = "the cluster has no storage class " + class
	}
	if len(names) == 0 {
		return cause, "install a storage provisioner; k3s has one unless local-storage is disabled"
	}
	return cause, "make one the default, or name it in storage_class (the spec's postgres_storage_class); there are " + strings.Join(names, ", ")
}

// lackOfIngress is likewise for an Ingress. sure is false where a controller may take it all the same.
func (o offer) lackOfIngress(class string) (cause, fix string, sure bool) {
	if o.ingress == nil {
		return "", "", false
	}
	var names []string
	for _, offered := range o.ingress.Items {
		if names = append(names, offered.Name); offered.Name == class || class == "" && offered.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			return "", "", false
		}
	}
	fix = "name one in ingress_class (the spec's ingress_class_name); there are " + strings.Join(names, ", ")
	switch {
	case len(names) == 0:
		return "the cluster has no ingress controller", "install one, or leave hostname out; k3s has one unless traefik is disabled", true
	case class == "":
		return "no ingress class is the default, so it may be that no controller takes the ingress", fix, false
	}
	return "the cluster has no ingress class " + class, fix, true
}

// lacks reports what would keep the instance from starting, or from being reached.
func (p *install) lacks(o offer) (findings finding.List) {
	// An external database needs no volume, but the Secret that would say so may be yet to come.
	if p.declared.runs(rolePostgres) && !p.hasVolume() {
		sure := p.declared.externalDatabase != nil || p.declared.text("postgres_configuration_secret") == ""
		if cause, fix := o.lackOfStorage(p.declared.text("postgres_storage_class")); cause != "" {
			p.declared.add(&findings, finding.ErrorIf(sure), "awx-storage", "postgres_storage_class", "%s, so PostgreSQL would stay Pending", cause).Fix("%s", fix)
		}
	}
	if cause, fix, sure := o.lackOfIngress(p.declared.text("ingress_class_name")); cause != "" && p.declared.hasIngress() {
		p.declared.add(&findings, finding.ErrorIf(sure && (p.found == nil || p.found.ingress() == nil)), "awx-ingress", "ingress_class_name", "%s", cause).Fix("%s", fix)
	}
	return findings
}

func (p *install) hasVolume() bool {
	ns := cmp.Or(p.live.namespaces[p.namespace], &namespace{})
	return slices.ContainsFunc(ns.claims, func(claim corev1.PersistentVolumeClaim) bool {
		return isDatabaseClaim(claim.Name, p.name) && claim.Status.Phase == corev1.ClaimBound
	})
}

func isDatabaseClaim(claim, instance string) bool {
	return strings.HasPrefix(claim, "postgres-") && strings.Contains(claim, "-"+instance+"-postgres-")
}

// preflight blocks the plan, or where an earlier stage may bring what is lacking, returns a step that waits for it.
func (p *install) preflight(ctx context.Context, nodes kube.Nodes) ([]run.Step, error) {
	offered, err := p.readOffer(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.checkMemory(ctx, nodes), p.checkCertificate(ctx, p.declared, p.findings)); err != nil {
		return nil, err
	}
	lacks := p.lacks(offered)
	if !p.choices.AfterOthers || !report.Blocked(lacks) {
		*p.findings = append(*p.findings, lacks...)
		return nil, nil
	}
	for _, f := range lacks {
		f.Severity, f.Fix = report.Warning, "an earlier step may bring it; if not, "+f.Fix
		*p.findings = append(*p.findings, f)
	}
	return []run.Step{{Name: "preflight", Title: "Wait for storage and ingress", Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return task.Await(ctx, min(offerTimeout, p.timeout), func(ctx context.Context) (string, error) {
			offered, err := p.readOffer(ctx)
			if f := first(p.lacks(offered), func(f report.Finding) bool { return f.Severity == report.Error }); f.ID != "" {
				return "what AWX needs (" + f.Message + "; " + f.Fix + ")", err
			}
			return "", err
		})
	}}}, nil
}

func (p *install) checkMemory(ctx context.Context, nodes kube.Nodes) error {
	if p.found != nil || len(nodes) == 0 {
		return nil
	}
	var pods []kube.Pod
	if err := p.API(ctx, func(client *kube.Client) (err error) {
		pods, err = client.Pods(ctx, "", "")
		return err
	}); err != nil && !kube.Forbidden(err) {
		return err
	}
	var free int64
	for _, node := range nodes {
		free += node.FreeMemory(pods)
	}
	// With tolerations or requests of its own, it may fit where an ordinary pod would not.
	tuned := slices.ContainsFunc(sortedKeys(p.spec), func(key string) bool {
		return strings.HasSuffix(key, "tolerations") || strings.HasSuffix(key, "_resource_requirements")
	})
	if free < ampleMemory {
		p.declared.add(p.findings, finding.ErrorIf(free < leastMemory && !tuned && !p.choices.AfterOthers), "awx-memory", "",
			"the nodes that take pods have %d MiB of memory free; AWX asks for about %d MiB, and needs about %d MiB to run jobs", free>>20, leastMemory>>20, ampleMemory>>20).
			Fix("add memory or a node")
	}
	return nil
}

func (c Cluster) checkCertificate(ctx context.Context, o *object, findings *finding.List) error {
	for _, host := range tables(o.spec["ingress_hosts"]) {
		name := kube.Text(host, "tls_secret")
		if name == "" || !o.hasIngress() {
			continue
		}
		if found, err := c.secret(ctx, o.namespace, name); err != nil && !kube.Forbidden(err) {
			return err
		} else if found == nil && err == nil {
			o.add(findings, report.Warning, "awx-tls", "ingress_hosts", "the Secret %s is not in %s, so the ingress serves its controller's own certificate until it is", name, o.namespace).
				Fix("make it with `kubectl create secret tls`, or have cert-manager do so by ingress_annotations")
		}
	}
	return nil
}
