package awx

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// managerOf names a controller that would undo k3deck's changes, or is empty.
func (l *Live) managerOf(w *Wanted) string {
	var objects []metav1.Object
	if in := l.find(&object{kind: "AWX", namespace: w.namespace, name: w.name}); in != nil {
		objects = append(objects, in.manifest)
	}
	if o := l.operatorIn(w.namespace); o != nil {
		objects = append(objects, l.deployments[o])
	}
	for _, object := range objects {
		switch labels, annotations := object.GetLabels(), object.GetAnnotations(); {
		case labels["kustomize.toolkit.fluxcd.io/name"] != "" || labels["helm.toolkit.fluxcd.io/name"] != "":
			return "Flux"
		case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
			return "Argo CD"
		case annotations["meta.helm.sh/release-name"] != "":
			return "Helm"
		case labels["olm.owner"] != "":
			return "OLM"
		}
	}
	return ""
}

// guard refuses what the operator would silently not do, warns of an outage, and notes what is left as it is.
func (p *install) guard() {
	for _, other := range p.live.instances {
		if _, ours := other.manifest.GetAnnotations()[keptMark]; ours && other != p.found {
			other.add(p.findings, report.Note, "awx-unlisted", "", "k3deck installed it, and the inventory no longer names it, so it is left alone").
				Fix("a new name or namespace makes a new, empty instance")
		}
	}
	if p.found == nil {
		return
	}
	if len(p.declared.kept) > 0 {
		p.declared.add(p.findings, report.Note, "awx-kept", "", "the cluster's object names %s, and the inventory does not, so that is kept", strings.Join(p.declared.kept, ", ")).
			Fix("`k3deck awx pin --write` records it").Offer(k3s.DropUnlisted)
	}
	if p.frozen() && len(p.changed) > 0 && p.found.deployment("web") != nil {
		p.declared.add(p.findings, report.Error, "auto-upgrade-off", "auto_upgrade", "with auto_upgrade off, the operator would ignore this change").Fix("set spec.auto_upgrade: true for this run")
	}
	if p.found.database() != nil {
		p.guardVolume()
		p.warnOfOutage()
	}
}

func (p *install) frozen() bool {
	return p.declared.off("auto_upgrade") || p.found.off("auto_upgrade") && !p.declared.on("auto_upgrade")
}

// guardVolume refuses another class or size, for which the operator would make the StatefulSet anew, and keep the claim as it is.
func (p *install) guardVolume() {
	claim := p.databaseClaim()
	if claim == nil {
		return
	}
	if class, has := p.declared.text("postgres_storage_class"), classOf(claim); slices.Contains(p.changed, "postgres_storage_class") && class != "" && class != has {
		p.declared.add(p.findings, report.Error, "awx-storage", "postgres_storage_class", "the database is on a volume of the class %q, and the operator does not move it to %s", has, class).
			Fix("keep the class, or restore an AWXBackup into a new instance")
	}
	size, err := resource.ParseQuantity(kube.Text(p.declared.spec, "postgres_storage_requirements", "requests", "storage"))
	if has := claim.Spec.Resources.Requests[corev1.ResourceStorage]; err == nil && slices.Contains(p.changed, "postgres_storage_requirements") && size.Cmp(has) != 0 {
		p.declared.add(p.findings, report.Error, "awx-storage", "postgres_storage_requirements", "the database's claim has %s, and the operator does not make it %s", &has, &size).
			Fix("keep the size, or first resize the claim %s yourself", claim.Name)
	}
}

// versionLabel is on all that an operator renders, so a new release changes the database's StatefulSet too.
const versionLabel = "app.kubernetes.io/operator-version"

// outgoing is the version on the workloads, if this run brings an operator that will replace it.
func (p *install) outgoing() string {
	if p.found == nil || p.found.deployment("web") == nil || p.frozen() || p.found.operator.release() == p.release {
		return ""
	}
	if version := p.found.deployment("web").Labels[versionLabel]; version != p.release.version {
		return version
	}
	return ""
}

func (p *install) warnOfOutage() {
	causes := slices.DeleteFunc(slices.Clone(p.changed), func(key string) bool {
		return !strings.HasPrefix(key, "postgres_") && !strings.HasPrefix(key, "image_pull_") || strings.HasPrefix(key, "postgres_keepalives")
	})
	if p.outgoing() != "" {
		causes = append(causes, "the operator's version")
	}
	if len(causes) > 0 && !slices.ContainsFunc(*p.findings, func(f report.Finding) bool { return f.ID == "postgres-outage" }) {
		p.declared.add(p.findings, report.Warning, "postgres-outage", causes[0], "PostgreSQL's StatefulSet changes with %s, and %s", strings.Join(causes, " and "), outage).Fix(whenIdle)
	}
}
