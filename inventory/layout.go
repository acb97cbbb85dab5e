package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/ansible"
)

// inventoryDirs are the names that mark a directory's subdirectories as
// environments even when only one of them is given with -i.
var inventoryDirs = []string{"inventory", "inventories", "environments", "envs", "clusters"}

// site is the sources that are merged into one Ansible inventory.
type site struct {
	reader      *ansible.Reader
	workDir     string
	playbookDir string
	sources     []string
	environment string // its directory, or ""
	discovered  bool
}

// findSite returns every source as one site, which is how Ansible sees them.
func findSite(reader *ansible.Reader, options Options) (site, error) {
	workDir := reader.WorkDir
	s := site{reader: reader, workDir: workDir, playbookDir: ansible.Absolute(workDir, options.PlaybookDir)}
	if options.PlaybookDir != "" && !isDir(s.playbookDir) {
		return s, errorAt(s.position(s.playbookDir), "check --playbook-dir", "no such directory")
	}
	for _, source := range options.Sources {
		if ansible.IsHostList(workDir, source) {
			s.sources = append(s.sources, source)
			continue
		}
		path := ansible.Absolute(workDir, source)
		if _, err := os.Stat(path); os.IsNotExist(err) || source == "" {
			return s, errorAt(s.position(path), "check the path given with -i", "no such inventory file or directory")
		}
		s.sources = append(s.sources, path)
	}
	if len(s.sources) > 0 {
		return s, nil
	}
	for _, path := range reader.Config.Inventory {
		if _, err := os.Stat(path); os.IsNotExist(err) {
			fix := "correct the setting, or name another with -i"
			if strings.Contains(path, " #") {
				fix = "start a comment after a value with ; as # is part of the value"
			}
			return s, errorAt(reader.Config.InventoryAt, fix, "the inventory %s does not exist", s.position(path))
		}
		s.sources = append(s.sources, path)
	}
	home := reader.Config.Dir
	if len(s.sources) == 0 {
		found := discover(reader)
		if found == "" {
			return s, fmt.Errorf("%w in %s: it has no inventory/, ansible/inventory/ or hosts file; name one with -i", ErrNotFound, workDir)
		}
		s.sources, s.discovered, home = []string{found}, true, filepath.Dir(found)
	}
	if options.PlaybookDir == "" && home == filepath.Join(workDir, "ansible") {
		s.playbookDir = home
	}
	return s, nil
}

// environments splits s into the sites that must not be merged.
func (s site) environments() []site {
	var parts []part
	for _, source := range s.sources {
		if isOnDisk(source) {
			parts = append(parts, splitSource(s.reader, source)...)
		} else {
			parts = append(parts, part{source: source})
		}
	}
	s.sources = nil
	return s.assemble(parts)
}

// isOnDisk is false for a list of hosts and for a pipe, which have no folder.
func isOnDisk(source string) bool { return filepath.IsAbs(source) && !ansible.IsStream(source) }

func discover(reader *ansible.Reader) string {
	workDir := reader.WorkDir
	for _, parent := range []string{workDir, filepath.Join(workDir, "ansible")} {
		for _, name := range inventoryDirs[:2] {
			dir := filepath.Join(parent, name)
			if reader.Watch(dir); isDir(dir) && holdsInventory(reader, dir) {
				return dir
			}
		}
	}
	for _, stem := range []string{"hosts", "inventory"} {
		for _, extension := range []string{".yaml", ".yml", ".json", ".ini", ""} {
			path := filepath.Join(workDir, stem+extension)
			reader.Watch(path)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}

// holdsInventory is true for an unreadable directory too, so that loading it reports why.
func holdsInventory(reader *ansible.Reader, dir string) bool {
	files, err := reader.SourceFiles(dir)
	return err != nil || len(files) > 0 || isDir(filepath.Join(dir, "group_vars"))
}

// part is a source and the cluster directory it belongs to. A part with no
// owner is added to every cluster.
type part struct {
	source        string
	owner         string
	isEnvironment bool
}

// splitSource returns one part for each environment below path, or else path itself.
func splitSource(reader *ansible.Reader, path string) []part {
	if dir := sourceDir(path); isEnvironment(dir) {
		return []part{{path, dir, true}}
	}
	// If path is a file or cannot be listed, there are no entries.
	reader.Watch(path)
	entries, _ := os.ReadDir(path)
	var parts []part
	var ownFiles []string
	withHostsFile := 0
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case ansible.IsIgnored(entry.Name()):
		case !isDir(child):
			ownFiles = append(ownFiles, child)
		case holdsInventory(reader, child):
			parts = append(parts, part{child, child, true})
			if files, _ := reader.SourceFiles(child); slices.ContainsFunc(files, ansible.IsHostsFile) {
				withHostsFile++
			}
		}
	}
	if len(parts) == 0 {
		return []part{{source: path}}
	}
	// Beside hosts of the directory's own, a subdirectory is more of the
	// same inventory, unless several are plainly inventories themselves.
	owner := ""
	ownFiles = slices.DeleteFunc(ownFiles, reader.IsBystander)
	if own, err := ansible.Load(ansible.Request{Reader: reader, Sources: ownFiles}); err != nil || len(own.Hosts) > 0 {
		if withHostsFile < 2 {
			return []part{{source: path}}
		}
		if err != nil || len(hostsOf(findRoles(own).servers)) > 0 {
			owner = path
		}
	}
	for _, file := range slices.Backward(ownFiles) {
		parts = slices.Insert(parts, 0, part{source: file, owner: owner})
	}
	return parts
}

