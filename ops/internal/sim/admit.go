package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// admit fills in the defaults that the controllers rely on, and makes a sample of the real checks.
func (c *cluster) admit(in *apiCall, o, old object) error {
	k := in.kind
	var problem *field.Error
	switch o := o.(type) {
	case *corev1.Namespace:
		o.Status.Phase = corev1.NamespaceActive
	case *corev1.Secret:
		admitSecret(o)
	case *corev1.Service:
		c.admitService(o, old)
	case *corev1.Pod:
		problem = checkContainers(o.Spec)
	case *appsv1.Deployment:
		problem = cmp.Or(admitReplicas(&o.Spec.Replicas), checkTemplate(o.Spec.Selector, o.Spec.Template), checkFixed(o, old, "selector"))
	case *appsv1.StatefulSet:
		problem = cmp.Or(admitReplicas(&o.Spec.Replicas), checkTemplate(o.Spec.Selector, o.Spec.Template), checkFixed(o, old, "selector"), checkFixed(o, old, "volumeClaimTemplates"))
	case *appsv1.DaemonSet:
		problem = cmp.Or(checkTemplate(o.Spec.Selector, o.Spec.Template), checkFixed(o, old, "selector"))
	case *batchv1.Job:
		problem = cmp.Or(checkContainers(o.Spec.Template.Spec), checkFixed(o, old, "template"))
	case *unstructured.Unstructured:
		if k.GroupResource == definitionsResource {
			problem = checkDefinition(o)
		} else {
			problem = c.admitCustom(in, o)
		}
	}
	// The names of roles may hold colons and capitals.
	if faults := validation.IsDNS1123Subdomain(o.GetName()); len(faults) > 0 && (o.GetName() == "" || !strings.HasPrefix(k.Group, "rbac.")) {
		problem = field.Invalid(field.NewPath("metadata", "name"), o.GetName(), faults[0])
	}
	if problem != nil {
		return apierrors.NewInvalid(k.in("").GroupKind(), o.GetName(), field.ErrorList{problem})
	}
	return nil
}

func admitSecret(secret *corev1.Secret) {
	for key, text := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(text)
	}
	secret.StringData, secret.Type = nil, cmp.Or(secret.Type, corev1.SecretTypeOpaque)
}

func (c *cluster) admitService(service *corev1.Service, old object) {
	if old, ok := old.(*corev1.Service); ok {
		service.Spec.ClusterIP = cmp.Or(service.Spec.ClusterIP, old.Spec.ClusterIP)
	}
	if service.Spec.Type = cmp.Or(service.Spec.Type, corev1.ServiceTypeClusterIP); service.Spec.Type != corev1.ServiceTypeExternalName {
		service.Spec.ClusterIP = cmp.Or(service.Spec.ClusterIP, c.address("10.43"))
	}
}

// address is a fresh one in a /16.
func (s *store) address(prefix string) string {
	return fmt.Sprintf("%s.%d.%d", prefix, s.version/250%256, s.version%250+2)
}

func admitReplicas(replicas **int32) *field.Error {
	if *replicas = cmp.Or(*replicas, new(int32(1))); **replicas < 0 {
		return field.Invalid(field.NewPath("spec", "replicas"), **replicas, "must be greater than or equal to 0")
	}
	return nil
}

func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

func checkTemplate(selector *metav1.LabelSelector, template corev1.PodTemplateSpec) *field.Error {
	if !selects(selector, template.Labels) {
		return field.Invalid(field.NewPath("spec", "template", "metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
	return checkContainers(template.Spec)
}

func checkContainers(spec corev1.PodSpec) *field.Error {
	if len(spec.Containers) == 0 {
		return field.Required(field.NewPath("containers"), "")
	}
	for i, container := range spec.Containers {
		if container.Image == "" {
			return field.Required(field.NewPath("containers").Index(i).Child("image"), "")
		}
	}
	return nil
}

func checkFixed(o, old object, name string) *field.Error {
	if old == nil {
		return nil
	}
	was, _, _ := unstructured.NestedFieldNoCopy(fieldsOf(old), "spec", name)
	is, _, _ := unstructured.NestedFieldNoCopy(fieldsOf(o), "spec", name)
	if !equality.Semantic.DeepEqual(was, is) {
		return field.Invalid(field.NewPath("spec", name), field.OmitValueType{}, "field is immutable")
	}
	return nil
}

func checkDefinition(definition *unstructured.Unstructured) *field.Error {
	switch k := definedKind(definition); {
	case k.Group == "" || k.String() != definition.GetName():
		return field.Invalid(field.NewPath("metadata", "name"), definition.GetName(), `must be spec.names.plural+"."+spec.group`)
	case k.name == "":
		return field.Required(field.NewPath("spec", "names", "kind"), "")
	case len(k.versions) == 0:
		return field.Required(field.NewPath("spec", "versions"), "one must be served")
	}
	for i, stored := range storedVersions(definition) {
		if !slices.ContainsFunc(mapsAt(definition.Object, "spec", "versions"), func(version map[string]any) bool { return version["name"] == stored }) {
			return field.Invalid(field.NewPath("status", "storedVersions").Index(i), stored, "must appear in spec.versions")
		}
	}
	return nil
}
