package ansible

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory/internal/jinja"
)

// Problem is something in a file that is probably not what its author meant.
type Problem struct {
	ID, Severity, Message, Fix string
	Position                   Position
}

type linter struct {
	reader   *Reader
	problems []Problem
}

func (l *linter) report(id, severity string, at Position, fix, format string, args ...any) {
	l.problems = append(l.problems, Problem{id, severity, fmt.Sprintf(format, args...), fix, at})
}

// Lint checks every file that r has read or passed over. It decrypts nothing.
func (r *Reader) Lint() []Problem {
	l := linter{reader: r}
	if r.Config.ignored != "" {
		l.report("config-ignored", "warning", Position{File: r.display(r.Config.ignored)}, "run chmod o-w on the folder, or set ANSIBLE_CONFIG",
			"the file is not read, because anyone may write to its folder")
	}
	for _, at := range r.Config.comments {
		l.report("config-comment", "warning", at, "start the comment with ; or give it a line of its own", "in ansible.cfg a # after a value is part of the value")
	}
	for _, path := range r.bystanders {
		l.report("file-skipped", "note", Position{File: r.display(path)}, "move it out of the inventory, or into group_vars if it holds variables",
			"the file holds no group, so it is skipped")
	}
	l.varsDirs()
	for _, path := range slices.Sorted(maps.Keys(r.documents)) {
		if document := r.documents[path]; document.err == nil && !slices.Contains(r.bystanders, path) {
			l.value("", document.data, false)
		}
	}
	slices.SortStableFunc(l.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(l.problems)
}

func (l *linter) varsDirs() {
	groups, hosts := map[string]bool{}, map[string]bool{}
	for _, inv := range l.reader.inventories {
		for name := range inv.groups {
			groups[name] = true
		}
		for name := range inv.hosts {
			hosts[name] = true
		}
	}
	for _, dir := range l.reader.varsDirs {
		kind, known := "group", groups
		if filepath.Base(dir.Path) == "host_vars" {
			kind, known = "host", hosts
		}
		for name := range dir.names {
			if !isHidden(name) {
				l.varsEntry(dir, name, kind, known)
			}
		}
	}
}

func (l *linter) varsEntry(dir varsListing, name, kind string, known map[string]bool) {
	path := filepath.Join(dir.Path, name)
	at := Position{File: l.reader.display(path)}
	stem := name
	if extension := filepath.Ext(name); !known[name] && slices.Contains(dataExtensions, extension) {
		stem = strings.TrimSuffix(name, extension)
	}
	owner := strings.TrimSuffix(stem, ".sops")
	switch first := dir.first(stem); {
	case !known[owner] && known[strings.TrimSuffix(name, filepath.Ext(name))]:
		l.report("file-skipped", "warning", at, "end its name in .yml, or remove it", "the file is not read, because of its extension")
	case !known[owner] && (l.isBeyondSight(dir, owner) || IsIgnored(name)):
	case !known[owner]:
		l.report("unknown-"+kind, "warning", at, Suggest(owner, slices.Sorted(maps.Keys(known)), "rename or remove it, unless another inventory uses it"),
			"no %s is named %q, so this is not read", kind, owner)
	case first != name:
		l.report("file-shadowed", "warning", at, "move its variables there", "this is not read, because %s comes first", first)
	case dir.read[owner].skipped && len(dir.read[owner].vars) > 0:
		l.report("skipped-by-ansible", "note", at, "move it to group_vars/all or host_vars in the environment's folder if playbooks need it too",
			"k3deck reads this for an environment, and Ansible would not")
		fallthrough
	default:
		l.varsFolder(path)
	}
}

// isBeyondSight reports whether name may belong to an inventory that was not loaded, or is broken.
func (l *linter) isBeyondSight(dir varsListing, name string) bool {
	if slices.ContainsFunc(l.reader.inventories, func(inv *Inventory) bool { return inv.world == nil }) {
		return true
	}
	return slices.ContainsFunc(l.reader.varsDirs, func(other varsListing) bool { return other.Path == dir.Path && other.siblings[name] })
}

func (l *linter) varsFolder(path string) {
	entries, _ := os.ReadDir(path) // a file has none
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		switch {
		case isHidden(entry.Name()) || IsIgnored(entry.Name()):
		case isVarsEntry(entry.Name(), entry.IsDir()):
			if entry.IsDir() {
				l.varsFolder(child)
			}
		default:
			l.report("file-skipped", "warning", Position{File: l.reader.display(child)}, "end a file's name in .yml, and give a folder no extension",
				"this is not read, because of its extension")
		}
	}
}

