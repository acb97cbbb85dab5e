package awx

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/report"
)

// Diagnose says what is wrong with each operator and instance, and what only looks so. w may be nil. It changes nothing.
func (c Cluster) Diagnose(ctx context.Context, live *Live, w *Wanted) (diagnosis report.AWXDiagnosis, err error) {
	offered, err := c.readOffer(ctx)
	if err != nil {
		return diagnosis, err
	}
	findings := slices.Clone(live.check.findings)
	for _, o := range live.setup.operators {
		if w != nil && o.namespace == w.namespace && w.release.project == ascender && o.release().project == ansible {
			findings.Add(report.Error, "wrong-operator", "", "the inventory names Ascender's operator, but the frozen ansible/awx-operator runs in %s", o.namespace).
				Fix("`%s` replaces it", c.Command("apply", "--"+Backup.ID))
		}
		pods := live.namespaces[o.namespace].podsOf(live.deployments[o].Spec.Selector)
		if what := live.pendingOperator(o.namespace); !checkPulls(pods, &findings) && what != "" {
			findings.Add(report.Error, "operator-down", "", "the operator in %s is not ready: %s", o.namespace, what).Fix("until it is, no change to an instance has any effect")
		}
	}
	for _, in := range live.instances {
		diagnosis.Instances = append(diagnosis.Instances, live.describe(in.object))
		d := doctor{Cluster: c, instance: in, live: live, findings: &findings}
		d.checkImages()
		d.checkHandEdits()
		d.checkWorkloads(offered)
		d.checkFailure(ctx)
		d.checkAccess(ctx, offered)
		if err := c.checkCertificate(ctx, in.object, &findings); err != nil {
			return diagnosis, err
		}
	}
	diagnosis.Findings = findings
	return diagnosis, nil
}

type doctor struct {
	Cluster
	*instance
	live     *Live
	findings *finding.List
}

func (d doctor) say(severity report.Severity, id, format string, args ...any) finding.Added {
	return d.add(d.findings, severity, id, "", format, args...)
}

func (d doctor) checkImages() {
	var environments, others []string
	var app *image
	for _, i := range d.live.check.images {
		if i.object != d.object {
			continue
		}
		if i.Role == roleApp {
			app = i
		}
		if i.Drift != "" {
			fix := "wait for the operator; if a workload was edited by hand, it is put back, so change the spec"
			if d.off("auto_upgrade") {
				fix = "auto_upgrade is off, so the operator changes nothing; turn it on"
			}
			i.add(d.findings, report.Warning, "drift", "should be %s, but %s", short(i.Image), i.Drift).Fix("%s", fix)
		}
		isEnvironment := i.Role == roleControlPlane || i.Role == roleInit || i.Role == roleJob
		// A default with another version than the application's has not followed image_version either.
		strayed := i.origin == byDefault && i.Pin == report.PinTag && app.origin == bySpec && app.Pin != report.PinFloating && app.declared.Tag != i.declared.Tag
		switch {
		case i.Image == "" || i.invalid || i.origin == byApp:
		case isEnvironment && (i.Pin == report.PinFloating || strayed):
			environments = with(environments, i.Image+" ("+i.Role+")")
		case i.Pin == report.PinFloating:
			others = with(others, i.Image)
		}
	}
	if len(environments) > 0 {
		cause := "the execution environment floats"
		if app.origin == bySpec {
			cause += " despite image_version, which sets only the application's image"
		}
		d.say(report.Warning, "ee-floating", "%s: %s", cause, strings.Join(environments, ", ")).
			Fix("set control_plane_ee_image, ee_images and the init_container_image pair, as `k3deck awx pin` does")
	}
	if len(others) > 0 {
		d.say(report.Warning, "floating", "a new pod may bring another image: %s", strings.Join(others, ", ")).Fix("`k3deck awx pin` pins what runs now")
	}
}

