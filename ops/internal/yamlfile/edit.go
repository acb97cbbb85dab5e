package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Edit is one change to a file. It does nothing until Apply.
type Edit struct {
	target        Node
	text          string
	appends       bool
	keysAndValues []string
}

// Set gives n a string, and makes its missing parents.
func Set(n Node, text string) Edit { return Edit{target: n, text: text} }

// Append adds one mapping of strings to a list, and makes the list if need be.
func Append(list Node, keysAndValues ...string) Edit {
	return Edit{target: list, appends: true, keysAndValues: keysAndValues}
}

// Apply returns the new bytes of each file that changes, and writes nothing.
// If any edit is refused, it returns no bytes at all.
func Apply(edits []Edit) (map[*File][]byte, error) {
	sets, err := asSets(edits)
	if err != nil {
		return nil, err
	}
	var files []*File
	byFile := map[*File][]Edit{}
	for _, set := range sets {
		f := set.target.file
		if byFile[f] == nil {
			files = append(files, f)
		}
		byFile[f] = append(byFile[f], set)
	}
	changed := map[*File][]byte{}
	for _, f := range files {
		raw, err := f.apply(byFile[f])
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(raw, f.Raw) {
			changed[f] = raw
		}
	}
	return changed, nil
}

// asSets turns each Append into Sets on the item after its list's last.
func asSets(edits []Edit) ([]Edit, error) {
	var sets []Edit
	for i, edit := range edits {
		if edit.target.file == nil {
			return nil, errors.New("a value to change is in no file")
		}
		if !edit.appends {
			sets = append(sets, edit)
			continue
		}
		if len(edit.keysAndValues) == 0 || len(edit.keysAndValues)%2 != 0 {
			return nil, errors.New("a new list item needs pairs of a key and a value")
		}
		index := len(edit.target.Items())
		for _, earlier := range edits[:i] {
			if earlier.appends && earlier.target.samePlace(edit.target) {
				index++
			}
		}
		for pair := range slices.Chunk(edit.keysAndValues, 2) {
			sets = append(sets, Set(edit.target.child(index).child(pair[0]), pair[1]))
		}
	}
	return sets, nil
}

// apply parses the file anew after each splice, so that an edit finds the parents that the last one made.
func (f *File) apply(sets []Edit) ([]byte, error) {
	// Anchors go first: a user of one that then has its value needs no change.
	slices.SortStableFunc(sets, func(a, b Edit) int { return cmp.Compare(a.target.rank(), b.target.rank()) })
	current := f
	for i, set := range sets {
		for _, earlier := range sets[:i] {
			if earlier.text != set.text && earlier.target.samePlace(set.target) {
				return nil, set.target.refuse(fault{"would get two different values", "set it by hand"})
			}
		}
		n := current.follow(set.target.path())
		if n.holds(set.text) {
			continue
		}
		if obstacle, why := n.obstacle(); why != nil {
			return nil, f.follow(obstacle.path()).refuse(*why)
		}
		next, err := Parse(f.Name, current.spliced(n.splices(set.text)))
		if err != nil || len(next.roots) != len(f.roots) || !next.follow(n.path()).holds(set.text) {
			return nil, set.target.refuse(unsafeEdit)
		}
		current = next
	}
	if current == f {
		return f.Raw, nil
	}
	return current.Raw, verify(f, current, sets)
}

var unsafeEdit = fault{"is written in a form that cannot be changed safely", "change it by hand"}

// rank orders edits so that a value is set before those that take it from there.
func (n Node) rank() int {
	rank := 0
	for _, ancestor := range n.lineage() {
		if ancestor.merged || ancestor.written != ancestor.value() {
			rank = max(rank, ancestor.parent.value().Line)
		}
	}
	return rank
}

func (n Node) holds(text string) bool { return n.is(yaml.ScalarNode) && n.Text() == text }

func (n Node) samePlace(other Node) bool {
	return n.file == other.file && slices.Equal(n.path(), other.path())
}

// obstacle returns the node, n or a parent, that keeps n from being set, and why.
func (n Node) obstacle() (Node, *fault) {
	var step any
	for n.written == nil {
		n, step = *n.parent, n.step
	}
	_, needsMap := step.(string)
	_, needsList := step.(int)
	switch value := n.value(); {
	case value.Kind == yaml.ScalarNode && value.Style&yaml.TaggedStyle != 0 && value.Tag != "!!str":
		return n, &fault{"has the tag " + value.Tag, "change it by hand, or replace it with a plain value"}
	case strings.Contains(n.Text(), "{{"), strings.Contains(n.Text(), "{%"):
		return n, &fault{"is a template", "change the variable that it uses by hand, or replace it with a plain value"}
	case needsMap && n.Exists() && !n.IsMap():
		return n, &fault{"is not a mapping", "write it as keys and values"}
	case needsList && n.Exists() && !n.IsList():
		return n, &fault{"is not a list", "write it as a list"}
	case step == nil && value.Kind != yaml.ScalarNode:
		return n, &fault{"is a mapping or a list", "write it as a single value"}
	}
	return n, nil
}

// refuse puts n's name before the cause.
func (n Node) refuse(why fault) error {
	why.cause = n.name() + " " + why.cause
	return why.at(n.file.Name, n.Position().Line)
}

// name is like spec.images[0].name.
func (n Node) name() string {
	name := ""
	for _, step := range n.path()[1:] {
		if key, ok := step.(string); ok {
			name += "." + renderString(key, false)
		} else {
			name += fmt.Sprintf("[%d]", step)
		}
	}
	return cmp.Or(strings.TrimPrefix(name, "."), "the document")
}
