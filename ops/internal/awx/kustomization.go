package awx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

func isKustomization(doc yamlfile.Node) bool {
	if doc.Get("kind").Exists() {
		return doc.Get("kind").Text() == "Kustomization" && !doc.Get("spec").Exists() // Flux has a kind of that name too
	}
	return slices.ContainsFunc(doc.Get("resources").Items(), func(item yamlfile.Node) bool { return baseOf(item.Text()).project != "" })
}

// kustomization is one build of the user's, with the operator's remote base replaced by its outline.
type kustomization struct {
	*reader
	fs *kustomize.FS
	// root is the path under which kustomize reads the file at rootFile.
	root, rootFile string
	// layers has the kustomizations, outermost first, and manifests all other files.
	layers    []yamlfile.Node
	manifests []*yamlfile.File
	// data marks the files of generators, which need not be YAML.
	data map[string]bool
	// bases goes by the folder of the outline.
	bases map[string]*operator
	// used has the repositories of the operators' own images.
	used map[string]bool
}

func (r *reader) readKustomization(path string) error {
	dir := filepath.Dir(path)
	if path == stdinName {
		dir = r.Dir
	}
	k := &kustomization{reader: r, root: filepath.Join(dir, "kustomization.yaml"), rootFile: path, data: map[string]bool{}, bases: map[string]*operator{}, used: map[string]bool{}}
	k.fs = &kustomize.FS{FileSystem: filesys.MakeFsOnDisk(), Read: k.readForBuild, Adapt: k.adapt, Added: map[string][]byte{k.root: r.parsed[path].Text()}}
	built, err := k.fs.Build(dir)
	if err != nil {
		return k.explain(err)
	}
	before := len(r.setup.operators)
	for _, manifest := range built {
		origin := strings.TrimSpace(strings.TrimPrefix(manifest.GetAnnotations()["config.kubernetes.io/origin"], "path:"))
		origin = realPath(filepath.Join(dir, strings.Trim(origin, `'"`)))
		docs := k.documentsOf(manifest, origin)
		o := operatorOf(manifest)
		if o == nil {
			if err := r.readManifest(manifest, docs); err != nil {
				return err
			}
			continue
		}
		if o.placeIn(docs); k.bases[filepath.Dir(origin)] != nil {
			o.base, o.at = k.bases[filepath.Dir(origin)].base, k.bases[filepath.Dir(origin)].at
		}
		k.placeImage(o.manager, projects[o.base.project].image, o.base)
		k.placeImage(o.proxy, projects[o.base.project].proxy, o.base)
		r.addOperator(o)
	}
	k.checkEntries(r.setup.operators[before:])
	return nil
}

func (k *kustomization) readForBuild(path string) ([]byte, error) {
	if k.data[path] {
		return yamlfile.Read(path)
	}
	file, err := k.file(realPath(path))
	if err != nil {
		return nil, err
	}
	if !kustomize.IsName(path) && !slices.Contains(k.manifests, file) {
		k.manifests = append(k.manifests, file)
	}
	return file.Text(), nil
}

// document is that of a kustomization that kustomize has read. It is absent for an outline's.
func (k *kustomization) document(path string) yamlfile.Node {
	if path == k.root {
		path = k.rootFile
	} else {
		path = realPath(path)
	}
	if file := k.parsed[path]; file != nil && len(file.Documents()) > 0 {
		return file.Documents()[0]
	}
	return yamlfile.Node{}
}

