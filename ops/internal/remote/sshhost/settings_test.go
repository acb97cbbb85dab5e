package sshhost

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

func targetOf(h remote.Host) *target { return h.(*host).carrier.(sshCarrier).target }

func TestPrecedenceIsAnsiblesThenOpenSSHs(t *testing.T) {
	for want, variables := range map[string]vars{
		"config@192.0.2.1:1":   nil,
		"var@192.0.2.1:2":      {"ansible_user": "var", "ansible_port": "2", "ansible_ssh_common_args": "-l common -p 3"},
		"common@192.0.2.1:3":   {"ansible_ssh_common_args": "-l common -p3", "ansible_ssh_extra_args": "-o User=extra"},
		"args@192.0.2.1:1":     {"ansible_ssh_args": "-C -o ControlMaster=auto -o 'User args'", "ansible_user": "var"},
		"alias@192.0.2.1:5":    {"ansible_user": "var", "ansible_ssh_user": "alias", "ansible_port": 2, "ansible_ssh_port": 5},
		"at@[2001:db8::1]:22":  {"ansible_host": "at@[2001:db8::1]"},
		"var@other.invalid:22": {"ansible_host": "Other.Invalid", "ansible_user": "var", "ansible_connection": "ansible.builtin.ssh"},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.config("Host node\n  HostName 192.0.2.1\n  User config\n  Port 1\n")
			host, route, err := f.resolve(variables)
			f.check(err)
			f.want("place", targetOf(host).place(), want)
			f.want("warnings", len(route.Warnings), 0)
		})
	}
}

func TestConnectTimeout(t *testing.T) {
	f := newFixture(t)
	f.want("default", targetOf(f.host(22, nil)).timeout, 10*time.Second)
	slow := through(22)
	slow["ansible_timeout"] = 45
	node := targetOf(f.host(22, slow))
	f.want("node and jump host", []time.Duration{node.timeout, node.jump.timeout}, []time.Duration{45 * time.Second, 45 * time.Second})
}

func TestTheInventoryMayNameTheConfigFile(t *testing.T) {
	f := newFixture(t)
	f.pool.options.ConfigFile = ""
	f.write("ssh.cfg", "Host node\n  ProxyJump gate\nHost gate\n  HostName 192.0.2.2\n  User hop\n")
	_, route, err := f.resolve(vars{"ansible_ssh_args": "-F ssh.cfg"})
	f.check(err)
	f.want("via", route.Via, "hop@192.0.2.2:22")

	_, _, err = f.resolve(vars{"ansible_ssh_args": "-F absent.cfg"})
	f.wantError(err, "hosts.yaml:4", "-F does not exist")
}

func TestFaultyVariablesAreBlamed(t *testing.T) {
	for _, test := range []struct {
		name  string
		value any
		want  string
	}{
		{"ansible_port", "twenty", "whole number"},
		{"ansible_port", 70000, "1 to 65535"},
		{"ansible_timeout", -1, "seconds"},
		{"ansible_host", "192.0.2.1:22", "ansible_port"},
		{"ansible_host", "a;b", "character"},
		{"ansible_host", "-oProxyCommand=x", "character"},
		{"ansible_user", "$(id)", "shell would act on"},
		{"ansible_connection", "winrm", "use ssh or local"},
		{"ansible_become_method", "doas", "sudo only"},
		{"ansible_become_exe", "sudo; id", "one program"},
		{"ansible_ssh_private_key_file", "${K3DECK_UNSET}/key", "not set"},
		{"ansible_ssh_common_args", `-o "ProxyJump=a`, "quote"},
		{"ansible_ssh_common_args", "-o ProxyCommand=ssh bastion", "not an option"},
		{"ansible_ssh_common_args", "-o ProxyJump=", "no value"},
		{"ansible_ssh_common_args", "-J 'a;b'", "ProxyJump is not valid"},
		{"ansible_ssh_common_args", "-c rot13", "Ciphers leaves nothing"},
		{"ansible_ssh_extra_args", []string{"-q"}, "single value"},
	} {
		t.Run(test.name+" "+test.want, func(t *testing.T) {
			f := newFixture(t)
			f.config("User ops\nProxyCommand connect %r %h\n")
			_, _, err := f.resolve(vars{test.name: test.value})
			f.wantError(err, test.name, test.want)
			if fault, ok := errors.AsType[*inventory.Error](err); !ok || fault.Line != 4 {
				t.Errorf("got %#v, want an inventory error at line 4", err)
			}
		})
	}
}

func TestAJumpLoopIsRefused(t *testing.T) {
	f := newFixture(t)
	f.config("Host *\n  ProxyJump gate\n")
	_, _, err := f.resolve(nil)
	f.wantError(err, "ssh_config:3", "gate is reached through itself", "ProxyJump none")
}

func TestWhatIsNotHonouredIsNamed(t *testing.T) {
	f := newFixture(t)
	f.config("PKCS11Provider /usr/lib/card.so\nVerifyHostKeyDNS no\nForwardAgent yes\nMatch !version 1\n  Port 1\n")
	_, route, err := f.resolve(vars{
		"ansible_host_key_checking": "no", "ansible_become_flags": "-i",
		"ansible_ssh_common_args": "-K -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
	})
	f.check(err)
	wanted := []string{
		"ssh_config:2: PKCS11Provider", "Match version", "ansible_host_key_checking", "ansible_become_flags",
		"flag -K", "StrictHostKeyChecking=no", "UserKnownHostsFile",
	}
	f.wantError(errors.New(strings.Join(route.Warnings, " ")), wanted...)
	f.want("warnings and port", []int{len(route.Warnings), route.Port}, []int{len(wanted), 22})
}

func TestAlgorithmLists(t *testing.T) {
	f := newFixture(t)
	usual, known := []string{"a1", "a2", "b"}, []string{"a1", "a2", "b", "weak"}
	for list, want := range map[string]string{"b,unknown,a*": "b a1 a2", "+weak": "a1 a2 b weak", "-a*": "b", "^weak": "weak a1 a2 b"} {
		f.want(list, strings.Join(applyAlgorithmList(list, usual, known), " "), want)
	}
	host := f.host(f.server(sshtest.Config{}).Port, sshArgs("-o HostKeyAlgorithms=rsa-sha2-512"))
	f.wantError(f.ping(host), "no host key algorithm in common", "offers only ssh-ed25519")
}
