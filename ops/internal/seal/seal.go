// Package seal turns Secrets into SealedSecrets, as kubeseal does.
//
// Any text of the input may be a piece of a value, even a key that is out of place. So errors
// give lines, and quote only what the sealed result would show too.
package seal

import (
	"bytes"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	sealed "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/report"
)

// Secrets are checked and ready to be sealed. All their values are in Data.
type Secrets []*corev1.Secret

// Seal returns one SealedSecret for each Secret: YAML documents, or one JSON value after another.
func (secrets Secrets) Seal(key *rsa.PublicKey, asJSON bool) ([]byte, error) {
	var manifest bytes.Buffer
	for _, secret := range secrets {
		object, err := sealed.NewSealedSecret(scheme.Codecs, key, secret)
		if err == nil {
			object.SetGroupVersionKind(sealed.SchemeGroupVersion.WithKind("SealedSecret"))
			err = encode(&manifest, object, asJSON)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot seal %s: %w", secret.Name, err)
		}
	}
	return manifest.Bytes(), nil
}

func encode(manifest *bytes.Buffer, object *sealed.SealedSecret, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(manifest)
		encoder.SetIndent("", "  ")
		return encoder.Encode(object)
	}
	document, err := yaml.Marshal(object)
	manifest.WriteString("---\n")
	manifest.Write(document)
	return err
}

// Report says what is sealed, without the values.
func (secrets Secrets) Report() []report.SealedSecret {
	var reported []report.SealedSecret
	for _, secret := range secrets {
		scope := sealed.SecretScope(secret)
		reported = append(reported, report.SealedSecret{Namespace: secret.Namespace, Name: secret.Name, Scope: scope.String(), Keys: slices.Sorted(maps.Keys(secret.Data))})
	}
	return reported
}
