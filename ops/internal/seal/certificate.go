package seal

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"time"

	"github.com/bitnami/sealed-secrets/pkg/crypto"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/cert"

	"github.com/k3deck/k3deck/ops/report"
)

// minKeyBits is the least that Go encrypts with.
const minKeyBits = 1024

// Certificate is a controller's, and fit to seal with.
type Certificate struct {
	report.SealingCertificate
	Key *rsa.PublicKey
}

// ParseCertificate takes the first certificate of a file, as kubeseal does.
func ParseCertificate(file string, raw []byte) (Certificate, error) {
	return parseCertificate(file, raw, "fetch the controller's with `k3deck seal CLUSTER --fetch-cert`")
}

var lineBreak = regexp.MustCompile(`(^|[\r\n])\s*`)

func firstCertificate(raw []byte) (*x509.Certificate, error) {
	// PowerShell redirects into UTF-16, and a copy out of YAML is indented.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	certificates, err := cert.ParseCertsPEM(lineBreak.ReplaceAll(text, []byte("\n")))
	if err != nil {
		return x509.ParseCertificate(raw)
	}
	return certificates[0], nil
}

func parseCertificate(source string, raw []byte, fix string) (Certificate, error) {
	refuse := func(format string, args ...any) (Certificate, error) {
		return Certificate{}, fmt.Errorf("%s: %s; %s", source, fmt.Sprintf(format, args...), fix)
	}
	parsed, err := firstCertificate(raw)
	if err != nil && bytes.Contains(raw, []byte("PRIVATE KEY-----")) {
		return refuse("this is a private key, and sealing takes only the certificate")
	} else if err != nil {
		return refuse("there is no whole certificate in PEM form, from -----BEGIN CERTIFICATE----- to its END line")
	}
	key, isRSA := parsed.PublicKey.(*rsa.PublicKey)
	switch {
	case !isRSA:
		return refuse("the certificate's key is %s, and Sealed Secrets takes only RSA", parsed.PublicKeyAlgorithm)
	case key.N.BitLen() < minKeyBits:
		return refuse("the certificate's key has only %d bits", key.N.BitLen())
	case time.Now().After(parsed.NotAfter):
		return refuse("the certificate expired on %s", parsed.NotAfter.Format(time.DateOnly))
	}
	fingerprint, err := crypto.PublicKeyFingerprint(key)
	// Encoded anew, so that nothing that came with it is passed on.
	text := pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: parsed.Raw})
	return Certificate{report.SealingCertificate{Source: source, Fingerprint: fingerprint, Expires: parsed.NotAfter, PEM: string(text)}, key}, err
}