func (l *linter) value(key string, d Data, isSecret bool) {
	items := d.Items()
	for i, item := range items {
		if d.node.Content[i].Alias == nil {
			l.value(key, item, isSecret || i > 0 && isSecretFlag(items[i-1]))
		}
	}
	if d.IsMap() {
		l.mapping(key, d)
	}
	if d.isMaskable() && !d.isEncrypted() {
		l.number(key, d)
		if d.isINI && strings.Contains(d.Literal(), noBreakSpace) {
			l.report("no-break-space", "warning", d.at, "replace it with an ordinary space", "%s holds a no-break space, which separates no words", SafeKey(key))
		}
		l.clearText(key, d, isSecret)
	}
}

func (l *linter) mapping(parent string, d Data) {
	seen := map[string]int{}
	for i, content := 0, d.node.Content; i < len(content); i += 2 {
		key, value := follow(content[i]).Value, d.child(content[i+1], content[i].Line)
		// INI adds up the lines of one host, where YAML keeps only the last.
		if line, repeated := seen[key]; repeated && (!d.isINI || parent != "hosts" && parent != "children") && key != "<<" {
			l.report("repeated-key", "warning", value.at, "keep one of them", "%s is also set on line %d, and that value is lost", SafeKey(key), line)
		}
		seen[key] = value.at.Line
		if value.Literal() != "" { // not a host or group of such a name
			l.spelling(key, value.at)
		}
		if content[i+1].Alias == nil {
			l.value(key, value, looksSecret(key))
		}
	}
}

// mistakenNames are slips too far from the real name for a spelling check.
var mistakenNames = map[string]string{
	"ansible_username": "ansible_user", "ansible_remote_user": "ansible_user", "ansible_ssh_username": "ansible_user",
	"ansible_ip": "ansible_host", "ansible_address": "ansible_host", "ansible_pass": "ansible_password", "ansible_sudo_password": "ansible_become_password",
	"ansible_ssh_key": "ansible_ssh_private_key_file", "ansible_ssh_key_file": "ansible_ssh_private_key_file", "ansible_key_file": "ansible_ssh_private_key_file",
}

func (l *linter) spelling(key string, at Position) {
	if len(key) < len("ansible_") || key[0] != 'a' && key[0] != 'A' || slices.Contains(connectionVariables, key) ||
		factName.MatchString(strings.TrimPrefix(key, "ansible_")) {
		return
	}
	if nearest := cmp.Or(mistakenNames[key], Nearest(key, connectionVariables)); nearest != "" {
		l.report("misspelt-variable", "warning", at, fmt.Sprintf("did you mean %q?", nearest), "%s is no connection variable, so it has no effect", SafeKey(key))
	}
}

func (l *linter) number(key string, d Data) {
	if d.tag() != "" && !d.isINI {
		return
	}
	text, how := d.Literal(), ""
	switch value, _ := d.Scalar(); number := value.(type) {
	case int:
		if strings.Contains(text, ":") {
			how = "a number in base 60"
		} else if len(text) > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9' {
			how = "an octal number"
		}
	case float64:
		if strings.Contains(text, ":") {
			how = "a number in base 60"
		} else if strings.HasSuffix(text, "0") && !strings.ContainsAny(text, "eE_") && formatFloat(number) != text {
			how = "a decimal number, and drops its last zero"
		}
	}
	if how != "" {
		fix := "put it in quotes"
		if d.isINI {
			fix += `, and on a host's line in two pairs: '"…"'`
		}
		l.report("number-changed", "warning", d.at, fix, "%s: Ansible reads this as %s", SafeKey(key), how)
	}
}

func (l *linter) clearText(key string, d Data, isSecret bool) {
	text := d.Literal()
	_, isSwitch := booleans[text]
	isSecret = isSecret && !isSwitch && (d.isUnsafe() || !jinja.IsTemplate(text))
	if !d.secret && (isSecret || len(secretSpans(text)) > 0) {
		l.report("clear-text-secret", "warning", d.at, "encrypt it with ansible-vault or sops, or use lookup('env', …)", "%s holds a secret in clear text", SafeKey(key))
	}
}
