//go:build lab

package lab

import (
	"strings"
	"testing"
)

// ownKustomization is what Flux's guide has people commit before a bootstrap.
const ownKustomization = `# ours
resources: [gotk-components.yaml, gotk-sync.yaml]
commonAnnotations: {team: platform}`

// raceWith has somebody else push a file while the server holds the next push.
func (r repository) raceWith(t testing.TB, name, content string) {
	t.Helper()
	r.setHook(t, "pre-receive", `rm "$0"; unset $(git rev-parse --local-env-vars) GIT_QUARANTINE_PATH
		export GIT_AUTHOR_NAME=Other GIT_COMMITTER_NAME=Other EMAIL=other@example.com
		set -- '`+name+`' '`+content+`'
		`+r.pushScript())
}

func TestFluxThatGoesWrong(t *testing.T) {
	reset(t, 1)
	p, fleet, other := newProject(t), newRepository(t, "fleet"), newRepository(t, "other")
	fleet.push(t, map[string]string{"clusters/dev/greeting.yaml": greeting("hello")})
	log := []string{otherCommit}
	var admin, key string

	step(t, "an unknown host key blocks the plan until it is accepted", func(t *testing.T) {
		p.setVars(t, fleet.overSSH("v2.7.5"))
		fingerprint := strings.Fields(on(t, "bastion", "ssh-keygen -lf /etc/git-server/host_ed25519.pub"))[1]
		p.expect(t, 1, "apply --yes", fingerprint, "--accept-new-host-keys")
		p.expect(t, 2, "plan --accept-new-host-keys", fluxDir+"gotk-sync.yaml", "known_hosts: ssh-ed25519 "+fingerprint, "known_hosts: ecdsa", "known_hosts: ssh-rsa")
	})

	step(t, "a bad log-in, repository or branch changes nothing", func(t *testing.T) {
		stranger, reader := p.newKey(t, "stranger", ""), p.newKey(t, "reader", "")
		addDeployKey(t, strings.TrimSpace(readText(t, reader+".pub")))
		missing, ca := repository("missing"), "ca_file: "+gitCAFile
		for vars, texts := range map[string][]string{
			fluxVars("v2.7.5", fleet.sshURL(), "push_key_file: "+stranger):                          {"no key was accepted", "flux.push_key_file"},
			fluxVars("v2.7.5", fleet.sshURL(), "push_key_file: "+reader):                            {"this deploy key is read only", "flux.push_key_file"},
			missing.overSSH("v2.7.5"):                                                               {"no such repository", "create the repository"},
			missing.overHTTPS("v2.7.5"):                                                             {"no such repository", "create the repository"},
			fleet.overSSH("v2.7.5", "branch: trunk"):                                                {"no branch trunk, only main", "flux.branch"},
			fleet.overSSH("v2.7.4"):                                                                 {"404", "flux.version"},
			fluxVars("v2.7.5", fleet.httpsURL(), "username: operator", "password: "+writingToken):   {"unknown authority", "flux.ca_file"},
			fluxVars("v2.7.5", fleet.httpsURL(), ca, "username: operator", "password: not-the-one"): {"401", "password or token"},
			fluxVars("v2.7.5", fleet.httpsURL(), ca, "bearer_token: "+readingToken):                 {"this user may only read", "flux.push_password"},
		} {
			p.setVars(t, vars)
			p.expect(t, 1, "apply --yes", texts...)
		}
		fleet.expectLog(t, log...)
		expectClean(t, "node1")
	})

	step(t, "a push that a hook refuses installs no Flux", func(t *testing.T) {
		p.setVars(t, fleet.overSSH("v2.7.5"))
		fleet.setHook(t, "pre-receive", "echo 'main is protected: open a merge request' >&2; exit 1")
		p.expect(t, 1, "apply --yes", "main is protected: open a merge request", "lift the branch's protection")
		fleet.expectLog(t, log...)
		admin = p.fetchKubeconfig(t)
		if got := kubectl(t, admin, "get", "namespace", "flux-system", "--ignore-not-found"); got != "" {
			t.Errorf("the cluster has %s", got)
		}
	})

	step(t, "a concurrent push to the bootstrap's folder stops the run", func(t *testing.T) {
		fleet.raceWith(t, fluxDir+"kustomization.yaml", ownKustomization)
		p.expect(t, 1, "apply --yes", "nothing was overwritten", "plan again")
		log = append(log, otherCommit)
		fleet.expectLog(t, log...)
	})

	step(t, "one elsewhere is built upon, and k3deck is killed while it waits for the key", func(t *testing.T) {
		fleet.raceWith(t, "README", "ours")
		apply := p.applyUntilKey(t)
		if err := apply.cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		if r := apply.finish(); !strings.Contains(r.stdout, "trying again on top of it") {
			t.Errorf("the push met no other: %s", r)
		}
		on(t, "node1", "rm /run/k3deck/lock") // it would expire in a minute, which has its own test
		key, log = apply.key, append(log, otherCommit, bootstrapCommit)
		fleet.expectLog(t, log...)
		if got := fleet.git(t, "show", "main:"+fluxDir+"kustomization.yaml", "main:README"); got != ownKustomization+"ours" {
			t.Errorf("the others' files are now:\n%s", got)
		}
	})

	step(t, "the next run shows the same key, and a source that is refused is not ready", func(t *testing.T) {
		apply := p.applyUntilKey(t)
		if apply.key != key {
			t.Errorf("the key went from %q to %q", key, apply.key)
		}
		// This lets in k3deck, which comes from node1, and no pod.
		asGit(t, `from="`+nodeAddress(1)+`",restrict,command="gate deploy" `+key+"\n", "cat >>.ssh/authorized_keys")
		if r := apply.finish(); r.status != 1 || !strings.Contains(r.stdout, "unable to authenticate") || !strings.Contains(r.stdout, "read the repository") {
			t.Fatalf("want the source's failure and the next step, got %s", r)
		}
		p.expect(t, 2, "flux status", "failed", "unable to authenticate")
	})

	step(t, "the next run finishes, with no other commit", func(t *testing.T) {
		addDeployKey(t, key)
		p.expect(t, 0, "apply --yes")
		expectFlux(t, admin, "v2.7.5", fleet)
		expectGreeting(t, admin, "hello")
		fleet.expectLog(t, log...)
		if got := fluxGet(t, admin, "deployment/source-controller", "{.metadata.annotations.team}"); got != "platform" {
			t.Errorf("the user's kustomization gave the annotation %q", got)
		}
		p.expectSteps(t)
	})

	step(t, "known_hosts that lacks the key which Flux is shown is mended", func(t *testing.T) {
		line := strings.TrimSpace(readText(t, p.sshFile("known_hosts")))
		kubectl(t, admin, "-n", "flux-system", "patch", "secret", "flux-system", "-p", `{"stringData":{"known_hosts":"`+line+`"}}`)
		p.expect(t, 1, "flux reconcile --yes", "knownhosts", "host key")
		p.expect(t, 0, "apply --yes", "+ known_hosts: ecdsa")
		expectFlux(t, admin, "v2.7.5", fleet)
	})

	step(t, "Flux applies its own upgrade, and a downgrade is refused", func(t *testing.T) {
		p.setVars(t, fleet.overSSH("v2.8.8"))
		p.expectSteps(t, "flux/flux/commit", "flux/flux/source", "flux/flux/kustomization", "flux/flux/take-over")
		p.expect(t, 0, "apply --yes")
		expectFlux(t, admin, "v2.8.8", fleet)
		owners := kubectl(t, admin, "-n", "flux-system", "get", "deployment", "source-controller", "--show-managed-fields", "-o",
			`jsonpath={range .metadata.managedFields[?(@.fieldsV1.f:metadata.f:labels.f:app\.kubernetes\.io/version)]}{.manager} {end}`)
		if owners != "kustomize-controller" {
			t.Errorf("the version was set by %q", owners)
		}
		p.setVars(t, fleet.overSSH("v2.7.5"))
		p.expect(t, 1, "apply --yes", "cannot go back to v2.7.5", "set flux.version: v2.8.8")
		log = append(log, "Upgrade Flux from v2.7.5 to v2.8.8")
		fleet.expectLog(t, log...)
		p.setVars(t, fleet.overSSH("v2.8.8"))
	})

	step(t, "a suspended Kustomization applies nothing until it is resumed", func(t *testing.T) {
		const root, source = " Kustomization/flux-system --yes", " GitRepository/flux-system --yes"
		p.expect(t, 0, "flux suspend"+root)
		fleet.push(t, map[string]string{"clusters/dev/greeting.yaml": greeting("hello again")})
		p.expect(t, 0, "flux reconcile"+source)
		p.expect(t, 1, "flux reconcile"+root, "is suspended", "flux resume")
		p.expect(t, 0, "plan", "is suspended")
		expectGreeting(t, admin, "hello")
		p.expect(t, 0, "flux resume"+root)
		expectGreeting(t, admin, "hello again")
	})

	step(t, "a Git host that is down is only a warning", func(t *testing.T) {
		alter(t, "bastion", "systemctl stop git-ssh", "systemctl start git-ssh")
		p.expect(t, 0, "plan", "warning", "cannot read "+fleet.sshURL())
	})

	step(t, "a bearer token, and then a password in its place", func(t *testing.T) {
		removeFlux(t, admin)
		p.setVars(t, fluxVars("v2.7.5", other.httpsURL(), "ca_file: "+gitCAFile, "bearer_token: "+writingToken))
		p.expect(t, 0, "apply --yes")
		expectFlux(t, admin, "v2.7.5", other)
		expectFluxSecret(t, admin, "bearerToken ca.crt")
		p.setVars(t, other.overHTTPS("v2.7.5"))
		p.expect(t, 0, "apply --yes")
		expectFluxSecret(t, admin, "ca.crt password username")
		other.expectLog(t, bootstrapCommit)
		p.setVars(t, "")
		p.expectNowhere(t, writingToken)
	})
}
