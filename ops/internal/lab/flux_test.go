//go:build lab

package lab

import (
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

const bootstrapCommit, otherCommit = "Add Flux v2.7.5 component and sync manifests", "Somebody else's change"

// TestFlux has many parts, as a cluster for each would take too long. k3deck reaches Git through node1 unless a part says otherwise.
func TestFlux(t *testing.T) {
	reset(t, 1)
	p, fleet, other := newProject(t), newRepository(t, "fleet"), newRepository(t, "other")
	p.trustGitHost(t)
	p.setVars(t, fleet.overSSH("v2.7.5"))
	var admin string

	step(t, "one apply takes a bare host to a Flux that follows an empty repository over SSH", func(t *testing.T) {
		apply := p.applyUntilKey(t)
		admin = p.fetchKubeconfig(t)
		if got := p.expect(t, 0, "flux key").stdout; got != apply.key+"\n" {
			t.Errorf("flux key prints %q, and apply showed %q", got, apply.key)
		}
		if asked := gitRequests(t, "deploy", func() { apply.addKey(t) }); !slices.Contains(asked, "pack") {
			t.Errorf("nothing was fetched with the deploy key: %q", asked)
		}
		expectFlux(t, admin, "v2.7.5", fleet)
		expectFluxSecret(t, admin, "identity identity.pub known_hosts")
		fleet.expectLog(t, bootstrapCommit)
		if got, want := fleet.git(t, "ls-tree", "-r", "--format=%(objectmode) %(path)", "main"), "100644 "+fluxDir+"gotk-components.yaml\n100644 "+fluxDir+"gotk-sync.yaml\n100644 "+fluxDir+"kustomization.yaml"; got != want {
			t.Errorf("the commit has:\n%s\nwant:\n%s", got, want)
		}
	})

	step(t, "a second run only lists the refs, by any way to the Git host", func(t *testing.T) {
		expectOneListing(t, func() { p.expect(t, 0, "apply --yes", "nothing to do") })
		fleet.expectLog(t, bootstrapCommit)
		// Without a way through node1, only ssh_config's can have been taken.
		configureSSHD(t, "node1", "PermitOpen 127.0.0.1:6443")
		for _, way := range []string{
			"HostName " + bastionAddress + "\n  HostKeyAlias [" + gitHost + "]:2222",
			"ProxyJump ubuntu@" + bastionAddress + "\nHost " + bastionAddress + "\n  UserKnownHostsFile " + knownHostsFile + "\n  " + labKey,
		} {
			p.writeSSH(t, "config", "Host "+gitHost+"\n  "+way+"\n")
			expectOneListing(t, func() { p.expectSteps(t) })
		}
		p.writeSSH(t, "config", "")
	})

	step(t, "a pushed Sealed Secrets controller arrives, and its key opens what is sealed", func(t *testing.T) {
		controller, key := sealingController(t)
		fleet.push(t, map[string]string{"clusters/dev/sealed-secrets.yaml": controller})
		p.expect(t, 0, "flux reconcile --yes")
		kubectl(t, admin, "-n", "kube-system", "wait", "--for=condition=Ready", "pod/sealed-secrets", "--timeout=60s")
		status := decoded[report.Flux](t, p, 0, "flux status")
		if revision := "main@sha1:" + fleet.tip(t); len(status.Objects) != 2 || slices.ContainsFunc(status.Objects, func(o report.FluxObject) bool { return o.State != report.FluxReady || o.Revision != revision }) {
			t.Errorf("want two objects that are ready at %s, got %+v", revision, status)
		}
		awaitKubectl(t, admin, "true", "-n", "kube-system", "get", "endpointslices", "-l", "kubernetes.io/service-name=sealed-secrets", "-o", "jsonpath={.items[*].endpoints[*].conditions.ready}")
		p.expectSealed(t, key)
	})

	step(t, "the same over HTTPS, in a repository that has files", func(t *testing.T) {
		removeFlux(t, admin)
		other.push(t, map[string]string{"README": "ours\n", "clusters/dev/greeting.yaml": greeting("hello")})
		p.setVars(t, other.overHTTPS("v2.7.5"))
		var run result
		if asked := gitRequests(t, "reader", func() { run = p.expect(t, 0, "apply --yes") }); !slices.Contains(asked, "pack") {
			t.Errorf("nothing was fetched as the cluster's user: %q", asked)
		}
		expectFlux(t, admin, "v2.7.5", other)
		expectFluxSecret(t, admin, "ca.crt password username")
		expectGreeting(t, admin, "hello")
		if strings.Contains(run.String(), writingToken) || strings.Contains(run.String(), readingToken) {
			t.Errorf("a password shows in %s", run)
		}
		expectOneListing(t, func() { p.expect(t, 0, "apply --yes", "nothing to do") })
		other.expectLog(t, otherCommit, bootstrapCommit)

		direct := elsewhere(t, "kubeconfig: "+admin+"\n"+other.overHTTPS("v2.7.5"))
		expectOneListing(t, func() { direct.expectSteps(t) })
		other.push(t, map[string]string{"clusters/dev/greeting.yaml": greeting("hello again")})
		direct.expect(t, 0, "flux reconcile --yes")
		expectGreeting(t, admin, "hello again")
	})
}

func greeting(text string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting, namespace: default}, data: {text: " + text + "}}\n"
}

func expectGreeting(t testing.TB, admin, want string) {
	t.Helper()
	if got := kubectl(t, admin, "get", "configmap", "greeting", "-o", "jsonpath={.data.text}"); got != want {
		t.Fatalf("the greeting is %q, want %q", got, want)
	}
}
