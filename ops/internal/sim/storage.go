package sim

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	defaultStorageAnnotation = "storageclass.kubernetes.io/is-default-class"
	packagedAnnotation       = "objectset.rio.cattle.io/owner-name"
	localPathProvisioner     = "rancher.io/local-path"
)

// deployPackaged makes the classes that come with k3s, or removes those that a server disables.
func (c *cluster) deployPackaged(cmd command) {
	disabled := strings.Split(strings.Join(cmd.all("disable"), ","), ",")
	deploy := func(component string, resource schema.GroupResource, o object) {
		switch old := c.get(resource, "", o.GetName()); {
		case old == nil && !slices.Contains(disabled, component):
			o.GetAnnotations()[packagedAnnotation] = component
			c.put(resource, o)
		case old != nil && slices.Contains(disabled, component) && old.GetAnnotations()[packagedAnnotation] == component:
			c.remove(resource, old)
		}
	}
	deploy("local-storage", storageClassesResource, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "local-path", Annotations: map[string]string{defaultStorageAnnotation: "true"}},
		Provisioner: localPathProvisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	deploy("traefik", ingressClassesResource, &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: "traefik", Annotations: map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"}},
		Spec:       networkingv1.IngressClassSpec{Controller: "traefik.io/ingress-controller"},
	})
}

// className is the one given, or else that of the class which is marked as the default, or "".
func (c *cluster) className(given *string, resource schema.GroupResource, defaultAnnotation string) string {
	if given != nil {
		return *given
	}
	for _, class := range all[object](&c.store, resource) {
		if class.GetAnnotations()[defaultAnnotation] == "true" {
			return class.GetName()
		}
	}
	return ""
}

// bindClaim gives the claim a free volume of its class, or else a new one, which goes when the claim does.
func (c *cluster) bindClaim(claim *corev1.PersistentVolumeClaim) {
	if claim.Status.Phase == corev1.ClaimBound {
		return
	}
	name, volumeName := c.className(claim.Spec.StorageClassName, storageClassesResource, defaultStorageAnnotation), claim.Spec.VolumeName
	for _, volume := range all[*corev1.PersistentVolume](&c.store, volumesResource) {
		if volume.Spec.ClaimRef == nil && volume.Spec.StorageClassName == name {
			volumeName = cmp.Or(volumeName, volume.Name)
		}
	}
	class, exists := c.get(storageClassesResource, "", name).(*storagev1.StorageClass)
	if exists && (class.Provisioner != localPathProvisioner || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany)) {
		volumeName = cmp.Or(volumeName, "pvc-"+string(claim.UID))
	}
	claim = edit(&c.store, claimsResource, claim, func(claim *corev1.PersistentVolumeClaim) {
		if name != "" {
			claim.Spec.StorageClassName = &name
		}
		if claim.Spec.VolumeName, claim.Status.Phase = volumeName, corev1.ClaimPending; volumeName != "" {
			claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
		}
	})
	if volumeName == "" {
		return
	}
	volume, exists := c.get(volumesResource, "", volumeName).(*corev1.PersistentVolume)
	if !exists {
		volume = &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: volumeName, OwnerReferences: controlledBy(claim)},
			Spec:       corev1.PersistentVolumeSpec{Capacity: claim.Status.Capacity, StorageClassName: name, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete},
		}
	}
	edit(&c.store, volumesResource, volume, func(volume *corev1.PersistentVolume) {
		volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}, corev1.VolumeBound
	})
}

func (c *cluster) hasUnboundClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		if volume.PersistentVolumeClaim == nil {
			return false
		}
		claim, exists := c.get(claimsResource, pod.Namespace, volume.PersistentVolumeClaim.ClaimName).(*corev1.PersistentVolumeClaim)
		return !exists || claim.Status.Phase != corev1.ClaimBound
	})
}
