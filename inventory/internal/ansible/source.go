package ansible

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Request says what to load. Paths are absolute.
type Request struct {
	WorkDir  string    // positions are relative to it
	Sources  []string  // files and directories
	VarsDirs []VarsDir // weakest first
	// Environment names a group that holds every host and ranks just above all.
	Environment string
	Extra       ExtraVars
}

// Load reads an inventory. A broken group_vars or host_vars file does not
// fail it: Scope.Err reports that to the hosts it concerns.
func Load(request Request) (*Inventory, error) {
	inv := newInventory()
	for _, source := range request.Sources {
		files, err := SourceFiles(request.WorkDir, source)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := inv.readSource(file, DisplayPath(request.WorkDir, file), file != source); err != nil {
				return nil, err
			}
		}
	}
	if err := inv.reconcile(); err != nil {
		return nil, err
	}
	if err := inv.buildScopes(request); err != nil {
		return nil, err
	}
	return inv, nil
}

// SourceFiles returns the inventory files that path stands for, in reading order.
func SourceFiles(workDir, path string) ([]string, error) {
	return walkFiles(workDir, path, func(name string, _ bool) bool { return !IsIgnored(name) }, nil)
}

// IsIgnored reports whether an inventory directory skips the entry of this name.
func IsIgnored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"group_vars", "host_vars", "vars_plugins"}, name) ||
		slices.Contains([]string{".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"}, filepath.Ext(name))
}

// IsHostsFile reports whether a file's name alone marks it as an inventory.
func IsHostsFile(name string) bool {
	name = strings.ToLower(filepath.Base(name))
	extension := filepath.Ext(name)
	return slices.Contains([]string{"hosts", "inventory"}, strings.TrimSuffix(name, extension)) &&
		(extension == ".ini" || slices.Contains(dataExtensions, extension))
}

// walkFiles lists the wanted files below path in text order, following links.
func walkFiles(workDir, path string, wanted func(name string, isDir bool) bool, above []os.FileInfo) ([]string, error) {
	name := DisplayPath(workDir, path)
	info, err := os.Stat(path)
	switch {
	case len(above) > 0 && !wanted(filepath.Base(path), err == nil && info.IsDir()):
		return nil, nil
	case err != nil:
		return nil, unreadable(name, err)
	case len(above) > 0 && !info.IsDir() && !info.Mode().IsRegular():
		return nil, nil // reading a stray pipe would never end
	case !info.IsDir():
		return []string{path}, nil
	case slices.ContainsFunc(above, func(dir os.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil, Position{File: name}.Errorf("remove the link", "a link leads back to a directory that holds it")
	case len(above) > maxNesting:
		return nil, tooDeep(Position{File: name})
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, unreadable(name, err)
	}
	var files []string
	for _, entry := range entries {
		found, err := walkFiles(workDir, filepath.Join(path, entry.Name()), wanted, append(above, info))
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func (inv *Inventory) readSource(path, name string, inDirectory bool) error {
	raw, err := readBytes(path, name)
	if err != nil {
		return err
	}
	document, err := parseDocument(raw, name)
	if err != nil || !document.IsNull() && !document.IsMap() {
		if other := otherFormat(raw, name, err == nil); other != nil {
			return other
		}
	}
	if err != nil || inDirectory && isBystander(path, document) {
		return err
	}
	return inv.readYAML(document)
}

// IsBystander reports whether an inventory directory passes over this file for its content.
func IsBystander(path string) bool {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return true
	}
	document, err := readDocument(path, path)
	return err == nil && isBystander(path, document)
}

var iniSection = regexp.MustCompile(`^\[[^\s\],]+\]\s*([#;].*)?$`)

// otherFormat recognises the inventories that are neither YAML nor JSON.
func otherFormat(raw []byte, name string, isYAML bool) error {
	text, _ := decodeText(raw)
	if bytes.HasPrefix(text, []byte("#!")) {
		return dynamicInventory(Position{name, 1}, "is a script")
	}
	at := Position{name, 1}
	extension := filepath.Ext(name)
	isINI := extension == ".ini" || isYAML && (extension == "" || !slices.Contains(dataExtensions, extension))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; iniSection.Match(bytes.TrimRight(line, "\n")) {
			at.Line, isINI = number, true
			break
		}
	}
	if !isINI {
		return nil
	}
	return at.Errorf("convert it with ansible-inventory -i FILE --list --export --yaml", "this is an INI inventory, which k3deck does not read yet")
}

func dynamicInventory(at Position, how string) error {
	return at.Errorf("save its result with ansible-inventory -i FILE --list --export --yaml, and use that file",
		"the file %s, and k3deck does not run dynamic inventories", how)
}
