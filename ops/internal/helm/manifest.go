package helm

import (
	"bufio"
	"cmp"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const crdKind = "CustomResourceDefinition"

// object is one document of a manifest.
type object struct {
	unstructured.Unstructured
	hook bool
}

// title names an object within its release.
func (o object) title(releaseNamespace string) string {
	name := cmp.Or(o.GetName(), o.GetGenerateName())
	if namespace := o.GetNamespace(); namespace != "" && namespace != releaseNamespace {
		name = namespace + "/" + name
	}
	if o.hook {
		name += " (hook)"
	}
	return o.GetKind() + " " + name
}

func (o object) kept() bool {
	return strings.EqualFold(strings.TrimSpace(o.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// holdsData reports a kind whose deletion destroys more than settings.
func holdsData(kind string) bool {
	return kind == "PersistentVolumeClaim" || kind == "PersistentVolume" || kind == "Namespace" || kind == crdKind
}

// parseManifest leaves out what is not an object. Helm has parsed it all before.
func parseManifest(manifest string, hook bool) (objects []object) {
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if err != nil {
			return objects
		}
		o := object{hook: hook}
		if yaml.Unmarshal(document, &o.Object) != nil || o.GetKind() == "" {
			continue
		}
		items, isList := o.Object["items"].([]any)
		if !isList {
			items = []any{o.Object}
		}
		for _, item := range items {
			if o.Object, _ = item.(map[string]any); o.Object != nil {
				objects = append(objects, o)
			}
		}
	}
}

// objectsOf lists a revision's objects and hooks, but not its tests. r may be nil.
func objectsOf(r *release.Release) []object {
	if r == nil {
		return nil
	}
	objects := parseManifest(r.Manifest, false)
	for _, hook := range r.Hooks {
		if len(hook.Events) != 1 || hook.Events[0] != release.HookTest {
			objects = append(objects, parseManifest(hook.Manifest, true)...)
		}
	}
	return objects
}

func byTitle(objects []object, namespace string) map[string]object {
	index := map[string]object{}
	for _, o := range objects {
		index[o.title(namespace)] = o
	}
	return index
}
