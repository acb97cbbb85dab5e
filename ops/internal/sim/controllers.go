package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// reconcile does the work of the controllers, the scheduler and the kubelets, until none writes any more.
func (c *cluster) reconcile() {
	if c.reconciling { // at speed 0, what they put off happens within this call
		return
	}
	c.reconciling = true
	for version := -1; version != c.version; {
		version = c.version
		c.establishDefinitions()
		for _, w := range c.workloads {
			c.runWorkload(w)
		}
		each(c, deploymentsResource, c.runDeployment)
		each(c, statefulSetsResource, c.runStatefulSet)
		each(c, daemonSetsResource, c.runDaemonSet)
		each(c, jobsResource, c.runJob)
		each(c, claimsResource, c.bindClaim)
		each(c, podsResource, c.schedule)
		each(c, podsResource, c.runPod)
		each(c, podsResource, c.runOperator)
		c.runFlux()
		each(c, ingressesResource, c.publishIngress)
		each(c, budgetsResource, c.reportBudget)
		each(c, servicesResource, c.balanceOnNode)
		c.runCilium()
	}
	maps.DeleteFunc(c.runs, func(key string, _ *podRun) bool { return c.objects[podsResource][key] == nil })
	c.reconciling = false
}

func each[T object](c *cluster, resource schema.GroupResource, run func(T)) {
	for _, o := range all[T](&c.store, resource) {
		run(o)
	}
}

func hashOf(template corev1.PodTemplateSpec) string {
	return checksum(string(must(json.Marshal(template))))[:10]
}

func withLabel(labels map[string]string, key, value string) map[string]string {
	extended := map[string]string{}
	maps.Copy(extended, labels)
	extended[key] = value
	return extended
}

func podFrom(template corev1.PodTemplateSpec, owner object, name, label, value string) *corev1.Pod {
	return &corev1.Pod{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name, OwnerReferences: controlledBy(owner),
		Labels: withLabel(template.Labels, label, value), Annotations: template.Annotations,
	}}
}

func (c *cluster) podsOwnedBy(owner object) []*corev1.Pod {
	return ownedBy[*corev1.Pod](&c.store, podsResource, owner)
}

// scaled reads a number or a percentage.
func scaled(value *intstr.IntOrString, otherwise string, total int, roundUp bool) int {
	number, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(value, new(intstr.Parse(otherwise))), total, roundUp)
	return number
}

func truth(is bool) corev1.ConditionStatus {
	if is {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func unreadyFirst(pods []*corev1.Pod) []*corev1.Pod {
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return countReady(a) - countReady(b) })
	return pods
}

func (c *cluster) runDeployment(d *appsv1.Deployment) {
	hash, want := hashOf(d.Spec.Template), int(*d.Spec.Replicas)
	current, fresh, stale := c.replicaSets(d, hash)
	rolling := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	surge, unavailable := scaled(rolling.MaxSurge, "25%", want, true), scaled(rolling.MaxUnavailable, "25%", want, false)
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		surge, unavailable = 0, want
	} else if surge == 0 {
		unavailable = max(1, unavailable)
	}
	spare := len(stale) + countReady(fresh...) - (want - unavailable)
	switch {
	case len(fresh) > want:
		c.remove(podsResource, unreadyFirst(fresh)[0])
	case len(stale) > 0 && spare > 0:
		c.remove(podsResource, unreadyFirst(stale)[0])
	default:
		for range min(want, want+surge-len(stale)) - len(fresh) {
			c.put(podsResource, podFrom(d.Spec.Template, current, current.Name+"-"+c.suffix(), appsv1.DefaultDeploymentUniqueLabelKey, hash))
		}
	}
	ready, progress := countReady(fresh...)+countReady(stale...), "ReplicaSetUpdated"
	if len(stale) == 0 && ready == want {
		progress = "NewReplicaSetAvailable"
	}
	status := appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: int32(len(fresh) + len(stale)), UpdatedReplicas: int32(len(fresh)),
		ReadyReplicas: int32(ready), AvailableReplicas: int32(ready), UnavailableReplicas: int32(len(fresh) + len(stale) - ready),
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: truth(ready >= want-unavailable)},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: progress},
		},
	}
	if !reflect.DeepEqual(status, d.Status) {
		edit(&c.store, deploymentsResource, d, func(d *appsv1.Deployment) { d.Status = status })
	}
}

// replicaSets keeps one set a template. They only own and count: the Deployment makes their pods.
func (c *cluster) replicaSets(d *appsv1.Deployment, hash string) (current *appsv1.ReplicaSet, fresh, stale []*corev1.Pod) {
	name := d.Name + "-" + hash
	if old := c.get(replicaSetsResource, d.Namespace, name); old == nil || !owns(d, old) {
		c.put(replicaSetsResource, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name, OwnerReferences: controlledBy(d),
				Labels: withLabel(d.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)},
			Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
		})
	}
	for _, set := range ownedBy[*appsv1.ReplicaSet](&c.store, replicaSetsResource, d) {
		pods := c.podsOwnedBy(set)
		if set.Name == name {
			current, fresh = set, pods
		} else {
			stale = append(stale, pods...)
		}
		count, ready := int32(len(pods)), int32(countReady(pods...))
		status := appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: count, FullyLabeledReplicas: count, ReadyReplicas: ready, AvailableReplicas: ready}
		if !reflect.DeepEqual(status, set.Status) {
			edit(&c.store, replicaSetsResource, set, func(set *appsv1.ReplicaSet) { set.Spec.Replicas, set.Status = &count, status })
		}
	}
	return current, fresh, stale
}

