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
	workDir     string
	playbookDir string
	sources     []string
	environment string // its directory, or ""
	discovered  bool
}

func findSites(workDir string, options Options) ([]site, error) {
	base := site{workDir: workDir, playbookDir: ansible.Absolute(workDir, options.PlaybookDir)}
	if options.PlaybookDir != "" && !isDir(base.playbookDir) {
		return nil, errorAt(base.position(base.playbookDir), "check --playbook-dir", "no such directory")
	}
	sources := options.Sources
	if len(sources) == 0 {
		found := discover(workDir)
		if found == "" {
			return nil, fmt.Errorf("%w in %s: it has no inventory/, ansible/inventory/ or hosts file; name one with -i", ErrNotFound, workDir)
		}
		sources, base.discovered = []string{found}, true
		if options.PlaybookDir == "" {
			base.playbookDir = filepath.Dir(found)
		}
	}
	var parts []part
	for _, source := range sources {
		path := ansible.Absolute(workDir, source)
		if _, err := os.Stat(path); os.IsNotExist(err) || source == "" {
			fix := "check the path given with -i"
			if strings.Contains(source, ",") {
				fix = "-i takes one file or directory, not a list of hosts"
			}
			return nil, errorAt(base.position(path), fix, "no such inventory file or directory")
		}
		parts = append(parts, splitSource(workDir, path)...)
	}
	return base.assemble(parts), nil
}

func discover(workDir string) string {
	for _, parent := range []string{workDir, filepath.Join(workDir, "ansible")} {
		for _, name := range inventoryDirs[:2] {
			if dir := filepath.Join(parent, name); isDir(dir) && holdsSources(workDir, dir) {
				return dir
			}
		}
	}
	for _, stem := range []string{"hosts", "inventory"} {
		for _, extension := range []string{".yaml", ".yml", ".json", ".ini", ""} {
			path := filepath.Join(workDir, stem+extension)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}

// holdsSources is true for an unreadable directory too, so that loading it reports why.
func holdsSources(workDir, dir string) bool {
	files, err := ansible.SourceFiles(workDir, dir)
	return err != nil || len(files) > 0
}

// part is a source, and the environment directory it belongs to, if any.
type part struct{ source, environment string }

// splitSource returns one part for each environment below path, or else path itself.
func splitSource(workDir, path string) []part {
	dir := sourceDir(path)
	if isInventoryDir(filepath.Dir(dir)) && !isInventoryDir(dir) && !isRepository(dir) && filepath.Base(dir) != "ansible" {
		return []part{{path, dir}}
	}
	// If path is a file or cannot be listed, there are no entries.
	entries, _ := os.ReadDir(path)
	var environments, loose []part
	withHostsFile := 0
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case ansible.IsIgnored(entry.Name()):
		case !isDir(child):
			loose = append(loose, part{source: child})
		case holdsSources(workDir, child):
			environments = append(environments, part{child, child})
			if files, _ := ansible.SourceFiles(workDir, child); slices.ContainsFunc(files, ansible.IsHostsFile) {
				withHostsFile++
			}
		}
	}
	// Beside files of its own, a subdirectory is just more of the same
	// inventory, unless several are plainly inventories themselves.
	if len(environments) == 0 || len(loose) > 0 && withHostsFile < 2 {
		return []part{{source: path}}
	}
	return append(loose, environments...)
}

// assemble makes one site an environment. Other sources are added to each.
func (s site) assemble(parts []part) []site {
	var environments []string
	for _, part := range parts {
		if part.environment != "" && !slices.Contains(environments, part.environment) {
			environments = append(environments, part.environment)
		}
	}
	if len(environments) == 0 {
		environments = []string{""}
	}
	var sites []site
	for _, environment := range environments {
		next := s
		next.environment = environment
		for _, part := range parts {
			if part.environment == "" || part.environment == environment {
				next.sources = append(next.sources, part.source)
			}
		}
		sites = append(sites, next)
	}
	return sites
}

// home is the source that stands for the site.
func (s site) home() string {
	if s.environment != "" {
		return s.environment
	}
	return s.sources[0]
}

func (s site) position(path string) ansible.Position {
	return ansible.Position{File: ansible.DisplayPath(s.workDir, path)}
}

// varsDirs lists where group_vars and host_vars are read, weakest first.
func (s site) varsDirs() []ansible.VarsDir {
	var paths []string
	for _, source := range s.sources {
		paths = append(paths, sourceDir(source))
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
