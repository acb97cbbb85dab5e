package report

// Health is the verdict on a part of Cilium, or of a Check.
type Health string

// The verdicts.
const (
	HealthOK      Health = "ok"
	HealthWarning Health = "warning"
	HealthError   Health = "error"
	// HealthDisabled is an optional part that is not installed.
	HealthDisabled Health = "disabled"
	// HealthAsking is an agent or a check that has not answered yet.
	HealthAsking Health = "asking"
)

// Cilium is the state of a cluster's Cilium.
type Cilium struct {
	Cluster   string `json:"cluster"`
	Installed bool   `json:"installed"`
	// Healthy means that Cilium is installed, every agent has answered, and nothing is an error.
	Healthy bool `json:"healthy"`
	// Warnings counts the components and nodes that have one.
	Warnings int `json:"warnings"`
	// Asking counts the agents that have not answered yet.
	Asking int `json:"asking"`
	// Version is the chart's, or without a Helm release the agents' image tag.
	Version    string            `json:"version"`
	Namespace  string            `json:"namespace"`
	Components []CiliumComponent `json:"components"`
	Nodes      []CiliumNode      `json:"nodes"`
	// Pods counts those that need a network, and ManagedPods those that have Cilium's.
	Pods        int `json:"pods"`
	ManagedPods int `json:"managed_pods"`
	// KubeProxyReplacement and IPAM are as the ConfigMap has them.
	KubeProxyReplacement bool            `json:"kube_proxy_replacement"`
	IPAM                 string          `json:"ipam"`
	Pools                []CiliumPool    `json:"pools"`
	Addresses            []CiliumAddress `json:"addresses"`
	Findings             []Finding       `json:"findings"`
}

// CiliumComponent is one of Cilium's DaemonSets or Deployments.
type CiliumComponent struct {
	Name    string `json:"name"`
	Ready   int    `json:"ready"`
	Desired int    `json:"desired"`
	State   Health `json:"state"`
	// Problems explains a warning or an error.
	Problems []string      `json:"problems,omitempty"`
	Images   []CiliumImage `json:"images,omitempty"`
	// Pod is the one whose log tells most: one in trouble, if there is any.
	Pod string `json:"pod,omitempty"`
}

// CiliumImage counts the pods that run an image.
type CiliumImage struct {
	Image string `json:"image"`
	Pods  int    `json:"pods"`
}

// CiliumNode is the agent on one Node.
type CiliumNode struct {
	Name  string `json:"name"`
	State Health `json:"state"`
	// Message is the gravest of the Problems.
	Message  string   `json:"message"`
	Problems []string `json:"problems,omitempty"`
	Pod      string   `json:"pod"`
	Version  string   `json:"version"`
	// The rest is the agent's own report.
	KubeProxyReplacement bool `json:"kube_proxy_replacement"`
	Endpoints            int  `json:"endpoints"`
	Controllers          int  `json:"controllers"`
	FailingControllers   int  `json:"failing_controllers"`
}

// CiliumPool is a pool of addresses for LoadBalancer Services.
type CiliumPool struct {
	Name   string   `json:"name"`
	Blocks []string `json:"blocks"`
	// Available is the number of free addresses, as text: an IPv6 pool's fits no integer.
	Available string `json:"available"`
	// Problem says why the pool is not in use.
	Problem string `json:"problem,omitempty"`
}

// CiliumAddress is a LoadBalancer Service's address.
type CiliumAddress struct {
	// Service is NAMESPACE/NAME.
	Service string `json:"service"`
	// Address is empty while the Service has none.
	Address string `json:"address"`
	// Node announces the address on the local network. It is empty if none does.
	Node string `json:"node"`
}