// runStatefulSet waits for each pod in turn. So, as on a real cluster, one that never gets ready holds up even its own replacement.
func (c *cluster) runStatefulSet(set *appsv1.StatefulSet) {
	revision, pods := set.Name+"-"+hashOf(set.Spec.Template), c.podsOwnedBy(set)
	var wanted []string
	for ordinal := range *set.Spec.Replicas {
		wanted = append(wanted, fmt.Sprintf("%s-%d", set.Name, ordinal))
	}
	for _, name := range wanted {
		pod, exists := c.get(podsResource, set.Namespace, name).(*corev1.Pod)
		if !exists {
			pod = c.addStatefulPod(set, name, revision)
		}
		if !isReady(pod) && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			break
		}
	}
	var stale []*corev1.Pod
	for _, pod := range pods {
		if !slices.Contains(wanted, pod.Name) {
			c.remove(podsResource, pod)
		} else if pod.Labels[appsv1.ControllerRevisionHashLabelKey] != revision {
			stale = append(stale, pod)
		}
	}
	if len(stale) > 0 && countReady(pods...) == len(wanted) && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		c.remove(podsResource, stale[len(stale)-1])
	}
	edit(&c.store, statefulSetsResource, set, func(set *appsv1.StatefulSet) {
		status, ready := &set.Status, int32(countReady(pods...))
		status.ObservedGeneration, status.Replicas, status.ReadyReplicas, status.AvailableReplicas = set.Generation, int32(len(pods)), ready, ready
		status.UpdateRevision, status.UpdatedReplicas, status.CurrentReplicas = revision, int32(len(pods)-len(stale)), int32(len(stale))
		if len(stale) == 0 {
			status.CurrentRevision, status.CurrentReplicas = revision, status.Replicas
		}
	})
}

func (c *cluster) addStatefulPod(set *appsv1.StatefulSet, name, revision string) *corev1.Pod {
	pod := podFrom(set.Spec.Template, set, name, appsv1.ControllerRevisionHashLabelKey, revision)
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name = set.Namespace, template.Name+"-"+name
		for key, value := range set.Spec.Selector.MatchLabels {
			metav1.SetMetaDataLabel(&claim.ObjectMeta, key, value)
		}
		if c.get(claimsResource, claim.Namespace, claim.Name) == nil {
			c.put(claimsResource, claim)
		}
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: source})
	}
	c.put(podsResource, pod)
	return pod
}

// runJob runs one pod, once.
func (c *cluster) runJob(job *batchv1.Job) {
	if len(job.Status.Conditions) > 0 {
		return
	}
	pods := c.podsOwnedBy(job)
	if len(pods) == 0 {
		pod := podFrom(job.Spec.Template, job, job.Name+"-"+c.suffix(), batchv1.JobNameLabel, job.Name)
		pod.Labels["job-name"], pod.Spec.RestartPolicy = job.Name, corev1.RestartPolicyNever
		c.put(podsResource, pod)
		return
	}
	edit(&c.store, jobsResource, job, func(job *batchv1.Job) {
		job.Status = batchv1.JobStatus{StartTime: &job.CreationTimestamp}
		switch status := &job.Status; pods[0].Status.Phase {
		case corev1.PodSucceeded:
			status.Succeeded, status.CompletionTime = 1, new(metav1.Now())
			status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		case corev1.PodFailed:
			status.Failed = 1
			status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue,
				Reason: batchv1.JobReasonBackoffLimitExceeded, Message: "Job has reached the specified backoff limit"}}
		default:
			status.Active = 1
		}
	})
}

// balanceOnNode is k3s's own load balancer.
func (c *cluster) balanceOnNode(service *corev1.Service) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		c.setIngress(service, "")
	} else if i := slices.IndexFunc(c.nodes(), nodeIsReady); c.network && i >= 0 && c.kinds[poolsResource].name == "" {
		c.setIngress(service, addressOf(c.nodes()[i]))
	}
}

func ingressOf(service *corev1.Service) string {
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		return ""
	}
	return service.Status.LoadBalancer.Ingress[0].IP
}

func (c *cluster) setIngress(service *corev1.Service, address string) {
	if ingressOf(service) == address {
		return
	}
	edit(&c.store, servicesResource, service, func(service *corev1.Service) {
		if service.Status.LoadBalancer.Ingress = nil; address != "" {
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
		}
	})
}

func tagOf(image string) string {
	image, _, _ = strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	_, tag, _ := strings.Cut(image, ":")
	return tag
}
