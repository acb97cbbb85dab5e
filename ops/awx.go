package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	awxInterval = 5 * time.Second
	// lookupInterval is long, as registries count requests.
	lookupInterval = 5 * time.Minute
)

// AWXSource says where an AWX is described: in files, or else in the inventory, and in the cluster.
type AWXSource struct {
	// Cluster may be empty if the inventory has only one. With Files, empty
	// means that no cluster is read, unless a kubeconfig stands in for the inventory.
	Cluster string
	// Files are files and folders, and "-" for Stdin. They take the place of the inventory's variable.
	Files []string
	Stdin io.Reader
	// Operator, such as "awx@2.19.1", acts on the objects for which Files has no operator.
	Operator string
	// NoLive leaves the cluster unread.
	NoLive bool
	// Registries is a registries.yaml of k3s's, whose mirrors are asked first. The default is the inventory's k3s_registries.
	Registries string
	// Platforms, such as "linux/arm64", are looked for besides those of the cluster's nodes. With any, one that is missing is an error in a check.
	Platforms []string
}

// AWXCheckRequest asks which images AWX will run.
type AWXCheckRequest struct {
	AWXSource
	// Offline asks neither a registry nor a cluster.
	Offline bool
	// RequireDigest makes a fault of every tag.
	RequireDigest bool
}

// CheckAWX lists every image that the operator will really run. Faults are in the result;
// an error means that the input could not be read, or has nothing of AWX.
func (s *Session) CheckAWX(ctx context.Context, request AWXCheckRequest) (report.AWX, error) {
	request.NoLive = request.NoLive || request.Offline
	in, err := s.openAWX(ctx, request.AWXSource)
	defer in.close()
	var declared *awx.Setup
	if err == nil {
		declared, err = in.declared()
	}
	if err == nil && declared.Empty() && in.live.Empty() {
		err = in.whyNothing()
	}
	if err != nil {
		return report.AWX{}, s.cleanError(err)
	}
	check := in.check(declared)
	if request.RequireDigest {
		check.RequireDigests()
	}
	if !request.Offline {
		check.LookUp(ctx, in.cluster.Registry, in.platforms)
	}
	if len(request.Platforms) > 0 {
		check.RequirePlatforms()
	}
	return s.cleanAWX(in.name, check.Report(), in.findings), ctx.Err()
}

// WatchAWX calls update with the inventory's images, then with the cluster's, then with the registries' answers,
// and after that whenever something changes, until ctx ends. While the API does not answer, there is a finding "api".
func (s *Session) WatchAWX(ctx context.Context, cluster string, update func(report.AWX)) error {
	update = onChange(update)
	alone, err := s.openAWX(ctx, AWXSource{Cluster: cluster, NoLive: true})
	if alone.name == "" {
		return s.cleanError(err)
	}
	showInventory := func(findings []report.Finding) {
		declared, _ := alone.declared() // only files can fail
		update(s.cleanAWX(alone.name, alone.check(declared).Report(), findings))
	}
	if alone.wanted != nil {
		showInventory(nil)
	}
	return s.follow(ctx, cluster, func(ctx context.Context, at *site) error {
		in := &awxInput{name: at.Name}
		// A fault in the variable must not hide what is installed.
		if err := cmp.Or(s.readAWXVariable(ctx, in, at.target), s.reachAWX(in, at.target, at, AWXSource{})); err != nil {
			in.findings.AddError(report.Warning, "bad-value", "", err)
		}
		return s.watchAWX(ctx, in, at, update)
	}, showInventory)
}

