package flux

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/flux2/v2/pkg/manifestgen/sync"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// The files of PATH/NAMESPACE.
const (
	componentsFile    = "gotk-components.yaml"
	syncFile          = "gotk-sync.yaml"
	kustomizationFile = "kustomization.yaml"
)

// manifests is the objects of a file, or of a built folder.
type manifests []*unstructured.Unstructured

func parseManifests(name, text string) (manifests, error) {
	file, err := yamlfile.Parse(name, []byte(text))
	if err != nil {
		return nil, err
	}
	var objects manifests
	for _, document := range file.Documents() {
		fields, _ := document.Any().(map[string]any)
		o := &unstructured.Unstructured{Object: fields}
		if o.GetKind() == "" || o.GetName() == "" {
			return nil, fmt.Errorf("%s: it is not a Kubernetes object", document.Position())
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (m manifests) settings() *settings {
	var deployments []appsv1.Deployment
	hasPolicies := false
	for _, o := range m {
		var d appsv1.Deployment
		if o.GetKind() == "Deployment" && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &d) == nil {
			deployments = append(deployments, d)
		}
		hasPolicies = hasPolicies || o.GetKind() == "NetworkPolicy" && o.GetLabels()[partOfLabel] == "flux"
	}
	return settingsOf(deployments, hasPolicies)
}

// bootstrapObject is the one of that kind which is named after the namespace, or nil.
func (m manifests) bootstrapObject(k kind, namespace string) *object {
	for _, o := range m {
		if o.GetKind() == k.name && o.GroupVersionKind().Group == k.group && o.GetName() == namespace && o.GetNamespace() == namespace {
			return &object{o}
		}
	}
	return nil
}

// difference names the first key of the variable in which the two objects, either of which may be nil, follow another place.
func difference(source, root *object, place Place) (key, theirs string) {
	switch {
	case source != nil && !place.URL.Is(source.text("spec", "url")):
		return "url", source.text("spec", "url")
	case source != nil && branchOf(source) != place.Branch:
		return "branch", branchOf(source)
	case root != nil && root.folder() != place.Path:
		return "path", root.folder()
	}
	return "", ""
}

// branchOf is empty for a source that follows a tag or a commit.
func branchOf(source *object) string {
	ref := func(field string) string { return source.text("spec", "ref", field) }
	if branch, isBranch := strings.CutPrefix(ref("name"), "refs/heads/"); isBranch && ref("commit") == "" {
		return branch
	} else if cmp.Or(ref("commit"), ref("name"), ref("semver"), ref("tag")) != "" {
		return ""
	}
	return cmp.Or(ref("branch"), "master") // the controller's default, unlike the flux program's
}

func generateSync(place Place, namespace, secret string, interval time.Duration) (string, error) {
	options := sync.MakeDefaultOptions()
	options.URL, options.Branch, options.Interval = place.URL.String(), place.Branch, cmp.Or(interval, options.Interval)
	options.Name, options.Namespace, options.Secret = namespace, namespace, secret
	if place.Path != "." {
		options.TargetPath = place.Path
	}
	manifest, err := sync.Generate(options)
	if err != nil {
		return "", err
	}
	return manifest.Content, nil
}

// editSync changes only the values that differ. People add to this file, such as the decryption that their secrets need.
// A nil place stays as it is.
func editSync(name, text string, place *Place, interval time.Duration) (string, error) {
	file, err := yamlfile.Parse(name, []byte(text))
	if err != nil {
		return "", err
	}
	var edits []yamlfile.Edit
	for _, document := range file.Documents() {
		fields, _ := document.Any().(map[string]any)
		o, spec := &object{&unstructured.Unstructured{Object: fields}}, document.Get("spec")
		set := func(differs bool, node yamlfile.Node, text string) {
			if differs && o.GetName() == o.GetNamespace() {
				edits = append(edits, yamlfile.Set(node, text))
			}
		}
		set(o.GetKind() == gitRepository.name && interval != 0 && o.interval() != interval, spec.Get("interval"), interval.String())
		switch {
		case place == nil:
		case o.GetKind() == gitRepository.name:
			set(!place.URL.Is(o.text("spec", "url")), spec.Get("url"), place.URL.String())
			set(branchOf(o) != place.Branch, spec.Get("ref", "branch"), place.Branch)
		case o.GetKind() == kustomization.name:
			set(o.folder() != place.Path, spec.Get("path"), strings.TrimSuffix("./"+place.Path, "."))
		}
	}
	edited, err := yamlfile.Apply(edits)
	return cmp.Or(string(edited[file]), text), err
}

// kustomizationIn returns the path of a folder's, or is empty.
func kustomizationIn(files map[string]string, dir string) string {
	for _, name := range kustomize.Names() {
		if _, found := files[path.Join(dir, name)]; found {
			return path.Join(dir, name)
		}
	}
	return ""
}

// changesResources reports a kustomization that does more than list them.
func changesResources(text string) bool {
	var fields map[string]any
	_ = yaml.Unmarshal([]byte(text), &fields) // one that is broken changes nothing
	maps.DeleteFunc(fields, func(key string, _ any) bool {
		return slices.Contains([]string{"apiVersion", "kind", "metadata", "resources", "bases"}, key)
	})
	return len(fields) > 0
}

// generateKustomization lists the manifests in and below a folder, and the folders that have a kustomization of their own.
func generateKustomization(files map[string]string, dir string) (string, error) {
	k := types.Kustomization{TypeMeta: types.TypeMeta{APIVersion: types.KustomizationVersion, Kind: types.KustomizationKind}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(name, dir+"/") {
			continue
		}
		entry := name
		for folder := path.Dir(name); folder != dir; folder = path.Dir(folder) {
			if kustomizationIn(files, folder) != "" {
				entry = folder
			}
		}
		if objects, _ := parseManifests(name, files[name]); entry != name || len(objects) > 0 {
			k.Resources = append(k.Resources, strings.TrimPrefix(entry, dir+"/"))
		}
	}
	k.Resources = slices.Compact(k.Resources)
	data, err := yaml.Marshal(k)
	return string(data), err
}
