//go:build lab

package lab

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

func TestSSHInstallOnAnAwkwardHost(t *testing.T) {
	reset(t, 1)
	setPassword(t, "node1", "ubuntu", userPassword)
	greetUnder(t, "node1", "fish")
	configureSudo(t, "node1", "Defaults requiretty, use_pty, lecture=always, timestamp_timeout=0, umask=0077, secure_path=/usr/bin\n"+
		"Defaults log_input, log_output, !compress_io\n"+sudoWantsPassword)
	on(t, "node1", "for dir in /tmp /var/tmp; do mount -t tmpfs -o noexec,mode=1777 tmpfs $dir; done")
	p := newProject(t)
	p.write(t, "password", userPassword+"\n")
	// Only the operator reaches this mirror, so k3s is uploaded.
	p.setVars(t, "k3s_release_url: "+operatorMirror+"/download\n")

	shown := p.expect(t, 0, "apply --yes --become-password-file password", "uploading k3s").String()
	p.expect(t, 0, "status --become-password-file password", "1 of 1")
	if got, want := on(t, "node1", "sha256sum </usr/local/bin/k3s")[:64], tool(t, nil, "sha256sum", airgapDir(oldVersion)+"/k3s")[:64]; got != want {
		t.Errorf("k3s has the checksum %s, want %s", got, want)
	}

	processes, err := p.firstHost(t, userPassword).Run(t.Context(), remote.Call{Script: remote.Script{Name: "processes", Body: "ps axeww"}})
	if err != nil || !strings.Contains(processes[0], "sudo -S") {
		t.Fatalf("want sudo among the processes, got %q, %v", processes, err)
	}
	shown += processes[0] + p.expect(t, 0, "runs show").String() + on(t, "node1", "journalctl -o cat; find /var/log/sudo-io -type f -size -1000k -exec cat {} +")
	shown += tool(t, nil, "find", p.home, "-type", "f", "-exec", "cat", "{}", "+")
	if strings.Contains(shown, "$(secret)") {
		t.Error("the sudo password is in an output, a log or the process list")
	}
}

func TestSSHFindsK3sOffThePath(t *testing.T) {
	reset(t, 1)
	on(t, "node1", "mkdir -p /srv/tools")
	installByHand(t, "node1", oldVersion, "INSTALL_K3S_BIN_DIR=/srv/tools", "server")
	if found, err := tryLab(t, "", "ssh", "node1", "sudo sh -c 'command -v k3s'"); err == nil {
		t.Fatalf("sudo finds %s", found)
	}
	p := newProject(t)
	if r := p.run(t, "status"); !strings.Contains(r.stdout, oldVersion) || strings.Contains(r.stdout, "Not installed") {
		t.Error(r)
	}
	p.expect(t, 0, "plan --only k3s", "nothing to do")
}

func TestSSHLocalConnection(t *testing.T) {
	reset(t, 1)
	p := newProject(t)
	configureSudo(t, "node1", "Defaults requiretty")
	writeOn(t, "node1", "/home/ubuntu/k3deck", readText(t, k3deckBinary))
	writeOn(t, "node1", "/home/ubuntu/group_vars/all.yaml", readText(t, p.dir+"/group_vars/all.yaml"))
	writeOn(t, "node1", "/home/ubuntu/inventory/dev/hosts.yaml", "masters: {hosts: {node1: {ansible_connection: local}}}\n")
	on(t, "node1", "chown -R ubuntu /home/ubuntu; chmod +x /home/ubuntu/k3deck; systemctl stop ssh")
	const k3deck = "cd /home/ubuntu; runuser -u ubuntu -- ./k3deck "
	on(t, "node1", k3deck+"apply --yes")
	if status := on(t, "node1", k3deck+"status"); !strings.Contains(status, "1 of 1") {
		t.Error(status)
	}
}

// applyDisturbed applies to one node, and calls disturb as k3s is started there. The run may go on or fail.
func (p project) applyDisturbed(t *testing.T, node string, disturb func()) {
	t.Helper()
	step := "k3s/" + node + "/start"
	apply := p.command(t, "apply", "--yes", "--limit", node, "-o", "json")
	var shown bytes.Buffer
	apply.Stderr = &shown
	events, err := apply.StdoutPipe()
	if err == nil {
		err = apply.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var event struct{ Step, State, Text string }
	for lines := bufio.NewScanner(events); lines.Scan(); {
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			t.Fatal(err)
		}
		if event.Step == step && event.State == "running" && disturb != nil {
			disturb()
			disturb = nil
		}
	}
	if err := apply.Wait(); disturb != nil || (err == nil) != (event.State == "done") {
		t.Fatalf("want %s to run, and the status to agree with the last event; got %v and %+v after:\n%s", step, err, event, &shown)
	}
	t.Logf("disturbed at %s, the run ended with %+v", step, event)
}

func TestSSHDropAndRebootDuringApply(t *testing.T) {
	reset(t, 2)
	front := newRelay(t)
	p := sshProject(t, labKey+front.config())

	p.applyDisturbed(t, "node1", front.cut)
	p.expect(t, 0, "apply --yes --limit node1")

	boot := on(t, "node2", "cat /proc/sys/kernel/random/boot_id")
	p.applyDisturbed(t, "node2", func() { _, _ = tryOn(t, "node2", "reboot -f") }) // it goes down before it answers
	eventually(t, rebootTime, "node2 to come back", func() error {
		_, err := tryOn(t, "node2", `[ "$(cat /proc/sys/kernel/random/boot_id)" != `+boot+` ]; systemctl is-active ssh`)
		return err
	})
	p.expect(t, 0, "apply --yes")
	awaitKubectl(t, p.fetchKubeconfig(t), "True True", "get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
	p.expectSteps(t)
}
