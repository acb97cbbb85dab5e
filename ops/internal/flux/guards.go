package flux

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/report"
)

// Each guard reports whether planning may go on. All come before anything is pushed.

func (b *bootstrap) guardCluster() bool {
	l := b.live
	manager := l.label("app.kubernetes.io/managed-by")
	if owner := l.label(appliedByLabel); owner != "" && owner != l.namespace {
		manager = "the Kustomization " + owner
	}
	if manager != "" && manager != "flux" {
		b.findings.Add(report.Warning, "flux-managed", "", "%s manages this Flux, and would undo a bootstrap, so it is left alone", manager).
			At(b.at("")).Fix("change it there, and take flux out of the inventory")
		return false
	}
	before := len(*b.findings)
	key, theirs := difference(l.source, l.root, b.place)
	switch from := cmp.Or(l.root, &object{&unstructured.Unstructured{}}).sourceID(); {
	case b.namespace != "" && b.namespace != l.namespace:
		b.findings.Add(report.Error, "flux-namespace", "", "Flux is in the namespace %s, and a second one in %s would fight it", l.namespace, b.namespace).
			At(b.at("namespace")).Fix("set flux.namespace: %s", l.namespace)
	case l.root != nil && from != gitRepository.name+"/"+l.namespace+"/"+l.namespace:
		b.findings.Add(report.Error, "flux-url", "", "%s takes its files from %s, not from the repository of a bootstrap", l.root, from).
			At(b.at("url")).Fix("take flux out of the inventory; `%s` works without it", b.Command("flux status"))
	case key == "branch" && theirs == "":
		b.findings.Add(report.Error, "flux-branch", "", "this Flux follows a tag or a commit, so it would not see a push").At(b.at(key)).Fix("let it follow a branch, in Git, or take flux out of the inventory")
	case key != "":
		ours := map[string]string{"url": b.place.URL.String(), "branch": b.place.Branch, "path": b.place.Path}[key]
		b.findings.Add(report.Error, "flux-"+key, "", "this Flux follows the %s %s, not %s, and would delete whatever the new place lacks", key, theirs, ours).
			At(b.at(key)).Fix("set flux.%s: %s; to move it, first change %s in Git, and keep the old folder until Flux has followed", key, theirs, syncFile)
	}
	b.checkNeighbours(b.place, b.Neighbours, b.findings)
	return !report.Blocked((*b.findings)[before:])
}

// guardOwnFiles refuses to give a Flux that follows the path a second set of files, or a first again.
// Flux stops at a path that is gone, but would take one with only those files as the order to delete all else.
func (b *bootstrap) guardOwnFiles() bool {
	switch {
	case b.live.applied() == "" || b.committed != nil:
		return true
	case len(b.snapshot.Below(b.place.Path)) == 0:
		b.findings.Add(finding.ErrorIf(!b.asWanted), "flux-path-gone", "", "%s is gone from %s, so Flux has stopped; with only its own files there, it would delete every workload", b.place.Path, b.place.Branch).
			At(b.at("path")).Fix("bring the folder back in Git; to move it, change the path in its %s, and delete it once Flux has followed", syncFile)
	default:
		b.findings.Add(finding.ErrorIf(!b.asWanted), "flux-layout", "", "this Flux has no %s in %s, as a bootstrap would give it, so k3deck cannot change it", componentsFile, b.dir()).
			At(b.at("path")).Fix("change it where its files are")
	}
	return false
}

func (b *bootstrap) guardVersion() bool {
	wanted, newest, where := b.settings.version, b.live.version(), "the cluster runs"
	if b.committed != nil && (newest == "" || older(newest, b.committed.version)) {
		newest, where = b.committed.version, "the repository has"
	}
	before := len(*b.findings)
	switch {
	case b.live.definition != nil && b.live.version() == "":
		b.findings.Add(report.Error, "flux-version", "", "this Flux does not say which release it is, as one from install.yaml does not, so a downgrade could not be told").At(b.at("version")).
			Fix("find the release that has its controllers, and run: kubectl label crd %s %s=v2.X.Y", b.live.definition.GetName(), versionLabel)
	case wanted == "":
		b.findings.Add(report.Error, "flux-version", "", "there is no Flux to adopt, and the inventory names no version").At(b.at("version")).Fix("set flux.version to a release, such as %s", Fitting(b.live.kubernetes))
	case older(wanted, newest):
		b.findings.Add(report.Error, "flux-downgrade", "", "%s Flux %s, which cannot go back to %s", where, newest, wanted).At(b.at("version")).Fix("set flux.version: %s", newest)
	case wanted != b.live.version():
		b.checkKubernetes(wanted, b.live.kubernetes, report.Error, b.findings)
	}
	return !report.Blocked((*b.findings)[before:])
}

// guardDefinitions refuses an upgrade that removes an API version which is still in use.
func (b *bootstrap) guardDefinitions(ctx context.Context, components manifests) bool {
	if b.live.definition == nil || b.live.version() == b.settings.version {
		return true
	}
	definitions := slices.DeleteFunc(slices.Clone(components), func(o *unstructured.Unstructured) bool { return o.GetKind() != kube.DefinitionKind })
	used := make([][]string, len(definitions))
	err := b.API(ctx, func(client *kube.Client) error {
		var requests []func() error
		for i, definition := range definitions {
			requests = append(requests, func() (err error) {
				used[i], err = removedInUse(ctx, client, definition)
				return err
			})
		}
		return kube.Together(requests...)
	})
	if all := slices.Concat(used...); err != nil {
		b.findings.AddError(report.Error, "api", "", err)
	} else if len(all) > 0 {
		b.findings.Add(report.Error, "flux-removed-api", "", "Flux %s drops API versions that are in use: %s", b.settings.version, strings.Join(all, "; ")).
			At(b.at("version")).Fix("move the manifests in Git to the current versions, and run `flux migrate` on the cluster, before this upgrade")
	} else {
		return true
	}
	return false
}

