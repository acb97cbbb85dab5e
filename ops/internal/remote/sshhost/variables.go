package sshhost

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

// variables is what the inventory says about reaching a node.
type variables struct {
	local   bool
	address string
	// options are in the order in which Ansible passes them to ssh.
	options    []sshconfig.Option
	configFile string
	configFrom inventory.Value
	password   string

	sudo           string
	becomeMethod   inventory.Value
	becomePassword string

	warnings []string
}

// variableReader keeps the first error, so that reading is a plain list.
type variableReader struct {
	variables
	node *inventory.Node
	dir  string
	err  error
}

var programPath = regexp.MustCompile(`^[A-Za-z0-9_/][A-Za-z0-9_./+-]*$`)

// readVariables lists each variable's aliases with the one that Ansible prefers first.
func readVariables(node *inventory.Node, dir string) (*variables, error) {
	r := &variableReader{node: node, dir: dir}
	r.address, r.err = node.Address()
	r.readBecome()
	connection := node.Var("ansible_connection")
	switch plugin(r.text(connection)) {
	case "local":
		r.local = true
	case "", "ssh", "smart", "paramiko", "paramiko_ssh":
		r.readSSH()
	default:
		r.fail(connection.Errorf("use ssh or local", "is a kind of connection that k3deck cannot make"))
	}
	return &r.variables, r.err
}

func plugin(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "ansible.builtin."), "ansible.legacy.")
}

func (r *variableReader) readBecome() {
	r.becomeMethod = r.node.Var("ansible_become_method")
	r.becomePassword = r.text(r.node.Var("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"))
	exe := r.node.Var("ansible_sudo_exe", "ansible_become_exe")
	if r.sudo = cmp.Or(r.text(exe), "sudo"); !programPath.MatchString(r.sudo) {
		r.fail(exe.Errorf("write the name or path of sudo, with no arguments", "is not the path of one program"))
	}
	r.warnIfSet("k3deck chooses the flags of sudo", "ansible_sudo_flags", "ansible_become_flags")
}

func (r *variableReader) readSSH() {
	r.readArguments("ansible_ssh_args")
	if checking := r.node.Var("ansible_ssh_host_key_checking", "ansible_host_key_checking"); checking.Defined() {
		on, err := checking.Bool()
		r.fail(err)
		if !on {
			r.warn(checking.Errorf(hostKeyAdvice, "is not honoured: k3deck always checks host keys"))
		}
	}
	r.readNumber("port", "ansible_ssh_port", "ansible_port")
	r.readText("identityfile", "ansible_ssh_private_key_file", "ansible_private_key_file")
	r.readText("user", "ansible_ssh_user", "ansible_user")
	r.readNumber("connecttimeout", "ansible_ssh_timeout", "ansible_timeout")
	r.readArguments("ansible_ssh_common_args")
	r.readArguments("ansible_ssh_extra_args")
	r.readDestination()
	r.password = r.text(r.node.Var("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"))
	r.warnIfSet("k3deck has its own SSH client", "ansible_ssh_executable")
	r.warnIfSet("load the key into ssh-agent", "ansible_ssh_pkcs11_provider")
	r.warnIfSet("load the key into ssh-agent, or set ansible_ssh_private_key_file", "ansible_ssh_private_key", "ansible_private_key")
}

// readDestination accepts what ssh accepts: user@host, and brackets round an address.
func (r *variableReader) readDestination() {
	value := r.node.Var("ansible_ssh_host", "ansible_host")
	if at := strings.LastIndexByte(r.address, '@'); at > 0 {
		r.options = append(r.options, r.source(value).Option("user", r.address[:at]))
		r.address = r.address[at+1:]
	}
	r.address = strings.TrimSuffix(strings.TrimPrefix(r.address, "["), "]")
	if _, err := netip.ParseAddr(r.address); err != nil && strings.Contains(r.address, ":") {
		r.fail(value.Errorf("put the port in ansible_port", "is neither a host name nor an IP address"))
	} else if !sshconfig.IsPlainName(r.address) {
		r.fail(value.Errorf("write one IP address or host name", "the address holds a character that no host name has"))
	}
}

func (r *variableReader) readArguments(name string) {
	value := r.node.Var(name)
	line, err := sshconfig.ParseCommandLine(r.text(value), r.source(value))
	r.fail(err)
	if len(line.Operands) > 0 {
		r.fail(value.Errorf(`quote an option that holds spaces, as in -o ProxyCommand="ssh -W %h:%p bastion"`, "has a word that is not an option of ssh"))
	}
	for _, flag := range line.Ignored {
		r.warn(value.Errorf("remove it if the node is reached without it", "the ssh flag %s is not honoured", flag))
	}
	r.options = append(r.options, line.Options...)
	if line.ConfigFile != "" {
		r.configFile, r.configFrom = line.ConfigFile, value
	}
}

func (r *variableReader) readText(keyword string, names ...string) {
	value := r.node.Var(names...)
	if text := strings.TrimSpace(r.text(value)); text != "" {
		r.options = append(r.options, r.source(value).Option(keyword, text))
	}
}

func (r *variableReader) readNumber(keyword string, names ...string) {
	if value := r.node.Var(names...); r.text(value) != "" {
		number, err := value.Int()
		r.fail(err)
		r.options = append(r.options, r.source(value).Option(keyword, strconv.Itoa(number)))
	}
}

func (r *variableReader) source(value inventory.Value) sshconfig.Source {
	return sshconfig.Source{Dir: r.dir, Errorf: value.Errorf}
}

func (r *variableReader) text(value inventory.Value) string {
	text, err := value.Text()
	r.fail(err)
	return text
}

func (r *variableReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *variableReader) warnIfSet(advice string, names ...string) {
	if value := r.node.Var(names...); value.Defined() {
		r.warn(value.Errorf(advice, "is not honoured"))
	}
}

func (v *variables) warn(warning error) { v.addWarning(warning.Error()) }

func (v *variables) addWarning(warning string) {
	if !slices.Contains(v.warnings, warning) {
		v.warnings = append(v.warnings, warning)
	}
}
