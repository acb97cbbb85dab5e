package awx

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/registry"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

func errorAt(node yamlfile.Node, fix, format string, args ...any) error {
	return &inventory.Error{Position: node.Position(), Message: fmt.Sprintf(format, args...), Fix: fix}
}

func (r *reader) readDocument(doc yamlfile.Node) error {
	content, _ := doc.Any().(map[string]any)
	if !doc.Get("kind").Exists() && isChartValues(doc) {
		return r.readChart(doc, "", "", nil)
	}
	return r.readManifest(&unstructured.Unstructured{Object: content}, []yamlfile.Node{doc})
}

// readManifest takes a finished object, with the documents that it was made from: its own, then its patches.
func (r *reader) readManifest(manifest *unstructured.Unstructured, docs []yamlfile.Node) error {
	doc := docs[0]
	switch kind := manifest.GetKind(); {
	case kindOfOurs(manifest.GetAPIVersion(), kind):
		o := objectOf(manifest)
		if o.at = doc.Position(); o.name == "" {
			return errorAt(doc, "set metadata.name, and check its indentation", "the %s has no name", kind)
		}
		for _, source := range docs {
			o.nodes = append(o.nodes, source.Get("spec"))
		}
		return r.addObject(o, doc, doc.Get("metadata"))
	case strings.EqualFold(kind, "AWX"):
		return errorAt(doc, "write apiVersion: awx.ansible.com/v1beta1 and kind: AWX", "no operator acts on this apiVersion and kind")
	case kind == "Secret":
		r.readSecret(manifest)
	case kind == "HelmRelease":
		return r.readHelmRelease(manifest, doc)
	default:
		if o := operatorOf(manifest); o != nil {
			o.placeIn(docs)
			r.addOperator(o)
		}
	}
	return nil
}

func (r *reader) addOperator(o *operator) {
	o.input, r.setup.operators = r.input, append(r.setup.operators, o)
}

// addObject also looks for image fields that have slipped into the mappings around the spec.
func (r *reader) addObject(o *object, around ...yamlfile.Node) error {
	if spec := o.nodes[0]; spec.Exists() && !spec.IsMap() {
		return errorAt(spec, "write key: value lines below it", "the spec is not a mapping")
	}
	o.places = map[string]inventory.Position{}
	for key := range o.spec {
		o.places[key] = o.node(key).Position()
	}
	for n, item := range o.node(jobRule.field).Items() {
		o.places[fmt.Sprintf("%s[%d]", jobRule.field, n)] = item.Get("image").Position()
	}
	for _, node := range around {
		for _, key := range imageFields() {
			if node.Get(key).Exists() {
				o.add(&r.setup.findings, report.Error, "ignored-field", "", "%s is outside the spec", key).At(node.Get(key).Position()).Fix("indent it below spec")
			}
		}
	}
	o.checkSpelling(&r.setup.findings)
	o.input, r.setup.objects = r.input, append(r.setup.objects, o)
	return nil
}

func imageFields() []string {
	keys := []string{jobRule.field}
	for _, r := range instanceRules {
		if keys = append(keys, r.field); r.version != "" {
			keys = append(keys, r.version)
		}
	}
	return keys
}

// checkSpelling finds keys that are nearly an image field, which the API server would drop or refuse.
func (o *object) checkSpelling(findings *finding.List) {
	fields := imageFields()
	for _, key := range sortedKeys(o.spec) {
		if near := nearest(key, fields); near != "" && near != key {
			o.add(findings, report.Error, "ignored-field", key, "the operator has no field %q", key).Fix("did you mean %s?", near)
		}
	}
}

// nearest is empty if none is close.
func nearest(word string, candidates []string) (found string) {
	best := 3
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, candidate); distance < best {
			best, found = distance, candidate
		}
	}
	return found
}

// node is where a field stands: in the last document that has it. A new field goes beside its pair, or else into the last.
func (o *object) node(key string) yamlfile.Node {
	if len(o.nodes) == 0 {
		return yamlfile.Node{}
	}
	for _, held := range []string{key, key + "_version", strings.TrimSuffix(key, "_version")} {
		for n := len(o.nodes) - 1; n >= 0; n-- {
			if o.nodes[n].Get(held).Exists() {
				return o.nodes[n].Get(key)
			}
		}
	}
	return o.nodes[len(o.nodes)-1].Get(key)
}

// readSecret notes a database's configuration. One whose type cannot be read, being encrypted, tells nothing.
func (r *reader) readSecret(manifest *unstructured.Unstructured) {
	value := func(key string) string {
		decoded, _ := base64.StdEncoding.DecodeString(kube.Text(manifest.Object, "data", key))
		return cmp.Or(kube.Text(manifest.Object, "stringData", key), string(decoded))
	}
	if kind := value("type"); value("host") != "" && (kind == "" || kind == "managed" || kind == "unmanaged") {
		r.external[[2]string{manifest.GetNamespace(), manifest.GetName()}] = kind != "managed"
	}
}

// placeIn finds the lines of a Deployment's images and variables.
func (o *operator) placeIn(docs []yamlfile.Node) {
	o.at = docs[0].Position()
	for _, doc := range docs {
		for _, container := range doc.Get("spec", "template", "spec", "containers").Items() {
			if name := container.Get("name").Text(); isManager(name) {
				o.manager.placeAt(container.Get("image"))
				o.placeVariables(container)
			} else if name == proxyContainer && o.proxy != nil {
				o.proxy.placeAt(container.Get("image"))
			}
		}
	}
}

func (o *operator) placeVariables(container yamlfile.Node) {
	for _, variable := range container.Get("env").Items() {
		if name := variable.Get("name").Text(); o.env[name].text == variable.Get("value").Text() {
			o.env[name] = setting{o.env[name].text, variable.Get("value").Position()}
		}
	}
}

// placeAt takes a node that has the whole reference.
func (own *ownImage) placeAt(node yamlfile.Node) {
	if node.Text() == own.text {
		own.at, own.write = node.Position(), writeWhole(node)
	}
}

func writeWhole(node yamlfile.Node) func(registry.Ref) []yamlfile.Edit {
	return func(to registry.Ref) []yamlfile.Edit { return []yamlfile.Edit{yamlfile.Set(node, to.String())} }
}
