package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ProofPod is in the namespace default. One that a killed run left is used again.
	ProofPod = "k3deck-proof"
	// ProofImage is the one that k3s starts for every pod, so an air gap has it too.
	ProofImage = "rancher/mirrored-pause:3.6"
)

// StartProof makes that pod unless it exists, and returns it.
func (c *Client) StartProof(ctx context.Context) (*corev1.Pod, error) {
	pods := c.api.CoreV1().Pods(metav1.NamespaceDefault)
	if pod, err := Get(ctx, pods.Get, ProofPod); pod != nil || err != nil {
		return pod, err
	}
	return Call(ctx, func(ctx context.Context) (*corev1.Pod, error) {
		return pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: ProofPod}, Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{Name: "pause", Image: ProofImage, SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65535)), AllowPrivilegeEscalation: new(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}},
		}}, metav1.CreateOptions{})
	})
}

// EndProof removes it.
func (c *Client) EndProof(ctx context.Context) error {
	_, err := Call(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, c.api.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, ProofPod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
