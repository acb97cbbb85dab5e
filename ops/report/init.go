package report

// InitAnswers describe a new cluster, or new nodes for one. Only Hosts is required.
// The JSON names are also the keys of the problems that ops.Session.CheckAnswers finds.
type InitAnswers struct {
	// Cluster is its name. If the inventory has that cluster, the hosts are added to it, and only they, the log-in and Servers count.
	Cluster string `json:"cluster"`
	// Hosts are each [USER@]HOST[:PORT], where HOST may be an alias of ssh_config.
	Hosts []string `json:"hosts"`
	User  string   `json:"user"`
	// Key is the file of a private key. Jump is [USER@]HOST[:PORT].
	Key  string `json:"key"`
	Jump string `json:"jump"`
	// SudoPassword is written to the vault. Without it, the password is asked for when it is needed.
	SudoPassword string `json:"-"`

	// Servers is how many of the hosts, from the first on, are servers. 0 means the suggestion; for a cluster that exists, that is none.
	Servers int `json:"servers"`
	// Version is exact, or a channel whose version is written. Empty means stable.
	Version string `json:"version"`
	// Network is "flannel", the default, or "cilium".
	Network       string `json:"network"`
	CiliumVersion string `json:"cilium_version"`
	// LoadBalancer is free addresses for Cilium to announce: ADDRESS/LENGTH or FIRST-LAST.
	LoadBalancer string `json:"load_balancer"`

	FluxURL      string `json:"flux_url"`
	FluxVersion  string `json:"flux_version"`
	FluxUsername string `json:"flux_username"`
	FluxPassword string `json:"-"`
	// AWX is the operator, "awx" or "ascender", or empty for none.
	AWX         string        `json:"awx"`
	AWXHostname string        `json:"awx_hostname"`
	Releases    []InitRelease `json:"releases"`

	// Overwrite allows files that exist to be replaced.
	Overwrite bool `json:"-"`
	// Page is where a wizard was left. Nothing else reads it.
	Page string `json:"page"`
}

// InitRelease is an entry of helm_releases. Only Chart is required, with Repository unless it is an oci:// address.
type InitRelease struct {
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Repository string `json:"repository"`
	Chart      string `json:"chart"`
	Version    string `json:"version"`
}

// Probe is what one host says of itself. It can be used unless a finding is an error.
type Probe struct {
	// Host is as in the answers.
	Host string `json:"host"`
	// The rest is empty for a host that did not answer.
	Hostname  string `json:"hostname"`
	Arch      string `json:"arch"`
	MemoryMiB int    `json:"memory_mib"`
	// K3sRole is "server" or "agent" on a host that has k3s already.
	K3sRole    string `json:"k3s_role"`
	K3sVersion string `json:"k3s_version"`
	// Findings have the ID "host-key", "login", "sudo" or "unreachable" for those causes.
	Findings []Finding `json:"findings"`
}

// InitSuggestions are what empty answers stand for, given the hosts.
type InitSuggestions struct {
	Cluster string `json:"cluster"`
	// Adds says that the inventory has this cluster. Adopts says that hosts run k3s, so that roles, version and network are theirs.
	Adds    bool `json:"adds"`
	Adopts  bool `json:"adopts"`
	Servers int  `json:"servers"`
	// The versions are empty where a finding says why they are not known.
	Version       string `json:"version"`
	CiliumVersion string `json:"cilium_version"`
	FluxVersion   string `json:"flux_version"`
	// Network is that of the first host, such as 192.0.2.0/24, in which a load balancer's addresses belong.
	Network  string    `json:"network"`
	Findings []Finding `json:"findings"`
}

// Init is the inventory files that a set of answers leads to.
type Init struct {
	Cluster string `json:"cluster"`
	// Dir is the project's folder, at which the files' names start.
	Dir string `json:"dir"`
	// Adds and Adopts are as in InitSuggestions.
	Adds   bool          `json:"adds"`
	Adopts bool          `json:"adopts"`
	Nodes  []ClusterNode `json:"nodes"`
	Files  []InitFile    `json:"files"`
	// A finding about files that exist offers the choice "overwrite".
	Findings []Finding `json:"findings"`
}

// InitFile is one of those files.
type InitFile struct {
	File string `json:"file"`
	// Action is "create", "edit" or "replace".
	Action string `json:"action"`
	// Diff is as a Step's. It shows no secret, and no vault's text.
	Diff string `json:"diff"`
}
