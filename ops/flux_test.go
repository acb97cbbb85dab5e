package ops

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	sshURL    = "ssh://git@git.example.com/fleet.git"
	overSSH   = "url: '" + sshURL + "', "
	overHTTPS = "url: 'https://git.example.com/fleet.git', "
	stockFlux = overSSH + "version: v2.7.0, "
	fluxDir   = "clusters/dev/flux-system/"

	bootstrapSteps = "network commit components secret deploy-key sync controllers source kustomization"
)

// fluxWorld has a running cluster, and an empty repository that takes any deploy key.
type fluxWorld struct {
	helmWorld
	git *sim.Repository
}

func withRepository(w helmWorld) fluxWorld {
	repository := w.fleet.Repository("git.example.com/fleet.git")
	repository.AcceptKeysAfter(0)
	return fluxWorld{w, repository}
}

func inFluxWorld(t *testing.T, test func(w fluxWorld)) {
	t.Helper()
	inHelmWorld(t, func(w helmWorld) { test(withRepository(w)) })
}

func (w fluxWorld) planFlux(keys string) *Plan {
	w.t.Helper()
	w.vars("flux: {" + keys + "}")
	return w.plan(ApplyRequest{})
}

func (w fluxWorld) expectFluxSteps(plan *Plan, names string) {
	w.t.Helper()
	var ids []string
	for name := range strings.FieldsSeq(names) {
		ids = append(ids, "flux/flux/"+name)
	}
	w.expectSteps(plan, ids...)
}

// applyFlux must take these steps, and leave nothing. It returns their diffs.
func (w fluxWorld) applyFlux(keys, steps string) (diffs string) {
	w.t.Helper()
	plan := w.planFlux(keys)
	w.expectFluxSteps(plan, steps)
	w.check(w.run(plan))
	w.expectSteps(w.planFlux(keys))
	for _, step := range plan.Report().Steps {
		diffs += step.Diff
	}
	return diffs
}

func (w fluxWorld) expectLog(subjects ...string) {
	w.t.Helper()
	if got := w.git.Log("main"); len(got) != len(subjects) || len(got) > 0 && !strings.HasPrefix(got[0], subjects[0]) {
		w.t.Fatalf("the commits are %q, want %q", got, subjects)
	}
}

func (w fluxWorld) secretData(key string) string {
	data, err := base64.StdEncoding.DecodeString(kube.Text(w.object("Secret flux-system/flux-system"), "data", key))
	w.check(err)
	return string(data)
}

func (w fluxWorld) steer(action, object string) *Plan {
	w.t.Helper()
	plan, err := w.session().PlanFlux(w.t.Context(), FluxRequest{Action: action, Object: object})
	w.check(err)
	w.record(plan.Report())
	return plan
}

// expectFlux takes each object as "KIND/NAME STATE".
func (w fluxWorld) expectFlux(version string, objects ...string) report.Flux {
	w.t.Helper()
	status, err := w.session().Flux(w.t.Context(), "")
	w.check(err)
	w.record(status)
	got := []string{status.Version}
	for _, o := range status.Objects {
		got = append(got, o.Kind+"/"+o.Name+" "+o.State)
	}
	w.expectSame(strings.Join(got, ", "), strings.Join(append([]string{version}, objects...), ", "))
	return status
}

var bothReady = []string{"GitRepository/flux-system ready", "Kustomization/flux-system ready"}

func bootstrapFiles(version, path string) map[string]string {
	files, _ := fluxstandin.Bootstrap(version, sshURL, "main", path)
	return files
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: " + name + "}}"
}

