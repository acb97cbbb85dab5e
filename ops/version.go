package ops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

var writeVersion = report.Choice{ID: "write-version", Label: "write the new version into the inventory at the end"}

// versionEdit changes the bytes of one value, or adds one line.
type versionEdit struct {
	file, diff    string
	before, after []byte
}

func (s *Session) planVersionEdit(d *draft, version string, chosen bool) {
	if version == "" || version == d.target.source.Version || slices.ContainsFunc(d.findings, func(f report.Finding) bool { return f.ID == "downgrade" }) {
		return
	}
	variable := k3s.VersionVariable(d.target.Cluster)
	edit, err := s.editVersion(d.target.Cluster, variable, version)
	switch {
	case err != nil:
		d.findings.Add(report.Warning, "inventory-version", "", "the inventory will not say %s, and k3deck cannot write it there: %v", version, err).
			At(variable.Position()).Fix("set k3s_version for this cluster yourself")
	case !chosen:
		d.findings.Add(report.Note, "inventory-version", "", "the inventory will not say %s", version).At(variable.Position()).Offer(writeVersion)
	default:
		phase := run.Phase{Stage: "inventory", NeedsAll: true}
		phase.Add(d.target.Nodes[0].Name, run.Step{Name: "version", Title: "Write the version into the inventory", Diff: edit.diff,
			Do: func(context.Context, *run.Task) error { return s.applyVersionEdit(edit, d.target.Name, version) }})
		d.phases = append(d.phases, phase)
	}
}

// editVersion changes the value where it stands if no other cluster reads it
// there. Otherwise it overrides it in the group_vars file of the cluster's own name.
func (s *Session) editVersion(cluster *inventory.Cluster, variable inventory.Value, version string) (edit versionEdit, err error) {
	at := variable.Position()
	shared := slices.ContainsFunc(s.fleet.Load().Clusters, func(other *inventory.Cluster) bool {
		return other.Name != cluster.Name && (other.Err != nil || k3s.VersionVariable(other).Position() == at)
	})
	old, _ := variable.Text()
	if variable.Defined() && at.Line > 0 && !shared {
		edit.file = localfile.Resolve(at.File, s.options.Inventory.Dir)
		if edit.before, err = os.ReadFile(edit.file); err != nil {
			return edit, err
		}
		lines := bytes.SplitAfter(edit.before, []byte("\n"))
		line := lines[min(at.Line, len(lines))-1]
		key, rest, _ := bytes.Cut(line, []byte(variable.Name()))
		if bytes.Contains(rest, []byte(old)) && !bytes.Contains(rest, []byte("{{")) {
			lines[at.Line-1] = slices.Concat(key, []byte(variable.Name()), bytes.Replace(rest, []byte(old), []byte(version), 1))
			edit.after = bytes.Join(lines, nil)
			edit.diff = fmt.Sprintf("  %s:\n- %s: %s\n+ %[2]s: %[4]s\n", at, variable.Name(), old, version)
			return edit, nil
		}
	}

	edit = versionEdit{file: filepath.Join(cluster.Dir, "group_vars", cluster.Name+".yaml")}
	for _, name := range []string{".json", ".yaml", ".yml", "", "/k3s_version.yaml"} { // the last that exists is the one that is read
		candidate := filepath.Join(cluster.Dir, "group_vars", cluster.Name+name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() || name == "/k3s_version.yaml" && isDir(filepath.Dir(candidate)) {
			edit.file = candidate
		}
	}
	if edit.before, err = os.ReadFile(edit.file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return edit, err
	}
	if bytes.HasPrefix(edit.before, []byte("$ANSIBLE_VAULT")) || bytes.Contains(edit.before, []byte("k3s_version")) || bytes.ContainsRune(edit.before, 0) || filepath.Ext(edit.file) == ".json" {
		return edit, fmt.Errorf("no line can simply be added to %s", edit.file)
	}
	lineEnd := "\n"
	if bytes.Contains(edit.before, []byte("\r\n")) {
		lineEnd = "\r\n"
	}
	if edit.after = slices.Clone(edit.before); len(edit.before) > 0 && !bytes.HasSuffix(edit.before, []byte("\n")) {
		edit.after = append(edit.after, lineEnd...)
	}
	shown, _ := filepath.Rel(cluster.Dir, edit.file)
	edit.after, edit.diff = append(edit.after, "k3s_version: "+version+lineEnd...), fmt.Sprintf("  %s:\n+ k3s_version: %s\n", shown, version)
	return edit, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// applyVersionEdit reads the inventory back, and takes the edit back unless it
// changed this cluster's version and no other's.
func (s *Session) applyVersionEdit(edit versionEdit, cluster, version string) error {
	if now, _ := os.ReadFile(edit.file); !bytes.Equal(now, edit.before) {
		return fmt.Errorf("%s has changed since the plan was made; set the version there yourself", edit.file)
	}
	versions := func() map[string]string {
		all := map[string]string{}
		if fleet, err := inventory.Load(s.options.Inventory); err == nil {
			for _, c := range fleet.Clusters {
				text, _ := k3s.VersionVariable(c).Text()
				all[c.Name] = fmt.Sprint(text, c.Err == nil)
			}
		}
		return all
	}
	want := versions()
	want[cluster] = fmt.Sprint(version, true)
	if err := localfile.Edit(edit.file, edit.after); err != nil || fmt.Sprint(versions()) == fmt.Sprint(want) {
		return err
	}
	undo := func() error { return localfile.Edit(edit.file, edit.before) }
	if edit.before == nil {
		undo = func() error { return os.Remove(edit.file) }
	}
	return errors.Join(fmt.Errorf("a version in %s would not be this cluster's alone, so it was taken out again; set k3s_version yourself", edit.file), undo())
}
