//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHostKeysAndRefusals(t *testing.T) {
	reset(t, 2)
	p := newProject(t)
	known := filepath.Join(p.dir, "known_hosts")
	jump := "ansible_ssh_common_args: -o ProxyJump=ubuntu@" + bastionAddress + " -o UserKnownHostsFile=" + known + "\n"
	p.setVars(t, jump)
	p.expect(t, 1, "apply --yes", "SHA256:", "--accept-new-host-keys")
	p.expect(t, 2, "plan --accept-new-host-keys")
	p.expect(t, 2, "plan")

	recorded, err := os.ReadFile(known)
	if lines := strings.Count(string(recorded), "\n"); err != nil || lines != 3 {
		t.Fatalf("want a line each for the bastion and two nodes, got %q, %v", recorded, err)
	}
	genuine, err := os.ReadFile(knownHostsFile)
	if err != nil {
		t.Fatal(err)
	}
	p.write(t, "known_hosts", strings.NewReplacer(nodeAddress(1), nodeAddress(2), nodeAddress(2), nodeAddress(1)).Replace(string(genuine)))
	p.expect(t, 1, "apply --yes --accept-new-host-keys", "ssh-keygen", "known_hosts:")

	p.setVars(t, "")
	on(t, "node2", ": >/home/ubuntu/.ssh/authorized_keys")
	p.expect(t, 1, "apply --yes", "node2", filepath.Base(keyFile), "--skip-unreachable")
	on(t, "node2", "systemctl stop ssh")
	p.expect(t, 2, "status", "Unreachable", "refused")
	expectClean(t, "node1", "node2")
}
