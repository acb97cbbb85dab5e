package report

// Cluster is what the inventory alone says of a cluster.
type Cluster struct {
	Name       string        `json:"name"`
	Kind       string        `json:"kind"`
	K3sVersion string        `json:"k3s_version"`
	Nodes      []ClusterNode `json:"nodes"`
	// Via names the jump host, if the first server is reached through one.
	Via      string `json:"via,omitempty"`
	ReadOnly bool   `json:"readonly,omitempty"`
	// Theme is the name that k3deck_theme gives.
	Theme string `json:"theme,omitempty"`
	// Error is set when the cluster's inventory cannot be read.
	Error string `json:"error,omitempty"`
}

// ClusterNode is a host of the inventory that runs, or will run, k3s.
type ClusterNode struct {
	Name    string `json:"name"`
	Role    string `json:"role"`
	Address string `json:"address"`
}

// Status is what the nodes and the API say of a cluster.
type Status struct {
	Name     string       `json:"name"`
	Nodes    []NodeStatus `json:"nodes"`
	Findings []Finding    `json:"findings"`
	// Flux is set by Session.Status, for a cluster that has it.
	Flux *Flux `json:"flux,omitempty"`
}

// The values of NodeStatus.Service besides systemd's own (active, activating,
// deactivating, inactive, failed).
const (
	ServiceUnknown      = "unknown"
	ServiceNotInstalled = "not-installed"
)

// NodeStatus is the state of one node.
type NodeStatus struct {
	Name      string `json:"name"`
	Role      string `json:"role"`
	Address   string `json:"address"`
	Reachable bool   `json:"reachable"`
	Service   string `json:"service"`
	Ready     bool   `json:"ready"`
	Cordoned  bool   `json:"cordoned"`
	Version   string `json:"version"`
	Error     string `json:"error"`
	// State sums the fields up in a word or two, such as "Ready" or "Not installed".
	State string `json:"state"`
	// NodeName is the name of the host's Node in Kubernetes, once it has one.
	NodeName string `json:"node_name,omitempty"`
	// Note explains a state other than Ready.
	Note string `json:"note,omitempty"`
}

// Healthy reports whether the node answers, runs k3s and is Ready.
func (n NodeStatus) Healthy() bool {
	return n.Reachable && n.Service == "active" && n.Ready && n.Error == ""
}

// Healthy reports whether every node is healthy, and Flux too, and no finding is an error.
func (s Status) Healthy() bool {
	for _, node := range s.Nodes {
		if !node.Healthy() {
			return false
		}
	}
	return !Blocked(s.Findings) && (s.Flux == nil || s.Flux.Healthy())
}

// Kubeconfig tells where a fetched kubeconfig went.
type Kubeconfig struct {
	Cluster string `json:"cluster"`
	File    string `json:"file"`
	Context string `json:"context"`
	Server  string `json:"server"`
	// Backup is the copy of the file that a merge changed.
	Backup   string    `json:"backup,omitempty"`
	Findings []Finding `json:"findings"`
}

// NodeLine is one line of a node's log.
type NodeLine struct {
	Node string `json:"node"`
	Text string `json:"text"`
}