// adapt takes out what would need the network, a program or a secret, none of which names AWX's images.
func (k *kustomization) adapt(path string, content *types.Kustomization) (err error) {
	doc, dir := k.document(path), filepath.Dir(path)
	if !doc.Exists() {
		return nil
	}
	if k.layers = append(k.layers, doc); path == k.root {
		content.BuildMetadata = []string{types.OriginAnnotations}
	}
	leftOut := func(node yamlfile.Node, what string) {
		k.setup.findings.Add(report.Warning, "not-read", "", "%s is left out, as the check neither fetches nor runs anything for a kustomization", what).
			At(node.Position()).Fix("if it holds something of AWX, pipe `kustomize build` into -f -")
	}
	for _, list := range []*[]string{&content.Resources, &content.Components} {
		var kept []string
		for _, entry := range *list {
			node := first(slices.Concat(doc.Get("resources").Items(), doc.Get("bases").Items(), doc.Get("components").Items()), func(n yamlfile.Node) bool { return n.Text() == entry })
			switch base := baseOf(entry); {
			case base.project != "":
				name := fmt.Sprintf(".operator-%d", len(k.bases))
				k.bases[filepath.Join(dir, name)], kept = &operator{base: base, at: node.Position()}, append(kept, name)
				for file, text := range outline(base) {
					k.fs.Added[filepath.Join(dir, name, file)] = []byte(text)
				}
			case kustomize.IsRemote(entry):
				leftOut(node, entry)
			default:
				if _, statErr := os.Stat(filepath.Join(dir, entry)); statErr != nil && !filepath.IsAbs(entry) {
					return errorAt(node, "check the path", "there is no file or folder %s", entry)
				}
				kept = append(kept, entry)
			}
		}
		*list = kept
	}
	for _, key := range []string{"generators", "helmCharts"} {
		if doc.Get(key).Exists() {
			leftOut(doc.Get(key), key)
		}
	}
	content.Generators, content.HelmCharts, content.HelmGlobals, content.Validators = nil, nil, nil, nil
	for i := range content.SecretGenerator {
		content.SecretGenerator[i].FileSources, content.SecretGenerator[i].EnvSources = nil, nil
	}
	for _, generator := range kustomize.Generators(content) {
		for _, source := range slices.Concat(generator.FileSources, generator.EnvSources) {
			k.data[filepath.Join(dir, kustomize.SourcePath(source))] = true
		}
	}
	if content.CheckEmpty() != nil {
		content.BuildMetadata = []string{types.OriginAnnotations}
	}
	return nil
}

var (
	faultyField = regexp.MustCompile(`unknown field "([^"]*)"|struct field [\w.]*?\.?(\w+) of type (\S+)`)
	// buildNoise is the chain of folders that kustomize puts before a cause, and the patches that it quotes, which may hold secrets.
	buildNoise = regexp.MustCompile(`(?s)^.*(accumulating resources from '[^']*'|recursed accumulation of path '[^']*'|accumulating resources|invalid Kustomization): |` +
		` with config: \x60.*\x60| from \[patch: .*|; failed to find unique target.*`)
)

// explain gives kustomize's error a place.
func (k *kustomization) explain(err error) error {
	if _, placed := errors.AsType[*inventory.Error](err); placed {
		return err
	}
	doc := k.document(k.root)
	if bad, ok := errors.AsType[kustomize.BadFile](err); ok {
		doc = k.document(bad.Path)
		if match := faultyField.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
			return errorAt(findKey(doc, match[1], false), "check its spelling and its indentation", "a kustomization has no field %q here", match[1])
		} else if match != nil {
			return errorAt(findKey(doc, match[2], match[3] == "string"), "put a number in quotes, and a list's items after dashes", "%s has the wrong type", match[2])
		}
	}
	return errorAt(doc, "mend it, or pipe `kustomize build` into -f -", "kustomize cannot build it: %s", buildNoise.ReplaceAllString(err.Error(), ""))
}

// findKey returns the first value of that name, which with notText must be no text. Failing that, it returns the node itself.
func findKey(node yamlfile.Node, name string, notText bool) yamlfile.Node {
	for queue := []yamlfile.Node{node}; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, queue[0].Items()...)
		for _, key := range queue[0].Keys() {
			value := queue[0].Get(key)
			if _, isText := value.Any().(string); strings.EqualFold(key, name) && (!notText || !isText) {
				return value
			}
			queue = append(queue, value)
		}
	}
	return node
}

// documentsOf finds what an object was made from: its own document, then the patches of its kind and name.
// Its name may have gained a prefix or a suffix on the way.
func (k *kustomization) documentsOf(manifest *unstructured.Unstructured, origin string) []yamlfile.Node {
	docs, longest := []yamlfile.Node{k.layers[0]}, -1
	name := func(doc yamlfile.Node) string { return doc.Get("metadata", "name").Text() }
	var candidates []yamlfile.Node
	for _, file := range k.manifests {
		for _, doc := range documents(file) {
			if doc.Get("kind").Text() != manifest.GetKind() || !strings.Contains(manifest.GetName(), name(doc)) {
				continue
			}
			if file != k.parsed[origin] {
				candidates = append(candidates, doc)
			} else if len(name(doc)) > longest || len(name(doc)) == longest && doc.Get("metadata", "namespace").Text() == manifest.GetNamespace() {
				docs[0], longest = doc, len(name(doc))
			}
		}
	}
	return append(docs, slices.DeleteFunc(candidates, func(doc yamlfile.Node) bool { return len(name(doc)) < longest })...)
}

