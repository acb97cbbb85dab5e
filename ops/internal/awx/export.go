package awx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/kustomize"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// exportHeader opens each file that an export may replace.
	exportHeader      = "# Written by `k3deck awx export` (format 1), which replaces it. Put changes in the inventory, or in patches.\n"
	exportedResources = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n  - operator.yaml\n  - awx.yaml\n"
)

// Export gives what apply would send, as files in dir. It has no Secret. live may be nil.
func (c Cluster) Export(ctx context.Context, w *Wanted, live *Live, platforms []string, dir string, findings *finding.List) (changes []localfile.Change) {
	p, ok := c.resolve(ctx, w, live, platforms, Choices{}, findings)
	if !ok {
		return nil
	}
	for _, key := range sortedKeys(w.spec) {
		if c.holdsSecret(w.spec[key]) {
			p.declared.add(findings, report.Error, "secret-in-spec", key, "%s%s holds a secret, which would be written in clear", p.declared.prefix, key).
				Fix("move it into a Secret, and name that in the spec")
		}
	}
	operator := p.buildOperator(ctx)
	for _, manifest := range operator {
		if kind := manifest.GetKind(); kind == kube.DefinitionKind || kind == "Namespace" { // with either go the instance and its database
			annotate(manifest, "kustomize.toolkit.fluxcd.io/prune", "disabled")
			annotate(manifest, "argocd.argoproj.io/sync-options", "Prune=false,Delete=false")
		}
	}
	findings.Add(report.Note, "awx-password", "", "the files hold no password: without the Secret %s in %s, the operator makes one up at the first start", p.declared.passwordSecret(), w.namespace).
		Fix("to choose it, add that Secret in sealed form, with the key password")

	for name, manifests := range map[string][]*unstructured.Unstructured{"operator.yaml": operator, "awx.yaml": {p.manifest}} {
		change := localfile.Change{Path: filepath.Join(dir, name), After: []byte(exportHeader)}
		for _, manifest := range manifests {
			text, _ := yaml.Marshal(manifest.Object) // it came from JSON
			change.After = fmt.Appendf(change.After, "---\n%s", text)
		}
		if change.Before, _ = os.ReadFile(change.Path); change.Before != nil && !bytes.HasPrefix(change.Before, []byte("# Written by `k3deck awx export`")) {
			findings.Add(report.Error, "cannot-write", "", "%s is not from an export, so it is not replaced", change.Path).Fix("name another folder, or move it away")
		}
		if !bytes.Equal(change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	entries, _ := os.ReadDir(dir)
	if own := first(entries, func(entry os.DirEntry) bool { return kustomize.IsName(entry.Name()) }); own == nil {
		changes = append(changes, localfile.Change{Path: filepath.Join(dir, "kustomization.yaml"), After: []byte(exportedResources)})
	} else if text, _ := os.ReadFile(filepath.Join(dir, own.Name())); !bytes.Contains(text, []byte("operator.yaml")) || !bytes.Contains(text, []byte("awx.yaml")) {
		findings.Add(report.Warning, "not-listed", "", "%s is yours, and is left as it is", filepath.Join(dir, own.Name())).Fix("add operator.yaml and awx.yaml to its resources")
	}
	if report.Blocked(*findings) {
		return nil
	}
	slices.SortFunc(changes, func(a, b localfile.Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

func (c Cluster) holdsSecret(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), c.holdsSecret)
	case []any:
		return slices.ContainsFunc(value, c.holdsSecret)
	}
	text := fmt.Sprint(value)
	return c.Secrets.Clean(text) != secret.Printable(text)
}
