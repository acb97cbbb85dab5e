//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const chartUser, chartPassword = "lab", "lab-chart-password"

// chartSources are the bastion's chart repositories, all on plain HTTP.
type chartSources struct{ public, private, oci string }

// chartsAt takes the bastion's address as the client sees it: bastionAddress for k3deck.
func chartsAt(address string) chartSources {
	return chartSources{
		public:  "http://" + address + ":8080/charts",
		private: "http://" + address + ":8080/private-charts",
		oci:     "oci://" + address + ":5000/charts",
	}
}

// The repositories as k3deck reaches them, and as the real helm and all else inside does.
var operatorCharts, helmCharts = chartsAt(bastionAddress), chartsAt("198.51.100.2")

// ciliumVars turns k3s's own network off, and asks for the stand-in Cilium.
func ciliumVars(version string) string {
	return `k3s_server_args: [--flannel-backend=none, --disable-network-policy, --disable-kube-proxy, --disable=servicelb]
cilium_repository: ` + operatorCharts.public + `
cilium_version: ` + version + "\n"
}

// releaseVars takes each entry of helm_releases without its braces.
func releaseVars(entries ...string) string {
	return "helm_releases:\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"
}

// expectRelease checks what the real helm lists, as in "web-1.0.0 1 deployed". Empty means nothing.
func expectRelease(t testing.TB, kubeconfig, name, want string) {
	t.Helper()
	var listed []struct{ Chart, Revision, Status string }
	if err := json.Unmarshal([]byte(realHelm(t, kubeconfig, "list", "-A", "-o", "json", "--filter", "^"+name+"$")), &listed); err != nil {
		t.Fatal(err)
	}
	if got := strings.Trim(fmt.Sprint(listed), "[{}]"); got != want {
		t.Fatalf("helm lists %s as %q, want %q", name, got, want)
	}
}

// ciliumTraces lists what Cilium has put on a host.
func ciliumTraces(t testing.TB, host string) string {
	t.Helper()
	return on(t, host, `{ ip -br link; iptables-save | sed 's/^/v4 /'; ip6tables-save | sed 's/^/v6 /'; find /etc/cni; } | grep -i cilium || true`)
}

// chartRequests counts those that the bastion has had, over HTTP and OCI.
func chartRequests(t testing.TB) string {
	t.Helper()
	return on(t, "bastion", "journalctl --sync; journalctl -q -o cat -u mirror | grep charts/ | wc -l")
}

// realHelm runs where the nodes can be reached without the bastion.
func realHelm(t testing.TB, kubeconfig string, args ...string) string {
	t.Helper()
	return mustLab(t, "", append([]string{"helm", "--kubeconfig", kubeconfig}, args...)...)
}

// addVolume makes a PersistentVolume without a class, which one claim of the chart store can bind.
func addVolume(t testing.TB, kubeconfig, name string) {
	t.Helper()
	mustLab(t, fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/volumes/%[1]s, type: DirectoryOrCreate}
`, name), "kubectl", "--kubeconfig", kubeconfig, "apply", "-f", "-")
}

// failController makes the host's Cilium agent report a failing controller until mend is called.
func failController(t testing.TB, host, message string) (mend func()) {
	t.Helper()
	const file = "/run/cilium/fail-controller"
	writeOn(t, host, file, message)
	return func() { on(t, host, "rm "+file) }
}
