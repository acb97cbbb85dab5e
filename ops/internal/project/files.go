package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// PasswordFile holds the vault's password in a new project.
const PasswordFile = ".vault-password"

// The values of report.InitFile.Action.
const (
	Create  = "create"
	Edit    = "edit"
	Replace = "replace"
)

// File is one that is to be written.
type File struct {
	localfile.Change
	Action string
	// shown is After as it may be shown, if that differs.
	shown string
}

// Files collects them, and remembers the first that could not be read.
type Files struct {
	All []File
	// Variables names those of a new cluster.
	Variables []string
	Err       error
}

func (f *Files) read(path string) []byte {
	data, err := yamlfile.Read(path)
	if _, absent := os.Lstat(path); errors.Is(absent, fs.ErrNotExist) {
		return nil
	}
	f.Err = cmp.Or(f.Err, err)
	return append([]byte{}, data...)
}

func (f *Files) create(path, text, shown string) {
	for _, extension := range []string{".yml", ".yaml", ".json"} { // Ansible reads only the first of NAME/ and these
		if hidden := filepath.Dir(path) + extension; strings.HasSuffix(filepath.Dir(filepath.Dir(path)), "_vars") && f.read(hidden) != nil {
			f.Err = cmp.Or(f.Err, fmt.Errorf("%s would be hidden by a folder of that name; move the file into that folder, or away", hidden))
		}
	}
	file := File{localfile.Change{Path: path, Before: f.read(path), After: []byte(text)}, Create, shown}
	if file.Before != nil {
		file.Action = Replace
	}
	if string(file.Before) != text {
		f.All = append(f.All, file)
	}
}

func (f *Files) edit(path string, before, after []byte) {
	f.All = append(f.All, File{localfile.Change{Path: path, Before: before, After: after}, map[bool]string{true: Create, false: Edit}[before == nil], ""})
}

// appended adds lines in the file's own line ends.
func appended(before []byte, lines string) []byte {
	if len(before) > 0 && before[len(before)-1] != '\n' {
		lines = "\n" + lines
	}
	if strings.Contains(string(before), "\r\n") {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return slices.Concat(before, []byte(lines))
}

// Ignore has git ignore what must never be committed. key is the path of the private key, or empty.
func (f *Files) Ignore(dir, key string) {
	rules := []string{PasswordFile, ".kubeconfigs/", ".snapshots/"}
	if filepath.IsLocal(key) && !strings.HasPrefix(key, "~") {
		rules = append(rules, "/"+regexp.MustCompile(`[*?[\\]`).ReplaceAllString(key, `\$0`))
	}
	path := filepath.Join(dir, ".gitignore")
	before := f.read(path)
	missing := slices.DeleteFunc(rules, func(rule string) bool { return slices.Contains(strings.Fields(string(before)), rule) })
	if len(missing) > 0 {
		f.edit(path, before, appended(before, "# These give full access to the clusters.\n"+strings.Join(missing, "\n")+"\n"))
	}
}

// Configure has k3deck and Ansible find the password file.
func (f *Files) Configure(dir string) {
	f.create(filepath.Join(dir, "ansible.cfg"), "[defaults]\n# Git ignores this file, so keep a copy of it elsewhere.\nvault_password_file = "+PasswordFile+"\n", "")
}

// AsEnvironment writes the cluster as a folder of its own. shownDir is that folder as Ansible's -i takes it.
func (f *Files) AsEnvironment(c *Cluster, dir, shownDir string) {
	adopted := c.adopt()
	heading := fmt.Sprintf("# The machines of the cluster %s. `k3deck init` adds more.\n# To try it with Ansible: ansible -i %s all -m ping\n", c.Cluster, shownDir)
	f.create(filepath.Join(dir, "hosts.yaml"), heading+c.groups(clusterGroup, serverGroup, agentGroup, adopted).YAML(), "")
	f.groupVars(c, filepath.Join(dir, "group_vars"), clusterGroup, serverGroup, agentGroup, adopted)
}

// AsParentGroup adds the cluster to a file in which each cluster is a parent group.
func (f *Files) AsParentGroup(c *Cluster, hostsFile string) {
	adopted, servers, agents := c.adopt(), c.Cluster+"_servers", c.Cluster+"_agents"
	if before := f.read(hostsFile); isINI(hostsFile, before) {
		text := fmt.Sprintf("\n[%s:children]\n%s\n%s\n", c.Cluster, servers, agents)
		for _, group := range []string{servers, agents} {
			text += "\n[" + group + "]\n"
			for _, n := range c.Nodes {
				if (n.Role == inventory.RoleServer) == (group == servers) {
					text += iniLine(n.Name, n.Vars())
					f.hostVars(filepath.Dir(hostsFile), n.Name, n.withFlags(adopted.hosts[n.Name]))
				}
			}
		}
		f.edit(hostsFile, before, appended(before, text))
	} else {
		f.edit(hostsFile, before, appended(before, "\n"+c.groups(c.Cluster, servers, agents, adopted).YAML()))
	}
	f.groupVars(c, filepath.Join(filepath.Dir(hostsFile), "group_vars"), c.Cluster, servers, agents, adopted)
}

func (f *Files) groupVars(c *Cluster, dir, parent, servers, agents string, adopted adoption) {
	heading := fmt.Sprintf("# What runs on %s. After a change, `k3deck apply %[1]s` shows what it would do, and asks.\n\n", c.Cluster)
	vars := c.variables(adopted)
	for _, v := range vars {
		f.Variables = append(f.Variables, v.Name)
	}
	f.create(filepath.Join(dir, parent, "main.yaml"), heading+vars.YAML(), "")
	for i, role := range []inventory.Role{inventory.RoleServer, inventory.RoleAgent} {
		if vars := adopted.roles[role]; vars != nil {
			f.create(filepath.Join(dir, []string{servers, agents}[i]+".yaml"), vars.YAML(), "")
		}
	}
	f.vault(&c.Vault, filepath.Join(dir, parent, "vault.yaml"))
}

func (f *Files) hostVars(dir, host string, vars Vars) {
	if len(vars) > 0 {
		f.create(filepath.Join(dir, "host_vars", host, "main.yaml"), vars.YAML(), "")
	}
}

func (f *Files) vault(v *Vault, path string) {
	if len(v.secrets) == 0 {
		return
	} else if v.Password == "" {
		f.Err = cmp.Or(f.Err, inventory.ErrNoVaultPassword)
		return
	}
	text, shown, err := v.file()
	f.Err = cmp.Or(f.Err, err)
	f.create(path, text, shown)
}

// Report shows only the added lines of a file that exists, as the others may hold secrets.
func (f File) Report(dir string) report.InitFile {
	before, after := string(f.Before), cmp.Or(f.shown, string(f.After))
	if f.Action == Replace {
		before = ""
	}
	var diff strings.Builder
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 0)
	for _, hunk := range unified.Hunks {
		for _, line := range hunk.Lines {
			if line.Kind == udiff.Insert {
				diff.WriteString(strings.TrimRight("+ "+line.Content, " \r\n") + "\n")
			}
		}
	}
	return report.InitFile{File: Relative(dir, f.Path), Action: f.Action, Diff: diff.String()}
}

// Relative is the path from dir, or the whole of one that lies elsewhere.
func Relative(dir, path string) string {
	if name, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}