// isEnvironment goes by the parent's name: a project that merely has other
// projects beside it must not read the variables around them.
func isEnvironment(dir string) bool {
	return isInventoryDir(filepath.Dir(dir)) && !isInventoryDir(dir) && !isRepository(dir) && filepath.Base(dir) != "ansible"
}

// assemble makes one site for each owner.
func (s site) assemble(parts []part) []site {
	var owners []part
	for _, next := range parts {
		if next.owner != "" && !slices.ContainsFunc(owners, func(known part) bool { return known.owner == next.owner }) {
			owners = append(owners, next)
		}
	}
	if len(owners) == 0 {
		owners = []part{{}}
	}
	sites := make([]site, len(owners))
	for i, first := range owners {
		sites[i] = s
		if first.isEnvironment {
			sites[i].environment = first.owner
		}
		for _, part := range parts {
			if part.owner == "" || part.owner == first.owner {
				sites[i].sources = append(sites[i].sources, part.source)
			}
		}
	}
	return sites
}

// home is the source that stands for the site.
func (s site) home() string {
	if s.environment != "" {
		return s.environment
	}
	if first := slices.IndexFunc(s.sources, isOnDisk); first >= 0 {
		return s.sources[first]
	}
	return s.workDir
}

func (s site) position(path string) ansible.Position {
	return ansible.Position{File: ansible.DisplayPath(s.workDir, path)}
}

// varsDirs lists where group_vars and host_vars are read, weakest first.
func (s site) varsDirs() []ansible.VarsDir {
	var paths []string
	for _, source := range s.sources {
		if isOnDisk(source) {
			paths = append(paths, sourceDir(source))
		}
	}
	readByAnsible := setOf(append(slices.Clone(paths), s.playbookDir))
	if s.environment != "" {
		// The folders around the inventory are where playbooks live, so they
		// rank as a playbook directory does, wherever k3deck is started.
		inventoryDir := filepath.Dir(s.environment)
		paths = slices.Insert(paths, 0, inventoryDir)
		beside := filepath.Dir(inventoryDir)
		for _, dir := range []string{filepath.Dir(beside), beside} {
			if isWithin(s.root(), dir) {
				paths = append(paths, dir)
			}
		}
	}
	if s.environment == "" || s.playbookDir != s.workDir || !slices.Contains(paths, s.playbookDir) {
		paths = append(paths, s.playbookDir)
	}
	var dirs []ansible.VarsDir
	for i, path := range paths {
		if !slices.Contains(paths[i+1:], path) {
			dirs = append(dirs, ansible.VarsDir{Path: path, SkippedByAnsible: !readByAnsible[path]})
		}
	}
	return dirs
}

func (s site) root() string {
	for dir := sourceDir(s.home()); ; dir = filepath.Dir(dir) {
		if isRepository(dir) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return s.projectDir()
		}
	}
}

func (s site) projectDir() string {
	dir := sourceDir(s.home())
	if s.environment != "" {
		dir = filepath.Dir(dir)
	}
	if isInventoryDir(dir) {
		dir = filepath.Dir(dir)
	}
	if filepath.Base(dir) == "ansible" {
		dir = filepath.Dir(dir)
	}
	return dir
}

func sourceDir(source string) string {
	if isDir(source) {
		return source
	}
	return filepath.Dir(source)
}

func isInventoryDir(dir string) bool {
	return slices.Contains(inventoryDirs, strings.ToLower(filepath.Base(dir)))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isRepository accepts a .git file too, which is what a worktree has.
func isRepository(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil
}

func isWithin(parent, path string) bool {
	relative, err := filepath.Rel(parent, path)
	return err == nil && filepath.IsLocal(relative)
}