func TestFluxIsBootstrappedBesideTheUsersFiles(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		own := "# ours\nresources: [gotk-components.yaml, gotk-sync.yaml]\npatches:\n- target: {name: helm-controller, kind: Deployment}\n  patch: '- {op: add, path: /metadata/labels/team, value: ops}'\n"
		w.git.Commit("main", map[string]string{fluxDir + "kustomization.yml": own, fluxDir + "gotk-sync.yaml": "", fluxDir + "gotk-components.yaml": "", "clusters/dev/app.yaml": configMap("app")})
		w.expectFinding(w.planFlux(stockFlux).Report().Findings, report.Note, "flux-path-in-use", "clusters/dev holds other files")
		w.expectLog("")

		diff := w.applyFlux(stockFlux, bootstrapSteps)
		w.expectText(diff, "+   Deployment source-controller\n+     image: ghcr.io/fluxcd/source-controller:", "+     url: "+sshURL, "+ known_hosts: ssh-ed25519 SHA256:")
		w.expectLog("Add Flux v2.7.0", "")
		if files := w.git.Files("main"); files[fluxDir+"kustomization.yml"] != own || len(files) != 4 {
			t.Errorf("the kustomization is %q, among %d files", files[fluxDir+"kustomization.yml"], len(files))
		}
		w.expectSame(kube.Text(w.object("Deployment flux-system/helm-controller"), "metadata", "labels", "team"), "ops")
		w.expectObjects(true, "ConfigMap default/app")
		w.expectNeverSaid(strings.Split(w.secretData("identity"), "\n")[1])

		requests, downloads := len(w.git.Requests()), len(w.fleet.OperatorRequests())
		w.expectSteps(w.planFlux(stockFlux))
		w.expectSame(fmt.Sprint(w.git.Requests()[requests:], w.fleet.OperatorRequests()[downloads:]), "[list] []")

		// A commit that Flux has yet to apply is looked at, and is Flux's business.
		w.git.Commit("main", map[string]string{"clusters/dev/more.yaml": configMap("more")})
		w.expectSteps(w.planFlux(stockFlux))
		w.expectSame(fmt.Sprint(w.git.Requests()[requests+1:]), "[list fetch]")

		w.git.SetDown(true, true)
		<-time.After(2 * time.Minute)
		plan := w.planFlux(stockFlux)
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Warning, "flux-git", "cannot read "+sshURL)
		w.expectBlocked(w.planFlux(overSSH+"version: v2.7.5"), "flux-git")
	})
}

func TestFluxOnANewClusterShowsItsCommitFirst(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		repository := withRepository(helmWorld{world: w}).git
		// The path is that of a cluster which is being built anew, at an older version.
		repository.Commit("main", bootstrapFiles("v2.6.4", "clusters/dev"))
		w.vars("k3s_config: {cluster-domain: corp.internal}\nflux: {" + stockFlux + "cluster_domain: corp.internal}")
		plan := w.plan(ApplyRequest{})
		last := plan.Report().Steps[len(plan.Report().Steps)-1]
		w.expectText(fmt.Sprint(last.ID, last.Deferred, last.Diff), "flux/flux/plantrue", "Upgrade Flux from v2.6.4 to v2.7.0", ".svc.corp.internal.")
		w.expectFinding(plan.Report().Findings, report.Warning, "flux-path-in-use", "holds a Flux already")
		w.check(w.run(plan)) // with nobody there to ask
		w.expectSteps(w.plan(ApplyRequest{}))
	})
}

