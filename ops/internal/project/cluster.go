package project

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/report"
)

// The groups of a new cluster. Unlike all, the first beats the variables of a project's other clusters.
const clusterGroup, serverGroup, agentGroup = "k3s_cluster", "k3s_servers", "k3s_agents"

// Node is a host as it goes into the inventory.
type Node struct {
	Name string
	Role inventory.Role
	Host
	// Flags are the settings of k3s that a new host needs for itself, as --KEY=VALUE.
	Flags []string
	// Found is set for a host that runs k3s.
	Found *k3s.Found
	// Login has the values of LoginVariables with which the host was reached.
	Login map[string]string
}

// Given is a variable of -e. Masked is its value with the secrets masked.
type Given struct {
	Name          string
	Value, Masked any
}

// Cluster is all that the files are made from.
type Cluster struct {
	// The answers have their names and versions filled in.
	report.InitAnswers
	Nodes []Node
	Given []Given
	Vault Vault
	// Inherited names the project's variables that would change a cluster that runs.
	Inherited []string
}

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }

// Adopts reports whether any host runs k3s.
func (c *Cluster) Adopts() bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Found != nil })
}

// LoginVariables decide how a host is reached, besides its address.
var LoginVariables = []string{"ansible_user", "ansible_port", "ansible_ssh_private_key_file", "ansible_ssh_common_args"}

// LoginOf reads them.
func LoginOf(node *inventory.Node) map[string]string {
	login := map[string]string{}
	for _, name := range LoginVariables {
		login[name], _ = node.Var(name).Text()
	}
	return login
}

// Login is the variables by which the hosts are reached, but for the sudo password. sshArgs is what is set already.
func Login(a report.InitAnswers, sshArgs string) Vars {
	vars := Vars{}.With("ansible_user", a.User).With("ansible_ssh_private_key_file", Text(a.Key))
	if a.Jump != "" { // ssh takes the first value of an option
		vars = vars.With("ansible_ssh_common_args", Text(strings.TrimSpace("-o ProxyJump="+a.Jump+" "+sshArgs)))
	}
	return vars
}

// Vars are the host's own variables for that.
func (h Host) Vars() Vars {
	return Vars{}.With("ansible_host", h.Address).With("ansible_port", h.Port).With("ansible_user", h.User)
}

func argsVariable(role inventory.Role) string { return "k3s_" + string(role) + "_args" }

func (n Node) withFlags(vars Vars) Vars {
	if len(n.Flags) == 0 {
		return vars
	}
	return vars.With(argsVariable(n.Role), n.Flags)
}

func (c *Cluster) group(role inventory.Role, adopted adoption) Vars {
	var hosts Vars
	for _, n := range c.Nodes {
		if n.Role != role {
			continue
		}
		hosts = append(hosts, Var{Name: n.Name, Value: n.withFlags(append(n.Vars(), adopted.hosts[n.Name]...))})
	}
	if hosts == nil {
		return Vars{{Name: "hosts"}}
	}
	return Vars{{Name: "hosts", Value: hosts}}
}

// groups is the hosts, below a parent of the given name.
func (c *Cluster) groups(parent, servers, agents string, adopted adoption) Vars {
	return Vars{{Name: parent, Value: Vars{{Name: "children", Value: Vars{
		{servers, c.group(inventory.RoleServer, adopted), "Servers run the Kubernetes API, and pods too. Three survive the loss of one."},
		{agents, c.group(inventory.RoleAgent, adopted), "Agents run only pods."},
	}}}}}
}

func section(comment string, vars Vars) Vars {
	if len(vars) > 0 {
		vars[0].Comment = comment
	}
	return vars
}

