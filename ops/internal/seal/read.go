package seal

import (
	"cmp"
	"encoding/base64"
	"fmt"

	sealed "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// maxValues bounds one input, as each value costs an RSA operation.
const maxValues = 10_000

const giveASecret = "give a Secret, as `kubectl create secret generic NAME --from-file=FILE --dry-run=client -o yaml` prints it"

// Options hold for every Secret of an input.
type Options struct {
	// Scope overrides the Secrets' annotations, unless it is empty.
	Scope string
	// Namespace is for Secrets that name none. One that names another is refused.
	Namespace string
}

// Check refuses options that no input could be sealed with.
func (o Options) Check() error {
	if new(sealed.SealingScope).Set(o.Scope) != nil {
		return fmt.Errorf("%q is not a scope; use strict, namespace-wide or cluster-wide", o.Scope)
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return fmt.Errorf("%q cannot be the name of a namespace; %s", o.Namespace, namespaceRule)
	}
	return nil
}

type reader struct {
	Options
	findings *finding.List
	secrets  Secrets
	// lines is where each NAMESPACE/NAME was read.
	lines  map[string]int
	values int
}

// Read takes YAML or JSON with Secrets or lists of them. The findings say what was left out of their metadata.
func Read(name string, raw []byte, options Options, findings *finding.List) (Secrets, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	documents, err := parse(name, raw)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: options, findings: findings, lines: map[string]int{}}
	if err := r.objects(documents, ""); err != nil {
		return nil, err
	}
	if len(r.secrets) == 0 {
		return nil, fault(inventory.Position{File: name}, giveASecret, "there is nothing to seal")
	}
	return r.secrets, nil
}

// objects takes impliedKind for an object that names none, as the items of the API's own lists do not.
func (r *reader) objects(objects []yamlfile.Node, impliedKind string) (err error) {
	for _, object := range objects {
		switch kind := cmp.Or(object.Get("kind").Text(), impliedKind); {
		case object.IsList():
			err = r.objects(object.Items(), "")
		case kind == "List":
			err = r.list(object, "")
		case kind == "SecretList":
			err = r.list(object, "Secret")
		case kind == "Secret":
			err = r.secret(object)
		default:
			err = wrongKind(object.Get("kind"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) list(list yamlfile.Node, impliedKind string) error {
	items := list.Get("items")
	if items.Exists() && !items.IsList() {
		return fault(items.Position(), "start each Secret with a dash", "items is not a list")
	}
	if err := checkFields(list, "the List", []string{"apiVersion", "kind", "metadata", "items"}); err != nil {
		return err
	}
	return r.objects(items.Items(), impliedKind)
}

func wrongKind(kind yamlfile.Node) error {
	switch kind.Text() {
	case "":
		return fault(kind.Position(), giveASecret, "this is not a Kubernetes object, as it has no kind")
	case "SealedSecret":
		return fault(kind.Position(), "give the Secret that it was made from", "this is sealed already")
	}
	builtin := runtime.NewScheme() // not the shared one, to which Helm adds while it runs
	utilruntime.Must(scheme.AddToScheme(builtin))
	for known := range builtin.AllKnownTypes() {
		if known.Kind == kind.Text() {
			return fault(kind.Position(), "give only Secrets", "the kind is %s, not Secret", known.Kind)
		}
	}
	return fault(kind.Position(), "give only Secrets, and spell it exactly as kind: Secret", "the kind is not Secret")
}

func (r *reader) secret(object yamlfile.Node) error {
	if sops := object.Get("sops"); sops.Exists() {
		return fault(sops.Position(), "pipe in what `sops decrypt` prints", "the Secret is encrypted by SOPS")
	}
	if err := checkFields(object, "the Secret", []string{"apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"}); err != nil {
		return err
	}
	if version := object.Get("apiVersion"); version.Exists() && version.Text() != "v1" {
		return fault(version.Position(), "write apiVersion: v1", "this is not the apiVersion of a Secret")
	}
	secretType, err := textOf(object.Get("type"), "type")
	if err != nil {
		return err
	}
	secret := &corev1.Secret{Type: corev1.SecretType(secretType), Data: map[string][]byte{}}
	if immutable := object.Get("immutable"); immutable.Exists() {
		value, ok := immutable.Any().(bool)
		if !ok {
			return fault(immutable.Position(), "write true or false, with no quotes", "immutable is not a boolean")
		}
		secret.Immutable = &value
	}
	// In this order, as a key of stringData replaces that of data.
	if err := cmp.Or(readValues(object, "data", secret.Data), readValues(object, "stringData", secret.Data)); err != nil {
		return err
	}
	if err := r.checkSize(object, secret.Data); err != nil {
		return err
	}
	if err := r.metadata(object.Get("metadata"), secret); err != nil {
		return err
	}
	id, at := secret.Namespace+"/"+secret.Name, object.Get("metadata", "name").Position()
	if line, seen := r.lines[id]; seen {
		return fault(at, "remove or rename one of the two", "a Secret of this name and namespace is on line %d already", line)
	}
	r.lines[id], r.secrets = at.Line, append(r.secrets, secret)
	return nil
}

func readValues(object yamlfile.Node, field string, values map[string][]byte) error {
	keys, err := keysOf(object.Get(field), field)
	if err != nil {
		return err
	}
	for _, key := range keys {
		value, what := object.Get(field, key), field+"."+key
		if len(validation.IsConfigMapKey(key)) > 0 {
			return fault(value.Position(), "use at most 253 letters, digits, dashes, underscores and dots", "a key of %s is not valid", field)
		}
		if !value.Exists() { // with no colon, the key may be the value, so it is not named
			return fault(value.Position(), `write "" if it is to be empty, and quote one that starts with # or &`, "a key of %s has no value", field)
		}
		text, err := textOf(value, what)
		if err != nil {
			return err
		}
		if field == "stringData" {
			values[key] = []byte(text)
		} else if values[key], err = base64.StdEncoding.DecodeString(text); err != nil {
			return fault(value.Position(), "encode it, or move it to stringData if it is clear text", "%s is not base64", what)
		}
	}
	return nil
}

func (r *reader) checkSize(object yamlfile.Node, values map[string][]byte) error {
	size := 0
	for _, value := range values {
		size += len(value)
	}
	switch r.values += len(values); {
	case len(values) == 0:
		return fault(object.Position(), "give it data or stringData", "the Secret has no values")
	case size > corev1.MaxSecretSize:
		return fault(object.Position(), "split it into several", "the Secret holds %d bytes, and Kubernetes takes at most 1 MiB", size)
	case r.values > maxValues:
		return fault(object.Position(), "seal fewer Secrets at a time", "the input has more than %d values", maxValues)
	}
	return nil
}
