package helm

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"gopkg.in/yaml.v3"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/k3deck/k3deck/ops/internal/secret"
)

const (
	// Past this, new objects are only named: nobody reads a large chart's ten thousand lines.
	maxAddedLines = 200
	maxDiffLines  = 2000
)

func toYAML(tree any) string {
	if table, ok := tree.(map[string]any); ok && len(table) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(tree) // it came from JSON
	return strings.NewReplacer("'"+secret.Mask+"'", secret.Mask, "'"+secret.Mask+" (changed)'", secret.Mask+" (changed)").Replace(text.String())
}

// diffYAML shows the lines that change, each below the keys that lead to it.
func diffYAML(heading, before, after string) string {
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), len(before))
	if len(unified.Hunks) == 0 {
		return ""
	}
	diff := []string{"  " + heading + ":\n"}
	var parents []string // those not shown yet
	for _, line := range unified.Hunks[0].Lines {
		parents = slices.DeleteFunc(parents, func(parent string) bool { return !leadsTo(parent, line.Content) })
		if line.Kind == udiff.Equal {
			parents = append(parents, line.Content)
			continue
		}
		for _, parent := range parents {
			diff = append(diff, "    "+parent)
		}
		diff, parents = append(diff, map[udiff.OpKind]string{udiff.Delete: "-   ", udiff.Insert: "+   "}[line.Kind]+line.Content), nil
	}
	return strings.Join(diff, "")
}

func leadsTo(parent, line string) bool {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	return strings.TrimSpace(parent) != "" && (indent(parent) < indent(line) || strings.TrimSpace(line) == "")
}

// DiffValues shows how a tree of values changes, with its secrets masked.
func DiffValues(heading string, before, after Values, masker *secret.Masker) string {
	c := newConcealer(masker)
	return diffYAML(heading, toYAML(c.values(before, nil)), toYAML(c.values(after, before)))
}

// diffReleases shows what changes from one revision, which may be nil, to the next.
// Helm deletes what to lacks of standing, which after a failure is not the last revision.
func diffReleases(standing, from, to *release.Release, masker *secret.Masker) string {
	before, after := objectsOf(from), objectsOf(to)
	c := newConcealer(masker, before, after)
	var oldValues Values
	if from != nil {
		oldValues = from.Config
	}
	diff := diffYAML("values", toYAML(c.values(oldValues, nil)), toYAML(c.values(to.Config, oldValues)))

	old, current := byTitle(before, to.Namespace), byTitle(after, to.Namespace)
	var added, addedInFull strings.Builder
	for _, o := range after {
		title := o.title(to.Namespace)
		switch was, existed := old[title]; {
		case !existed:
			fmt.Fprintf(&added, "+ %s\n", title)
			fmt.Fprintf(&addedInFull, "+ %s:\n", title)
			for line := range strings.Lines(toYAML(c.object(o.Object, nil))) {
				addedInFull.WriteString("+   " + line)
			}
		case !reflect.DeepEqual(was.Object, o.Object):
			diff += diffYAML(title, toYAML(c.object(was.Object, nil)), toYAML(c.object(o.Object, was.Object)))
		}
	}
	if strings.Count(addedInFull.String(), "\n") <= maxAddedLines {
		diff += addedInFull.String()
	} else {
		diff += added.String()
	}
	// Removals come before the cut, so that none goes unseen.
	return removals(slices.DeleteFunc(objectsOf(standing), func(o object) bool { return current[o.title(to.Namespace)].Object != nil }), to.Namespace) + cut(diff)
}

// removals lists the objects that Helm deletes when they leave a release.
func removals(objects []object, namespace string) string {
	var diff strings.Builder
	for _, o := range objects {
		if !o.hook && !o.kept() {
			fmt.Fprintf(&diff, "- %s\n", o.title(namespace))
		}
	}
	return diff.String()
}

func cut(diff string) string {
	if lines := strings.SplitAfter(diff, "\n"); len(lines) > maxDiffLines+1 {
		return fmt.Sprintf("%s  … and %d more lines\n", strings.Join(lines[:maxDiffLines], ""), len(lines)-1-maxDiffLines)
	}
	return diff
}

// losses names the data that goes with the objects that from has and to, which may be nil, lacks.
func losses(from, to *release.Release) (lost []string) {
	if from == nil {
		return nil
	}
	current := byTitle(objectsOf(to), from.Namespace)
	for _, o := range objectsOf(from) {
		if title := o.title(from.Namespace); holdsData(o.GetKind()) && !o.hook && !o.kept() && current[title].Object == nil {
			lost = append(lost, loss(idOf(from), o.GetKind(), title))
		}
	}
	return lost
}

func loss(releaseID, kind, title string) string {
	with := map[string]string{crdKind: "every object of its kind", "Namespace": "all that is in it"}[kind]
	if with == "" {
		with = "its data"
	}
	return fmt.Sprintf("%s: %s, with %s", releaseID, title, with)
}

// sameObjects reports two revisions that make the same of the cluster.
func sameObjects(a, b *release.Release) bool {
	return reflect.DeepEqual(byTitle(objectsOf(a), a.Namespace), byTitle(objectsOf(b), b.Namespace))
}
