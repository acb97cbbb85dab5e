//go:build lab

package lab

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestSSHRoutes(t *testing.T) {
	reset(t, 3)

	t.Run("an alias behind two jump hosts, from Include and Match", func(t *testing.T) {
		p := sshProject(t, labKey+"Include conf.d/*\n")
		p.writeSSH(t, "conf.d/lab", fmt.Sprintf(`Host inner
  HostName %s
Match originalhost deep exec "test %%n = deep"
  HostName %s
  ProxyJump bastion,inner
`, nodeAddress(1), nodeAddress(2)))
		p.write(t, "inventory/dev/hosts.yaml", "masters: {hosts: {deep: }}\n")
		p.expectReached(t)
		if logins := sshdLines(t, "node2", "Accepted publickey for ubuntu from "+nodeAddress(1)); logins != 1 {
			t.Errorf("node2 saw %d log-ins from node1", logins)
		}
	})

	t.Run("a ProxyCommand that is run", func(t *testing.T) {
		sshProject(t, labKey+"Host 198.51.100.*\n  ProxyCommand ssh -F "+runDir+"/ssh_config bastion busybox nc %h %p\n").expectReached(t)
	})

	t.Run("a ProxyCommand of ssh -W shares one log-in", func(t *testing.T) {
		before := sshdLines(t, "bastion", "Accepted")
		sshProject(t, labKey+"Host 198.51.100.*\n  ProxyCommand ssh -q -W %h:%p bastion\n").expectReached(t)
		if logins := sshdLines(t, "bastion", "Accepted") - before; logins != 1 {
			t.Errorf("the bastion saw %d log-ins", logins)
		}
	})

	t.Run("a bastion at its MaxStartups is tried again, and logged in to once", func(t *testing.T) {
		configureSSHD(t, "bastion", "MaxStartups 1")
		logins, throttles := sshdLines(t, "bastion", "Accepted"), sshdLines(t, "bastion", "beginning MaxStartups throttling")
		occupant, err := net.Dial("tcp", bastionAddress+":22")
		if err != nil {
			t.Fatal(err)
		}
		if greeting, err := bufio.NewReader(occupant).ReadString('\n'); !strings.HasPrefix(greeting, "SSH-") {
			t.Fatalf("sshd said %q, %v", greeting, err)
		}
		front := newRelay(t)
		go func() {
			select {
			case <-front.ended:
			case <-t.Context().Done():
			}
			_ = occupant.Close()
		}()
		sshProject(t, labKey+front.config()).expectReached(t)
		if sshdLines(t, "bastion", "beginning MaxStartups throttling") == throttles {
			t.Error("the bastion dropped no connection")
		}
		if logins = sshdLines(t, "bastion", "Accepted") - logins; logins != 1 {
			t.Errorf("the bastion saw %d log-ins for three nodes", logins)
		}
	})

	t.Run("a bastion that forwards nothing is named", func(t *testing.T) {
		configureSSHD(t, "bastion", "AllowTcpForwarding no")
		sshProject(t, labKey).expectUnreached(t, "AllowTcpForwarding")
	})
}

func TestSSHKnownHosts(t *testing.T) {
	reset(t, 1)
	on(t, "node1", "cd /etc/ssh; ssh-keygen -q -t ecdsa -N '' -f ecdsa; ssh-keygen -q -t rsa -b 2048 -N '' -f rsa")
	const allTypes = "HostKey /etc/ssh/ecdsa\nHostKey /etc/ssh/rsa\n"
	bastionLine, _, _ := strings.Cut(readText(t, knownHostsFile), "\n")
	// Each case would record the key if k3deck took it for a new one.
	expectKnown := func(t *testing.T, p project) {
		t.Helper()
		before := readText(t, p.sshFile("known_hosts"))
		p.expectReached(t, "--accept-new-host-keys")
		if after := readText(t, p.sshFile("known_hosts")); after != before {
			t.Errorf("known_hosts went from\n%s\nto\n%s", before, after)
		}
	}

	t.Run("one type is recorded of the three that are offered", func(t *testing.T) {
		configureSSHD(t, "node1", allTypes)
		if offered := mustLab(t, "", "inside", "ssh-keyscan", nodeAddress(1)); strings.Count(offered, nodeAddress(1)) != 3 {
			t.Fatalf("node1 offers:\n%s", offered)
		}
		p := sshProject(t, labKey)
		for _, file := range []string{"ssh_host_ed25519_key", "ecdsa", "rsa"} {
			p.writeSSH(t, "known_hosts", bastionLine+"\n"+nodeAddress(1)+" "+on(t, "node1", "ssh-keygen -yf /etc/ssh/"+file)+"\n")
			expectKnown(t, p)
		}
		p.writeSSH(t, "known_hosts", bastionLine+"\n"+nodeAddress(1)+" "+readText(t, keyFile+".pub"))
		p.expect(t, 1, "plan --accept-new-host-keys", "known_hosts:2", "ssh-keygen")
	})

	t.Run("hashed names are read and written as OpenSSH does", func(t *testing.T) {
		p := sshProject(t, labKey+"HashKnownHosts yes\n")
		file := p.sshFile("known_hosts")
		tool(t, nil, "ssh-keygen", "-H", "-f", file)
		expectKnown(t, p)
		tool(t, nil, "ssh-keygen", "-R", nodeAddress(1), "-f", file)
		p.expectReached(t, "--accept-new-host-keys")
		if found := tool(t, nil, "ssh-keygen", "-F", nodeAddress(1), "-f", file); !strings.Contains(found, "|1|") {
			t.Errorf("ssh-keygen finds %q", found)
		}
	})

	t.Run("a host certificate from a known authority", func(t *testing.T) {
		p := sshProject(t, labKey)
		authority := p.newKey(t, "authority", "")
		p.writeSSH(t, "host.pub", on(t, "node1", "cat /etc/ssh/ecdsa.pub"))
		tool(t, nil, "ssh-keygen", "-q", "-s", authority, "-h", "-I", "node1", "-n", nodeAddress(1), p.sshFile("host.pub"))
		writeOn(t, "node1", "/etc/ssh/ecdsa-cert.pub", readText(t, p.sshFile("host-cert.pub")))
		configureSSHD(t, "node1", allTypes+"HostCertificate /etc/ssh/ecdsa-cert.pub")
		p.writeSSH(t, "known_hosts", bastionLine+"\n@cert-authority 198.51.100.* "+readText(t, authority+".pub"))
		expectKnown(t, p)
		p.writeSSH(t, "known_hosts", bastionLine+"\n@cert-authority 198.51.100.* "+readText(t, keyFile+".pub"))
		p.expectUnreached(t, "SHA256:")
	})

	t.Run("an unknown key is asked about on a terminal", func(t *testing.T) {
		p := sshProject(t, labKey)
		p.writeSSH(t, "known_hosts", bastionLine+"\n")
		fingerprint := strings.Fields(on(t, "node1", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key"))[1]
		p.openCommand(t, "status").see(fingerprint, "Answer no, yes, all").enter("yes").see("Not installed", "exit=2")
		expectKnown(t, p)
	})
}
