package k3s

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// The installer rebuilds its own env file whenever it runs, so k3deck keeps another.
const envFile = "/etc/rancher/k3s/k3deck.env"

func envDropIn(unitName string) string { return unitDir + "/" + unitName + ".service.d/k3deck.conf" }

// change is what must happen to one node's files.
type change struct {
	files []node.File
	diff  string
	// result is what k3s will start with once the files are written.
	result settings
	// unlisted is the live settings that are kept although the inventory does not name them.
	unlisted settings
	restart  bool
}

// changeInput is what the cluster adds to a node's own wishes.
type changeInput struct {
	cluster string
	// join replaces the join keys of a node that has not joined.
	join settings
	// inherited is what a new server takes over from the running ones.
	inherited    settings
	dropUnlisted bool
	// keepLabels leaves the labels and taints in the files as they are.
	keepLabels bool
}

// decideChange compares effective settings, not file bytes, so a node that
// another tool set up the same way needs no change.
func decideChange(m *Member, in changeInput) (*change, error) {
	c := &change{}
	if err := c.changeSettings(m, in); err != nil {
		return nil, err
	}
	c.changeRegistries(m)
	c.changeEnv(m)
	c.files = slices.DeleteFunc(c.files, func(f node.File) bool { return f.Old == f.New })
	return c, nil
}

func (c *change) changeSettings(m *Member, in changeInput) error {
	live := m.Live
	own, kept := splitSettings(m, in)
	c.unlisted = kept.filter(func(s setting) bool {
		return !essential(s.Key) && !in.inherited.has(s) && (!in.keepLabels || !slices.Contains(liveKeys, s.Key))
	})
	if in.dropUnlisted {
		kept, c.unlisted = kept.filter(func(s setting) bool { return !c.unlisted.has(s) }), nil
	}
	files, err := layOut(m, own, kept, in)
	if err != nil {
		return err
	}
	after := maps.Clone(live.facts.Files)
	for _, file := range files {
		after[file.Path] = file.New
	}
	if c.result, err = live.effective(after, live.unit().Flags.only(unitKeys...)); err != nil {
		return err
	}
	if err := checkNotOverridden(own.without(unitKeys...), c.result); err != nil {
		return err
	}

	before, result := live.settings, c.result
	if live.joined() {
		// Spelling out the name that the node already has is no change.
		name := setting{Key: "node-name", Value: m.currentName()}
		before, result = settings{name}.addAll(before), settings{name}.addAll(result)
	}
	if c.diff = diffSettings(before, result); c.diff == "" {
		c.result = live.settings
		return nil
	}
	c.files = files
	c.restart = diffSettings(before.without(liveKeys...), result.without(liveKeys...)) != ""
	for _, file := range files {
		if file.Path == live.unit().ExecFile {
			c.diff += fmt.Sprintf("  the flags of %s move to %s.d, with a backup\n", file.Path, live.configFile)
		} else if file.New == "" && file.Old != "" && !node.Owned(file.Old) {
			c.diff += fmt.Sprintf("  %s is removed, with a backup\n", file.Path)
		}
	}
	return nil
}

// splitSettings returns what goes into k3deck's own drop-in, and the live
// settings from elsewhere that the inventory does not name.
func splitSettings(m *Member, in changeInput) (own, kept settings) {
	ownFile := m.Live.dropIn(ownDropIn)
	own = slices.Concat(m.Wanted.settings, in.join)
	if in.keepLabels {
		own = own.without(liveKeys...)
	}
	for _, s := range m.Live.settings {
		isJoinKey := slices.Contains(joinKeys, s.Key)
		switch {
		case own.names(s) || s.From == fromEnv || isJoinKey && !m.Live.joined():
		case s.From != ownFile:
			kept = append(kept, s)
		case isJoinKey || in.keepLabels && slices.Contains(liveKeys, s.Key):
			own = append(own, s)
		}
	}
	return own, kept.addAll(in.inherited.filter(func(s setting) bool { return !own.names(s) && !kept.names(s) }))
}

