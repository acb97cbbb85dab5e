package flux

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/flux2/v2/pkg/manifestgen"
	"github.com/fluxcd/flux2/v2/pkg/manifestgen/install"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

const (
	archiveName = "manifests.tar.gz"
	// maxArchive bounds it packed and unpacked. The real one unpacks to about 1 MiB.
	maxArchive      = yamlfile.MaxSize
	downloadTimeout = 2 * time.Minute
)

// readAsset takes a release's file from VERSION/ at the source. A folder may also hold it directly.
func (c Cluster) readAsset(ctx context.Context, source, version, name string) ([]byte, error) {
	if !strings.Contains(source, "://") {
		if _, err := os.Stat(filepath.Join(source, version)); err == nil {
			source = filepath.Join(source, version)
		}
		return yamlfile.Read(filepath.Join(source, name))
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	address := source + "/" + version + "/" + name
	data, err := (&fetch.Fetcher{Transport: fetch.OrThrough(c.Transport, c.Relay)}).Bytes(ctx, address, maxArchive)
	if _, names := errors.AsType[*fetch.StatusError](err); err != nil && !names {
		err = fmt.Errorf("%s: %w", address, err)
	}
	return data, err
}

// readArchive returns the release's manifests once their checksum has been verified.
func (c Cluster) readArchive(ctx context.Context, w *Wanted, version string) ([]byte, error) {
	sum, vouches := w.sha256, Variable+".sha256"
	if sum == "" {
		vouches = "flux_" + strings.TrimPrefix(version, "v") + "_checksums.txt"
		list, err := c.readAsset(ctx, w.source, version, vouches)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(list), "\uFEFF")) {
			if words := strings.Fields(line); len(words) == 2 && strings.TrimPrefix(words[1], "*") == archiveName {
				sum = strings.ToLower(words[0])
			}
		}
		if sum == "" {
			return nil, fmt.Errorf("%s does not list %s", vouches, archiveName)
		}
	}
	archive, err := c.readAsset(ctx, w.source, version, archiveName)
	if found := fmt.Sprintf("%x", sha256.Sum256(archive)); err == nil && found != sum {
		err = fmt.Errorf("the SHA-256 of %s is %s, not the one in %s", archiveName, found, vouches)
	}
	return archive, err
}

// unpack writes only the files that are asked for, so that no name in the archive decides a path.
func unpack(archive []byte, names []string, dir string) error {
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return fmt.Errorf("%s is not a tar.gz archive", archiveName)
	}
	for entries := tar.NewReader(io.LimitReader(unpacked, maxArchive)); len(names) > 0; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("this release has no %s", strings.TrimSuffix(names[0], ".yaml"))
		} else if err != nil {
			return fmt.Errorf("%s is damaged: %w", archiveName, err)
		}
		if i := slices.Index(names, path.Clean(header.Name)); i >= 0 {
			data, err := io.ReadAll(entries)
			if err = cmp.Or(err, os.WriteFile(filepath.Join(dir, names[i]), data, 0o600)); err != nil {
				return err
			}
			names = slices.Delete(names, i, i+1)
		}
	}
	return nil
}

// generate makes gotk-components.yaml with Flux's own code, which works only on a disk.
func (c Cluster) generate(ctx context.Context, w *Wanted, namespace string, s settings) (string, error) {
	archive, err := c.readArchive(ctx, w, s.version)
	if err != nil {
		return "", err
	}
	dir, err := manifestgen.MkdirTempAbs("", "k3deck-flux-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	names := []string{"rbac.yaml", "policies.yaml"}
	for _, component := range s.components {
		names = append(names, component+".yaml")
	}
	if err := unpack(archive, names, dir); err != nil {
		return "", err
	}
	options := install.MakeDefaultOptions()
	options.Version, options.Namespace, options.Components, options.TolerationKeys = s.version, namespace, s.components, s.tolerations
	options.Registry, options.ImagePullSecret, options.LogLevel, options.ClusterDomain = s.registry, s.pullSecret, s.logLevel, s.clusterDomain
	options.NetworkPolicy, options.WatchAllNamespaces = s.networkPolicy, s.watchAll
	if older(s.version, "v2.7.2") && slices.Contains(s.components, options.NotificationController) {
		// The flux program of those releases spells the namespace out, and would commit that difference.
		options.EventsAddr, options.NotificationController = fmt.Sprintf("http://%s.%s.svc.%s./", options.NotificationController, namespace, s.clusterDomain), ""
	}
	var manifest *manifestgen.Manifest
	if err := kustomize.Alone(func() (err error) {
		manifest, err = install.Generate(options, dir) // given a folder, it downloads nothing
		return err
	}); err != nil {
		return "", err
	}
	return manifest.Content, nil
}
