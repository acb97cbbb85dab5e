//go:build lab

package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// served is a Deployment that answers HTTP, with a budget. It prefers the nodes that its last argument describes.
const served = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      affinity: %[4]s
      containers:
        - name: main
          image: ` + testImage + `
          command: [sh, -c, 'echo %[1]s >/index.html; trap "exit 0" TERM; httpd -f -h / & wait']
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {minAvailable: %[3]d, selector: {matchLabels: {app: %[1]s}}}
`

const (
	spread  = "{podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}"
	onNode2 = "{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [node2]}]}}]}}"
)

func deploy(t *testing.T, admin, name string, replicas, minAvailable int, affinity string) {
	t.Helper()
	mustLab(t, fmt.Sprintf(served, name, replicas, minAvailable, affinity), "kubectl", "--kubeconfig", admin, "apply", "-f", "-")
	awaitKubectl(t, admin, fmt.Sprint(replicas), "get", "pdb", name, "-o", "jsonpath={.status.currentHealthy}")
}

func podUIDs(t *testing.T, admin, app string) []string {
	t.Helper()
	return strings.Fields(kubectl(t, admin, "get", "pods", "-l", "app="+app, "-o", "jsonpath={.items[*].metadata.uid}"))
}

// prober asks for the page ten times a second. The API may be down, so when
// its replica stops answering it looks for another among the pods' addresses.
const prober = `
import socket, time
from concurrent.futures import ThreadPoolExecutor

def answers(address):
    try:
        with socket.create_connection((address, 80), 1) as s:
            s.sendall(b"GET /index.html HTTP/1.0\r\n\r\n")
            return s.makefile("rb").read().endswith(b"web\n")
    except OSError:
        return False

everywhere = [f"10.42.{node}.{pod}" for pod in range(2, 30) for node in range(3)]
known = []
with open("/tmp/probes", "w", 1) as log:
    while True:
        if not any(map(answers, known)):
            known = [a for a, ok in zip(everywhere, ThreadPoolExecutor(len(everywhere)).map(answers, everywhere)) if ok]
        print("ok" if known else "NONE", file=log)
        time.sleep(0.1)
`

// probe sends real requests from node1 until the result is called, which fails the test if one found no replica.
func probe(t *testing.T) (expectAlwaysServed func()) {
	t.Helper()
	writeOn(t, "node1", "/tmp/prober.py", prober)
	on(t, "node1", "rm -f /tmp/probes; systemd-run -q --collect --unit prober python3 /tmp/prober.py")
	eventually(t, time.Minute, "the first answer", func() error {
		_, err := tryOn(t, "node1", "grep -q ok /tmp/probes")
		return err
	})
	return func() {
		t.Helper()
		probes := on(t, "node1", "systemctl is-active prober; systemctl stop prober; cat /tmp/probes")
		ok, none := strings.Count(probes, "ok"), strings.Count(probes, "NONE")
		if t.Logf("%d requests were answered, and %d were not", ok, none); none > 0 || ok < 20 {
			t.Error("a request found no replica, or too few were made")
		}
	}
}

// expectCluster takes each node's version. All must be Ready, and none cordoned.
func expectCluster(t *testing.T, admin string, versions ...string) {
	t.Helper()
	awaitKubectl(t, admin, strings.Join(versions, "=True ")+"=True", "get", "nodes", "-o",
		`jsonpath={range .items[*]}{.status.nodeInfo.kubeletVersion}={.status.conditions[?(@.type=="Ready")].status}{.spec.unschedulable} {end}`)
}

// disturbed runs k3deck, and calls disturb at the first event of the step that has the text. It returns the last event.
func (p project) disturbed(t *testing.T, command, step, text string, disturb func(*os.Process)) (last report.Event) {
	t.Helper()
	cmd := p.command(t, strings.Fields(command+" --yes -o json")...)
	var shown strings.Builder
	cmd.Stderr = &shown
	events, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start k3deck: ", err)
	}
	for lines := bufio.NewScanner(events); lines.Scan() && json.Unmarshal(lines.Bytes(), &last) == nil; {
		if last.Step == step && strings.Contains(last.Text, text) && disturb != nil {
			disturb(cmd.Process)
			disturb = nil
		}
	}
	if err := cmd.Wait(); disturb != nil {
		t.Fatalf("%s never said %q; the run ended with %v, %+v, after:\n%s", step, text, err, last, &shown)
	}
	return last
}

// awaitJob waits for a detached job, and then does at once what the lock's expiry would do: that has its own test.
func awaitJob(t *testing.T, host string, servers ...string) {
	t.Helper()
	eventually(t, rebootTime, "the job on "+host+" to end", func() error {
		_, err := tryOn(t, host, "[ ! -e /run/k3deck/change.pid ]")
		return err
	})
	for _, server := range servers {
		on(t, server, "rm -f /run/k3deck/lock")
	}
}
