package awx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// Setup is some operators, and the objects that they act on.
type Setup struct {
	operators []*operator
	objects   []*object
	// findings came up in the reading.
	findings finding.List
	// keepsDigests is set for an inventory, as apply leaves the cluster's digest beside a tag that has not changed.
	keepsDigests bool
}

// Empty reports that there is nothing of AWX.
func (s *Setup) Empty() bool { return len(s.operators)+len(s.objects) == 0 }

// setting is a text with its place.
type setting struct {
	text string
	at   inventory.Position
}

// ownImage is one of the two images of the operator's own pod.
type ownImage struct {
	setting
	source string
	// write gives the edits that pin it. It is nil where there is no place for them.
	write func(to registry.Ref) []yamlfile.Edit
}

type operator struct {
	namespace string
	// manager and proxy are nil if there is none, and have no text if the default is not known.
	manager, proxy *ownImage
	env            map[string]setting
	// base is the release whose manifests install it. Its image may be another's.
	base release
	at   inventory.Position
	// assumed is set where nothing says which operator it is.
	assumed bool
	// partlyRead is set where values that were not read may set any image that seems a default.
	partlyRead bool
	// ours is set for the inventory's, whose base is what apply installs.
	ours bool
	// input numbers the file or folder that it came from.
	input int
}

// release goes by the image, which holds the rules. If that has only a digest, it goes by the manifests.
func (o *operator) release() release {
	if o.manager == nil || o.manager.text == "" {
		return o.base
	}
	ref, _ := registry.Parse(o.manager.text)
	r := release{cmp.Or(projectOf(ref.Repository), o.base.project), ref.Tag}
	switch {
	case r.project != o.base.project:
	case ref.Tag == "" && ref.Digest != "":
		r.version = o.base.version
	case r.project == ansible && cmp.Or(ref.Tag, "latest") == "latest": // it is frozen, while the fork's latest may be any release
		r.version = projects[ansible].newest
	}
	return r
}

// object is an AWX, or a backup or a restore of one.
type object struct {
	kind, namespace, name string
	spec                  map[string]any
	at                    inventory.Position
	// places has the place of each field that is set, and of each "ee_images[N]".
	places map[string]inventory.Position
	// prefix leads to the spec in what the user wrote, as in "AWX.spec."
	prefix string
	// nodes is the spec in the user's files: the object's own, then its patches.
	nodes []yamlfile.Node
	// kept names the fields that were taken over from the cluster.
	kept []string
	// externalDatabase is nil if the Secret that would tell was not seen.
	externalDatabase *bool
	// rendered stands in for defaults that are not known.
	rendered *defaults
	// version is the one that the cluster's database has been migrated to.
	version  string
	operator *operator
	input    int
}

func (o *object) id() string { return strings.TrimPrefix(o.namespace+"/"+o.name, "/") }

// isInstance is false for a backup or a restore.
func (o *object) isInstance() bool { return o.kind == "AWX" || o.kind == "Ascender" }

// text is empty for a field that is no text.
func (o *object) text(key string) string { return kube.Text(o.spec, key) }

// on and off also take YAML 1.1's words, which come out of kustomize as text.
func (o *object) on(key string) bool  { return isOneOf(o.spec[key], "true", "yes", "on") }
func (o *object) off(key string) bool { return isOneOf(o.spec[key], "false", "no", "off") }

func isOneOf(value any, words ...string) bool {
	return slices.Contains(words, strings.ToLower(fmt.Sprint(value)))
}

func (o *object) place(key string) inventory.Position { return cmp.Or(o.places[key], o.at) }

func (o *object) add(findings *finding.List, severity report.Severity, id, key, format string, args ...any) finding.Added {
	return findings.Add(severity, id, "", "%s: "+format, append([]any{o.id()}, args...)...).At(o.place(key))
}

// defaults is never nil, and is empty where nothing is known.
func (o *object) defaults() *defaults {
	return cmp.Or(o.operator.release().defaults(o.operator.env["DEFAULT_AWX_VERSION"].text), o.rendered, &defaults{})
}

// kindOfOurs reports the kinds whose spec names images.
func kindOfOurs(apiVersion, kind string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	stem := map[string]string{"awx.ansible.com": "AWX", "ascender.ansible.com": "Ascender"}[group]
	return stem != "" && slices.Contains([]string{stem, stem + "Backup", stem + "Restore"}, kind)
}

func objectOf(manifest *unstructured.Unstructured) *object {
	spec, _ := manifest.Object["spec"].(map[string]any)
	return &object{kind: manifest.GetKind(), namespace: manifest.GetNamespace(), name: manifest.GetName(), spec: spec, prefix: "spec."}
}

const proxyContainer = "kube-rbac-proxy"

func isManager(container string) bool {
	return container == "awx-manager" || container == "ascender-manager"
}

// operatorOf reads a Deployment. It is nil for one that is no operator.
func operatorOf(manifest *unstructured.Unstructured) *operator {
	o := &operator{namespace: manifest.GetNamespace(), env: map[string]setting{}}
	for _, container := range kube.Tables(manifest.Object, "spec", "template", "spec", "containers") {
		name := kube.Text(container, "name")
		own := &ownImage{setting: setting{text: kube.Text(container, "image")}, source: "the container " + name}
		if name == proxyContainer {
			o.proxy = own
		} else if isManager(name) {
			o.manager = own
			for _, variable := range kube.Tables(container, "env") {
				o.env[kube.Text(variable, "name")] = setting{text: kube.Text(variable, "value")}
			}
		}
	}
	if manifest.GetKind() != "Deployment" || o.manager == nil || o.manager.text == "" { // with no image it is a patch
		return nil
	}
	return o
}

// tables returns the mappings in a list.

// sameNamespace allows for a file that leaves it to the command line.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// first returns the first item that passes, or the zero value.
func first[T any](items []T, pass func(T) bool) (found T) {
	if i := slices.IndexFunc(items, pass); i >= 0 {
		return items[i]
	}
	return found
}