func TestFluxOverHTTPSKeepsThePushersPasswordOutOfTheCluster(t *testing.T) {
	inWorldElsewhere(t, func(elsewhere helmWorld) {
		w := withRepository(elsewhere)
		w.git.AddUser("flux", "reading-token", false)
		w.git.AddUser("me", "writing-token", true)
		plan := func(keys string) *Plan {
			w.write("inventory/dev/group_vars/all.yaml", "kubeconfig: admin.yaml\nflux: {"+overHTTPS+"version: 2.7.5, path: ., "+keys+"}")
			return w.plan(ApplyRequest{})
		}
		const pusher = "push_username: me, push_password: writing-token, "
		w.expectBlocked(plan("username: flux, password: wrong-token"), "flux-git", "all.yaml:2", "401", "has not expired")
		w.expectBlocked(plan("username: flux, password: reading-token"), "flux-git", "cannot push", "flux.push_password")
		w.expectBlocked(plan(pusher), "flux-login", "set flux.password")
		w.expectBlocked(plan(pusher+"password: wrong-token"), "flux-git", "Flux's own log-in")
		w.check(w.run(plan(pusher + "username: flux, password: reading-token")))
		w.expectSame(w.secretData("username")+" "+w.secretData("password"), "flux reading-token")
		w.expectText(w.git.Files("main")["flux-system/gotk-sync.yaml"], "path: ./\n")
		w.expectSteps(plan("")) // with the cluster's log-in

		w.git.AddUser("", "bearer-token", false)
		rotation := plan("bearer_token: bearer-token")
		w.expectFluxSteps(rotation, "secret source")
		w.check(w.run(rotation))
		w.expectSame(w.secretData("bearerToken")+w.secretData("password"), "bearer-token")
		if status := w.status(); status.Flux == nil || !status.Healthy() {
			t.Errorf("the status is %+v", status)
		}
		w.expectNeverSaid("reading-token", "writing-token", "wrong-token", "bearer-token")
	})
}

