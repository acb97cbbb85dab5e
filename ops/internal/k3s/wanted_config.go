package k3s

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/inventory"
)

func (w *Wanted) decodeConfig(host *inventory.Node) error {
	etcd := host.Var("k3s_etcd_datastore")
	if on, err := etcd.Bool(); err != nil {
		return err
	} else if on {
		w.settings = settings{{Key: "cluster-init", Value: "true", At: etcd.Position()}}
	}
	for _, name := range configNames[host.Role] {
		variable := FirstSet(host, name)
		var more settings
		var err error
		switch text, textErr := variable.Text(); {
		case textErr == nil && text == "true": // other roles use k3s_server as a switch
		case textErr == nil && text != "":
			more, err = configFromText(variable, text)
		default:
			more, err = configFromMapping(variable)
		}
		if err != nil {
			return err
		}
		w.settings = w.settings.without(more.keys()...).addAll(more)
	}
	return nil
}

func configFromText(variable inventory.Value, text string) (settings, error) {
	name := variable.Name()
	all, err := readConfig(map[string]string{name: text}, []string{name})
	if err != nil {
		return nil, &inventory.Error{Position: variable.Position(), Message: err.Error(), Fix: "write it as k3s's config.yaml"}
	}
	for i := range all {
		all[i].From, all[i].At = "", variable.Position()
	}
	return all, nil
}
func configFromMapping(variable inventory.Value) (all settings, err error) {
	entries, err := variable.Map()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		key := strings.TrimSuffix(strings.TrimLeft(entry.Key, "-"), "+")
		key = cmp.Or(aliases[key], key)
		items, err := oneOrMany(entry.Value)
		if err != nil {
			return nil, err
		}
		if len(items) > 1 && known(key) && slices.Contains([]kind{scalar, boolean}, flags[key].kind) {
			return nil, entry.Value.Errorf("give it one value", "is a list, but k3s takes a single value here")
		}
		for _, item := range items {
			value, err := item.Text()
			if err != nil {
				return nil, err
			}
			all = all.add(setting{Key: key, Value: value, Item: entry.Value.IsList(), At: item.Position()})
		}
	}
	return all, nil
}

func oneOrMany(value inventory.Value) ([]inventory.Value, error) {
	if value.IsList() || !value.Defined() {
		return value.List()
	}
	return []inventory.Value{value}, nil
}

// decodeArgs splits as a shell would, since playbooks hand these to one:
// "--disable traefik" is two words, though it is one item.
func (w *Wanted) decodeArgs(host *inventory.Node) error {
	variable := FirstSet(host, argsNames[host.Role]...)
	items, err := oneOrMany(variable)
	if err != nil {
		return err
	}
	var words []string
	for _, item := range items {
		text, err := item.Text()
		if err != nil {
			return err
		}
		more, err := shellquote.Split(text)
		if err != nil {
			return item.Errorf("close it, or quote it as in a shell", "has an open quote or ends in a backslash")
		}
		words = append(words, more...)
	}
	if len(words) > 0 && words[0] == string(host.Role) {
		words = words[1:]
	}
	parsed, err := parseFlags(words, "")
	if err != nil {
		return variable.Errorf("write flags as on k3s's command line, such as --disable traefik", "is not a list of flags: %v", err)
	}
	for _, s := range parsed {
		if flags[s.Key].serverOnly && host.Role == inventory.RoleAgent {
			return variable.Errorf("move it to the servers' arguments", "has --%s, which only a server accepts", s.Key)
		}
		s.At = variable.Position()
		w.settings = w.settings.add(s)
	}
	return nil
}
