package flux

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// diffFiles shows a commit. before has all files of the branch.
func diffFiles(before, written map[string]string, masker *secret.Masker) string {
	var diff strings.Builder
	for _, name := range slices.Sorted(maps.Keys(written)) {
		old, existed := before[name]
		added, removed, lines := diffLines(old, written[name])
		if path.Base(name) == componentsFile {
			lines = diffObjects(old, written[name], masker)
		}
		if existed {
			fmt.Fprintf(&diff, "  %s: +%d -%d lines\n%s", name, added, removed, lines)
		} else {
			fmt.Fprintf(&diff, "+ %s: new, %d lines\n%s", name, added, lines)
		}
	}
	return diff.String()
}

func diffLines(before, after string) (added, removed int, text string) {
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 2)
	var lines strings.Builder
	for _, hunk := range unified.Hunks {
		for _, line := range hunk.Lines {
			mark := " "
			switch line.Kind {
			case udiff.Insert:
				mark, added = "+", added+1
			case udiff.Delete:
				mark, removed = "-", removed+1
			}
			lines.WriteString(mark + "   " + strings.TrimRight(line.Content, "\r\n") + "\n")
		}
	}
	return added, removed, lines.String()
}

// diffObjects names the objects that come and go, and leaves out the schemas of the CRDs, which are thousands of lines.
func diffObjects(before, after string, masker *secret.Masker) string {
	title := func(o *unstructured.Unstructured) string {
		return strings.Replace(o.GetKind(), kube.DefinitionKind, "CRD", 1) + " " + o.GetName()
	}
	olds, _ := parseManifests(componentsFile, before) // both have been read before
	news, _ := parseManifests(componentsFile, after)
	var diff strings.Builder
	relabelled := 0
	for _, o := range news {
		i := slices.IndexFunc(olds, func(old *unstructured.Unstructured) bool { return title(old) == title(o) })
		if i < 0 {
			diff.WriteString("+   " + title(o) + "\n")
			for _, container := range kube.Tables(o.Object, "spec", "template", "spec", "containers") {
				diff.WriteString("+     image: " + kube.Text(container, "image") + "\n")
			}
			continue
		}
		old := olds[i]
		olds = slices.Delete(olds, i, i+1)
		wasSame := reflect.DeepEqual(old, o)
		for _, labels := range [][]string{{"metadata", "labels"}, {"spec", "template", "metadata", "labels"}} {
			unstructured.RemoveNestedField(old.Object, append(labels, versionLabel)...)
			unstructured.RemoveNestedField(o.Object, append(labels, versionLabel)...)
		}
		switch {
		case wasSame:
		case reflect.DeepEqual(old, o):
			relabelled++
		case o.GetKind() == kube.DefinitionKind:
			diff.WriteString("    " + title(o) + ": a new schema, for " + strings.Join(servedVersions(o), ", ") + "\n")
		default:
			for line := range strings.Lines(helm.DiffValues(title(o), old.Object, o.Object, masker)) {
				diff.WriteString(line[:1] + "  " + line[1:])
			}
		}
	}
	for _, old := range olds {
		diff.WriteString("-   " + title(old) + "\n")
	}
	if relabelled > 0 {
		fmt.Fprintf(&diff, "    %d more objects change only in their version label\n", relabelled)
	}
	return diff.String()
}

func servedVersions(definition *unstructured.Unstructured) (names []string) {
	for _, version := range kube.Tables(definition.Object, "spec", "versions") {
		if version["served"] == true {
			names = append(names, kube.Text(version, "name"))
		}
	}
	return names
}
