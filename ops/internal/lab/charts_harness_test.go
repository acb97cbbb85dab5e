//go:build lab

package lab

import (
	"fmt"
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

// helmCharts are the repositories as the real helm reaches them.
var helmCharts = chartsAt("198.51.100.2")

// realHelm runs where the nodes can be reached without the bastion.
func realHelm(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	return mustLab(t, "", append([]string{"helm", "--kubeconfig", kubeconfig}, args...)...)
}

// addVolume makes a PersistentVolume without a class, which one claim of the chart store can bind.
func addVolume(t *testing.T, kubeconfig, name string) {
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
func failController(t *testing.T, host, message string) (mend func()) {
	t.Helper()
	const file = "/run/cilium/fail-controller"
	writeOn(t, host, file, message)
	return func() { on(t, host, "rm "+file) }
}
