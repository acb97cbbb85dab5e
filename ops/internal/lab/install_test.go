//go:build lab

package lab

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const rebootTime = 90 * time.Second

func TestInstallByCommand(t *testing.T) {
	const token = "marked-secret-token"
	reset(t, 3)
	p := newProject(t)
	p.setVars(t, "k3s_token: "+token+`
k3s_server_args: ["--disable traefik"]
k3s_config: {node-label: [zone=a, node-role.kubernetes.io/worker=true]}
k3s_env: {GREETING: "it's \"$(id)\" \\ here"}
node_sysctls: {net.core.somaxconn: 1234}
`)
	const dataLine = "/dev/sdb1 /srv/swapdata ext4 noauto 0 2"
	writeOn(t, "node2", "/etc/fstab", "# swap is below\n/swap.img none swap noauto 0 0\n"+dataLine+"\n")
	fstab := on(t, "node2", "cat /etc/fstab")

	p.expect(t, 2, "status", "Not installed")
	shown := p.expect(t, 2, "plan", "+ disable: traefik").String()
	p.expect(t, 1, "apply", "--yes")
	p.expect(t, 1, "apply --yes --readonly", "read-only")
	expectClean(t, "node1", "node2", "node3")

	shown += p.expect(t, 0, "apply --yes -o json", `"state":"done"`).String()
	admin := p.fetchKubeconfig(t)
	expectReady(t, admin, "node1", "node2", "node3")
	expectPodRuns(t, admin, "node3")
	p.expectSteps(t)
	p.expect(t, 0, "apply --yes", "nothing to do")
	p.expect(t, 0, "status", "3 of 3")
	p.expectCalmOverview(t)
	p.expectNodeView(t, "node3")

	if info, err := os.Stat(admin); err != nil || info.Mode().Perm() != 0o600 || kubectl(t, admin, "config", "current-context") != "dev" {
		t.Errorf("the kubeconfig is not private, or not named after the cluster: %v, %v", info, err)
	}
	if got := kubectl(t, admin, "get", "nodes", "-o", "name", "-l", "zone=a,node-role.kubernetes.io/worker"); strings.Count(got, "node/") != 3 {
		t.Errorf("the labelled nodes are %q", got)
	}
	if got := on(t, "node2", `grep -v '^#' /etc/fstab; tr '\0' '\n' </proc/$(systemctl show -P MainPID k3s-agent)/environ | grep GREETING`); got != dataLine+"\n"+`GREETING=it's "$(id)" \ here` {
		t.Errorf("fstab and the environment have:\n%s", got)
	}

	t.Run("kubectl works through the tunnel, from where no node can be reached", func(t *testing.T) {
		program := filepath.Join(runDir, "../cache/k8s/1.34.3/bin/kubectl")
		if r := p.expect(t, 0, "tunnel -- "+program+" get nodes"); strings.Count(r.stdout, " Ready ") != 3 {
			t.Error(r)
		}
		p.expect(t, 0, "tunnel -- "+program+" exec probe -- echo carried", "carried")
	})

	t.Run("the token is in no output, journal or node's log", func(t *testing.T) {
		shown += p.expect(t, 0, "runs show").String() + on(t, "node1", "journalctl -o cat; ps -eo args") + on(t, "node2", "journalctl -o cat; ps -eo args")
		err := filepath.WalkDir(p.home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				data, _ := os.ReadFile(path)
				shown += string(data)
			}
			return err
		})
		if err != nil || strings.Contains(shown, token) {
			t.Errorf("the token shows, or: %v", err)
		}
		if mode := on(t, "node2", "stat -c %a $(grep -rl "+token+" /etc) | sort -u"); mode != "600" {
			t.Errorf("files with the token have the modes %q", mode)
		}
	})

	t.Run("settings outlive a reboot, and drift is found", func(t *testing.T) {
		boot := on(t, "node2", "cat /proc/sys/kernel/random/boot_id; sysctl -qw net.core.somaxconn=99")
		_, _ = tryOn(t, "node2", "reboot") // the host may go down before it answers
		eventually(t, rebootTime, "node2 to come back", func() error {
			_, err := tryOn(t, "node2", `[ "$(cat /proc/sys/kernel/random/boot_id)" != `+boot+` ]; systemctl is-active ssh; systemctl is-active k3s-agent`)
			return err
		})
		p.expectSteps(t)
		on(t, "node3", "sysctl -qw net.ipv4.ip_forward=0; systemctl stop k3s-agent")
		p.expectSteps(t, "prepare/node3/sysctls", "k3s/node3/start", "k3s/node3/register")
		p.expect(t, 0, "apply --yes")
		p.expectSteps(t)
	})

	t.Run("destroy leaves the hosts clean", func(t *testing.T) {
		writeOn(t, "node3", "/var/lib/rancher/k3s/storage/pvc-1_shop_db/data", "rows")
		p.expect(t, 1, "destroy --yes", "--confirm")
		p.expect(t, 1, "destroy --yes --confirm prod", "prod")
		p.expect(t, 0, "destroy --yes --confirm dev", "pvc-1_shop_db")
		expectClean(t, "node1", "node2", "node3")
		if got := on(t, "node2", "cat /etc/fstab"); got != fstab {
			t.Errorf("fstab is now:\n%s", got)
		}
		p.expect(t, 0, "destroy --yes --confirm dev", "nothing to do")
	})
}

