package fluxstandin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/kustomize"
)

const (
	nameLabel      = "kustomize.toolkit.fluxcd.io/name"
	namespaceLabel = "kustomize.toolkit.fluxcd.io/namespace"
)

func (c *Controller) folderInputs(o *object) string {
	return c.sourceRevision(o) + c.unreadyDependency(o)
}

func (c *Controller) unreadyDependency(o *object) string {
	for _, reference := range itemsAt(o.Object, "spec", "dependsOn") {
		namespace, name := cmp.Or(textAt(reference, "namespace"), o.GetNamespace()), textAt(reference, "name")
		if other, err := c.API.Get(kustomizations, namespace, name); err != nil {
			return fmt.Sprintf("dependency '%s/%s' not found: %v", namespace, name, err)
		} else if readiness(other)["status"] != "True" {
			return fmt.Sprintf("dependency '%s/%s' is not ready", namespace, name)
		}
	}
	return ""
}

// applyFolder checks nobody's health, whatever spec.wait says.
func (c *Controller) applyFolder(o *object) outcome {
	source, err := c.sourceOf(o)
	if err != nil {
		return failed("ArtifactFailed", "%v", err).retried()
	} else if revisionOf(source) == "" {
		return failed("ArtifactFailed", "Source artifact not found, retrying in 30s").retried()
	} else if message := c.unreadyDependency(o); message != "" {
		return failed("DependencyNotReady", "%s", message).retried()
	}
	files, err := c.Download(textAt(source.Object, "status", "artifact", "url"))
	if err != nil {
		return failed("ArtifactFailed", "failed to download archive: %v", err).retried()
	}
	dir := path.Join(".", path.Clean("/"+textAt(o.Object, "spec", "path")))
	if len(below(files, dir)) == 0 {
		return failed("ArtifactFailed", "kustomization path not found: stat /tmp/kustomization/%s: no such file or directory", dir)
	}
	revision, reason := revisionOf(source), "BuildFailed"
	objects, err := build(files, dir, textAt(o.Object, "spec", "targetNamespace"))
	var entries []fields
	if err == nil {
		reason = "ReconciliationFailed"
		entries, err = c.applyAll(o, objects)
	}
	if err == nil {
		reason, err = "PruneFailed", c.prune(o, entries)
	}
	if err != nil {
		result := failed(reason, "%v", err)
		result.status = fields{"lastAttemptedRevision": revision}
		return result
	}
	status := fields{"lastAttemptedRevision": revision, "lastAppliedRevision": revision, "inventory": fields{"entries": entries}}
	return succeeded("ReconciliationSucceeded", status, "Applied revision: %s", revision)
}

func below(files map[string]string, dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return dir != "." && !strings.HasPrefix(name, dir+"/") })
}

func hasKustomization(files map[string]string, dir string) bool {
	return slices.ContainsFunc(kustomize.Names(), func(name string) bool {
		_, found := files[path.Join(dir, name)]
		return found
	})
}

// listing is the text of a kustomization.yaml.
func listing(body fields) string {
	body["apiVersion"], body["kind"] = "kustomize.config.k8s.io/v1beta1", "Kustomization"
	return asYAML(body)
}

// scan lists every YAML file below a folder, except that a folder with a kustomization stands for all that is in it.
func scan(files map[string]string, dir string) (entries []string) {
	if hasKustomization(files, dir) {
		return []string{dir}
	}
	for _, name := range below(files, dir) {
		entry := name
		for folder := path.Dir(name); folder != dir; folder = path.Dir(folder) {
			if hasKustomization(files, folder) {
				entry = folder
			}
		}
		if entry != name || path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" {
			entries = append(entries, entry)
		}
	}
	return slices.Compact(entries)
}

func build(files map[string]string, dir, namespace string) ([]*object, error) {
	// The repository is put in a folder, beside a kustomization that lists what the scan has found.
	var resources []string
	for _, entry := range scan(files, dir) {
		resources = append(resources, path.Join("../repository", entry))
	}
	if len(resources) == 0 {
		return nil, nil
	}
	all := map[string]string{"scan/kustomization.yaml": listing(fields{"resources": resources, "namespace": namespace})}
	for name, text := range files {
		all["repository/"+name] = text
	}
	objects, err := kustomize.BuildFiles(all, "scan")
	if err != nil {
		return nil, fmt.Errorf("kustomize build failed: %w", err)
	}
	return objects, nil
}

// applyAll sends CRDs and namespaces first, and returns the entries of the inventory.
func (c *Controller) applyAll(owner *object, objects []*object) (entries []fields, err error) {
	rank := map[string]int{definitionKind: -2, "Namespace": -1}
	slices.SortStableFunc(objects, func(a, b *object) int { return rank[a.GetKind()] - rank[b.GetKind()] })
	for _, o := range objects {
		kind, name := o.GroupVersionKind(), path.Join(o.GetKind(), o.GetNamespace(), o.GetName())
		if o.Object["sops"] != nil && valueAt(owner.Object, "spec", "decryption") == nil {
			return nil, errors.New(name + " is SOPS encrypted, configuring decryption is required for this secret to be reconciled")
		} else if o.Object["sops"] != nil {
			continue // there is nothing here to decrypt it with
		}
		labels := map[string]string{}
		maps.Copy(labels, o.GetLabels())
		labels[nameLabel], labels[namespaceLabel] = owner.GetName(), owner.GetNamespace()
		o.SetLabels(labels)
		if err := c.API.Apply(o); err != nil {
			return nil, fmt.Errorf("%s dry-run failed: %w", name, err)
		}
		id := []string{o.GetNamespace(), strings.ReplaceAll(o.GetName(), ":", "__"), kind.Group, kind.Kind}
		entries = append(entries, fields{"id": strings.Join(id, "_"), "v": kind.Version})
	}
	return entries, nil
}

func (c *Controller) pruneAll(owner *object) error { return c.prune(owner, nil) }

// prune deletes what the last run applied and this one has not, unless another Kustomization has taken it over.
func (c *Controller) prune(owner *object, kept []fields) (failures error) {
	for _, entry := range slices.Backward(itemsAt(owner.Object, "status", "inventory", "entries")) {
		id := strings.Split(textAt(entry, "id"), "_")
		if valueAt(owner.Object, "spec", "prune") != true || len(id) < 4 || slices.ContainsFunc(kept, func(other fields) bool { return other["id"] == entry["id"] }) {
			continue
		}
		k := kind{Group: id[len(id)-2], Version: textAt(entry, "v"), Kind: id[len(id)-1]}
		namespace, name := id[0], strings.ReplaceAll(strings.Join(id[1:len(id)-2], "_"), "__", ":")
		live, err := c.API.Get(k, namespace, name)
		if err == nil && live.GetLabels()[nameLabel] == owner.GetName() && live.GetLabels()[namespaceLabel] == owner.GetNamespace() &&
			live.GetAnnotations()["kustomize.toolkit.fluxcd.io/prune"] != "disabled" {
			err = c.API.Delete(k, namespace, name)
		}
		failures = errors.Join(failures, unlessGone(err))
	}
	return failures
}
