package report

import (
	"slices"
	"time"
)

// NodeDetail is what the API and the host say of one node. Either may be missing, and a finding then says why.
type NodeDetail struct {
	Cluster string `json:"cluster"`
	NodeStatus
	// HasHost is false for a Node that the inventory does not list.
	HasHost    bool            `json:"has_host"`
	Conditions []NodeCondition `json:"conditions"`
	// CPU is in thousandths of a core, and the others in bytes. Disk is the kubelet's file system.
	CPU    Usage `json:"cpu"`
	Memory Usage `json:"memory"`
	Disk   Usage `json:"disk"`
	// UsageSource is who measured what is used: "kubelet", "host", or "" for nobody.
	UsageSource string `json:"usage_source"`
	// Pods has those in trouble first.
	Pods []NodePod `json:"pods"`
	// Events has the Node's own and its pods' warnings, newest first.
	Events []NodeEvent `json:"events"`
	// Log is the end of the journal of k3s.
	Log      []string  `json:"log"`
	Findings []Finding `json:"findings"`
	// Each of these is set once its source has stopped answering, and is when its data was read:
	// the conditions, pods and events; the log; and what is used.
	APIStale   time.Time `json:"api_stale,omitzero"`
	HostStale  time.Time `json:"host_stale,omitzero"`
	UsageStale time.Time `json:"usage_stale,omitzero"`
}

// Healthy reports whether the node is healthy, no condition is a fault, and no finding is an error.
func (n NodeDetail) Healthy() bool {
	return n.NodeStatus.Healthy() && !Blocked(n.Findings) && !slices.ContainsFunc(n.Conditions, func(c NodeCondition) bool { return c.Fault })
}

// Usage is how much of a resource is taken. What is nil is not known.
type Usage struct {
	Used *int64 `json:"used"`
	// Requested is the sum of the pods' requests.
	Requested *int64 `json:"requested"`
	Total     *int64 `json:"total"`
}

// NodeCondition is a condition of a Kubernetes Node.
type NodeCondition struct {
	Type    string    `json:"type"`
	Status  string    `json:"status"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// Fault says that this status is a bad one for this type.
	Fault bool `json:"fault"`
}

// NodePod is a pod on a node.
type NodePod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State is a word such as Running, Completed or CrashLoopBackOff.
	State    string `json:"state"`
	Restarts int    `json:"restarts"`
	// Problem says why a pod is neither ready nor done.
	Problem string `json:"problem"`
	// CPU and Memory have the pod's limit as their Total.
	CPU    Usage `json:"cpu"`
	Memory Usage `json:"memory"`
}

// NodeEvent is a Kubernetes Event.
type NodeEvent struct {
	Time time.Time `json:"time"`
	// Type is Normal or Warning.
	Type   string `json:"type"`
	Reason string `json:"reason"`
	// Pod is NAMESPACE/NAME, or empty for an event of the Node.
	Pod     string `json:"pod"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}