// checkHandEdits goes by the API server's record of who set which field.
func (d doctor) checkHandEdits() {
	var workloads []metav1.Object
	for _, part := range []string{"web", "task"} {
		if deployment := d.deployment(part); deployment != nil {
			workloads = append(workloads, deployment)
		}
	}
	if set := d.database(); set != nil {
		workloads = append(workloads, set)
	}
	if ingress := d.ingress(); ingress != nil {
		workloads = append(workloads, ingress)
	}
	for _, workload := range workloads {
		edit := first(workload.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			byHand := strings.HasPrefix(entry.Manager, "kubectl") && entry.Manager != "kubectl-rollout" || entry.Manager == "k9s"
			return byHand && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), "f:spec")
		})
		if edit.Manager != "" {
			d.say(report.Warning, "hand-edit", "%s was edited by hand (%s), and the operator reverts such edits whenever it runs", workload.GetName(), edit.Manager).
				Fix("make the change in the AWX object's spec")
		}
	}
}

// checkPulls reports each image that a node cannot pull, once.
func checkPulls(pods []*corev1.Pod, findings *finding.List) (failed bool) {
	var said []string
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			waiting := status.State.Waiting
			if waiting == nil || !slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason) {
				continue
			}
			reference := first(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return c.Name == status.Name }).Image
			if slices.Contains(said, reference) {
				continue
			}
			said = append(said, reference)
			cause := kube.PodTrouble(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}})
			findings.Add(report.Error, "image-pull", "", "%s/%s cannot pull %s: %s", pod.Namespace, pod.Name, short(reference), cause).Fix("%s", pullFix(reference, strings.ToLower(cause)))
		}
	}
	return len(said) > 0
}

func pullFix(reference, cause string) string {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(cause, word) })
	}
	switch ref, err := registry.Parse(reference); {
	case err != nil:
		return "correct the reference; a pair of fields is joined with a colon, so a digest goes in the version"
	case ref.Repository == deadProxy:
		return "use " + liveProxy
	case says("toomanyrequests", "too many requests"):
		return "the registry limits the node's pulls; log in by image_pull_secrets, or use a mirror"
	case says("unauthorized", "denied", "forbidden"):
		return "check the name, and give the login in image_pull_secrets or k3s_registries"
	case says("no match for platform"):
		return "pin an index that has the node's platform"
	case says("not found", "manifest unknown"):
		return "check the name and the tag; if a pin has vanished, `k3deck awx pin --update` replaces it"
	}
	return "check the node's way to the registry; `k3deck awx check` tells whether the image exists"
}

func (d doctor) checkWorkloads(offered offer) {
	var pods []*corev1.Pod
	var completed []string
	for n := range d.ns.pods {
		pod := &d.ns.pods[n]
		migrates := strings.HasPrefix(pod.Name, d.name+"-migration-")
		switch {
		case migrates && pod.Status.Phase == corev1.PodSucceeded:
			completed = append(completed, pod.Name)
		case migrates && pod.Status.Phase == corev1.PodFailed && d.deployment("task") != nil && d.pendingDeployment("task", nil) != "":
			d.say(report.Error, "migration-failed", "the migration %s failed: %s", pod.Name, kube.PodTrouble(pod)).Fix("read its log; the task pod waits for it")
		case !finished(pod) && (d.owns(pod) || pod.Labels[jobLabel] != ""):
			pods = append(pods, pod)
		}
	}
	if len(completed) > 0 {
		d.say(report.Note, "migration-completed", "Completed is normal for %s: a migration runs once, and the operator keeps its pod", strings.Join(completed, ", ")).
			Fix("leave it")
	}
	explained := checkPulls(pods, d.findings)
	for _, claim := range d.ns.claims {
		if claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		if cause, fix := offered.lackForProjects(d.object); cause != "" && claim.Name == d.name+"-projects-claim" {
			explained = true
			d.say(report.Error, "projects-pending", "web and task are Pending, as the claim %s has no volume: %s", claim.Name, cause).Fix("%s, and delete this empty claim", fix)
		}
		if cause, fix := offered.lackOfStorage(classOf(&claim), postgresClass); cause != "" && isDatabaseClaim(claim.Name, d.name) {
			explained = true
			d.say(report.Error, "postgres-pending", "PostgreSQL is Pending, as its claim %s has no volume: %s", claim.Name, cause).
				Fix("%s; a class in the spec counts only once the StatefulSet and this empty claim are deleted", fix)
		}
	}
	if what := d.pending(nil); what != "" && !explained {
		d.say(report.Warning, "not-ready", "it is waiting for %s", what).Fix("a first start takes ten minutes or more; if it stays so, read that pod's events and log")
	}
}

