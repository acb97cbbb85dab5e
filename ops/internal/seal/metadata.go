package seal

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	sealed "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// A Secret's metadata goes into the SealedSecret's template, where it is clear text.

const namespaceRule = "use at most 63 lower-case letters, digits and dashes"

// ignoredMetadata is what a cluster adds to an object.
var ignoredMetadata = []string{"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generateName", "generation",
	"managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid"}

var scopeAnnotations = []string{sealed.SealedSecretClusterWideAnnotation, sealed.SealedSecretNamespaceWideAnnotation}

// metadata fills in a Secret that has its values already.
func (r *reader) metadata(metadata yamlfile.Node, secret *corev1.Secret) (err error) {
	if err := checkFields(metadata, "metadata", []string{"name", "namespace", "labels", "annotations", "finalizers"}, ignoredMetadata...); err != nil {
		return err
	}
	scope, err := r.scope(metadata.Get("annotations"))
	if err != nil {
		return err
	}
	if err := r.identify(metadata, scope, secret); err != nil {
		return err
	}
	hidden := piecesOf(secret)
	if secret.Labels, err = r.marks(metadata, "label", hidden); err != nil {
		return err
	}
	if secret.Annotations, err = r.marks(metadata, "annotation", hidden); err != nil {
		return err
	}
	secret.Annotations = sealed.UpdateScopeAnnotations(secret.Annotations, scope)
	for _, finalizer := range metadata.Get("finalizers").Items() {
		if name := finalizer.Text(); len(validation.IsQualifiedName(name)) == 0 && !hidden.inName(name) {
			secret.Finalizers = append(secret.Finalizers, name)
		}
	}
	return nil
}

func (r *reader) scope(annotations yamlfile.Node) (scope sealed.SealingScope, err error) {
	if r.Scope != "" {
		err = scope.Set(r.Scope)
		return scope, err
	}
	var annotated corev1.Secret
	annotated.Annotations = map[string]string{}
	for _, name := range scopeAnnotations {
		value := annotations.Get(name)
		text := strings.ToLower(value.Text())
		if annotated.Annotations[name] = text; value.Exists() && text != "true" && text != "false" {
			return scope, fault(value.Position(), `write "true", or remove it`, "%s is neither true nor false", name)
		}
	}
	return sealed.SecretScope(&annotated), nil
}

func (r *reader) identify(metadata yamlfile.Node, scope sealed.SealingScope, secret *corev1.Secret) error {
	name, namespace := metadata.Get("name"), metadata.Get("namespace")
	declared, err := textOf(namespace, "metadata.namespace")
	secret.Name, secret.Namespace = name.Text(), cmp.Or(declared, r.Namespace)
	switch {
	case err != nil:
		return err
	case secret.Name == "":
		return fault(name.Position(), "set metadata.name", "the Secret has no name")
	case len(validation.IsDNS1123Subdomain(secret.Name)) > 0:
		return fault(name.Position(), "use at most 253 lower-case letters, digits, dashes and dots", "the Secret's name is not valid")
	case secret.Namespace == "" && scope != sealed.ClusterWideScope:
		return fault(namespace.Position(), "set metadata.namespace, or give --namespace", "the Secret has no namespace, and the scope %s seals it for one", scope.String())
	case declared != "" && len(validation.IsDNS1123Label(declared)) > 0:
		return fault(namespace.Position(), namespaceRule, "the Secret's namespace is not valid")
	case r.Namespace != "" && secret.Namespace != r.Namespace:
		return fault(namespace.Position(), "change or remove one of the two", "the Secret is in the namespace %s, but %s was asked for", declared, r.Namespace)
	}
	return nil
}

// marks reads the labels or the annotations, without those that would give a value away.
func (r *reader) marks(metadata yamlfile.Node, noun string, hidden pieces) (map[string]string, error) {
	mapping := metadata.Get(noun + "s")
	keys, err := keysOf(mapping, "metadata."+noun+"s")
	if err != nil {
		return nil, err
	}
	kept, size := map[string]string{}, 0
	for _, key := range keys {
		if isCopy(key) || slices.Contains(scopeAnnotations, key) {
			continue
		}
		at := mapping.Get(key).Position()
		text, err := textOf(mapping.Get(key), "the "+noun)
		switch size += len(key) + len(text); {
		case err != nil:
			return nil, err
		case size > apivalidation.TotalAnnotationSizeLimitB:
			return nil, fault(at, "remove some", "the %ss are larger than the 256 KiB that Kubernetes takes", noun)
		case hidden.inName(key):
			r.findings.Add(report.Warning, "repeats-value", "", "this %s is left out, as its name repeats a value of the Secret", noun).At(at).Fix(keepItByHand)
		case len(validation.IsQualifiedName(strings.ToLower(key))) > 0:
			return nil, fault(at, "write it as name or example.com/name, with letters, digits, dashes, underscores and dots", "the %s's name is not valid", noun)
		case hidden.inText(text):
			r.findings.Add(report.Warning, "repeats-value", "", "the %s %s is left out, as it repeats a value of the Secret", noun, key).At(at).Fix(keepItByHand)
		case noun == "label" && len(validation.IsValidLabelValue(text)) > 0:
			return nil, fault(at, "use at most 63 letters, digits, dashes, underscores and dots", "the value of the label %s is not valid", key)
		default:
			kept[key] = text
		}
	}
	return kept, nil
}

const keepItByHand = "if anybody may read that, add it to spec.template.metadata of the result"

// isCopy knows where tools keep the whole object. A copy may be compressed, or hold earlier values, so no search would find it.
func isCopy(annotation string) bool {
	return strings.Contains(annotation, "last-applied") || strings.HasPrefix(annotation, "kapp.k14s.io/original") || annotation == "objectset.rio.cattle.io/applied"
}

// Shorter pieces turn up by chance inside a text, or inside a name such as app.kubernetes.io/name.
const (
	shortestInText = 4
	shortestInName = 8
)

// pieces are the forms in which a Secret's values might be repeated.
type pieces []string

func piecesOf(secret *corev1.Secret) (found pieces) {
	noSecret := []string{"", "true", "false", secret.Name, secret.Namespace}
	for _, value := range secret.Data {
		text := strings.TrimSpace(string(value))
		if slices.Contains(noSecret, text) {
			continue
		}
		quoted, _ := json.Marshal(text) // a string always can be
		found = append(found, text, string(quoted[1:len(quoted)-1]), url.QueryEscape(text))
		if len(text) >= shortestInText {
			found = append(found, base64.RawStdEncoding.EncodeToString(value), base64.RawStdEncoding.EncodeToString([]byte(text)))
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); len(line) >= shortestInName {
				found = append(found, line)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (p pieces) inText(text string) bool { return p.in(text, shortestInText) }
func (p pieces) inName(name string) bool { return p.in(name, shortestInName) }

func (p pieces) in(text string, shortest int) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(p, func(piece string) bool {
		return text == piece || len(piece) >= shortest && strings.Contains(text, piece)
	})
}
