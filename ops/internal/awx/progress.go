package awx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
)

// Each function here says what is still awaited, or returns "". The operator's conditions do not tell
// which edit they are about, so the proof is in the workloads.

// expected has the image that each role should have. A role that it lacks may have any.
type expected map[string]string

func (in *instance) pending(images expected) string {
	return cmp.Or(in.pendingDatabase(images), in.pendingDeployment("web", images), in.pendingDeployment("task", images))
}

func (in *instance) carries(template *corev1.PodTemplateSpec, images expected) bool {
	all := true
	in.eachImage(template.Labels, &template.Spec, func(role string, container corev1.Container) {
		all = all && (images[role] == "" || sameImage(images[role], container.Image))
	})
	return all
}

func (in *instance) pendingDatabase(images expected) string {
	set := in.database()
	switch {
	case !in.runs(rolePostgres):
		return ""
	case set == nil && in.externalDatabase == nil && in.deployment("web") != nil: // external, by a Secret that this user may not read
		return ""
	case set == nil:
		return "the operator to make PostgreSQL"
	case !in.carries(&set.Spec.Template, images):
		return "the operator to give PostgreSQL its image"
	}
	pods := in.ns.podsOf(set.Spec.Selector)
	stale := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !in.carries(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, images)
	})
	if stale || set.Status.ObservedGeneration < set.Generation || set.Status.ReadyReplicas < 1 {
		return "PostgreSQL" + troubleOf(pods)
	}
	return ""
}

func (in *instance) pendingDeployment(part string, images expected) string {
	deployment := in.deployment(part)
	switch {
	case deployment == nil:
		return "the operator to make the " + part + " Deployment"
	case !in.carries(&deployment.Spec.Template, images):
		return "the operator to give the " + part + " Deployment its images"
	case replicas(deployment) == 0 && !in.turnedOff(part): // as it is while PostgreSQL changes
		return "the operator to scale " + deployment.Name + " up"
	}
	return in.ns.pendingRollout(deployment)
}

// turnedOff reports a spec that asks for no pod of "web" or "task", or leaves their number to others.
func (o *object) turnedOff(part string) bool {
	count := o.spec[part+"_replicas"]
	if count == nil {
		count = o.spec["replicas"]
	}
	return fmt.Sprint(count) == "0" || o.off(part+"_manage_replicas")
}

func replicas(deployment *appsv1.Deployment) int32 {
	return *cmp.Or(deployment.Spec.Replicas, new(int32(1)))
}

func (n *namespace) pendingRollout(deployment *appsv1.Deployment) string {
	if kube.RolledOut(deployment) {
		return ""
	}
	return deployment.Name + troubleOf(n.podsOf(deployment.Spec.Selector))
}

// troubleOf says in brackets why the newest pod that is not ready is not.
func troubleOf(pods []*corev1.Pod) string {
	if trouble := kube.NewestTrouble(pods); trouble != "" {
		return " (" + trouble + ")"
	}
	return ""
}

// pendingMigration allows for an operator that finds nothing to migrate, and makes no Job.
func (in *instance) pendingMigration(images expected, runEnded bool) string {
	web := in.deployment("web")
	if web == nil || !in.carries(&web.Spec.Template, images) {
		return in.pendingDeployment("web", images)
	}
	for _, job := range in.ns.jobs {
		if !strings.HasPrefix(job.Name, in.name+"-migration-") || !in.carries(&job.Spec.Template, expected{roleApp: images[roleApp]}) {
			continue
		}
		if job.Status.Succeeded > 0 {
			return ""
		}
		selector := cmp.Or(job.Spec.Selector, &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: job.Name}})
		if trouble := troubleOf(in.ns.podsOf(selector)); !strings.Contains(trouble, "running, but not ready") {
			return job.Name + trouble
		}
		return job.Name
	}
	// A run may end while an old web pod still answers, and leave the migration to the next. The task pod waits for that.
	if runEnded && in.pendingDeployment("task", images) == "" {
		return ""
	}
	// The operator migrates once a web pod runs.
	trouble := troubleOf(in.ns.podsOf(web.Spec.Selector))
	if task := in.deployment("task"); trouble == "" && runEnded && task != nil {
		trouble = troubleOf(in.ns.podsOf(task.Spec.Selector))
	}
	return "the operator to start the migration" + trouble
}

func (in *instance) pendingEnvironments(wanted []environment) string {
	if in.registered != nil && slices.ContainsFunc(wanted, func(e environment) bool { return !slices.Contains(in.registered, e) }) {
		return "the operator to register the job images"
	}
	return ""
}

func (l *Live) pendingOperator(namespace string) string {
	o := l.operatorIn(namespace)
	if o == nil {
		return "the operator's Deployment"
	}
	if replicas(l.deployments[o]) == 0 {
		return l.deployments[o].Name + " (scaled to 0)"
	}
	return l.namespaces[namespace].pendingRollout(l.deployments[o])
}
