//go:build lab

package lab

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// startAgent runs an ssh-agent that holds the keys in this order, and returns its socket.
func startAgent(t *testing.T, keys ...string) string {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "agent")
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	output, err := agent.StdoutPipe()
	if err == nil {
		err = agent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() }) // it is killed when the test ends
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	tool(t, []string{"SSH_AUTH_SOCK=" + socket}, append([]string{"ssh-add"}, keys...)...)
	return socket
}

// authorize lets ubuntu log in with one more key until the test ends.
func authorize(t *testing.T, key string, hosts ...string) {
	t.Helper()
	const file = "/home/ubuntu/.ssh/authorized_keys2"
	for _, host := range hosts {
		writeOn(t, host, file, readText(t, key+".pub"))
		alter(t, host, "chmod 644 "+file, "rm "+file)
	}
}

func TestSSHLogIn(t *testing.T) {
	reset(t, 2)
	nodes := []string{"node1", "node2"}

	t.Run("an agent with too many keys", func(t *testing.T) {
		p := sshProject(t, "")
		var keys []string
		for i := range 8 {
			keys = append(keys, p.newKey(t, fmt.Sprint("other", i), ""))
		}
		socket := startAgent(t, append(keys, keyFile)...)
		agent := "IdentityAgent " + socket + "\n"
		sshProject(t, agent).expectUnreached(t, "too many keys were offered", "IdentitiesOnly")

		// With the public half alone, only the agent can sign.
		p.writeSSH(t, "lab.pub", readText(t, keyFile+".pub"))
		sshProject(t, agent+"IdentitiesOnly yes\nIdentityFile "+p.sshFile("lab.pub")).expectReached(t)

		p = newProject(t)
		status := p.command(t, "status", "-o", "json")
		status.Env = append(status.Env, "SSH_AUTH_SOCK="+socket)
		p.setVars(t, "ansible_ssh_common_args: -F "+runDir+"/ssh_config -J bastion -o IdentitiesOnly=no\n")
		expectReachedBy(t, status)
	})

	t.Run("a key that only an agent has", func(t *testing.T) {
		socket := startAgent(t, keyFile)
		sshProject(t, "IdentityAgent "+socket).expectReached(t)
		sshProject(t, "IdentitiesOnly yes\nIdentityAgent "+socket).expectUnreached(t, "no key to offer")
		status := sshProject(t, "").command(t, "status", "-o", "json")
		status.Env = append(status.Env, "SSH_AUTH_SOCK="+socket)
		expectReachedBy(t, status)
	})

	t.Run("a user certificate", func(t *testing.T) {
		p := sshProject(t, "")
		authority, key := p.newKey(t, "authority", ""), p.newKey(t, "id_ed25519", "")
		for _, node := range nodes {
			writeOn(t, node, "/etc/ssh/users.pub", readText(t, authority+".pub"))
			configureSSHD(t, node, "TrustedUserCAKeys /etc/ssh/users.pub")
		}
		p.expectUnreached(t, "no key was accepted")
		tool(t, nil, "ssh-keygen", "-q", "-s", authority, "-I", "operator", "-n", "ubuntu", key+".pub")
		p.expectReached(t)
		sshProject(t, "IdentityAgent "+startAgent(t, key)).expectReached(t)
	})

	t.Run("an encrypted key", func(t *testing.T) {
		p := sshProject(t, "")
		authorize(t, p.newKey(t, "id_ed25519", "open sesame"), nodes...)
		p.expectUnreached(t, "passphrase", "ssh-add")
		p.openCommand(t, "status").see("Passphrase for the key").enter("slip").see("That was not it").enter("open sesame").
			see("exit=2").expectTimes(2, "Not installed").expectTimes(2, "Passphrase for").expectTimes(0, "sesame")
	})

	t.Run("a password", func(t *testing.T) {
		for _, node := range nodes {
			setPassword(t, node, "ubuntu", userPassword)
		}
		p := sshProject(t, "")
		p.expectUnreached(t, "ansible_password")
		p.openCommand(t, "status").see("SSH password for").enter(userPassword).
			see("exit=2").expectTimes(2, "Not installed").expectTimes(1, "SSH password").expectTimes(0, "secret")
		p.write(t, "group_vars/masters.yaml", fmt.Sprintf("ansible_password: %q\n", userPassword))
		p.write(t, "group_vars/workers.yaml", fmt.Sprintf("ansible_ssh_pass: %q\n", userPassword))
		configureSSHD(t, "node2", "PasswordAuthentication no\nKbdInteractiveAuthentication yes")
		p.expectReached(t)
	})

	t.Run("root, with no sudo", func(t *testing.T) {
		for _, node := range nodes {
			alter(t, node, "mv /usr/bin/sudo /root; install -D /home/ubuntu/.ssh/authorized_keys /root/.ssh/authorized_keys", "mv /root/sudo /usr/bin")
		}
		p := newProject(t)
		p.expectUnreached(t, "sudo is not installed", "log in as root")
		p.expectReached(t, "-e", "ansible_user=root")
	})

	t.Run("a one-time code on the bastion", func(t *testing.T) {
		// The secret and its codes are the example of RFC 4226.
		alter(t, "bastion", `cp /etc/pam.d/sshd /root/pam
			echo 'HOTP ubuntu - 3132333435363738393031323334353637383930' >/etc/users.oath
			sed -i 's|^@include common-auth|auth required pam_oath.so usersfile=/etc/users.oath|' /etc/pam.d/sshd`,
			"mv /root/pam /etc/pam.d/sshd; rm -f /etc/users.oath*")
		configureSSHD(t, "bastion", "KbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive")
		p := newProject(t)
		p.expectUnreached(t, "prompts for a code", "in a terminal")
		p.openCommand(t, "status").see("One-time password").enter("755224").
			see("exit=2").expectTimes(2, "Not installed").expectTimes(1, "One-time password")

		for _, node := range nodes {
			setPassword(t, node, "ubuntu", userPassword)
			configureSudo(t, node, sudoWantsPassword)
		}
		ui := p.openUI(t).see("One-time password", "enter answer").enter("287082")
		ui.see("Password for sudo", "enter answer").press("-l", userPassword).expectTimes(0, "secret").press("Enter")
		ui.see("node1  ○ Not installed", "node2  ○ Not installed").press("a").see("steps on 2 nodes")
	})
}
