package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

// KubeconfigRequest asks for the administrator's kubeconfig of a cluster.
type KubeconfigRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// OutputFile is written in place of .kubeconfigs/CLUSTER.yaml, at the root
	// of the inventory's repository.
	OutputFile string
	// Merge adds the cluster to OutputFile, or else to kubectl's own file, and
	// keeps the other entries and a backup.
	Merge bool
}

// Kubeconfig fetches the kubeconfig and writes one file, with mode 0600.
func (s *Session) Kubeconfig(ctx context.Context, request KubeconfigRequest) (report.Kubeconfig, error) {
	result, err := s.kubeconfig(ctx, request)
	result.Findings = s.cleanFindings(result.Findings)
	printable(&result.Cluster, &result.Context, &result.File, &result.Backup, &result.Server)
	return result, s.cleanError(err)
}

func (s *Session) kubeconfig(ctx context.Context, request KubeconfigRequest) (report.Kubeconfig, error) {
	var findings finding.List
	t, cluster, access, err := s.access(ctx, request.Cluster, &findings)
	if err != nil {
		return report.Kubeconfig{}, err
	}
	cluster.Close()
	if access.Via != "" {
		findings.Add(report.Note, "tunnel", "", "%s lies behind %s, so kubectl may not reach it from here", access.Server.Host, access.Via).
			Fix("use `k3deck tunnel %s -- kubectl get nodes`", t.Name)
	}
	result := report.Kubeconfig{Cluster: t.Name, Context: t.Name, Server: access.Server.String(), Findings: findings}
	if result.File, err = filepath.Abs(s.kubeconfigFile(t, request)); err != nil {
		return result, err
	}
	if request.Merge {
		result.Backup, err = mergeKubeconfig(result.File, access.Credentials, t.Name)
		return result, err
	}
	if request.OutputFile == "" {
		err = localfile.IgnoreFolder(filepath.Dir(result.File))
	} else if err = checkReplaceable(result.File, t.Name); err == nil {
		err = localfile.IgnoreFile(result.File)
	}
	if err != nil {
		return result, err
	}
	return result, writeKubeconfig(result.File, access.Credentials, t.Name)
}

// observeServers asks only the servers: a dead agent must not delay the way to the API.
func (s *Session) observeServers(ctx context.Context, name string) (*target, *k3s.Cluster, error) {
	t, err := s.resolvedTarget(ctx, name, "")
	if err != nil {
		return nil, nil, err
	}
	return t, k3s.Observe(ctx, t.Name, t.servers(), s.edges), nil
}

func (s *Session) access(ctx context.Context, name string, findings *finding.List) (*target, *k3s.Cluster, k3s.Access, error) {
	t, cluster, err := s.observeServers(ctx, name)
	if err != nil {
		return nil, nil, k3s.Access{}, err
	}
	access, err := cluster.Access(ctx, findings)
	if err != nil {
		cluster.Close()
	}
	return t, cluster, access, err
}

func (s *Session) kubeconfigFile(t *target, request KubeconfigRequest) string {
	switch {
	case request.OutputFile != "":
		return localfile.Resolve(request.OutputFile, s.workDir)
	case !request.Merge:
		return filepath.Join(t.Root, ".kubeconfigs", t.Name+".yaml")
	case s.Simulated(): // the demo keeps out of the user's own file
		return filepath.Join(s.demoDir, ".kube", "config")
	}
	// kubectl also writes to the first of the files that KUBECONFIG lists.
	for _, file := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		if file != "" {
			return file
		}
	}
	return localfile.Resolve("~/.kube/config", "")
}

func writeKubeconfig(file string, admin kube.Credentials, name string) error {
	data, err := admin.Kubeconfig(name)
	if err != nil {
		return err
	}
	return localfile.Write(file, data)
}

// checkReplaceable keeps a forgotten --merge from wiping out other clusters' credentials.
func checkReplaceable(file, name string) error {
	data, _ := os.ReadFile(file)
	if others := kube.OtherContexts(data, name); len(others) > 0 {
		return fmt.Errorf("%s also holds the context %s, which would be lost; add --merge, or name another file", file, others[0])
	}
	if len(data) > 0 && len(kube.OtherContexts(data, "")) == 0 { // with no name to leave out, that is every context
		return fmt.Errorf("%s exists and is not a kubeconfig; name another file, or delete it first", file)
	}
	return nil
}

func mergeKubeconfig(file string, admin kube.Credentials, name string) (backup string, err error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	// kubectl takes the same lock while it edits the file.
	lock, err := os.OpenFile(file+".lock", os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s.lock exists, so another program may be editing the file; try again, or delete the lock", file)
	}
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close(), os.Remove(lock.Name())) }()

	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	merged, err := admin.MergeInto(old, name)
	if errors.Is(err, kube.ErrNameTaken) {
		err = fmt.Errorf("%w; remove that entry, or give this cluster another name with k3deck_cluster", err)
	}
	if err != nil {
		return "", fmt.Errorf("cannot merge %s into %s: %w", name, file, err)
	}
	if slices.Equal(merged, old) {
		return "", nil
	}
	if len(old) > 0 {
		backup = file + ".k3deck-" + time.Now().Format("20060102-150405.000")
		if err := errors.Join(localfile.IgnoreFile(backup), localfile.Write(backup, old)); err != nil {
			return "", err
		}
	}
	if err := localfile.IgnoreFile(file); err != nil {
		return backup, err
	}
	return backup, localfile.Write(file, merged)
}
