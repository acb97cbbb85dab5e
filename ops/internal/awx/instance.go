package awx

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	partOfLabel    = "app.kubernetes.io/part-of"
	componentLabel = "app.kubernetes.io/component"
	// jobLabel is on the pod of each of AWX's jobs.
	jobLabel = "ansible-awx-job-id"
)

// instance is an AWX object in a cluster, with what the operator has made of it.
type instance struct {
	*object
	manifest *unstructured.Unstructured
	ns       *namespace
	// registered is the job images that the operator gave to AWX. It is nil if they were not seen.
	registered []environment
}

var registeredEnvironment = regexp.MustCompile(`'name':\s*'(.*?)'\s*,\s*'image':\s*'([^']*)'`)

// readSecrets reads the two that bear on images. A user who may not read Secrets does without.
func (in *instance) readSecrets(ctx context.Context, client *kube.Client, masker *secret.Masker) error {
	masker.Add(secretsIn(in.spec)...)
	read := func(name string, take func(data map[string][]byte)) func() error {
		return func() error {
			found, err := kube.Get(ctx, client.Typed().CoreV1().Secrets(in.namespace).Get, name)
			if found != nil {
				masker.Add(string(found.Data["password"]))
				take(found.Data)
			} else if kube.Forbidden(err) {
				return nil
			}
			return err
		}
	}
	database := cmp.Or(in.status("postgresConfigurationSecret"), in.text("postgres_configuration_secret"), in.name+"-postgres-configuration")
	return kube.Together(
		read(database, func(data map[string][]byte) { in.externalDatabase = new(string(data["type"]) != "managed") }),
		read(in.passwordSecret(), func(map[string][]byte) {}), // the operator's log may quote it
		read(in.name+"-app-credentials", func(data map[string][]byte) {
			in.registered = []environment{}
			for _, match := range registeredEnvironment.FindAllSubmatch(data["execution_environments.py"], -1) {
				in.registered = append(in.registered, environment{string(match[1]), string(match[2])})
			}
		}))
}

func (in *instance) status(key string) string { return kube.Text(in.manifest.Object, "status", key) }

// passwordSecret is the one that the operator took, which is not the spec's if that was missing.
func (in *instance) passwordSecret() string {
	return cmp.Or(in.status("adminPasswordSecret"), in.object.passwordSecret())
}

func (o *object) passwordSecret() string {
	return cmp.Or(o.text("admin_password_secret"), o.name+"-admin-password")
}

// condition gives the reason of one that is true.
func (in *instance) condition(kind string) (reason string, holds bool) {
	found := first(kube.Tables(in.manifest.Object, "status", "conditions"), func(c map[string]any) bool { return c["type"] == kind && c["status"] == "True" })
	return kube.Text(found, "reason"), found != nil
}

// failing holds from a run that failed until one succeeds. The operator tries again by itself.
func (in *instance) failing() bool {
	_, failed := in.condition("Failure")
	return failed
}

// reconciled says that the operator's last run succeeded. Just after an edit, that is the run before it.
func (in *instance) reconciled() bool {
	reason, _ := in.condition("Running")
	_, succeeded := in.condition("Successful")
	return succeeded && reason != "Running" && !in.failing()
}

func (in *instance) owns(object metav1.Object) bool {
	return object.GetLabels()[partOfLabel] == in.name
}

// deployment is that of "web" or "task", or nil.
func (in *instance) deployment(part string) *appsv1.Deployment {
	if i := slices.IndexFunc(in.ns.deployments, func(d appsv1.Deployment) bool { return d.Name == in.name+"-"+part }); i >= 0 {
		return &in.ns.deployments[i]
	}
	return nil
}

// database is the newest StatefulSet, as an upgrade by the operator may have left an older one. It may be nil.
func (in *instance) database() (newest *appsv1.StatefulSet) {
	for i, set := range in.ns.sets {
		if major, ours := strings.CutPrefix(set.Name, in.name+"-postgres-"); ours && len(major) == 2 && (newest == nil || set.Name > newest.Name) {
			newest = &in.ns.sets[i]
		}
	}
	return newest
}