// variables are the cluster's own. Those of -e come last, unless an answer has taken them in.
func (c *Cluster) variables(adopted adoption) Vars {
	var given Vars
	for _, g := range c.Given {
		given = append(given, Var{Name: g.Name, Value: c.Vault.hide(g.Name, g.Value, g.Masked)})
	}
	sshArgs, _ := given.get("ansible_ssh_common_args").(Text)
	login := Login(c.InitAnswers, string(sshArgs))
	if c.SudoPassword != "" {
		login = login.With("ansible_become_password", c.Vault.keep("ansible_become_password", c.SudoPassword))
	}
	reach := "How the hosts are reached. Your ssh_config and agent count too."
	if c.Key != "" && c.Jump != "" {
		reach += "\nAnsible does not try this key on the jump host, so load it with ssh-add first."
	}
	vars := slices.Concat(
		section(reach, login),
		Vars{{"k3s_version", c.Version, "The version of a new cluster. `k3deck upgrade` moves one that runs."}})
	if c.Adopts() {
		vars = append(vars, section("As found on the hosts.", adopted.cluster)...)
	} else {
		if c.Vault.Password != "" && given.get("k3s_token") == nil {
			vars = append(vars, Var{"k3s_token", c.Vault.keep("k3s_token", rand.Text()+rand.Text()), "Nodes join with this, and it protects the snapshots."})
		}
		config, _ := given.get("k3s_config").(map[string]any)
		vars = append(vars, c.network(config)...)
	}
	vars = slices.Concat(vars, c.HelmReleases(), c.awx(given), c.flux(given))
	given = slices.DeleteFunc(given, func(v Var) bool { return vars.get(v.Name) != nil })
	vars = append(vars, section("From -e.", given)...)
	var unset Vars
	for _, name := range c.Inherited {
		if vars.get(name) == nil && c.Adopts() {
			unset = append(unset, Var{Name: name})
		}
	}
	return append(vars, section("The project sets these for its other clusters. Empty, they do not count here.", unset)...)
}

func (c *Cluster) network(given map[string]any) Vars {
	if c.Network != Cilium {
		return nil
	}
	config := map[string]any{"flannel-backend": "none", "disable-network-policy": true, "disable-kube-proxy": true}
	maps.Copy(config, given)
	vars := Vars{{"k3s_config", config, "Cilium takes the place of k3s's own network, which cannot be changed later."}, {Name: "cilium_version", Value: strings.TrimPrefix(c.CiliumVersion, "v")}}
	if c.LoadBalancer == "" {
		return vars
	}
	disabled, isList := config["disable"].([]any)
	if !isList && config["disable"] != nil {
		disabled = []any{config["disable"]}
	}
	config["disable"] = append(disabled, "servicelb")
	return append(vars, Var{"cilium_l2", Vars{{Name: "pools", Value: []string{c.LoadBalancer}}}, "Services of type LoadBalancer get these addresses. Keep DHCP away from them."})
}

// HelmReleases is that variable, or nothing.
func (c *Cluster) HelmReleases() Vars {
	var entries []Vars
	for _, r := range c.Releases {
		entries = append(entries, Vars{}.With("name", releaseName(r)).With("namespace", cmp.Or(r.Namespace, releaseName(r))).
			With("repository", Text(r.Repository)).With("chart", Text(r.Chart)).With("version", r.Version))
	}
	if entries == nil {
		return nil
	}
	return Vars{{"helm_releases", entries, "Helm charts. An entry also takes values."}}
}

// beside adds the keys that -e gives for a mapping, such as a mirror.
func beside(vars Vars, given any) Vars {
	more, _ := given.(map[string]any)
	for _, key := range sortedKeys(more) {
		if vars.get(key) == nil {
			vars = append(vars, Var{Name: key, Value: more[key]})
		}
	}
	return vars
}

func (c *Cluster) awx(given Vars) Vars {
	if c.AWX == "" {
		return nil
	}
	vars := beside(Vars{}.With("operator", c.AWX).With("operator_version", awx.NewestKnown(c.AWX)).With("hostname", c.AWXHostname), given.get(awx.Variable))
	if c.Vault.Password != "" && vars.get("admin_password") == nil && !c.Adopts() { // one that runs has its password
		vars = vars.With("admin_password", c.Vault.keep("awx_admin_password", rand.Text()))
	}
	return Vars{{awx.Variable, vars, "`k3deck awx password` prints the administrator's password."}}
}

func (c *Cluster) flux(given Vars) Vars {
	if c.FluxURL == "" {
		return nil
	}
	vars := Vars{}.With("version", c.FluxVersion).With("url", Text(c.FluxURL))
	if strings.HasPrefix(c.FluxURL, "https:") {
		vars = vars.With("username", Text(c.FluxUsername)).With("password", c.Vault.keep("flux_password", c.FluxPassword))
	}
	return Vars{{"flux", beside(vars, given.get("flux")), fmt.Sprintf("Flux applies whatever you push to clusters/%s on the branch main.", c.Cluster)}}
}