func TestAnExistingFluxIsAdoptedAndUpgraded(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.applyFlux(overSSH+"version: v2.6.4, path: k8s/dev, components_extra: image-reflector-controller, registry: ghcr.io/fluxcd, log_level: debug, network_policy: no", bootstrapSteps)
		sync := "k8s/dev/flux-system/gotk-sync.yaml"
		w.git.Commit("main", map[string]string{sync: w.git.Files("main")[sync] + "  # Ours.\n"})

		plan := w.planFlux(overSSH)
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Note, "flux-kept", "image-reflector-controller")
		w.expectBlocked(w.planFlux(overSSH+"version: v2.5.1"), "flux-downgrade", "set flux.version: v2.6.4")

		diff := w.applyFlux(stockFlux+"interval: 90", "commit source kustomization take-over")
		w.expectText(diff, "Upgrade Flux from v2.6.4 to v2.7.0", "Deployment image-reflector-controller:", "only in their version label", "+     interval: 1m30s")
		if strings.Contains(diff, "NetworkPolicy") || strings.Contains(diff, "--log-level") {
			t.Errorf("a setting was not kept:\n%s", diff)
		}
		w.expectText(w.git.Files("main")[sync], "# Ours.")
		w.expectFlux("v2.7.0", bothReady...)

		// Git has an object in a version that the next release drops.
		w.git.Commit("main", map[string]string{"k8s/dev/old.yaml": `{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: HelmRepository,
            metadata: {namespace: flux-system, name: old}, spec: {interval: 1h, url: "https://charts.example.com"}}`})
		w.check(w.run(w.steer("reconcile", "")))
		w.expectBlocked(w.planFlux(overSSH+"version: v2.8.8"), "flux-removed-api", "HelmRepository flux-system/old")

		w.check(w.host("s1").ApplyByHand(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
            metadata: {name: gitrepositories.source.toolkit.fluxcd.io, labels: {app.kubernetes.io/managed-by: flux-operator}}}`))
		plan = w.planFlux(overSSH + "version: v2.7.5")
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Warning, "flux-managed", "flux-operator")
	})
}

func TestFluxNeverLeavesItsPlace(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.applyFlux(stockFlux, bootstrapSteps)
		w.expectSteps(w.planFlux("url: 'ssh://GIT.example.com:22/fleet.git', path: ./clusters/dev/"))
		asked := len(w.git.Requests())
		for keys, id := range map[string]string{stockFlux + "path: clusters/prod": "flux-path", stockFlux + "branch: next": "flux-branch", overHTTPS: "flux-url",
			"url: 'ssh://git.example.com/other.git'": "flux-url", stockFlux + "namespace: gitops": "flux-namespace"} {
			w.expectBlocked(w.planFlux(keys), id, "all.yaml:2", "set flux.")
		}
		w.write("inventory/prod/hosts.yaml", "all: {vars: {kubeconfig: admin.yaml, flux: {"+overHTTPS+"path: clusters/dev}}}\n")
		w.vars("flux: {" + stockFlux + "}")
		w.expectBlocked(w.plan(ApplyRequest{Cluster: "dev"}), "flux-shared-path", "the cluster prod")
		w.expectFinding(w.session().Lint(), report.Error, "flux-shared-path")
		w.expectSame(fmt.Sprint(w.git.Requests()[asked:]), "[]")
		w.write("inventory/prod/hosts.yaml", "all: {vars: {kubeconfig: admin.yaml, flux: {"+overHTTPS+"path: clusters}}}\n")
		w.expectFinding(w.session().Lint(), report.Warning, "flux-nested-path", "clusters holds clusters/dev")
	})
}

func TestWhatWouldBreakARunningFluxIsNotPushed(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		const upgrade, sync = overSSH + "version: v2.7.5", fluxDir + "gotk-sync.yaml"
		w.git.Commit("main", map[string]string{"clusters/dev/app.yaml": configMap("app")})
		w.applyFlux(stockFlux, bootstrapSteps)
		files := w.git.Files("main")
		// No time passes, so Flux sees none of these commits.
		w.fleet.SetSpeed(0)
		expectLeftAlone := func(id string) {
			t.Helper()
			plan := w.planFlux(stockFlux)
			w.expectSteps(plan)
			w.expectFinding(plan.Report().Findings, report.Warning, id)
			w.expectBlocked(w.planFlux(upgrade), id)
		}
		w.git.Commit("main", map[string]string{sync: strings.Replace(files[sync], "branch: main", "branch: next", 1)})
		expectLeftAlone("flux-moving")
		w.git.Commit("main", map[string]string{sync: strings.Replace(files[sync], "  ref:", "  verify: {secretRef: {name: keys}}\n  ref:", 1)})
		w.expectBlocked(w.planFlux(upgrade), "flux-signed")
		w.git.Commit("main", map[string]string{sync: files[sync], "base.yaml": files[fluxDir+"gotk-components.yaml"], fluxDir + "kustomization.yaml": "resources: [../../../base.yaml, gotk-sync.yaml]"})
		w.expectBlocked(w.planFlux(upgrade), "flux-files", "must list gotk-components.yaml")
		w.git.Remove("main", fluxDir+"gotk-components.yaml")
		expectLeftAlone("flux-layout")
		w.git.Remove("main", sync, fluxDir+"kustomization.yaml", "clusters/dev/app.yaml")
		expectLeftAlone("flux-path-gone")

		w.git.Commit("main", files)
		label := func(labels string) {
			w.check(w.host("s1").ApplyByHand("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gitrepositories.source.toolkit.fluxcd.io, labels: {" + labels + "}}}"))
		}
		label("app.kubernetes.io/version: null")
		w.expectBlocked(w.planFlux(stockFlux), "flux-version", "kubectl label crd")
		label("kustomize.toolkit.fluxcd.io/name: platform")
		w.expectFinding(w.planFlux(upgrade).Report().Findings, report.Warning, "flux-managed", "the Kustomization platform")
	})
}

func TestPatchesAboveFluxsFolderStay(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.git.Commit("main", map[string]string{"clusters/dev/app.yaml": configMap("app"),
			"clusters/dev/kustomization.yaml": "resources: [flux-system, app.yaml]\nimages: [{name: ghcr.io/fluxcd/source-controller, newName: mirror.example.com/source-controller}]"})
		w.applyFlux(stockFlux, bootstrapSteps)
		// flux stores the password that it pushed with beside a key that has none.
		w.check(w.host("s1").ApplyByHand("{apiVersion: v1, kind: Secret, metadata: {namespace: flux-system, name: flux-system}, data: {password: dG9rZW4=}}"))
		_, err := w.session().DeployKey(w.t.Context(), "")
		w.check(err)

		w.git.Commit("main", map[string]string{"clusters/dev/app.yaml": "{"})
		<-time.After(2 * time.Minute)
		w.expectSteps(w.planFlux(stockFlux))
		w.expectBlocked(w.planFlux(overSSH+"version: v2.7.5"), "flux-files", "app.yaml")
	})
}

func TestWhatBlocksABootstrap(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.git.Commit("main", map[string]string{
			"file":                              "text",
			"short/flux-system/Kustomization":   "resources: [gotk-components.yaml]",
			"remote/flux-system/Kustomization":  "resources: [gotk-components.yaml, gotk-sync.yaml, 'https://example.com/more.yaml']",
			"patched/flux-system/Kustomization": "resources: [gotk-components.yaml, gotk-sync.yaml]\npatches: [{target: {kind: GitRepository}, patch: '- {op: add, path: /spec/ref/branch, value: next}'}]",
			"merged/flux-system/gotk-sync.yaml": "kind: GitRepository\n<<<<<<< HEAD\n: [",
		})
		w.git.Commit("main", bootstrapFiles("v2.7.5", "newer"))
		for keys, want := range map[string][]string{
			overSSH:                                 {"flux-version", "such as v2.9.4"},
			overSSH + "version: v2.7.99":            {"flux-release", "404"},
			stockFlux + "branch: master":            {"flux-git", "no branch master, only main", "set flux.branch"},
			"url: 'ssh://git.example.com/none.git'": {"flux-git", "no such repository", "create the repository"},
			stockFlux + "path: file/dev":            {"flux-files", "file is a file"},
			stockFlux + "path: short":               {"flux-files", "must list gotk-sync.yaml"},
			stockFlux + "path: remote":              {"flux-files", "it needs https://example.com/more.yaml"},
			stockFlux + "path: patched":             {"flux-files", "another branch", "next"},
			stockFlux + "path: merged":              {"flux-files", "merged/flux-system/gotk-sync.yaml:"},
			stockFlux + "path: newer":               {"flux-downgrade", "the repository has Flux v2.7.5"},

			stockFlux + "sha256: " + strings.Repeat("a", 64):             {"flux-release", "not the one in flux.sha256"},
			overSSH + "version: 2.6.4, components_extra: source-watcher": {"flux-release", "has no source-watcher"},
		} {
			w.expectBlocked(w.planFlux(keys), want[0], want[1:]...)
		}
		w.fleet.CorruptMirror(true)
		w.expectBlocked(w.planFlux(stockFlux), "flux-release", "not the one in flux_2.7.0_checksums.txt")

		archive, _ := fluxstandin.Asset("v2.7.0", "manifests.tar.gz")
		w.write("releases/manifests.tar.gz", string(archive))
		w.expectBlocked(w.planFlux(stockFlux+"source: releases"), "flux-release", "flux_2.7.0_checksums.txt")
		w.write("releases/flux_2.7.0_checksums.txt", fmt.Sprintf("\uFEFF%X *manifests.tar.gz\r\n", sha256.Sum256(archive)))
		w.expectFluxSteps(w.planFlux(stockFlux+"source: releases"), bootstrapSteps)

		w.git.DenyOperator(false, true)
		w.expectBlocked(w.planFlux(stockFlux+"source: releases"), "flux-git", "cannot push", "flux.push_key_file")
		if slices.Contains(w.git.Requests(), "push") || w.object("Namespace flux-system") != nil {
			t.Error("planning changed something")
		}
	})
}

func TestFluxThatKubernetesIsTooOldFor(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		withRepository(helmWorld{world: w})
		w.write("inventory/dev/group_vars/all.yaml", "k3s_version: v1.31.9+k3s1\nflux: {"+stockFlux+"}\n")
		w.expectFinding(w.session().Lint(), report.Warning, "flux-kubernetes")
		w.expectBlocked(w.plan(ApplyRequest{}), "flux-kubernetes", "needs Kubernetes 1.32", "set flux.version: v2.6.4")
		w.check(w.run(w.plan(ApplyRequest{Only: []string{"prepare", "k3s"}})))
		w.expectBlocked(w.plan(ApplyRequest{}), "flux-kubernetes", "this is 1.31")
	})
}

func TestBadFluxVariables(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		for keys, want := range map[string]string{
			"version: v2.7.0": "names no repository", "url: 'git@example.com:a/b.git'": "ssh://git@example.com/a/b.git", "url: 'https://me:hunter22@example.com/a'": "credentials",
			overSSH + "version: 2.7": "one release", overSSH + "version: latest": "one release", overSSH + "brnch: x": "branch", overSSH + "branch: 'a b'": "branch's name",
			overSSH + "path: ../x": "inside the repository", overSSH + "path: /x": "inside the repository", overSSH + "path: a/.git": "inside the repository",
			overSSH + "components: [helm-controller]": "source-controller and kustomize-controller", overSSH + "components_extra: [image]": "no component image",
			overSSH + `registry: "a\nb: c"`: "image's name", overSSH + `toleration_keys: ['a" b']`: "taint", overSSH + "log_level: warn": "debug, info or error",
			overSSH + "password: hunter22": "for HTTPS", overSSH + "deploy_key: hunter22": "not a private key", overSSH + "author_name: 'A <b>'": "commit",
			overHTTPS + "password: ''": "empty", overHTTPS + "password: hunter22, bearer_token: x": "one of the two", overHTTPS + "ca_file: none.pem": "none.pem", overHTTPS + "deploy_key: x": "for SSH",
		} {
			w.vars("flux: {" + keys + "}")
			_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{})
			if w.expectError(err, "all.yaml:2", want); strings.Contains(err.Error(), "hunter22") {
				t.Errorf("%v shows the secret", err)
			}
		}
		if calls := w.host("s1").Calls(); len(calls) > 0 {
			t.Errorf("the host was asked for %q", calls)
		}
	})
}

func TestPushesThatMeetOthers(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.git.Protect("main", "main takes only merge requests")
		w.expectError(w.run(w.planFlux(stockFlux)), "main takes only merge requests", "lift the branch's protection")
		w.git.Protect("main", "")

		others, limit, file := 0, 5, "README.md"
		w.git.BeforePush(func() {
			if others < limit {
				others++
				w.git.Commit("main", map[string]string{file: fmt.Sprint("# ", others)})
			}
		})
		w.expectError(w.run(w.planFlux(stockFlux)), "each of 5 tries", "nothing was overwritten")
		limit, file = 6, fluxDir+"notes.txt"
		w.expectError(w.run(w.planFlux(stockFlux)), "somebody has pushed a change to clusters/dev/flux-system", "plan again")
		w.expectObjects(false, "Namespace flux-system")

		limit, file = 8, "README.md"
		w.applyFlux(stockFlux, bootstrapSteps)
		w.expectLog(append([]string{"Add Flux"}, make([]string, 8)...)...)
		w.expectSame(w.git.Files("main")["README.md"], "# 8")
	})
}

func TestTheDeployKeyIsKeptUntilItIsAdded(t *testing.T) {
	inHelmWorld(t, func(cluster helmWorld) {
		w := fluxWorld{cluster, cluster.fleet.Repository("git.example.com/fleet.git")}
		failure := w.run(w.planFlux(stockFlux))
		key, err := w.session().DeployKey(w.t.Context(), "")
		w.check(err)
		w.expectError(failure, "gave up after 5m", "keeps this key: "+key.Key)

		run, err := w.planFlux(stockFlux).Start(w.t.Context(), "")
		w.check(err)
		time.AfterFunc(time.Minute, run.Stop)
		w.expectError(run.Wait(), "stopped on request", "left at: Wait until the deploy key")

		// Somebody pushes while the run waits.
		time.AfterFunc(time.Minute, func() {
			w.git.Commit("main", map[string]string{"clusters/dev/app.yaml": configMap("app")})
			w.git.AddDeployKey(key.Key)
		})
		w.expectText(w.applyFlux(stockFlux, "components deploy-key sync controllers source kustomization"), key.Key)
		w.expectObjects(true, "ConfigMap default/app")

		// The inventory's key takes over only once it works.
		private, signer := sshtest.NewKey()
		block, err := ssh.MarshalPrivateKey(private, "")
		w.check(err)
		own := fmt.Sprintf("%sdeploy_key: %q", stockFlux, pem.EncodeToMemory(block))
		w.expectError(w.run(w.planFlux(own)), "deploy key")
		w.expectSame(w.secretData("identity.pub"), key.Key+"\n")
		w.git.RemoveDeployKeys()
		w.git.AddDeployKey(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
		w.applyFlux(own, "deploy-key secret source")
		w.expectNeverSaid(strings.Split(string(pem.EncodeToMemory(block)), "\n")[2])

		w.git.ChangeHostKey()
		<-time.After(2 * time.Minute)
		w.expectText(w.applyFlux(own, "deploy-key secret source"), "+ known_hosts: ")
	})
}

func TestAFluxThatDoesNotBecomeReadySaysWhy(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		const own = "resources: [gotk-components.yaml, gotk-sync.yaml]\n"
		w.git.Commit("main", map[string]string{"clusters/dev/kustomization.yaml": "resources: [flux-system, absent.yaml]",
			fluxDir + "kustomization.yaml": own + "images: [{name: ghcr.io/fluxcd/source-controller, newTag: missing}]"})
		w.expectError(w.run(w.planFlux(stockFlux)), "source-controller (", "Pull", "pull from ghcr.io/fluxcd")

		w.git.Commit("main", map[string]string{fluxDir + "kustomization.yaml": own})
		w.git.SetDown(false, true)
		w.expectError(w.run(w.planFlux(stockFlux)), "gave up", "the GitRepository flux-system/flux-system (", "that pods can reach")
		w.git.SetDown(false, false)
		w.expectError(w.run(w.planFlux(stockFlux)), "the Kustomization flux-system/flux-system is not ready", "absent.yaml", "mend that in Git")
		if w.status().Healthy() {
			t.Error("the status is healthy")
		}
		w.git.Commit("main", map[string]string{"clusters/dev/absent.yaml": configMap("app")})
		w.apply()

		// Once Flux has taken over, a bad manifest is no work for apply.
		w.git.Commit("main", map[string]string{"clusters/dev/absent.yaml": "{"})
		w.expectError(w.run(w.steer("reconcile", "")), "has failed", "absent.yaml")
		plan := w.planFlux(stockFlux)
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Warning, "flux-failed", "absent.yaml")
	})
}

func TestABootstrapThatIsStoppedAnywhereIsFinished(t *testing.T) {
	// An upgrade is stopped too. Between the first and the last write of a kind, the others are alike.
	for stop, done := 1, false; !done; stop++ {
		inFluxWorld(t, func(w fluxWorld) {
			done = true
			for _, version := range []string{"v2.7.0", "v2.7.5"} {
				w.vars("flux: {" + overSSH + "components: [source-controller, kustomize-controller], version: " + version + "}")
				ctx, cancel := context.WithCancel(w.t.Context())
				seen := map[string]bool{}
				w.fleet.SetAPIFault(func(request *http.Request) error {
					parts := strings.Split(request.URL.Path, "/")
					if kind := parts[len(parts)-2]; request.Method != http.MethodGet && !strings.Contains(kind, "role") {
						seen[request.Header.Get("Content-Type")+kind] = true
					}
					if len(seen) < stop {
						return nil
					}
					cancel()
					return errors.New("stopped")
				})
				run, err := w.plan(ApplyRequest{}).Start(w.t.Context(), "")
				w.check(err)
				release := context.AfterFunc(ctx, run.Cancel)
				done = run.Wait() == nil && done
				release()
				cancel()
				w.fleet.SetAPIFault(nil)
				w.apply()
				w.expectFlux(version, bothReady...)
			}
			w.expectLog("Upgrade Flux", "Add Flux")
		})
	}
}

func TestSteeringFlux(t *testing.T) {
	inFluxWorld(t, func(w fluxWorld) {
		w.vars("flux: {" + stockFlux + "}")
		w.expectFinding(w.expectFlux("").Findings, report.Warning, "flux-missing")
		w.git.Commit("main", map[string]string{"apps/one.yaml": configMap("one"), "clusters/dev/apps.yaml": `
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: flux-system, name: apps},
 spec: {interval: 1h, path: ./apps, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {namespace: flux-system, name: charts}, spec: {interval: 1h, url: "https://charts.example.com"}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {namespace: flux-system, name: web},
 spec: {interval: 1h, suspend: false, chart: {spec: {chart: web, version: 1.1.0, sourceRef: {kind: HelmRepository, name: charts}}}}}`})
		w.apply()
		w.check(w.run(w.steer("suspend", "apps")))
		w.expectSteps(w.steer("suspend", "ks/apps"))
		w.expectBlocked(w.steer("reconcile", "apps"), "flux-suspended", "flux resume")
		w.git.Commit("main", map[string]string{"apps/two.yaml": configMap("two")})
		<-time.After(2 * time.Minute)
		w.expectObjects(false, "ConfigMap default/two")
		status := w.expectFlux("v2.7.0", bothReady[0], "HelmRepository/charts ready", "HelmChart/flux-system-web ready", "Kustomization/apps suspended", bothReady[1], "HelmRelease/web ready")
		w.expectSame(status.Objects[5].Revision, "1.1.0")
		w.check(w.run(w.steer("resume", "apps")))
		w.expectObjects(true, "ConfigMap default/two")

		w.git.Commit("main", map[string]string{"apps/three.yaml": configMap("three")})
		start := time.Now()
		w.check(w.run(w.steer("reconcile", "apps")))
		if w.expectObjects(true, "ConfigMap default/three"); time.Since(start) > 30*time.Second {
			t.Errorf("it took %s, as if nothing had been asked", time.Since(start))
		}
		w.expectSteps(w.steer("reconcile", "hr/web"), "flux/web/reconcile-helmrepository", "flux/web/reconcile-helmchart", "flux/web/reconcile-helmrelease")
		w.expectFinding(w.steer("suspend", "web").Report().Findings, report.Warning, "flux-set-in-git")
		for object, want := range map[string]string{"flux-system": "GitRepository/flux-system/flux-system or Kustomization/", "none": "flux status", "": "name the object"} {
			_, err := w.session().PlanFlux(w.t.Context(), FluxRequest{Action: "suspend", Object: object})
			w.expectError(err, want)
		}

		w.check(w.run(w.steer("suspend", "ks/flux-system")))
		w.expectSteps(w.planFlux(stockFlux))
		w.expectBlocked(w.planFlux(overSSH+"version: v2.7.5"), "flux-suspended")
		w.check(w.run(w.steer("resume", "ks/flux-system")))

		// Flux cannot bring back the controller that would do so.
		w.check(w.admin.Typed().AppsV1().Deployments("flux-system").Delete(w.t.Context(), "kustomize-controller", metav1.DeleteOptions{}))
		w.applyFlux(stockFlux, "network components sync controllers source kustomization")
		w.options.ReadOnly = true
		w.expectError(w.run(w.steer("suspend", "apps")), "read")
	})
}
