//go:build lab

package lab

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

// fluxDir is where a bootstrap of the cluster dev puts its files.
const fluxDir = "clusters/dev/flux-system/"

// fluxVars takes the releases from the bastion. Each of more is a line of the variable.
func fluxVars(version, url string, more ...string) string {
	lines := []string{"version: " + version, "url: " + url, "source: " + operatorMirror + "/flux-releases", "timeout: 90"}
	return "flux:\n  " + strings.Join(append(lines, more...), "\n  ") + "\n"
}

func (r repository) overSSH(version string, more ...string) string {
	return fluxVars(version, r.sshURL(), append(more, "push_key_file: "+gitKeyFile)...)
}

// overHTTPS gives the cluster a user who may only read.
func (r repository) overHTTPS(version string, more ...string) string {
	return fluxVars(version, r.httpsURL(), append(more, "ca_file: "+gitCAFile,
		"username: reader", "password: "+readingToken, "push_username: operator", "push_password: "+writingToken)...)
}

// trustGitHost records one of the Git host's three keys, and not the one that Flux will be shown.
func (p project) trustGitHost(t testing.TB) {
	t.Helper()
	p.writeSSH(t, "known_hosts", "["+gitHost+"]:2222 "+readText(t, filepath.Join(runDir, "keys/git.pub")))
}

// waitingApply is an apply that has shown a deploy key.
type waitingApply struct {
	cmd    *exec.Cmd
	events io.Reader
	// output has all that it has printed.
	output *strings.Builder
	key    string
}

// applyUntilKey returns once apply says that it waits for the key.
func (p project) applyUntilKey(t testing.TB) waitingApply {
	t.Helper()
	a := waitingApply{cmd: p.command(t, "apply", "--yes", "-o", "json"), output: &strings.Builder{}}
	stdout, err := a.cmd.StdoutPipe()
	if a.cmd.Stderr = a.cmd.Stdout; err == nil {
		err = a.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	a.events = io.TeeReader(stdout, a.output)
	for lines := bufio.NewScanner(a.events); lines.Scan(); {
		var event report.Event
		if json.Unmarshal(lines.Bytes(), &event) != nil || !strings.HasSuffix(event.Step, "/deploy-key") {
			continue
		}
		if event.State == report.Log && strings.HasPrefix(event.Text, "ecdsa-sha2-nistp384 ") {
			a.key = event.Text
		} else if event.State == report.Waiting && a.key != "" {
			return a
		}
	}
	t.Fatalf("apply did not wait for a key: %s", a.finish())
	return a
}

func (a waitingApply) finish() result {
	_, _ = io.Copy(io.Discard, a.events) // output has it
	_ = a.cmd.Wait()                     // the status tells
	return result{stdout: a.output.String(), status: a.cmd.ProcessState.ExitCode()}
}

// addKey lets the apply go on, and checks that it succeeds.
func (a waitingApply) addKey(t testing.TB) result {
	t.Helper()
	addDeployKey(t, a.key)
	r := a.finish()
	if r.status != 0 {
		t.Fatal(r)
	}
	return r
}

// fluxGet prints objects of the namespace flux-system by a JSONPath template.
func fluxGet(t testing.TB, admin, objects, template string) string {
	t.Helper()
	return kubectl(t, admin, "-n", "flux-system", "get", objects, "-o", "jsonpath="+template)
}

// expectFlux checks at once, with no waiting: apply promises that Flux runs, and has fetched and applied the tip.
func expectFlux(t testing.TB, admin, version string, r repository) {
	t.Helper()
	got := fluxGet(t, admin, "gitrepositories,kustomizations", `{range .items[*]}{.status.conditions[?(@.type=="Ready")].status} {.status.artifact.revision}{.status.lastAppliedRevision};{end}`)
	if want := strings.Repeat("True main@sha1:"+r.tip(t)+";", 2); got != want {
		t.Fatalf("the source and the Kustomization are %q, want %q", got, want)
	}
	// The last label is kustomize-controller's.
	got = fluxGet(t, admin, "deployments", `{range .items[*]}{.status.updatedReplicas}/{.status.readyReplicas} {.metadata.labels.app\.kubernetes\.io/version} {.metadata.labels.kustomize\.toolkit\.fluxcd\.io/name};{end}`)
	if want := strings.Repeat("1/1 "+version+" flux-system;", 4); got != want {
		t.Fatalf("the controllers are %q, want %q", got, want)
	}
}

// expectFluxSecret checks the names of its keys.
func expectFluxSecret(t testing.TB, admin, keys string) {
	t.Helper()
	if got := kubectl(t, admin, "-n", "flux-system", "get", "secret", "flux-system", "-o", `go-template={{range $key, $_ := .data}}{{$key}} {{end}}`); got != keys {
		t.Errorf("the Secret has %q, want %q", got, keys)
	}
}

// removeFlux is quicker than a reset. The controllers go first, or they would prune the namespace.
func removeFlux(t testing.TB, admin string) {
	t.Helper()
	kubectl(t, admin, "-n", "flux-system", "delete", "deployments,replicasets,secrets", "--all", "--ignore-not-found")
	kubectl(t, admin, "-n", "flux-system", "delete", "pods", "--all", "--ignore-not-found")
	kubectl(t, admin, "delete", "customresourcedefinitions", "-l", "app.kubernetes.io/part-of=flux")
}
