package ops

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/seal"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// SealRequest asks for SealedSecrets. It changes no cluster, so a read-only session allows it.
type SealRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// ControllerName and ControllerNamespace choose the controller's Service, where it is not found or there are several.
	ControllerName, ControllerNamespace string
	// Cert is a file with the controller's certificate. With it, no cluster is asked.
	Cert string

	// The Secrets, as YAML or JSON, are in File, or else in Stdin, or else in Secret.
	File   string
	Stdin  io.Reader
	Secret []byte
	// Scope is strict, namespace-wide or cluster-wide. If it is empty, each Secret's annotations decide.
	Scope string
	// Namespace is for Secrets that name none. One that names another is refused.
	Namespace string

	// JSON asks for the manifest as JSON, not YAML.
	JSON bool
	// OutputFile is written whole or not at all.
	OutputFile string
	// KeepExisting refuses to replace OutputFile, with an error that is fs.ErrExist.
	KeepExisting bool
}

// Seal encrypts Secrets so that only one cluster's Sealed Secrets controller can open them.
// Their values are in no result and no error.
func (s *Session) Seal(ctx context.Context, request SealRequest) (report.Sealed, error) {
	sealed, err := s.seal(ctx, request)
	if err != nil {
		return report.Sealed{}, s.cleanError(cmp.Or(ctx.Err(), err))
	}
	printable(&sealed.Certificate.Source, &sealed.File)
	sealed.Findings = s.cleanFindings(sealed.Findings)
	return sealed, nil
}

func (s *Session) seal(ctx context.Context, request SealRequest) (sealed report.Sealed, err error) {
	options := seal.Options{Scope: request.Scope, Namespace: request.Namespace}
	if err := options.Check(); err != nil { // before any wait for the input
		return sealed, err
	}
	name, input, err := s.readSecrets(request)
	if err != nil {
		return sealed, err
	}
	var findings finding.List
	secrets, err := seal.Read(name, input, options, &findings)
	if err = cmp.Or(err, s.checkSealOutput(request, input)); err != nil {
		return sealed, err
	}
	certificate, err := s.sealingCertificate(ctx, request, &findings)
	if err != nil {
		return sealed, err
	}
	manifest, err := secrets.Seal(certificate.Key, request.JSON)
	if err != nil {
		return sealed, err
	}
	sealed = report.Sealed{Manifest: string(manifest), Secrets: secrets.Report(), Certificate: certificate.SealingCertificate, File: request.OutputFile, Findings: findings}
	return sealed, s.writeSealOutput(ctx, request, manifest)
}

// SealingCertificate returns the certificate that Seal would use, and writes it to OutputFile. It reads no Secrets.
func (s *Session) SealingCertificate(ctx context.Context, request SealRequest) (report.FetchedCertificate, error) {
	var findings finding.List
	var certificate seal.Certificate
	err := s.checkSealOutput(request, nil)
	if err == nil {
		certificate, err = s.sealingCertificate(ctx, request, &findings)
	}
	if err == nil {
		err = s.writeSealOutput(ctx, request, []byte(certificate.PEM))
	}
	if err != nil {
		return report.FetchedCertificate{}, s.cleanError(cmp.Or(ctx.Err(), err))
	}
	fetched := report.FetchedCertificate{SealingCertificate: certificate.SealingCertificate, File: request.OutputFile, Findings: s.cleanFindings(findings)}
	printable(&fetched.Source, &fetched.File)
	return fetched, nil
}

func (s *Session) readSecrets(request SealRequest) (name string, input []byte, err error) {
	switch {
	case request.File != "":
		input, err = yamlfile.Read(localfile.Resolve(request.File, s.workDir))
		return request.File, input, err
	case request.Stdin == nil:
		return "", request.Secret, nil
	}
	if input, err = yamlfile.ReadFrom(request.Stdin); err != nil {
		err = fmt.Errorf("stdin: %w", err)
	}
	return "stdin", input, err
}

func (s *Session) sealingCertificate(ctx context.Context, request SealRequest, findings *finding.List) (seal.Certificate, error) {
	if strings.HasPrefix(request.Cert, "https://") || strings.HasPrefix(request.Cert, "http://") {
		return seal.Certificate{}, fmt.Errorf("%s is an address, and a certificate is read only from a file; download it first", request.Cert)
	}
	if request.Cert != "" {
		raw, err := yamlfile.Read(localfile.Resolve(request.Cert, s.workDir))
		if err != nil {
			return seal.Certificate{}, fmt.Errorf("the certificate %w", err)
		}
		return seal.ParseCertificate(request.Cert, raw)
	}
	controller := seal.Controller{Namespace: request.ControllerNamespace, Name: request.ControllerName}
	if err := controller.Check(); err != nil {
		return seal.Certificate{}, err
	}
	return look(ctx, s, request.Cluster, func(at *site) (seal.Certificate, error) {
		client, err := at.helm.API.Pick(ctx)
		if err != nil {
			return seal.Certificate{}, fmt.Errorf("the Kubernetes API of %s does not answer: %w; try again, or use --cert FILE", at.Name, err)
		}
		return controller.Certificate(ctx, client, at.Name, findings)
	})
}

// checkSealOutput knows the input by its content, as standard input has no name.
func (s *Session) checkSealOutput(request SealRequest, input []byte) error {
	path := localfile.Resolve(request.OutputFile, s.workDir)
	existing, err := os.Stat(path)
	if err != nil || !existing.Mode().IsRegular() { // nothing can be lost, and writing says what else is wrong
		return nil
	}
	if content, err := yamlfile.Read(path); err == nil && len(input) > 0 && bytes.Equal(content, input) {
		return fmt.Errorf("%s holds the Secret itself, which could not be got back from the result; name another file", request.OutputFile)
	}
	if cert, err := os.Stat(localfile.Resolve(request.Cert, s.workDir)); err == nil && os.SameFile(cert, existing) {
		return fmt.Errorf("%s is the certificate; name another file", request.OutputFile)
	}
	if request.KeepExisting {
		return fmt.Errorf("%s: %w", request.OutputFile, fs.ErrExist)
	}
	return nil
}

func (s *Session) writeSealOutput(ctx context.Context, request SealRequest, content []byte) error {
	if request.OutputFile == "" || ctx.Err() != nil {
		return ctx.Err()
	}
	return localfile.Edit(localfile.Resolve(request.OutputFile, s.workDir), content)
}