func (d doctor) checkFailure(ctx context.Context) {
	if !d.failing() {
		return
	}
	task, err := d.failedTask(ctx, d.live, d.namespace)
	switch {
	case err != nil:
		d.say(report.Error, "operator-failed", "the operator's last run failed, and its log cannot be read: %v", err).Fix("look for the lines with `fatal:` in the manager's log")
	case task.censored:
		d.say(report.Error, "operator-failed", "%s", task).Fix("set no_log: false in the spec for one run; the log then holds secrets")
	default:
		d.say(report.Error, "operator-failed", "%s", task).Fix("mend that cause; the operator tries again by itself, and a slow first pull passes")
	}
}

// checkAccess asks AWX as a browser would, by its name and by the bare address.
func (d doctor) checkAccess(ctx context.Context, offered offer) {
	scheme, host, _ := d.address()
	if kind := strings.ToLower(d.text("ingress_type")); kind == "" || kind == "none" {
		published := slices.Contains([]string{"nodeport", "loadbalancer"}, strings.ToLower(d.text("service_type")))
		if host != "" {
			d.say(report.Error, "no-ingress", "there is no ingress for %s, because ingress_type is none, which is the default", host).Fix("set ingress_type: ingress")
		} else if !published {
			d.say(report.Warning, "no-ingress", "there is no ingress, because ingress_type is none, which is the default; nothing outside the cluster reaches it").
				Fix("set hostname in the inventory, or ingress_type: ingress and ingress_hosts in the spec")
		}
	}
	if web := d.deployment("web"); web == nil || web.Status.ReadyReplicas == 0 {
		return
	}
	if _, err := d.pingService(ctx, d.instance); errors.Is(err, errNoProxy) {
		d.say(report.Note, "ping", "%v", err)
	} else if err != nil {
		d.say(report.Warning, "ping", "its Service does not answer the ping: %v", err).Fix("wait for a migration to end, or read the web pod's log")
		return
	}
	if scheme == "" {
		return
	}
	address, err := d.ingressAddress(ctx, d.instance)
	if err == nil {
		err = d.pingIngress(ctx, d.instance, address, true)
	}
	if err != nil {
		cause, fix, _ := offered.lackOfIngress(d.text("ingress_class_name"))
		_, answered := errors.AsType[*pingError](err)
		// From this machine, the fault may be on the way there.
		d.say(finding.ErrorIf(answered && d.Relay != nil || cause != ""), "ingress", "AWX runs, but the ping through its ingress fails %s", strings.TrimSuffix(err.Error()+"; "+cause, "; ")).
			Fix("%s", cmp.Or(fix, "check the ingress controller, and the way to its address"))
		return
	}
	if bare, ok := errors.AsType[*pingError](d.pingIngress(ctx, d.instance, address, false)); ok && bare.status == http.StatusNotFound {
		d.say(report.Note, "bare-address", "%s://%s/ answers 404, which is normal: the ingress serves AWX only under the name %s", scheme, address, host).
			Fix("open %s, with that name pointing at %s in DNS or /etc/hosts", d.url(), address)
	}
}
