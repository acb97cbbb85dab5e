package sim

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cluster is a CA, a token and the objects of one API.
type cluster struct {
	store
	awxState
	ca        *authority
	password  string
	etcd      bool
	network   bool
	members   []*Host
	workloads []*Workload
	// runs is by the pod's NAMESPACE/NAME.
	runs        map[string]*podRun
	reconciling bool
	fleet       *Fleet
	// flux is the controller at work for each component.
	flux map[string]*fluxProcess
}

func (f *Fleet) found(password string, cmd command) *cluster {
	c := &cluster{
		fleet: f, ca: newAuthority(), password: password, etcd: cmd.get("cluster-init") == "true", network: cmd.get("flannel-backend") != "none",
		store: newStore(f.notify), runs: map[string]*podRun{}, flux: map[string]*fluxProcess{},
		awxState: awxState{leaders: map[string]*operator{}, migrated: map[string]bool{}, failingTasks: map[string]string{}},
	}
	f.clusters = append(f.clusters, c)
	return c
}

func (c *cluster) token() string { return "K10" + checksum(c.ca.pem) + "::server:" + c.password }

func (c *cluster) accepts(token string) bool { return token == c.password || token == c.token() }

// hasQuorum counts a member that is starting: its etcd runs before its API does.
func (c *cluster) hasQuorum() bool { return c.quorumIn("active", "activating") }

func (c *cluster) quorumIn(states ...string) bool {
	up := 0
	for _, member := range c.members {
		if !member.down && slices.Contains(states, member.k3s.state) && member.k3s.restarts == 0 && member.k3s.cluster == c {
			up++
		}
	}
	return up > len(c.members)/2
}

func (c *cluster) adminKubeconfig(address string) string {
	certificate, key := c.ca.issue("system:admin")
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: default
contexts: [{name: default, context: {cluster: default, user: default}}]
clusters: [{name: default, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: default, user: {client-certificate-data: %s, client-key-data: %s}}]
`, net.JoinHostPort(address, "6443"), encode(c.ca.pem), encode(certificate), encode(key))
}

// Kubeconfig is an administrator's, for reaching this server from the operator's machine.
func (h *Host) Kubeconfig() (text string) {
	h.locked(func() { text = h.k3s.cluster.adminKubeconfig(h.address) })
	return text
}

func (c *cluster) nodes() []*corev1.Node { return all[*corev1.Node](&c.store, nodesResource) }

// node returns a copy, or nil.
func (c *cluster) node(name string) *corev1.Node {
	node, _ := c.get(nodesResource, "", name).(*corev1.Node)
	return node.DeepCopy()
}

// Node returns the host's Node, or nil.
func (h *Host) Node() (node *corev1.Node) {
	h.locked(func() {
		if h.k3s.cluster != nil {
			node = h.k3s.cluster.node(h.k3s.node)
		}
	})
	return node
}

// EditNode changes the host's Node, as somebody with kubectl would.
func (h *Host) EditNode(edit func(*corev1.Node)) {
	h.locked(func() {
		node := h.k3s.cluster.node(h.k3s.node)
		edit(node)
		h.k3s.cluster.put(nodesResource, node)
		h.k3s.cluster.reconcile()
	})
}

// register takes labels and taints from the flags only for a Node that is new.
func (h *Host) register() {
	c, cmd := h.k3s.cluster, h.k3s.command
	node := c.node(h.k3s.node)
	if node == nil {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.k3s.node, Labels: map[string]string{corev1.LabelHostname: h.k3s.node, corev1.LabelOSStable: "linux"}}}
		for _, label := range cmd.all("node-label") {
			key, value, _ := strings.Cut(label, "=")
			node.Labels[key] = value
		}
		for _, taint := range cmd.all("node-taint") {
			rest, effect, _ := strings.Cut(taint, ":")
			key, value, _ := strings.Cut(rest, "=")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: "container runtime network not ready"}}
		node.Status.Conditions = append(node.Status.Conditions, noPressure()...)
		if cmd.role == "server" {
			node.Labels["node-role.kubernetes.io/control-plane"] = "true"
		}
		if cmd.role == "server" && c.etcd {
			node.Labels["node-role.kubernetes.io/etcd"] = "true"
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: "EtcdIsVoter", Status: corev1.ConditionTrue})
		}
	}
	args, _ := json.Marshal(cmd.annotated())
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, "k3s.io/node-args", string(args))
	node.Status.NodeInfo.KubeletVersion = h.version(cmd.binary)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: h.address}}
	h.describeHardware(node)
	c.put(nodesResource, node)
	c.recordNodeEvent(node.Name, "Starting", "Starting kubelet.")
	if cmd.role == "server" {
		c.deployPackaged(cmd)
	}
	h.fleet.later(time.Second, h.whileCurrent(h.reportNode))
}

func (h *Host) describeHardware(node *corev1.Node) {
	status := &node.Status
	status.NodeInfo.OperatingSystem, status.NodeInfo.Architecture = "linux", machines[h.hardware.Machine]
	status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cores)), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(h.memoryKiB(), "Ki"))}
	status.Allocatable = status.Capacity
}

// SetMemory changes the host's memory, and what its Node offers to pods.
func (h *Host) SetMemory(mebibytes int64) {
	h.SetFile("/proc/meminfo", fmt.Sprintf("MemTotal: %d kB\n", mebibytes<<10))
	if h.Node() != nil {
		h.EditNode(h.describeHardware)
	}
}

// reportNode sets the Ready condition. A real one lags by most of a minute.
func (h *Host) reportNode() {
	h.fleet.notify() // the host may have stopped serving
	c := h.k3s.cluster
	if c == nil || c.node(h.k3s.node) == nil {
		return
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Message: "kubelet is posting ready status"}
	if h.down || h.k3s.state != "active" {
		ready.Status, ready.Message = corev1.ConditionUnknown, "Kubelet stopped posting node status."
	} else if !c.network && !h.k3s.hasCNI {
		ready.Status, ready.Message = corev1.ConditionFalse, "container runtime network not ready"
	}
	node := c.node(h.k3s.node)
	ready.LastHeartbeatTime = nextHeartbeat(node.Status.Conditions[0].LastHeartbeatTime.Time)
	if ready.LastTransitionTime = node.Status.Conditions[0].LastTransitionTime; ready.Status != node.Status.Conditions[0].Status {
		ready.LastTransitionTime = metav1.Now()
		reason := "NodeNotReady"
		if ready.Status == corev1.ConditionTrue {
			reason = "NodeReady"
		}
		c.recordNodeEvent(node.Name, reason, "Node "+node.Name+" status is now: "+reason)
	}
	node.Status.Conditions[0] = ready
	c.put(nodesResource, node)
	c.reconcile()
}

// nextHeartbeat is in a later second than now and than the last one: the API
// gives whole seconds, and a fast simulation restarts k3s within one.
func nextHeartbeat(last time.Time) metav1.Time {
	if now := time.Now(); now.After(last) {
		last = now
	}
	return metav1.NewTime(last.Truncate(time.Second).Add(time.Second))
}

// removeMember is what k3s does when a server's Node is deleted.
func (c *cluster) removeMember(node string) {
	c.members = slices.DeleteFunc(c.members, func(h *Host) bool { return c.etcd && h.k3s.node == node })
}
