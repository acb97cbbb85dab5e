package seal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// field is one line of the form: typed text, or else one of its choices.
type field struct {
	label string
	// otherwise says what holds while nothing is typed.
	otherwise string
	input     widget.Input
	choices   []string
	chosen    int
}

func (f *field) text() string { return strings.TrimSpace(f.input.Text) }

// entry is one key of a typed Secret.
type entry struct{ key, value field }

func newEntry() *entry {
	return &entry{key: field{label: "Key"}, value: field{label: "Value", input: widget.Input{Secret: true}}}
}

func (e *entry) empty() bool { return e.key.text() == "" && e.value.input.Text == "" }

type form struct {
	source, file, name, namespace, scope, controller, output field
	// entries ends with an empty one, to type the next into.
	entries []*entry
	cursor  int
}

func newForm() *form {
	return &form{
		source:     field{label: "Secret", choices: []string{"from a file", "typed here"}},
		file:       field{label: "File"},
		name:       field{label: "Name"},
		namespace:  field{label: "Namespace"},
		scope:      field{label: "Scope", choices: []string{"default", "strict", "namespace-wide", "cluster-wide"}},
		controller: field{label: "Controller", otherwise: "the only one; or type NAMESPACE/NAME"},
		output:     field{label: "Write to"},
		entries:    []*entry{newEntry()},
		cursor:     1,
	}
}

func (f *form) typed() bool { return f.source.chosen == 1 }

func (f *form) fields() []*field {
	fields := []*field{&f.source, &f.file, &f.namespace}
	if f.typed() {
		fields[1] = &f.name
		for _, e := range f.entries {
			fields = append(fields, &e.key, &e.value)
		}
	}
	return append(fields, &f.scope, &f.controller, &f.output)
}

type formKeys struct{ next, previous, nextChoice, previousChoice key.Binding }

func (k formKeys) all() []key.Binding {
	return []key.Binding{k.next, k.previous, k.nextChoice, k.previousChoice}
}

func (f *form) keys() formKeys {
	choosing := f.fields()[f.cursor].choices != nil
	return formKeys{
		next: widget.Bind("next field", "tab", "down"), previous: widget.Bind("previous field", "shift+tab", "up"),
		nextChoice: widget.When(choosing, widget.Bind("next choice", "right", " ")), previousChoice: widget.When(choosing, widget.Bind("previous choice", "left")),
	}
}

// press returns why it refused a key.
func (f *form) press(msg tea.KeyMsg) error {
	fields := f.fields()
	current, text := fields[f.cursor], strings.TrimRight(string(msg.Runes), "\r\n")
	switch keys := f.keys(); {
	case key.Matches(msg, keys.next):
		f.cursor = (f.cursor + 1) % len(fields)
	case key.Matches(msg, keys.previous):
		f.cursor = (f.cursor + len(fields) - 1) % len(fields)
	case key.Matches(msg, keys.nextChoice):
		current.chosen = (current.chosen + 1) % len(current.choices)
	case key.Matches(msg, keys.previousChoice):
		current.chosen = (current.chosen + len(current.choices) - 1) % len(current.choices)
	case current.choices != nil:
	case strings.ContainsAny(text, "\r\n\t") || widget.Printable(text) != text: // a hidden value would be changed unseen
		return errors.New("that paste has several lines or control characters, so it was not taken; seal such a value from a file")
	default:
		current.input.Press(msg)
	}
	if !f.entries[len(f.entries)-1].empty() {
		f.entries = append(f.entries, newEntry())
	}
	f.followTyping()
	return nil
}

// followTyping names the result after the Secret, until the user names it.
func (f *form) followTyping() {
	stem := strings.TrimSuffix(f.file.text(), filepath.Ext(f.file.text()))
	if f.typed() {
		stem = f.name.text()
	}
	if f.output.otherwise = ""; stem != "" {
		f.output.otherwise = stem + ".sealed.yaml"
	}
}

func (f *form) outputFile() string { return cmp.Or(f.output.text(), f.output.otherwise) }

func (f *form) request() (request ops.SealRequest, err error) {
	request = ops.SealRequest{Namespace: f.namespace.text(), ControllerName: f.controller.text(), OutputFile: f.outputFile()}
	request.JSON = filepath.Ext(request.OutputFile) == ".json"
	if namespace, name, both := strings.Cut(request.ControllerName, "/"); both {
		request.ControllerNamespace, request.ControllerName = namespace, name
	}
	if f.scope.chosen > 0 {
		request.Scope = f.scope.choices[f.scope.chosen]
	}
	switch {
	case !f.typed() && f.file.text() == "":
		err = errors.New("type the path of the Secret's file")
	case !f.typed():
		request.File = f.file.text()
	case f.name.text() == "":
		err = errors.New("type the Secret's name")
	case request.Namespace == "" && request.Scope != "cluster-wide":
		err = errors.New("type the Secret's namespace")
	default:
		request.Secret, err = f.typedSecret()
	}
	if err == nil && request.OutputFile == "" {
		err = errors.New("type the path of the file to write")
	}
	return request, err
}

func (f *form) typedSecret() ([]byte, error) {
	data := map[string][]byte{}
	for _, e := range slices.DeleteFunc(slices.Clone(f.entries), (*entry).empty) {
		switch name := e.key.text(); {
		case name == "":
			return nil, errors.New("a value has no key; type one, or erase the value with ctrl+u")
		case e.value.input.Text == "":
			return nil, fmt.Errorf("%s has no value; type one, or erase the key with ctrl+u", name)
		case data[name] != nil:
			return nil, fmt.Errorf("the key %s is there twice; rename one", name)
		default:
			data[name] = []byte(e.value.input.Text)
		}
	}
	if len(data) == 0 {
		return nil, errors.New("type a key and its value")
	}
	return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": map[string]string{"name": f.name.text()}, "data": data})
}
