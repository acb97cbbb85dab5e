package ops

import (
	"context"
	"os"
	"path/filepath"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// Certificates tells when those of every node expire, and that of the fetched
// kubeconfig. It needs no API. To renew them, see RenewCertificates.
func (s *Session) Certificates(ctx context.Context, cluster string) (report.Certificates, error) {
	t, err := s.target(cluster, "")
	if err != nil {
		return report.Certificates{}, s.cleanError(err)
	}
	var findings finding.List
	certificates := k3s.NewCluster(t.Name, k3s.ObserveHosts(ctx, t.members, s.secrets), s.edges).Certificates(ctx, &findings)

	file := s.kubeconfigFile(t, KubeconfigRequest{})
	text, _ := os.ReadFile(file)
	if admin, err := kube.ParseCredentials(string(text)); err == nil {
		shown, _ := filepath.Rel(t.Root, file)
		if local, ok := k3s.DescribeCertificate("", shown, admin.Certificate); ok {
			certificates = append(certificates, local)
			k3s.WarnOfExpiry("", shown, local.Expires, "run `k3deck kubeconfig "+t.Name+"`, after any renewal", &findings)
		}
	}
	for i := range certificates {
		printable(&certificates[i].Node, &certificates[i].File)
	}
	return report.Certificates{Certificates: certificates, Findings: s.cleanFindings(findings)}, ctx.Err()
}
