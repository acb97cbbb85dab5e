//go:build lab

package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// installByHand installs k3s as a playbook would: `VARIABLES sh install.sh ARGS`.
func installByHand(t *testing.T, host, version, variables, args string) {
	t.Helper()
	writeOn(t, host, "/etc/rancher/k3s/registries.yaml",
		fmt.Sprintf("mirrors: {docker.io: {endpoint: ['%[1]s']}, quay.io: {endpoint: ['%[1]s']}, ghcr.io: {endpoint: ['%[1]s']}, gcr.io: {endpoint: ['%[1]s']}}\n", registryURL))
	on(t, host, fmt.Sprintf(`curl -sfo /tmp/install.sh %[1]s/install.sh
		INSTALL_K3S_ARTIFACT_URL=%[1]s/download INSTALL_K3S_VERSION=%s %s timeout 120 sh /tmp/install.sh %s`,
		nodeMirror, version, variables, args))
}

// adminKubeconfig copies the kubeconfig of the nth node, with that node's address in it.
func adminKubeconfig(t testing.TB, n int) string {
	t.Helper()
	text := on(t, fmt.Sprint("node", n), "cat /etc/rancher/k3s/k3s.yaml")
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(strings.Replace(text, "127.0.0.1", nodeAddress(n), 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// awaitKubectl waits until kubectl prints exactly want.
func awaitKubectl(t testing.TB, kubeconfig, want string, args ...string) {
	t.Helper()
	eventually(t, 90*time.Second, fmt.Sprintf("kubectl %s to print %q", args, want), func() error {
		got, err := tryKubectl(t, kubeconfig, args...)
		if err == nil && got != want {
			return errors.New(got)
		}
		return err
	})
}

// expectRefusal runs a script that must fail and say why.
func expectRefusal(t *testing.T, host, script, cause string) {
	t.Helper()
	if output, err := tryOn(t, host, "exec 2>&1; "+script); err == nil || !strings.Contains(output, cause) {
		t.Errorf("%s: want a failure with %q, got error %v and:\n%s", script, cause, err, output)
	}
}

func TestStandinRunsPodsAndUninstalls(t *testing.T) {
	reset(t, 2)
	installByHand(t, "node1", oldVersion, "", "server --disable traefik --token=secret")
	token := on(t, "node1", "cat /var/lib/rancher/k3s/server/node-token")
	installByHand(t, "node2", oldVersion, "K3S_URL=https://"+nodeAddress(1)+":6443 K3S_TOKEN="+token, "--node-label zone=b")

	admin := adminKubeconfig(t, 1)
	awaitKubectl(t, admin, "True True "+oldVersion+" "+oldVersion, "get", "nodes", "-o",
		`jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status} {.items[*].status.nodeInfo.kubeletVersion}`)
	awaitKubectl(t, admin, `["server","--disable","traefik","--token","********"]`, "get", "nodes", "-l",
		"node-role.kubernetes.io/control-plane=true", "-o", `jsonpath={.items[*].metadata.annotations.k3s\.io/node-args}`)

	awaitKubectl(t, admin, "serviceaccount/default", "get", "serviceaccount", "default", "-o", "name")
	kubectl(t, admin, "run", "web", "--image", testImage, `--overrides={"spec":{"nodeSelector":{"zone":"b"}}}`,
		"--", "sh", "-c", "echo hello >/index.html; exec httpd -f -h /")
	kubectl(t, admin, "wait", "--for=condition=Ready", "pod/web", "--timeout=90s")
	address := kubectl(t, admin, "get", "pod", "web", "-o", "jsonpath={.status.podIP}")
	awaitKubectl(t, admin, "hello", "exec", "web", "--", "cat", "/index.html")

	before := on(t, "node2", "pgrep -x httpd")
	on(t, "node2", "timeout 60 systemctl restart k3s-agent")
	if after := on(t, "node2", "pgrep -x httpd"); after != before {
		t.Errorf("the pod's process went from %s to %s when the agent restarted", before, after)
	}
	if page := on(t, "node1", "curl -sf -m 5 http://"+address); page != "hello" {
		t.Errorf("from the other node the pod answered %q", page)
	}

	for host, script := range map[string]string{"node1": "k3s-uninstall.sh", "node2": "k3s-agent-uninstall.sh"} {
		on(t, host, script)
		left := on(t, host, `set +e
			ls -d /usr/local/bin/* /etc/systemd/system/k3s* /etc/rancher/k3s /var/lib/rancher/k3s /var/lib/kubelet /run/k3s
			ps -eo comm | grep -E 'k3s|kube|kine|containerd|httpd'
			ip route show root 10.42.0.0/16`)
		if left != "" {
			t.Errorf("%s left on %s:\n%s", script, host, left)
		}
	}
}

func TestStandinIsStrict(t *testing.T) {
	reset(t, 2)
	installByHand(t, "node1", newVersion, "K3S_TOKEN=first", "")

	installByHand(t, "node2", newVersion, "INSTALL_K3S_SKIP_START=true K3S_TOKEN=wrong K3S_URL=https://"+nodeAddress(1)+":6443", "")
	on(t, "node2", "systemctl start --no-block k3s-agent")
	eventually(t, 30*time.Second, "the agent to retry its wrong token", func() error {
		_, err := tryOn(t, "node2", `journalctl -u k3s-agent | grep 'not authorized'
			[ "$(systemctl show -P SubState k3s-agent)" = start ]`)
		return err
	})

	on(t, "node1", "systemctl stop k3s")
	expectRefusal(t, "node1", "timeout 30 k3s server --no-such-flag", "flag provided but not defined")
	expectRefusal(t, "node1", "timeout 30 k3s server --token second", "encrypted with different token")
	on(t, "node1", "curl -sfo /usr/local/bin/k3s "+nodeMirror+"/download/"+oldVersion+"/k3s")
	expectRefusal(t, "node1", "timeout 30 k3s server", "a newer minor version")
}

// swapBinary stops a host's unit and gives it another release.
func swapBinary(t *testing.T, host, unit, version string) {
	t.Helper()
	on(t, host, fmt.Sprintf("systemctl stop %s; curl -sfo /usr/local/bin/k3s %s/download/%s/k3s", unit, nodeMirror, version))
}

// awaitFreshNode waits for a Ready report of this version, made at since or later.
func awaitFreshNode(t *testing.T, kubeconfig, node, version string, since time.Time) {
	t.Helper()
	eventually(t, 30*time.Second, "a fresh report from "+node, func() error {
		got, err := tryKubectl(t, kubeconfig, "get", "node", node, "-o", `jsonpath={.status.nodeInfo.kubeletVersion} `+
			`{range .status.conditions[?(@.type=="Ready")]}{.status} {.lastHeartbeatTime}{end}`)
		if heartbeat, ok := strings.CutPrefix(got, version+" True "); !ok || heartbeat < since.UTC().Format(time.RFC3339) {
			return errors.Join(errors.New(got), err)
		}
		return nil
	})
}

func TestStandinRestoresEtcd(t *testing.T) {
	const db = "/var/lib/rancher/k3s/server/db"
	join := func(n int) string { return "server: https://" + nodeAddress(n) + ":6443\n" }
	reset(t, 4)
	for i, config := range []string{"cluster-init: true\n", join(1), join(1), join(1)} {
		host := fmt.Sprint("node", i+1)
		writeOn(t, host, "/etc/rancher/k3s/config.yaml", config+"token: secret\n")
		installByHand(t, host, oldVersion, "", []string{"server", "agent"}[i/3])
	}
	admin := adminKubeconfig(t, 2)
	kubectl(t, admin, "create", "configmap", "before")
	on(t, "node2", `k3s etcd-snapshot save --name mine 2>&1 | grep 'Snapshot mine-node2-.* saved'
		name=$(k3s etcd-snapshot ls | awk 'NR == 2 {print $1}')
		cp `+db+`/snapshots/$name /root/snapshot
		k3s etcd-snapshot delete --etcd-server https://127.0.0.1:6443 $name
		[ ! -e `+db+`/snapshots/$name ]`)
	kubectl(t, admin, "create", "configmap", "after")

	restore := "timeout 60 k3s server --cluster-reset --cluster-reset-restore-path=/root/snapshot"
	expectRefusal(t, "node2", restore+" --server=", "address already in use")
	for _, host := range []string{"node1", "node2", "node3"} {
		on(t, host, "k3s-killall.sh; mv "+db+" "+db+"-old")
	}
	expectRefusal(t, "node2", "k3s etcd-snapshot save", "connection refused")
	expectRefusal(t, "node2", restore, "while server URL is set")
	expectRefusal(t, "node2", restore+" --server= --token other", "different token")
	since := time.Now()
	on(t, "node2", restore+" --server= --etcd-s3=false; timeout 60 systemctl start k3s")
	for _, host := range []string{"node1", "node3"} {
		writeOn(t, host, "/etc/rancher/k3s/config.yaml.d/join.yaml", join(2)+"cluster-init: false\n")
		on(t, host, "timeout 60 systemctl start k3s")
	}
	on(t, "node4", "systemctl stop k3s-agent; k3s certificate rotate; timeout 60 systemctl start k3s-agent")
	for n := 1; n <= 4; n++ {
		awaitFreshNode(t, admin, fmt.Sprint("node", n), oldVersion, since)
	}
	for n := 1; n <= 3; n++ {
		awaitKubectl(t, adminKubeconfig(t, n), "configmap/before", "get", "configmap", "before", "after", "--ignore-not-found", "-o", "name")
	}
	if voters := on(t, "node2", "/opt/k8s/bin/etcdctl member list | grep -c 'started.*false$'"); voters != "3" {
		t.Errorf("etcd has %s voters, want 3", voters)
	}
}

func TestStandinReleasesAndSQLiteRestore(t *testing.T) {
	const server, step = "/var/lib/rancher/k3s/server", "v1.33.10+k3s1"
	reset(t, 1)
	installByHand(t, "node1", oldVersion, "", "")
	admin := adminKubeconfig(t, 1)

	swapBinary(t, "node1", "k3s", "v1.34.1+k3s9")
	on(t, "node1", "tar -C "+server+" -cf /root/db.tar db")
	expectRefusal(t, "node1", "timeout 30 k3s server", "broken on purpose")
	if touched := on(t, "node1", "find "+server+"/db -newer /root/db.tar"); touched != "" {
		t.Errorf("the release that exits at once touched:\n%s", touched)
	}
	swapBinary(t, "node1", "k3s", "v1.34.2+k3s9")
	expectRefusal(t, "node1", "timeout 30 k3s server", "broken on purpose")
	swapBinary(t, "node1", "k3s", step)
	expectRefusal(t, "node1", "timeout 30 k3s server", "a newer minor version")

	sums := func() []string {
		return strings.Split(on(t, "node1", "cd "+server+"/tls; sha256sum server-ca.crt client-admin.crt"), "\n")
	}
	before, since := sums(), time.Now()
	on(t, "node1", "cd "+server+"; rm -r db; tar -xf /root/db.tar; k3s certificate rotate; timeout 30 systemctl start k3s")
	awaitFreshNode(t, admin, "node1", step, since)
	if after := sums(); after[0] != before[0] || after[1] == before[1] {
		t.Errorf("rotation must keep the CA and replace the leaf; before %q, after %q", before, after)
	}
}

func TestMirror(t *testing.T) {
	get := func(path string) (finalPath string, body []byte) {
		response, err := (&http.Client{Transport: &http.Transport{}}).Get(operatorMirror + path)
		if err != nil {
			t.Fatal(err)
		}
		body, err = io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v", path, response.Status, err)
		}
		return response.Request.URL.Path, body
	}
	for channel, want := range map[string]string{"stable": oldVersion, "v1.33": oldVersion, "latest": newVersion, "v1.34": newVersion} {
		if target, _ := get("/channels/" + channel); filepath.Base(target) != want {
			t.Errorf("the channel %s leads to %s, want %s", channel, target, want)
		}
	}
	sums, err := os.ReadFile(filepath.Join(airgapDir(oldVersion), "sha256sum-amd64.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string]bool{"/download/": true, "/corrupt/": false} {
		_, binary := get(folder + strings.Replace(oldVersion, "+", "%2B", 1) + "/k3s")
		if got := strings.Contains(string(sums), fmt.Sprintf("%x  k3s\n", sha256.Sum256(binary))); got != want {
			t.Errorf("the binary under %s matches its checksum: %t, want %t", folder, got, want)
		}
	}
}