func (k *kustomization) entries() (entries []yamlfile.Node) {
	for _, layer := range k.layers {
		entries = append(entries, layer.Get("images").Items()...)
	}
	return entries
}

// placeImage finds the entry of `images` that has the last word on one of the operator's own. A pin goes there, or into a new one.
func (k *kustomization) placeImage(own *ownImage, stock string, base release) {
	if own == nil {
		return
	}
	ref, _ := registry.Parse(own.text)
	if k.used[ref.Repository] = true; ref.Tag == unknownTag {
		own.text, own.source = "", "a default that is not known"
		return
	}
	entry := first(k.entries(), func(entry yamlfile.Node) bool {
		return cmp.Or(entry.Get("newName").Text(), entry.Get("name").Text()) == ref.Repository
	})
	// The entry of a checkout's config/manager is the project's, and is left alone.
	if entry.Get("name").Text() == "controller" {
		own.at, own.source, entry = entry.Position(), "images in the project's kustomization", yamlfile.Node{}
	}
	switch {
	case entry.Exists():
		own.at, own.source = entry.Position(), "images in the kustomization"
		own.write = func(to registry.Ref) (edits []yamlfile.Edit) {
			if to.Repository != ref.Repository {
				edits = append(edits, yamlfile.Set(entry.Get("newName"), to.Repository))
			}
			if strings.Contains(entry.Get("newTag").Text(), "@") {
				return append(edits, yamlfile.Set(entry.Get("newTag"), versionOf(to)))
			}
			return append(edits, yamlfile.Set(entry.Get("newTag"), to.Tag), yamlfile.Set(entry.Get("digest"), to.Digest))
		}
	case own.write == nil:
		if base.project != "" && strings.HasPrefix(stock, ref.Repository) {
			own.source = "default of the base"
		}
		own.write = func(to registry.Ref) []yamlfile.Edit {
			fields := []string{"name", ref.Repository}
			if to.Repository != ref.Repository {
				fields = append(fields, "newName", to.Repository)
			}
			return []yamlfile.Edit{yamlfile.Append(k.layers[0].Get("images"), append(fields, "newTag", to.Tag, "digest", to.Digest)...)}
		}
	}
}

var ofAWX = regexp.MustCompile(`(^|/)(awx|ascender)(-ee|-operator)?$|kube-rbac-proxy$`)

// checkEntries reports the entries of `images` that seem to pin something of AWX, and match nothing.
func (k *kustomization) checkEntries(operators []*operator) {
	used, entries := k.used, k.entries()
	for _, entry := range entries { // outermost first, so a chain of new names is followed
		name := entry.Get("name").Text()
		used[name] = used[name] || used[entry.Get("newName").Text()]
	}
	frozen := slices.ContainsFunc(operators, func(o *operator) bool { return o.release().project == ansible })
	for _, entry := range entries {
		switch name := entry.Get("name").Text(); {
		case used[name] || !ofAWX.MatchString(name) || len(operators) == 0 && strings.HasSuffix(name, proxyContainer):
		case frozen && strings.HasSuffix(name, "ascender-operator"):
			k.setup.findings.Add(report.Error, "wrong-operator", "", "`images` names the fork's operator, but the base installs the frozen ansible/awx-operator, so the entry matches nothing").
				At(entry.Position()).Fix("%s", useTheFork)
		case strings.HasSuffix(name, "-operator") || strings.HasSuffix(name, proxyContainer):
			k.setup.findings.Add(report.Error, "ignored-field", "", "the entry %s of `images` matches no image of the operator's", name).
				At(entry.Position()).Fix("name the image as the base has it")
		default:
			k.setup.findings.Add(report.Error, "ignored-field", "", "the entry %s of `images` does nothing to AWX, as kustomize does not change an AWX object's spec", name).
				At(entry.Position()).Fix("set the image in the spec")
		}
	}
}
