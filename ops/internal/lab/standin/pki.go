//go:build lab

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"
)

const day = 24 * time.Hour

// keyPair is a certificate and its key, in PEM. On disk it is BASE.crt and BASE.key.
type keyPair struct {
	Cert, Key []byte
}

func readKeyPair(base string) (keyPair, error) {
	cert, certErr := os.ReadFile(base + ".crt")
	key, keyErr := os.ReadFile(base + ".key")
	return keyPair{Cert: cert, Key: key}, errors.Join(certErr, keyErr)
}

func (p keyPair) write(base string) error {
	return errors.Join(writeFile(base+".key", p.Key, 0o600), writeFile(base+".crt", p.Cert, 0o644))
}

func (p keyPair) parse() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

func certPool(caPEM []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(caPEM)
	return pool
}

func newCA(name string) (keyPair, error) {
	return keyPair{}.issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("k3s-%s@%d", name, time.Now().Unix())},
		NotAfter:              time.Now().Add(3650 * day),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	})
}

func clientCert(user string, groups ...string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		NotAfter:    time.Now().Add(365 * day),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
}

// servingCert covers loopback and the given names and addresses.
func servingCert(name string, hosts []string) *x509.Certificate {
	cert := clientCert(name)
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range slices.Concat([]string{"localhost", "127.0.0.1", "::1"}, hosts) {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else if host != "" {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return cert
}

// issue signs the template for a new key. With an empty receiver the new key signs it.
func (p keyPair) issue(template *x509.Certificate) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if p.Cert != nil {
		if signer, err = p.parse(); err != nil {
			return keyPair{}, err
		}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	return keyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}, errors.Join(certErr, keyErr)
}

// ensure keeps the pair at base while it fits the template, and otherwise issues it again.
func (p keyPair) ensure(base string, template *x509.Certificate) (keyPair, error) {
	if old, err := readKeyPair(base); err == nil && p.stillFits(old, template) {
		return old, nil
	}
	pair, err := p.issue(template)
	if err != nil {
		return keyPair{}, err
	}
	return pair, pair.write(base)
}

// stillFits follows k3s in renewing what ends within 120 days.
func (p keyPair) stillFits(old keyPair, template *x509.Certificate) bool {
	parsed, err := old.parse()
	if err != nil {
		return false
	}
	options := x509.VerifyOptions{Roots: certPool(p.Cert), KeyUsages: template.ExtKeyUsage, CurrentTime: time.Now().Add(120 * day)}
	_, err = parsed.Leaf.Verify(options)
	return err == nil && slices.Equal(parsed.Leaf.DNSNames, template.DNSNames) &&
		slices.EqualFunc(parsed.Leaf.IPAddresses, template.IPAddresses, net.IP.Equal)
}
