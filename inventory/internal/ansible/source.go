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
	Reader      *Reader
	PlaybookDir string
	Sources     []string  // files, directories and lists of hosts
	VarsDirs    []VarsDir // weakest first
	// Environment names a group that holds every host and ranks just above all.
	Environment string
	Siblings    map[string]bool // the names of the environments beside it
	Extra       ExtraVars
	// ExpectFacts makes a fact an error until World.WithFacts brings it. Otherwise it is undefined.
	ExpectFacts bool
}

// Load reads an inventory. A broken group_vars or host_vars file does not
// fail it: Scope.Err reports that to the hosts it concerns.
func Load(request Request) (*Inventory, error) {
	inv := newInventory()
	request.Reader.inventories = append(request.Reader.inventories, inv)
	for _, source := range request.Sources {
		if err := inv.readSource(request.Reader, source); err != nil {
			return nil, err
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
func (r *Reader) SourceFiles(path string) ([]string, error) {
	return r.walkFiles(path, func(name string, _ bool) bool { return !IsIgnored(name) }, nil)
}

// IsIgnored reports whether an inventory directory skips the entry of this name.
func IsIgnored(name string) bool {
	return isHidden(name) ||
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
func (r *Reader) walkFiles(path string, wanted func(name string, isDir bool) bool, above []os.FileInfo) ([]string, error) {
	name := r.display(path)
	info, err := os.Stat(path)
	switch {
	case len(above) > 0 && !wanted(filepath.Base(path), err == nil && info.IsDir()):
		return nil, nil
	case err != nil:
		r.Watch(path)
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
	r.Watch(path)
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, unreadable(name, err)
	}
	var files []string
	for _, entry := range entries {
		found, err := r.walkFiles(filepath.Join(path, entry.Name()), wanted, append(above, info))
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// IsHostList reports whether a source is hosts separated by commas, which no path of that name overrides.
func IsHostList(workDir, source string) bool {
	_, err := os.Stat(Absolute(workDir, source))
	return err != nil && strings.Contains(source, ",") && !strings.Contains(source, "/")
}

func (inv *Inventory) readSource(r *Reader, source string) error {
	if !filepath.IsAbs(source) {
		inv.reading = ""
		for _, name := range trimAll(strings.Split(source, ",")) {
			if err := inv.readHosts(Entry{name, Data{at: Position{File: "-i"}}}, inv.groups["ungrouped"]); err != nil {
				return err
			}
		}
		return nil
	}
	files, err := r.SourceFiles(source)
	if err != nil {
		return err
	}
	for _, file := range files {
		inv.reading = file
		document, err := r.load(file, parseSource)
		switch {
		case err != nil:
		case document.isINI:
			err = inv.readINI(document)
		case file == source || !r.IsBystander(file):
			err = inv.readYAML(document)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsBystander reports whether an inventory directory passes over this file for its content.
func (r *Reader) IsBystander(path string) bool {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return true
	}
	document, err := r.load(path, parseSource)
	if err != nil || document.isINI || !isBystander(path, document) {
		return false
	}
	r.bystanders = append(r.bystanders, path)
	return true
}

var (
	iniSection = regexp.MustCompile(`(?m)^\[[^\s\],]+\]\s*([#;].*)?$`)
	// yamlStart matches a file whose first line that counts is a key, a list item, a --- or a brace.
	yamlStart = regexp.MustCompile(`^(\s*#.*\n)*\s*(---|- |\{|[^\s=\[;]+:(\s|$))`)
)

// parseSource reads an inventory file. Its content counts for more than its
// name, as Ansible also reads an INI file that is called hosts.yml.
func parseSource(raw []byte, name string) (Data, error) {
	text, _ := decodeText(raw)
	extension := strings.ToLower(filepath.Ext(name))
	start := text[:min(len(text), 64<<10)]
	switch {
	case bytes.HasPrefix(text, []byte("#!")):
		return Data{}, dynamicInventory(Position{name, 1}, "is a script")
	case extension == ".toml":
		return Data{}, dynamicInventory(Position{name, 1}, "is TOML")
	case yamlStart.Match(start):
	case extension == "" || !slices.Contains(dataExtensions, extension) || iniSection.Match(start):
		return parseINI(raw, name)
	}
	return parseDocument(raw, name)
}

func dynamicInventory(at Position, how string) error {
	return at.Errorf("feed in its result: ansible-inventory -i "+at.File+" --list > hosts.json, then -i hosts.json, or a pipe and -i /dev/stdin",
		"the file %s, and k3deck does not run dynamic inventories or other inventory plugins", how)
}