func TestFailedInstallsAreFinishedByTheNext(t *testing.T) {
	reset(t, 2)
	p := newProject(t)

	p.setVars(t, "k3s_version: v1.33.99+k3s1\n")
	p.expect(t, 1, "apply --yes", "there is no k3s v1.33.99+k3s1", "group_vars/dev.yaml:1")
	expectClean(t, "node1", "node2")

	p.setVars(t, "k3s_release_url: "+nodeMirror+"/corrupt\n")
	p.expect(t, 1, "apply --yes", "node1: wrong checksum", "apply again")
	if left := on(t, "node1", "ls -A /usr/local/bin"); left != "" {
		t.Errorf("a wrong checksum left %q", left)
	}

	// Only the operator reaches this mirror, so k3deck has to push.
	pushed := "k3s_version: stable\nk3s_release_url: " + operatorMirror + "/download\n"
	p.setVars(t, pushed+"k3s_agent_args: [--kubelet-arg=no-such-flag=1]\n")
	p.expect(t, 1, "apply --yes", "uploading k3s", "node2: k3s-agent keeps failing", "unknown flag: --no-such-flag")
	p.expect(t, 2, "status", "Failing")

	p.setVars(t, pushed)
	p.expect(t, 0, "apply --yes")
	awaitKubectl(t, p.fetchKubeconfig(t), "True True", "get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
	p.expectSteps(t)

	on(t, "node1", "systemctl stop k3s")
	p.expectUsageFromHost(t, "node1")
}

func TestAirGapWithFlannelOff(t *testing.T) {
	reset(t, 2)
	p := newProject(t)
	p.setVars(t, "k3s_airgap_dir: "+airgapDir(oldVersion)+`
k3s_installer_url:
k3s_registries:
k3s_bin_dir: /opt/bin
k3s_config: {flannel-backend: none, data-dir: /var/lib/elsewhere}
`)
	requests := on(t, "bastion", "journalctl -q -u mirror | wc -l")
	p.expect(t, 0, "apply --yes", "Upload the air-gap images")
	if got := kubectl(t, p.fetchKubeconfig(t), "get", "nodes", "--no-headers"); strings.Count(got, "NotReady") != 2 {
		t.Errorf("with no network the nodes are:\n%s", got)
	}
	eventually(t, rebootTime, "the images to be imported", func() error {
		_, err := tryOn(t, "node2", "/opt/bin/k3s ctr -n k8s.io images ls -q | grep busybox")
		return err
	})
	if after := on(t, "bastion", "journalctl -q -u mirror | wc -l"); after != requests {
		t.Errorf("the mirror's log went from %s to %s lines", requests, after)
	}
	p.expectSteps(t)
	writeOn(t, "node1", "/var/lib/elsewhere/photos/cat", "not k3s's")
	on(t, "node1", "mkdir -p /var/lib/elsewhere/storage/nas; mount -t tmpfs nas /var/lib/elsewhere/storage/nas; touch /var/lib/elsewhere/storage/nas/rows")
	p.expect(t, 1, "destroy --yes --confirm dev", "storage/nas is still mounted")
	on(t, "node1", "test -e /var/lib/elsewhere/storage/nas/rows; umount /var/lib/elsewhere/storage/nas")
	p.expect(t, 0, "destroy --yes --confirm dev")
	expectClean(t, "node1", "node2")
	if left := on(t, "node1", "ls -d /opt/bin/* /var/lib/elsewhere/* 2>/dev/null || true"); left != "/var/lib/elsewhere/photos" {
		t.Errorf("want only what is not k3s's left, got: %s", left)
	}
}
