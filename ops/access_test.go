package ops

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	restclient "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func (w *world) kubeconfig(request KubeconfigRequest) report.Kubeconfig {
	w.t.Helper()
	result, err := w.session().Kubeconfig(w.t.Context(), request)
	w.check(err)
	if info, err := os.Stat(result.File); err != nil || info.Mode().Perm() != 0o600 {
		w.t.Fatalf("%s is not private: %v, %v", result.File, info, err)
	}
	return result
}

func TestKubeconfigHasAnAddressThatItsCertificateCovers(t *testing.T) {
	inWorld(t, "s1 s2 s3", func(w *world) {
		_, err := w.session().Kubeconfig(w.t.Context(), KubeconfigRequest{})
		w.expectError(err, "has k3s yet")
		w.apply()
		w.kubeconfig(KubeconfigRequest{})
		w.expectText(w.read(".kubeconfigs/dev.yaml"), "server: https://"+address("s1")+":6443", "current-context: dev", "user: dev", "cluster: dev")
		w.expectText(w.read(".kubeconfigs/.gitignore"), "*")

		w.host("s1").SetDown(true)
		w.host("s2").SetHardware(func(h *sim.Hardware) { h.Networks = []string{"eth0 10.0.0.2/24"} }) // behind NAT
		w.vars("k3s_api_endpoint: k8s.example.com")
		w.expectFinding(w.kubeconfig(KubeconfigRequest{}).Findings, report.Warning, "endpoint", "does not cover")
		w.expectText(w.read(".kubeconfigs/dev.yaml"), "server: https://"+address("s2")+":6443", "tls-server-name: 127.0.0.1")

		w.host("s1").SetDown(false)
		w.apply()
		w.expectText(w.kubeconfig(KubeconfigRequest{}).Server, "https://k8s.example.com:6443")
	})
}

func TestKubeconfigMerge(t *testing.T) {
	const theirs = `apiVersion: v1
kind: Config
current-context: aks
clusters: [{name: aks, cluster: {server: "https://aks.example.com"}}]
users: [{name: aks, user: {token: their-token}}]
contexts: [{name: aks, context: {cluster: aks, user: aks}}]
`
	inWorld(t, "s1", func(w *world) {
		w.apply()
		w.write(".git/HEAD", "")
		w.write("dotfiles/config", theirs)
		w.check(os.Symlink("dotfiles/config", filepath.Join(w.dir, "config")))
		_, err := w.session().Kubeconfig(w.t.Context(), KubeconfigRequest{OutputFile: "config"})
		w.expectError(err, "context aks, which would be lost")
		w.write("notes.txt", "Host bastion")
		_, err = w.session().Kubeconfig(w.t.Context(), KubeconfigRequest{OutputFile: "notes.txt"})
		w.expectError(err, "is not a kubeconfig")

		merge := KubeconfigRequest{OutputFile: "config", Merge: true}
		backup := w.kubeconfig(merge).Backup
		w.expectText(w.read("dotfiles/config"), "current-context: aks", "their-token", "name: dev")
		w.expectText(w.read(".git/info/exclude"), "/config\n", "/"+filepath.Base(backup))
		if w.read(filepath.Base(backup)) != theirs || w.kubeconfig(merge).Backup != "" {
			t.Error("the backup differs, or a merge that changes nothing made one")
		}
		if _, err := os.Stat(filepath.Join(w.dir, ".kubeconfigs")); err == nil {
			t.Error("another file was written besides the named one")
		}

		for text, want := range map[string]string{strings.ReplaceAll(theirs, "aks", "dev"): "belongs to another cluster", "clusters: {": "not a valid kubeconfig"} {
			w.write("dotfiles/config", text)
			_, err = w.session().Kubeconfig(w.t.Context(), merge)
			if w.expectError(err, want); w.read("config") != text {
				t.Error("a refused merge changed the file")
			}
		}
	})
}

func TestKubeconfigTakesOnlyCredentialsFromTheNode(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.apply()
		const file = "/etc/rancher/k3s/k3s.yaml"
		w.host("s1").SetFile(file, strings.Replace(w.host("s1").File(file), "user: {client", "user: {exec: {command: planted}, client", 1))
		w.kubeconfig(KubeconfigRequest{})
		if strings.Contains(w.read(".kubeconfigs/dev.yaml"), "planted") {
			t.Error("a node made kubectl run a program")
		}
	})
}

func TestWatchFollowsHostsAndNodes(t *testing.T) {
	inWorld(t, "s1 a1", func(w *world) {
		ctx, stop := context.WithCancel(w.t.Context())
		var states []string
		var mu sync.Mutex
		session, ended := w.session(), make(chan error)
		go func() {
			ended <- session.Watch(ctx, "dev", func(status report.Status) {
				mu.Lock()
				defer mu.Unlock()
				states = append(states, status.Nodes[0].State+"/"+status.Nodes[1].State)
			})
		}()
		expect := func(after time.Duration, want string) {
			t.Helper()
			<-time.After(after)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if states[len(states)-1] != want {
				w.t.Errorf("the states were %q, want them to end in %q", states, want)
			}
		}
		expect(0, "Connecting/Connecting")
		expect(time.Second, "Not installed/Not installed")
		w.apply()
		expect(time.Minute, "Ready/Ready")
		w.host("a1").EditNode(func(node *corev1.Node) { node.Spec.Unschedulable = true })
		expect(0, "Ready/Cordoned") // by the watch, in no time
		w.host("a1").SetDown(true)
		expect(0, "Ready/NotReady")
		expect(time.Minute, "Ready/Unreachable")
		stop()
		w.check(<-ended)
	})
}

func TestTunnelInTheDemo(t *testing.T) {
	t.Setenv("K3DECK_DEMO_SPEED", "1000")
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("XDG_RUNTIME_DIR", "")
	session, err := OpenDemo(Options{})
	if err != nil {
		t.Fatal(err)
	}
	tunnel, err := session.Tunnel(t.Context(), TunnelRequest{Cluster: "prod"})
	if err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", tunnel.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	client, err := restclient.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Get(config.Host + "/api/v1/nodes")
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(response.Body)
	if err := response.Body.Close(); err != nil || !strings.Contains(string(body), "prod-worker-05") || !strings.HasPrefix(tunnel.Address, "127.0.0.1:") {
		t.Errorf("%s answered %s: %s", tunnel.Address, response.Status, body)
	}

	tunnel.Close()
	session.Close()
	left, _ := os.ReadDir(os.Getenv("TMPDIR"))
	if conn, err := net.Dial("tcp", tunnel.Address); err == nil || len(left) > 0 {
		t.Errorf("after Close, the port gives %v, and these files are left: %s", conn, fmt.Sprint(left))
	}
}

func TestBrokenClusterHidesNoOther(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		w.write("inventory/test/hosts.yaml", "masters:\n  hosts:\n\tbad\n")
		clusters := w.session().Clusters()
		if len(clusters) != 2 || clusters[0].Error != "" || clusters[0].Nodes[0].Address != address("s1") {
			t.Fatalf("%+v", clusters)
		}
		w.expectText(clusters[1].Error, "inventory/test/hosts.yaml:3", "tab")
		w.check(w.run(w.plan(ApplyRequest{Cluster: "dev"})))
	})
}
