package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const pushTries = 5

// dir is the folder of the bootstrap's own files.
func (b *bootstrap) dir() string { return path.Join(b.place.Path, b.live.namespace) }

// files is the branch as it will be.
func (b *bootstrap) files() map[string]string {
	files := maps.Clone(b.snapshot.Files)
	maps.Copy(files, b.written)
	return files
}

func (b *bootstrap) write(name, text string) {
	if name = path.Join(b.dir(), name); b.snapshot.Files[name] != text {
		b.written[name] = text
	}
}

// inGit blocks the plan for a fault in the repository's files.
func (b *bootstrap) inGit(err error) bool {
	if placed, ok := errors.AsType[*inventory.Error](err); ok {
		err = fmt.Errorf("%s: %s", placed.Position, placed.Message)
	}
	b.findings.Add(report.Error, "flux-files", "", "in the repository, %v", err).At(b.at("path")).Fix("mend that in Git, and plan again")
	return false
}

// planFiles decides the commit, and builds what Flux would make of it.
func (b *bootstrap) planFiles(ctx context.Context) bool {
	b.written = map[string]string{}
	if !b.planComponents(ctx) || !b.planSync() {
		return false
	}
	if _, err := b.snapshot.With(b.change()); err != nil {
		return b.inGit(err)
	}
	return b.guardFolder()
}

func (b *bootstrap) planComponents(ctx context.Context) bool {
	name := path.Join(b.dir(), componentsFile)
	objects, err := parseManifests(name, b.snapshot.Files[name])
	if err != nil {
		return b.inGit(err)
	}
	if b.committed = objects.settings(); !b.guardOwnFiles() {
		return false
	}
	base := cmp.Or(b.committed, b.live.settings)
	b.settings = b.over(*cmp.Or(base, new(defaults(b.live.version(), b.Domain))), base != nil)
	if !b.guardVersion() {
		return false
	}
	if b.committed != nil && b.committed.equal(b.settings) {
		return b.guardDefinitions(ctx, objects)
	}
	if key, fault, fix := b.settings.check(); key != "" {
		b.findings.Add(report.Error, "flux-setting", "", "flux.%s cannot be taken over from the Flux that is there: %s", key, fault).At(b.at(key)).Fix("set it: %s", fix)
		return false
	}
	text, err := b.generate(ctx, b.Wanted, b.live.namespace, b.settings)
	if err == nil {
		objects, err = parseManifests(name, text)
	}
	if err != nil {
		b.findings.Add(report.Error, "flux-release", "", "cannot use the manifests of Flux %s: %v", b.settings.version, err).At(b.at("version")).
			Fix("check flux.version and the network, or set flux.source to a mirror or a folder with the release's %s and checksums", archiveName)
		return false
	}
	b.write(componentsFile, text)
	return b.guardDefinitions(ctx, objects)
}

func (b *bootstrap) planSync() bool {
	name := path.Join(b.dir(), syncFile)
	text := b.snapshot.Files[name]
	objects, err := parseManifests(name, text)
	if err == nil && len(objects) == 0 { // Flux's guide has people start with empty files beside their patches
		text, err = generateSync(b.place, b.live.namespace, secretName(b.live.source), cmp.Or(b.interval, b.live.source.interval()))
		b.write(syncFile, text)
	}
	if err == nil && kustomizationIn(b.snapshot.Files, b.dir()) == "" {
		var list string
		list, err = generateKustomization(b.files(), b.dir())
		b.write(kustomizationFile, list)
	}
	if err != nil {
		return b.inGit(err)
	}
	// The user's patches may be what names the place, so it is the result that has to be right.
	if b.build(); b.built != nil && b.follows(b.builtSync()) {
		return true
	}
	place := &b.place
	if b.live.bootstrapped() { // then another place in Git is a move that Flux has yet to make
		place = nil
	}
	if text, err = editSync(name, text, place, b.interval); err != nil {
		return b.inGit(err)
	}
	b.write(syncFile, text)
	b.build()
	return true
}

// build also heeds the patches in the kustomization of the path, which a running Flux has applied to itself.
func (b *bootstrap) build() {
	files := b.files()
	b.built, b.buildErr = kustomize.BuildFiles(files, b.dir())
	if b.buildErr != nil || !changesResources(files[kustomizationIn(files, b.place.Path)]) {
		return
	}
	all, err := kustomize.BuildFiles(files, b.place.Path)
	if err != nil && b.live.bootstrapped() {
		b.built, b.buildErr = nil, err
	}
	for i, own := range b.built {
		for _, o := range all {
			if o.GroupVersionKind() == own.GroupVersionKind() && o.GetNamespace() == own.GetNamespace() && o.GetName() == own.GetName() {
				b.built[i] = o
			}
		}
	}
}