func (s *Session) watchAWX(ctx context.Context, in *awxInput, at *site, update func(report.AWX)) (err error) {
	var last report.AWX
	var lookedUp time.Time
	for {
		if in.live, err = in.cluster.Observe(ctx, in.namespace); err != nil {
			return err
		}
		declared, _ := in.declared()
		check := in.check(declared)
		if lookedUp.IsZero() {
			update(s.cleanAWX(in.name, check.Report(), in.findings))
		}
		if expired := time.Since(lookedUp) > lookupInterval; expired || !reflect.DeepEqual(last, check.Report()) {
			if last = check.Report(); expired {
				lookedUp, _ = time.Now(), s.reachAWX(in, at.target, at, AWXSource{}) // a new client, as one remembers every answer
			}
			if check.LookUp(ctx, in.cluster.Registry, in.platforms); ctx.Err() == nil {
				update(s.cleanAWX(in.name, check.Report(), in.findings))
			}
		}
		select {
		case <-time.After(awxInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

// lookAtAWX runs a request that needs an AWX in the cluster.
func lookAtAWX[T any](ctx context.Context, s *Session, cluster string, read func(*awxInput) (T, error)) (T, error) {
	return look(ctx, s, cluster, func(at *site) (none T, err error) {
		in := &awxInput{name: at.Name}
		if err := cmp.Or(s.readAWXVariable(ctx, in, at.target), s.reachAWX(in, at.target, at, AWXSource{})); err != nil {
			in.findings.AddError(report.Warning, "bad-value", "", err)
		}
		if in.live, err = in.cluster.Observe(ctx, in.namespace); err != nil {
			return none, err
		}
		if in.live.Empty() {
			return none, fmt.Errorf("%s has no AWX; with awx in its inventory, `%s` installs one", at.Name, in.cluster.Command("apply"))
		}
		return read(in)
	})
}

// DiagnoseAWX says what is wrong with a cluster's operators and instances, each with its cause and its fix. It changes nothing.
func (s *Session) DiagnoseAWX(ctx context.Context, cluster string) (report.AWXDiagnosis, error) {
	return lookAtAWX(ctx, s, cluster, func(in *awxInput) (report.AWXDiagnosis, error) {
		diagnosis, err := in.cluster.Diagnose(ctx, in.live, in.wanted)
		cleaned := s.cleanAWX(in.name, report.AWX{Instances: diagnosis.Instances, Findings: diagnosis.Findings}, in.findings)
		return report.AWXDiagnosis{Cluster: cleaned.Cluster, Instances: cleaned.Instances, Findings: cleaned.Findings}, err
	})
}

// AWXLogin returns the password that the first administrator was made with, unmasked. instance is
// NAMESPACE/NAME or NAME; empty means the only one, or else the inventory's.
func (s *Session) AWXLogin(ctx context.Context, cluster, instance string) (report.AWXLogin, error) {
	return lookAtAWX(ctx, s, cluster, func(in *awxInput) (report.AWXLogin, error) {
		login, err := in.cluster.Login(ctx, in.live, instance, in.wanted)
		printable(&login.Instance, &login.User, &login.URL)
		return login, err
	})
}

// AWXExportRequest asks for the manifests that apply would send, as files.
type AWXExportRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Dir is made if need be.
	Dir string
	// NoLive takes every digest that the inventory lacks from the registries, and none from the cluster.
	NoLive bool
}

// ExportAWX writes the operator and the instance, with every image pinned and no password. With an error among the findings it writes nothing.
func (s *Session) ExportAWX(ctx context.Context, request AWXExportRequest) (report.AWXExport, error) {
	if request.Dir == "" {
		return report.AWXExport{}, errors.New("name the folder to write to")
	}
	if err := s.refuseToWrite(); err != nil {
		return report.AWXExport{}, err
	}
	in, err := s.openAWX(ctx, AWXSource{Cluster: request.Cluster, NoLive: request.NoLive})
	defer in.close()
	if err == nil && in.wanted == nil {
		err = fmt.Errorf("%s, so there is nothing to export", in.undeclared())
	}
	if err != nil {
		return report.AWXExport{}, s.cleanError(err)
	}
	findings := in.findings
	changes := in.cluster.Export(ctx, in.wanted, in.live, in.platforms, localfile.Resolve(request.Dir, s.workDir), &findings)
	exported := report.AWXExport{Files: []string{}, Findings: s.cleanFindings(findings)}
	if err := ctx.Err(); err != nil {
		return exported, err
	}
	if err := localfile.EditAll(changes, nil); err != nil {
		return exported, s.cleanError(err)
	}
	for _, change := range changes {
		exported.Files = append(exported.Files, change.Path)
	}
	return exported, nil
}
