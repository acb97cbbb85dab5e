package ansible

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// dataExtensions are tried in this order, and only the first that exists is read.
var dataExtensions = []string{"", ".yml", ".yaml", ".json"}

// VarsDir is a directory that may hold group_vars and host_vars.
type VarsDir struct {
	Path             string
	SkippedByAnsible bool
}

// varsFiles reads the group_vars, or the host_vars, of several directories.
type varsFiles struct {
	reader *Reader
	kind   string // group or host
	dirs   []varsListing
}

// varsListing is listed once, which spares several system calls a host.
type varsListing struct {
	VarsDir
	owners   map[string]bool // whom the names may be for, to answer most hosts at once
	names    map[string]bool
	read     map[string]layer
	err      error
	siblings map[string]bool // the other environments, whose files may lie here too
}

func newVarsFiles(request Request, kind string) *varsFiles {
	files := &varsFiles{reader: request.Reader, kind: kind}
	for _, dir := range request.VarsDirs {
		dir.Path = filepath.Join(dir.Path, kind+"_vars")
		request.Reader.Watch(dir.Path)
		entries, err := os.ReadDir(dir.Path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		listing := varsListing{VarsDir: dir, names: map[string]bool{}, owners: map[string]bool{}, read: map[string]layer{}, siblings: request.Siblings}
		if err != nil {
			listing.err = unreadable(request.Reader.display(dir.Path), err)
		}
		for _, entry := range entries {
			name := entry.Name()
			stem := strings.TrimSuffix(name, filepath.Ext(name))
			listing.names[name] = true
			listing.owners[name], listing.owners[stem], listing.owners[strings.TrimSuffix(stem, ".sops")] = true, true, true
		}
		files.dirs = append(files.dirs, listing)
	}
	request.Reader.varsDirs = append(request.Reader.varsDirs, files.dirs...)
	return files
}

// first returns the one entry that is read for stem, or "".
func (l varsListing) first(stem string) string {
	for _, extension := range dataExtensions {
		if l.names[stem+extension] {
			return stem + extension
		}
	}
	return ""
}

// markSkipped records, for lint, that Ansible knows no group of this name.
func (f *varsFiles) markSkipped(name string) {
	for _, listing := range f.dirs {
		read := listing.read[name]
		read.skipped = true
		listing.read[name] = read
	}
}

// layers returns what each directory holds for a group or host.
func (f *varsFiles) layers(name string, skipped bool) []layer {
	if name == "" {
		return nil
	}
	layers := make([]layer, len(f.dirs))
	for dir := range f.dirs {
		layers[dir] = f.layer(dir, name)
		layers[dir].skipped = layers[dir].skipped || skipped
	}
	return layers
}

func (f *varsFiles) layer(dir int, name string) layer {
	listing := f.dirs[dir]
	result, done := listing.read[name]
	if done {
		return result
	}
	result = layer{kind: f.kind, name: name, skipped: listing.SkippedByAnsible, err: listing.err}
	if !listing.owners[name] {
		return result
	}
	for _, stem := range []string{name, name + ".sops"} {
		if entry := listing.first(stem); entry != "" && result.err == nil {
			result.err = result.vars.addTree(f.reader, filepath.Join(listing.Path, entry))
			listing.read[name] = result
		}
	}
	return result
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") }

func isVarsEntry(name string, isDir bool) bool {
	if isHidden(name) {
		return false
	}
	extension := filepath.Ext(name)
	return extension == "" || !isDir && slices.Contains(dataExtensions, extension)
}

func (v *variables) addTree(r *Reader, path string) error {
	files, err := r.walkFiles(path, isVarsEntry, nil)
	if err != nil {
		return err
	}
	for _, file := range files {
		document, err := r.load(file, parseDocument)
		if err != nil {
			return err
		}
		if err := v.addDocument(document); err != nil {
			return err
		}
	}
	return nil
}

func (v *variables) addDocument(document Data) error {
	isEmpty := document.IsNull() || document.IsList() && len(document.Items()) == 0
	if !isEmpty && !document.IsMap() {
		return document.at.Errorf("write each as name: value, with a space after the colon", "variables must be a mapping, not %s", document.Shape())
	}
	v.add(document.appendPairs(nil)...)
	return nil
}
