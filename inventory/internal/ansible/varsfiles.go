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
	workDir string
	dirs    []varsListing
}

// varsListing is listed once, which spares several system calls a host.
type varsListing struct {
	VarsDir
	names map[string]bool
	read  map[string]layer
	err   error
}

func newVarsFiles(request Request, kind string) *varsFiles {
	files := &varsFiles{workDir: request.WorkDir}
	for _, dir := range request.VarsDirs {
		dir.Path = filepath.Join(dir.Path, kind)
		entries, err := os.ReadDir(dir.Path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		listing := varsListing{VarsDir: dir, names: map[string]bool{}, read: map[string]layer{}}
		if err != nil {
			listing.err = unreadable(DisplayPath(request.WorkDir, dir.Path), err)
		}
		for _, entry := range entries {
			listing.names[entry.Name()] = true
		}
		files.dirs = append(files.dirs, listing)
	}
	return files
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
	result = layer{skipped: listing.SkippedByAnsible, err: listing.err}
	// A SOPS file is read so that its variables are refused instead of missed.
	for _, stem := range []string{name, name + ".sops"} {
		found := slices.IndexFunc(dataExtensions, func(extension string) bool { return listing.names[stem+extension] })
		if found >= 0 && result.err == nil {
			result.err = result.vars.addTree(f.workDir, filepath.Join(listing.Path, stem+dataExtensions[found]))
		}
	}
	listing.read[name] = result
	return result
}

func isVarsEntry(name string, isDir bool) bool {
	if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
		return false
	}
	extension := filepath.Ext(name)
	return extension == "" || !isDir && slices.Contains(dataExtensions, extension)
}

func (v *variables) addTree(workDir, path string) error {
	files, err := walkFiles(workDir, path, isVarsEntry, nil)
	if err != nil {
		return err
	}
	for _, file := range files {
		document, err := readDocument(file, DisplayPath(workDir, file))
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
