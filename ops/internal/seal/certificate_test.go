package seal

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/bitnami/sealed-secrets/pkg/crypto"
	"golang.org/x/text/encoding/unicode"
)

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestCertificates(t *testing.T) {
	der := must(crypto.SignKey(rand.Reader, testKey(), time.Hour, "")).Raw
	good, private := asPEM("CERTIFICATE", der), asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(testKey()))
	expired := asPEM("CERTIFICATE", must(crypto.SignKeyWithNotBefore(rand.Reader, testKey(), time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), time.Hour, "")).Raw)
	curve, template := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}

	for name, text := range map[string]string{
		"PEM": good, "DER": string(der), "with its key": private + good, "first of two": good + expired,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(good, "\n", "\r"),
		"indented":     "cert: |\n  " + strings.ReplaceAll(good, "\n", "\n  "),
		"UTF-16":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)),
	} {
		if got, err := ParseCertificate("file", []byte(text)); err != nil || got.PEM != good || !got.Key.Equal(&testKey().PublicKey) {
			t.Errorf("%s gives %v and %q", name, err, got.PEM)
		}
	}
	for text, want := range map[string]string{
		"":             "there is no whole certificate",
		good[:300]:     "there is no whole certificate",
		head + values:  "there is no whole certificate",
		private:        "this is a private key",
		expired + good: "the certificate expired on 2020-01-02",
		asPEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, &curve.PublicKey, curve))): "the certificate's key is ECDSA",
	} {
		_, err := ParseCertificate("file", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "file: "+want) || !strings.Contains(err.Error(), "--fetch-cert") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