func (in *instance) ingress() *networkingv1.Ingress {
	if i := slices.IndexFunc(in.ns.ingresses, func(i networkingv1.Ingress) bool { return i.Name == in.name+"-ingress" }); i >= 0 {
		return &in.ns.ingresses[i]
	}
	return nil
}

// roleOf tells a container's role by its name. It is empty for one that is not the operator's, such as a mesh's sidecar.
func (in *instance) roleOf(container string, inDatabase bool) string {
	switch {
	case inDatabase && (container == "postgres" || container == "init"):
		return rolePostgres
	case strings.HasPrefix(container, in.name+"-metrics-utility"):
		return roleMetrics
	}
	return map[string]string{
		in.name + "-web": roleApp, in.name + "-task": roleApp, in.name + "-rsyslog": roleApp, "init-database": roleApp, "migration-job": roleApp,
		"redis": roleRedis, "valkey": roleRedis, in.name + "-ee": roleControlPlane,
		"init-receptor": roleInit, "init-bundle-ca-trust": roleInit, "init": roleInit, "init-projects": roleInitProjects,
	}[container]
}

// eachImage visits the containers of a pod or a template that have a role.
func (in *instance) eachImage(labels map[string]string, pod *corev1.PodSpec, visit func(role string, container corev1.Container)) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if role := in.roleOf(container.Name, labels[componentLabel] == "database"); role != "" {
			visit(role, container)
		}
	}
}

// renderedImages goes by role. A migration Job that has finished is history, and is left out.
func (in *instance) renderedImages() map[string][]string {
	var templates []*corev1.PodTemplateSpec
	for _, part := range []string{"web", "task"} {
		if deployment := in.deployment(part); deployment != nil {
			templates = append(templates, &deployment.Spec.Template)
		}
	}
	if set := in.database(); set != nil {
		templates = append(templates, &set.Spec.Template)
	}
	for i := range in.ns.cronJobs {
		if strings.HasPrefix(in.ns.cronJobs[i].Name, in.name+"-metrics-utility") {
			templates = append(templates, &in.ns.cronJobs[i].Spec.JobTemplate.Spec.Template)
		}
	}
	rendered := map[string][]string{}
	for _, template := range templates {
		in.eachImage(template.Labels, &template.Spec, func(role string, container corev1.Container) { rendered[role] = with(rendered[role], container.Image) })
	}
	return rendered
}

// with adds to a set.
func with(set []string, item string) []string {
	if item == "" || slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// address is where the spec publishes AWX, with no scheme if it does not.
func (o *object) address() (scheme, host, path string) {
	host, tlsSecret := o.text("hostname"), o.text("ingress_tls_secret")
	if hosts := kube.Tables(o.spec, "ingress_hosts"); len(hosts) > 0 {
		host, tlsSecret = kube.Text(hosts[0], "hostname"), kube.Text(hosts[0], "tls_secret")
	}
	path = strings.TrimSuffix(o.text("ingress_path"), "/") + "/"
	switch {
	case !o.hasIngress():
		return "", host, path
	case tlsSecret != "":
		return "https", host, path
	}
	return "http", host, path
}

func (o *object) hasIngress() bool { return strings.EqualFold(o.text("ingress_type"), "ingress") }

func (o *object) url() string {
	if scheme, host, path := o.address(); scheme != "" && host != "" {
		return scheme + "://" + host + path
	}
	return ""
}

// describe takes a declared object, or one of the cluster's. l may be nil.
func (l *Live) describe(o *object) report.AWXInstance {
	in := l.find(o)
	if in == nil {
		shown := report.AWXInstance{Name: o.id(), Operator: o.operator.release().String(), URL: o.url()}
		if l != nil {
			shown.State = "not installed"
		}
		return shown
	}
	shown := report.AWXInstance{Name: o.id(), Operator: in.operator.release().String(), State: "ready", Version: in.status("version"), URL: cmp.Or(in.url(), in.status("URL"))}
	if in.failing() {
		shown.State = "failing"
	} else if in.pending(nil) != "" {
		shown.State = "working"
	}
	return shown
}