func removedInUse(ctx context.Context, client *kube.Client, next *unstructured.Unstructured) (uses []string, err error) {
	current, err := client.Object(ctx, kube.Definitions, "", next.GetName())
	if current == nil {
		return nil, err
	}
	kept, name := servedVersions(next), kube.Text(next.Object, "spec", "names", "kind")
	stored, _, _ := unstructured.NestedStringSlice(current.Object, "status", "storedVersions")
	for _, version := range stored { // the API server would refuse the CRD
		if !slices.ContainsFunc(kube.Tables(next.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == version }) {
			uses = append(uses, name+" is stored as "+version)
		}
	}
	removed := slices.DeleteFunc(servedVersions(current), func(version string) bool { return slices.Contains(kept, version) })
	if len(removed) == 0 {
		return uses, nil
	}
	objects, err := client.Objects(ctx, schema.ParseGroupResource(next.GetName()).WithVersion(removed[0]))
	for _, o := range objects { // the version in which an object was applied is that of its file
		if slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == kustomizeController && entry.Operation == metav1.ManagedFieldsOperationApply && slices.Contains(removed, path.Base(entry.APIVersion))
		}) {
			return append(uses, "Git has the "+name+" "+o.GetNamespace()+"/"+o.GetName()+" in an old version"), nil
		}
	}
	return uses, err
}

// guardFolder looks at what the user's own kustomizations make of the bootstrap.
func (b *bootstrap) guardFolder() bool {
	own := kustomizationIn(b.files(), b.dir())
	source, root := b.builtSync()
	if verify := cmp.Or(source, b.live.source); len(b.written) > 0 && verify.text("spec", "verify", "secretRef", "name") != "" && verify.text("spec", "verify", "mode") != "Tag" {
		b.findings.Add(report.Error, "flux-signed", "", "this Flux takes only signed commits, so it would stop at one of k3deck's").At(b.at("")).Fix("make this change with the flux program, which can sign")
		return false
	}
	if b.buildErr != nil {
		_, isRemote := errors.AsType[kustomize.RemoteError](b.buildErr)
		// k3deck needs the result only to apply it.
		return isRemote && b.live.managesItself() || len(b.written) == 0 && b.live.running() && !b.behind() ||
			b.inGit(errors.New(b.dir()+" cannot be built: "+b.buildErr.Error()))
	}
	switch key, theirs := difference(source, root, b.place); {
	case source == nil || root == nil:
		return b.inGit(errors.New(own + " does not bring the GitRepository and the Kustomization; its resources must list " + syncFile))
	case b.built.settings() == nil || b.built.settings().version != b.settings.version:
		return b.inGit(errors.New(own + " does not bring the controllers of Flux " + b.settings.version + "; its resources must list " + componentsFile))
	case key != "" && b.live.bootstrapped():
		b.findings.Add(finding.ErrorIf(len(b.written) > 0), "flux-moving", "", "Git moves this Flux to another %s (%s), and it has not followed yet", key, cmp.Or(theirs, "a tag or a commit")).
			At(b.at(key)).Fix("run `%s`, and then set flux.%s", b.Command("flux reconcile"), key)
		return false
	case key != "":
		return b.inGit(errors.New(own + " makes Flux follow another " + key + " than the inventory's: " + cmp.Or(theirs, "a tag or a commit")))
	}
	if b.live.bootstrapped() {
		return true
	}
	if top := kustomizationIn(b.snapshot.Files, b.place.Path); top != "" && !strings.Contains(b.snapshot.Files[top], b.live.namespace) {
		b.findings.Add(report.Warning, "flux-not-listed", "", "%s does not list %s, so Flux will not keep itself up to date", top, b.live.namespace).At(b.at("path")).Fix("add it to the resources there")
	}
	if others := len(b.snapshot.Below(b.place.Path)) - len(b.snapshot.Below(b.dir())); b.committed != nil && b.live.definition == nil {
		b.findings.Add(report.Warning, "flux-path-in-use", "", "%s holds a Flux already, so this cluster will run all that is there", b.place.Path).
			At(b.at("path")).Fix("that is right for a cluster that is built anew; if another cluster follows it, choose another path")
	} else if others > 0 && b.live.root == nil {
		b.findings.Add(report.Note, "flux-path-in-use", "", "%s holds other files (%d), and Flux will apply the manifests among them", b.place.Path, others).At(b.at("path"))
	}
	return true
}

// noteKept reports the components that the inventory does not name.
func (b *bootstrap) noteKept() {
	named := b.over(defaults("", ""), false).components
	kept := slices.DeleteFunc(slices.Clone(b.settings.components), func(name string) bool { return slices.Contains(named, name) })
	if len(kept) > 0 {
		b.findings.Add(report.Note, "flux-kept", "", "this Flux also has %s, which the inventory does not name, so that is kept", strings.Join(kept, ", ")).
			At(b.at("components_extra")).Fix("add it to flux.components_extra")
	}
}

// checkUnchanged is for the steps that would take over a Flux which has come since the plan.
func (b *bootstrap) checkUnchanged(ctx context.Context) error {
	now, err := b.observe(ctx, b.live.namespace)
	if err != nil {
		return err
	}
	if key, _ := difference(now.source, now.root, b.place); key != "" || now.namespace != b.live.namespace || now.version() != b.live.version() && now.version() != b.settings.version {
		return errors.New("the cluster's Flux has changed since the plan was made; plan again")
	}
	return nil
}