func (b *bootstrap) builtSync() (source, root *object) {
	return b.built.bootstrapObject(gitRepository, b.live.namespace), b.built.bootstrapObject(kustomization, b.live.namespace)
}

func (b *bootstrap) follows(source, root *object) bool {
	key, _ := difference(source, root, b.place)
	return source != nil && root != nil && key == "" && (b.interval == 0 || source.interval() == b.interval)
}

func (b *bootstrap) change() git.Change {
	_, components := b.written[path.Join(b.dir(), componentsFile)]
	subject := "Add Flux sync manifests"
	switch {
	case components && b.committed == nil:
		subject = "Add Flux " + b.settings.version + " component and sync manifests"
	case components && b.committed.version != b.settings.version:
		subject = "Upgrade Flux from " + b.committed.version + " to " + b.settings.version
	case b.committed != nil && b.snapshot.Files[path.Join(b.dir(), syncFile)] != "":
		subject = "Change Flux's settings"
	}
	return git.Change{Author: b.author, Email: b.email, Files: b.written, Message: subject + "\n\nMade by k3deck for the cluster " + b.Name + "."}
}

func (b *bootstrap) commitStep() run.Step {
	subject, _, _ := strings.Cut(b.change().Message, "\n")
	diff := fmt.Sprintf("  %s, on %s of %s\n%s", subject, b.place.Branch, b.place.URL, diffFiles(b.snapshot.Files, b.written, b.Cluster.Secrets))
	rewrites := slices.ContainsFunc(slices.Collect(maps.Keys(b.written)), func(name string) bool { return b.snapshot.Files[name] != "" })
	return run.Step{Name: "commit", Title: "Push a commit to " + b.place.Branch, Diff: diff, Timeout: run.Unbounded,
		Disruptive: (rewrites || b.live.bootstrapped()) && !strings.Contains(b.shown, diff), Do: b.push}
}

// push moves the commit on top of whatever has been pushed meanwhile, unless that touched the bootstrap's folder.
func (b *bootstrap) push(ctx context.Context, task *run.Task) error {
	if err := b.checkUnchanged(ctx); err != nil {
		return err
	}
	planned, result := b.snapshot.Below(b.dir()), (&git.Snapshot{Files: b.files()}).Below(b.dir())
	for base, try := b.snapshot, 1; ; try++ {
		commit, err := base.With(b.change())
		if err == nil {
			err = b.remote.Push(ctx, commit)
		}
		switch {
		case err == nil:
			b.tip = commit.ID()
			task.Logf("pushed %.8s to %s", b.tip, b.place.Branch)
			return nil
		case !errors.Is(err, git.ErrMoved):
			return b.gitError("push to", err)
		case try == pushTries:
			return fmt.Errorf("others pushed to %s before each of %d tries, and nothing was overwritten; apply again when it is quieter", b.place.Branch, pushTries)
		}
		if err := cmp.Or(task.Rest(ctx, rand.N(time.Duration(try)*200*time.Millisecond)), task.CheckLock()); err != nil {
			return err
		}
		if base, err = b.remote.Fetch(ctx, b.place.Branch); err != nil {
			return b.gitError("read", err)
		}
		if now := base.Below(b.dir()); maps.Equal(now, result) {
			b.tip = base.Commit
			task.Logf("%.8s has these files already", b.tip)
			return nil
		} else if !maps.Equal(now, planned) {
			return fmt.Errorf("since the plan was made, somebody has pushed a change to %s (%s is now at %.8s); nothing was overwritten, so plan again to see what is left to do", b.dir(), b.place.Branch, base.Commit)
		}
		task.Logf("somebody has pushed %.8s meanwhile, which leaves %s alone; trying again on top of it", base.Commit, b.dir())
	}
}

func (b *bootstrap) gitError(verb string, err error) error {
	if _, fix := explainGit(b.place, err); fix != "" {
		err = fmt.Errorf("%w; %s", err, fix)
	}
	return fmt.Errorf("cannot %s %s: %w", verb, b.place.URL, err)
}
