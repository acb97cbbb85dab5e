package sim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// authority is a real CA, so that identities, kubeconfigs and TLS work as they do on real hosts.
type authority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	pem         string
	pool        *x509.CertPool
}

// must is for calls that fail only if the system has no randomness.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0)}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func newAuthority() *authority {
	a := &authority{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), pool: x509.NewCertPool()}
	ca := template("simulated-ca")
	ca.NotAfter = time.Now().AddDate(10, 0, 0)
	ca.IsCA, ca.BasicConstraintsValid, ca.KeyUsage = true, true, x509.KeyUsageCertSign
	der := must(x509.CreateCertificate(rand.Reader, ca, ca, &a.key.PublicKey, a.key))
	a.certificate, a.pem = must(x509.ParseCertificate(der)), encodePEM("CERTIFICATE", der)
	a.pool.AddCert(a.certificate)
	return a
}

// issue returns a certificate and its key, as PEM.
func (a *authority) issue(name string, hosts ...string) (certificate, key string) {
	leaf, private := template(name), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der := must(x509.CreateCertificate(rand.Reader, leaf, a.certificate, &private.PublicKey, a.key))
	return encodePEM("CERTIFICATE", der), encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(private)))
}
