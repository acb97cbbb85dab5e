package k3s

import (
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
)

// Each list has k3deck's own name first, then those of k3s-io/k3s-ansible,
// techno-tim/k3s-ansible, xanmanning.k3s and others. The first that is set counts.
var (
	versionNames  = []string{"k3s_version", "k3s_release_version", "k3s_channel"}
	tokenNames    = []string{"k3s_token", "k3s_control_token", "token"}
	endpointNames = []string{"k3s_api_endpoint", "api_endpoint", "apiserver_endpoint", "k3s_registration_address",
		"control_plane_endpoint", "k3s_api_vip", "master_ip"}
	argsNames = map[inventory.Role][]string{
		inventory.RoleServer: {"k3s_server_args", "extra_server_args", "k3s_server_extra_args"},
		inventory.RoleAgent:  {"k3s_agent_args", "extra_agent_args", "k3s_agent_extra_args"},
	}
	registriesNames = []string{"k3s_registries", "registries_config_yaml"}
	airgapNames     = []string{"k3s_airgap_dir", "airgap_dir"}
	binDirNames     = []string{"k3s_bin_dir", "k3s_install_dir"}
)

// All of these count, the later over the earlier. As in xanmanning.k3s, a server is an agent too.
var (
	configNames = map[inventory.Role][]string{
		inventory.RoleServer: {"k3s_server", "k3s_agent", "server_config_yaml", "k3s_server_config", "k3s_config"},
		inventory.RoleAgent:  {"k3s_agent", "agent_config_yaml", "k3s_agent_config", "k3s_config"},
	}
	envNames = []string{"proxy_env", "k3s_service_env_vars", "extra_service_envs", "k3s_env"}
)

// Alternatives lists the groups of variables of which only the first that is set counts.
func Alternatives(role inventory.Role) [][]string {
	return [][]string{versionNames, tokenNames, endpointNames, argsNames[role], registriesNames, airgapNames, binDirNames}
}

// Variables names every variable that shapes the k3s of a node of that role.
func Variables(role inventory.Role) []string {
	others := []string{"k3s_release_url", "k3s_installer_url", "k3s_installer_sha256", "k3s_channel_url", "k3s_start_timeout",
		"k3s_github_url", "k3s_api_url", "k3s_etcd_datastore", "custom_registries", "custom_registries_yaml"}
	return slices.Concat(slices.Concat(Alternatives(role)...), configNames[role], envNames, others)
}

// SettingVariables names those of them that decide what a running k3s is started with.
func SettingVariables(role inventory.Role) []string {
	return slices.Concat(tokenNames, endpointNames, argsNames[role], registriesNames, configNames[role], envNames, []string{"custom_registries_yaml"})
}

type scope interface {
	Var(names ...string) inventory.Value
}

// FirstSet returns the first of the variables that says something. Roles ship
// with defaults of "", false and {}, which people copy into their inventories.
func FirstSet(from scope, names ...string) inventory.Value {
	for _, name := range names {
		value := from.Var(name)
		if text, err := value.Text(); value.Defined() && (err != nil || strings.TrimSpace(text) != "" && text != "false") {
			return value
		}
	}
	return inventory.Value{}
}

// VersionVariable returns the variable that gives the cluster's version.
func VersionVariable(cluster *inventory.Cluster) inventory.Value {
	return FirstSet(cluster, versionNames...)
}
