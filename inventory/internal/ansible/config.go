package ansible

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

const configName = "ansible.cfg"

// Config is what k3deck takes from ansible.cfg and Ansible's environment variables.
type Config struct {
	Inventory    []string // absolute paths
	InventoryAt  Position
	Dir          string // where the inventory was set
	PasswordFile string

	merge    bool
	vars     variables
	comments []Position // of values that seem to end in a # comment
	ignored  string     // an ansible.cfg in a folder that anyone may write to
}

// connectionSettings are the settings that a variable can override. Of a
// setting's keys and of its environment variables, the last one wins.
var connectionSettings = []struct{ variable, keys, env string }{
	{"ansible_user", "defaults.remote_user", "ANSIBLE_REMOTE_USER"},
	{"ansible_port", "defaults.remote_port", "ANSIBLE_REMOTE_PORT"},
	{"ansible_ssh_private_key_file", "defaults.private_key_file", "ANSIBLE_PRIVATE_KEY_FILE"},
	{"ansible_host_key_checking", "defaults.host_key_checking ssh_connection.host_key_checking", "ANSIBLE_HOST_KEY_CHECKING ANSIBLE_SSH_HOST_KEY_CHECKING"},
	{"ansible_timeout", "defaults.timeout ssh_connection.timeout", "ANSIBLE_TIMEOUT ANSIBLE_SSH_TIMEOUT"},
	{"ansible_ssh_args", "ssh_connection.ssh_args", "ANSIBLE_SSH_ARGS"},
	{"ansible_ssh_common_args", "ssh_connection.ssh_common_args", "ANSIBLE_SSH_COMMON_ARGS"},
	{"ansible_ssh_extra_args", "ssh_connection.ssh_extra_args", "ANSIBLE_SSH_EXTRA_ARGS"},
	{"ansible_ssh_executable", "ssh_connection.ssh_executable", "ANSIBLE_SSH_EXECUTABLE"},
	{"ansible_become_method", "privilege_escalation.become_method", "ANSIBLE_BECOME_METHOD"},
	{"ansible_become_exe", "privilege_escalation.become_exe", "ANSIBLE_BECOME_EXE"},
	{"ansible_become_flags", "privilege_escalation.become_flags", "ANSIBLE_BECOME_FLAGS"},
}

type setting struct {
	text string
	at   Position
	dir  string // where a relative path starts
}

// settings are keyed by section.name.
type settings map[string]setting

// ReadConfig fills in r.Config from the first ansible.cfg that Ansible would find.
func (r *Reader) ReadConfig() error {
	var file settings
	if path := r.findConfig(); path != "" {
		raw, err := r.read(path)
		if err != nil {
			return err
		}
		if file, err = parseConfig(raw, r.display(path), filepath.Dir(path)); err != nil {
			return err
		}
	}
	get := func(keys, env string) (found setting) {
		for key := range strings.FieldsSeq(keys) {
			found = cmp.Or(file[key], found)
		}
		for name := range strings.FieldsSeq(env) {
			if text := os.Getenv(name); text != "" {
				found = setting{text, Position{File: name}, r.WorkDir}
			}
		}
		if found.at.Line > 0 && strings.Contains(found.text, " #") {
			r.Config.comments = append(r.Config.comments, found.at)
		}
		return found
	}
	inventory := get("defaults.inventory", "ANSIBLE_INVENTORY")
	r.Config.InventoryAt, r.Config.Dir = inventory.at, inventory.dir
	for _, source := range trimAll(strings.Split(inventory.text, ",")) {
		r.Config.Inventory = append(r.Config.Inventory, inventory.path(source))
	}
	if password := get("defaults.vault_password_file", "ANSIBLE_VAULT_PASSWORD_FILE"); password.text != "" {
		r.Config.PasswordFile = password.path(password.text)
	}
	switch behaviour := get("defaults.hash_behaviour", "ANSIBLE_HASH_BEHAVIOUR"); behaviour.text {
	case "", "replace":
	case "merge":
		r.Config.merge = true
	default:
		return behaviour.at.Errorf("write replace or merge", "hash_behaviour has a value that Ansible does not know")
	}
	for _, connection := range connectionSettings {
		if found := get(connection.keys, connection.env); found.text != "" {
			r.Config.vars.add(Entry{connection.variable, found.data(connection.variable)})
		}
	}
	return nil
}

func (r *Reader) findConfig() string {
	var candidates []string
	if named := os.Getenv("ANSIBLE_CONFIG"); named != "" {
		path := Absolute(r.WorkDir, ExpandHome(named))
		candidates = append(candidates, filepath.Join(path, configName), path)
	}
	for _, dir := range []string{r.WorkDir, filepath.Join(r.WorkDir, "ansible")} {
		path := filepath.Join(dir, configName)
		// The file can name a script to run, so Ansible distrusts a folder that anyone may write to.
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o002 == 0 {
			candidates = append(candidates, path)
		} else if _, err := os.Stat(path); err == nil {
			r.Config.ignored = path
		}
	}
	for _, path := range append(candidates, ExpandHome("~/.ansible.cfg"), "/etc/ansible/ansible.cfg") {
		if info, err := os.Stat(path); err != nil {
			r.Watch(path)
		} else if info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

func (s setting) path(text string) string {
	return Absolute(s.dir, ExpandHome(os.Expand(text, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })))
}

func (s setting) data(variable string) Data {
	data := textData(s.text, s.at)
	switch variable {
	case "ansible_ssh_private_key_file":
		data = textData(s.path(s.text), s.at)
	case "ansible_port", "ansible_timeout", "ansible_host_key_checking":
		data = plainData(s.text, s.at)
	}
	data.final = true
	return data
}

// ExpandHome replaces a leading ~.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

var (
	configComment = regexp.MustCompile(`(^\s*[#;]|\s;).*`)
	configSection = regexp.MustCompile(`^\[(.+)\]`)
)

// parseConfig follows Python's configparser, as Ansible sets it up.
func parseConfig(raw []byte, name, dir string) (settings, error) {
	text, lossy := decodeText(raw)
	file := settings{}
	var section, key string
	var lines []string // of the value of key
	keyIndent, at := 0, Position{File: name}
	finish := func() {
		if found, ok := file[key]; ok {
			found.text = trimQuotes(strings.TrimSpace(strings.Join(lines, "\n")))
			file[key] = found
		}
		key = ""
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		at.Line++
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(configComment.ReplaceAllString(line, ""))
		cut := strings.IndexAny(line, "=:")
		switch {
		case line == "":
		case lossy && strings.ContainsRune(line, utf8.RuneError):
			return nil, notUTF8(at)
		case key != "" && indent > keyIndent:
			lines = append(lines, line)
		case configSection.MatchString(line):
			finish()
			section = strings.ToLower(strings.TrimSpace(configSection.FindStringSubmatch(line)[1]))
		case section == "":
			return nil, at.Errorf("put [defaults] above it", "a line comes before the first [section]")
		case cut < 1:
			return nil, at.Errorf("write name = value, or start a comment with #", "the line is neither a setting nor a [section]")
		default:
			finish()
			key, keyIndent, lines = section+"."+strings.ToLower(strings.TrimSpace(line[:cut])), indent, []string{line[cut+1:]}
			if first, repeated := file[key]; repeated {
				return nil, at.Errorf("remove one of them", "this setting is also on line %d", first.at.Line)
			}
			file[key] = setting{at: at, dir: dir}
		}
	}
	finish()
	return file, nil
}

func trimQuotes(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}
