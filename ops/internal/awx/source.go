package awx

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
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/registry"
)

const (
	// maxSource bounds an archive, packed and unpacked. The real one has under 1 MiB and 4 MiB.
	maxSource       = 64 << 20
	downloadTimeout = 2 * time.Minute
	// operatorMark is on the Deployment of an operator that k3deck has applied, as PROJECT@VERSION.
	operatorMark = "k3deck.io/operator.v1"
)

// readSource returns the config folder of the operator's checkout or archive, by path.
func (c Cluster) readSource(ctx context.Context, w *Wanted) (map[string][]byte, error) {
	files := map[string][]byte{}
	if info, err := os.Stat(w.source); err == nil && info.IsDir() {
		if w.sha256 != "" {
			return nil, errors.New("it is a folder, which operator_sha256 cannot vouch for")
		}
		checkout := os.DirFS(w.source)
		return files, fs.WalkDir(checkout, "config", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name], err = fs.ReadFile(checkout, name)
			}
			return err
		})
	}
	archive, err := c.readArchive(ctx, w.source)
	if err != nil {
		return nil, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(archive)); w.sha256 != "" && sum != w.sha256 {
		return nil, fmt.Errorf("its SHA-256 is %s, not that of operator_sha256", sum)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, errors.New("it is not a tar.gz archive")
	}
	for entries := tar.NewReader(io.LimitReader(unpacked, maxSource)); err == nil; {
		var header *tar.Header
		if header, err = entries.Next(); err != nil || header.Typeflag != tar.TypeReg {
			continue
		}
		name := path.Clean(header.Name)
		if !strings.HasPrefix(name, "config/") { // GitHub's archives have one folder on top
			_, name, _ = strings.Cut(name, "/")
		}
		if strings.HasPrefix(name, "config/") {
			files[name], err = io.ReadAll(entries)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is cut short, or unpacks to more than %d MiB: %w", maxSource>>20, err)
	}
	return files, nil
}

func (c Cluster) readArchive(ctx context.Context, source string) ([]byte, error) {
	if strings.Contains(source, "://") {
		ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
		defer cancel()
		return (&fetch.Fetcher{Transport: fetch.OrThrough(c.Transport, c.Relay)}).Bytes(ctx, source, maxSource)
	}
	if info, err := os.Stat(source); err == nil && (info.Size() > maxSource || !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("it is no ordinary file of at most %d MiB", maxSource>>20)
	}
	return os.ReadFile(source)
}

// operatorManifests builds config/default for the namespace, with the two images. They are in the order in which to apply them.
func (c Cluster) operatorManifests(ctx context.Context, w *Wanted, manager, proxy registry.Ref) ([]*unstructured.Unstructured, error) {
	files, err := c.readSource(ctx, w)
	var manifests []*unstructured.Unstructured
	if err == nil {
		manifests, err = buildOperator(files, w.namespace)
	}
	if err == nil {
		err = w.customise(manifests, manager, proxy)
	}
	if err != nil {
		fix := "check operator_version and the network, or set operator_source to a mirror, an archive or a checkout"
		if refused, ok := errors.AsType[*fetch.StatusError](err); ok {
			err = fmt.Errorf("the server answered %d %s", refused.Code, http.StatusText(refused.Code))
		}
		return nil, w.variable.Errorf(fix, "cannot use the operator's source, %s: %v", w.source, err)
	}
	rank := func(m *unstructured.Unstructured) int {
		return cmp.Or(map[string]int{"Namespace": 1, kube.DefinitionKind: 2, "ServiceAccount": 3, "ClusterRole": 3, "Role": 3, "Deployment": 5}[m.GetKind()], 4)
	}
	slices.SortStableFunc(manifests, func(a, b *unstructured.Unstructured) int { return rank(a) - rank(b) })
	return manifests, nil
}

func buildOperator(files map[string][]byte, namespace string) ([]*unstructured.Unstructured, error) {
	if files["config/default/kustomization.yaml"] == nil {
		return nil, errors.New("it has no config/default/kustomization.yaml")
	}
	overlay, err := yaml.Marshal(types.Kustomization{Namespace: namespace, Resources: []string{"../config/default"}})
	if err != nil {
		return nil, err
	}
	texts := map[string]string{"install/kustomization.yaml": string(overlay)}
	for name, data := range files {
		texts[name] = string(data)
	}
	return kustomize.BuildFiles(texts, "install")
}

// customise sets the images by container, which holds whatever a release calls them.
func (w *Wanted) customise(manifests []*unstructured.Unstructured, manager, proxy registry.Ref) error {
	found := false
	for _, manifest := range manifests {
		if manifest.GetKind() == "ClusterRoleBinding" { // with the stock name, a second operator would take it from the first
			manifest.SetName(manifest.GetName() + "-" + w.namespace)
		}
		o := operatorOf(manifest)
		if o == nil {
			continue
		}
		if stock, _ := registry.Parse(o.manager.text); projectOf(stock.Repository) != w.release.project && projectOf(stock.Repository) != "" {
			return fmt.Errorf("it is that of the operator %s, not %s", projectOf(stock.Repository), w.release.project)
		}
		for _, container := range kube.Tables(manifest.Object, "spec", "template", "spec", "containers") {
			if name := kube.Text(container, "name"); isManager(name) {
				container["image"] = manager.String()
			} else if name == proxyContainer {
				container["image"] = proxy.String()
			}
		}
		annotate(manifest, operatorMark, w.release.project+"@"+w.release.version)
		found = true
	}
	if !found {
		return errors.New("it has no Deployment of an operator")
	}
	return nil
}

func annotate(manifest *unstructured.Unstructured, key, value string) {
	_ = unstructured.SetNestedField(manifest.Object, value, "metadata", "annotations", key) // metadata is a mapping
}
