package ansible

import "slices"

// aliases are the names that Ansible takes for one connection setting.
var aliases = [][]string{
	{"ansible_host", "ansible_ssh_host"},
	{"ansible_port", "ansible_ssh_port"},
	{"ansible_user", "ansible_ssh_user"},
	{"ansible_password", "ansible_ssh_pass", "ansible_ssh_password"},
	{"ansible_ssh_private_key_file", "ansible_private_key_file"},
	{"ansible_ssh_private_key", "ansible_private_key"},
	{"ansible_timeout", "ansible_ssh_timeout"},
	{"ansible_host_key_checking", "ansible_ssh_host_key_checking"},
	{"ansible_pipelining", "ansible_ssh_pipelining"},
	{"ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"},
	{"ansible_become_exe", "ansible_sudo_exe"},
	{"ansible_become_flags", "ansible_sudo_flags"},
	{"ansible_become_user", "ansible_sudo_user"},
}

var connectionVariables = append(slices.Concat(aliases...),
	"ansible_connection", "ansible_become", "ansible_become_method", "ansible_python_interpreter",
	"ansible_shell_type", "ansible_shell_executable", "ansible_remote_tmp", "ansible_group_priority",
	"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_scp_extra_args", "ansible_sftp_extra_args",
	"ansible_ssh_executable", "ansible_scp_executable", "ansible_sftp_executable", "ansible_ssh_retries", "ansible_ssh_use_tty",
	"ansible_ssh_pkcs11_provider", "ansible_ssh_transfer_method", "ansible_ssh_private_key_passphrase",
	"ansible_su_pass", "ansible_su_user", "ansible_su_exe", "ansible_su_flags", "ansible_doas_pass", "ansible_sudo",
)

func aliasesOf(name string) []string {
	for _, names := range aliases {
		if slices.Contains(names, name) {
			return names
		}
	}
	return nil
}