// layOut renders the drop-ins, and the unit without its flags: those would beat
// any drop-in. They are ordered so that a crash between two loses no setting.
func layOut(m *Member, own, kept settings, in changeInput) ([]node.File, error) {
	live, u := m.Live, m.Live.unit()
	ownFile, keptFile := live.dropIn(ownDropIn), live.dropIn(keptDropIn)
	foreign := slices.DeleteFunc(configFiles(live.facts.Files, live.configFile), func(file string) bool { return file == ownFile || file == keptFile })
	base, err := readConfig(live.facts.Files, foreign)
	if err != nil {
		return nil, err
	}
	var removed []node.File
	if in.dropUnlisted && slices.ContainsFunc(base, func(s setting) bool { return !essential(s.Key) && !own.names(s) }) {
		for _, file := range foreign {
			removed = append(removed, node.File{Path: file, Mode: "600", Old: live.facts.Files[file]})
		}
		base = nil
	}

	// A list is added to the other files', unless one of their items must go.
	all := slices.Concat(kept, own)
	addsToBase := func(key string) bool { return len(base.only(key).missingFrom(all)) == 0 }
	inBase := func(s setting) bool { return base.has(s) && (!s.Item || addsToBase(s.Key)) }
	kept = kept.filter(func(s setting) bool { return !inBase(s) && !u.Flags.only(unitKeys...).has(s) })
	own = own.filter(func(s setting) bool { return !s.Item || !inBase(s) })
	files := []node.File{
		{Path: keptFile, Mode: "600", Old: live.facts.Files[keptFile], New: renderConfig(keptHeader, kept, addsToBase)},
		{Path: ownFile, Mode: "600", Old: live.facts.Files[ownFile], New: renderConfig(ownHeader(in.cluster), own, func(key string) bool {
			return addsToBase(key) || len(kept.only(key)) > 0
		})},
	}
	if len(u.Flags.without(unitKeys...)) > 0 {
		old := live.facts.Files[u.ExecFile]
		files = append(files, node.File{Path: u.ExecFile, Mode: "644", Old: old, New: u.withoutFlags(old)})
	}
	return append(files, removed...), nil
}

// checkNotOverridden finds a drop-in that is read after k3deck's, and undoes it.
func checkNotOverridden(own, result settings) error {
	for _, s := range own {
		if !result.amountsTo(s) {
			return settingError(s, "remove it from that file", "is overridden on the host by %s", result.find(s.Key).From)
		}
	}
	return nil
}

func (c *change) changeEnv(m *Member) {
	live := m.Live
	before := live.unit().Env
	if !live.installed() {
		before = nil
	}
	// Once k3deck's file is gone, what others set shows through again.
	others := slices.DeleteFunc(slices.Clone(before), func(v envVar) bool { return v.From == envFile })
	after := slices.Concat(others, m.Wanted.env)
	var diff strings.Builder
	seen := map[string]bool{}
	for _, variable := range slices.Concat(m.Wanted.env, before) {
		old, next := envValue(before, variable.Name), envValue(after, variable.Name)
		if old != next && !seen[variable.Name] {
			diff.WriteString(envLine("-", variable.Name, old) + envLine("+", variable.Name, next))
		}
		seen[variable.Name] = true
	}
	if diff.Len() == 0 {
		return
	}
	dropIn := envDropIn(m.unitName())
	files := []node.File{
		{Path: envFile, Mode: "600", Old: live.facts.Files[envFile]},
		{Path: dropIn, Mode: "644", Old: live.facts.Files[dropIn]},
	}
	if len(m.Wanted.env) > 0 {
		files[0].New = node.Header + renderEnvFile(m.Wanted.env)
		files[1].New = node.Header + "[Service]\nEnvironmentFile=-" + envFile + "\n"
	}
	c.files, c.diff, c.restart = append(c.files, files...), c.diff+"  environment:\n"+diff.String(), true
}

func envLine(sign, name, value string) string {
	if value == "" {
		return ""
	}
	if secretName(name) {
		value = secret.Mask
	}
	return fmt.Sprintf("%s %s=%s\n", sign, name, value)
}
