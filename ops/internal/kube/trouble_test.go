package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAFailedPullNamesItsImageOnce(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0123456789abcdef", 4)
	for message, want := range map[string]string{
		fmt.Sprintf(`Back-off pulling image "example.com/app:1@%[1]s": ErrImagePull: failed to pull and unpack image "example.com/app@%[1]s": failed to resolve reference "example.com/app@%[1]s": `+
			`failed to do request: Head "https://example.com/v2/app/manifests/%[1]s": dial tcp: i/o timeout`, digest): `failed to pull and unpack image "example.com/app@sha256:0123456789ab": dial tcp: i/o timeout`,
		`Back-off pulling image "app:1"`: `Back-off pulling image "app:1"`,
	} {
		state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: message}}
		if got := PodTrouble(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: state}}}}); got != "ImagePullBackOff: "+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
