package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

const (
	awxGroup      = "awx.ansible.com"
	instanceLabel = "app.kubernetes.io/part-of"

	operatorLag      = 8 * time.Second
	operatorPatience = 300 * time.Second
	operatorRetry    = 10 * time.Second
	migrationTime    = 20 * time.Second
)

// awxState is what a cluster knows of its AWX operators and their databases.
type awxState struct {
	// leaders is the operator at work in each namespace.
	leaders map[string]*operator
	// migrated holds what schemaOf returns, for each migration that has ended.
	migrated       map[string]bool
	migrationsHeld bool
	// failingTasks is a message by the task's name.
	failingTasks map[string]string
}

// operator is the process in an operator's pod.
type operator struct {
	awxstandin.Operator
	pod *corev1.Pod
	// seen is the version of the last write in its namespace that it has looked at.
	seen int
	wake time.Time
}

// FailOperatorTask makes the AWX operator's task of that name fail with a message. An empty one mends it for the next retry.
func (h *Host) FailOperatorTask(task, message string) {
	h.locked(func() { h.k3s.cluster.failingTasks[task] = message })
}

// HoldMigrations keeps AWX's migration Jobs running, or lets them end.
func (h *Host) HoldMigrations(held bool) {
	h.locked(func() {
		h.k3s.cluster.migrationsHeld = held
		h.k3s.cluster.reconcile()
	})
}

func plays(container corev1.Container, part string) bool {
	return len(container.Args) > 0 && container.Args[0] == part
}

// playing returns the container that plays a part of the stand-in, or nil.
func playing(containers []corev1.Container, part string) *corev1.Container {
	if i := slices.IndexFunc(containers, func(container corev1.Container) bool { return plays(container, part) }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// belongsToAWX goes by the labels of the operator and of what it makes.
func belongsToAWX(o object) bool {
	labels := o.GetLabels()
	return labels["app.kubernetes.io/managed-by"] == "awx-operator" || labels["control-plane"] == "controller-manager" || labels["ansible-awx"] != ""
}

// versionOf is what `awx-manage --version` prints. An image that does not say is taken for a build of 24.6.1.
func (c *cluster) versionOf(pod *corev1.Pod, container *corev1.Container) string {
	return cmp.Or(c.runOf(pod).images[container.Name].getenv(awxstandin.VersionVariable), "24.6.1")
}

func (c *cluster) schemaOf(pod *corev1.Pod, container *corev1.Container) string {
	return pod.Namespace + "/" + pod.Labels[instanceLabel] + "/" + c.versionOf(pod, container)
}

// databaseIsUp takes an external database to be up.
func (c *cluster) databaseIsUp(pod *corev1.Pod) bool {
	set, managed := c.get(statefulSetsResource, pod.Namespace, pod.Labels[instanceLabel]+"-postgres-15").(*appsv1.StatefulSet)
	return !managed || set.Status.ReadyReplicas > 0
}

// isBusy reports a container that would exit, but has more to do or to wait for.
func (c *cluster) isBusy(pod *corev1.Pod, container corev1.Container, run *podRun) bool {
	switch {
	case plays(container, awxstandin.PartAwaitMigration):
		return !c.migrated[c.schemaOf(pod, &container)]
	case !plays(container, awxstandin.PartMigrate):
		return false
	case !run.migrating:
		run.migrating = true
		c.fleet.later(migrationTime, func() {
			run.migrated = true
			c.reconcile()
		})
	}
	if !run.migrated || c.migrationsHeld {
		return true
	}
	c.migrated[c.schemaOf(pod, &container)] = true
	return false
}

// runOperator lets a ready operator work, if it leads and something has happened in its namespace.
func (c *cluster) runOperator(pod *corev1.Pod) {
	manager, run := playing(pod.Spec.Containers, awxstandin.PartOperator), c.runOf(pod)
	if manager == nil || run == nil || !isReady(pod) {
		return
	}
	o := c.leaders[pod.Namespace]
	if o == nil || o.pod.UID != pod.UID && !c.stillReady(o.pod) {
		o = c.startOperator(pod, manager, run)
		c.leaders[pod.Namespace] = o
	}
	if o.pod.UID != pod.UID || o.seen == c.touched[pod.Namespace] {
		return
	}
	// At speed 0 nothing lags, but a wait that is in vain must still take time, or its retries would never end.
	speed := cmp.Or(c.fleet.speed, 1)
	o.Lag, o.Patience, o.Retry = 0, time.Duration(float64(operatorPatience)/speed), time.Duration(float64(operatorRetry)/speed)
	if c.fleet.speed > 0 {
		o.Lag = time.Duration(float64(operatorLag) / speed)
	}
	o.seen = c.touched[pod.Namespace]
	wake, _ := o.Step(time.Now()) // an error means that its kinds are gone, and it tries again
	if !wake.IsZero() && !wake.Equal(o.wake) {
		c.fleet.afterReal(time.Until(wake), func() {
			if o.wake.Equal(wake) {
				o.seen, o.wake = 0, time.Time{}
				c.reconcile()
			}
		})
	}
	o.wake = wake
}

func (c *cluster) stillReady(pod *corev1.Pod) bool {
	now, exists := c.get(podsResource, pod.Namespace, pod.Name).(*corev1.Pod)
	return exists && now.UID == pod.UID && isReady(now)
}

func (c *cluster) startOperator(pod *corev1.Pod, manager *corev1.Container, run *podRun) *operator {
	return &operator{pod: pod, Operator: awxstandin.Operator{
		API: insider{c, pod.Namespace, awxstandin.FieldManager}, Log: &run.output,
		Getenv: func(name string) string {
			if i := slices.IndexFunc(manager.Env, func(variable corev1.EnvVar) bool { return variable.Name == name }); i >= 0 {
				return manager.Env[i].Value
			}
			return run.images[manager.Name].getenv(name)
		},
		Version: func(shown *unstructured.Unstructured) (string, error) {
			pod := c.get(podsResource, shown.GetNamespace(), shown.GetName()).(*corev1.Pod)
			if web := playing(pod.Spec.Containers, awxstandin.PartWeb); web != nil && c.runOf(pod) != nil {
				return c.versionOf(pod, web), nil
			}
			return "", errors.New("container not found")
		},
		Fault: func(task string) error {
			if message := c.failingTasks[task]; message != "" {
				return errors.New(message)
			}
			return nil
		},
	}}
}
