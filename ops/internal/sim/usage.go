package sim

import (
	"fmt"
	"hash/crc32"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Use is made up from names, so that it differs between pods and hosts, and stays the same from one look to the next.

const (
	cores    = 4
	diskMiB  = 40_000
	mebibyte = 1 << 20
)

var (
	summaryPattern = regexp.MustCompile(`^/api/v1/nodes/([^/]+)/proxy/stats/summary$`)
	eventsResource = corev1.Resource("events")
)

type use struct{ milliCPU, mebibytes int64 }

// useOf is between least and twice that.
func useOf(name string, least use) use {
	spread := int64(crc32.ChecksumIEEE([]byte(name)))
	return use{least.milliCPU + spread%least.milliCPU, least.mebibytes + spread/1000%least.mebibytes}
}

func (u use) stats() map[string]any {
	return map[string]any{"cpu": map[string]any{"usageNanoCores": u.milliCPU * 1e6}, "memory": map[string]any{"workingSetBytes": u.mebibytes * mebibyte}}
}

func (h *Host) memoryKiB() (kiB int64) {
	_, _ = fmt.Sscanf(h.files["/proc/meminfo"], "MemTotal: %d", &kiB) // none if a test has spoilt the file
	return kiB
}

func (h *Host) diskUsedMiB() int64 { return max(diskMiB-h.hardware.FreeMiB, 1) }

// use counts the system, k3s and the pods that run.
func (h *Host) use() (total use, pods []any) {
	total = useOf(h.name, use{20, 180})
	add := func(more use) { total = use{total.milliCPU + more.milliCPU, total.mebibytes + more.mebibytes} }
	if h.k3s.state == "active" && h.k3s.cluster != nil {
		if add(useOf(h.name, use{60, 200})); h.k3s.command.role == "server" {
			add(useOf(h.name, use{200, 450}))
		}
		for _, pod := range h.k3s.cluster.podList() {
			if pod.Spec.NodeName == h.k3s.node && isReady(pod) {
				own := useOf(pod.Namespace+pod.Spec.Containers[0].Name+h.name, use{30, 70})
				stats := own.stats()
				stats["podRef"] = map[string]string{"namespace": pod.Namespace, "name": pod.Name}
				pods = append(pods, stats)
				add(own)
			}
		}
	}
	return use{min(total.milliCPU, cores*1000), min(total.mebibytes, h.memoryKiB()>>10)}, pods
}

// summary is a kubelet's, as the API passes it on.
func (c *cluster) summary(node string) (any, error) {
	if c.node(node) == nil {
		return nil, apierrors.NewNotFound(nodesResource, node)
	}
	h := c.kubelet(node)
	if h == nil {
		return nil, apierrors.NewServiceUnavailable("error trying to reach service: the kubelet does not answer")
	}
	total, pods := h.use()
	stats := total.stats()
	stats["fs"] = map[string]int64{"usedBytes": h.diskUsedMiB() * mebibyte, "capacityBytes": diskMiB * mebibyte}
	return map[string]any{"node": stats, "pods": pods}, nil
}

func (h *Host) usage(in *invocation) error {
	total, _ := h.use()
	in.Say("ticks", "0 0 0 0 0 0 0 0 0 0")
	in.Say("ticks", fmt.Sprint(total.milliCPU/10, " 0 0 ", cores*100-total.milliCPU/10, " 0 0 0 0 0 0"))
	in.Say("cores", cores)
	in.Say("disk", fmt.Sprint(diskMiB<<10, " ", h.diskUsedMiB()<<10))
	in.Show("/proc/meminfo", fmt.Sprintf("MemTotal: %d kB\nMemAvailable: %d kB\n", h.memoryKiB(), h.memoryKiB()-total.mebibytes<<10))
	return nil
}

func noPressure() []corev1.NodeCondition {
	return []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Message: "kubelet has sufficient memory available", LastTransitionTime: metav1.Now()},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Message: "kubelet has no disk pressure", LastTransitionTime: metav1.Now()},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Message: "kubelet has sufficient PID available", LastTransitionTime: metav1.Now()},
	}
}

func (c *cluster) recordNodeEvent(node, reason, message string) {
	c.put(eventsResource, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("%s.%012x", node, c.version)},
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Type:           corev1.EventTypeNormal, Reason: reason, Message: message, Count: 1, LastTimestamp: metav1.Now(),
	})
}
