package k3s

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

// k3s renews a certificate only when it starts, and only in its last 90 or 120 days.
const certificateWarning = 60 * 24 * time.Hour

// CertificatesCall shows a host's certificates, and none of their keys.
func CertificatesCall(dataDir string) remote.Call {
	const body = "# k3s-certs DATA_DIR\nshow \"$1\"/agent/*.crt \"$1\"/server/tls/*.crt \"$1\"/server/tls/etcd/*.crt \"$1\"/server/tls/kube-*/*.crt\n"
	return remote.Call{Script: remote.Script{Name: "k3s-certs", Body: body}, Args: []string{dataDir}}
}

// DescribeCertificate reads the first certificate of a PEM text. Those after it are its CA's.
func DescribeCertificate(node, file string, text []byte) (described report.Certificate, ok bool) {
	block, _ := pem.Decode(text)
	if block == nil {
		return described, false
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return described, false
	}
	return report.Certificate{Node: node, File: file, CA: certificate.IsCA, Expires: certificate.NotAfter, DaysLeft: daysUntil(certificate.NotAfter)}, true
}

func daysUntil(t time.Time) int {
	days := int(time.Until(t).Hours() / 24)
	if time.Until(t) < 0 {
		days--
	}
	return days
}

// WarnOfExpiry reports a certificate that has lapsed, or soon will.
func WarnOfExpiry(node, what string, expires time.Time, fix string, findings *finding.List) {
	switch left := time.Until(expires); {
	case left < 0:
		findings.Add(report.Error, "certificate", node, "%s expired on %s", what, expires.Format(time.DateOnly)).Fix("%s", fix)
	case left < certificateWarning:
		findings.Add(report.Warning, "certificate", node, "%s expires in %d days", what, daysUntil(expires)).Fix("%s", fix)
	}
}

func (c *Cluster) renewFix() string { return "run `k3deck certs renew " + c.Name + "`" }

// checkKubeletCertificates warns early from what was observed anyway: a node's certificates are issued together.
func (c *Cluster) checkKubeletCertificates(findings *finding.List) {
	for _, m := range c.where(func(m *Member) bool { return !m.Live.kubeletExpires.IsZero() }) {
		WarnOfExpiry(m.Name, "its certificate", m.Live.kubeletExpires, c.renewFix(), findings)
	}
}

// Certificates reads those of every node, and reports each node's soonest to expire.
func (c *Cluster) Certificates(ctx context.Context, findings *finding.List) []report.Certificate {
	answers, errs := make([]remote.Facts, len(c.Members)), make([]error, len(c.Members))
	var all sync.WaitGroup
	for i, m := range c.Members {
		if errs[i] = m.Err; m.Err == nil && m.Live.joined() {
			all.Go(func() { answers[i], errs[i] = remote.Do(ctx, m.Host, CertificatesCall(m.Live.dataDir)) })
		}
	}
	all.Wait()
	certificates := []report.Certificate{}
	for i, m := range c.Members {
		if errs[i] != nil {
			findings.AddError(report.Error, "unreachable", m.Name, errs[i])
		}
		soonest := map[bool]report.Certificate{}
		for _, file := range answers[i].Paths() {
			if certificate, ok := DescribeCertificate(m.Name, strings.TrimPrefix(file, m.Live.dataDir+"/"), []byte(answers[i].Files[file])); ok {
				certificates = append(certificates, certificate)
				if first, seen := soonest[certificate.CA]; !seen || certificate.Expires.Before(first.Expires) {
					soonest[certificate.CA] = certificate
				}
			}
		}
		if leaf, ok := soonest[false]; ok {
			WarnOfExpiry(m.Name, leaf.File, leaf.Expires, c.renewFix(), findings)
		}
		if ca, ok := soonest[true]; ok {
			WarnOfExpiry(m.Name, "the CA "+ca.File, ca.Expires, "k3deck does not renew CAs; see `k3s certificate rotate-ca`", findings)
		}
	}
	return certificates
}
