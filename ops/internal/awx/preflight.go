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

// class is the one that a claim gets which names that one, or none. It may be nil.
func (o offer) class(name string) *storagev1.StorageClass {
	for i, class := range cmp.Or(o.storage, &storagev1.StorageClassList{}).Items {
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" || class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if class.Name == name || name == "" && isDefault {
			return &o.storage.Items[i]
		}
	}
	return nil
}

// lackOfStorage says why a claim of the class, or of none, would stay Pending. It is empty if it would not. field is where the class is named.
func (o offer) lackOfStorage(name, field string) (cause, fix string) {
	class := o.class(name)
	if o.storage == nil || o.volumes == nil || class != nil && class.Provisioner != "kubernetes.io/no-provisioner" || slices.ContainsFunc(o.volumes.Items, func(v corev1.PersistentVolume) bool {
		return (v.Spec.StorageClassName == name || class != nil && v.Spec.StorageClassName == class.Name) && v.Status.Phase == corev1.VolumeAvailable
	}) {
		return "", ""
	}
	var names []string
	for _, offered := range o.storage.Items {
		names = append(names, offered.Name)
	}
	switch fix = "name a class in " + field + ", or make one the default; there are " + strings.Join(names, ", "); {
	case class != nil:
		return "the storage class " + class.Name + " makes no volumes, and has none free", "make a PersistentVolume for it"
	case len(names) == 0:
		fix = "install a storage provisioner; k3s has one unless local-storage is disabled"
	}
	if name != "" {
		return "the cluster has no storage class " + name, fix
	}
	return "the cluster has no default storage class", fix
}

const postgresClass = "storage_class (the spec's postgres_storage_class)"

// lackForProjects is likewise for the claim that projects_persistence makes.
func (o offer) lackForProjects(spec *object) (cause, fix string) {
	name := spec.text("projects_storage_class")
	if class := o.class(name); class != nil && class.Provisioner == "rancher.io/local-path" && cmp.Or(spec.text("projects_storage_access_mode"), "ReadWriteMany") == "ReadWriteMany" {
		return "it is ReadWriteMany, which " + class.Name + " does not offer", "set projects_storage_access_mode: ReadWriteOnce"
	}
	return o.lackOfStorage(name, "projects_storage_class")
}

func classOf(claim *corev1.PersistentVolumeClaim) string {
	return *cmp.Or(claim.Spec.StorageClassName, new(""))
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
func (p *install) lacks(ctx context.Context) (findings finding.List, err error) {
	o, err := p.readOffer(ctx)
	if err != nil {
		return nil, err
	}
	// The operator passes over each of these in silence, and makes an empty database, or a key that opens nothing.
	complete := true
	for _, key := range []string{"postgres_configuration_secret", "secret_key_secret"} {
		if name := p.declared.text(key); name != "" {
			found, err := p.secret(ctx, p.namespace, name)
			if err != nil {
				return nil, err
			} else if found == nil {
				complete = false
				p.declared.add(&findings, finding.ErrorIf(p.found == nil || slices.Contains(p.changed, key)), "awx-secret", key,
					"the Secret %s of %s is not in %s, and the operator would pass over it in silence", name, key, p.namespace).Fix("make it first")
			}
		}
	}
	if cause, fix := o.lackOfStorage(p.declared.text("postgres_storage_class"), postgresClass); cause != "" && p.declared.runs(rolePostgres) && p.databaseClaim() == nil {
		sure := complete && (p.declared.externalDatabase != nil || p.declared.text("postgres_configuration_secret") == "")
		p.declared.add(&findings, finding.ErrorIf(sure), "awx-storage", "postgres_storage_class", "%s, so PostgreSQL would stay Pending", cause).Fix("%s", fix)
	}
	if cause, fix := o.lackForProjects(p.declared); cause != "" && p.declared.on("projects_persistence") && p.declared.text("projects_existing_claim") == "" &&
		p.boundClaim(func(name string) bool { return name == p.name+"-projects-claim" }) == nil {
		p.declared.add(&findings, report.Error, "awx-projects", "projects_persistence", "the claim for projects would stay Pending, and web and task with it: %s", cause).Fix("%s", fix)
	}
	if cause, fix, sure := o.lackOfIngress(p.declared.text("ingress_class_name")); cause != "" && p.declared.hasIngress() {
		p.declared.add(&findings, finding.ErrorIf(sure && (p.found == nil || p.found.ingress() == nil)), "awx-ingress", "ingress_class_name", "%s", cause).Fix("%s", fix)
	}
	return findings, nil
}

// boundClaim may be nil.
func (p *install) boundClaim(named func(string) bool) *corev1.PersistentVolumeClaim {
	claims := cmp.Or(p.live.namespaces[p.namespace], &namespace{}).claims
	for i := len(claims) - 1; i >= 0; i-- { // by name, the newest PostgreSQL's is the last
		if named(claims[i].Name) && claims[i].Status.Phase == corev1.ClaimBound {
			return &claims[i]
		}
	}
	return nil
}

func (p *install) databaseClaim() *corev1.PersistentVolumeClaim {
	return p.boundClaim(func(name string) bool { return isDatabaseClaim(name, p.name) })
}

func isDatabaseClaim(claim, instance string) bool {
	return strings.HasPrefix(claim, "postgres-") && strings.Contains(claim, "-"+instance+"-postgres-")
}

// preflight blocks the plan, or where an earlier stage may bring what is lacking, returns a step that waits for it.
func (p *install) preflight(ctx context.Context, nodes kube.Nodes) ([]run.Step, error) {
	lacks, err := p.lacks(ctx)
	if err := cmp.Or(err, p.checkMemory(ctx, nodes), p.checkCertificate(ctx, p.declared, p.findings)); err != nil {
		return nil, err
	}
	if !p.choices.AfterOthers || !report.Blocked(lacks) {
		*p.findings = append(*p.findings, lacks...)
		return nil, nil
	}
	for _, f := range lacks {
		f.Severity, f.Fix = report.Warning, "an earlier step may bring it; if not, "+f.Fix
		*p.findings = append(*p.findings, f)
	}
	return []run.Step{{Name: "preflight", Title: "Wait for what AWX needs", Timeout: run.Unbounded, Do: func(ctx context.Context, task *run.Task) error {
		return task.Await(ctx, min(offerTimeout, p.timeout), func(ctx context.Context) (string, error) {
			lacks, err := p.lacks(ctx)
			if f := first(lacks, func(f report.Finding) bool { return f.Severity == report.Error }); f.ID != "" {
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
	for _, host := range kube.Tables(o.spec, "ingress_hosts") {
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
