//go:build lab

// Package lab holds the end-to-end tests. `testdata/lab/lab test` runs them in
// the operator's network namespace; docs/lab.md describes the lab. They share
// its hosts, so none may call t.Parallel.
package lab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	oldVersion = "v1.33.4+k3s1" // the channels stable and v1.33
	newVersion = "v1.34.3+k3s1" // the channels latest and v1.34

	// A mirror has /install.sh, /download, /corrupt and /channels.
	bastionAddress = "192.0.2.2"
	operatorMirror = "http://" + bastionAddress + ":8080" // only the operator reaches it
	nodeMirror     = "http://198.51.100.2:8080"           // only the nodes reach it
	registryURL    = "http://198.51.100.2:5000"           // docker.io and quay.io, for the nodes
	testImage      = "busybox:1"                          // waits for a signal unless given a command

	labScript = "../../../testdata/lab/lab"
)

var (
	runDir         = filepath.Join(cmp.Or(os.Getenv("K3DECK_LAB_DIR"), "/var/tmp/k3deck-lab"), "run")
	keyFile        = filepath.Join(runDir, "id_ed25519") // for the user ubuntu on every host
	knownHostsFile = filepath.Join(runDir, "known_hosts")
	k3deckBinary   = filepath.Join(runDir, "k3deck")
	helmBinary     = filepath.Join(runDir, "../cache/helm/bin/helm")
)

// TestMain refuses to run where the lab's addresses would lead somewhere else.
func TestMain(m *testing.M) {
	addresses, err := net.InterfaceAddrs()
	if err != nil || !strings.Contains(fmt.Sprint(addresses), "192.0.2.1/24") {
		fmt.Println("these tests run only in the lab: use testdata/lab/lab test")
		os.Exit(1)
	}
	m.Run()
}

// nodeAddress returns the address of node1 for 1, and so on.
func nodeAddress(n int) string { return "198.51.100." + strconv.Itoa(10+n) }

// airgapDir holds a release's binary, checksums and images, and install.sh.
func airgapDir(version string) string { return filepath.Join(runDir, "mirror/download", version) }

// result is what a finished command left.
type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", r.status, r.stdout, r.stderr)
}

// execute fails the test only if the command cannot be run at all.
func execute(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		t.Fatalf("%s: %v", cmd, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// tryLab runs a verb of the lab script and returns its trimmed standard output.
func tryLab(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(labScript, args...)
	cmd.Stdin = strings.NewReader(stdin)
	r := execute(t, cmd)
	if r.status != 0 {
		return strings.TrimSpace(r.stdout), fmt.Errorf("lab %s: %s", strings.Join(args, " "), r)
	}
	return strings.TrimSpace(r.stdout), nil
}

func mustLab(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	output, err := tryLab(t, stdin, args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// reset gives the test n bare nodes, node1 upwards. If the test fails, it shows their k3s logs.
func reset(t testing.TB, n int) {
	t.Helper()
	mustLab(t, "", "reset", strconv.Itoa(n))
	t.Cleanup(func() {
		for i := 1; i <= n && t.Failed(); i++ {
			journal, err := tryOn(t, "node"+strconv.Itoa(i), "journalctl -q -o cat -n 25 -u k3s -u k3s-agent | cut -c 1-300")
			t.Logf("the journal of node%d (error: %v):\n%s", i, err, journal)
		}
	})
}

// on runs a shell script as root on a host and returns its trimmed standard output.
func on(t testing.TB, host, script string) string {
	t.Helper()
	return mustLab(t, "", "on", host, "sh", "-ec", script)
}

// tryOn is on for a script that may fail. The error holds all its output.
func tryOn(t testing.TB, host, script string) (string, error) {
	t.Helper()
	return tryLab(t, "", "on", host, "sh", "-ec", script)
}

// writeOn writes a file as root on a host, with its directories.
func writeOn(t testing.TB, host, path, content string) {
	t.Helper()
	mustLab(t, content, "on", host, "sh", "-ec", `mkdir -p "${1%/*}"; cat >"$1"`, "sh", path)
}

// kubectl runs where the nodes can be reached without the bastion.
func kubectl(t testing.TB, kubeconfig string, args ...string) string {
	t.Helper()
	return mustLab(t, "", append([]string{"kubectl", "--kubeconfig", kubeconfig}, args...)...)
}

func tryKubectl(t testing.TB, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	return tryLab(t, "", append([]string{"kubectl", "--kubeconfig", kubeconfig}, args...)...)
}

// eventually polls until check returns nil, and fails the test with its last error at the deadline.
func eventually(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.After(limit)
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for err := check(); err != nil; err = check() {
		select {
		case <-deadline:
			t.Fatalf("waited %s for %s: %v", limit, what, err)
		case <-ticker.C:
		}
	}
}

// project is an operator's directory, with a home of its own.
type project struct {
	dir, home string
	// env is added to k3deck's environment.
	env []string
	// inside runs k3deck where the nodes can be reached without the bastion.
	inside bool
}

// newProject copies the lab's example for the nodes of the last reset:
// inventory/dev/hosts.yaml (node1 in masters, the rest in workers) and group_vars/all.yaml.
func newProject(t testing.TB) project {
	t.Helper()
	p := project{dir: t.TempDir(), home: t.TempDir()}
	if err := os.CopyFS(p.dir, os.DirFS(filepath.Join(runDir, "project"))); err != nil {
		t.Fatal(err)
	}
	return p
}

// write adds or replaces a file of the project.
func (p project) write(t testing.TB, name, content string) {
	t.Helper()
	path := filepath.Join(p.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// command prepares k3deck with nothing of the caller's environment. It ends with the test.
func (p project) command(t testing.TB, args ...string) *exec.Cmd {
	return p.program(t, k3deckBinary, args...)
}

func (p project) program(t testing.TB, name string, args ...string) *exec.Cmd {
	if p.inside {
		name, args = "nsenter", append([]string{"--net=/run/netns/k3lab", name}, args...)
	}
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = p.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "TERM=xterm-256color", "LANG=C.UTF-8"}, p.env...)
	for _, kind := range []string{"CONFIG", "CACHE", "DATA", "STATE"} {
		cmd.Env = append(cmd.Env, "XDG_"+kind+"_HOME="+filepath.Join(p.home, strings.ToLower(kind)))
	}
	return cmd
}

// run runs k3deck to its end, with no terminal.
func (p project) run(t testing.TB, args ...string) result {
	t.Helper()
	return execute(t, p.command(t, args...))
}
