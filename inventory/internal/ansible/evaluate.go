package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory/internal/jinja"
)

// World is what templates see beyond one host's variables, and their results.
type World struct {
	inventory   *Inventory
	reader      *Reader
	playbookDir string
	facts       factSource
	results     sync.Map // templateKey → result
	groups      memo[string, []any]
}

// templateKey identifies a template as one host sees it.
type templateKey struct {
	node        *yaml.Node
	host        *Host
	viaHostvars bool
}

type result struct {
	data Data
	err  error
}

// evaluation is the work that one read sets off. It belongs to one goroutine,
// so no lock is held while a password is asked for.
type evaluation struct {
	open   []templateKey // being rendered, outermost first
	values int           // handed to or taken from templates
}

// frame is the rendering of one template.
type frame struct {
	*evaluation
	secret bool                   // it has read a secret
	texts  map[*yaml.Node]bool    // the texts it has read
	typed  map[float64]*yaml.Node // the decimals it has read, as they were typed
}

var loneVariable = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w*)\s*\}\}$`)

// Evaluate returns the value that d stands for. It is the one gate between
// what was written and what is used. The parts of a list or mapping are
// evaluated when they are read. Messages read on from the variable's name.
func (s Scope) Evaluate(d Data) (Data, error) { return new(evaluation).evaluate(s, d) }

// IsOmitted reports whether d is a template that gives omit, which takes its key out of a mapping.
func (s Scope) IsOmitted(d Data) bool { return new(evaluation).isOmitted(s, d) }

func (e *evaluation) isOmitted(s Scope, d Data) bool {
	if !strings.Contains(d.Literal(), "omit") {
		return false
	}
	value, err := e.evaluate(s, d)
	return err == nil && value.node == omitted
}

func (e *evaluation) evaluate(s Scope, d Data) (Data, error) {
	if d.final {
		return d, nil
	}
	if err := d.checkTag(); err != nil {
		return d, err
	}
	if d.IsVault() {
		return s.world.reader.openVault(d)
	}
	d, err := d.openSOPS()
	if err != nil || d.isUnsafe() || !jinja.IsTemplate(d.Literal()) {
		return d, err
	}
	key := templateKey{d.node, s.host, s.viaHostvars}
	known, ok := s.world.results.Load(key)
	if !ok {
		switch {
		case slices.Contains(e.open, key):
			return d, d.at.Errorf("give one of the variables a value of its own", "refers to itself, directly or through other variables")
		case len(e.open) >= maxTemplateDepth:
			return d, d.at.Errorf("shorten the chain", "is reached through more than %d templates", maxTemplateDepth)
		}
		e.open = append(e.open, key)
		value, err := (&frame{evaluation: e}).render(s, d)
		e.open = e.open[:len(e.open)-1]
		// Other errors may depend on the way here, and they end the evaluation anyway.
		if _, isUndefined := errors.AsType[*jinja.UndefinedError](err); err != nil && !isUndefined {
			return d, placed(err, d.at)
		}
		known, _ = s.world.results.LoadOrStore(key, result{value, err})
	}
	value := known.(result).data
	value.at = d.at
	return value, placed(known.(result).err, d.at)
}

// openVault returns final text: as in Ansible, a decrypted value is not a template.
func (r *Reader) openVault(d Data) (Data, error) {
	plain, err := r.decrypt(d.Literal(), d.at, "")
	if err != nil {
		return d, err
	}
	r.tell(string(plain))
	text := textData(string(plain), d.at)
	text.final, text.secret = true, true
	return text, nil
}

func (f *frame) render(s Scope, template Data) (Data, error) {
	node, err := f.renderNode(s, template.Literal())
	if err != nil {
		return Data{}, explainTemplate(err, template.secret)
	}
	return Data{node: node, final: true, secret: f.secret || template.secret || f.disguises(node)}, nil
}

// disguises reports whether a secret from inside a text may have gone into a
// result in a form that masking would miss, as after b64encode or split.
func (f *frame) disguises(result *yaml.Node) bool {
	if result.Style != yaml.DoubleQuotedStyle {
		return false
	}
	isTooLong := func(text string) bool { return len(text) > maxSearchedBytes && mayHoldSecret(text) }
	if isTooLong(result.Value) {
		return true
	}
	found := map[string]bool{}
	for _, secret := range embeddedSecrets(result.Value) {
		found[secret] = true
	}
	for text := range f.texts {
		if isTooLong(text.Value) || slices.ContainsFunc(embeddedSecrets(text.Value), func(secret string) bool { return !found[secret] }) {
			return true
		}
	}
	return false
}

func (f *frame) renderNode(s Scope, text string) (*yaml.Node, error) {
	// A lone variable is handed on as it was typed, so 1.30 and 0644 keep their zeros.
	if lone := loneVariable.FindStringSubmatch(text); lone != nil && !slices.Contains(reservedNames, lone[1]) {
		if definition, ok := s.Winner(lone[1]); ok {
			node, err := f.copyNode(s, definition.Data, 0)
			f.noteName(lone[1], Data{node: node})
			return node, traced(err, lone[1])
		}
	}
	value, err := jinja.Render(text, jinja.Env{Vars: hostVariables{f, s}, Getenv: f.getenv, ReadFile: func(path string) (string, error) { return f.readFile(s, path) }})
	if err != nil {
		return nil, err
	}
	return f.toNode(value, 0)
}

func (f *frame) getenv(name string) (string, bool) {
	f.secret = f.secret || looksSecret(name)
	return os.LookupEnv(name)
}

// readFile serves lookup('file'), which searches files/ and then the playbook directory.
func (f *frame) readFile(s Scope, name string) (string, error) {
	reader := s.world.reader
	name = ExpandHome(name)
	path := Absolute(Absolute(s.world.playbookDir, "files"), name)
	reader.Watch(path)
	if _, err := os.Stat(path); err != nil {
		path = Absolute(s.world.playbookDir, name)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", Position{}.Errorf("name an ordinary file", "looks up a file that is a folder, a pipe or a device")
	}
	raw, wasEncrypted, err := reader.readPlain(path)
	if fault, ok := errors.AsType[*Error](err); ok {
		if f.secret {
			fault.File = "a file"
		}
		return "", Position{}.Errorf(fault.Fix, "looks up %s: %s", fault.File, fault.Message)
	}
	if wasEncrypted {
		f.secret = true
		reader.tell(string(raw))
	}
	return string(raw), nil
}

// explainTemplate makes an *Error of whatever stopped a template.
func explainTemplate(err error, isSecret bool) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault
	}
	fault := &Error{Message: "is a template that cannot be evaluated", Cause: err,
		Fix: "correct it, override it with -e, or tag it !unsafe if the braces are plain text"}
	undefined, isUndefined := errors.AsType[*jinja.UndefinedError](err)
	switch {
	case isSecret: // the cause may name a part of it
	case isUndefined:
		fault.Message, fault.Fix = "is a template that needs "+cmp.Or(undefined.Name, "a value")+", which is undefined", "define it, or add | default(...)"
	default:
		fault.Message += ": " + err.Error()
	}
	return fault
}

// traced names the innermost variable at fault, however long the chain to it is.
func traced(err error, name string) error {
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.isTraced || fault.File == "" {
		return err
	}
	return &Error{Message: fmt.Sprintf("uses %s (%s), which %s", SafeKey(name), fault.Position, fault.Message), Fix: fault.Fix, Cause: fault.Cause, isTraced: true}
}
