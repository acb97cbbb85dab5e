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
	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

var writeVersion = report.Choice{ID: "write-version", Label: "write the new version into the inventory at the end"}

// versionSetting is a variable that holds a version. read also knows its other names.
type versionSetting struct {
	name string
	read func(*inventory.Cluster) inventory.Value
}

var (
	k3sVersion    = versionSetting{"k3s_version", k3s.VersionVariable}
	ciliumVersion = versionSetting{cilium.VersionVariable, func(c *inventory.Cluster) inventory.Value { return c.Var(cilium.VersionVariable) }}
)

// versionEdit changes the bytes of one value, or adds one line.
type versionEdit struct {
	versionSetting
	file, diff    string
	before, after []byte
}

func (s *Session) planVersionEdit(d *draft, setting versionSetting, version string, chosen bool) {
	if version == "" {
		return
	}
	variable := setting.read(d.target.Cluster)
	edit, err := s.editVersion(d.target.Cluster, setting, version)
	switch {
	case err != nil:
		d.findings.Add(report.Warning, "inventory-version", "", "the inventory will not say %s, and k3deck cannot write it there: %v", version, err).
			At(variable.Position()).Fix("set %s for this cluster yourself", setting.name)
	case !chosen:
		d.findings.Add(report.Note, "inventory-version", "", "the inventory will not say %s", version).At(variable.Position()).Offer(writeVersion)
	default:
		lane := run.Lane{Subject: cilium.Stage}
		if setting.name == k3sVersion.name {
			lane = run.Lane{Node: d.target.Nodes[0].Name}
		}
		lane.Steps = append(lane.Steps, run.Step{Name: "version", Title: "Write the version into the inventory", Diff: edit.diff,
			Do: func(context.Context, *run.Task) error { return s.applyVersionEdit(edit, d.target.Name, version) }})
		d.phases = append(d.phases, run.Phase{Stage: "inventory", NeedsAll: true, Lanes: []run.Lane{lane}})
	}
}

// editVersion changes the value where it stands if no other cluster reads it
// there. Otherwise it overrides it in the group_vars file of the cluster's own name.
func (s *Session) editVersion(cluster *inventory.Cluster, setting versionSetting, version string) (edit versionEdit, err error) {
	variable := setting.read(cluster)
	at := variable.Position()
	edit.versionSetting = setting
	shared := slices.ContainsFunc(s.fleet.Load().Clusters, func(other *inventory.Cluster) bool {
		return other.Name != cluster.Name && (other.Err != nil || setting.read(other).Position() == at)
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

	edit = versionEdit{versionSetting: setting, file: filepath.Join(cluster.Dir, "group_vars", cluster.Name+".yaml")}
	inFolder := "/" + setting.name + ".yaml"
	for _, name := range []string{".json", ".yaml", ".yml", "", inFolder} { // the last that exists is the one that is read
		candidate := filepath.Join(cluster.Dir, "group_vars", cluster.Name+name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() || name == inFolder && isDir(filepath.Dir(candidate)) {
			edit.file = candidate
		}
	}
	if edit.before, err = os.ReadFile(edit.file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return edit, err
	}
	if bytes.HasPrefix(edit.before, []byte("$ANSIBLE_VAULT")) || bytes.Contains(edit.before, []byte(setting.name)) || bytes.ContainsRune(edit.before, 0) || filepath.Ext(edit.file) == ".json" {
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
	edit.after, edit.diff = append(edit.after, setting.name+": "+version+lineEnd...), fmt.Sprintf("  %s:\n+ %s: %s\n", shown, setting.name, version)
	return edit, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// applyVersionEdit reads the inventory back, and takes the edit back unless it
// changed this cluster's version and no other's.
func (s *Session) applyVersionEdit(edit versionEdit, cluster, version string) error {
	versions := func() map[string]string {
		all := map[string]string{}
		if fleet, err := inventory.Load(s.options.Inventory); err == nil {
			for _, c := range fleet.Clusters {
				text, _ := edit.read(c).Text()
				all[c.Name] = fmt.Sprint(text, c.Err == nil)
			}
		}
		return all
	}
	want := versions()
	want[cluster] = fmt.Sprint(version, true)
	return localfile.EditAll([]localfile.Change{{Path: edit.file, Before: edit.before, After: edit.after}}, func() error {
		if fmt.Sprint(versions()) != fmt.Sprint(want) {
			return fmt.Errorf("a version in %s would not be this cluster's alone, so it was taken out again; set %s yourself", edit.file, edit.name)
		}
		return nil
	})
}
